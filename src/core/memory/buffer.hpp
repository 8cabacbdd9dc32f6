// SPDX-License-Identifier: BSD-3-Clause
// The local side of an operation: contiguous bytes, a scatter-gather list or a codec's object.
#pragma once

#include "core/base/engine.hpp"
#include "support/bytes.hpp"

#include <weft/plugin.h>

#include <array>
#include <memory>
#include <vector>

namespace weft {

class Registrations;

/// A frame's payload, in the form that a link takes.
class Pieces {
public:
    void add(const void *data, std::size_t length) {
        if (length != 0) {
            items_[count_++] = {const_cast<void *>(data), length};
            length_ += length;
        }
    }
    void add(Bytes bytes) { add(bytes.data(), bytes.size()); }

    [[nodiscard]] std::span<const iovec> items() const { return {items_.data(), count_}; }
    [[nodiscard]] std::size_t length() const { return length_; }
    [[nodiscard]] std::size_t room() const { return items_.size() - count_; }

private:
    std::size_t count_ = 0;
    std::size_t length_ = 0;
    std::array<iovec, WEFT_FRAME_MAX_IOV> items_;
};

/// Callers keep every range inside length().
class Buffer {
public:
    Buffer() = default;
    Buffer(const void *data, std::size_t length) noexcept
        : data_(static_cast<std::byte *>(const_cast<void *>(data))), length_(length) {}

    static Buffer scattered(std::span<const iovec> list);
    static Buffer coded(const void *object, std::size_t length, const weft_codec_t &codec);

    [[nodiscard]] std::size_t length() const { return length_; }

    /// Null unless the whole buffer is plain contiguous memory.
    [[nodiscard]] std::byte *contiguous() const { return layout_ ? nullptr : data_; }

    /// Makes a contiguous buffer another one.
    void move_to(void *data, std::size_t length) {
        data_ = static_cast<std::byte *>(data);
        length_ = length;
        registrations = nullptr;
    }

    void read(std::size_t offset, std::byte *to, std::size_t length) const;

    [[gnu::always_inline]] void write(std::size_t offset, Bytes bytes) const {
        if (!layout_) [[likely]] {
            copy_bytes(data_ + offset, bytes.data(), bytes.size());
        } else {
            scatter(offset, bytes);
        }
    }

    /// Adds as much of a range to `pieces` as lies in memory and fits, and returns how much.
    std::size_t locate(std::size_t offset, std::size_t length, Pieces &pieces) const;

    /// Adds a whole range to `pieces`, packed into the engine's scratch space if need be.
    void gather(std::size_t offset, std::size_t length, Pieces &pieces, Engine &engine) const {
        if (!layout_) [[likely]] {
            pieces.add(data_ + offset, length);
        } else {
            gather_layout(offset, length, pieces, engine);
        }
    }

    /// Those of the region that holds it, if the application named one.
    const Registrations *registrations = nullptr;

private:
    struct Segment {
        std::byte *data;
        std::size_t start; ///< Its place in the whole.
        std::size_t end;
    };

    struct Layout {
        weft_codec_t codec{}; ///< In use if it has a size.
        std::vector<Segment> segments;
    };

    [[nodiscard]] bool is_coded() const { return layout_ && layout_->codec.size != 0; }
    /// Calls `visit(memory, length)` for each part of a range, until it returns false.
    template <class Visit> void walk(std::size_t offset, std::size_t length, Visit visit) const;
    void scatter(std::size_t offset, Bytes bytes) const;
    void gather_layout(std::size_t offset, std::size_t length, Pieces &pieces,
                       Engine &engine) const;

    std::byte *data_ = nullptr;
    std::size_t length_ = 0;
    std::unique_ptr<const Layout> layout_;
};

} // namespace weft
