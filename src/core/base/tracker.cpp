// SPDX-License-Identifier: BSD-3-Clause
// The memory tracker: a fixed table of counters, which itself allocates nothing.
#include "core/base/tracker.hpp"

#include "core/base/log.hpp"
#include "core/base/usage.hpp"

#include <array>
#include <cstdio>
#include <cstring>
#include <mutex>

namespace weft {
namespace {

struct Tally {
    void add(std::int64_t change) {
        const std::int64_t now = bytes += change;
        blocks += change > 0 ? 1 : -1;
        std::int64_t highest = peak;
        while (now > highest && !peak.compare_exchange_weak(highest, now)) {
        }
    }

    std::array<char, WEFT_MEMORY_MAX_NAME + 1> name{};
    std::atomic<std::int64_t> bytes{0};
    std::atomic<std::int64_t> peak{0};
    std::atomic<std::int64_t> blocks{0};
};

/// The total, then each Purpose in order.
constexpr std::array own_purposes = {"total",         "requests",  "unexpected messages",
                                     "replay copies", "streams",   "regions",
                                     "cache",         "endpoints", "workers"};
static_assert(own_purposes.size() == static_cast<std::size_t>(Purpose::workers) + 2);

struct Tracker {
    /// Null if there is no such name.
    Tally *find(const char *name) {
        for (std::size_t i = 1, end = count; i < end; ++i) {
            if (std::strncmp(tallies[i].name.data(), name, WEFT_MEMORY_MAX_NAME) == 0) {
                return &tallies[i];
            }
        }
        return nullptr;
    }

    /// Under `naming`. Null if the table is full.
    Tally *append(const char *name) {
        if (count == tallies.size()) {
            return nullptr;
        }
        Tally &tally = tallies[count];
        std::memcpy(tally.name.data(), name, strnlen(name, WEFT_MEMORY_MAX_NAME));
        ++count;
        return &tally;
    }

    void add(Tally &tally, std::int64_t change) {
        if (change != 0) {
            tally.add(change);
            tallies[0].add(change);
        }
    }

    std::array<Tally, WEFT_MEMORY_MAX_PURPOSES> tallies;
    std::atomic<std::size_t> count{0};
    std::mutex naming;
    std::atomic<bool> report_leaks{false};
};

constinit Tracker tracker;

/// What a child inherits is not its to free, so it starts from nothing.
void restart_tracker_in_child() {
    for (Tally &tally : tracker.tallies) {
        tally.bytes = tally.peak = tally.blocks = 0;
    }
    tracker.report_leaks = false;
    tracker.naming.unlock();
}

/// Runs after the application's own destructors and exit handlers.
[[gnu::destructor]] void report_leaks_at_exit() {
    if (!tracker.report_leaks) {
        return;
    }
    bool clean = true;
    for (std::size_t i = 1; i < tracker.count; ++i) {
        if (const Tally &tally = tracker.tallies[i]; tally.bytes != 0) {
            clean = false;
            (void)std::fprintf(stderr, "weft[%d] leak: %s: %lld bytes in %lld blocks\n", getpid(),
                               printable(tally.name.data()).c_str(),
                               static_cast<long long>(tally.bytes),
                               static_cast<long long>(tally.blocks));
        }
    }
    if (clean) {
        (void)std::fprintf(stderr, "weft[%d] no leaks; the peak was %lld bytes\n", getpid(),
                           static_cast<long long>(tracker.tallies[0].peak));
    }
}

std::string tally_json(const Tally &tally) {
    return text(R"({{"bytes":{},"peak_bytes":{},"blocks":{}}})", tally.bytes.load(),
                tally.peak.load(), tally.blocks.load());
}

} // namespace

void start_tracking(bool report_leaks) {
    static std::once_flag once;
    std::call_once(once, [] {
        for (const char *name : own_purposes) {
            tracker.append(name);
        }
        pthread_atfork([] { tracker.naming.lock(); }, [] { tracker.naming.unlock(); },
                       restart_tracker_in_child);
        tracking_memory = true;
    });
    if (report_leaks) {
        tracker.report_leaks = true;
    }
}

void record_usage(Purpose purpose, std::int64_t bytes) noexcept {
    tracker.add(tracker.tallies[static_cast<std::size_t>(purpose) + 1], bytes);
}

bool record_usage(const char *purpose, std::int64_t bytes) noexcept {
    Tally *tally = tracker.find(purpose);
    if (tally == nullptr) {
        const std::lock_guard lock(tracker.naming);
        tally = tracker.find(purpose);
        tally = tally != nullptr ? tally : tracker.append(purpose);
    }
    if (tally != nullptr) {
        tracker.add(*tally, bytes);
    }
    return tally != nullptr;
}

std::optional<weft_memory_usage_t> describe_usage(std::size_t index) {
    if (index >= tracker.count) {
        return std::nullopt;
    }
    const Tally &tally = tracker.tallies[index];
    return weft_memory_usage_t{.purpose = tally.name.data(),
                               .bytes = tally.bytes,
                               .peak_bytes = tally.peak,
                               .blocks = tally.blocks};
}

std::string usage_json() {
    std::string purposes;
    for (std::size_t i = 1; i < tracker.count; ++i) {
        const Tally &tally = tracker.tallies[i];
        purposes +=
            text("{}{}:{}", i == 1 ? "" : ",", json_string(tally.name.data()), tally_json(tally));
    }
    return text(R"({{"tracking":{},"total":{},"purposes":{{{}}}}})", tracking_memory.load(),
                tally_json(tracker.tallies[0]), purposes);
}

} // namespace weft
