// SPDX-License-Identifier: BSD-3-Clause
// A tcp port's address: its host, and where it listens.
#pragma once

#include "plugins/tcp/network.hpp"
#include "support/bytes.hpp"
#include "support/host_identity.hpp"

namespace weft::tcp {

/// Packed, little-endian: a 16-bit version, the host, a 16-bit count, and for each listener its 16
/// bytes of IP address and its 16-bit port. What follows those is ignored.
struct Address {
    static constexpr std::uint16_t version = 1;
    static constexpr std::size_t max_listeners = 32;

    HostIdentity host;
    std::vector<SocketAddress> listeners;

    [[nodiscard]] Writer pack() const;

    /// Throws WEFT_ERR_NOT_FOUND if `bytes` is not an address.
    static Address parse(Bytes bytes);

    /// A mark of the host, then the listeners that fit `room`: IPv4 first and loopback last. Each
    /// is its port and 4 bytes, or a zero, its port and 16 bytes. Empty if none fits.
    [[nodiscard]] Writer abridge(std::size_t room) const;
    /// Throws WEFT_ERR_NOT_FOUND if it is cut short, or has no listener or too many.
    static Address expand(Bytes abridged);
};

} // namespace weft::tcp
