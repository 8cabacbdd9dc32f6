// SPDX-License-Identifier: BSD-3-Clause
// The limits of a plan, and its form on the wire.
#include "tools/perf/plan.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <unistd.h>

namespace weft::perf {
namespace {

/// Changes whenever the two sides of a run would no longer understand each other.
constexpr std::uint16_t plan_version = 3;

constexpr std::uint64_t max_size = std::uint64_t{1} << 40;
constexpr std::uint64_t max_iterations = 1'000'000'000'000'000;
constexpr std::uint64_t max_window = 65536;
constexpr std::uint64_t max_threads = 256;

/// Little-endian.
struct PackedPlan {
    std::uint16_t version;
    Protocol protocol;
    std::uint8_t touch;
    std::uint8_t test_index;
    Memory memory;
    std::uint8_t validate;
    std::uint8_t remap;
    std::uint64_t size;
    std::uint64_t iterations;
    std::uint64_t warmup;
    std::uint64_t window;
    std::uint64_t rotate;
    std::uint32_t threads;
    std::uint8_t thread_safe;
    std::uint8_t sleep;
    std::uint16_t reserved;
};
static_assert(sizeof(PackedPlan) == 56);

void check_range(std::string_view option, std::uint64_t value, std::uint64_t low,
                 std::uint64_t high) {
    if (value < low || value > high) {
        throw Error(WEFT_ERR_SETTING, fmt::format("{} must be from {} to {}", option, low, high));
    }
}

} // namespace

std::uint64_t Plan::send_flags() const {
    if (protocol == Protocol::automatic) {
        return 0;
    }
    return protocol == Protocol::eager ? WEFT_OP_EAGER : WEFT_OP_RENDEZVOUS;
}

std::size_t Plan::slots() const {
    return std::min(window, warmup + iterations);
}

std::size_t Plan::stride() const {
    const std::size_t lines = (std::max<std::size_t>(size, 1) + cache_line - 1) / cache_line;
    return rotate == 0 ? size : lines * cache_line;
}

std::size_t Plan::places() const {
    return rotate == 0 ? slots() : std::max(slots(), (rotate + stride() - 1) / stride());
}

std::uint64_t Plan::messages_in(std::uint64_t volume) const {
    return volume / std::max<std::uint64_t>(size, 1);
}

void Plan::check_window() const {
    check_range("--window", window, 1, max_window);
}

void Plan::check() const {
    if (test_index >= tests.size() || memory > Memory::registered ||
        protocol > Protocol::rendezvous) {
        throw Error(WEFT_ERR_SETTING,
                    "this weft-perf does not know that test, protocol or kind of memory");
    }
    check_range("--size", size, 0, max_size);
    check_range("--iterations", iterations, 1, max_iterations);
    check_range("--warmup", warmup, 0, max_iterations);
    check_range("--window", window, 1, test().shape == Shape::bandwidth ? max_window : 1);
    check_range("--rotate", rotate, 0, max_size);
    check_range("--threads", threads, 1, max_threads);
    // Every buffer is touched, so the kernel would end some process before an allocation failed.
    const auto installed = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * getpagesize());
    if (places() * stride() > installed / threads) {
        throw Error(WEFT_ERR_SETTING,
                    fmt::format("--size, --window, --rotate and --threads ask for more than the {} "
                                "MiB that this host has",
                                installed / mib));
    }
    if (rotate != 0 && remap) {
        throw Error(WEFT_ERR_SETTING, "give only one of --rotate and --remap");
    }
    if (test().is_atomic() && (touch || rotate != 0)) {
        throw Error(WEFT_ERR_SETTING, "--touch and --rotate do not apply to atomics");
    }
    if (protocol != Protocol::automatic && test().operation != Operation::tag &&
        test().operation != Operation::am) {
        throw Error(WEFT_ERR_SETTING, "--protocol applies to the tag_ and am_ tests");
    }
    if (test().is_atomic() && size != 4 && size != 8) {
        throw Error(WEFT_ERR_SETTING, "an atomic operation has 4 or 8 bytes");
    }
}

Writer Plan::pack() const {
    Writer writer;
    writer.write(
        PackedPlan{plan_version, protocol, static_cast<std::uint8_t>(touch), test_index, memory,
                   static_cast<std::uint8_t>(validate), static_cast<std::uint8_t>(remap), size,
                   iterations, warmup, window, rotate, static_cast<std::uint32_t>(threads),
                   static_cast<std::uint8_t>(thread_safe), static_cast<std::uint8_t>(sleep), 0});
    return writer;
}

Plan Plan::unpack(Bytes bytes) {
    Reader reader(bytes);
    const auto packed = reader.read<PackedPlan>();
    if (!reader.ok() || packed.version != plan_version) {
        throw Error(WEFT_ERR_VERSION, "the client is another version of weft-perf");
    }
    const Plan plan{
        packed.test_index, packed.memory,     packed.validate != 0,    packed.remap != 0,
        packed.size,       packed.iterations, packed.warmup,           packed.window,
        packed.protocol,   packed.touch != 0, packed.thread_safe != 0, packed.sleep != 0,
        packed.rotate,     packed.threads};
    plan.check();
    return plan;
}

} // namespace weft::perf
