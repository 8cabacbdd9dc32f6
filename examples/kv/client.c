/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts standard input under a key, prints a key's value, or deletes a key, by blocking calls. */
#include "protocol.h"

#include <weft/weft.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char value[KV_MAX_VALUE + 1]; /* One byte more, so that the server refuses a longer input. */

static void require(int success, const char *complaint) {
    if (!success) {
        (void)fprintf(stderr, "%s\n", complaint);
        exit(1);
    }
}

static void check(weft_status_t status) {
    require(status >= 0, weft_last_error());
}

/* The operations report the same failure. Without a handler it would be logged as well. */
static void ignore(void *user_data, weft_endpoint_t *server, weft_status_t status,
                   const char *message) {
    (void)user_data, (void)server, (void)status, (void)message;
}

/* The request of that name, or -1. */
static int request_named(const char *verb) {
    static const char *const verbs[] = {[KV_PUT] = "put", [KV_GET] = "get", [KV_DELETE] = "delete"};
    for (int id = KV_PUT; id <= KV_DELETE; ++id) {
        if (strcmp(verb, verbs[id]) == 0) {
            return id;
        }
    }
    return -1;
}

int main(int argc, char **argv) {
    const int id = argc == 4 ? request_named(argv[2]) : -1;
    if (id < 0) {
        (void)fprintf(stderr, "usage: %s HOST:PORT put|get|delete KEY\n", argv[0]);
        return 2;
    }
    const size_t length = id == KV_PUT ? fread(value, 1, sizeof value, stdin) : 0;
    require(!ferror(stdin), "cannot read the value");

    weft_context_t *context = NULL;
    weft_worker_t *worker = NULL;
    weft_endpoint_t *server = NULL;
    check(weft_context_create(NULL, &context));
    check(weft_worker_create(context, NULL, &worker));
    check(weft_endpoint_connect(worker, &(weft_socket_address_t){.text = argv[1]}, NULL,
                                WEFT_PARAMS(weft_endpoint_params_t, .on_error = ignore), &server));

    weft_completion_t answer;
    const weft_op_t *blocking = WEFT_OP(.flags = WEFT_OP_WAIT, .result = &answer);
    check(weft_am_send(server, (unsigned)id, argv[3], strlen(argv[3]), value, length, blocking));
    /* A mask of zero takes any tag. Naming the server ends the receive if the server dies. */
    check(weft_tag_receive(worker, server, value, sizeof value, 0, 0, blocking));

    check(weft_endpoint_close(server, WEFT_OP(.flags = WEFT_OP_WAIT)));
    weft_endpoint_destroy(server);
    weft_worker_destroy(worker);
    weft_context_destroy(context);

    require(answer.tag == KV_DONE, answer.tag == KV_MISSING ? "no such key" : "no room");
    require(fwrite(value, 1, answer.length, stdout) == answer.length && fflush(stdout) == 0,
            "cannot write the value");
    return 0;
}
