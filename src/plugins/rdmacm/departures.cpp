// SPDX-License-Identifier: BSD-3-Clause
// Lets each departing connection go as soon as that loses nothing and does not block.
#include "plugins/rdmacm/departures.hpp"

#include "support/quiet_thread.hpp"

#include <poll.h>
#include <sys/timerfd.h>

namespace weft::rdmacm {
namespace {

/// Long enough for a retransmission.
constexpr std::chrono::seconds longest_farewell{2};
constexpr int sweep_interval_ms = 20;

/// Destroys it on a thread that takes no signals; without a thread, here.
template <class Object> void destroy_aside(Object object) noexcept {
    with_reason(nullptr, [&] { start_quiet_thread([doomed = std::move(object)] {}).detach(); });
}

} // namespace

Departures::Departures()
    : timer_(Fd::open("timerfd_create",
                      [] { return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC); })) {
}

Departures::~Departures() {
    for (const Departure &each : waiting_) {
        while (each.is_sending()) {
            pollfd completions{each.connection->completion_fd(), POLLIN, 0};
            ::poll(&completions, 1, sweep_interval_ms);
        }
    }
    waiting_.remove_if([](const Departure &each) {
        return each.connection->is_inherited() || !each.connection->is_undecided();
    });
    if (!waiting_.empty()) {
        destroy_aside(std::move(waiting_));
    }
}

bool Departures::Departure::is_sending() const {
    if (connection->is_inherited() || (!connection->is_sending() && !connection->is_undecided())) {
        return false;
    }
    connection->advance();
    while (std::chrono::steady_clock::now() < deadline && connection->receive()) {
    }
    return connection->is_sending() && std::chrono::steady_clock::now() < deadline;
}

void Departures::add(std::unique_ptr<Connection> connection) noexcept {
    connection->log_to(nullptr);
    Departure departure{std::move(connection), std::chrono::steady_clock::now() + longest_farewell};
    if (departure.connection->is_inherited() ||
        (!departure.is_sending() && !departure.connection->is_undecided())) {
        return;
    }
    const std::lock_guard lock(mutex_);
    with_reason(nullptr, [&] { waiting_.push_back(std::move(departure)); });
    if (waiting_.size() == 1) {
        set_timer();
    }
}

void Departures::sweep() noexcept {
    const std::lock_guard lock(mutex_);
    waiting_.remove_if([](const Departure &each) {
        return !each.is_sending() && !each.connection->is_undecided();
    });
    set_timer();
}

/// Setting the timer also silences it.
void Departures::set_timer() noexcept {
    const itimerspec when{{}, {0, waiting_.empty() ? 0 : sweep_interval_ms * 1'000'000L}};
    timerfd_settime(timer_.get(), 0, &when, nullptr);
}

} // namespace weft::rdmacm
