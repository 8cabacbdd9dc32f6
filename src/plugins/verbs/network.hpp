// SPDX-License-Identifier: BSD-3-Clause
// A worker's RDMA ports: their description for peers, and the paths to a peer.
#pragma once

#include "plugins/verbs/objects.hpp"
#include "plugins/verbs/ports.hpp"
#include "support/bytes.hpp"

#include <span>

namespace weft::verbs {

/// A path as its far end needs it, to send in a first packet. Integers are little-endian.
struct ReturnAddress {
    net::Ip source;
    net::Ip destination;
    std::uint32_t flow_label;
    std::uint16_t source_lid;
    std::uint16_t destination_lid;
    std::uint8_t destination_port; ///< An index into the far end's ports.
    Gid::Type type;
    std::uint8_t mtu; ///< An ibv_mtu.
    std::uint8_t lane;
};
static_assert(sizeof(ReturnAddress) == 44);

struct Path {
    unsigned port;         ///< An index into Network::ports().
    unsigned remote_port;  ///< The same at the peer.
    std::uint64_t service; ///< What the peer gave to pack() for that port.
    std::string device;    ///< For weft_path_t and weft_link_t: "rxe0:1", "mlx5_bond_0:1/2".
    std::string remote;    ///< For people: "192.0.2.2", "LID 7".
    std::uint64_t bandwidth;
    ibv_mtu mtu; ///< The smaller of both ends'.
    /// Complete, for ibv_create_ah or ibv_qp_attr; unused on iWARP. After rdma_init_qp_attr, copy
    /// `grh.flow_label` from it if that is not zero: it selects the port of a bond.
    ibv_ah_attr ah;
    ReturnAddress back;
    /// Whether rdma_cm can resolve source() and destination(): always on RoCE v2 and iWARP, and on
    /// InfiniBand never (use the GIDs in `back` with AF_IB).
    bool has_ip;
    unsigned scope; ///< The interface's index, for link-local addresses.

    [[nodiscard]] net::SocketAddress source(std::uint16_t ip_port = 0) const;
    [[nodiscard]] net::SocketAddress destination(std::uint16_t ip_port) const;
};

struct LocalPort {
    PortInfo info;
    std::shared_ptr<Device> device; ///< Ports of one device share it.
    std::uint16_t partition_index;  ///< For ibv_qp_attr::pkey_index.
};

/// For one thread at a time. It holds the ports as they were when it was made, so that paths keep
/// their numbers.
class Network {
public:
    /// Opens `params.devices`, the nearest first. One that fails is logged and left out, unless all
    /// do. With no devices it is empty.
    Network(const weft_port_params_t &params, const Settings &settings);
    ~Network();

    [[nodiscard]] const std::vector<LocalPort> &ports() const { return ports_; }
    [[nodiscard]] const Settings &settings() const { return settings_; }

    /// A weft_port_t::address, or a part of it; at most 3,072 bytes. `services` has for each port
    /// whatever else a peer needs, such as a queue pair's number or a listener's port.
    [[nodiscard]] std::vector<std::byte> pack(std::span<const std::uint64_t> services) const;

    /// `peer` is from pack(), and untrusted. Each rail's best path comes first, and the order stays
    /// while the peer's routes are remembered. Throws WEFT_ERR_PROTOCOL, or if there are none
    /// WEFT_ERR_NOT_FOUND or why the kernel could not be asked.
    std::vector<Path> paths_to(Bytes peer);

    /// The body of weft_plugin_t::paths.
    std::size_t describe_paths(Bytes peer, weft_path_t *paths, std::size_t max,
                               weft_reason_t *reason) noexcept;

    /// For `connect`: one of paths_to(), with today's GID index and, if the setting asks, a new
    /// random flow. Throws WEFT_ERR_UNREACHABLE while its port is down or gone.
    Path path_to(Bytes peer, unsigned number);

    /// The way back along a peer's path, with no `remote_port` or `service`. `from` is untrusted.
    Path path_back(const ReturnAddress &from);

    /// If a port's device is gone and another has taken its name, moves to that one and returns
    /// true. The plugin then makes its objects anew.
    bool reopen(unsigned port);

private:
    struct State;

    Settings settings_;
    std::vector<LocalPort> ports_;
    std::unique_ptr<State> state_;
};

} // namespace weft::verbs
