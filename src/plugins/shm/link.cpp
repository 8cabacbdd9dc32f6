// SPDX-License-Identifier: BSD-3-Clause
// What a shm link does once it is up: carry frames, nap and wake, and end.
#include "plugins/shm/link.hpp"

#include "plugins/shm/port.hpp"

namespace weft::shm {
namespace {

/// The most frames that one poll takes from one ring.
constexpr unsigned batch = 64;

/// After this many frames without a nap, one membarrier costs less than the sender's fences.
constexpr std::uint64_t busy_frames = 64;

constexpr const char *corrupt_ring = "the peer corrupted the shared ring";

} // namespace

void Link::ready(std::uint32_t events) {
    switch (state_) {
    case State::greeted:
        finish_dialing();
        break;
    case State::accepting:
        finish_accepting();
        break;
    case State::answering: // A dialer that has greeted can only hang up.
        state_ = State::discarded;
        break;
    case State::up:
        // A byte only served to wake this process; the doorbell says what to do.
        if (char byte = 0; (events & (EPOLLHUP | EPOLLERR)) != 0 || recv(fd(), &byte, 1, 0) == 0) {
            hang_up();
        }
        break;
    case State::dialing:
    case State::discarded:
    case State::down:
        break;
    }
}

weft_status_t Link::send_long(Bytes header, Pieces payload) noexcept {
    if (out_.try_write(baton_, header, payload, total_length(payload))) {
        if (out_.is_swollen()) {
            port_.note_swollen(*this);
        }
        return out_.consumer_is_polling() ? WEFT_OK : alert_consumer();
    }
    blocked_ = true;
    port_.activate(*this);
    return WEFT_ERR_BUSY;
}

weft_status_t Link::alert_consumer() noexcept {
    if (out_.consumer_needs_doorbell()) {
        ring_doorbell();
    }
    return WEFT_OK;
}

void Link::ring_doorbell() {
    if (peer_doorbell_.ring(peer_button_)) {
        wake_peer();
    }
}

void Link::wake_peer() {
    // After any other failure, the peer has bytes to wake it already, or is gone.
    if (::send(fd(), "", 1, MSG_NOSIGNAL) < 0 && (errno == ENOMEM || errno == ENOBUFS)) {
        port_.retry_later(*this);
    }
}

weft_status_t Link::read(std::uint64_t address, Pieces to) noexcept {
    if ((flags & WEFT_LINK_READS) == 0) {
        return WEFT_ERR_UNSUPPORTED;
    }
    const int code = peer_memory_.read(address, to);
    if (code == 0) {
        return WEFT_OK;
    }
    if (code == EFAULT || code == ENOMEM) { // The next read may do better.
        return code == EFAULT ? WEFT_ERR_ACCESS : WEFT_ERR_NO_MEMORY;
    }
    flags &= ~std::uint64_t{WEFT_LINK_READS};
    read_minimum = SIZE_MAX;
    if (code == ESRCH) {
        return WEFT_ERR_ACCESS;
    }
    port_.report_denied_read(code);
    return WEFT_ERR_UNSUPPORTED;
}

[[gnu::always_inline]] inline bool Link::deliver(Slot &slot, Label label) {
    Frame frame;
    if (!in_.open(slot, label, frame)) [[unlikely]] {
        fail(WEFT_ERR_PROTOCOL, corrupt_ring);
        return false;
    }
    host_.frame(this, frame.header, frame.header_length, frame.payload, frame.length);
    in_.finish(frame, slot);
    if (in_.release_is_due()) [[unlikely]] {
        release();
    }
    return true;
}

[[gnu::always_inline]] inline bool Link::deliver_baton() {
    Slot copy;
    baton_.take(copy);
    in_.take_extra();
    return deliver(copy, copy.peek());
}

/// The frame is likely alone and about to be answered, so the ring is left to the next poll.
unsigned Link::answer_baton() {
    if (deliver_baton()) {
        waive_fences_if_busy();
    }
    return 1;
}

unsigned Link::work(Label label) {
    unsigned done = 0;
    // A frame that ends a wait is likely alone too. A look at the slot behind it can miss the
    // cache, so that is left to the next poll.
    const bool ends_a_wait = std::exchange(was_empty_, false);
    while (done < batch && in_.is_new(label) && !baton_.is_due(in_.position())) {
        if (!deliver(in_.take(), label)) {
            return 1;
        }
        ++done;
        if (ends_a_wait || (flags & WEFT_LINK_SATED) != 0) {
            break;
        }
        in_.read_ahead();
        label = in_.peek();
    }
    flags &= ~std::uint64_t{WEFT_LINK_SATED};
    return blocked_ && unblock() ? done + 1 : done;
}

void Link::release() {
    if (in_.release()) {
        ring_doorbell();
    }
    waive_fences_if_busy();
}

void Link::waive_fences_if_busy() {
    if (!in_.unfenced() && in_.frames_taken() - frames_at_nap_ >= busy_frames &&
        peer_has_membarrier_ && port_.has_membarrier()) {
        in_.waive_fences();
    }
}

bool Link::unblock() {
    if (out_.find_room()) {
        blocked_ = false;
        host_.writable(this);
        return true;
    }
    if (out_.corrupt()) {
        fail(WEFT_ERR_PROTOCOL, corrupt_ring);
        return true;
    }
    return false;
}

bool Link::shrink_if_idle() {
    out_.shrink_if_idle();
    return !out_.is_swollen();
}

void Link::release_side() {
    if (in_.holds_side()) {
        release();
    }
}

bool Link::was_quiet() {
    return std::exchange(frames_at_sweep_, in_.frames_taken()) == in_.frames_taken();
}

bool Link::announce_nap() {
    frames_at_nap_ = in_.frames_taken();
    release();
    const bool was_unfenced = in_.unfenced();
    in_.announce_nap();
    if (blocked_) {
        out_.announce_wait();
    }
    was_empty_ = false;
    return was_unfenced;
}

bool Link::has_work() {
    return in_.is_written(in_.peek()) || baton_.is_due(in_.position()) || baton_is_astray() ||
           (blocked_ && (out_.find_room() || out_.corrupt()));
}

void Link::audit() {
    const Label label = in_.peek();
    if ((in_.is_written(label) && !in_.is_new(label)) || baton_is_astray()) {
        fail(WEFT_ERR_PROTOCOL, corrupt_ring);
    }
}

void Link::hang_up() {
    // One lap and the baton hold all that the peer wrote before it left.
    for (std::uint64_t left = in_.slot_count() + 1; left != 0; --left) {
        const Label label = in_.peek();
        const bool by_baton = baton_.is_due(in_.position());
        if (!by_baton && !in_.is_new(label)) {
            break;
        }
        if (!(by_baton ? deliver_baton() : deliver(in_.take(), label))) {
            return;
        }
    }
    fail(WEFT_ERR_PEER_LOST, "the peer exited or closed the link");
}

void Link::fail(weft_status_t status, const char *reason) {
    state_ = State::down;
    close();
    Hook<Polled>::unlink();
    Hook<Unfinished>::unlink();
    Hook<Swollen>::unlink();
    host_.down(this, status, reason);
}

} // namespace weft::shm
