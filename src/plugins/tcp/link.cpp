// SPDX-License-Identifier: BSD-3-Clause
// Drives one connection from connecting to down.
#include "plugins/tcp/link.hpp"

#include "plugins/tcp/port.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

namespace weft::tcp {
namespace {

constexpr std::size_t best_eager_limit = 64 << 10;

/// The most reads from one socket in one poll.
constexpr unsigned max_reads = 4;

/// In frames.
constexpr unsigned long_burst = 16;

} // namespace

Link::Link(Port &port, Fd socket, State state, Ends ends)
    : weft_link_t{}, Watch(port.sampler(), socket.get()),
      EventSource(port.poller(), std::move(socket)), port_(port), host_(port.host()),
      output_(fd(), port.buffers()), input_(fd(), *this, host_, port.buffers(), port.read_area()),
      state_(state), ends_(std::move(ends)), remote_(ends_.remote.text()) {
    flags = ends_.is_local ? WEFT_LINK_LOCAL : 0;
    bandwidth = ends_.bandwidth;
    max_payload = max_frame_payload;
    eager_limit = best_eager_limit;
    read_minimum = SIZE_MAX;
    device = ends_.device.c_str();
    remote = remote_.c_str();
    watch(state == State::connecting ? EPOLLOUT : EPOLLIN);
    port_.count_link(+1);
}

Link::~Link() {
    if (state_ == State::up && fd() >= 0) { // A forked child has lost the descriptor.
        output_.flush();
        discard_input(fd());
    }
    port_.count_link(-1);
    port_.count_waiter(awaits_room_ ? -1 : 0);
}

weft_parked *Link::park() noexcept {
    if (state_ != State::up || !input_.between_frames()) {
        return nullptr;
    }
    return new (std::nothrow) weft_parked{release(), ends_.remote};
}

weft_status_t Link::send(Bytes header, Pieces payload) noexcept {
    if (state_ != State::up) [[unlikely]] {
        return WEFT_ERR_BUSY;
    }
    const bool burst = note_burst();
    const weft_status_t status = output_.send(header, payload, burst);
    if (status != WEFT_OK || output_.has_departed()) {
        refused_ |= status == WEFT_ERR_BUSY;
        port_.unsettle(*this);
    }
    if (!burst && !Hook<Hot>::linked()) {
        port_.expect_events();
    }
    note_send();
    return status;
}

/// Whether more frames are likely to follow this one before the next poll: it is not the first
/// since the last poll, or that poll alone parts it from a long burst.
bool Link::note_burst() {
    const std::uint64_t pause = port_.turn() - std::exchange(last_send_, port_.turn());
    if (pause == 0) {
        ++burst_;
        return true;
    }
    return std::exchange(burst_, 1) >= long_burst && pause <= Port::turns_per_poll;
}

void Link::ready(std::uint32_t events) {
    port_.expect_events();
    if (state_ == State::connecting) {
        finish_connecting();
        return;
    }
    if ((events & ~EPOLLIN) != 0 && output_.full()) {
        output_.flush();
        port_.unsettle(*this);
    }
    if ((events & ~EPOLLOUT) != 0 && receive() && state_ == State::up && is_busy()) {
        port_.heat(*this);
    }
}

void Link::finish_connecting() {
    if (const int code = dial_result(fd()); code != 0) {
        end(code);
        return;
    }
    // With nobody listening, a socket that was given the very port that it dials answers itself.
    if (ends_.local.text() == remote_) {
        end(ECONNREFUSED);
        return;
    }
    state_ = State::up;
    rewatch();
    host_.up(this);
}

/// Acts on a read, and reads again while there may be more.
void Link::receive_on(Input::Result result) {
    for (unsigned reads = 1; result == Input::Result::more && reads < max_reads; ++reads) {
        note_read();
        result = input_.receive();
    }
    if (result == Input::Result::ended) {
        end(input_.error());
    } else if (result == Input::Result::malformed) {
        fail(WEFT_ERR_PROTOCOL, "the peer sent bytes that are not a frame");
    } else if (result != Input::Result::nothing) {
        note_read();
    }
}

void Link::note_read() {
    streak_ = port_.is_recent(last_read_) ? std::min(streak_ + 1, busy_streak) : 0;
    last_read_ = port_.turn();
}

bool Link::flush_quietly() {
    if (!output_.full()) {
        output_.flush();
    }
    rewatch();
    return !output_.has_departed() && (!refused_ || output_.full()) && output_.error() == 0 &&
           watch_error_ == 0;
}

void Link::settle() {
    if (flush_quietly()) {
        return;
    }
    if (const int code = output_.error() != 0 ? output_.error() : watch_error_; code != 0) {
        // What the peer sent before the connection broke is still owed to the core.
        if (!receive()) {
            end(code);
        } else if (state_ == State::up) {
            port_.unsettle(*this);
        }
        return;
    }
    if (const std::size_t count = output_.take_departed(); count != 0) {
        host_.sent(this, count);
    }
    if (!output_.full() && std::exchange(refused_, false)) {
        host_.writable(this);
    }
}

void Link::rewatch() noexcept {
    const bool full = state_ == State::up && output_.full();
    port_.count_waiter(int{full} - int{std::exchange(awaits_room_, full)});
    const bool cold = state_ == State::up && !Hook<Hot>::linked();
    const std::uint32_t events = (cold ? EPOLLIN : 0U) | (full ? EPOLLOUT : 0U);
    if (with_reason(nullptr, [&] { watch(events); }) != WEFT_OK) {
        give_up(ENOMEM);
    }
}

void Link::give_up(int code) {
    watch_error_ = code;
    port_.unsettle(*this);
}

/// `code` is an errno value, or zero if the peer closed the connection.
void Link::end(int code) {
    weft_reason_t reason{"the peer exited or closed the connection"};
    const bool connecting = state_ == State::connecting;
    if (!connecting && is_silence(code)) {
        with_reason(&reason, [&] { throw Error(WEFT_ERR_TIMED_OUT, describe_silence(code)); });
        fail(WEFT_ERR_TIMED_OUT, reason.text);
        return;
    }
    if (code != 0) {
        with_reason(&reason,
                    [&] { throw_errno(connecting ? remote : "the connection broke", code); });
    }
    fail(connecting ? WEFT_ERR_UNREACHABLE : WEFT_ERR_PEER_LOST, reason.text);
}

void Link::fail(weft_status_t status, const char *reason) {
    state_ = State::down;
    rewatch();
    end_watch();
    close();
    Hook<Hot>::unlink();
    Hook<Unsettled>::unlink();
    if (const std::size_t count = output_.take_departed(); count != 0) {
        host_.sent(this, count);
    }
    host_.down(this, status, reason);
}

std::size_t Link::bytes_in_transit() const {
    int bytes = 0;
    return state_ == State::up && ioctl(fd(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

} // namespace weft::tcp
