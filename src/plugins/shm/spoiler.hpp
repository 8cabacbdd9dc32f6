// SPDX-License-Identifier: BSD-3-Clause
// Writes to the cache lines of frames that have been read, so that the producer gets them back
// sooner.
//
// An AMD core takes over many lines at once if another core has written them, but only a few at a
// time if it has just read them. One store to each makes a stream of short frames three times as
// fast between core complexes.
#pragma once

#include "plugins/shm/processor.hpp"

namespace weft::shm {

class Spoiler {
public:
    /// For a line that this core has certainly read.
    [[gnu::always_inline]] void spoil_line(std::byte *line) const {
        if (wanted_) {
            spoil(line, 1);
        }
    }

    /// For a payload, which a handler may have left unread. Fetching that would be a waste.
    void spoil_payload(std::byte *payload, std::size_t length) {
        if (!wanted_ || length > max_length) {
            return;
        }
        if (--until_trial_ == 0) [[unlikely]] {
            hold_trial(payload, length);
        } else if (payloads_are_read_) {
            spoil(payload, length);
        }
    }

private:
    /// A longer payload and its copy push each other out of the nearest cache.
    static constexpr std::size_t max_length = 16 << 10;
    static constexpr unsigned trial_period = 64;

    [[gnu::always_inline]] static void spoil(volatile std::byte *bytes, std::size_t length) {
        for (std::size_t at = 0; at < length; at += cache_line) {
            bytes[at] = std::byte{0};
        }
    }

    /// The second pass cannot miss the cache. If the first takes little longer, it did not either.
    [[gnu::noinline]] void hold_trial(std::byte *payload, std::size_t length) {
        const auto start = drained_at();
        spoil(payload, length);
        const auto middle = drained_at();
        spoil(payload, length);
        payloads_are_read_ = middle - start < 2 * (drained_at() - middle);
        until_trial_ = trial_period;
    }

    bool wanted_ = has_core_complexes();
    bool payloads_are_read_ = true;
    unsigned until_trial_ = trial_period;
};

} // namespace weft::shm
