// SPDX-License-Identifier: BSD-3-Clause
// What the rc plugin promises beyond the ABI's conformance tests: its credit, its work, and that
// one link's trouble is not another's.
#include "plugins/rc/credit.hpp"
#include "rdma/work.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEST_RC(name) TEST_ON("rc", name)

namespace weft::test {
namespace {

const Overrides smallest{{"INLINE_SEND", "0"}, {"INLINE_RECEIVE", "0"}, {"SEND_DEPTH", "8"},
                         {"WINDOW", "2"},      {"SHARED_BUFFERS", "0"}, {"READS", "1"},
                         {"ACK_TIMEOUT", "0"}, {"RETRIES", "0"},        {"RNR_RETRIES", "0"}};
/// A packet without a buffer then breaks its link.
const Overrides no_second_chance{{"RNR_RETRIES", "0"}, {"WINDOW", "32"}, {"SHARED_BUFFERS", "28"}};

bool offers(const LinkEnd &end, weft_work_opcode_t opcode) {
    return (end.link->opcodes & (1U << opcode)) != 0;
}

void stream(LinkEnd &from, LinkEnd &to, std::size_t count, std::size_t length) {
    for (std::size_t i = 0; i < count; ++i) {
        from.send(make_frame(i, length));
    }
    for (std::size_t i = 0; i < count; ++i) {
        to.expect(make_frame(i, length));
    }
}

/// How many frames the link takes while its receiver does not poll.
std::size_t window_of(LinkEnd &from, FakeHost &receiver, LinkEnd &to) {
    receiver.paused = true;
    const std::size_t count = from.fill(8);
    receiver.paused = false;
    for (std::size_t i = 0; i < count; ++i) {
        to.expect(make_frame(i, 8));
    }
    poll_until([&] { return !from.busy; });
    return count;
}

/// A link across the guest's first rail.
struct Cabled {
    Cabled() = default;
    Cabled(const Cabled &) = delete;
    Cabled &operator=(const Cabled &) = delete;
    ~Cabled() {
        guarded([] { rail("reset"); });
    }

    static void rail(const std::string &action) {
        CHECK_EQ(std::system(("/run/job/bin/rail " + action).c_str()), 0);
    }

    static Place on(const char *port) {
        if (access("/run/job/bin/rail", X_OK) != 0 || device() != "rxe0") {
            skip("it needs the guest's Soft-RoCE rail");
        }
        return {std::vector{port}};
    }

    FakeHost left{{}, on("rxe0:1")};
    FakeHost right{{}, on("rxe1:1")};
    LinkEnd &dialer = left.dial(right.address());
    LinkEnd &acceptor = right.accept();
};

} // namespace

TEST_RC(credit_never_exceeds_the_buffers_and_never_runs_dry) {
    Random random(5);
    rc::Credit credit;
    rc::Window window;
    window.grow(2);
    std::deque<std::uint32_t> packets; // What each of those on their way has cost.
    std::deque<std::uint32_t> updates;
    const auto receive = [&] {
        for (; !packets.empty() && !random.one_in(4); packets.pop_front()) {
            CHECK(window.admit(packets.front()));
        }
        window.release();
        if (window.update_due()) {
            updates.push_back(window.update());
        }
    };
    for (int step = 0; step < 50'000; ++step) {
        if (credit.left() == 0 && packets.empty()) {
            receive();
            CHECK(!updates.empty());
        }
        if (!updates.empty() && random.one_in(3)) {
            CHECK(credit.raise(updates.front()));
            updates.pop_front();
        }
        if (credit.left() != 0) {
            credit.use(packets.emplace_back(random.one_in(50) ? credit.left() : 1));
        }
        if (random.one_in(3)) {
            receive();
        }
        if (random.one_in(100)) {
            window.size() < 64 ? window.grow(window.size()) : window.shrink_towards(2);
        }
        CHECK_LE(packets.size() + credit.left(), window.size());
        CHECK_LE(updates.size(), 1);
    }
    CHECK(!window.admit(1000) && !credit.raise(1U << 31U));
}

TEST_RC(a_streamed_word_costs_one_request_and_little_else) {
    constexpr std::size_t count = 2048;
    Linked pair;
    const weft_link_stats_t before = stats_of(pair.dialer);
    stream(pair.dialer, pair.acceptor, count, 8);
    const weft_link_stats_t sender = stats_of(pair.dialer);
    CHECK_EQ(sender.work_requests - before.work_requests, count);
    CHECK_LE(sender.send_completions, count / 32);
    CHECK_LE(stats_of(pair.acceptor).work_requests, count / 32);
    CHECK(sender.queue_pair != 0 && sender.queue_pair != stats_of(pair.acceptor).queue_pair);
}

TEST_RC(every_kind_of_work_is_done_while_the_peer_does_not_poll) {
    for (const Overrides &settings : {Overrides(), smallest}) {
        Linked pair(settings);
        LinkEnd &end = pair.dialer;
        pair.right.paused = true;
        CHECK_EQ(end.link->peer_domain, pair.acceptor.link->domain->id);
        for (const std::size_t length : {1, 100, 4096, WEFT_WORK_MAX_LENGTH}) {
            for (const bool copied : {false, length <= end.link->max_payload}) {
                Area far(pair.acceptor, Buffer(length));
                Area near(end, pattern(length, 1));
                weft_work_t work = far.work(WEFT_WORK_WRITE, &near);
                work.registration = copied ? nullptr : work.registration;
                perform(end, work);
                perform(end, far.work(WEFT_WORK_FLUSH));
                CHECK(has_pattern(far.bytes, 1));
                fill_pattern(far.bytes, 2);
                work.opcode = WEFT_WORK_READ;
                perform(end, work);
                CHECK(has_pattern(near.bytes, 2));
            }
        }

        const bool atomics = offers(end, WEFT_WORK_ADD);
        CHECK(atomics || device() != "rxe0");
        Area word(pair.acceptor, Buffer(8), atomics ? std::uint64_t{WEFT_ACCESS_ATOMIC} : 0);
        perform(end, with_operand(word.work(WEFT_WORK_STORE), 40));
        CHECK_EQ(perform(end, word.work(WEFT_WORK_FETCH)), 40);
        if (atomics) {
            CHECK_EQ(perform(end, with_operand(word.work(WEFT_WORK_ADD), 2)), 40);
            CHECK_EQ(perform(end, with_operand(word.work(WEFT_WORK_COMPARE_SWAP), 7, 41)), 42);
            CHECK_EQ(perform(end, with_operand(word.work(WEFT_WORK_COMPARE_SWAP), 7, 42)), 42);
            CHECK_EQ(word.word(), 7);
        }
    }
}

TEST_RC(zero_copy_frames_keep_their_place_among_copied_ones) {
    for (const Overrides &settings : {Overrides(), smallest}) {
        Linked pair(settings);
        const Frame big = make_frame(0, pair.dialer.link->max_payload);
        Area source(pair.dialer, big.payload);
        weft_work_t work = source.work(WEFT_WORK_SEND, &source);
        work.header = big.header.data();
        work.header_length = big.header.size();
        for (std::size_t i = 0; i < 100; ++i) {
            post(pair.dialer, work);
            pair.dialer.send(make_frame(i, i));
        }
        for (std::size_t i = 0; i < 100; ++i) {
            pair.acceptor.expect(big);
            pair.acceptor.expect(make_frame(i, i));
        }
        poll_until([&] { return pair.dialer.done.size() == 100; });
    }
}

TEST_RC(a_flush_gets_through_behind_any_number_of_unsignalled_frames) {
    Linked pair(Overrides{{"SEND_DEPTH", "16"}});
    const Area far(pair.acceptor, Buffer(8));
    for (std::size_t frames = 0; frames < 40; ++frames) {
        stream(pair.dialer, pair.acceptor, frames, 8);
        perform(pair.dialer, far.work(WEFT_WORK_FLUSH));
    }
}

TEST_RC(two_ends_that_fetch_and_store_at_once_both_finish_in_order) {
    constexpr std::uint64_t rounds = 200;
    Linked pair(Overrides{{"READS", "4"}});
    const Area left(pair.dialer, Buffer(8));
    const Area right(pair.acceptor, Buffer(8));
    for (std::uint64_t i = 0; i < rounds; ++i) {
        for (const weft_work_opcode_t opcode : {WEFT_WORK_FETCH, WEFT_WORK_STORE}) {
            post(pair.dialer, with_operand(right.work(opcode), i + 1));
            post(pair.acceptor, with_operand(left.work(opcode), i + 1));
        }
    }
    for (const LinkEnd *end : {&pair.dialer, &pair.acceptor}) {
        poll_until([&] { return end->done.size() == 2 * rounds; });
        for (std::uint64_t i = 0; i < rounds; ++i) {
            CHECK_EQ(end->done[2 * i], i);
        }
    }
}

TEST_RC(a_refused_key_takes_down_its_link_and_no_other) {
    Linked pair;
    for (const weft_work_opcode_t opcode : {WEFT_WORK_WRITE, WEFT_WORK_READ, WEFT_WORK_FLUSH}) {
        LinkEnd &offender = pair.left.dial(pair.right.address());
        LinkEnd &target = pair.right.accept();
        const Area far(target, pattern(64, 1));
        Area near(offender, pattern(65, 2));
        post(offender, far.work(opcode, &near));
        offender.expect_down(WEFT_ERR_ACCESS);
        target.expect_down(WEFT_ERR_PEER_LOST);
        CHECK(offender.done.empty() && has_pattern(far.bytes, 1));
        stream(pair.dialer, pair.acceptor, 10, 100);
    }
}

TEST_RC(nothing_lands_after_either_end_severs) {
    for (const char *background : {"off", "on"}) {
        for (const bool at_target : {false, true}) {
            Linked pair(Overrides{{"BACKGROUND_DESTROY", background}});
            Area near(pair.dialer, pattern(MiB, 1));
            Area far(pair.acceptor, Buffer(MiB));
            for (int i = 0; i < 8; ++i) {
                post(pair.dialer, far.work(at_target ? WEFT_WORK_WRITE : WEFT_WORK_READ, &near));
            }
            const LinkEnd &end = at_target ? pair.acceptor : pair.dialer;
            Buffer &written = at_target ? far.bytes : near.bytes;
            end.plugin->sever(end.link);
            fill_pattern(written, 3);
            poll_until([&] { return pair.dialer.down && pair.acceptor.down; });
            CHECK(has_pattern(written, 3));
        }
    }
}

TEST_RC(a_callback_may_drain_and_hears_of_the_work_afterwards) {
    Linked pair(Overrides{{"DRAIN_TIMEOUT", "20s"}});
    Area near(pair.dialer, Buffer(256 * KiB));
    const Area far(pair.acceptor, pattern(256 * KiB, 1));
    std::size_t frames = 0;
    pair.dialer.on_frame = [&](const Frame &frame) {
        CHECK(frame.header == make_frame(frames++, 8).header);
        const std::size_t reported = pair.dialer.done.size();
        std::ranges::fill(near.bytes, 0);
        CHECK(try_post(pair.dialer, far.work(WEFT_WORK_READ, &near)));
        pair.dialer.plugin->drain(pair.dialer.link);
        CHECK(has_pattern(near.bytes, 1) && pair.dialer.done.size() == reported);
    };
    for (std::size_t i = 0; i < 5; ++i) {
        pair.acceptor.send(make_frame(i, 8));
    }
    poll_until([&] { return pair.dialer.done.size() == 5; });
}

TEST_RC(links_that_die_with_full_queues_cost_their_neighbour_nothing) {
    Linked pair(Overrides{{"RNR_RETRIES", "0"}, {"WINDOW", "16"}, {"SEND_DEPTH", "16"}});
    std::size_t sent = 0;
    std::size_t received = 0;
    pair.acceptor.on_frame = [&](const Frame &frame) {
        CHECK(frame.header == make_frame(received++, 8).header);
    };
    for (int round = 0; round < 60; ++round) {
        LinkEnd &near = pair.left.dial(pair.right.address());
        LinkEnd &far = pair.right.accept();
        near.fill(8000);
        far.fill(8000);
        while (pair.dialer.try_send(make_frame(sent, 8)) == WEFT_OK) {
            ++sent;
        }
        LinkEnd &victim = round % 2 == 0 ? near : far;
        if (round % 3 != 0) {
            victim.plugin->sever(victim.link);
        }
        victim.retire();
        poll_until([&] { return (near.down || far.down) && received == sent; });
        near.retire();
        far.retire();
    }
    CHECK(!pair.dialer.down && !pair.acceptor.down && sent >= 60);
}

TEST_RC(a_busy_link_gets_the_buffers_of_one_that_has_gone_idle) {
    Linked pair(no_second_chance);
    LinkEnd &late = pair.left.dial(pair.right.address());
    LinkEnd &late_far = pair.right.accept();
    CHECK_EQ(window_of(pair.dialer, pair.right, pair.acceptor), 32);
    CHECK_EQ(window_of(late, pair.right, late_far), 4);
    const auto deadline = Clock::now() + longest_wait();
    while (window_of(late, pair.right, late_far) < 28) {
        CHECK(Clock::now() < deadline);
    }
    CHECK_LE(window_of(pair.dialer, pair.right, pair.acceptor), 8);
    stream(pair.dialer, pair.acceptor, 200, 1000);
}

TEST_RC(pools_that_cannot_grow_slow_a_link_and_lose_nothing) {
    Child child([](const Channel &) {
        // Before any device is opened, as a device refuses a caller whose credentials have changed.
        __user_cap_header_struct self{_LINUX_CAPABILITY_VERSION_3, 0};
        const std::array<__user_cap_data_struct, 2> powerless{};
        CHECK_EQ(syscall(SYS_capset, &self, powerless.data()), 0);
        FakeHost left(Overrides{{"RNR_RETRIES", "0"}});
        FakeHost right(Overrides{{"RNR_RETRIES", "0"}});
        for (int i = 0; i < 8; ++i) {
            left.dial(right.address());
            right.accept();
        }
        const rlimit none{0, 0};
        CHECK_EQ(setrlimit(RLIMIT_MEMLOCK, &none), 0);
        stream(left.ends.back(), right.ends.back(), 100, 1000);
        stream(left.ends.front(), right.ends.front(), 100, 1000);
        CHECK_EQ(right.log_lines.size(), 1);
        CHECK_CONTAINS(right.log_lines[0], "ulimit -l");
    });
    child.join();
}

TEST_RC(a_full_link_to_a_peer_that_does_not_poll_is_not_lost) {
    Linked pair;
    pair.right.paused = true;
    const std::size_t count = pair.dialer.fill(8000);
    pair.left.plugin.watch(pair.dialer.link, 1'000'000'000);
    const std::uint64_t before = stats_of(pair.dialer).work_requests;
    doze(longest_wait(),
         [&] { return pair.dialer.down || stats_of(pair.dialer).work_requests >= before + 6; });
    CHECK(!pair.dialer.down && stats_of(pair.dialer).work_requests >= before + 6);
    pair.right.paused = false;
    for (std::size_t i = 0; i < count; ++i) {
        pair.acceptor.expect(make_frame(i, 8000));
    }
}

TEST_RC(a_port_refuses_a_request_for_its_predecessor) {
    FakeHost server;
    FakeHost client;
    Buffer stale = server.address();
    stale[8] ^= 1; // In the port's id.
    CHECK_OK(client.try_dial(stale));
    client.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
    CHECK(server.ends.empty());
}

TEST_RC(a_dial_that_is_given_up_unanswered_leaves_no_link) {
    FakeHost server;
    server.paused = true;
    {
        FakeHost quitter;
        CHECK_OK(quitter.try_dial(server.address()));
        poll_until([&] { return server.readable(); });
    }
    server.paused = false;
    FakeHost client;
    LinkEnd &near = client.dial(server.address());
    stream(near, server.accept(), 1, 8);
    CHECK_EQ(server.ends.size(), 1);
}

TEST_RC(silence_ends_a_drain_a_watch_and_a_close) {
    Cabled pair;
    LinkEnd &watched = pair.left.dial(pair.right.address());
    LinkEnd &closed = pair.left.dial(pair.right.address());
    Area near(pair.dialer, Buffer(4096));
    const Area far(pair.acceptor, pattern(4096, 1));
    Cabled::rail("0 netem loss 100%");

    post(pair.dialer, far.work(WEFT_WORK_READ, &near));
    pair.left.plugin.drain(pair.dialer.link);
    pair.dialer.expect_down(WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(pair.dialer.reason, "WEFT_RC_DRAIN_TIMEOUT");

    pair.left.plugin.watch(watched.link, 500'000'000);
    pair.left.sleep_until([&] { return watched.down.has_value(); });
    CHECK_EQ(*watched.down, WEFT_ERR_TIMED_OUT);
    closed.send(make_frame(0, 8));
}

TEST_RC(a_port_that_goes_down_says_so_and_is_used_again_when_it_is_back) {
    Cabled pair;
    Cabled::rail("0 down");
    pair.dialer.expect_down(WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(pair.dialer.reason, "the port went down");
    CHECK_EQ(pair.left.try_dial(pair.right.address()), WEFT_ERR_UNREACHABLE);
    Cabled::rail("0 up");
    poll_until([&] { return pair.left.try_dial(pair.right.address()) == WEFT_OK; });
    LinkEnd &again = pair.left.await_up();
    stream(again, pair.right.accept(), 10, 100);
}

TEST_RC(ports_with_different_mtus_use_the_smaller) {
    const Place near = Cabled::on("rxe0:1");
    const auto set_mtu = [](const std::string &bytes) {
        CHECK_EQ(std::system(("ip link set rail0b mtu " + bytes).c_str()), 0);
    };
    set_mtu("1500");
    guarded([&] {
        FakeHost left({}, near);
        FakeHost right({}, Cabled::on("rxe1:1"));
        LinkEnd &dialer = left.dial(right.address());
        LinkEnd &acceptor = right.accept();
        stream(dialer, acceptor, 4, 8000);
        stream(acceptor, dialer, 4, 8000);
    });
    set_mtu("4200");
}

TEST_RC(a_removed_device_is_let_go_and_used_again_when_it_is_back) {
    Cabled pair;
    pair.dialer.fill(8000);
    // The deletion waits for this process to close the device.
    CHECK_EQ(std::system("(rdma link delete rxe1 && rdma link add rxe1 type rxe netdev rail0b) &"),
             0);
    pair.acceptor.expect_down(WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(pair.acceptor.reason, "removed");
    pair.acceptor.retire();
    poll_until([&] { return pair.right.try_dial(pair.left.address()) == WEFT_OK; });
    LinkEnd &again = pair.right.await_up();
    stream(again, pair.left.accept(), 10, 100);
    LinkEnd &back = pair.left.dial(pair.right.address());
    stream(back, pair.right.accept(), 10, 100);
}

} // namespace weft::test
