// SPDX-License-Identifier: BSD-3-Clause
// Reading queues and counters, sleeping on them, and threads.
#include "adapters/libfabric/site.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <poll.h>
#include <pthread.h>
#include <thread>

namespace weft::test {
namespace {

template <class Body> std::jthread on_thread(Body body) {
    return std::jthread([body] { guarded(body); });
}

int patience_ms() {
    return static_cast<int>(1000 * longest_wait().count());
}

TEST_ONCE(each_format_writes_only_its_own_entries) {
    for (const auto &[format, words] :
         {std::pair(FI_CQ_FORMAT_CONTEXT, 1U), std::pair(FI_CQ_FORMAT_MSG, 3U),
          std::pair(FI_CQ_FORMAT_DATA, 5U), std::pair(FI_CQ_FORMAT_TAGGED, 6U)}) {
        Sites sites({.format = format});
        sites.synchronize();
        CHECK_EQ(send_with(sites.a, {}, 1, mark(1), 0), 0);
        CHECK_EQ(send_with(sites.a, {}, 1, mark(2), 0), 0);
        CHECK_EQ(fi_cntr_wait(sites.a.counter, 3, patience_ms()), 0);
        std::vector<std::uintptr_t> read(20, 9);
        CHECK_EQ(fi_cq_read(sites.a.queue, read.data(), 3), 2);
        CHECK(read[0] == 1 && read[words] == 2 && read[words + words] == 9);
    }
}

TEST_ONCE(an_errors_explanation_is_cut_to_the_callers_buffer) {
    const Site site;
    fi_cq_err_entry entry{};
    CHECK_EQ(fi_cq_readerr(site.queue, &entry, 0), -FI_EAGAIN);
    CHECK_EQ(receive_with(site, {}, 1, mark(1), 0), 0);
    CHECK_EQ(fi_cancel(site.endpoint.id(), mark(1)), 0);
    std::array<char, 5> text{'-', '-', '-', '-', '-'};
    entry.err_data = text.data();
    entry.err_data_size = 4;
    CHECK_EQ(fi_cq_readerr(site.queue, &entry, 0), 1);
    CHECK(entry.err_data_size == 4 && std::strlen(text.data()) == 3 && text[4] == '-');
}

TEST_ONCE(an_error_entry_is_as_long_as_in_the_callers_release) {
    for (const std::uint32_t version : {std::uint32_t{FI_VERSION(1, 5)}, fi_version()}) {
        const Site site({.version = version});
        CHECK_EQ(receive_with(site, {}, 1, mark(1), FI_PEEK), 0);
        std::array<std::uint64_t, 12> words{};
        CHECK_EQ(fi_cq_readerr(site.queue, reinterpret_cast<fi_cq_err_entry *>(&words), 0), 1);
        CHECK_EQ(words[0], 1);
        CHECK_EQ(words[10], version >= FI_VERSION(1, 20) ? FI_ADDR_NOTAVAIL : 0); // `src_addr`.
        CHECK_EQ(words[11], 0);
    }
}

FI_TEST(a_blocking_read_ends_at_a_time_out_a_signal_or_a_message) {
    Sites sites;
    sites.synchronize();
    fi_cq_tagged_entry entry{};
    CHECK_EQ(fi_cq_sread(sites.b.queue, &entry, 1, nullptr, 2), -FI_EAGAIN);
    {
        const auto other = on_thread([&] { CHECK_EQ(fi_cq_signal(sites.b.queue), 0); });
        CHECK_EQ(fi_cq_sread(sites.b.queue, &entry, 1, nullptr, -1), -FI_EAGAIN);
    }
    CHECK_EQ(receive_with(sites.b, {}, 1, mark(1), 0), 0);
    const auto other = on_thread([&] {
        fi_cq_tagged_entry none{};
        CHECK_EQ(fi_cq_sread(sites.a.queue, &none, 1, nullptr, 5), -FI_EAGAIN);
        CHECK_EQ(fi_tinject(sites.a, nullptr, 0, 0, 1), 0);
    });
    CHECK_EQ(fi_cq_sread(sites.b.queue, &entry, 1, nullptr, -1), 1);
    CHECK(entry.op_context == mark(1));
}

TEST_ONCE(a_signal_handler_ends_a_blocking_read_but_not_a_counters_wait) {
    const Site site;
    CHECK(std::signal(SIGUSR1, [](int) {}) != SIG_ERR);
    const pthread_t sleeper = pthread_self();
    const std::jthread other([sleeper](const std::stop_token &token) {
        while (!token.stop_requested()) {
            pthread_kill(sleeper, SIGUSR1);
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    });
    fi_cq_tagged_entry entry{};
    CHECK_EQ(fi_cq_sread(site.queue, &entry, 1, nullptr, -1), -FI_EAGAIN);
    const auto start = std::chrono::steady_clock::now();
    CHECK_EQ(fi_cntr_wait(site.counter, 1, 20), -FI_ETIMEDOUT);
    CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(20));
}

FI_TEST(a_descriptor_becomes_readable_after_a_successful_trywait) {
    Sites sites;
    auto &[a, b] = sites;
    sites.synchronize();
    for (fid *object : {b.queue.id(), b.counter.id()}) {
        pollfd watched{-1, POLLIN, 0};
        CHECK_EQ(fi_control(object, FI_GETWAIT, &watched.fd), 0);
        CHECK_EQ(receive_with(b, {}, 1, mark(1), 0), 0);
        insist([&] { return fi_trywait(sites.b.fabric, &object, 1); });
        CHECK_EQ(fi_tinject(a, nullptr, 0, 0, 1), 0);
        int result = 0;
        while (result == 0) {
            CHECK_EQ(poll(&watched, 1, patience_ms()), 1);
            result = fi_trywait(b.fabric, &object, 1);
        }
        CHECK_EQ(result, -FI_EAGAIN);
        b.succeeded(mark(1));
    }
}

FI_TEST(a_counter_counts_only_its_own_kind_and_a_failure_ends_a_wait) {
    Sites sites({.counted = FI_RECV});
    auto &[a, b] = sites;
    sites.synchronize();
    CHECK_EQ(fi_cntr_read(a.counter), 0);
    CHECK_EQ(fi_cntr_wait(b.counter, 1, 0), 0);
    CHECK_EQ(fi_cntr_wait(b.counter, 2, 2), -FI_ETIMEDOUT);
    CHECK_EQ(fi_cntr_set(b.counter, 10), 0);
    CHECK_EQ(fi_cntr_add(b.counter, 5), 0);
    CHECK_EQ(fi_cntr_read(b.counter), 15);
    CHECK_EQ(receive_with(b, {}, 1, mark(1), 0), 0);
    CHECK_EQ(fi_cancel(b.endpoint.id(), mark(1)), 0);
    CHECK_EQ(fi_cntr_wait(b.counter, 16, -1), -FI_EAVAIL);
    CHECK_EQ(fi_cntr_wait(b.counter, 16, 0), -FI_ETIMEDOUT);
    CHECK_EQ(fi_cntr_adderr(b.counter, 2), 0);
    CHECK_EQ(fi_cntr_readerr(b.counter), 3);
}

TEST_ONCE(threads_register_memory_at_once_in_a_domain_without_a_lock) {
    Site site;
    const auto churn = [&site](std::uint64_t key) {
        return on_thread([&site, key] {
            Buffer memory(8);
            for (int round = 0; round < 1000; ++round) {
                site.expose(memory, key).close();
            }
        });
    };
    // If the domain loses count of its regions, it does not close.
    const std::array threads{churn(1), churn(2)};
}

FI_TEST(threads_share_an_endpoint_and_sleep_on_one_queue_and_one_counter) {
    Sites sites({.threading = FI_THREAD_SAFE});
    constexpr std::uint64_t threads = 3;
    const std::uint64_t each = sample_or_full(200, 20'000);
    std::uint64_t sum = 0;
    const auto region = sites.b.expose({reinterpret_cast<std::uint8_t *>(&sum), sizeof sum}, 1);
    std::vector<std::uint64_t> got(threads * each);
    std::atomic<std::uint64_t> received = 0;
    std::atomic<bool> done = false;
    const auto serve = [&] {
        fi_cq_tagged_entry entry{};
        while (!done) {
            if (fi_cq_sread(sites.b.queue, &entry, 1, nullptr, -1) == 1) {
                CHECK_EQ(got.at(entry.tag), entry.tag);
                ++received;
            }
        }
        fi_cq_signal(sites.b.queue); // For the other, which may not have been waiting yet.
    };
    const auto work = [&](std::uint64_t first) {
        for (std::uint64_t tag = first; tag < first + each; ++tag) {
            const std::uint64_t before = fi_cntr_read(sites.a.counter);
            CHECK_EQ(fi_trecv(sites.b, &got[tag], 8, nullptr, 0, tag, 0, nullptr), 0);
            CHECK_EQ(send_with(sites.a, {reinterpret_cast<std::uint8_t *>(&tag), 8}, tag, nullptr,
                               FI_INJECT),
                     0);
            CHECK_EQ(fi_atomic(sites.a, &tag, 1, nullptr, 0, 0, 1, FI_UINT64, FI_SUM, nullptr), 0);
            CHECK_EQ(fi_cntr_wait(sites.a.counter, before + 2, patience_ms()), 0);
        }
        CHECK_EQ(fi_cntr_wait(sites.a.counter, 2 * got.size(), patience_ms()), 0);
    };
    {
        const std::array servers{on_thread(serve), on_thread(serve)};
        std::vector<std::jthread> workers;
        for (std::uint64_t index = 0; index < threads; ++index) {
            workers.push_back(on_thread([&, index] { work(index * each); }));
        }
        workers.clear();
        done = true;
        fi_cq_signal(sites.b.queue);
    }
    drive_until([&] { return received + sites.b.entries.size() == got.size(); });
    CHECK_EQ(sum, got.size() * (got.size() - 1) / 2);
}

} // namespace
} // namespace weft::test
