// SPDX-License-Identifier: BSD-3-Clause
// dc through the plugin ABI: the pool of initiators, credit, stale and bad packets, and work.
#include "plugins/dc/wire.hpp"
#include "rdma/dc_bench.hpp"
#include "rdma/work.hpp"

#include <cstdio>

namespace weft::test {
namespace {

using standin::Health;
using namespace std::chrono_literals;

const Overrides one_initiator{{"INITIATORS", "1"}, {"SPARE_INITIATORS", "0"}};

Overrides with(Overrides base, const Overrides &more) {
    base.insert(more.begin(), more.end());
    return base;
}

/// A further host, and a link to it from `hub`.
struct Spoke {
    explicit Spoke(FakeHost &hub, const Overrides &settings = {})
        : host(settings), out(hub.dial(host.address())), in(host.accept()) {}
    ~Spoke() { set_health(Health::sound); }

    void set_health(Health health) const { standin::set_health(target, health); }

    void check_delivery(std::size_t count = 200) const {
        for (std::size_t i = 0; i < count; ++i) {
            out.send(make_frame(i, i * 37 % 5000));
        }
        for (std::size_t i = 0; i < count; ++i) {
            in.expect(make_frame(i, i * 37 % 5000));
        }
    }

    FakeHost host;
    LinkEnd &out;
    LinkEnd &in;
    const std::uint32_t target = stats_of(in).queue_pair;
};

TEST_DC(links_that_compete_take_turns_of_one_quota) {
    constexpr std::size_t links = 3;
    constexpr std::size_t quota = 4;
    constexpr std::size_t each = 40;
    FakeHost hub(with(one_initiator, {{"QUOTA", show(quota)}}));
    FakeHost sink;
    std::vector<std::size_t> order;
    for (std::size_t index = 0; index < links; ++index) {
        hub.dial(sink.address());
        sink.accept().on_frame = [&order, index](const Frame &) { order.push_back(index); };
    }
    std::array<std::size_t, links> sent{};
    const auto offer = [&](std::size_t most) {
        for (std::size_t index = 0; index < links; ++index) {
            LinkEnd &end = hub.ends[index];
            while (sent[index] < most && !end.busy && end.try_send(make_frame(0, 8)) == WEFT_OK) {
                ++sent[index];
            }
        }
    };
    offer(1);
    poll_until([&] {
        offer(each);
        return order.size() == links * each;
    });
    for (std::size_t i = 0; i < order.size(); ++i) {
        CHECK_EQ(order[i], i / quota % links);
    }
}

TEST_DC(a_link_alone_has_no_quota_and_signals_few_of_its_frames) {
    constexpr std::size_t count = 4096;
    Linked pair(Overrides{{"QUOTA", "1"}});
    const weft_link_stats_t before = stats_of(pair.dialer);
    CHECK_EQ(pair.dialer.fill(8), 64);
    for (std::size_t i = 64; i < count; ++i) {
        pair.dialer.send(make_frame(i, 8));
    }
    poll_until([&] { return pair.acceptor.frames.size() == count; });
    const weft_link_stats_t after = stats_of(pair.dialer);
    const std::size_t completions = after.send_completions - before.send_completions;
    std::printf("%zu frames took %zu completions and %zu credits\n", count, completions,
                after.receive_completions - before.receive_completions);
    CHECK_EQ(after.work_requests - before.work_requests, count);
    CHECK_LE(completions, count / 16);
}

TEST_DC(many_links_keep_their_order_over_few_short_initiators) {
    FakeHost hub({{"INITIATORS", "2"}, {"QUOTA", "3"}, {"SEND_DEPTH", "4"}, {"INLINE_SEND", "0"}});
    FakeHost sink;
    constexpr std::size_t links = 12;
    for (std::size_t index = 0; index < links; ++index) {
        hub.dial(sink.address());
    }
    std::array<std::size_t, links> sent{};
    Random random(1);
    for (std::size_t i = 0; i < 1000; ++i) {
        const std::size_t index = random.below(links);
        hub.ends[index].send(make_frame(sent[index], sent[index] * 997 % 8192));
        ++sent[index];
    }
    for (std::size_t index = 0; index < links; ++index) {
        for (std::size_t i = 0; i < sent[index]; ++i) {
            sink.ends[index].expect(make_frame(i, i * 997 % 8192));
        }
    }
}

TEST_DC(a_sleeper_is_woken_when_the_initiator_it_waits_for_is_free) {
    FakeHost hub(one_initiator);
    const Spoke first(hub);
    const Spoke second(hub);
    for (std::size_t i = 0; i < 3; ++i) {
        CHECK_OK(first.out.try_send(make_frame(i, 8)));
    }
    CHECK_EQ(second.out.try_send(make_frame(0, 8)), WEFT_ERR_BUSY);
    hub.sleep_until([&] { return !second.out.busy; });
    CHECK_OK(second.out.try_send(make_frame(0, 8)));
}

TEST_DC(links_wait_for_an_initiator_if_no_further_one_can_be_made) {
    struct Shortage {
        Shortage() { standin::set_shortage(true); }
        ~Shortage() { standin::set_shortage(false); }
    };
    FakeHost hub;
    const Spoke first(hub);
    FakeHost sink;
    const Shortage shortage;
    LinkEnd &out = hub.dial(sink.address());
    LinkEnd &in = sink.accept();
    for (std::size_t i = 0; i < 20; ++i) {
        first.out.send(make_frame(i, 100));
        out.send(make_frame(i, 100));
        first.in.expect(make_frame(i, 100));
        in.expect(make_frame(i, 100));
    }
}

TEST_DC(a_peer_that_does_not_poll_keeps_no_initiator_and_refuses_no_frame) {
    FakeHost hub(one_initiator);
    Spoke idle(hub);
    const Spoke other(hub);
    const std::size_t refused = standin::counts().not_ready;
    idle.host.paused = true;
    const std::size_t count = idle.out.fill(100);
    other.check_delivery();
    CHECK(idle.out.busy && standin::counts().not_ready == refused);
    idle.host.paused = false;
    for (std::size_t i = 0; i < count; ++i) {
        idle.in.expect(make_frame(i, 100));
    }
}

TEST_DC(spares_stand_in_for_initiators_that_wait_on_silent_peers) {
    FakeHost hub(Overrides{{"INITIATORS", "2"}});
    std::deque<Spoke> silent;
    for (int i = 0; i < 5; ++i) {
        silent.emplace_back(hub);
    }
    const Spoke other(hub);
    for (const Spoke &spoke : silent) {
        spoke.set_health(Health::stalled);
        spoke.out.send(make_frame(1, 100));
    }
    other.out.try_send(make_frame(1, 100));
    hub.sleep_until([&] { return !other.out.busy; });
    other.out.send(make_frame(2, 100));
    poll_until([&] { return !other.in.frames.empty(); });
    for (const Spoke &spoke : silent) {
        CHECK(spoke.in.frames.empty());
        spoke.set_health(Health::sound);
        spoke.in.expect(make_frame(1, 100));
    }
}

TEST_DC(a_dead_peer_costs_only_its_own_link_and_is_told_if_it_returns) {
    FakeHost hub(with(one_initiator, {{"ACK_TIMEOUT", "250us"}}));
    const Spoke dead(hub);
    const Spoke other(hub);
    const standin::Counts before = standin::counts();
    dead.set_health(Health::cut);
    for (std::size_t i = 0; i < 10; ++i) {
        CHECK_OK(dead.out.try_send(make_frame(i, 100)));
    }
    other.check_delivery();
    dead.out.expect_down(WEFT_ERR_TIMED_OUT);
    dead.out.retire();
    poll_until([&] { return standin::counts().resets >= before.resets + 2; }); // The close, too.
    other.check_delivery();
    CHECK(!dead.in.down && !other.out.down);

    dead.set_health(Health::sound);
    dead.in.expect_down(WEFT_ERR_PEER_LOST);
    CHECK(dead.in.frames.empty());
}

TEST_DC(a_refused_key_breaks_one_link_and_its_initiator_serves_the_next) {
    FakeHost hub(one_initiator);
    Spoke offended(hub);
    LinkEnd &second = hub.dial(offended.host.address());
    const Area memory(offended.in, Buffer(8));
    weft_work_t work = memory.work(WEFT_WORK_FETCH);
    ++work.key;
    const std::size_t resets = standin::counts().resets;
    post(offended.out, work);
    CHECK_EQ(perform(second, memory.work(WEFT_WORK_FETCH)), 0);
    offended.out.expect_down(WEFT_ERR_ACCESS);
    offended.in.expect_down(WEFT_ERR_PEER_LOST);
    CHECK(offended.out.done.empty() && standin::counts().resets == resets + 1);
}

TEST_DC(work_that_finds_no_buffer_gives_way_and_is_posted_again) {
    constexpr std::size_t links = 30;
    FakeHost hub(one_initiator);
    const Spoke other(hub);
    Spoke crowded(hub, {{"RECEIVE_BUFFERS", "64"}});
    const Area counter(crowded.in, Buffer(8), WEFT_ACCESS_ATOMIC);
    weft_work_t add = counter.work(WEFT_WORK_ADD);
    add.operand = 1;
    std::vector<std::pair<LinkEnd *, LinkEnd *>> ends;
    for (std::size_t i = 0; i < links; ++i) {
        LinkEnd &out = hub.dial(crowded.host.address());
        ends.emplace_back(&out, &crowded.host.accept());
    }
    const std::size_t resets = standin::counts().resets;
    crowded.host.paused = true;
    for (const auto &[out, in] : ends) {
        for (std::size_t i = 0; i < 3; ++i) {
            out->send(make_frame(i, 1000));
        }
        post(*out, add);
    }
    CHECK_OK(hub.try_dial(crowded.host.address()));
    other.check_delivery(20);
    CHECK(standin::counts().resets > resets);

    crowded.host.paused = false;
    hub.await_up();
    for (const auto &[out, in] : ends) {
        for (std::size_t i = 0; i < 3; ++i) {
            in->expect(make_frame(i, 1000));
        }
        poll_until([out = out] { return out->done.size() == 1; });
        CHECK(in->frames.empty());
    }
    CHECK(stats_of(*ends.back().first).retransmissions != 0);
    CHECK_EQ(perform(crowded.out, counter.work(WEFT_WORK_FETCH)), links);
}

TEST_DC(where_buffers_are_few_a_window_starts_small_and_grows_with_use) {
    Linked pair(Overrides{{"RECEIVE_BUFFERS", "128"}});
    CHECK_EQ(pair.dialer.fill(8), 4);
    std::size_t burst = 0;
    poll_until([&] {
        burst = pair.dialer.busy ? 0 : pair.dialer.fill(8);
        return burst > 32;
    });
    CHECK_LE(burst, 64);
}

TEST_DC(a_frame_for_a_retired_link_does_not_reach_the_next_in_its_place) {
    Linked pair;
    FakeHost newcomer;
    pair.left.paused = true;
    pair.acceptor.retire();
    doze(20ms);
    LinkEnd &out = newcomer.dial(pair.right.address());
    LinkEnd &in = pair.right.accept();
    CHECK_OK(pair.dialer.try_send(make_frame(1, 8)));
    out.send(make_frame(2, 8));
    in.expect(make_frame(2, 8));
    CHECK(in.frames.empty() && !in.down);
}

TEST_DC(a_link_whose_dialer_gave_up_is_closed) {
    for (const bool forgotten : {false, true}) {
        FakeHost server;
        FakeHost client;
        server.paused = true;
        CHECK_OK(client.try_dial(server.address()));
        client.ends.back().retire();
        doze(forgotten ? 20ms : 0ms);
        client.paused = true;
        server.paused = false;
        LinkEnd &orphan = server.accept();
        client.paused = false;
        orphan.expect_down(WEFT_ERR_PEER_LOST);
    }
}

TEST_DC(the_device_answers_probes_for_a_process_that_does_not_poll) {
    FakeHost hub;
    Spoke peer(hub);
    peer.host.paused = true;
    hub.plugin.watch(peer.out.link, 100'000'000);
    const std::size_t probes = standin::counts().empty_writes;
    hub.sleep_until([&] { return peer.out.down || standin::counts().empty_writes >= probes + 5; });
    CHECK(!peer.out.down);
    peer.set_health(Health::stalled);
    hub.sleep_until([&] { return peer.out.down.has_value(); });
    CHECK_EQ(*peer.out.down, WEFT_ERR_TIMED_OUT);
}

TEST_DC(a_look_for_signs_of_life_that_finds_nothing_to_do_is_no_work) {
    Linked pair;
    pair.left.plugin.watch(pair.dialer.link, 800'000'000);
    pair.left.arm();
    // Other wake-ups are for completions, which are work.
    unsigned done = 1;
    for (int wake_ups = 0; done != 0; ++wake_ups) {
        CHECK_LE(wake_ups, 20);
        CHECK(pair.left.readable(20'000));
        done = pair.left.poll();
        pair.left.arm();
    }
}

TEST_DC(a_link_reads_adds_swaps_and_sends_in_place_but_never_writes) {
    Linked pair;
    LinkEnd &end = pair.dialer;
    CHECK_EQ(end.link->opcodes, 1 << WEFT_WORK_SEND | 1 << WEFT_WORK_READ | 1 << WEFT_WORK_FETCH |
                                    1 << WEFT_WORK_ADD | 1 << WEFT_WORK_COMPARE_SWAP);
    const Area far(pair.acceptor, pattern(MiB, 1));
    Area near(end, Buffer(MiB));
    perform(end, far.work(WEFT_WORK_READ, &near));
    CHECK(near.bytes == far.bytes);

    Buffer plain(end.link->max_payload);
    weft_work_t copied = far.work(WEFT_WORK_READ);
    copied.local = plain.data();
    copied.length = plain.size();
    perform(end, copied);
    CHECK(has_pattern(plain, 1));

    const Frame frame = make_frame(1, 5000);
    perform(end, {.opcode = WEFT_WORK_SEND,
                  .local = near.bytes.data(),
                  .length = frame.payload.size(),
                  .registration = near.registration,
                  .header = frame.header.data(),
                  .header_length = frame.header.size()});
    pair.acceptor.expect(frame);

    const Area word(pair.acceptor, Buffer(8), WEFT_ACCESS_ATOMIC);
    const auto apply = [&](weft_work_opcode_t opcode, std::uint64_t operand,
                           std::uint64_t compare) {
        return perform(end, with_operand(word.work(opcode), operand, compare));
    };
    CHECK_EQ(apply(WEFT_WORK_ADD, 5, 0), 0);
    CHECK_EQ(apply(WEFT_WORK_COMPARE_SWAP, 7, 4), 5);
    CHECK_EQ(apply(WEFT_WORK_COMPARE_SWAP, 9, 5), 5);
    CHECK_EQ(apply(WEFT_WORK_FETCH, 0, 0), 9);
}

TEST_DC(drain_and_sever_in_a_callback_leave_the_memory_alone_afterwards) {
    enum class Way { drain, drain_stalled, sever_stalled };
    for (const Way way : {Way::drain, Way::drain_stalled, Way::sever_stalled}) {
        FakeHost hub;
        const Spoke peer(hub);
        const Spoke bell(hub);
        const Area far(peer.in, pattern(MiB, 1));
        Area near(peer.out, Buffer(MiB));
        peer.set_health(way == Way::drain ? Health::sound : Health::stalled);
        bool rang = false;
        bell.out.on_frame = [&](const Frame &) {
            post(peer.out, far.work(WEFT_WORK_READ, &near));
            (way == Way::sever_stalled ? hub.plugin.sever : hub.plugin.drain)(peer.out.link);
            CHECK(peer.out.done.empty() && !peer.out.down);
            CHECK_EQ(near.bytes == far.bytes, way == Way::drain);
            rang = true;
        };
        bell.in.send(make_frame(0, 8));
        poll_until([&] { return rang; });
        peer.set_health(Health::sound);
        if (way == Way::drain) {
            poll_until([&] { return peer.out.done.size() == 1; });
        } else {
            peer.out.expect_down(WEFT_ERR_PEER_LOST);
            peer.in.expect_down(WEFT_ERR_PEER_LOST);
            CHECK(peer.out.done.empty() && near.bytes == Buffer(MiB));
        }
    }
}

/// A peer that writes its packets by hand.
class Impostor {
public:
    explicit Impostor(const Spoke &victim) : target_(victim.target) {
        std::memcpy(&lead_, victim.host.address().data(), sizeof lead_);
        hello.back.source.bytes = {0xfe, 0xc0, 0, 0, 0, 0, 0, 1, 0, 0, 2, 0, 0, 0, 0, 1};
        hello.back.destination = hello.back.source;
        hello.back.source_lid = 1;
        hello.back.mtu = IBV_MTU_4096;
    }

    void send(const dc::Header &header, std::uint32_t length) {
        const ibv_sge piece = bench_.piece(Bench::depth, length);
        auto *bytes = reinterpret_cast<std::byte *>(piece.addr);
        std::memcpy(bytes, &header, sizeof header);
        std::memcpy(bytes + sizeof header, &hello, sizeof hello);
        bench_.begin_send(piece);
        bench_.end(target_, lead_.key);
        CHECK(Bench::completion(bench_.sent).status == IBV_WC_SUCCESS);
    }

    void call(std::uint32_t length = sizeof(dc::Header) + sizeof(dc::Hello)) {
        send({.type = dc::Type::connect}, length);
    }

    /// The victim's id for the link that it accepted.
    std::uint64_t await_answer() {
        bench_.post_receive(0);
        ibv_wc entry{};
        poll_until([&] { return ibv_poll_cq(bench_.received, 1, &entry) == 1; });
        dc::Hello answer{};
        std::memcpy(static_cast<void *>(&answer), &bench_.memory[sizeof(dc::Header)],
                    sizeof answer);
        return answer.link;
    }

private:
    Bench bench_;
    dc::AddressLead lead_{};
    std::uint32_t target_;

public:
    dc::Hello hello{dc::wire_version, 0, 0, 4096, 1, Bench::key, 1, bench_.target->qp_num, {}};
};

TEST_DC(malformed_requests_for_a_link_are_ignored) {
    FakeHost hub;
    const Spoke victim(hub);
    Impostor impostor(victim);
    impostor.call(3);
    impostor.call(sizeof(dc::Header) + 40);
    for (const auto spoil : std::initializer_list<void (*)(dc::Hello &)>{
             [](dc::Hello &hello) { ++hello.version; }, [](dc::Hello &hello) { hello.link = 0; },
             [](dc::Hello &hello) { hello.max_payload = 8; },
             [](dc::Hello &hello) { hello.target = 1 << 24; },
             [](dc::Hello &hello) { hello.back.mtu = IBV_MTU_256; },
             [](dc::Hello &hello) { hello.back.destination = {}; }}) {
        const dc::Hello sound = impostor.hello;
        spoil(impostor.hello);
        impostor.call();
        impostor.hello = sound;
    }
    victim.check_delivery(10);
    CHECK_EQ(victim.host.ends.size(), 1);
}

TEST_DC(a_malformed_packet_fails_only_its_link) {
    FakeHost hub;
    Spoke victim(hub);
    for (dc::Header header :
         {dc::Header{.sequence = 1, .header_length = 8}, dc::Header{.header_length = 12},
          dc::Header{.header_length = 64}, dc::Header{.type = static_cast<dc::Type>(99)}}) {
        Impostor impostor(victim);
        impostor.call();
        header.link = impostor.await_answer();
        LinkEnd &end = victim.host.accept();
        impostor.send(header, sizeof header + 32);
        end.expect_down(WEFT_ERR_PROTOCOL);
        CHECK(end.frames.empty());
    }
    victim.check_delivery(10);
}

} // namespace
} // namespace weft::test
