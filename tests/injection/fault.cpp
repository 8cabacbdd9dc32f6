// SPDX-License-Identifier: BSD-3-Clause
// The count of calls, the sweep over it, and the allocator.
#include "injection/fault.hpp"

#include "harness/clock.hpp"
#include "harness/harness.hpp"

#include <atomic>
#include <new>
#include <sched.h>
#include <unistd.h>

namespace weft::test {
namespace {

std::atomic<Fault::Kind> chosen_kind{Fault::Kind::none};
std::atomic<bool> is_armed{false};
std::atomic<bool> lasts{false};
std::atomic<std::ptrdiff_t> calls_to_go{0}; ///< Negative once it has struck.
std::atomic<std::size_t> live_blocks{0};

struct Holdings {
    [[nodiscard]] bool exceed(const Holdings &other) const {
        return descriptors > other.descriptors || mappings > other.mappings ||
               blocks > other.blocks;
    }

    std::size_t descriptors = open_descriptors();
    std::size_t mappings = shared_mappings();
    std::size_t blocks = live_blocks;
};

/// Returns whether the process comes back to what it held, within `patience`: a plugin may leave
/// the end of an object to a thread of its own.
bool tell(Story story, const Sweep &how, std::ptrdiff_t call, std::chrono::nanoseconds patience) {
    const Holdings before;
    {
        const TestClock clock(TestClock::Pace::real);
        calls_to_go = call;
        lasts = how.shortage == Shortage::lasting;
        chosen_kind = how.kind;
        const char *trouble = story();
        chosen_kind = Fault::Kind::none;
        if (trouble != nullptr) {
            fail(trouble);
        }
    }
    const auto deadline = TestClock::real_time() + patience;
    while (Holdings().exceed(before) && TestClock::real_time() < deadline) {
        sched_yield();
    }
    return !Holdings().exceed(before);
}

void *allocate(std::size_t size, std::size_t alignment) noexcept {
    void *block = nullptr;
    if (Fault::strikes(Fault::Kind::allocation) ||
        posix_memalign(&block, std::max(alignment, alignof(std::max_align_t)), size) != 0) {
        return nullptr;
    }
    ++live_blocks;
    return block;
}

void *or_throw(void *block) {
    return block != nullptr ? block : throw std::bad_alloc();
}

void release(void *block) noexcept {
    live_blocks -= block != nullptr ? 1 : 0;
    std::free(block);
}

} // namespace

bool Fault::strikes(Kind kind) noexcept {
    if (kind != chosen_kind || !is_armed) {
        return false;
    }
    const std::ptrdiff_t left = calls_to_go--;
    return left == 0 || (left < 0 && lasts);
}

bool Fault::has_struck() noexcept {
    return calls_to_go < 0;
}

void Fault::arm(bool armed) noexcept {
    is_armed = armed;
}

std::size_t sweep(Story story, const Sweep &how) {
    calls_to_go = 0;
    if (const char *trouble = story()) {
        fail(trouble);
    }
    for (std::size_t count = 0;; ++count) {
        alarm(static_cast<unsigned>(4 * longest_wait().count())); // For each telling anew.
        const auto call = static_cast<std::ptrdiff_t>(count * how.stride);
        const Note note(how.shortage == Shortage::lasting ? "failing from call" : "failing call",
                        count * how.stride);
        // What a process sets up on first use is no leak, and is not set up twice.
        check(tell(story, how, call, std::chrono::milliseconds(100)) ||
                  tell(story, how, call, longest_wait()),
              "no block, descriptor or mapping is left over");
        if (!Fault::has_struck()) {
            return count;
        }
    }
}

} // namespace weft::test

// A sanitizer has its own of each of these, so none can be left to the C++ library.
#pragma GCC visibility push(default)
using weft::test::allocate;
using weft::test::or_throw;
using weft::test::release;

// clang-format off
void *operator new(std::size_t size) { return or_throw(allocate(size, 0)); }
void *operator new[](std::size_t size) { return or_throw(allocate(size, 0)); }
void *operator new(std::size_t size, std::align_val_t to) { return or_throw(allocate(size, std::size_t(to))); }
void *operator new[](std::size_t size, std::align_val_t to) { return or_throw(allocate(size, std::size_t(to))); }
void *operator new(std::size_t size, const std::nothrow_t &) noexcept { return allocate(size, 0); }
void *operator new[](std::size_t size, const std::nothrow_t &) noexcept { return allocate(size, 0); }
void operator delete(void *block) noexcept { release(block); }
void operator delete[](void *block) noexcept { release(block); }
void operator delete(void *block, std::size_t) noexcept { release(block); }
void operator delete[](void *block, std::size_t) noexcept { release(block); }
void operator delete(void *block, std::align_val_t) noexcept { release(block); }
void operator delete[](void *block, std::align_val_t) noexcept { release(block); }
void operator delete(void *block, std::size_t, std::align_val_t) noexcept { release(block); }
void operator delete[](void *block, std::size_t, std::align_val_t) noexcept { release(block); }
// clang-format on
#pragma GCC visibility pop
