// SPDX-License-Identifier: BSD-3-Clause
// Counters of workers, endpoints and links, and their JSON.
#include "contract/messages/common.hpp"

#include <cstdlib>
#include <nlohmann/json.hpp>

namespace weft::test {
namespace {

nlohmann::json json_of(const Node &node) {
    char *text = nullptr;
    CHECK_OK(weft_worker_counters_json(node, &text));
    const std::unique_ptr<char, void (*)(void *)> owner(text, std::free);
    return nlohmann::json::parse(text);
}

TEST(each_protocol_counts_its_messages_and_bytes) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        check_delivery(pair.ab, pair.b, protocol.length, {.flags = protocol.flags});
        check_delivery(pair.ab, pair.b, protocol.length, {.flags = protocol.flags});
        for (const weft_counters_t &sender : {pair.a.counters(), pair.ab.counters()}) {
            CHECK_EQ(sender.*protocol.counter, 2);
            CHECK_EQ(sender.messages_sent, 2);
            CHECK_EQ(sender.bytes_sent, 2 * protocol.length);
            CHECK_EQ(sender.messages_received + sender.errors + sender.active_sends, 0);
        }
        for (const weft_counters_t &receiver : {pair.b.counters(), pair.ba.counters()}) {
            CHECK_EQ(receiver.messages_received, 2);
            CHECK_EQ(receiver.bytes_received, 2 * protocol.length);
            CHECK_EQ(receiver.messages_sent + receiver.unexpected_messages, 0);
        }
        const weft_link_info_t link = pair.ba.link();
        CHECK(link.frames_received >= 2);
        CHECK_LE(2 * protocol.length, link.bytes_received + link.direct_bytes);
        CHECK_LE(link.frames_received, pair.ab.link().frames_sent);
        CHECK_LE(link.bytes_received, pair.ab.link().bytes_sent);
    });
}

TEST(depths_show_what_is_waiting_now) {
    Pair pair;
    Buffer bytes(100);
    const Op posted = receive(pair.b, {}, 3, {.cancelable = true});
    const std::vector<Op> sends{send(pair.ab, bytes, 1),
                                send(pair.ab, bytes, 2, {.flags = WEFT_OP_RENDEZVOUS})};
    await_message(pair.b, 2);
    CHECK_OK(sends[0].wait());
    CHECK_EQ(pair.a.counters().active_sends, 1);
    CHECK_EQ(pair.b.counters().posted_receives, 1);
    CHECK_EQ(pair.b.counters().held_messages, 2);
    CHECK_EQ(pair.b.counters().held_bytes, 100);

    posted.cancel();
    Buffer in(100);
    wait_all({receive(pair.b, in, 1), receive(pair.b, in, 2), sends[1]});
    const weft_counters_t after = pair.b.counters();
    CHECK_EQ(after.posted_receives + after.held_messages + after.held_bytes, 0);
    CHECK_EQ(after.unexpected_messages, 2);
    CHECK_EQ(pair.a.counters().active_sends, 0);
}

TEST(waiting_for_a_slow_peer_is_counted) {
    Pair pair;
    pair.b.paused = true;
    const Buffer out(4000);
    fill_link(pair.ab, out, 1);
    const weft_counters_t counters = pair.ab.counters();
    CHECK(counters.retries + counters.credit_stalls > 0);
    CHECK_EQ(counters.retries, pair.ab.link().retries);
    CHECK_LE(counters.queued_sends, counters.active_sends);
}

TEST(a_worker_keeps_the_totals_and_errors_of_ended_endpoints) {
    Pair pair;
    check_delivery(pair.ab, pair.b, 64);
    const Op unmatched = send(pair.ab, {}, 1, {.flags = WEFT_OP_SYNC});
    pair.ba.destroy();
    CHECK_EQ(pair.ab.wait_ended(), WEFT_ERR_PEER_LOST);
    CHECK_EQ(pair.ab.counters().errors, 2); // The send, and the endpoint itself.
    pair.ab.destroy();
    settle();
    CHECK_EQ(pair.a.counters().bytes_sent, 64);
    CHECK_EQ(pair.a.counters().errors, 2);
    CHECK_EQ(pair.b.counters().messages_received, 1);
}

TEST(the_json_has_the_counters_of_the_worker_its_endpoints_and_their_links) {
    Pair pair;
    check_delivery(pair.ab, pair.b, 77);
    const nlohmann::json json = json_of(pair.a);
    CHECK_EQ(json.at("counters").at("bytes_sent").get<int>(), 77);
    CHECK_EQ(json.at("endpoints").size(), 1);
    const nlohmann::json &endpoint = json.at("endpoints").at(0);
    CHECK_EQ(endpoint.at("counters").at("messages_sent").get<int>(), 1);
    const nlohmann::json &link = endpoint.at("links").at(0);
    CHECK_EQ(link.at("transport").get<std::string>(), transport());
    CHECK_EQ(link.at("frames_sent").get<std::uint64_t>(), pair.ab.link().frames_sent);
    CHECK(json_of(Node()).at("endpoints").empty());
}

TEST_ON("tcp", the_json_of_a_link_has_its_limits_and_its_bytes_in_transit) {
    Pair pair({"TCP_RECEIVE_BUFFER=64K"});
    pair.b.paused = true;
    const Buffer bytes(MiB);
    const Op sent = send(pair.ab, bytes, 1, {.flags = WEFT_OP_EAGER});
    const auto of_link = [&](const char *name) {
        return json_of(pair.a).at("endpoints").at(0).at("links").at(0).at(name).get<std::size_t>();
    };
    progress_until([&] { return of_link("bytes_in_transit") > 0; });
    CHECK_EQ(of_link("inline_limit"), pair.ab.link().inline_limit);
    CHECK_EQ(of_link("eager_limit"), pair.ab.link().eager_limit);
    pair.b.paused = false;
    CHECK_OK(sent.wait());
    progress_until([&] { return of_link("bytes_in_transit") == 0; });
}

} // namespace
} // namespace weft::test
