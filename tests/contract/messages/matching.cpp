// SPDX-License-Identifier: BSD-3-Clause
// Which receive takes which message: masks, sources, order, probes and claims.
#include "contract/messages/common.hpp"

#include <algorithm>
#include <list>
#include <numeric>

namespace weft::test {
namespace {

TEST(a_mask_chooses_the_bits_that_must_agree) {
    Pair pair;
    const Op high = receive(pair.b, nullptr, {}, 0xab00'0000'0000'1234, 0xff00'0000'0000'0000);
    const Op whole = receive(pair.b, {}, exact);
    for (const std::uint64_t tag :
         {0xaa00'0000'0000'1234, exact >> 1, 0xab12'0000'0000'0007, exact}) {
        send(pair.ab, {}, tag);
    }
    wait_all({high, whole});
    CHECK_EQ(high->tag, 0xab12'0000'0000'0007);
    CHECK_EQ(whole->tag, exact);
    CHECK_EQ(pair.b.counters().held_messages, 2);
}

TEST(a_directed_receive_takes_only_its_own_peer) {
    Pair pair;
    Node third;
    Endpoint &from_third = pair.b.connect(third);
    const Op directed = receive(pair.b, from_third, {}, 1, exact);
    CHECK_OK(send(pair.ab, {}, 1).wait());
    CHECK(await_message(pair.b, 1).endpoint == pair.ba);
    CHECK(!directed.done());
    CHECK_EQ(weft_tag_probe(pair.b, from_third, 1, exact, nullptr, nullptr), WEFT_ERR_NOT_FOUND);
    wait_all({send(third.connect(pair.b), {}, 1), directed});
    CHECK(directed->endpoint == from_third);
    CHECK_EQ(directed->peer, third.id());
    CHECK(holds(pair.b, 1));
}

TEST(messages_match_in_the_order_sent_whatever_their_protocol) {
    constexpr std::size_t count = 50;
    for (const bool posted_first : {true, false}) {
        std::vector<Buffer> in(count, Buffer(large));
        Pair pair;
        const auto sends = send_numbered(pair.ab, count, mixed_lengths);
        if (!posted_first) {
            await_message(pair.b, count - 1);
        }
        std::vector<Op> receives;
        for (Buffer &space : in) {
            receives.push_back(receive(pair.b, nullptr, space, 0, any_tag));
        }
        wait_all(receives);
        wait_all(sends);
        for (std::size_t i = 0; i < count; ++i) {
            CHECK_EQ(receives[i]->tag, i);
            CHECK(has_pattern(View(in[i]).first(mixed_lengths(i)), i));
        }
    }
}

TEST(a_probe_describes_a_message_and_leaves_it) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out = pattern(protocol.length, 1);
        CHECK_EQ(weft_tag_probe(pair.b, nullptr, 0, any_tag, nullptr, nullptr), WEFT_ERR_NOT_FOUND);
        const Op sent =
            send(pair.ab, out, 5, {.flags = protocol.flags | WEFT_OP_IMMEDIATE, .immediate = 77});
        const weft_completion_t found = await_message(pair.b, 5);
        CHECK_EQ(found.length, out.size());
        CHECK_EQ(found.tag, 5);
        CHECK_EQ(found.immediate, 77);
        CHECK_EQ(found.flags, +WEFT_COMPLETION_IMMEDIATE);
        CHECK_EQ(found.peer, pair.a.id());
        Buffer in(found.length);
        wait_all({receive(pair.b, in, 5), sent});
        CHECK(in == out);
        CHECK(!holds(pair.b, 5));
    });
}

TEST(a_probe_makes_no_progress) {
    Pair pair;
    pair.b.paused = true;
    CHECK_OK(send(pair.ab, {}, 1).wait());
    for (int i = 0; i < 100; ++i) {
        CHECK(!holds(pair.b, 1));
    }
}

TEST(a_claimed_message_stops_matching) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer first = pattern(protocol.length, 1);
        const Buffer second = pattern(protocol.length, 2);
        const Op sent = send(pair.ab, first, 5, {.flags = protocol.flags});
        weft_message_t *claimed = claim(pair.b, 5);
        CHECK(!holds(pair.b, 5));
        Buffer in(protocol.length);
        wait_all({receive(pair.b, in, 5), send(pair.ab, second, 5, {.flags = protocol.flags})});
        CHECK(in == second);
        CHECK_EQ(receive(claimed, in, {.flags = WEFT_OP_SYNC}).returned(), WEFT_ERR_INVALID);
        const Op received = receive(claimed, in);
        wait_all({received, sent});
        CHECK_EQ(received->tag, 5);
        CHECK(in == first);
    });
}

TEST(discarding_a_message_lets_its_send_succeed) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out(protocol.length);
        for (const std::uint64_t sync : {0, +WEFT_OP_SYNC}) {
            const Op sent = send(pair.ab, out, 5, {.flags = protocol.flags | sync});
            weft_message_discard(claim(pair.b, 5));
            CHECK_OK(sent.wait());
        }
        check_delivery(pair.ab, pair.b);
        CHECK_EQ(pair.b.counters().held_messages + pair.b.counters().held_bytes, 0);
    });
}

TEST(a_claim_outlives_its_sender_only_if_the_payload_had_arrived) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out = pattern(protocol.length, 1);
        send(pair.ab, out, 5, {.flags = protocol.flags});
        weft_message_t *claimed = claim(pair.b, 5);
        check_delivery(pair.ab, pair.b);
        pair.a.destroy_worker();
        CHECK_EQ(pair.ba.wait_ended(), WEFT_ERR_PEER_LOST);
        Buffer in(protocol.length);
        const bool arrived = protocol.flags != WEFT_OP_RENDEZVOUS;
        CHECK_EQ(receive(claimed, in).wait(), arrived ? WEFT_OK : WEFT_ERR_PEER_LOST);
        CHECK_EQ(in == out, arrived);
    });
}

/// Posts a receive for each of 100,000 tags and sends them in the opposite order, which a search
/// through a list could not finish before the watchdog.
void match_many_tags(std::uint64_t mask, bool posted_first) {
    const std::size_t count = transport() == "shm" ? 100'000 : sample_or_full(5'000, 100'000);
    std::vector<std::uint64_t> in(count);
    std::size_t received = 0;
    Pair pair;
    const auto post_all = [&] {
        auto op = sized<weft_op_t>();
        op.flags = WEFT_OP_ALWAYS_NOTIFY;
        op.user_data = &received;
        op.callback = [](const weft_completion_t *done) {
            *static_cast<std::size_t *>(done->user_data) += done->status == WEFT_OK ? 1 : 0;
        };
        for (std::size_t i = 0; i < count; ++i) {
            CHECK_EQ(weft_tag_receive(pair.b, nullptr, &in[i], 8, i << 8, mask, &op),
                     WEFT_IN_PROGRESS);
        }
    };
    if (posted_first) {
        post_all();
    }
    std::vector<std::uint64_t> out(count);
    for (std::size_t i = count; i-- > 0;) {
        out[i] = i + 1;
        while (weft_tag_send(pair.ab, &out[i], 8, i << 8 | (~mask & i), nullptr) == WEFT_ERR_BUSY) {
            progress();
        }
    }
    if (!posted_first) {
        progress_until([&] { return pair.b.counters().held_messages == count; });
        post_all();
    }
    progress_until([&] { return received == count; });
    CHECK(in == out);
}

TEST(many_distinct_tags_match_posted_receives) {
    match_many_tags(exact, true);
    match_many_tags(exact << 8, true);
}

TEST(many_distinct_tags_match_from_the_unexpected_messages) {
    match_many_tags(exact, false);
    match_many_tags(exact << 8, false);
}

/// Makes random calls, and predicts each outcome with two plain lists. A message's immediate data
/// is its serial number.
class Model {
public:
    explicit Model(std::uint64_t seed) : random_(seed) {
        for (std::size_t i = 0; i < 2; ++i) {
            outgoing_.push_back(&sender_.connect(receiver_));
            incoming_.push_back(&receiver_.connect(sender_));
        }
    }

    void step() {
        const std::uint64_t choice = random_.below(20);
        if (choice < 9) {
            send_one();
        } else if (choice < 16) {
            post_one();
        } else if (choice < 18) {
            probe_one(choice == 17);
        } else if (!posted_.empty()) {
            cancel_one();
        }
        CHECK_EQ(receiver_.counters().held_messages, held_.size());
        CHECK_EQ(receiver_.counters().posted_receives, posted_.size());
    }

private:
    struct Message {
        std::size_t source;
        std::uint64_t tag;
        std::uint64_t serial;
    };
    struct Wanted {
        weft_endpoint_t *from;
        std::uint64_t tag;
        std::uint64_t mask;
    };
    struct Posted {
        Wanted wanted;
        Op op;
    };

    bool matches(const Wanted &wanted, const Message &message) const {
        return ((wanted.tag ^ message.tag) & wanted.mask) == 0 &&
               (wanted.from == nullptr || wanted.from == *incoming_[message.source]);
    }

    auto first_held(const Wanted &wanted) {
        return std::find_if(held_.begin(), held_.end(),
                            [&](const Message &message) { return matches(wanted, message); });
    }

    Wanted random_wanted() {
        const std::uint64_t mask = random_.one_in(2) ? exact : random_.below(32);
        weft_endpoint_t *from = *incoming_[random_.below(2)];
        return {random_.one_in(2) ? from : nullptr, random_.below(32), mask};
    }

    static void check_took(const Op &op, const Message &message) {
        CHECK_OK(op.wait());
        CHECK_EQ(op->immediate, message.serial);
        CHECK_EQ(op->tag, message.tag);
    }

    void send_one() {
        const Message message{random_.below(2), random_.below(32), ++sent_};
        const std::uint64_t protocol = random_.one_in(4) ? WEFT_OP_RENDEZVOUS : 0;
        send(*outgoing_[message.source], {}, message.tag,
             {.flags = WEFT_OP_IMMEDIATE | protocol, .immediate = message.serial});
        const auto taker = std::find_if(posted_.begin(), posted_.end(), [&](const Posted &posted) {
            return matches(posted.wanted, message);
        });
        if (taker != posted_.end()) {
            check_took(taker->op, message);
            posted_.erase(taker);
        } else {
            held_.push_back(message);
            progress_until([&] { return receiver_.counters().held_messages == held_.size(); });
        }
    }

    void post_one() {
        const Wanted wanted = random_wanted();
        const Op op =
            receive(receiver_, wanted.from, {}, wanted.tag, wanted.mask, {.cancelable = true});
        if (const auto message = first_held(wanted); message != held_.end()) {
            check_took(op, *message);
            held_.erase(message);
        } else {
            posted_.push_back({wanted, op});
        }
    }

    void probe_one(bool claiming) {
        const Wanted wanted = random_wanted();
        const auto message = first_held(wanted);
        weft_completion_t found{};
        weft_message_t *claimed = nullptr;
        CHECK_EQ(weft_tag_probe(receiver_, wanted.from, wanted.tag, wanted.mask, &found,
                                claiming ? &claimed : nullptr),
                 message != held_.end() ? WEFT_OK : WEFT_ERR_NOT_FOUND);
        if (message != held_.end()) {
            CHECK_EQ(found.immediate, message->serial);
            if (claiming) {
                check_took(receive(claimed, {}), *message);
                held_.erase(message);
            }
        }
    }

    void cancel_one() {
        const auto victim =
            std::next(posted_.begin(), static_cast<long>(random_.below(posted_.size())));
        victim->op.cancel();
        CHECK_EQ(victim->op.wait(), WEFT_ERR_CANCELED);
        posted_.erase(victim);
    }

    Random random_;
    Node sender_;
    Node receiver_;
    std::vector<Endpoint *> outgoing_;
    std::vector<Endpoint *> incoming_;
    std::list<Message> held_;
    std::list<Posted> posted_;
    std::uint64_t sent_ = 0;
};

TEST(matching_agrees_with_a_plain_list) {
    for (std::uint64_t seed = 0; seed < fewer(sample_or_full(3, 100)); ++seed) {
        const Note note("seed", seed);
        Model model(seed);
        for (int i = 0; i < 2000; ++i) {
            model.step();
        }
    }
}

TEST_ON("shm", messages_wait_in_the_ring_while_receives_are_posted_one_at_a_time) {
    constexpr std::size_t count = 40;
    Pair pair;
    check_delivery(pair.ab, pair.b);
    const std::uint64_t before = pair.b.counters().unexpected_messages;
    const Buffer out = pattern(8, 1);
    Buffer in(out.size());
    for (std::size_t i = 0; i < count; ++i) {
        CHECK_OK(send(pair.ab, out, i).returned());
    }
    for (std::size_t i = 0; i < count; ++i) {
        const Op op = receive(pair.b, in, i);
        while (!op.done()) {
            weft_worker_progress(pair.b);
        }
        CHECK_OK(op.status());
    }
    CHECK_EQ(pair.b.counters().unexpected_messages, before);
}

TEST(a_cancelled_receive_shows_nothing_of_an_earlier_message) {
    const Pair pair;
    auto &seen = lasting<std::vector<weft_completion_t>>();
    auto op = sized<weft_op_t>();
    op.user_data = &seen;
    op.callback = [](const weft_completion_t *done) {
        static_cast<std::vector<weft_completion_t> *>(done->user_data)->push_back(*done);
    };
    Buffer in(8);
    for (std::size_t round = 1; round <= 4; ++round) {
        CHECK_EQ(weft_tag_receive(pair.b, nullptr, in.data(), 8, 5, exact, &op), WEFT_IN_PROGRESS);
        if (round < 4) {
            CHECK_OK(send(pair.ab, pattern(8, round), 5).wait());
        } else {
            CHECK_OK(weft_tag_cancel(pair.b, &seen));
        }
        progress_until([&] { return seen.size() == round; });
    }
    CHECK(in == pattern(8, 3));
    const weft_completion_t &last = seen.back();
    CHECK_EQ(last.status, WEFT_ERR_CANCELED);
    CHECK(last.length == 0 && last.tag == 0 && last.peer == 0 && last.endpoint == nullptr);
}

TEST(a_receive_is_cancelled_by_its_user_data_however_deep_it_lies) {
    const Pair pair;
    auto &statuses = lasting<std::vector<weft_status_t>>();
    statuses.assign(64, WEFT_IN_PROGRESS);
    auto op = sized<weft_op_t>();
    op.callback = [](const weft_completion_t *done) {
        *static_cast<weft_status_t *>(done->user_data) = done->status;
    };
    for (std::size_t tag = 0; tag < statuses.size(); ++tag) {
        op.user_data = &statuses[tag];
        CHECK_EQ(weft_tag_receive(pair.b, nullptr, nullptr, 0, tag, exact, &op), WEFT_IN_PROGRESS);
    }
    CHECK_OK(send(pair.ab, {}, 40).wait());
    progress_until([&] { return statuses[40] == WEFT_OK; });
    CHECK_EQ(weft_tag_cancel(pair.b, &statuses[40]), WEFT_ERR_NOT_FOUND);
    for (const std::size_t tag : {20, 50}) {
        CHECK_OK(weft_tag_cancel(pair.b, &statuses[tag]));
        CHECK_EQ(weft_tag_cancel(pair.b, &statuses[tag]), WEFT_ERR_NOT_FOUND);
        progress_until([&] { return statuses[tag] == WEFT_ERR_CANCELED; });
    }
    CHECK_EQ(pair.b.counters().posted_receives, statuses.size() - 3);
}

/// Posts receives whose only option is a callback, and matches them backwards, then forwards.
void match_burst(Pair &pair, std::uint64_t count) {
    std::vector<std::uint64_t> tags(count);
    std::iota(tags.begin(), tags.end(), 1);
    std::vector<std::uint64_t> in(count);
    std::size_t done = 0;
    auto op = sized<weft_op_t>();
    op.user_data = &done;
    op.callback = [](const weft_completion_t *ended) {
        *static_cast<std::size_t *>(ended->user_data) += ended->status == WEFT_OK ? 1 : 0;
    };
    for (const bool reverse : {true, false}) {
        done = 0;
        std::ranges::fill(in, 0);
        for (std::size_t i = 0; i < count; ++i) {
            CHECK_EQ(weft_tag_receive(pair.b, nullptr, &in[i], 8, tags[i], exact, &op),
                     WEFT_IN_PROGRESS);
        }
        for (std::size_t i = 0; i < count; ++i) {
            const std::uint64_t &tag = tags[reverse ? count - 1 - i : i];
            CHECK(weft_tag_send(pair.ab, &tag, 8, tag, nullptr) >= 0);
        }
        progress_until([&] { return done == count; });
        CHECK_OK(flush(pair.ab).wait());
        CHECK(in == tags);
    }
}

TEST_ONCE(matching_goes_on_as_the_tables_and_spare_receives_of_a_burst_are_given_back) {
    Pair pair;
    for (const std::uint64_t count : {5000, 100, 5000}) {
        const Note note("count", count);
        match_burst(pair, count);
    }
}

} // namespace
} // namespace weft::test
