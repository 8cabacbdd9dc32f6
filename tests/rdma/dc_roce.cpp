// SPDX-License-Identifier: BSD-3-Clause
// dc on RoCE, through the plugin ABI: next hops that answer late or never, and the kernel's routes.
#include "harness/refuse.hpp"
#include "plugins/tcp_common.hpp"
#include "rdma/dc_bench.hpp"
#include "support/routes.hpp"

#include <algorithm>

#define TEST_ROCE(name) TEST_ON("dc@mlx5_2", name)

namespace weft::test {
namespace {

using standin::Neighbour;

/// Two hosts at one GID, and a third at another whose next hop has not answered yet.
struct Neighbours {
    Neighbours() { set_far(Neighbour::awaited); }
    Neighbours(const Neighbours &) = delete;
    ~Neighbours() { standin::restore(); }

    static void set_far(Neighbour neighbour) { standin::set_neighbour(2, neighbour); }

    /// Each lookup asks twice.
    static void await_lookups(std::size_t count) {
        poll_until([&] { return standin::counts().lookups == 2 * count; });
    }

    FakeHost hub{Overrides{{"GID_INDEX", "0"}}};
    FakeHost near{Overrides{{"GID_INDEX", "0"}}};
    FakeHost far{Overrides{{"GID_INDEX", "2"}}};
};

TEST_ROCE(a_dial_that_waits_for_its_next_hop_holds_no_other_link_up) {
    Neighbours net;
    CHECK_OK(net.hub.try_dial(net.far.address()));
    LinkEnd &slow = net.hub.ends.back();
    Neighbours::await_lookups(1);
    LinkEnd &quick = net.hub.dial(net.near.address());
    exchange_frames(quick, net.near.accept());
    CHECK(!slow.up && !slow.down);

    net.hub.arm();
    Neighbours::set_far(Neighbour::known);
    doze(std::chrono::seconds(20), [&] { return slow.up; });
    CHECK(slow.up);
    exchange_frames(slow, net.far.accept());
}

TEST_ROCE(an_answer_that_waits_for_its_next_hop_holds_no_other_link_up) {
    Neighbours net;
    CHECK_OK(net.far.try_dial(net.hub.address()));
    Neighbours::await_lookups(1);
    LinkEnd &quick = net.near.dial(net.hub.address());
    exchange_frames(quick, net.hub.accept());
    CHECK(net.hub.ends.size() == 1 && !net.far.ends.back().up);

    Neighbours::set_far(Neighbour::known);
    exchange_frames(net.hub.accept(), net.far.await_up());
}

TEST_ROCE(either_end_says_why_if_a_next_hop_does_not_answer) {
    constexpr const char *why = "finding the next hop to the peer on mlx5_2: Connection timed out";
    Neighbours net;
    Neighbours::set_far(Neighbour::absent);
    CHECK_OK(net.hub.try_dial(net.far.address()));
    net.hub.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(net.hub.ends.back().reason, why);

    net.hub.log_lines.clear();
    CHECK_OK(net.far.try_dial(net.hub.address()));
    poll_until([&] { return !net.hub.log_lines.empty(); });
    CHECK_CONTAINS(net.hub.log_lines[0], std::string("ignores a caller: ") + why);
    CHECK_EQ(net.hub.ends.size(), 1);
}

TEST_ROCE(a_link_whose_dialer_gave_up_during_the_lookup_is_closed) {
    Neighbours net;
    CHECK_OK(net.far.try_dial(net.hub.address()));
    Neighbours::await_lookups(1);
    net.far.ends.back().retire();
    Neighbours::set_far(Neighbour::known);
    net.hub.accept().expect_down(WEFT_ERR_PEER_LOST);
}

TEST_ROCE(lookups_take_turns_and_those_that_were_given_up_leave_nothing) {
    constexpr std::size_t links = 80;
    const std::size_t objects = standin::counts().objects;
    {
        Neighbours net;
        for (std::size_t i = 0; i < links; ++i) {
            CHECK_OK(net.hub.try_dial(net.far.address()));
        }
        Neighbours::await_lookups(32);
        for (std::size_t i = 0; i < links; i += 2) {
            net.hub.ends[i].retire();
        }
        net.hub.poll();
        CHECK_EQ(standin::counts().lookups, 2 * 32);
        Neighbours::set_far(Neighbour::known);
        for (std::size_t i = 1; i < links; i += 2) {
            poll_until([&] { return net.hub.ends[i].up; });
        }
        CHECK_EQ(net.far.ends.size(), links / 2);
    }
    poll_until([&] { return standin::counts().objects == objects; });
}

TEST_ROCE(a_device_that_fails_during_a_lookup_fails_the_link) {
    Neighbours net;
    CHECK_OK(net.hub.try_dial(net.far.address()));
    CHECK_OK(net.far.try_dial(net.hub.address()));
    Neighbours::await_lookups(2);
    standin::break_device("mlx5_2");
    Neighbours::set_far(Neighbour::known);
    poll_until([&] { return net.hub.ends[0].down && net.far.ends[0].down; });
    CHECK(net.hub.ends.size() == 1 && !net.hub.ends[0].up && !net.far.ends[0].up);
}

using Ipv4 = std::array<std::uint8_t, 4>;

/// Why `host`, at 127.0.0.1, has no path to its like at another address; empty if it has one.
std::string obstacle_to(const FakeHost &host, const Ipv4 &other) {
    constexpr std::array<std::uint8_t, 6> own{0xff, 0xff, 127, 0, 0, 1};
    Buffer peer = host.address();
    for (auto at = peer.begin();
         (at = std::search(at, peer.end(), own.begin(), own.end())) != peer.end();) {
        at = std::ranges::copy(other, at + 2).out;
    }
    weft_path_t path;
    weft_reason_t reason{};
    const std::size_t count =
        host.plugin.paths(host.port(), peer.data(), peer.size(), &path, 1, &reason);
    CHECK_EQ(count, reason.text[0] == 0 ? 1 : 0);
    return reason.text;
}

TEST_ROCE(the_routes_to_ever_more_peers_take_bounded_memory) {
    const FakeHost host(Overrides{{"GID_INDEX", "0"}});
    unsigned met = 0;
    const auto meet_strangers = [&] {
        for (std::size_t i = 0; i < net::remembered_routes; ++i, ++met) {
            CHECK_EQ(obstacle_to(host, {127, 1, static_cast<std::uint8_t>(met >> 8),
                                        static_cast<std::uint8_t>(met)}),
                     "");
        }
    };
    meet_strangers();
    meet_strangers();
    const std::size_t full = heap_bytes();
    meet_strangers();
    CHECK_LE(heap_bytes(), full + 64 * KiB);
}

TEST_ROCE(a_shortage_of_descriptors_is_named_where_a_path_needs_a_route) {
    Child child([](const Channel &) {
        const FakeHost host(Overrides{{"GID_INDEX", "0"}});
        refuse({{SYS_socket, EMFILE}});
        CHECK_EQ(obstacle_to(host, {127, 0, 0, 9}), "");
        CHECK_CONTAINS(obstacle_to(host, {192, 0, 2, 9}), "for a route: Too many open files");
    });
    child.join();
}

} // namespace
} // namespace weft::test
