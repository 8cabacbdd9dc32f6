/* SPDX-License-Identifier: BSD-3-Clause */
/* The machine with no library in the way: a cache line, a ring in shared memory, and a socket.
 *
 * The latencies are close to the machine's limit. The rates are what plain code reaches, with one
 * system call for each message on a socket, and a library can beat them. */
#include "harness.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SLOTS = 512, IN_SLOT = 56, SIDE_AREA = 512 << 10, PIECE = 32 << 10 };

typedef _Atomic uint64_t counter_t;

/* One direction. A piece of a message lies in its slot if it fits, and else in the side area. */
typedef struct {
    struct {
        _Alignas(CACHE_LINE) counter_t number;
        char bytes[IN_SLOT];
    } slots[SLOTS];
    _Alignas(2 * CACHE_LINE) counter_t consumed;
    _Alignas(2 * CACHE_LINE) char side_area[SIDE_AREA];
} ring_t;

/* This process's end of the two rings, or of the socket. */
static struct {
    ring_t *out;
    ring_t *in;
    uint64_t sent;
    uint64_t received;
    uint64_t send_limit;
    size_t piece;   /* The room for each piece. */
    uint64_t depth; /* How many fit at once: a power of two. */
    int socket;
} end;

static ring_t *rings;
static int sockets[2];
static bool over_tcp;
static bool both_ways;

static uint64_t await_count(counter_t *counter, uint64_t least) {
    uint64_t count = 0;
    for (unsigned turns = 0;
         (count = atomic_load_explicit(counter, memory_order_acquire)) < least;) {
        spin(&turns);
    }
    return count;
}

static char *place_of(ring_t *ring, uint64_t piece) {
    return end.piece <= IN_SLOT ? ring->slots[piece % SLOTS].bytes
                                : ring->side_area + (piece & (end.depth - 1)) * end.piece;
}

static size_t put_piece(const char *bytes, size_t left) {
    const size_t length = left < end.piece ? left : end.piece;
    if (end.sent == end.send_limit) {
        end.send_limit = await_count(&end.out->consumed, end.sent + 1 - end.depth) + end.depth;
    }
    memcpy(place_of(end.out, end.sent), bytes, length);
    atomic_store_explicit(&end.out->slots[end.sent % SLOTS].number, end.sent + 1,
                          memory_order_release);
    ++end.sent;
    return length;
}

static size_t get_piece(char *bytes, size_t left) {
    const size_t length = left < end.piece ? left : end.piece;
    await_count(&end.in->slots[end.received % SLOTS].number, end.received + 1);
    memcpy(bytes, place_of(end.in, end.received), length);
    if ((++end.received & (end.depth / 4 - 1)) == 0) {
        atomic_store_explicit(&end.in->consumed, end.received, memory_order_release);
    }
    return length;
}

static size_t moved_by(ssize_t outcome, unsigned *turns) {
    if (outcome > 0) {
        return (size_t)outcome;
    }
    require_system(outcome < 0 && errno == EAGAIN, "the socket has failed");
    spin(turns);
    return 0;
}

static void send_bytes(const char *bytes, size_t length) {
    unsigned turns = 0;
    for (size_t done = 0; done < length;) {
        done += over_tcp ? moved_by(send(end.socket, bytes + done, length - done,
                                         MSG_DONTWAIT | MSG_NOSIGNAL),
                                    &turns)
                         : put_piece(bytes + done, length - done);
    }
}

static void receive_bytes(char *bytes, size_t length) {
    unsigned turns = 0;
    for (size_t done = 0; done < length;) {
        done += over_tcp
                    ? moved_by(recv(end.socket, bytes + done, length - done, MSG_DONTWAIT), &turns)
                    : get_piece(bytes + done, length - done);
    }
}

static void connect_sockets(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *const name = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    sockets[0] = socket(AF_INET, SOCK_STREAM, 0);
    require_system(bind(listener, name, length) == 0 && listen(listener, 1) == 0 &&
                       getsockname(listener, name, &length) == 0 &&
                       connect(sockets[0], name, length) == 0 &&
                       (sockets[1] = accept(listener, NULL, NULL)) >= 0,
                   "cannot connect over loopback");
    close(listener);
    for (int side = 0; side < 2; ++side) {
        require_system(
            setsockopt(sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0,
            "TCP_NODELAY");
    }
}

static void take_end(size_t side, size_t size) {
    end.out = &rings[side];
    end.in = &rings[1 - side];
    end.socket = sockets[side];
    for (end.piece = IN_SLOT; end.piece < size && end.piece < PIECE;) {
        end.piece = end.piece == IN_SLOT ? CACHE_LINE : 2 * end.piece;
    }
    end.depth = end.piece * SLOTS <= SIDE_AREA ? SLOTS : SIDE_AREA / end.piece;
    end.send_limit = end.depth;
}

/* Side 0 speaks first. In one direction, the phase ends when side 1 has confirmed the last byte. */
static void run_phase(size_t side, buffers_t *sources, buffers_t *destinations, uint64_t count) {
    for (uint64_t i = 0; i < count; ++i) {
        if (side == 0) {
            send_bytes(next_message(sources), sources->size);
        }
        if (side == 1 || both_ways) {
            char *const buffer = next_buffer(destinations);
            receive_bytes(buffer, destinations->size);
            use_message(destinations, buffer);
        }
        if (side == 1 && both_ways) {
            send_bytes(next_message(sources), sources->size);
        }
    }
}

static void confirm(size_t side) {
    char byte = 0;
    if (side == 0) {
        receive_bytes(&byte, 1);
    } else {
        send_bytes(&byte, 1);
    }
}

static double run_side(size_t side) {
    const uint64_t iterations = number("iterations", 10000, 1);
    buffers_t sources = make_buffers(1);
    buffers_t destinations = make_buffers(1);
    take_end(side, sources.size);
    run_phase(side, &sources, &destinations, number("warmup", iterations / 10, 0));
    confirm(side);
    const double start = now();
    run_phase(side, &sources, &destinations, iterations);
    if (!both_ways) {
        confirm(side);
    }
    const double seconds = now() - start;
    free(sources.memory);
    free(destinations.memory);
    return seconds;
}

static void serve_traffic(int unused) {
    (void)unused;
    run_side(1);
}

static void bandwidth(void) {
    const uint64_t messages = number("iterations", 10000, 1) * (both_ways ? 2 : 1);
    const size_t size = number("size", 8, 1);
    over_tcp = chooses("transport", "shm", "tcp");
    rings = shared_memory(2 * sizeof *rings);
    if (over_tcp) {
        connect_sockets();
    }
    fork_peer(serve_traffic);
    report_traffic(run_side(0), messages, size);
}

static void latency(void) {
    both_ways = true;
    bandwidth();
}

enum { BATCHES = 41, BATCH = 200 };

static void return_line(int unused) {
    (void)unused;
    for (uint64_t count = 1; count <= (uint64_t)BATCHES * BATCH; ++count) {
        await_count(&rings[0].consumed, count);
        atomic_store_explicit(&rings[1].consumed, count, memory_order_release);
    }
}

static int by_value(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The time for one CPU to see the other's store: a median, which ignores a few interruptions. */
static void line(void) {
    double seconds[BATCHES];
    uint64_t count = 0;
    rings = shared_memory(2 * sizeof *rings);
    fork_peer(return_line);
    for (size_t batch = 0; batch < BATCHES; ++batch) {
        const double start = now();
        for (size_t i = 0; i < BATCH; ++i) {
            atomic_store_explicit(&rings[0].consumed, ++count, memory_order_release);
            await_count(&rings[1].consumed, count);
        }
        seconds[batch] = now() - start;
    }
    qsort(seconds, BATCHES, sizeof *seconds, by_value);
    report("line_ns", seconds[BATCHES / 2] * 1e9 / (2 * BATCH));
}

int main(int argc, char **argv) {
    static const char keys[] = "transport size iterations warmup touch rotate";
    static const benchmark_t benchmarks[] = {
        {"line", "", line}, {"tag_lat", keys, latency}, {"tag_bw", keys, bandwidth}, {0}};
    return run_benchmark(argc, argv, benchmarks);
}
