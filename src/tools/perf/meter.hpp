// SPDX-License-Identifier: BSD-3-Clause
// Times one phase of a run: the whole by the steady clock, and its laps by a cheap counter.
#pragma once

#include "tools/perf/histogram.hpp"
#include "tools/perf/session.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace weft::perf {

/// A counter of constant but unknown rate that takes a few cycles to read.
inline std::uint64_t read_ticks() {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    std::uint64_t ticks = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
#endif
}

class Meter {
public:
    using Clock = std::chrono::steady_clock;
    using Microseconds = std::chrono::duration<double, std::micro>;

    struct Phase {
        std::string_view name;
        std::uint64_t iterations;
        std::uint64_t lap_length; ///< In iterations; at most all of them.
        bool show_progress;
        const std::atomic<bool> *abandoned; ///< If there is one, it ends the phase with an Error.
    };

    Meter(Session &session, const Phase &phase) : session_(session), phase_(phase) {}

    [[nodiscard]] const Phase &phase() const { return phase_; }

    void start();

    /// Ends one lap and begins the next.
    void lap() {
        // A move to a CPU whose counter lags must not count as an eternity.
        const std::uint64_t now = std::max(read_ticks(), lap_began_);
        laps_.add(now - lap_began_);
        lap_began_ = now;
        ++lap_count_;
        if (now >= checkpoint_due_) [[unlikely]] {
            checkpoint();
        }
    }

    void stop();

    [[nodiscard]] Clock::time_point started() const { return started_.time; }
    [[nodiscard]] Clock::time_point stopped() const { return stopped_.time; }

    /// The time of one iteration, once stopped.
    [[nodiscard]] Microseconds quantile(double fraction) const;

private:
    struct Instant {
        Clock::time_point time;
        std::uint64_t ticks = 0;
    };

    [[gnu::cold]] void checkpoint();

    Session &session_;
    Phase phase_;
    Histogram laps_;
    std::uint64_t lap_began_ = 0;
    std::uint64_t lap_count_ = 0;
    std::uint64_t checkpoint_due_ = 0;
    Clock::time_point progress_due_;
    Instant started_;
    Instant stopped_;
};

} // namespace weft::perf
