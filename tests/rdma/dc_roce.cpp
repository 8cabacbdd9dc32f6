// SPDX-License-Identifier: BSD-3-Clause
// dc on RoCE, through the plugin ABI: next hops that answer late or never.
#include "plugins/fake_host.hpp"
#include "rdma/dc_bench.hpp"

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

void check_both_ways(LinkEnd &one, LinkEnd &other) {
    one.send(make_frame(1, 100));
    other.expect(make_frame(1, 100));
    other.send(make_frame(2, 100));
    one.expect(make_frame(2, 100));
}

TEST_ROCE(a_dial_that_waits_for_its_next_hop_holds_no_other_link_up) {
    Neighbours net;
    CHECK_OK(net.hub.try_dial(net.far.address()));
    LinkEnd &slow = net.hub.ends.back();
    Neighbours::await_lookups(1);
    LinkEnd &quick = net.hub.dial(net.near.address());
    check_both_ways(quick, net.near.accept());
    CHECK(!slow.up && !slow.down);

    net.hub.arm();
    Neighbours::set_far(Neighbour::known);
    doze(std::chrono::seconds(20), [&] { return slow.up; });
    CHECK(slow.up);
    check_both_ways(slow, net.far.accept());
}

TEST_ROCE(an_answer_that_waits_for_its_next_hop_holds_no_other_link_up) {
    Neighbours net;
    CHECK_OK(net.far.try_dial(net.hub.address()));
    LinkEnd &slow = net.hub.accept();
    CHECK_EQ(slow.try_send(make_frame(0, 8)), WEFT_ERR_BUSY);
    LinkEnd &quick = net.near.dial(net.hub.address());
    check_both_ways(quick, net.hub.accept());
    CHECK(slow.busy && !net.far.ends.back().up);

    Neighbours::set_far(Neighbour::known);
    poll_until([&] { return !slow.busy; });
    check_both_ways(slow, net.far.await_up());
}

TEST_ROCE(a_next_hop_that_does_not_answer_fails_the_link_at_either_end_and_says_why) {
    Neighbours net;
    Neighbours::set_far(Neighbour::absent);
    CHECK_OK(net.hub.try_dial(net.far.address()));
    net.hub.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
    CHECK_OK(net.far.try_dial(net.hub.address()));
    net.hub.accept().expect_down(WEFT_ERR_TIMED_OUT);
    for (const LinkEnd &end : net.hub.ends) {
        CHECK_CONTAINS(end.reason,
                       "finding the next hop to the peer on mlx5_2: Connection timed out");
    }
}

TEST_ROCE(a_link_that_is_retired_before_its_next_hop_answers_still_tells_its_caller) {
    Neighbours net;
    CHECK_OK(net.far.try_dial(net.hub.address()));
    net.hub.accept().retire();
    Neighbours::await_lookups(1);
    Neighbours::set_far(Neighbour::known);
    net.far.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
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
    Neighbours::await_lookups(1);
    standin::break_device("mlx5_2");
    Neighbours::set_far(Neighbour::known);
    poll_until([&] { return net.hub.ends.back().down.has_value(); });
    CHECK(!net.hub.ends.back().up);
}

} // namespace
} // namespace weft::test
