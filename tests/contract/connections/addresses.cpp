// SPDX-License-Identifier: BSD-3-Clause
// The socket addresses that listeners and clients take, and what the queries say about them.
#include "contract/connections/common.hpp"

#include <arpa/inet.h>
#include <sys/un.h>
#include <unistd.h>

namespace weft::test {
namespace {

/// Checks that the caller and both endpoints agree on the two ends, and returns the client's.
std::string check_ends(Listener &listener, Node &server, Endpoint &outgoing, Node &client,
                       const std::string &dialled) {
    progress_until([&] { return !listener.callers.empty() || outgoing.ending.calls != 0; });
    CHECK_EQ(outgoing.ending.message, "");
    const weft_caller_info_t caller = query(listener.callers.front());
    std::string source = spell(caller.remote_address);
    CHECK_EQ(spell(caller.local_address), dialled);

    const Endpoint &incoming = serve(listener, server, outgoing, client);
    await_transport(outgoing, best_transport());
    await_transport(incoming, best_transport());
    CHECK_EQ(spell(outgoing.info().local_address), source);
    CHECK_EQ(spell(outgoing.info().remote_address), dialled);
    CHECK_EQ(spell(incoming.info().local_address), dialled);
    CHECK_EQ(spell(incoming.info().remote_address), source);
    return source;
}

void check_both_forms(const std::string &host, const weft_socket_address_t &any_port_as_struct) {
    Node server;
    Node client;
    Listener by_text(server, host + ":0");
    Listener by_struct(server, any_port_as_struct);
    for (Listener *listener : {&by_text, &by_struct}) {
        const std::string address = listener->address();
        CHECK(address.starts_with(host + ":") && port_of(address) != "0");
        for (const auto &remote : {as_text(address.c_str()), as_struct(listener->bound())}) {
            Endpoint &outgoing = dial(client, remote, nullptr);
            CHECK(check_ends(*listener, server, outgoing, client, address).starts_with(host));
        }
    }
}

weft_status_t try_connect(const Node &client, const weft_socket_address_t &remote,
                          const weft_socket_address_t *local = nullptr) {
    weft_endpoint_t *endpoint = nullptr;
    const weft_status_t status = weft_endpoint_connect(client, &remote, local, nullptr, &endpoint);
    CHECK_EQ(endpoint != nullptr, status == WEFT_OK);
    weft_endpoint_destroy(endpoint);
    return status;
}

TEST_ALL(ipv4_works_as_text_and_as_a_struct) {
    const sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    check_both_forms("127.0.0.1", as_struct(address));
}

TEST_ALL(ipv6_works_as_text_and_as_a_struct) {
    require_ipv6();
    const sockaddr_in6 address{AF_INET6, 0, 0, in6addr_loopback, 0};
    check_both_forms("[::1]", as_struct(address));
}

TEST(a_listener_without_a_host_takes_both_families) {
    in_empty_network([] {
        require_ipv6();
        Node server;
        Node client;
        Listener listener(server, ":0");
        for (const char *host : {"127.0.0.1:", "[::1]:"}) {
            const std::string address = host + port_of(listener.address());
            CHECK(check_ends(listener, server, dial(client, address), client, address)
                      .starts_with(host));
        }
    });
}

TEST(a_name_is_resolved) {
    Node server;
    Node client;
    Listener listener(server);
    Endpoint &outgoing = dial(client, "localhost:" + port_of(listener.address()));
    CHECK_EQ(outgoing.info().state, WEFT_ENDPOINT_OPENING);
    check_ends(listener, server, outgoing, client, listener.address());
}

TEST_ONCE(an_endpoint_and_its_worker_may_go_while_a_name_is_being_resolved) {
    Node server;
    Listener listener(server);
    const std::string name = "localhost:" + port_of(listener.address());
    Node client;
    dial(client, name).destroy();
    Node brief;
    dial(brief, name);
    brief.destroy_worker();
    serve(listener, server, dial(client, name), client);
    CHECK(listener.callers.empty());
}

TEST_ONCE(an_unknown_name_fails_through_the_handler) {
    in_empty_network([] {
        Node client;
        Endpoint &outgoing = dial(client, "nowhere.invalid:7000");
        const Op sent = send(outgoing, {}, 1);
        CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_UNREACHABLE);
        CHECK_CONTAINS(outgoing.ending.message, "nowhere.invalid");
        CHECK_EQ(sent.status(), WEFT_ERR_UNREACHABLE);
    });
}

TEST(a_port_where_nothing_listens_fails_through_the_handler) {
    const PlainSocket reserved;
    Node client;
    Endpoint &outgoing = dial(client, reserved.address());
    const Op sent = send(outgoing, {}, 1);
    CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(outgoing.ending.message, reserved.address());
    CHECK_EQ(sent.status(), WEFT_ERR_UNREACHABLE);
    CHECK_EQ(outgoing.info().state, WEFT_ENDPOINT_FAILED);
    CHECK_EQ(outgoing.opening.calls, 0);
}

TEST_ONCE(malformed_text_is_refused_and_quoted) {
    in_empty_network([] {
        const Node node;
        for (const char *text :
             {"", ":", "7000", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1",
              "127.0.0.1:+1", "127.0.0.1:http", "127.0.0.1:1x", "127.0.0.1:1 ", " 127.0.0.1:1",
              "::1:7000", "[::1]", "[::1:7000", "::1]:7000", "[::g]:7000", "[localhost]:7000"}) {
            const Note note(text);
            const weft_socket_address_t address = as_text(text);
            CHECK_EQ(try_listen(node, address), WEFT_ERR_INVALID);
            CHECK_EQ(try_connect(node, address), WEFT_ERR_INVALID);
            CHECK_CONTAINS(weft_last_error(), '"' + std::string(text) + '"');
            CHECK_EQ(try_connect(node, as_text("127.0.0.1:7000"), &address), WEFT_ERR_INVALID);
        }
        for (const char *text : {":7000", "0.0.0.0:7000", "[::]:7000", "127.0.0.1:0"}) {
            const Note note(text);
            CHECK_EQ(try_connect(node, as_text(text)), WEFT_ERR_INVALID);
        }
    });
}

TEST_ONCE(malformed_structs_and_missing_arguments_are_refused) {
    in_empty_network([] {
        const Node node;
        const sockaddr_in6 whole{AF_INET6, htons(7000), 0, in6addr_loopback, 0};
        const sockaddr *start = as_struct(whole).address;
        const sockaddr_un other_family{AF_UNIX, {}};
        for (const weft_socket_address_t &address : {weft_socket_address_t{},
                                                     {"[::1]:7000", start, sizeof whole},
                                                     {nullptr, start, 0},
                                                     {nullptr, start, sizeof whole - 1},
                                                     as_struct(other_family)}) {
            CHECK_EQ(try_listen(node, address), WEFT_ERR_INVALID);
            CHECK_EQ(try_connect(node, address), WEFT_ERR_INVALID);
        }

        auto no_handler = sized<weft_listener_params_t>();
        no_handler.address = as_text(any_port);
        weft_listener_t *listener = nullptr;
        weft_endpoint_t *endpoint = nullptr;
        CHECK_EQ(weft_listener_create(node, &no_handler, &listener), WEFT_ERR_INVALID);
        CHECK_EQ(weft_listener_create(node, nullptr, &listener), WEFT_ERR_INVALID);
        CHECK_EQ(weft_listener_address(nullptr, nullptr), WEFT_ERR_INVALID);
        CHECK_EQ(weft_endpoint_connect(node, nullptr, nullptr, nullptr, &endpoint),
                 WEFT_ERR_INVALID);
        CHECK_EQ(weft_caller_accept(nullptr, node, nullptr, &endpoint), WEFT_ERR_INVALID);
        CHECK_EQ(weft_caller_reject(nullptr, nullptr, 0), WEFT_ERR_INVALID);
        CHECK_EQ(weft_caller_query(nullptr, nullptr), WEFT_ERR_INVALID);
        weft_listener_destroy(nullptr);
    });
}

TEST_ONCE(an_address_that_is_in_use_or_of_another_host_cannot_be_bound) {
    in_empty_network([] {
        Node node;
        const Listener listener(node);
        CHECK_EQ(try_listen(node, as_struct(listener.bound())), WEFT_ERR_SYSTEM);
        CHECK_CONTAINS(weft_last_error(), listener.address());

        const weft_socket_address_t foreign = as_text("198.51.100.1:0");
        CHECK_EQ(try_listen(node, foreign), WEFT_ERR_SYSTEM);
        Endpoint &outgoing = dial(node, as_struct(listener.bound()), &foreign);
        CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_UNREACHABLE);
        CHECK_CONTAINS(outgoing.ending.message, "198.51.100.1");
    });
}

TEST_ONCE(a_worker_that_may_connect_only_by_shm_says_why_it_takes_no_socket_address) {
    const Node node({"CONNECT_BY=shm"});
    const PlainSocket reserved;
    CHECK_EQ(try_listen(node, as_text(any_port)), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(weft_last_error(), "shm: it connects only by worker address");
    CHECK_EQ(try_connect(node, as_text(reserved.address().c_str())), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(weft_last_error(), "tcp: it is excluded by");
}

TEST(a_client_chooses_its_local_address_and_port) {
    in_empty_network([] {
        Node server;
        Node client;
        Listener listener(server);
        const auto source_when_bound_to = [&](const char *text) {
            const weft_socket_address_t local = as_text(text);
            Endpoint &outgoing = dial(client, as_struct(listener.bound()), &local);
            return check_ends(listener, server, outgoing, client, listener.address());
        };
        CHECK(source_when_bound_to("127.0.0.2:0").starts_with("127.0.0.2:"));
        CHECK_EQ(source_when_bound_to("127.0.0.1:7000"), "127.0.0.1:7000");
        CHECK_EQ(source_when_bound_to(":7001"), "127.0.0.1:7001");
        CHECK(source_when_bound_to(":0").starts_with("127.0.0.1:"));
    });
}

TEST_ALL(a_query_gives_the_peer_the_link_and_the_devices) {
    const Connected call;
    CHECK_EQ(call.outgoing.info().peer, call.server.id());
    CHECK_EQ(call.incoming.info().peer, call.client.id());
    for (const Endpoint *endpoint : {&call.outgoing, &call.incoming}) {
        CHECK_EQ(endpoint->info().state, WEFT_ENDPOINT_OPEN);
        CHECK_CONTAINS(endpoint->info().peer_name, ":" + show(getpid()));
        const weft_link_info_t link = endpoint->link();
        CHECK_EQ(link.state, WEFT_LINK_UP);
        CHECK(is_device_under_test(link.device) && is_device_under_test(link.peer_device));
        CHECK(link.carries_data != 0 && *link.remote != '\0');
        CHECK_EQ(endpoint->counters().failovers, 0);
    }
    call.check_quiet();
}

TEST(an_endpoint_from_a_worker_address_has_no_socket_addresses) {
    const Pair pair;
    CHECK_EQ(spell(pair.ab.info().local_address) + spell(pair.ab.info().remote_address), "");
    CHECK_EQ(pair.ab.info().private_length, 0);
}

TEST_ONCE(a_socket_address_is_written_as_it_is_read) {
    std::array<char, WEFT_SOCKET_ADDRESS_TEXT_SIZE> text{};
    sockaddr_storage address{};
    CHECK_EQ(weft_socket_address_text(&address, text.data(), text.size()), WEFT_ERR_INVALID);

    sockaddr_in6 longest{AF_INET6, UINT16_MAX, 0, {}, UINT32_MAX};
    std::memset(&longest.sin6_addr, 0xfe, sizeof longest.sin6_addr);
    std::memcpy(&address, &longest, sizeof longest);
    CHECK_OK(weft_socket_address_text(&address, text.data(), text.size()));
    CHECK_EQ(text.data(), "[fefe:fefe:fefe:fefe:fefe:fefe:fefe:fefe%4294967295]:65535");

    const Node node;
    const Listener listener(node);
    const std::size_t length = listener.address().size();
    CHECK_EQ(weft_socket_address_text(&listener.bound(), text.data(), length), WEFT_ERR_LIMIT);
    CHECK_OK(weft_socket_address_text(&listener.bound(), text.data(), length + 1));
    CHECK_EQ(text.data(), listener.address());
}

} // namespace
} // namespace weft::test
