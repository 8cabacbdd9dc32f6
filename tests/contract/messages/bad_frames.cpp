// SPDX-License-Identifier: BSD-3-Clause
// Peers of other releases, and peers whose frames are damaged on the way.
#include "contract/messages/common.hpp"

#include "core/endpoint/address.hpp"
#include "core/endpoint/wire.hpp"

#include <cstddef>

namespace weft::test {
namespace {

// The frames that a dialer sends, in order. An acceptor's first is its greeting too.
constexpr unsigned greeting_frame = 0;
constexpr unsigned first_message_frame = 3; // After the confirmation and the start of the stream.

template <class T> std::string hex(const T &value) {
    std::string text;
    for (const std::byte byte : bytes_at(&value, sizeof value)) {
        text += "0123456789abcdef"[std::to_integer<int>(byte) / 16];
        text += "0123456789abcdef"[std::to_integer<int>(byte) % 16];
    }
    return text;
}

Settings editing(std::size_t frame, Settings edits) {
    edits.push_back("FRAMES_EDIT_FRAME=" + show(frame));
    return edits;
}

template <class T> Settings patching(std::size_t frame, std::size_t offset, const T &value) {
    return editing(frame, {"FRAMES_PATCH_OFFSET=" + show(offset), "FRAMES_PATCH=" + hex(value)});
}

Settings speaking(std::uint16_t oldest, std::uint16_t newest) {
    return patching(greeting_frame, offsetof(wire::Greeting, oldest), std::array{oldest, newest});
}

/// Runs `body` with the odd settings on the side that dials, then on the side that accepts.
void on_either_side(const Settings &odd, const std::function<void(Endpoint &, Node &)> &body) {
    for (const bool dialer_is_odd : {true, false}) {
        const Note note(dialer_is_odd ? "an odd dialer" : "an odd acceptor");
        Node dialer(dialer_is_odd ? odd : Settings());
        Node acceptor(dialer_is_odd ? Settings() : odd);
        body(dialer.connect(acceptor), acceptor);
    }
}

void check_works(Endpoint &endpoint, Node &peer) {
    check_delivery(endpoint, peer, large);
    CHECK_OK(close(endpoint).wait());
}

TEST_ON("frames", a_newer_peer_that_still_speaks_this_version_is_served) {
    on_either_side(speaking(wire::oldest_version, 77), check_works);
}

TEST_ON("frames", a_peer_with_no_version_in_common_is_refused_with_both_versions) {
    on_either_side(speaking(76, 77), [](Endpoint &endpoint, Node &) {
        CHECK_EQ(endpoint.wait_ended(), WEFT_ERR_VERSION);
        CHECK_CONTAINS(endpoint.ending.message, "76 to 77");
        CHECK_CONTAINS(endpoint.ending.message,
                       show(wire::oldest_version) + " to " + show(wire::newest_version));
    });
}

TEST_ON("frames", unknown_handshake_fields_are_skipped) {
    constexpr std::array<std::uint16_t, 6> fields{999, 4, 0xdead, 0xbeef, 1000, 0};
    on_either_side(editing(greeting_frame, {"FRAMES_APPEND=" + hex(fields)}), check_works);
}

TEST_ON("frames", a_broken_greeting_fails_the_connection) {
    std::array<std::uint16_t, 2 + WEFT_MAX_PRIVATE_DATA / 2 + 1> too_long{
        static_cast<std::uint16_t>(wire::Field::private_data), WEFT_MAX_PRIVATE_DATA + 2};
    for (const Settings &damage :
         {editing(greeting_frame, {"FRAMES_APPEND=" + hex(too_long)}),
          editing(greeting_frame, {"FRAMES_TRIM=1"}), editing(greeting_frame, {"FRAMES_TRIM=4096"}),
          patching(greeting_frame, offsetof(wire::Greeting, magic), 0U),
          patching(greeting_frame, 0, wire::Type::tag)}) {
        const Note note(damage[0]);
        on_either_side(damage, [](Endpoint &endpoint, Node &) {
            CHECK_EQ(endpoint.wait_ended(), WEFT_ERR_UNREACHABLE);
        });
    }
}

TEST(an_address_in_a_newer_format_is_refused_with_both_formats) {
    const Node node;
    Buffer address = node.address();
    address[offsetof(Address::Header, format)] = 77;
    weft_endpoint_t *endpoint = nullptr;
    CHECK_EQ(weft_endpoint_create(node, address.data(), address.size(), nullptr, &endpoint),
             WEFT_ERR_VERSION);
    CHECK_CONTAINS(weft_last_error(), "77");
    CHECK_CONTAINS(weft_last_error(), show(Address::Header().format));
}

TEST(an_address_with_more_at_its_end_is_accepted) {
    Node a;
    Node b;
    Buffer address = b.address();
    address.resize(address.size() + 5, 0xee);
    const std::uint64_t size = address.size();
    std::memcpy(&address[offsetof(Address::Header, size)], &size, sizeof size);
    check_works(a.connect(address), b);
}

/// Checks that a message whose first frame is damaged fails its own endpoint and no other.
void check_offender_fails(const Settings &damage, std::size_t length, std::uint64_t flags) {
    const Buffer out(length);
    Pair innocent;
    Node offender(damage);
    Endpoint &outgoing = offender.connect(innocent.b);
    outgoing.wait_open();
    Endpoint &incoming = innocent.b.connect(offender);
    send(outgoing, out, 1, {.flags = flags});
    CHECK_EQ(incoming.wait_ended(), WEFT_ERR_PROTOCOL);
    CHECK_EQ(outgoing.wait_ended(), WEFT_ERR_PEER_LOST);
    check_delivery(innocent.ab, innocent.b, large);
    CHECK_EQ(innocent.b.counters().held_bytes, 0);
}

TEST_ON("frames", a_frame_of_an_unknown_or_misplaced_type_fails_only_its_sender) {
    for (const auto type : {wire::Type{0}, wire::Type{31}, wire::Type{255}, wire::Type::hello}) {
        const Note note("type", static_cast<unsigned>(type));
        check_offender_fails(patching(first_message_frame, 0, type), 8, 0);
    }
}

TEST_ON("frames", a_header_too_short_for_its_type_fails_only_its_sender) {
    for (const auto type : {wire::Type::ack, wire::Type::chunk, wire::Type::offer, wire::Type::pull,
                            wire::Type::reply, wire::Type::cancel}) {
        const Note note("type", static_cast<unsigned>(type));
        check_offender_fails(patching(first_message_frame, 0, type), 8, 0);
    }
    check_offender_fails(
        patching(first_message_frame, offsetof(wire::Lead, flags), wire::flag::immediate), 8, 0);
}

TEST_ON("frames", an_offer_that_lies_about_its_length_fails_only_its_sender) {
    for (const std::uint64_t length :
         {std::uint64_t{1}, std::uint64_t{1} << 62, ~std::uint64_t{0}}) {
        const Note note("length", length);
        const Settings damage =
            patching(first_message_frame, offsetof(wire::Offer, length), length);
        check_offender_fails(damage, 10'000, WEFT_OP_EAGER);
        check_offender_fails(damage, 8, WEFT_OP_SYNC);
    }
}

TEST_ON("frames", random_damage_stays_inside_the_buffers_and_the_endpoint) {
    constexpr std::size_t guard = 64;
    constexpr std::uint64_t sync = WEFT_OP_SYNC;
    constexpr std::array<std::size_t, 4> lengths{8, 6000, 20'000, 100};
    const Buffer out(lengths[2], 0xff);
    Pair innocent;
    for (std::uint64_t seed = 0; seed < sample_or_full(150, 10'000); ++seed) {
        const Note note("seed", seed);
        Random random(seed);
        const std::size_t frame = 1 + random.below(14);
        const std::size_t offset = random.one_in(2) ? random.below(2) : random.below(48);
        const auto value = static_cast<std::uint8_t>(random.below(random.one_in(2) ? 48 : 256));
        Node offender(patching(frame, offset, value));
        Endpoint &outgoing = offender.connect(innocent.b);
        Buffer in(lengths.size() * (out.size() + guard));
        std::vector<Op> receives;
        for (std::size_t i = 0; i < lengths.size(); ++i) {
            const Space space = Space(in).subspan(i * (out.size() + guard), lengths[i]);
            receives.push_back(
                receive(innocent.b, nullptr, space, 0, any_tag, {.cancelable = true}));
            send(outgoing, View(out).first(lengths[i]), i, {.flags = i == 3 ? sync : 0});
        }
        // Some damage leaves both sides waiting, so this runs for a while and not to an end.
        for (int round = 0; round < 60; ++round) {
            progress();
        }
        offender.destroy_worker();
        for (std::size_t i = 0; i < lengths.size(); ++i) {
            receives[i].cancel();
            (void)receives[i].wait();
            const View beyond = View(in).subspan(i * (out.size() + guard) + lengths[i], guard);
            CHECK(Buffer(beyond.begin(), beyond.end()) == Buffer(guard));
        }
    }
    check_delivery(innocent.ab, innocent.b, large);
}

} // namespace
} // namespace weft::test
