// SPDX-License-Identifier: BSD-3-Clause
// The writing end of a ring.
#pragma once

#include "plugins/shm/baton.hpp"
#include "plugins/shm/copier.hpp"
#include "support/plugin_calls.hpp"
#include "support/shared_memory.hpp"

namespace weft::shm {

class Producer {
public:
    Producer() = default;
    Producer(const Channel &channel, Bypass bypass)
        : limit_(channel.slot_count()), channel_(channel), copier_(bypass) {}

    /// The short way: writes the frame if it fits in a slot and one is known to be free.
    [[gnu::always_inline]] bool try_inline(Baton &baton, Bytes header, Bytes payload) {
        if (header.size() + payload.size() > Slot::capacity || head_ == limit_) [[unlikely]] {
            return false;
        }
        const Claim claim = claim_slot(baton);
        Slot &slot = *claim.slot;
        put_header(slot, header);
        put_short(slot.bytes() + header.size(), payload);
        publish(claim, header.size(), payload.size());
        return true;
    }

    /// Writes any frame, if there is room.
    bool try_write(Baton &baton, Bytes header, Pieces payload, std::size_t length) {
        const bool fits = header.size() + length <= Slot::capacity;
        wanted_ = fits ? 0 : Slot::side_extent(header.size(), length);
        if (!fits && calm_ == never_calm) {
            rewind_if_empty();
        }
        if (!has_room() && !find_room()) {
            return false;
        }
        const bool converses = baton.held();
        const Claim claim = claim_slot(baton);
        Slot &slot = *claim.slot;
        if (fits) {
            put_header(slot, header);
            gather(slot.bytes() + header.size(), payload);
        } else {
            put_aside(slot, header, payload, length);
        }
        publish(claim, header.size(), length);
        if (converses && wanted_ <= max_prepared) {
            prepare_next();
        }
        return true;
    }

    /// Looks at what the consumer has released. Returns whether the frame last tried now fits.
    bool find_room() {
        const std::uint64_t slots = signals().slots_released.load(std::memory_order_acquire);
        const std::uint64_t side = signals().side_released.load(std::memory_order_acquire);
        if (slots > head_ || slots + channel_.slot_count() < limit_ || side > side_head_) {
            corrupt_ = true;
            return false;
        }
        limit_ = slots + channel_.slot_count();
        side_tail_ = std::max(side_tail_, side);
        return has_room();
    }

    /// Whether it has written more of the side area than an idle link keeps.
    [[nodiscard]] bool is_swollen() const { return side_used_ > Geometry::page; }

    /// Gives the side area's pages back, if it is empty and was not written since the last call.
    void shrink_if_idle() {
        if (std::exchange(side_head_at_check_, side_head_) == side_head_ && rewind_if_empty()) {
            discard_shared_pages(channel_.side + Geometry::page,
                                 channel_.side_size - Geometry::page);
            side_used_ = 0;
        }
    }

    /// Whether the consumer has claimed an impossible position.
    [[nodiscard]] bool corrupt() const { return corrupt_; }

    /// After a write: whether the consumer is certain to find the frame by itself.
    [[nodiscard]] bool consumer_is_polling() const {
        std::atomic_signal_fence(std::memory_order_seq_cst); // The membarrier does the rest.
        return signals().attention.load(std::memory_order_relaxed) == calm_;
    }

    /// After a write, if not consumer_is_polling(): true once for each of the consumer's naps.
    bool consumer_needs_doorbell() {
        full_fence();
        const std::uint32_t attention = signals().attention.load(std::memory_order_relaxed);
        calm_ = (attention & Signals::unfenced) != 0 ? attention : never_calm;
        const std::uint32_t naps = attention / Signals::nap;
        return std::exchange(naps_answered_, naps) != naps;
    }

    /// Asks for the doorbell at the next release. Fence, then call find_room() again.
    void announce_wait() { signals().waits.store(++waits_, std::memory_order_relaxed); }

private:
    /// No value of `attention` equals this.
    static constexpr std::uint64_t never_calm = UINT64_MAX;
    /// A longer payload may go past the cache, which having its lines here would slow down.
    static constexpr std::size_t max_prepared = 4096 - cache_line;

    [[nodiscard]] Signals &signals() const { return *channel_.signals; }

    [[gnu::always_inline]] Claim claim_slot(Baton &baton) {
        if (baton.held()) {
            return baton.pass(head_);
        }
        Slot &slot = channel_.slot(head_);
        return {&slot, static_cast<std::uint32_t>(++head_)};
    }

    /// Word by word, as the caller has just stored it: a wider load would stall on those stores.
    [[gnu::always_inline]] static void put_header(Slot &slot, Bytes header) {
        std::size_t at = 0;
        do {
            std::uint64_t word = 0;
            std::memcpy(&word, header.data() + at, 8);
            slot.body[at / 8].store(word, std::memory_order_relaxed);
            at += 8;
        } while (at < header.size());
    }

    /// Up to 64 bytes without a call, which would cost the short way a stack frame.
    [[gnu::always_inline]] static void put_short(std::byte *to, Bytes from) {
        if (from.size() <= 32) [[likely]] {
            copy_bytes(to, from.data(), from.size());
        } else {
            std::memcpy(to, from.data(), 32);
            std::memcpy(to + from.size() - 32, from.data() + from.size() - 32, 32);
        }
    }

    void gather(std::byte *to, Pieces payload) {
        for (const iovec &piece : payload) {
            copier_.copy(to, piece);
            to += piece.iov_len;
        }
    }

    static void publish(Claim claim, std::size_t header_length, std::size_t length) {
        claim.slot->label.store(Label::pack(claim.stamp, header_length, length),
                                std::memory_order_release);
    }

    /// The slot is written last and all at once, as the consumer keeps pulling its line away.
    void put_aside(Slot &slot, Bytes header, Pieces payload, std::size_t length) {
        const std::uint64_t start = side_start();
        std::byte *to = channel_.side + channel_.side_offset(start);
        const std::size_t side_header = Slot::side_header(header.size());
        side_head_ = start + wanted_;
        side_used_ = std::max(side_used_, channel_.side_offset(start) + wanted_);
        gather(to + side_header, payload);
        if (side_header != 0) {
            std::memcpy(to, header.data(), header.size());
        } else {
            put_header(slot, header);
        }
        slot.side_position().store(start + (copier_.bypasses(length) ? Slot::bypassed : 0),
                                   std::memory_order_relaxed);
    }

    /// Fetches the lines for another payload like the last, while the peer works on its reply.
    void prepare_next() const {
        const std::byte *next = channel_.side + channel_.side_offset(side_start());
        for (std::size_t at = 0; at < wanted_; at += cache_line) {
            prefetch_to_write(next + at);
        }
    }

    [[nodiscard]] std::uint64_t next_lap() const {
        return round_up(side_head_, channel_.side_size);
    }

    /// A payload never wraps: one that would, starts the next lap.
    [[nodiscard]] std::uint64_t side_start() const {
        const bool wraps = channel_.side_offset(side_head_) + wanted_ > channel_.side_size;
        return wraps ? next_lap() : side_head_;
    }

    [[nodiscard]] bool has_room() const {
        return head_ != limit_ && side_start() + wanted_ - side_tail_ <= channel_.side_size;
    }

    /// Keeps a lightly used link on the first pages of its side area.
    bool rewind_if_empty() {
        find_room();
        if (side_tail_ != side_head_) {
            return false;
        }
        side_tail_ = side_head_ = next_lap();
        return true;
    }

    std::uint64_t head_ = 0;          ///< Slots written.
    std::uint64_t limit_ = 0;         ///< How far `head_` is known to be free to go.
    std::uint64_t calm_ = never_calm; ///< The `attention` that asks nothing of a sender.
    Channel channel_;
    Copier copier_;
    std::uint64_t side_head_ = 0;
    std::uint64_t side_tail_ = 0;
    std::uint64_t side_used_ = 0; ///< Up to this offset its pages may be resident.
    std::uint64_t side_head_at_check_ = 0;
    std::size_t wanted_ = 0; ///< The side extent of the frame last tried.
    std::uint32_t naps_answered_ = 0;
    std::uint32_t waits_ = 0;
    bool corrupt_ = false;
};

} // namespace weft::shm
