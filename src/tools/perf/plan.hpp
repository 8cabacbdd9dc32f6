// SPDX-License-Identifier: BSD-3-Clause
// What to measure: the table of tests, and the description of a run that the client sends.
#pragma once

#include "support/bytes.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::perf {

inline constexpr std::uint64_t mib = std::uint64_t{1} << 20;
inline constexpr std::size_t cache_line = 64;

enum class Operation { tag, am, stream, put, get, fetch_add, compare_swap };

enum class Shape {
    ping_pong,  ///< The server answers each message; latency is half of an iteration.
    round_trip, ///< One operation at a time, which brings its own answer.
    bandwidth,  ///< A window of operations in one direction.
};

/// The client starts every exchange and keeps the time.
enum class Side { client, server };

/// Where the target of RMA and atomics comes from.
enum class Memory : std::uint8_t { allocated, registered };

/// How tagged and active messages are sent.
enum class Protocol : std::uint8_t { automatic, eager, rendezvous };

inline constexpr auto protocol_names =
    std::to_array<std::string_view>({"auto", "eager", "rendezvous"});

struct Test {
    std::string_view name;
    Operation operation;
    Shape shape;

    [[nodiscard]] constexpr bool is_atomic() const {
        return operation == Operation::fetch_add || operation == Operation::compare_swap;
    }
};

/// A plan names its test by position, so new tests go at the end.
inline constexpr auto tests = std::to_array<Test>({
    {"tag_lat", Operation::tag, Shape::ping_pong},
    {"tag_bw", Operation::tag, Shape::bandwidth},
    {"am_lat", Operation::am, Shape::ping_pong},
    {"am_bw", Operation::am, Shape::bandwidth},
    {"stream_lat", Operation::stream, Shape::ping_pong},
    {"stream_bw", Operation::stream, Shape::bandwidth},
    {"put_lat", Operation::put, Shape::ping_pong},
    {"put_bw", Operation::put, Shape::bandwidth},
    {"get_lat", Operation::get, Shape::round_trip},
    {"get_bw", Operation::get, Shape::bandwidth},
    {"fadd_lat", Operation::fetch_add, Shape::round_trip},
    {"cswap_lat", Operation::compare_swap, Shape::round_trip},
});

struct Plan {
    std::uint8_t test_index = 0;
    Memory memory = Memory::allocated;
    bool validate = false;
    bool remap = false;
    std::uint64_t size = 0;
    std::uint64_t iterations = 1;
    std::uint64_t warmup = 0;
    std::uint64_t window = 1;
    Protocol protocol = Protocol::automatic;
    bool touch = false;
    bool thread_safe = false;
    bool sleep = false;
    std::uint64_t rotate = 0; ///< The bytes that buffers are taken from in turn, if any.
    std::uint64_t threads = 1;

    bool operator==(const Plan &) const = default;

    [[nodiscard]] const Test &test() const { return tests.at(test_index); }

    /// Whether each operation in progress needs a buffer of its own.
    [[nodiscard]] bool separate_buffers() const {
        return validate || remap || touch || rotate != 0;
    }

    /// Whether the test runs on workers that are made for it, and not on the first.
    [[nodiscard]] bool needs_team() const { return threads > 1 || thread_safe; }

    /// The `WEFT_OP_*` flags that ask for the protocol.
    [[nodiscard]] std::uint64_t send_flags() const;

    /// The most operations that can be in progress at once.
    [[nodiscard]] std::size_t slots() const;

    /// The distance between neighbouring buffers. Those that rotate share no cache line.
    [[nodiscard]] std::size_t stride() const;

    /// How many buffers are used in turn: at least slots().
    [[nodiscard]] std::size_t places() const;

    /// How many messages make up `volume` bytes; empty ones count as one byte.
    [[nodiscard]] std::uint64_t messages_in(std::uint64_t volume) const;

    /// Throws an Error with WEFT_ERR_SETTING unless this can be run.
    void check() const;
    /// The same for the window as it was given, before a latency test makes it 1.
    void check_window() const;

    [[nodiscard]] Writer pack() const;

    /// Gives a plan that has passed check(), whatever the bytes are.
    static Plan unpack(Bytes bytes);
};

} // namespace weft::perf
