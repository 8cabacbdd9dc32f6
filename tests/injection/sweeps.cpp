// SPDX-License-Identifier: BSD-3-Clause
// Each allocation, system call and verbs call fails in turn: an error, no leak, no hang.
#include "harness/harness.hpp"
#include "injection/fault.hpp"
#include "injection/stories.hpp"

#include <sys/syscall.h>

namespace weft::test {
namespace {

struct SystemCall {
    const char *name;
    unsigned number;
    int error; ///< One that its manual page allows whatever the arguments are.
};

#define CALL(name, error)                                                                          \
    { #name, SYS_##name, error }
// Those that only give something up, or cannot fail, are left out.
constexpr SystemCall system_calls[] = {
    CALL(accept4, EMFILE),
    CALL(bind, ENOMEM),
    CALL(connect, ENETUNREACH),
    CALL(epoll_create1, EMFILE),
    CALL(epoll_ctl, ENOSPC),
    CALL(eventfd2, EMFILE),
    CALL(fallocate, ENOSPC),
    CALL(fcntl, EINVAL),
    CALL(ftruncate, EFBIG),
    CALL(getdents64, EIO),
    CALL(getpeername, ENOTCONN),
    CALL(getrandom, ENOSYS),
    CALL(getsockname, ENOBUFS),
    CALL(getsockopt, ENOMEM),
    CALL(ioctl, ENOMEM),
    CALL(listen, EADDRINUSE),
    CALL(madvise, ENOMEM),
    CALL(membarrier, EPERM),
    CALL(memfd_create, EMFILE),
    CALL(mmap, ENOMEM),
    CALL(newfstatat, ENOMEM),
    CALL(openat, EMFILE),
    CALL(ppoll, EINTR),
    CALL(process_vm_readv, ENOMEM),
    CALL(read, EIO),
    CALL(readlinkat, ENOMEM),
    CALL(recvfrom, ENOMEM),
    CALL(recvmsg, ENOMEM),
    CALL(sendmsg, ENOBUFS),
    CALL(sendto, ENOBUFS),
    CALL(setsockopt, ENOMEM),
    CALL(socket, EMFILE),
    CALL(timerfd_create, EMFILE),
#ifdef SYS_epoll_wait
    CALL(epoll_wait, EINTR),
    CALL(readlink, ENOMEM),
#endif
};

void expect_failures(std::size_t count, std::size_t least) {
    std::printf("%zu calls failed\n", count);
    CHECK(count >= least);
}

void sweep_allocations(Story story, std::size_t stride) {
    const Node loaded; // So that the plugins are not loaded anew each time.
    for (const Shortage shortage : {Shortage::passing, Shortage::lasting}) {
        expect_failures(sweep(story, {Fault::Kind::allocation, shortage, stride}), 5);
    }
}

void sweep_system_calls(Story story) {
    if (emulated()) {
        skip("an emulator takes too long, or has no seccomp");
    }
    const Node loaded;
    std::size_t count = 0;
    for (const SystemCall &call : system_calls) {
        with_failing_system_call(call.number, call.error, [&] {
            const Note note(call.name);
            count += sweep(story, {Fault::Kind::system_call});
        });
    }
    expect_failures(count, 5);
}

TEST_ONCE(each_allocation_of_a_context_fails_in_turn) {
#if __GNUC__ < 12 && !defined(__clang__)
    skip("GCC 11 leaks an aggregate's earlier members if a later one throws");
#endif
    sweep_allocations(start_up, sample_or_full(23, 1));
}

TEST_ONCE(each_system_call_of_a_context_fails_in_turn) {
    sweep_system_calls(start_up);
}

TEST_ON("shm,tcp,rdma", each_allocation_fails_in_turn) {
    const std::size_t stride = emulated() ? 7 : 1;
    sweep_allocations(talk_by_address, stride);
    sweep_allocations(talk_by_listener, stride);
}

TEST_ON("shm,tcp", each_system_call_fails_in_turn) {
    sweep_system_calls(talk_by_address);
    sweep_system_calls(talk_by_listener);
}

TEST_ON("rdma", each_verbs_call_fails_in_turn) {
    // Without a context that lasts, each telling opens the device anew.
    for (const Story story : {start_up, talk_by_address, talk_by_listener}) {
        expect_failures(sweep(story, {Fault::Kind::verb}), 2);
    }
}

} // namespace
} // namespace weft::test
