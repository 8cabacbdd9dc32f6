// SPDX-License-Identifier: BSD-3-Clause
// ud's protocol on a made-up network. It needs no device, and its time costs nothing.
#include "harness/runner.hpp"
#include "rdma/ud_fabric.hpp"

namespace weft::test {
namespace {

constexpr ud::Duration keepalive = 2s;
constexpr Weather foul{.loss = 5, .duplication = 5, .reordering = 5, .staleness = 1};

End &accept_link(Fabric &fabric, Host &host) {
    const std::size_t known = host.ends.size();
    CHECK(fabric.run(3s, [&] { return host.ends.size() > known; }));
    return host.ends[known];
}

/// Two hosts, and a watched link from `left` to `right`.
struct Scene : Fabric {
    explicit Scene(std::uint64_t seed = 1, const Weather &at_first = {}, std::size_t mtu = 1024,
                   std::size_t other_mtu = 1024)
        : Fabric(seed), left(add(mtu)), right(add(other_mtu)), a(left.dial(right)),
          b((weather = at_first, accept_link(*this, right))) {
        a.link->watch(keepalive.count());
        b.link->watch(keepalive.count());
    }

    void fix_length(std::size_t length) { a.fixed_length = b.fixed_length = length; }

    void finish() {
        run(60s, [&] {
            return a.down || b.down || (b.received == a.to_send && a.received == b.to_send);
        });
        CHECK_EQ(a.reason + b.reason, "");
        CHECK_EQ(b.received, a.to_send);
        CHECK_EQ(a.received, b.to_send);
    }

    void expect_down(End &end, weft_status_t status, ud::Duration within) {
        CHECK(run(within, [&] { return end.down.has_value(); }));
        CHECK_EQ(*end.down, status);
    }

    Host &left;
    Host &right;
    End &a;
    End &b;
};

TEST_ONCE(frames_arrive_once_and_in_order_in_any_weather) {
    for (std::uint64_t seed = 0; seed < sample_or_full(40, 2000); ++seed) {
        const Note note("seed", seed);
        Random random(seed);
        const auto percent = [&](unsigned most) { return unsigned(random.below(most + 1)); };
        const Weather weather{percent(10), percent(20), percent(30), percent(3)};
        Scene scene(seed, weather, 256 << percent(4), 256 << percent(4));
        scene.a.to_send = 300;
        scene.b.to_send = random.below(300);
        for (int turn = 0; turn < 8; ++turn) {
            scene.left.away = random.one_in(3);
            scene.right.away = random.one_in(3);
            scene.run(scene.random_up_to(random.one_in(4) ? 5s : 5ms));
        }
        scene.left.away = scene.right.away = false;
        scene.finish();
        CHECK(scene.b.placed != 0);
    }
}

TEST_ONCE(a_receiver_that_is_away_holds_one_window_and_stays_alive) {
    Scene scene(1, foul);
    scene.fix_length(8);
    scene.right.away = true;
    scene.a.to_send = 5000;
    scene.run(10min);
    CHECK_EQ(scene.a.sent, Host::tuning.window);
    scene.right.away = false;
    scene.finish();
}

TEST_ONCE(what_was_sent_arrives_while_the_sender_is_away) {
    Scene scene(2);
    scene.weather.loss = 20;
    scene.a.to_send = 1000;
    scene.a.send_some();
    scene.left.away = true;
    CHECK(scene.run(keepalive, [&] { return scene.b.received == scene.a.sent; }));
    CHECK(scene.a.stats().retransmissions != 0);
}

TEST_ONCE(silence_is_noticed_in_time_when_idle_busy_or_full) {
    for (const std::size_t frames : {0, 100'000}) {
        for (const bool away : {false, true}) {
            Scene scene;
            scene.fix_length(8);
            scene.a.to_send = frames;
            scene.right.away = away;
            scene.run(away || frames == 0 ? 3s : 1ms);
            scene.weather.loss = 100;
            scene.run(keepalive / 2);
            CHECK(!scene.a.down);
            scene.expect_down(scene.a, WEFT_ERR_TIMED_OUT, keepalive / 2);
        }
    }
}

TEST_ONCE(a_link_that_is_not_watched_outlasts_any_silence) {
    Scene scene;
    scene.a.link->watch(WEFT_FOREVER);
    scene.b.link->watch(WEFT_FOREVER);
    scene.weather.loss = 100;
    scene.a.to_send = 100;
    scene.run(10min);
    scene.weather.loss = 0;
    scene.finish();
    scene.run(1s);
    CHECK(scene.left.exchange->next_alarm() == ud::never);
}

TEST_ONCE(a_process_that_was_stopped_does_not_blame_its_peer) {
    Scene scene;
    scene.b.link->watch(WEFT_FOREVER);
    scene.left.stopped = true;
    scene.run(10 * keepalive);
    scene.left.stopped = false;
    scene.a.to_send = 1;
    scene.finish();
}

TEST_ONCE(a_path_that_drops_only_long_packets_is_given_up) {
    Scene scene;
    scene.weather.longest = 500;
    scene.fix_length(900);
    scene.a.to_send = 3;
    scene.expect_down(scene.a, WEFT_ERR_TIMED_OUT, keepalive);
    CHECK_CONTAINS(scene.a.reason, "MTU");
    scene.expect_down(scene.b, WEFT_ERR_PEER_LOST, 1ms);
}

TEST_ONCE(a_retired_link_delivers_what_has_left_and_then_is_forgotten) {
    for (std::uint64_t seed = 0; seed < sample_or_full(50, 2000); ++seed) {
        const Note note("seed", seed);
        Scene scene(seed, foul);
        scene.a.to_send = scene.b.to_send = seed % 5 * 20;
        scene.right.away = seed % 2 == 0;
        scene.run(scene.random_up_to(2ms));
        scene.left.retire(scene.a);
        CHECK(scene.run(Host::tuning.linger / 2, [&] { return scene.left.exchange->empty(); }));
        scene.right.away = false;
        scene.expect_down(scene.b, WEFT_ERR_PEER_LOST, 10ms);
        CHECK_EQ(scene.b.received, scene.a.sent);
        scene.right.retire(scene.b);
        CHECK(scene.right.exchange->empty());
    }
}

TEST_ONCE(lingering_is_bounded_and_two_closes_end_each_other) {
    for (const bool cut : {false, true}) {
        Scene scene;
        scene.weather.loss = cut ? 100 : 0;
        scene.a.to_send = 10;
        scene.a.send_some();
        scene.left.retire(scene.a);
        scene.right.retire(scene.b);
        scene.run(cut ? Host::tuning.linger : 1ms);
        CHECK(scene.left.exchange->empty() && scene.right.exchange->empty());
    }
}

TEST_ONCE(a_whole_conversation_played_again_makes_no_link) {
    Fabric fabric;
    std::vector<Fabric::Datagram> recording;
    fabric.tap = [&](const Fabric::Datagram &datagram) { recording.push_back(datagram); };
    Host &left = fabric.add();
    Host &right = fabric.add();
    End &first = left.dial(right);
    first.to_send = 20;
    fabric.run(1s);
    CHECK_EQ(right.ends[0].received, 20);
    left.retire(first);
    fabric.run(1s);
    right.retire(right.ends[0]);
    fabric.tap = {};

    left.dial(right).to_send = 30;
    for (const Fabric::Datagram &datagram : recording) {
        fabric.inject(datagram);
    }
    fabric.run(10s);
    CHECK_EQ(right.ends.size(), 2);
    CHECK(right.ends[1].received == 30 && !right.ends[1].down);
}

TEST_ONCE(a_restarted_peer_resets_the_link_at_once) {
    Scene scene;
    scene.right.restart();
    scene.a.to_send = 1;
    scene.expect_down(scene.a, WEFT_ERR_PEER_LOST, 1ms);
}

TEST_ONCE(a_dial_fails_if_nobody_answers_or_the_port_closes_or_the_host_refuses) {
    Scene scene;
    scene.right.refuses = true;
    scene.expect_down(scene.left.dial(scene.right), WEFT_ERR_PEER_LOST, 1ms);
    scene.right.exchange->close();
    scene.expect_down(scene.left.dial(scene.right), WEFT_ERR_UNREACHABLE, 1ms);
    scene.right.stopped = true;
    End &unheard = scene.left.dial(scene.right);
    scene.expect_down(unheard, WEFT_ERR_UNREACHABLE, Host::tuning.answer_timeout);
    CHECK_CONTAINS(unheard.reason, "WEFT_UD_ANSWER_TIMEOUT");
}

TEST_ONCE(a_port_links_to_itself) {
    Fabric fabric;
    fabric.weather = foul;
    Host &host = fabric.add();
    host.dial(host).to_send = 100;
    End &other = accept_link(fabric, host);
    CHECK(fabric.run(10s, [&] { return other.received == 100; }));
}

TEST_ONCE(a_stream_costs_a_packet_for_each_frame_and_few_acks) {
    Scene scene;
    scene.fix_length(8);
    const weft_link_stats_t before = scene.a.stats();
    scene.a.to_send = 10'000;
    scene.finish();
    CHECK_EQ(scene.a.stats().work_requests - before.work_requests, 10'000);
    CHECK_LE(scene.b.stats().work_requests, 10'000 / 16);
}

TEST_ONCE(replies_carry_the_acks_and_a_frame_rings_one_doorbell) {
    Scene scene;
    scene.fix_length(8000);
    const weft_link_stats_t before = scene.a.stats();
    for (int round = 0; round < 100; ++round) {
        ++(round % 2 == 0 ? scene.a : scene.b).to_send;
        scene.finish();
    }
    CHECK_EQ(scene.a.stats().doorbells - before.doorbells, 50);
    CHECK_EQ(scene.a.stats().work_requests - before.work_requests, 50 * 9);
}

TEST_ONCE(a_slow_receiver_costs_no_copies_and_loss_costs_few) {
    Scene scene;
    scene.fix_length(8);
    scene.a.to_send = 5000;
    scene.right.stopped = true;
    scene.run(keepalive / 4);
    scene.right.stopped = false;
    scene.finish();
    CHECK_EQ(scene.a.stats().retransmissions, 0);
    scene.weather.loss = 5;
    scene.a.to_send += 10'000;
    scene.finish();
    CHECK_LE(scene.a.stats().retransmissions, 700);
}

TEST_ONCE(senders_back_off_and_share_a_bottleneck) {
    Fabric fabric;
    Host &sink = fabric.add();
    std::vector<End *> senders;
    for (int i = 0; i < 4; ++i) {
        senders.push_back(&fabric.add().dial(sink));
        accept_link(fabric, sink).fixed_length = senders.back()->fixed_length = 900;
    }
    fabric.weather.spacing = 10us;
    for (End *sender : senders) {
        sender->to_send = SIZE_MAX;
    }
    fabric.run(200ms); // Time for 20,000 packets.
    std::size_t total = 0;
    for (std::size_t i = 0; i < senders.size(); ++i) {
        CHECK_LE(1500, sink.ends[i].received);
        CHECK_LE(senders[i]->stats().retransmissions, sink.ends[i].received / 4);
        total += sink.ends[i].received;
    }
    CHECK_LE(15'000, total);
}

TEST_ONCE(many_links_take_turns_at_one_send_queue) {
    static_assert(sizeof(ud::Link) <= 488, "an idle link must stay small");
    Fabric fabric;
    Host &left = fabric.add();
    Host &right = fabric.add();
    for (int i = 0; i < 300; ++i) {
        left.dial(right).fixed_length = 8;
    }
    CHECK(fabric.run(1s, [&] { return right.ends.size() == 300; }));
    for (std::size_t i = 0; i < 300; ++i) {
        right.ends[i].fixed_length = 8;
        left.ends[i].to_send = SIZE_MAX;
    }
    CHECK(fabric.run(10ms, [&] {
        return std::ranges::all_of(right.ends, [](const End &end) { return end.received != 0; });
    }));
}

TEST_ONCE(the_next_alarm_is_the_earliest_however_they_come_move_and_go) {
    struct Sleeper {
        std::uint32_t alarm = 0;
        bool present = false;
        ud::Time time = ud::never;
    };
    std::array<Sleeper, 40> sleepers{};
    ud::Alarms<Sleeper> alarms;
    Random random(1);
    for (int step = 0; step < 10'000; ++step) {
        Sleeper &one = sleepers[random.below(sleepers.size())];
        if (!one.present) {
            one.present = true;
            alarms.add(one);
        } else if (random.one_in(4)) {
            alarms.remove(one);
            one = Sleeper{};
        } else {
            one.time = ud::Time(ud::Duration(random.below(100)));
            alarms.set(one, one.time);
        }
        ud::Time earliest = ud::never;
        for (const Sleeper &each : sleepers) {
            CHECK(!each.present || alarms.time_of(each) == each.time);
            earliest = std::min(earliest, each.time);
        }
        CHECK(alarms.next() == earliest);
    }
}

TEST_ONCE(damaged_packets_harm_only_their_own_link) {
    std::size_t violations = 0;
    for (std::uint64_t seed = 0; seed < sample_or_full(200, 20'000); ++seed) {
        const Note note("seed", seed);
        Scene scene(seed);
        Host &third = scene.add();
        End &rogue = third.dial(scene.right);
        End &victim = accept_link(scene, scene.right);
        rogue.trusting = victim.trusting = false;
        scene.tap = [&](Fabric::Datagram &datagram) {
            Buffer &bytes = datagram.bytes;
            if (datagram.from != &third || !scene.random.one_in(8)) {
                return;
            }
            if (scene.random.one_in(4)) {
                bytes.resize(scene.random.below(bytes.size() + 40));
            } else {
                bytes[scene.random.below(sizeof(ud::wire::Header))] ^= 1 << scene.random.below(8);
            }
        };
        rogue.to_send = victim.to_send = scene.a.to_send = 20;
        scene.run(50ms);
        scene.finish();
        violations += victim.down == WEFT_ERR_PROTOCOL ? 1 : 0;
    }
    CHECK(violations != 0);
}

} // namespace
} // namespace weft::test
