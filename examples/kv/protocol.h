/* SPDX-License-Identifier: BSD-3-Clause */
/* What the key-value store's clients and servers say to each other, in C and in C++. */
#ifndef KV_PROTOCOL_H
#define KV_PROTOCOL_H

/* A request is an active message whose header is the key. A put's payload is the value. */
enum { KV_PUT, KV_GET, KV_DELETE };

/* The answer is a tagged message, and its tag is one of these. That to a get carries the value. A
 * client waits for each answer before it asks again. */
enum { KV_DONE, KV_MISSING, KV_NO_ROOM };

/* Past these the server answers KV_NO_ROOM. */
enum { KV_MAX_VALUE = 4 << 20, KV_MAX_KEYS = 256 };

/* A server that stops gives its clients this long to take their answers. */
enum { KV_CLOSE_SECONDS = 2 };

#endif
