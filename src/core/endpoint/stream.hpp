// SPDX-License-Identifier: BSD-3-Clause
// An endpoint's two ordered streams of frames: their counts, and their move from link to link.
//
// Moving to a better link and failing over are the same step. The sender says SWITCH on the new
// link, with a new epoch and the first frame that is unacknowledged, and sends again from there.
// The receiver ignores older epochs and skips what it has delivered.
#pragma once

#include "core/endpoint/replay_log.hpp"
#include "core/memory/buffer.hpp"

namespace weft {

class Outbound;

class OrderedStream {
public:
    /// A number of frames.
    using Position = std::uint64_t;

    /// `pump` makes the endpoint send what is due.
    OrderedStream(Engine &engine, Action pump) : engine_(engine), pump_(pump) {}

    /// The link that this side sends on; null while there is none.
    [[nodiscard]] Link *link() const { return link_; }

    /// The link that it sends on or is about to.
    [[nodiscard]] Link *chosen_link() const { return next_ != nullptr ? next_ : link_; }
    [[nodiscard]] std::uint32_t epoch() const { return epoch_; }

    /// Whether frames may be emitted now.
    [[nodiscard]] bool flowing() const { return writable() && !paused_ && !replaying(); }

    /// Sends one ordered frame while flowing() and not copying(). Returns false if the link is
    /// full.
    [[gnu::always_inline]] bool emit_uncopied(Bytes header, std::span<const iovec> payload,
                                              std::size_t length) {
        if (link_->send(header, payload, length) == WEFT_ERR_BUSY) [[unlikely]] {
            return false;
        }
        ++sent_;
        return true;
    }

    /// Sends one ordered frame while flowing(). Returns false if there is no room for it now.
    template <class Header> bool emit(const Header &header, const Pieces &payload = Pieces()) {
        const Bytes bytes = bytes_at(&header, sizeof header);
        return copying_ ? emit_copied(bytes, payload)
                        : emit_uncopied(bytes, payload.items(), payload.length());
    }

    /// The same, for a frame whose one piece the device takes from a buffer of `owner`'s.
    bool emit_lent(Bytes header, const Pieces &payload, const weft_registration_t &registration,
                   Outbound &owner);

    /// After frames that only the peer waits for. A link that gathers frames sends them as its poll
    /// ends, but elsewhere nothing would make the application poll again.
    void hurry() {
        if (link_ != nullptr && (!engine_.progressing || engine_.past_ports)) {
            link_->push();
        }
    }

    void count_frame() { ++received_; }
    /// Whether an ordered frame on a link that does not feed the endpoint may be passed over.
    bool skip_frame(Link &link);

    [[nodiscard]] Position sent() const { return sent_; }
    [[nodiscard]] Position received() const { return received_; }
    [[nodiscard]] bool acknowledged(Position position) const { return acked_ >= position; }

    /// Makes the peer acknowledge all that has been sent.
    void ask() { ask_due_ = ask_due_ || asked_ != sent_; }
    /// The same, even if it has been asked before.
    void ask_again() { ask_due_ = true; }
    void acknowledge() { ack_due_ = true; }

    /// Sends the ACK and ASK that are due, with these credits. Returns false if the link is full.
    template <class Granted, class Wanted> bool send_due(Granted granted, Wanted wanted) {
        if (ack_due_ && send_counts(wire::Type::ack, received_, granted())) {
            ack_due_ = false;
            hurry();
        }
        // An ASK must follow the frames that it asks about.
        if (ask_due_ && !replaying() && send_counts(wire::Type::ask, sent_, wanted())) {
            ask_due_ = false;
            asked_ = sent_;
        }
        return !anything_due();
    }
    [[nodiscard]] bool anything_due() const { return ack_due_ || (ask_due_ && !replaying()); }

    /// Whether to keep copies of frames on any link that could be lost.
    void set_redundant(bool redundant);
    [[nodiscard]] bool copying() const { return copying_; }
    [[nodiscard]] std::size_t copied_bytes() const { return log_ ? log_->bytes() : 0; }
    /// Whether it could go on over another link without the present one.
    [[nodiscard]] bool can_replay() const;
    /// Sends again what the old link may have lost. Returns whether that is done.
    bool replay(std::uint64_t &resent) { return !replaying() || resume_replay(resent); }

    /// Moves the outgoing stream to `link`, as soon as that can lose nothing.
    void move_to(Link &link);
    void on_ack(Position position);
    void on_switch(Link &link, const wire::Count &frame);
    void forget(const Link &link);
    /// The endpoint has ended.
    void drop_copies() { log_.reset(); }

private:
    [[nodiscard]] bool writable() const { return link_ != nullptr && !link_->control_waiting(); }
    [[nodiscard]] bool replaying() const { return log_ && log_->replaying(); }
    bool emit_copied(Bytes header, const Pieces &payload);
    bool has_room_for_copy(std::size_t length);
    void keep_copy(Bytes header, const Pieces &payload);
    bool resume_replay(std::uint64_t &resent);
    bool send_counts(wire::Type type, Position position, const wire::Credits &credit);
    bool try_move();
    void remind() noexcept;

    Link *link_ = nullptr;
    Position sent_ = 0;
    Position received_ = 0;
    Position acked_ = 0;
    Position asked_ = 0;
    Position to_skip_ = 0;
    Link *next_ = nullptr;
    Link *incoming_ = nullptr;
    std::unique_ptr<ReplayLog> log_;
    std::uint32_t epoch_ = 0;
    std::uint32_t incoming_epoch_ = 0;
    bool redundant_ = false;
    bool copying_ = false;
    bool paused_ = false;
    bool ack_due_ = false;
    bool ask_due_ = false;
    Engine &engine_;
    Action pump_;
};

} // namespace weft
