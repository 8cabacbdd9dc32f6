// SPDX-License-Identifier: BSD-3-Clause
// Connections find every rail that devices, settings and firewalls leave them, and use them all.
#include "network/traffic.hpp"

#include <algorithm>

namespace weft::test {
namespace {

const std::string opening = "tcp flags & (syn | ack) == syn ";

void check_works_on(Connection &c, const std::string &rails) {
    Traffic traffic(c);
    traffic.run_until([&] { return c.is_on(rails); });
    traffic.run(21);
    traffic.finish();
    CHECK_EQ(rails_of(c.ab), rails);
    CHECK_EQ(rails_of(c.ba), rails);
    CHECK_EQ(c.ab.counters().failovers + c.ba.counters().failovers, 0);
    c.close_in_order();
    CHECK_EQ(c.a.log() + c.b.log(), "");
}

TEST_BOTH_WAYS(one_open_port_is_enough) {
    for (const char *action : {"drop", "reject with tcp reset"}) {
        const Note note(action);
        const Network network(2);
        network.near.filter(opening + action);
        network.far.filter(opening + "tcp dport != " + show(listener_port) + " " + action);
        if (via == Via::listener) {
            Connection c(network, via);
            check_works_on(c, "rail0");
        } else {
            Connection c(network, via, {}, {"TCP_PORT=" + show(listener_port)});
            check_works_on(c, "rail0,rail1");
        }
    }
}

TEST_BOTH_WAYS(one_open_direction_gives_every_rail) {
    const Network network(2);
    network.near.filter(opening + "drop");
    Connection c(network, via);
    check_works_on(c, "rail0,rail1");
}

TEST_ONCE(dials_that_go_unanswered_after_a_reset_are_not_taken_for_refusals) {
    const Network network(2);
    const Settings patient{"KEEPALIVE_TIMEOUT=600s"};
    Connection c(network, Via::address, patient, patient);
    c.await_rails("rail0,rail1");
    network.near.filter(opening + "drop");
    network.far.filter(opening + "drop");
    network.near.reset_connections();
    progress_for(3s); // A silent dial is started afresh after two.
    CHECK_EQ(c.ab.ending.message + c.ba.ending.message, "");
    network.restore();
    check_delivery(c.ab, c.b);
    c.close_in_order();
}

TEST_BOTH_WAYS(rails_work_over_ipv6) {
    const Network network(2, Family::ipv6);
    Connection c(network, via);
    check_works_on(c, "rail0,rail1");
}

TEST_ONCE(a_first_rail_that_is_broken_from_the_start_is_passed_over_and_joins_later) {
    for (const Fault fault : {Fault::blackhole, Fault::reset}) {
        const Network network(2);
        network.break_rail(0, fault);
        Connection c(network, Via::address);
        c.await_rails("rail1");
        network.restore();
        check_works_on(c, "rail0,rail1");
    }
}

/// The settings of two sides on three rails, and how many rails they must end up sharing.
struct Mismatch {
    Settings near;
    Settings far;
    std::size_t rails;

    void await_agreement(const Endpoint &ab, const Endpoint &ba) const {
        const auto agree = [&] {
            const auto is_rail = [](const weft_link_info_t &link) {
                return link.state == WEFT_LINK_UP && link.carries_data != 0;
            };
            return ab.info().link_count == rails && ba.info().link_count == rails &&
                   std::ranges::all_of(ab.links(), is_rail) && rails_of(ab) == rails_of(ba);
        };
        progress_until([&] { return agree() && (settle(), agree()); });
        CHECK_EQ(ab.counters().failovers + ba.counters().failovers, 0);
    }
};

void for_each_mismatch(const std::function<void(const Mismatch &)> &body) {
    const std::vector<Mismatch> cases{{{}, {}, 3},
                                      {{"DEVICES=rail0,rail2"}, {}, 2},
                                      {{}, {"DEVICES=rail0,rail1"}, 2},
                                      {{"DEVICES=rail0,rail1"}, {"DEVICES=rail1,rail2"}, 1},
                                      {{"MAX_RAILS=2"}, {}, 2},
                                      {{}, {"MAX_RAILS=2"}, 2},
                                      {{"MAX_RAILS=3"}, {"MAX_RAILS=1"}, 1},
                                      {{"TRANSPORTS=tcp"}, {"DEVICES=rail2"}, 1}};
    for (std::size_t i = 0; i < cases.size(); ++i) {
        const Note note("mismatch", i);
        body(cases[i]);
    }
}

TEST_BOTH_WAYS(differing_devices_and_rail_counts_converge) {
    const Network network(3);
    for_each_mismatch([&](const Mismatch &mismatch) {
        Connection c(network, via, mismatch.near, mismatch.far);
        Traffic traffic(c);
        traffic.run(7);
        traffic.finish();
        mismatch.await_agreement(c.ab, c.ba);
    });
}

void both_dial(const Network &network, const Mismatch &mismatch, std::uint64_t seed) {
    const Note note("seed", seed);
    constexpr std::size_t count = 7;
    Host a(network.near, mismatch.near);
    Host b(network.far, mismatch.far);
    const Endpoint &ab = a.connect(b.address());
    Random random(seed);
    progress_a_little(random, 3);
    const Endpoint &ba = b.connect(a.address());
    const auto from_a = send_numbered(ab, count, mixed_lengths);
    const auto from_b = send_numbered(ba, count, mixed_lengths);
    receive_numbered(a, ab, count, mixed_lengths);
    receive_numbered(b, ba, count, mixed_lengths);
    wait_all(from_a);
    wait_all(from_b);
    mismatch.await_agreement(ab, ba);
    CHECK_EQ(a.log() + b.log(), "");
}

TEST_ONCE(they_converge_when_both_dial) {
    const Network network(3);
    std::uint64_t seed = 0;
    for (std::size_t round = 0; round < sample_or_full(2, 12); ++round) {
        for_each_mismatch([&](const Mismatch &mismatch) { both_dial(network, mismatch, ++seed); });
    }
}

TEST_ONCE(they_converge_when_both_dial_and_only_one_gets_through) {
    const Network network(2);
    for (const Namespace *shut : {&network.near, &network.far}) {
        shut->filter(opening + "drop");
        for (std::uint64_t seed = 0; seed < sample_or_full(3, 20); ++seed) {
            both_dial(network, {{}, {}, 2}, seed);
        }
        network.restore();
    }
}

TEST_BOTH_WAYS(both_rails_carry_stripes_of_one_transfer) {
    const Network network(2);
    network.limit("400mbit");
    Buffer bytes(4 * MiB);
    Connection c(network, via);
    const Exposed target(c.b, Origin::registered, bytes.size());
    const Key key = unpack_key(c.a, packed_key(target.region));
    c.await_rails("rail0,rail1");

    std::uint64_t seed = 0;
    const auto check_striped = [&](const char *name, const Endpoint &sender, Space from,
                                   const std::function<void()> &transfer) {
        const Note note(name);
        const std::array before{bytes_sent_on(sender, 0), bytes_sent_on(sender, 1)};
        fill_pattern(from, ++seed);
        transfer();
        CHECK(same(bytes, target.bytes));
        for (const unsigned rail : {0, 1}) {
            CHECK_LE(before[rail] + bytes.size() / 16, bytes_sent_on(sender, rail));
        }
    };
    const auto message = [&](std::uint64_t flags) {
        wait_all({receive(c.b, target.bytes, 1), send(c.ab, bytes, 1, {.flags = flags})});
    };
    check_striped("rendezvous", c.ab, bytes, [&] { message(WEFT_OP_RENDEZVOUS); });
    check_striped("eager", c.ab, bytes, [&] { message(WEFT_OP_EAGER); });
    CHECK_EQ(c.ab.counters().eager_sends, 1);
    check_striped("put", c.ab, bytes, [&] { wait_all({put(c.ab, bytes, key, 0), flush(c.ab)}); });
    check_striped("get", c.ba, target.bytes, [&] { wait_all({get(c.ab, bytes, key, 0)}); });
}

} // namespace
} // namespace weft::test
