// SPDX-License-Identifier: BSD-3-Clause
// An epoll set, the descriptors that it watches, and a timer that is one of them.
#pragma once

#include "support/fd.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <sys/epoll.h>
#include <sys/timerfd.h>

namespace weft {

/// Level-triggered. It must outlive its sources.
class Poller {
public:
    Poller() : fd_(Fd::open("epoll_create", [] { return epoll_create1(EPOLL_CLOEXEC); })) {}

    [[nodiscard]] int fd() const { return fd_.get(); }

    /// Calls a bounded number of ready sources without blocking, and returns how many. None of them
    /// may destroy a source meanwhile.
    unsigned dispatch() const;

private:
    Fd fd_;
};

/// A descriptor, and what to do when it is ready.
class EventSource {
public:
    explicit EventSource(const Poller &poller, Fd fd = {}) : poller_(poller), fd_(std::move(fd)) {}
    EventSource(const EventSource &) = delete;
    EventSource &operator=(const EventSource &) = delete;
    // Closing is not enough to leave the set: a process being spawned may hold a copy.
    virtual ~EventSource() { unwatch(); }

    virtual void ready(std::uint32_t events) = 0;

    [[nodiscard]] int fd() const { return fd_.get(); }

    /// With no events the descriptor leaves the set, so that not even a hang-up is reported.
    void watch(std::uint32_t events) {
        if (events == 0) {
            unwatch();
        } else if (events != events_) {
            epoll_event event{events, {this}};
            const int operation = events_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
            if (epoll_ctl(poller_.fd(), operation, fd(), &event) != 0) {
                throw_errno("epoll_ctl");
            }
            events_ = events;
        }
    }

    void unwatch() noexcept {
        if (std::exchange(events_, 0) != 0) {
            epoll_ctl(poller_.fd(), EPOLL_CTL_DEL, fd(), nullptr);
        }
    }

    void close() noexcept {
        unwatch();
        fd_.reset();
    }

    Fd release() noexcept {
        unwatch();
        return std::move(fd_);
    }

private:
    const Poller &poller_;
    Fd fd_;
    std::uint32_t events_ = 0;
};

inline unsigned Poller::dispatch() const {
    constexpr int most = 64;
    std::array<epoll_event, most> events;
    const int count = epoll_wait(fd(), events.data(), most, 0);
    unsigned done = 0;
    for (; static_cast<int>(done) < count; ++done) {
        static_cast<EventSource *>(events[done].data.ptr)->ready(events[done].events);
    }
    return done;
}

/// Makes its poller ready once, after a delay.
class Alarm final : public EventSource {
public:
    explicit Alarm(const Poller &poller, std::function<void()> action = {})
        : EventSource(poller, Fd::open("timerfd_create", create)), action_(std::move(action)) {
        watch(EPOLLIN);
    }

    /// Replaces any earlier delay. Zero cancels it.
    void set(std::chrono::milliseconds delay) {
        const itimerspec when{{}, {delay.count() / 1000, delay.count() % 1000 * 1'000'000}};
        timerfd_settime(fd(), 0, &when, nullptr);
    }

private:
    static int create() { return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC); }

    void ready(std::uint32_t /*events*/) override {
        std::uint64_t expiries = 0;
        if (read(fd(), &expiries, sizeof expiries) > 0 && action_) {
            action_();
        }
    }

    std::function<void()> action_;
};

} // namespace weft
