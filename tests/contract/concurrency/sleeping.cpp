// SPDX-License-Identifier: BSD-3-Clause
// Sleeping on workers and queues: whatever needs progress ends the sleep, and nothing else does.
#include "contract/concurrency/common.hpp"

#include <chrono>
#include <csignal>

namespace weft::test {
namespace {

using Clock = std::chrono::steady_clock;

/// Makes progress until the worker can be armed.
void arm(weft_worker_t *worker) {
    progress_until([&] { return weft_worker_arm(worker) == WEFT_OK; });
}

/// For each way of sleeping, makes a pair and runs `body` on it. The test's own thread leaves `a`
/// to the sleeper.
void in_every_way(const std::function<void(Pair &, Waiter &)> &body,
                  const Settings &settings = {}) {
    for (const Way way : every_way) {
        const Note note("way", static_cast<unsigned>(way));
        Pair pair(settings);
        pair.a.paused = true;
        Waiter waiter(pair.a, way);
        body(pair, waiter);
    }
}

TEST_ONCE(a_wait_lasts_for_its_time_out) {
    const Node node;
    const OwnedQueue queue = make_queue(node);
    weft_request_t *request = nullptr;
    int value = 0;
    CHECK_EQ(receiving(node, value, 1)(with({.request = &request})), WEFT_IN_PROGRESS);
    const OwnedRequest owner(request);
    settle();

    for (const std::uint64_t timeout : {0UL, 1UL, milliseconds / 2, 20 * milliseconds}) {
        const auto start = Clock::now();
        CHECK_EQ(weft_worker_wait(node, timeout), WEFT_ERR_TIMED_OUT);
        CHECK_EQ(weft_queue_wait(queue.get(), timeout), WEFT_ERR_TIMED_OUT);
        CHECK_EQ(weft_request_wait(request, timeout, nullptr), WEFT_IN_PROGRESS);
        CHECK(Clock::now() - start >= std::chrono::nanoseconds(3 * timeout));
    }
}

TEST_ONCE(a_wait_for_a_request_includes_its_callback) {
    bool called = false;
    const Node node;
    const weft_callback_t note = [](const weft_completion_t *completion) {
        *static_cast<bool *>(completion->user_data) = true;
    };
    weft_request_t *request = nullptr;
    int value = 0;
    const weft_op_t op = *with({.callback = note, .user_data = &called, .request = &request});
    CHECK_EQ(receiving(node, value, 1)(&op), WEFT_IN_PROGRESS);
    const OwnedRequest owner(request);
    weft_request_cancel(request);
    CHECK_EQ(weft_request_wait(request, patience, nullptr), WEFT_ERR_CANCELED);
    CHECK(called);
}

// These two have no endpoint, as its timers could end a sleep too.
TEST(a_wake_up_before_the_sleep_ends_that_sleep_only) {
    const Node node;
    const OwnedQueue queue = make_queue(node);
    settle();
    weft_worker_wake(node);
    CHECK_EQ(weft_queue_wait(queue.get(), milliseconds), WEFT_ERR_TIMED_OUT);
    CHECK_OK(weft_worker_wait(node, patience));
    CHECK_EQ(weft_worker_wait(node, milliseconds), WEFT_ERR_TIMED_OUT);

    weft_queue_wake(queue.get());
    CHECK_EQ(weft_worker_wait(node, milliseconds), WEFT_ERR_TIMED_OUT);
    CHECK_OK(weft_queue_wait(queue.get(), patience));
    CHECK_EQ(weft_queue_wait(queue.get(), milliseconds), WEFT_ERR_TIMED_OUT);
}

TEST(a_wake_up_refuses_one_arm_or_ends_the_sleep_after_it) {
    const Node node;
    const OwnedQueue queue = make_queue(node);
    const auto check_on = [](auto *object, auto wake, auto arm_it) {
        const Epoll epoll(object);
        settle();
        wake(object);
        CHECK_EQ(arm_it(object), WEFT_ERR_BUSY);
        progress();
        CHECK_OK(arm_it(object));
        CHECK(!epoll.readable());
        wake(object);
        CHECK(epoll.readable());
        progress_until([&] { return arm_it(object) == WEFT_OK; });
        CHECK(!epoll.readable());
    };
    check_on(static_cast<weft_worker_t *>(node), weft_worker_wake, weft_worker_arm);
    check_on(queue.get(), weft_queue_wake, weft_queue_arm);
}

TEST(another_thread_wakes_a_sleeper) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.a);
    settle();
    pair.a.paused = true;
    Thread on_worker([&] { CHECK_OK(weft_worker_wait(pair.a, patience)); });
    on_worker.wait_asleep();
    weft_worker_wake(pair.a);
    on_worker.join();

    Thread on_queue([&] { CHECK_OK(weft_queue_wait(queue.get(), patience)); });
    on_queue.wait_asleep();
    weft_queue_wake(queue.get());
    on_queue.join();
}

TEST_ONCE(a_signal_handler_wakes_a_worker_and_a_queue) {
    const Node node;
    const OwnedQueue queue = make_queue(node);
    static std::pair<weft_worker_t *, weft_queue_t *> target;
    target = {node, queue.get()};
    const auto previous = std::signal(SIGUSR1, [](int) {
        weft_worker_wake(target.first);
        weft_queue_wake(target.second);
    });
    CHECK_EQ(std::raise(SIGUSR1), 0);
    CHECK(std::signal(SIGUSR1, previous) != SIG_ERR);
    CHECK_OK(weft_worker_wait(node, patience));
    CHECK_OK(weft_queue_wait(queue.get(), patience));
}

TEST_ONCE(wake_ups_that_race_with_the_sleep_are_never_lost) {
    Node node({"WAIT_SPIN=0"});
    node.paused = true;
    const std::size_t rounds = sample_or_full(3000, 100'000);
    std::atomic<std::size_t> asked = 0;
    std::atomic<std::size_t> answered = 0;
    Thread sleeper([&] {
        const Epoll epoll(node);
        while (answered < rounds) {
            if (answered % 2 == 0) {
                CHECK_OK(weft_worker_wait(node, patience));
            } else {
                epoll.sleep(weft_worker_arm(node));
            }
            answered = asked.load();
        }
    });
    while (asked < rounds) {
        ++asked;
        weft_worker_wake(node);
        progress_until([&] { return answered == asked; });
    }
    sleeper.join();
}

TEST(a_message_before_or_after_arming_is_not_missed) {
    Pair pair;
    const Epoll epoll(pair.a);
    for (const bool armed_first : {false, true}) {
        const Op received = receive(pair.a, {}, 1);
        settle();
        if (armed_first) {
            arm(pair.a);
            CHECK(!epoll.readable());
        }
        pair.a.paused = true;
        CHECK_OK(send(pair.ba, {}, 1).wait());
        epoll.sleep(armed_first ? WEFT_OK : weft_worker_arm(pair.a));
        CHECK(!received.done());
        pair.a.paused = false;
        CHECK_OK(received.wait());
    }
}

TEST(an_undelivered_completion_refuses_arming) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.a);
    const Op cancelled = receive(pair.a, {}, 1, {.cancelable = true});
    settle();
    cancelled.cancel();
    CHECK_EQ(weft_worker_arm(pair.a), WEFT_ERR_BUSY);
    CHECK_EQ(cancelled.wait(), WEFT_ERR_CANCELED);

    CHECK_EQ(weft_tag_send(pair.ab, nullptr, 0, 1,
                           with({.flags = WEFT_OP_ALWAYS_NOTIFY, .queue = queue.get()})),
             WEFT_IN_PROGRESS);
    settle();
    CHECK_EQ(weft_queue_arm(queue.get()), WEFT_ERR_BUSY);
    CHECK_OK(weft_queue_wait(queue.get(), 0));
    CHECK_OK(weft_worker_arm(pair.a));
    weft_completion_t entry{};
    CHECK_EQ(weft_queue_poll(queue.get(), &entry, 1), 1);
    CHECK_OK(weft_queue_arm(queue.get()));
}

TEST(messages_of_every_size_wake_a_receiver) {
    in_every_way([](Pair &pair, Waiter &waiter) {
        for (const std::size_t length : {std::size_t{8}, 20 * KiB, 2 * MiB}) {
            const Buffer out = pattern(length, 1);
            Buffer in(length);
            Thread receiver([&] {
                CHECK_OK(waiter.run([&](auto *op) {
                    return weft_tag_receive(pair.a, nullptr, in.data(), length, 1, exact, op);
                }));
            });
            receiver.wait_asleep();
            const Op sent = send(pair.ba, out, 1);
            receiver.join();
            CHECK(in == out);
            pair.a.paused = false;
            CHECK_OK(sent.wait());
            pair.a.paused = true;
        }
    });
}

/// Streams more than fits, and lets the peer read only once the sender has gone to sleep.
void stream_to_a_late_reader(Pair &pair, Waiter &waiter, std::size_t length) {
    const Buffer out = pattern(length, 1);
    Buffer in(length);
    Thread sender([&] {
        CHECK_OK(waiter.run(
            [&](auto *op) { return weft_stream_send(pair.ab, out.data(), length, op); }));
    });
    sender.wait_asleep();
    settle();
    sender.wait_asleep();
    pair.b.paused = false;
    const Op received([&](auto *op) { return weft_stream_receive(pair.ba, in.data(), length, op); },
                      {.flags = WEFT_OP_FILL});
    sender.join();
    CHECK_OK(received.wait());
    CHECK(in == out);
}

TEST(room_on_the_link_wakes_a_sender) {
    in_every_way(
        [](Pair &pair, Waiter &waiter) {
            pair.b.paused = true;
            stream_to_a_late_reader(pair, waiter, emulated() ? 6 * MiB : 16 * MiB);
            CHECK(pair.ab.counters().retries > 0);
        },
        {"STREAM_BUFFER=64M"});
}

TEST(credit_wakes_a_sender) {
    in_every_way(
        [](Pair &pair, Waiter &waiter) {
            stream_to_a_late_reader(pair, waiter, MiB);
            CHECK(pair.ab.counters().credit_stalls > 0);
        },
        {"STREAM_BUFFER=128K"});
}

TEST(a_sleeper_connects_and_closes) {
    in_every_way([](Pair &pair, Waiter &waiter) {
        Node late;
        const OwnedEndpoint endpoint = make_endpoint(pair.a, late.address());
        const int value = 1;
        const Op::Call closing = [&](auto *op) { return weft_endpoint_close(endpoint.get(), op); };
        for (const Op::Call &call : {sending(endpoint.get(), value, 1), closing}) {
            late.paused = true;
            Thread sleeper([&] { CHECK_OK(waiter.run(call)); });
            sleeper.wait_asleep();
            late.paused = false;
            sleeper.join();
        }
        CHECK_OK(weft_tag_probe(late, nullptr, 1, exact, nullptr, nullptr));
    });
}

TEST(a_sleeper_accepts_a_connection) {
    in_every_way([](Pair &pair, Waiter &waiter) {
        const Buffer address = pair.a.address();
        int value = 0;
        Thread sleeper([&] { CHECK_OK(waiter.run(receiving(pair.a, value, 1))); });
        sleeper.wait_asleep();
        Node stranger;
        const int five = 5;
        CHECK_OK(Op(sending(stranger.connect(address), five, 1)).wait());
        sleeper.join();
        CHECK_EQ(value, 5);
    });
}

TEST(deadlines_wake_a_sleeper) {
    in_every_way([](Pair &pair, Waiter &waiter) {
        const weft_op_t briefly = {.timeout_ns = 10 * milliseconds};
        int value = 0;
        CHECK_EQ(waiter.run(receiving(pair.a, value, 1), briefly), WEFT_ERR_TIMED_OUT);
        CHECK_OK(waiter.run(sending(pair.ab, value, 1))); // The peer never confirms it.
        CHECK_EQ(waiter.run([&](auto *op) { return weft_endpoint_close(pair.ab, op); }, briefly),
                 WEFT_ERR_TIMED_OUT);
    });
}

TEST(the_deadline_for_connecting_wakes_a_sleeper) {
    const Node silent;
    for (const Way way : every_way) {
        Node node({"CONNECT_TIMEOUT=20ms"});
        const int value = 1;
        const weft_status_t status = Waiter(node, way).run(sending(node.connect(silent), value, 1));
        CHECK(status == WEFT_ERR_TIMED_OUT || status == WEFT_ERR_UNREACHABLE);
    }
}

TEST(the_loss_of_the_peer_wakes_a_sleeper) {
    in_every_way([](Pair &pair, Waiter &waiter) {
        Thread sleeper([&] {
            const auto call = [&](auto *op) {
                return weft_tag_receive(pair.a, pair.ab, nullptr, 0, 1, exact, op);
            };
            CHECK_EQ(waiter.run(call), WEFT_ERR_PEER_LOST);
        });
        sleeper.wait_asleep();
        pair.b.destroy_worker();
        sleeper.join();
    });
}

/// How often the descriptor wakes an application in a tenth of a second.
unsigned idle_wake_ups(weft_worker_t *worker, const Epoll &epoll) {
    unsigned count = 0;
    const auto end = Clock::now() + std::chrono::milliseconds(100);
    while (Clock::now() < end) {
        count += weft_worker_arm(worker) != WEFT_OK || epoll.readable(20 * milliseconds) ? 1 : 0;
        weft_worker_progress(worker);
    }
    return count;
}

void send_with_gaps(Pair &pair, std::uint64_t count) {
    Waiter waiter(pair.b, Way::worker_epoll);
    Random random(1);
    for (std::uint64_t number = 0; number < count; ++number) {
        CHECK_OK(waiter.run(sending(pair.ba, number, 1)));
        // Gaps around the time that falling asleep takes, to land on each of its steps.
        const auto gap = std::chrono::nanoseconds(random.below(random.one_in(8) ? 100'000 : 8'000));
        for (const auto end = Clock::now() + gap; Clock::now() < end;) {
        }
        // A missed wake-up is hidden by the next message, so often there is none until an answer.
        if (std::uint64_t echo = 0; number % 2 == 1) {
            CHECK_OK(waiter.run(receiving(pair.b, echo, 2)));
            CHECK_EQ(echo, number);
        }
    }
}

TEST(epoll_alone_carries_many_messages_and_then_stays_quiet) {
    const std::uint64_t count = fewer(sample_or_full(4000, 100'000));
    Pair pair;
    pair.a.paused = pair.b.paused = true;
    Thread sender([&] { send_with_gaps(pair, count); });
    Waiter waiter(pair.a, Way::worker_epoll);
    for (std::uint64_t expected = 0, number = 0; expected < count; ++expected) {
        CHECK_OK(waiter.run(receiving(pair.a, number, 1)));
        CHECK_EQ(number, expected);
        if (number % 2 == 1) {
            CHECK_OK(waiter.run(sending(pair.ab, number, 2)));
        }
    }
    sender.join();

    const Epoll epoll(pair.a);
    CHECK_LE(idle_wake_ups(pair.a, epoll), 5);
    pair.b.destroy_worker();
    while (pair.ab.ending.calls == 0) {
        epoll.sleep(weft_worker_arm(pair.a));
        weft_worker_progress(pair.a);
    }
    CHECK_LE(idle_wake_ups(pair.a, epoll), 5);
}

TEST(a_sender_that_cannot_go_on_stays_quiet) {
    const Buffer out(16 * MiB);
    for (const char *limit : {"STREAM_BUFFER=128K", "STREAM_BUFFER=64M"}) {
        Pair pair(Settings{limit});
        pair.b.paused = true;
        const Op sent(
            [&](auto *op) { return weft_stream_send(pair.ab, out.data(), out.size(), op); });
        settle();
        CHECK_LE(idle_wake_ups(pair.a, Epoll(pair.a)), 5);
        CHECK(!sent.done());
    }
}

TEST(each_wake_ends_one_sleep) {
    const Node node;
    weft_worker_wake(node);
    weft_worker_wake(node);
    CHECK_OK(weft_worker_wait(node, 0));
    CHECK_OK(weft_worker_wait(node, 0));
    CHECK_EQ(weft_worker_wait(node, 0), WEFT_ERR_TIMED_OUT);
}

} // namespace
} // namespace weft::test
