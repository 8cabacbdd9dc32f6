// SPDX-License-Identifier: BSD-3-Clause
// Listening and connecting through rdma_cm, on the guest's Soft-RoCE and Soft-iWARP devices.
#include "contract/connections/common.hpp"
#include "rdma/guest.hpp"

#include <thread>
#include <unistd.h>

namespace weft::test {
namespace {

constexpr const char *roce = "192.0.2.2"; // Called from rxe0, and answered on rxe1.
constexpr const char *iwarp = "203.0.113.1";

Settings with(Settings settings, const Settings &more) {
    require_guest();
    for (const std::string &setting : more) {
        const std::string name = setting.substr(0, setting.find('=') + 1);
        std::erase_if(settings, [&](const std::string &each) { return each.starts_with(name); });
        settings.push_back(setting);
    }
    return settings;
}

/// Only rdmacm sets up, and data goes through shared memory.
Settings forced(const Settings &more = {}) {
    return with({"CONNECT_BY=rdmacm", "TRANSPORTS=shm", "DEVICES=all", "LOG_LEVEL=debug"}, more);
}

/// As a user would have it, but that a slow guest does not lose rdmacm its head start.
Settings usual(const Settings &more = {}) {
    return with({"TRANSPORTS=rc,shm,tcp", "DEVICES=rxe0,rxe1,siw0,lo", "LOG_LEVEL=debug",
                 "CONNECT_HEAD_START=30s"},
                more);
}

void on_both_fabrics(const std::function<void(const std::string &host)> &body) {
    for (const char *host : {roce, iwarp}) {
        const Note note(host);
        body(host);
    }
}

/// Makes progress meanwhile.
void shell(const char *commands) {
    Child([&](const Channel &) {
        execl("/bin/sh", "sh", "-ec", commands, nullptr);
        fail("cannot start a shell");
    }).join();
}

std::size_t times_logged(const Node &node, std::string_view part) {
    const std::string log = node.log();
    std::size_t count = 0;
    for (auto at = log.find(part); at != std::string::npos; at = log.find(part, at + 1)) {
        ++count;
    }
    return count;
}

void check_failure(Endpoint &endpoint, weft_status_t status, std::string_view part,
                   Where where = Where()) {
    const weft_status_t ending = endpoint.wait_ended(where);
    const Note note(endpoint.ending.message);
    check_equal(ending, status, "the ending", where);
    check_contains(endpoint.ending.message, part, "the message", where);
}

/// Why no context can be made with these settings.
std::string complaint_about(const Settings &settings) {
    try {
        const Node node(settings);
    } catch (const Failure &) {
        return weft_last_error();
    }
    return "";
}

/// A listener, and a client that has yet to call it.
struct Service {
    Service(const std::string &host, const Settings &for_server, const Settings &for_client)
        : server(for_server), client(for_client), listener(server, host + ":0") {}
    Service(const std::string &host, const Settings &both) : Service(host, both, both) {}

    Endpoint &call() { return dial(client, listener.address()); }
    Endpoint &call(const std::string &host) {
        return dial(client, host + ":" + port_of(listener.address()));
    }

    /// Serves the call, and checks that it was the only one.
    void serve_once(Endpoint &outgoing) {
        Endpoint &incoming = answer(server, listener.take());
        check_exchange(outgoing, client, incoming, server);
        settle();
        CHECK(listener.callers.empty());
    }

    Node server;
    Node client;
    Listener listener;
};

TEST_ONCE(private_data_and_addresses_travel_and_the_link_retires) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced());
        const Buffer request = pattern(WEFT_MAX_PRIVATE_DATA, 1);
        const Buffer reply = pattern(WEFT_MAX_PRIVATE_DATA, 2);
        Endpoint &outgoing = dial(service.client, service.listener.address(), request);
        weft_caller_t *caller = service.listener.take();
        const weft_caller_info_t info = query(caller);
        CHECK(copy_of(info.private_data, info.private_length) == request);
        CHECK_EQ(spell(info.local_address), service.listener.address());

        Endpoint &incoming = answer(service.server, caller, reply);
        check_exchange(outgoing, service.client, incoming, service.server);
        CHECK(outgoing.opening.data == reply);
        const std::string from = spell(outgoing.info().local_address);
        CHECK_EQ(spell(info.remote_address), from);
        CHECK_CONTAINS(service.client.log(), "was set up over rdmacm on ");
        CHECK_CONTAINS(service.client.log(),
                       "local " + from + ", remote " + service.listener.address());
        await_transport(outgoing, "shm");
        await_transport(incoming, "shm");
    });
}

TEST_ONCE(a_rejection_arrives_although_the_server_ends_at_once) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced());
        Endpoint &outgoing = service.call();
        weft_caller_t *caller = service.listener.take();
        std::thread([&] {
            guarded([&] { CHECK_OK(weft_caller_reject(caller, "full", 4)); });
        }).join();
        service.listener.destroy();
        service.server.destroy_worker();
        check_failure(outgoing, WEFT_ERR_REJECTED, "full");
    });
}

TEST_ONCE(another_worker_takes_the_caller_whatever_its_devices) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced());
        Node other(Beside{service.server}, {.devices = "memory"});
        Endpoint &outgoing = service.call();
        Endpoint &incoming = answer(other, service.listener.take());
        service.listener.destroy();
        service.server.destroy_worker();
        check_exchange(outgoing, service.client, incoming, other);
    });
}

TEST_ONCE(a_port_is_exclusive_and_free_again_at_once) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced());
        const std::string address = service.listener.address();
        CHECK_EQ(try_listen(service.client, as_text(address.c_str())), WEFT_ERR_SYSTEM);
        service.serve_once(service.call());
        service.listener.destroy();
        CHECK_OK(try_listen(service.server, as_text(address.c_str())));
        check_failure(dial(service.client, address), WEFT_ERR_UNREACHABLE, "listens there");
    });
}

TEST_ONCE(a_client_binds_to_a_local_address) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced());
        const std::string source = host == roce ? "192.0.2.1:7001" : host + ":7002";
        const weft_socket_address_t local = as_text(source.c_str());
        const std::string address = service.listener.address();
        Endpoint &outgoing = dial(service.client, as_text(address.c_str()), &local);
        progress_until([&] { return !service.listener.callers.empty(); });
        CHECK_EQ(spell(query(service.listener.callers.front()).remote_address), source);
        service.serve_once(outgoing);

        const weft_socket_address_t foreign = as_text("192.0.2.99:0");
        check_failure(dial(service.client, as_text(address.c_str()), &foreign),
                      WEFT_ERR_UNREACHABLE, "binding to 192.0.2.99");
    });
}

TEST_ONCE(an_unspecified_address_takes_both_families_on_every_device) {
    const Settings settings = forced();
    shell("ip address replace 2001:db8:1::1/64 dev rail1a nodad;"
          "ip address replace 2001:db8:2::1/64 dev iwarp0 nodad");
    {
        Service service("[::]", settings);
        for (const char *host : {roce, iwarp, "[2001:db8:1::1]", "[2001:db8:2::1]"}) {
            const Note note(host);
            service.serve_once(service.call(host));
        }
    }
    shell("ip address delete 2001:db8:1::1/64 dev rail1a;"
          "ip address delete 2001:db8:2::1/64 dev iwarp0");
}

TEST_ONCE(a_long_greeting_crosses_a_network_without_jumbo_frames) {
    Service service(roce, forced());
    shell("ip link set port0b mtu 1500");
    const std::shared_ptr<void> mend(
        nullptr, [](void *) { guarded([] { shell("ip link set port0b mtu 4200"); }); });
    service.serve_once(
        dial(service.client, service.listener.address(), pattern(WEFT_MAX_PRIVATE_DATA, 1)));
}

TEST_ONCE(each_failed_step_says_what_it_was) {
    Node client(forced({"RDMACM_RESOLVE_TIMEOUT=100ms"}));
    check_failure(dial(client, "192.0.2.77:7000"), WEFT_ERR_UNREACHABLE, "within 100 ms");
    check_failure(dial(client, "198.18.0.1:7000"), WEFT_ERR_UNREACHABLE, "resolving the address");
    check_failure(dial(client, "127.0.0.1:7000"), WEFT_ERR_UNREACHABLE, "no RDMA device");
    // The kernel would take a loopback address for every device.
    CHECK_EQ(try_listen(client, as_text(any_port)), WEFT_ERR_UNSUPPORTED);
}

TEST_ONCE(it_keeps_off_excluded_devices) {
    Service near(roce, forced(), forced({"DEVICES=^rxe0"}));
    check_failure(near.call(), WEFT_ERR_UNREACHABLE, "rxe0:1, which WEFT_DEVICES leaves out");
    Service far("0.0.0.0", forced({"DEVICES=^rxe1"}), forced());
    check_failure(far.call(roce), WEFT_ERR_UNREACHABLE, "rdmacm: connecting");
    far.serve_once(far.call("198.51.100.2"));
}

TEST_ONCE(it_carries_no_data) {
    CHECK_CONTAINS(complaint_about(forced({"TRANSPORTS=rdmacm"})),
                   "rdmacm: it only sets connections up");
    const Node named(forced({"TRANSPORTS=shm,rdmacm", "LOG_LEVEL=warn"}));
    CHECK_EQ(named.log(), "");
    const Node without(forced({"TRANSPORTS=^rdmacm"}));
    CHECK_EQ(try_listen(without, as_text("0.0.0.0:0")), WEFT_ERR_UNSUPPORTED);
}

TEST_ONCE(a_choice_that_cannot_connect_says_why) {
    const Node node(forced({"CONNECT_BY=shm"}));
    CHECK_EQ(try_listen(node, as_text("0.0.0.0:0")), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(weft_last_error(), "shm: it connects only by worker address");
    CHECK_CONTAINS(weft_last_error(), "rdmacm: it is excluded by");
    CHECK_CONTAINS(complaint_about(forced({"CONNECT_BY=rdma_cm"})), "did you mean rdmacm?");
}

TEST_ONCE(a_port_that_is_taken_for_rdma_alone_is_refused) {
    const Service service(roce, forced(), usual());
    const std::string address = service.listener.address();
    CHECK_EQ(try_listen(service.client, as_text(address.c_str())), WEFT_ERR_SYSTEM);
    CHECK_CONTAINS(weft_last_error(), "WEFT_CONNECT_BY=^rdmacm");
    const Node plain(usual({"CONNECT_BY=^rdmacm"}));
    CHECK_OK(try_listen(plain, as_text(address.c_str())));
}

TEST_ONCE(a_server_that_computes_keeps_its_clients) {
    Service service("0.0.0.0", forced());
    service.server.paused = true;
    Endpoint &first = service.call(roce);
    Endpoint &second = service.call(iwarp);
    // Soft-iWARP gives a call up after ten seconds, by when RoCE has repeated its own twice.
    progress_until([&] { return times_logged(service.client, "ROUTE_RESOLVED") > 2; });
    service.server.paused = false;
    answer(service.server, service.listener.take());
    answer(service.server, service.listener.take());
    await_transport(first, "shm");
    await_transport(second, "shm");
    settle();
    CHECK(service.listener.callers.empty());
}

TEST_ONCE(a_silent_caller_is_dropped_and_calls_again) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced({"CONNECT_TIMEOUT=2s"}), forced());
        service.server.paused = true;
        Endpoint &outgoing = service.call();
        progress_until([&] { return times_logged(service.client, "ROUTE_RESOLVED") != 0; });
        std::swap(service.server.paused, service.client.paused);
        progress_until([&] { return times_logged(service.server, "did not come in time") != 0; });
        service.client.paused = false;
        service.serve_once(outgoing);
    });
}

TEST_ONCE(a_forked_server_listens_and_its_death_is_noticed) {
    on_both_fabrics([](const std::string &host) {
        Service parent(host, forced());
        parent.serve_once(parent.call());
        Child child([&](const Channel &line) {
            Node server(forced());
            Listener listener(server, host + ":0");
            line.write(copy_of(listener.address()));
            listener.take();
            line.signal();
            sleep_forever();
        });
        const Buffer address = child.read();
        Endpoint &outgoing =
            dial(parent.client, {reinterpret_cast<const char *>(address.data()), address.size()});
        child.await();
        child.kill();
        check_failure(outgoing, WEFT_ERR_UNREACHABLE, "Check that the server is running");
    });
}

TEST_ONCE(abandoned_calls_leave_no_descriptor) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, forced());
        const auto abandon = [&](unsigned turns) {
            Endpoint &outgoing = service.call();
            for (unsigned turn = 0; turn < turns; ++turn) {
                progress();
            }
            outgoing.destroy();
            settle();
            for (; !service.listener.callers.empty(); service.listener.callers.pop_front()) {
                CHECK_OK(weft_caller_reject(service.listener.callers.front(), nullptr, 0));
            }
        };
        service.serve_once(service.call());
        settle();
        const std::size_t before = open_descriptors();
        for (unsigned turns = 0; turns < 8; ++turns) {
            abandon(turns);
        }
        progress_until([&] { return open_descriptors() <= before; });
    });
}

TEST_ONCE(by_default_it_sets_up_on_roce_without_being_named) {
    Service service("0.0.0.0", usual({"TRANSPORTS=rc"}));
    Endpoint &outgoing = service.call(roce);
    service.serve_once(outgoing);
    CHECK_CONTAINS(service.client.log(), "was set up over rdmacm on rxe0:1");
    CHECK_EQ(outgoing.link().transport, "rc");
}

TEST_ONCE(tcp_takes_over_quietly) {
    const auto check_fallback = [](const char *host, const Settings &for_server) {
        const Note note(host);
        Service service("0.0.0.0", with(for_server, {"LOG_LEVEL=warn"}), usual());
        service.serve_once(service.call(host));
        CHECK_CONTAINS(service.client.log(), "passed over rdmacm: ");
        CHECK_EQ(service.server.log(), "");
    };
    check_fallback(roce, usual({"CONNECT_BY=tcp"}));
    check_fallback(iwarp, usual());
    check_fallback("127.0.0.1", usual());
}

TEST_ONCE(tcp_goes_first_where_no_data_would_use_rdma) {
    Service service(roce, usual(), usual({"TRANSPORTS=tcp"}));
    service.serve_once(service.call());
    CHECK_EQ(times_logged(service.client, "RDMA_CM_EVENT"), 0);
}

TEST_ONCE(a_usual_client_reaches_a_server_that_has_only_iwarp) {
    Service service(iwarp, forced(), usual());
    service.serve_once(service.call());
    CHECK_CONTAINS(service.client.log(), "was set up over rdmacm on siw0:1");
}

TEST_ONCE(two_ways_to_a_slow_server_make_one_caller) {
    on_both_fabrics([](const std::string &host) {
        Service service(host, usual(), usual({"CONNECT_HEAD_START=0s"}));
        service.server.paused = true;
        Endpoint &outgoing = service.call();
        progress_until([&] { return times_logged(service.client, "ROUTE_RESOLVED") != 0; });
        settle();
        CHECK_EQ(outgoing.links().size(), 2);
        service.server.paused = false;
        progress_until([&] { return !service.listener.callers.empty(); });
        settle();
        service.serve_once(outgoing);
    });
}

TEST_ONCE(a_rejection_is_not_followed_by_the_fallback) {
    Service service(roce, usual());
    Endpoint &outgoing = service.call();
    CHECK_OK(weft_caller_reject(service.listener.take(), "no", 2));
    check_failure(outgoing, WEFT_ERR_REJECTED, "no");
    settle();
    CHECK(service.listener.callers.empty());
}

TEST_ONCE(silence_does_not_hide_a_refusal_for_long) {
    Service service(roce, forced(), usual({"CONNECT_HEAD_START=0s", "KEEPALIVE_TIMEOUT=500ms"}));
    service.server.paused = true;
    check_failure(service.call(), WEFT_ERR_UNREACHABLE, "no answer within");
}

TEST_ONCE(a_caller_that_loses_its_device_stays_the_same_caller) {
    const Settings settings = usual({"DEVICES=rxe2,rxe3,lo"});
    {
        Service service("198.51.100.2", settings);
        Endpoint &outgoing = service.call();
        progress_until([&] { return !service.listener.callers.empty(); });
        shell("rdma link delete rxe2");
        progress_until([&] { return times_logged(service.client, "DEVICE_REMOVAL") != 0; });
        progress_until([&] {
            return !outgoing.links().empty() && outgoing.links()[0].transport == std::string("tcp");
        });
        settle();
        service.serve_once(outgoing);

        shell("rdma link delete rxe3");
        CHECK_CONTAINS(service.server.log(), "no longer listening on 198.51.100.2");
        service.serve_once(service.call());
    }
    shell("rdma link add rxe2 type rxe netdev rail1a; rdma link add rxe3 type rxe netdev rail1b");
    Service again("198.51.100.2", forced());
    again.serve_once(again.call());
}

} // namespace
} // namespace weft::test
