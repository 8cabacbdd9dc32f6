// SPDX-License-Identifier: BSD-3-Clause
// What a worker, an endpoint and a link say about themselves, as structs and as JSON.
#include "core/runtime/report.hpp"

#include "core/base/counters.hpp"

namespace weft {
namespace {

void sum_sends(weft_counters_t &counters) {
    counters.messages_sent =
        counters.inline_sends + counters.eager_sends + counters.rendezvous_sends;
}

std::string json_of(const weft_counters_t &counters) {
    std::string out;
    for (const CounterField &field : counter_fields) {
        out += text("{}\"{}\":{}", out.empty() ? "" : ",", field.name, counters.*field.member);
    }
    return '{' + out + '}';
}

std::string json_of(const weft_link_info_t &link) {
    static_assert(sizeof link == offsetof(weft_link_info_t, bytes_in_transit) + sizeof(uint64_t),
                  "a new field belongs in the JSON too");
    static constexpr std::array states = {"connecting", "up", "retiring", "down"};
    return text(R"({{"transport":{},"device":{},"peer_device":{},"remote":{},"state":"{}",)"
                R"("carries_stream":{},"carries_data":{},"inline_limit":{},"eager_limit":{},)"
                R"("frames_sent":{},"frames_received":{},)"
                R"("bytes_sent":{},"bytes_received":{},"direct_bytes":{},"retries":{},)"
                R"("queue_pair":{},"work_requests":{},"doorbells":{},"send_completions":{},)"
                R"("receive_completions":{},"retransmissions":{},"bytes_in_transit":{}}})",
                json_string(link.transport), json_string(link.device),
                json_string(link.peer_device), json_string(link.remote), states[link.state],
                link.carries_stream != 0, link.carries_data != 0, link.inline_limit,
                link.eager_limit, link.frames_sent, link.frames_received, link.bytes_sent,
                link.bytes_received, link.direct_bytes, link.retries, link.queue_pair,
                link.work_requests, link.doorbells, link.send_completions, link.receive_completions,
                link.retransmissions, link.bytes_in_transit);
}

std::string json_of(Peer &peer) {
    static constexpr std::array states = {"opening", "open", "draining", "closed", "failed"};
    std::string links;
    for (const auto &link : peer.links()) {
        links += (links.empty() ? "" : ",") + json_of(info_of(*link));
    }
    // Ids are strings because JSON readers keep only 53 bits of a number.
    return text(R"({{"peer":"{:016x}","peer_name":{},"state":"{}","counters":{},"links":[{}]}})",
                peer.pairing().peer, json_string(peer.name()), states[peer.state()],
                json_of(counters_of(peer)), links);
}

} // namespace

weft_counters_t counters_of(Peer &peer) {
    weft_counters_t counters = peer.counters;
    sum_sends(counters);
    for (const auto &link : peer.links()) {
        counters.retries += link->counters.retries;
    }
    counters.replay_bytes = peer.stream().copied_bytes();
    counters.queued_sends = peer.queue().queued();
    counters.active_sends = peer.queue().unfinished();
    counters.posted_receives = peer.directed.count() + peer.inbox.receives.count();
    counters.held_messages = peer.account(wire::Credit::tag_messages).held();
    counters.held_bytes = peer.account(wire::Credit::tag_bytes).held();
    return counters;
}

weft_counters_t counters_of(Hub &hub) {
    weft_counters_t total = hub.past_counters();
    std::uint64_t receives = hub.tags.posted() + hub.notifications.posted();
    for (Endpoint &endpoint : hub.endpoints()) {
        auto &peer = static_cast<Peer &>(endpoint);
        add_counters(total, counters_of(peer));
        receives += peer.inbox.receives.count();
    }
    sum_sends(total);
    total.posted_receives = receives;
    total.held_messages = hub.held_messages;
    total.held_bytes = hub.held_bytes;
    return total;
}

weft_endpoint_info_t info_of(Peer &peer) {
    const Call *call = peer.call();
    return {.state = peer.state(),
            .status = peer.refusal().status(),
            .message = peer.refusal() ? peer.lasting(peer.refusal().message()) : "",
            .peer = peer.pairing().peer,
            .peer_name = peer.lasting(peer.name()),
            .user_data = peer.user_data(),
            .link_count = peer.links().size(),
            .local_address = call != nullptr ? call->local.storage() : sockaddr_storage{},
            .remote_address = call != nullptr ? call->remote.storage() : sockaddr_storage{},
            .private_data = call != nullptr ? peer.lasting(call->peer_data) : nullptr,
            .private_length = call != nullptr ? call->peer_data.size() : 0};
}

weft_link_info_t info_of(const Link &link) {
    auto &peer = static_cast<Peer &>(*link.endpoint);
    const bool up = link.established();
    const std::size_t eager_limit = up ? link.endpoint->eager_limit(link) : 0;
    const weft_link_stats_t stats = link.stats();
    return {.transport = link.plugin().name,
            .device = peer.lasting(link.raw().device),
            .remote = peer.lasting(link.raw().remote),
            .state = link.state == Link::State::retiring ? WEFT_LINK_RETIRING
                     : up                                ? WEFT_LINK_UP
                                                         : WEFT_LINK_CONNECTING,
            .carries_stream = &link == link.endpoint->stream().link() ? 1 : 0,
            .inline_limit = up ? std::min(eager_limit, link.endpoint->frame_limit(link)) : 0,
            .eager_limit = eager_limit,
            .frames_sent = link.counters.frames_sent,
            .frames_received = link.counters.frames_received,
            .bytes_sent = link.counters.bytes_sent,
            .bytes_received = link.counters.bytes_received,
            .direct_bytes = link.counters.direct_bytes,
            .retries = link.counters.retries,
            .peer_device = peer.lasting(link.peer_device),
            .carries_data = link.endpoint->rails().uses(link) ? 1 : 0,
            .queue_pair = stats.queue_pair,
            .work_requests = stats.work_requests,
            .doorbells = stats.doorbells,
            .send_completions = stats.send_completions,
            .receive_completions = stats.receive_completions,
            .retransmissions = stats.retransmissions,
            .bytes_in_transit = stats.bytes_in_transit};
}

std::string counters_json(Hub &hub) {
    std::string endpoints;
    for (Endpoint &endpoint : hub.endpoints()) {
        endpoints += (endpoints.empty() ? "" : ",") + json_of(static_cast<Peer &>(endpoint));
    }
    return text(R"({{"worker":"{:016x}","counters":{},"endpoints":[{}]}})", hub.id(),
                json_of(counters_of(hub)), endpoints);
}

} // namespace weft
