// SPDX-License-Identifier: BSD-3-Clause
// dc and the verbs helper through the public API: devices that lack something, fail or page on
// demand, and peers with a choice of transports.
#include "contract/messages/common.hpp"
#include "contract/operations/memory.hpp"
#include "rdma/dc_bench.hpp"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>
#include <unistd.h>

namespace weft::test {
namespace {

/// Puts the stand-in's devices back as they were when it goes.
struct Devices {
    explicit Devices(const standin::Features &features = {}) { standin::set_features(features); }
    Devices(const Devices &) = delete;
    ~Devices() { standin::restore(); }
};

/// In the working directory, since a temporary one may be in memory.
struct ScratchFile {
    explicit ScratchFile(off_t length) { CHECK(fd >= 0 && ftruncate(fd, length) == 0); }
    ScratchFile(const ScratchFile &) = delete;
    ~ScratchFile() {
        unlink(path.c_str());
        ::close(fd);
    }

    std::string path = "weft-test-XXXXXX";
    const int fd = mkstemp(path.data());
};

weft_plugin_info_t plugin_named(const Node &node, std::string_view name) {
    auto info = sized<weft_plugin_info_t>();
    for (std::size_t i = 0; weft_context_get_plugin(node.context(), i, &info) == WEFT_OK; ++i) {
        if (name == info.name) {
            return info;
        }
    }
    skip("this build lacks a plugin");
}

/// The devices of the links that are up and carry data, in order.
std::string rails_of(const Endpoint &endpoint) {
    std::vector<std::string> names;
    for (const weft_link_info_t &link : endpoint.links()) {
        if (link.state == WEFT_LINK_UP && link.carries_data != 0) {
            names.emplace_back(link.device);
        }
    }
    std::ranges::sort(names);
    std::string list;
    for (const std::string &name : names) {
        list += (list.empty() ? "" : ",") + name;
    }
    return list;
}

void await_rails(const Pair &pair, std::string_view rails) {
    progress_until([&] { return rails_of(pair.ab) == rails && rails_of(pair.ba) == rails; });
}

TEST_DC(only_devices_that_make_an_initiator_are_offered_and_the_others_say_why) {
    const Settings with_tcp{"TRANSPORTS=dc,tcp", "DEVICES=lo"};
    CHECK_EQ(plugin_named(Node(with_tcp), "dc").device_count, 3);
    for (const auto &[features, why] :
         {std::pair(standin::Features{.mlx5 = false}, "plain_0:1: only mlx5 adapters"),
          std::pair(standin::Features{.dc = false},
                    "mlx5_0:1, mlx5_1:1, mlx5_2:1: it cannot make a DC initiator")}) {
        const Devices devices(features);
        const Node node(with_tcp);
        CHECK_EQ(plugin_named(node, "dc").available, 0);
        CHECK_CONTAINS(plugin_named(node, "dc").reason, why);
    }
}

TEST_DC(every_fabric_and_setting_carries_messages_and_gives_its_objects_back) {
    const std::size_t objects = standin::counts().objects;
    for (const char *setting : {"DEVICES=mlx5_2", "DC_BACKGROUND_DESTROY=on", "DC_FRAME_SIZE=64K",
                                "DC_WINDOW=4", "DC_SERVICE_LEVEL=3"}) {
        const Note note(setting);
        {
            Pair pair({setting});
            const auto sends = send_numbered(pair.ab, 30, mixed_lengths);
            receive_numbered(pair.b, pair.ba, 30, mixed_lengths);
            wait_all(sends);
        }
        progress_until([&] { return standin::counts().objects == objects; });
    }
}

TEST_DC(a_roce_port_is_reached_on_whichever_gid_the_path_takes) {
    const Pair pair({"DEVICES=mlx5_2"}, {"DEVICES=mlx5_2", "DC_GID_INDEX=2"});
    check_delivery(pair.ab, pair.b, large);
    check_delivery(pair.ba, pair.a, large);
    CHECK_CONTAINS(pair.ba.link().remote, "127.0.0.2");
}

TEST_DC(peers_may_differ_in_frame_size) {
    Pair pair({"DC_FRAME_SIZE=4K"}, {"DC_FRAME_SIZE=64K"});
    for (const std::size_t length : {4 * KiB, 12 * KiB, large}) {
        check_delivery(pair.ab, pair.b, length);
        check_delivery(pair.ba, pair.a, length);
    }
}

TEST_DC(a_target_without_atomics_still_serves_the_rest) {
    const Devices devices({.dc_atomics = false});
    const Pair pair;
    const Target target(pair, Origin::registered, 8);
    wait_all({atomic(pair.ab, atomic_of(WEFT_ATOMIC_ADD, 3), target.key, 0), flush(pair.ab)});
    Buffer in(8);
    wait_all({get(pair.ab, in, target.key, 0)});
    CHECK_EQ(word_at(in, 0), 3);
}

TEST_DC(a_device_may_allow_fewer_reads_at_once_for_dc_than_it_reports) {
    for (const unsigned reads : {1U, 4U}) {
        const Devices devices({.dc_reads = reads});
        const Pair pair;
        check_delivery(pair.ab, pair.b, large);
    }
}

TEST_DC(messages_outlast_a_port_that_flaps_and_a_device_that_fails) {
    constexpr std::size_t count = 40;
    const Devices devices;
    Pair pair({"DEVICES=mlx5_0,mlx5_1", "KEEPALIVE_TIMEOUT=1s", "DC_ACK_TIMEOUT=1ms"});
    const auto transfer_through = [&](const std::function<void()> &trouble) {
        const auto sends = send_numbered(pair.ab, count, mixed_lengths);
        progress();
        trouble();
        receive_numbered(pair.b, pair.ba, count, mixed_lengths);
        wait_all(sends);
    };
    transfer_through([] {});
    await_rails(pair, "mlx5_0:1,mlx5_1:1");
    transfer_through([] { standin::set_port("mlx5_0", false); });
    await_rails(pair, "mlx5_1:1");
    transfer_through([] { standin::set_port("mlx5_0", true); });
    await_rails(pair, "mlx5_0:1,mlx5_1:1");
    transfer_through([] { standin::break_device("mlx5_1"); });
    await_rails(pair, "mlx5_0:1");
    CHECK_CONTAINS(pair.a.log(), "fatal error");
}

TEST_DC(trouble_with_the_only_device_fails_the_endpoints_and_new_workers_start_afresh) {
    for (const bool fatal : {false, true}) {
        const Devices devices;
        Pair pair({"KEEPALIVE_TIMEOUT=500ms"});
        const Buffer out(large);
        const Op sent = send(pair.ab, out, 1);
        fatal ? standin::break_device("mlx5_0") : standin::set_port("mlx5_0", false);
        CHECK_EQ(pair.ab.wait_ended(), WEFT_ERR_PEER_LOST);
        CHECK_EQ(pair.ba.wait_ended(), WEFT_ERR_PEER_LOST);
        CHECK_EQ(sent.wait(), WEFT_ERR_PEER_LOST);
        CHECK_CONTAINS(pair.ab.ending.message, "mlx5_0");
        standin::restore();
        const Pair fresh;
        check_delivery(fresh.ab, fresh.b, large);
    }
}

TEST_DC(a_file_is_paged_on_demand_and_prefetched_or_else_copied) {
    for (const bool on_demand : {true, false}) {
        const Devices devices({.on_demand = on_demand});
        const standin::Counts before = standin::counts();
        const Pair pair({"LOG_LEVEL=info"});
        const ScratchFile file(MiB);
        const Mapping mapping(MiB, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd);
        fill_pattern(mapping.bytes, 1);
        const Region region = register_region(
            pair.b, mapping.bytes, region_params(WEFT_ACCESS_ALL, WEFT_PERSISTENCE_FILE));
        CHECK_OK(weft_region_prefetch(region, 4096, 8192, WEFT_ADVICE_READ));
        CHECK_OK(weft_region_prefetch(region, 0, MiB, WEFT_ADVICE_WRITE));
        const standin::Counts after = standin::counts();
        CHECK_EQ(after.on_demand_regions - before.on_demand_regions, on_demand ? 1 : 0);
        CHECK_EQ(after.advised_for_reading - before.advised_for_reading, on_demand ? 8192 : 0);
        CHECK_EQ(after.advised_for_writing - before.advised_for_writing, on_demand ? MiB : 0);

        const Key key = unpack_key(pair.a, packed_key(region));
        Buffer in(MiB);
        wait_all({get(pair.ab, in, key, 0)});
        CHECK(has_pattern(in, 1));
        CHECK_EQ(pair.ab.link().direct_bytes, on_demand ? MiB : 0);
        if (!on_demand) {
            CHECK_CONTAINS(pair.b.log(), "mlx5_0 has no on-demand paging");
        }
    }
}

TEST_DC(peers_that_prefer_dc_and_ud_converge_when_both_dial) {
    constexpr std::size_t count = 20;
    if (plugin_named(Node(), "ud").available == 0) {
        skip("this build lacks ud");
    }
    for (const auto &[theirs, common] :
         {std::pair("TRANSPORTS=ud", "ud"), std::pair("TRANSPORTS=dc", "dc"),
          std::pair("TRANSPORTS=ud,dc", "dc")}) {
        const Note note(theirs);
        Node a({"TRANSPORTS=dc,ud"});
        Node b({theirs});
        Endpoint &ab = a.connect(b);
        Endpoint &ba = b.connect(a);
        const auto from_a = send_numbered(ab, count, mixed_lengths);
        const auto from_b = send_numbered(ba, count, mixed_lengths);
        receive_numbered(b, ba, count, mixed_lengths);
        receive_numbered(a, ab, count, mixed_lengths);
        wait_all(from_a);
        wait_all(from_b);
        progress_until([&] { return ab.links().size() == 1 && ba.links().size() == 1; });
        CHECK_EQ(ab.link().transport, common);
        CHECK_EQ(ba.link().transport, common);
    }
}

} // namespace
} // namespace weft::test
