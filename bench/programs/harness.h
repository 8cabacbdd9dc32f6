/* SPDX-License-Identifier: BSD-3-Clause */
/* What the benchmark programs share: arguments, a forked peer, buffers, the clock and the result.
 *
 * Each is run as `PROGRAM BENCHMARK [KEY=VALUE...]`, prints one JSON object, and exits with 0, with
 * 1 after a failure, or with 2 after wrong usage. `cpus=A,B` pins it to A and its peer to B. */
#ifndef WEFT_BENCH_HARNESS_H
#define WEFT_BENCH_HARNESS_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { CACHE_LINE = 64 };

typedef struct {
    const char *name;
    const char *keys; /* Those that it takes besides `cpus`, with spaces between them. */
    void (*run)(void);
} benchmark_t;

/* The whole of main(). The list ends with an empty entry. */
int run_benchmark(int argc, char **argv, const benchmark_t *benchmarks);

/* The value of a key, which must be at least `low`. */
uint64_t number(const char *key, uint64_t fallback, uint64_t low);

/* Whether the key, whose value must be one of the two words, has the second. */
bool chooses(const char *key, const char *usual, const char *other);

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* Fails with errno's words unless `succeeded`. */
void require_system(bool succeeded, const char *what);

void report(const char *key, double value);
void report_text(const char *key, const char *text);

/* Reports `latency_us`, `messages_per_s` and `mib_per_s`, as weft-perf does. */
void report_traffic(double seconds, uint64_t messages, size_t size);

double now(void);

/* Pins the calling thread to that entry of `cpus`, if they were given. */
void pin(size_t index);

/* Forks a process that runs `work(argument)` and exits. If either fails, the other ends too. */
void fork_child(void (*work)(size_t), size_t argument);

/* Forks and pins a peer. Returns a socket that leads to the one that `serve` is given. */
int fork_peer(void (*serve)(int socket));

/* One record each, on that socket. take() returns the length. */
void give(int socket, const void *bytes, size_t length);
size_t take(int socket, void *bytes, size_t capacity);

/* Zeroed and touched pages, which children that are forked later share. */
void *shared_memory(size_t length);

/* For each fruitless turn of a loop that polls: gives way at times, in case the peer needs the CPU.
 */
static inline void spin(unsigned *turns) {
    if (++*turns % 4096 == 0) {
        sched_yield();
    }
}

/* Buffers as the keys `size`, `touch` and `rotate` ask; they mean what they do to weft-perf. */
typedef struct {
    char *memory;
    size_t size;
    size_t stride;
    size_t length;
    size_t offset;
    unsigned char stamp;
    bool touch;
} buffers_t;

/* `window` of them can be in use at once. */
buffers_t make_buffers(size_t window);

static inline char *next_buffer(buffers_t *buffers) {
    char *const buffer = buffers->memory + buffers->offset;
    buffers->offset += buffers->stride;
    if (buffers->offset == buffers->length) {
        buffers->offset = 0;
    }
    return buffer;
}

static inline const char *next_message(buffers_t *buffers) {
    char *const buffer = next_buffer(buffers);
    if (buffers->touch) {
        memset(buffer, ++buffers->stamp, buffers->size);
    }
    return buffer;
}

static inline void use_message(const buffers_t *buffers, const volatile char *buffer) {
    for (size_t offset = 0; buffers->touch && offset < buffers->size; offset += CACHE_LINE) {
        (void)buffer[offset];
    }
}

#endif
