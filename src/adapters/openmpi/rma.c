/* SPDX-License-Identifier: BSD-3-Clause */
/* One-sided traffic: put, get, atomics and flush, each on the calling thread's lane.
 *
 * A callback says that the access has taken effect at its target. osc/rdma then releases locks that
 * live in other processes, so no order on one connection could stand in for that.
 */
#include "adapters/openmpi/btl.h"

#include <opal/runtime/opal_progress.h>

typedef mca_btl_base_registration_handle_t handle_t;

/* What to tell Open MPI when an access has ended. */
struct report {
    struct mca_btl_base_endpoint_t *peer;
    void *local;
    handle_t *local_handle;
    mca_btl_base_rdma_completion_fn_t callback;
    void *context;
    void *data;
};

struct access {
    struct task task;
    struct lane *lane;
    struct report report;
    uint64_t unwanted; /* The old value, for an atomic that does not fetch. */
};

static void finish_access(struct task *task, bool report) {
    struct access *access = CONTAINER_OF(task, struct access, task);
    const struct report *to = &access->report;
    if (report && to->callback != NULL) {
        to->callback(&module, to->peer, to->local, to->local_handle, to->context, to->data,
                     OPAL_SUCCESS);
    }
    --access->lane->accesses;
    free(access);
}

static void on_failure(const weft_completion_t *completion) {
    check(completion, "in a one-sided operation");
}

static void on_access_ended(const weft_completion_t *completion) {
    struct access *access = completion->user_data;
    on_failure(completion);
    lane_defer(access->lane, &access->task);
}

/* Under the lane's lock, which end_access() gives up. */
static struct access *begin_access(struct lane *lane, struct report report) {
    struct access *access = allocate(sizeof *access);
    *access = (struct access){.task.finish = finish_access, .lane = lane, .report = report};
    ++lane->accesses;
    return access;
}

#define OP_OF(access) WEFT_OP(.callback = on_access_ended, .user_data = (access))

static int result_of(weft_status_t status) {
    if (OPAL_UNLIKELY(status < 0) && status != WEFT_ERR_BUSY) {
        fail("in a one-sided operation", weft_last_error());
    }
    return status < 0 ? OPAL_ERR_OUT_OF_RESOURCE : OPAL_SUCCESS;
}

/* Never answers "complete already", which most of osc/rdma takes for an error. */
static int end_access(struct access *access, weft_status_t status) {
    struct lane *lane = access->lane;
    if (status == WEFT_OK) {
        lane_defer(lane, &access->task);
    }
    lane_unlock(lane);
    if (status < 0) {
        --lane->accesses;
        free(access);
    }
    return result_of(status);
}

int rma_put(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
            uint64_t remote, handle_t *local_handle, handle_t *remote_handle, size_t size,
            int flags, int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
            void *data) {
    (void)self, (void)flags, (void)order;
    static const weft_op_t quiet = {sizeof quiet, WEFT_OP_ERRORS_ONLY, on_failure};
    struct lane *lane = own_lane();
    const struct target to = lock_target(lane, peer, remote_handle, remote, size);
    const weft_status_t status = weft_rma_put(to.endpoint, local, size, to.key, to.offset, &quiet);
    if (callback == NULL || status < 0) {
        atomic_store_explicit(&lane->wrote, true, memory_order_release);
        lane_unlock(lane);
        return result_of(status);
    }
    /* If only the flush is refused, the caller puts the same bytes again. */
    struct access *access =
        begin_access(lane, (struct report){peer, local, local_handle, callback, context, data});
    return end_access(access, weft_endpoint_flush(to.endpoint, OP_OF(access)));
}

static int receive_offered(uint64_t tag, size_t size, struct report report) {
    lane_lock(MAIN_LANE);
    weft_endpoint_t *from = connection_to(MAIN_LANE, report.peer)->endpoint;
    struct access *access = begin_access(MAIN_LANE, report);
    return end_access(access, weft_tag_receive(MAIN_LANE->worker, from, report.local, size, tag,
                                               UINT64_MAX, OP_OF(access)));
}

int rma_get(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
            uint64_t remote, handle_t *local_handle, handle_t *remote_handle, size_t size,
            int flags, int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
            void *data) {
    (void)self, (void)flags, (void)order;
    const struct report report = {peer, local, local_handle, callback, context, data};
    uint64_t tag = 0;
    if (is_offer(remote_handle, &tag)) {
        return receive_offered(tag, size, report);
    }
    struct lane *lane = own_lane();
    const struct target from = lock_target(lane, peer, remote_handle, remote, size);
    struct access *access = begin_access(lane, report);
    return end_access(
        access, weft_rma_get(from.endpoint, local, size, from.key, from.offset, OP_OF(access)));
}

static unsigned width_of(int flags) {
    return (flags & MCA_BTL_ATOMIC_FLAG_32BIT) != 0 ? 4 : 8;
}

/* Every atomic fetches, since the answer is the quickest proof that it has been applied.
 *
 * osc/rdma tries atomics that were never advertised. After OPAL_ERR_NOT_SUPPORTED it gets, computes
 * and puts under its lock; after any other error it tries again for ever. */
static int post_atomic(weft_atomic_t atomic, int flags, uint64_t remote, const handle_t *handle,
                       struct report report) {
    atomic.size = sizeof atomic;
    atomic.width = width_of(flags);
    if (remote % atomic.width != 0) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    struct lane *lane = own_lane();
    const struct target to = lock_target(lane, report.peer, handle, remote, atomic.width);
    struct access *access = begin_access(lane, report);
    atomic.fetched = report.local != NULL ? report.local : &access->unwanted;
    const weft_status_t status =
        weft_rma_atomic(to.endpoint, &atomic, to.key, to.offset, OP_OF(access));
    if (report.local == NULL) {
        /* This may release a lock, and then nobody waits for it but the next holder. */
        weft_endpoint_push(to.endpoint);
    }
    return end_access(access, status);
}

static bool translate(mca_btl_base_atomic_op_t operation, weft_atomic_opcode_t *opcode) {
    static const struct {
        mca_btl_base_atomic_op_t operation;
        weft_atomic_opcode_t opcode;
    } table[] = {{MCA_BTL_ATOMIC_ADD, WEFT_ATOMIC_ADD},
                 {MCA_BTL_ATOMIC_AND, WEFT_ATOMIC_AND},
                 {MCA_BTL_ATOMIC_OR, WEFT_ATOMIC_OR},
                 {MCA_BTL_ATOMIC_XOR, WEFT_ATOMIC_XOR},
                 {MCA_BTL_ATOMIC_SWAP, WEFT_ATOMIC_SWAP}};
    for (size_t i = 0; i < sizeof table / sizeof *table; ++i) {
        if (table[i].operation == operation) {
            *opcode = table[i].opcode;
            return true;
        }
    }
    return false;
}

int rma_fetch(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
              uint64_t remote, handle_t *local_handle, handle_t *remote_handle,
              mca_btl_base_atomic_op_t operation, uint64_t operand, int flags, int order,
              mca_btl_base_rdma_completion_fn_t callback, void *context, void *data) {
    (void)self, (void)order;
    weft_atomic_t atomic = {.operand = operand};
    if ((flags & MCA_BTL_ATOMIC_FLAG_FLOAT) != 0 || !translate(operation, &atomic.opcode)) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    return post_atomic(atomic, flags, remote, remote_handle,
                       (struct report){peer, local, local_handle, callback, context, data});
}

int rma_apply(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, uint64_t remote,
              handle_t *remote_handle, mca_btl_base_atomic_op_t operation, uint64_t operand,
              int flags, int order, mca_btl_base_rdma_completion_fn_t callback, void *context,
              void *data) {
    return rma_fetch(self, peer, NULL, remote, NULL, remote_handle, operation, operand, flags,
                     order, callback, context, data);
}

/* For a window that is mapped in this process, osc/rdma passes the local address and no handle. */
static int compare_swap_here(uint64_t address, uint64_t compare, uint64_t value, int flags,
                             struct report report) {
    if (address % width_of(flags) != 0) {
        return OPAL_ERR_NOT_SUPPORTED;
    }
    if (width_of(flags) == 4) {
        uint32_t old = (uint32_t)compare;
        atomic_compare_exchange_strong((_Atomic uint32_t *)(uintptr_t)address, &old,
                                       (uint32_t)value);
        memcpy(report.local, &old, sizeof old);
    } else {
        atomic_compare_exchange_strong((_Atomic uint64_t *)(uintptr_t)address, &compare, value);
        memcpy(report.local, &compare, sizeof compare);
    }
    struct lane *lane = own_lane();
    lane_lock(lane);
    return end_access(begin_access(lane, report), WEFT_OK);
}

int rma_compare_swap(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
                     uint64_t remote, handle_t *local_handle, handle_t *remote_handle,
                     uint64_t compare, uint64_t value, int flags, int order,
                     mca_btl_base_rdma_completion_fn_t callback, void *context, void *data) {
    (void)self, (void)order;
    const struct report report = {peer, local, local_handle, callback, context, data};
    if (remote_handle == NULL) {
        return compare_swap_here(remote, compare, value, flags, report);
    }
    const weft_atomic_t atomic = {
        .opcode = WEFT_ATOMIC_COMPARE_SWAP, .operand = value, .compare = compare};
    return post_atomic(atomic, flags, remote, remote_handle, report);
}

static void finish_flush(struct task *task, bool report) {
    struct lane *lane = CONTAINER_OF(task, struct access, task)->lane;
    finish_access(task, report);
    ++lane->flushes_ended;
}

/* A lane has one flush under way at a time, which serves all the threads that came before it. */
static bool may_begin_flush(const struct lane *lane, uint64_t wanted) {
    return lane->flushes_begun < wanted && lane->flushes_begun == lane->flushes_ended;
}

static void advance_flushes(struct lane *lane, uint64_t wanted) {
    if (!may_begin_flush(lane, wanted)) {
        return;
    }
    lane_lock(lane);
    if (!may_begin_flush(lane, wanted)) {
        lane_unlock(lane);
        return;
    }
    struct access *access = begin_access(lane, (struct report){0});
    access->task.finish = finish_flush;
    ++lane->flushes_begun;
    lane->wrote = false;
    const weft_status_t status = weft_worker_flush(lane->worker, OP_OF(access));
    if (end_access(access, status) != OPAL_SUCCESS) {
        fail("to flush", weft_status_string(status));
    }
}

/* Covers all threads' operations to all peers; osc/rdma never names one. It makes progress even if
 * there is nothing to wait for, as programs poll their own window with it. */
int rma_flush(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer) {
    (void)self, (void)peer;
    const unsigned count = btl.lane_count;
    uint64_t wanted[MAX_LANES];
    for (unsigned i = 0; i < count; ++i) {
        wanted[i] = lane_is_busy(&btl.lanes[i]) ? btl.lanes[i].flushes_begun + 1 : 0;
    }
    for (bool waiting = true; waiting;) {
        for (unsigned i = 0; i < count; ++i) {
            if (btl.lanes[i].flushes_ended < wanted[i]) {
                advance_flushes(&btl.lanes[i], wanted[i]);
                lane_progress(&btl.lanes[i]);
            }
        }
        opal_progress();
        waiting = false;
        for (unsigned i = 0; i < count; ++i) {
            waiting = waiting || btl.lanes[i].flushes_ended < wanted[i];
        }
    }
    return OPAL_SUCCESS;
}
