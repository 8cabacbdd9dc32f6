// SPDX-License-Identifier: BSD-3-Clause
// What a message carries: every length and layout, by every protocol.
#include "contract/messages/common.hpp"

#include <algorithm>
#include <set>
#include <sys/mman.h>
#include <unistd.h>

namespace weft::test {
namespace {

/// Sends, and posts the receive before or after the message has arrived. Returns the ended receive.
Op transfer(Pair &pair, bool expected, const std::function<Op()> &send_it,
            const std::function<Op()> &post) {
    const Op sent = send_it();
    if (!expected) {
        await_message(pair.b, 1);
    }
    const Op received = post();
    CHECK_OK(sent.wait());
    (void)received.wait();
    return received;
}

std::set<std::size_t> lengths_around_thresholds(const weft_link_info_t &link) {
    std::set<std::size_t> lengths;
    for (std::size_t length = 0; length <= 130; ++length) {
        lengths.insert(length);
    }
    std::vector<std::size_t> edges{link.inline_limit, link.eager_limit, longest_frame()};
    for (std::size_t edge = 256; edge <= sample_or_full(MiB, 64 * MiB); edge *= 2) {
        edges.push_back(edge);
    }
    for (const std::size_t edge : edges) {
        lengths.insert({edge - 1, edge, edge + 1});
    }
    return lengths;
}

TEST(every_length_arrives_whole_and_no_further) {
    Pair pair;
    for (const std::size_t length : lengths_around_thresholds(pair.ab.link())) {
        const Note note("length", length);
        const Buffer out = pattern(length, length);
        for (const bool expected : {true, false}) {
            Buffer in(length + 2, 0x5a); // Misaligned, and with a byte to spare.
            const Op received = transfer(
                pair, expected, [&] { return send(pair.ab, out, 1); },
                [&] { return receive(pair.b, Space(in).subspan(1), 1); });
            CHECK_OK(received.status());
            CHECK_EQ(received->length, length);
            CHECK(has_pattern(View(in).subspan(1, length), length));
            CHECK(in.front() == 0x5a && in.back() == 0x5a);
        }
    }
}

/// Whether a message of this length and these flags takes the protocol that `counter` counts.
bool takes(Pair &pair, std::size_t length, std::uint64_t flags,
           std::uint64_t weft_counters_t::*counter) {
    const std::uint64_t before = pair.ab.counters().*counter;
    check_delivery(pair.ab, pair.b, length, {.flags = flags});
    return pair.ab.counters().*counter == before + 1;
}

TEST(the_length_picks_the_protocol_at_the_limits_that_the_link_states) {
    Pair pair({"EAGER_LIMIT=200K"});
    const weft_link_info_t link = pair.ab.link();
    CHECK_EQ(link.eager_limit, 200 * KiB);
    CHECK(takes(pair, std::min(link.inline_limit, link.eager_limit), 0,
                &weft_counters_t::inline_sends));
    if (link.inline_limit < link.eager_limit) {
        CHECK(takes(pair, link.inline_limit + 1, 0, &weft_counters_t::eager_sends));
        CHECK(takes(pair, link.eager_limit, 0, &weft_counters_t::eager_sends));
    }
    CHECK(takes(pair, link.eager_limit + 1, 0, &weft_counters_t::rendezvous_sends));
}

TEST(a_flag_overrides_the_choice_of_protocol) {
    Pair pair({"EAGER_LIMIT=100"});
    const std::size_t frames = longest_frame() + 1;
    CHECK(takes(pair, 101, 0, &weft_counters_t::rendezvous_sends));
    CHECK(takes(pair, 0, WEFT_OP_RENDEZVOUS, &weft_counters_t::rendezvous_sends));
    CHECK(takes(pair, 8, WEFT_OP_RENDEZVOUS, &weft_counters_t::rendezvous_sends));
    CHECK(takes(pair, 101, WEFT_OP_EAGER, &weft_counters_t::inline_sends));
    CHECK(takes(pair, frames, WEFT_OP_EAGER, &weft_counters_t::eager_sends));
    CHECK(takes(pair, frames, WEFT_OP_EAGER | WEFT_OP_SYNC, &weft_counters_t::rendezvous_sends));
}

TEST_ON("shm,tcp", a_synchronous_send_completes_while_its_receiver_computes) {
    const Buffer out = pattern(8, 1);
    for (const std::size_t burst : {0, 1, 40}) {
        Buffer in(out.size());
        Pair pair;
        const Op sent = send(pair.ab, out, 1, {.flags = WEFT_OP_SYNC});
        await_message(pair.b, 1);
        pair.b.paused = true;
        // What the receiver sends just before must not make its link gather the reply.
        for (std::size_t i = 0; i < burst; ++i) {
            send(pair.ba, out, 2);
        }
        if (burst > 1) {
            weft_worker_progress(pair.b);
        }
        CHECK_OK(receive(pair.b, in, 1).returned());
        CHECK_OK(sent.wait());
    }
}

TEST(only_rendezvous_and_synchronous_sends_wait_for_a_receive) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out = pattern(protocol.length, 1);
        for (const std::uint64_t sync : {0, +WEFT_OP_SYNC}) {
            const Op sent = send(pair.ab, out, 1, {.flags = protocol.flags | sync});
            await_message(pair.b, 1);
            if (sync != 0 || protocol.flags == WEFT_OP_RENDEZVOUS) {
                settle();
                CHECK(!sent.done());
            } else {
                CHECK_OK(sent.wait());
            }
            Buffer in(out.size());
            wait_all({receive(pair.b, in, 1), sent});
            CHECK(in == out);
        }
        check_delivery(pair.ab, pair.b, protocol.length, {.flags = protocol.flags | WEFT_OP_SYNC});
    });
}

TEST(immediate_data_comes_only_when_it_was_given) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        Buffer in(protocol.length);
        const Buffer out(protocol.length);
        for (const std::uint64_t value : {0x8000'0000'0000'0001UL, 0UL, 5UL}) {
            const bool given = value != 5;
            const Options options{.flags = protocol.flags | (given ? WEFT_OP_IMMEDIATE : 0),
                                  .immediate = value};
            const Op received = receive(pair.b, in, 1);
            wait_all({send(pair.ab, out, 1, options), received});
            CHECK_EQ(received->flags, given ? WEFT_COMPLETION_IMMEDIATE : 0);
            CHECK(!given || received->immediate == value);
        }
    });
}

TEST(a_short_buffer_gets_the_start_and_the_true_length) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out = pattern(protocol.length, 1);
        for (const std::size_t room : {0UL, 1UL, out.size() / 2, out.size() - 1}) {
            const Note note("room", room);
            for (const bool expected : {true, false}) {
                Buffer in(out.size());
                const Op received = transfer(
                    pair, expected,
                    [&] { return send(pair.ab, out, 1, {.flags = protocol.flags}); },
                    [&] { return receive(pair.b, Space(in).first(room), 1); });
                CHECK_EQ(received.status(), WEFT_ERR_TRUNCATED);
                CHECK_EQ(received->length, out.size());
                CHECK_EQ(received->tag, 1);
                Buffer start = pattern(room, 1);
                start.resize(out.size());
                CHECK(in == start);
            }
        }
        check_delivery(pair.ab, pair.b, protocol.length);
    });
}

/// Cuts `bytes` into `count` pieces at random, some of them empty, laid out back to front.
std::vector<iovec> scatter(Buffer &bytes, std::size_t count, Random &random) {
    std::vector<std::size_t> cuts{0, bytes.size()};
    while (cuts.size() <= count) {
        cuts.push_back(random.one_in(4) ? cuts.back() : random.below(bytes.size()));
    }
    std::sort(cuts.rbegin(), cuts.rend());
    std::vector<iovec> pieces;
    for (std::size_t i = 0; i < count; ++i) {
        const std::size_t length = cuts[i] - cuts[i + 1];
        pieces.push_back({length != 0 ? &bytes[cuts[i + 1]] : nullptr, length});
    }
    return pieces;
}

Buffer gather(const std::vector<iovec> &pieces) {
    Buffer bytes;
    for (const iovec &piece : pieces) {
        const auto *start = static_cast<const std::uint8_t *>(piece.iov_base);
        bytes.insert(bytes.end(), start, start + piece.iov_len);
    }
    return bytes;
}

// The lists are taken by value and die with the call, which must have copied them.
// NOLINTBEGIN(performance-unnecessary-value-param)
Op send_pieces(Pair &pair, std::vector<iovec> list, std::uint64_t flags) {
    return Op([&](auto *op) { return weft_tag_send(pair.ab, list.data(), list.size(), 1, op); },
              {.flags = flags | WEFT_OP_IOV});
}

Op receive_pieces(Pair &pair, std::vector<iovec> list) {
    const auto call = [&](auto *op) {
        return weft_tag_receive(pair.b, nullptr, list.data(), list.size(), 1, exact, op);
    };
    return Op(call, {.flags = WEFT_OP_IOV});
}
// NOLINTEND(performance-unnecessary-value-param)

TEST(the_two_sides_may_scatter_a_message_differently) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        Random random(1);
        for (const std::size_t sent_in : {1, 3, 17, 3000}) {
            for (const std::size_t received_in : {1, 2, 16, 2000}) {
                const Note note(show(sent_in) + " pieces into " + show(received_in));
                Buffer out = pattern(protocol.length, random.next());
                Buffer in(out.size());
                const auto from = scatter(out, sent_in, random);
                const auto to = scatter(in, received_in, random);
                const Op received = transfer(
                    pair, random.one_in(2), [&] { return send_pieces(pair, from, protocol.flags); },
                    [&] { return receive_pieces(pair, to); });
                CHECK_OK(received.status());
                CHECK_EQ(received->length, out.size());
                CHECK(gather(to) == gather(from));
            }
        }
    });
}

TEST(a_scattered_buffer_is_truncated_like_any_other) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        Random random(2);
        const Buffer out = pattern(protocol.length, 1);
        Buffer in(out.size() / 2);
        const auto to = scatter(in, 20, random);
        const Op received = receive_pieces(pair, to);
        CHECK_OK(send(pair.ab, out, 1, {.flags = protocol.flags}).wait());
        CHECK_EQ(received.wait(), WEFT_ERR_TRUNCATED);
        CHECK(has_pattern(gather(to), 1));
    });
}

TEST(a_list_may_be_empty_or_as_long_as_the_limit) {
    Pair pair;
    wait_all({receive_pieces(pair, {}), send_pieces(pair, {}, 0)});
    Buffer out = pattern(WEFT_MAX_IOV, 1);
    std::vector<iovec> list(sample_or_full(20'000, WEFT_MAX_IOV));
    for (std::size_t i = 0; i < list.size(); ++i) {
        list[i] = {&out[i], 1};
    }
    Buffer in(list.size());
    wait_all({receive(pair.b, in, 1), send_pieces(pair, list, 0)});
    CHECK(has_pattern(in, 1));
}

void copy_inverted(void *to, const void *from, std::size_t length) {
    const auto *in = static_cast<const std::uint8_t *>(from);
    std::transform(in, in + length, static_cast<std::uint8_t *>(to),
                   [](std::uint8_t byte) { return ~byte; });
}

/// The packed form of an array of bytes is its complement.
constexpr weft_codec_t inverting{
    sizeof(weft_codec_t),
    [](const void *object, std::size_t offset, void *to, std::size_t length) {
        copy_inverted(to, static_cast<const char *>(object) + offset, length);
    },
    [](void *object, std::size_t offset, const void *from, std::size_t length) {
        copy_inverted(static_cast<char *>(object) + offset, from, length);
    }};

TEST(a_codec_may_stand_on_either_side_or_on_both) {
    for_each_protocol([](Pair &pair, const Protocol &protocol) {
        const Buffer out = pattern(protocol.length, 1);
        Buffer inverse(out.size());
        copy_inverted(inverse.data(), out.data(), out.size());
        for (unsigned choice = 2; choice < 8; ++choice) {
            const Note note("choice", choice);
            const weft_codec_t *packer = (choice & 2) != 0 ? &inverting : nullptr;
            const weft_codec_t *unpacker = (choice & 4) != 0 ? &inverting : nullptr;
            Buffer in(out.size());
            const Op received = transfer(
                pair, (choice & 1) != 0,
                [&] { return send(pair.ab, out, 1, {.flags = protocol.flags, .codec = packer}); },
                [&] { return receive(pair.b, in, 1, {.codec = unpacker}); });
            CHECK_OK(received.status());
            CHECK(in == (packer == unpacker ? out : inverse));
        }
    });
}

/// More than 4 GiB of addresses over little memory: one block again and again, then a tail of its
/// own. The block does not divide 4 GiB, so an offset that wraps lands on different bytes.
class HugeBuffer {
public:
    static constexpr std::size_t block = 3 * MiB;
    static constexpr std::size_t repeated = (4 * GiB / block + 1) * block;
    static constexpr std::size_t length = repeated + MiB + 1;

    HugeBuffer() {
        constexpr int rights = PROT_READ | PROT_WRITE;
        void *start =
            mmap(nullptr, length, rights, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        CHECK(start != MAP_FAILED);
        bytes = {static_cast<std::uint8_t *>(start), length};
        const int file = memfd_create("block", MFD_CLOEXEC);
        CHECK_EQ(ftruncate(file, block), 0);
        for (std::size_t at = 0; at < repeated; at += block) {
            CHECK(mmap(&bytes[at], block, rights, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) !=
                  MAP_FAILED);
        }
        ::close(file);
    }
    HugeBuffer(const HugeBuffer &) = delete;
    HugeBuffer &operator=(const HugeBuffer &) = delete;
    ~HugeBuffer() { munmap(bytes.data(), length); }

    Space bytes;
};

TEST(a_message_may_be_longer_than_4_gib) {
    if (transport() != "shm" && !full_run()) {
        skip("only in a full run");
    }
    const HugeBuffer out;
    const HugeBuffer in;
    fill_pattern(out.bytes.first(HugeBuffer::block), 1);
    fill_pattern(out.bytes.subspan(HugeBuffer::repeated), 2);
    Pair pair;
    const Op sent = send(pair.ab, out.bytes, 1);
    CHECK_EQ(await_message(pair.b, 1).length, HugeBuffer::length);
    const Op received = receive(pair.b, in.bytes, 1);
    wait_all({sent, received});
    CHECK_EQ(received->length, HugeBuffer::length);
    CHECK(has_pattern(in.bytes.first(HugeBuffer::block), 1));
    CHECK(has_pattern(in.bytes.subspan(HugeBuffer::repeated), 2));
}

} // namespace
} // namespace weft::test
