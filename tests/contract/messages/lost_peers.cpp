// SPDX-License-Identifier: BSD-3-Clause
// Peers that die, stall or are cut off.
#include "contract/messages/common.hpp"

namespace weft::test {
namespace {

/// Returns each message to its sender until the endpoint ends.
void echo(Node &node, Endpoint &endpoint, const Channel & /*parent*/) {
    Buffer bytes(large);
    while (receive(node, endpoint, bytes, 0, exact).wait() == WEFT_OK) {
        CHECK_OK(send(endpoint, bytes, 0).wait());
    }
    CHECK_EQ(endpoint.wait_ended(), WEFT_ERR_CLOSED);
}

/// A server with two healthy clients, which must not notice what becomes of a third.
class Server {
public:
    Server() : first_(node, echo), second_(node, echo) {
        serve_others();
        settle(); // The spare links of crossed connections go.
        baseline_ = {};
    }

    /// Checks how the loss was reported, and that it cost nothing else.
    void check_loss(Endpoint &victim, pid_t pid) {
        const weft_status_t status = victim.wait_ended();
        CHECK(status == WEFT_ERR_PEER_LOST || is_absence(status));
        CHECK_CONTAINS(victim.ending.message, show(pid));
        CHECK_EQ(victim.info().state, WEFT_ENDPOINT_FAILED);
        CHECK_EQ(send(victim, {}, 1).returned(), status);
        CHECK_EQ(victim.counters().active_sends, 0);
        victim.destroy();
        serve_others();
    }

    void finish() {
        baseline_.await_return();
        for (Remote *client : {&first_, &second_}) {
            CHECK_OK(close(client->endpoint).wait());
            client->child.join();
        }
    }

    Node node{impatient()};

private:
    void serve_others() {
        const Buffer out = pattern(large, 1);
        for (const Remote *client : {&first_, &second_}) {
            Buffer in(large);
            wait_all(
                {send(client->endpoint, out, 0), receive(node, client->endpoint, in, 0, exact)});
            CHECK(in == out);
        }
    }

    Remote first_;
    Remote second_;
    Resources baseline_;
};

TEST(a_client_is_killed_during_the_handshake) {
    Server server;
    for (unsigned steps = 0; steps < sample_or_full(4, 40); ++steps) {
        const Note note("steps", steps);
        Child victim([&](const Channel &parent) {
            Node node;
            node.paused = true;
            node.connect(parent.exchange(node.address()));
            for (;;) {
                parent.await();
                weft_worker_progress(node);
                parent.signal();
            }
        });
        Endpoint &endpoint = server.node.connect(victim.exchange(server.node.address()));
        for (unsigned i = 0; i < steps % 8; ++i) {
            victim.signal();
            victim.await();
        }
        victim.kill();
        server.check_loss(endpoint, victim.pid());
    }
    server.finish();
}

/// Sends messages of one length for ever.
[[noreturn]] void stream(Endpoint &endpoint, std::size_t length, std::uint64_t flags) {
    for (std::uint64_t number = 1;; ++number) {
        const Buffer out = pattern(length, number);
        CHECK_OK(send(endpoint, out, number, {.flags = flags}).wait());
    }
}

void kill_in_mid_stream(std::size_t length, std::uint64_t flags) {
    Server server;
    Random random(length);
    for (std::size_t round = 0; round < fewer(sample_or_full(2, 50)); ++round) {
        Remote victim(server.node,
                      [&](Node &, Endpoint &own, const Channel &) { stream(own, length, flags); });
        const Op unmatched = send(victim.endpoint, {}, 1, {.flags = WEFT_OP_SYNC});
        victim.endpoint.ending.then = [&] { CHECK_EQ(unmatched.status(), WEFT_ERR_PEER_LOST); };
        const std::uint64_t last = 1 + random.below(length < KiB ? 2000 : 10);
        Buffer in(length);
        for (std::uint64_t number = 1;; ++number) {
            const Op received = receive(server.node, victim.endpoint, in, 0, any_tag);
            if (number == last) {
                victim.child.kill();
            }
            if (received.wait() != WEFT_OK) {
                CHECK_EQ(received.status(), WEFT_ERR_PEER_LOST);
                break;
            }
            CHECK_EQ(received->tag, number);
            CHECK(has_pattern(in, number));
        }
        server.check_loss(victim.endpoint, victim.child.pid());
        CHECK_EQ(server.node.counters().held_messages + server.node.counters().held_bytes, 0);
    }
    server.finish();
}

TEST(a_client_is_killed_while_it_writes_short_messages) {
    kill_in_mid_stream(40, WEFT_OP_EAGER);
}

TEST(a_client_is_killed_during_eager_messages) {
    kill_in_mid_stream(large, WEFT_OP_EAGER);
}

TEST(a_client_is_killed_during_rendezvous) {
    kill_in_mid_stream(MiB, WEFT_OP_RENDEZVOUS);
}

TEST(a_receiver_is_killed_with_sends_of_every_kind_outstanding) {
    Server server;
    {
        Remote victim(server.node, [](Node &, Endpoint &, const Channel &) { sleep_forever(); });
        victim.child.stop(); // Or ud's service thread might yet make room for the queued one.
        const Buffer out(large);
        const Op offered = send(victim.endpoint, out, 1, {.flags = WEFT_OP_RENDEZVOUS});
        const Op queued = fill_link(victim.endpoint, View(out).first(20'000), 2).back();
        victim.child.kill();
        wait_all({offered, queued}, WEFT_ERR_PEER_LOST);
        server.check_loss(victim.endpoint, victim.child.pid());
    }
    server.finish();
}

TEST(a_completed_send_arrives_although_the_sender_never_makes_progress_again) {
    for (const bool dies : {false, true}) {
        Node node;
        Remote sender(node, [](Node &, Endpoint &endpoint, const Channel &parent) {
            wait_all(send_numbered(endpoint, 100, short_lengths));
            parent.signal();
            sleep_forever();
        });
        sender.child.await();
        if (dies) {
            sender.child.kill();
        }
        receive_numbered(node, sender.endpoint, 100, short_lengths);
    }
}

TEST(a_stopped_peer_is_not_a_dead_one) {
    Node node;
    Remote peer(node, [](Node &own, Endpoint &endpoint, const Channel &) {
        receive_numbered(own, endpoint, 50, mixed_lengths);
        CHECK_EQ(endpoint.wait_ended(), WEFT_ERR_CLOSED);
    });
    peer.child.stop();
    const auto sends = send_numbered(peer.endpoint, 50, mixed_lengths);
    settle();
    CHECK_EQ(peer.endpoint.info().state, WEFT_ENDPOINT_OPEN);
    peer.child.resume();
    wait_all(sends);
    CHECK_OK(close(peer.endpoint).wait());
    peer.child.join();
}

/// After a break: all has ended, and only with success or the endpoint's error.
void check_broken(const Endpoint &endpoint, const std::vector<Op> &ops) {
    const weft_status_t status = endpoint.wait_ended();
    CHECK(status == WEFT_ERR_PEER_LOST || status == WEFT_ERR_UNREACHABLE);
    for (const Op &op : ops) {
        CHECK(op.status() == WEFT_OK || op.status() == status);
    }
    CHECK_EQ(send(endpoint, {}, 1).returned(), status);
    CHECK_EQ(send(endpoint, {}, 1, {.flags = WEFT_OP_TRY}).returned(), status);
}

TEST(a_link_breaks_in_mid_message_with_the_reverse_queue_full) {
    for (const bool expected : {true, false}) {
        Pair pair;
        const Buffer out = pattern(large, 1);
        Buffer in(large);
        pair.a.paused = pair.b.paused = true;
        std::vector<Op> at_b = fill_link(pair.ba, View(out).first(4000), 1);
        const std::vector<Op> at_a = fill_link(pair.ab, out, 2);
        if (expected) {
            at_b.push_back(receive(pair.b, pair.ba, in, 2, exact));
        }
        weft_worker_progress(pair.b);
        pair.a.destroy_worker();
        pair.b.paused = false;
        check_broken(pair.ba, at_b);
        // What is still held must be whole.
        while (holds(pair.b, 2)) {
            CHECK_OK(receive(pair.b, in, 2).wait());
            CHECK(in == out);
        }
    }
}

TEST_ON("frames", a_link_is_cut_after_each_frame_in_turn) {
    constexpr std::size_t count = 7;
    for (std::size_t frames = 1; frames < sample_or_full(20, 90); ++frames) {
        const Note note("frames", frames);
        std::vector<Buffer> in(count, Buffer(large));
        Node a({"FRAMES_CUT_AFTER=" + show(frames)});
        Node b({}, {.adopt_peers = true});
        std::vector<Op> at_b;
        b.on_peer = [&, adopt = b.on_peer](weft_endpoint_t *peer) {
            adopt(peer);
            for (Buffer &space : in) {
                at_b.push_back(receive(b, peer, space, 0, any_tag));
            }
        };
        Endpoint &ab = a.connect(b);
        const std::vector<Op> at_a = send_numbered(ab, count, mixed_lengths);
        progress_until([&] { return !b.adopted.empty() || ab.ending.calls != 0; });
        if (b.adopted.empty()) {
            check_broken(ab, at_a);
            continue;
        }
        Endpoint &ba = *b.adopted[0];
        const std::vector<Op> reverse = send_numbered(ba, 200, short_lengths);
        check_broken(ab, at_a);
        check_broken(ba, at_b);
        check_broken(ba, reverse);
        for (std::size_t i = 0; i < count; ++i) {
            CHECK(at_b[i].status() != WEFT_OK ||
                  has_pattern(View(in[i]).first(mixed_lengths(i)), i));
        }
        CHECK_EQ(b.counters().held_bytes, 0);
    }
}

TEST(a_later_message_never_takes_the_place_of_one_that_was_lost_or_declined) {
    for (const bool declined : {false, true}) {
        const Note note("declined", declined ? 1 : 0);
        const Pair pair;
        const Buffer out = pattern(100, 1);
        const std::vector sends{send(pair.ab, out, 1, {.flags = WEFT_OP_RENDEZVOUS}),
                                send(pair.ab, out, 1, {.flags = WEFT_OP_SYNC}),
                                send(pair.ab, out, 1, {.flags = WEFT_OP_RENDEZVOUS})};
        progress_until([&] { return pair.b.counters().held_messages == sends.size(); });
        if (declined) {
            CHECK_OK(close(pair.ba).wait());
        } else {
            pair.ab.destroy();
            CHECK_EQ(pair.ba.wait_ended(), WEFT_ERR_PEER_LOST);
        }
        wait_all(sends, declined ? WEFT_ERR_CLOSED : WEFT_ERR_CANCELED);

        Buffer in(100);
        CHECK_EQ(receive(pair.b, in, 1).wait(), declined ? WEFT_ERR_CLOSED : WEFT_ERR_PEER_LOST);
        CHECK_OK(receive(pair.b, in, 1).wait());
        CHECK(in == out);
        CHECK_EQ(pair.b.counters().held_messages, 0);
    }
}

} // namespace
} // namespace weft::test
