// SPDX-License-Identifier: BSD-3-Clause
// Finding the addresses of a host name. libweft.so and libweft.a each have their own way.
#pragma once

#include "core/base/socket_address.hpp"

namespace weft {

/// Empty unless `host` is like "192.0.2.1", "::1" or "fe80::1%eth0".
SocketAddress numeric_address(const std::string &host, std::uint16_t port);

/// Blocks. Returns at least one address, or throws WEFT_ERR_UNREACHABLE with the reason.
std::vector<SocketAddress> look_up(const std::string &host, std::uint16_t port);

} // namespace weft
