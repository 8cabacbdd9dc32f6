// SPDX-License-Identifier: BSD-3-Clause
// What the rings need to know about the processor's caches.
#pragma once

#include "support/bytes.hpp"

#include <atomic>
#include <chrono>

namespace weft::shm {

inline constexpr std::size_t cache_line = 64;
/// Words with different writers lie this far apart, since processors fetch lines in pairs.
inline constexpr std::size_t line_pair = 2 * cache_line;

/// Whether the processor is AMD's, whose groups of cores each have their own last cache.
inline bool has_core_complexes() {
#ifdef __x86_64__
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

inline void prefetch_to_write(const void *line) {
#ifdef __x86_64__
    asm volatile(
        "prefetchw %0"
        :
        : "m"(*static_cast<const char *>(line))); // For generic x86-64 the builtin only reads.
#else
    __builtin_prefetch(line, 1);
#endif
}

/// A store-load fence. ThreadSanitizer cannot follow a bare one, so it gets a locked instruction.
inline void full_fence() {
#ifdef __SANITIZE_THREAD__
    std::atomic<int> word{0};
    word.fetch_add(1);
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// The time once all earlier stores have taken effect.
inline std::chrono::steady_clock::time_point drained_at() {
    full_fence();
    return std::chrono::steady_clock::now();
}

} // namespace weft::shm
