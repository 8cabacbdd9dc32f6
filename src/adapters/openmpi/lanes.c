/* SPDX-License-Identifier: BSD-3-Clause */
/* The lanes: their workers and locks, which thread uses which, and progress. */
#include "adapters/openmpi/btl.h"

#include <opal/mca/btl/base/base.h>
#include <opal/util/output.h>

enum {
    /* A poll or a post holds a lock for less time than sleeping on it takes. */
    LOCK_SPINS = 200,
    /* Of this many polls, one covers other threads' busy lanes, as those threads may be asleep. */
    HELP_PERIOD = 8,
    /* And one of this many the idle lanes, which have acknowledgements and closes to answer. */
    IDLE_PERIOD = 4096
};

static atomic_uint threads_pinned;
static _Thread_local struct lane *pinned;
static _Thread_local unsigned polls;

void lanes_init(unsigned count) {
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    btl.lane_count = count;
    for (struct lane *lane = btl.lanes; lane != btl.lanes + count; ++lane) {
        *lane = (struct lane){.tasks_end = &lane->tasks};
        pthread_mutex_init(&lane->lock, &recursive);
    }
    pthread_mutexattr_destroy(&recursive);
}

bool lane_open(struct lane *lane, uint64_t flags) {
    weft_worker_t *worker = NULL;
    if (weft_worker_create(btl.context,
                           WEFT_PARAMS(weft_worker_params_t, .flags = flags, .on_peer = adopt_peer,
                                       .user_data = lane),
                           &worker) != WEFT_OK) {
        return false;
    }
    OBJ_CONSTRUCT(&lane->by_worker, opal_hash_table_t);
    check_allocated(opal_hash_table_init(&lane->by_worker, 16) == OPAL_SUCCESS);
    lane->worker = worker;
    opal_output_verbose(MCA_BASE_VERBOSE_INFO, opal_btl_base_framework.framework_output,
                        "btl/weft: rank %u opened worker %td", OPAL_PROC_MY_NAME.vpid,
                        lane - btl.lanes);
    return true;
}

static struct task *take_tasks(struct lane *lane) {
    struct task *tasks = lane->tasks;
    if (tasks != NULL) {
        lane->tasks = NULL;
        lane->tasks_end = &lane->tasks;
    }
    return tasks;
}

static int finish_tasks(struct task *task, bool report) {
    int count = 0;
    for (struct task *next = NULL; task != NULL; task = next, ++count) {
        next = task->next;
        task->finish(task, report);
    }
    return count;
}

void lanes_destroy(void) {
    for (struct lane *lane = btl.lanes; lane != btl.lanes + btl.lane_count; ++lane) {
        if (lane->worker != NULL) {
            weft_worker_destroy(lane->worker);
            lane->worker = NULL;
            finish_tasks(take_tasks(lane), false);
            destroy_connections(lane);
            OBJ_DESTRUCT(&lane->by_worker);
        }
        pthread_mutex_destroy(&lane->lock);
    }
    btl.lane_count = 0;
}

static struct lane *choose_lane(void) {
    struct lane *lane = &btl.lanes[1 + threads_pinned++ % (btl.lane_count - 1)];
    lane_lock(lane);
    const bool open = lane->worker != NULL || lane_open(lane, 0);
    lane_unlock(lane);
    if (!open) {
        opal_output(0, "btl/weft: a thread shares the main worker, for want of its own: %s",
                    weft_last_error());
    }
    return open ? lane : MAIN_LANE;
}

struct lane *own_lane(void) {
    if (btl.lane_count == 1) {
        return MAIN_LANE;
    }
    if (OPAL_UNLIKELY(pinned == NULL)) {
        pinned = choose_lane();
    }
    return pinned;
}

void lane_lock_contended(struct lane *lane) {
    ++lane->waiting;
    unsigned spins = 0;
    while (spins < LOCK_SPINS && pthread_mutex_trylock(&lane->lock) != 0) {
        ++spins;
    }
    if (spins == LOCK_SPINS) {
        pthread_mutex_lock(&lane->lock);
    }
    --lane->waiting;
}

/* Makes this the lane's only poller, unless it has one or a thread is waiting to post. */
static inline bool begin_poll(struct lane *lane) {
    if (atomic_load_explicit(&lane->polling, memory_order_relaxed)) {
        return false;
    }
    if (!opal_using_threads()) {
        atomic_store_explicit(&lane->polling, true, memory_order_relaxed);
        return true;
    }
    if (lane->waiting != 0 || atomic_exchange(&lane->polling, true)) {
        return false;
    }
    if (pthread_mutex_trylock(&lane->lock) != 0) {
        atomic_store_explicit(&lane->polling, false, memory_order_release);
        return false;
    }
    return true;
}

int lane_progress(struct lane *lane) {
    if (!begin_poll(lane)) {
        return 0;
    }
    int events = weft_worker_progress(lane->worker) != 0;
    /* A callback may make progress, as it waits for room. That polls, but starts no callback. */
    struct task *tasks = lane->tasks != NULL && !lane->finishing ? take_tasks(lane) : NULL;
    if (tasks != NULL) {
        atomic_store_explicit(&lane->finishing, true, memory_order_relaxed);
    }
    lane_unlock(lane);
    atomic_store_explicit(&lane->polling, false, memory_order_release);
    if (tasks != NULL) {
        events += finish_tasks(tasks, true);
        atomic_store_explicit(&lane->finishing, false, memory_order_release);
    }
    return events;
}

static int progress_other_lanes(void) {
    if (++polls % HELP_PERIOD != 0) {
        return pinned != NULL && lane_is_busy(pinned) ? lane_progress(pinned) : 0;
    }
    int events = 0;
    for (struct lane *lane = btl.lanes + 1; lane != btl.lanes + btl.lane_count; ++lane) {
        if (lane->worker != NULL && (polls % IDLE_PERIOD == 0 || lane_is_busy(lane))) {
            events += lane_progress(lane);
        }
    }
    return events;
}

int progress(void) {
    if (OPAL_LIKELY(btl.lane_count == 1)) {
        return lane_progress(MAIN_LANE);
    }
    /* Open MPI may still call a module that it has finalized. */
    return btl.lane_count == 0 ? 0 : lane_progress(MAIN_LANE) + progress_other_lanes();
}
