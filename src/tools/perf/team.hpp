// SPDX-License-Identifier: BSD-3-Clause
// --threads and --thread-safe: further workers of the same context, each on a thread of its own.
#pragma once

#include "tools/perf/channel.hpp"

#include <atomic>
#include <barrier>
#include <deque>
#include <exception>
#include <functional>

namespace weft::perf {

class Team {
public:
    using Work = std::function<void(Session &session, std::size_t member)>;

    /// Makes the plan's workers, and connects them through `first`. The peer must do the same.
    explicit Team(const Role &first);

    /// Runs `work` for each session on a thread of its own.
    /// `work` must end its session. When all have returned, throws the first failure.
    void run(const Work &work);

    /// Waits for every member that has not failed to get as far.
    void line_up() { start_line_.arrive_and_wait(); }

    /// Whether a member has failed, so that the others should give up.
    [[nodiscard]] const std::atomic<bool> &failed() const { return failed_; }

private:
    void drop_out(std::exception_ptr failure);

    std::deque<Session> sessions_;
    std::barrier<> start_line_;
    std::atomic<bool> failed_ = false;
    std::exception_ptr failure_; ///< Written by whichever member sets `failed_`.
};

} // namespace weft::perf
