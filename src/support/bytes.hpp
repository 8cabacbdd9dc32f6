// SPDX-License-Identifier: BSD-3-Clause
// Reading, writing and copying bytes. Every Weft format is little-endian, like the hosts it runs
// on.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace weft {

static_assert(std::endian::native == std::endian::little && sizeof(void *) == 8,
              "Weft needs a 64-bit little-endian host");

using Bytes = std::span<const std::byte>;

inline Bytes bytes_at(const void *data, std::size_t length) {
    return {static_cast<const std::byte *>(data), length};
}

inline Bytes bytes_of(std::string_view text) {
    return bytes_at(text.data(), text.size());
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// `alignment` is a power of two.
constexpr std::size_t round_up(std::size_t value, std::size_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/// Whether `[offset, offset + length)` lies inside `[0, size)`, whatever the three values are.
constexpr bool within(std::uint64_t offset, std::uint64_t length, std::uint64_t size) {
    return offset <= size && length <= size - offset;
}

/// Copies from `width` to twice as many bytes.
template <std::size_t width>
[[gnu::always_inline]] inline void copy_both_ends(char *out, const char *in, std::size_t length) {
    std::memcpy(out, in, width);
    std::memcpy(out + length - width, in + length - width, width);
}

/// memcpy, without the call for short lengths. Null pointers are fine when `length` is zero.
[[gnu::always_inline]] inline void copy_bytes(void *to, const void *from, std::size_t length) {
    auto *out = static_cast<char *>(to);
    const auto *in = static_cast<const char *>(from);
    if (length - 8 <= 8) {
        copy_both_ends<8>(out, in, length);
    } else if (length > 32) {
        std::memcpy(out, in, length);
    } else if (length > 16) {
        copy_both_ends<16>(out, in, length);
    } else if (length >= 4) {
        copy_both_ends<4>(out, in, length);
    } else if (length != 0) {
        out[0] = in[0];
        out[length / 2] = in[length / 2];
        out[length - 1] = in[length - 1];
    }
}

/// FNV-1a: against accidents, not against an adversary.
inline std::uint64_t checksum(Bytes bytes) {
    std::uint64_t sum = 0xcbf29ce484222325;
    for (const std::byte byte : bytes) {
        sum = (sum ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001b3;
    }
    return sum;
}

/// The bounds-checked reader of all untrusted bytes. Reading past the end gives zeros and empty
/// ranges, and leaves `ok()` false for good.
class Reader {
public:
    explicit Reader(Bytes bytes) : rest_(bytes) {}

    [[nodiscard]] bool ok() const { return ok_; }
    [[nodiscard]] Bytes rest() const { return rest_; }

    Bytes take(std::size_t length) {
        if (length > rest_.size()) [[unlikely]] {
            ok_ = false;
            rest_ = {};
            return {};
        }
        const Bytes taken = rest_.first(length);
        rest_ = rest_.subspan(length);
        return taken;
    }

    template <class T> T read() {
        static_assert(std::has_unique_object_representations_v<T>);
        T value{};
        if (const Bytes taken = take(sizeof value); !taken.empty()) [[likely]] {
            std::memcpy(static_cast<void *>(&value), taken.data(), sizeof value);
        }
        return value;
    }

    /// Bytes behind their 16-bit length.
    Bytes take_counted() { return take(read<std::uint16_t>()); }

private:
    Bytes rest_;
    bool ok_ = true;
};

/// Builds what Reader reads.
class Writer {
public:
    [[nodiscard]] Bytes bytes() const { return bytes_; }

    void append(Bytes bytes) {
        const std::size_t end = bytes_.size();
        bytes_.resize(end + bytes.size());
        copy_bytes(bytes_.data() + end, bytes.data(), bytes.size());
    }

    template <class T> void write(const T &value) {
        static_assert(std::has_unique_object_representations_v<T>);
        append(bytes_at(&value, sizeof value));
    }

    /// `bytes` must be shorter than 64 KiB.
    void append_counted(Bytes bytes) {
        write(static_cast<std::uint16_t>(bytes.size()));
        append(bytes);
    }

private:
    std::vector<std::byte> bytes_;
};

} // namespace weft
