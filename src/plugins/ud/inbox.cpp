// SPDX-License-Identifier: BSD-3-Clause
// Sorts a link's packets, and checks that they make whole frames.
#include "plugins/ud/inbox.hpp"

namespace weft::ud {

Inbox::Verdict Inbox::add(SegmentPool &pool, const wire::Packet &packet,
                          Lifetime lifetime) noexcept {
    const wire::Sequence offset = packet.header.sequence - next_;
    if (offset >= limit() - next_) [[unlikely]] {
        return Verdict::out_of_order;
    }
    if (offset != 0) [[unlikely]] {
        add_early(pool, packet);
        return Verdict::out_of_order;
    }
    Segment *segment = keep(pool, packet, lifetime);
    if (segment == nullptr) [[unlikely]] {
        return Verdict::out_of_order;
    }
    const Verdict verdict = has_gaps() ? Verdict::out_of_order : Verdict::in_order;
    bool good = append(segment);
    while (good && has_gaps() && early_.first()->sequence == next_) {
        good = append(early_.pop());
    }
    return good ? verdict : Verdict::malformed;
}

Segment *Inbox::keep(SegmentPool &pool, const wire::Packet &packet, Lifetime lifetime) noexcept {
    const std::size_t copied = lifetime == Lifetime::call ? packet.body.size() : 0;
    Segment *segment = pool.take(copied);
    if (segment != nullptr) {
        copy_bytes(segment->storage(), packet.body.data(), copied);
        segment->bytes = copied != 0 ? Bytes(segment->storage(), copied) : packet.body;
        segment->sequence = packet.header.sequence;
        segment->length = packet.header.length;
        segment->header_length = packet.header.header_length;
    }
    return segment;
}

void Inbox::add_early(SegmentPool &pool, const wire::Packet &packet) noexcept {
    const wire::Sequence sequence = packet.header.sequence;
    Segment *previous = early_.last();
    if (previous != nullptr && !wire::before(previous->sequence, sequence)) {
        previous = nullptr;
        Segment *each = early_.first();
        while (wire::before(each->sequence, sequence)) {
            previous = std::exchange(each, each->next);
        }
        if (each->sequence == sequence) {
            return;
        }
    }
    if (Segment *segment = keep(pool, packet, Lifetime::call)) {
        early_.insert_after(previous, segment);
    }
}

bool Inbox::append(Segment *segment) {
    const bool starts = segment->header_length != 0;
    const std::size_t part = segment->bytes.size() - segment->header_length;
    if (starts ? missing_ != 0 || segment->length > max_payload_ : part > missing_) [[unlikely]] {
        segment->pool->give(segment);
        return false;
    }
    missing_ = static_cast<std::uint16_t>((starts ? segment->length : missing_) - part);
    ready_.push(segment);
    ++next_;
    return true;
}

Bytes Inbox::describe_early(Bitmap &bitmap) const {
    if (!has_gaps()) {
        return {};
    }
    const std::size_t size = (early_.last()->sequence - next_) / 8 + 1;
    std::fill_n(bitmap.begin(), size, std::byte{});
    for (const Segment *each = early_.first(); each != nullptr; each = each->next) {
        const wire::Sequence bit = each->sequence - next_;
        bitmap[bit / 8] |= std::byte{1} << bit % 8;
    }
    return {bitmap.data(), size};
}

} // namespace weft::ud
