// SPDX-License-Identifier: BSD-3-Clause
// Runs a program to which the kernel refuses what Linux 4.18 did not have.
#include "portability/old_kernel.hpp"

#include <cstdio>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 2) {
        (void)std::fputs("usage: as_linux_4_18 PROGRAM [ARGUMENT...]\n", stderr);
        return 2;
    }
    if (!weft::test::try_refuse(weft::test::after_linux_4_18())) {
        std::perror("skipped: this system has no seccomp filters");
        return 77;
    }
    execvp(argv[1], argv + 1);
    std::perror(argv[1]);
    return 1;
}
