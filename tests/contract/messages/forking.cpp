// SPDX-License-Identifier: BSD-3-Clause
// fork() in the middle of traffic.
#include "contract/messages/common.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace weft::test {
namespace {

/// Forks a child that runs `body` while messages of every protocol are under way in both
/// directions.
void fork_in_mid_traffic(const std::function<void(Pair &)> &body) {
    constexpr std::size_t count = 30;
    Pair pair;
    const auto from_a = send_numbered(pair.ab, count, mixed_lengths);
    const auto from_b = send_numbered(pair.ba, count, mixed_lengths);
    progress();
    Child child([&](const Channel &) { body(pair); });
    receive_numbered(pair.b, pair.ba, count, mixed_lengths);
    child.join();
    receive_numbered(pair.a, pair.ab, count, mixed_lengths);
    wait_all(from_a);
    wait_all(from_b);
    check_delivery(pair.a.connect(pair.b), pair.b, large);
    CHECK_EQ(pair.ab.ending.calls + pair.ba.ending.calls, 0);
}

TEST(a_child_exits) {
    fork_in_mid_traffic([](Pair &) {});
}

TEST(a_child_execs) {
    fork_in_mid_traffic([](Pair &) {
        execl("/bin/sh", "sh", "-c", ":", nullptr);
        fail("cannot run /bin/sh");
    });
}

TEST(a_child_destroys_what_it_inherited) {
    fork_in_mid_traffic([](Pair &pair) {
        pair.ab.destroy();
        pair.a.destroy_worker();
        pair.b.destroy_context();
        pair.b.destroy_worker();
        pair.ba.destroy();
    });
}

TEST_ONCE(a_child_is_refused_the_cache_of_an_inherited_context) {
    fork_in_mid_traffic([](Pair &pair) {
        CHECK_EQ(weft_cache_flush(pair.a.context()), WEFT_ERR_INVALID);
        CHECK_CONTAINS(weft_last_error(), "parent process");
    });
}

TEST(a_child_opens_a_context_of_its_own) {
    fork_in_mid_traffic([](Pair &inherited) {
        Pair own;
        inherited.a.destroy_worker();
        check_delivery(own.ab, own.b, large);
    });
}

/// Leaves out /dev/null, which takes the place of rdma-core's descriptors in a child.
std::size_t live_descriptors() {
    struct stat null {};
    CHECK_EQ(stat("/dev/null", &null), 0);
    std::size_t count = open_descriptors();
    for (int fd = 0; on_rdma() && fd < 1024; ++fd) {
        struct stat each {};
        count -= fstat(fd, &each) == 0 && S_ISCHR(each.st_mode) && each.st_rdev == null.st_rdev;
    }
    return count;
}

TEST(a_child_keeps_no_descriptor_of_its_parent) {
    const std::size_t before = live_descriptors();
    Pair pair;
    check_delivery(pair.ab, pair.b, large);
    in_child([&] { CHECK_LE(live_descriptors(), before + 1); }); // With its channel.
}

TEST(a_death_is_noticed_although_a_child_of_the_dead_lives_on) {
    in_child([] {
        CHECK_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
        Node node;
        Remote peer(node, [](Node &, Endpoint &, const Channel &parent) {
            if (fork() == 0) {
                forget_nodes();
                parent.signal();
                parent.await(); // Ends when the test does, if not sooner.
                _exit(0);
            }
            sleep_forever();
        });
        peer.child.await();
        peer.child.kill();
        CHECK_EQ(peer.endpoint.wait_ended(), WEFT_ERR_PEER_LOST);
        CHECK_EQ(waitpid(-1, nullptr, WNOHANG), 0); // The orphan is still running.
        peer.child.signal();
        CHECK(wait(nullptr) > 0);
    });
}

} // namespace
} // namespace weft::test
