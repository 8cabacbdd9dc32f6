// SPDX-License-Identifier: BSD-3-Clause
// Completion queues: their capacity, what their entries say, and which operations use them.
#include "contract/concurrency/common.hpp"

namespace weft::test {
namespace {

constexpr std::uint64_t always = WEFT_OP_ALWAYS_NOTIFY;

std::vector<weft_completion_t> poll(const OwnedQueue &queue, std::size_t max = 64) {
    std::vector<weft_completion_t> entries(max);
    entries.resize(weft_queue_poll(queue.get(), entries.data(), max));
    return entries;
}

weft_completion_t next(const OwnedQueue &queue, Where where = Where()) {
    weft_completion_t entry{};
    progress_until([&] { return weft_queue_poll(queue.get(), &entry, 1) == 1; }, where);
    return entry;
}

/// Posts a receive of an empty message.
weft_status_t expect(weft_worker_t *worker, std::uint64_t tag, const weft_op_t *op,
                     weft_endpoint_t *from = nullptr) {
    return weft_tag_receive(worker, from, nullptr, 0, tag, exact, op);
}

TEST_ONCE(a_queue_has_the_capacity_that_was_asked_for) {
    const Node node;
    CHECK_EQ(weft_queue_capacity(make_queue(node).get()), 4096);
    for (const std::size_t capacity : {1, 3, 100'000}) {
        CHECK_EQ(weft_queue_capacity(make_queue(node, capacity).get()), capacity);
    }
}

TEST(an_entry_describes_its_operation) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b);
    Buffer in(100);
    const Buffer out = pattern(60, 1);
    CHECK_EQ(weft_tag_receive(pair.b, nullptr, in.data(), in.size(), 0, any_tag,
                              with({.user_data = &in, .queue = queue.get()})),
             WEFT_IN_PROGRESS);
    CHECK_OK(send(pair.ab, out, 7, {.flags = WEFT_OP_IMMEDIATE, .immediate = 9}).wait());

    const weft_completion_t entry = next(queue);
    CHECK_OK(entry.status);
    CHECK(entry.user_data == &in && entry.endpoint == pair.ba && entry.message == nullptr);
    CHECK(entry.length == 60 && entry.tag == 7 && entry.peer == pair.a.id());
    CHECK(entry.flags == WEFT_COMPLETION_IMMEDIATE && entry.immediate == 9);
    CHECK(poll(queue).empty());
}

TEST(entries_come_oldest_first_and_no_more_than_asked) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b);
    for (std::uint64_t tag = 0; tag < 5; ++tag) {
        CHECK_EQ(expect(pair.b, 4 - tag, with({.queue = queue.get()})), WEFT_IN_PROGRESS);
    }
    for (std::uint64_t tag = 0; tag < 5; ++tag) {
        CHECK_OK(send(pair.ab, {}, tag).wait());
    }
    progress_until([&] { return pair.b.counters().posted_receives == 0; });
    CHECK(poll(queue, 0).empty());
    const auto first = poll(queue, 2);
    const auto rest = poll(queue);
    CHECK(first.size() == 2 && first[0].tag == 0 && first[1].tag == 1);
    CHECK(rest.size() == 3 && rest[0].tag == 2 && rest[2].tag == 4);
}

TEST(unfinished_and_unread_operations_both_fill_a_queue) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.a, 2);
    const auto post = [&](std::uint64_t tag) {
        return weft_tag_send(pair.ab, nullptr, 0, tag,
                             with({.flags = always, .queue = queue.get()}));
    };
    CHECK_EQ(expect(pair.a, 9, with({.queue = queue.get()})), WEFT_IN_PROGRESS);
    CHECK_EQ(post(1), WEFT_IN_PROGRESS);
    CHECK_OK(receive(pair.b, {}, 1).wait());
    CHECK_EQ(post(2), WEFT_ERR_BUSY);
    CHECK_EQ(expect(pair.a, 9, with({.queue = queue.get()})), WEFT_ERR_BUSY);

    CHECK_OK(next(queue).status);
    CHECK_EQ(post(3), WEFT_IN_PROGRESS);
    CHECK_OK(receive(pair.b, {}, 3).wait());
    CHECK_EQ(weft_tag_probe(pair.b, nullptr, 2, exact, nullptr, nullptr), WEFT_ERR_NOT_FOUND);
}

TEST(a_receive_that_a_full_queue_refuses_takes_no_message) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b, 1);
    CHECK_EQ(expect(pair.b, 9, with({.queue = queue.get()})), WEFT_IN_PROGRESS);
    CHECK_OK(send(pair.ab, {}, 1).wait());
    progress_until([&] { return pair.b.counters().held_messages == 1; });
    CHECK_EQ(expect(pair.b, 1, with({.flags = always, .queue = queue.get()})), WEFT_ERR_BUSY);
    CHECK_OK(receive(pair.b, {}, 1).returned());
}

TEST(a_small_queue_pushes_back_and_drops_nothing) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.a, 3);
    const Buffer out = pattern(300 * KiB, 1);
    std::vector<int> completions(sample_or_full(300, 5000));
    Buffer in(out.size());
    std::vector<Op> receives;
    std::size_t read = 0;
    std::size_t refusals = 0;
    const auto read_one = [&] { return ++read, ++*static_cast<int *>(next(queue).user_data); };

    Random random(1);
    for (int &count : completions) {
        receives.push_back(receive(pair.b, in, 1));
        const std::size_t length = random.one_in(10) ? out.size() : random.below(2000);
        const weft_op_t op = *with({.flags = always, .user_data = &count, .queue = queue.get()});
        while (weft_tag_send(pair.ab, out.data(), length, 1, &op) == WEFT_ERR_BUSY) {
            ++refusals;
            CHECK_EQ(read_one(), 1);
        }
    }
    while (read < completions.size()) {
        CHECK_EQ(read_one(), 1);
    }
    wait_all(receives);
    CHECK_EQ(refusals, completions.size() - 3);
    CHECK(poll(queue).empty());
}

TEST(what_leaves_no_entry_gives_its_place_back) {
    Pair pair;
    const OwnedQueue owner = make_queue(pair.a, 1);
    weft_queue_t *queue = owner.get();
    CHECK_EQ(expect(pair.a, 1, with({.flags = WEFT_OP_SYNC, .queue = queue})), WEFT_ERR_INVALID);

    weft_request_t *request = nullptr;
    CHECK_EQ(expect(pair.a, 1, with({.request = &request, .queue = queue})), WEFT_IN_PROGRESS);
    weft_request_abort(request);

    CHECK_EQ(expect(pair.a, 1, with({.flags = WEFT_OP_ERRORS_ONLY, .queue = queue})),
             WEFT_IN_PROGRESS);
    wait_all({send(pair.ba, {}, 1), send(pair.ba, {}, 2)});
    progress_until([&] { return pair.a.counters().held_messages == 1; });
    CHECK_OK(expect(pair.a, 2, with({.queue = queue})));

    CHECK(poll(owner).empty());
    CHECK_EQ(expect(pair.a, 3, with({.queue = queue})), WEFT_IN_PROGRESS);
}

TEST(an_endpoint_has_a_default_queue_and_one_for_receives) {
    Node a;
    Node b;
    const OwnedQueue general = make_queue(a);
    const OwnedQueue receives = make_queue(a);
    const OwnedQueue named = make_queue(a);
    const OwnedEndpoint ab =
        make_endpoint(a, b.address(), {.queue = general.get(), .receive_queue = receives.get()});
    Endpoint &ba = b.connect(a);

    std::uint8_t byte = 1;
    CHECK_EQ(weft_tag_send(ab.get(), nullptr, 0, 1, with({.flags = always})), WEFT_IN_PROGRESS);
    CHECK_OK(next(general).status);
    CHECK_EQ(expect(a, 2, nullptr, ab.get()), WEFT_IN_PROGRESS);
    CHECK_EQ(expect(a, 3, with({.queue = named.get()}), ab.get()), WEFT_IN_PROGRESS);
    CHECK_EQ(weft_stream_receive(ab.get(), &byte, 1, nullptr), WEFT_IN_PROGRESS);
    const Op by_callback = receive(a, ab.get(), {}, 4, exact);

    wait_all({send(ba, {}, 2), send(ba, {}, 3), send(ba, {}, 4), by_callback});
    CHECK_EQ(next(receives).tag, 2);
    CHECK_EQ(next(named).tag, 3);
    CHECK_OK(Op([&](auto *op) { return weft_stream_send(ba, "x", 1, op); }).wait());
    CHECK_EQ(next(receives).length, 1);
    CHECK(poll(general).empty() && poll(receives).empty());
}

TEST(receives_use_the_default_queue_if_they_have_none_of_their_own) {
    Node a;
    Node b;
    const OwnedQueue queue = make_queue(a, 1);
    const OwnedEndpoint ab = make_endpoint(a, b.address(), {.queue = queue.get()});
    CHECK_EQ(expect(a, 2, nullptr, ab.get()), WEFT_IN_PROGRESS);
    CHECK_EQ(weft_tag_send(ab.get(), nullptr, 0, 1, with({.flags = always})), WEFT_ERR_BUSY);
    CHECK_OK(send(b.connect(a), {}, 2).wait());
    CHECK_EQ(next(queue).tag, 2);
}

TEST(failed_entries_keep_their_messages_until_the_next_poll) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b);
    CHECK_EQ(expect(pair.b, 1, with({.queue = queue.get()})), WEFT_IN_PROGRESS);
    CHECK_EQ(expect(pair.b, 2, with({.queue = queue.get()}), pair.ba), WEFT_IN_PROGRESS);
    const Buffer out(10);
    CHECK_OK(send(pair.ab, out, 1).wait());
    progress_until([&] { return pair.b.counters().posted_receives == 1; });
    pair.a.destroy_worker();
    CHECK_EQ(pair.ba.wait_ended(), WEFT_ERR_PEER_LOST);

    const auto entries = poll(queue);
    pair.ba.destroy();
    pair.b.destroy_worker();
    CHECK_EQ(entries.size(), 2);
    CHECK(entries[0].status == WEFT_ERR_TRUNCATED && entries[0].length == 10);
    CHECK(std::strlen(entries[0].message) > 0);
    CHECK_EQ(entries[1].status, WEFT_ERR_PEER_LOST);
    CHECK_EQ(entries[1].message, pair.ba.ending.message);
}

TEST(a_request_beside_a_queue_cancels_into_it) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b);
    weft_request_t *request = nullptr;
    CHECK_EQ(expect(pair.b, 1, with({.request = &request, .queue = queue.get()})),
             WEFT_IN_PROGRESS);
    const OwnedRequest owner(request);
    weft_request_cancel(request);
    CHECK_EQ(next(queue).status, WEFT_ERR_CANCELED);
    CHECK_EQ(weft_request_test(request, nullptr), WEFT_ERR_CANCELED);
    CHECK(poll(queue).empty());
}

TEST_ONCE(a_queue_serves_only_its_own_worker_and_excludes_a_callback) {
    const Node a;
    const Node b;
    const OwnedQueue queue = make_queue(a);
    const weft_callback_t callback = [](const weft_completion_t *) { defer_failure("it ran"); };
    CHECK_EQ(expect(b, 1, with({.queue = queue.get()})), WEFT_ERR_INVALID);
    CHECK_EQ(expect(a, 1, with({.callback = callback, .queue = queue.get()})), WEFT_ERR_INVALID);
    CHECK_EQ(expect(a, 1, with({.flags = WEFT_OP_WAIT, .queue = queue.get()})), WEFT_ERR_INVALID);

    const weft_endpoint_params_t params = {.size = sizeof params, .queue = queue.get()};
    const Buffer address = a.address();
    weft_endpoint_t *endpoint = nullptr;
    CHECK_EQ(weft_endpoint_create(b, address.data(), address.size(), &params, &endpoint),
             WEFT_ERR_INVALID);
}

TEST_ONCE(a_request_that_completes_on_a_queue_takes_no_callback) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b);
    weft_request_t *request = nullptr;
    CHECK_EQ(expect(pair.b, 1, with({.request = &request, .queue = queue.get()})),
             WEFT_IN_PROGRESS);
    const weft_callback_t never = [](const weft_completion_t *) { defer_failure("it was called"); };
    CHECK_EQ(weft_request_set_callback(request, never, nullptr), WEFT_ERR_INVALID);
    weft_request_release(request);
    CHECK_OK(send(pair.ab, {}, 1).wait());
    CHECK_OK(next(queue).status);
}

TEST(operations_outlive_their_queue) {
    Node a;
    Node b;
    OwnedQueue queue = make_queue(a, 2);
    const OwnedEndpoint ab = make_endpoint(a, b.address(), {.queue = queue.get()});
    const Buffer out = pattern(MiB, 1);
    Buffer in(out.size());
    const auto post = [&] {
        return weft_tag_send(ab.get(), out.data(), out.size(), 1, with({.flags = WEFT_OP_SYNC}));
    };
    CHECK_EQ(post(), WEFT_IN_PROGRESS);
    CHECK_EQ(post(), WEFT_IN_PROGRESS);
    queue.reset();
    CHECK_EQ(post(), WEFT_IN_PROGRESS);
    for (int i = 0; i < 3; ++i) {
        CHECK_OK(receive(b, in, 1).wait());
        CHECK(std::exchange(in, Buffer(out.size())) == out);
    }
    progress_until([&] { return a.counters().active_sends == 0; });
}

TEST(a_callback_can_read_a_queue) {
    Pair pair;
    const OwnedQueue queue = make_queue(pair.b);
    std::size_t found = 0;
    CHECK_EQ(expect(pair.b, 1, with({.queue = queue.get()})), WEFT_IN_PROGRESS);
    const Op second = receive(pair.b, {}, 2);
    second.then([&] { found = poll(queue).size(); });
    wait_all({send(pair.ab, {}, 1), send(pair.ab, {}, 2), second});
    CHECK_EQ(found, 1);
}

} // namespace
} // namespace weft::test
