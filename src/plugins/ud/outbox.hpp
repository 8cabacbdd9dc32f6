// SPDX-License-Identifier: BSD-3-Clause
// The sending half of a link: its unacknowledged packets, both windows, and the round-trip time.
//
// A packet is sent again only on evidence: something that left after it has arrived. Silence just
// makes the link send a probe, whose answer is such evidence. So a slow receiver costs no copies.
#pragma once

#include "plugins/ud/route.hpp"
#include "plugins/ud/segment.hpp"

namespace weft::ud {

/// A receiver acknowledges after this many packets, or else after this long.
constexpr unsigned ack_interval = 16;
constexpr Duration ack_delay = std::chrono::milliseconds(1);

// Room that a receiver has not announced yet must not keep the longest frame waiting.
static_assert(wire::max_fragments + ack_interval <= wire::min_window);

class Outbox {
public:
    using Burst = std::array<Segment *, wire::max_fragments>;

    explicit Outbox(wire::Sequence first) : next_(first), limit_(first) {}

    [[nodiscard]] bool empty() const { return unacked_.empty(); }
    [[nodiscard]] wire::Sequence next() const { return next_; }

    /// Whether a frame of `count` packets may leave. It may overshoot the congestion window.
    [[nodiscard]] bool admits(unsigned count) const {
        return lost_ == 0 && flying_ < congestion_window_ && !wire::before(limit_, next_ + count);
    }

    /// Whether too little may fly for the receiver to acknowledge it unasked.
    [[nodiscard]] bool is_pinched() const {
        return flying_ >= congestion_window_ && congestion_window_ < 2 * ack_interval;
    }

    /// Cuts a frame into packets, whose wire::Header is left open, and counts them as sent. Returns
    /// false if memory is short.
    bool add(SegmentPool &pool, Bytes header, Pieces payload, std::size_t length, std::size_t mtu,
             std::span<Segment *> packets) noexcept;

    [[nodiscard]] bool may_resend() const { return lost_ != 0 && flying_ < congestion_window_; }

    /// Picks lost packets, counts them as sent again, and returns how many.
    unsigned pick_lost(std::span<Segment *> packets);

    /// How often the oldest packet has been sent again.
    [[nodiscard]] unsigned resends() const { return empty() ? 0 : unacked_.first()->resends; }

    /// The number for a probe that leaves now.
    wire::Sequence stamp_probe(Time now) {
        ++stamp_;
        time_latest(now);
        return static_cast<wire::Sequence>(stamp_);
    }

    /// One transmission at a time measures the round trip.
    [[nodiscard]] bool is_timing() const { return timed_ > arrived_; }

    void time_latest(Time now) {
        timed_ = stamp_;
        timed_at_ = now;
    }

    /// Takes in what a packet says of this direction; its `ack` is not beyond next(). Returns
    /// whether anything arrived that was not known to have.
    bool acknowledge(const wire::Packet &packet, Time now);

    /// How long an acknowledgement can be expected to take.
    [[nodiscard]] Duration patience() const;

    void clear() { unacked_.clear(); }

private:
    /// Holds two seconds.
    using Brief = std::chrono::duration<std::int32_t, std::nano>;

    bool acknowledge_selected(wire::Sequence base, Bytes bits, Time now);
    void settle(Segment &segment, Time now);
    void note_arrival(std::uint64_t stamp, Time now);
    void mark_lost(std::uint64_t before_stamp);

    Segments unacked_;
    wire::Sequence next_;
    wire::Sequence limit_; ///< The end of the peer's window.
    // No count of packets exceeds wire::max_window.
    std::uint16_t flying_ = 0;
    std::uint16_t lost_ = 0;

    std::uint16_t congestion_window_ = wire::min_window;
    std::uint16_t slow_start_end_ = wire::max_window;
    std::uint16_t growth_ = 0; ///< Arrivals towards the next step of the congestion window.

    Brief round_trip_{}; ///< Zero until it has been measured.
    Brief deviation_{};

    std::uint64_t stamp_ = 0;      ///< Of the latest transmission.
    std::uint64_t arrived_ = 0;    ///< The latest that is known to have arrived.
    std::uint64_t backed_off_ = 0; ///< Those up to this one left before the last back-off.
    std::uint64_t timed_ = 0;
    Time timed_at_;
};

} // namespace weft::ud
