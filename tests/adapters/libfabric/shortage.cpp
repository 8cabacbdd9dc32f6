// SPDX-License-Identifier: BSD-3-Clause
// Calls that run out of memory, in a program of its own that makes one call to `new` fail.
#include "adapters/libfabric/site.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>

namespace {

thread_local unsigned until_failure = 0; ///< Zero for never.

} // namespace

// Not inlined, or the compiler would see `new` paired with free().
[[gnu::noinline]] void *operator new(std::size_t size, const std::nothrow_t & /*tag*/) noexcept {
    if (until_failure != 0 && --until_failure == 0) {
        return nullptr;
    }
    return std::malloc(std::max<std::size_t>(size, 1));
}

[[gnu::noinline]] void *operator new(std::size_t size) {
    void *memory = operator new(size, std::nothrow);
    return memory != nullptr ? memory : throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void *memory) noexcept {
    std::free(memory);
}

[[gnu::noinline]] void operator delete(void *memory, std::size_t /*size*/) noexcept {
    operator delete(memory);
}

namespace weft::test {
namespace {

/// Runs `attempt(starved)` again and again. Each time, `starved(call)` fails the next of the
/// allocations that `call` makes, until all have had their turn.
template <class Attempt> void fail_each_allocation(Attempt attempt) {
    unsigned turn = 0;
    bool reached = true;
    while (reached) {
        const Note note("allocation", ++turn);
        attempt([&](const std::function<ssize_t()> &call) {
            until_failure = turn;
            const ssize_t result = call();
            reached = std::exchange(until_failure, 0U) == 0;
            return result;
        });
    }
    CHECK(turn > 1);
}

TEST_ONCE(a_queue_that_could_not_be_bound_is_not_used) {
    fail_each_allocation([](auto starved) {
        const Site site;
        Opened<fid_cq> queue;
        fi_cq_attr attributes{};
        CHECK_EQ(fi_cq_open(site.domain, &attributes, queue.out(), nullptr), 0);
        Opened<fid_ep> bare;
        CHECK_EQ(fi_endpoint(site.domain, site.info.get(), bare.out(), nullptr), 0);
        CHECK_EQ(fi_ep_bind(bare, site.addresses.id(), 0), 0);
        const ssize_t result = starved([&] { return fi_ep_bind(bare, queue.id(), FI_RECV); });
        if (result != 0) {
            CHECK_EQ(result, -FI_ENOMEM);
            CHECK_EQ(fi_enable(bare), -FI_ENOCQ);
            queue.close();
        }
    });
}

TEST_ONCE(a_claim_that_ran_out_of_memory_can_be_repeated) {
    fail_each_allocation([](auto starved) {
        Sites sites;
        CHECK_EQ(send_with(sites.a, {}, 1, mark(1), 0), 0);
        sites.synchronize();
        drive_a_while();
        for (int spare = 0; spare < 8; ++spare) { // These use up the domain's operations.
            CHECK_EQ(receive_with(sites.b, {}, 2, mark(2), 0), 0);
        }
        fi_context claim{};
        const auto peek = [&] { return receive_with(sites.b, {}, 1, &claim, FI_PEEK | FI_CLAIM); };
        const ssize_t result = starved(peek);
        if (result != 0) {
            CHECK_EQ(result, -FI_ENOMEM);
            CHECK_EQ(peek(), 0);
        }
        sites.b.succeeded(&claim);
        CHECK_EQ(receive_with(sites.b, {}, 1, &claim, FI_CLAIM), 0);
        sites.b.succeeded(&claim);
    });
}

TEST_ONCE(an_insertion_reports_each_address_that_found_no_memory_and_skips_no_index) {
    const Site other;
    fail_each_allocation([&other](auto starved) {
        Site site;
        Buffer names = site.name();
        const Buffer second = other.name();
        names.insert(names.end(), second.begin(), second.end());
        std::array<fi_addr_t, 2> at{};
        std::array<int, 2> errors{};
        const ssize_t inserted = starved([&] {
            return fi_av_insert(site.addresses, names.data(), 2, at.data(), FI_SYNC_ERR,
                                errors.data());
        });
        fi_addr_t next = 0;
        for (std::size_t i = 0; i < at.size(); ++i) {
            CHECK(errors[i] == 0 || errors[i] == FI_ENOMEM);
            const fi_addr_t expected = errors[i] == 0 ? next++ : FI_ADDR_NOTAVAIL;
            CHECK_EQ(at[i], expected);
        }
        CHECK_EQ(inserted, next);
    });
}

} // namespace
} // namespace weft::test
