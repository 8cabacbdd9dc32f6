// SPDX-License-Identifier: BSD-3-Clause
// Paths between hosts: their order, the devices that they use, and devices that come and go.
#include "plugins/lab.hpp"

#include "harness/refuse.hpp"
#include "plugins/tcp/topology.hpp"

#include <thread>

namespace weft::test {
namespace {

/// The paths' devices, with a star on those that are local; or why there are none.
std::string paths_of(const FakeHost &host, const Buffer &peer, std::size_t max = 8) {
    std::vector<weft_path_t> paths(max);
    weft_reason_t reason{};
    paths.resize(
        host.plugin.paths(host.port(), peer.data(), peer.size(), paths.data(), max, &reason));
    std::string all = reason.text;
    for (const weft_path_t &path : paths) {
        all += std::string(path.device) + (path.local != 0 ? "* " : " ");
    }
    return all;
}

/// Two hosts that use `lo`, `eth0` and `eth1`.
struct Hosts {
    void open() {
        left.emplace(Overrides(), a.with({"lo", "eth0", "eth1"}));
        right.emplace(Overrides(), b.with({"lo", "eth0", "eth1"}));
    }

    /// Checks that both ends of a new link name `device`, and that it carries both directions.
    LinkEnd &expect_rail(unsigned path, const std::string &device) {
        const Note note("path", path);
        LinkEnd &out = left->dial(right->address(), path);
        LinkEnd &in = right->accept();
        for (const auto &[site, from, to] :
             {std::tuple(&a, &out, &in), std::tuple(&b, &in, &out)}) {
            CHECK_EQ(from->link->device, device);
            CHECK_EQ(from->link->flags, 0);
            CHECK_EQ(from->link->bandwidth, 1'250'000'000); // What veth claims.
            const std::uint64_t before = site->bytes_sent(device);
            from->send(make_frame(path, 100 * KiB));
            to->expect(make_frame(path, 100 * KiB));
            CHECK_LE(before + 100 * KiB, site->bytes_sent(device));
        }
        return out;
    }

    Site a;
    Site b;
    std::optional<FakeHost> left;
    std::optional<FakeHost> right;
};

/// With two cables. Addresses come in the order a0, b0, a1, b1.
struct Rails : Hosts {
    explicit Rails(const std::array<const char *, 4> &addresses = {
                       "192.0.2.1/25", "192.0.2.2/25", "192.0.2.129/25", "192.0.2.130/25"}) {
        a.cable("eth0", addresses[0], b, addresses[1]);
        a.cable("eth1", addresses[2], b, addresses[3]);
    }
};

} // namespace

TEST_TCP(the_first_paths_are_on_distinct_devices_and_the_fastest_leads) {
    const tcp::Ip mask = ip("255.255.255.192");
    const std::vector<tcp::Interface> all{{"lo", ip("127.0.0.1"), ip("255.0.0.0")},
                                          {"slow", ip("192.0.2.1"), mask, true, 1},
                                          {"fast1", ip("192.0.2.66"), mask, true, 9},
                                          {"fast0", ip("192.0.2.65"), mask, true, 9},
                                          {"bridge", ip("198.51.100.1"), mask},
                                          {"fast0", ip("2001:db8::1"), ip("ffff:ffff::"), true, 9}};
    tcp::Topology topology({{}, 1}, all, all);
    tcp::Address peer{{{}, 2}, {}};
    for (const char *text :
         {"127.0.0.1", "192.0.2.9", "192.0.2.72", "192.0.2.71", "198.51.100.1", "2001:db8::2"}) {
        peer.listeners.emplace_back(ip(text), 7);
    }
    std::string order;
    for (const tcp::Path &path : topology.paths_to(peer)) {
        order += path.interface->device + '>' + path.destination.text() + ' ';
    }
    CHECK_EQ(order,
             "fast0>192.0.2.71:7 fast1>192.0.2.72:7 slow>192.0.2.9:7 fast0>[2001:db8::2]:7 ");
}

TEST_TCP(within_one_network_stack_every_path_and_link_is_local) {
    in_lab([] {
        const Rails rails;
        FakeHost host({{"FAMILY", "ipv4"}}, rails.a.with({"eth1", "lo"}));
        const FakeHost peer({}, rails.a.with({"lo", "eth0", "eth1"}));
        CHECK_EQ(paths_of(host, peer.address()), "lo* eth1* ");
        CHECK_EQ(paths_of(host, peer.address(), 1), "lo* ");
        CHECK_CONTAINS(paths_of(host, {}), "malformed");
        CHECK_CONTAINS(paths_of(host, FakeHost({}, rails.b.with({"lo"})).address()), "no allowed");
        CHECK_EQ(host.dial(host.address(), 1).link->flags, WEFT_LINK_LOCAL);
        CHECK_EQ(host.accept().link->device, "eth1");

        const FakeListener listener(host, "192.0.2.129");
        call(host, listener.address(), SocketAddress(ip("192.0.2.1"), 0).get());
        CHECK_EQ(host.accept().link->flags, WEFT_LINK_LOCAL);
    });
}

TEST_TCP(each_subnet_is_a_rail) {
    in_lab([] {
        Rails rails;
        rails.open();
        CHECK_EQ(paths_of(*rails.left, rails.right->address()), "eth0 eth1 ");
        CHECK(!rails.right->readable());
        rails.expect_rail(0, "eth0");
        rails.expect_rail(1, "eth1");
    });
}

// As for an ordinary user before Linux 5.7.
TEST_TCP(each_subnet_is_a_rail_without_binding_to_a_device) {
    in_lab([] {
        Rails rails;
        refuse({{SYS_setsockopt, EPERM, {{1, SOL_SOCKET}, {2, SO_BINDTODEVICE}}}});
        CHECK(setsockopt(-1, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2) != 0 && errno == EPERM);
        rails.open();
        rails.expect_rail(0, "eth0");
        rails.expect_rail(1, "eth1");
    });
}

TEST_TCP(an_ipv6_subnet_is_a_rail_too) {
    require_ipv6();
    in_lab([] {
        Rails rails({"2001:db8::1/64", "2001:db8::2/64", "2001:db8:1::1/64", "2001:db8:1::2/64"});
        rails.open();
        rails.expect_rail(0, "eth0");
        rails.expect_rail(1, "eth1");
    });
}

TEST_TCP(devices_on_one_subnet_are_paired_off) {
    in_lab([] {
        Rails rails({"192.0.2.1/24", "192.0.2.11/24", "192.0.2.2/24", "192.0.2.12/24"});
        rails.open();
        CHECK_EQ(paths_of(*rails.left, rails.right->address()), "eth0 eth1 ");
        rails.expect_rail(1, "eth1");
        rails.expect_rail(0, "eth0");

        const std::uint16_t taken = address_of(*rails.right).listeners[0].port();
        const FakeHost next({{"PORT", show(taken) + "-65535"}}, rails.b.with({"eth0", "eth1"}));
        CHECK_LE(taken + 1, address_of(next).listeners[0].port());
    });
}

TEST_TCP(devices_on_one_switch_are_rails_if_each_answers_arp_only_for_itself) {
    in_lab([] {
        Hosts hosts;
        const Site hub;
        hub.run("ip link add switch up type bridge");
        int ports = 0;
        for (const Site *site : {&hosts.a, &hosts.b}) {
            site->run("cd /proc/sys/net/ipv4/conf/all; echo 1 > arp_ignore; echo 2 > arp_announce");
            for (const std::string device : {"eth0", "eth1"}) {
                site->cable(device, "192.0.2." + show(++ports) + "/24", hub, "198.51.100.1/32");
                hub.run("ip link set " + device + " down; ip link set " + device + " name port" +
                        show(ports) + " master switch up");
            }
        }
        hosts.open();
        hosts.expect_rail(1, "eth1");
        hosts.expect_rail(0, "eth0");
    });
}

TEST_TCP(a_device_that_is_down_keeps_its_paths_and_serves_when_it_returns) {
    in_lab([] {
        Rails rails;
        rails.a.run("ip link set eth0 down");
        rails.open();
        const Buffer left = rails.left->address();
        const Buffer right = rails.right->address();
        for (int flap = 0; flap < 2; ++flap) {
            CHECK_EQ(paths_of(*rails.left, right), "eth0 eth1 ");
            CHECK_EQ(paths_of(*rails.right, left), "eth0 eth1 ");
            CHECK_EQ(rails.left->try_dial(right, 0), WEFT_ERR_UNREACHABLE);
            CHECK_EQ(rails.left->refusal, "eth0 is down");
            CHECK_EQ(rails.right->try_dial(left, 0), WEFT_ERR_UNREACHABLE);
            CHECK_EQ(rails.right->refusal, "eth0 has no carrier");
            rails.expect_rail(1, "eth1");

            rails.a.run("ip link set eth0 up");
            rails.expect_rail(0, "eth0");
            rails.right->dial(left, 0);
            CHECK_EQ(rails.left->accept().link->device, "eth0");
            rails.a.run("ip link set eth0 down");
        }
    });
}

TEST_TCP(a_dead_rail_does_not_move_onto_another) {
    in_lab([] {
        Rails rails;
        rails.a.run("ip route add default via 192.0.2.130");
        rails.b.run("ip route add default via 192.0.2.129");
        rails.open();
        LinkEnd &dead = rails.expect_rail(0, "eth0");
        for (const Site *site : {&rails.a, &rails.b}) {
            site->run("ip link set eth0 down");
        }
        dead.plugin->watch(dead.link, 200'000'000);
        dead.send(make_frame(0, 8));
        dead.expect_down(WEFT_ERR_TIMED_OUT);
        CHECK(rails.right->ends.front().frames.empty());
    });
}

TEST_TCP(a_routed_path_keeps_its_first_device_and_one_without_a_route_comes_last) {
    in_lab([] {
        Rails rails({"192.0.2.1/32", "198.51.100.1/32", "192.0.2.2/32", "198.51.100.2/32"});
        rails.a.run("ip route add 198.51.100.2 dev eth1");
        rails.b.run("ip route add 192.0.2.1 dev eth0; ip route add 192.0.2.2 dev eth1");
        rails.open();
        const Buffer right = rails.right->address();
        rails.expect_rail(0, "eth1");
        CHECK_EQ(rails.left->try_dial(right, 1), WEFT_ERR_UNREACHABLE);
        CHECK_CONTAINS(rails.left->refusal, "no route to 198.51.100.1");

        rails.a.run("ip route add 198.51.100.0/24 dev eth0");
        rails.expect_rail(1, "eth0");
        rails.a.run("ip link set eth1 down");
        CHECK_EQ(paths_of(*rails.left, right), "eth1 eth0 ");
        CHECK_EQ(rails.left->try_dial(right, 0), WEFT_ERR_UNREACHABLE);
    });
}

TEST_TCP(routes_in_use_are_remembered_and_the_others_take_bounded_memory) {
    in_lab([] {
        Rails rails({"192.0.2.1/32", "198.51.100.1/32", "192.0.2.2/32", "198.51.100.2/32"});
        rails.a.run("ip route add 198.51.100.0/24 dev eth1");
        rails.open();
        tcp::Address peer = address_of(*rails.right);
        const auto paths_to = [&](const tcp::Ip &at) {
            peer.listeners = {SocketAddress(at, 7)};
            return paths_of(*rails.left, buffer_of(peer.pack()));
        };
        unsigned met = 0;
        const auto meet_strangers = [&] {
            for (std::size_t i = 1; i < net::remembered_routes; ++i, ++met) {
                paths_to(ip("198.18." + show(met / 256) + "." + show(met % 256)));
            }
            CHECK_EQ(paths_to(ip("198.51.100.1")), "eth1 ");
        };
        CHECK_EQ(paths_to(ip("198.51.100.1")), "eth1 ");
        CHECK_EQ(paths_to(ip("198.51.100.2")), "eth1 ");
        rails.a.run("ip route replace 198.51.100.0/24 dev eth0");
        meet_strangers();
        meet_strangers();
        const std::size_t full = heap_bytes();
        meet_strangers();
        CHECK_LE(heap_bytes(), full + 64 * KiB);
        CHECK_EQ(paths_to(ip("198.51.100.2")), "eth0 ");
    });
}

TEST_TCP(a_shortage_of_descriptors_is_not_taken_for_a_missing_route) {
    in_lab([] {
        refuse({}); // Only this thread can skip the test.
        // The first is for the question, and the second for the name of the device.
        for (const Refusal &refusal : {Refusal{SYS_socket, EMFILE}, Refusal{SYS_ioctl, EMFILE}}) {
            Rails rails({"192.0.2.1/32", "198.51.100.1/32", "192.0.2.2/32", "198.51.100.2/32"});
            rails.a.run("ip route add 198.51.100.1 dev eth0");
            rails.b.run("ip route add 192.0.2.1 dev eth0");
            rails.open();
            std::thread([&] {
                guarded([&] {
                    refuse({refusal});
                    CHECK_EQ(rails.left->try_dial(rails.right->address()), WEFT_ERR_SYSTEM);
                });
            }).join();
            throw_deferred_failure();
            CHECK_CONTAINS(rails.left->refusal, "for a route: Too many open files");
            rails.expect_rail(0, "eth0");
        }
    });
}

TEST_TCP(a_call_over_a_device_that_is_not_allowed_only_sets_up) {
    in_lab([] {
        const Rails rails;
        FakeHost client({}, rails.a.with({"eth1"}));
        FakeHost server({}, rails.b.with({"eth1"}));
        const FakeListener listener(server, "::");
        for (const auto &[address, device, flags] :
             {std::tuple("192.0.2.2", "eth0", int{WEFT_LINK_SETUP_ONLY}),
              std::tuple("192.0.2.130", "eth1", 0)}) {
            for (const LinkEnd *end : {&call(client, listener.at(address)), &server.accept()}) {
                CHECK_EQ(end->link->device, device);
                CHECK_EQ(end->link->flags, flags);
                CHECK_EQ(end->link->bandwidth, 1'250'000'000);
            }
        }
        // The device is the one that packets leave by, not the one that has the address.
        rails.a.run("ip route add 192.0.2.130 dev eth0");
        CHECK_EQ(call(client, listener.at("192.0.2.130")).link->device, "eth0");
        CHECK_EQ(server.accept().link->device, "eth0");
    });
}

TEST_TCP(a_stalled_rail_takes_little_even_with_a_large_buffer) {
    in_lab([] {
        Rails rails;
        rails.a.run("echo 4096 16777216 16777216 > /proc/sys/net/ipv4/tcp_wmem");
        rails.open();
        LinkEnd &end = rails.left->dial(rails.right->address());
        rails.b.drop();
        CHECK_LE(end.fill(64 * KiB) * 64 * KiB, 2 * MiB);
    });
}

} // namespace weft::test
