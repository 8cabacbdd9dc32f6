// SPDX-License-Identifier: BSD-3-Clause
// What every part of one worker shares: memory, timers, deferred work and the line of callbacks.
#pragma once

#include "core/base/config.hpp"
#include "core/base/log.hpp"
#include "core/base/pool.hpp"
#include "core/base/timers.hpp"
#include "support/list.hpp"

#include <cstdint>
#include <vector>

namespace weft {

/// Something to tell the application. It waits in line until the worker's state is consistent.
class Notice : public Hook<> {
public:
    /// May run the application's code, which may destroy anything.
    virtual void deliver() noexcept = 0;

protected:
    Notice() = default;
    ~Notice() = default;
};

/// A notice that is part of a larger object.
class ActionNotice final : public Notice {
public:
    explicit ActionNotice(Action action) : action_(action) {}
    void deliver() noexcept override { Action{action_}(); }

private:
    Action action_;
};

/// Work for the end of the current or next progress, outside any plugin's call.
class Task : public Hook<> {
public:
    explicit Task(Action action) : action_(action) {}
    void run() const { Action{action_}(); }

private:
    Action action_;
};

class Engine {
public:
    Engine(const Config &settings, const Log &logger) : config(settings), log(logger) {}

    void announce(Notice &notice) {
        notices.push_back(notice);
        ++activity;
    }

    /// Whether the application may be called right now without overtaking anything.
    [[nodiscard]] bool can_call_now() const { return may_call && notices.empty(); }

    /// Bounded, because a callback can post an operation that completes at once, without end.
    [[gnu::noinline]] unsigned deliver_notices() {
        constexpr unsigned batch = 4096;
        unsigned count = 0;
        for (; !notices.empty() && may_call && count < batch; ++count) {
            notices.pop_front()->deliver();
        }
        return count;
    }

    void schedule(Task &task) { tasks.include(task); }

    /// Runs the tasks that are waiting now; those that they schedule wait for the next turn.
    unsigned run_tasks() {
        List<Task> batch;
        while (Task *task = tasks.pop_front()) {
            batch.push_back(*task);
        }
        unsigned count = 0;
        for (; !batch.empty(); ++count) {
            batch.pop_front()->run();
        }
        return count;
    }

    /// Room to pack one frame's payload, until the next call.
    std::byte *scratch(std::size_t size) {
        if (scratch_.size() < size) {
            scratch_.resize(size);
        }
        return scratch_.data();
    }

    bool progressing = false;
    bool past_ports = false; ///< This progress has polled its ports, and will not again.
    bool may_call = true;    ///< False on the progress thread.
    bool destroyed = false;
    /// Changes whenever something happens that a sleeping thread may be waiting for.
    std::uint64_t activity = 0;
    /// The application's handles into this worker, which keep its memory after it is destroyed.
    std::size_t handles = 0;
    List<Notice> notices;
    List<Task> tasks;
    Pool pool;
    Timers timers;
    const Config &config;
    const Log &log;

private:
    std::vector<std::byte> scratch_;
};

} // namespace weft
