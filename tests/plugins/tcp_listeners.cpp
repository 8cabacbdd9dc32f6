// SPDX-License-Identifier: BSD-3-Clause
// Listeners: their addresses, calls to them, and connections that move between ports or are
// refused.
#include "plugins/lab.hpp"

#include "harness/refuse.hpp"

#include <thread>

namespace weft::test {
namespace {

std::string text(const sockaddr *address) {
    return SocketAddress(*address).text();
}

/// A client whose first frame the server has read.
struct Called {
    Called() {
        caller.send(make_frame(0, 40));
        callee.expect(make_frame(0, 40));
    }

    weft_parked_t *park() { return server.plugin.park(std::exchange(callee.link, nullptr)); }

    FakeHost client;
    FakeHost server;
    FakeListener listener{server, "127.0.0.1"};
    LinkEnd &caller = call(client, listener.address());
    LinkEnd &callee = server.accept();
};

} // namespace

TEST_TCP(a_call_names_its_listener_and_both_of_its_ends) {
    Called call;
    const weft_link_t &out = *call.caller.link;
    const weft_link_t &in = *call.callee.link;
    CHECK(in.listener == &call.listener && out.listener == nullptr);
    CHECK_EQ(text(out.remote_address), call.listener.address().text());
    CHECK_EQ(text(in.local_address), call.listener.address().text());
    CHECK_EQ(text(in.remote_address), text(out.local_address));
    for (const weft_link_t *link : {&in, &out}) {
        CHECK_EQ(link->flags, WEFT_LINK_LOCAL);
        CHECK_EQ(link->device, "lo");
    }
    exchange_frames(call.caller, call.callee);
}

TEST_TCP(a_listener_frees_its_port_at_once_and_its_links_go_on) {
    FakeHost host;
    std::optional<FakeListener> listener(std::in_place, host, "127.0.0.1");
    const SocketAddress address = listener->address();
    for (int round = 0; round < 20; ++round) {
        LinkEnd &caller = call(host, address);
        LinkEnd &callee = host.accept();
        listener.emplace(host, "127.0.0.1", address.port());
        exchange_frames(caller, callee);
        callee.retire(); // The side that closes first keeps the port in TIME_WAIT.
        caller.expect_down(WEFT_ERR_PEER_LOST);
    }
    weft_listening_t *second = nullptr;
    weft_reason_t reason{};
    CHECK_EQ(host.plugin.listen(host.port(), address.get(), &host, &second, &reason),
             WEFT_ERR_SYSTEM);
    CHECK_CONTAINS(reason.text, address.text() + ": Address already in use");

    listener.reset();
    CHECK_OK(try_call(host, address.get()));
    host.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
}

TEST_TCP(listeners_can_be_replaced_in_a_callback_while_callers_wait) {
    FakeHost client;
    FakeHost server;
    std::array<std::optional<FakeListener>, 2> listeners;
    server.paused = true;
    for (auto &listener : listeners) {
        listener.emplace(server, "127.0.0.1");
        call(client, listener->address());
        call(client, listener->address());
    }
    server.on_incoming = [&] {
        for (auto &listener : listeners) {
            listener.emplace(server, "127.0.0.1", listener->address().port());
        }
    };
    server.poll();
    CHECK(server.ends.size() == 1 && server.log_lines.empty());

    server.accept();
    server.on_incoming = nullptr;
    server.paused = false;
    LinkEnd &caller = call(client, listeners[0]->address());
    exchange_frames(caller, server.accept());
}

TEST_TCP(a_crowd_of_callers_waits_for_a_busy_server) {
    FakeHost client;
    FakeHost server;
    const FakeListener listener(server, "127.0.0.1");
    server.paused = true;
    for (int i = 0; i < 120; ++i) {
        call(client, listener.address());
    }
    server.paused = false;
    poll_until([&] { return server.ends.size() == client.ends.size(); });
}

TEST_TCP(a_call_leaves_from_the_address_that_it_was_given) {
    FakeHost host;
    const FakeListener listener(host, "127.0.0.1");
    const SocketAddress to = listener.address();
    call(host, to, SocketAddress(ip("127.0.0.9"), 0).get());
    const weft_link_t &link = *host.accept().link;
    CHECK_CONTAINS(link.remote, "127.0.0.9:");
    CHECK_EQ(link.flags, WEFT_LINK_LOCAL);
    CHECK_EQ(call(host, to, SocketAddress(ip("::"), 0).get()).link->device, "lo");

    CHECK_EQ(try_call(host, to.get(), SocketAddress(ip("::1"), 0).get()), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(host.refusal, "another family");
    CHECK_EQ(try_call(host, to.get(), to.get()), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(host.refusal, "binding to " + to.text());
    const sockaddr unix_address{AF_UNIX, {}};
    CHECK_EQ(try_call(host, &unix_address), WEFT_ERR_INVALID);
}

TEST_TCP(a_call_that_reaches_its_own_socket_is_refused) {
    FakeHost host;
    const SocketAddress vacant = FakeListener(host, "127.0.0.1").address();
    CHECK_OK(try_call(host, vacant.get(), vacant.get()));
    host.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
}

TEST_TCP(a_port_without_devices_has_no_listener_of_its_own_and_only_sets_up) {
    const std::size_t before = open_descriptors();
    const FakeHost ordinary(Overrides{{"FAMILY", "ipv4"}});
    const std::size_t with_one_listener = open_descriptors() - before;
    FakeHost host({}, {std::vector<const char *>()});
    CHECK_EQ(open_descriptors() - before, 2 * with_one_listener - 1);
    CHECK(host.address().empty());
    CHECK_EQ(host.try_dial(ordinary.address()), WEFT_ERR_NOT_FOUND);

    const FakeListener listener(host, "127.0.0.1");
    LinkEnd &caller = call(host, listener.address());
    LinkEnd &callee = host.accept();
    CHECK(has_flag(caller, WEFT_LINK_SETUP_ONLY) && has_flag(callee, WEFT_LINK_SETUP_ONLY));
    CHECK_EQ(callee.link->device, "lo");
    exchange_frames(caller, callee);
}

TEST_TCP(a_caller_that_takes_the_last_descriptor_is_kept) {
    in_lab([] {
        const Site a;
        const Site b;
        a.cable("eth0", "192.0.2.1/24", b, "192.0.2.2/24");
        FakeHost client(Overrides(), a.with({"eth0"}));
        FakeHost server(Overrides(), b.with({"lo"})); // So it has yet to ask for the speed of eth0.
        const FakeListener listener(server, "192.0.2.2");
        server.paused = true;
        LinkEnd &caller = call(client, listener.address());
        refuse({{SYS_socket, EMFILE}});
        server.paused = false;
        LinkEnd &callee = server.accept();
        CHECK_EQ(callee.link->bandwidth, 0);
        exchange_frames(caller, callee);
    });
}

TEST_TCP(a_parked_connection_goes_on_in_another_port) {
    Called call;
    weft_parked_t *parked = call.park();
    CHECK(parked != nullptr);
    call.caller.send(make_frame(5, 3000));
    call.server.arm();
    CHECK(!call.server.readable());

    FakeHost other({}, {std::vector<const char *>()});
    weft_link_t *link = nullptr;
    weft_reason_t reason{};
    CHECK_OK(other.plugin.adopt(other.port(), parked, &link, &reason));
    LinkEnd &end = other.adopt(link);
    end.up = true;
    CHECK_EQ(link->flags, WEFT_LINK_LOCAL | WEFT_LINK_SETUP_ONLY);
    CHECK_EQ(text(link->remote_address), text(call.caller.link->local_address));
    end.expect(make_frame(5, 3000));
    exchange_frames(call.caller, end);
}

TEST_TCP(a_connection_that_has_ended_cannot_be_parked) {
    Called call;
    call.caller.retire();
    call.callee.expect_down(WEFT_ERR_PEER_LOST);
    CHECK(call.park() == nullptr);
}

TEST_TCP(a_dismissal_arrives_and_is_no_reset_even_with_input_unread) {
    const std::size_t before = open_descriptors();
    for (const bool caller_left : {false, true}) {
        Called call;
        weft_parked_t *parked = call.park();
        call.caller.send(make_frame(5, 3000));
        if (caller_left) {
            call.caller.retire();
        }
        const Frame last = make_frame(6, WEFT_FRAME_MIN_PAYLOAD - 3);
        std::thread([&] {
            call.server.plugin.dismiss(parked, last.header.data(), last.header.size(),
                                       last.payload.data(), last.payload.size());
        }).join();
        if (!caller_left) {
            call.caller.expect(last);
            call.caller.expect_down(WEFT_ERR_PEER_LOST);
            CHECK_EQ(call.caller.reason, "the peer exited or closed the connection");
        }
    }
    CHECK_EQ(open_descriptors(), before);
}

TEST_TCP(the_unspecified_ipv6_address_takes_both_families) {
    require_ipv6();
    in_lab([] {
        const Site site;
        site.run("echo 1 > /proc/sys/net/ipv6/bindv6only");
        FakeHost host;
        const FakeListener listener(host, "::");
        call(host, listener.at("::1"));
        CHECK_CONTAINS(host.accept().link->remote, "[::1]:");

        sockaddr_in6 mapped{AF_INET6, htons(listener.address().port()), 0, {}, 0};
        std::memcpy(&mapped.sin6_addr, ip("127.0.0.1").bytes.data(), sizeof mapped.sin6_addr);
        CHECK_OK(try_call(host, reinterpret_cast<const sockaddr *>(&mapped)));
        for (const weft_link_t *link : {host.ends.back().link, host.accept().link}) {
            CHECK_EQ(link->local_address->sa_family, AF_INET);
            CHECK_EQ(link->remote_address->sa_family, AF_INET);
        }
    });
}

TEST_TCP(the_unspecified_ipv6_address_takes_ipv4_on_a_kernel_without_ipv6) {
    in_lab([] {
        const Site site;
        refuse({{SYS_socket, EAFNOSUPPORT, {{0, AF_INET6}}}});
        FakeHost host(Overrides{{"FAMILY", "ipv4"}});
        const FakeListener listener(host, "::");
        CHECK_CONTAINS(listener.address().text(), "0.0.0.0:");
        LinkEnd &caller = call(host, listener.at("127.0.0.1"));
        exchange_frames(caller, host.accept());
    });
}

} // namespace weft::test
