// SPDX-License-Identifier: BSD-3-Clause
// A frame on a TCP stream: a prefix, the header, the payload, and zeros up to a multiple of 8
// bytes.
#pragma once

#include "support/bytes.hpp"
#include "support/plugin_calls.hpp"

namespace weft::tcp {

inline constexpr std::size_t max_frame_payload = 512 << 10;

/// Little-endian.
struct Prefix {
    /// Tells a stranger's bytes from frames, and changes with the format.
    static constexpr std::uint16_t format_mark = 0xf157;

    std::uint16_t mark;
    std::uint16_t header_length;
    std::uint32_t length;

    static Prefix of(std::size_t header_length, std::size_t length) {
        return {format_mark, static_cast<std::uint16_t>(header_length),
                static_cast<std::uint32_t>(length)};
    }

    /// Stands alone between frames, and is skipped. It draws an acknowledgement, or takes room.
    static constexpr Prefix filler() { return {static_cast<std::uint16_t>(~format_mark), 0, 0}; }

    static Prefix at(Bytes bytes) { return Reader(bytes).read<Prefix>(); }

    [[nodiscard]] bool valid() const {
        return mark == format_mark && is_header_length(header_length) &&
               length <= max_frame_payload;
    }

    bool operator==(const Prefix &) const = default;

    /// The bytes before the payload.
    [[nodiscard]] std::size_t head_size() const { return sizeof(Prefix) + header_length; }
    [[nodiscard]] std::size_t padding() const { return round_up(length, 8) - length; }
    [[nodiscard]] std::size_t frame_size() const { return head_size() + round_up(length, 8); }
};
static_assert(sizeof(Prefix) == 8);

inline constexpr std::size_t max_head_size = sizeof(Prefix) + WEFT_FRAME_MAX_HEADER;

} // namespace weft::tcp
