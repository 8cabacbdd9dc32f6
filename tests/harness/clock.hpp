// SPDX-License-Identifier: BSD-3-Clause
// The monotonic clock of a program that links clock.cpp, which a test can put forward.
#pragma once

#include <chrono>

namespace weft::test {

/// While it lives, the clock that Weft reads is this object's. It must outlive the test's workers.
class TestClock {
public:
    enum class Pace { real, frozen };

    explicit TestClock(Pace pace);
    TestClock(const TestClock &) = delete;
    TestClock &operator=(const TestClock &) = delete;
    ~TestClock();

    static void skip(std::chrono::nanoseconds time);
    /// The system's, whatever has been skipped.
    static std::chrono::nanoseconds real_time();
};

} // namespace weft::test
