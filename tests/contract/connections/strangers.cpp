// SPDX-License-Identifier: BSD-3-Clause
// Connections to a listener that stay silent, talk nonsense or stop half-way.
#include "contract/connections/common.hpp"

#include <list>
#include <sys/resource.h>
#include <unistd.h>

namespace weft::test {
namespace {

using Crowd = std::list<PlainSocket>;

/// The bytes with which a real client opens.
Buffer real_greeting() {
    PlainSocket recorder;
    recorder.listen();
    Node client;
    dial(client, recorder.address());
    return recorder.accept_and_read();
}

/// Adds connections that say nothing, and ones that say only the start of a greeting.
void gather(Crowd &crowd, const std::string &address, std::size_t count) {
    const Buffer greeting = real_greeting();
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t length = i % 2 == 0 ? 0 : i * 7 % greeting.size();
        crowd.emplace_back(port_of(address)).write(View(greeting).first(length));
    }
}

void await_hang_ups(const Crowd &crowd, Where where = Where()) {
    for (const PlainSocket &socket : crowd) {
        progress_until([&] { return socket.hung_up(); }, where);
    }
}

void limit_descriptors(rlim_t count) {
    const rlimit limit{count, count};
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

std::string read_text(const Channel &channel) {
    const Buffer note = channel.read();
    return {note.begin(), note.end()};
}

TEST(silent_and_half_open_connections_expire_unannounced) {
    Node server({"CONNECT_TIMEOUT=200ms"});
    Listener listener(server);
    const Resources before;
    for (int wave = 0; wave < 2; ++wave) {
        Crowd crowd;
        gather(crowd, listener.address(), 40);
        await_hang_ups(crowd);
    }
    before.await_return();
    CHECK(listener.callers.empty());
    CHECK_EQ(server.log(), "");
}

TEST_ALL(strangers_take_no_place_in_the_backlog_and_go_with_the_listener) {
    Node server;
    Node client;
    Listener listener(server, any_port, 1);
    Crowd crowd;
    gather(crowd, listener.address(), 100);
    serve(listener, server, dial(client, listener.address()), client);
    listener.destroy();
    server.paused = true;
    await_hang_ups(crowd);
}

TEST(nonsense_and_early_ends_are_dropped_quietly) {
    const Buffer greeting = real_greeting();
    Node server;
    Node client;
    Listener listener(server);
    const std::string port = port_of(listener.address());
    Crowd crowd;
    crowd.emplace_back(port).write(copy_of("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    crowd.emplace_back(port).write(Buffer(4096));
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
        crowd.emplace_back(port).write(pattern(8 + seed * 200, seed));
        crowd.emplace_back(port).write(View(greeting).first(seed * greeting.size() / 20));
        crowd.back().stop_writing();
    }
    await_hang_ups(crowd);
    CHECK(listener.callers.empty());
    serve(listener, server, dial(client, listener.address()), client);
    CHECK_EQ(server.log(), "");
}

TEST_ONCE(a_greeting_with_any_byte_damaged_is_dropped_or_announced) {
    const Buffer greeting = real_greeting();
    Node server;
    Node client;
    Listener listener(server);
    const Resources before;
    listener.then = [&] { CHECK_OK(weft_caller_reject(listener.take(), nullptr, 0)); };
    for (std::size_t offset = 0; offset < greeting.size(); ++offset) {
        const Note note("offset", offset);
        Buffer damaged = greeting;
        damaged[offset] ^= 1U << offset % 8;
        const PlainSocket socket(port_of(listener.address()));
        socket.write(damaged);
        socket.stop_writing();
        progress_until([&] { return socket.hung_up(); });
    }
    before.await_return();
    listener.then = {};
    serve(listener, server, dial(client, listener.address()), client);
}

TEST(an_accepted_client_that_never_confirms_times_out) {
    const Buffer greeting = real_greeting();
    Node server({ample("CONNECT_TIMEOUT", 500)});
    Listener listener(server);
    Crowd crowd;
    crowd.emplace_back(port_of(listener.address())).write(greeting);
    const Endpoint &incoming = answer(server, listener.take());
    const Op sent = send(incoming, {}, 1);
    CHECK_EQ(incoming.wait_ended(), WEFT_ERR_TIMED_OUT);
    CHECK_EQ(sent.status(), WEFT_ERR_TIMED_OUT);
    CHECK_EQ(incoming.opening.calls, 0);
    await_hang_ups(crowd);
}

/// Serves a client among 400 strangers, from a process with only so many descriptors.
void check_served_in_a_crowd(rlim_t descriptors, bool quietly) {
    Child child([&](const Channel &parent) {
        limit_descriptors(descriptors);
        Node server;
        Listener listener(server);
        parent.write(copy_of(listener.address()));
        const Endpoint &incoming = answer(server, listener.take());
        CHECK_OK(receive(server, incoming, {}, 1, exact).wait());
        CHECK_EQ(incoming.wait_ended(), WEFT_ERR_CLOSED);
        if (quietly) {
            CHECK_EQ(server.log(), "");
        }
    });
    const std::string address = read_text(child);
    Crowd crowd;
    gather(crowd, address, 200);
    // Shorter than the time for which the server puts up with silence.
    Node client({"CONNECT_TIMEOUT=8s"});
    const Endpoint &outgoing = dial(client, address);
    gather(crowd, address, 200);
    CHECK_OK(send(outgoing, {}, 1).wait());
    await_transport(outgoing, best_transport());
    CHECK_OK(close(outgoing).wait());
    child.join();
}

TEST_ALL(more_strangers_than_descriptors_do_not_starve_a_client) {
    check_served_in_a_crowd(128, true);
    // Here one batch of new connections can run out of descriptors before the oldest are closed.
    check_served_in_a_crowd(64, false);
}

TEST_ONCE(strangers_that_hold_the_last_descriptors_only_delay_a_client) {
    Child child([](const Channel &parent) {
        limit_descriptors(256);
        Node server({"CONNECT_TIMEOUT=200ms"});
        Listener listener(server);
        std::vector<int> ballast;
        for (int fd = dup(STDERR_FILENO); fd >= 0; fd = dup(STDERR_FILENO)) {
            ballast.push_back(fd);
        }
        const auto release = [&](std::size_t count) {
            for (; count > 0; --count, ballast.pop_back()) {
                ::close(ballast.back());
            }
        };
        release(8);
        parent.write(copy_of(listener.address()));
        CHECK_OK(weft_caller_reject(listener.take(), "heard", 5));
        release(ballast.size());
    });
    const std::string address = read_text(child);
    Crowd crowd;
    gather(crowd, address, 20);
    Node client;
    const Endpoint &outgoing = dial(client, address);
    CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_REJECTED);
    CHECK_CONTAINS(outgoing.ending.message, "heard");
    child.join();
}

TEST(a_client_that_computes_until_it_is_dropped_calls_again) {
    Calling call({"CONNECT_TIMEOUT=100ms"}, {});
    call.client.paused = true;
    Crowd later;
    later.emplace_back(port_of(call.listener.address()));
    await_hang_ups(later);
    call.client.paused = false;
    progress_until(
        [&] { return !call.listener.callers.empty() || call.outgoing.ending.calls != 0; });
    CHECK_EQ(call.outgoing.ending.message, "");
}

TEST_ON("tcp", calling_a_workers_own_port_says_that_it_is_no_listener) {
    const Node server;
    Node client;
    const Endpoint &by_address = client.connect(server);
    await_transport(by_address, "tcp");
    auto link = sized<weft_link_info_t>();
    CHECK_OK(weft_endpoint_get_link(by_address, 0, &link));
    const Endpoint &outgoing = dial(client, link.remote);
    CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(outgoing.ending.message, "not a listener");
}

TEST_ONCE(a_server_that_is_not_weft_fails_the_client) {
    PlainSocket server;
    server.listen();
    Node client;
    const Endpoint &outgoing = dial(client, server.address());
    server.accept_and_read();
    server.write(copy_of("HTTP/1.1 400 Bad Request\r\n\r\n"));
    CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(outgoing.ending.message, server.address());
}

} // namespace
} // namespace weft::test
