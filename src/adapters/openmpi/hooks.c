/* SPDX-License-Identifier: BSD-3-Clause */
/* Feeds Open MPI's memory hooks to Weft, whose own cannot interpose from a loaded component. */
#include "adapters/openmpi/btl.h"

#include <opal/mca/memory/base/base.h>
#include <opal/memoryhooks/memory.h>
#include <weft/memhooks.h>

static bool feeding;

static void on_release(void *start, size_t length, void *data, bool from_allocator) {
    (void)data, (void)from_allocator;
    weft_memhooks_report((uintptr_t)start, length);
}

bool start_feeding_hooks(void) {
    const int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;
    if (mca_base_framework_open(&opal_memory_base_framework, 0) != OPAL_SUCCESS) {
        return false;
    }
    feeding = (opal_mem_hooks_support_level() & needed) == needed &&
              opal_mem_hooks_register_release(on_release, NULL) == OPAL_SUCCESS;
    if (feeding) {
        weft_memhooks_start_feeding();
    } else {
        mca_base_framework_close(&opal_memory_base_framework);
    }
    return feeding;
}

void stop_feeding_hooks(void) {
    if (feeding) {
        feeding = false;
        weft_memhooks_stop_feeding();
        opal_mem_hooks_unregister_release(on_release);
        mca_base_framework_close(&opal_memory_base_framework);
    }
}
