// SPDX-License-Identifier: BSD-3-Clause
// The description of a worker's ports that peers get.
#pragma once

#include "plugins/verbs/ports.hpp"
#include "support/host_identity.hpp"

namespace weft::verbs {

inline constexpr std::size_t max_ports = 32;
inline constexpr std::size_t max_description = 3072;

struct Description {
    HostIdentity host;
    /// Of a peer's, only `fabric`, `needs_grh`, `lid`, `mtu`, and the GIDs' `value` and `type`.
    std::vector<PortInfo> ports;
    std::vector<std::uint64_t> services;
};

/// Drops each port's last GIDs if they do not all fit.
std::vector<std::byte> pack_description(const Description &description);

/// Throws WEFT_ERR_PROTOCOL. Bytes behind the description are ignored.
Description parse_description(Bytes bytes);

/// Of a packed description: the first port with its likeliest GID, and a service below 2^48.
Writer abridge_description(Bytes packed);
/// A packed description again. Throws WEFT_ERR_PROTOCOL.
std::vector<std::byte> expand_description(Bytes abridged);

bool is_link_local(const net::Ip &ip);

/// Whether a packet for it goes to one port.
bool is_unicast(const net::Ip &gid, Gid::Type type);
bool is_unicast(std::uint16_t lid);

} // namespace weft::verbs
