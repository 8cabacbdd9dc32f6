// SPDX-License-Identifier: BSD-3-Clause
// The RDMA helper's decisions, on made-up ports, routes and sysfs trees. It needs no device.
#include "harness/check.hpp"
#include "harness/runner.hpp"
#include "plugins/verbs/background.hpp"
#include "plugins/verbs/pairing.hpp"
#include "plugins/verbs/sysfs.hpp"

#include <ftw.h>
#include <future>
#include <set>
#include <thread>

using namespace weft;
using namespace weft::verbs;
using enum Gid::Type;

namespace {

net::Ip ip(const char *text) {
    net::Ip parsed = net::Ip::any(AF_INET);
    CHECK(inet_pton(AF_INET, text, &parsed.bytes[12]) == 1 ||
          inet_pton(AF_INET6, text, parsed.bytes.data()) == 1);
    return parsed;
}

/// On a /24 or a /64.
Gid gid(unsigned index, const char *address, Gid::Type type = roce_v2, const char *on = "eth0") {
    return {ip(address), type, index, on, 7, ip(address).is_v4() ? 120U : 64U};
}

PortInfo port(const char *name, std::vector<Gid> gids, Fabric fabric = Fabric::roce) {
    PortInfo made{name};
    made.fabric = fabric;
    made.gids = std::move(gids);
    return made;
}

PortInfo infiniband_port(const char *name, std::uint16_t lid, const char *address) {
    PortInfo made = port(name, {gid(0, address, infiniband, "")}, Fabric::infiniband);
    made.lid = lid;
    return made;
}

template <class Body> Error error_of(Body &&body) {
    try {
        body();
    } catch (const Error &error) {
        return error;
    }
    test::fail("no error was thrown");
}

/// Two hosts, of which the far one is known only through its packed description.
struct Hosts {
    Description here{{{1}, 1}, {}, {}};
    Description there{{{2}, 1}, {}, {}};
    Settings settings;
    RouteLookup route = [](const net::Ip &, const net::Ip *) { return std::nullopt; };

    void route_all(const char *device, const char *source) {
        route = [=](const net::Ip &, const net::Ip *) {
            return net::Route{device, ip(source), false};
        };
    }

    std::vector<Path> paths() {
        for (PortInfo &each : here.ports) {
            select_gids(each, settings);
        }
        for (PortInfo &each : there.ports) {
            select_gids(each, {});
        }
        return choose_paths(here, parse_description(pack_description(there)), settings, route);
    }

    /// "device[GID index]>remote" for each.
    std::string summary() {
        std::string text;
        for (const Path &path : paths()) {
            text += (text.empty() ? "" : " ") + path.device + "[" +
                    std::to_string(path.ah.grh.sgid_index) + "]>" + path.remote;
        }
        return text;
    }
};

/// As an mlx5 port has it, with the gaps that deleted addresses leave.
PortInfo crowded_port() {
    return port("mlx5_0:1",
                {gid(0, "fe80::1", roce_v1), gid(1, "fe80::1"), gid(4, "2001:db8:1::1", roce_v1),
                 gid(5, "2001:db8:1::1"), gid(8, "192.0.2.1", roce_v1), gid(9, "192.0.2.1"),
                 gid(200, "198.51.100.1", roce_v1, "eth0.5"),
                 gid(201, "198.51.100.1", roce_v2, "eth0.5")});
}

class Tree {
public:
    Tree() { CHECK(mkdtemp(root.data()) != nullptr); }
    ~Tree() {
        nftw(
            root.c_str(),
            [](const char *path, const struct stat *, int, FTW *) { return std::remove(path); }, 8,
            FTW_DEPTH | FTW_PHYS);
    }

    void file(const std::string &name, std::string_view text) const {
        const Fd fd = Fd::open("creat", [path = place(name)] { return creat(path.c_str(), 0600); });
        CHECK_EQ(write(fd.get(), text.data(), text.size()), text.size());
    }

    void link(const std::string &name, const char *target) const {
        CHECK_EQ(symlink(target, place(name).c_str()), 0);
    }

    std::string root = "/tmp/weft-sysfs-XXXXXX";

private:
    [[nodiscard]] std::string place(const std::string &name) const {
        std::string path = root + "/class/" + name;
        for (auto slash = root.size(); slash != path.npos; slash = path.find('/', slash + 1)) {
            mkdir(path.substr(0, slash).c_str(), 0700);
        }
        return path;
    }
};

} // namespace

TEST_ONCE(the_gid_suits_what_the_peer_has) {
    const auto towards = [](std::vector<Gid> gids) {
        Hosts hosts;
        hosts.here.ports = {crowded_port()};
        hosts.there.ports = {port("peer:1", std::move(gids))};
        return hosts.summary();
    };
    CHECK_EQ(towards({gid(0, "fe80::2"), gid(1, "2001:db8:1::2"), gid(2, "192.0.2.2", roce_v1),
                      gid(3, "192.0.2.2")}),
             "mlx5_0:1[9]>192.0.2.2");
    CHECK_EQ(towards({gid(0, "fe80::2"), gid(1, "198.51.100.2")}), "mlx5_0:1[201]>198.51.100.2");
    CHECK_EQ(towards({gid(0, "fe80::2"), gid(1, "2001:db8:1::2")}), "mlx5_0:1[5]>2001:db8:1::2");
    CHECK_EQ(towards({gid(0, "fe80::2", roce_v1), gid(1, "192.0.2.2", roce_v1)}),
             "mlx5_0:1[8]>192.0.2.2");
    CHECK_EQ(towards({gid(0, "fe80::2", roce_v1), gid(1, "fe80::2")}), "mlx5_0:1[1]>fe80::2");
}

TEST_ONCE(the_gid_follows_the_route) {
    Hosts hosts;
    hosts.here.ports = {crowded_port()};
    hosts.there.ports = {
        port("peer:1", {gid(0, "fe80::2"), gid(2, "203.0.113.2", roce_v1), gid(3, "203.0.113.2")})};
    hosts.route_all("eth0.5", "198.51.100.1");
    CHECK_EQ(hosts.summary(), "mlx5_0:1[201]>203.0.113.2");
    hosts.route_all("eth0", "192.0.2.1");
    CHECK_EQ(hosts.summary(), "mlx5_0:1[9]>203.0.113.2");

    // The management network leads there, but has no RDMA.
    hosts.route_all("mgmt0", "10.0.0.1");
    const Error error = error_of([&] { hosts.paths(); });
    CHECK_EQ(error.status(), WEFT_ERR_NOT_FOUND);
    CHECK_CONTAINS(error.what(), "mlx5_0:1 RoCE 192.0.2.1");
    CHECK_CONTAINS(error.what(), "RoCE 203.0.113.2");

    hosts.route = [](const net::Ip &, const net::Ip *source) {
        const bool by_rule = source != nullptr && *source == ip("198.51.100.1");
        return net::Route{by_rule ? "eth0.5" : "mgmt0", ip("10.0.0.1"), false};
    };
    CHECK_EQ(hosts.summary(), "mlx5_0:1[201]>203.0.113.2");

    // A narrower route beats the subnet.
    hosts.there.ports = {port("peer:1", {gid(0, "192.0.2.2")})};
    hosts.route_all("eth0.5", "198.51.100.1");
    CHECK_EQ(hosts.summary(), "mlx5_0:1[201]>192.0.2.2");
}

TEST_ONCE(a_link_local_path_has_a_scope) {
    Hosts hosts;
    hosts.here.ports = {crowded_port()};
    hosts.there.ports = {port("peer:1", {gid(0, "fe80::2")})};
    const Path path = hosts.paths().at(0);
    CHECK_EQ(path.destination(4000).text(), "[fe80::2]:4000");
    CHECK_EQ(path.destination(4000).scope(), 7);
    CHECK_EQ(path.source().scope(), 7);
}

TEST_ONCE(settings_reach_the_address_handle) {
    std::array<weft_setting_value_t, common_settings.size()> values{
        {{8}, {104}, {3}, {0, "0x8001"}, {9}, {WEFT_SETTING_SPECIAL}, {0}, {1}, {0}}};
    Hosts hosts;
    hosts.settings = Settings(values.data());
    CHECK(hosts.settings.partition_key == 0x8001 && !hosts.settings.lag_paths);
    hosts.here.ports = {crowded_port()};
    hosts.there.ports = {port("peer:1", {gid(0, "192.0.2.2", roce_v1), gid(1, "192.0.2.2")})};
    hosts.there.ports[0].mtu = IBV_MTU_512;
    hosts.there.services = {4242};
    const Path path = hosts.paths().at(0);
    CHECK(path.ah.is_global == 1 && path.ah.grh.sgid_index == 8 && path.ah.sl == 3);
    CHECK(path.ah.grh.traffic_class == 104 && path.ah.grh.hop_limit == 9);
    CHECK(path.mtu == IBV_MTU_512 && path.service == 4242 && path.ah.grh.flow_label == 0);

    hosts.settings.gid_index = 2;
    CHECK_CONTAINS(error_of([&] { hosts.paths(); }).what(), "mlx5_0:1 has no GID at index 2");
}

TEST_ONCE(ports_pair_off_before_they_are_shared) {
    Hosts hosts;
    hosts.here.ports = {port("a:1", {gid(1, "192.0.2.1")}), port("b:1", {gid(1, "192.0.2.3")})};
    hosts.there.ports = {port("c:1", {gid(1, "192.0.2.2")}), port("d:1", {gid(1, "192.0.2.4")})};
    CHECK_EQ(hosts.summary(),
             "a:1[1]>192.0.2.2 b:1[1]>192.0.2.4 a:1[1]>192.0.2.4 b:1[1]>192.0.2.2");
    hosts.there.ports.pop_back();
    CHECK_EQ(hosts.summary(), "a:1[1]>192.0.2.2 b:1[1]>192.0.2.2");
}

TEST_ONCE(an_address_that_both_hosts_have_leads_nowhere) {
    Hosts hosts;
    hosts.here.ports = hosts.there.ports = {port("a:1", {gid(1, "192.0.2.1")})};
    CHECK_EQ(error_of([&] { hosts.paths(); }).status(), WEFT_ERR_NOT_FOUND);
    hosts.there.host = hosts.here.host;
    CHECK_EQ(hosts.summary(), "a:1[1]>192.0.2.1");
}

TEST_ONCE(infiniband_goes_by_lid_within_a_subnet) {
    Hosts hosts;
    hosts.here.ports = {infiniband_port("ib:1", 3, "fec0:0:0:1::3"), crowded_port()};
    hosts.there.ports = {infiniband_port("x:1", 5, "fec0:0:0:2::5"),
                         infiniband_port("y:1", 0, "fec0:0:0:1::6"),
                         infiniband_port("z:1", 7, "fec0:0:0:1::7")};
    CHECK_EQ(hosts.summary(), "ib:1[0]>LID 7");
    Path path = hosts.paths()[0];
    CHECK(path.ah.dlid == 7 && path.ah.is_global == 0 && !path.has_ip && path.remote_port == 2);

    hosts.here.ports[0].needs_grh = true;
    path = hosts.paths()[0];
    const Path back = reverse_path(hosts.there, path.back, {});
    CHECK(path.ah.is_global == 1 && path.ah.grh.flow_label == 0);
    CHECK(back.ah.is_global == 1 && back.ah.dlid == 3 && back.port == 2);
}

TEST_ONCE(a_partition_is_found_with_the_best_membership) {
    PortInfo info = infiniband_port("ib:1", 3, "fe80::3");
    info.partition_keys = {0x7fff, 0, 0x0002, 0x8001, 0x8002, 0x0003};
    CHECK_EQ(partition_index(info, std::nullopt), 3);
    CHECK_EQ(partition_index(info, 2), 4);
    CHECK_EQ(partition_index(info, 0x8003), 5);
    CHECK_CONTAINS(error_of([&] { partition_index(info, 9); }).what(), "not in partition 0x0009");
    CHECK_EQ(partition_index(crowded_port(), 9), 0);
    for (const char *good : {"auto", "0xFFFF", "1"}) {
        CHECK(accepts_partition_key(good));
    }
    for (const char *bad : {"0", "0x8000", "0x10001", "-1", "0x", "1x", ""}) {
        CHECK(!accepts_partition_key(bad));
    }
}

TEST_ONCE(a_bond_has_a_path_for_each_port) {
    Hosts hosts;
    hosts.here.ports = {port("mlx5_bond_0:1", {gid(3, "192.0.2.1")})};
    hosts.there.ports = {port("far:1", {gid(3, "192.0.2.2")})};
    hosts.here.ports[0].gids[0].lanes = 4;
    hosts.here.ports[0].bandwidth = 400;
    hosts.there.ports[0].gids[0].lanes = 2;
    std::set<std::string> names;
    std::set<std::string> far_names;
    std::set<unsigned> flows;
    for (const Path &path : hosts.paths()) {
        const Path back = reverse_path(hosts.there, path.back, {});
        CHECK(path.bandwidth == 100 && path.ah.grh.flow_label != 0);
        CHECK_EQ(back.ah.grh.flow_label, path.ah.grh.flow_label);
        names.insert(path.device);
        far_names.insert(back.device);
        flows.insert(ibv_flow_label_to_udp_sport(path.ah.grh.flow_label) % 4);
    }
    CHECK(names.size() == 4 && names.contains("mlx5_bond_0:1/4") && flows.size() == 4);
    CHECK(far_names == std::set<std::string>{"far:1/1", "far:1/2"});

    Path path = hosts.paths()[3];
    for (const std::uint64_t random : {1ULL, 1022ULL, 77777ULL, ~0ULL}) {
        const std::uint32_t before = path.ah.grh.flow_label;
        scatter_flow(path, random);
        CHECK(path.ah.grh.flow_label != before && path.ah.grh.flow_label % 4 == 3);
        CHECK_LE(path.ah.grh.flow_label, 0x3fff);
    }
    hosts.settings.lag_paths = 1;
    CHECK_EQ(hosts.summary(), "mlx5_bond_0:1[3]>192.0.2.2");
}

TEST_ONCE(a_bond_is_found_from_the_interface) {
    const Tree tree;
    tree.file("net/bond0/bonding/mode", "802.3ad 4\n");
    tree.file("net/bond0/bonding/slaves", "eth0 eth1 eth2\n");
    tree.file("net/bond1/bonding/mode", "active-backup 1\n");
    tree.file("net/bond1/bonding/slaves", "eth3 eth4\n");
    tree.link("net/bond0.5/lower_bond0", "../bond0");
    tree.link("net/eth0/master", "../bond0");
    tree.link("net/loop/lower_loop", "../loop");
    CHECK_EQ(bond_lanes(tree.root, "rxe0", "bond0"), 3);
    CHECK_EQ(bond_lanes(tree.root, "rxe0", "bond0.5"), 3);
    CHECK_EQ(bond_lanes(tree.root, "mlx5_bond_0", "eth0"), 3);
    CHECK_EQ(bond_lanes(tree.root, "mlx5_0", "eth0"), 1);
    CHECK_EQ(bond_lanes(tree.root, "mlx5_bond_1", "bond1"), 1);
    CHECK_EQ(bond_lanes(tree.root, "rxe0", "loop"), 1);
    CHECK_EQ(bond_lanes(tree.root, "rxe0", "missing"), 1);
}

TEST_ONCE(the_nearest_port_that_is_up_comes_first) {
    const Tree tree;
    tree.file("infiniband/mlx5_1/device/numa_node", "1\n");
    CHECK_EQ(device_node(tree.root, "mlx5_1"), 1);
    CHECK_EQ(device_node(tree.root, "rxe0"), -1);

    std::vector<PortInfo> ports{{.name = "down", .active = false, .bandwidth = 9, .distance = 10},
                                {.name = "far", .bandwidth = 9, .distance = 21},
                                {.name = "slow", .bandwidth = 1, .distance = 10},
                                {.name = "best", .bandwidth = 2, .distance = 10}};
    std::ranges::sort(ports, comes_before);
    CHECK_EQ(ports[0].name + ports[1].name + ports[2].name + ports[3].name, "bestslowfardown");
}

TEST_ONCE(the_largest_description_fits_and_keeps_the_best_gids) {
    Hosts hosts;
    hosts.here.ports = {port("a:1", {gid(1, "198.51.100.2")})};
    hosts.there.ports.assign(max_ports, crowded_port());
    CHECK_EQ(hosts.paths().size(), max_ports);
    CHECK_LE(pack_description(hosts.there).size(), max_description);
}

TEST_ONCE(an_abridged_description_keeps_the_best_path_to_the_first_port) {
    for (const auto &[near, far] :
         {std::pair(port("a:1", {gid(1, "192.0.2.2")}), crowded_port()),
          std::pair(infiniband_port("a:1", 3, "fe80::3"), infiniband_port("b:1", 4, "fe80::4"))}) {
        Hosts hosts;
        hosts.here.ports = {near};
        hosts.there.ports = {far};
        hosts.there.services = {0xfedcba987654};
        const Path whole = hosts.paths().at(0);
        const Writer abridged = abridge_description(pack_description(hosts.there));
        const Description expanded = parse_description(expand_description(abridged.bytes()));
        const Path path = choose_paths(hosts.here, expanded, {}, hosts.route).at(0);
        CHECK_EQ(path.remote, whole.remote);
        CHECK_EQ(path.service, 0xfedcba987654);
        CHECK(path.mtu == whole.mtu && path.ah.dlid == whole.ah.dlid);
        CHECK_EQ(error_of([&] { expand_description(abridged.bytes().subspan(1)); }).status(),
                 WEFT_ERR_PROTOCOL);
    }
}

TEST_ONCE(a_damaged_description_is_refused_or_harmless) {
    Hosts hosts;
    hosts.here.ports = {crowded_port(), infiniband_port("ib:1", 3, "fe80::3")};
    hosts.there.ports = {port("a:1", {gid(1, "192.0.2.2")}), infiniband_port("b:1", 4, "fe80::4")};
    const std::vector<std::byte> good = pack_description(hosts.there);
    for (std::size_t at = 0; at < good.size(); ++at) {
        CHECK_EQ(error_of([&] {
                     parse_description({good.data(), at});
                 }).status(),
                 WEFT_ERR_PROTOCOL);
        for (const int value : {0, 1, 0x21, 0xe0, 0xff}) {
            std::vector<std::byte> bad = good;
            bad[at] = std::byte(value);
            try {
                for (const Path &path :
                     choose_paths(hosts.here, parse_description(bad), {}, hosts.route)) {
                    CHECK(path.mtu >= IBV_MTU_256 && path.mtu <= IBV_MTU_1024);
                    CHECK(path.ah.dlid < 0xc000 && path.ah.grh.dgid.raw[0] != 0xff);
                }
            } catch (const Error &error) {
                CHECK(error.status() == WEFT_ERR_PROTOCOL || error.status() == WEFT_ERR_NOT_FOUND);
            }
        }
    }
}

TEST_ONCE(a_way_back_must_end_here) {
    Hosts hosts;
    hosts.here.ports = {crowded_port()};
    hosts.there.ports = {port("a:1", {gid(6, "192.0.2.2")})};
    const ReturnAddress good = hosts.paths()[0].back;
    const Path back = reverse_path(hosts.there, good, {});
    CHECK(back.remote == "192.0.2.1" && back.ah.grh.sgid_index == 6);
    std::array<ReturnAddress, 5> bad{good, good, good, good, good};
    bad[0].destination_port = 1;
    bad[1].destination = ip("192.0.2.9");
    bad[2].source = ip("224.0.0.1");
    bad[3].type = roce_v1;
    bad[4].mtu = 0;
    for (const ReturnAddress &each : bad) {
        CHECK_EQ(error_of([&] { reverse_path(hosts.there, each, {}); }).status(),
                 WEFT_ERR_PROTOCOL);
    }
}

TEST_ONCE(background_jobs_keep_their_order) {
    std::vector<int> order;
    for (int round = 0; round < 20; ++round) {
        const auto done = std::make_shared<std::promise<std::thread::id>>();
        for (int i = 0; i < 5; ++i) {
            run_in_background([&order, n = round * 5 + i] { order.push_back(n); });
        }
        auto runner = done->get_future();
        run_in_background([done] { done->set_value(std::this_thread::get_id()); });
        CHECK(runner.get() != std::this_thread::get_id());
    }
    CHECK(order.size() == 100 && std::ranges::is_sorted(order));
}

TEST_ONCE(a_background_job_that_finds_no_memory_runs_at_once_in_its_turn) {
    struct Uncopyable {
        explicit Uncopyable(std::vector<int> *to) : order(to) {}
        Uncopyable(const Uncopyable &other) : order(other.order) { throw std::bad_alloc(); }
        void operator()() const { order->push_back(2); }
        std::vector<int> *order;
    };
    std::vector<int> order;
    run_in_background([&order] {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        order.push_back(1);
    });
    run_in_background(Uncopyable(&order));
    CHECK(order.size() == 2 && std::ranges::is_sorted(order));
}
