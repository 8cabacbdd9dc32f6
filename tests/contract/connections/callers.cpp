// SPDX-License-Identifier: BSD-3-Clause
// Accepting and rejecting callers, private data, and the open handler.
#include "contract/connections/common.hpp"

#include <unistd.h>

namespace weft::test {
namespace {

template <class Info> Buffer private_data(const Info &info) {
    return copy_of(info.private_data, info.private_length);
}

TEST_ALL(private_data_is_copied_and_travels_both_ways) {
    Node server;
    Node client;
    Listener listener(server);
    for (const std::size_t length : {0, 1, 7, WEFT_MAX_PRIVATE_DATA}) {
        const Note note("length", length);
        Endpoint &outgoing = dial(client, listener.address(), pattern(length, 1));
        weft_caller_t *caller = listener.take();
        CHECK(private_data(query(caller)) == pattern(length, 1));
        CHECK_EQ(query(caller).peer, client.id());
        CHECK_CONTAINS(query(caller).peer_name, ":" + show(getpid()));

        Endpoint &incoming = answer(server, caller, pattern(length, 2));
        check_exchange(outgoing, client, incoming, server);
        await_transport(outgoing, best_transport());
        CHECK(outgoing.opening.calls == 1 && outgoing.opening.data == pattern(length, 2));
        CHECK(incoming.opening.calls == 1 && incoming.opening.data == pattern(length, 1));
        CHECK(private_data(outgoing.info()) == pattern(length, 2));
        CHECK(private_data(incoming.info()) == pattern(length, 1));
    }
}

TEST_ONCE(a_refused_call_leaves_the_caller_usable) {
    Calling call;
    const Node stranger;
    const Buffer excess(WEFT_MAX_PRIVATE_DATA + 1);
    const weft_socket_address_t remote = as_struct(call.listener.bound());
    progress_until([&] { return !call.listener.callers.empty(); });
    weft_caller_t *caller = call.listener.callers.front();
    weft_endpoint_t *made = nullptr;
    const auto check_refused = [&](const void *data, std::size_t length, weft_status_t expected) {
        auto params = sized<weft_endpoint_params_t>();
        params.private_data = data;
        params.private_length = length;
        CHECK_EQ(weft_endpoint_connect(call.client, &remote, nullptr, &params, &made), expected);
        CHECK_EQ(weft_caller_accept(caller, call.server, &params, &made), expected);
        CHECK_EQ(weft_caller_reject(caller, data, length), expected);
    };
    check_refused(excess.data(), excess.size(), WEFT_ERR_LIMIT);
    check_refused(nullptr, 1, WEFT_ERR_INVALID);
    CHECK_EQ(weft_caller_accept(caller, stranger, nullptr, &made), WEFT_ERR_INVALID);
    CHECK_EQ(weft_caller_accept(caller, call.server, nullptr, nullptr), WEFT_ERR_INVALID);
    CHECK_EQ(made, nullptr);
    serve(call.listener, call.server, call.outgoing, call.client);
}

TEST_ALL(a_caller_is_accepted_inside_the_handler_and_served_at_once) {
    Calling call;
    std::vector<Op> sends;
    call.listener.then = [&] {
        sends = send_numbered(answer(call.server, call.listener.take()), 20, mixed_lengths);
    };
    receive_numbered(call.client, call.outgoing, 20, mixed_lengths);
    wait_all(sends);
}

TEST_ALL(callers_wait_and_are_decided_in_any_order) {
    Node server;
    Node client;
    Listener listener(server);
    std::vector<Endpoint *> outgoing;
    for (std::uint8_t number = 0; number < 12; ++number) {
        outgoing.push_back(&dial(client, listener.address(), {&number, 1}));
        CHECK_EQ(send(*outgoing.back(), {}, number).returned(), WEFT_IN_PROGRESS);
    }
    progress_until([&] { return listener.callers.size() == outgoing.size(); });
    settle();
    CHECK_EQ(server.counters().messages_received, 0);
    for (; !listener.callers.empty(); listener.callers.pop_back()) {
        weft_caller_t *caller = listener.callers.back();
        const std::uint8_t number = private_data(query(caller)).at(0);
        CHECK_EQ(outgoing[number]->info().state, WEFT_ENDPOINT_OPENING);
        if (number % 3 == 0) {
            CHECK_OK(weft_caller_reject(caller, nullptr, 0));
            CHECK_EQ(outgoing[number]->wait_ended(), WEFT_ERR_REJECTED);
        } else {
            const Op received = receive(server, answer(server, caller), {}, 0, any_tag);
            CHECK_OK(received.wait());
            CHECK_EQ(received->tag, number);
        }
    }
}

TEST_ALL(another_worker_accepts_and_needs_nothing_more_of_the_first) {
    Calling call;
    Node other(Beside{call.server});
    Endpoint &incoming = answer(other, call.listener.take());
    call.server.destroy_worker();
    check_exchange(call.outgoing, call.client, incoming, other);
    await_transport(call.outgoing, best_transport());
    CHECK_EQ(call.outgoing.info().peer, other.id());
    call.check_quiet();
}

TEST_ALL(a_worker_calls_its_own_listener) {
    Node node;
    Listener listener(node);
    Endpoint &outgoing = dial(node, listener.address());
    Endpoint &incoming = serve(listener, node, outgoing, node);
    await_transport(outgoing, best_transport());
    await_transport(incoming, best_transport());
    wait_all({send(outgoing, {}, 1), send(incoming, {}, 2)});
    wait_all({receive(node, incoming, {}, 1, exact), receive(node, outgoing, {}, 2, exact)});
    CHECK_OK(close(outgoing).wait());
    CHECK_EQ(incoming.wait_ended(), WEFT_ERR_CLOSED);
    CHECK_EQ(node.log(), "");
}

TEST_ALL(calls_in_both_directions_pair_with_nothing_else) {
    Node a;
    Node b;
    Listener at_a(a);
    Listener at_b(b);
    a.on_peer = b.on_peer = [](weft_endpoint_t *) { fail("a peer was announced"); };
    Endpoint &from_a = dial(a, at_b.address());
    Endpoint &from_b = dial(b, at_a.address());
    const std::vector<std::pair<Endpoint *, Endpoint *>> connections{
        {&from_a, &answer(b, at_b.take())},
        {&answer(a, at_a.take()), &from_b},
        {&a.connect(b), &b.connect(a)}};
    for (const auto &[ab, ba] : connections) {
        await_transport(*ab, best_transport());
        wait_all({send(*ab, {}, 1), receive(b, *ba, {}, 1, exact)});
        CHECK_OK(close(*ab).wait());
        CHECK_EQ(ba->wait_ended(), WEFT_ERR_CLOSED);
    }
}

TEST(a_rejection_brings_its_reason) {
    for (const Buffer &reason : {Buffer(), copy_of("no room"), pattern(WEFT_MAX_PRIVATE_DATA, 3)}) {
        const Note note("length", reason.size());
        Calling call;
        const Op sent = send(call.outgoing, {}, 1);
        CHECK_OK(weft_caller_reject(call.listener.take(), reason.data(), reason.size()));
        call.server.paused = true;
        CHECK_EQ(call.outgoing.wait_ended(), WEFT_ERR_REJECTED);
        CHECK_CONTAINS(call.outgoing.ending.message, reason.size() == 7 ? "no room" : "rejected");
        CHECK(private_data(call.outgoing.info()) == reason);
        CHECK_EQ(call.outgoing.info().status, WEFT_ERR_REJECTED);
        CHECK_EQ(sent.status(), WEFT_ERR_REJECTED);
        CHECK_EQ(call.outgoing.opening.calls, 0);
        call.check_quiet();
    }
}

TEST_ONCE(a_client_calls_again_from_its_error_handler) {
    Calling call;
    Endpoint *second = nullptr;
    call.outgoing.ending.then = [&] {
        call.outgoing.destroy();
        second = &dial(call.client, call.listener.address());
    };
    CHECK_OK(weft_caller_reject(call.listener.take(), nullptr, 0));
    progress_until([&] { return second != nullptr; });
    serve(call.listener, call.server, *second, call.client);
}

TEST(a_client_that_is_never_decided_on_times_out) {
    Calling call({}, {"CONNECT_TIMEOUT=200ms"});
    CHECK_EQ(call.outgoing.wait_ended(), WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(call.outgoing.ending.message, "WEFT_CONNECT_TIMEOUT");
}

TEST_ALL(a_caller_that_has_left_can_still_be_decided_on) {
    Calling call;
    Endpoint &second = dial(call.client, call.listener.address());
    progress_until([&] { return call.listener.callers.size() == 2; });
    call.outgoing.destroy();
    second.destroy();
    settle();
    CHECK_OK(weft_caller_reject(call.listener.take(), "late", 4));
    const Endpoint &incoming = answer(call.server, call.listener.take());
    CHECK_EQ(incoming.wait_ended(), WEFT_ERR_PEER_LOST);
    CHECK_EQ(incoming.opening.calls, 0);
    call.check_quiet();
}

TEST_ALL(the_open_handler_runs_before_any_completion_and_may_send) {
    Accepted call;
    std::vector<Op> ops;
    for (Endpoint *endpoint : {&call.outgoing, &call.incoming}) {
        const Node &node = endpoint == &call.outgoing ? call.client : call.server;
        for (const Op &op : {send(*endpoint, {}, 1), receive(node, *endpoint, {}, 1, exact)}) {
            op.then([endpoint] { CHECK_EQ(endpoint->opening.calls, 1); });
            ops.push_back(op);
        }
        endpoint->opening.then = [endpoint] {
            CHECK_EQ(endpoint->info().state, WEFT_ENDPOINT_OPEN);
            send(*endpoint, {}, 2);
        };
        ops.push_back(receive(node, {}, 2));
    }
    wait_all(ops);
}

TEST_ALL(the_open_handler_may_destroy_its_endpoint_or_worker) {
    for (const unsigned choice : {0, 1, 2, 3}) {
        const Note note("choice", choice);
        Accepted call;
        const bool at_client = choice % 2 == 0;
        Endpoint &own = at_client ? call.outgoing : call.incoming;
        Node &node = at_client ? call.client : call.server;
        own.opening.then = [&] { choice < 2 ? own.destroy() : node.destroy_worker(); };
        CHECK((at_client ? call.incoming : call.outgoing).wait_ended() == WEFT_ERR_PEER_LOST);
        CHECK(own.opening.calls == 1 && own.ending.calls == 0);
    }
}

TEST(the_open_handler_also_serves_created_and_adopted_endpoints) {
    Node a;
    Node b;
    const Buffer address = b.address();
    Endpoint *adopted = nullptr;
    b.on_peer = [&](weft_endpoint_t *borrowed) {
        adopted = &b.make_endpoint([&](auto *params, auto **endpoint) {
            return weft_endpoint_adopt(*endpoint = borrowed, params);
        });
    };
    const Endpoint &created = a.make_endpoint([&](auto *params, auto **endpoint) {
        return weft_endpoint_create(a, address.data(), address.size(), params, endpoint);
    });
    progress_until([&] { return adopted != nullptr && adopted->opening.calls != 0; });
    CHECK(created.opening.calls == 1 && created.opening.data.empty());
}

TEST(a_worker_at_its_limit_of_endpoints_keeps_the_caller_until_one_has_ended) {
    Calling call({"MAX_ENDPOINTS=1"}, {});
    Endpoint &first = answer(call.server, call.listener.take());
    Endpoint &second = dial(call.client, call.listener.address());
    weft_caller_t *caller = call.listener.take();
    weft_endpoint_t *refused = nullptr;
    CHECK_EQ(weft_caller_accept(caller, call.server, nullptr, &refused), WEFT_ERR_LIMIT);
    CHECK_CONTAINS(weft_last_error(), "WEFT_MAX_ENDPOINTS");
    first.destroy();
    check_exchange(second, call.client, answer(call.server, caller), call.server);
}

} // namespace
} // namespace weft::test
