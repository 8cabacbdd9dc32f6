// SPDX-License-Identifier: BSD-3-Clause
// Connects the workers of a team, and starts and joins their threads.
#include "tools/perf/team.hpp"

#include <thread>
#include <vector>

namespace weft::perf {

Team::Team(const Role &first) : start_line_(static_cast<std::ptrdiff_t>(first.plan.threads)) {
    const std::uint64_t flags = first.plan.thread_safe ? WEFT_WORKER_THREAD_SAFE : 0;
    while (sessions_.size() < first.plan.threads) {
        Session &session = sessions_.emplace_back(first.session, flags);
        first.session.send(Tag::address, session.address());
        session.connect(first.session.receive(Tag::address));
    }
}

void Team::run(const Work &work) {
    const auto run_member = [&](std::size_t member) {
        try {
            work(sessions_[member], member);
        } catch (const std::exception &) {
            drop_out(std::current_exception());
        }
    };
    std::vector<std::thread> threads;
    threads.reserve(sessions_.size());
    for (std::size_t member = 0; member < sessions_.size(); ++member) {
        try {
            threads.emplace_back(run_member, member);
        } catch (const std::exception &error) {
            drop_out(std::current_exception());
            sessions_[member].abort(error.what());
        }
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    if (failure_) {
        std::rethrow_exception(failure_);
    }
}

void Team::drop_out(std::exception_ptr failure) {
    if (!failed_.exchange(true)) {
        failure_ = std::move(failure);
    }
    start_line_.arrive_and_drop();
}

} // namespace weft::perf
