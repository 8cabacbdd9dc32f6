// SPDX-License-Identifier: BSD-3-Clause
// Makes system calls fail, as a container's profile or an older kernel would. It needs nothing
// else of the harness.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <span>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <vector>

namespace weft::test {

struct Refusal {
    /// The low 32 bits of the argument at `index`, counted from zero.
    struct Argument {
        unsigned index;
        std::uint32_t value;
    };

    unsigned call;
    int error = EPERM;
    std::vector<Argument> when{}; ///< All must match.
};

/// For this thread, and the threads and children that it starts. False if there are no filters.
[[nodiscard]] inline bool install_filter(std::span<sock_filter> steps) {
    const sock_fprog program{static_cast<unsigned short>(steps.size()), steps.data()};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

/// Installs a filter that lets every other call through.
[[nodiscard]] inline bool try_refuse(const std::vector<Refusal> &refusals) {
    std::vector<sock_filter> steps;
    for (const Refusal &refusal : refusals) {
        auto rest = static_cast<std::uint8_t>(2 * refusal.when.size() + 1);
        const auto require = [&](std::size_t offset, std::uint32_t value) {
            steps.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)});
            steps.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, rest, value});
            rest -= 2;
        };
        require(offsetof(seccomp_data, nr), refusal.call);
        for (const auto [index, value] : refusal.when) {
            require(offsetof(seccomp_data, args) + index * sizeof(std::uint64_t), value);
        }
        steps.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | refusal.error});
    }
    steps.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
    return install_filter(steps);
}

} // namespace weft::test
