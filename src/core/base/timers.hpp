// SPDX-License-Identifier: BSD-3-Clause
// Time, and actions that run at a set time.
#pragma once

#include "core/base/config.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

namespace weft {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;

inline Duration duration_of(std::uint64_t nanoseconds) {
    return Duration(std::min<std::uint64_t>(nanoseconds, Duration::max().count()));
}

/// `TimePoint::max()`, which means never, if the sum is out of range.
inline TimePoint time_after(Duration delay) {
    const TimePoint now = Clock::now();
    return delay < TimePoint::max() - now ? now + delay : TimePoint::max();
}

/// A member function bound to its object, without allocation.
class Action {
public:
    template <auto method, class T> static Action of(T *object) {
        return Action([](void *self) noexcept { (static_cast<T *>(self)->*method)(); }, object);
    }

    void operator()() const noexcept { function_(object_); }

private:
    using Function = void (*)(void *) noexcept;
    Action(Function function, void *object) : function_(function), object_(object) {}

    Function function_;
    void *object_;
};

class Timer;

/// A pairing heap that runs through the timers themselves, so that starting one cannot fail.
class Timers {
public:
    [[nodiscard]] TimePoint next() const;

    /// Runs the timers that are due, and returns how many.
    unsigned expire();

private:
    friend class Timer;

    void add(Timer &timer) noexcept;
    void remove(Timer &timer) noexcept;
    /// Joins two heaps, of which the first may be empty.
    static Timer *meld(Timer *one, Timer *other) noexcept;

    Timer *root_ = nullptr;
};

/// Stops when it is destroyed, which its own action may do.
class Timer {
public:
    Timer(Timers &timers, Action action) : timers_(timers), action_(action) {}
    Timer(const Timer &) = delete;
    Timer &operator=(const Timer &) = delete;
    ~Timer() { stop(); }

    [[nodiscard]] bool running() const { return owner_ != nullptr; }

    void start(Duration delay) noexcept {
        stop();
        if (due_ = time_after(delay); due_ != TimePoint::max()) {
            timers_.add(*this);
        }
    }

    void stop() noexcept {
        if (running()) {
            timers_.remove(*this);
        }
    }

private:
    friend class Timers;

    /// Makes `owner` point to `timer`, which may be null.
    static void hang(Timer *&owner, Timer *timer) {
        owner = timer;
        if (timer != nullptr) {
            timer->owner_ = &owner;
        }
    }

    Timers &timers_;
    Action action_;
    TimePoint due_;
    Timer **owner_ = nullptr; ///< What points to it while it runs.
    Timer *child_ = nullptr;
    Timer *sibling_ = nullptr;
};

inline TimePoint Timers::next() const {
    return root_ != nullptr ? root_->due_ : TimePoint::max();
}

inline Timer *Timers::meld(Timer *one, Timer *other) noexcept {
    if (one == nullptr) {
        return other;
    }
    if (other->due_ < one->due_) {
        std::swap(one, other);
    }
    Timer::hang(other->sibling_, one->child_);
    Timer::hang(one->child_, other);
    return one;
}

inline void Timers::add(Timer &timer) noexcept {
    Timer::hang(root_, meld(root_, &timer));
}

inline void Timers::remove(Timer &timer) noexcept {
    Timer::hang(*std::exchange(timer.owner_, nullptr), std::exchange(timer.sibling_, nullptr));
    // Its children are joined in pairs, and those from the last to the first.
    Timer *pairs = nullptr;
    for (Timer *rest = std::exchange(timer.child_, nullptr); rest != nullptr;) {
        Timer *pair = std::exchange(rest, std::exchange(rest->sibling_, nullptr));
        if (rest != nullptr) {
            pair = meld(pair, std::exchange(rest, std::exchange(rest->sibling_, nullptr)));
        }
        pair->sibling_ = std::exchange(pairs, pair);
    }
    Timer *joined = nullptr;
    while (pairs != nullptr) {
        joined = meld(joined, std::exchange(pairs, std::exchange(pairs->sibling_, nullptr)));
    }
    if (joined != nullptr) {
        add(*joined);
    }
}

inline unsigned Timers::expire() {
    if (root_ == nullptr) {
        return 0;
    }
    unsigned count = 0;
    for (const TimePoint now = Clock::now(); next() < now; ++count) {
        const Action action = root_->action_;
        root_->stop();
        action();
    }
    return count;
}

/// A duration for people: "250 ms", "60 s".
inline std::string describe(Duration duration) {
    using namespace std::chrono;
    if (duration % 1s == Duration::zero()) {
        return std::to_string(duration / 1s) + " s";
    }
    return duration >= 1ms ? std::to_string(duration / 1ms) + " ms"
                           : std::to_string(duration.count()) + " ns";
}

} // namespace weft
