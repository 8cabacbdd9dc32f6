/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that put, get and apply atomics to every rank at once, on each kind of window. Plain MPI.
 *
 * usage: threads [THREADS [ROUNDS [static]]]
 * With one thread it asks only for MPI_THREAD_SINGLE. `static` leaves out the dynamic window.
 */
#include <mpi.h>

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 16, MAX_RANKS = 16, SLOT_WORDS = 12000, SUMS = 100 };

/* The start of each rank's window. A slot for each thread of each rank follows. */
struct counters {
    int64_t tickets;
    int64_t swapped;
    int64_t bits;
    int64_t sums[SUMS];
    int32_t narrow;
    int32_t beside_narrow;
};

enum flavor { CREATED, ALLOCATED, DYNAMIC, FLAVORS };

static int rank, ranks, threads = 4, rounds = 12;
static MPI_Win window;
static MPI_Aint bases[MAX_RANKS];

struct worker {
    pthread_t thread;
    int number; /* Among the threads of all ranks. */
    int64_t ticket_sum;
    int64_t out[SLOT_WORDS];
    int64_t in[SLOT_WORDS];
};

#define EXPECT(actual, expected) expect((actual), (expected), #actual, __LINE__)

static void expect(int64_t actual, int64_t expected, const char *what, int line) {
    if (actual != expected) {
        fprintf(stderr, "rank %d, line %d: %s is %lld, not %lld\n", rank, line, what,
                (long long)actual, (long long)expected);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static size_t slot_offset(int number) {
    return sizeof(struct counters) + (size_t)number * SLOT_WORDS * sizeof(int64_t);
}

#define COUNTER(target, name) (bases[target] + (MPI_Aint)offsetof(struct counters, name))

static int words_in(int round) {
    static const int lengths[] = {1, 7, 600, SLOT_WORDS};
    return lengths[round % 4];
}

static int64_t word(int number, int target, int round, int index) {
    return (int64_t)number << 48 | (int64_t)target << 40 | (int64_t)round << 16 | index;
}

static void put_and_get(struct worker *self, int target, int round) {
    const MPI_Aint slot = bases[target] + (MPI_Aint)slot_offset(self->number);
    const int count = words_in(round);
    for (int i = 0; i < count; ++i) {
        self->out[i] = word(self->number, target, round, i);
    }
    MPI_Request request = MPI_REQUEST_NULL;
    if (round % 3 == 0) {
        MPI_Rput(self->out, count, MPI_INT64_T, target, slot, count, MPI_INT64_T, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Put(self->out, count, MPI_INT64_T, target, slot, count, MPI_INT64_T, window);
    }
    MPI_Win_flush(target, window);
    if (round % 3 == 1) {
        MPI_Rget(self->in, count, MPI_INT64_T, target, slot, count, MPI_INT64_T, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Get(self->in, count, MPI_INT64_T, target, slot, count, MPI_INT64_T, window);
        MPI_Win_flush(target, window);
    }
    for (int i = 0; i < count; ++i) {
        EXPECT(self->in[i], self->out[i]);
    }
}

static void increment_by_swapping(int target) {
    int64_t seen = 0;
    for (int64_t guess = -1; seen != guess;) {
        guess = seen;
        const int64_t next = guess + 1;
        MPI_Compare_and_swap(&next, &guess, &seen, MPI_INT64_T, target, COUNTER(target, swapped),
                             window);
        MPI_Win_flush(target, window);
    }
}

static void apply_atomics(struct worker *self, int target) {
    const int64_t one = 1;
    const int64_t bit = (int64_t)1 << self->number % 63;
    const int32_t minus_one = -1;
    int64_t ticket = 0;
    int64_t addends[SUMS];
    for (int i = 0; i < SUMS; ++i) {
        addends[i] = i;
    }
    MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, target, COUNTER(target, tickets), MPI_SUM, window);
    MPI_Accumulate(&bit, 1, MPI_INT64_T, target, COUNTER(target, bits), 1, MPI_INT64_T, MPI_BOR,
                   window);
    MPI_Accumulate(&minus_one, 1, MPI_INT32_T, target, COUNTER(target, narrow), 1, MPI_INT32_T,
                   MPI_SUM, window);
    MPI_Accumulate(addends, SUMS, MPI_INT64_T, target, COUNTER(target, sums), SUMS, MPI_INT64_T,
                   MPI_SUM, window);
    MPI_Win_flush(target, window);
    self->ticket_sum += ticket;
    increment_by_swapping(target);
}

static void *work(void *argument) {
    struct worker *self = argument;
    for (int round = 0; round < rounds; ++round) {
        for (int step = 0; step < ranks; ++step) {
            const int target = (self->number + step) % ranks;
            put_and_get(self, target, round);
            apply_atomics(self, target);
        }
    }
    return NULL;
}

/* Returns the sum of the tickets that this rank's threads drew. */
static int64_t run_threads(void) {
    static struct worker workers[MAX_THREADS];
    for (int i = 0; i < threads; ++i) {
        workers[i].number = rank * threads + i;
        workers[i].ticket_sum = 0;
        EXPECT(i == 0 ? 0 : pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    work(&workers[0]);
    int64_t sum = 0;
    for (int i = 0; i < threads; ++i) {
        EXPECT(i == 0 ? 0 : pthread_join(workers[i].thread, NULL), 0);
        sum += workers[i].ticket_sum;
    }
    return sum;
}

static void check_window(const char *memory, int64_t ticket_sum) {
    const struct counters *counters = (const void *)memory;
    const int everyone = ranks * threads;
    const int64_t visits = (int64_t)everyone * rounds;
    EXPECT(ticket_sum, ranks * (visits * (visits - 1) / 2));
    EXPECT(counters->tickets, visits);
    EXPECT(counters->swapped, visits);
    EXPECT(counters->bits, everyone < 63 ? ((int64_t)1 << everyone) - 1 : INT64_MAX);
    EXPECT(counters->narrow, -visits);
    EXPECT(counters->beside_narrow, 0);
    for (int i = 0; i < SUMS; ++i) {
        EXPECT(counters->sums[i], i * visits);
    }
    for (int number = 0; number < everyone; ++number) {
        const int64_t *slot = (const void *)(memory + slot_offset(number));
        for (int i = 0; i < words_in(rounds - 1); ++i) {
            EXPECT(slot[i], word(number, rank, rounds - 1, i));
        }
    }
}

static char *open_window(enum flavor flavor, MPI_Aint size) {
    char *memory = flavor == ALLOCATED ? NULL : malloc(size);
    MPI_Aint base = 0;
    if (flavor == CREATED) {
        MPI_Win_create(memory, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    } else if (flavor == ALLOCATED) {
        MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    } else {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Win_attach(window, memory, size);
        MPI_Get_address(memory, &base);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    *(struct counters *)memory = (struct counters){0};
    MPI_Win_unlock(rank, window);
    MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, MPI_COMM_WORLD);
    return memory;
}

static void test(enum flavor flavor) {
    char *memory = open_window(flavor, (MPI_Aint)slot_offset(ranks * threads));
    MPI_Win_lock_all(0, window);
    int64_t ticket_sum = run_threads();
    MPI_Win_unlock_all(window);
    MPI_Allreduce(MPI_IN_PLACE, &ticket_sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    check_window(memory, ticket_sum);
    MPI_Win_unlock(rank, window);
    if (flavor == DYNAMIC) {
        MPI_Win_detach(window, memory);
    }
    MPI_Win_free(&window);
    if (flavor != ALLOCATED) {
        free(memory);
    }
}

int main(int argc, char **argv) {
    threads = argc > 1 ? (int)strtol(argv[1], NULL, 10) : threads;
    rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : rounds;
    const int needed = threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, needed, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    EXPECT(provided >= needed, 1);
    EXPECT(threads >= 1 && threads <= MAX_THREADS && ranks <= MAX_RANKS && rounds >= 1, 1);
    for (enum flavor flavor = CREATED; flavor != (argc > 3 ? DYNAMIC : FLAVORS); ++flavor) {
        test(flavor);
    }
    if (rank == 0) {
        printf("%d ranks of %d threads agree\n", ranks, threads);
    }
    MPI_Finalize();
    return 0;
}
