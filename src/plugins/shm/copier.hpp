// SPDX-License-Identifier: BSD-3-Clause
// Copies payloads into a side area, through the cache or past it, whichever is faster just now.
//
// Between cores that share a cache, the cached copy is twice as fast. Between AMD's core complexes
// it is the other way round, and the scheduler or a hypervisor can move a process at any time. So
// now and then a payload is copied half each way, against the clock.
#pragma once

#include "plugins/shm/processor.hpp"

#include <sys/uio.h>

namespace weft::shm {

enum class Bypass : std::uint8_t { automatic, never, always };

class Copier {
public:
    Copier() = default;
    explicit Copier(Bypass bypass)
        : adapts_(bypass == Bypass::automatic && has_core_complexes()),
          lead_(bypass == Bypass::always ? max_lead : -max_lead) {}

    /// Whether a piece of this length would go past the cache.
    [[nodiscard]] bool bypasses(std::size_t length) const {
        return lead_ > 0 && length >= min_bypassing;
    }

    void copy(std::byte *to, const iovec &piece) {
        if (piece.iov_len < min_bypassing) {
            copy_bytes(to, piece.iov_base, piece.iov_len);
        } else {
            copy_long(to, bytes_at(piece.iov_base, piece.iov_len));
        }
    }

private:
    /// Shorter payloads do not pay for the fence that ends a copy past the cache.
    static constexpr std::size_t min_bypassing = 4096;
    static constexpr int max_lead = 3;

    void copy_long(std::byte *to, Bytes from);
    void hold_trial(std::byte *to, Bytes from);

    bool adapts_ = false;
    int lead_ = -max_lead; ///< Of bypassing, in recent trials.
    unsigned until_trial_ = 1;
};

} // namespace weft::shm
