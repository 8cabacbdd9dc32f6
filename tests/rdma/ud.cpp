// SPDX-License-Identifier: BSD-3-Clause
// What ud's queue pair and service thread do on the guest's devices, above all while nobody polls.
#include "rdma/guest.hpp"
#include "rdma/work.hpp"

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <unistd.h>
#include <utility>

namespace weft::test {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds keepalive = 1s;

/// Runs one command now, and another when it is mended or destroyed.
class Fault {
public:
    Fault(const std::string &make, std::string mend) : mend_(std::move(mend)) {
        in_guest_shell(make);
    }
    ~Fault() {
        guarded([this] { mend(); });
    }

    void mend() { in_guest_shell(std::exchange(mend_, ":")); }

private:
    std::string mend_;
};

Place on(const char *device) {
    require_guest();
    return {std::vector{device}};
}

/// A link through the switch of rail 0.
struct Across {
    void watch() const {
        for (const LinkEnd *end : {&dialer, &acceptor}) {
            left.plugin.watch(end->link, keepalive.count());
        }
    }

    FakeHost left{{}, on("rxe0:1")};
    FakeHost right{{}, on("rxe1:1")};
    LinkEnd &dialer = left.dial(right.address());
    LinkEnd &acceptor = right.accept();
};

/// Dials until the path works again.
LinkEnd &redial(FakeHost &from, const FakeHost &to) {
    LinkEnd *end = nullptr;
    poll_until([&] {
        if ((end == nullptr || end->down) && from.try_dial(to.address()) == WEFT_OK) {
            end = &from.ends.back();
        }
        return end != nullptr && end->up && !end->down;
    });
    return *end;
}

TEST_ON("ud", one_queue_pair_serves_every_peer) {
    Linked pair;
    FakeHost third;
    const std::uint64_t number = stats_of(pair.dialer).queue_pair;
    CHECK(number != 0 && number != stats_of(pair.acceptor).queue_pair);
    CHECK_EQ(stats_of(pair.left.dial(third.address())).queue_pair, number);
    third.dial(pair.left.address());
    CHECK_EQ(stats_of(pair.left.accept()).queue_pair, number);
}

TEST_ON("ud", links_to_one_remote_port_share_their_names) {
    Across pair;
    FakeHost third({}, on("rxe1:1"));
    const LinkEnd &other = pair.left.dial(third.address());
    CHECK(other.link->remote == pair.dialer.link->remote);
    CHECK_CONTAINS(other.link->remote, "192.0.2.2");
    CHECK_CONTAINS(other.link->device, "rxe0:1");
}

std::size_t pinned_kib() {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmPin:") {
    }
    std::size_t kib = 0;
    CHECK(static_cast<bool>(status >> kib));
    return kib;
}

TEST_ON("ud", a_port_pins_its_buffers_only_from_its_first_link_on) {
    const std::size_t before = pinned_kib();
    FakeHost left({}, on("rxe0:1"));
    FakeHost right({}, on("rxe1:1"));
    CHECK(pinned_kib() - before < 2 * 160);
    const std::size_t unused = pinned_kib();
    left.dial(right.address());
    right.accept();
    CHECK(pinned_kib() - unused > 2 * 600);
}

TEST_ON("ud", lost_frames_are_sent_again_while_neither_side_polls) {
    Across pair;
    Fault cut("rail 0 netem loss 100%", "rail 0 clear");
    const std::size_t count = pair.dialer.fill(5000);
    cut.mend();
    pair.left.paused = true;
    CHECK(count != 0);
    while (stats_of(pair.acceptor).receive_completions < 2 * count) {
        std::this_thread::yield();
    }
    for (std::size_t i = 0; i < count; ++i) {
        pair.acceptor.expect(make_frame(i, 5000));
    }
    CHECK(stats_of(pair.dialer).retransmissions != 0);
}

TEST_ON("ud", a_long_callback_is_not_taken_for_death) {
    Across pair;
    pair.watch();
    bool called = false;
    pair.acceptor.on_frame = [&](const Frame &) {
        std::this_thread::sleep_for(keepalive * 3 / 2);
        called = true;
        CHECK_OK(pair.acceptor.try_send(make_frame(2, 8)));
    };
    pair.dialer.send(make_frame(1, 8));
    pair.dialer.expect(make_frame(2, 8));
    CHECK(called && !pair.dialer.down && !pair.acceptor.down);
}

TEST_ON("ud", silence_wakes_a_sleeper_and_probes_do_not) {
    Across pair;
    pair.watch();
    pair.left.arm();
    CHECK(!pair.left.readable(600));
    const Fault cut("rail 0 netem loss 100%", "rail 0 clear");
    pair.left.sleep_until([&] { return pair.dialer.down.has_value(); });
    pair.dialer.expect_down(WEFT_ERR_TIMED_OUT);
}

TEST_ON("ud", the_service_thread_takes_no_signal) {
    const FakeHost host;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR2);
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, &one, nullptr), 0);
    CHECK_EQ(kill(getpid(), SIGUSR2), 0); // Fatal on any thread that does not block it.
    CHECK_EQ(sigwaitinfo(&one, nullptr), SIGUSR2);
    CHECK_EQ(pthread_sigmask(SIG_UNBLOCK, &one, nullptr), 0);
}

TEST_ON("ud", a_device_error_on_one_send_costs_no_link) {
    Across pair;
    LinkEnd &own = pair.left.dial(pair.left.address());
    LinkEnd &own_far = pair.left.accept();
    // Soft-RoCE fails a send that has no route, and with it the queue pair.
    const std::string rule = " pref 5 to 192.0.2.2 unreachable";
    Fault unrouted("ip rule add" + rule, "ip rule del" + rule);
    pair.dialer.send(make_frame(1, 100));
    for (std::size_t i = 0; i < 200; ++i) {
        own.send(make_frame(i, 3000));
        own_far.expect(make_frame(i, 3000));
    }
    CHECK(pair.acceptor.frames.empty());
    unrouted.mend();
    pair.acceptor.expect(make_frame(1, 100));
}

TEST_ON("ud", a_caller_that_the_device_cannot_answer_holds_up_no_other_link) {
    FakeHost server({}, on("rxe0:1"));
    FakeHost caller({{"ANSWER_TIMEOUT", "1500ms"}}, on("rxe1:1"));
    FakeHost neighbour({}, on("rxe0:1"));
    const LinkEnd &bystander = neighbour.dial(server.address());
    server.plugin.watch(bystander.link, keepalive.count() * 3 / 4); // Less than one lookup takes.
    // The caller's packets arrive, but its host does not answer ARP.
    const Fault mute("echo 8 >/proc/sys/net/ipv4/conf/rail0b/arp_ignore && "
                     "ip neighbour replace 192.0.2.1 dev rail0b lladdr "
                     "$(cat /sys/class/net/rail0a/address) && ip neighbour flush dev rail0a",
                     "echo 1 >/proc/sys/net/ipv4/conf/rail0b/arp_ignore && "
                     "ip neighbour flush nud all to 192.0.2.0/24");
    CHECK_OK(caller.try_dial(server.address()));
    caller.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
    poll_until([&] { return !server.log_lines.empty(); });
    CHECK_CONTAINS(server.log_lines[0], "next hop");
    CHECK(!bystander.down);
}

TEST_ON("ud", a_device_port_that_goes_down_ends_its_links_and_serves_again) {
    Across pair;
    Fault unplugged("rail 0 down", "rail 0 up");
    pair.left.sleep_until([&] { return pair.dialer.down.has_value(); });
    CHECK_CONTAINS(pair.dialer.reason, "port went down");
    CHECK_EQ(pair.left.try_dial(pair.right.address()), WEFT_ERR_UNREACHABLE);
    unplugged.mend();
    redial(pair.right, pair.left).send(make_frame(1, 100));
    pair.left.accept().expect(make_frame(1, 100));
}

TEST_ON("ud", a_device_is_let_go_while_nobody_polls_and_its_successor_dials) {
    Across pair;
    Fault removed("timeout 20 rdma link delete rxe0", "rail reset");
    pair.dialer.expect_down(WEFT_ERR_TIMED_OUT);
    CHECK_CONTAINS(pair.dialer.reason, "removed");
    CHECK_EQ(pair.left.try_dial(pair.right.address()), WEFT_ERR_UNREACHABLE);
    removed.mend();
    redial(pair.left, pair.right).send(make_frame(1, 100));
    pair.right.accept().expect(make_frame(1, 100));
}

} // namespace
} // namespace weft::test
