// SPDX-License-Identifier: BSD-3-Clause
// Requests: waiting, continuing and awaiting, and what dropping one means.
#include "cxx/fixture.hpp"

namespace weft::test {
namespace {

TEST(a_request_is_waited_for_cancelled_or_timed_out) {
    Peers peers;
    const Request request = peers.b.receive({}, 1);
    CHECK(request.wait(1ms).pending());
    request.cancel();
    CHECK_EQ(request.wait().status(), WEFT_ERR_CANCELED);
    CHECK_EQ(peers.b.receive({}, 1, {.timeout = 0s}).wait().status(), WEFT_ERR_TIMED_OUT);
}

TEST(a_continuation_runs_once_and_is_then_freed) {
    Peers peers;
    const Witness witness;
    int calls = 0;
    int value = 0;
    Request request =
        peers.b.receive(object(value), 1).then([&, token = witness.token()](const Result &result) {
            calls += result.ok() ? 1 : 100;
        });
    CHECK(calls == 0 && witness.alive());
    CHECK_THROWS(WEFT_ERR_INVALID, request.then([](const Result &) {}));

    peers.deliver(5, 1);
    peers.succeed(request);
    CHECK(calls == 1 && value == 5 && !witness.alive());
    request.then([&](auto &) { ++calls; });
    CHECK_EQ(calls, 2);
}

TEST(a_continuation_may_replace_its_own_request) {
    Peers peers;
    Request request = peers.b.receive({}, 1);
    std::string seen;
    request.then([&, text = std::string(100, 'x')](const Result &) {
        request = peers.b.receive({}, 2);
        seen = text;
    });
    peers.succeed(peers.ab.send({}, 1));
    peers.until([&] { return seen.size() == 100; });
    CHECK(!request.done());
}

TEST(a_continuation_may_destroy_the_request_that_is_waited_for) {
    Peers peers;
    auto request = std::make_unique<Request>(peers.b.receive({}, 1, {.timeout = 1ms}));
    request->then([&](const Result &) { request.reset(); });
    const Result result = request->wait();
    CHECK(!request);
    CHECK_EQ(result.status(), WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(result.message(), "time");
}

TEST(a_dropped_receive_takes_nothing_and_runs_nothing) {
    Peers peers;
    const Witness witness;
    int value = 0;
    (void)peers.b.receive(object(value), 1).then([token = witness.token()](const Result &) {
        fail("the continuation ran");
    });
    CHECK(!witness.alive());
    peers.deliver(5, 1);
    CHECK_EQ(value, 0);
    CHECK(peers.b.probe(1).ok());
}

// The buffer is overwritten at once, so a late read or write shows without a sanitizer too.
TEST(a_transfer_dropped_at_any_moment_lets_go_of_its_buffer) {
    const Buffer original = pattern(2 * MiB, 1);
    const Buffer spoiled(original.size(), 0xee);
    for (int steps = 0; steps < 12; ++steps) {
        const Note note("steps", steps);
        const bool drop_send = steps % 2 == 0;
        Peers peers;
        Buffer out = original;
        Buffer in(out.size());
        std::array requests{peers.ab.send(out, 1), peers.b.receive(peers.ba, in, 1)};
        peers.until([left = steps / 2]() mutable { return left-- == 0; });

        requests[drop_send ? 0 : 1] = Request();
        std::ranges::copy(spoiled, (drop_send ? out : in).begin());
        const Request &other = requests[drop_send ? 1 : 0];
        peers.finish(peers.ba.close({.timeout = 50ms}));
        const bool delivered = peers.finish(other).ok();
        CHECK(drop_send ? !delivered || in == original : in == spoiled);
    }
}

TEST(a_detached_request_goes_on) {
    Peers peers;
    const Witness witness;
    int value = 0;
    int seen = 0;
    peers.b.receive(object(value), 1)
        .then([&, token = witness.token()](const Result &) { seen = value; })
        .detach();
    CHECK(witness.alive());
    peers.deliver(5, 1);
    peers.until([&] { return seen == 5; });
    CHECK(!witness.alive());
}

TEST(a_coroutine_is_resumed_by_progress_unless_it_need_not_suspend) {
    Peers peers;
    std::optional<Result> result;
    const Task suspended = receive_into(peers.b, 1, result);
    CHECK(!suspended.done());
    peers.deliver(5, 1);
    peers.until([&] { return suspended.done(); });
    CHECK(result->ok() && result->length() == sizeof(int));

    peers.deliver(5, 2);
    CHECK(receive_into(peers.b, 2, result).done());
    CHECK_EQ(result->tag(), 2);
}

TEST(an_awaited_request_can_be_moved_and_cancelled) {
    Peers peers;
    std::optional<Result> result;
    auto first = std::make_unique<Request>(peers.b.receive({}, 1));
    const Task task = await_into(*first, result);
    Request second = std::move(*first);
    first.reset();
    CHECK_THROWS(WEFT_ERR_INVALID, second.detach());
    second.cancel();
    peers.until([&] { return task.done(); });
    CHECK_EQ(result->status(), WEFT_ERR_CANCELED);
}

TEST(destroying_a_coroutine_aborts_the_request_in_its_frame) {
    Peers peers;
    std::optional<Result> result;
    receive_into(peers.b, 1, result).destroy();
    peers.deliver(5, 1);
    CHECK(!result && peers.b.probe(1).ok());
}

TEST(destroying_a_coroutine_leaves_a_request_that_it_borrowed) {
    Peers peers;
    std::optional<Result> result;
    Request request = peers.b.receive({}, 1);
    await_into(request, result).destroy();
    peers.succeed(peers.ab.send({}, 1));
    peers.succeed(request);
    CHECK(!result);
}

TEST(a_coroutine_destroyed_just_before_its_turn_is_not_resumed) {
    Peers peers;
    std::optional<Result> result;
    Request first = peers.b.receive(peers.ba, {}, 1);
    Request second = peers.b.receive(peers.ba, {}, 2);
    Task task = await_into(second, result);
    first.then([&](const Result &) { task.destroy(); });
    first.cancel();
    second.cancel();
    CHECK_EQ(peers.finish(second).status(), WEFT_ERR_CANCELED);
    CHECK(!result);
}

TEST(destroying_a_worker_resumes_its_coroutines) {
    Peers peers;
    std::optional<Result> result;
    std::optional<Result> retried;
    const Task task = receive_into(peers.b, 1, result);
    const Request request = peers.b.receive({}, 2).then(
        [&](const Result &) { retried = peers.b.receive({}, 2).test(); });
    peers.b.reset();
    CHECK(task.done());
    CHECK_EQ(result->status(), WEFT_ERR_CANCELED);
    CHECK_EQ(request.wait().status(), WEFT_ERR_CANCELED);
    CHECK(retried->failed());
}

TEST(everything_is_destroyed_in_any_order_around_a_suspended_coroutine) {
    enum Part { coroutine, request, endpoint, worker, context };
    std::array order{coroutine, request, endpoint, worker, context};
    do {
        Peers peers;
        std::optional<Result> result;
        auto awaited = std::make_unique<Request>(peers.b.receive(peers.ba, {}, 1));
        Task task = await_into(*awaited, result);
        for (const Part part : order) {
            switch (part) {
            case coroutine:
                task.destroy();
                break;
            case request:
                awaited.reset();
                break;
            case endpoint:
                peers.ba.reset();
                peers.b.progress();
                break;
            case worker:
                peers.b.reset();
                break;
            case context:
                peers.context.reset();
                break;
            }
        }
        const Part first = order[order[0] == context ? 1 : 0];
        CHECK_EQ(result.has_value(), first == endpoint || first == worker);
        CHECK(!result || result->status() == WEFT_ERR_CANCELED);
    } while (std::ranges::next_permutation(order).found);
}

/// Frees its own frame when it ends, on whichever thread that is.
struct Forgotten {
    struct promise_type {
        Forgotten get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
};

Forgotten count_when_done(Request request, std::atomic<std::size_t> &count) {
    const Result result = co_await request;
    count += result.ok() ? 1 : 0;
}

TEST(completions_race_with_awaiting_continuing_and_dropping) {
    const std::size_t rounds = sample_or_full(3000, 60000);
    Peers peers(WEFT_WORKER_THREAD_SAFE);
    const Endpoint self = peers.a.connect(peers.a.address());
    std::atomic<std::size_t> count = 0;
    const std::jthread poller([&](const std::stop_token &stop) {
        while (!stop.stop_requested()) {
            if (!peers.a.progress()) {
                std::this_thread::yield();
            }
        }
    });

    Random random(1);
    for (std::size_t round = 0; round < rounds; ++round) {
        std::array requests{peers.a.receive({}, 1), peers.a.receive({}, 2), peers.a.receive({}, 3)};
        for (const std::uint64_t tag : {1, 2, 3}) {
            self.send({}, tag).detach();
        }
        for (auto spins = random.below(30); spins > 0 && !requests[0].done(); --spins) {
        }
        count_when_done(std::move(requests[0]), count);
        std::move(requests[1]).then([&](const Result &) { ++count; }).detach();

        auto scratch = std::make_unique<int>();
        requests[2].then([target = scratch.get()](const Result &) { ++*target; });
        requests[2] = Request();
        scratch.reset();
        while (count != 2 * (round + 1)) {
            std::this_thread::yield();
        }
    }
    CHECK_EQ(count.load(), 2 * rounds);
}

} // namespace
} // namespace weft::test
