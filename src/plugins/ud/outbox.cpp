// SPDX-License-Identifier: BSD-3-Clause
// Fragments frames, finds losses, and sizes the congestion window.
#include "plugins/ud/outbox.hpp"

namespace weft::ud {
namespace {

/// A packet that this many later ones have overtaken is lost.
constexpr std::uint64_t reordering = 3;
constexpr unsigned min_congestion_window = 8;
constexpr Duration first_patience = std::chrono::milliseconds(10);
constexpr Duration min_patience = 2 * ack_delay;
constexpr Duration longest_round_trip = std::chrono::seconds(1);

/// Copies a payload out of its pieces, a part at a time.
class Gatherer {
public:
    explicit Gatherer(Pieces pieces) : piece_(pieces.data()) {}

    void copy(std::byte *to, std::size_t length) {
        while (length != 0) {
            const std::size_t part = std::min(length, piece_->iov_len - offset_);
            copy_bytes(to, static_cast<const std::byte *>(piece_->iov_base) + offset_, part);
            to += part;
            length -= part;
            offset_ += part;
            if (offset_ == piece_->iov_len) {
                ++piece_;
                offset_ = 0;
            }
        }
    }

private:
    const iovec *piece_;
    std::size_t offset_ = 0;
};

} // namespace

bool Outbox::add(SegmentPool &pool, Bytes header, Pieces payload, std::size_t length,
                 std::size_t mtu, std::span<Segment *> packets) noexcept {
    Segments fresh;
    Gatherer gatherer(payload);
    for (Segment *&segment : packets) {
        const std::size_t start = sizeof(wire::Header) + header.size();
        const std::size_t part = std::min(length, mtu - start);
        segment = pool.take(start + part);
        if (segment == nullptr) [[unlikely]] {
            return false;
        }
        fresh.push(segment);
        segment->bytes = {segment->storage(), start + part};
        if (!header.empty()) {
            segment->header_length = static_cast<std::uint8_t>(header.size());
            segment->length = static_cast<std::uint16_t>(length);
            copy_bytes(segment->storage() + sizeof(wire::Header), header.data(), header.size());
            header = {};
        }
        gatherer.copy(segment->storage() + start, part);
        length -= part;
    }
    while (!fresh.empty()) {
        Segment *segment = fresh.pop();
        segment->sequence = next_++;
        segment->stamp = ++stamp_;
        unacked_.push(segment);
        ++flying_;
    }
    return true;
}

unsigned Outbox::pick_lost(std::span<Segment *> packets) {
    unsigned count = 0;
    for (Segment *each = unacked_.first(); may_resend() && count < packets.size();
         each = each->next) {
        if (each->state == Segment::State::lost) {
            each->state = Segment::State::flying;
            each->stamp = ++stamp_;
            each->resends += each->resends < UINT8_MAX ? 1 : 0;
            --lost_;
            ++flying_;
            packets[count++] = each;
        }
    }
    return count;
}

bool Outbox::acknowledge(const wire::Packet &packet, Time now) {
    const wire::Header &header = packet.header;
    if (wire::before(limit_, header.ack + header.window) &&
        next_ - header.ack <= 2 * wire::max_window) {
        limit_ = header.ack + header.window;
    }
    bool advanced = false;
    while (!empty() && wire::before(unacked_.first()->sequence, header.ack)) {
        settle(*unacked_.first(), now);
        unacked_.drop_first();
        advanced = true;
    }
    if (header.type != wire::Type::ack) {
        return advanced;
    }
    if (!packet.body.empty()) {
        advanced |= acknowledge_selected(header.ack, packet.body, now);
        mark_lost(arrived_ + 1 - std::min(arrived_, reordering));
    }
    const wire::Sequence age = static_cast<wire::Sequence>(stamp_) - header.sequence;
    if ((header.flags & wire::echo) != 0 && age < stamp_) {
        note_arrival(stamp_ - age, now);
        mark_lost(stamp_ - age);
    }
    return advanced;
}

bool Outbox::acknowledge_selected(wire::Sequence base, Bytes bits, Time now) {
    bool any = false;
    for (Segment *each = unacked_.first(); each != nullptr; each = each->next) {
        const std::size_t bit = each->sequence - base;
        if (bit / 8 >= bits.size()) {
            break;
        }
        // The packet at `base` is missing by definition.
        if (bit != 0 && (std::to_integer<unsigned>(bits[bit / 8]) >> bit % 8 & 1) != 0 &&
            each->state != Segment::State::arrived) {
            settle(*each, now);
            any = true;
        }
    }
    return any;
}

void Outbox::settle(Segment &segment, Time now) {
    const Segment::State was = std::exchange(segment.state, Segment::State::arrived);
    if (was == Segment::State::arrived) {
        return;
    }
    --(was == Segment::State::lost ? lost_ : flying_);
    // Of one that was sent twice, nobody knows which copy came.
    if (segment.resends == 0) {
        note_arrival(segment.stamp, now);
    }
    // A window that is not being used has proved nothing.
    const bool in_use = 2 * (flying_ + ack_interval) >= congestion_window_;
    if (in_use && segment.stamp > backed_off_ && congestion_window_ < wire::max_window &&
        (congestion_window_ < slow_start_end_ || ++growth_ >= congestion_window_)) {
        ++congestion_window_;
        growth_ = 0;
    }
}

void Outbox::note_arrival(std::uint64_t stamp, Time now) {
    if (stamp == timed_ && is_timing()) {
        const auto sample = std::chrono::duration_cast<Brief>(
            std::clamp<Duration>(now - timed_at_, Duration(1), longest_round_trip));
        if (round_trip_ == Brief::zero()) {
            round_trip_ = sample;
            deviation_ = sample / 2;
        } else {
            deviation_ += (std::chrono::abs(sample - round_trip_) - deviation_) / 4;
            round_trip_ += (sample - round_trip_) / 8;
        }
    }
    arrived_ = std::max(arrived_, stamp);
}

void Outbox::mark_lost(std::uint64_t before_stamp) {
    for (Segment *each = unacked_.first(); each != nullptr; each = each->next) {
        if (each->state != Segment::State::flying || each->stamp >= before_stamp) {
            continue;
        }
        each->state = Segment::State::lost;
        --flying_;
        ++lost_;
        if (each->stamp > backed_off_) { // Once for each round trip.
            backed_off_ = stamp_;
            congestion_window_ = static_cast<std::uint16_t>(
                std::max(congestion_window_ / 2U, min_congestion_window));
            slow_start_end_ = congestion_window_;
            growth_ = 0;
        }
    }
}

Duration Outbox::patience() const {
    return round_trip_ == Brief::zero()
               ? first_patience
               : std::max<Duration>(Duration(round_trip_) + 4 * Duration(deviation_) + ack_delay,
                                    min_patience);
}

} // namespace weft::ud
