// SPDX-License-Identifier: BSD-3-Clause
// The reading end of a ring.
#pragma once

#include "plugins/shm/layout.hpp"
#include "plugins/shm/spoiler.hpp"
#include "support/plugin_calls.hpp"

namespace weft::shm {

/// A frame, where it lies in shared memory.
struct Frame {
    const std::byte *header;
    std::size_t header_length;
    std::byte *payload;
    std::size_t length;
    bool cached_aside = false; ///< The payload is in the side area, and came through the cache.
};

class Consumer {
public:
    Consumer() = default;
    Consumer(const Channel &channel, std::size_t max_payload)
        : next_(channel.slots), release_at_(channel.slot_count() / batches), channel_(channel),
          max_payload_(max_payload) {}

    /// The label of the next slot, which may be a lap old.
    [[nodiscard]] Label peek() const { return next_->peek(); }

    [[nodiscard]] bool is_new(Label label) const { return label.stamp == stamp(tail_ + 1); }

    /// Whether the next slot holds anything but what the last lap left there.
    [[nodiscard]] bool is_written(Label label) const {
        const std::uint64_t lap = channel_.slot_count();
        return label.stamp != (tail_ < lap ? 0 : stamp(tail_ + 1 - lap));
    }

    /// Steps over the next slot, which is new. Its frame stays intact until finish().
    [[gnu::always_inline]] Slot &take() { return *std::exchange(next_, &channel_.slot(++tail_)); }
    /// For the midst of a burst.
    void read_ahead() const { __builtin_prefetch(&channel_.slot(tail_ + 8)); }
    /// Counts a frame that came outside the ring.
    void take_extra() { ++extras_; }

    /// Finds the frame of a slot that was taken. Returns false if it is malformed.
    [[gnu::always_inline]] bool open(Slot &slot, Label label, Frame &frame) {
        frame = {slot.bytes(), label.header_length(), slot.bytes() + label.header_length(),
                 label.length()};
        return is_header_length(frame.header_length) &&
               (frame.header_length + frame.length <= Slot::capacity || find_aside(slot, frame));
    }

    /// The frame has been delivered, and may be spoiled.
    [[gnu::always_inline]] void finish(const Frame &frame, Slot &slot) {
        spoiler_.spoil_line(slot.bytes());
        if (frame.cached_aside) {
            spoiler_.spoil_payload(frame.payload, frame.length);
        }
    }

    [[nodiscard]] std::uint64_t position() const { return tail_; }
    [[nodiscard]] std::uint64_t frames_taken() const { return tail_ + extras_; }
    [[nodiscard]] std::uint64_t slot_count() const { return channel_.slot_count(); }
    [[nodiscard]] bool holds_side() const { return side_tail_ != side_released_; }
    [[nodiscard]] bool release_is_due() const { return tail_ >= release_at_; }

    /// Hands back all that was taken. Returns whether the producer needs the doorbell.
    bool release() {
        release_at_ = tail_ + channel_.slot_count() / batches;
        side_released_ = side_tail_;
        signals().side_released.store(side_tail_, std::memory_order_release);
        signals().slots_released.store(tail_, std::memory_order_release);
        full_fence();
        const std::uint32_t waits = signals().waits.load(std::memory_order_relaxed);
        return std::exchange(waits_answered_, waits) != waits;
    }

    /// Whether the producer may be sending without fences.
    [[nodiscard]] bool unfenced() const { return (attention_ & Signals::unfenced) != 0; }

    void waive_fences() { announce(attention_ | Signals::unfenced); }

    /// Asks for fences, and for the doorbell with the next frame. Fence, with a membarrier if the
    /// ring was unfenced(), then peek() again.
    void announce_nap() { announce((attention_ & ~Signals::unfenced) + Signals::nap); }

private:
    /// Room goes back in this many parts of the ring, or of the side area.
    static constexpr std::uint64_t batches = 4;

    static std::uint32_t stamp(std::uint64_t number) { return static_cast<std::uint32_t>(number); }

    [[nodiscard]] Signals &signals() const { return *channel_.signals; }

    void announce(std::uint32_t attention) {
        attention_ = attention;
        signals().attention.store(attention, std::memory_order_relaxed);
    }

    bool find_aside(Slot &slot, Frame &frame) {
        const std::uint64_t word = slot.side_position().load(std::memory_order_relaxed);
        const std::uint64_t position = word & ~Slot::bypassed;
        frame.cached_aside = position == word;
        const std::uint64_t offset = channel_.side_offset(position);
        const std::size_t extent = Slot::side_extent(frame.header_length, frame.length);
        if (frame.length > max_payload_ || offset % cache_line != 0 ||
            !within(offset, extent, channel_.side_size)) {
            return false;
        }
        const std::size_t side_header = Slot::side_header(frame.header_length);
        if (side_header != 0) {
            frame.header = channel_.side + offset;
        }
        frame.payload = channel_.side + offset + side_header;
        side_tail_ = position + extent;
        if (side_tail_ - side_released_ >= channel_.side_size / batches) {
            release_at_ = tail_;
        }
        return true;
    }

    Slot *next_ = nullptr;
    std::uint64_t tail_ = 0; ///< Slots taken.
    std::uint64_t extras_ = 0;
    std::uint64_t release_at_ = 0;
    Spoiler spoiler_;
    Channel channel_;
    std::size_t max_payload_ = 0;
    std::uint64_t side_tail_ = 0;
    std::uint64_t side_released_ = 0;
    std::uint32_t attention_ = 0;
    std::uint32_t waits_answered_ = 0;
};

} // namespace weft::shm
