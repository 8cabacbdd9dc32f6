// SPDX-License-Identifier: BSD-3-Clause
// What is particular to tcp: a stream cut anywhere, receiving in place, and ports.
#include "plugins/tcp_common.hpp"

#include "plugins/tcp/sockets.hpp"
#include "plugins/tcp/wire.hpp"
#include "support/acceptor.hpp"

#include <algorithm>

namespace weft::test {
namespace {

using tcp::Prefix;

Buffer encode(const Frame &frame) {
    const Prefix prefix = Prefix::of(frame.header.size(), frame.payload.size());
    Writer writer;
    writer.write(prefix);
    writer.append(bytes_at(frame.header.data(), frame.header.size()));
    writer.append(bytes_at(frame.payload.data(), frame.payload.size()));
    writer.append(bytes_at("\0\0\0\0\0\0\0", prefix.padding()));
    return buffer_of(writer);
}

/// A plain socket to a host, which reads each piece before the next is written.
struct RawPeer {
    explicit RawPeer(FakeHost &to)
        : host(to), socket(tcp::dial(address_of(to).listeners[0], {0, 0, "auto"})),
          end(to.accept()) {}

    void write(std::span<const std::uint8_t> bytes, std::size_t piece = 8 * KiB) const {
        for (std::size_t at = 0; at < bytes.size(); at += piece) {
            const std::size_t length = std::min(piece, bytes.size() - at);
            host.arm();
            CHECK_EQ(send(socket.get(), &bytes[at], length, MSG_NOSIGNAL), length);
            CHECK(host.readable(20'000));
            host.poll();
        }
    }

    FakeHost &host;
    Fd socket;
    LinkEnd &end;
};

std::string refusal_of(const Overrides &settings) {
    try {
        const FakeHost host(settings);
        return {};
    } catch (const Failure &failure) {
        return failure.what();
    }
}

} // namespace

TEST_TCP(a_stream_of_frames_and_fillers_may_be_cut_anywhere) {
    FakeHost host;
    const RawPeer peer(host);
    const std::array frames{make_frame(1, 0, 8), make_frame(2, 13, 64), make_frame(3, 200)};
    Buffer stream;
    for (const Frame &frame : frames) {
        const Buffer bytes = encode(frame);
        const auto filler = std::bit_cast<std::array<std::uint8_t, 8>>(Prefix::filler());
        stream.insert(stream.end(), bytes.begin(), bytes.end());
        stream.insert(stream.end(), filler.begin(), filler.end());
    }
    for (std::size_t piece = 1; piece <= 130; ++piece) {
        peer.write(stream, piece);
        for (const Frame &frame : frames) {
            peer.end.expect(frame);
        }
    }
}

TEST_TCP(a_long_payload_goes_where_each_answer_of_place_says) {
    FakeHost host;
    const RawPeer peer(host);
    for (const std::size_t length : {16 * KiB - 27, 100'001UL, tcp::max_frame_payload}) {
        Buffer place(length);
        peer.end.place = [&](std::size_t asked) {
            CHECK_EQ(asked, length);
            place = Buffer(place); // It moves, so an old answer is a use after free.
            return place.data();
        };
        const Frame frame = make_frame(length, length);
        peer.write(encode(frame));
        peer.write(encode(make_frame(0, 8)));
        const Frame arrived = peer.end.receive();
        CHECK(arrived.placed && arrived.header == frame.header && place == frame.payload);
        peer.end.expect(make_frame(0, 8));
    }
}

TEST_TCP(a_later_null_from_place_drops_the_rest) {
    Linked pair;
    Buffer place(tcp::max_frame_payload - 3);
    int answers = 0;
    pair.acceptor.place = [&](std::size_t) { return ++answers == 1 ? place.data() : nullptr; };
    pair.dialer.send(make_frame(1, place.size()));
    pair.dialer.send(make_frame(2, 8));
    CHECK(pair.acceptor.receive().placed);
    pair.acceptor.expect(make_frame(2, 8));
    CHECK(answers == 2 && std::count(place.end() - KiB, place.end(), 0) == KiB);
}

TEST_TCP(bytes_that_are_no_frame_fail_the_link_after_those_that_are) {
    FakeHost host;
    for (const Prefix prefix :
         {Prefix{0x4547, 16, 0}, Prefix::of(0, 0), Prefix::of(12, 0), Prefix::of(72, 0),
          Prefix::of(16, tcp::max_frame_payload + 1), Prefix::of(16, UINT32_MAX)}) {
        const RawPeer peer(host);
        Buffer stream = encode(make_frame(1, 8));
        const auto garbage = std::bit_cast<std::array<std::uint8_t, 8>>(prefix);
        stream.insert(stream.end(), garbage.begin(), garbage.end());
        peer.write(stream);
        peer.end.expect_down(WEFT_ERR_PROTOCOL);
        CHECK_EQ(peer.end.frames.size(), 1);
    }
}

TEST_TCP(half_a_frame_is_never_delivered) {
    FakeHost host;
    RawPeer peer(host);
    const Buffer stream = encode(make_frame(1, 10'000));
    peer.write({stream.data(), 5000});
    peer.socket.reset();
    peer.end.expect_down(WEFT_ERR_PEER_LOST);
    CHECK(peer.end.frames.empty());
}

TEST_TCP(the_first_frame_leaves_at_once_and_a_burst_with_the_next_poll) {
    Linked pair;
    CHECK_OK(pair.dialer.try_send(make_frame(0, 8)));
    CHECK_EQ(pair.dialer.try_send(make_frame(1, 8)), WEFT_IN_PROGRESS);
    CHECK_OK(pair.dialer.try_send(make_frame(2, 50 * KiB)));
    CHECK_EQ(pair.dialer.try_send(make_frame(3, 8)), WEFT_IN_PROGRESS);
    CHECK_EQ(pair.dialer.in_progress, 2);
    pair.left.poll(0);
    CHECK_EQ(pair.dialer.in_progress, 0);
    CHECK_OK(pair.dialer.try_send(make_frame(4, 8)));
}

TEST_TCP(a_burst_right_after_a_long_one_is_gathered_from_its_first_frame) {
    Linked pair;
    const auto send_burst = [&] {
        for (std::size_t i = 0; i < 20; ++i) {
            pair.dialer.send(make_frame(i, 8));
        }
        pair.left.poll(0);
    };
    send_burst();
    CHECK_EQ(pair.dialer.try_send(make_frame(0, 8)), WEFT_IN_PROGRESS);
    pair.left.poll(0);
    CHECK_EQ(pair.dialer.in_progress, 0);
    CHECK_OK(pair.dialer.try_send(make_frame(0, 8)));
    send_burst();
    pair.left.poll(0);
    CHECK_OK(pair.dialer.try_send(make_frame(0, 8)));
}

TEST_TCP(ipv6_carries_frames_and_is_no_path_for_ipv4) {
    require_ipv6();
    Linked pair(Overrides{{"FAMILY", "ipv6"}});
    CHECK_CONTAINS(pair.dialer.link->remote, "[::1]:");
    pair.dialer.send(make_frame(1, 100));
    pair.acceptor.expect(make_frame(1, 100));
    FakeHost v4(Overrides{{"FAMILY", "ipv4"}});
    CHECK_EQ(v4.try_dial(pair.right.address()), WEFT_ERR_NOT_FOUND);

    FakeHost both;
    const auto listeners = address_of(both).listeners;
    CHECK_EQ(listeners.front().port(), listeners.back().port());
    CHECK_CONTAINS(both.dial(both.address(), listeners.size() - 1).link->remote, "[::1]:");
}

TEST_TCP(a_port_where_nobody_listens_is_unreachable) {
    FakeHost host;
    const Fd reserved = open_socket(AF_INET, SOCK_STREAM);
    const SocketAddress any_port(ip("127.0.0.1"), 0);
    CHECK_EQ(bind(reserved.get(), any_port.get(), any_port.size()), 0);
    const tcp::Address address{HostIdentity::current(), {SocketAddress::local_end(reserved.get())}};
    CHECK_OK(host.try_dial(buffer_of(address.pack())));
    host.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(host.ends.back().reason, address.listeners[0].text() + ": Connection refused");
}

TEST_TCP(a_port_range_skips_what_is_taken_and_rebinds_at_once) {
    std::uint16_t port = 0;
    {
        Linked pair;
        port = address_of(pair.right).listeners[0].port();
        CHECK_CONTAINS(refusal_of({{"PORT", show(port)}}), "no port is free");
        const FakeHost next(Overrides{{"PORT", show(port) + " - 65535"}});
        CHECK_LE(port + 1, address_of(next).listeners[0].port());
    }
    const FakeHost again(Overrides{{"PORT", show(port)}});
    CHECK_EQ(address_of(again).listeners[0].port(), port);
}

TEST_TCP(an_abridged_address_that_is_cut_expands_to_nothing) {
    const FakeHost host;
    const tcp::Address address{HostIdentity::current(), {SocketAddress(ip("127.0.0.1"), 7)}};
    const Buffer abridged = buffer_of(address.abridge(64));
    Buffer whole(WEFT_PORT_MAX_ADDRESS);
    for (std::size_t length = 0; length < abridged.size(); ++length) {
        CHECK_EQ(host.plugin.expand(abridged.data(), length, whole.data()), 0);
    }
    whole.resize(host.plugin.expand(abridged.data(), abridged.size(), whole.data()));
    CHECK(whole == buffer_of(address.pack()));
}

TEST_TCP(a_bad_setting_is_named) {
    for (const char *range : {"http", "70000", "9-8", "5-", "-5", "1-2-3"}) {
        CHECK_CONTAINS(refusal_of({{"PORT", range}}), "WEFT_TCP_PORT");
    }
    CHECK_CONTAINS(refusal_of({{"CONGESTION", "nonesuch"}}), "WEFT_TCP_CONGESTION");
}

} // namespace weft::test
