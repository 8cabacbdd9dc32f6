// SPDX-License-Identifier: BSD-3-Clause
// The operations in progress in one direction, and their local buffers.
//
// The two kinds of window are interchangeable, so that a plain run pays nothing for --validate,
// --remap, --touch and --rotate. start(post) waits for room and calls `post(buffer, op)`; drain()
// waits for all to end. An operation that fails stays in its window, so the next wait throws the
// session's failure.
#pragma once

#include "tools/perf/buffer.hpp"
#include "tools/perf/plan.hpp"
#include "tools/perf/session.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace weft::perf {

/// What a window's buffers are for.
enum class Use {
    none,        ///< This side does not use the window.
    source,      ///< Written before each operation, under --validate or --touch.
    destination, ///< Read after each operation, under --validate or --touch.
    scratch,     ///< Neither filled nor checked.
};

/// All operations share one buffer, and completion only counts.
class SharedWindow {
public:
    static constexpr bool slotted = false;

    SharedWindow(Session &session, const Plan &plan, Use use);
    SharedWindow(const SharedWindow &) = delete;
    SharedWindow &operator=(const SharedWindow &) = delete;
    ~SharedWindow() = default;

    void set_flags(std::uint64_t flags) { op_.flags = flags; }

    template <class Post> [[gnu::always_inline]] void start(Post post) {
        session_.until([this] { return pending_ < limit_; });
        if (session_.start([this, post] { return post(buffer_.data(), &op_); })) {
            ++pending_;
        }
    }

    [[gnu::always_inline]] void drain() {
        session_.until([this] { return pending_ <= 0; });
    }

    /// For what arrives unasked: each expect() is matched by one arrived(), or by one completion of
    /// op(), in either order.
    void expect() { ++pending_; }
    void arrived() { --pending_; }
    [[nodiscard]] std::byte *buffer() const { return buffer_.data(); }
    [[nodiscard]] const weft_op_t *op() const { return &op_; }

private:
    Session &session_;
    std::int64_t pending_ = 0;
    std::int64_t limit_;
    Buffer buffer_;
    weft_op_t op_;
};

/// Message `n` has slot `n % slots` to itself, whose buffer can be replaced, filled and checked.
/// Under --rotate a slot has no buffer of its own, and borrows the next of a pool for each message.
class SlottedWindow {
public:
    static constexpr bool slotted = true;

    SlottedWindow(Session &session, const Plan &plan, Use use);
    SlottedWindow(const SlottedWindow &) = delete;
    SlottedWindow &operator=(const SlottedWindow &) = delete;
    ~SlottedWindow() = default;

    void set_flags(std::uint64_t flags);

    template <class Post> void start(Post post) {
        Slot &slot = prepare_next();
        if (!session_.start([&] { return post(slot.payload.data(), &slot.op); })) {
            finish(slot, slot.result);
        }
    }

    void drain();

private:
    struct Slot {
        SlottedWindow *window = nullptr;
        std::optional<Buffer> buffer;
        std::span<std::byte> payload;
        weft_op_t op{};
        weft_completion_t result{};
        std::uint64_t message = 0;
        bool busy = false;
    };

    static void on_completion(const weft_completion_t *completion);
    Slot &prepare_next();
    std::span<std::byte> next_payload(Slot &slot);
    void finish(Slot &slot, const weft_completion_t &completion) const;

    Session &session_;
    Plan plan_;
    Use use_;
    std::vector<Slot> slots_;
    std::size_t stride_;
    Buffer pool_;
    std::size_t next_slot_ = 0;
    std::size_t next_offset_ = 0; ///< In the pool.
    std::uint64_t next_message_ = 0;
};

} // namespace weft::perf
