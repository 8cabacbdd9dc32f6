// SPDX-License-Identifier: BSD-3-Clause
// The meter's work outside the timed loop: calibration, and reports of progress.
#include "tools/perf/meter.hpp"

#include <fmt/format.h>

namespace weft::perf {
namespace {

/// About a millisecond on x86-64, and a fraction of a second with the slowest Arm counters.
constexpr std::uint64_t checkpoint_ticks = std::uint64_t{1} << 22;
constexpr std::chrono::seconds progress_interval{1};

} // namespace

void Meter::start() {
    started_ = {Clock::now(), read_ticks()};
    lap_began_ = started_.ticks;
    checkpoint_due_ = started_.ticks + checkpoint_ticks;
    progress_due_ = started_.time + progress_interval;
}

void Meter::stop() {
    stopped_ = {Clock::now(), read_ticks()};
}

void Meter::checkpoint() {
    checkpoint_due_ = lap_began_ + checkpoint_ticks;
    // A loop over mapped memory never waits, and would not otherwise notice that the peer has died.
    session_.poll();
    if (phase_.abandoned != nullptr && *phase_.abandoned) {
        throw Error(WEFT_ERR_CANCELED, "another thread has failed");
    }
    if (!phase_.show_progress) {
        return;
    }
    if (const Clock::time_point now = Clock::now(); now >= progress_due_) {
        progress_due_ = now + progress_interval;
        const std::uint64_t done = lap_count_ * phase_.lap_length;
        fmt::print(stderr, "{}: {:3}% ({} of {} iterations)\n", phase_.name,
                   done * 100 / phase_.iterations, done, phase_.iterations);
    }
}

Meter::Microseconds Meter::quantile(double fraction) const {
    const std::uint64_t ticks = std::max<std::uint64_t>(stopped_.ticks - started_.ticks, 1);
    const auto tick = Microseconds(stopped_.time - started_.time) / static_cast<double>(ticks);
    return tick * laps_.quantile(fraction) / static_cast<double>(phase_.lap_length);
}

} // namespace weft::perf
