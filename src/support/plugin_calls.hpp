// SPDX-License-Identifier: BSD-3-Clause
// What every plugin does at the edge of the ABI: turn exceptions into reasons, log, count bytes.
#pragma once

#include "support/bytes.hpp"
#include "support/error.hpp"

#include <weft/plugin.h>

#include <cstdio>
#include <span>
#include <string>

namespace weft {

/// The pieces of a payload.
using Pieces = std::span<const iovec>;

inline std::size_t total_length(Pieces pieces) {
    std::size_t total = 0;
    for (const iovec &piece : pieces) {
        total += piece.iov_len;
    }
    return total;
}

inline bool is_header_length(std::size_t length) {
    return length % 8 == 0 && length - 8 <= WEFT_FRAME_MAX_HEADER - 8;
}

/// Runs `body`. An exception becomes a status, and its message goes to `reason` if there is one.
template <class Body> weft_status_t with_reason(weft_reason_t *reason, Body &&body) noexcept {
    try {
        body();
        return WEFT_OK;
    } catch (const std::exception &exception) {
        if (reason != nullptr) {
            (void)std::snprintf(reason->text, sizeof reason->text, "%s", exception.what());
        }
        return status_of(exception);
    }
}

/// The body of weft_plugin_t::abridge and ::expand: copies out the Writer that `make` returns, if
/// it fits `room`. Returns its length, or zero.
template <class Make> std::size_t give_address(void *out, std::size_t room, Make &&make) noexcept {
    std::size_t length = 0;
    with_reason(nullptr, [&] {
        const Writer made = make();
        length = made.bytes().size() <= room ? made.bytes().size() : 0;
        copy_bytes(out, made.bytes().data(), length);
    });
    return length;
}

inline void log_to(const weft_host_t &host, weft_log_level_t level, const std::string &line) {
    if (level <= host.log_level) {
        host.log(&host, level, line.c_str());
    }
}

} // namespace weft
