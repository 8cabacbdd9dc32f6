/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers: their addresses, from the modex, and the connections to them, made on first use. */
#include "adapters/openmpi/btl.h"

#include <opal/mca/pmix/pmix.h>

#include <unistd.h>

bool publish_card(void) {
    const void *address = NULL;
    size_t length = 0;
    weft_worker_address(MAIN_LANE->worker, &address, &length);
    struct card *card = allocate(sizeof *card + length);
    card->worker = weft_worker_id(MAIN_LANE->worker);
    memcpy(card->address, address, length);
    int status = OPAL_ERROR;
    OPAL_MODEX_SEND(status, OPAL_PMIX_GLOBAL, &mca_btl_weft_component.btl_version, card,
                    sizeof *card + length);
    free(card);
    return status == OPAL_SUCCESS;
}

/* NULL if the process does not run this BTL. */
static struct mca_btl_base_endpoint_t *look_up(opal_proc_t *proc) {
    struct card *card = NULL;
    size_t size = 0;
    int status = OPAL_ERROR;
    OPAL_MODEX_RECV(status, &mca_btl_weft_component.btl_version, &proc->proc_name, (void **)&card,
                    &size);
    if (status != OPAL_SUCCESS || size <= sizeof *card) {
        free(card);
        return NULL;
    }
    const size_t table = btl.lane_count * sizeof(struct connection *);
    struct mca_btl_base_endpoint_t *peer = allocate(sizeof *peer + table);
    peer->card = card;
    peer->card_size = size;
    memset(peer->connections, 0, table);
    return peer;
}

/* This takes no lane's lock. Open MPI calls it under a lock of its own, which a message's handler
 * also takes when it answers a stranger. */
int add_procs(mca_btl_base_module_t *self, size_t count, opal_proc_t **procs,
              struct mca_btl_base_endpoint_t **peers, opal_bitmap_t *reachable) {
    (void)self;
    for (size_t i = 0; i < count; ++i) {
        peers[i] = look_up(procs[i]);
        if (peers[i] != NULL && reachable != NULL) {
            opal_bitmap_set_bit(reachable, (int)i);
        }
    }
    return OPAL_SUCCESS;
}

int del_procs(mca_btl_base_module_t *self, size_t count, opal_proc_t **procs,
              struct mca_btl_base_endpoint_t **peers) {
    (void)self, (void)procs;
    for (size_t i = 0; i < count; ++i) {
        if (peers[i] != NULL) {
            free(peers[i]->card);
            free(peers[i]);
        }
    }
    return OPAL_SUCCESS;
}

static void on_end(void *user_data, weft_endpoint_t *endpoint, weft_status_t status,
                   const char *message) {
    (void)user_data, (void)endpoint;
    if (status != WEFT_ERR_CLOSED && !btl.closing) {
        fail("to keep a connection", message);
    }
}

static const weft_endpoint_params_t endpoint_params = {.size = sizeof endpoint_params,
                                                       .on_error = on_end};

static struct connection *add_connection(struct lane *lane, weft_endpoint_t *endpoint,
                                         uint64_t worker) {
    struct connection *connection = allocate(sizeof *connection);
    *connection = (struct connection){.endpoint = endpoint, .next = lane->connections};
    lane->connections = connection;
    if (opal_hash_table_set_value_uint64(&lane->by_worker, worker, connection) != OPAL_SUCCESS) {
        fail("to allocate", "out of memory");
    }
    return connection;
}

/* Owning a peer's connection is what brings word of that peer's death. */
void adopt_peer(void *lane, weft_endpoint_t *endpoint) {
    weft_endpoint_info_t info = {.size = sizeof info};
    if (!btl.closing && weft_endpoint_query(endpoint, &info) == WEFT_OK &&
        weft_endpoint_adopt(endpoint, &endpoint_params) == WEFT_OK) {
        add_connection(lane, endpoint, info.peer);
    }
}

struct connection *connect_peer(struct lane *lane, struct mca_btl_base_endpoint_t *peer) {
    const struct card *card = peer->card;
    void *connection = NULL;
    if (opal_hash_table_get_value_uint64(&lane->by_worker, card->worker, &connection) !=
        OPAL_SUCCESS) {
        weft_endpoint_t *endpoint = NULL;
        if (weft_endpoint_create(lane->worker, card->address, peer->card_size - sizeof *card,
                                 &endpoint_params, &endpoint) != WEFT_OK) {
            fail("to connect", weft_last_error());
        }
        connection = add_connection(lane, endpoint, card->worker);
    }
    return peer->connections[lane - btl.lanes] = connection;
}

static void on_closed(const weft_completion_t *completion) {
    --*(size_t *)completion->user_data;
}

/* Closing in order tells the peers that this is no failure. WEFT_CLOSE_TIMEOUT bounds the wait. */
void close_connections(void) {
    struct lane *const end = btl.lanes + btl.lane_count;
    size_t open = 0;
    for (struct lane *lane = btl.lanes; lane != end; ++lane) {
        for (struct connection *each = lane->connections; each != NULL; each = each->next) {
            const weft_op_t *op = WEFT_OP(.callback = on_closed, .user_data = &open);
            open += weft_endpoint_close(each->endpoint, op) == WEFT_IN_PROGRESS;
        }
    }
    while (open != 0) {
        unsigned events = 0;
        for (struct lane *lane = btl.lanes; lane != end; ++lane) {
            events += lane->worker != NULL ? weft_worker_progress(lane->worker) : 0;
        }
        if (events == 0) {
            usleep(50);
        }
    }
}

void destroy_connections(struct lane *lane) {
    while (lane->connections != NULL) {
        struct connection *connection = lane->connections;
        lane->connections = connection->next;
        for (size_t i = 0; i < KEYS_PER_CONNECTION; ++i) {
            weft_key_destroy(connection->keys[i].key);
        }
        weft_endpoint_destroy(connection->endpoint);
        free(connection);
    }
}
