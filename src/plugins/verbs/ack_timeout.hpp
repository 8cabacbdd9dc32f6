// SPDX-License-Identifier: BSD-3-Clause
// The setting ACK_TIMEOUT of the transports whose devices send lost packets again.
#pragma once

#include <cstdint>

namespace weft::verbs {

constexpr std::uint64_t longest_ack_timeout_ns = 3'600'000'000'000;

/// The device counts in 4.096 microseconds times a power of two, and takes zero as for ever.
constexpr std::uint8_t ack_timeout_code(std::uint64_t nanoseconds) {
    std::uint8_t code = nanoseconds != 0 ? 1 : 0;
    while ((std::uint64_t{4096} << code) < nanoseconds) {
        ++code;
    }
    return code;
}

static_assert(ack_timeout_code(0) == 0 && ack_timeout_code(1) == 1 &&
              ack_timeout_code(67'000'000) == 14 && ack_timeout_code(longest_ack_timeout_ns) < 32);

} // namespace weft::verbs
