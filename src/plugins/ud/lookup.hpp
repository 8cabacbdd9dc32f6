// SPDX-License-Identifier: BSD-3-Clause
// Makes an address handle on a thread of its own. On RoCE the kernel first asks for the next hop's
// hardware address, and waits a second for one that does not answer; no other link may wait too.
#pragma once

#include "plugins/verbs/objects.hpp"
#include "support/plugin_calls.hpp"
#include "support/quiet_thread.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <sys/eventfd.h>

namespace weft::ud {

/// Linux also waits out that second if the answer comes before it has begun to listen for one. So
/// a second thread asks again shortly, and finds the answer in the neighbour cache.
class Lookup {
public:
    explicit Lookup(const ibv_ah_attr &to) : to_(to) {}
    Lookup(const Lookup &) = delete;
    Lookup &operator=(const Lookup &) = delete;

    ~Lookup() {
        for (std::thread *thread : {&first_, &second_}) {
            if (thread->joinable()) {
                thread->join();
            }
        }
    }

    /// Does nothing the second time. `bell` is an eventfd, which is rung when done() or is_over()
    /// may have changed.
    void start(const verbs::Factory &factory, int bell) noexcept {
        if (std::exchange(started_, true)) {
            return;
        }
        const auto spawn = [&](std::thread &thread, auto body) {
            ++running_;
            const weft_status_t status = with_reason(&reason_, [&] {
                thread = start_quiet_thread([this, bell, body] {
                    body();
                    --running_;
                    eventfd_write(bell, 1);
                });
            });
            running_ -= status != WEFT_OK ? 1 : 0;
            return status == WEFT_OK;
        };
        const std::lock_guard lock(mutex_);
        if (spawn(first_, [this, &factory] { ask(factory, true); })) {
            spawn(second_, [this, &factory] { ask_again(factory); });
        } else {
            done_ = true;
            eventfd_write(bell, 1);
        }
    }

    [[nodiscard]] bool started() const { return started_; }
    [[nodiscard]] bool done() const { return done_; }
    /// Whether destroying it would not wait for the kernel.
    [[nodiscard]] bool is_over() const { return running_ == 0; }

    /// Once it is done: the handle, or none and a reason().
    verbs::Ah take() { return std::move(made_); }
    [[nodiscard]] const char *reason() const { return reason_.text; }

private:
    static constexpr std::chrono::milliseconds second_delay{20};

    void ask(const verbs::Factory &factory, bool may_fail) noexcept {
        verbs::Ah made;
        weft_reason_t reason{};
        with_reason(&reason, [&] { made = factory.ah(to_); });
        const std::lock_guard lock(mutex_);
        if (!done_ && (made || may_fail)) {
            made_ = std::move(made);
            reason_ = reason;
            done_ = true;
            finished_.notify_one();
        }
    }

    void ask_again(const verbs::Factory &factory) noexcept {
        std::unique_lock lock(mutex_);
        if (!finished_.wait_for(lock, second_delay, [this] { return done(); })) {
            lock.unlock();
            ask(factory, false);
        }
    }

    const ibv_ah_attr to_;
    bool started_ = false;
    std::atomic<bool> done_{false};
    std::atomic<unsigned> running_{0};
    std::mutex mutex_;
    std::condition_variable finished_;
    verbs::Ah made_;
    weft_reason_t reason_{};
    std::thread first_;
    std::thread second_;
};

} // namespace weft::ud
