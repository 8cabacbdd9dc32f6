// SPDX-License-Identifier: BSD-3-Clause
// --touch: the least that an application does with the data that it sends and receives.
#pragma once

#include "tools/perf/plan.hpp"

#include <cstring>
#include <span>

namespace weft::perf {

inline void write_payload(std::span<std::byte> payload, std::uint64_t message) {
    std::memset(payload.data(), static_cast<unsigned char>(message), payload.size());
}

/// Loads a byte from each of its cache lines.
inline void read_payload(Bytes payload) {
    const volatile auto *const bytes = reinterpret_cast<const unsigned char *>(payload.data());
    for (std::size_t offset = 0; offset < payload.size(); offset += cache_line) {
        [[maybe_unused]] const unsigned char loaded = bytes[offset];
    }
    if (!payload.empty()) { // It need not begin at a line.
        [[maybe_unused]] const unsigned char loaded = bytes[payload.size() - 1];
    }
}

} // namespace weft::perf
