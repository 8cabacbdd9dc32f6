// SPDX-License-Identifier: BSD-3-Clause
// The parts of weft-perf that a run cannot prove: its pattern, percentiles, buffers and plan
// checks.
#include "support/error.hpp"
#include "tools/perf/buffer.hpp"
#include "tools/perf/histogram.hpp"
#include "tools/perf/pattern.hpp"
#include "tools/perf/plan.hpp"

#include <algorithm>
#include <csetjmp>
#include <cstdarg>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" {
#include <cmocka.h>
}

namespace {

using namespace weft;
using namespace weft::perf;

using Payload = std::array<std::byte, 67>;

Payload payload_of(std::uint64_t message) {
    Payload payload{};
    fill_pattern(payload, message);
    return payload;
}

/// Whether `action` throws an error that contains `words`.
bool fails_with(std::string_view words, auto action) {
    try {
        action();
    } catch (const Error &error) {
        return std::string_view(error.what()).find(words) != std::string_view::npos;
    }
    return false;
}

void a_pattern_of_any_length_passes_and_stays_in_bounds(void **) {
    for (std::size_t length = 0; length < Payload().size(); ++length) {
        Payload payload{};
        fill_pattern(std::span(payload).first(length), 5);
        assert_false(fails_with("", [&] { check_pattern(Bytes(payload).first(length), 5); }));
        assert_true(payload.at(length) == std::byte{0});
    }
}

void any_flipped_bit_is_found_and_named(void **) {
    for (std::size_t bit = 0; bit < 8 * Payload().size(); ++bit) {
        Payload payload = payload_of(41);
        payload.at(bit / 8) ^= std::byte{1} << bit % 8;
        const bool named = fails_with(fmt::format("message 41, byte {}:", bit / 8),
                                      [&] { check_pattern(payload, 41); });
        assert_true(named);
    }
}

void every_byte_changes_from_one_message_to_the_next(void **) {
    for (std::uint64_t message = 0; message < 10000; ++message) {
        assert_true(
            std::ranges::equal(payload_of(message), payload_of(message + 1), std::not_equal_to()));
    }
}

void stale_shifted_and_unwritten_payloads_fail(void **) {
    const Payload payload = payload_of(0);
    assert_true(fails_with("message 64,", [&] { check_pattern(payload, 64); }));
    assert_true(fails_with("message 0,", [&] { check_pattern(Bytes(payload).subspan(8), 0); }));
    assert_true(fails_with("message 0,", [] { check_pattern(Payload{}, 0); }));
    assert_true(fails_with("message 3, length", [] { check_length(7, 8, 3); }));
}

void a_fetched_value_must_count_the_messages_in_its_own_width(void **) {
    const std::uint64_t word = 7;
    constexpr std::uint64_t wrapped = (std::uint64_t{1} << 32) + 7;
    assert_false(fails_with("", [&] { check_fetched(bytes_at(&word, 8), 7); }));
    assert_false(fails_with("", [&] { check_fetched(bytes_at(&word, 4), wrapped); }));
    assert_true(fails_with("byte 4", [&] { check_fetched(bytes_at(&word, 8), wrapped); }));
    assert_true(fails_with("message 8, byte 0", [&] { check_fetched(bytes_at(&word, 8), 8); }));
}

void quantiles_of_small_values_are_exact(void **) {
    Histogram histogram;
    assert_true(histogram.quantile(0.5) == 0);
    for (std::uint64_t value = 1; value <= 200; ++value) {
        histogram.add(value);
    }
    assert_true(histogram.quantile(0.5) == 100);
    assert_true(histogram.quantile(0.99) == 198);
}

void quantiles_are_close_at_every_magnitude(void **) {
    for (std::uint64_t value = UINT64_MAX; value > 1; value -= value / 3 + 1) {
        Histogram histogram;
        histogram.add(value);
        assert_true(std::abs(histogram.quantile(0.5) / static_cast<double>(value) - 1) <= 0.004);
    }
}

/// Only a buffer that has a mapping of its own gives its pages back when it is freed.
void remapping_takes_turns_between_the_allocator_and_mmap(void **state) {
    auto &buffer = *static_cast<Buffer *>(*state);
    const auto page = static_cast<std::size_t>(getpagesize());
    for (int turn = 0; turn < 4; ++turn) {
        std::byte *const old = buffer.data();
        assert_int_equal(reinterpret_cast<std::uintptr_t>(old) % page, 0);
        *old = std::byte{1};
        buffer.remap();
        assert_true(*buffer.data() == std::byte{0});
        assert_int_equal(msync(old, page, MS_ASYNC), turn % 2 == 0 ? 0 : -1);
    }
}

void a_plan_survives_the_wire(void **) {
    const Plan sent{3,  Memory::registered, true, false, 4096, 1000,    10,
                    32, Protocol::eager,    true, false, true, 1 << 20, 3};
    const bool same = Plan::unpack(sent.pack().bytes()) == sent;
    assert_true(same);
}

void rotating_buffers_cover_the_bytes_and_the_window_without_sharing_a_line(void **) {
    Plan plan{.size = 65, .iterations = 100, .window = 8, .rotate = 12801};
    assert_int_equal(plan.stride(), 128);
    assert_int_equal(plan.places(), 101);
    plan.rotate = 1;
    assert_int_equal(plan.places(), 8);
    plan.size = 0;
    assert_int_equal(plan.stride(), 64);
}

void the_server_refuses_a_plan_that_it_cannot_run(void **) {
    const auto refused = [](std::string_view words, const Plan &plan) {
        return fails_with(words, [&] { Plan::unpack(plan.pack().bytes()); });
    };
    assert_true(refused("does not know", Plan{.test_index = tests.size()}));
    assert_true(refused("does not know", Plan{.memory = Memory{2}}));
    assert_true(refused("does not know", Plan{.protocol = Protocol{3}}));
    assert_true(refused("--size", Plan{.size = UINT64_MAX}));
    assert_true(refused("--window", Plan{.window = 0}));
    assert_true(refused("--threads", Plan{.threads = 0}));
    assert_true(refused("--rotate", Plan{.rotate = UINT64_MAX}));
    assert_true(refused("4 or 8", Plan{.test_index = tests.size() - 1}));
    assert_true(fails_with("version", [] { Plan::unpack(Plan().pack().bytes().first(55)); }));
    assert_true(fails_with("version", [] { Plan::unpack(Payload{}); }));
}

} // namespace

int main() {
    Buffer buffer(100);
    const CMUnitTest cases[] = {
        cmocka_unit_test(a_pattern_of_any_length_passes_and_stays_in_bounds),
        cmocka_unit_test(any_flipped_bit_is_found_and_named),
        cmocka_unit_test(every_byte_changes_from_one_message_to_the_next),
        cmocka_unit_test(stale_shifted_and_unwritten_payloads_fail),
        cmocka_unit_test(a_fetched_value_must_count_the_messages_in_its_own_width),
        cmocka_unit_test(quantiles_of_small_values_are_exact),
        cmocka_unit_test(quantiles_are_close_at_every_magnitude),
        cmocka_unit_test_prestate(remapping_takes_turns_between_the_allocator_and_mmap, &buffer),
        cmocka_unit_test(a_plan_survives_the_wire),
        cmocka_unit_test(rotating_buffers_cover_the_bytes_and_the_window_without_sharing_a_line),
        cmocka_unit_test(the_server_refuses_a_plan_that_it_cannot_run),
    };
    return cmocka_run_group_tests(cases, nullptr, nullptr);
}
