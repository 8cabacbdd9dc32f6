// SPDX-License-Identifier: BSD-3-Clause
// Tagged operations that are cancelled, aborted or timed out.
#include "contract/messages/common.hpp"

namespace weft::test {
namespace {

/// Runs `body` for both ways to end an operation early. `end` does so, or lets the time pass.
void for_each_early_end(
    const std::function<void(Options, const std::function<void(const Op &)> &end)> &body) {
    body({.cancelable = true}, [](const Op &op) {
        op.cancel();
        op.cancel();
        CHECK_EQ(op.wait(), WEFT_ERR_CANCELED);
    });
    body({.timeout_ns = 20 * milliseconds},
         [](const Op &op) { CHECK_EQ(op.wait(), WEFT_ERR_TIMED_OUT); });
}

TEST(a_receive_that_ended_early_takes_no_message) {
    for_each_early_end([](Options options, const auto &end) {
        Pair pair;
        Buffer in(8);
        end(receive(pair.b, in, 1, options));
        const Buffer out = pattern(8, 1);
        CHECK_OK(send(pair.ab, out, 1).wait());
        await_message(pair.b, 1);
        CHECK(in == Buffer(8));
    });
}

TEST(a_queued_send_that_ended_early_is_never_seen) {
    for_each_early_end([](Options options, const auto &end) {
        Node a;
        Node b;
        b.paused = true;
        Endpoint &endpoint = a.connect(b);
        const Op before = send(endpoint, {}, 1);
        const Op victim = send(endpoint, {}, 2, options);
        const Op after = send(endpoint, {}, 3);
        end(victim);
        b.paused = false;
        wait_all({before, after, receive(b, {}, 1), receive(b, {}, 3)});
        CHECK(!holds(b, 2));
    });
}

TEST(an_offered_send_that_ended_early_is_withdrawn) {
    for_each_early_end([](Options options, const auto &end) {
        const Buffer out(large);
        for (const std::size_t length : {large, 8UL}) {
            Pair pair;
            options.flags = length == large ? WEFT_OP_RENDEZVOUS : WEFT_OP_SYNC;
            end(send(pair.ab, View(out).first(length), 1, options));
            check_delivery(pair.ab, pair.b, large);
            CHECK(!holds(pair.b, 1));
        }
    });
}

TEST(a_cancel_or_time_out_after_the_end_changes_nothing) {
    Pair pair;
    const Op received =
        receive(pair.b, {}, 1, {.timeout_ns = 200 * milliseconds, .cancelable = true});
    wait_all({send(pair.ab, {}, 1), received});
    received.cancel();
    CHECK_EQ(receive(pair.b, {}, 2, {.timeout_ns = 200 * milliseconds}).wait(), WEFT_ERR_TIMED_OUT);
    CHECK_OK(received.status());
}

TEST(time_outs_expire_in_the_order_of_their_deadlines) {
    Pair pair;
    const Op never = receive(pair.b, {}, 1, {.timeout_ns = WEFT_FOREVER});
    const Op late = receive(pair.b, {}, 1, {.timeout_ns = 3'600'000 * milliseconds});
    CHECK_EQ(receive(pair.b, {}, 1, {.timeout_ns = 1}).wait(), WEFT_ERR_TIMED_OUT);
    CHECK(!never.done() && !late.done());
}

TEST(a_time_out_does_not_wait_for_the_peer_and_frees_the_buffer) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        pair.b.paused = true;
        Buffer out = pattern(protocol.length, 1);
        Buffer in(out.size());
        const Op received = receive(pair.b, in, 1, {.cancelable = true});
        const Options options{.flags = protocol.flags | WEFT_OP_SYNC, .timeout_ns = milliseconds};
        CHECK_EQ(send(pair.ab, out, 1, options).wait(), WEFT_ERR_TIMED_OUT);
        fill_pattern(out, 2);
        pair.b.paused = false;
        check_delivery(pair.ab, pair.b, large);
        received.cancel();
        CHECK(received.wait() == WEFT_OK ? has_pattern(in, 1)
                                         : received.status() == WEFT_ERR_CANCELED);
    });
}

/// Posts through `call` with a callback that must never run, and aborts after some progress.
void abort_after(unsigned steps, std::uint64_t flags, const Op::Call &call) {
    static bool aborted;
    aborted = false;
    weft_request_t *request = nullptr;
    auto op = sized<weft_op_t>();
    op.flags = flags | WEFT_OP_ALWAYS_NOTIFY;
    op.request = &request;
    op.callback = [](const weft_completion_t *) { guarded([] { CHECK(!aborted); }); };
    CHECK_EQ(call(&op), WEFT_IN_PROGRESS);
    for (unsigned i = 0; i < steps; ++i) {
        progress();
    }
    weft_request_abort(request);
    aborted = true;
}

TEST(an_aborted_send_is_received_whole_or_not_at_all) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        for (unsigned steps = 0; steps < 6; ++steps) {
            const Note note("steps", steps);
            Buffer out = pattern(protocol.length, steps);
            Buffer in(out.size());
            const Op received = receive(pair.b, in, steps, {.cancelable = true});
            abort_after(steps, protocol.flags, [&](auto *op) {
                return weft_tag_send(pair.ab, out.data(), out.size(), steps, op);
            });
            fill_pattern(out, 99);
            check_delivery(pair.ab, pair.b, large);
            received.cancel();
            CHECK(received.wait() == WEFT_OK ? has_pattern(in, steps)
                                             : received.status() == WEFT_ERR_CANCELED);
        }
    });
}

TEST(an_aborted_receive_never_touches_its_buffer_again) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out = pattern(protocol.length, 1);
        for (unsigned steps = 0; steps < 6; ++steps) {
            const Note note("steps", steps);
            Buffer in(out.size());
            const Op sent = send(pair.ab, out, steps, {.flags = protocol.flags});
            abort_after(steps, 0, [&](auto *op) {
                return weft_tag_receive(pair.b, nullptr, in.data(), in.size(), steps, exact, op);
            });
            fill_pattern(in, 99);
            check_delivery(pair.ab, pair.b, large);
            if (holds(pair.b, steps)) {
                weft_message_discard(claim(pair.b, steps));
            }
            (void)sent.wait();
            CHECK(has_pattern(in, 99));
        }
    });
}

TEST(a_cancel_that_races_with_the_match_wins_or_loses_cleanly) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        for (std::uint64_t tag = 0; tag < 12; ++tag) {
            const Note note("round", tag);
            const Buffer out = pattern(protocol.length, tag);
            Buffer in(out.size());
            const Op received = receive(pair.b, in, tag, {.cancelable = true});
            const Op sent = send(pair.ab, out, tag, {.flags = protocol.flags, .cancelable = true});
            for (std::uint64_t step = 0; step < tag / 2; ++step) {
                progress();
            }
            const Op &victim = tag % 2 == 0 ? sent : received;
            victim.cancel();
            if (victim.wait() == WEFT_OK) {
                wait_all({sent, received});
            } else if (&victim == &received) {
                CHECK_EQ(received.status(), WEFT_ERR_CANCELED);
                wait_all({receive(pair.b, in, tag), sent});
            } else {
                CHECK_EQ(sent.status(), WEFT_ERR_CANCELED);
                CHECK(in == Buffer(in.size()));
                wait_all({send(pair.ab, out, tag), received});
            }
            CHECK(in == out);
        }
    });
}

TEST(a_time_out_says_what_the_operation_waited_for) {
    const Pair pair;
    const Op sent = send(pair.ab, {}, 1, {.flags = WEFT_OP_SYNC, .timeout_ns = milliseconds});
    const Op received = receive(pair.b, {}, 2, {.timeout_ns = milliseconds});
    wait_all({sent, received}, WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(sent.message(), pair.ab.info().peer_name);
    CHECK_CONTAINS(sent.message(), pair.ab.link().device);
    CHECK_CONTAINS(received.message(), "a message that matches");
}

TEST_ONCE(time_outs_end_in_the_order_of_their_deadlines_whichever_are_cancelled) {
    using Clock = std::chrono::steady_clock;
    const Node node;
    Random random(1);
    std::vector<Op> ops;
    std::vector<Clock::time_point> ended; // The earliest that each deadline can have been.
    for (std::size_t i = 0; i < 2000; ++i) {
        const std::chrono::nanoseconds timeout(1 + random.below(20 * milliseconds));
        const auto earliest = Clock::now() + timeout;
        ops.push_back(receive(node, {}, i,
                              {.timeout_ns = std::uint64_t(timeout.count()), .cancelable = true}));
        ops.back().then([&, i, earliest, latest = Clock::now() + timeout] {
            if (ops[i].status() == WEFT_ERR_TIMED_OUT) {
                CHECK(Clock::now() >= earliest && (ended.empty() || ended.back() <= latest));
                ended.push_back(earliest);
            }
        });
        if (random.one_in(3)) {
            ops[random.below(ops.size())].cancel();
        }
        if (random.one_in(50)) {
            progress();
        }
    }
    for (const Op &op : ops) {
        CHECK(op.wait() < 0);
    }
    CHECK(ended.size() > 1000);
}

} // namespace
} // namespace weft::test
