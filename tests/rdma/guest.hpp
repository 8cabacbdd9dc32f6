// SPDX-License-Identifier: BSD-3-Clause
// What a test can do to the guest, beyond the faults of network/network.hpp.
#pragma once

#include "harness/harness.hpp"

#include <cstdlib>
#include <unistd.h>

namespace weft::test {

/// Whether the device under test is Soft-iWARP, which has one rail.
bool on_iwarp();

/// Outside the guest it skips the test.
inline void require_guest() {
    if (access("/run/job/bin/rail", X_OK) != 0) {
        skip("this needs the guest of tests/rdma/guest.sh");
    }
}

/// Runs shell commands, and fails the test if they fail. They must never meet a real host's
/// network.
inline void in_guest_shell(const std::string &commands) {
    require_guest();
    check(commands.empty() || std::system(commands.c_str()) == 0, commands.c_str());
}

/// Puts netem with these arguments on a rail, in both directions, until Network::restore().
void impair(unsigned rail, const std::string &netem);

} // namespace weft::test
