// SPDX-License-Identifier: BSD-3-Clause
// Streams: ordered bytes, partial and full receives, readiness, flow control and their end.
#include "contract/operations/layouts.hpp"
#include "contract/operations/memory.hpp"

#include <algorithm>
#include <deque>
#include <set>

namespace weft::test {
namespace {

constexpr Options fill{.flags = WEFT_OP_FILL};

Op write(weft_endpoint_t *to, View bytes, const Options &options = {}) {
    return Op([&](auto *op) { return weft_stream_send(to, bytes.data(), bytes.size(), op); },
              options);
}

Op read(weft_endpoint_t *from, Space space, const Options &options = {}) {
    return Op([&](auto *op) { return weft_stream_receive(from, space.data(), space.size(), op); },
              options);
}

/// Writes, and returns once the bytes are at the far end.
void deliver(weft_endpoint_t *from, const Endpoint &to, const Buffer &bytes) {
    const std::uint64_t expected = to.counters().bytes_received + bytes.size();
    CHECK_OK(write(from, bytes).wait());
    progress_until([&] { return to.counters().bytes_received == expected; });
}

Buffer read_exactly(weft_endpoint_t *from, std::size_t length) {
    Buffer in(length);
    CHECK_OK(read(from, in, fill).wait());
    return in;
}

std::vector<weft_endpoint_t *> readable(weft_worker_t *worker, std::size_t max = 8) {
    std::vector<weft_endpoint_t *> found(max);
    found.resize(weft_stream_readable(worker, found.data(), max));
    return found;
}

/// The endpoint has ended with `end`, and `pattern(100, 1)` is unread.
void check_data_then_end(const Node &node, const Endpoint &endpoint, weft_status_t end) {
    CHECK_EQ(endpoint.wait_ended(), end);
    Buffer in(120);
    CHECK_OK(read(endpoint, Space(in).first(60), fill).wait());
    CHECK_EQ(readable(node).size(), 1);
    const Op last = read(endpoint, Space(in).subspan(60), fill);
    CHECK_EQ(last.wait(), end);
    CHECK_EQ(last->length, 40);
    CHECK(has_pattern(View(in).first(100), 1));
    CHECK(readable(node).empty());
    CHECK_EQ(read(endpoint, in).wait(), end);
    CHECK_EQ(write(endpoint, in).wait(), end);
}

TEST(a_receive_takes_what_is_there_and_leaves_the_rest) {
    const Pair pair;
    Buffer in(100);
    const Op early = read(pair.ba, in);
    CHECK_OK(write(pair.ab, pattern(1, 1)).wait());
    CHECK_OK(early.wait());
    CHECK(early->length == 1 && early->endpoint == pair.ba && in[0] == pattern(1, 1)[0]);

    deliver(pair.ab, pair.ba, pattern(30, 2));
    CHECK_EQ(read(pair.ba, Space(in).first(10))->length, 10);
    CHECK_EQ(read(pair.ba, Space(in).subspan(10))->length, 20);
    CHECK(has_pattern(View(in).first(30), 2) && all_are(View(in).subspan(30), 0));
}

TEST(fill_waits_for_the_last_byte_and_receives_take_turns_in_order) {
    const Pair pair;
    const Buffer out = pattern(150, 1);
    Buffer in(150);
    const Op first = read(pair.ba, Space(in).first(100), fill);
    const Op second = read(pair.ba, Space(in).last(50), fill);
    deliver(pair.ab, pair.ba, pattern(99, 1));
    settle();
    CHECK(!first.done() && !second.done());
    wait_all({write(pair.ab, View(out).subspan(99)), first, second});
    CHECK(first->length == 100 && second->length == 50 && in == out);
}

TEST(every_layout_and_size_crosses_whole) {
    const Pair pair;
    for_each_layout({0, 1, 1000, 70 * KiB, 5 * MiB}, [&](Layout layout, std::size_t size) {
        Payload out(layout, pattern(size, size), 1);
        Payload in(layout, Buffer(size), 2);
        const Op sent(
            [&](auto *op) { return weft_stream_send(pair.ab, out.buffer(), out.length(), op); },
            out.options());
        const Op received(
            [&](auto *op) { return weft_stream_receive(pair.ba, in.buffer(), in.length(), op); },
            in.options(WEFT_OP_FILL));
        wait_all({sent, received});
        CHECK_EQ(received->length, size);
        CHECK(in.bytes() == pattern(size, size));
    });
}

TEST(bytes_keep_their_order_however_both_sides_split_them) {
    const Pair pair({"STREAM_BUFFER=64K"});
    const Buffer out = pattern(sample_or_full(4, 64) * MiB, 1);
    Buffer in(out.size());
    Random random(11);
    const auto some_of = [&](std::size_t left) {
        return std::min(left, 1 + random.below(std::size_t{1} << random.below(19)));
    };
    std::vector<Op> sends;
    std::size_t sent = 0;
    for (std::size_t received = 0; received < in.size();) {
        while (sent < out.size() && (sent == received || random.one_in(2))) {
            const View piece = View(out).subspan(sent, some_of(out.size() - sent));
            sends.push_back(write(pair.ab, piece));
            sent += piece.size();
        }
        const Space room = Space(in).subspan(received, some_of(sent - received));
        const bool whole = random.one_in(2);
        const Op taken = read(pair.ba, room, whole ? fill : Options());
        CHECK_OK(taken.wait());
        CHECK(taken->length >= (whole ? room.size() : 1) && taken->length <= room.size());
        received += taken->length;
    }
    wait_all(sends);
    CHECK(in == out);
    CHECK_EQ(pair.ab.counters().bytes_sent, out.size());
    CHECK_EQ(pair.ba.counters().bytes_received, out.size());
    CHECK_EQ(pair.ab.counters().messages_sent, 0);
}

TEST(zero_lengths_complete_and_move_nothing) {
    const Pair pair;
    for (const Options &options : {Options(), fill}) {
        const Op empty = read(pair.ba, {}, options);
        CHECK_OK(empty.wait());
        CHECK_EQ(empty->length, 0);
    }
    CHECK_OK(write(pair.ab, {}).wait());
    settle();
    CHECK(readable(pair.b).empty());
    Buffer in(1);
    const Op waiting = read(pair.ba, in);
    CHECK_OK(write(pair.ab, {}).wait());
    settle();
    CHECK(!waiting.done());
    wait_all({write(pair.ab, pattern(1, 1)), waiting});
}

TEST(readable_endpoints_are_listed_in_turns_until_they_are_read) {
    Pair pair;
    std::set<weft_endpoint_t *> written;
    for (int i = 0; i < 3; ++i) {
        const Endpoint &out = pair.a.connect(pair.b);
        const Endpoint &in = pair.b.connect(pair.a);
        deliver(out, in, pattern(10, 1));
        written.insert(in);
    }
    std::set<weft_endpoint_t *> listed;
    for (int turn = 0; turn < 3; ++turn) {
        listed.insert(readable(pair.b, 1).at(0));
    }
    CHECK(listed == written);
    CHECK(readable(pair.b, 0).empty() && readable(pair.a).empty());

    std::size_t left = written.size();
    for (weft_endpoint_t *endpoint : written) {
        read_exactly(endpoint, 9);
        CHECK_EQ(readable(pair.b).size(), left--);
        read_exactly(endpoint, 1);
    }
    CHECK(readable(pair.b).empty());
}

TEST(a_destroyed_endpoint_is_no_longer_listed) {
    const Pair pair;
    deliver(pair.ab, pair.ba, pattern(10, 1));
    CHECK_EQ(readable(pair.b).size(), 1);
    pair.ba.destroy();
    CHECK(readable(pair.b).empty());
}

TEST(an_unread_stream_pushes_back_and_blocks_nothing_else) {
    const Pair pair({"STREAM_BUFFER=64K"});
    const Buffer out = pattern(2 * MiB, 1);
    const Op sent = write(pair.ab, out);
    progress_until([&] { return pair.ab.counters().credit_stalls > 0; });
    settle();
    CHECK(!sent.done());
    CHECK_LE(pair.ba.counters().bytes_received, 64 * KiB);
    CHECK_EQ(write(pair.ab, out, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);

    check_delivery(pair.ab, pair.b);
    check_delivery(pair.ab, pair.b, MiB);
    const Target target(pair, Origin::registered, 8);
    CHECK_OK(commit(pair.ab, 7, target.key, 0).wait());
    progress_until([&] { return word_at(target.bytes, 0) == 7; });
    deliver(pair.ba, pair.ab, pattern(10, 2));

    CHECK(read_exactly(pair.ba, out.size()) == out);
    CHECK_OK(sent.wait());
}

TEST_ON("shm,tcp,frames", calls_without_options_keep_the_order_and_give_their_credit_back) {
    Pair pair({"STREAM_BUFFER=64K"});
    constexpr std::size_t piece = 100;
    const Buffer out = pattern(fewer(4000) * piece, 1);
    pair.b.paused = true;
    for (std::size_t sent = 0; sent < out.size(); sent += piece) {
        CHECK(accepted(weft_stream_send(pair.ab, &out[sent], piece, nullptr)));
    }
    pair.b.paused = false;

    Buffer in(out.size());
    auto op = sized<weft_op_t>();
    op.flags = WEFT_OP_FILL;
    for (std::size_t received = 0; received < in.size(); received += piece) {
        progress_until([&] { return pair.ba.counters().bytes_received >= received + piece; });
        CHECK_OK(weft_stream_receive(pair.ba, &in[received], piece, &op));
    }
    CHECK(in == out && readable(pair.b).empty());
    CHECK_OK(flush(pair.ab).wait());
}

TEST(a_try_that_finds_nothing_leaves_no_receive_behind) {
    const Pair pair;
    Buffer in(20);
    CHECK_EQ(read(pair.ba, in, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    CHECK_OK(write(pair.ab, pattern(10, 1), {.flags = WEFT_OP_TRY}).wait());
    progress_until([&] { return !readable(pair.b).empty(); });
    CHECK(all_are(in, 0));
    const Op taken = read(pair.ba, in, {.flags = WEFT_OP_TRY});
    CHECK_OK(taken.returned());
    CHECK(taken->length == 10 && has_pattern(View(in).first(10), 1));
}

TEST(data_is_delivered_before_the_end_of_the_stream) {
    const Pair pair;
    const Buffer out = pattern(100, 1);
    wait_all({write(pair.ab, out), close(pair.ab)});
    check_data_then_end(pair.b, pair.ba, WEFT_ERR_CLOSED);
}

TEST(data_is_delivered_before_the_error_of_a_dead_peer) {
    Node node;
    Child writer([](const Channel &parent) {
        Node own;
        CHECK_OK(write(own.connect(parent.exchange(own.address())), pattern(100, 1)).wait());
        parent.await();
    });
    const Endpoint &endpoint = node.connect(writer.exchange(node.address()));
    progress_until([&] { return endpoint.counters().bytes_received == 100; });
    writer.kill();
    check_data_then_end(node, endpoint, WEFT_ERR_PEER_LOST);
}

TEST(an_end_is_readable_until_a_receive_has_reported_it) {
    const Pair pair;
    CHECK_OK(close(pair.ab).wait());
    CHECK_EQ(pair.ba.wait_ended(), WEFT_ERR_CLOSED);
    CHECK(readable(pair.b) == std::vector<weft_endpoint_t *>{pair.ba});
    Buffer in(1);
    CHECK_EQ(read(pair.ba, in).wait(), WEFT_ERR_CLOSED);
    CHECK(readable(pair.b).empty());
}

TEST(a_close_waits_for_a_stream_that_is_pushing_back) {
    const Pair pair({"STREAM_BUFFER=64K"});
    const Buffer out = pattern(MiB, 1);
    const Op sent = write(pair.ab, out);
    const Op closed = close(pair.ab);
    settle();
    CHECK(!closed.done());
    Buffer in(out.size() + 1);
    const Op received = read(pair.ba, in, fill);
    CHECK_EQ(received.wait(), WEFT_ERR_CLOSED);
    CHECK(same(View(in).first(received->length), out));
    wait_all({sent, closed});
}

TEST(a_receive_that_is_cancelled_or_expires_reports_its_bytes_and_loses_none) {
    for (const weft_status_t end : {WEFT_ERR_CANCELED, WEFT_ERR_TIMED_OUT}) {
        const Pair pair;
        deliver(pair.ab, pair.ba, pattern(30, 1));
        Buffer in(100);
        const Op partial = read(pair.ba, in,
                                {.flags = WEFT_OP_FILL,
                                 .timeout_ns = end == WEFT_ERR_TIMED_OUT ? 5 * milliseconds : 0,
                                 .cancelable = true});
        if (end == WEFT_ERR_CANCELED) {
            partial.cancel();
        }
        CHECK_EQ(partial.wait(), end);
        CHECK_EQ(partial->length, 30);
        CHECK_OK(write(pair.ab, pattern(70, 2)).wait());
        CHECK(read_exactly(pair.ba, 70) == pattern(70, 2));
        CHECK(has_pattern(View(in).first(30), 1) && all_are(View(in).subspan(30), 0));
    }
}

TEST(a_cancel_removes_a_waiting_send_and_never_tears_a_started_one) {
    const Pair pair({"STREAM_BUFFER=64K"});
    const Buffer out = pattern(MiB, 1);
    const Buffer unwanted = pattern(10, 2);
    const Op started = write(pair.ab, View(out).first(MiB - 10), {.cancelable = true});
    const Op waiting = write(pair.ab, unwanted, {.cancelable = true});
    const Op last = write(pair.ab, View(out).last(10));
    progress_until([&] { return !readable(pair.b).empty(); });
    started.cancel();
    waiting.cancel();
    CHECK_EQ(waiting.wait(), WEFT_ERR_CANCELED);
    CHECK(read_exactly(pair.ba, out.size()) == out);
    wait_all({started, last});
}

TEST(a_started_send_that_expires_fails_the_endpoint_and_leaves_no_hole) {
    const Pair pair({"STREAM_BUFFER=64K"});
    const Buffer out = pattern(MiB, 1);
    const Op started = write(pair.ab, out, {.timeout_ns = 50 * milliseconds});
    const Op behind = write(pair.ab, View(out).first(10));
    CHECK_EQ(started.wait(), WEFT_ERR_TIMED_OUT);
    CHECK(behind.wait() < 0 && pair.ab.info().state == WEFT_ENDPOINT_FAILED);
    Buffer in(out.size());
    const Op received = read(pair.ba, in, fill);
    CHECK_EQ(received.wait(), WEFT_ERR_PEER_LOST);
    CHECK(has_pattern(View(in).first(received->length), 1));
}

TEST(flags_of_other_calls_are_refused) {
    const Pair pair;
    Buffer bytes(1);
    for (const std::uint64_t flag : {WEFT_OP_SYNC, WEFT_OP_IMMEDIATE, WEFT_OP_RENDEZVOUS}) {
        CHECK_EQ(write(pair.ab, bytes, {.flags = flag}).returned(), WEFT_ERR_INVALID);
        CHECK_EQ(read(pair.ab, bytes, {.flags = flag}).returned(), WEFT_ERR_INVALID);
    }
    CHECK_EQ(write(pair.ab, bytes, fill).returned(), WEFT_ERR_INVALID);
}

TEST(connections_that_ended_before_they_were_created_are_read_in_order) {
    Node sender;
    Node reader;
    for (const std::uint64_t seed : {1, 2}) {
        Endpoint &endpoint = sender.connect(reader);
        const Buffer out = pattern(100, seed);
        (void)weft_stream_send(endpoint, out.data(), out.size(), nullptr);
        CHECK_OK(close(endpoint).wait());
        settle();
    }
    for (const std::uint64_t seed : {1, 2}) {
        Endpoint &endpoint = reader.connect(sender);
        Buffer in(100);
        CHECK_OK(
            Op([&](auto *op) { return weft_stream_receive(endpoint, in.data(), 100, op); }).wait());
        CHECK(has_pattern(in, seed));
    }
}

TEST_ON("shm,tcp,frames",
        what_departed_peers_leave_unread_is_bounded_and_the_oldest_goes_with_a_warning) {
    Node reader({"STREAM_BUFFER=64K"});
    std::deque<Node> senders;
    for (std::uint64_t seed = 0; seed < 5; ++seed) { // The worker keeps four buffers' worth.
        CHECK_EQ(reader.log(), "");
        Endpoint &endpoint = senders.emplace_back().connect(reader);
        const Buffer out = pattern(60 * KiB, seed);
        wait_all({write(endpoint, out), close(endpoint)});
    }
    progress_until([&] { return !reader.log().empty(); });
    CHECK_CONTAINS(reader.log(), "dropped " + show(60 * KiB) + " stream bytes");
    // The last two are left for the worker's end to free.
    for (const std::uint64_t seed : {1, 2}) {
        CHECK(has_pattern(read_exactly(reader.connect(senders[seed]), 60 * KiB), seed));
    }
}

} // namespace
} // namespace weft::test
