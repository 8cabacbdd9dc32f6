// SPDX-License-Identifier: BSD-3-Clause
// The core against a peer that does one chosen thing, too deep or too long for a fuzzer to find.
#include "fuzz/puppet.hpp"
#include "harness/clock.hpp"

#include <optional>

namespace weft::test {
namespace {

constexpr std::uint8_t direct_link = 128 | WEFT_LINK_SENDS_AT_ONCE << 1;
constexpr std::uint8_t gathering_link = 128;

/// A worker, and an open endpoint to a peer that the test plays.
class Duet {
public:
    explicit Duet(std::uint8_t traits = direct_link, bool failover = false) : failover_(failover) {
        puppet.act([&] { confirm(greet(traits, 0), 1); });
        endpoint_.emplace(puppet.worker, puppet.address_of(peer));
        weft_key_t *key = nullptr;
        CHECK_OK(weft_key_from_number(context_, 1, &key));
        key_.reset(key);
    }

    [[nodiscard]] const Endpoint &endpoint() const { return *endpoint_; }

    // These four are for use within Puppet::act().

    PuppetLink &greet(std::uint8_t traits, std::uint32_t generation, std::uint64_t as = peer) {
        PuppetLink &added = puppet.accept(traits, false);
        const wire::Identity identity{as, weft_worker_id(puppet.worker), 1, 1, 1, 0};
        added.deliver(wire::Greeting{{wire::Type::hello}},
                      as_buffer(puppet.fields(identity, generation, failover_).bytes()));
        return added;
    }

    void confirm(PuppetLink &greeted, std::uint32_t epoch) {
        link = &greeted;
        link->deliver(wire::Lead{wire::Type::ready});
        link->deliver(wire::Count{{.type = wire::Type::switch_stream, .number = epoch}});
    }

    void lose(PuppetLink &lost) const {
        lost.state = PuppetLink::State::down;
        puppet.host->down(&lost, WEFT_ERR_TIMED_OUT, "the test says so");
    }

    void call_listener() const {
        const wire::Identity identity{peer + 1, 0, 1, 1, 1, wire::no_slot};
        puppet.accept(direct_link, true)
            .deliver(wire::Greeting{{wire::Type::hello}},
                     as_buffer(puppet.fields(identity, 0, false).bytes()));
    }

    /// The payload is received in place if the core names one.
    template <class Header> void say(const Header &header, const Buffer &payload = {}) {
        puppet.act(
            [&] { link->deliver(as_buffer(bytes_at(&header, sizeof header)), payload, true); });
    }

    /// Says `frame(0)`, `frame(1)` and so on, until the endpoint has ended or `most` are said.
    template <class Frame> void flood(std::uint64_t most, const Buffer &payload, Frame frame) {
        for (std::uint64_t count = 0; count < most && endpoint().ending.calls == 0; ++count) {
            say(frame(count), payload);
        }
    }

    /// The id of the operation that asked last.
    [[nodiscard]] std::uint64_t transfer() const { return puppet.known.back(); }

    void reply(weft_status_t status = WEFT_OK, std::uint64_t value = 0) {
        say(wire::Transfer{
            {.type = wire::Type::reply, .number = wire::encode_status(status)}, transfer(), value});
    }
    void pull(std::uint64_t length) { say(wire::Transfer{{wire::Type::pull}, transfer(), length}); }
    void answer(std::uint64_t offset, std::size_t length) {
        say(wire::Chunk{{wire::Type::chunk, wire::flag::answer}, transfer(), offset},
            Buffer(length, 0xff));
    }

    Op get(Space space) const {
        return Op([&](auto *op) {
            return weft_rma_get(endpoint(), space.data(), space.size(), key_.get(), 0, op);
        });
    }
    Op put(View bytes) const {
        return Op([&](auto *op) {
            return weft_rma_put(endpoint(), bytes.data(), bytes.size(), key_.get(), 0, op);
        });
    }
    Op fetch(std::uint64_t &fetched) const {
        const weft_atomic_t add{.size = sizeof add, .fetched = &fetched};
        return Op([&](auto *op) { return weft_rma_atomic(endpoint(), &add, key_.get(), 0, op); });
    }

    void check_breach(std::string_view words, const std::vector<Op> &ops = {},
                      Where where = Where()) const {
        check_equal(endpoint().ending.status, WEFT_ERR_PROTOCOL, "the endpoint's end", where);
        check_contains(endpoint().ending.message, words, "its explanation", where);
        for (const Op &op : ops) {
            check_equal(op.status(), WEFT_ERR_PROTOCOL, "the operation's end", where);
        }
    }

private:
    static constexpr std::uint64_t peer = 1;

    const TestClock clock_{TestClock::Pace::frozen};
    const PuppetContext context_;

public:
    Puppet &puppet = context_.open();
    PuppetLink *link = nullptr; ///< The one that the peer sends on.

private:
    std::unique_ptr<weft_worker_t, void (*)(weft_worker_t *)> worker_{puppet.worker,
                                                                      weft_worker_destroy};
    std::unique_ptr<weft_key_t, void (*)(weft_key_t *)> key_{nullptr, weft_key_destroy};
    std::optional<Endpoint> endpoint_;
    bool failover_;
};

TEST_ONCE(a_get_takes_no_byte_outside_its_buffer_and_no_success_without_bytes) {
    const auto check_refused = [](const char *what, const std::function<void(Duet &)> &misstep) {
        const Note note(what);
        Buffer in(200);
        Duet duet;
        const Op got = duet.get(Space(in).first(100));
        misstep(duet);
        duet.check_breach(what, {got});
        CHECK(in == Buffer(200));
    };
    check_refused("sent bytes", [](Duet &duet) { duet.answer(0, 101); });
    check_refused("sent bytes", [](Duet &duet) { duet.answer(100, 1); });
    check_refused("sent bytes", [](Duet &duet) { duet.answer(UINT64_MAX, 2); });
    check_refused("sent a reply", [](Duet &duet) { duet.reply(); });
    check_refused("sent a pull", [](Duet &duet) { duet.pull(100); });
}

TEST_ONCE(an_atomic_takes_no_bytes_for_its_answer) {
    std::uint64_t fetched = 7;
    Duet duet;
    const Op added = duet.fetch(fetched);
    duet.answer(0, sizeof fetched);
    duet.check_breach("sent bytes", {added});
    CHECK_EQ(fetched, 7);
}

TEST_ONCE(an_atomic_that_has_not_left_takes_no_reply) {
    std::uint64_t fetched = 0;
    Duet duet;
    const Op first = duet.fetch(fetched);
    duet.link->full = true;
    const Op second = duet.fetch(fetched);
    duet.say(wire::Transfer{{wire::Type::reply}, duet.transfer() + 1, 7}); // The next id.
    duet.check_breach("sent a reply", {first, second});
    CHECK_EQ(fetched, 0);
}

TEST_ONCE(a_rendezvous_is_pulled_once_and_no_further_than_its_end) {
    const Buffer out(100);
    for (const std::vector<std::uint64_t> &pulls :
         {std::vector<std::uint64_t>{101}, {0}, {UINT64_MAX}, {100, 100}}) {
        const Note note("length", pulls[0]);
        Duet duet;
        const Op sent = send(duet.endpoint(), out, 1, {.flags = WEFT_OP_RENDEZVOUS});
        for (const std::uint64_t length : pulls) {
            duet.pull(length);
        }
        duet.check_breach("sent a pull", {sent});
    }
}

TEST_ONCE(an_eager_send_that_has_not_left_is_not_completed_by_a_reply) {
    const Buffer out(100 * KiB);
    Duet duet(gathering_link);
    const Op sent = send(duet.endpoint(), out, 1, {.flags = WEFT_OP_EAGER});
    duet.reply();
    duet.check_breach("sent a reply", {sent});
}

TEST_ONCE(a_put_is_not_completed_by_a_reply_ahead_of_its_last_stripe) {
    const Buffer out(20 * MiB); // More than a link may have unacknowledged.
    Duet duet(direct_link, true);
    const Op written = duet.put(out);
    duet.reply();
    duet.check_breach("sent a reply", {written});
}

TEST_ONCE(a_flush_takes_one_reply) {
    Buffer in(8);
    Duet duet;
    const Op got = duet.get(in);
    const Op flushed = flush(duet.endpoint(), {.flags = WEFT_OP_SYNC});
    duet.reply();
    CHECK(!flushed.done() && duet.endpoint().ending.calls == 0);
    duet.reply();
    duet.check_breach("sent a reply", {got});
    CHECK_OK(flushed.status()); // It was answered, and the get has reported its own failure.
}

TEST_ONCE(a_flush_explains_that_the_target_cannot_persist) {
    Duet duet;
    const Op flushed = flush(duet.endpoint(), {.flags = WEFT_OP_SYNC});
    duet.reply(WEFT_ERR_UNSUPPORTED, 1);
    CHECK_EQ(flushed.status(), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(flushed.message(), "cannot be made persistent");
    CHECK_EQ(duet.endpoint().info().state, WEFT_ENDPOINT_OPEN);
}

wire::Chunk put_chunk(std::uint64_t offset) {
    return {{wire::Type::chunk, wire::flag::put}, 1, offset};
}

TEST_ONCE(a_put_brings_no_bytes_beyond_its_offer) {
    Duet duet;
    duet.say(wire::Rma{{{wire::Type::put_offer}}, 100, 1});
    duet.say(put_chunk(99), Buffer(2));
    duet.check_breach("outside their put");
}

TEST_ONCE(the_gaps_in_a_transfer_are_bounded) {
    Duet duet;
    duet.say(wire::Rma{{{wire::Type::put_offer}}, GiB, 1});
    duet.flood(200'000, Buffer(1), [](std::uint64_t count) { return put_chunk(2 * count + 1); });
    duet.check_breach("too many gaps");
}

TEST_ONCE(a_frame_in_pieces_is_bounded) {
    Duet duet;
    duet.flood(20, Buffer(64 * KiB), [](std::uint64_t) { return wire::Lead{wire::Type::piece}; });
    duet.check_breach("longer than any may be");
}

TEST_ONCE(stripes_ahead_of_their_offer_are_bounded) {
    Duet duet;
    duet.flood(600, Buffer(64 * KiB), [](std::uint64_t) {
        return wire::Stripe{{{wire::Type::stripe}, 1, 0}, UINT64_MAX};
    });
    duet.check_breach("has not offered");
}

TEST_ONCE(answers_that_the_peer_does_not_read_are_bounded) {
    Duet duet;
    duet.link->full = true;
    duet.flood(3'000'000, {}, [](std::uint64_t) { return wire::Rma{{{wire::Type::flush}}, 0, 1}; });
    duet.check_breach("reads none of the answers");
}

TEST_ONCE(the_links_of_an_endpoint_are_bounded) {
    Duet duet;
    for (std::size_t links = 1; links <= 64; ++links) {
        CHECK_EQ(duet.endpoint().info().link_count, links);
        CHECK_EQ(duet.puppet.refusal, "");
        duet.puppet.act([&] { duet.greet(direct_link, 0); });
    }
    CHECK_CONTAINS(duet.puppet.refusal, "at most 64 links");
    CHECK_EQ(duet.endpoint().info().link_count, 64);
    CHECK_EQ(duet.endpoint().info().state, WEFT_ENDPOINT_OPEN);
}

/// Worker `peer` has lost `duet.link`. It greets again, and is silent past WEFT_KEEPALIVE_TIMEOUT.
void check_may_compute_before_it_confirms(Duet &duet, std::uint64_t peer) {
    Puppet &puppet = duet.puppet;
    const Op received = receive(puppet.worker, {}, 1);
    puppet.act([&] { duet.lose(*duet.link); });
    PuppetLink *second = nullptr;
    puppet.act([&] { second = &duet.greet(direct_link, 1, peer); });
    for (int seconds = 0; seconds < 15; ++seconds) {
        TestClock::skip(std::chrono::milliseconds(1001));
        puppet.act([] {});
        CHECK(std::ranges::any_of(puppet.links, [&](const auto &link) { return &link == second; }));
    }
    puppet.act([&] { duet.confirm(*second, 2); });
    duet.say(wire::Tag{{wire::Type::tag}, 1});
    CHECK_OK(received.status());
    CHECK_EQ(received->peer, peer);
}

TEST_ONCE(a_peer_that_dials_back_after_a_loss_may_compute_before_it_confirms) {
    Duet duet(direct_link, true);
    check_may_compute_before_it_confirms(duet, duet.endpoint().info().peer);
    CHECK_EQ(duet.endpoint().info().state, WEFT_ENDPOINT_OPEN);
}

TEST_ONCE(a_peer_that_dials_back_after_a_broken_handshake_may_compute_before_it_confirms) {
    constexpr std::uint64_t newcomer = 3;
    Duet duet(direct_link, true);
    duet.puppet.act([&] { duet.link = &duet.greet(direct_link, 0, newcomer); });
    check_may_compute_before_it_confirms(duet, newcomer);
}

weft_status_t listen_unheard(weft_worker_t *worker, weft_listener_t **listener) {
    const weft_listener_params_t params{
        sizeof params, {"127.0.0.1:0", nullptr, 0}, [](void *, weft_caller_t *caller) {
            defer_failure("a caller was announced");
            weft_caller_reject(caller, nullptr, 0);
        }};
    return weft_listener_create(worker, &params, listener);
}

TEST_ONCE(a_caller_that_greets_in_the_poll_that_destroys_its_listener_is_told_so) {
    Duet duet;
    weft_listener_t *listener = nullptr;
    CHECK_OK(listen_unheard(duet.puppet.worker, &listener));
    receive(duet.puppet.worker, {}, 1).then([&] { weft_listener_destroy(listener); });
    duet.puppet.act([&] {
        duet.call_listener();
        duet.link->deliver(wire::Tag{{wire::Type::tag}, 1});
    });
    CHECK_CONTAINS(duet.puppet.refusal, "listen");
    CHECK_EQ(duet.puppet.links.size(), 1);
}

/// What listening returns if the puppet answers `answer`.
weft_status_t try_listen_by(const char *transports, weft_status_t answer) {
    const PuppetContext context(transports);
    Puppet &puppet = context.open();
    puppet.listen_status = answer;
    weft_listener_t *listener = nullptr;
    const weft_status_t status = listen_unheard(puppet.worker, &listener);
    weft_listener_destroy(listener);
    weft_worker_destroy(puppet.worker);
    return status;
}

TEST_ONCE(a_listener_does_without_a_transport_that_cannot_serve_but_not_without_all) {
    CHECK_OK(try_listen_by("tcp,puppet", WEFT_ERR_UNSUPPORTED));
    CHECK_EQ(try_listen_by("puppet", WEFT_ERR_UNSUPPORTED), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(weft_last_error(), "puppet: the test says so");
}

TEST_ONCE(a_listener_fails_if_another_has_its_port_on_one_transport) {
    const std::size_t descriptors = open_descriptors();
    CHECK_EQ(try_listen_by("tcp,puppet", WEFT_ERR_SYSTEM), WEFT_ERR_SYSTEM);
    CHECK_CONTAINS(weft_last_error(), "WEFT_CONNECT_BY=^puppet");
    CHECK_EQ(open_descriptors(), descriptors);
}

} // namespace
} // namespace weft::test
