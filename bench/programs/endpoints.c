/* SPDX-License-Identifier: BSD-3-Clause */
/* What endpoints cost: in time and memory while they are idle, and to open and close.
 *
 * A forked server sends every message back. All the endpoints join the same two workers. */
#include "growth.h"

#include <malloc.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

enum { TAG_ECHO, TAG_USAGE, TAG_QUIT };

/* Long enough for acknowledgements to be sent and for unused rings to drop out of the poll. */
static const double settling_seconds = 0.1;
/* Long enough for shm links to free their side areas. */
static const double shrinking_seconds = 2.2;

typedef struct {
    double heap;
    double resident;
} usage_t;

static weft_worker_t *worker;
static awaited_t awaited;
static char *buffer;
static size_t capacity;

static usage_t measure_usage(void) {
    usage_t usage = {0};
#ifdef __GLIBC__
#if __GLIBC_PREREQ(2, 33)
    const struct mallinfo2 heap = mallinfo2();
    usage.heap = (double)(heap.uordblks + heap.hblkhd);
#endif
#endif
    char line[256];
    FILE *const file =
        fopen("/proc/self/smaps_rollup", "re"); /* The cheaper files are estimates. */
    require_system(file != NULL, "cannot open /proc/self/smaps_rollup");
    while (fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, "Rss:", 4) == 0) {
            usage.resident = 1024 * strtod(line + 4, NULL);
        }
    }
    (void)fclose(file);
    return usage;
}

static void start_side(const weft_worker_params_t *params) {
    capacity = number("size", 8, 1) + sizeof(usage_t);
    buffer = shared_memory(capacity);
    worker = make_worker(params);
    prepare_awaited(&awaited);
}

static void send_buffer(weft_endpoint_t *endpoint, size_t length, uint64_t tag) {
    await(worker, &awaited, weft_tag_send(endpoint, buffer, length, tag, &awaited.op));
}

static void receive_buffer(void) {
    await(worker, &awaited, weft_tag_receive(worker, NULL, buffer, capacity, 0, 0, &awaited.op));
}

/* The server's side. */

static void on_end(void *unused, weft_endpoint_t *endpoint, weft_status_t status,
                   const char *message) {
    (void)unused;
    if (status != WEFT_ERR_CLOSED) {
        fail("%s", message);
    }
    weft_endpoint_destroy(endpoint);
}

static const weft_endpoint_params_t served = {.size = sizeof served, .on_error = on_end};

static void on_peer(void *unused, weft_endpoint_t *endpoint) {
    (void)unused;
    require(weft_endpoint_adopt(endpoint, &served));
}

static void on_caller(void *unused, weft_caller_t *caller) {
    weft_endpoint_t *endpoint = NULL;
    (void)unused;
    require(weft_caller_accept(caller, worker, &served, &endpoint));
}

static void answer_until_quit(int socket) {
    for (receive_buffer(); awaited.result.tag != TAG_QUIT; receive_buffer()) {
        size_t length = awaited.result.length;
        if (awaited.result.tag == TAG_USAGE) {
            const usage_t usage = measure_usage();
            memcpy(buffer, &usage, length = sizeof usage);
        }
        send_buffer(awaited.result.endpoint, length, TAG_ECHO);
    }
    give(socket, "", 1);
    take(socket, buffer, 1);
}

static void serve_at_worker_address(int socket) {
    const void *address = NULL;
    size_t length = 0;
    start_side(WEFT_PARAMS(weft_worker_params_t, .on_peer = on_peer));
    require(weft_worker_address(worker, &address, &length));
    give(socket, address, length);
    answer_until_quit(socket);
}

static void serve_at_listener(int socket) {
    weft_listener_t *listener = NULL;
    struct sockaddr_storage address;
    start_side(NULL);
    require(
        weft_listener_create(worker,
                             WEFT_PARAMS(weft_listener_params_t, .address = {.text = "127.0.0.1:0"},
                                         .on_caller = on_caller),
                             &listener));
    require(weft_listener_address(listener, &address));
    give(socket, &address, sizeof(struct sockaddr_in));
    answer_until_quit(socket);
}

/* The client's side. */

static int server;
static _Alignas(struct sockaddr_storage) char address[65536];
static size_t address_length;
static weft_endpoint_t *busy;
static weft_endpoint_t **idle;
static size_t idle_count;

static void start_client(void (*serve)(int)) {
    number("size", 8, 1); /* So that only one process refuses it. */
    server = fork_peer(serve);
    start_side(NULL);
    address_length = take(server, address, sizeof address);
}

static void echo(weft_endpoint_t *endpoint, size_t length, uint64_t times) {
    for (uint64_t i = 0; i < times; ++i) {
        send_buffer(endpoint, length, TAG_ECHO);
        receive_buffer();
    }
}

/* Neither side leaves until the other has stopped making progress, so no endpoint fails. */
static void finish(weft_endpoint_t *endpoint) {
    send_buffer(endpoint, 0, TAG_QUIT);
    take(server, buffer, 1);
    give(server, "", 1);
    for (size_t i = 0; i < idle_count; ++i) {
        weft_endpoint_destroy(idle[i]);
    }
    weft_endpoint_destroy(endpoint);
    weft_worker_destroy(worker);
    free(idle);
}

/* Each has carried some messages both ways, and so is wholly open. */
static weft_endpoint_t *open_endpoint(void) {
    weft_endpoint_t *endpoint = NULL;
    require(weft_endpoint_create(worker, address, address_length, vital_endpoint(), &endpoint));
    echo(endpoint, number("size", 8, 1), number("messages", 1, 1));
    return endpoint;
}

static void settle(double seconds) {
    for (const double end = now() + seconds; now() < end;) {
        echo(busy, 8, 1);
    }
}

static void start_with_busy_endpoint(size_t fewest_idle) {
    idle_count = number("endpoints", 1000, fewest_idle);
    start_client(serve_at_worker_address);
    idle = malloc((idle_count + 1) * sizeof(weft_endpoint_t *));
    require_system(idle != NULL, "malloc");
    busy = open_endpoint();
}

static void open_idle_endpoints(void) {
    for (size_t i = 0; i < idle_count; ++i) {
        idle[i] = open_endpoint();
    }
    settle(settling_seconds);
    report_transport(idle_count != 0 ? idle[idle_count - 1] : busy);
}

void idle_latency(void) {
    const size_t size = number("size", 8, 1);
    const uint64_t iterations = number("iterations", 10000, 1);
    start_with_busy_endpoint(0);
    open_idle_endpoints();
    echo(busy, size, number("warmup", iterations / 10, 0));
    const double start = now();
    echo(busy, size, iterations);
    report_traffic(now() - start, 2 * iterations, size);
    finish(busy);
}

/* Of the client and then the server. */
static void survey(usage_t usage[2]) {
    send_buffer(busy, 0, TAG_USAGE);
    receive_buffer();
    memcpy(&usage[1], buffer, sizeof *usage);
    usage[0] = measure_usage();
}

static void report_larger_share(const char *key, double client, double server_side) {
    report(key, (client > server_side ? client : server_side) / (double)idle_count);
}

void idle_memory(void) {
    usage_t before[2];
    usage_t after[2];
    start_with_busy_endpoint(1);
    settle(settling_seconds);
    survey(before);
    open_idle_endpoints();
    if (number("messages", 1, 1) > 1) {
        settle(shrinking_seconds);
    }
    survey(after);
    if (after[0].heap != 0) { /* Only glibc's allocator tells. */
        report_larger_share("heap_bytes", after[0].heap - before[0].heap,
                            after[1].heap - before[1].heap);
    }
    report_larger_share("resident_bytes", after[0].resident - before[0].resident,
                        after[1].resident - before[1].resident);
    finish(busy);
}

static weft_endpoint_t *call_server(void) {
    const weft_socket_address_t remote = {.address = (const struct sockaddr *)address,
                                          .length = address_length};
    weft_endpoint_t *endpoint = NULL;
    require(weft_endpoint_connect(worker, &remote, NULL, vital_endpoint(), &endpoint));
    echo(endpoint, 8, 1);
    return endpoint;
}

static void open_and_close(uint64_t times) {
    for (uint64_t i = 0; i < times; ++i) {
        weft_endpoint_t *const endpoint = call_server();
        await(worker, &awaited, weft_endpoint_close(endpoint, &awaited.op));
        weft_endpoint_destroy(endpoint);
    }
}

void connections(void) {
    const uint64_t iterations = number("iterations", 1000, 1);
    start_client(serve_at_listener);
    open_and_close(number("warmup", iterations / 10, 0));
    const double start = now();
    open_and_close(iterations);
    report("connections_per_s", (double)iterations / (now() - start));
    finish(call_server());
}
