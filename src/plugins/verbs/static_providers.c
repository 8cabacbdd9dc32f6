/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the linker take the RDMA drivers out of their archives; each then registers itself. */
#include <infiniband/verbs.h>

/* Nothing calls this. With RDMA_STATIC_PROVIDERS defined, the header names the drivers here. */
__attribute__((used)) static struct ibv_device **name_the_providers(void) {
    return ibv_get_device_list(NULL);
}
