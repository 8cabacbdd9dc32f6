// SPDX-License-Identifier: BSD-3-Clause
// Asks libnuma for nodes and distances, and sets a thread's memory policy.
#include "plugins/verbs/numa.hpp"

#ifdef WEFT_HAVE_NUMA
#include <array>
#include <cerrno>
#include <numa.h>
#include <numaif.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace weft::verbs {

#ifdef WEFT_HAVE_NUMA

int current_node() {
    static const bool several = numa_available() >= 0 && numa_max_node() > 0;
    unsigned cpu = 0;
    unsigned node = 0;
    // The C library has getcpu() only from glibc 2.29.
    return several && syscall(SYS_getcpu, &cpu, &node, nullptr) == 0 ? static_cast<int>(node) : -1;
}

unsigned node_distance(int from, int to) {
    return from < 0 ? 0 : numa_distance(from, to < 0 ? from : to);
}

NodePreference::NodePreference(int node) {
    constexpr int bits = 64;
    std::array<unsigned long, 16> mask{};
    int mode = MPOL_DEFAULT;
    if (node >= 0 && node < bits * static_cast<int>(mask.size()) &&
        get_mempolicy(&mode, nullptr, 0, nullptr, 0) == 0 && mode == MPOL_DEFAULT) {
        mask[node / bits] = 1UL << node % bits;
        changed_ = set_mempolicy(MPOL_PREFERRED, mask.data(), bits * mask.size() + 1) == 0;
    }
}

NodePreference::~NodePreference() {
    if (changed_) {
        const int code = errno;
        set_mempolicy(MPOL_DEFAULT, nullptr, 0);
        errno = code;
    }
}

#else

int current_node() {
    return -1;
}

unsigned node_distance(int /*from*/, int /*to*/) {
    return 0;
}

NodePreference::NodePreference(int /*node*/) {}
NodePreference::~NodePreference() {
    static_cast<void>(changed_); // GCC 11 refuses [[maybe_unused]] on a member.
}

#endif

} // namespace weft::verbs
