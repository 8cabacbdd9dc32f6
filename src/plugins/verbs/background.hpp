// SPDX-License-Identifier: BSD-3-Clause
// The thread that destroys verbs objects. It exists only while it has work.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>

namespace weft::verbs {

/// Has `job` run after all earlier ones. If this throws, it will not run.
void queue_job(std::function<void()> job);

/// Waits for all jobs. Unless there are none, the caller must not be under hold_forks().
void finish_jobs() noexcept;

/// Runs `job` after all earlier ones. If that cannot be arranged, it waits for them and runs it.
/// A template, because making a std::function is among what can fail.
template <class Job> void run_in_background(const Job &job) noexcept {
    try {
        queue_job(job);
    } catch (const std::exception &) {
        finish_jobs();
        job();
    }
}

/// The jobs that have not finished.
std::size_t background_backlog();

} // namespace weft::verbs
