/* SPDX-License-Identifier: BSD-3-Clause */
/* A key-value server that runs until SIGTERM or SIGINT. All of its work is done in callbacks. */
#include "protocol.h"

#include <weft/weft.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* The table and each unfinished operation hold a reference, so a get outlasts a later put. */
typedef struct entry {
    unsigned references;
    size_t key_length;
    size_t value_length;
    char bytes[]; /* The key, then the value. */
} entry_t;

typedef struct client {
    weft_endpoint_t *endpoint;
    LIST_ENTRY(client) others;
} client_t;

static entry_t *table[KV_MAX_KEYS];
static LIST_HEAD(, client) clients;
static weft_worker_t *worker;
static volatile sig_atomic_t stopping;

/* The key's place, else a free one, else NULL. */
static entry_t **find(const void *key, size_t length) {
    entry_t **vacant = NULL;
    for (entry_t **place = table; place < table + KV_MAX_KEYS; ++place) {
        if (*place == NULL) {
            vacant = place;
        } else if ((*place)->key_length == length && memcmp((*place)->bytes, key, length) == 0) {
            return place;
        }
    }
    return vacant;
}

static void release(entry_t *entry) {
    if (entry != NULL && --entry->references == 0) {
        free(entry);
    }
}

/* If this fails the endpoint is closing or has ended, and the client learns of that. */
static void answer(weft_endpoint_t *client, uint64_t verdict) {
    weft_tag_send(client, NULL, 0, verdict, NULL);
}

static void on_value_received(const weft_completion_t *completion) {
    entry_t *entry = completion->user_data;
    if (completion->status == WEFT_OK) {
        entry_t **place = find(entry->bytes, entry->key_length);
        if (place != NULL) {
            release(*place);
            *place = entry;
            entry = NULL;
        }
        answer(completion->endpoint, place != NULL ? KV_DONE : KV_NO_ROOM);
    }
    release(entry);
}

static void on_put(void *user_data, const weft_am_t *put) {
    (void)user_data;
    entry_t *entry = put->length <= KV_MAX_VALUE
                         ? malloc(sizeof *entry + put->header_length + put->length)
                         : NULL;
    if (entry == NULL) {
        answer(put->reply, KV_NO_ROOM); /* A payload that is still with the sender never travels. */
        return;
    }
    *entry = (entry_t){1, put->header_length, put->length};
    memcpy(entry->bytes, put->header, put->header_length);

    /* One path serves short and long values: the callback runs unless the call returns an error. */
    const weft_op_t *op =
        WEFT_OP(.flags = WEFT_OP_ALWAYS_NOTIFY, .callback = on_value_received, .user_data = entry);
    if (weft_am_receive(put, entry->bytes + entry->key_length, entry->value_length, op) < 0) {
        release(entry);
        answer(put->reply, KV_NO_ROOM);
    }
}

static void on_value_sent(const weft_completion_t *completion) {
    release(completion->user_data);
}

static void on_get(void *user_data, const weft_am_t *get) {
    (void)user_data;
    entry_t **place = find(get->header, get->header_length);
    entry_t *entry = place != NULL ? *place : NULL;
    if (entry == NULL) {
        answer(get->reply, KV_MISSING);
    } else if (weft_tag_send(get->reply, entry->bytes + entry->key_length, entry->value_length,
                             KV_DONE, WEFT_OP(.callback = on_value_sent, .user_data = entry)) ==
               WEFT_IN_PROGRESS) {
        ++entry->references; /* In time: a callback never runs inside the call that posts it. */
    }
}

static void on_delete(void *user_data, const weft_am_t *request) {
    (void)user_data;
    entry_t **place = find(request->header, request->header_length);
    const int found = place != NULL && *place != NULL;
    if (found) {
        release(*place);
        *place = NULL;
    }
    answer(request->reply, found ? KV_DONE : KV_MISSING);
}

static void forget(client_t *client, weft_status_t status, const char *message) {
    if (status != WEFT_OK && status != WEFT_ERR_CLOSED) {
        (void)fprintf(stderr, "%s\n", message);
    }
    weft_endpoint_destroy(client->endpoint);
    LIST_REMOVE(client, others);
    free(client);
}

/* Runs however the client leaves, after the last completion of its endpoint. */
static void on_error(void *client, weft_endpoint_t *endpoint, weft_status_t status,
                     const char *message) {
    (void)endpoint;
    forget(client, status, message);
}

/* Takes the place of on_error() once this side has begun to close. */
static void on_closed(const weft_completion_t *completion) {
    forget(completion->user_data, completion->status, completion->message);
}

static void on_caller(void *user_data, weft_caller_t *caller) {
    (void)user_data;
    client_t *client = malloc(sizeof *client);
    if (client == NULL) {
        weft_caller_reject(caller, NULL, 0);
        return;
    }
    const weft_status_t status = weft_caller_accept(
        caller, worker,
        WEFT_PARAMS(weft_endpoint_params_t, .on_error = on_error, .user_data = client),
        &client->endpoint);
    if (status == WEFT_OK) {
        LIST_INSERT_HEAD(&clients, client, others);
        return;
    }
    (void)fprintf(stderr, "%s\n", weft_last_error());
    free(client);
    if (status == WEFT_ERR_LIMIT) { /* The caller still waits for an answer. */
        weft_caller_reject(caller, NULL, 0);
    }
}

/* A signal alone does not end a wait. */
static void on_signal(int number) {
    (void)number;
    stopping = 1;
    weft_worker_wake(worker);
}

static void handle_signals(void (*handler)(int)) {
    (void)signal(SIGINT, handler);
    (void)signal(SIGTERM, handler);
}

static void check(weft_status_t status) {
    if (status < 0) {
        (void)fprintf(stderr, "%s\n", weft_last_error());
        exit(1);
    }
}

static void print_port(const weft_listener_t *listener) {
    struct sockaddr_storage bound;
    char text[WEFT_SOCKET_ADDRESS_TEXT_SIZE];
    check(weft_listener_address(listener, &bound));
    check(weft_socket_address_text(&bound, text, sizeof text));
    printf("listening on port %s\n", strrchr(text, ':') + 1);
    (void)fflush(stdout);
}

/* Closes all at once, so that the clients that do not answer share one time-out. */
static void close_clients(void) {
    for (client_t *client = LIST_FIRST(&clients); client; client = LIST_NEXT(client, others)) {
        check(weft_endpoint_close(client->endpoint,
                                  WEFT_OP(.flags = WEFT_OP_ALWAYS_NOTIFY, .callback = on_closed,
                                          .user_data = client,
                                          .timeout_ns = KV_CLOSE_SECONDS * 1000000000ULL)));
    }
    while (!LIST_EMPTY(&clients)) {
        check(weft_worker_wait(worker, WEFT_FOREVER));
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: %s ADDRESS:PORT\n", argv[0]);
        return 2;
    }
    weft_context_t *context = NULL;
    weft_listener_t *listener = NULL;
    check(weft_context_create(NULL, &context));
    check(weft_worker_create(context, NULL, &worker));
    check(weft_am_set_handler(worker, KV_PUT, on_put, NULL));
    check(weft_am_set_handler(worker, KV_GET, on_get, NULL));
    check(weft_am_set_handler(worker, KV_DELETE, on_delete, NULL));
    check(weft_listener_create(
        worker,
        WEFT_PARAMS(weft_listener_params_t, .address.text = argv[1], .on_caller = on_caller),
        &listener));
    handle_signals(on_signal);
    print_port(listener);
    while (!stopping) {
        check(weft_worker_wait(worker, WEFT_FOREVER));
    }

    handle_signals(SIG_DFL); /* The handler must not outlive the worker. */
    weft_listener_destroy(listener);
    close_clients();
    weft_worker_destroy(worker);
    weft_context_destroy(context);
    for (size_t i = 0; i < KV_MAX_KEYS; ++i) {
        release(table[i]);
    }
    return 0;
}
