/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends itself, past pml/ob1, a fragment that no parameters allow. Weft must be the only BTL. */
#include <opal_config.h>

#include <opal/mca/btl/base/base.h>
#include <opal/runtime/opal_progress.h>
#include <opal/util/proc.h>

/* Beside Open MPI's inner headers, mpi.h needs the rest of its build. */
int MPI_Init(int *argc, char ***argv);

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    opal_list_item_t *first = opal_list_get_first(&mca_btl_base_modules_initialized);
    mca_btl_base_module_t *btl = ((mca_btl_base_selected_module_t *)first)->btl_module;
    opal_proc_t *self = opal_proc_local_get();
    struct mca_btl_base_endpoint_t *peer = NULL;
    if (btl->btl_add_procs(btl, 1, &self, &peer, NULL) != OPAL_SUCCESS || peer == NULL) {
        return 2;
    }
    const size_t length = ((size_t)1 << 30) + 4096;
    mca_btl_base_descriptor_t *fragment = btl->btl_alloc(btl, peer, MCA_BTL_NO_ORDER, length, 0);
    if (btl->btl_send(btl, peer, fragment, MCA_BTL_TAG_PML + 1) < 0) {
        return 2;
    }
    for (;;) {
        opal_progress();
    }
}
