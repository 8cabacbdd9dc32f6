// SPDX-License-Identifier: BSD-3-Clause
// The answers that Linux 4.18 gives to what came after it.
#pragma once

#include "harness/seccomp.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>

namespace weft::test {

constexpr std::uint32_t populate_read = 22;
constexpr std::uint32_t populate_write = 23;
constexpr std::uint32_t procmap_query = _IOC(_IOC_READ | _IOC_WRITE, 'f', 17, 104);

inline std::vector<Refusal> after_linux_4_18() {
    // From Linux 5.1 on, a new call has the same number on every architecture.
    constexpr unsigned first_new_call = 424;
    constexpr std::uint32_t first_new_advice = 20;
    constexpr std::uint32_t guard_install = 102;
    constexpr std::uint32_t first_new_socket_option = 61;

    // The flag with which an ordinary user may open a userfaultfd is from Linux 5.11.
    std::vector<Refusal> all{{SYS_userfaultfd, EINVAL},
                             {SYS_ioctl, ENOTTY, {{1, procmap_query}}},
                             {SYS_madvise, EINVAL, {{2, guard_install}}}};
    for (unsigned i = 0; i < 64; ++i) {
        all.push_back({first_new_call + i, ENOSYS});
        all.push_back({SYS_madvise, EINVAL, {{2, first_new_advice + i}}});
        all.push_back(
            {SYS_setsockopt, ENOPROTOOPT, {{1, SOL_SOCKET}, {2, first_new_socket_option + i}}});
    }
    return all;
}

} // namespace weft::test
