/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the Open MPI BTL share: its state, its lanes and its connections.
 *
 * A lane is a Weft worker and its lock. The main lane carries pml/ob1's messages and serves every
 * peer's one-sided operations. The others only start one-sided operations, each for the threads
 * that are pinned to it, so they are opened on first use and polled only while they have work.
 */
#ifndef WEFT_ADAPTERS_OPENMPI_BTL_H
#define WEFT_ADAPTERS_OPENMPI_BTL_H

#include <opal_config.h>

#include <opal/class/opal_hash_table.h>
#include <opal/mca/btl/btl.h>
#include <opal/threads/thread_usage.h>
#include <opal/util/proc.h>
#include <weft/weft.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum { MAX_LANES = 64, KEYS_PER_CONNECTION = 16 };

enum {
    /* pml/ob1 puts its longest header and a registration handle in one fragment. */
    MIN_FRAGMENT = 512,
    MAX_FRAGMENT = 1 << 30
};

/* The BTL's own active messages, above Open MPI's tags. */
enum { AM_SAME_JOB = MCA_BTL_TAG_MAX + 1, AM_QUESTION, AM_ANSWER };

/* Something that has ended and owes Open MPI a callback. Callbacks are made from progress and
 * outside the lock, so they cannot nest in a send, and may use any lane. */
struct task {
    struct task *next;
    /* Frees the task, after calling Open MPI if `report`. */
    void (*finish)(struct task *task, bool report);
};

struct lane {
    _Alignas(128) weft_worker_t *_Atomic worker; /* NULL until the lane is first used. */
    atomic_bool polling;
    atomic_bool finishing; /* One thread at a time finishes its tasks, so they keep their order. */
    atomic_uint waiting;   /* Threads that want the lock. */
    atomic_uint accesses;  /* One-sided operations and flushes whose task has not finished. */
    atomic_bool wrote;     /* A put that has no task came after the latest flush. */
    _Atomic uint64_t flushes_begun;
    _Atomic uint64_t flushes_ended;
    pthread_mutex_t lock; /* Recursive, as a message's handler sends. It guards the rest. */
    struct task *tasks;
    struct task **tasks_end;
    struct connection *connections;
    opal_hash_table_t by_worker; /* The connections, by the id of the peer's worker. */
};

struct known_key {
    uint64_t digest;
    uint64_t address; /* Of the region, in the peer. */
    uint64_t length;
    weft_key_t *key;
};

/* A lane's Weft endpoint, made by either side. It lasts until the module is finalized. */
struct connection {
    weft_endpoint_t *endpoint;
    struct connection *next;
    bool same_job; /* Another job's process may have disconnected, and then its death is its own. */
    /* The peer's keys that were used lately, by their digests. */
    struct known_key keys[KEYS_PER_CONNECTION];
};

/* What a process publishes: its main worker's id and address. */
struct card {
    uint64_t worker;
    unsigned char address[];
};

/* A peer, as Open MPI holds it. */
struct mca_btl_base_endpoint_t {
    struct card *card;
    size_t card_size;
    bool same_job;
    struct connection *connections[]; /* By lane, under that lane's lock; NULL until it is used. */
};

/* What a peer gets of a registration. Open MPI copies it as bytes. */
struct mca_btl_base_registration_handle_t {
    uint64_t digest : 48; /* Of `key`, which holds a random secret. */
    uint64_t length : 16; /* Of `key`. Zero for an offer, whose `key` begins with its tag. */
    unsigned char key[MCA_BTL_REG_HANDLE_MAX_SIZE - sizeof(uint64_t)];
};
_Static_assert(sizeof(mca_btl_base_registration_handle_t) == MCA_BTL_REG_HANDLE_MAX_SIZE,
               "a handle fills what Open MPI allows");

static inline bool covers(uint64_t start, uint64_t length, uint64_t address, uint64_t size) {
    return size <= length && address - start <= length - size;
}

struct state {
    bool closing; /* The layers above are gone, and a peer's end is no failure. */
    unsigned lane_count;
    weft_context_t *context;
    mca_btl_base_module_error_cb_fn_t on_error;
    struct lane lanes[MAX_LANES];
};

extern WEFT_API mca_btl_base_component_t mca_btl_weft_component;

#pragma GCC visibility push(hidden)

extern struct state btl;
extern mca_btl_base_module_t module;

#define MAIN_LANE (&btl.lanes[0])

/* component.c */

/* Ends the job: Open MPI 4 cannot go on without a message, and would wait for it for ever. */
_Noreturn void fail(const char *doing, const char *reason);
/* Ends the job unless an allocation, such as one within a call of Open MPI's, has succeeded. */
void check_allocated(bool allocated);
void *allocate(size_t size);

static inline void check(const weft_completion_t *completion, const char *doing) {
    if (OPAL_UNLIKELY(completion->status != WEFT_OK) && !btl.closing) {
        fail(doing, completion->message);
    }
}

/* lanes.c */

void lanes_init(unsigned count);
/* Under the lane's lock. Returns false if its worker cannot be made. */
bool lane_open(struct lane *lane, uint64_t flags);
void lanes_destroy(void);
/* The lane for this thread's one-sided operations. */
struct lane *own_lane(void);
void lane_lock_contended(struct lane *lane);
int lane_progress(struct lane *lane);
int progress(void);

static inline void lane_lock(struct lane *lane) {
    if (opal_using_threads() && pthread_mutex_trylock(&lane->lock) != 0) {
        lane_lock_contended(lane);
    }
}

static inline void lane_unlock(struct lane *lane) {
    if (opal_using_threads()) {
        pthread_mutex_unlock(&lane->lock);
    }
}

/* Under the lane's lock. */
static inline void lane_defer(struct lane *lane, struct task *task) {
    task->next = NULL;
    *lane->tasks_end = task;
    lane->tasks_end = &task->next;
}

/* Whether it has one-sided operations that a flush must wait for. */
static inline bool lane_is_busy(const struct lane *lane) {
    /* A flush counts as an access before it clears `wrote`. */
    return lane->wrote || lane->accesses != 0;
}

/* peers.c */

bool publish_card(void);
/* Lets peers say that they are of this job. */
bool expect_peers(void);
int add_procs(mca_btl_base_module_t *self, size_t count, opal_proc_t **procs,
              struct mca_btl_base_endpoint_t **peers, opal_bitmap_t *reachable);
int del_procs(mca_btl_base_module_t *self, size_t count, opal_proc_t **procs,
              struct mca_btl_base_endpoint_t **peers);
void adopt_peer(void *lane, weft_endpoint_t *endpoint);
struct connection *connect_peer(struct lane *lane, struct mca_btl_base_endpoint_t *peer);
void close_connections(void);
void destroy_connections(struct lane *lane);

/* Under the lane's lock. Never waits: what is posted queues until the connection is up. */
static inline struct connection *connection_to(struct lane *lane,
                                               struct mca_btl_base_endpoint_t *peer) {
    struct connection *connection = peer->connections[lane - btl.lanes];
    return OPAL_LIKELY(connection != NULL) ? connection : connect_peer(lane, peer);
}

/* messages.c */

int register_tag(mca_btl_base_module_t *self, mca_btl_base_tag_t tag,
                 mca_btl_base_module_recv_cb_fn_t callback, void *data);
mca_btl_base_descriptor_t *alloc_fragment(mca_btl_base_module_t *self,
                                          struct mca_btl_base_endpoint_t *peer, uint8_t order,
                                          size_t size, uint32_t flags);
int free_fragment(mca_btl_base_module_t *self, mca_btl_base_descriptor_t *descriptor);
mca_btl_base_descriptor_t *prepare_fragment(mca_btl_base_module_t *self,
                                            struct mca_btl_base_endpoint_t *peer,
                                            opal_convertor_t *convertor, uint8_t order,
                                            size_t reserve, size_t *size, uint32_t flags);
int send_fragment(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer,
                  mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag);
int send_at_once(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer,
                 opal_convertor_t *convertor, void *header, size_t header_size, size_t size,
                 uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                 mca_btl_base_descriptor_t **descriptor);

/* registrations.c */

mca_btl_base_registration_handle_t *register_memory(mca_btl_base_module_t *self,
                                                    struct mca_btl_base_endpoint_t *peer,
                                                    void *base, size_t size, uint32_t flags);
int deregister_memory(mca_btl_base_module_t *self, mca_btl_base_registration_handle_t *handle);
/* Under the main lane's lock. The handle of the newest region that holds a range, or NULL. */
const mca_btl_base_registration_handle_t *find_region(uint64_t address, uint64_t size);

/* keys.c */

/* Where an access goes. */
struct target {
    weft_endpoint_t *endpoint;
    const weft_key_t *key;
    uint64_t offset;
};

/* Returns false if the key is too long for a handle. */
bool pack_key(const weft_region_t *region, mca_btl_base_registration_handle_t *handle);
/* Whether a peer's handle is of a message that it has offered; if so, gives the tag. */
bool is_offer(const mca_btl_base_registration_handle_t *handle, uint64_t *tag);
/* Answers peers that have lost a handle. */
bool serve_keys(void);
/* Returns with the lane's lock taken; the result lasts until that is given up. */
struct target lock_target(struct lane *lane, struct mca_btl_base_endpoint_t *peer,
                          const mca_btl_base_registration_handle_t *handle, uint64_t address,
                          uint64_t size);

/* rma.c */

int rma_put(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
            uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
            mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags, int order,
            mca_btl_base_rdma_completion_fn_t callback, void *context, void *data);
int rma_get(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
            uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
            mca_btl_base_registration_handle_t *remote_handle, size_t size, int flags, int order,
            mca_btl_base_rdma_completion_fn_t callback, void *context, void *data);
int rma_apply(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, uint64_t remote,
              mca_btl_base_registration_handle_t *remote_handle, mca_btl_base_atomic_op_t operation,
              uint64_t operand, int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
              void *context, void *data);
int rma_fetch(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
              uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
              mca_btl_base_registration_handle_t *remote_handle, mca_btl_base_atomic_op_t operation,
              uint64_t operand, int flags, int order, mca_btl_base_rdma_completion_fn_t callback,
              void *context, void *data);
int rma_compare_swap(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer, void *local,
                     uint64_t remote, mca_btl_base_registration_handle_t *local_handle,
                     mca_btl_base_registration_handle_t *remote_handle, uint64_t compare,
                     uint64_t value, int flags, int order,
                     mca_btl_base_rdma_completion_fn_t callback, void *context, void *data);
int rma_flush(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer);

/* hooks.c */

/* Passes Open MPI's reports of released memory to Weft. Returns false if it has none. */
bool start_feeding_hooks(void);
void stop_feeding_hooks(void);

#pragma GCC visibility pop

#endif
