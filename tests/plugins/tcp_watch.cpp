// SPDX-License-Identifier: BSD-3-Clause
// Keepalive: a silent loss is found in time, and a peer that merely makes no progress is left
// alone.
//
// These tests take real time, so each one watches many links at once.
#include "plugins/lab.hpp"

#include <linux/tcp.h>
#include <list>
#include <sys/syscall.h>

namespace {

/// How much of TCP_INFO the kernel seems to know.
socklen_t known_tcp_info = UINT32_MAX;

} // namespace

extern "C" int getsockopt(int socket, int level, int name, void *value, socklen_t *size) noexcept {
    if (level == IPPROTO_TCP && name == TCP_INFO) {
        *size = std::min(*size, known_tcp_info);
    }
    return static_cast<int>(syscall(SYS_getsockopt, socket, level, name, value, size));
}

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// One that needs fillers, and the shortest that leaves an idle link to the kernel.
constexpr std::array<milliseconds, 2> timeouts{500ms, 5s};

/// What a loaded machine may add before this process runs.
constexpr milliseconds lateness = 300ms;

void watch(LinkEnd &end, milliseconds timeout) {
    end.plugin->watch(end.link, std::chrono::nanoseconds(timeout).count());
}

/// Fills the link, unless it is full or down.
void top_up(LinkEnd &end) {
    if (!end.busy && !end.down) {
        end.fill(60 * KiB);
    }
}

void expect_up(const LinkEnd &end, Where where = Where()) {
    check(!end.down, end.reason.c_str(), where);
}

/// Checks that the link times out at most `bound` after `since`.
void expect_silence(const LinkEnd &end, Clock::time_point since, milliseconds bound,
                    Where where = Where()) {
    const Note note("milliseconds allowed", bound.count());
    doze(20s, [&] { return end.down.has_value(); });
    check(end.down == WEFT_ERR_TIMED_OUT, ("it timed out: " + end.reason).c_str(), where);
    check_at_most(std::max<long>((end.down_at - since) / 1ms, 0), (bound + lateness).count(),
                  "the delay", where);
}

struct Watched {
    LinkEnd &near;
    LinkEnd &far;
    milliseconds timeout;
};

/// `near` makes progress. Of its peers across a cable, `far` does too, and `absent` does not.
struct Network {
    Network() { absent.paused = true; }

    Watched link_to(FakeHost &peer, milliseconds timeout) {
        const bool paused = std::exchange(peer.paused, false);
        const Watched link{near.dial(peer.address()), peer.accept(), timeout};
        peer.paused = paused;
        watch(link.near, timeout);
        watch(link.far, timeout);
        return link;
    }

    [[nodiscard]] Place wire() const {
        a.cable("eth0", "192.0.2.1/24", b, "192.0.2.2/24");
        return a.with({"eth0"});
    }

    /// Returns a time at which nothing crossed any more.
    [[nodiscard]] Clock::time_point cut() const {
        a.drop();
        const Clock::time_point when = Clock::now();
        b.drop();
        return when;
    }

    Site a;
    Site b;
    FakeHost near{{}, wire()};
    FakeHost far{{}, b.with({"eth0"})};
    FakeHost absent{{}, b.with({"eth0"})};
};

} // namespace

// Before Linux 5.4 any link's window may be closed, so each gets the patience that this takes.
TEST_TCP(a_silent_loss_is_found_where_the_kernel_does_not_report_the_window) {
    in_lab([] {
        known_tcp_info = offsetof(tcp_info, tcpi_snd_wnd);
        Network network;
        const Watched idle = network.link_to(network.far, 500ms);
        const Clock::time_point cut = network.cut();
        expect_silence(idle.near, cut, 3600ms);
        CHECK(idle.near.down_at - cut > 2s);
    });
}

TEST_TCP(a_silent_loss_is_found_in_time_whatever_the_link_was_doing) {
    in_lab([] {
        Network network;
        std::list<Watched> idle;
        std::list<Watched> busy;
        std::list<Watched> full;
        for (const milliseconds timeout : timeouts) {
            idle.push_back(network.link_to(network.far, timeout));
            busy.push_back(network.link_to(network.far, timeout));
            full.push_back(network.link_to(network.absent, timeout));
        }
        const Watched late = network.link_to(network.far, 5s);
        const Watched unwatched = network.link_to(network.far, 500ms);
        for (LinkEnd *end : {&unwatched.near, &unwatched.far}) {
            end->plugin->watch(end->link, WEFT_FOREVER);
        }
        doze(1200ms, [&] {
            std::ranges::for_each(
                full, top_up, [](const Watched &link) -> auto & { return link.near; });
            return false;
        });
        std::ranges::for_each(network.near.ends, [](const LinkEnd &end) { expect_up(end); });

        const Clock::time_point cut = network.cut();
        for (const Watched &link : busy) {
            top_up(link.near);
        }
        doze(cut + 2500ms - Clock::now());
        late.near.send(make_frame(0, 8)); // This must not restart the clock.

        for (const Watched &link : idle) {
            expect_silence(link.near, cut, link.timeout);
            expect_silence(link.far, cut, link.timeout);
        }
        for (const Watched &link : busy) {
            expect_silence(link.near, cut, link.timeout);
        }
        for (const Watched &link : full) {
            expect_silence(link.near, cut, std::max(link.timeout, 3500ms + link.timeout / 5));
        }
        expect_silence(late.near, cut, late.timeout);
        CHECK_CONTAINS(idle.front().near.reason, "500 ms");
        CHECK_CONTAINS(idle.back().near.reason, "5 s");
        expect_up(unwatched.near);
    });
}

TEST_TCP(a_peer_that_makes_no_progress_is_never_declared_dead) {
    in_lab([] {
        Network network;
        const Child stopped([&](const Channel &parent) {
            const FakeHost host({}, network.b.with({"eth0"}));
            parent.write(host.address());
            sleep_forever(); // It does not even accept, so it never calls `watch`.
        });
        const Buffer address = stopped.read();
        stopped.stop();

        // This one stays away, with both windows closed, and then returns.
        FakeHost away({}, network.a.with({"eth0"}));
        std::vector<LinkEnd *> filled;
        for (const milliseconds timeout : {140ms, timeouts[0], timeouts[1]}) {
            network.link_to(network.absent, timeout);
            filled.push_back(&network.link_to(network.absent, timeout).near);
            filled.push_back(&network.near.dial(address));
            watch(*filled.back(), timeout);

            network.absent.paused = false;
            for (LinkEnd *end : {&away.dial(network.absent.address()), &network.absent.accept()}) {
                watch(*end, timeout);
                end->on_frame = [](const Frame &) {};
            }
            network.absent.paused = true;
        }
        away.paused = true;
        for (std::size_t i = 0; i < away.ends.size(); ++i) {
            top_up(away.ends[i]);
            top_up(network.absent.ends[3 * i + 2]);
        }

        // The kernel's own probes of a closed window are over 6 s apart after 6 s.
        doze(full_run() ? 120s : 14s, [&] {
            std::ranges::for_each(filled, [](LinkEnd *end) { top_up(*end); });
            return false;
        });
        away.paused = false;
        doze(1s);
        CHECK(std::ranges::all_of(filled, &LinkEnd::busy));
        network.absent.paused = false;
        doze(1s);
        for (const FakeHost *host : {&network.near, &away, &network.absent}) {
            std::ranges::for_each(host->ends, [](const LinkEnd &end) { expect_up(end); });
        }
    });
}

TEST_TCP(short_frames_that_overflow_an_absent_peer_are_no_loss) {
    in_lab([] {
        Network network;
        network.b.run("echo 4096 65536 65536 > /proc/sys/net/ipv4/tcp_rmem");
        FakeHost small({}, network.b.with({"eth0"}));
        small.paused = true;
        const Watched link = network.link_to(small, 140ms);
        // One to a packet, they use up the peer's memory faster than its window.
        for (std::uint64_t i = 0; i < 5000 && link.near.try_send(make_frame(i, 8)) != WEFT_ERR_BUSY;
             ++i) {
            network.near.poll();
        }
        doze(1500ms);
        expect_up(link.near);
    });
}

TEST_TCP(a_few_lost_packets_do_not_end_a_link) {
    in_lab([] {
        Network network;
        const std::array links{network.link_to(network.absent, 1s),
                               network.link_to(network.absent, 5s)};
        // Of what each link sends, two packets in every three are lost.
        for (const Watched &link : links) {
            const std::string_view from = link.far.link->remote;
            network.b.drop("tcp sport " + std::string(from.substr(from.find(':') + 1)) +
                           " numgen inc mod 3 != 2");
        }
        doze(links[1].timeout);
        network.b.heal();
        network.absent.paused = false;
        for (const Watched &link : links) {
            expect_up(link.near);
            exchange_frames(link.near, link.far);
        }
    });
}

TEST_TCP(a_loss_in_one_direction_ends_both_ends) {
    in_lab([] {
        Network network;
        const Watched link = network.link_to(network.far, 500ms);
        network.b.drop();
        const Clock::time_point cut = Clock::now();
        expect_silence(link.far, cut, link.timeout);
        doze(20s, [&] { return link.near.down.has_value(); });
        CHECK(link.near.down.has_value());
    });
}

TEST_TCP(loopback_is_watched_too) {
    in_lab([] {
        const Site site;
        Linked pair;
        watch(pair.dialer, 1h);
        watch(pair.dialer, 500ms);
        doze(1s);
        expect_up(pair.dialer);
        CHECK(pair.acceptor.frames.empty());
        site.drop();
        expect_silence(pair.dialer, Clock::now(), 500ms);
    });
}

TEST_TCP(an_idle_link_wakes_nobody) {
    Linked pair;
    watch(pair.dialer, 5s);
    watch(pair.acceptor, 5s);
    exchange_frames(pair.dialer, pair.acceptor);
    doze(1100ms); // The last frames are sampled until they are acknowledged.
    CHECK_EQ(doze(1500ms), 0);
}

} // namespace weft::test
