// SPDX-License-Identifier: BSD-3-Clause
// Makes system calls fail for the rest of a test's child process, or skips the test.
#pragma once

#include "harness/check.hpp"
#include "harness/seccomp.hpp"

namespace weft::test {

inline void refuse(const std::vector<Refusal> &refusals) {
    if (!try_refuse(refusals)) {
        skip("this system has no seccomp filters");
    }
}

} // namespace weft::test
