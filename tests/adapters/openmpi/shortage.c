/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts MPI while Open MPI has no memory for the BTL's list of settings. */
#include <stdbool.h> /* Open MPI's argv.h relies on it. */

#include <mpi.h>
#include <opal/constants.h>
#include <opal/util/argv.h>

#include <dlfcn.h>
#include <string.h>

int opal_argv_append_nosize(char ***argv, const char *arg) {
    if (strncmp(arg, "TRANSPORTS=", strlen("TRANSPORTS=")) == 0) {
        return OPAL_ERR_OUT_OF_RESOURCE;
    }
    int (*real)(char ***, const char *) = dlsym(RTLD_NEXT, "opal_argv_append_nosize");
    return real(argv, arg);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    return MPI_Finalize();
}
