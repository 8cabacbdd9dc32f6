// SPDX-License-Identifier: BSD-3-Clause
// shm's short cuts change nothing that the core sees: the baton, and copies past the cache.
#include "plugins/fake_host.hpp"

namespace weft::test {

TEST_ON("shm", frames_keep_their_order_however_the_two_sides_take_turns) {
    constexpr std::array<std::size_t, 6> lengths{0, 8, 40, 41, 700, 5000};
    const auto frame = [&](std::uint64_t number) {
        return make_frame(number, lengths[Random(number).below(lengths.size())]);
    };
    Linked pair(Overrides{{"RING_SLOTS", "16"}, {"SIDE_SIZE", "32K"}});
    const std::array hosts{&pair.left, &pair.right};
    const std::array ends{&pair.dialer, &pair.acceptor};
    std::array<std::uint64_t, 2> sent{};
    std::array<std::uint64_t, 2> received{};
    Random random(1);
    const auto try_send = [&](std::size_t side) {
        if (!ends[side]->busy && ends[side]->try_send(frame(sent[side])) == WEFT_OK) {
            ++sent[side];
        }
    };
    for (const std::size_t side : {0, 1}) {
        ends[side]->on_frame = [&, side](const Frame &got) {
            const Frame expected = frame(received[side]++);
            CHECK(got.header == expected.header && got.payload == expected.payload);
            if (random.one_in(3)) {
                try_send(side);
            }
        };
    }
    for (std::size_t step = sample_or_full(5000, 200'000); step > 0; --step) {
        const std::size_t side = random.below(2);
        for (std::size_t burst = random.one_in(30) ? 20 : random.below(3); burst > 0; --burst) {
            try_send(side);
        }
        hosts[random.below(2)]->poll(random.one_in(2) ? WEFT_POLL_THOROUGH : 0);
    }
    poll_until([&] { return received[0] == sent[1] && received[1] == sent[0]; });
    CHECK(!pair.dialer.down && !pair.acceptor.down);
}

TEST_ON("shm", the_last_frames_before_a_hang_up_arrive_from_baton_and_ring_alike) {
    Linked pair(Overrides{{"RING_SLOTS", "16"}});
    const std::size_t count = pair.dialer.fill(8);
    CHECK_EQ(count, 17);
    pair.dialer.retire();
    pair.acceptor.expect_down(WEFT_ERR_PEER_LOST);
    for (std::size_t i = 0; i < count; ++i) {
        pair.acceptor.expect(make_frame(i, 8));
    }
}

TEST_ON("shm", long_payloads_arrive_whole_whichever_way_they_are_copied) {
    for (const char *way : {"auto", "never", "always"}) {
        Linked pair(Overrides{{"BYPASS_CACHE", way}});
        Random random(2);
        for (std::size_t i = 0; i < 300; ++i) {
            const Frame frame = make_frame(i, 4000 + random.below(28'000), 8 + 8 * random.below(8));
            pair.dialer.send(frame, 1 + random.below(4));
            pair.acceptor.expect(frame);
        }
    }
}

} // namespace weft::test
