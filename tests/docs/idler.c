/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of the key-value store that stays connected, and says how its connection ends. */
#include "../../examples/kv/protocol.h"

#include <weft/weft.h>

#include <stdio.h>

int main(int argc, char **argv) {
    weft_context_t *context = NULL;
    weft_worker_t *worker = NULL;
    weft_endpoint_t *server = NULL;
    const weft_op_t *blocking = WEFT_OP(.flags = WEFT_OP_WAIT, .timeout_ns = 60000000000);
    if (argc != 2 || weft_context_create(NULL, &context) ||
        weft_worker_create(context, NULL, &worker) ||
        weft_endpoint_connect(worker, &(weft_socket_address_t){.text = argv[1]}, NULL, NULL,
                              &server) ||
        weft_am_send(server, KV_DELETE, "none", 4, NULL, 0, blocking) ||
        weft_tag_receive(worker, server, NULL, 0, 0, 0, blocking)) {
        puts(weft_last_error());
        return 1;
    }
    puts("answered");
    (void)fflush(stdout);

    const weft_status_t end = weft_tag_receive(worker, server, NULL, 0, 0, 0, blocking);
    puts(end == WEFT_ERR_CLOSED ? "closed" : end == WEFT_ERR_PEER_LOST ? "lost" : "something else");
    weft_endpoint_close(server, blocking);
    weft_endpoint_destroy(server);
    weft_worker_destroy(worker);
    weft_context_destroy(context);
    return 0;
}
