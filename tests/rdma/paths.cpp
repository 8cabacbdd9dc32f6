// SPDX-License-Identifier: BSD-3-Clause
// Traffic over a bad rail, and connections that move to, from and between RDMA transports.
#include "network/traffic.hpp"
#include "rdma/guest.hpp"

namespace weft::test {
namespace {

void require_roce_with_rc() {
    if (transport() != "rc" || on_iwarp()) {
        skip("this is about rc on two RoCE rails");
    }
}

/// The transport of every link that carries data; empty if they differ or there is none.
std::string carrier_of(const Endpoint &endpoint) {
    CHECK_EQ(endpoint.ending.message, "");
    std::string carrier;
    for (const weft_link_info_t &link : endpoint.links()) {
        if (link.carries_data != 0) {
            if (link.state != WEFT_LINK_UP || (!carrier.empty() && carrier != link.transport)) {
                return "";
            }
            carrier = link.transport;
        }
    }
    return carrier;
}

TEST_ON("rdma", loss_duplication_and_reordering_lose_nothing_and_kill_nobody) {
    const Network network;
    // A device repeats a lost packet only after its time-out, so silences are long. The pause
    // must also fit well within the quarter of the time-out that a new dial is given.
    const bool datagrams = transport() == "ud";
    Connection c(network, Via::address,
                 {datagrams ? "KEEPALIVE_TIMEOUT=3s" : "KEEPALIVE_TIMEOUT=40s"});
    Traffic traffic(c);
    traffic.run(1);
    impair(0, std::string(datagrams ? "loss 5% duplicate 5%" : "loss 0.5% duplicate 0.5%") +
                  " delay 1ms reorder 95% limit 10000");
    traffic.run(7);

    c.b.paused = true;
    progress_for(4s);
    c.b.paused = false;
    traffic.run(1);
    traffic.finish();
    // Soft-RoCE breaks a queue pair that loses the wrong packet of a read, and rc then dials again.
    if (datagrams) {
        CHECK_EQ(c.ab.counters().failovers + c.ba.counters().failovers, 0);
        CHECK(c.ab.link().retransmissions > 0);
    }
    c.close_in_order();
    CHECK(!datagrams || (c.a.log() + c.b.log()).empty());
}

TEST_ON("rc", a_peer_may_compute_after_its_device_has_refused_a_key) {
    const Network network;
    const Settings patient{"KEEPALIVE_TIMEOUT=40s"};
    Connection c(network, Via::address, patient, patient);
    Buffer bytes(8);
    const Key retired =
        unpack_key(c.a, packed_key(Exposed(c.b, Origin::registered, bytes.size()).region));
    c.b.paused = true;
    const Op refused = put(c.ab, bytes, retired, 0);
    progress_for(4s); // A silent dial is started afresh after two.
    CHECK_EQ(c.ab.ending.message, "");
    c.b.paused = false;
    CHECK_EQ(outcome(c.ab, refused), WEFT_ERR_ACCESS);
    check_delivery(c.ab, c.b);
}

/// Messages from one named region into another, which the devices move without a copy.
class Pieces {
public:
    static constexpr std::size_t count = 24;
    static constexpr std::size_t length = 256 * KiB;

    explicit Pieces(Connection &c)
        : c_(c), out_(c.a, Origin::registered, count * length, 0),
          in_(c.b, Origin::registered, count * length, 0) {
        fill_pattern(out_.bytes, 1);
    }

    void send_up_to(std::size_t end) {
        for (; sent_ < end; ++sent_) {
            const std::uint64_t protocol = sent_ % 3 == 0 ? WEFT_OP_EAGER : WEFT_OP_RENDEZVOUS;
            ops_.push_back(send(c_.ab, out_.bytes.subspan(sent_ * length, length), sent_,
                                {.flags = protocol, .region = out_.region}));
        }
    }

    void receive_up_to(std::size_t end) {
        for (; received_ < end; ++received_) {
            ops_.push_back(receive(c_.b, c_.ba, in_.bytes.subspan(received_ * length, length), 0,
                                   any_tag, {.region = in_.region}));
        }
    }

    void finish() {
        wait_all(ops_);
        CHECK(same(in_.bytes, out_.bytes) && in_.guards_intact());
    }

private:
    Connection &c_;
    Exposed out_;
    Exposed in_;
    std::vector<Op> ops_;
    std::size_t sent_ = 0;
    std::size_t received_ = 0;
};

TEST_ON("rdma", a_connection_moves_from_tcp_to_two_domains_with_zero_copy_sends_in_flight) {
    require_roce_with_rc();
    const Network network(2);
    const auto with = [](const std::string &devices) {
        return Settings{"TRANSPORTS=rc,tcp", "CONNECT_BY=tcp", "DEVICES=" + devices};
    };
    Connection c(network, Via::listener, with(network.near.devices + ",rail0a"),
                 with(network.far.devices + ",rail0b"));
    Pieces pieces(c);
    CHECK_EQ(c.ab.link().transport, "tcp");
    pieces.send_up_to(Pieces::count / 2);
    pieces.receive_up_to(Pieces::count / 4); // The other offers wait for the move.
    CHECK_LE(64 * KiB, c.ab.link().bytes_sent);

    c.await_rails(network.devices());
    CHECK(carrier_of(c.ab) == "rc" && c.ab.counters().active_sends > 0);
    pieces.send_up_to(Pieces::count);
    pieces.receive_up_to(Pieces::count);
    pieces.finish();
    for (const weft_link_info_t &link : c.ba.links()) {
        const Note note(link.device);
        CHECK(link.carries_data == 0 || link.direct_bytes > 0);
    }
    CHECK_EQ(c.ab.counters().failovers + c.ba.counters().failovers, 0);
    c.close_in_order();
    CHECK_EQ(c.a.log() + c.b.log(), "");
}

TEST_ON("rdma", traffic_falls_to_tcp_and_climbs_back) {
    if (on_iwarp()) {
        skip("Soft-iWARP and tcp have the same cable");
    }
    const Network network;
    const auto with = [](const Namespace &side) {
        return Settings{"TRANSPORTS=tcp," + std::string(transport()), "DEVICES=lo," + side.devices};
    };
    Connection c(network, Via::address, with(network.near), with(network.far));
    Traffic traffic(c);
    const auto run_on = [&](std::string_view name) {
        const Note note{std::string(name)};
        traffic.run_until([&] { return carrier_of(c.ab) == name && carrier_of(c.ba) == name; });
        traffic.run(4);
    };
    run_on(transport());
    network.break_all(Fault::pull);
    run_on("tcp");
    network.restore();
    run_on(transport());
    traffic.finish();
    c.close_in_order();
}

/// What each side may use, and where they must end up.
struct Preferences {
    const char *near;
    const char *far;
    const char *outcome;
};

void check_convergence(const Network &network, const Preferences &wish, Random &random) {
    const Note note(std::string(wish.near) + " against " + wish.far);
    constexpr std::size_t count = 7;
    Host a(network.near, {std::string("TRANSPORTS=") + wish.near});
    Host b(network.far, {std::string("TRANSPORTS=") + wish.far});
    const Endpoint &ab = a.connect(b.address());
    progress_a_little(random, 3);
    const Endpoint &ba = b.connect(a.address());
    const auto from_a = send_numbered(ab, count, mixed_lengths);
    const auto from_b = send_numbered(ba, count, mixed_lengths);
    receive_numbered(a, ab, count, mixed_lengths);
    receive_numbered(b, ba, count, mixed_lengths);
    wait_all(from_a);
    wait_all(from_b);
    const auto agree = [&] {
        return ab.info().link_count == 1 && ba.info().link_count == 1 &&
               carrier_of(ab) == wish.outcome && carrier_of(ba) == wish.outcome;
    };
    progress_until([&] { return agree() && (settle(), agree()); });
    CHECK_EQ(ab.counters().failovers + ba.counters().failovers, 0);
    CHECK_EQ(a.log() + b.log(), "");
}

TEST_ON("rdma", peers_that_prefer_different_transports_converge_when_both_dial) {
    require_roce_with_rc();
    const Network network;
    Random random(1);
    for (const Preferences &wish : {Preferences{"rc,ud", "ud", "ud"},
                                    {"ud", "rc,ud", "ud"},
                                    {"rc,ud", "rc", "rc"},
                                    {"rc,ud", "rc,ud", "rc"}}) {
        check_convergence(network, wish, random);
        check_convergence(network, wish, random);
    }
}

} // namespace
} // namespace weft::test
