// SPDX-License-Identifier: BSD-3-Clause
// The work that an endpoint's links have handed to their devices, and whose it is.
//
// A link finishes its work in order. An operation that ends early waits until the device has let go
// of its buffer; one whose link is lost goes on by frames.
#pragma once

#include "core/endpoint/link.hpp"

#include <deque>

namespace weft {

class Outbound;

/// The work of one link.
struct WorkLog {
    struct Entry {
        Outbound *owner; ///< Null if nobody waits for it.
        weft_work_opcode_t opcode;
        std::uint32_t length; ///< Of the local memory that it touches.
        std::uint64_t writes; ///< The count below, once it was posted.
    };

    /// Whether a flush has covered every write.
    [[nodiscard]] bool visible() const { return flushed == writes; }

    std::deque<Entry> unfinished;
    std::uint64_t backlog = 0;  ///< The bytes of `unfinished`.
    std::uint64_t writes = 0;   ///< Posted so far.
    std::uint64_t flushing = 0; ///< How many of them lie before a flush,
    std::uint64_t flushed = 0;  ///< and are visible.
};

class DeviceWork {
public:
    explicit DeviceWork(Endpoint &endpoint) : endpoint_(endpoint) {}

    /// Whether the link may be given such work now.
    [[nodiscard]] bool takes(const Link &link, weft_work_opcode_t opcode) const;
    /// Returns false if the link is full.
    static bool post(Link &link, const weft_work_t &work, Outbound *owner);

    /// Whether a device has written something that no flush has covered.
    [[nodiscard]] bool unflushed() const;
    /// Sees to it that all that devices have written becomes visible. Returns whether it is. Even
    /// a frame on the same link must wait for that, as it may be replayed on another.
    bool flush();

    /// Whether changes to the peer's memory may still be on their way over the link.
    static bool changes_in_flight(const Link &link);

    void on_done(Link &link, std::uint64_t value);
    /// The link is about to be dropped.
    void lose(Link &link) noexcept;
    /// On return no device touches the operation's buffer.
    void recall(Outbound &owner) noexcept;

private:
    Endpoint &endpoint_;
};

} // namespace weft
