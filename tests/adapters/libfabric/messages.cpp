// SPDX-License-Identifier: BSD-3-Clause
// Tagged and untagged messages.
#include "adapters/libfabric/site.hpp"

#include <algorithm>
#include <array>
#include <thread>

namespace weft::test {
namespace {

FI_TEST(messages_of_every_size_arrive_with_their_tag_data_and_source) {
    Sites sites;
    auto &[a, b] = sites;
    for (const std::size_t length : {0UL, 8UL, 257UL, 70'001UL, 2 * MiB}) {
        for (const bool expected : {true, false}) {
            const Note note("length", length);
            const Buffer sent = pattern(length, length);
            Buffer got(length + 1);
            CHECK_EQ(fi_tsenddata(a, sent.data(), length, nullptr, UINT64_MAX, 0, 0x1234, mark(1)),
                     0);
            if (!expected) {
                sites.synchronize();
            }
            CHECK_EQ(fi_trecv(b, got.data(), got.size(), nullptr, 0, 0x12ff, 0xff, mark(2)), 0);
            CHECK_EQ(a.succeeded(mark(1)).flags, FI_TAGGED | FI_SEND);
            const Entry entry = b.succeeded(mark(2));
            CHECK_EQ(entry.flags, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA);
            CHECK(entry.len == length && entry.tag == 0x1234 && entry.data == UINT64_MAX);
            CHECK_EQ(entry.source, 0);
            CHECK(has_pattern(View(got).first(length), length));
        }
    }
}

FI_TEST(tagged_and_untagged_messages_never_match_each_other) {
    Sites sites;
    auto &[a, b] = sites;
    Buffer sent = pattern(3000, 1);
    Buffer got(sent.size());
    const std::array<iovec, 2> from{{{sent.data(), 1}, {&sent[1], 2999}}};
    const std::array<iovec, 3> into{{{got.data(), 2000}, {}, {&got[2000], 1000}}};
    CHECK_EQ(fi_trecv(b, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, UINT64_MAX, mark(1)), 0);
    CHECK_EQ(fi_sendv(a, from.data(), nullptr, from.size(), 0, mark(2)), 0);
    CHECK_EQ(fi_recvv(b, into.data(), nullptr, into.size(), FI_ADDR_UNSPEC, mark(3)), 0);
    CHECK_EQ(a.succeeded(mark(2)).flags, FI_MSG | FI_SEND);
    CHECK_EQ(b.succeeded(mark(3)).flags, FI_MSG | FI_RECV);
    CHECK(got == sent);

    CHECK_EQ(fi_recv(b, nullptr, 0, nullptr, FI_ADDR_UNSPEC, mark(4)), 0);
    CHECK_EQ(fi_tsend(a, nullptr, 0, nullptr, 0, 1ULL << 63, mark(5)), 0);
    CHECK_EQ(b.succeeded(mark(1)).tag, 0);
    CHECK(b.entries.empty());
}

TEST_ONCE(an_endpoint_without_untagged_messages_has_all_64_bits_of_tag) {
    Sites sites({.caps = FI_TAGGED});
    CHECK_EQ(receive_with(sites.b, {}, 1, mark(1), 0), 0);
    CHECK_EQ(receive_with(sites.b, {}, 1ULL << 63 | 1, mark(2), 0), 0);
    CHECK_EQ(send_with(sites.a, {}, 1ULL << 63 | 1, mark(3), 0), 0);
    CHECK_EQ(sites.b.succeeded(mark(2)).tag, 1ULL << 63 | 1);
}

FI_TEST(a_directed_receive_takes_only_its_peers_message_whoever_connected_first) {
    Sites sites;
    auto &[a, b] = sites;
    Site c;
    c.insert(b.name());
    CHECK_EQ(fi_tsenddata(c, nullptr, 0, nullptr, 'c', 0, 1, mark(1)), 0);
    c.succeeded(mark(1));
    CHECK_EQ(fi_trecv(b, nullptr, 0, nullptr, 0, 1, 0, mark(2)), 0);
    drive_a_while();
    CHECK(b.entries.empty());
    CHECK_EQ(fi_tsenddata(a, nullptr, 0, nullptr, 'a', 0, 1, mark(3)), 0);
    CHECK_EQ(b.succeeded(mark(2)).data, 'a');
    CHECK_EQ(fi_trecv(b, nullptr, 0, nullptr, b.insert(c.name()), 1, 0, mark(4)), 0);
    const Entry entry = b.succeeded(mark(4));
    CHECK(entry.data == 'c' && entry.source == 1);
}

FI_TEST(sends_match_in_order_and_a_small_queue_loses_no_completion) {
    Sites sites;
    const Buffer sent(100'000);
    Buffer got(sent.size());
    constexpr std::uintptr_t count = 200;
    for (std::uintptr_t i = 1; i <= count; ++i) {
        CHECK_EQ(
            fi_tsend(sites.a, sent.data(), i % 10 == 0 ? sent.size() : i, nullptr, 0, i, mark(i)),
            0);
        CHECK_EQ(fi_trecv(sites.b, got.data(), got.size(), nullptr, 0, 0, UINT64_MAX, mark(i)), 0);
    }
    for (std::uintptr_t i = 1; i <= count; ++i) {
        sites.a.succeeded(mark(i));
        CHECK_EQ(sites.b.succeeded(mark(i)).tag, i);
    }
}

FI_TEST(an_inject_frees_its_buffer_and_needs_no_more_progress_from_its_sender) {
    Sites sites;
    auto &[a, b] = sites;
    Buffer sent = pattern(256, 0);
    CHECK_EQ(send_with(a, sent, 0, mark(9), FI_INJECT), 0);
    sent.assign(sent.size(), 0);
    a.succeeded(mark(9));
    sites.synchronize();
    a.paused = true;
    for (std::uint64_t tag = 1; tag < 4; ++tag) {
        fill_pattern(sent, tag);
        CHECK_EQ(fi_tinject(a, sent.data(), sent.size(), 0, tag), 0);
    }
    Buffer got(257);
    CHECK_EQ(fi_tinject(a, got.data(), got.size(), 0, 1), -FI_EMSGSIZE);
    for (std::uint64_t tag = 0; tag < 4; ++tag) {
        CHECK_EQ(receive_with(b, got, tag, mark(1), 0), 0);
        CHECK(has_pattern(View(got).first(b.succeeded(mark(1)).len), tag));
    }
    a.paused = false;
    drive_until([&] { return fi_cntr_read(sites.a.counter) == 5; });
    CHECK(a.entries.empty());
}

FI_TEST(a_truncated_receive_fails_with_what_fitted_and_what_did_not) {
    Sites sites;
    for (const std::size_t length : {100UL, MiB}) {
        const Buffer sent = pattern(length, 1);
        Buffer got(60);
        CHECK_EQ(receive_with(sites.b, got, 7, mark(1), 0), 0);
        CHECK_EQ(send_with(sites.a, sent, 7, mark(2), FI_REMOTE_CQ_DATA), 0);
        const Entry entry = sites.b.await(mark(1));
        CHECK_EQ(entry.err, FI_ETRUNC);
        CHECK(entry.len == 60 && entry.olen == length - 60 && entry.tag == 7 &&
              entry.data == 0xda7a);
        CHECK_CONTAINS(entry.explanation, "a buffer of 60");
        CHECK(has_pattern(got, 1));
        sites.a.succeeded(mark(2));
    }
    CHECK_EQ(fi_cntr_readerr(sites.b.counter), 2);
}

FI_TEST(a_peek_describes_a_message_and_may_claim_or_discard_it) {
    Sites sites;
    auto &[a, b] = sites;
    fi_context claim{};
    const auto peek = [&](std::uint64_t flags) {
        CHECK_EQ(receive_with(sites.b, {}, 1, &claim, FI_PEEK | flags), 0);
        return sites.b.await(&claim);
    };
    CHECK_EQ(peek(0).err, FI_ENOMSG);
    const Buffer sent = pattern(MiB, 1);
    for (const std::size_t length : {10UL, MiB, 30UL, 40UL}) {
        CHECK_EQ(send_with(a, View(sent).first(length), 1, mark(length), FI_REMOTE_CQ_DATA), 0);
    }
    sites.synchronize();
    const Entry first = peek(0);
    CHECK(first.len == 10 && first.tag == 1 && first.data == 0xda7a && first.source == 0);
    CHECK_EQ(peek(FI_DISCARD).len, 10);
    CHECK_EQ(peek(FI_CLAIM).len, MiB);
    CHECK_EQ(peek(0).len, 30);
    Buffer got(MiB);
    CHECK_EQ(receive_with(b, got, 0, &claim, FI_CLAIM), 0);
    CHECK_EQ(b.succeeded(&claim).len, MiB);
    CHECK(got == sent);
    CHECK_EQ(receive_with(b, got, 0, &claim, FI_CLAIM), -FI_EINVAL);
    CHECK_EQ(peek(FI_CLAIM).len, 30);
    CHECK_EQ(receive_with(b, {}, 0, &claim, FI_CLAIM | FI_DISCARD), 0);
    b.succeeded(&claim);
    CHECK_EQ(peek(FI_CLAIM).len, 40); // Left for the close.
    CHECK_EQ(peek(0).err, FI_ENOMSG);
    a.succeeded(mark(MiB));
}

ssize_t receive_many(fid_ep *at, Space space, void *context) {
    const iovec piece{space.data(), space.size()};
    const fi_msg message{&piece, nullptr, 1, FI_ADDR_UNSPEC, context};
    return fi_recvmsg(at, &message, FI_MULTI_RECV);
}

FI_TEST(a_cancelled_receive_fails_and_takes_no_message) {
    Sites sites;
    auto &[a, b] = sites;
    Buffer space(1000);
    CHECK_EQ(receive_with(b, {}, 1, mark(1), 0), 0);
    CHECK_EQ(receive_with(b, {}, 1, mark(2), 0), 0);
    CHECK_EQ(receive_many(b, space, mark(3)), 0);
    CHECK_EQ(fi_recv(b, nullptr, 0, nullptr, 0, mark(4)), 0);
    for (const std::uintptr_t each : {1, 4, 3}) {
        CHECK_EQ(fi_cancel(b.endpoint.id(), mark(each)), 0);
        CHECK_EQ(b.await(mark(each)).err, FI_ECANCELED);
        CHECK_EQ(fi_cancel(b.endpoint.id(), mark(each)), -FI_ENOENT);
    }
    CHECK_EQ(send_with(a, {}, 1, mark(5), 0), 0);
    b.succeeded(mark(2));
}

FI_TEST(multi_receive_buffers_fill_in_order_and_are_released_after_their_last_message) {
    Sites sites;
    auto &[a, b] = sites;
    const std::size_t minimum = 100;
    CHECK_EQ(fi_setopt(b.endpoint.id(), FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum,
                       sizeof minimum),
             0);
    const Buffer sent = pattern(MiB, 1);
    std::array<Buffer, 3> spaces{Buffer(MiB + 7 + 99), Buffer(1000), Buffer(1000)};
    CHECK_EQ(receive_many(b, spaces[0], mark(1)), 0);
    CHECK_EQ(receive_many(b, spaces[1], mark(2)), 0);
    CHECK_EQ(fi_recv(b, spaces[2].data(), 1000, nullptr, FI_ADDR_UNSPEC, mark(3)), 0);
    for (const std::size_t length : {MiB, 7UL, 300UL, 400UL, 500UL}) {
        CHECK_EQ(fi_send(a, sent.data(), length, nullptr, 0, nullptr), 0);
    }

    // The first buffer falls below the minimum. Its messages may end in either order.
    std::array first{b.succeeded(mark(1)), b.succeeded(mark(1))};
    CHECK_EQ(first[0].flags, FI_MSG | FI_RECV);
    CHECK_EQ(first[1].flags, FI_MSG | FI_RECV | FI_MULTI_RECV);
    for (const Entry &entry : first) {
        CHECK(entry.buf == &spaces[0][entry.len == 7 ? MiB : 0]);
        CHECK(has_pattern({static_cast<std::uint8_t *>(entry.buf), entry.len}, 1));
    }
    CHECK_EQ(first[0].len + first[1].len, MiB + 7);
    // The second has too little room for its third message.
    CHECK(b.succeeded(mark(2)).buf == &spaces[1][0]);
    CHECK(b.succeeded(mark(2)).buf == &spaces[1][300]);
    CHECK_EQ(b.succeeded(mark(2)).flags, FI_MULTI_RECV);
    CHECK_EQ(b.succeeded(mark(3)).len, 500);

    // One that fits no buffer is truncated, here one that had arrived before.
    CHECK_EQ(fi_send(a, sent.data(), 1001, nullptr, 0, nullptr), 0);
    sites.synchronize();
    CHECK_EQ(receive_many(b, spaces[1], mark(4)), 0);
    CHECK_EQ(b.await(mark(4)).olen, 1);
    CHECK_EQ(b.succeeded(mark(4)).flags, FI_MULTI_RECV);
}

FI_TEST(selective_completion_reports_what_is_asked_for_and_every_failure) {
    Sites sites({.queue_flags = FI_SELECTIVE_COMPLETION});
    auto &[a, b] = sites;
    Buffer byte(1);
    CHECK_EQ(receive_with(b, byte, 1, mark(1), 0), 0);
    CHECK_EQ(receive_with(b, {}, 1, mark(2), 0), 0);
    CHECK_EQ(send_with(a, byte, 1, mark(3), 0), 0);
    std::uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
    CHECK_EQ(fi_control(a.endpoint.id(), FI_SETOPSFLAG, &flags), 0);
    CHECK_EQ(fi_tsend(a, byte.data(), 1, nullptr, 0, 1, mark(4)), 0);
    a.succeeded(mark(4));
    CHECK_EQ(b.await(mark(2)).err, FI_ETRUNC);
    CHECK(a.entries.empty() && b.entries.empty());
    CHECK_EQ(fi_cntr_read(a.counter), 2);
    CHECK_EQ(fi_cntr_read(b.counter), 1);
}

FI_TEST(a_send_completes_when_it_has_left_has_arrived_or_has_matched) {
    Sites sites;
    auto &[a, b] = sites;
    sites.synchronize();
    b.paused = true;
    CHECK_EQ(send_with(a, {}, 1, mark(1), FI_INJECT_COMPLETE), 0);
    CHECK_EQ(send_with(a, {}, 2, mark(2), FI_TRANSMIT_COMPLETE), 0);
    CHECK_EQ(send_with(a, {}, 3, mark(3), FI_DELIVERY_COMPLETE), 0);
    CHECK_EQ(send_with(a, {}, 4, mark(4), FI_MATCH_COMPLETE), 0);
    a.succeeded(mark(1));
    drive_a_while();
    CHECK(a.entries.empty());
    b.paused = false;
    a.succeeded(mark(2));
    a.succeeded(mark(3));
    drive_a_while();
    CHECK(a.entries.empty());
    CHECK_EQ(receive_with(b, {}, 4, mark(5), 0), 0);
    a.succeeded(mark(4));
}

TEST_ONCE(a_receive_may_ask_for_a_weaker_completion) {
    Sites sites;
    const fi_msg message{nullptr, nullptr, 0, FI_ADDR_UNSPEC, mark(1)};
    CHECK_EQ(fi_recvmsg(sites.b, &message, FI_TRANSMIT_COMPLETE), 0);
    CHECK_EQ(receive_with(sites.b, {}, 1, mark(2), FI_TRANSMIT_COMPLETE), 0);
    CHECK_EQ(fi_send(sites.a, nullptr, 0, nullptr, 0, mark(3)), 0);
    CHECK_EQ(send_with(sites.a, {}, 1, mark(4), 0), 0);
    sites.b.succeeded(mark(1));
    sites.b.succeeded(mark(2));
}

FI_TEST(closing_waits_for_injects_that_a_peer_has_not_taken_yet) {
    Child sender([](const Channel &parent) {
        Site site;
        site.insert(parent.exchange(site.name()));
        CHECK_EQ(send_with(site, {}, 0, mark(1), FI_DELIVERY_COMPLETE), 0);
        site.succeeded(mark(1));
        parent.signal();
        parent.await();
        const Buffer bytes(256);
        std::uint64_t count = 0;
        while (fi_tinject(site, bytes.data(), bytes.size(), 0, 1) == 0) {
            ++count;
        }
        const auto *digits = reinterpret_cast<std::uint8_t *>(&count);
        parent.write(Buffer(digits, digits + sizeof count));
    });
    Site site;
    site.insert(sender.exchange(site.name()));
    drive_until([&] { return sender.readable(); });
    sender.await();
    sender.signal();
    std::uint64_t count = 0;
    std::memcpy(&count, sender.read().data(), sizeof count);
    CHECK(count > 0);
    // Stay away for much longer than the sender's WEFT_CLOSE_TIMEOUT, and then write first: a
    // closed socket would answer that with a reset.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    fi_tinject(site, nullptr, 0, 0, 2);
    Buffer got(256);
    for (std::uint64_t i = 0; i < count; ++i) {
        CHECK_EQ(fi_trecv(site, got.data(), got.size(), nullptr, 0, 1, 0, mark(2)), 0);
        site.succeeded(mark(2));
    }
    sender.join();
}

FI_TEST(an_inject_is_refused_while_the_peer_has_no_room_for_it) {
    setenv("WEFT_UNEXPECTED_BYTES", "64K", 1);
    Sites sites;
    sites.synchronize();
    Buffer bytes(256);
    const auto inject = [&] { return fi_tinject(sites.a, bytes.data(), bytes.size(), 0, 1); };
    std::uint64_t count = 0;
    for (int round = 0; round < 1000; ++round) {
        count += inject() == 0 ? 1 : 0;
        sites.b.drain();
    }
    CHECK_LE(count * bytes.size(), 64 * KiB);
    sites.a.paused = true;
    for (std::uint64_t i = 0; i < count; ++i) {
        CHECK_EQ(receive_with(sites.b, bytes, 1, mark(1), 0), 0);
        sites.b.succeeded(mark(1));
    }
    insist(inject);
}

FI_TEST(a_dead_peer_fails_every_operation_that_names_it) {
    Child peer([](const Channel &parent) {
        Site site;
        site.insert(parent.exchange(site.name()));
        CHECK_EQ(send_with(site, {}, 1, mark(1), FI_DELIVERY_COMPLETE), 0);
        site.succeeded(mark(1));
        parent.signal();
        sleep_forever();
    });
    Site site;
    const Buffer name = peer.exchange(site.name());
    site.insert(name);
    drive_until([&] { return peer.readable(); });
    Buffer bytes(MiB);
    const auto post_all = [&] {
        const iovec piece{bytes.data(), 100};
        const fi_msg many{&piece, nullptr, 1, 0, mark(5)};
        CHECK_EQ(send_with(site, bytes, 2, mark(1), FI_DELIVERY_COMPLETE), 0);
        CHECK_EQ(fi_trecv(site, nullptr, 0, nullptr, 0, 2, 0, mark(2)), 0);
        CHECK_EQ(fi_write(site, bytes.data(), 8, nullptr, 0, 0, 1, mark(3)), 0);
        CHECK_EQ(fi_read(site, bytes.data(), 8, nullptr, 0, 0, 1, mark(4)), 0);
        CHECK_EQ(fi_recvmsg(site, &many, FI_MULTI_RECV), 0);
    };
    const auto check_all = [&](int error) {
        for (std::uintptr_t each = 1; each <= 5; ++each) {
            const Entry entry = site.await(mark(each));
            CHECK_EQ(entry.err, error);
            CHECK_CONTAINS(entry.explanation, "peer ");
        }
        CHECK_EQ(fi_tinject(site, nullptr, 0, 0, 1), -error);
    };
    post_all();
    peer.kill();
    check_all(FI_ECONNRESET);
    post_all();
    check_all(FI_ECONNRESET);
    // What had arrived is still there.
    CHECK_EQ(fi_trecv(site, nullptr, 0, nullptr, 0, 1, 0, mark(6)), 0);
    site.succeeded(mark(6));

    if (!on_rdma()) { // There, only silence tells that nobody is at an address.
        fi_addr_t address = 0;
        CHECK_EQ(fi_av_remove(site.addresses, &address, 1, 0), 0);
        site.insert(name);
        post_all();
        check_all(FI_EHOSTUNREACH);
    }
}

} // namespace
} // namespace weft::test
