/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * What a worker and its endpoints have done.
 */
#ifndef WEFT_API_COUNTERS_H
#define WEFT_API_COUNTERS_H

#include <weft/api/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Totals since creation, then present depths. A worker's include endpoints that have ended. */
typedef struct weft_counters {
    size_t size;
    uint64_t messages_sent; /**< Tagged and active messages: the sum of the next three. */
    uint64_t inline_sends;  /**< In one frame. */
    uint64_t eager_sends;   /**< In several frames, unasked. */
    uint64_t rendezvous_sends;
    uint64_t messages_received;
    uint64_t unexpected_messages; /**< Of those, how many waited for a receive or handler. */
    uint64_t bytes_sent;     /**< Payload of messages, streams and puts that this side began. */
    uint64_t bytes_received; /**< Payload of messages and streams, and of this side's gets. */
    uint64_t puts;
    uint64_t gets;
    uint64_t atomics;
    uint64_t retries;       /**< Times that a link was too full to take a frame. */
    uint64_t credit_stalls; /**< Times that sending had to wait for the peer's credit. */
    uint64_t errors;        /**< Operations on the endpoint that failed, and its own failure. */
    uint64_t failovers;     /**< Times that a link in use was lost and the endpoint went on. */
    uint64_t resent_bytes;  /**< Sent again over another link. */
    uint64_t replay_bytes;  /**< Copies that are kept until the peer acknowledges them. */
    uint64_t queued_sends;  /**< Operations waiting to start. */
    uint64_t active_sends;  /**< Send and RMA operations that are unfinished, queued or not. */
    uint64_t posted_receives;
    uint64_t held_messages; /**< Unexpected tagged messages and notifications. */
    uint64_t held_bytes;    /**< Unexpected tagged payload. */
} weft_counters_t;

/** Reads the sums over all of the worker's endpoints. */
WEFT_API weft_status_t weft_worker_counters(weft_worker_t *worker, weft_counters_t *counters);

/** Reads one endpoint's counters. */
WEFT_API weft_status_t weft_endpoint_counters(weft_endpoint_t *endpoint, weft_counters_t *counters);

/** The counters of the worker, its endpoints and their links as one JSON object, in a string that
 * the caller passes to `free`. */
WEFT_API weft_status_t weft_worker_counters_json(weft_worker_t *worker, char **json);

#ifdef __cplusplus
}
#endif

#endif
