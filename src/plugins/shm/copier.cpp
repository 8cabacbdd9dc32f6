// SPDX-License-Identifier: BSD-3-Clause
// The two ways to copy a long payload, and the trial between them.
#include "plugins/shm/copier.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace weft::shm {
namespace {

// How many long copies lie between two trials, while these agree and while they do not.
constexpr unsigned settled_period = 128;
constexpr unsigned unsettled_period = 8;

void copy_cached(std::byte *to, Bytes from) {
    std::memcpy(to, from.data(), from.size());
}

/// `from` is longer than a cache line.
void copy_bypassing(std::byte *to, Bytes from) {
#ifdef __x86_64__
    std::size_t done = -reinterpret_cast<std::uintptr_t>(to) % cache_line;
    copy_bytes(to, from.data(), done);
    for (; from.size() - done >= cache_line; done += cache_line) {
        const auto *in = reinterpret_cast<const __m128i *>(from.data() + done);
        auto *out = reinterpret_cast<__m128i *>(to + done);
#pragma GCC unroll 4
        for (std::size_t i = 0; i < cache_line / sizeof *out; ++i) {
            _mm_stream_si128(out + i, _mm_loadu_si128(in + i));
        }
    }
    copy_bytes(to + done, from.data() + done, from.size() - done);
    _mm_sfence(); // Nothing else orders these stores before the one that publishes them.
#else
    copy_cached(to, from);
#endif
}

} // namespace

void Copier::copy_long(std::byte *to, Bytes from) {
    if (adapts_ && --until_trial_ == 0) [[unlikely]] {
        hold_trial(to, from);
    } else if (lead_ > 0) {
        copy_bypassing(to, from);
    } else {
        copy_cached(to, from);
    }
}

void Copier::hold_trial(std::byte *to, Bytes from) {
    const std::size_t half = from.size() / 2;
    const auto start = drained_at();
    copy_cached(to, from.first(half));
    const auto middle = drained_at();
    copy_bypassing(to + half, from.subspan(half));
    const bool bypassing_won = drained_at() - middle < middle - start;
    lead_ = std::clamp(lead_ + (bypassing_won ? 1 : -1), -max_lead, max_lead);
    until_trial_ = std::abs(lead_) == max_lead ? settled_period : unsettled_period;
}

} // namespace weft::shm
