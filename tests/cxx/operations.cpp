// SPDX-License-Identifier: BSD-3-Clause
// Every object and operation of the C API is reachable from C++, with the right arguments.
#include "cxx/fixture.hpp"

#include <cstring>
#include <list>

namespace weft::test {
namespace {

template <class... Types>
constexpr bool move_only = ((std::is_nothrow_move_constructible_v<Types> &&
                             std::is_nothrow_move_assignable_v<Types> &&
                             !std::is_copy_constructible_v<Types>)&&...);
static_assert(move_only<Context, Worker, Endpoint, Request, Queue, Message, ActiveMessage, Region,
                        Key, ErrorHandler>);

static_assert(std::is_convertible_v<std::vector<double> &, Sink>);
static_assert(std::is_convertible_v<int (&)[3], Sink>);
static_assert(std::is_convertible_v<std::string_view, Source>);
static_assert(!std::is_convertible_v<const std::vector<int> &, Sink>, "read-only");
static_assert(!std::is_convertible_v<std::vector<int>, Source>, "would dangle");
static_assert(!std::is_convertible_v<std::vector<std::string> &, Source>, "not plain data");
static_assert(!std::is_convertible_v<std::list<int> &, Source>, "not contiguous");

static_assert(Timeout(2ms).nanoseconds() == 2'000'000);
static_assert(Timeout(0.25ns).nanoseconds() == 1);
static_assert(Timeout(-1s).nanoseconds() == 0);
static_assert(Timeout(std::chrono::hours::max()).nanoseconds() == WEFT_FOREVER);

TEST_ONCE(set_up_throws_an_error_that_explains) {
    CHECK_THROWS(WEFT_ERR_SETTING, Context({.settings = {"LOG_LEVEL=loud"}}));
    const Context context;
    const Worker worker(context);
    const std::array<std::byte, 16> junk{};
    CHECK_THROWS(WEFT_ERR_INVALID, (void)worker.connect(junk));
    CHECK_THROWS(WEFT_ERR_INVALID, Key(context, junk));
    CHECK_THROWS(WEFT_ERR_INVALID, (void)Worker().address());
}

TEST_ONCE(a_context_takes_defaults) {
    const Context context({.defaults = {"MAX_RAILS=3"}});
    CHECK(std::ranges::any_of(context.settings(), [](const weft_setting_info_t &setting) {
        return setting.name == std::string_view("WEFT_MAX_RAILS") &&
               setting.value == std::string_view("3");
    }));
}

TEST_ONCE(a_context_describes_itself) {
    const Context context({.settings = {"LOG_LEVEL=error"}});
    CHECK_EQ(version(), weft_version());
    CHECK_EQ(flavor(), weft_flavor());
    CHECK(std::ranges::any_of(context.plugins(), [](const weft_plugin_info_t &plugin) {
        return plugin.name == std::string_view("tcp") && plugin.selected != 0;
    }));
    CHECK(std::ranges::any_of(context.settings(), [](const weft_setting_info_t &setting) {
        return setting.name == std::string_view("WEFT_LOG_LEVEL") &&
               setting.origin == std::string_view("api");
    }));
}

TEST_ONCE(a_worker_is_narrowed_and_described) {
    Peers peers;
    const Worker narrow(peers.context, {.transports = "tcp", .devices = "lo"});
    const Endpoint endpoint = narrow.connect(peers.b.address());
    peers.until([&] { return narrow.progress(), Peers::is_open(endpoint); });
    CHECK_EQ(endpoint.links().at(0).transport, "tcp");
    CHECK_EQ(endpoint.info().peer, peers.b.id());

    peers.deliver(1, 1);
    CHECK_EQ(peers.ab.counters().messages_sent, 1);
    CHECK_CONTAINS(peers.a.counters_json(), "\"messages_sent\"");
}

TEST(a_result_carries_the_whole_completion) {
    Peers peers;
    const std::array out{1.5, 2.5, 3.5};
    std::vector<double> in(4);
    const Request received = peers.b.receive(peers.ba, in, {0x100, 0xf00});
    CHECK(received.test().pending());
    peers.succeed(peers.ab.send(out, 0x123, {.immediate = 0}));

    const Result result = peers.finish(received);
    CHECK(result.ok() && !result.failed() && !result.pending());
    CHECK_EQ(result.length(), sizeof out);
    CHECK_EQ(result.tag(), 0x123);
    CHECK(result.immediate() == 0U);
    CHECK_EQ(result.peer(), peers.a.id());
    CHECK(result.endpoint() == peers.ba);
    CHECK(in == std::vector{1.5, 2.5, 3.5, 0.0});
}

TEST(a_send_has_the_same_result_whenever_it_ends) {
    Peers peers;
    const int value = 1;
    for (const std::uint64_t flags : {0, +WEFT_OP_ALWAYS_NOTIFY}) {
        const Result sent = peers.finish(peers.ab.send(object(value), 7, {.flags = flags}));
        CHECK(sent.ok() && sent.endpoint() == peers.ab);
        CHECK(sent.length() == sizeof value && sent.tag() == 7);
    }
}

TEST(a_failure_is_a_result_that_owns_its_message) {
    Peers peers;
    char little = 0;
    peers.deliver(1, 1);
    const Result truncated = peers.finish(peers.b.receive(object(little), 1));
    const Result refused = peers.ab.send({}, 1, {.flags = WEFT_OP_FILL}).test();
    peers.b.reset();

    CHECK_EQ(truncated.status(), WEFT_ERR_TRUNCATED);
    CHECK_EQ(truncated.length(), sizeof(int));
    CHECK(!truncated.immediate());
    CHECK_EQ(refused.status(), WEFT_ERR_INVALID);
    for (const Result &result : {truncated, refused}) {
        CHECK(std::strcmp(result.message(), weft_status_string(result.status())) != 0);
        CHECK_THROWS(result.status(), result.check());
    }
}

/// Travels back to front.
struct Reversed {
    void pack(std::size_t offset, std::span<std::byte> to) const {
        for (std::byte &byte : to) {
            byte = std::byte(text[text.size() - ++offset]);
        }
    }
    void unpack(std::size_t offset, Bytes from) {
        for (const std::byte byte : from) {
            text[text.size() - ++offset] = char(byte);
        }
    }
    std::string text;
};

TEST(lists_and_packed_objects_are_buffers) {
    Peers peers;
    const Reversed out{"stressed"};
    std::string head(3, ' ');
    std::string tail(5, ' ');
    const std::array parts{iovec{head.data(), head.size()}, iovec{tail.data(), tail.size()}};
    peers.succeed(peers.ab.send(Packed(out, 8), 1));
    peers.succeed(peers.b.receive(parts, 1));
    CHECK_EQ(head + "|" + tail, "des|serts");

    Reversed in{std::string(8, ' ')};
    peers.succeed(peers.ab.send(parts, 2));
    peers.succeed(peers.b.receive(Packed(in, 8), any_tag));
    CHECK_EQ(in.text, "stressed");
}

TEST(a_claimed_message_is_received_or_discarded) {
    Peers peers;
    CHECK_EQ(peers.b.probe(any_tag).status(), WEFT_ERR_NOT_FOUND);
    CHECK(!peers.b.claim(any_tag));
    peers.deliver(10, 1);
    peers.deliver(20, 2);
    CHECK_EQ(peers.b.probe(any_tag, peers.ba).tag(), 1);
    CHECK(peers.b.claim(any_tag));

    int value = 0;
    Message second = peers.b.claim(any_tag);
    CHECK_EQ(second.info().tag(), 2);
    CHECK_EQ(second.receive(object(value), {.flags = WEFT_OP_SYNC}).test().status(),
             WEFT_ERR_INVALID);
    CHECK(second);
    peers.succeed(second.receive(object(value)));
    CHECK(!second);
    CHECK_EQ(value, 20);
}

TEST(a_kept_active_message_is_fetched_and_answered) {
    Peers peers;
    ActiveMessage kept;
    std::string answer;
    peers.b.on_active_message(3, [&](ActiveMessageRef am) { kept = am.keep(); });
    peers.a.on_active_message(4, [&](ActiveMessageRef am) {
        answer.assign(reinterpret_cast<const char *>(am.data()->data()), am.data()->size());
    });

    const Buffer out = pattern(100 * KiB, 1);
    const int header = 77;
    const Request sent =
        peers.ab.am_send(3, as_bytes(object(header)), out, {.flags = WEFT_OP_RENDEZVOUS});
    peers.until([&] { return bool(kept); });
    CHECK_EQ(kept.id(), 3);
    CHECK(std::ranges::equal(kept.header(), as_bytes(object(header))));
    CHECK(!kept.data());

    Buffer in(kept.length());
    peers.succeed(kept.receive(in));
    peers.succeed(sent);
    CHECK(in == out);
    peers.succeed(kept.reply().am_send(4, {}, std::string_view("thanks")));
    peers.until([&] { return answer == "thanks"; });
}

TEST(a_stream_is_read_to_its_end) {
    Peers peers;
    CHECK(peers.b.readable_streams().empty());
    peers.succeed(peers.ab.stream_send(std::string_view("abc")));
    peers.succeed(peers.ab.close());
    CHECK(peers.b.readable_streams() == std::vector<EndpointRef>{peers.ba});

    std::string in(5, '.');
    const Result result = peers.finish(peers.ba.stream_receive(in, {.flags = WEFT_OP_FILL}));
    CHECK_EQ(result.status(), WEFT_ERR_CLOSED);
    CHECK_EQ(result.length(), 3);
    CHECK_EQ(in, "abc..");
}

TEST(remote_memory_is_written_and_read) {
    Peers peers;
    std::array<std::uint64_t, 4> words{};
    const Region target(peers.context, words, {.access = WEFT_ACCESS_ALL});
    const Key key(peers.context, target.key());
    CHECK_EQ(key.info().length, sizeof words);

    const Region local = Region::allocate(peers.context, 16);
    local.prefetch(0, 16, WEFT_ADVICE_WRITE);
    std::ranges::fill(local.bytes(), std::byte{1});
    const Request notified = peers.b.receive_notification();
    peers.succeed(peers.ab.put(local.bytes(), key.at(8), {.immediate = 5, .region = &local}));
    CHECK(peers.finish(notified).immediate() == 5U);
    CHECK(peers.ab.fence().ok());
    peers.succeed(peers.ab.commit(9, key.at(0)));
    peers.succeed(peers.ab.flush(key.at(0), 8, WEFT_FLUSH_VISIBLE));

    std::array<std::uint64_t, 4> copy{};
    peers.succeed(peers.ab.get(copy, key.at(0)));
    CHECK(copy == std::array<std::uint64_t, 4>{9, 0x0101010101010101, 0x0101010101010101, 0});
    CHECK_EQ(peers.finish(peers.ab.get(copy, key.at(1))).status(), WEFT_ERR_ACCESS);
}

TEST(an_atomic_takes_its_width_from_its_type) {
    Peers peers;
    alignas(8) std::array<std::int32_t, 4> words{5, 7, 0, 0};
    const Region target(peers.context, words, {.access = WEFT_ACCESS_ATOMIC});
    const Key key(peers.context, target.key());

    std::int32_t old = 0;
    peers.succeed(peers.ab.fetch_atomic(WEFT_ATOMIC_ADD, -6, old, key.at(0)));
    CHECK_EQ(old, 5);
    peers.succeed(peers.ab.compare_swap(-1, 3, old, key.at(0)));
    CHECK_EQ(old, -1);
    peers.succeed(peers.ab.atomic<std::int64_t>(WEFT_ATOMIC_OR, -1, key.at(8)));
    peers.succeed(peers.a.flush());
    CHECK(words == std::array{3, 7, -1, -1});
}

TEST(an_atomic_takes_its_arithmetic_from_its_type) {
    Peers peers;
    struct {
        double real = 1.5;
        std::int32_t with_sign = 5;
        std::uint16_t without_sign = 5;
        std::int8_t narrow = -7;
    } words;
    const Region target(peers.context, object(words), {.access = WEFT_ACCESS_ATOMIC});
    const Key key(peers.context, target.key());

    double old = 0;
    peers.succeed(peers.ab.fetch_atomic(WEFT_ATOMIC_ADD, 0.25, old, key.at(0)));
    peers.succeed(peers.ab.atomic<std::int32_t>(WEFT_ATOMIC_MIN, -1, key.at(8)));
    peers.succeed(peers.ab.atomic<std::uint16_t>(WEFT_ATOMIC_MAX, UINT16_MAX, key.at(12)));
    peers.succeed(peers.ab.atomic<std::int8_t>(WEFT_ATOMIC_MAX, 3, key.at(14)));
    peers.succeed(peers.a.flush());
    CHECK(old == 1.5 && words.real == 1.75);
    CHECK_EQ(words.with_sign, -1);
    CHECK(words.without_sign == UINT16_MAX && words.narrow == 3);
}

TEST(a_region_takes_a_number_and_an_atomic_device) {
    Peers peers;
    int word = 9;
    const Region target(peers.context, object(word), {.access = WEFT_ACCESS_READ, .number = 0});
    int got = 0;
    peers.succeed(peers.ab.get(object(got), Key::from_number(peers.context, 0).at(0)));
    CHECK_EQ(got, 9);
    CHECK_THROWS(WEFT_ERR_UNSUPPORTED,
                 Region(peers.context, object(word), {.atomic_device = "none"}));
}

TEST_ON("tcp", a_short_address_names_and_reaches_its_worker) {
    Peers peers;
    const ShortAddress address = peers.b.short_address();
    CHECK_EQ(address_id(address), peers.b.id());
    const Endpoint endpoint = peers.a.connect(address);
    peers.until([&] { return Peers::is_open(endpoint); });
}

TEST_ON("shm", an_allocated_region_is_mapped) {
    const Context context;
    const Region region = Region::allocate(context, 100, {.access = WEFT_ACCESS_ALL});
    const Key key(context, region.key());
    key.mapped().back() = std::byte{42};
    CHECK(region.bytes().back() == std::byte{42});
}

TEST(detached_operations_complete_on_queues) {
    Peers peers;
    const Queue queue = peers.b.create_queue(1);
    CHECK_EQ(queue.capacity(), 1);
    int value = 0;
    const Detached how{.queue = &queue, .user_data = &value};
    CHECK(peers.b.receive(object(value), 1, how).pending());
    CHECK_EQ(peers.b.receive(object(value), 1, how).status(), WEFT_ERR_BUSY);
    CHECK(!queue.wait(1ms));

    peers.deliver(6, 1);
    CHECK(queue.wait() && !queue.arm());
    CHECK_EQ(queue.poll([&](const Result &result) { CHECK(result.user_data() == &value); }), 1);
    CHECK_EQ(value, 6);

    const Endpoint second = peers.b.connect(peers.a.address(), {.queue = &queue});
    CHECK(second.send({}, 2, Detached{.options = {.flags = WEFT_OP_ALWAYS_NOTIFY}}).pending());
    peers.until([&] {
        return queue.poll([&](const Result &result) { CHECK(result.endpoint() == second); }) == 1;
    });
}

TEST_ONCE(workers_and_queues_sleep_and_wake) {
    const Worker worker{Context()};
    const Queue queue = worker.create_queue();
    CHECK(worker.fd() >= 0 && queue.fd() >= 0);
    CHECK(!worker.wait(1ms));
    CHECK(worker.arm());
    worker.wake();
    CHECK(worker.wait());
    queue.wake();
    CHECK(queue.wait());
}

} // namespace
} // namespace weft::test
