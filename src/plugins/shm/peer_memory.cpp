// SPDX-License-Identifier: BSD-3-Clause
// Copies from another process with process_vm_readv, the canary last.
#include "plugins/shm/peer_memory.hpp"

#include <algorithm>
#include <array>
#include <sys/uio.h>

namespace weft::shm {
namespace {

/// The kernel moves less than 2 GiB in one call.
constexpr std::size_t max_call = std::size_t{1} << 30;

iovec remote_range(std::uint64_t address, std::size_t length) {
    return {reinterpret_cast<void *>(address), length};
}

} // namespace

int PeerMemory::read(std::uint64_t address, Pieces to) const {
    std::size_t done_of_first = 0;
    do {
        std::array<iovec, WEFT_FRAME_MAX_IOV + 1> local{};
        std::size_t count = 0;
        std::size_t length = 0;
        while (!to.empty() && count < WEFT_FRAME_MAX_IOV && length < max_call) {
            const std::size_t part = std::min(to[0].iov_len - done_of_first, max_call - length);
            local[count++] = {static_cast<char *>(to[0].iov_base) + done_of_first, part};
            length += part;
            done_of_first += part;
            if (done_of_first == to[0].iov_len) {
                to = to.subspan(1);
                done_of_first = 0;
            }
        }
        // The kernel unpins each range before it reads the next, which is a full barrier.
        std::uint64_t canary = 0;
        local[count++] = {&canary, sizeof canary};
        const std::array remote{remote_range(address, length),
                                remote_range(canary_.address, sizeof canary)};
        const ssize_t copied =
            process_vm_readv(pid_, local.data(), count, remote.data(), remote.size(), 0);
        if (copied < 0) {
            return errno;
        }
        if (static_cast<std::size_t>(copied) < length) {
            return EFAULT;
        }
        if (static_cast<std::size_t>(copied) != length + sizeof canary || canary != canary_.value) {
            return ESRCH;
        }
        address += length;
    } while (!to.empty());
    return 0;
}

} // namespace weft::shm
