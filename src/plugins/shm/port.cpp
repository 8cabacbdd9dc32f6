// SPDX-License-Identifier: BSD-3-Clause
// Moves links between polling and the doorbell, and looks after those that are unfinished.
#include "plugins/shm/port.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <thread>

namespace weft::shm {
namespace {

using namespace std::chrono_literals;

/// A dialer greets as soon as it connects, so few accepted sockets are ever silent, or for long.
constexpr std::size_t max_silent = 256;
constexpr auto silence_limit = 10s;
constexpr auto silence_check = 1s;
constexpr auto retry_delay = 2ms;

/// Far longer than any processor holds back a store.
constexpr auto store_drain_time = 10ms;

bool membarrier(int command) {
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

} // namespace

Port::Port(const weft_host_t &host, const Settings &settings)
    : weft_port_t{}, doorbell_file_(Doorbell::create_file()), doorbell_(doorbell_file_),
      host_(host),
      settings_(settings), address_{format_version, HostIdentity::current(), random_id()},
      acceptor_(poller_, host, "shm", [this](Fd socket) { accept(std::move(socket)); }),
      alarm_(poller_), shrink_alarm_(poller_, [this] { shrink_swollen(); }),
      has_membarrier_(membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED)) {
    acceptor_.add(listen_at(address_));
    address = &address_;
    address_length = sizeof address_;
    fd = poller_.fd();
}

Port::~Port() {
    while (const Link *link = unfinished_.pop_front()) {
        delete link;
    }
}

Link *Port::connect(Bytes peer) {
    auto *link = new Link(*this, Address::parse(peer));
    if (link->state() == Link::State::dialing) {
        retry_later(*link);
    }
    return link;
}

void Port::retry_later(Link &link) {
    if (!unfinished_.contains(link)) {
        unfinished_.push_back(link);
        set_alarm(retry_delay);
    }
}

void Port::accept(Fd socket) {
    unfinished_.push_back(*new Link(*this, std::move(socket)));
}

unsigned Port::assign_button(Link &link) {
    const unsigned button = next_button_;
    if (button == buttons_.size()) {
        buttons_.emplace_back();
    }
    buttons_[button].push_back(link);
    next_button_ = (button + 1) % Doorbell::buttons;
    return button;
}

void Port::activate(Link &link) {
    if (link.state() == Link::State::up) {
        polled_.include(link);
    }
}

void Port::discard(Link &link) {
    polled_.remove(link);
    unfinished_.include(link);
}

void Port::report_denied_read(int code) noexcept {
    if (!std::exchange(reported_denied_read_, true)) {
        with_reason(nullptr, [&] {
            log_to(host_, WEFT_LOG_INFO,
                   describe_errno("shm: cross-memory attach is denied: process_vm_readv", code) +
                       "; copying through shared memory instead (see kernel.yama.ptrace_scope "
                       "and the seccomp profile)");
        });
    }
}

unsigned Port::poll_fully(unsigned flags) noexcept {
    if (visits_left_ <= 0) {
        sweep();
    }
    const bool slept = answer_doorbell();
    unsigned done = poll_rings();
    if (slept || (flags & WEFT_POLL_THOROUGH) != 0) {
        for (Link &link : polled_) {
            link.audit();
        }
        // Only a log line can throw, and whatever it interrupts is still ready next time.
        with_reason(nullptr, [&] { done += poller_.dispatch(); });
        tend_unfinished();
    }
    return done;
}

bool Port::answer_doorbell() {
    return !doorbell_.silent() && doorbell_.answer([this](unsigned button) {
        if (button < buttons_.size()) {
            for (Link &link : buttons_[button]) {
                activate(link);
            }
        }
    });
}

weft_status_t Port::arm() noexcept {
    nap(polled_);
    // Falling asleep even with work to do makes the next poll a thorough one.
    return doorbell_.fall_asleep() && polled_.empty() ? WEFT_OK : WEFT_ERR_BUSY;
}

void Port::sweep() {
    visits_left_ = visits_per_sweep;
    List<Link, Polled> quiet;
    for (Link &link : polled_) {
        link.release_side();
        if (link.was_quiet()) {
            polled_.remove(link);
            quiet.push_back(link);
        }
    }
    nap(quiet);
    while (Link *link = quiet.pop_front()) {
        polled_.push_back(*link);
    }
}

/// Leaves in `links` those that have work after all. Either the peer sees the announcement and
/// rings, or the second look sees what the peer wrote.
void Port::nap(List<Link, Polled> &links) {
    bool unfenced = false;
    for (Link &link : links) {
        unfenced |= link.announce_nap();
    }
    full_fence();
    if (unfenced) {
        fence_producers();
    }
    for (Link &link : links) {
        if (!link.has_work()) {
            links.remove(link);
        }
    }
}

void Port::fence_producers() {
    if (has_membarrier_ && membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED)) {
        return;
    }
    // The call was forbidden after this port opened. Every ring goes back to fences for good, and
    // a frame that was sent without one shows up during this single wait.
    has_membarrier_ = false;
    for (const auto &button : buttons_) {
        for (Link &link : button) {
            if (link.unfenced()) {
                link.announce_nap();
            }
        }
    }
    full_fence();
    std::this_thread::sleep_for(store_drain_time);
}

void Port::watch_swollen(Link &link) {
    if (swollen_.empty()) {
        shrink_alarm_.set(settings_.shrink_after);
    }
    swollen_.push_back(link);
}

void Port::shrink_swollen() {
    for (Link &link : swollen_) {
        if (link.shrink_if_idle()) {
            swollen_.remove(link);
        }
    }
    if (!swollen_.empty()) {
        shrink_alarm_.set(settings_.shrink_after);
    }
}

void Port::set_alarm(std::chrono::milliseconds delay) {
    if (alarm_is_set_ || delay != 0ms) {
        alarm_.set(delay);
        alarm_is_set_ = delay != 0ms;
    }
}

void Port::tend_unfinished() {
    if (unfinished_.empty()) {
        set_alarm(0ms);
        return;
    }
    const auto now = Link::Clock::now();
    std::size_t silent = 0;
    bool held_up = false;
    // Newest first, so that those beyond the bound are the oldest.
    for (Link *next = unfinished_.last(); next != nullptr;) {
        Link *link = std::exchange(next, unfinished_.before(*next));
        if (link->is_held_up()) {
            link->retry();
            if (link->state() == Link::State::greeted) {
                unfinished_.remove(*link);
            }
            held_up = held_up || unfinished_.contains(*link);
        } else if (link->state() == Link::State::discarded || ++silent > max_silent ||
                   now - link->created() > silence_limit) {
            delete link;
        }
    }
    set_alarm(unfinished_.empty() ? 0ms : held_up ? retry_delay : silence_check);
}

} // namespace weft::shm
