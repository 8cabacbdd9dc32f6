// SPDX-License-Identifier: BSD-3-Clause
// Fragments that are kept in ordinary memory, until they are acknowledged or delivered.
#pragma once

#include "plugins/ud/wire.hpp"

#include <array>
#include <new>
#include <utility>

namespace weft::ud {

class SegmentPool;

struct Segment {
    enum class State : std::uint8_t { flying, lost, arrived };

    /// The bytes that were asked of the pool.
    std::byte *storage() { return reinterpret_cast<std::byte *>(this + 1); }

    Segment *next = nullptr;
    SegmentPool *pool = nullptr;
    Bytes bytes;             ///< An outgoing one's packet, or an incoming one's body.
    std::uint64_t stamp = 0; ///< Orders the link's transmissions.
    wire::Sequence sequence = 0;
    std::uint16_t length = 0;       ///< As in wire::Header.
    std::uint8_t header_length = 0; ///< Likewise.
    std::uint8_t shelf = 0;
    std::uint8_t resends = 0;
    State state = State::flying;
};

/// Keeps a bounded number of spare segments, so that steady traffic allocates nothing.
class SegmentPool {
public:
    SegmentPool() = default;
    SegmentPool(const SegmentPool &) = delete;
    SegmentPool &operator=(const SegmentPool &) = delete;

    ~SegmentPool() {
        for (Shelf &shelf : shelves_) {
            while (shelf.top != nullptr) {
                operator delete(std::exchange(shelf.top, shelf.top->next));
            }
        }
    }

    /// `size` is at most wire::max_mtu. Returns null if memory is short.
    Segment *take(std::size_t size) noexcept {
        const std::uint8_t index = size <= sizes[0] ? 0 : size <= sizes[1] ? 1 : 2;
        Shelf &shelf = shelves_[index];
        void *memory = shelf.top;
        if (memory != nullptr) {
            shelf.top = shelf.top->next;
            --shelf.count;
        } else if (memory = operator new(sizeof(Segment) + sizes[index], std::nothrow);
                   memory == nullptr) {
            return nullptr;
        }
        return new (memory) Segment{.pool = this, .shelf = index};
    }

    void give(Segment *segment) noexcept {
        Shelf &shelf = shelves_[segment->shelf];
        if (shelf.count == max_spares) {
            operator delete(segment);
            return;
        }
        segment->next = std::exchange(shelf.top, segment);
        ++shelf.count;
    }

private:
    static constexpr std::array<std::size_t, 3> sizes{128, 1024, wire::max_mtu};
    static constexpr unsigned max_spares = 256;

    struct Shelf {
        Segment *top = nullptr;
        unsigned count = 0;
    };

    std::array<Shelf, sizes.size()> shelves_;
};

/// A queue that owns its segments.
class Segments {
public:
    Segments() = default;
    Segments(Segments &&other) noexcept
        : first_(std::exchange(other.first_, nullptr)), last_(std::exchange(other.last_, nullptr)) {
    }
    ~Segments() { clear(); }

    [[nodiscard]] bool empty() const { return first_ == nullptr; }
    [[nodiscard]] Segment *first() const { return first_; }
    [[nodiscard]] Segment *last() const { return last_; }

    /// A null `previous` means at the front.
    void insert_after(Segment *previous, Segment *segment) {
        segment->next = std::exchange(previous != nullptr ? previous->next : first_, segment);
        last_ = previous == last_ ? segment : last_;
    }

    void push(Segment *segment) { insert_after(last_, segment); }

    Segment *pop() {
        last_ = first_ == last_ ? nullptr : last_;
        return std::exchange(first_, first_->next);
    }

    void drop_first() {
        Segment *segment = pop();
        segment->pool->give(segment);
    }

    void clear() {
        while (!empty()) {
            drop_first();
        }
    }

private:
    Segment *first_ = nullptr;
    Segment *last_ = nullptr;
};

} // namespace weft::ud
