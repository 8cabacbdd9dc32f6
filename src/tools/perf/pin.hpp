// SPDX-License-Identifier: BSD-3-Clause
// --cpus: keeps a thread on one CPU.
#pragma once

#include "support/error.hpp"

#include <fmt/format.h>
#include <sched.h>

namespace weft::perf {

/// `thread` is the id of a process, for its first thread, or 0 for the caller.
inline void pin(pid_t thread, unsigned cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(thread, sizeof set, &set) != 0) {
        throw Error(WEFT_ERR_SETTING, fmt::format("--cpus: CPU {} is not available", cpu));
    }
}

} // namespace weft::perf
