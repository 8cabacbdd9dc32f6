// SPDX-License-Identifier: BSD-3-Clause
// Text from peers and users, made fit for a message.
#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>

namespace weft {

/// The length of the character that `text` begins with; zero if it is a control or not UTF-8.
inline std::size_t printable_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) {
        return lead >= 0x20 && lead != 0x7f ? 1 : 0;
    }
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || length > text.size()) {
        return 0;
    }
    char32_t code = lead & (0x7fU >> length);
    for (const char c : text.substr(1, length - 1)) {
        const auto next = static_cast<unsigned char>(c);
        if ((next & 0xc0U) != 0x80) {
            return 0;
        }
        code = (code << 6U) | (next & 0x3fU);
    }
    // Below these lie overlong forms and, for two bytes, the second block of controls.
    constexpr std::array<char32_t, 3> least = {0xa0, 0x800, 0x10000};
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

/// Spells out control characters and invalid UTF-8, so that foreign text stays text on one line.
inline std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        if (length == 0) {
            const auto byte = static_cast<unsigned char>(text.front());
            result += {'\\', 'x', "0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
            text.remove_prefix(1);
        } else {
            result += text.substr(0, length);
            text.remove_prefix(length);
        }
    }
    return result;
}

} // namespace weft
