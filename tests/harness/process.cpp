// SPDX-License-Identifier: BSD-3-Clause
// Forks, signals and reaps children, and reads this process's resource counts.
#include "harness/process.hpp"

#include "harness/node.hpp"

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <dirent.h>
#include <filesystem>
#include <fstream>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace weft::test {
namespace {

bool another_thread_runs() {
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string line;
        std::getline(std::ifstream(task.path() / "stat"), line);
        const std::size_t name_end = line.rfind(") ");
        if (task.path().filename() != std::to_string(syscall(SYS_gettid)) &&
            name_end != line.npos && line[name_end + 2] != 'S') {
            return true;
        }
    }
    return false;
}

/// GCC 12's sanitizers fork without their allocator's locks, so a child hangs on one that another
/// thread held. A thread that has just started takes many. One that never sleeps is given up on.
void let_threads_fall_asleep() {
    if (__sanitizer_get_current_allocated_bytes == nullptr) {
        return;
    }
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (another_thread_runs() && std::chrono::steady_clock::now() < deadline) {
        sched_yield();
    }
}

int run_child(const std::function<void(const Channel &)> &body, const Channel &parent) {
    try {
        forget_nodes();
        body(parent);
        throw_deferred_failure();
        return EXIT_SUCCESS;
    } catch (const std::exception &failure) {
        (void)std::fprintf(stderr, "in child %d: %s\n", getpid(), failure.what());
        return dynamic_cast<const Skip *>(&failure) != nullptr ? exit_skipped : EXIT_FAILURE;
    }
}

} // namespace

Channel::~Channel() {
    ::close(fd_);
}

// A note travels with one more byte, so that an empty one differs from the end of the line.
void Channel::write(const Buffer &note) const {
    Buffer packet = note;
    packet.push_back(0);
    CHECK_EQ(::send(fd_, packet.data(), packet.size(), MSG_NOSIGNAL), packet.size());
}

Buffer Channel::read(Where where) const {
    progress_until([&] { return readable(); }, where);
    const ssize_t length = recv(fd_, nullptr, 0, MSG_PEEK | MSG_TRUNC);
    check(length > 0, "the other process wrote before it ended", where);
    Buffer packet(static_cast<std::size_t>(length));
    CHECK_EQ(recv(fd_, packet.data(), packet.size(), 0), length);
    packet.pop_back();
    return packet;
}

bool Channel::readable() const {
    pollfd entry{fd_, POLLIN, 0};
    return poll(&entry, 1, 0) > 0;
}

Buffer Channel::exchange(const Buffer &mine, Where where) const {
    write(mine);
    return read(where);
}

Child::Child(const std::function<void(const Channel &)> &body) {
    std::array<int, 2> ends{};
    CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
    fd_ = ends[0];
    const Channel parent(ends[1]);
    (void)std::fflush(nullptr);
    let_threads_fall_asleep();
    pid_ = fork();
    CHECK(pid_ >= 0);
    if (pid_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::close(fd_);
        _exit(run_child(body, parent));
    }
}

void Child::kill() {
    if (!reaped_) {
        ::kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
        reaped_ = true;
    }
}

void Child::stop() const {
    siginfo_t info{};
    CHECK(!reaped_ && ::kill(pid_, SIGSTOP) == 0);
    CHECK_EQ(waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT), 0);
    CHECK(info.si_code == CLD_STOPPED);
}

void Child::resume() const {
    CHECK(!reaped_ && ::kill(pid_, SIGCONT) == 0);
}

void Child::join(Where where) {
    int status = 0;
    progress_until([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }, where);
    reaped_ = true;
    if (WIFSIGNALED(status)) {
        fail("the child died of signal " + show(WTERMSIG(status)), where);
    }
    if (WEXITSTATUS(status) == exit_skipped) {
        skip("the child skipped");
    }
    check_equal(WEXITSTATUS(status), EXIT_SUCCESS, "the child's exit status", where);
}

void sleep_forever() {
    for (;;) {
        pause();
    }
}

std::size_t open_descriptors() {
    const std::unique_ptr<DIR, int (*)(DIR *)> folder(opendir("/proc/self/fd"), closedir);
    CHECK(folder != nullptr);
    std::size_t count = 0;
    while (const dirent *entry = readdir(folder.get())) {
        count += entry->d_name[0] != '.' ? 1 : 0;
    }
    return count - 1; // Not the folder's own.
}

std::size_t shared_mappings() {
    std::ifstream maps("/proc/self/maps");
    std::size_t count = 0;
    for (std::string line; std::getline(maps, line);) {
        count += line[line.find(' ') + 4] == 's' ? 1 : 0; // "start-end rw-s ..."
    }
    return count;
}

std::size_t heap_bytes() {
    if (__sanitizer_get_current_allocated_bytes != nullptr) {
        return __sanitizer_get_current_allocated_bytes();
    }
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 info = mallinfo2();
#else
    const struct mallinfo info = mallinfo();
#endif
    return info.uordblks + info.hblkhd;
}

} // namespace weft::test
