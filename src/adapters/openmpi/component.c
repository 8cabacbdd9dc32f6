/* SPDX-License-Identifier: BSD-3-Clause */
/* The component that Open MPI loads: its parameters, its one module, its start and its end. */
#include "adapters/openmpi/btl.h"

#include <opal/mca/btl/base/base.h>
#include <opal/mca/pmix/pmix.h>
#include <opal/util/argv.h>
#include <opal/util/output.h>

#include <stdio.h>
#include <unistd.h>

enum hooks { HOOKS_NEVER, HOOKS_AUTO, HOOKS_ALWAYS };

enum {
    /* Past this, a rendezvous costs less than the copies. It has room for pml/ob1's header. */
    DEFAULT_EAGER_LIMIT = (64 << 10) + 128,
    /* With the header, such a fragment fills one frame of shm. */
    DEFAULT_FRAGMENT = 32 << 10,
    DEFAULT_LANES = 9
};

static struct {
    char *transports;
    char *devices;
    unsigned workers;
    bool progress_thread;
    int hooks;
} parameters;

struct state btl;

static int register_error(mca_btl_base_module_t *self, mca_btl_base_module_error_cb_fn_t callback);
static int finalize(mca_btl_base_module_t *self);

mca_btl_base_module_t module = {
    .btl_component = &mca_btl_weft_component,
    /* Any longer contiguous message is fetched whole, and Weft cuts it up to suit each link. */
    .btl_min_rdma_pipeline_size = SIZE_MAX,
    .btl_rdma_pipeline_frag_size = MAX_FRAGMENT,
    .btl_get_limit = SIZE_MAX,
    .btl_put_limit = SIZE_MAX,
    .btl_get_local_registration_threshold = SIZE_MAX,
    .btl_put_local_registration_threshold = SIZE_MAX,
    .btl_registration_handle_size = sizeof(mca_btl_base_registration_handle_t),
    .btl_latency = 1,
    .btl_bandwidth = 10000,
    .btl_flags = MCA_BTL_FLAGS_SEND | MCA_BTL_FLAGS_SEND_INPLACE | MCA_BTL_FLAGS_RDMA |
                 MCA_BTL_FLAGS_ATOMIC_OPS | MCA_BTL_FLAGS_ATOMIC_FOPS | MCA_BTL_FLAGS_RDMA_FLUSH,
    .btl_atomic_flags = MCA_BTL_ATOMIC_SUPPORTS_ADD | MCA_BTL_ATOMIC_SUPPORTS_AND |
                        MCA_BTL_ATOMIC_SUPPORTS_OR | MCA_BTL_ATOMIC_SUPPORTS_XOR |
                        MCA_BTL_ATOMIC_SUPPORTS_SWAP | MCA_BTL_ATOMIC_SUPPORTS_CSWAP |
                        MCA_BTL_ATOMIC_SUPPORTS_32BIT | MCA_BTL_ATOMIC_SUPPORTS_GLOB,
    .btl_add_procs = add_procs,
    .btl_del_procs = del_procs,
    .btl_register = register_tag,
    .btl_register_error = register_error,
    .btl_finalize = finalize,
    .btl_alloc = alloc_fragment,
    .btl_free = free_fragment,
    .btl_prepare_src = prepare_fragment,
    .btl_send = send_fragment,
    .btl_sendi = send_at_once,
    .btl_put = rma_put,
    .btl_get = rma_get,
    .btl_atomic_op = rma_apply,
    .btl_atomic_fop = rma_fetch,
    .btl_atomic_cswap = rma_compare_swap,
    .btl_flush = rma_flush,
    .btl_register_mem = register_memory,
    .btl_deregister_mem = deregister_memory,
    .btl_dump = mca_btl_base_dump,
};

void fail(const char *doing, const char *reason) {
    static atomic_bool failed;
    while (atomic_exchange(&failed, true)) {
        pause(); /* Another thread is ending the process. */
    }
    opal_output(0, "btl/weft: rank %u failed %s: %s", OPAL_PROC_MY_NAME.vpid, doing, reason);
    /* The handler takes its text as a format, so a peer's words must not go there. */
    char summary[] = "btl/weft cannot go on";
    if (btl.on_error != NULL) {
        btl.on_error(&module, MCA_BTL_ERROR_FLAGS_FATAL, NULL, summary);
    }
    opal_pmix.abort(1, summary, NULL);
    _exit(1);
}

void check_allocated(bool allocated) {
    if (OPAL_UNLIKELY(!allocated)) {
        fail("to allocate", "out of memory");
    }
}

void *allocate(size_t size) {
    void *block = malloc(size);
    check_allocated(block != NULL);
    return block;
}

static int register_error(mca_btl_base_module_t *self, mca_btl_base_module_error_cb_fn_t callback) {
    (void)self;
    btl.on_error = callback;
    return OPAL_SUCCESS;
}

static void add_parameter(const char *name, mca_base_var_type_t type, mca_base_var_enum_t *values,
                          void *storage, const char *meaning) {
    mca_base_component_var_register(&mca_btl_weft_component.btl_version, name, meaning, type,
                                    values, 0, 0, OPAL_INFO_LVL_3, MCA_BASE_VAR_SCOPE_READONLY,
                                    storage);
}

static int register_parameters(void) {
    static const mca_base_var_enum_value_t hook_values[] = {
        {HOOKS_NEVER, "never"}, {HOOKS_AUTO, "auto"}, {HOOKS_ALWAYS, "always"}, {0, NULL}};
    mca_base_var_enum_t *hooks = NULL;
    const int status = mca_base_var_enum_create("btl_weft_memory_hooks", hook_values, &hooks);
    if (status != OPAL_SUCCESS) {
        return status;
    }
    memset(&parameters, 0, sizeof parameters);
    parameters.hooks = HOOKS_AUTO;
    module.btl_eager_limit = DEFAULT_EAGER_LIMIT;
    module.btl_max_send_size = DEFAULT_FRAGMENT;
    module.btl_exclusivity = 2 * MCA_BTL_EXCLUSIVITY_DEFAULT;

    add_parameter("transports", MCA_BASE_VAR_TYPE_STRING, NULL, &parameters.transports,
                  "Weft's transports, such as shm,tcp or ^dc (default: WEFT_TRANSPORTS)");
    add_parameter("devices", MCA_BASE_VAR_TYPE_STRING, NULL, &parameters.devices,
                  "Weft's devices, such as mlx5_0:1,eth1 or ^docker0 (default: WEFT_DEVICES)");
    add_parameter("workers", MCA_BASE_VAR_TYPE_UNSIGNED_INT, NULL, &parameters.workers,
                  "The most workers under MPI_THREAD_MULTIPLE, up to 64: one for messages, and the "
                  "rest for threads' one-sided operations (0: 9)");
    add_parameter("progress_thread", MCA_BASE_VAR_TYPE_BOOL, NULL, &parameters.progress_thread,
                  "Serve peers' one-sided operations while this process computes");
    add_parameter("memory_hooks", MCA_BASE_VAR_TYPE_INT, hooks, &parameters.hooks,
                  "Pass Open MPI's memory hooks to Weft's registration cache (auto: if an RDMA "
                  "transport is in use)");
    add_parameter(
        "eager_limit", MCA_BASE_VAR_TYPE_SIZE_T, NULL, &module.btl_eager_limit,
        "The longest message, with its header, that is sent before its receive is posted");
    add_parameter("max_send_size", MCA_BASE_VAR_TYPE_SIZE_T, NULL, &module.btl_max_send_size,
                  "The longest fragment of a message that is buffered or not contiguous");
    add_parameter("exclusivity", MCA_BASE_VAR_TYPE_UNSIGNED_INT, NULL, &module.btl_exclusivity,
                  "The BTL with the highest value that reaches a peer carries its messages");
    OBJ_RELEASE(hooks);
    return OPAL_SUCCESS;
}

/* Whether the list of BTLs names this one. A list of exclusions does not ask for it. */
static bool is_asked_for(void) {
    const char *list = opal_btl_base_framework.framework_selection;
    if (list == NULL || list[0] == '^') {
        return false;
    }
    for (size_t length = 0; *list != '\0'; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (length == strlen("weft") && strncmp(list, "weft", length) == 0) {
            return true;
        }
    }
    return false;
}

static bool refuse(const char *reason) {
    opal_output(0, "btl/weft cannot start: %s", reason);
    return false;
}

static bool is_fragment_size(size_t size) {
    return size >= MIN_FRAGMENT && size <= MAX_FRAGMENT;
}

static bool check_parameters(void) {
    if (parameters.workers > MAX_LANES) {
        return refuse("btl_weft_workers is at most 64");
    }
    if (!is_fragment_size(module.btl_eager_limit) || !is_fragment_size(module.btl_max_send_size)) {
        return refuse("btl_weft_eager_limit and btl_weft_max_send_size are from 512 to 1073741824");
    }
    module.btl_rndv_eager_limit = module.btl_max_send_size;
    return true;
}

static void add_setting(char ***settings, const char *name, const char *value) {
    if (value != NULL && value[0] != '\0') {
        const size_t size = strlen(name) + strlen(value) + sizeof "=";
        char *setting = allocate(size);
        (void)snprintf(setting, size, "%s=%s", name, value);
        check_allocated(opal_argv_append_nosize(settings, setting) == OPAL_SUCCESS);
        free(setting);
    }
}

static bool create_context(void) {
    /* A rank may compute for hours before it answers. One that has died refuses at once. */
    static const char *const defaults[] = {"CONNECT_TIMEOUT=never", NULL};
    char **settings = NULL;
    add_setting(&settings, "TRANSPORTS", parameters.transports);
    add_setting(&settings, "DEVICES", parameters.devices);
    const weft_status_t status = weft_context_create(
        WEFT_PARAMS(weft_context_params_t, .settings = (const char *const *)settings,
                    .defaults = defaults),
        &btl.context);
    opal_argv_free(settings);
    return status == WEFT_OK || refuse(weft_last_error());
}

static bool registers_memory(void) {
    weft_plugin_info_t plugin = {.size = sizeof plugin};
    for (size_t i = 0; weft_context_get_plugin(btl.context, i, &plugin) == WEFT_OK; ++i) {
        if (plugin.selected && (strcmp(plugin.name, "rc") == 0 || strcmp(plugin.name, "dc") == 0)) {
            return true;
        }
    }
    return false;
}

/* Open MPI's hooks patch the C library, so they are started only where they can be of use. */
static bool create_context_with_hooks(void) {
    if (!create_context()) {
        return false;
    }
    const bool wanted =
        parameters.hooks == HOOKS_ALWAYS || (parameters.hooks == HOOKS_AUTO && registers_memory());
    if (!wanted || !start_feeding_hooks()) {
        return true;
    }
    /* Only a context that is made after the promise may rely on it. */
    weft_context_destroy(btl.context);
    btl.context = NULL;
    return create_context();
}

static bool open_main_lane(void) {
    const uint64_t flags = parameters.progress_thread ? WEFT_WORKER_PROGRESS_THREAD : 0;
    return ((lane_open(MAIN_LANE, flags) && expect_peers() && serve_keys()) ||
            refuse(weft_last_error())) &&
           (publish_card() || refuse("Open MPI did not take this process's address"));
}

static int finalize(mca_btl_base_module_t *self) {
    (void)self;
    btl.closing = true;
    close_connections();
    lanes_destroy();
    weft_context_destroy(btl.context);
    btl.context = NULL;
    stop_feeding_hooks();
    return OPAL_SUCCESS;
}

static mca_btl_base_module_t **start(int *count, bool progress_threads, bool mpi_threads) {
    (void)progress_threads;
    *count = 0;
    if (!is_asked_for() || !check_parameters()) {
        return NULL;
    }
    btl.closing = false;
    lanes_init(!mpi_threads ? 1 : parameters.workers != 0 ? parameters.workers : DEFAULT_LANES);
    if (!create_context_with_hooks() || !open_main_lane()) {
        finalize(&module);
        return NULL;
    }
    mca_btl_base_module_t **modules = allocate(sizeof(mca_btl_base_module_t *));
    modules[(*count)++] = &module;
    return modules;
}

mca_btl_base_component_t mca_btl_weft_component = {
    .btl_version = {MCA_BTL_DEFAULT_VERSION("weft"),
                    .mca_register_component_params = register_parameters},
    .btl_init = start,
    .btl_progress = progress,
};
