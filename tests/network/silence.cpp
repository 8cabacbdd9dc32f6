// SPDX-License-Identifier: BSD-3-Clause
// A peer that cannot be reached is found out in time, and one that is only busy is left alone.
#include "network/hosts.hpp"

#include <unistd.h>

namespace weft::test {
namespace {

void check_new_connection_works(const Network &network, Via via, Host &client, Server &server) {
    network.restore();
    check_delivery(client.dial(via, server.contact), server, large);
}

TEST_BOTH_WAYS(silence_ends_an_idle_connection) {
    const Network network;
    Connection c(network, via);
    c.await_rails(network.devices());
    settle();
    const std::string device = c.ab.link().device;
    network.break_all(Fault::blackhole);
    check_lost(c.ab);
    check_lost(c.ba);
    CHECK_CONTAINS(c.ab.ending.message, device);
    check_new_connection_works(network, via, c.a, c.b);
}

TEST_BOTH_WAYS(silence_on_every_rail_ends_a_transfer) {
    const Network network(2);
    hold_back_devices(network);
    const Buffer out(emulated() ? 16 * MiB : 32 * MiB);
    Buffer in(out.size());
    Connection c(network, via);
    c.await_rails(network.devices());
    const Op sent = send(c.ab, out, 1);
    const Op received = receive(c.b, in, 1);
    progress_until([&] { return bytes_received(c.ba) > MiB; });
    network.break_all(Fault::blackhole);
    check_lost(c.ab, {sent});
    check_lost(c.ba, {received});
    wait_all({sent, received}, WEFT_ERR_PEER_LOST);
    check_new_connection_works(network, via, c.a, c.b);
}

TEST_BOTH_WAYS(silence_ends_a_handshake) {
    const Network network;
    for (const bool kernel_answers : {false, true}) {
        const Note note("the server's kernel answers first", kernel_answers);
        Host client(network.near, {emulated() ? "CONNECT_TIMEOUT=2s" : "CONNECT_TIMEOUT=700ms"});
        Server server(network, via);
        server.paused = true;
        if (!kernel_answers) {
            network.break_all(Fault::blackhole);
        }
        const Stopwatch watch;
        const Endpoint &endpoint = client.dial(via, server.contact);
        const Op queued = send(endpoint, {}, 1);
        if (kernel_answers) {
            settle();
            network.break_all(Fault::blackhole);
        }
        const weft_status_t status = endpoint.wait_ended();
        watch.check_not_overdue();
        CHECK(status == WEFT_ERR_TIMED_OUT || status == WEFT_ERR_UNREACHABLE);
        CHECK_CONTAINS(endpoint.ending.message,
                       via == Via::address ? show(getpid()) : network.listener_address());
        CHECK_EQ(queued.status(), status);
        server.paused = false;
        network.restore();
        Host patient(network.near);
        check_delivery(patient.dial(via, server.contact), server);
    }
}

TEST_BOTH_WAYS(keepalive_leaves_a_slow_handshake_alone) {
    const Network network;
    Connection(network, via).close_in_order(); // An unanswered ARP would end the dial.
    Settings settings{ample("KEEPALIVE_TIMEOUT", 200)};
    if (transport() == "ud") {
        settings.emplace_back("UD_ANSWER_TIMEOUT=60s"); // Its dial has a deadline of its own.
    }
    Host client(network.near, settings);
    Server server(network, via);
    network.break_all(Fault::blackhole);
    const Endpoint &endpoint = client.dial(via, server.contact);
    progress_for(emulated() ? 2500ms : 500ms);
    network.restore();
    endpoint.wait_open();
    check_delivery(endpoint, server);
}

TEST_BOTH_WAYS(a_peer_that_makes_no_progress_is_not_dead) {
    const Network network(2);
    Connection c(network, via);
    c.await_rails(network.devices());
    c.b.paused = true;
    progress_for(2 * keepalive);
    c.b.paused = false;
    check_delivery(c.ab, c.b, large);
    check_delivery(c.ba, c.a, large);
    CHECK_EQ(c.ab.counters().failovers + c.ba.counters().failovers, 0);
    CHECK_EQ(c.a.log() + c.b.log(), "");
}

/// A server in a process that has been stopped, and a client whose sockets to it are full.
struct StoppedServer {
    static constexpr std::size_t count = 800;
    static std::size_t lengths(std::size_t /*number*/) { return 8000; }

    StoppedServer(const Network &network, Via via)
        : child([&](const Channel &parent) {
              Server server(network, via, {"TCP_RECEIVE_BUFFER=128K"});
              parent.write(server.contact);
              const Endpoint &own = server.next_client();
              receive_numbered(server, own, count, lengths);
              CHECK_EQ(own.wait_ended(), WEFT_ERR_CLOSED);
          }),
          client(network.near, {"TCP_SEND_BUFFER=128K"}), endpoint(client.dial(via, child.read())) {
        endpoint.wait_open();
        settle();
        child.stop();
        sends = send_numbered(endpoint, count, lengths);
        progress_until([&] { return endpoint.counters().retries > 0; });
        settle();
        CHECK(!sends.back().done());
    }

    Child child;
    Host client;
    Endpoint &endpoint;
    std::vector<Op> sends;
};

TEST_BOTH_WAYS(a_stopped_peer_is_not_dead_although_our_socket_is_full) {
    if (transport() == "ud") {
        skip("a thread answers for ud, and SIGSTOP stops that too");
    }
    const Network network;
    StoppedServer stopped(network, via);
    // The kernel's probes of a closed window grow ever further apart.
    progress_for(full_run() ? 8s : via == Via::address || on_rdma() ? 4s : 1s);
    stopped.child.resume();
    wait_all(stopped.sends);
    CHECK_EQ(stopped.endpoint.counters().failovers, 0);
    CHECK_OK(close(stopped.endpoint).wait());
    stopped.child.join();
}

TEST_ONCE(silence_is_found_behind_a_closed_window) {
    if (!full_run()) {
        skip("it takes seconds, so it needs WEFT_TEST_FULL=1");
    }
    const Network network;
    const StoppedServer stopped(network, Via::listener);
    progress_for(keepalive); // The acknowledgement that closes the window is a delayed one.
    CHECK_EQ(stopped.endpoint.ending.calls, 0);
    network.break_all(Fault::blackhole);
    check_lost(stopped.endpoint, stopped.sends);
}

TEST_BOTH_WAYS(a_link_is_cut_in_mid_message_with_the_reverse_queue_full) {
    const Network network;
    hold_back_devices(network);
    const Buffer out = pattern(16 * MiB, 1);
    Buffer in(out.size());
    Connection c(network, via);
    const Op received = receive(c.b, c.ba, in, 2, exact);
    const Op sent = send(c.ab, out, 2, {.flags = WEFT_OP_EAGER});
    progress_until([&] { return bytes_received(c.ba) > 64 * KiB; });
    const std::vector<Op> reverse = fill_link(c.ba, View(out).first(4000), 1);
    network.break_all(Fault::reset);
    check_lost(c.ab, {sent});
    check_lost(c.ba, reverse);
    wait_all({sent, received}, WEFT_ERR_PEER_LOST);
}

} // namespace
} // namespace weft::test
