/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Byte streams.
 *
 * Each endpoint carries one ordered byte stream in each direction.
 */
#ifndef WEFT_API_STREAM_H
#define WEFT_API_STREAM_H

#include <weft/api/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Appends bytes to the stream; the receiver sees no boundary between sends. It waits while the
 * peer holds `WEFT_STREAM_BUFFER` bytes unread. */
WEFT_API weft_status_t weft_stream_send(weft_endpoint_t *endpoint, const void *buffer,
                                        size_t length, const weft_op_t *op);

/** Completes once it has stored at least one byte or, with ::WEFT_OP_FILL, `length` bytes. What
 * arrived before the endpoint ended is delivered first; then comes ::WEFT_ERR_CLOSED for the end of
 * the stream, or the error. Whatever the status, weft_completion_t::length counts the bytes stored.
 */
WEFT_API weft_status_t weft_stream_receive(weft_endpoint_t *endpoint, void *buffer, size_t length,
                                           const weft_op_t *op);

/** Lists up to `max` of the application's endpoints that have unread stream data, or an end that
 * no receive has reported yet. Takes them in turns, and makes no progress. Returns how many. */
WEFT_API size_t weft_stream_readable(weft_worker_t *worker, weft_endpoint_t **endpoints,
                                     size_t max);

#ifdef __cplusplus
}
#endif

#endif
