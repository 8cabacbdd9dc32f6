// SPDX-License-Identifier: BSD-3-Clause
// The receiving half of a link: puts packets in order, and holds a window of them for the host.
#pragma once

#include "plugins/ud/segment.hpp"

namespace weft::ud {

/// How long the bytes of a packet that is being read stay where they are.
enum class Lifetime : std::uint8_t { call, delivery };

class Inbox {
public:
    enum class Verdict : std::uint8_t {
        in_order,
        out_of_order, ///< Early, late, doubled or dropped: the sender should hear at once.
        malformed
    };

    using Bitmap = std::array<std::byte, wire::max_window / 8>;

    void start(wire::Sequence first, std::size_t max_payload) {
        next_ = consumed_ = told_next_ = first;
        told_limit_ = limit();
        max_payload_ = static_cast<std::uint16_t>(max_payload);
    }

    /// A link that the host has not seen yet has the least window.
    void widen(unsigned window) { window_ = static_cast<std::uint16_t>(window); }

    [[nodiscard]] wire::Sequence next() const { return next_; }
    [[nodiscard]] bool has_gaps() const { return !early_.empty(); }
    [[nodiscard]] bool has_ready() const { return !ready_.empty(); }

    /// What the peer has not heard of: packets that arrived, and window that opened.
    [[nodiscard]] unsigned untold_arrivals() const { return next_ - told_next_; }
    [[nodiscard]] unsigned untold_window() const { return limit() - told_limit_; }

    void tell(wire::Header &header) {
        header.ack = told_next_ = next_;
        told_limit_ = limit();
        header.window = static_cast<std::uint16_t>(told_limit_ - next_);
    }

    Verdict add(SegmentPool &pool, const wire::Packet &packet, Lifetime lifetime) noexcept;

    /// The body of an ack.
    Bytes describe_early(Bitmap &bitmap) const;

    /// The packets that are in order. Their window stays closed until consume() is given next().
    Segments take_ready() { return std::move(ready_); }
    void consume(wire::Sequence end) { consumed_ = end; }

    void drop_early() { early_.clear(); }

private:
    [[nodiscard]] wire::Sequence limit() const { return consumed_ + window_; }
    static Segment *keep(SegmentPool &pool, const wire::Packet &packet, Lifetime lifetime) noexcept;
    void add_early(SegmentPool &pool, const wire::Packet &packet) noexcept;
    bool append(Segment *segment);

    Segments ready_;
    Segments early_; ///< Sorted.
    wire::Sequence next_ = 0;
    wire::Sequence consumed_ = 0;
    wire::Sequence told_next_ = 0;
    wire::Sequence told_limit_ = 0;
    std::uint16_t window_ = wire::min_window;
    std::uint16_t max_payload_ = 0;
    std::uint16_t missing_ = 0; ///< Of the frame that the packets in order end in.
};

} // namespace weft::ud
