/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Handles, limits and the macros that the other headers use.
 */
#ifndef WEFT_API_BASE_H
#define WEFT_API_BASE_H

#include <stddef.h>
#include <stdint.h>

/** Marks a call that the library exports. */
#define WEFT_API __attribute__((visibility("default")))

/** Put before a declaration, makes the compiler warn of its use and give `advice`. A deprecated
 * call goes on working until the major version rises. `WEFT_ALLOW_DEPRECATED` silences it. */
#ifndef WEFT_ALLOW_DEPRECATED
#define WEFT_DEPRECATED(advice) __attribute__((deprecated(advice)))
#else
#define WEFT_DEPRECATED(advice)
#endif

/** In C, a pointer to a parameter struct with its size set: `WEFT_PARAMS(T, .field = value)`. */
#define WEFT_PARAMS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
/** In C, a pointer to a ::weft_op_t: `WEFT_OP(.callback = done)`. */
#define WEFT_OP(...) WEFT_PARAMS(weft_op_t, __VA_ARGS__)

/** A time-out that never expires. All times are in nanoseconds. */
#define WEFT_FOREVER UINT64_MAX
/** The most entries in a scatter-gather list. */
#define WEFT_MAX_IOV 1048576
/** The longest user header of an active message, in bytes. */
#define WEFT_MAX_AM_HEADER 2048
/** The highest id of an active message. */
#define WEFT_MAX_AM_ID 65535
/** The most private data that connecting, accepting or rejecting carries, in bytes. */
#define WEFT_MAX_PRIVATE_DATA 1024
/** The length of a worker's short address, in bytes. */
#define WEFT_SHORT_ADDRESS_LENGTH 64

typedef struct weft_context weft_context_t;   /**< Plugins, settings and registered memory. */
typedef struct weft_worker weft_worker_t;     /**< One progress engine. */
typedef struct weft_endpoint weft_endpoint_t; /**< A worker's connection to one peer. */
typedef struct weft_listener weft_listener_t; /**< A socket address that clients connect to. */
typedef struct weft_caller weft_caller_t;   /**< A client that waits to be accepted or rejected. */
typedef struct weft_request weft_request_t; /**< A handle on one operation. */
typedef struct weft_queue weft_queue_t;     /**< A completion queue. */
typedef struct weft_message weft_message_t; /**< A tagged message claimed by a probe. */
typedef struct weft_region weft_region_t;   /**< Registered local memory. */
typedef struct weft_key weft_key_t;         /**< The right to access a peer's region. */

#endif
