// SPDX-License-Identifier: BSD-3-Clause
// Files of test data: lines of words, of which some are bytes in hexadecimal.
#pragma once

#include "harness/check.hpp"
#include "harness/data.hpp"

#include <cstdlib>
#include <fstream>

namespace weft::test {

inline std::string to_hex(std::span<const std::uint8_t> bytes) {
    std::string text;
    for (const std::uint8_t byte : bytes) {
        text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
    return text;
}

inline Buffer from_hex(const std::string &text) {
    Buffer bytes;
    for (std::size_t i = 0; i + 1 < text.size(); i += 2) {
        bytes.push_back(static_cast<std::uint8_t>(std::stoul(text.substr(i, 2), nullptr, 16)));
    }
    return bytes;
}

/// A path in the source tree.
inline std::string source_path(const std::string &path) {
    const char *top = std::getenv("abs_top_srcdir");
    check(top != nullptr, "abs_top_srcdir names the source tree");
    return std::string(top) + "/" + path;
}

/// Those that are not comments. There must be one.
inline std::vector<std::string> lines_of(const std::string &path) {
    std::vector<std::string> lines;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        if (!line.starts_with('#')) {
            lines.push_back(line);
        }
    }
    if (lines.empty()) {
        fail(path + " is missing or empty");
    }
    return lines;
}

} // namespace weft::test
