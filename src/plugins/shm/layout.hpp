// SPDX-License-Identifier: BSD-3-Clause
// What two processes share for one link: a page of signals, two rings of slots, two side areas.
// The memory starts as zeros. The peer can write all of it, so each word is read once and checked.
#pragma once

#include "plugins/shm/processor.hpp"

#include <weft/plugin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

namespace weft::shm {

/// A slot's first word. Storing it publishes the frame.
struct Label {
    std::uint32_t stamp; ///< In a ring, the slot's position plus one. For the baton, see there.
    std::uint32_t sizes; ///< The header's length in the low byte, the payload's above it.

    static std::uint64_t pack(std::uint64_t number, std::size_t header_length, std::size_t length) {
        return static_cast<std::uint32_t>(number) | header_length << 32 | length << 40;
    }

    [[nodiscard]] std::size_t header_length() const { return sizes & 0xff; }
    [[nodiscard]] std::size_t length() const { return sizes >> 8; }
};

/// A frame that fits is all in `body`. Otherwise the last word of `body` is a position in the side
/// area, where the payload is; a header that does not fit before that word takes a line there
/// first.
struct alignas(cache_line) Slot {
    static constexpr std::size_t capacity = 56;
    static constexpr std::size_t header_capacity = 48;
    /// Added to a position in the side area: the payload was written past the cache.
    static constexpr std::uint64_t bypassed = 1;

    std::atomic<std::uint64_t> label;
    std::array<std::atomic<std::uint64_t>, capacity / 8> body;

    [[nodiscard]] Label peek() const {
        return std::bit_cast<Label>(label.load(std::memory_order_acquire));
    }
    std::byte *bytes() { return reinterpret_cast<std::byte *>(body.data()); }
    std::atomic<std::uint64_t> &side_position() { return body.back(); }

    /// How much of the side area lies before the payload of a frame that is not inline.
    static std::size_t side_header(std::size_t header_length) {
        return header_length > header_capacity ? cache_line : 0;
    }

    /// How much of the side area such a frame takes.
    static std::size_t side_extent(std::size_t header_length, std::size_t length) {
        return side_header(header_length) + round_up(length, cache_line);
    }
};
static_assert(sizeof(Slot) == cache_line && WEFT_FRAME_MAX_HEADER <= cache_line);

/// A slot that may be written, and the stamp that will publish it.
struct Claim {
    Slot *slot;
    std::uint32_t stamp;
};

/// The control words of one direction.
struct Signals {
    /// In `attention`: the producer need not fence between publishing a slot and reading this word,
    /// for the consumer will issue a membarrier before it stops polling.
    static constexpr std::uint32_t unfenced = 1;
    /// Added to `attention` each time that the consumer stops polling, to ask for the doorbell.
    static constexpr std::uint32_t nap = 2;

    /// The consumer's. Read on every send, so it never changes while the ring is busy.
    alignas(line_pair) std::atomic<std::uint32_t> attention;
    /// The consumer's: how many slots, and the side area up to which position, it is done with.
    alignas(line_pair) std::atomic<std::uint64_t> slots_released;
    std::atomic<std::uint64_t> side_released;
    /// The producer's: counts the times that it stopped polling for room and wants the doorbell.
    alignas(line_pair) std::atomic<std::uint32_t> waits;
    /// The producer's, while it holds the baton.
    alignas(line_pair) Slot baton;
};

/// One direction of a mapped link. Positions only grow, and are masked on use.
struct Channel {
    Slot *slots = nullptr;
    std::uint64_t slot_mask = 0;
    Signals *signals = nullptr;
    std::byte *side = nullptr;
    std::uint64_t side_size = 0;

    [[nodiscard]] Slot &slot(std::uint64_t position) const { return slots[position & slot_mask]; }
    [[nodiscard]] std::uint64_t slot_count() const { return slot_mask + 1; }
    [[nodiscard]] std::uint64_t side_offset(std::uint64_t position) const {
        return position & (side_size - 1);
    }
};

enum class Role : std::uint8_t { dialer, acceptor };

constexpr Role opposite(Role role) {
    return role == Role::dialer ? Role::acceptor : Role::dialer;
}

/// The sizes of each direction, which the dialer chooses.
struct Geometry {
    static constexpr std::uint32_t min_slots = 16;
    static constexpr std::uint32_t max_slots = 1 << 16;
    static constexpr std::uint32_t min_side = 32 << 10;
    static constexpr std::uint32_t max_side = 64 << 20;
    static constexpr std::size_t page = 4096;

    std::uint32_t slots;
    std::uint32_t side_size;

    [[nodiscard]] bool valid() const {
        return std::has_single_bit(slots) && slots >= min_slots && slots <= max_slots &&
               std::has_single_bit(side_size) && side_size >= min_side && side_size <= max_side;
    }

    /// Short enough for the two processes' copies to overlap, and for a producer to find room when
    /// the consumer has read everything but holds back a batch.
    [[nodiscard]] std::size_t max_payload() const {
        return std::min<std::size_t>(32 << 10, side_size / 4);
    }

    [[nodiscard]] std::size_t file_size() const { return page + 2 * (ring_size() + side_size); }

    [[nodiscard]] Channel channel(std::byte *memory, Role producer) const {
        const std::size_t index = producer == Role::dialer ? 0 : 1;
        std::byte *ring = memory + page + index * (ring_size() + side_size);
        return {reinterpret_cast<Slot *>(ring), slots - 1,
                reinterpret_cast<Signals *>(memory) + index, ring + ring_size(), side_size};
    }

private:
    [[nodiscard]] std::size_t ring_size() const { return round_up(slots * sizeof(Slot), page); }
};
static_assert(2 * sizeof(Signals) <= Geometry::page);

} // namespace weft::shm
