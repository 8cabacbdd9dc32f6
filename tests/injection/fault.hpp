// SPDX-License-Identifier: BSD-3-Clause
// Makes the n-th call of one kind fail, and runs a story once for each n.
#pragma once

#include <cstddef>
#include <functional>

namespace weft::test {

/// Whether only the chosen call fails, or every later one of its kind too.
enum class Shortage { passing, lasting };

/// What the places that can fail share. Calls count on every thread of the process.
struct Fault {
    enum class Kind { none, allocation, system_call, verb };

    /// Counts a call, and says whether it is to fail.
    static bool strikes(Kind kind) noexcept;
    static bool has_struck() noexcept;
    /// Calls count only while they are armed.
    static void arm(bool armed) noexcept;
};

/// A run of calls that arms the fault, allocates nothing itself meanwhile, and returns why it went
/// wrong, or null.
using Story = const char *(*)();

struct Sweep {
    Fault::Kind kind;
    Shortage shortage = Shortage::passing;
    std::size_t stride = 1;
};

/// Tells the story until it ends before the fault, and checks each time that nothing is left over.
/// Returns how many calls were made to fail.
std::size_t sweep(Story story, const Sweep &how);

/// Runs `body` on a thread for which, with those that it starts, system call `number` is such a
/// place, and fails with `error`.
void with_failing_system_call(unsigned number, int error, const std::function<void()> &body);

} // namespace weft::test
