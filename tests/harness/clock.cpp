// SPDX-License-Identifier: BSD-3-Clause
// Takes the place of the C library's clock_gettime().
#include "harness/clock.hpp"

#include <weft/weft.h>

#include <atomic>
#include <ctime>
#include <sys/syscall.h>
#include <unistd.h>

namespace weft::test {
namespace {

using namespace std::chrono_literals;

std::atomic<std::int64_t> skipped_ns{0};
std::atomic<bool> stands_still{false};

std::chrono::nanoseconds system_time(clockid_t clock) {
    timespec now{};
    syscall(SYS_clock_gettime, clock, &now);
    return now.tv_sec * 1s + now.tv_nsec * 1ns;
}

} // namespace

TestClock::TestClock(Pace pace) {
    stands_still = pace == Pace::frozen;
}

TestClock::~TestClock() {
    stands_still = false;
    skipped_ns = 0;
}

void TestClock::skip(std::chrono::nanoseconds time) {
    skipped_ns += time.count();
}

std::chrono::nanoseconds TestClock::real_time() {
    return system_time(CLOCK_MONOTONIC);
}

extern "C" WEFT_API int clock_gettime(clockid_t clock, timespec *result) noexcept {
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE) {
        return static_cast<int>(syscall(SYS_clock_gettime, clock, result));
    }
    const auto time = (stands_still ? 1h : system_time(clock)) + skipped_ns.load() * 1ns;
    *result = {time / 1s, (time % 1s).count()};
    return 0;
}

} // namespace weft::test
