// SPDX-License-Identifier: BSD-3-Clause
// Hands the host the frames that a link's fragments make: in place where it says so.
#pragma once

#include "plugins/ud/segment.hpp"

#include <memory>

namespace weft::ud {

/// A frame of several fragments, while they come.
struct PartialFrame {
    alignas(8) std::array<std::byte, WEFT_FRAME_MAX_HEADER> header;
    alignas(8) std::array<std::byte, wire::max_payload(wire::max_mtu)> payload;
    std::size_t header_length;
    std::size_t length;
    std::size_t filled;
    bool placed;
};

/// The fragments have passed the Inbox's checks. Between frames it holds no memory.
class Assembler {
public:
    /// A port's links share one.
    using Spare = std::unique_ptr<PartialFrame>;

    /// Returns false if memory is short.
    bool add(const weft_host_t &host, Spare &spare, weft_link_t *link,
             const Segment &segment) noexcept {
        const std::byte *header = segment.bytes.data();
        const Bytes part = segment.bytes.subspan(segment.header_length);
        if (segment.header_length != 0 && part.size() == segment.length) [[likely]] {
            host.frame(link, header, segment.header_length, part.data(), part.size());
            return true;
        }
        if (segment.header_length != 0 && !begin(spare, segment)) {
            return false;
        }
        fill(host, spare, link, part, segment.header_length != 0);
        return true;
    }

private:
    bool begin(Spare &spare, const Segment &segment) noexcept {
        frame_.reset(spare ? spare.release() : new (std::nothrow) PartialFrame);
        if (frame_) {
            copy_bytes(frame_->header.data(), segment.bytes.data(), segment.header_length);
            frame_->header_length = segment.header_length;
            frame_->length = segment.length;
            frame_->filled = 0;
        }
        return frame_ != nullptr;
    }

    void fill(const weft_host_t &host, Spare &spare, weft_link_t *link, Bytes part,
              bool first) noexcept {
        PartialFrame &frame = *frame_;
        void *place = first || frame.placed
                          ? host.place(link, frame.header.data(), frame.header_length, frame.length)
                          : nullptr;
        frame.placed = first ? place != nullptr : frame.placed;
        std::byte *to = frame.placed ? static_cast<std::byte *>(place) : frame.payload.data();
        if (to != nullptr) {
            copy_bytes(to + frame.filled, part.data(), part.size());
        }
        frame.filled += part.size();
        if (frame.filled == frame.length) {
            host.frame(link, frame.header.data(), frame.header_length,
                       frame.placed ? nullptr : frame.payload.data(), frame.length);
            spare = std::move(frame_);
        }
    }

    std::unique_ptr<PartialFrame> frame_;
};

} // namespace weft::ud
