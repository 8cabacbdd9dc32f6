// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// Describes the local memory of an operation: a range, a scatter-gather list or a packed object.
#pragma once

#include <weft/base.hpp>

#include <concepts>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>

namespace weft::inline v1 {
namespace detail {

/// Spelled out, because GCC 11 cannot deduce a span's type inside a concept.
template <std::ranges::contiguous_range Range>
using SpanOf = std::span<std::remove_reference_t<std::ranges::range_reference_t<Range>>>;

/// Contiguous plain data that `Void *` can point to. A temporary that owns its elements is refused.
template <class Range, class Void>
concept PlainRange = std::ranges::borrowed_range<Range> && std::ranges::sized_range<Range> &&
    std::is_trivially_copyable_v<typename SpanOf<Range>::value_type> &&
    std::convertible_to<typename SpanOf<Range>::pointer, Void *>;

template <class Range>
concept IovecRange =
    std::ranges::sized_range<Range> && std::same_as<typename SpanOf<Range>::value_type, iovec>;

template <class Object> constexpr weft_codec_t make_codec() {
    auto codec = sized<weft_codec_t>();
    if constexpr (requires(const Object &o, std::span<std::byte> to) { o.pack(0, to); }) {
        codec.pack = [](const void *object, std::size_t offset, void *to,
                        std::size_t length) noexcept {
            static_cast<const Object *>(object)->pack(
                offset, std::span(static_cast<std::byte *>(to), length));
        };
    }
    if constexpr (requires(Object & o, Bytes from) { o.unpack(0, from); }) {
        codec.unpack = [](void *object, std::size_t offset, const void *from,
                          std::size_t length) noexcept {
            static_cast<Object *>(object)->unpack(
                offset, Bytes(static_cast<const std::byte *>(from), length));
        };
    }
    return codec;
}

template <class Object> inline constexpr weft_codec_t codec_of = make_codec<Object>();

} // namespace detail

/// An object that converts itself, and the length of its packed form. To be sent it needs
/// `pack(size_t offset, std::span<std::byte> to) const`, and to be received
/// `unpack(size_t offset, Bytes from)`. They follow the rules of ::weft_codec_t, and must not
/// throw.
template <class Object> struct Packed {
    Packed(Object &packed, std::size_t packed_length)
        : object(std::addressof(packed)), length(packed_length) {}

    Object *object;
    std::size_t length;
};

/// One plain object as a buffer.
template <class Object> std::span<Object, 1> object(Object &value) {
    return std::span<Object, 1>(std::addressof(value), 1);
}
template <class Object> void object(const Object &&) = delete;

/// A range or an object() as a header, private data, an address or a packed key.
template <detail::PlainRange<const void> Range> [[nodiscard]] Bytes bytes_of(Range &&range) {
    return std::as_bytes(std::span(range));
}

/// The same bytes as characters.
[[nodiscard]] inline std::string_view text_of(Bytes bytes) noexcept {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// A copy of the object that `bytes` hold, at any alignment; none if they have another length.
template <class Object>
requires std::is_trivially_copyable_v<Object> && std::default_initializable<Object>
[[nodiscard]] std::optional<Object> value_of(Bytes bytes) {
    if (bytes.size() != sizeof(Object)) {
        return std::nullopt;
    }
    Object value{};
    std::memcpy(static_cast<void *>(std::addressof(value)), bytes.data(), sizeof value);
    return value;
}

/// A view of memory that must last until its operation ends. Write Source or Sink.
template <class Void> struct BufferView {
    BufferView() = default;
    BufferView(Void *start, std::size_t bytes) : data(start), length(bytes) {}

    // NOLINTBEGIN(bugprone-forwarding-reference-overload): the concepts admit only ranges
    /// Any contiguous range of trivially copyable elements.
    template <detail::PlainRange<Void> Range>
    requires(!detail::IovecRange<Range>) BufferView(Range &&range)
        : BufferView(std::data(range), std::span(range).size_bytes()) {}

    /// A range of `iovec` is a scatter-gather list. The list itself may be a temporary.
    template <detail::IovecRange List>
    BufferView(List &&list)
        : data(const_cast<iovec *>(std::data(list))), length(std::size(list)), flags(WEFT_OP_IOV) {}
    // NOLINTEND(bugprone-forwarding-reference-overload)

    template <class Object>
    requires std::convertible_to<Object *, Void *> BufferView(Packed<Object> packed)
        : data(packed.object), length(packed.length), codec(&detail::codec_of<Object>) {}

    Void *data = nullptr;
    std::size_t length = 0;
    std::uint64_t flags = 0;
    const weft_codec_t *codec = nullptr;
};

using Source = BufferView<const void>; ///< What an operation reads.
using Sink = BufferView<void>;         ///< What an operation writes.

} // namespace weft::inline v1
