/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Active messages.
 *
 * Handlers run in the order that one endpoint's messages were sent, but the next does not wait for
 * a payload that is being fetched. A message whose id has no handler is held until it has one, and
 * counts against `WEFT_AM_BUFFER`. Past four times that in all, the oldest of endpoints that have
 * ended are dropped, with a warning.
 */
#ifndef WEFT_API_AM_H
#define WEFT_API_AM_H

#include <weft/api/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An active message, valid until its handler returns unless it is kept. */
typedef struct weft_am {
    unsigned id;
    const void *header; /**< Aligned to 8 bytes. */
    size_t header_length;
    /** Aligned to 8 bytes. NULL if the payload is still with the sender: fetch it with
     * weft_am_receive(), or it is dropped and its send succeeds. The size at which that starts
     * depends on the link, so every handler must expect NULL unless its senders use
     * ::WEFT_OP_EAGER. */
    const void *data;
    size_t length; /**< Of the payload, wherever it is. The sender chose it, so bound it. */
    /** Leads to the sender: the very handle that the application has, if it owns that endpoint.
     * Else it is borrowed, and lasts as long as the message; see weft_endpoint_adopt(). */
    weft_endpoint_t *reply;
} weft_am_t;

/** Takes one active message. It is a callback, so it must not wait or make progress. */
typedef void (*weft_am_handler_t)(void *user_data, const weft_am_t *am);

/** Sets the handler of `id`; NULL removes it.
 * @retval WEFT_ERR_LIMIT `id` is more than ::WEFT_MAX_AM_ID. */
WEFT_API weft_status_t weft_am_set_handler(weft_worker_t *worker, unsigned id,
                                           weft_am_handler_t handler, void *user_data);

/** Sends an active message. `header` is copied before the call returns. It takes
 * ::WEFT_OP_AT_ONCE, and ::WEFT_OP_EAGER or ::WEFT_OP_RENDEZVOUS.
 * @retval WEFT_ERR_LIMIT Past ::WEFT_MAX_AM_ID or ::WEFT_MAX_AM_HEADER; or ::WEFT_OP_EAGER, and
 * over half the peer's `WEFT_AM_BUFFER`. */
WEFT_API weft_status_t weft_am_send(weft_endpoint_t *endpoint, unsigned id, const void *header,
                                    size_t header_length, const void *buffer, size_t length,
                                    const weft_op_t *op);

/** Inside a handler, makes a message that lasts until weft_am_release(), with its header, its data
 * (or the right to fetch it) and its reply endpoint. Use `*kept` from then on. */
WEFT_API weft_status_t weft_am_keep(const weft_am_t *am, const weft_am_t **kept);

/** Frees a kept message. A weft_am_receive() of it that is in progress goes on. */
WEFT_API void weft_am_release(const weft_am_t *kept);

/** Moves the payload to `buffer`, from the sender if `data` is NULL (which can be done once). It
 * may outlast the handler, without the message being kept.
 * @retval WEFT_ERR_INVALID It has been fetched already.
 * @retval WEFT_ERR_TRUNCATED The payload was longer than the buffer. */
WEFT_API weft_status_t weft_am_receive(const weft_am_t *am, void *buffer, size_t length,
                                       const weft_op_t *op);

#ifdef __cplusplus
}
#endif

#endif
