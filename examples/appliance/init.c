/* SPDX-License-Identifier: BSD-3-Clause */
/* A machine's only program: two processes move checked data over each transport that the kernel's
 * command line names after "--", and the machine switches off. */
#include "../example.h"
#include "machine.h"

#include <weft/weft.h>

#include <sys/reboot.h>
#include <termios.h>

enum { DATA_TAG = 1, MESSAGES = 18, SHORTEST = 8 };

/* They double from 8 bytes to 1 MiB. */
static size_t length_of(unsigned message) {
    return (size_t)SHORTEST << message;
}

static unsigned char byte_at(unsigned message, size_t offset) {
    return (unsigned char)((offset + message + 1) * 2654435761U >> 24);
}

/* Each message has a buffer of its own, so the registration cache must notice the old one go. */
static unsigned char *new_buffer(unsigned message) {
    unsigned char *buffer = calloc(1, length_of(message));
    check_system(buffer != NULL, "calloc");
    return buffer;
}

static void send_all(const example_t *self) {
    for (unsigned message = 0; message < MESSAGES; ++message) {
        unsigned char *buffer = new_buffer(message);
        for (size_t i = 0; i < length_of(message); ++i) {
            buffer[i] = byte_at(message, i);
        }
        check(weft_tag_send(self->peer, buffer, length_of(message), DATA_TAG, BLOCKING));
        free(buffer);
    }
}

/* Returns the number of bytes, which were all right. */
static size_t receive_all(const example_t *self) {
    size_t total = 0;
    for (unsigned message = 0; message < MESSAGES; ++message) {
        unsigned char *buffer = new_buffer(message);
        check(weft_tag_receive(self->worker, self->peer, buffer, length_of(message), DATA_TAG,
                               EXACT, BLOCKING));
        for (size_t i = 0; i < length_of(message); ++i, ++total) {
            if (buffer[i] != byte_at(message, i)) {
                (void)fprintf(stderr, "byte %zu of message %u is wrong\n", i, message);
                exit(1);
            }
        }
        free(buffer);
    }
    return total;
}

static void report(const example_t *self, size_t bytes) {
    printf("appliance: checked %zu bytes\n", bytes);
    weft_link_info_t link = {.size = sizeof link};
    for (size_t i = 0; weft_endpoint_get_link(self->peer, i, &link) == WEFT_OK; ++i) {
        if (link.carries_data) {
            printf("appliance: they came over %s on %s\n", link.transport, link.device);
        }
    }
    weft_cache_info_t cache = {.size = sizeof cache};
    check(weft_cache_query(self->context, 0, &cache));
    if (cache.misses != 0) {
        printf("appliance: %" PRIu64 " registrations dropped by the monitor \"%s\"\n",
               cache.invalidations, cache.monitor);
    }
}

static int transfer(const char *transport) {
    check_system(setenv("WEFT_TRANSPORTS", transport, 1) == 0, "setenv");
    const example_t self = example_start(NULL);
    if (self.child == 0) {
        send_all(&self);
        example_serve(&self);
    } else {
        report(&self, receive_all(&self));
    }
    return example_finish(&self);
}

static int set_up(const char *name) {
    (void)name;
    machine_set_up();
    return 0;
}

/* The kernel panics if its first process exits, so whatever can fail runs in a child. */
static int run(int (*step)(const char *), const char *name) {
    const pid_t child = fork();
    if (child == 0) {
        exit(step(name));
    }
    int status = -1;
    if (child > 0) {
        waitpid(child, &status, 0);
    }
    printf("appliance: %s %s\n", name, status == 0 ? "succeeded" : "failed");
    (void)fflush(stdout);
    return status == 0;
}

int main(int argc, char **argv) {
    if (getpid() != 1) {
        (void)fprintf(stderr, "This program runs only as the /init of a machine; see README.md.\n");
        return 2;
    }
    if (run(set_up, "set-up")) {
        for (int i = 1; i < argc; ++i) {
            run(transfer, argv[i]);
        }
        if (argc == 1) {
            run(transfer, "rc");
        }
    }
    tcdrain(STDOUT_FILENO);
    return reboot(RB_POWER_OFF);
}
