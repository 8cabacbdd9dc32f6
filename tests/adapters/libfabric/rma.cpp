// SPDX-License-Identifier: BSD-3-Clause
// RMA and atomics.
#include "adapters/libfabric/site.hpp"

#include <algorithm>
#include <array>

namespace weft::test {
namespace {

constexpr std::uint64_t any_key = 0xfedcba9876543210;

FI_TEST(a_write_has_landed_when_it_completes_and_a_read_brings_it_back) {
    Sites sites;
    auto &[a, b] = sites;
    Buffer memory(MiB + 3);
    const auto region = b.expose(memory, any_key);
    for (const std::size_t length : {2UL, 5000UL, MiB}) {
        Buffer sent = pattern(length, length);
        CHECK_EQ(fi_write(a, sent.data(), length, nullptr, 0, 3, any_key, mark(1)), 0);
        b.paused = true;
        drive_a_while();
        CHECK(a.entries.empty());
        b.paused = false;
        CHECK_EQ(a.succeeded(mark(1)).flags, FI_RMA | FI_WRITE);
        CHECK(has_pattern(View(memory).subspan(3, length), length));

        Buffer got(length);
        const std::array<iovec, 2> into{{{got.data(), 1}, {&got[1], length - 1}}};
        CHECK_EQ(fi_readv(a, into.data(), nullptr, 2, 0, 3, any_key, mark(2)), 0);
        CHECK_EQ(a.succeeded(mark(2)).flags, FI_RMA | FI_READ);
        CHECK(got == sent);
    }
    CHECK(b.entries.empty());
    CHECK_EQ(fi_cntr_read(a.counter), 6);
}

FI_TEST(injected_writes_are_counted_once_they_land_and_their_data_reaches_the_queue) {
    Sites sites;
    std::array<std::uint64_t, 100> words{};
    const auto region =
        sites.b.expose({reinterpret_cast<std::uint8_t *>(words.data()), sizeof words}, 0);
    for (std::uint64_t i = 0; i < words.size(); ++i) {
        insist([&] { return fi_inject_writedata(sites.a, &i, sizeof i, ~i, 0, 8 * i, 0); });
    }
    drive_until([&] { return fi_cntr_read(sites.a.counter) == words.size(); });
    for (std::uint64_t i = 0; i < words.size(); ++i) {
        CHECK_EQ(words[i], i);
        const Entry entry = sites.b.succeeded(nullptr);
        CHECK_EQ(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
        CHECK(entry.data == ~i && entry.len == 8 && entry.source == 0);
    }
    CHECK(sites.a.entries.empty());
}

FI_TEST(only_the_access_that_breaks_a_key_fails_and_a_key_can_be_used_again) {
    Sites sites;
    auto &[a, b] = sites;
    Buffer writable(16);
    Buffer readable = pattern(16, 1);
    Buffer local = pattern(16, 2);
    auto region = b.expose(writable, 1, FI_REMOTE_WRITE);
    Opened<fid_mr> twin;
    CHECK_EQ(fi_mr_reg(b.domain, readable.data(), 16, FI_REMOTE_READ, 0, 1, 0, twin.out(), nullptr),
             -FI_ENOKEY);
    CHECK_EQ(fi_write(a, local.data(), 8, nullptr, 0, 9, 1, mark(1)), 0);
    CHECK_EQ(fi_write(a, local.data(), 8, nullptr, 0, 0, 1, mark(5)), 0);
    CHECK_EQ(fi_write(a, local.data(), 8, nullptr, 0, 0, 2, mark(2)), 0);
    CHECK_EQ(fi_read(a, &local[8], 8, nullptr, 0, 0, 1, mark(3)), 0);
    CHECK_EQ(fi_atomic(a, local.data(), 1, nullptr, 0, 9, 1, FI_UINT32, FI_SUM, mark(4)), 0);
    a.succeeded(mark(5));
    for (std::uintptr_t each = 1; each <= 4; ++each) {
        CHECK_EQ(a.await(mark(each)).err, FI_EACCES);
    }
    CHECK(has_pattern(View(writable).first(8), 2));
    CHECK_EQ(std::ranges::count(View(writable).subspan(8), 0), 8);

    region.close();
    const auto successor = b.expose(readable, 1, FI_REMOTE_READ);
    CHECK_EQ(fi_read(a, local.data(), 16, nullptr, 0, 0, 1, mark(6)), 0);
    a.succeeded(mark(6));
    CHECK(local == readable);
}

TEST_ONCE(a_raw_key_maps_to_the_plain_one) {
    Sites sites;
    Buffer memory(8);
    const auto region = sites.b.expose(memory, any_key);
    std::array<std::uint8_t, 8> raw{};
    std::uint64_t base = 1;
    std::size_t size = 0;
    CHECK_EQ(fi_mr_raw_attr(region, &base, raw.data(), &size, 0), -FI_ETOOSMALL);
    CHECK_EQ(size, raw.size());
    CHECK_EQ(fi_mr_raw_attr(region, &base, raw.data(), &size, 0), 0);
    CHECK_EQ(base, 0);
    std::uint64_t key = 0;
    CHECK_EQ(fi_mr_map_raw(sites.a.domain, base, raw.data(), size - 1, &key, 0), -FI_EINVAL);
    CHECK_EQ(fi_mr_map_raw(sites.a.domain, base, raw.data(), size, &key, 0), 0);
    CHECK_EQ(key, any_key);
    CHECK_EQ(fi_mr_unmap_key(sites.a.domain, key), 0);
}

FI_TEST(a_write_does_not_overtake_a_read_if_that_order_was_asked_for) {
    Sites sites({.order = FI_ORDER_WAR});
    Buffer memory = pattern(8 * MiB, 1);
    const auto region = sites.b.expose(memory, 1);
    Buffer got(memory.size());
    const Buffer zeros(64);
    CHECK_EQ(fi_read(sites.a, got.data(), got.size(), nullptr, 0, 0, 1, mark(1)), 0);
    CHECK_EQ(fi_write(sites.a, zeros.data(), 64, nullptr, 0, memory.size() - 64, 1, mark(2)), 0);
    sites.a.succeeded(mark(1));
    sites.a.succeeded(mark(2));
    CHECK(has_pattern(got, 1));
    CHECK_EQ(memory.back(), 0);
}

template <class T> T result_of(fi_op operation, T old, T operand) {
    if constexpr (std::is_integral_v<T>) {
        if (operation == FI_BOR || operation == FI_BAND || operation == FI_BXOR) {
            return static_cast<T>(operation == FI_BOR    ? old | operand
                                  : operation == FI_BAND ? old & operand
                                                         : old ^ operand);
        }
    }
    switch (operation) {
    case FI_MIN:
        return std::min(old, operand);
    case FI_MAX:
        return std::max(old, operand);
    case FI_SUM:
        return static_cast<T>(old + operand);
    case FI_PROD:
        return static_cast<T>(old * operand);
    case FI_LOR:
        return old != 0 || operand != 0;
    case FI_LAND:
        return old != 0 && operand != 0;
    case FI_LXOR:
        return (old != 0) != (operand != 0);
    default:
        return operation == FI_ATOMIC_READ ? old : operand;
    }
}

template <class T> void check_every_operation(Sites &sites, fi_datatype type) {
    using Words = std::array<T, 4>;
    const Words before{6, 0, static_cast<T>(-3), 9};
    const Words operands{3, 5, 2, 0};
    Words words{};
    const auto region =
        sites.b.expose({reinterpret_cast<std::uint8_t *>(words.data()), sizeof words}, 1);
    for (int number = FI_MIN; number <= FI_ATOMIC_WRITE; ++number) {
        const Note note("type and operation", 100ULL * type + number);
        const auto operation = static_cast<fi_op>(number);
        const bool bitwise = operation == FI_BOR || operation == FI_BAND || operation == FI_BXOR;
        const int expected = bitwise && !std::is_integral_v<T> ? -FI_EOPNOTSUPP : 0;
        std::size_t most = 0;
        CHECK_EQ(fi_fetch_atomicvalid(sites.a, type, operation, &most), expected);
        words = before;
        Words fetched{};
        CHECK_EQ(fi_fetch_atomic(sites.a, operands.data(), 4, nullptr, fetched.data(), nullptr, 0,
                                 0, 1, type, operation, mark(1)),
                 expected);
        if (expected == 0) {
            CHECK_EQ(sites.a.succeeded(mark(1)).flags, FI_ATOMIC | FI_READ);
            CHECK(fetched == before);
            for (std::size_t i = 0; i < words.size(); ++i) {
                CHECK_EQ(words[i], result_of(operation, before[i], operands[i]));
            }
        }
    }
}

FI_TEST(every_atomic_that_is_called_valid_gives_the_right_result) {
    Sites sites;
    check_every_operation<std::int8_t>(sites, FI_INT8);
    check_every_operation<std::uint8_t>(sites, FI_UINT8);
    check_every_operation<std::int16_t>(sites, FI_INT16);
    check_every_operation<std::uint16_t>(sites, FI_UINT16);
    check_every_operation<std::int32_t>(sites, FI_INT32);
    check_every_operation<std::uint32_t>(sites, FI_UINT32);
    check_every_operation<std::int64_t>(sites, FI_INT64);
    check_every_operation<std::uint64_t>(sites, FI_UINT64);
    check_every_operation<float>(sites, FI_FLOAT);
    check_every_operation<double>(sites, FI_DOUBLE);
}

FI_TEST(atomics_keep_their_order_and_their_limits) {
    Sites sites;
    auto &[a, b] = sites;
    using Words = std::array<std::int32_t, 2>;
    Words words{};
    const auto region = b.expose({reinterpret_cast<std::uint8_t *>(words.data()), sizeof words}, 1);
    const Words operands{5, 7};
    const Words compares{10, 0};
    Words fetched{};
    insist(
        [&] { return fi_inject_atomic(sites.a, operands.data(), 2, 0, 0, 1, FI_INT32, FI_SUM); });
    CHECK_EQ(fi_atomic(a, operands.data(), 2, nullptr, 0, 0, 1, FI_INT32, FI_SUM, mark(1)), 0);
    CHECK_EQ(fi_compare_atomic(a, operands.data(), 2, nullptr, compares.data(), nullptr,
                               fetched.data(), nullptr, 0, 0, 1, FI_INT32, FI_CSWAP, mark(2)),
             0);
    CHECK_EQ(a.succeeded(mark(1)).flags, FI_ATOMIC | FI_WRITE);
    a.succeeded(mark(2));
    CHECK(fetched == Words{10, 14});
    CHECK(words == Words{5, 14});

    fi_atomic_attr limits{};
    CHECK_EQ(fi_query_atomic(a.domain, FI_LONG_DOUBLE, FI_SUM, &limits, 0), -FI_EOPNOTSUPP);
    CHECK_EQ(fi_query_atomic(a.domain, FI_INT8, FI_CSWAP_GT, &limits, FI_COMPARE_ATOMIC),
             -FI_EOPNOTSUPP);
    CHECK_EQ(fi_query_atomic(a.domain, FI_INT8, FI_SUM, &limits, 0), 0);
    const Buffer many(limits.count + 1);
    CHECK_EQ(fi_atomic(a, many.data(), many.size(), nullptr, 0, 0, 1, FI_INT8, FI_SUM, nullptr),
             -FI_EMSGSIZE);
}

TEST_ONCE(an_access_that_was_cut_short_does_not_ask_to_be_repeated) {
    setenv("WEFT_SEND_QUEUE_LIMIT", "2", 1);
    Sites sites;
    Buffer memory(4);
    const auto region = sites.b.expose(memory, 1);
    CHECK_EQ(fi_atomic(sites.a, "1234", 4, nullptr, 0, 0, 1, FI_INT8, FI_SUM, mark(1)), 0);
    const Entry entry = sites.a.await(mark(1));
    CHECK_EQ(entry.err, FI_EIO);
    CHECK_CONTAINS(entry.explanation, "WEFT_SEND_QUEUE_LIMIT");
}

TEST_ONCE(accesses_past_the_transmit_queues_size_are_refused_for_now) {
    Sites sites;
    Buffer byte(1);
    const auto region = sites.b.expose(byte, 1);
    const auto write = [&] { return fi_write(sites.a, "x", 1, nullptr, 0, 0, 1, nullptr); };
    for (std::size_t i = 0; i < sites.a.info->tx_attr->size; ++i) {
        CHECK_EQ(write(), 0);
    }
    CHECK_EQ(write(), -FI_EAGAIN);
    insist(write);
    drive_until([&] { return fi_cntr_read(sites.a.counter) == sites.a.info->tx_attr->size + 1; });
}

} // namespace
} // namespace weft::test
