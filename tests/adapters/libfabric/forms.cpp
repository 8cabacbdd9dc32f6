// SPDX-License-Identifier: BSD-3-Clause
// The forms of each call that the other tests do not happen to use: lists, messages and injection.
#include "adapters/libfabric/site.hpp"

#include <array>

namespace weft::test {
namespace {

std::array<iovec, 2> in_halves(Buffer &bytes) {
    return {{{bytes.data(), 3}, {&bytes[3], bytes.size() - 3}}};
}

FI_TEST(each_form_of_a_send_carries_its_bytes_and_its_data) {
    Sites sites;
    Site &a = sites.a;
    Site &b = sites.b;
    Buffer sent = pattern(40, 1);
    const auto expect = [&](std::uint64_t data) {
        Buffer got(sent.size());
        CHECK_EQ(fi_recv(b, got.data(), got.size(), nullptr, 0, mark(2)), 0);
        const Entry entry = b.succeeded(mark(2));
        CHECK_EQ(entry.flags, FI_MSG | FI_RECV | (data != 0 ? FI_REMOTE_CQ_DATA : 0));
        CHECK(got == sent && (data == 0 || entry.data == data));
    };
    insist([&] { return fi_inject(a, sent.data(), sent.size(), 0); });
    expect(0);
    insist([&] { return fi_injectdata(a, sent.data(), sent.size(), 5, 0); });
    expect(5);
    CHECK(a.entries.empty());
    CHECK_EQ(fi_senddata(a, sent.data(), sent.size(), nullptr, 6, 0, mark(1)), 0);
    expect(6);
    a.succeeded(mark(1));

    Buffer got(sent.size());
    CHECK_EQ(fi_trecvv(b, in_halves(got).data(), nullptr, 2, 0, 7, 0, mark(3)), 0);
    CHECK_EQ(fi_tsendv(a, in_halves(sent).data(), nullptr, 2, 0, 7, mark(4)), 0);
    a.succeeded(mark(4));
    CHECK(b.succeeded(mark(3)).tag == 7 && got == sent);
}

FI_TEST(each_form_of_a_read_and_a_write_moves_its_bytes) {
    Sites sites;
    Site &a = sites.a;
    Buffer memory(80);
    const auto region = sites.b.expose(memory, 1);
    Buffer sent = pattern(40, 1);
    const auto from = in_halves(sent);
    const fi_rma_iov second_half{40, 40, 1};
    const fi_msg_rma write{from.data(), nullptr, 2, 0, &second_half, 1, mark(2), 0};
    CHECK_EQ(fi_writev(a, from.data(), nullptr, 2, 0, 0, 1, mark(1)), 0);
    CHECK_EQ(fi_writemsg(a, &write, 0), 0);
    a.succeeded(mark(1));
    a.succeeded(mark(2));
    CHECK(has_pattern(View(memory).first(40), 1) && has_pattern(View(memory).last(40), 1));

    Buffer got(40);
    const auto into = in_halves(got);
    const fi_msg_rma read{into.data(), nullptr, 2, 0, &second_half, 1, mark(3), 0};
    CHECK_EQ(fi_readmsg(a, &read, 0), 0);
    CHECK_EQ(a.succeeded(mark(3)).flags, FI_RMA | FI_READ);
    CHECK(got == sent);
}

FI_TEST(each_form_of_an_atomic_takes_effect_in_turn) {
    Sites sites;
    Site &a = sites.a;
    std::uint64_t word = 0;
    const auto region = sites.b.expose({reinterpret_cast<std::uint8_t *>(&word), sizeof word}, 1);
    std::uint64_t ten = 10;
    std::uint64_t forty = 40;
    std::array<std::uint64_t, 4> old{};
    std::array<fi_ioc, 4> results{{{&old[0], 1}, {&old[1], 1}, {&old[2], 1}, {&old[3], 1}}};
    const fi_ioc operand{&ten, 1};
    const fi_ioc compare{&forty, 1};
    const fi_rma_ioc target{0, 1, 1};
    const fi_msg_atomic add{&operand, nullptr, 1, 0, &target, 1, FI_UINT64, FI_SUM, mark(1), 0};
    fi_msg_atomic swap = add;
    swap.op = FI_CSWAP;
    CHECK_EQ(fi_atomicv(a, &operand, nullptr, 1, 0, 0, 1, FI_UINT64, FI_SUM, mark(1)), 0);
    CHECK_EQ(fi_atomicmsg(a, &add, 0), 0);
    CHECK_EQ(fi_fetch_atomicv(a, &operand, nullptr, 1, &results[0], nullptr, 1, 0, 0, 1, FI_UINT64,
                              FI_SUM, mark(1)),
             0);
    CHECK_EQ(fi_compare_atomicv(a, &operand, nullptr, 1, &compare, nullptr, 1, &results[1], nullptr,
                                1, 0, 0, 1, FI_UINT64, FI_CSWAP, mark(1)),
             0);
    CHECK_EQ(fi_fetch_atomicmsg(a, &add, &results[2], nullptr, 1, 0), 0);
    CHECK_EQ(fi_compare_atomicmsg(a, &swap, &compare, nullptr, 1, &results[3], nullptr, 1, 0), 0);
    for (int each = 0; each < 6; ++each) {
        a.succeeded(mark(1));
    }
    CHECK(old == std::array<std::uint64_t, 4>{20, 30, 30, 40});
    CHECK_EQ(word, 10);
}

} // namespace
} // namespace weft::test
