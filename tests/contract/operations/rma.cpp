// SPDX-License-Identifier: BSD-3-Clause
// Put, get, notification, flush and fence, on registered and on allocated regions.
#include "contract/operations/layouts.hpp"
#include "contract/operations/memory.hpp"

namespace weft::test {
namespace {

Options notifying(std::uint64_t immediate) {
    return {.flags = WEFT_OP_IMMEDIATE, .immediate = immediate};
}

/// Puts and then gets `size` bytes at an odd offset, and checks that their neighbours are spared.
void check_round_trip(const Pair &pair, Origin origin, Layout layout, std::size_t size) {
    constexpr std::size_t margin = 3;
    const Target target(pair, origin, size + 2 * margin);
    const Buffer bytes = pattern(size, size);
    Payload out(layout, bytes, 1);
    const Op written(
        [&](auto *op) {
            return weft_rma_put(pair.ab, out.buffer(), out.length(), target.key, margin, op);
        },
        out.options());
    CHECK_OK(outcome(pair.ab, written));
    CHECK(same(target.bytes.subspan(margin, size), bytes));
    CHECK(all_are(target.bytes.first(margin), 0) && all_are(target.bytes.last(margin), 0));

    Payload in(layout, Buffer(size), 2);
    const Op read(
        [&](auto *op) {
            return weft_rma_get(pair.ab, in.buffer(), in.length(), target.key, margin, op);
        },
        in.options());
    CHECK_OK(read.wait());
    CHECK(in.bytes() == bytes);
}

TEST(puts_and_gets_move_every_size_in_every_layout) {
    const Pair pair;
    const std::size_t frame = pair.ab.link().inline_limit;
    for_each_origin([&](Origin origin) {
        for_each_layout(
            {0, 1, 8, 33, 4096, frame - 32, frame, frame + 1, MiB + 1},
            [&](Layout layout, std::size_t size) { check_round_trip(pair, origin, layout, size); });
        check_round_trip(pair, origin, Layout::contiguous, fewer(sample_or_full(20, 80)) * MiB + 5);
    });
}

TEST(a_completed_put_no_longer_needs_its_buffer) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        for (const std::size_t size : {std::size_t{8}, 100 * KiB, 4 * MiB}) {
            const Target target(pair, origin, size);
            Buffer out = pattern(size, 1);
            CHECK_OK(put(pair.ab, out, target.key, 0).wait());
            fill_pattern(out, 2);
            CHECK_OK(flush(pair.ab).wait());
            CHECK(has_pattern(target.bytes, 1));
        }
    });
}

TEST(operations_may_be_posted_before_the_connection_and_need_no_endpoint_at_the_target) {
    for_each_origin([](Origin origin) {
        Node user;
        const Node owner;
        const Exposed memory(owner, origin, 100);
        const Key key = unpack_key(user, packed_key(memory.region));
        const Endpoint &endpoint = user.connect(owner);
        const Buffer out = pattern(100, 1);
        wait_all({put(endpoint, out, key, 0), flush(endpoint)});
        CHECK(same(memory.bytes, out));
    });
}

TEST(large_gets_in_both_directions_do_not_block_each_other) {
    const Pair pair;
    const std::size_t size = fewer(16 * MiB);
    const Target at_b(pair, Origin::registered, size);
    const Exposed at_a(pair.a, Origin::registered, size);
    const Key key_to_a = unpack_key(pair.b, packed_key(at_a.region));
    fill_pattern(at_a.bytes, 1);
    fill_pattern(at_b.bytes, 2);
    Buffer from_a(size);
    Buffer from_b(size);
    std::vector<Op> gets;
    for (std::size_t offset = 0; offset < from_a.size(); offset += 64 * KiB) {
        gets.push_back(get(pair.ab, Space(from_b).subspan(offset, 64 * KiB), at_b.key, offset));
        gets.push_back(get(pair.ba, Space(from_a).subspan(offset, 64 * KiB), key_to_a, offset));
    }
    wait_all(gets);
    CHECK(has_pattern(from_a, 1) && has_pattern(from_b, 2));
}

TEST(a_notification_comes_after_its_bytes_are_visible) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        for (const std::size_t size : {std::size_t{0}, std::size_t{8}, 100 * KiB, 8 * MiB}) {
            const Target target(pair, origin, size + 16);
            const Buffer out = pattern(size, size);
            const Op notified = notification(pair.b, nullptr);
            notified.then([&] { CHECK(same(target.bytes.subspan(16), out)); });
            wait_all({put(pair.ab, out, target.key, 16, notifying(~size)), notified});
            CHECK(notified->immediate == ~size && notified->length == size && notified->tag == 16);
            CHECK(notified->flags & WEFT_COMPLETION_IMMEDIATE);
            CHECK(notified->endpoint == pair.ba && notified->peer == pair.a.id());
        }
    });
}

TEST(notifications_are_held_in_order_across_regions_and_sizes) {
    const Pair pair;
    const Target registered(pair, Origin::registered, MiB);
    const Target allocated(pair, Origin::allocated, MiB);
    const Buffer out(MiB);
    Random random(3);
    std::vector<Op> puts;
    for (std::uint64_t i = 0; i < 200; ++i) {
        const View piece = View(out).first(random.below(random.one_in(8) ? MiB : 64));
        const Key &key = random.one_in(2) ? registered.key : allocated.key;
        puts.push_back(put(pair.ab, piece, key, 0, notifying(i)));
    }
    wait_all(puts);
    progress_until([&] { return pair.b.counters().held_messages == puts.size(); });
    CHECK_EQ(weft_tag_probe(pair.b, nullptr, 0, any_tag, nullptr, nullptr), WEFT_ERR_NOT_FOUND);
    for (std::uint64_t i = 0; i < puts.size(); ++i) {
        CHECK_EQ(notification(pair.b, pair.ba)->immediate, i);
    }
    CHECK_EQ(pair.b.counters().held_messages, 0);
}

TEST(only_a_notifying_put_from_the_chosen_peer_notifies) {
    Pair pair;
    const Endpoint &other = pair.a.connect(pair.b);
    const Target target(pair, Origin::registered, 8);
    const Op chosen = notification(pair.b, pair.ba, {.cancelable = true});
    CHECK_OK(outcome(pair.ab, put(pair.ab, {}, target.key, 0)));
    check_delivery(pair.ab, pair.b);
    CHECK_OK(outcome(other, put(other, {}, target.key, 0, notifying(1))));
    chosen.cancel();
    CHECK_EQ(chosen.wait(), WEFT_ERR_CANCELED);

    const Op any = notification(pair.b, nullptr);
    CHECK_OK(any.wait());
    CHECK_EQ(any->immediate, 1);
    CHECK_EQ(notification(pair.b, nullptr, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    const Op orphan = notification(pair.b, pair.ba);
    CHECK_OK(close(pair.ab).wait());
    CHECK_EQ(orphan.wait(), WEFT_ERR_CLOSED);
}

TEST(a_flush_ends_operations_that_report_no_success) {
    const Pair pair;
    auto errors_only = sized<weft_op_t>();
    errors_only.flags = WEFT_OP_ERRORS_ONLY;
    errors_only.callback = [](const weft_completion_t *) {
        defer_failure("a success called back");
    };
    for_each_origin([&](Origin origin) {
        for (const weft_op_t *op : {static_cast<weft_op_t *>(nullptr), &errors_only}) {
            const Target written(pair, origin, 2 * MiB);
            const Target read(pair, origin, 2 * MiB);
            const Target counter(pair, origin, 8);
            fill_pattern(read.bytes, 2);
            const Buffer out = pattern(2 * MiB, 1);
            Buffer in(2 * MiB);
            std::uint64_t fetched = 1;
            const weft_atomic_t add = atomic_of(WEFT_ATOMIC_ADD, 5, &fetched);
            CHECK(accepted(weft_rma_put(pair.ab, out.data(), out.size(), written.key, 0, op)));
            CHECK(accepted(weft_rma_get(pair.ab, in.data(), in.size(), read.key, 0, op)));
            CHECK(accepted(weft_rma_atomic(pair.ab, &add, counter.key, 0, op)));
            CHECK_OK(flush(pair.ab).wait());
            CHECK(has_pattern(written.bytes, 1) && has_pattern(in, 2));
            CHECK(fetched == 0 && word_at(counter.bytes, 0) == 5);
        }
    });
}

TEST(a_failure_goes_to_its_callback_or_else_to_one_flush) {
    const Pair pair;
    Target retired(pair, Origin::registered, 8);
    retired.region.destroy();
    Buffer in(8);
    CHECK_EQ(get(pair.ab, in, retired.key, 0, {.flags = WEFT_OP_ERRORS_ONLY}).wait(),
             WEFT_ERR_ACCESS);
    CHECK_OK(flush(pair.ab).wait());

    CHECK(accepted(weft_rma_get(pair.ab, in.data(), 8, retired.key, 0, nullptr)));
    CHECK(accepted(weft_rma_put(pair.ab, in.data(), 8, retired.key, 0, nullptr)));
    const Op first = flush(pair.ab);
    const Op second = flush(pair.ab);
    CHECK_EQ(first.wait(), WEFT_ERR_ACCESS);
    CHECK(!first.message().empty());
    CHECK_OK(second.wait());
}

TEST(a_worker_flush_covers_every_endpoint_and_reports_an_error) {
    Pair pair;
    const auto flush_worker = [&] {
        return Op([&](auto *op) { return weft_worker_flush(pair.a, op); });
    };
    CHECK_OK(flush_worker().wait());

    Node slow;
    const Endpoint &to_slow = pair.a.connect(slow);
    const Exposed far(slow, Origin::registered, 8);
    const Key far_key = unpack_key(pair.a, packed_key(far.region));
    Target near(pair, Origin::registered, 8);
    slow.paused = true;
    CHECK(accepted(weft_rma_commit(pair.ab, 1, near.key, 0, nullptr)));
    CHECK(accepted(weft_rma_commit(to_slow, 2, far_key, 0, nullptr)));
    const Op flushed = flush_worker();
    settle();
    CHECK(!flushed.done());
    slow.paused = false;
    CHECK_OK(flushed.wait());
    CHECK(word_at(near.bytes, 0) == 1 && word_at(far.bytes, 0) == 2);

    near.region.destroy();
    CHECK(accepted(weft_rma_commit(pair.ab, 3, near.key, 0, nullptr)));
    CHECK_EQ(flush_worker().wait(), WEFT_ERR_ACCESS);
    CHECK_OK(flush_worker().wait());
}

TEST_ON("shm,tcp,frames", a_cancelled_worker_flush_leaves_its_error_to_the_next) {
    Pair pair;
    Target target(pair, Origin::registered, 8);
    const auto flush_worker = [&](auto *op) { return weft_worker_flush(pair.a, op); };
    target.region.destroy();
    pair.b.paused = true;
    CHECK(accepted(weft_rma_commit(pair.ab, 1, target.key, 0, nullptr)));
    const Op cancelled(flush_worker, {.cancelable = true});
    cancelled.cancel();
    CHECK_EQ(cancelled.wait(), WEFT_ERR_CANCELED);
    pair.b.paused = false;
    CHECK_EQ(Op(flush_worker).wait(), WEFT_ERR_ACCESS);
    CHECK_OK(Op(flush_worker).wait());
}

TEST(a_fence_orders_puts_gets_and_atomics_on_the_same_bytes) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        const Target target(pair, origin, 8 * MiB);
        const Buffer first = pattern(8 * MiB, 1);
        const Buffer second(8);
        const std::size_t last_word = first.size() - 8;
        Buffer between(first.size());
        std::uint64_t fetched = 1;
        const auto fenced = [&](const Op &op) {
            CHECK_OK(weft_endpoint_fence(pair.ab));
            return op;
        };
        wait_all({fenced(put(pair.ab, first, target.key, 0)),
                  fenced(get(pair.ab, between, target.key, 0)),
                  fenced(put(pair.ab, second, target.key, last_word)),
                  atomic(pair.ab, atomic_of(WEFT_ATOMIC_ADD, 9, &fetched), target.key, last_word)});
        CHECK(between == first);
        CHECK(fetched == 0 && word_at(target.bytes, last_word) == 9);
    });
}

TEST(a_fence_holds_a_flag_or_a_message_back_behind_data_in_another_region) {
    for_each_origin([](Origin flag_origin) {
        Pair pair;
        const Target data(pair, Origin::registered, 4 * MiB);
        const Target flag(pair, flag_origin, 1);
        const Buffer out = pattern(4 * MiB, 1);
        const Buffer raised{1};
        const Op told = receive(pair.b, {}, 1);
        told.then([&] { CHECK(same(data.bytes, out)); });
        const Op written = put(pair.ab, out, data.key, 0);
        CHECK_OK(weft_endpoint_fence(pair.ab));
        const Op flagged = put(pair.ab, raised, flag.key, 0);
        const Op sent = send(pair.ab, {}, 1);
        CHECK(flag.bytes[0] == 0 || native_rma());
        progress_until([&] { return flag.bytes[0] == 1; });
        CHECK(same(data.bytes, out));
        wait_all({written, flagged, sent, told});
    });
}

TEST(a_put_that_cannot_start_is_refused_by_try_or_can_be_cancelled) {
    Pair pair;
    const Target bulk(pair, Origin::registered, fewer(32 * MiB));
    const Target target(pair, Origin::registered, 8);
    const Buffer out(bulk.bytes.size(), 1);
    pair.b.paused = true;
    std::uint64_t fetched = 0;
    if (native_rma()) {
        // A device takes any amount for a paused target, so wait behind what only that can answer.
        atomic(pair.ab, atomic_of(WEFT_ATOMIC_ADD, 1, &fetched), bulk.key, 0);
        CHECK_OK(weft_endpoint_fence(pair.ab));
    }
    const Op blocking = put(pair.ab, out, bulk.key, 0);
    settle();
    const View word = View(out).first(8);
    CHECK_EQ(put(pair.ab, word, target.key, 0, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    const Op queued = put(pair.ab, word, target.key, 0, {.cancelable = true});
    queued.cancel();
    CHECK_EQ(queued.wait(), WEFT_ERR_CANCELED);
    pair.b.paused = false;
    CHECK_OK(outcome(pair.ab, blocking));
    CHECK(all_are(target.bytes, 0));
}

TEST(a_close_lands_earlier_puts_and_refuses_later_ones) {
    for_each_origin([](Origin origin) {
        const Pair pair;
        const Target target(pair, origin, 4 * MiB);
        Buffer out = pattern(4 * MiB, 1);
        const Op written = put(pair.ab, out, target.key, 0);
        const Op closed = close(pair.ab);
        wait_all({put(pair.ab, out, target.key, 0), get(pair.ab, out, target.key, 0),
                  commit(pair.ab, 0, target.key, 0)},
                 WEFT_ERR_CLOSED);
        wait_all({written, closed});
        CHECK(has_pattern(target.bytes, 1));
    });
}

TEST_ON("shm", an_allocated_region_is_reached_while_its_owner_is_stopped) {
    Node node;
    Child owner([](const Channel &parent) {
        const Node own;
        const Exposed memory(own, Origin::allocated, MiB + 8);
        parent.write(own.address());
        parent.write(packed_key(memory.region));
        parent.await();
        CHECK(has_pattern(memory.bytes.first(MiB), 1) && word_at(memory.bytes, MiB) == 12);
    });
    const Endpoint &endpoint = node.connect(owner.read());
    const Key key = unpack_key(node, owner.read());
    endpoint.wait_open();
    owner.stop();

    const Buffer out = pattern(MiB, 1);
    Buffer in(MiB);
    std::uint64_t fetched = 0;
    CHECK_OK(outcome(endpoint, put(endpoint, out, key, 0)));
    CHECK_OK(outcome(endpoint, commit(endpoint, 5, key, MiB)));
    CHECK_OK(weft_endpoint_fence(endpoint));
    wait_all({get(endpoint, in, key, 0),
              atomic(endpoint, atomic_of(WEFT_ATOMIC_ADD, 7, &fetched), key, MiB),
              flush_range(endpoint, key, 0, MiB, WEFT_FLUSH_VISIBLE)});
    CHECK(in == out && fetched == 5);
    CHECK_LE(2 * MiB, endpoint.link().direct_bytes);
    owner.resume();
    owner.signal();
    owner.join();
}

TEST(counters_count_the_operations_that_this_side_began) {
    for_each_origin([](Origin origin) {
        const Pair pair;
        const Target target(pair, origin, MiB);
        Buffer bytes(MiB);
        std::uint64_t fetched = 0;
        CHECK_OK(put(pair.ab, bytes, target.key, 0).wait());
        CHECK_OK(put(pair.ab, View(bytes).first(10), target.key, 0).wait());
        CHECK_OK(get(pair.ab, Space(bytes).first(500), target.key, 0).wait());
        wait_all({atomic(pair.ab, atomic_of(WEFT_ATOMIC_ADD, 1), target.key, 0),
                  atomic(pair.ab, atomic_of(WEFT_ATOMIC_OR, 1, &fetched), target.key, 0),
                  flush(pair.ab)});
        for (const weft_counters_t &counters : {pair.ab.counters(), pair.a.counters()}) {
            CHECK(counters.puts == 2 && counters.gets == 1 && counters.atomics == 2);
            CHECK_EQ(counters.bytes_sent, MiB + 10);
            CHECK_EQ(counters.bytes_received, 500);
            CHECK(counters.messages_sent == 0 && counters.errors == 0);
            CHECK(counters.active_sends == 0 && counters.queued_sends == 0);
        }
        const weft_counters_t passive = pair.ba.counters();
        CHECK(passive.puts == 0 && passive.gets == 0 && passive.atomics == 0);
        CHECK(passive.bytes_sent == 0 && passive.bytes_received == 0);
    });
}

} // namespace
} // namespace weft::test
