// SPDX-License-Identifier: BSD-3-Clause
// Sleeps on the descriptors of an object's workers, and on a bell for what other threads do.
#include "adapters/libfabric/endpoint.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

namespace weft::fi {
namespace {

using Clock = std::chrono::steady_clock;

/// An answer that is on its way comes sooner than a sleep would end.
constexpr std::chrono::microseconds spin_time(50);

Fd open_bell() {
    return Fd::open("eventfd", [] { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); });
}

void add_to(const Fd &set, int member) {
    epoll_event event{EPOLLIN, {}};
    if (epoll_ctl(set.get(), EPOLL_CTL_ADD, member, &event) != 0) {
        throw_errno("epoll_ctl");
    }
}

int milliseconds_until(Clock::time_point deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    return static_cast<int>(std::max<std::int64_t>(left.count(), 0));
}

} // namespace

bool Waitable::offers(fi_wait_obj kind) {
    return kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
           kind == FI_WAIT_YIELD;
}

void Waitable::attach(Endpoint &endpoint) {
    if (std::ranges::count(endpoints_, &endpoint) == 0) {
        endpoints_.reserve(endpoints_.size() + 1);
        if (descriptor_) {
            add_to(descriptor_, endpoint.descriptor());
        }
        endpoints_.push_back(&endpoint);
        notify();
    }
}

void Waitable::detach(Endpoint &endpoint) noexcept {
    // The worker's descriptor leaves `descriptor_` when it is closed.
    std::erase(endpoints_, &endpoint);
    notify();
}

bool Waitable::arm() {
    return std::ranges::all_of(endpoints_, [](const Endpoint *endpoint) {
        return weft_worker_arm(endpoint->worker()) == WEFT_OK;
    });
}

void Waitable::listen(const Bell &bell) {
    const std::lock_guard guard(bells_mutex_);
    eventfd_t count = 0;
    eventfd_read(bell.get(), &count);
    if (std::ranges::count(bells_, bell.get()) == 0) {
        bells_.push_back(bell.get());
    }
    listened_to_.store(true, std::memory_order_relaxed);
}

void Waitable::stop_listening(const Bell &bell) noexcept {
    const std::lock_guard guard(bells_mutex_);
    std::erase(bells_, bell.get());
    listened_to_.store(!bells_.empty(), std::memory_order_relaxed);
}

void Waitable::ring_bells() noexcept {
    const std::lock_guard guard(bells_mutex_);
    for (const int bell : bells_) {
        eventfd_write(bell, 1);
    }
    bells_.clear();
    listened_to_.store(false, std::memory_order_relaxed);
}

void Waitable::signal() noexcept {
    ++signals_;
    ring_bells();
}

void Waitable::wait(const std::function<bool()> &ready, int timeout_ms, Interrupted interrupted) {
    const Clock::time_point start = Clock::now();
    const Clock::time_point deadline = start + std::chrono::milliseconds(timeout_ms);
    Bell bell;
    std::vector<pollfd> watched;
    std::unique_lock lock(domain_);
    const std::uint64_t signals = signals_seen_;
    for (bool ends = false;; lock.lock()) {
        progress();
        if (ready() || ends) {
            return;
        }
        if (signals_ != signals) {
            signals_seen_ = signals_;
            return;
        }
        const Clock::time_point now = Clock::now();
        if (timeout_ms >= 0 && now >= deadline) {
            return;
        }
        if (now < start + spin_time || !arm()) {
            lock.unlock();
            continue;
        }
        if (!bell) {
            bell = open_bell();
        }
        watched.assign(1, {bell.get(), POLLIN, 0});
        for (const Endpoint *endpoint : endpoints_) {
            watched.push_back({endpoint->descriptor(), POLLIN, 0});
        }
        listen(bell);
        lock.unlock();
        if (signals_ == signals) {
            const int result = poll(watched.data(), watched.size(),
                                    timeout_ms < 0 ? -1 : milliseconds_until(deadline));
            ends = result < 0 && errno == EINTR && interrupted == Interrupted::ends;
        }
        stop_listening(bell);
    }
}

void Waitable::open_descriptor() {
    if (descriptor_) {
        return;
    }
    Fd set = Fd::open("epoll_create1", [] { return epoll_create1(EPOLL_CLOEXEC); });
    own_bell_ = open_bell();
    add_to(set, own_bell_.get());
    for (const Endpoint *endpoint : endpoints_) {
        add_to(set, endpoint->descriptor());
    }
    descriptor_ = std::move(set);
}

int Waitable::prepare_to_sleep(const std::function<bool()> &ready) {
    return domain_.enter([&] {
        if (!can_wait()) {
            return -FI_EINVAL;
        }
        open_descriptor();
        progress();
        if (ready() || !arm()) {
            return -FI_EAGAIN;
        }
        listen(own_bell_);
        const std::uint64_t signals = signals_;
        return std::exchange(signals_seen_, signals) != signals ? -FI_EAGAIN : 0;
    });
}

int Waitable::control(int command, void *argument) {
    return domain_.enter([&] {
        if (command == FI_GETWAITOBJ) {
            *static_cast<fi_wait_obj *>(argument) = can_wait() ? FI_WAIT_FD : FI_WAIT_NONE;
            return 0;
        }
        if (command != FI_GETWAIT || !can_wait()) {
            return command == FI_GETWAIT ? -FI_ENODATA : -FI_ENOSYS;
        }
        open_descriptor();
        *static_cast<int *>(argument) = descriptor_.get();
        return 0;
    });
}

} // namespace weft::fi
