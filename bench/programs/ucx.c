/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures UCX where ucx_perftest cannot: with buffers that are touched or rotated, and in opening
 * and closing connections. It does what weft-perf and the growth benchmarks do with Weft. */
#include "harness.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

enum { TAG_PAYLOAD, TAG_CONTROL };

static ucp_worker_h worker;
static ucp_ep_h peer;
static bool connecting;
static const ucp_request_param_t plain;

static void require(ucs_status_t status, const char *what) {
    if (status != UCS_OK) {
        fail("%s: %s", what, ucs_status_string(status));
    }
}

static void make_worker(void) {
    const ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                 .features = UCP_FEATURE_TAG};
    const ucp_worker_params_t worker_params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                               .thread_mode = UCS_THREAD_MODE_SINGLE};
    static ucp_context_h context;
    require(ucp_init(&params, NULL, &context), "ucp_init");
    require(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
}

/* UCX sets connections up on a thread of its own, which shares this CPU and must not be starved. */
static void make_progress(unsigned *turns) {
    if (ucp_worker_progress(worker) == 0 && connecting) {
        sched_yield();
    } else {
        spin(turns);
    }
}

static ucs_status_t outcome_of(ucs_status_ptr_t request) {
    if (!UCS_PTR_IS_PTR(request)) {
        return UCS_PTR_STATUS(request);
    }
    ucs_status_t status = UCS_INPROGRESS;
    for (unsigned turns = 0; (status = ucp_request_check_status(request)) == UCS_INPROGRESS;) {
        make_progress(&turns);
    }
    ucp_request_free(request);
    return status;
}

static void await(ucs_status_ptr_t request) {
    require(outcome_of(request), "an operation failed");
}

static ucs_status_ptr_t start_receive(void *buffer, size_t length, ucp_tag_t tag) {
    return ucp_tag_recv_nbx(worker, buffer, length, tag, UINT64_MAX, &plain);
}

static void send_word(uint64_t word) {
    await(ucp_tag_send_nbx(peer, &word, sizeof word, TAG_CONTROL, &plain));
}

static uint64_t receive_word(void) {
    uint64_t word = 0;
    await(start_receive(&word, sizeof word, TAG_CONTROL));
    return word;
}

/* Traffic. */

typedef struct {
    ucs_status_ptr_t request;
    const char *received; /* The buffer of a receive. */
} slot_t;

/* The operations in progress in one direction; the oldest is the next to be replaced. */
typedef struct {
    buffers_t buffers;
    slot_t *slots;
    size_t count;
    size_t next;
} window_t;

static bool both_ways;

static window_t make_window(void) {
    const size_t count = both_ways ? 1 : number("window", 64, 1);
    const window_t window = {make_buffers(count), calloc(count, sizeof(slot_t)), count, 0};
    require_system(window.slots != NULL, "calloc");
    return window;
}

static slot_t *free_slot(window_t *window) {
    slot_t *const slot = &window->slots[window->next];
    window->next = window->next + 1 == window->count ? 0 : window->next + 1;
    await(slot->request);
    if (slot->received != NULL) {
        use_message(&window->buffers, slot->received);
    }
    *slot = (slot_t){0};
    return slot;
}

static void drain(window_t *window) {
    for (size_t i = 0; i < window->count; ++i) {
        free_slot(window);
    }
}

static void send_next(window_t *window) {
    slot_t *const slot = free_slot(window);
    slot->request = ucp_tag_send_nbx(peer, next_message(&window->buffers), window->buffers.size,
                                     TAG_PAYLOAD, &plain);
}

static void receive_next(window_t *window) {
    slot_t *const slot = free_slot(window);
    char *const buffer = next_buffer(&window->buffers);
    *slot = (slot_t){start_receive(buffer, window->buffers.size, TAG_PAYLOAD), buffer};
}

/* It ends when the server has confirmed the last byte. */
static void run_phase(bool client, window_t *sends, window_t *receives, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
        if (client) {
            send_next(sends);
        }
        if (!client || both_ways) {
            receive_next(receives);
        }
        if (both_ways) {
            drain(receives);
        }
        if (!client && both_ways) {
            send_next(sends);
        }
    }
    drain(sends);
    drain(receives);
    if (client) {
        receive_word();
    } else {
        send_word(0);
    }
}

static void swap_addresses(int socket) {
    static char theirs[65536];
    ucp_address_t *ours = NULL;
    size_t length = 0;
    require(ucp_worker_get_address(worker, &ours, &length), "ucp_worker_get_address");
    give(socket, ours, length);
    ucp_worker_release_address(worker, ours);
    take(socket, theirs, sizeof theirs);
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = (const ucp_address_t *)theirs};
    require(ucp_ep_create(worker, &params, &peer), "ucp_ep_create");
}

/* The server makes progress until the client has all that it needs, and then both just exit. */
static void part(bool client, int socket) {
    char byte = 0;
    if (client) {
        give(socket, &byte, 1);
    }
    for (unsigned turns = 0; !client && recv(socket, &byte, 1, MSG_DONTWAIT) < 0;) {
        make_progress(&turns);
    }
}

static double run_side(bool client, int socket) {
    const uint64_t iterations = number("iterations", 10000, 1);
    static window_t sends, receives;
    sends = make_window();
    receives = make_window();
    make_worker();
    swap_addresses(socket);
    run_phase(client, &sends, &receives, number("warmup", iterations / 10, 0));
    const double start = now();
    run_phase(client, &sends, &receives, iterations);
    const double seconds = now() - start;
    part(client, socket);
    return seconds;
}

static void serve_traffic(int socket) {
    run_side(false, socket);
}

static void bandwidth(void) {
    const uint64_t messages = number("iterations", 10000, 1) * (both_ways ? 2 : 1);
    const size_t size = number("size", 8, 1);
    report_traffic(run_side(true, fork_peer(serve_traffic)), messages, size);
}

static void latency(void) {
    both_ways = true;
    bandwidth();
}

/* Connections. */

static ucp_conn_request_h caller;

static void on_caller(ucp_conn_request_h request, void *unused) {
    (void)unused;
    caller = request;
}

/* The other side's close arrives here. A real failure fails an operation as well. */
static void on_error(void *unused, ucp_ep_h endpoint, ucs_status_t status) {
    (void)unused, (void)endpoint, (void)status;
}

static void open_peer(ucp_ep_params_t params) {
    params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLER | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE;
    params.err_handler.cb = on_error;
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    require(ucp_ep_create(worker, &params, &peer), "ucp_ep_create");
}

static void serve_connections(int socket) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {(const struct sockaddr *)&address, sizeof address},
        .conn_handler = {on_caller, NULL}};
    ucp_listener_attr_t bound = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    ucp_listener_h listener = NULL;
    make_worker();
    require(ucp_listener_create(worker, &params, &listener), "ucp_listener_create");
    require(ucp_listener_query(listener, &bound), "ucp_listener_query");
    give(socket, &bound.sockaddr, sizeof address);
    for (uint64_t left = 1; left != 0;) {
        for (unsigned turns = 0; caller == NULL;) {
            make_progress(&turns);
        }
        if (peer != NULL) { /* The client has closed it by now. */
            outcome_of(ucp_ep_close_nbx(
                peer, &(ucp_request_param_t){.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                             .flags = UCP_EP_CLOSE_FLAG_FORCE}));
        }
        open_peer((ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                                    .conn_request = caller});
        caller = NULL;
        send_word(left = receive_word());
    }
    part(false, socket);
}

static void connections(void) {
    const uint64_t iterations = number("iterations", 1000, 1);
    const uint64_t warmup = number("warmup", iterations / 10, 0);
    connecting = true;
    const int socket = fork_peer(serve_connections);
    struct sockaddr_in address;
    double start = 0;
    make_worker();
    take(socket, &address, sizeof address);
    for (uint64_t left = warmup + iterations; left != 0; --left) {
        start = left == iterations ? now() : start;
        open_peer(
            (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
                              .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
                              .sockaddr = {(const struct sockaddr *)&address, sizeof address}});
        send_word(left - 1);
        receive_word();
        require(outcome_of(ucp_ep_close_nbx(peer, &plain)), "cannot close");
    }
    report("connections_per_s", (double)iterations / (now() - start));
    part(true, socket);
}

static void version(void) {
    report_text("version", ucp_get_version_string());
}

int main(int argc, char **argv) {
    static const benchmark_t benchmarks[] = {
        {"tag_lat", "size iterations warmup touch rotate", latency},
        {"tag_bw", "size window iterations warmup touch rotate", bandwidth},
        {"connections", "iterations warmup", connections},
        {"version", "", version},
        {0}};
    return run_benchmark(argc, argv, benchmarks);
}
