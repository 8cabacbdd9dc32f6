/* SPDX-License-Identifier: BSD-3-Clause */
/* MPI programs that lead the BTL to its hard cases; btl.sh gives each its settings.
 *
 * usage: cases NAME [FOLDER]
 */
#include <mpi.h>
#include <weft/memhooks.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
#define WORLD MPI_COMM_WORLD

enum { LONGEST = (1 << 20) + 3 };

static int rank, ranks;
static const char *program;
static const char *folder = ".";
/* With room to leave every other byte out. */
static unsigned char out[2 * LONGEST], in[2 * LONGEST + 1];

static void give_up(const char *condition, int line) {
    fprintf(stderr, "rank %d, line %d: failed: %s\n", rank, line, condition);
    MPI_Abort(WORLD, 1);
    abort();
}

/* Ranks signal by files where they must stay out of MPI. */
static void set_flag(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_CREAT | O_WRONLY, 0600);
    REQUIRE(file >= 0 && close(file) == 0);
}

static void take_flag(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    while (unlink(path) != 0) {
        usleep(1000);
    }
}

static unsigned char byte_at(int index, int seed) {
    return (unsigned char)(1 + (index + (index >> 8) + seed) % 255);
}

static void fill(int length, int stride, int seed) {
    for (int i = 0; i < length; ++i) {
        out[(size_t)i * stride] = byte_at(i, seed);
    }
}

/* The bytes between and after must still be zero. */
static void verify(int length, int stride, int seed) {
    for (int i = 0; i <= length * stride; ++i) {
        REQUIRE(in[i] == (i % stride == 0 && i / stride < length ? byte_at(i / stride, seed) : 0));
    }
    memset(in, 0, (size_t)length * stride);
}

static MPI_Datatype bytes_apart(int stride) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(MPI_BYTE, 0, stride, &type);
    MPI_Type_commit(&type);
    return type;
}

typedef int (*send_t)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void pass_round(send_t send, int length, int send_stride, int receive_stride) {
    static int seed;
    MPI_Datatype sent = bytes_apart(send_stride), received = bytes_apart(receive_stride);
    const int from = (rank + ranks - 1) % ranks;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int count = -1;
    fill(length, send_stride, ++seed + rank);
    send(out, length, sent, (rank + 1) % ranks, 0, WORLD, &request);
    MPI_Recv(in, length, received, from, 0, WORLD, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_count(&status, MPI_BYTE, &count);
    REQUIRE(count == length);
    verify(length, receive_stride, seed + from);
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
}

static void attach_buffer(int size) {
    MPI_Buffer_attach(malloc(size), size);
}

static void detach_buffer(void) {
    void *buffer = NULL;
    int size = 0;
    MPI_Buffer_detach(&buffer, &size);
    free(buffer);
}

/* Every mode of sending, at the lengths where the protocol changes, contiguous or not. */
static void sizes(void) {
    static const int lengths[] = {0, 1, 35, 256, 257, 513, 32700, 32768, 65536, 70001, LONGEST};
    static const send_t modes[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    pass_round(MPI_Isend, 65536, 1, 1); /* While the peer's limits are unknown. */
    for (int i = 0; i < COUNT(lengths); ++i) {
        for (int mode = 0; mode < COUNT(modes); ++mode) {
            for (int layout = 0; layout < (lengths[i] < LONGEST ? 4 : 1); ++layout) {
                attach_buffer(lengths[i] + MPI_BSEND_OVERHEAD);
                pass_round(modes[mode], lengths[i], 1 + layout % 2, 1 + layout / 2);
                detach_buffer();
            }
        }
    }
}

static void truncation(void) {
    static const int lengths[] = {8, 200, 4000};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < COUNT(lengths); ++i) {
        int class = MPI_SUCCESS;
        fill(lengths[i], 1, i);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(in, 4, MPI_BYTE, 1 - rank, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Send(out, lengths[i], MPI_BYTE, 1 - rank, 0, WORLD);
        MPI_Error_class(MPI_Wait(&request, MPI_STATUS_IGNORE), &class);
        REQUIRE(class == MPI_ERR_TRUNCATE);
        verify(4, 1, i);
    }
}

/* Each kind of epoch, with more windows than a connection remembers keys. */
static void windows(void) {
    enum { WINDOWS = 20, LENGTH = 100000 };
    static const unsigned char constants[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    const int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    MPI_Win each[WINDOWS], constant;
    for (int i = 0; i < WINDOWS; ++i) {
        MPI_Win_create(in + i, LENGTH, 1, MPI_INFO_NULL, WORLD, &each[i]);
    }
    for (int i = 0; i < 2 * WINDOWS; ++i) {
        MPI_Win window = each[i % WINDOWS];
        const int start = WINDOWS - i % WINDOWS, length = LENGTH - WINDOWS;
        fill(length, 1, rank + i);
        if (i < WINDOWS) {
            MPI_Win_fence(0, window);
            MPI_Put(out, length, MPI_BYTE, next, start, length, MPI_BYTE, window);
            MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        } else {
            MPI_Barrier(WORLD);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
            MPI_Put(out, length, MPI_BYTE, next, start, length, MPI_BYTE, window);
            MPI_Win_unlock(next, window);
            MPI_Barrier(WORLD);
        }
        memmove(in, in + WINDOWS, length + WINDOWS);
        verify(length, 1, previous + i);
    }
    for (int i = 0; i < WINDOWS; ++i) {
        MPI_Win_free(&each[i]);
    }
    MPI_Win_create((void *)constants, sizeof constants, 1, MPI_INFO_NULL, WORLD, &constant);
    MPI_Win_fence(0, constant);
    MPI_Get(out, sizeof constants, MPI_BYTE, next, 0, sizeof constants, MPI_BYTE, constant);
    MPI_Win_fence(0, constant);
    REQUIRE(memcmp(out, constants, sizeof constants) == 0);
    MPI_Win_free(&constant);
}

/* osc/rdma offers the BTL each of these, and must be told to do the first three by itself. */
static void accumulations(void) {
    struct __attribute__((packed, aligned(8))) words {
        uint64_t most;
        double real;
        int32_t mask, swapped, compared;
        int64_t unaligned;
    } words = {.mask = 0xff}, given = {UINT64_MAX, 0.5, 0x3c, 7, 9, 5};
    const int32_t zero = 0;
    int32_t old = -1;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(&words, sizeof words, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
#define ACCUMULATE(field, type, operation)                                                         \
    MPI_Accumulate((char *)&given + offsetof(struct words, field), 1, type, 1 - rank,              \
                   offsetof(struct words, field), 1, type, operation, window)
    ACCUMULATE(most, MPI_UINT64_T, MPI_MAX);
    ACCUMULATE(real, MPI_DOUBLE, MPI_SUM);
    ACCUMULATE(unaligned, MPI_INT64_T, MPI_SUM);
    ACCUMULATE(mask, MPI_INT32_T, MPI_BAND);
    ACCUMULATE(mask, MPI_INT32_T, MPI_BXOR);
    ACCUMULATE(swapped, MPI_INT32_T, MPI_REPLACE);
    MPI_Compare_and_swap(&given.compared, &zero, &old, MPI_INT32_T, 1 - rank,
                         offsetof(struct words, compared), window);
    MPI_Win_fence(0, window);
    REQUIRE(words.most == UINT64_MAX && words.real == 0.5 && words.unaligned == 5);
    REQUIRE(words.mask == 0 && words.swapped == 7 && words.compared == 9 && old == 0);
    MPI_Win_free(&window);
}

/* Rank 1 keeps attaching and detaching a page below the one that rank 0 adds to, which moves that
 * one's handle while it is in use. */
static void attaching(void) {
    enum { ROUNDS = 300, WORDS = 100 };
    const size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *sums = (int *)(pages + 2 * page);
    int ones[WORDS];
    MPI_Aint address = 0;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Request finished = MPI_REQUEST_NULL;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_attach(window, sums, sizeof ones);
    MPI_Get_address(sums, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 1, WORLD);
    for (int i = 0; i < WORDS; ++i) {
        ones[i] = 1;
    }
    MPI_Win_lock_all(0, window);
    for (int i = 0; rank == 0 && i < ROUNDS; ++i) {
        MPI_Accumulate(ones, WORDS, MPI_INT, 1, address, WORDS, MPI_INT, MPI_SUM, window);
        MPI_Win_flush(1, window);
    }
    MPI_Ibarrier(WORLD, &finished);
    for (int done = 0; !done;) {
        MPI_Test(&finished, &done, MPI_STATUS_IGNORE);
        MPI_Win_attach(window, pages, 8);
        MPI_Test(&finished, &done, MPI_STATUS_IGNORE);
        MPI_Win_detach(window, pages);
    }
    MPI_Win_unlock_all(window);
    REQUIRE(sums[0] == rank * ROUNDS && sums[WORDS - 1] == rank * ROUNDS);
    MPI_Win_detach(window, sums);
    MPI_Win_free(&window);
}

static void *greet_everyone(void *argument) {
    const int tag = *(int *)argument;
    MPI_Request *receives = malloc(ranks * sizeof(MPI_Request));
    int *senders = calloc(ranks, sizeof *senders);
    for (int i = 0; i < ranks - 1; ++i) {
        MPI_Irecv(&senders[i], 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &receives[i]);
    }
    for (int step = 1; step < ranks; ++step) {
        MPI_Ssend(&rank, 1, MPI_INT, (rank + step) % ranks, tag, WORLD);
    }
    MPI_Waitall(ranks - 1, receives, MPI_STATUSES_IGNORE);
    int sum = rank;
    for (int i = 0; i < ranks - 1; ++i) {
        sum += senders[i];
    }
    REQUIRE(sum == ranks * (ranks - 1) / 2);
    free(receives);
    free(senders);
    return NULL;
}

/* A synchronous send is answered from its handler, here to a rank that this one has never named,
 * while other threads connect too. */
static void strangers(void) {
    int tags[] = {0, 1, 2};
    pthread_t threads[COUNT(tags)];
    for (int i = 0; i < COUNT(tags); ++i) {
        REQUIRE(pthread_create(&threads[i], NULL, greet_everyone, &tags[i]) == 0);
    }
    for (int i = 0; i < COUNT(tags); ++i) {
        pthread_join(threads[i], NULL);
    }
}

static void *flood_with_synchronous_sends(void *unused) {
    enum { MESSAGES = 20000 };
    static MPI_Request requests[2 * MESSAGES];
    static int numbers[MESSAGES], received[MESSAGES];
    for (int i = 0; i < MESSAGES; ++i) {
        MPI_Irecv(&received[i], 1, MPI_INT, 1 - rank, 0, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < MESSAGES; ++i) {
        numbers[i] = i;
        MPI_Issend(&numbers[i], 1, MPI_INT, 1 - rank, 0, WORLD, &requests[MESSAGES + i]);
    }
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    REQUIRE(memcmp(numbers, received, sizeof numbers) == 0);
    return unused;
}

/* Each handler answers into a link that is full of this rank's own messages. The stack has room for
 * a few dozen bytes for each of them, so handlers that nested would overflow it. */
static void flood(void) {
    pthread_attr_t small_stack;
    pthread_t thread;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 256 << 10);
    REQUIRE(pthread_create(&thread, &small_stack, flood_with_synchronous_sends, NULL) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&small_stack);
}

enum { REPEATS = 1200, REPEAT_WORDS = 10000 };

static void send_numbered(MPI_Comm unordered) {
    static const int lengths[] = {1, 0, 60, 1000, REPEAT_WORDS};
    static int message[REPEAT_WORDS];
    MPI_Request requests[REPEATS];
    attach_buffer(REPEATS / 2 * (REPEAT_WORDS * (int)sizeof(int) + MPI_BSEND_OVERHEAD));
    for (int i = 0; i < REPEATS; ++i) {
        (i % 2 == 0 ? MPI_Ibsend : MPI_Isend)(message, lengths[i % COUNT(lengths)], MPI_INT, 1, i,
                                              unordered, &requests[i]);
    }
    set_flag("sent");
    MPI_Waitall(REPEATS, requests, MPI_STATUSES_IGNORE);
    detach_buffer();
}

/* Messages that meet a full link are buffered. In-order matching would hide a second copy, so this
 * communicator does without it. */
static void once(void) {
    static bool seen[REPEATS];
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm unordered = MPI_COMM_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
    MPI_Comm_dup_with_info(WORLD, info, &unordered);
    MPI_Info_free(&info);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        send_numbered(unordered);
    } else {
        take_flag("sent");
        for (int i = 0; i < REPEATS; ++i) {
            MPI_Status status;
            MPI_Recv(in, REPEAT_WORDS, MPI_INT, 0, MPI_ANY_TAG, unordered, &status);
            REQUIRE(!seen[status.MPI_TAG]);
            seen[status.MPI_TAG] = true;
        }
    }
    int another = 0;
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, unordered, &another, MPI_STATUS_IGNORE);
    REQUIRE(!another);
    MPI_Comm_free(&unordered);
}

/* What a rank has completed must reach its peer with no further call. */
static void computing(void) {
    enum { BURST = 3 };
    MPI_Request requests[BURST];
    MPI_Barrier(WORLD);
    if (rank == 0) {
        for (int i = 0; i < BURST; ++i) {
            MPI_Send(out, 8, MPI_BYTE, 1, 0, WORLD);
        }
        take_flag("received");
        for (int i = 0; i < BURST; ++i) {
            MPI_Issend(out, 8, MPI_BYTE, 1, i, WORLD, &requests[i]);
        }
        MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
        set_flag("matched");
        MPI_Send(out, LONGEST, MPI_BYTE, 1, 0, WORLD);
        set_flag("fetched");
        return;
    }
    for (int i = 0; i < BURST; ++i) {
        MPI_Recv(in, 8, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    set_flag("received");
    MPI_Probe(0, BURST - 1, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < BURST; ++i) {
        MPI_Recv(in, 8, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
    }
    take_flag("matched");
    MPI_Recv(in, LONGEST, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    take_flag("fetched");
}

/* Rank 1 stays out of MPI while rank 0 writes its window. */
static void passive(void) {
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(in, LONGEST, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        take_flag("away");
        fill(LONGEST, 1, 0);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Put(out, LONGEST, MPI_BYTE, 1, 0, LONGEST, MPI_BYTE, window);
        MPI_Win_unlock(1, window);
        set_flag("written");
    } else {
        set_flag("away");
        take_flag("written");
        verify(LONGEST, 1, 0);
    }
    MPI_Win_free(&window);
}

/* Rank 1 speaks first and then breaks its connections, but lives on, so mpirun notices nothing. */
static void vanishing(void) {
    if (rank == 1) {
        MPI_Ssend(out, 1, MPI_BYTE, 0, 0, WORLD);
        execlp("sleep", "sleep", "60", (char *)NULL);
    }
    MPI_Recv(in, 1, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 1, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    REQUIRE(!"a message came from nowhere");
}

/* Runs the case in a second job too. Returns whether this is that child. */
static bool spawn_case(char *name, MPI_Comm *other) {
    MPI_Comm_get_parent(other);
    if (*other != MPI_COMM_NULL) {
        return true;
    }
    char *arguments[] = {name, (char *)folder, NULL};
    MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, WORLD, other, MPI_ERRCODES_IGNORE);
    return false;
}

/* A child breaks its connections when it has heard of a long message, and has not fetched it. */
static void unfetched(void) {
    MPI_Comm other = MPI_COMM_NULL;
    if (spawn_case("unfetched", &other)) {
        MPI_Probe(0, 0, other, MPI_STATUS_IGNORE);
        execlp("sleep", "sleep", "60", (char *)NULL);
    }
    MPI_Send(out, LONGEST, MPI_BYTE, 0, 0, other);
    REQUIRE(!"a message went nowhere");
}

/* A child that has disconnected breaks its connections, which must not harm the parent. */
static void disconnected(void) {
    MPI_Comm other = MPI_COMM_NULL;
    const bool child = spawn_case("disconnected", &other);
    fill(LONGEST, 1, child);
    MPI_Sendrecv(out, LONGEST, MPI_BYTE, 0, 0, in, LONGEST, MPI_BYTE, 0, 0, other,
                 MPI_STATUS_IGNORE);
    verify(LONGEST, 1, !child);
    MPI_Comm_disconnect(&other);
    if (child) {
        take_flag("parted");
        execlp("sleep", "sleep", "60", (char *)NULL);
    }
    /* The BTL's report on standard error says when it has noticed. */
    const int errors = memfd_create("errors", 0);
    REQUIRE(dup2(errors, STDERR_FILENO) == STDERR_FILENO);
    set_flag("parted");
    char report[512] = "";
    for (int found = 0; pread(errors, report, sizeof report - 1, 0) <= 0;) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
    }
    printf("%sthe parent lives\n", report);
    fflush(stdout);
    MPI_Abort(WORLD, 0); /* The child cannot finalize. */
}

static void count_report(void *reports, uintptr_t start, size_t length) {
    (void)start, (void)length;
    ++*(atomic_int *)reports;
}

/* The component's copy of a function of libweft-memhooks. */
#define HOOKS(library, name) ((__typeof__(name) *)dlsym(library, #name))

static void hooks(void) {
    static atomic_int reports;
    void *library = dlopen("libweft-memhooks.so.0", RTLD_NOW | RTLD_NOLOAD);
    REQUIRE(library != NULL);
    const bool fed = HOOKS(library, weft_memhooks_source)(NULL) == WEFT_MEMHOOKS_FED;
    void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(HOOKS(library, weft_memhooks_add_handler)(count_report, &reports) == 0);
    REQUIRE(HOOKS(library, weft_memhooks_watch)((uintptr_t)page, 4096) == 0);
    munmap(page, 4096);
    printf("%s, %s\n", fed ? "fed" : "not fed", reports != 0 ? "reported" : "not reported");
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
        int threads;
    } cases[] = {{"sizes", sizes},
                 {"truncation", truncation},
                 {"windows", windows},
                 {"disconnected", disconnected},
                 {"unfetched", unfetched},
                 {"attaching", attaching},
                 {"accumulations", accumulations},
                 {"strangers", strangers, MPI_THREAD_MULTIPLE},
                 {"flood", flood, MPI_THREAD_SERIALIZED},
                 {"once", once},
                 {"computing", computing},
                 {"passive", passive},
                 {"vanishing", vanishing},
                 {"hooks", hooks}};
    program = argv[0];
    folder = argc > 2 ? argv[2] : folder;
    for (int i = 0; argc > 1 && i < COUNT(cases); ++i) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            int provided = 0;
            MPI_Init_thread(&argc, &argv, cases[i].threads, &provided);
            MPI_Comm_rank(WORLD, &rank);
            MPI_Comm_size(WORLD, &ranks);
            REQUIRE(provided >= cases[i].threads);
            cases[i].run();
            return MPI_Finalize();
        }
    }
    fprintf(stderr, "usage: cases NAME [FOLDER]\n");
    return 2;
}
