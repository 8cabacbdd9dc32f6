// SPDX-License-Identifier: BSD-3-Clause
// A queue of jobs, under the lock of hold_forks(), and the thread that empties it.
#include "plugins/verbs/background.hpp"

#include "plugins/verbs/fork.hpp"
#include "support/quiet_thread.hpp"

#include <list>
#include <new>

namespace weft::verbs {
namespace {

struct Jobs {
    unsigned generation = fork_generation();
    std::list<std::function<void()>> waiting; ///< The first is running.
    std::thread thread;
};

/// A forked child abandons its parent's. It allocates nothing, as destructors ask for it.
Jobs &jobs() {
    alignas(Jobs) static std::byte storage[sizeof(Jobs)];
    static Jobs *current = nullptr;
    if (current == nullptr || current->generation != fork_generation()) {
        current = new (storage) Jobs;
    }
    return *current;
}

void work_off(Jobs &queue) {
    auto lock = hold_forks();
    while (!queue.waiting.empty()) {
        std::function<void()> job = std::move(queue.waiting.front());
        lock.unlock();
        std::exchange(job, nullptr)();
        lock.lock();
        queue.waiting.pop_front();
    }
}

/// The thread must not outlive its code.
struct FinishAtExit {
    ~FinishAtExit() { finish_jobs(); }
};

} // namespace

void queue_job(std::function<void()> job) {
    static const FinishAtExit finisher;
    std::list<std::function<void()>> entry;
    entry.push_back(std::move(job));
    const auto lock = hold_forks();
    Jobs &queue = jobs();
    if (queue.waiting.empty()) {
        finish_jobs(); // The last thread has left the lock for good.
        queue.thread = start_quiet_thread([&queue] { work_off(queue); });
    }
    queue.waiting.splice(queue.waiting.end(), entry);
}

void finish_jobs() noexcept {
    std::thread thread;
    {
        const auto lock = hold_forks();
        thread = std::move(jobs().thread);
    }
    if (thread.joinable()) {
        thread.join();
    }
}

std::size_t background_backlog() {
    const auto lock = hold_forks();
    return jobs().waiting.size();
}

} // namespace weft::verbs
