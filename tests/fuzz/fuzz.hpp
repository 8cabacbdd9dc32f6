// SPDX-License-Identifier: BSD-3-Clause
// Declaring a fuzz target, and reading its input as a run of choices.
#pragma once

#include "harness/harness.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <utility>

namespace weft::test {

/// Any bytes are a valid script. Past its end every choice is zero.
class Script {
public:
    explicit Script(View bytes) : rest_(bytes) {}

    [[nodiscard]] bool ended() const { return rest_.empty(); }

    View take(std::size_t length) {
        const View taken = rest_.first(std::min(length, rest_.size()));
        rest_ = rest_.subspan(taken.size());
        return taken;
    }

    View rest() { return take(SIZE_MAX); }
    std::uint8_t byte() { return ended() ? 0 : take(1)[0]; }
    bool flag() { return byte() % 2 != 0; }
    std::size_t below(std::size_t bound) { return byte() % bound; }
    /// Zero for half of all bytes.
    std::size_t rarely(std::size_t bound) { return std::max(byte() - 128, 0) % bound; }
    /// Up to 255 bytes as they stand.
    View literal() { return take(byte()); }

    /// Any number, in one byte if it is small, near a power of two, or one of those `known`.
    std::uint64_t number(std::span<const std::uint64_t> known = {}) {
        const std::uint8_t choice = byte();
        if (choice == 255) {
            std::uint64_t value = 0;
            const View bytes = take(sizeof value);
            std::ranges::copy(bytes, reinterpret_cast<std::uint8_t *>(&value));
            return value;
        }
        if (choice >= 192) {
            return (std::uint64_t{2} << (choice - 192 + choice / 254)) + byte() % 17 - 8;
        }
        if (choice >= 128 && !known.empty()) {
            return known[known.size() - 1 - (choice - 128) % known.size()];
        }
        return choice;
    }

    /// With some overwritten, added or cut off, and with no room to spare that would blind a
    /// sanitizer.
    Buffer damaged(Buffer bytes) {
        for (std::size_t count = rarely(8); count > 0; --count) {
            const std::size_t offset = number() % (bytes.size() + 1);
            const View patch = take(below(9));
            bytes.resize(patch.empty() ? offset : std::max(bytes.size(), offset + patch.size()));
            std::ranges::copy(patch, bytes.begin() + static_cast<std::ptrdiff_t>(offset));
        }
        return {bytes.begin(), bytes.end()};
    }

private:
    View rest_;
};

inline Bytes as_bytes(View bytes) {
    return bytes_at(bytes.data(), bytes.size());
}

inline Buffer as_buffer(Bytes bytes) {
    const auto *data = reinterpret_cast<const std::uint8_t *>(bytes.data());
    return {data, data + bytes.size()};
}

/// Checks that a message from Weft is one line of text.
void check_is_text(std::string_view message);

/// Runs `target` on each script of tests/fuzz/corpus/`name`.txt. In a program that has libFuzzer,
/// hands it to that instead, with the arguments in WEFT_TEST_FUZZ.
void fuzz(const char *name, const std::function<void(Script &)> &target);

} // namespace weft::test
