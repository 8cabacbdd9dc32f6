/* SPDX-License-Identifier: BSD-3-Clause */
/* Times workers that run side by side, as threads of one context or as processes.
 *
 * Each sends 8-byte messages to itself, so that it needs one CPU and waits for no other. */
#include "growth.h"

#include <errno.h>
#include <pthread.h>

enum { WINDOW = 64, MAX_WORKERS = 256 };

static struct {
    pthread_barrier_t line;
    double started[MAX_WORKERS];
    double stopped[MAX_WORKERS];
} * shared;

static weft_context_t *common_context; /* Only threads have one. */
static uint64_t iterations;

static void count_down(const weft_completion_t *completion) {
    if (completion->status != WEFT_OK) {
        fail("%s", completion->message);
    }
    --*(unsigned *)completion->user_data;
}

static void exchange(weft_worker_t *worker, weft_endpoint_t *self, uint64_t messages) {
    const uint64_t source = 0;
    uint64_t destination = 0;
    unsigned pending = 0;
    const weft_op_t *const op = WEFT_OP(.callback = count_down, .user_data = &pending);
    while (messages != 0) {
        for (unsigned i = 0; i < WINDOW && messages != 0; ++i, --messages) {
            pending += require(weft_tag_receive(worker, NULL, &destination, sizeof destination, 0,
                                                UINT64_MAX, op)) == WEFT_IN_PROGRESS;
            pending +=
                require(weft_tag_send(self, &source, sizeof source, 0, op)) == WEFT_IN_PROGRESS;
        }
        while (pending != 0) {
            weft_worker_progress(worker);
        }
    }
}

static void run_worker(size_t index) {
    weft_worker_t *worker = NULL;
    pin(index);
    if (common_context != NULL) {
        require(weft_worker_create(common_context, NULL, &worker));
    } else {
        worker = make_worker(NULL);
    }
    weft_endpoint_t *const self = connect_to_self(worker);
    exchange(worker, self, number("warmup", iterations / 10, 0));
    pthread_barrier_wait(&shared->line);
    shared->started[index] = now();
    exchange(worker, self, iterations);
    shared->stopped[index] = now();
    pthread_barrier_wait(&shared->line);
    if (index == 0) {
        report_transport(self);
    }
    weft_endpoint_destroy(self);
    weft_worker_destroy(worker);
}

static void *run_thread(void *index) {
    run_worker((size_t)index);
    return NULL;
}

static void run_threads(size_t count) {
    pthread_t threads[MAX_WORKERS];
    require(weft_context_create(NULL, &common_context));
    for (size_t index = 1; index < count; ++index) {
        errno = pthread_create(&threads[index], NULL, run_thread, (void *)index);
        require_system(errno == 0, "cannot start a thread");
    }
    run_worker(0);
    for (size_t index = 1; index < count; ++index) {
        pthread_join(threads[index], NULL);
    }
    weft_context_destroy(common_context);
}

static void run_processes(size_t count) {
    for (size_t index = 1; index < count; ++index) {
        fork_child(run_worker, index);
    }
    run_worker(0);
}

void workers(void) {
    const size_t count = number("workers", 2, 1);
    if (count > MAX_WORKERS) {
        fail("there can be at most %d workers", MAX_WORKERS);
    }
    iterations = number("iterations", 1000000, 1);
    shared = shared_memory(sizeof *shared);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    errno = pthread_barrier_init(&shared->line, &attributes, (unsigned)count);
    require_system(errno == 0, "cannot make a barrier");

    (chooses("apart", "0", "1") ? run_processes : run_threads)(count);

    double start = shared->started[0];
    double stop = shared->stopped[0];
    for (size_t index = 1; index < count; ++index) {
        start = shared->started[index] < start ? shared->started[index] : start;
        stop = shared->stopped[index] > stop ? shared->stopped[index] : stop;
    }
    report_traffic(stop - start, count * iterations, sizeof(uint64_t));
}
