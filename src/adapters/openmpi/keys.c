/* SPDX-License-Identifier: BSD-3-Clause */
/* From Open MPI's registration handles to Weft's keys.
 *
 * For a dynamic window on the same host, osc/rdma passes a pointer into the owner's table of
 * handles, whose entries move when that process attaches or detaches memory. So a handle may be
 * torn, or a neighbour's. The digest and the region's bounds show that, and then the owner is
 * asked.
 */
#include "adapters/openmpi/btl.h"

#include <opal/runtime/opal_progress.h>

typedef mca_btl_base_registration_handle_t handle_t;

struct question {
    uint64_t address;
    uint64_t size;
};

/* A process asks one question at a time. */
static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool answered;
static handle_t answer;

static uint64_t digest_of(const handle_t *handle) {
    uint64_t sum = 0xcbf29ce484222325; /* FNV-1a. */
    for (size_t i = 0; i < handle->length; ++i) {
        sum = (sum ^ handle->key[i]) * 0x100000001b3;
    }
    return sum >> 16;
}

bool pack_key(const weft_region_t *region, handle_t *handle) {
    const void *key = NULL;
    size_t length = 0;
    if (weft_region_key(region, &key, &length) != WEFT_OK || length > sizeof handle->key) {
        return false;
    }
    memcpy(handle->key, key, length);
    handle->length = length;
    handle->digest = digest_of(handle);
    return true;
}

/* A peer's handle lies wherever Open MPI has copied it, aligned or not. */
static inline void copy_start(handle_t *to, const void *handle, size_t key_bytes) {
    memcpy(to, handle, offsetof(handle_t, key) + key_bytes);
}

bool is_offer(const handle_t *handle, uint64_t *tag) {
    handle_t copy;
    copy_start(&copy, handle, sizeof *tag);
    memcpy(tag, copy.key, sizeof *tag);
    return copy.length == 0;
}

static struct known_key *learn_key(struct connection *connection, const handle_t *handle) {
    handle_t copy;
    copy_start(&copy, handle, sizeof copy.key);
    if (copy.length == 0 || copy.length > sizeof copy.key || copy.digest != digest_of(&copy)) {
        return NULL;
    }
    struct known_key *known = &connection->keys[copy.digest % KEYS_PER_CONNECTION];
    weft_key_info_t info = {.size = sizeof info};
    weft_key_destroy(known->key);
    if (weft_key_unpack(btl.context, copy.key, copy.length, &known->key) != WEFT_OK ||
        weft_key_query(known->key, &info) != WEFT_OK) {
        fail("to read a window's key", weft_last_error());
    }
    *known = (struct known_key){copy.digest, info.address, info.length, known->key};
    return known;
}

/* NULL unless the handle is whole, and of a region that holds the range. */
static inline const struct known_key *key_of(struct connection *connection, const handle_t *handle,
                                             uint64_t address, uint64_t size) {
    handle_t head;
    copy_start(&head, handle, 0);
    const struct known_key *known = &connection->keys[head.digest % KEYS_PER_CONNECTION];
    if (OPAL_UNLIKELY(known->digest != head.digest || known->key == NULL)) {
        known = learn_key(connection, handle);
    }
    return known != NULL && covers(known->address, known->length, address, size) ? known : NULL;
}

/* Under the main lane's lock. */
static void tell(weft_endpoint_t *endpoint, unsigned id, const void *words, size_t length) {
    const weft_status_t status = weft_am_send(endpoint, id, words, length, NULL, 0, NULL);
    if (status < 0 && !btl.closing) {
        fail("to exchange a window's key", weft_status_string(status));
    }
}

static void on_question(void *user_data, const weft_am_t *am) {
    (void)user_data;
    const struct question *question = am->header;
    const handle_t *handle = am->header_length == sizeof *question
                                 ? find_region(question->address, question->size)
                                 : NULL;
    tell(am->reply, AM_ANSWER, handle, handle != NULL ? sizeof *handle : 0);
}

static void on_answer(void *user_data, const weft_am_t *am) {
    (void)user_data;
    answer = am->header_length == sizeof answer ? *(const handle_t *)am->header : (handle_t){0};
    answered = true;
}

bool serve_keys(void) {
    return weft_am_set_handler(MAIN_LANE->worker, AM_QUESTION, on_question, NULL) == WEFT_OK &&
           weft_am_set_handler(MAIN_LANE->worker, AM_ANSWER, on_answer, NULL) == WEFT_OK;
}

/* Only an MPI call gets here, never a callback, so it may wait. */
static handle_t ask_owner(struct mca_btl_base_endpoint_t *peer, struct question question) {
    pthread_mutex_lock(&asking);
    answered = false;
    lane_lock(MAIN_LANE);
    weft_endpoint_t *endpoint = connection_to(MAIN_LANE, peer)->endpoint;
    tell(endpoint, AM_QUESTION, &question, sizeof question);
    lane_unlock(MAIN_LANE);
    while (!answered) {
        opal_progress();
        /* The loss of another job's process does not end this one by itself. */
        weft_endpoint_info_t info = {.size = sizeof info};
        lane_lock(MAIN_LANE);
        weft_endpoint_query(endpoint, &info);
        lane_unlock(MAIN_LANE);
        if (info.state >= WEFT_ENDPOINT_CLOSED && !answered) {
            fail("to ask for a window's key", info.message);
        }
    }
    const handle_t handle = answer;
    pthread_mutex_unlock(&asking);
    return handle;
}

struct target lock_target(struct lane *lane, struct mca_btl_base_endpoint_t *peer,
                          const handle_t *handle, uint64_t address, uint64_t size) {
    lane_lock(lane);
    struct connection *connection = connection_to(lane, peer);
    const struct known_key *known = key_of(connection, handle, address, size);
    if (OPAL_UNLIKELY(known == NULL)) {
        lane_unlock(lane);
        const handle_t current = ask_owner(peer, (struct question){address, size});
        lane_lock(lane);
        known = key_of(connection, &current, address, size);
        if (known == NULL) {
            fail("in a one-sided operation", "its target has no window at that address");
        }
    }
    return (struct target){connection->endpoint, known->key, address - known->address};
}
