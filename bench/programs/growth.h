/* SPDX-License-Identifier: BSD-3-Clause */
/* The benchmarks of how Weft's costs grow, and the few steps that they share. */
#ifndef WEFT_BENCH_GROWTH_H
#define WEFT_BENCH_GROWTH_H

#include "harness.h"

#include <weft/weft.h>

void idle_latency(void);
void idle_memory(void);
void connections(void);
void matching(void);
void workers(void);

/* Passes on success and "in progress", and fails with the explanation of an error. */
static inline weft_status_t require(weft_status_t status) {
    if (status < 0) {
        fail("%s", weft_last_error());
    }
    return status;
}

/* It keeps a context of its own alive. */
weft_worker_t *make_worker(const weft_worker_params_t *params);

/* An endpoint whose failure ends the program. */
const weft_endpoint_params_t *vital_endpoint(void);

weft_endpoint_t *connect_to_self(weft_worker_t *worker);

/* Reports the transport that the endpoint's messages take. */
void report_transport(weft_endpoint_t *endpoint);

/* An operation that is waited for by polling. */
typedef struct {
    weft_op_t op;
    weft_completion_t result;
    bool done;
} awaited_t;

void prepare_awaited(awaited_t *awaited);

/* `status` is from the call that was given `&awaited->op`. */
static inline void await(weft_worker_t *worker, awaited_t *awaited, weft_status_t status) {
    if (require(status) == WEFT_IN_PROGRESS) {
        for (unsigned turns = 0; !awaited->done; spin(&turns)) {
            weft_worker_progress(worker);
        }
        awaited->done = false;
    }
}

#endif
