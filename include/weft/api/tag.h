/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Tagged messages.
 *
 * Messages from one endpoint match in the order that they were sent, and receives in the order
 * that they were posted. A send that has completed has left the process.
 *
 * When an endpoint ends, messages that had arrived whole stay receivable. One whose payload was
 * still with the sender is gone; if a whole one came after it, it fails the receive that matches
 * it, so that no message silently takes another's place.
 */
#ifndef WEFT_API_TAG_H
#define WEFT_API_TAG_H

#include <weft/api/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Sends a message, to be matched by its tag. It takes ::WEFT_OP_IMMEDIATE, ::WEFT_OP_SYNC, and
 * ::WEFT_OP_EAGER or ::WEFT_OP_RENDEZVOUS. One that goes by rendezvous, as a long one
 * does, ends only after a receive has matched it.
 * @retval WEFT_ERR_LIMIT ::WEFT_OP_EAGER, and over half the peer's `WEFT_UNEXPECTED_BYTES`. */
WEFT_API weft_status_t weft_tag_send(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                     uint64_t tag, const weft_op_t *op);

/** Receives the first message with `(its tag & mask) == (tag & mask)`, from the endpoint `from` or,
 * if that is NULL, from any. Once `from` has ended and holds no match, gives its error.
 * @retval WEFT_ERR_TRUNCATED The message was longer than the buffer. It is used up all the same. */
WEFT_API weft_status_t weft_tag_receive(weft_worker_t *worker, weft_endpoint_t *from, void *buffer,
                                        size_t length, uint64_t tag, uint64_t mask,
                                        const weft_op_t *op);

/** As weft_request_cancel(), for a receive that is known only by its `user_data`; such a receive is
 * quicker than one with a request. Searches all that are posted.
 * @retval WEFT_ERR_NOT_FOUND None of those that wait for a message has it. */
WEFT_API weft_status_t weft_tag_cancel(weft_worker_t *worker, const void *user_data);

/** Describes, in `found` (may be NULL), the message that such a receive would take. Makes no
 * progress. If `claim` is not NULL the message stops matching and must be passed to
 * weft_message_receive() or weft_message_discard(). Once `from` has ended and holds no match, gives
 * its error.
 * @retval WEFT_ERR_NOT_FOUND None has arrived. */
WEFT_API weft_status_t weft_tag_probe(weft_worker_t *worker, weft_endpoint_t *from, uint64_t tag,
                                      uint64_t mask, weft_completion_t *found,
                                      weft_message_t **claim);

/** Receives a claimed message. The handle is used up unless the call is refused with
 * ::WEFT_ERR_BUSY, ::WEFT_ERR_INVALID, ::WEFT_ERR_LIMIT or ::WEFT_ERR_NO_MEMORY.
 * @retval WEFT_ERR_TRUNCATED The message was longer than the buffer. */
WEFT_API weft_status_t weft_message_receive(weft_message_t *message, void *buffer, size_t length,
                                            const weft_op_t *op);

/** Drops a claimed message; its send succeeds. */
WEFT_API void weft_message_discard(weft_message_t *message);

#ifdef __cplusplus
}
#endif

#endif
