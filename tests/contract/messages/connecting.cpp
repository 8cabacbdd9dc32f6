// SPDX-License-Identifier: BSD-3-Clause
// Making endpoints: pairing, adoption, addresses, and what an endpoint says about itself.
#include "contract/messages/common.hpp"

#include <sys/resource.h>
#include <unistd.h>

namespace weft::test {
namespace {

/// Checks that the two are the ends of one connection.
void check_paired(const Endpoint &from, const Node &to, const Endpoint &end) {
    const Op received = receive(to, {}, 9);
    wait_all({send(from, {}, 9), received});
    CHECK(received->endpoint == end);
}

TEST(sends_may_be_posted_before_the_peer_has_answered) {
    Node a;
    Node b;
    b.paused = true;
    Endpoint &endpoint = a.connect(b);
    const auto sends = send_numbered(endpoint, 30, mixed_lengths);
    settle();
    CHECK_EQ(endpoint.info().state, WEFT_ENDPOINT_OPENING);
    CHECK_OK(endpoint.info().status);
    b.paused = false;
    receive_numbered(b, nullptr, 30, mixed_lengths);
    wait_all(sends);
}

TEST(a_worker_sends_to_itself) {
    Node node;
    Endpoint &self = node.connect(node);
    const auto sends = send_numbered(self, 30, mixed_lengths);
    receive_numbered(node, self, 30, mixed_lengths);
    wait_all(sends);
    CHECK_EQ(self.info().peer, node.id());
    check_paired(self, node, self);
    CHECK_OK(close(self).wait());
}

TEST(the_peer_need_not_create_an_endpoint) {
    Node a;
    Node b;
    const Op received = receive(b, {}, 1);
    wait_all({send(a.connect(b), {}, 1), received});
    CHECK_EQ(received->endpoint, nullptr);
    CHECK_EQ(received->peer, a.id());
}

TEST(a_late_endpoint_pairs_up_and_finds_what_had_arrived) {
    Node a;
    Node b;
    Endpoint &ab = a.connect(b);
    wait_all(send_numbered(ab, 5, short_lengths));
    await_message(b, 4);
    Endpoint &ba = b.connect(a);
    receive_numbered(b, ba, 5, short_lengths);
    check_paired(ba, a, ab);
}

TEST(endpoints_made_at_once_are_one_connection_and_are_not_announced) {
    Node a({}, {.adopt_peers = true});
    Node b({}, {.adopt_peers = true});
    Endpoint &ab = a.connect(b);
    Endpoint &ba = b.connect(a);
    check_paired(ab, b, ba);
    check_paired(ba, a, ab);
    CHECK(a.adopted.empty() && b.adopted.empty());
    progress_until([&] { return ab.info().link_count == 1 && ba.info().link_count == 1; });
    check_delivery(ab, b, large);
    check_delivery(ba, a, large);
}

TEST(several_endpoints_to_one_worker_pair_up_in_order) {
    for (const bool at_once : {true, false}) {
        Node a;
        Node b;
        const std::vector from_a{&a.connect(b), &a.connect(b), &a.connect(b)};
        if (!at_once) {
            settle();
        }
        const std::vector from_b{&b.connect(a), &b.connect(a), &b.connect(a)};
        for (std::size_t i = 0; i < from_a.size(); ++i) {
            check_paired(*from_a[i], b, *from_b[i]);
            check_paired(*from_b[i], a, *from_a[i]);
        }
        CHECK_OK(close(*from_a[1]).wait());
        CHECK_EQ(from_b[1]->wait_ended(), WEFT_ERR_CLOSED);
        check_paired(*from_a[0], b, *from_b[0]);
        check_paired(*from_b[2], a, *from_a[2]);
    }
}

TEST(workers_connect_again_after_closing) {
    Node a;
    Node b;
    for (int round = 0; round < 5; ++round) {
        Endpoint &ab = a.connect(b);
        Endpoint &ba = b.connect(a);
        check_paired(ab, b, ba);
        CHECK_OK(close(round % 2 == 0 ? ab : ba).wait());
        CHECK_EQ((round % 2 == 0 ? ba : ab).wait_ended(), WEFT_ERR_CLOSED);
    }
}

TEST(workers_pair_up_after_connections_that_only_one_side_made) {
    Node a;
    Node b;
    Endpoint &closed = a.connect(b);
    check_delivery(closed, b);
    CHECK_OK(close(closed).wait());
    Endpoint &destroyed = a.connect(b);
    check_delivery(destroyed, b);
    destroyed.destroy();
    settle();
    Endpoint &ab = a.connect(b);
    Endpoint &ba = b.connect(a);
    check_paired(ab, b, ba);
    check_paired(ba, a, ab);
}

TEST(an_adopted_endpoint_leads_back_to_the_peer) {
    Node client;
    Node server({}, {.adopt_peers = true});
    Endpoint &endpoint = client.connect(server);
    progress_until([&] { return !server.adopted.empty(); });
    Endpoint &adopted = *server.adopted[0];
    CHECK_EQ(adopted.info().peer, client.id());
    CHECK_EQ(weft_endpoint_adopt(adopted, nullptr), WEFT_ERR_INVALID);
    CHECK_EQ(weft_endpoint_adopt(endpoint, nullptr), WEFT_ERR_INVALID);
    check_paired(endpoint, server, adopted);
    check_paired(adopted, client, endpoint);
    endpoint.destroy();
    CHECK_EQ(adopted.wait_ended(), WEFT_ERR_PEER_LOST);
    CHECK_EQ(server.adopted.size(), 1);
}

TEST(a_borrowed_endpoint_can_send_and_stays_connected) {
    Node client;
    Node server;
    server.on_peer = [](weft_endpoint_t *borrowed) { send(borrowed, {}, 5); };
    Endpoint &endpoint = client.connect(server);
    CHECK_OK(receive(client, endpoint, {}, 5, exact).wait());
    check_delivery(endpoint, server, large);
}

TEST(an_endpoint_describes_its_peer_and_its_link) {
    Pair pair;
    const weft_endpoint_info_t info = pair.ab.info();
    CHECK_EQ(info.state, WEFT_ENDPOINT_OPEN);
    CHECK_OK(info.status);
    CHECK_EQ(info.message, "");
    CHECK_EQ(info.peer, pair.b.id());
    CHECK(std::string_view(info.peer_name).ends_with(":" + show(getpid())));
    CHECK(info.user_data == &pair.ab);

    weft_link_info_t link = pair.ab.link();
    CHECK_EQ(link.transport, transport());
    CHECK(is_device_under_test(link.device));
    CHECK(*link.remote != '\0');
    CHECK_EQ(link.state, WEFT_LINK_UP);
    CHECK(link.inline_limit > 0 && link.eager_limit > 0);
    CHECK_EQ(weft_endpoint_get_link(pair.ab, info.link_count, &link), WEFT_ERR_NOT_FOUND);
}

weft_status_t try_address(const Node &node, const Buffer &address) {
    weft_endpoint_t *endpoint = nullptr;
    const weft_status_t status =
        weft_endpoint_create(node, address.data(), address.size(), nullptr, &endpoint);
    CHECK_EQ(endpoint != nullptr, status == WEFT_OK);
    weft_endpoint_destroy(endpoint);
    return status;
}

TEST(every_truncated_address_is_refused) {
    const Node node;
    for (Buffer address = node.address(); !address.empty();) {
        address.pop_back();
        const Note note("length", address.size());
        CHECK_EQ(try_address(node, Buffer(address)), WEFT_ERR_INVALID);
        CHECK_CONTAINS(weft_last_error(), "address");
    }
}

TEST(bytes_that_are_no_address_are_refused) {
    const Node node;
    for (std::size_t length = 1; length < 300; ++length) {
        CHECK_EQ(try_address(node, pattern(length, length)), WEFT_ERR_INVALID);
    }
    weft_endpoint_t *endpoint = nullptr;
    CHECK_EQ(weft_endpoint_create(node, nullptr, 40, nullptr, &endpoint), WEFT_ERR_INVALID);
}

// Not on a network, where a damaged address could name some other host or socket.
TEST_ON("shm,frames", a_damaged_address_is_refused_or_fails_or_still_works) {
    Node a({"CONNECT_TIMEOUT=2s"});
    Node b;
    for (std::size_t i = 0; i < b.address().size(); ++i) {
        const Note note("damaged byte", i);
        Buffer address = b.address();
        address[i] ^= 0x81;
        weft_endpoint_t *endpoint = nullptr;
        const weft_status_t status =
            weft_endpoint_create(a, address.data(), address.size(), nullptr, &endpoint);
        if (status != WEFT_OK) {
            CHECK(status == WEFT_ERR_INVALID || status == WEFT_ERR_VERSION);
        } else if (send(endpoint, {}, i).wait() == WEFT_OK) {
            CHECK_OK(receive(b, {}, i).wait());
        }
        weft_endpoint_destroy(endpoint);
    }
    check_delivery(a.connect(b), b);
}

TEST(connecting_to_a_worker_that_is_gone_fails_through_the_handler) {
    Node node(impatient());
    const Buffer address = Node().address();
    Endpoint &endpoint = node.connect(address);
    const Op sent = send(endpoint, {}, 1);
    CHECK_EQ(endpoint.ending.calls, 0);
    CHECK(is_absence(endpoint.wait_ended()));
    CHECK_EQ(sent.status(), endpoint.ending.status);
    CHECK_CONTAINS(endpoint.ending.message, transport());
    CHECK_EQ(endpoint.info().state, WEFT_ENDPOINT_FAILED);
    CHECK_EQ(endpoint.info().message, endpoint.ending.message);
}

TEST(connecting_to_a_silent_worker_times_out_and_can_be_tried_again) {
    Node a({ample("CONNECT_TIMEOUT", 500)});
    Node b;
    b.paused = true;
    Endpoint &endpoint = a.connect(b);
    const Op sent = send(endpoint, {}, 1);
    CHECK_EQ(endpoint.wait_ended(), WEFT_ERR_TIMED_OUT);
    CHECK_EQ(sent.status(), WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(endpoint.ending.message, "WEFT_CONNECT_TIMEOUT");
    b.paused = false;
    check_delivery(a.connect(b), b);
    CHECK(!holds(b, 1));
}

TEST(a_failure_with_no_handler_is_logged_as_a_warning) {
    Node node(impatient({"LOG_LEVEL=warn"}));
    const Buffer address = Node().address();
    weft_endpoint_t *endpoint = nullptr;
    CHECK_OK(weft_endpoint_create(node, address.data(), address.size(), nullptr, &endpoint));
    progress_until([&] { return node.log().find(show(getpid())) != std::string::npos; });
    weft_endpoint_destroy(endpoint);
}

Buffer short_address(const Node &node) {
    Buffer address(WEFT_SHORT_ADDRESS_LENGTH);
    const weft_status_t status = weft_worker_short_address(node, address.data());
    if (transport() == "frames" || transport() == "dc") {
        CHECK_EQ(status, WEFT_ERR_UNSUPPORTED);
        CHECK_CONTAINS(weft_last_error(), "allow tcp");
        return node.address();
    }
    CHECK_OK(status);
    return address;
}

TEST_ALL(a_short_address_serves_in_place_of_the_whole_one) {
    Node a;
    Node b;
    const Buffer address = short_address(b);
    for (const Buffer &form : {address, b.address()}) {
        std::uint64_t id = 0;
        CHECK_OK(weft_address_id(form.data(), form.size(), &id));
        CHECK_EQ(id, b.id());
        CHECK_EQ(weft_address_id(form.data(), form.size() - 1, &id), WEFT_ERR_INVALID);
    }
    const Endpoint &ab = a.connect(address);
    check_delivery(ab, b);
    CHECK_EQ(ab.link().transport, transport().empty() ? "shm" : transport());
    CHECK_CONTAINS(ab.info().peer_name, ":" + std::to_string(getpid()));

    const Endpoint &ba = b.connect(short_address(a));
    const Op received = receive(b, ba, {}, 5, exact);
    wait_all({send(ab, {}, 5), received});
}

TEST_ONCE(a_short_address_holds_tcp_beside_shared_memory) {
    Node a({"TRANSPORTS=tcp"});
    const Node b;
    check_delivery(a.connect(short_address(b)), b);
}

TEST(endpoints_past_the_limit_are_refused_whichever_side_opens_them) {
    Pair pair({}, {"MAX_ENDPOINTS=1"});
    Node third;
    const Buffer address = third.address();
    weft_endpoint_t *refused = nullptr;
    CHECK_EQ(weft_endpoint_create(pair.b, address.data(), address.size(), nullptr, &refused),
             WEFT_ERR_LIMIT);
    const Endpoint &late = third.connect(pair.b);
    CHECK_EQ(late.wait_ended(), WEFT_ERR_LIMIT);
    CHECK_CONTAINS(late.ending.message, "WEFT_MAX_ENDPOINTS");

    check_delivery(pair.ab, pair.b);
    pair.ba.destroy();
    check_delivery(third.connect(pair.b), pair.b);
}

TEST_ONCE(a_limit_on_the_size_of_files_leaves_tcp_and_ends_no_process) {
    in_child([] {
        const rlimit limit{64 * KiB, 64 * KiB};
        CHECK_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
        const Pair pair({"LOG_LEVEL=info"});
        check_delivery(pair.ab, pair.b);
        CHECK_EQ(pair.ab.link().transport, "tcp");
        CHECK_CONTAINS(pair.a.log(), "ulimit -f");
    });
}

} // namespace
} // namespace weft::test
