// SPDX-License-Identifier: BSD-3-Clause
// What Weft does where the kernel is too old for a call. The transports' own are in tests/plugins.
#include "contract/operations/memory.hpp"
#include "harness/refuse.hpp"
#include "portability/old_kernel.hpp"

#include <weft/weft.h>

#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

namespace weft::test {
namespace {

const std::size_t page = getpagesize();

void without(const std::vector<Refusal> &refusals, const std::function<void()> &body) {
    Child([&](const Channel &) {
        refuse(refusals);
        body();
    }).join();
}

/// The monitor that a new context gets, and why.
std::string monitor() {
    const Node node({"MEMORY_MONITOR=userfaultfd"});
    weft_cache_info_t info{.size = sizeof info};
    CHECK_OK(weft_cache_query(node.context(), WEFT_CACHE_START, &info));
    return std::string(info.monitor) + "; " + info.reason;
}

void require_userfaultfd() {
    if (const std::string found = monitor(); !found.starts_with("userfaultfd")) {
        skip(found);
    }
}

/// How many page faults it takes to access each page.
std::size_t faults_of(Space bytes, weft_advice_t access) {
    rusage before{};
    rusage after{};
    getrusage(RUSAGE_THREAD, &before);
    for (std::size_t at = 0; at < bytes.size(); at += page) {
        volatile std::uint8_t &byte = bytes[at];
        if (const std::uint8_t value = byte; access == WEFT_ADVICE_WRITE) {
            byte = value;
        }
    }
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
}

void without_populating(const std::function<void()> &body) {
    without(
        {{SYS_madvise, EINVAL, {{2, populate_read}}}, {SYS_madvise, EINVAL, {{2, populate_write}}}},
        [&] {
            CHECK(madvise(nullptr, 0, populate_write) != 0 && errno == EINVAL);
            body();
        });
}

TEST_ONCE(prefetch_spares_the_faults_before_linux_5_14) {
    without_populating([] {
        constexpr std::size_t count = 64;
        const Node node;
        for (const weft_advice_t advice : {WEFT_ADVICE_READ, WEFT_ADVICE_WRITE}) {
            const Mapping pages(2 * count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE);
            madvise(pages.bytes.data(), pages.bytes.size(), MADV_NOHUGEPAGE);
            const Region region = register_region(node, pages.bytes, region_params(0));
            CHECK_OK(weft_region_prefetch(region, 1, count * page - 1, advice));
            CHECK_LE(count, faults_of(pages.bytes.last(count * page), advice));
            // A sanitizer's own pages fault too.
            CHECK_LE(faults_of(pages.bytes.first(count * page), advice), sanitized ? count - 1 : 0);
        }
    });
}

TEST_ONCE(prefetch_changes_no_byte_and_survives_protected_pages_before_linux_5_14) {
    without_populating([] {
        const Node node;
        const Mapping pages(3 * page, PROT_READ | PROT_WRITE, MAP_SHARED);
        fill_pattern(pages.bytes, 1);
        const Region region = register_region(node, pages.bytes, region_params(0));
        CHECK(mprotect(&pages.bytes[page], page, PROT_READ) == 0);
        CHECK(mprotect(&pages.bytes[2 * page], page, PROT_NONE) == 0);
        CHECK_OK(weft_region_prefetch(region, 0, 3 * page, WEFT_ADVICE_READ));
        CHECK_OK(weft_region_prefetch(region, 0, 3 * page, WEFT_ADVICE_WRITE));
        CHECK(mprotect(pages.bytes.data(), 3 * page, PROT_READ) == 0);
        CHECK(has_pattern(pages.bytes, 1));
        CHECK(munmap(&pages.bytes[2 * page], page) == 0);
        CHECK(weft_region_prefetch(region, 0, 3 * page, WEFT_ADVICE_READ) < 0);
    });
}

TEST_ONCE(the_monitor_reads_the_maps_as_text_before_linux_6_11) {
    require_userfaultfd();
    without({{SYS_ioctl, ENOTTY, {{1, procmap_query}}}}, [] {
        CHECK(ioctl(-1, procmap_query, nullptr) != 0 && errno == ENOTTY);
        CHECK_CONTAINS(monitor(), "userfaultfd: it passed its self-test");
    });
}

TEST_ONCE(a_userfaultfd_that_is_absent_or_cannot_write_protect_is_passed_over_with_the_reason) {
    require_userfaultfd();
    for (const int error : {ENOSYS, EINVAL}) {
        without({{SYS_userfaultfd, error}},
                [] { CHECK_CONTAINS(monitor(), "none; userfaultfd: the system call failed"); });
    }
    without({{SYS_ioctl, EINVAL, {{1, UFFDIO_REGISTER}}}}, [] {
        CHECK_CONTAINS(monitor(), "none; userfaultfd: the kernel has no write-protect mode");
    });
}

TEST_ONCE(the_userfaultfd_of_a_kernel_before_linux_5_15_is_not_trusted) {
    Child([](const Channel &) {
        if (personality(UNAME26) < 0) {
            skip("this system will not report an older release");
        }
        CHECK_CONTAINS(monitor(), "none; userfaultfd: it needs Linux 5.15");
    }).join();
}

TEST_ON("shm,tcp", messages_and_remote_memory_need_nothing_newer_than_linux_4_18) {
    without(after_linux_4_18(), [] {
        const Pair pair;
        for (const std::size_t length : {std::size_t{8}, 20 * KiB, 4 * MiB}) {
            check_delivery(pair.ab, pair.b, length);
        }
        for_each_origin([&](Origin origin) {
            const Target target(pair, origin, MiB);
            const Buffer bytes = pattern(MiB, 1);
            CHECK_OK(outcome(pair.ab, put(pair.ab, bytes, target.key, 0)));
            CHECK(has_pattern(target.bytes, 1));
        });
    });
}

} // namespace
} // namespace weft::test
