/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints what the Weft that it is linked with has and does, for the scripts to judge. */
#include <weft/weft.h>

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(weft_status_t status) {
    if (status != WEFT_OK) {
        (void)fprintf(stderr, "%s\n", weft_last_error());
        exit(1);
    }
}

static void print_plugins(const weft_context_t *context) {
    weft_plugin_info_t info = {.size = sizeof info};
    for (size_t i = 0; weft_context_get_plugin(context, i, &info) == WEFT_OK; ++i) {
        printf("%s %s %s\n", info.name, info.builtin ? "built-in" : info.path,
               info.selected ? "selected" : "unused");
    }
}

/* A monitor starts only once it has seen a munmap, and the hooks also a free. */
static void print_monitor(weft_context_t *context) {
    weft_cache_info_t info = {.size = sizeof info};
    check(weft_cache_query(context, WEFT_CACHE_START, &info));
    printf("%s: %s\n", info.monitor, info.reason);
}

static void on_caller(void *user_data, weft_caller_t *caller) {
    (void)user_data;
    check(weft_caller_reject(caller, NULL, 0));
}

/* Listens on `name`, to show the address that it stands for. */
static void print_address(weft_context_t *context, const char *name) {
    weft_worker_t *worker = NULL;
    weft_listener_t *listener = NULL;
    check(weft_worker_create(context, NULL, &worker));
    check(weft_listener_create(
        worker, WEFT_PARAMS(weft_listener_params_t, .address.text = name, .on_caller = on_caller),
        &listener));
    union {
        struct sockaddr_storage any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound;
    check(weft_listener_address(listener, &bound.any));
    const int family = bound.any.ss_family;
    const void *ip = family == AF_INET ? (void *)&bound.v4.sin_addr : (void *)&bound.v6.sin6_addr;
    char text[INET6_ADDRSTRLEN];
    printf("%s %d\n", inet_ntop(family, ip, text, sizeof text), ntohs(bound.v4.sin_port));
    weft_listener_destroy(listener);
    weft_worker_destroy(worker);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: probe plugins | monitor | HOST:PORT\n");
        return 2;
    }
    weft_context_t *context = NULL;
    check(weft_context_create(NULL, &context));
    if (strcmp(argv[1], "plugins") == 0) {
        print_plugins(context);
    } else if (strcmp(argv[1], "monitor") == 0) {
        print_monitor(context);
    } else {
        print_address(context, argv[1]);
    }
    weft_context_destroy(context);
    return 0;
}
