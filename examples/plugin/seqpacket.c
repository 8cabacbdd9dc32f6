/* SPDX-License-Identifier: BSD-3-Clause */
/* A whole transport, built outside Weft's tree; docs/plugins.md walks through it. A link is a Unix
 * SOCK_SEQPACKET socket. A packet is the header's length in 8 bytes, the header and the payload. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <weft/plugin.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

enum { SOCKET_FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC, BATCH = 16, MAX_PAYLOAD = 16384 };

static const weft_setting_t settings[] = {{.name = "EAGER_LIMIT",
                                           .type = WEFT_SETTING_SIZE,
                                           .default_value = "64K",
                                           .meaning = "Longer messages go by rendezvous."}};

typedef struct port {
    weft_port_t base; /* Its descriptor is an epoll set of the listener and all links. */
    const weft_host_t *host;
    size_t eager_limit;
    uint64_t name; /* Of the listener; this is the port's address. */
    int listener;
} port_t;

typedef enum state { CONNECTING, FLOWING, FULL } state_t;

typedef struct link {
    weft_link_t base;
    port_t *port;
    state_t state;
    int fd;
} link_t;

static weft_status_t explain(weft_reason_t *reason, weft_status_t status, const char *step) {
    (void)snprintf(reason->text, sizeof reason->text, "%s: %s", step, strerror(errno));
    return status;
}

/* An abstract name, which leaves nothing in the file system. */
static struct sockaddr_un socket_name(uint64_t name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "seqpacket-%" PRIx64, name);
    return address;
}

/* A link that owes the core `up` or `writable` also waits for room. */
static int enter(link_t *link, state_t state, int epoll_operation) {
    struct epoll_event event = {state == FLOWING ? EPOLLIN : EPOLLIN | EPOLLOUT, {.ptr = link}};
    link->state = state;
    return epoll_ctl(link->port->base.fd, epoll_operation, link->fd, &event);
}

/* Takes over `fd`, even if it fails. */
static link_t *make_link(port_t *port, int fd, state_t state) {
    link_t *link = malloc(sizeof *link);
    if (link != NULL) {
        *link = (link_t){.base = {.flags = WEFT_LINK_SENDS_AT_ONCE | WEFT_LINK_LOCAL,
                                  .max_payload = MAX_PAYLOAD,
                                  .eager_limit = port->eager_limit,
                                  .read_minimum = SIZE_MAX,
                                  .device = "memory",
                                  .remote = "a local socket"},
                         .port = port,
                         .fd = fd};
        if (enter(link, state, EPOLL_CTL_ADD) == 0) {
            return link;
        }
    }
    free(link);
    close(fd);
    return NULL;
}

static void silence(const link_t *link) {
    epoll_ctl(link->port->base.fd, EPOLL_CTL_DEL, link->fd, NULL);
}

static void retire(weft_link_t *base) {
    link_t *link = (link_t *)base;
    silence(link);
    close(link->fd);
    free(link);
}

static weft_status_t connect_link(weft_port_t *port, const void *address, size_t length,
                                  unsigned path, weft_link_t **link, weft_reason_t *reason) {
    uint64_t name = 0;
    if (path != 0 || length != sizeof name) { /* The address is a stranger's bytes. */
        (void)snprintf(reason->text, sizeof reason->text, "the address has no such path");
        return WEFT_ERR_NOT_FOUND;
    }
    memcpy(&name, address, sizeof name);
    const struct sockaddr_un peer = socket_name(name);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
    if (fd < 0) {
        return explain(reason, WEFT_ERR_SYSTEM, "socket");
    }
    if (connect(fd, (const struct sockaddr *)&peer, sizeof peer) != 0) {
        explain(reason, WEFT_ERR_UNREACHABLE, "connect");
        close(fd);
        return WEFT_ERR_UNREACHABLE;
    }
    /* It is connected already, but the host may only be told so from poll. */
    *link = (weft_link_t *)make_link((port_t *)port, fd, CONNECTING);
    return *link != NULL ? WEFT_OK : explain(reason, WEFT_ERR_SYSTEM, "making a link");
}

static weft_status_t send_frame(weft_link_t *base, const void *header, size_t header_length,
                                const struct iovec *payload, size_t count) {
    link_t *link = (link_t *)base;
    uint64_t prefix = header_length;
    struct iovec parts[2 + WEFT_FRAME_MAX_IOV] = {{&prefix, sizeof prefix},
                                                  {(void *)header, header_length}};
    for (size_t i = 0; i < count; ++i) {
        parts[2 + i] = payload[i];
    }
    const struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2 + count};
    if (sendmsg(link->fd, &packet, MSG_NOSIGNAL) >= 0) {
        return WEFT_OK;
    }
    /* Full or broken: a later poll finds out which, and calls `writable` or `down`. */
    enter(link, FULL, EPOLL_CTL_MOD);
    return WEFT_ERR_BUSY;
}

/* Returns whether there may be another. */
static int deliver_frame(link_t *link) {
    const weft_host_t *host = link->port->host;
    uint64_t
        packet[1 + (WEFT_FRAME_MAX_HEADER + MAX_PAYLOAD) / 8]; /* Aligned, as frames must be. */
    const ssize_t got = recv(link->fd, packet, sizeof packet, MSG_TRUNC);
    if (got < 0) {
        return 0; /* Even after a reset, which is reported ahead of packets that can still be read.
                   */
    }
    const size_t size = (size_t)got;
    const size_t header = size >= 8 ? packet[0] : 0;
    if (header == 0 || header % 8 != 0 || header > WEFT_FRAME_MAX_HEADER || header > size - 8 ||
        size - 8 - header > MAX_PAYLOAD) {
        silence(link); /* No callback may follow `down`. */
        host->down(&link->base, size == 0 ? WEFT_ERR_PEER_LOST : WEFT_ERR_PROTOCOL,
                   size == 0 ? "the peer hung up" : "the peer sent a malformed packet");
        return 0;
    }
    host->frame(&link->base, packet + 1, header, packet + 1 + header / 8, size - 8 - header);
    return 1;
}

static void serve_link(link_t *link, uint32_t events) {
    const weft_host_t *host = link->port->host;
    if (link->state == CONNECTING) {
        enter(link, FLOWING, EPOLL_CTL_MOD);
        host->up(&link->base);
    } else if (link->state == FULL && (events & (EPOLLOUT | EPOLLHUP)) == EPOLLOUT) {
        enter(link, FLOWING, EPOLL_CTL_MOD); /* First, since the callback may send. */
        host->writable(&link->base);
    }
    for (int i = 0; i < BATCH && deliver_frame(link); ++i) {
    }
}

static void accept_link(port_t *port) {
    const int fd = accept4(port->listener, NULL, NULL, SOCKET_FLAGS);
    link_t *link = fd >= 0 ? make_link(port, fd, FLOWING) : NULL;
    if (link != NULL && port->host->incoming(port->host, &link->base) != WEFT_OK) {
        retire(&link->base);
    }
}

/* The core retires no link during a poll, so the pointers in `events` stay good. */
static unsigned poll_port(weft_port_t *port, unsigned flags) {
    (void)flags;
    struct epoll_event events[BATCH];
    const int count = epoll_wait(port->fd, events, BATCH, 0);
    for (int i = 0; i < count; ++i) {
        if (events[i].data.ptr == NULL) {
            accept_link((port_t *)port);
        } else {
            serve_link(events[i].data.ptr, events[i].events);
        }
    }
    return count > 0;
}

/* All work shows in the level-triggered epoll set, so it is always safe to sleep on that. */
static weft_status_t arm(weft_port_t *port) {
    (void)port;
    return WEFT_OK;
}

static void close_port(weft_port_t *port) {
    close(((port_t *)port)->listener);
    close(port->fd);
    free(port);
}

static int start_listening(port_t *port) {
    if (getrandom(&port->name, sizeof port->name, 0) < 0) {
        return 0;
    }
    const struct sockaddr_un name = socket_name(port->name);
    struct epoll_event event = {EPOLLIN, {.ptr = NULL}};
    port->base.fd = epoll_create1(EPOLL_CLOEXEC);
    port->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
    return port->base.fd >= 0 && port->listener >= 0 &&
           bind(port->listener, (const struct sockaddr *)&name, sizeof name) == 0 &&
           listen(port->listener, SOMAXCONN) == 0 &&
           epoll_ctl(port->base.fd, EPOLL_CTL_ADD, port->listener, &event) == 0;
}

static weft_status_t open_port(const weft_port_params_t *params, weft_port_t **opened,
                               weft_reason_t *reason) {
    port_t *port = malloc(sizeof *port);
    if (port == NULL) {
        return explain(reason, WEFT_ERR_NO_MEMORY, "malloc");
    }
    *port =
        (port_t){.base = {.address = &port->name, .address_length = sizeof port->name, .fd = -1},
                 .host = params->host,
                 .eager_limit = params->settings[0].number,
                 .listener = -1};
    if (!start_listening(port)) {
        explain(reason, WEFT_ERR_SYSTEM, "listening");
        close_port(&port->base);
        return WEFT_ERR_SYSTEM;
    }
    *opened = &port->base;
    return WEFT_OK;
}

static weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    (void)reason;
    found(arg, "memory");
    return WEFT_OK;
}

WEFT_PLUGIN_ENTRY(seqpacket) {
    static const weft_plugin_t plugin = {.abi = WEFT_PLUGIN_ABI,
                                         .size = sizeof plugin,
                                         .name = "seqpacket",
                                         .summary = "Unix sockets, as an example",
                                         .priority = 5,
                                         .settings = settings,
                                         .setting_count = sizeof settings / sizeof *settings,
                                         .probe = probe,
                                         .open = open_port,
                                         .close = close_port,
                                         .poll = poll_port,
                                         .arm = arm,
                                         .connect = connect_link,
                                         .retire = retire,
                                         .send = send_frame};
    return &plugin;
}
