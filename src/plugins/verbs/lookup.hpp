// SPDX-License-Identifier: BSD-3-Clause
// Makes an address handle on a thread of its own. On RoCE the kernel first asks for the next hop's
// hardware address, and waits a second for one that does not answer; no other link may wait too.
#pragma once

#include "plugins/verbs/objects.hpp"
#include "support/plugin_calls.hpp"
#include "support/quiet_thread.hpp"

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <sys/eventfd.h>

namespace weft::verbs {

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
    void start(const Factory &factory, int bell) noexcept {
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
    Ah take() { return std::move(made_); }
    [[nodiscard]] const char *reason() const { return reason_.text; }

private:
    static constexpr std::chrono::milliseconds second_delay{20};

    void ask(const Factory &factory, bool may_fail) noexcept {
        Ah made;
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

    void ask_again(const Factory &factory) noexcept {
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
    Ah made_;
    weft_reason_t reason_{};
    std::thread first_;
    std::thread second_;
};

/// A line of `Errand`s, which derive from Lookup. Only the first few have threads. It is for one
/// thread at a time, and destroying it waits for those that have started.
template <class Errand> class Lookups {
public:
    /// advance() is due whenever the eventfd `bell` has rung. Both arguments must outlive it.
    Lookups(const Factory &factory, int bell) : factory_(factory), bell_(bell) {}

    [[nodiscard]] bool empty() const { return line_.empty(); }
    /// Whether a further one would wait its turn.
    [[nodiscard]] bool is_full() const { return line_.size() >= most_running; }
    auto begin() { return line_.begin(); }
    auto end() { return line_.end(); }

    Errand &add(const ibv_ah_attr &to) {
        const bool waits = is_full();
        Errand &errand = line_.emplace_back(to);
        if (!waits) {
            errand.start(factory_, bell_);
        }
        return errand;
    }

    /// `settle(errand)` takes the result if it is done(), and returns whether one is still wanted.
    /// An errand stays where it is until then.
    template <class Settle> void advance(Settle settle) noexcept {
        std::size_t running = 0;
        for (auto each = line_.begin(); each != line_.end() && running < most_running;) {
            // Read first, because a lookup that has started is done before it is over.
            const bool over = each->is_over();
            if (!settle(*each) && over) {
                each = line_.erase(each);
            } else {
                each->start(factory_, bell_);
                ++each;
                ++running;
            }
        }
    }

private:
    static constexpr std::size_t most_running = 32;

    const Factory &factory_;
    const int bell_;
    std::list<Errand> line_; ///< Those that have started come first.
};

} // namespace weft::verbs
