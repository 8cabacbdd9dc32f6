// SPDX-License-Identifier: BSD-3-Clause
// How tagged operations end: requests, and the flags of an operation.
#include "contract/messages/common.hpp"

#include <sys/syscall.h>

namespace weft::test {
namespace {

/// Posts a receive of tag 1 that completes through a request alone.
weft_request_t *request_receive(const Node &node, Buffer &in) {
    weft_request_t *request = nullptr;
    auto op = sized<weft_op_t>();
    op.request = &request;
    op.user_data = &in;
    CHECK_EQ(weft_tag_receive(node, nullptr, in.data(), in.size(), 1, exact, &op),
             WEFT_IN_PROGRESS);
    return request;
}

TEST(a_request_is_tested_without_progress_and_waited_for_with_it) {
    Pair pair;
    Buffer in(8);
    weft_request_t *request = request_receive(pair.b, in);
    CHECK_EQ(weft_request_wait(request, milliseconds, nullptr), WEFT_IN_PROGRESS);
    pair.b.paused = true;
    const Buffer out = pattern(9, 1);
    CHECK_OK(send(pair.ab, out, 1).wait());
    CHECK_EQ(weft_request_test(request, nullptr), WEFT_IN_PROGRESS);
    CHECK_EQ(weft_request_wait(request, WEFT_FOREVER, nullptr), WEFT_ERR_TRUNCATED);

    pair.b.destroy_worker();
    weft_completion_t completion{};
    CHECK_EQ(weft_request_test(request, &completion), WEFT_ERR_TRUNCATED);
    CHECK(completion.user_data == &in);
    CHECK_EQ(completion.length, 9);
    CHECK_CONTAINS(completion.message, "9");
    weft_request_release(request);
}

TEST(a_released_operation_goes_on) {
    Pair pair;
    Buffer in(large);
    weft_request_release(request_receive(pair.b, in));
    const Buffer out = pattern(large, 1);
    CHECK_OK(send(pair.ab, out, 1).wait());
    progress_until([&] { return in == out; });
}

TEST(a_receive_of_a_held_message_ends_within_the_call) {
    Pair pair;
    send(pair.ab, {}, 1);
    await_message(pair.b, 1);
    const Op received = receive(pair.b, {}, 1, {.cancelable = true});
    CHECK_OK(received.returned());
    CHECK(received->endpoint == pair.ba);
    CHECK_EQ(received->peer, pair.a.id());
}

TEST(always_notify_turns_an_instant_end_into_a_completion) {
    Pair pair;
    const Options notify{.flags = WEFT_OP_ALWAYS_NOTIFY};
    const Op sent = send(pair.ab, {}, 1, notify);
    CHECK_EQ(sent.returned(), WEFT_IN_PROGRESS);
    await_message(pair.b, 1);
    const Op received = receive(pair.b, {}, 1, notify);
    CHECK_EQ(received.returned(), WEFT_IN_PROGRESS);
    wait_all({sent, received});
    CHECK(sent->endpoint == pair.ab);
    CHECK_OK(close(pair.ab).wait());
    CHECK_EQ(send(pair.ab, {}, 1, notify).returned(), WEFT_ERR_CLOSED);
}

TEST(errors_only_is_silent_on_success_and_a_flush_waits_for_it) {
    Pair pair;
    const Options quiet{.flags = WEFT_OP_ERRORS_ONLY | WEFT_OP_SYNC};
    const Op succeeding = send(pair.ab, {}, 1, quiet);
    const Op flushed = flush(pair.ab);
    settle();
    CHECK(!flushed.done());
    wait_all({receive(pair.b, {}, 1), flushed});
    const Op failing = send(pair.ab, {}, 2, quiet);
    pair.ba.destroy();
    CHECK_EQ(failing.wait(), WEFT_ERR_PEER_LOST);
    CHECK(!succeeding.done());
}

TEST(a_flush_reports_the_failure_of_a_send_that_has_no_completion) {
    Pair pair;
    auto op = sized<weft_op_t>();
    op.flags = WEFT_OP_SYNC;
    op.timeout_ns = milliseconds;
    CHECK_EQ(weft_tag_send(pair.ab, nullptr, 0, 1, &op), WEFT_IN_PROGRESS);
    CHECK_EQ(flush(pair.ab).wait(), WEFT_ERR_TIMED_OUT);
}

TEST(wait_returns_the_final_status_of_every_protocol) {
    Node node;
    Remote peer(node, [](Node &own, Endpoint &endpoint, const Channel &parent) {
        receive_numbered(own, endpoint, 7, mixed_lengths);
        wait_all(send_numbered(endpoint, 7, mixed_lengths));
        parent.await();
    });
    const Options wait{.flags = WEFT_OP_WAIT};
    for (std::size_t i = 0; i < 7; ++i) {
        CHECK_OK(send(peer.endpoint, pattern(mixed_lengths(i), i), i, wait).returned());
    }
    for (std::size_t i = 0; i < 7; ++i) {
        Buffer in(mixed_lengths(i));
        const Op received = receive(node, in, i, wait);
        CHECK_OK(received.returned());
        CHECK_EQ(received->length, in.size());
        CHECK(has_pattern(in, i));
    }
    CHECK_EQ(receive(node, {}, 1, {.flags = WEFT_OP_WAIT, .timeout_ns = milliseconds}).returned(),
             WEFT_ERR_TIMED_OUT);
    CHECK_OK(close(peer.endpoint, wait).returned());
    peer.child.signal();
    peer.child.join();
}

TEST_ONCE(a_wait_that_cannot_sleep_fails_and_takes_its_receive_back) {
    in_child([] {
        Pair pair;
        deny_system_calls({SYS_epoll_create1});
        Buffer in(8);
        CHECK_EQ(receive(pair.b, in, 1, {.flags = WEFT_OP_WAIT}).returned(), WEFT_ERR_SYSTEM);
        const Buffer out = pattern(in.size(), 1);
        CHECK_OK(send(pair.ab, out, 1).wait());
        await_message(pair.b, 1);
        CHECK(in == Buffer(in.size()));
    });
}

TEST(a_tried_receive_takes_a_message_or_leaves_no_trace) {
    Pair pair;
    CHECK_EQ(receive(pair.b, {}, 1, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    send(pair.ab, {}, 1);
    await_message(pair.b, 1);
    CHECK_OK(receive(pair.b, {}, 1, {.flags = WEFT_OP_TRY}).returned());
}

TEST(a_tried_send_starts_or_leaves_no_trace) {
    Pair pair;
    pair.b.paused = true;
    const Buffer out(4000);
    const auto sends = fill_link(pair.ab, out, 1);
    CHECK_EQ(send(pair.ab, out, 2, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    pair.b.paused = false;
    for (std::size_t i = 0; i < sends.size(); ++i) {
        weft_message_discard(claim(pair.b, 1));
    }
    progress_until([&] { return send(pair.ab, out, 3, {.flags = WEFT_OP_TRY}).returned() >= 0; });
    await_message(pair.b, 3);
    CHECK(!holds(pair.b, 2));
}

TEST(the_send_queue_has_a_limit_and_reopens) {
    Node a({"SEND_QUEUE_LIMIT=16"});
    Node b;
    Endpoint &endpoint = a.connect(b);
    const auto sends = send_numbered(endpoint, 16, short_lengths);
    CHECK_EQ(endpoint.counters().queued_sends, 16);
    CHECK_EQ(send(endpoint, {}, 99).returned(), WEFT_ERR_BUSY);
    receive_numbered(b, nullptr, 16, short_lengths);
    wait_all(sends);
    check_delivery(endpoint, b);
    CHECK(!holds(b, 99));
}

TEST(a_callback_can_be_given_to_a_request_until_it_has_ended) {
    int calls = 0;
    const auto count = [](const weft_completion_t *done) {
        ++*static_cast<int *>(done->user_data);
    };
    Pair pair;
    Buffer in;
    weft_request_t *request = request_receive(pair.b, in);
    CHECK_EQ(weft_request_set_callback(request, count, &calls), WEFT_IN_PROGRESS);
    send(pair.ab, {}, 1);
    progress_until([&] { return calls != 0; });
    CHECK_OK(weft_request_set_callback(request, count, &calls));
    weft_request_release(request);
    settle();
    CHECK_EQ(calls, 1);
}

TEST(a_flush_waits_for_a_send_whose_only_handle_was_released) {
    const Pair pair;
    const Buffer out = pattern(100, 1);
    weft_request_t *request = nullptr;
    const weft_op_t op = {.size = sizeof op, .flags = WEFT_OP_RENDEZVOUS, .request = &request};
    CHECK_EQ(weft_tag_send(pair.ab, out.data(), out.size(), 1, &op), WEFT_IN_PROGRESS);
    weft_request_release(request);
    const Op flushed = flush(pair.ab);
    settle();
    CHECK(!flushed.done());
    Buffer in(100);
    wait_all({receive(pair.b, in, 1), flushed});
}

TEST(a_synchronous_flush_waits_until_the_peer_holds_the_messages) {
    Pair pair;
    settle();
    pair.b.paused = true;
    const Buffer bytes = pattern(64, 1);
    CHECK_OK(send(pair.ab, bytes, 1).wait());
    CHECK_OK(flush(pair.ab).wait());
    const Op flushed = flush(pair.ab, {.flags = WEFT_OP_SYNC});
    settle();
    CHECK(!flushed.done());
    pair.b.paused = false;
    CHECK_OK(flushed.wait());
    CHECK_EQ(pair.b.counters().held_messages, 1);
}

TEST_ON("tcp", a_link_counts_the_bytes_that_the_peers_host_has_not_taken) {
    Pair pair({"TCP_RECEIVE_BUFFER=64K"});
    pair.b.paused = true;
    const Buffer bytes(MiB);
    const Op sent = send(pair.ab, bytes, 1, {.flags = WEFT_OP_EAGER});
    progress_until([&] { return pair.ab.link().bytes_in_transit > 0; });
    pair.b.paused = false;
    CHECK_OK(sent.wait());
    progress_until([&] { return pair.ab.link().bytes_in_transit == 0; });
}

} // namespace
} // namespace weft::test
