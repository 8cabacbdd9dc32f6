// SPDX-License-Identifier: BSD-3-Clause
// Many threads on one thread-safe worker, and one context's workers on threads of their own.
#include "contract/concurrency/common.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>

namespace weft::test {
namespace {

/// The ways of sleeping that are told of an operation which another thread ends.
constexpr std::array shared_ways = {Way::request_wait, Way::queue_wait, Way::queue_epoll};
constexpr std::array<std::uint64_t, 2> shared_modes = {WEFT_WORKER_THREAD_SAFE,
                                                       WEFT_WORKER_PROGRESS_THREAD};

void join_all(std::deque<Thread> &threads, Where where = Where()) {
    for (Thread &thread : threads) {
        thread.join(where);
    }
}

TEST(each_of_several_sleepers_wakes_for_its_own_message) {
    for (const std::uint64_t mode : shared_modes) {
        for (const bool polled : {false, true}) {
            Link link(mode);
            link.a.paused = !polled;
            std::deque<Thread> sleepers;
            for (std::uint64_t tag = 0; tag < 6; ++tag) {
                sleepers.emplace_back([&, tag] {
                    std::uint64_t value = 0;
                    CHECK_OK(
                        Waiter(link.a, shared_ways[tag % 3]).run(receiving(link.a, value, tag)));
                    CHECK_EQ(value, tag);
                });
            }
            for (const std::uint64_t tag : {3, 0, 5, 1, 2, 4}) {
                sleepers[tag].wait_asleep();
                CHECK_OK(Op(sending(link.ba, tag, tag)).wait());
                sleepers[tag].join();
            }
        }
    }
}

/// Has a thread sleep on a receive that no peer will satisfy, and ends it with `end`.
void check_ended_from_outside(weft_status_t expected,
                              const std::function<void(Link &, weft_request_t *)> &end) {
    for (const Way way : every_way) {
        Link link(WEFT_WORKER_THREAD_SAFE);
        link.a.paused = true;
        std::atomic<weft_request_t *> request = nullptr;
        const auto call = [&, from = static_cast<weft_endpoint_t *>(link.ab)](const weft_op_t *op) {
            const weft_status_t status = weft_tag_receive(link.a, from, nullptr, 0, 1, exact, op);
            request = *op->request;
            return status;
        };
        Thread sleeper([&] { CHECK_EQ(Waiter(link.a, way).run(call), expected); });
        progress_until([&] { return request != nullptr; });
        sleeper.wait_asleep();
        end(link, request);
        sleeper.join();
    }
}

TEST(a_cancel_from_another_thread_wakes_the_sleeper) {
    check_ended_from_outside(WEFT_ERR_CANCELED,
                             [](Link &, weft_request_t *request) { weft_request_cancel(request); });
}

TEST(destroying_the_endpoint_from_another_thread_wakes_the_sleeper) {
    check_ended_from_outside(WEFT_ERR_CANCELED,
                             [](Link &link, weft_request_t *) { link.ab.destroy(); });
}

TEST(destroying_the_worker_from_another_thread_ends_a_wait_for_its_request) {
    for (const Way way : {Way::request_wait, Way::queue_wait}) {
        Link link(WEFT_WORKER_THREAD_SAFE);
        link.a.paused = true;
        int value = 0;
        Waiter waiter(link.a, way);
        const Op::Call call = receiving(link.a, value, 1);
        Thread sleeper([&] { CHECK_EQ(waiter.run(call), WEFT_ERR_CANCELED); });
        progress_until([&] { return link.a.counters().posted_receives == 1; });
        sleeper.wait_asleep();
        link.a.destroy_worker();
        sleeper.join();
    }
}

TEST(a_sleeper_takes_on_what_another_thread_posts_and_leaves) {
    for (const Way way : every_way) {
        Link link(WEFT_WORKER_THREAD_SAFE);
        link.a.paused = true;
        const Buffer out = pattern(4 * MiB, 1);
        Buffer in(out.size());
        int value = 0;
        Thread sleeper([&] { CHECK_OK(Waiter(link.a, way).run(receiving(link.a, value, 1))); });

        sleeper.wait_asleep();
        auto &expired = lasting<std::atomic<bool>>();
        const weft_callback_t note_expiry = [](const weft_completion_t *completion) {
            *static_cast<std::atomic<bool> *>(completion->user_data) =
                completion->status == WEFT_ERR_TIMED_OUT;
        };
        const weft_op_t briefly =
            *with({.callback = note_expiry, .user_data = &expired, .timeout_ns = milliseconds});
        CHECK_EQ(receiving(link.a, value, 2)(&briefly), WEFT_IN_PROGRESS);
        progress_until([&] { return expired.load(); });

        sleeper.wait_asleep();
        CHECK_EQ(weft_stream_send(link.ab, out.data(), out.size(), nullptr), WEFT_IN_PROGRESS);
        const auto read = [&](auto *op) {
            return weft_stream_receive(link.ba, in.data(), in.size(), op);
        };
        CHECK_OK(Op(read, {.flags = WEFT_OP_FILL}).wait());
        CHECK(in == out);
        CHECK_OK(send(link.ba, {}, 1).wait());
        sleeper.join();
    }
}

TEST(threads_exchange_messages_on_one_worker_and_sleep_in_between) {
    const std::uint64_t rounds = fewer(sample_or_full(200, 10'000));
    for (const std::uint64_t mode : shared_modes) {
        Link link(mode, mode, {"WAIT_SPIN=0"});
        link.a.paused = link.b.paused = true;
        std::deque<Thread> threads;
        for (std::uint64_t tag = 0; tag < shared_ways.size(); ++tag) {
            threads.emplace_back([&, tag] {
                Waiter waiter(link.a, shared_ways[tag]);
                for (std::uint64_t round = 0, echo = 0; round < rounds; ++round) {
                    CHECK_OK(waiter.run(sending(link.ab, round, tag), {.flags = WEFT_OP_SYNC}));
                    CHECK_OK(waiter.run(receiving(link.a, echo, tag)));
                    CHECK_EQ(echo, round);
                }
            });
            threads.emplace_back([&, tag] {
                Waiter waiter(link.b, shared_ways[(tag + 1) % shared_ways.size()]);
                for (std::uint64_t round = 0, value = 0; round < rounds; ++round) {
                    CHECK_OK(waiter.run(receiving(link.b, value, tag)));
                    CHECK_OK(waiter.run(sending(link.ba, value, tag)));
                }
            });
        }
        join_all(threads);
    }
}

TEST(threads_that_share_a_queue_get_each_entry_once_with_its_message) {
    Node node({}, {.flags = WEFT_WORKER_THREAD_SAFE});
    const OwnedQueue queue = make_queue(node, 8);
    std::vector<int> seen(sample_or_full(1000, 50'000));
    std::atomic<std::size_t> read = 0;
    std::deque<Thread> readers;
    for (int i = 0; i < 3; ++i) {
        readers.emplace_back([&] {
            while (read < seen.size()) {
                weft_completion_t entry{};
                const bool found = weft_queue_poll(queue.get(), &entry, 1) == 1;
                std::this_thread::yield();
                if (found) {
                    ++read;
                    ++*static_cast<int *>(entry.user_data);
                    CHECK(entry.status == WEFT_ERR_TIMED_OUT && std::strlen(entry.message) > 0);
                }
            }
        });
    }
    int value = 0;
    for (int &count : seen) {
        const weft_op_t op = *with({.user_data = &count, .queue = queue.get(), .timeout_ns = 1});
        progress_until([&] { return receiving(node, value, 1)(&op) != WEFT_ERR_BUSY; });
    }
    join_all(readers);
    CHECK_EQ(std::ranges::count(seen, 1), seen.size());
}

/// Passes kept messages from a handler to the thread that releases them.
class Chute {
public:
    void push(const weft_am_t *am) {
        const std::lock_guard lock(mutex_);
        messages_.push_back(am);
    }

    std::vector<const weft_am_t *> take() {
        const std::lock_guard lock(mutex_);
        return std::exchange(messages_, {});
    }

private:
    std::mutex mutex_;
    std::vector<const weft_am_t *> messages_;
};

struct Stamp {
    std::uint64_t sender;
    std::uint64_t number;
};

void send_stamped(weft_endpoint_t *to, std::uint64_t sender, std::uint64_t count) {
    Random random(sender);
    for (Stamp stamp{sender, 0}; stamp.number < count; ++stamp.number) {
        const Buffer out = pattern(random.below(4000), stamp.number);
        weft_request_t *handle = nullptr;
        weft_status_t status = weft_am_send(to, 1, &stamp, sizeof stamp, out.data(), out.size(),
                                            with({.flags = WEFT_OP_EAGER, .request = &handle}));
        const OwnedRequest request(handle);
        if (status == WEFT_IN_PROGRESS) {
            progress_until(
                [&] { return (status = weft_request_test(handle, nullptr)) != WEFT_IN_PROGRESS; });
        }
        CHECK_OK(status);
    }
}

TEST(a_poller_four_senders_and_a_releaser_share_a_worker) {
    const std::uint64_t count = fewer(sample_or_full(500, 25'000));
    Node node({"AM_BUFFER=256K"}, {.flags = WEFT_WORKER_THREAD_SAFE});
    const Endpoint &self = node.connect(node);
    Chute chute;
    std::array<std::uint64_t, 4> handled{}; // Unguarded: handlers run under the worker's lock.
    on_am(node, 1, [&](const weft_am_t &am) {
        const auto &stamp = *static_cast<const Stamp *>(am.header);
        CHECK_EQ(stamp.number, handled.at(stamp.sender)++);
        const weft_am_t *kept = nullptr;
        CHECK_OK(weft_am_keep(&am, &kept));
        chute.push(kept);
    });

    std::deque<Thread> threads;
    for (std::uint64_t sender = 0; sender < handled.size(); ++sender) {
        threads.emplace_back([&, sender] { send_stamped(self, sender, count); });
    }
    threads.emplace_back([&] {
        for (std::uint64_t released = 0; released < count * handled.size();) {
            std::vector<const weft_am_t *> batch;
            progress_until([&] { return !(batch = chute.take()).empty(); });
            for (const weft_am_t *am : batch) {
                CHECK(has_pattern({static_cast<const std::uint8_t *>(am->data), am->length},
                                  static_cast<const Stamp *>(am->header)->number));
                weft_am_release(am);
                ++released;
            }
        }
    });
    join_all(threads);
    CHECK(handled == std::array{count, count, count, count});
}

/// A worker of a shared context, and its endpoint to itself.
struct Loop {
    Loop(weft_context_t *context, const char *transports, const char *devices) {
        const weft_worker_params_t params = {
            .size = sizeof params, .transports = transports, .devices = devices};
        weft_worker_t *made = nullptr;
        CHECK_OK(weft_worker_create(context, &params, &made));
        worker.reset(made);
        const void *address = nullptr;
        std::size_t length = 0;
        CHECK_OK(weft_worker_address(made, &address, &length));
        const auto *bytes = static_cast<const std::uint8_t *>(address);
        self = make_endpoint(made, Buffer(bytes, bytes + length));
    }

    OwnedWorker worker;
    OwnedEndpoint self;
};

TEST_ONCE(narrowed_workers_of_one_context_share_a_region_across_threads) {
    const Node node;
    const std::uint64_t count = sample_or_full(500, 50'000);
    std::uint64_t sum = 0;
    const OwnedRegion region = expose(node.context(), &sum, sizeof sum);
    const OwnedKey key = key_to(region, node.context());
    const auto add_over = [&](const char *transport, const char *transports, const char *devices) {
        const Loop loop(node.context(), transports, devices);
        std::uint64_t old = 0;
        const weft_atomic_t add = {.size = sizeof add, .operand = 1, .fetched = &old};
        for (std::uint64_t i = 0; i < count; ++i) {
            CHECK_OK(weft_rma_atomic(loop.self.get(), &add, key.get(), 0, &blocking));
        }
        auto link = sized<weft_link_info_t>();
        CHECK_OK(weft_endpoint_get_link(loop.self.get(), 0, &link));
        CHECK_EQ(link.transport, transport);
    };

    std::deque<Thread> threads;
    threads.emplace_back([&] { add_over("shm", "shm", nullptr); });
    threads.emplace_back([&] { add_over("tcp", "^shm", nullptr); });
    threads.emplace_back([&] { add_over("shm", nullptr, "memory"); });
    threads.emplace_back([&] { add_over("tcp", nullptr, "^memory"); });
    join_all(threads);
    CHECK_EQ(sum, count * threads.size());
}

TEST(a_worker_runs_while_another_of_its_context_is_held_in_a_callback) {
    Node node({}, {.flags = WEFT_WORKER_THREAD_SAFE});
    const Op held = receive(node, {}, 1, {.cancelable = true});
    std::uint64_t word = 0;
    held.then([&] {
        Thread other([&] {
            const Loop loop(node.context(), nullptr, nullptr);
            const OwnedRegion region = expose(node.context(), &word, sizeof word);
            const OwnedKey key = key_to(region, node.context());
            CHECK_OK(weft_rma_commit(loop.self.get(), 5, key.get(), 0, &blocking));
            CHECK_OK(weft_endpoint_flush(loop.self.get(), &blocking));
        });
        other.join();
    });
    held.cancel();
    CHECK_EQ(held.wait(), WEFT_ERR_CANCELED);
    CHECK_EQ(word, 5);
}

/// Writes and reads a region, whose every byte is 1, until that is refused.
void access_until_refused(const Loop &loop, const weft_key_t *key, std::uint64_t offset,
                          std::size_t length, std::atomic<unsigned> &rounds) {
    const Buffer ones(length, 1);
    for (weft_status_t status = WEFT_OK; status != WEFT_ERR_ACCESS; ++rounds) {
        Buffer in(length, 1);
        weft_endpoint_t *self = loop.self.get();
        for (const weft_status_t each :
             {weft_rma_put(self, ones.data(), length, key, offset, &blocking),
              weft_endpoint_flush(self, &blocking),
              weft_rma_get(self, in.data(), length, key, offset, &blocking)}) {
            CHECK(each == WEFT_OK || each == WEFT_ERR_ACCESS);
            status = each;
        }
        CHECK(status != WEFT_OK || in == ones);
    }
}

TEST_ONCE(a_numbered_region_is_found_while_other_numbers_come_and_go) {
    const Node node;
    std::array<std::uint64_t, 600> words{};
    std::iota(words.begin(), words.end(), 0);
    const auto expose_word = [&](std::uint64_t number) {
        weft_region_params_t params = {sizeof params, WEFT_ACCESS_READ};
        params.flags = WEFT_REGION_NUMBERED;
        params.number = number;
        weft_region_t *region = nullptr;
        CHECK_OK(weft_region_register(node.context(), &words[number], 8, &params, &region));
        return OwnedRegion(region);
    };
    // Even numbers stay, and odd ones come and go.
    std::array<OwnedRegion, words.size()> regions;
    std::atomic<std::size_t> staying = 1;
    std::atomic<std::size_t> reads_left = fewer(sample_or_full(3000, 100'000));
    regions[0] = expose_word(0);
    Thread reader([&] {
        const Loop loop(node.context(), nullptr, nullptr);
        for (Random random(1); reads_left != 0; --reads_left) {
            const std::uint64_t number = random.below(2 * staying);
            weft_key_t *handle = nullptr;
            CHECK_OK(weft_key_from_number(node.context(), number, &handle));
            const OwnedKey key(handle);
            std::uint64_t got = 0;
            const weft_status_t status =
                weft_rma_get(loop.self.get(), &got, 8, handle, 0, &blocking);
            CHECK(status == WEFT_OK ? got == number : status == WEFT_ERR_ACCESS && number % 2 == 1);
        }
    });
    Random random(2);
    progress_until([&] {
        if (const std::size_t next = 2 * staying; next < words.size()) {
            regions[next] = expose_word(next);
            ++staying;
        }
        const std::size_t odd = 2 * random.below(words.size() / 2) + 1;
        regions[odd] = regions[odd] ? OwnedRegion() : expose_word(odd);
        return reads_left == 0;
    });
    reader.join();
}

TEST(a_region_is_destroyed_while_other_threads_serve_it) {
    const Node node;
    const std::array loops = {Loop(node.context(), nullptr, nullptr),
                              Loop(node.context(), nullptr, nullptr)};
    Random random(1);
    for (std::size_t round = fewer(sample_or_full(20, 500)); round > 0; --round) {
        const std::size_t half = random.one_in(2) ? 64 : 300 * KiB;
        Buffer memory(2 * half, 1);
        OwnedRegion region = expose(node.context(), memory.data(), memory.size());
        const OwnedKey key = key_to(region, node.context());
        std::atomic<unsigned> rounds = 0;
        std::deque<Thread> threads;
        for (std::size_t i = 0; i < loops.size(); ++i) {
            threads.emplace_back(
                [&, i] { access_until_refused(loops[i], key.get(), i * half, half, rounds); });
        }
        progress_until([&, enough = random.below(8)] { return rounds >= enough; });
        region.reset();
        std::ranges::fill(memory, 2);
        join_all(threads);
        CHECK_EQ(std::ranges::count(memory, 2), memory.size());
    }
}

} // namespace
} // namespace weft::test
