// SPDX-License-Identifier: BSD-3-Clause
// Listeners, callers and socket addresses, and who owns what between them.
#include "cxx/fixture.hpp"

#include <deque>
#include <netinet/in.h>
#include <unordered_map>

namespace weft::test {
namespace {

using namespace std::string_view_literals;

/// Worker `b` listens, and keeps its callers.
struct Service : Peers {
    explicit Service(std::size_t backlog = 0)
        : listener(b.listen(
              "127.0.0.1:0", [this](Caller caller) { callers.push_back(std::move(caller)); },
              backlog)) {}

    Caller take() {
        until([&] { return !callers.empty(); });
        Caller caller = std::move(callers.front());
        callers.pop_front();
        return caller;
    }

    [[nodiscard]] Status ending_of(EndpointRef endpoint) const {
        until([&] { return endpoint.info().status != WEFT_OK; });
        return endpoint.info().status;
    }

    std::deque<Caller> callers;
    Listener listener;
};

TEST_ONCE(a_socket_address_is_text_or_a_struct_or_empty) {
    CHECK(!SocketAddress() && !SocketAddress(sockaddr_storage{}));
    CHECK_EQ(SocketAddress().port(), 0);
    CHECK_EQ(SocketAddress("name:7000").text(), "name:7000");
    CHECK_EQ(SocketAddress(std::string("[::1]:65535")).port(), 65535);
    const sockaddr_in6 raw{AF_INET6, htons(7000), 0, in6addr_loopback, 0};
    const SocketAddress address(reinterpret_cast<const sockaddr *>(&raw), sizeof raw);
    CHECK_EQ(address.text(), "[::1]:7000");
    CHECK_EQ(address.port(), 7000);
}

template <class Range>
concept HasBytes = requires(Range &&range) {
    bytes_of(std::forward<Range>(range));
};

static_assert(HasBytes<std::string &> && HasBytes<std::string_view> && !HasBytes<std::string>);
static_assert(!HasBytes<std::vector<std::string> &>);

TEST_ONCE(bytes_are_made_from_ranges_and_read_as_text_or_a_value) {
    const std::array<std::uint16_t, 3> halves = {0x6261, 0x6463, 0x6665};
    const Bytes bytes = bytes_of(halves);
    CHECK_EQ(text_of(bytes), "abcdef");
    CHECK_EQ(bytes_of("abc").size(), 4);
    CHECK(text_of({}).empty());
    CHECK(value_of<std::uint32_t>(bytes.subspan(1, 4)) == 0x65646362U);
    CHECK(value_of<std::uint16_t>(bytes_of(object(halves[2]))) == halves[2]);
    for (const std::size_t length : {0, 3, 5}) {
        CHECK(!value_of<std::uint32_t>(bytes.first(length)));
    }
}

TEST_ONCE(a_server_finds_its_clients_by_their_endpoints) {
    Service service;
    std::unordered_map<EndpointRef, std::string> heard;
    service.b.on_active_message(
        0, [&](ActiveMessageRef am) { heard.at(am.reply()) = text_of(am.header()); });
    const auto rethrow = [](EndpointRef, Status status, std::string_view message) {
        throw Error(status, message);
    };
    const Endpoint outgoing = service.a.connect(service.listener.address(), {.on_error = rethrow});
    Caller caller = service.take();
    Endpoint incoming = service.b.accept(caller);
    heard = {{incoming, ""}, {service.ba, ""}};
    service.succeed(outgoing.am_send(0, bytes_of("called"sv), {}));
    service.succeed(service.ab.am_send(0, bytes_of("paired"sv), {}));
    service.until([&] { return heard[incoming] == "called" && heard[service.ba] == "paired"; });
    incoming.reset();
    CHECK_THROWS(WEFT_ERR_PEER_LOST, service.until([] { return false; }));
}

TEST_ALL(a_call_carries_private_data_and_addresses) {
    Service service;
    std::string heard;
    const auto on_open = [&](EndpointRef endpoint, Bytes data) {
        CHECK(endpoint == service.ab || endpoint == service.ba);
        heard += text_of(data);
    };
    service.ab =
        service.a.connect(service.listener.address(),
                          {.on_open = on_open, .private_data = bytes_of("ping"sv)}, "127.0.0.2:0");
    Caller caller = service.take();
    const std::string source = caller.remote_address().text();
    CHECK(source.starts_with("127.0.0.2:"));
    CHECK_EQ(caller.local_address().port(), service.listener.address().port());
    CHECK_EQ(text_of(caller.private_data()), "ping");
    CHECK_EQ(caller.info().peer, service.a.id());

    service.ba = service.b.accept(caller, {.on_open = on_open, .private_data = bytes_of("pong"sv)});
    CHECK(!caller);
    service.deliver(1, 1);
    CHECK_EQ(heard, "pongping");
    CHECK_EQ(text_of(service.ab.private_data()), "pong");
    CHECK_EQ(service.ab.local_address().text(), source);
    CHECK_EQ(service.ab.remote_address().text(), service.listener.address().text());
    CHECK_EQ(service.ab.counters().failovers, 0);
    const auto links = service.ab.links();
    CHECK(std::any_of(links.begin(), links.end(), [](const weft_link_info_t &link) {
        return link.carries_data != 0 && *link.peer_device != '\0';
    }));
}

TEST_ONCE(a_caller_is_rejected_with_a_reason_or_by_being_dropped) {
    Service service(1);
    const std::string address = service.listener.address().text();
    const Endpoint first = service.a.connect(address);
    Caller caller = service.take();
    CHECK_EQ(service.ending_of(service.a.connect(address)), WEFT_ERR_LIMIT);
    caller.reject("not today");
    CHECK(!caller);
    CHECK_EQ(service.ending_of(first), WEFT_ERR_REJECTED);
    CHECK_EQ(text_of(first.private_data()), "not today");

    const Endpoint second = service.a.connect(address);
    service.take().reset();
    CHECK_EQ(service.ending_of(second), WEFT_ERR_REJECTED);
    CHECK(second.private_data().empty());
}

TEST_ONCE(a_caller_is_kept_exactly_when_it_can_be_tried_again) {
    Service service;
    const Endpoint outgoing = service.a.connect(service.listener.address());
    Caller caller = service.take();
    const std::string excess(WEFT_MAX_PRIVATE_DATA + 1, 'x');
    CHECK_THROWS(WEFT_ERR_LIMIT, caller.reject(excess));
    CHECK_THROWS(WEFT_ERR_LIMIT,
                 (void)service.b.accept(caller, {.private_data = bytes_of(excess)}));
    CHECK_THROWS(WEFT_ERR_INVALID, (void)Worker(Context()).accept(caller));
    CHECK(caller);
    service.listener.reset();
    CHECK_THROWS(WEFT_ERR_CLOSED, (void)service.b.accept(caller));
    CHECK(!caller);
    CHECK_THROWS(WEFT_ERR_INVALID, caller.reject());
}

TEST_ONCE(listening_and_connecting_throw_on_wrong_arguments) {
    const Service service;
    CHECK_THROWS(WEFT_ERR_INVALID, (void)service.a.connect("127.0.0.1"));
    CHECK_THROWS(WEFT_ERR_INVALID, (void)service.a.connect(SocketAddress()));
    CHECK_THROWS(WEFT_ERR_INVALID, (void)service.a.listen("127.0.0.1:0", {}));
    CHECK_THROWS(WEFT_ERR_SYSTEM,
                 (void)service.a.listen(service.listener.address(), [](const Caller &) {}));
}

TEST_ONCE(a_caller_handler_may_destroy_its_listener_and_throw) {
    Service service;
    const Witness witness;
    service.listener = service.b.listen("127.0.0.1:0", [&, token = witness.token()](Caller caller) {
        service.ba = service.b.accept(caller);
        service.listener.reset();
        throw Error(witness.alive() ? WEFT_ERR_LIMIT : WEFT_ERR_INVALID, "from the handler");
    });
    service.ab = service.a.connect(service.listener.address());
    CHECK_THROWS(WEFT_ERR_LIMIT, service.until([] { return false; }));
    CHECK(!witness.alive());
    service.deliver(1, 1);
}

TEST_ONCE(an_open_handler_follows_a_moved_endpoint_and_may_destroy_it) {
    Service service;
    const Witness witness;
    bool outlived = false;
    Endpoint moved;
    Endpoint outgoing = service.a.connect(
        service.listener.address(), {.on_open = [&, token = witness.token()](EndpointRef, Bytes) {
            moved.reset();
            outlived = witness.alive();
        }});
    moved = std::move(outgoing);
    Caller caller = service.take();
    CHECK_EQ(service.ending_of(service.b.accept(caller)), WEFT_ERR_PEER_LOST);
    CHECK(outlived && !witness.alive());
}

} // namespace
} // namespace weft::test
