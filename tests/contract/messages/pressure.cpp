// SPDX-License-Identifier: BSD-3-Clause
// Back-pressure: a receiver holds no more than its caps, and nothing is lost.
#include "contract/messages/common.hpp"

#include <deque>

namespace weft::test {
namespace {

std::size_t page_lengths(std::size_t /*number*/) {
    return 4000;
}

/// Four processes flood a receiver that polls and posts nothing; then it drains them.
void flood(const Settings &caps, const std::function<void(const weft_counters_t &)> &check_caps) {
    // The last sender waits while the other three are drained, which must not outlast its patience.
    const std::size_t count = emulated() ? 400 : sample_or_full(1000, 4000);
    Node node(caps);
    std::deque<Remote> senders;
    for (int i = 0; i < 4; ++i) {
        senders.emplace_back(node, [&](Node &, Endpoint &endpoint, const Channel &parent) {
            parent.await();
            const auto sends = send_numbered(endpoint, count, page_lengths);
            settle();
            parent.signal();
            wait_all(sends);
            CHECK_OK(close(endpoint).wait());
        });
    }
    const std::size_t heap_before = heap_bytes();
    for (const Remote &sender : senders) {
        sender.child.signal();
        progress_until([&] {
            check_caps(node.counters());
            return sender.child.readable();
        });
    }
    CHECK(node.counters().held_messages > 0);
    CHECK_LE(heap_bytes(), heap_before + count * page_lengths(0)); // A quarter of the flood.

    Node visitor;
    CHECK_OK(close(visitor.connect(node)).wait());
    visitor.destroy_worker();

    for (Remote &sender : senders) {
        receive_numbered(node, sender.endpoint, count, page_lengths);
        check_caps(node.counters());
        sender.child.join();
    }
    CHECK_EQ(node.counters().held_messages + node.counters().held_bytes, 0);
}

TEST(a_flood_stays_under_the_cap_on_bytes) {
    flood({"UNEXPECTED_BYTES=256K"},
          [](const weft_counters_t &now) { CHECK_LE(now.held_bytes, 256 * KiB); });
}

TEST(a_flood_stays_under_the_cap_on_messages) {
    flood({"UNEXPECTED_MESSAGES=256"},
          [](const weft_counters_t &now) { CHECK_LE(now.held_messages, 256); });
}

TEST(a_later_message_still_matches_when_the_bytes_are_used_up) {
    Pair pair({"UNEXPECTED_BYTES=64K"});
    const auto sends = send_numbered(pair.ab, 100, page_lengths);
    check_delivery(pair.ab, pair.b, 4000);
    CHECK_LE(pair.b.counters().held_bytes, 64 * KiB);
    CHECK(pair.ab.counters().rendezvous_sends > 0);
    receive_numbered(pair.b, pair.ba, 100, page_lengths);
    wait_all(sends);
}

TEST(forced_eager_sends_wait_for_credit) {
    Pair pair({"UNEXPECTED_BYTES=64K"});
    const Buffer out = pattern(4000, 1);
    std::vector<Op> sends;
    for (int i = 0; i < 100; ++i) {
        sends.push_back(send(pair.ab, out, 1, {.flags = WEFT_OP_EAGER}));
    }
    progress_until([&] { return pair.ab.counters().credit_stalls > 0; });
    settle();
    CHECK(!sends.back().done());
    CHECK_LE(pair.b.counters().held_bytes, 64 * KiB);
    for (const Op &sent : sends) {
        Buffer in(out.size());
        wait_all({receive(pair.b, in, 1), sent});
        CHECK(in == out);
    }
    CHECK_EQ(pair.ab.counters().rendezvous_sends, 0);
}

TEST(a_forced_eager_payload_that_the_peer_could_never_hold_is_refused) {
    Pair pair({}, {"UNEXPECTED_BYTES=64K"});
    const Buffer out(64 * KiB + 1);
    const Op sent = send(pair.ab, out, 1, {.flags = WEFT_OP_EAGER});
    CHECK_EQ(sent.wait(), WEFT_ERR_LIMIT);
    CHECK_CONTAINS(sent.message(), "WEFT_UNEXPECTED_BYTES");
    check_delivery(pair.ab, pair.b, out.size());
}

TEST(past_the_cap_on_messages_sends_stall_with_a_warning_and_the_way_back_stays_open) {
    Pair pair({"UNEXPECTED_MESSAGES=64", "LOG_LEVEL=warn"});
    const auto sends = send_numbered(pair.ab, 200, short_lengths);
    progress_until([&] {
        return (pair.a.log() + pair.b.log()).find("WEFT_UNEXPECTED_MESSAGES") != std::string::npos;
    });
    settle();
    CHECK_LE(pair.b.counters().held_messages, 64);
    CHECK(!sends.back().done());
    check_delivery(pair.ba, pair.a, large);
    receive_numbered(pair.b, pair.ba, 200, short_lengths);
    wait_all(sends);
}

TEST(credit_comes_back_however_a_message_is_used_up) {
    Pair pair({"UNEXPECTED_BYTES=64K", "UNEXPECTED_MESSAGES=64"});
    const Buffer out(5000);
    Buffer in(out.size());
    for (int i = 0; i < 400; ++i) {
        const Op sent = send(pair.ab, out, 1, {.flags = WEFT_OP_EAGER});
        if (i < 100) {
            CHECK_OK(receive(pair.b, in, 1).wait());
        } else if (i < 200) {
            CHECK_EQ(receive(pair.b, {}, 1).wait(), WEFT_ERR_TRUNCATED);
        } else if (i < 300) {
            CHECK_OK(receive(claim(pair.b, 1), in).wait());
        } else {
            weft_message_discard(claim(pair.b, 1));
        }
        CHECK_OK(sent.wait());
    }
}

TEST(peers_that_come_and_go_do_not_use_up_the_caps) {
    Node receiver({"UNEXPECTED_BYTES=64K", "UNEXPECTED_MESSAGES=64"});
    Node sender;
    for (int i = 0; i < 100; ++i) {
        Endpoint &endpoint = sender.connect(receiver);
        check_delivery(endpoint, receiver, 4000, {.flags = WEFT_OP_EAGER});
        endpoint.destroy();
    }
}

TEST(idle_peers_do_not_starve_a_new_one) {
    Node receiver({"UNEXPECTED_BYTES=64K", "UNEXPECTED_MESSAGES=64"});
    Node sender;
    for (int i = 0; i < 80; ++i) {
        const Note note("peer", i);
        check_delivery(sender.connect(receiver), receiver, 4000);
    }
}

TEST(credit_for_a_send_that_was_given_up_goes_back_to_the_other_peers) {
    Node receiver({"UNEXPECTED_BYTES=1M"});
    Node quitter;
    Node other;
    const Endpoint &abandoned = quitter.connect(receiver);
    abandoned.wait_open();
    const Buffer out(400 * KiB);
    CHECK_EQ(send(abandoned, out, 1, {.flags = WEFT_OP_EAGER | WEFT_OP_TRY}).wait(), WEFT_ERR_BUSY);
    settle();
    check_delivery(other.connect(receiver), receiver, out.size(), {.flags = WEFT_OP_EAGER});
}

} // namespace
} // namespace weft::test
