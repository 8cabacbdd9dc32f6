/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of the growth benchmarks, and the steps that they share. */
#include "growth.h"

weft_worker_t *make_worker(const weft_worker_params_t *params) {
    weft_context_t *context = NULL;
    weft_worker_t *worker = NULL;
    require(weft_context_create(NULL, &context));
    require(weft_worker_create(context, params, &worker));
    weft_context_destroy(context);
    return worker;
}

static void on_error(void *unused, weft_endpoint_t *endpoint, weft_status_t status,
                     const char *message) {
    (void)unused, (void)endpoint, (void)status;
    fail("%s", message);
}

const weft_endpoint_params_t *vital_endpoint(void) {
    static const weft_endpoint_params_t params = {.size = sizeof params, .on_error = on_error};
    return &params;
}

weft_endpoint_t *connect_to_self(weft_worker_t *worker) {
    const void *address = NULL;
    size_t length = 0;
    weft_endpoint_t *endpoint = NULL;
    require(weft_worker_address(worker, &address, &length));
    require(weft_endpoint_create(worker, address, length, vital_endpoint(), &endpoint));
    return endpoint;
}

void report_transport(weft_endpoint_t *endpoint) {
    weft_link_info_t link = {.size = sizeof link};
    for (size_t index = 0; !link.carries_stream; ++index) {
        require(weft_endpoint_get_link(endpoint, index, &link));
    }
    report_text("transport", link.transport);
}

static void on_awaited(const weft_completion_t *completion) {
    awaited_t *const awaited = completion->user_data;
    if (completion->status != WEFT_OK) {
        fail("%s", completion->message);
    }
    awaited->result = *completion;
    awaited->done = true;
}

void prepare_awaited(awaited_t *awaited) {
    *awaited = (awaited_t){
        .op = *WEFT_OP(.callback = on_awaited, .user_data = awaited, .result = &awaited->result)};
}

int main(int argc, char **argv) {
    static const benchmark_t benchmarks[] = {
        {"idle", "endpoints size messages iterations warmup", idle_latency},
        {"memory", "endpoints size messages", idle_memory},
        {"connections", "iterations warmup", connections},
        {"matching", "tags first numbering iterations", matching},
        {"workers", "workers apart iterations warmup", workers},
        {0}};
    return run_benchmark(argc, argv, benchmarks);
}
