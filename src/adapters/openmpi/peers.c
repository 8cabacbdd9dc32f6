/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers: their addresses, from the modex, and the connections to them, made on first use. */
#include "adapters/openmpi/btl.h"

#include <opal/mca/pmix/pmix.h>
#include <opal/util/output.h>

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
    peer->same_job = proc->proc_name.jobid == OPAL_PROC_MY_NAME.jobid;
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
            check_allocated(opal_bitmap_set_bit(reachable, (int)i) == OPAL_SUCCESS);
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

/* Open MPI does not tell a BTL of MPI_Comm_disconnect(). So the loss of another job's process ends
 * this one only if an operation was under way, or is begun later. */
static void on_end(void *user_data, weft_endpoint_t *endpoint, weft_status_t status,
                   const char *message) {
    (void)endpoint;
    const struct connection *connection = user_data;
    if (status == WEFT_ERR_CLOSED || btl.closing) {
        return;
    }
    if (connection->same_job) {
        fail("to keep a connection", message);
    }
    opal_output(0, "btl/weft: rank %u lost a process of another job: %s", OPAL_PROC_MY_NAME.vpid,
                message);
}

#define PARAMS_OF(connection)                                                                      \
    WEFT_PARAMS(weft_endpoint_params_t, .on_error = on_end, .user_data = (connection))

static struct connection *make_connection(void) {
    struct connection *connection = allocate(sizeof *connection);
    *connection = (struct connection){0};
    return connection;
}

static void add_connection(struct lane *lane, struct connection *connection, uint64_t worker) {
    connection->next = lane->connections;
    lane->connections = connection;
    const int status = opal_hash_table_set_value_uint64(&lane->by_worker, worker, connection);
    check_allocated(status == OPAL_SUCCESS);
}

/* Owning a peer's connection is what brings word of that peer's death. */
void adopt_peer(void *lane, weft_endpoint_t *endpoint) {
    struct connection *connection = make_connection();
    weft_endpoint_info_t info = {.size = sizeof info};
    if (!btl.closing && weft_endpoint_query(endpoint, &info) == WEFT_OK &&
        weft_endpoint_adopt(endpoint, PARAMS_OF(connection)) == WEFT_OK) {
        connection->endpoint = endpoint;
        add_connection(lane, connection, info.peer);
    } else {
        free(connection);
    }
}

static void on_same_job(void *user_data, const weft_am_t *am) {
    (void)user_data;
    weft_endpoint_info_t info = {.size = sizeof info};
    if (weft_endpoint_query(am->reply, &info) == WEFT_OK && info.user_data != NULL) {
        ((struct connection *)info.user_data)->same_job = true;
    }
}

bool expect_peers(void) {
    return weft_am_set_handler(MAIN_LANE->worker, AM_SAME_JOB, on_same_job, NULL) == WEFT_OK;
}

static struct connection *dial(struct lane *lane, const struct mca_btl_base_endpoint_t *peer) {
    const struct card *card = peer->card;
    struct connection *connection = make_connection();
    if (weft_endpoint_create(lane->worker, card->address, peer->card_size - sizeof *card,
                             PARAMS_OF(connection), &connection->endpoint) != WEFT_OK ||
        (peer->same_job &&
         weft_am_send(connection->endpoint, AM_SAME_JOB, NULL, 0, NULL, 0, NULL) < 0)) {
        fail("to connect", weft_last_error());
    }
    add_connection(lane, connection, card->worker);
    return connection;
}

struct connection *connect_peer(struct lane *lane, struct mca_btl_base_endpoint_t *peer) {
    void *adopted = NULL;
    opal_hash_table_get_value_uint64(&lane->by_worker, peer->card->worker, &adopted);
    struct connection *connection = adopted != NULL ? adopted : dial(lane, peer);
    connection->same_job = peer->same_job;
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
