// SPDX-License-Identifier: BSD-3-Clause
// Has the kernel ask this process about each call of one number, wherever it is made from.
#include "harness/harness.hpp"
#include "injection/fault.hpp"

#include <atomic>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace weft::test {

#ifdef SECCOMP_USER_NOTIF_FLAG_CONTINUE
namespace {

/// The descriptor on which the questions come, or -1.
int ask_about(unsigned number) {
    std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, number},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_USER_NOTIF},
                                      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
    const sock_fprog program{steps.size(), steps.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return static_cast<int>(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
}

/// Leaving an epoll set needs nothing, and a sanitizer dies without the memory that it maps.
bool can_fail(const seccomp_data &call) {
    return !(call.nr == SYS_epoll_ctl && call.args[1] == EPOLL_CTL_DEL) &&
           !(sanitized && call.nr == SYS_mmap && (call.args[3] & MAP_SHARED) == 0);
}

void answer(int questions, int error) {
    seccomp_notif question{};
    if (ioctl(questions, SECCOMP_IOCTL_NOTIF_RECV, &question) == 0) {
        const bool fails = can_fail(question.data) && Fault::strikes(Fault::Kind::system_call);
        seccomp_notif_resp reply{question.id, 0, fails ? -error : 0,
                                 fails ? 0U : unsigned{SECCOMP_USER_NOTIF_FLAG_CONTINUE}};
        ioctl(questions, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
}

} // namespace

void with_failing_system_call(unsigned number, int error, const std::function<void()> &body) {
    constexpr int not_yet = -2;
    std::atomic<int> questions{not_yet};
    std::atomic<bool> ended{false};
    const auto filtered = [&] {
        questions = ask_about(number);
        if (questions >= 0) {
            guarded(body);
        }
    };
    // A thread makes system calls until it is gone, so another one waits for that.
    std::thread thread([&] {
        std::thread(filtered).join();
        ended = true;
    });
    while (!ended) {
        if (pollfd entry{questions, POLLIN, 0}; poll(&entry, 1, 1) > 0 && entry.revents == POLLIN) {
            answer(entry.fd, error);
        }
    }
    thread.join();
    ::close(questions);
    if (questions < 0) {
        skip("this system has no seccomp notifications");
    }
    throw_deferred_failure();
}
#else
void with_failing_system_call(unsigned, int, const std::function<void()> &) {
    skip("these kernel headers have no seccomp notifications");
}
#endif

} // namespace weft::test
