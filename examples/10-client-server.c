/* SPDX-License-Identifier: BSD-3-Clause */
/* A server listens on a port and decides on each client by the private data that it brings. */
#include "example.h"

#include <netinet/in.h>

enum { QUESTION_TAG = 1, ANSWER_TAG = 2 };

static const char protocol[] = "squares/2";

static int is_ours(const weft_caller_info_t *info) {
    return info->private_length == strlen(protocol) &&
           memcmp(info->private_data, protocol, info->private_length) == 0;
}

/* The decision could also be made later, on another thread, and for another worker. */
static void on_caller(void *user_data, weft_caller_t *caller) {
    example_t *self = user_data;
    weft_caller_info_t info = {.size = sizeof info};
    check(weft_caller_query(caller, &info));
    if (self->peer != NULL || !is_ours(&info)) {
        const char *reason = self->peer != NULL ? "busy" : "only squares/2 is spoken here";
        check(weft_caller_reject(caller, reason, strlen(reason)));
        return;
    }
    const char *welcome = "ask away";
    check(weft_caller_accept(caller, self->worker,
                             WEFT_PARAMS(weft_endpoint_params_t, .private_data = welcome,
                                         .private_length = strlen(welcome)),
                             &self->peer));
}

static void run_server(example_t *self, int to_client) {
    weft_listener_t *listener = NULL;
    check(weft_listener_create(self->worker,
                               WEFT_PARAMS(weft_listener_params_t, .address.text = "127.0.0.1:0",
                                           .on_caller = on_caller, .user_data = self),
                               &listener));

    /* Port 0 lets the system choose. A real server has a port that its clients know. */
    struct sockaddr_storage bound;
    check(weft_listener_address(listener, &bound));
    char text[WEFT_SOCKET_ADDRESS_TEXT_SIZE];
    check(weft_socket_address_text(&bound, text, sizeof text));
    check_system(dprintf(to_client, "%s", text) > 0, "sending the address");

    while (self->peer == NULL) {
        check(weft_worker_wait(self->worker, WEFT_FOREVER));
    }
    weft_listener_destroy(listener); /* Endpoints that it accepted go on. */

    uint64_t number = 0;
    check(weft_tag_receive(self->worker, self->peer, &number, sizeof number, QUESTION_TAG, EXACT,
                           BLOCKING));
    number *= number;
    check(weft_tag_send(self->peer, &number, sizeof number, ANSWER_TAG, BLOCKING));
}

static void on_open(void *user_data, weft_endpoint_t *endpoint, const void *data, size_t length) {
    (void)endpoint;
    printf("accepted: %.*s\n", (int)length, (const char *)data);
    *(int *)user_data = 1;
}

static void on_error(void *user_data, weft_endpoint_t *endpoint, weft_status_t status,
                     const char *message) {
    if (status == WEFT_ERR_REJECTED) {
        weft_endpoint_info_t info = {.size = sizeof info};
        check(weft_endpoint_query(endpoint, &info));
        printf("rejected: %.*s\n", (int)info.private_length, (const char *)info.private_data);
    } else if (status != WEFT_ERR_CLOSED) {
        (void)fprintf(stderr, "%s\n", message);
    }
    *(int *)user_data = 1;
}

/* Connecting never blocks, and operations could be posted at once. This waits for the decision. */
static void call(example_t *self, const char *address, const char *language, int *decided) {
    *decided = 0;
    check(weft_endpoint_connect(self->worker, &(weft_socket_address_t){.text = address}, NULL,
                                WEFT_PARAMS(weft_endpoint_params_t, .on_open = on_open,
                                            .on_error = on_error, .user_data = decided,
                                            .private_data = language,
                                            .private_length = strlen(language)),
                                &self->peer));
    while (!*decided) {
        check(weft_worker_wait(self->worker, WEFT_FOREVER));
    }
}

static void run_client(example_t *self, int from_server) {
    static int decided; /* The handlers may use it for as long as an endpoint lasts. */
    char address[64] = "";
    check_system(read(from_server, address, sizeof address - 1) > 0, "reading the address");

    call(self, address, "squares/1", &decided);
    weft_endpoint_destroy(self->peer);
    call(self, address, protocol, &decided);

    /* The connection began on TCP, and moves to shared memory by itself. */
    uint64_t number = 12;
    check(weft_tag_send(self->peer, &number, sizeof number, QUESTION_TAG, BLOCKING));
    check(weft_tag_receive(self->worker, self->peer, &number, sizeof number, ANSWER_TAG, EXACT,
                           BLOCKING));
    printf("12 squared is %" PRIu64 "\n", number);
}

int main(void) {
    int ends[2];
    check_system(pipe(ends) == 0, "pipe");
    example_t self = {.child = fork()};
    check_system(self.child >= 0, "fork");
    close(ends[self.child != 0]);

    check(weft_context_create(NULL, &self.context));
    check(weft_worker_create(self.context, NULL, &self.worker));
    if (self.child == 0) {
        run_server(&self, ends[1]);
    } else {
        run_client(&self, ends[0]);
    }
    return example_finish(&self);
}
