// SPDX-License-Identifier: BSD-3-Clause
// Decides which sockets each poll looks at.
#include "plugins/tcp/port.hpp"

namespace weft::tcp {
namespace {

/// With more than this many, one epoll_wait is cheaper than a read of each.
constexpr std::size_t max_hot = 2;

// The turns between two calls of epoll_wait when no event is expected.
constexpr std::uint64_t epoll_gap_while_hot = 32;
constexpr std::uint64_t epoll_gap_while_idle = 1024;

} // namespace

[[gnu::always_inline]] inline unsigned Port::read_hot() {
    unsigned done = 0;
    for (Link &link : hot_) {
        if (link.receive()) {
            ++done;
        } else if (!is_recent(link.last_read())) {
            cool(link);
        }
    }
    return done;
}

[[gnu::always_inline]] inline bool Port::epoll_is_due() const {
    if (waiters_ != 0 || turn_ < events_expected_until_) {
        return true;
    }
    if (hot_.empty()) {
        return turn_ - last_epoll_ >= epoll_gap_while_idle;
    }
    return turn_ - last_epoll_ >= epoll_gap_while_hot &&
           static_cast<std::size_t>(links_) > hot_.count();
}

unsigned Port::poll_sockets(unsigned flags) noexcept {
    const bool thorough = std::exchange(armed_, false) || (flags & WEFT_POLL_THOROUGH) != 0;
    ++turn_;
    unsigned done = unsettled_.empty() ? 0 : settle();
    done += read_hot();
    if (thorough || epoll_is_due()) {
        last_epoll_ = turn_;
        // Only a log line can throw, and whatever it interrupts is still ready next time.
        with_reason(nullptr, [&] { done += poller_.dispatch(); });
        discarded_.clear();
    }
    done += unsettled_.empty() ? 0 : settle();
    ++turn_;
    return done;
}

/// Visits each link once. Those that its callbacks unsettle again wait for the next call.
unsigned Port::settle() {
    unsigned done = 0;
    for (const Link *last = unsettled_.last(); last != nullptr; ++done) {
        Link *link = unsettled_.pop_front();
        link->settle();
        if (link == last) {
            last = nullptr;
        }
    }
    return done;
}

/// A hot socket leaves the epoll set, which spares each arriving packet the work of waking it.
void Port::heat(Link &link) {
    if (!hot_.contains(link) && hot_.count() < max_hot) {
        hot_.push_back(link);
        link.rewatch();
        events_expected_until_ = 0;
    }
}

void Port::cool(Link &link) {
    hot_.remove(link);
    link.rewatch();
}

weft_status_t Port::arm() noexcept {
    armed_ = true;
    armed_at_ = turn_++;
    for (Link &link : hot_) {
        cool(link);
    }
    for (Link &link : unsettled_) {
        if (link.flush_quietly()) {
            unsettled_.remove(link);
        }
    }
    return unsettled_.empty() ? WEFT_OK : WEFT_ERR_BUSY;
}

} // namespace weft::tcp
