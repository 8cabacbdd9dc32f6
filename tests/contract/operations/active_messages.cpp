// SPDX-License-Identifier: BSD-3-Clause
// Active messages: delivery, order, replies, keeping, flow control and what a handler may do.
#include "contract/operations/layouts.hpp"
#include "contract/operations/memory.hpp"

#include <deque>
#include <utility>

namespace weft::test {
namespace {

constexpr unsigned id = 5;
constexpr std::array<std::uint64_t, 3> protocols{0, WEFT_OP_EAGER, WEFT_OP_RENDEZVOUS};

using Kept = Owned<const weft_am_t, weft_am_release>;

Kept keep(const weft_am_t &am) {
    const weft_am_t *kept = nullptr;
    CHECK_OK(weft_am_keep(&am, &kept));
    return Kept(kept);
}

View view(const void *data, std::size_t length) {
    return {static_cast<const std::uint8_t *>(data), length};
}

Op am_send(weft_endpoint_t *to, View header, View payload, const Options &options = {},
           unsigned as = id) {
    return Op(
        [&](auto *op) {
            return weft_am_send(to, as, header.data(), header.size(), payload.data(),
                                payload.size(), op);
        },
        options);
}

Op am_receive(const weft_am_t *am, Space space, const Options &options = {}) {
    return Op([&](auto *op) { return weft_am_receive(am, space.data(), space.size(), op); },
              options);
}

/// Handles one id for as long as it lives.
class Handler {
public:
    using Body = std::function<void(const weft_am_t &)>;

    Handler(const Node &node, Body body, unsigned handled = id)
        : node_(node), body_(std::move(body)), id_(handled) {
        CHECK_OK(weft_am_set_handler(node_, id_, run, this));
    }
    Handler(const Handler &) = delete;
    Handler &operator=(const Handler &) = delete;
    ~Handler() {
        if (node_ != nullptr) {
            weft_am_set_handler(node_, id_, nullptr, nullptr);
        }
    }

    void wait_for(std::size_t count, Where where = Where()) const {
        progress_until([&] { return calls >= count; }, where);
    }

    std::size_t calls = 0;

private:
    static void run(void *user_data, const weft_am_t *am) {
        auto &self = *static_cast<Handler *>(user_data);
        ++self.calls;
        guarded([&] {
            CHECK_EQ(am->id, self.id_);
            CHECK_EQ(reinterpret_cast<std::uintptr_t>(am->header) % 8, 0);
            CHECK_EQ(reinterpret_cast<std::uintptr_t>(am->data) % 8, 0);
            self.body_(*am);
        });
    }

    const Node &node_;
    Body body_;
    unsigned id_;
};

/// Takes each message whole from inside the handler, whichever way its payload comes.
class Inbox {
public:
    struct Letter {
        Buffer header;
        Buffer payload;
        bool came_with_data = false;
    };

    explicit Inbox(const Node &node, unsigned handled = id)
        : handler_(
              node, [this](const weft_am_t &am) { take(am); }, handled) {}

    Letter next(Where where = Where()) {
        handler_.wait_for(++read_, where);
        CHECK_OK(receives_[read_ - 1].wait(where));
        CHECK_EQ(receives_[read_ - 1]->length, letters_[read_ - 1].payload.size());
        return std::move(letters_[read_ - 1]);
    }

    [[nodiscard]] std::size_t unread() const { return handler_.calls - read_; }

private:
    void take(const weft_am_t &am) {
        const View header = view(am.header, am.header_length);
        letters_.push_back({{header.begin(), header.end()}, Buffer(am.length), am.data != nullptr});
        receives_.push_back(am_receive(&am, letters_.back().payload));
        CHECK(am.data == nullptr || same(view(am.data, am.length), letters_.back().payload) ||
              !receives_.back().done());
    }

    std::deque<Letter> letters_;
    std::vector<Op> receives_;
    std::size_t read_ = 0;
    Handler handler_;
};

/// Keeps each message and does nothing else with it.
struct Keeper {
    explicit Keeper(const Node &node)
        : handler(node, [this](const weft_am_t &am) { kept.push_back(keep(am)); }) {}

    const weft_am_t *at(std::size_t index) {
        handler.wait_for(index + 1);
        return kept[index];
    }

    std::vector<Kept> kept;
    Handler handler;
};

TEST(every_size_arrives_by_every_protocol) {
    const Pair pair({"AM_BUFFER=16M"});
    Inbox inbox(pair.b);
    const std::size_t one_frame = pair.ab.link().inline_limit;
    const std::size_t unasked = pair.ab.link().eager_limit;
    for (const std::uint64_t protocol : protocols) {
        for (const std::size_t size :
             {std::size_t{0}, std::size_t{1}, std::size_t{63}, one_frame - 24, one_frame,
              one_frame + 1, unasked, unasked + 1, 3 * MiB + 1}) {
            const Note flags("flags", protocol);
            const Note length("size", size);
            const Buffer header = pattern(size % 29, 1);
            const Buffer payload = pattern(size, size);
            const Op sent = am_send(pair.ab, header, payload, {.flags = protocol});
            const Inbox::Letter letter = inbox.next();
            CHECK_OK(sent.wait());
            CHECK(letter.header == header && letter.payload == payload);
            const bool eager = protocol == 0 ? size <= unasked : protocol == WEFT_OP_EAGER;
            CHECK(size == 0 || letter.came_with_data == eager);
        }
    }
}

TEST(payloads_are_gathered_scattered_packed_and_unpacked) {
    const Pair pair;
    Keeper keeper(pair.b);
    std::size_t count = 0;
    for_each_layout({0, 9, 70 * KiB, 300 * KiB}, [&](Layout layout, std::size_t size) {
        for (const std::uint64_t protocol : protocols) {
            Payload out(layout, pattern(size, count), 1);
            Payload in(layout, Buffer(size), 2);
            const Op sent(
                [&](auto *op) {
                    return weft_am_send(pair.ab, id, "head", 4, out.buffer(), out.length(), op);
                },
                out.options(protocol));
            const weft_am_t *am = keeper.at(count);
            const Op received(
                [&](auto *op) { return weft_am_receive(am, in.buffer(), in.length(), op); },
                in.options());
            wait_all({sent, received});
            CHECK(in.bytes() == pattern(size, count));
            keeper.kept[count++].destroy();
        }
    });
}

TEST(headers_up_to_the_limit_are_copied_at_once) {
    const Pair pair;
    Inbox inbox(pair.b);
    for (const std::uint64_t protocol : protocols) {
        for (const std::size_t length :
             {0, 1, 7, 8, 9, WEFT_MAX_AM_HEADER - 1, WEFT_MAX_AM_HEADER}) {
            for (const std::size_t size : {std::size_t{0}, std::size_t{5}, 100 * KiB}) {
                const Buffer payload = pattern(size, 2);
                Buffer header = pattern(length, 1);
                const Op sent = am_send(pair.ab, header, payload, {.flags = protocol});
                fill_pattern(header, 3);
                const Inbox::Letter letter = inbox.next();
                CHECK(letter.header == pattern(length, 1) && letter.payload == payload);
                CHECK_OK(sent.wait());
            }
        }
    }
}

TEST(wrong_arguments_are_refused_and_send_nothing) {
    const Pair pair({"AM_BUFFER=64K"});
    Inbox inbox(pair.b, WEFT_MAX_AM_ID);
    const auto refusal = [&](View header, View payload, std::uint64_t flags) {
        return am_send(pair.ab, header, payload, {.flags = flags}, WEFT_MAX_AM_ID).wait();
    };
    CHECK_EQ(refusal(Buffer(WEFT_MAX_AM_HEADER + 1), {}, 0), WEFT_ERR_LIMIT);
    CHECK_EQ(refusal({}, Buffer(MiB), WEFT_OP_EAGER), WEFT_ERR_LIMIT);
    for (const int flags :
         {+WEFT_OP_SYNC, +WEFT_OP_IMMEDIATE, +WEFT_OP_FILL, WEFT_OP_EAGER | WEFT_OP_RENDEZVOUS}) {
        CHECK_EQ(refusal({}, {}, flags), WEFT_ERR_INVALID);
    }
    CHECK_EQ(weft_am_send(pair.ab, id, nullptr, 8, nullptr, 0, nullptr), WEFT_ERR_INVALID);
    CHECK_EQ(am_send(pair.ab, {}, {}, {}, WEFT_MAX_AM_ID + 1).returned(), WEFT_ERR_LIMIT);
    CHECK_EQ(weft_am_set_handler(pair.b, WEFT_MAX_AM_ID + 1, nullptr, nullptr), WEFT_ERR_LIMIT);

    CHECK_OK(am_send(pair.ab, pattern(3, 1), {}, {}, WEFT_MAX_AM_ID).wait());
    CHECK(inbox.next().header == pattern(3, 1));
}

TEST(handlers_run_in_the_order_of_sending_whatever_the_id_and_protocol) {
    const Pair pair;
    std::size_t next = 0;
    const auto in_order = [&](const weft_am_t &am) {
        CHECK(has_pattern(view(am.header, am.header_length), next++));
    };
    const Handler first(pair.b, in_order, 0);
    const Handler second(pair.b, in_order, 1);
    const Buffer payload(200 * KiB);
    Random random(7);
    std::vector<Op> sends;
    for (std::size_t i = 0; i < 500; ++i) {
        const std::size_t size = random.below(random.one_in(4) ? payload.size() : 100);
        sends.push_back(am_send(pair.ab, pattern(8, i), View(payload).first(size),
                                {.flags = protocols[random.below(3)]}, random.below(2)));
    }
    wait_all(sends);
    progress_until([&] { return next == sends.size(); });
}

TEST(a_reply_goes_through_the_endpoint_that_the_application_owns) {
    const Pair pair;
    const Handler handler(pair.b, [&](const weft_am_t &am) { CHECK(am.reply == pair.ba); });
    CHECK_OK(am_send(pair.ab, {}, {}).wait());
    handler.wait_for(1);
}

TEST(a_server_without_endpoints_replies_through_borrowed_ones) {
    const Node server;
    const Handler echo(server, [](const weft_am_t &am) {
        CHECK(
            accepted(weft_am_send(am.reply, id, am.header, am.header_length, nullptr, 0, nullptr)));
    });
    std::array<Node, 2> clients;
    for (Node &client : clients) {
        Inbox inbox(client);
        CHECK_OK(am_send(client.connect(server), pattern(16, client.id()), {}).wait());
        CHECK(inbox.next().header == pattern(16, client.id()));
    }
}

TEST(a_kept_message_keeps_its_bytes_and_its_borrowed_endpoint) {
    const Node server;
    Node client;
    Endpoint &endpoint = client.connect(server);
    Keeper keeper(server);
    const auto size_of = [](std::size_t i) { return i % 10 == 0 ? 40 * KiB : i; };
    for (std::size_t i = 0; i < 100; ++i) {
        CHECK_OK(am_send(endpoint, pattern(i, i), pattern(size_of(i), ~i), {.flags = WEFT_OP_EAGER})
                     .wait());
    }
    Inbox inbox(client);
    CHECK_OK(am_send(keeper.at(99)->reply, pattern(4, 4), {}).wait());
    CHECK(inbox.next().header == pattern(4, 4));
    for (std::size_t i = 0; i < 100; ++i) {
        const weft_am_t *am = keeper.at(i);
        CHECK(same(view(am->header, am->header_length), pattern(i, i)));
        CHECK(same(view(am->data, am->length), pattern(size_of(i), ~i)));
    }
}

TEST(a_kept_message_outlives_its_endpoint_worker_and_context) {
    Pair pair;
    Keeper keeper(pair.b);
    const Buffer payload = pattern(100, 1);
    CHECK_OK(am_send(pair.ab, {}, payload).wait());
    const Op offered = am_send(pair.ab, {}, payload, {.flags = WEFT_OP_RENDEZVOUS});
    const weft_am_t *offer = keeper.at(1);
    pair.ba.destroy();
    pair.b.destroy_worker();
    pair.b.destroy_context();
    CHECK(same(view(keeper.at(0)->data, keeper.at(0)->length), payload));
    Buffer in(100);
    CHECK(am_receive(offer, in).returned() < 0);
    CHECK_EQ(offered.wait(), WEFT_ERR_PEER_LOST);
}

TEST(a_payload_stays_with_the_sender_until_it_is_fetched_once) {
    const Pair pair;
    Keeper keeper(pair.b);
    const Buffer out = pattern(2 * MiB, 1);
    const Op sent = am_send(pair.ab, {}, out, {.flags = WEFT_OP_RENDEZVOUS});
    const weft_am_t *am = keeper.at(0);
    CHECK(am->data == nullptr && am->length == out.size());
    settle();
    CHECK(!sent.done());

    Buffer in(out.size());
    const Op received = am_receive(am, in);
    CHECK_EQ(am_receive(am, in).returned(), WEFT_ERR_INVALID);
    keeper.kept[0].destroy();
    wait_all({sent, received});
    CHECK(in == out);
}

TEST(a_payload_that_nobody_fetches_is_dropped_and_its_send_succeeds) {
    const Pair pair;
    const Buffer out(MiB);
    {
        const Handler ignoring(pair.b, [](const weft_am_t &) {});
        CHECK_OK(am_send(pair.ab, {}, out, {.flags = WEFT_OP_RENDEZVOUS}).wait());
        CHECK_EQ(ignoring.calls, 1);
    }
    Keeper keeper(pair.b);
    const Op sent = am_send(pair.ab, {}, out, {.flags = WEFT_OP_RENDEZVOUS});
    keeper.handler.wait_for(1);
    keeper.kept.clear();
    CHECK_OK(sent.wait());
    CHECK_LE(pair.ba.link().bytes_received + pair.ba.link().direct_bytes, out.size() / 2);
}

TEST(a_short_buffer_gets_the_start_and_the_true_length) {
    const Pair pair;
    Keeper keeper(pair.b);
    const Buffer out = pattern(100 * KiB, 1);
    for (const std::uint64_t protocol : {WEFT_OP_EAGER, WEFT_OP_RENDEZVOUS}) {
        for (const std::size_t room : {std::size_t{0}, std::size_t{1}, out.size() - 1}) {
            const Op sent = am_send(pair.ab, {}, out, {.flags = protocol});
            Buffer in(out.size());
            const Op received = am_receive(keeper.at(keeper.kept.size()), Space(in).first(room));
            CHECK_EQ(received.wait(), WEFT_ERR_TRUNCATED);
            CHECK_EQ(received->length, out.size());
            CHECK(has_pattern(View(in).first(room), 1) && all_are(View(in).subspan(room), 0));
            CHECK_OK(sent.wait());
        }
    }
}

TEST(messages_wait_for_a_handler_also_after_one_was_removed) {
    const Pair pair;
    const Buffer payload = pattern(300, 9);
    for (std::size_t round = 1; round <= 2; ++round) {
        std::vector<Op> sends;
        for (const std::uint64_t protocol : protocols) {
            sends.push_back(am_send(pair.ab, pattern(8, protocol), payload, {.flags = protocol}));
        }
        progress_until([&] { return pair.b.counters().unexpected_messages == 3 * round; });
        Inbox inbox(pair.b);
        CHECK_EQ(inbox.unread(), 0); // Handlers run only in progress.
        for (const std::uint64_t protocol : protocols) {
            const Inbox::Letter letter = inbox.next();
            CHECK(letter.header == pattern(8, protocol) && letter.payload == payload);
        }
        wait_all(sends);
    }
}

TEST(messages_without_a_handler_push_back_and_none_is_lost) {
    const Pair pair({"AM_BUFFER=64K"});
    const Buffer payload = pattern(4 * KiB, 1);
    std::vector<Op> sends;
    for (std::size_t i = 0; i < 200; ++i) {
        sends.push_back(am_send(pair.ab, pattern(8, i), payload, {.flags = WEFT_OP_EAGER}));
    }
    CHECK_OK(sends[0].wait());
    progress_until([&] { return pair.ab.counters().credit_stalls > 0; });
    settle();
    CHECK(!sends[64 * KiB / payload.size()].done() && pair.ab.counters().queued_sends > 0);
    CHECK_EQ(am_send(pair.ab, {}, payload, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    check_delivery(pair.ab, pair.b);

    Inbox inbox(pair.b);
    for (std::size_t i = 0; i < sends.size(); ++i) {
        const Inbox::Letter letter = inbox.next();
        CHECK(letter.header == pattern(8, i) && letter.payload == payload);
    }
    wait_all(sends);
    settle();
    CHECK_EQ(inbox.unread(), 0);
}

TEST(a_handler_that_sends_to_its_own_worker_never_recurses) {
    Node node;
    Endpoint &self = node.connect(node);
    bool inside = false;
    std::size_t left = 1000;
    const Handler handler(node, [&](const weft_am_t &am) {
        CHECK(!std::exchange(inside, true));
        if (--left > 0) {
            CHECK(accepted(weft_am_send(am.reply, id, nullptr, 0, nullptr, 0, nullptr)));
        }
        CHECK_EQ(weft_worker_progress(node), 0);
        auto blocking = sized<weft_op_t>();
        blocking.flags = WEFT_OP_WAIT;
        CHECK_EQ(weft_am_send(am.reply, id, nullptr, 0, nullptr, 0, &blocking), WEFT_ERR_INVALID);
        inside = false;
    });
    CHECK_OK(am_send(self, {}, {}).wait());
    handler.wait_for(1000);
}

TEST(a_handler_may_remove_itself_and_the_rest_wait) {
    const Pair pair;
    {
        const Handler once(pair.b, [&](const weft_am_t &) {
            CHECK_OK(weft_am_set_handler(pair.b, id, nullptr, nullptr));
        });
        wait_all({am_send(pair.ab, pattern(8, 1), {}), am_send(pair.ab, pattern(8, 2), {})});
        progress_until([&] { return pair.b.counters().messages_received == 2; });
        CHECK_EQ(once.calls, 1);
    }
    CHECK(Inbox(pair.b).next().header == pattern(8, 2));
}

TEST(a_handler_may_destroy_its_endpoint_or_worker_and_still_read_the_message) {
    for (const bool whole_worker : {false, true}) {
        Pair pair;
        const Buffer payload = pattern(200, 1);
        const Handler handler(pair.b, [&](const weft_am_t &am) {
            whole_worker ? pair.b.destroy_worker() : pair.ba.destroy();
            CHECK(same(view(am.data, am.length), payload));
        });
        pair.b.paused = true;
        wait_all({am_send(pair.ab, {}, payload), am_send(pair.ab, {}, payload)});
        pair.b.paused = false;
        CHECK_EQ(pair.ab.wait_ended(), WEFT_ERR_PEER_LOST);
        CHECK(handler.calls == 1 || (handler.calls == 2 && !whole_worker));
    }
}

TEST(a_cancelled_send_that_was_waiting_for_credit_never_arrives) {
    const Pair pair({"AM_BUFFER=64K"});
    const Buffer payload(20 * KiB);
    std::vector<Op> sends;
    for (std::size_t i = 0; i < 8; ++i) {
        sends.push_back(
            am_send(pair.ab, pattern(8, i), payload, {.flags = WEFT_OP_EAGER, .cancelable = true}));
    }
    sends[6].cancel();
    CHECK_EQ(sends[6].wait(), WEFT_ERR_CANCELED);
    Inbox inbox(pair.b);
    for (const std::size_t i : {0, 1, 2, 3, 4, 5, 7}) {
        CHECK(inbox.next().header == pattern(8, i));
        CHECK_OK(sends[i].wait());
    }
}

TEST(a_cancelled_offer_that_no_handler_has_seen_is_withdrawn) {
    const Pair pair;
    const Buffer out(MiB);
    const Op sent = am_send(pair.ab, {}, out, {.flags = WEFT_OP_RENDEZVOUS, .cancelable = true});
    progress_until([&] { return pair.b.counters().unexpected_messages == 1; });
    sent.cancel();
    CHECK_EQ(sent.wait(), WEFT_ERR_CANCELED);
    Inbox inbox(pair.b);
    CHECK_OK(am_send(pair.ab, pattern(8, 1), {}).wait());
    CHECK(inbox.next().header == pattern(8, 1));
}

TEST(cancelling_an_offer_that_is_kept_leaves_both_sides_agreeing) {
    const Pair pair;
    Keeper keeper(pair.b);
    const Buffer out = pattern(MiB, 1);
    const Op sent = am_send(pair.ab, {}, out, {.flags = WEFT_OP_RENDEZVOUS, .cancelable = true});
    const weft_am_t *am = keeper.at(0);
    sent.cancel();
    settle();
    Buffer in(out.size());
    const weft_status_t received = am_receive(am, in).wait();
    CHECK_EQ(sent.wait(), received);
    CHECK(received == WEFT_OK ? in == out : received == WEFT_ERR_CANCELED && all_are(in, 0));
}

TEST(fetching_from_a_sender_that_died_fails) {
    Node node;
    Child sender([](const Channel &parent) {
        Node own;
        const Buffer out(MiB);
        const Op sent = am_send(own.connect(parent.exchange(own.address())), {}, out,
                                {.flags = WEFT_OP_RENDEZVOUS});
        parent.await();
    });
    node.connect(sender.exchange(node.address()));
    Keeper keeper(node);
    const weft_am_t *am = keeper.at(0);
    sender.kill();
    Buffer in(am->length);
    CHECK_EQ(am_receive(am, in).wait(), WEFT_ERR_PEER_LOST);
}

TEST(counters_tell_the_protocols_apart) {
    const Pair pair({"AM_BUFFER=16M"});
    Inbox inbox(pair.b);
    const Buffer small(8);
    const Buffer large(2 * MiB);
    wait_all({am_send(pair.ab, {}, small), am_send(pair.ab, {}, large, {.flags = WEFT_OP_EAGER}),
              am_send(pair.ab, {}, large, {.flags = WEFT_OP_RENDEZVOUS})});
    for (int i = 0; i < 3; ++i) {
        inbox.next();
    }
    const weft_counters_t out = pair.ab.counters();
    CHECK_EQ(out.messages_sent, 3);
    CHECK(out.inline_sends == 1 && out.eager_sends == 1 && out.rendezvous_sends == 1);
    CHECK_EQ(out.bytes_sent, small.size() + 2 * large.size());
    CHECK_EQ(out.active_sends, 0);
    const weft_counters_t in = pair.ba.counters();
    CHECK_EQ(in.messages_received, 3);
    CHECK_EQ(in.unexpected_messages, 0);
    CHECK_EQ(in.bytes_received, out.bytes_sent);
}

TEST(what_departed_peers_leave_without_a_handler_is_bounded) {
    Node server({"AM_BUFFER=64K"});
    Node client;
    const Buffer out = pattern(4 * KiB, 1);
    constexpr unsigned sent = 20 * 8;
    for (unsigned count = 0; count < sent;) {
        Endpoint &endpoint = client.connect(server);
        do {
            (void)weft_am_send(endpoint, 1, nullptr, 0, out.data(), out.size(), nullptr);
        } while (++count % 8 != 0);
        CHECK_OK(close(endpoint).wait());
    }
    progress_until([&] {
        return server.log().find("active messages from peers that are gone") != std::string::npos;
    });
    settle();
    CHECK_CONTAINS(server.log(), "with id 1 have no handler");
    std::size_t kept = 0;
    const auto count = [](void *total, const weft_am_t *am) {
        *static_cast<std::size_t *>(total) += am->length;
    };
    CHECK_OK(weft_am_set_handler(server, 1, count, &kept));
    progress_until([&] { return kept != 0; });
    settle();
    CHECK_LE(kept, 5 * 64 * KiB);
}

TEST_ON("shm,tcp,frames", a_close_declines_offers_that_have_no_handler_and_serves_those_that_have) {
    Pair pair;
    const Buffer out = pattern(100, 1);
    constexpr Options offered{.flags = WEFT_OP_RENDEZVOUS};
    Inbox inbox(pair.b);
    const Op early = am_send(pair.ab, {}, out, offered, id + 1);
    progress_until([&] { return pair.ba.counters().unexpected_messages == 1; });

    pair.a.paused = true; // So that it goes on sending after the other side's CLOSE has left.
    const Op closed = close(pair.ba);
    settle();
    const Op late = am_send(pair.ab, {}, out, offered, id + 1);
    const Op handled = am_send(pair.ab, {}, out, offered);
    pair.a.paused = false;
    CHECK(inbox.next().payload == out);
    wait_all({early, late}, WEFT_ERR_CLOSED);
    wait_all({handled, closed});
}

TEST(a_send_at_once_is_done_or_has_done_nothing) {
    Pair pair;
    Inbox inbox(pair.b);
    Buffer out = pattern(24, 1);
    const std::array list{iovec{out.data(), 14}, iovec{}, iovec{out.data() + 14, 10}};
    const auto at_once = [&](const void *buffer, std::size_t length, std::uint64_t flags = 0) {
        auto op = sized<weft_op_t>();
        op.flags = WEFT_OP_AT_ONCE | flags;
        return weft_am_send(pair.ab, id, "h", 1, buffer, length, &op);
    };
    // Nobody reads, so the link fills.
    std::size_t sent = 0;
    weft_status_t status = WEFT_OK;
    while ((status = at_once(list.data(), list.size(), WEFT_OP_IOV)) == WEFT_OK) {
        ++sent;
    }
    CHECK_EQ(status, WEFT_ERR_BUSY);
    CHECK(on_rdma() || (sent == 0) == (transport() == "tcp"));
    CHECK_EQ(pair.ab.counters().active_sends, 0);
    for (; sent != 0; --sent) {
        CHECK(inbox.next().payload == out);
    }
    const Buffer too_long(1 << 20);
    CHECK_EQ(at_once(too_long.data(), too_long.size()), WEFT_ERR_BUSY);
    settle();
    CHECK_EQ(inbox.unread(), 0);

    CHECK_EQ(at_once(out.data(), out.size(), WEFT_OP_RENDEZVOUS), WEFT_ERR_INVALID);
    CHECK_OK(close(pair.ab).wait());
    CHECK_EQ(at_once(out.data(), out.size()), WEFT_ERR_CLOSED);
}

TEST(a_burst_that_was_pushed_arrives_while_the_sender_computes) {
    Pair pair;
    Inbox inbox(pair.b);
    const Buffer out = pattern(8, 1);
    settle();
    pair.a.paused = true;
    const std::vector<Op> sends{am_send(pair.ab, {}, out), am_send(pair.ab, {}, out),
                                am_send(pair.ab, {}, out)};
    const bool last_was_done = sends.back().done();
    CHECK(transport() != "tcp" || !last_was_done);
    CHECK_OK(weft_endpoint_push(pair.ab));
    CHECK_EQ(sends.back().done(), last_was_done);
    for (std::size_t count = 0; count < sends.size(); ++count) {
        CHECK(inbox.next().payload == out);
    }
    pair.a.paused = false;
    wait_all(sends);
    CHECK_EQ(weft_endpoint_push(nullptr), WEFT_ERR_INVALID);
}

} // namespace
} // namespace weft::test
