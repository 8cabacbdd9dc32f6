// SPDX-License-Identifier: BSD-3-Clause
// The ports of this host's RDMA devices, as plain descriptions.
#pragma once

#include "plugins/verbs/device.hpp"
#include "support/network.hpp"

#include <optional>
#include <vector>

namespace weft::verbs {

enum class Fabric : std::uint8_t { infiniband, roce, iwarp };

/// A GID, or on iWARP an address of the port's network device.
struct Gid {
    enum class Type : std::uint8_t { infiniband, roce_v1, roce_v2, iwarp };

    net::Ip value; ///< The 16 bytes of an ibv_gid.
    Type type;
    unsigned index;
    std::string interface = {};
    unsigned interface_index = 0;
    unsigned prefix = 128; ///< The bits of `value` that name its subnet.
    unsigned lanes = 1;    ///< The ports of the bond under `interface`.
};

struct PortInfo {
    std::string name; ///< "rxe0:1"
    std::uint8_t number = 1;
    Fabric fabric = Fabric::roce;
    bool active = true;
    bool needs_grh = false;
    std::uint16_t lid = 0;
    ibv_mtu mtu = IBV_MTU_1024;
    std::uint64_t bandwidth = 0; ///< In bytes a second; zero if unknown.
    int node = -1;               ///< Its NUMA node.
    unsigned distance = 0;       ///< From the worker's node.
    std::vector<Gid> gids = {};
    std::vector<std::uint16_t> partition_keys = {};
};

constexpr std::size_t bytes_of_mtu(ibv_mtu mtu) {
    return std::size_t{128} << mtu;
}

PortInfo describe_port(const Device &device, std::uint8_t number);

/// Asks the device now.
bool is_active(const Device &device, std::uint8_t number);

/// Why a plugin cannot use a port, such as "iWARP has no datagrams"; empty if it can.
using Objection = std::string (*)(const Device &device, const PortInfo &port);

/// The body of weft_plugin_t::probe. Ports that are down count, since they may come up. If none is
/// left, `reason` has each one's objection. `objection` may be null.
weft_status_t probe(Objection objection, void (*found)(void *, const char *), void *arg,
                    weft_reason_t *reason);

/// The index of the key that is wanted, or without a wish of the first; full membership is
/// preferred. Throws WEFT_ERR_SETTING if there is none.
std::uint16_t partition_index(const PortInfo &port, std::optional<std::uint16_t> wanted);

} // namespace weft::verbs
