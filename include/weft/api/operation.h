/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * The options of an operation, its completion, and requests.
 */
#ifndef WEFT_API_OPERATION_H
#define WEFT_API_OPERATION_H

#include <weft/api/status.h>

#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How an operation ended. */
typedef struct weft_completion {
    weft_status_t status;
    uint32_t flags;  /**< `WEFT_COMPLETION_*`. */
    void *user_data; /**< From the ::weft_op_t. */
    /** The operation's endpoint; for a receive, the sender's. NULL if the application did not own
     * that endpoint when the operation ended. */
    weft_endpoint_t *endpoint;
    /** The message's true length, even if truncated; for a stream receive, the bytes stored; for a
     * notification, the length of the put. */
    size_t length;
    uint64_t tag;       /**< The sender's tag. */
    uint64_t immediate; /**< The sender's immediate data, if ::WEFT_COMPLETION_IMMEDIATE. */
    uint64_t peer;      /**< For a receive, the sender's weft_worker_id(). */
    /** NULL on success; else the explanation. It lasts until the callback returns, the request is
     * released, this thread next polls the queue or, in weft_op_t::result, the thread's next call.
     */
    const char *message;
    uint64_t reserved[2];
} weft_completion_t;

/** Flags of ::weft_completion_t. */
enum { WEFT_COMPLETION_IMMEDIATE = 1 << 0 /**< The sender gave immediate data. */ };

/** Runs once when an operation ends. `completion` is valid until it returns. */
typedef void (*weft_callback_t)(const weft_completion_t *completion);

/** Converts between an application's object and the bytes on the wire. Ranges may come in any
 * order, and a range may be asked for again. These may run inside any call on the worker and on
 * its progress thread, and must not call Weft. */
typedef struct weft_codec {
    size_t size;
    /** Writes bytes `[offset, offset + length)` of the packed form of `object` to `to`. */
    void (*pack)(const void *object, size_t offset, void *to, size_t length);
    /** Stores bytes `[offset, offset + length)` of the packed form into `object`. */
    void (*unpack)(void *object, size_t offset, const void *from, size_t length);
} weft_codec_t;

/** Flags of ::weft_op_t. The first four apply to every call that has a buffer, and all of those but
 * ::WEFT_OP_IOV to every operation. */
enum {
    /** `buffer` is an array of `struct iovec` and `length` its count. The array is copied. */
    WEFT_OP_IOV = 1 << 0,
    /** Make progress until the operation ends, and return its final status. Not in a callback, and
     * not with `callback`, `request` or `queue`. */
    WEFT_OP_WAIT = 1 << 1,
    /** Return ::WEFT_IN_PROGRESS and complete in the chosen way even if it could end at once. An
     * operation that is refused still returns its error. */
    WEFT_OP_ALWAYS_NOTIFY = 1 << 2,
    /** Use the callback or queue only on failure. A flush tells when it has succeeded. */
    WEFT_OP_ERRORS_ONLY = 1 << 3,
    /** Return ::WEFT_ERR_BUSY if a send or RMA cannot start now, or a receive finds nothing. Not
     * for a flush or a close. */
    WEFT_OP_TRY = 1 << 4,
    /** Tagged send: carry `immediate`. Put: notify the target with it, once the bytes are visible.
     */
    WEFT_OP_IMMEDIATE = 1 << 5,
    /** Tagged send: complete only when a receive has matched. weft_endpoint_flush(): also wait
     * until the peer's worker holds every message whose send has completed. */
    WEFT_OP_SYNC = 1 << 6,
    /** Tagged or active message: send the payload unasked, waiting for the peer's credit if need
     * be. A payload that the peer could never hold fails with ::WEFT_ERR_LIMIT. A synchronous send
     * longer than one frame goes by rendezvous all the same. */
    WEFT_OP_EAGER = 1 << 7,
    /** Tagged or active message: send the payload only when the peer has a buffer for it. */
    WEFT_OP_RENDEZVOUS = 1 << 8,
    /** Stream receive: complete only when the buffer is full. */
    WEFT_OP_FILL = 1 << 9,
    /** Close: drop what is unfinished and do not wait for the peer. */
    WEFT_OP_FORCE = 1 << 10,
    /** Active message: end within the call, or do nothing and return ::WEFT_ERR_BUSY. A long
     * message, or a link that gathers frames as tcp does, is always refused, so fall back on a send
     * without this flag. Not with `codec`, `result`, ::WEFT_OP_WAIT, ::WEFT_OP_ALWAYS_NOTIFY or
     * ::WEFT_OP_RENDEZVOUS. */
    WEFT_OP_AT_ONCE = 1 << 11
};

/** The options of one operation; read only during the call. A flag that does not apply to the call
 * is ::WEFT_ERR_INVALID.
 *
 * An operation in progress completes through `callback` or `queue` (at most one of them), and
 * `request` can be asked for beside either or alone. With none of the three it goes to the
 * endpoint's default queue; if there is none, a flush tells when a send or RMA operation has
 * ended, and reports its error. Nothing tells when such a receive has ended.
 *
 * The buffer must stay valid, and a send's must stay unchanged, until the operation has ended.
 *
 * Any operation may give these errors, from the call or in its completion:
 * - ::WEFT_ERR_BUSY, only from the call: its queue is full, the endpoint has
 *   `WEFT_SEND_QUEUE_LIMIT` operations waiting to start, or ::WEFT_OP_TRY applies.
 * - ::WEFT_ERR_LIMIT: a list has more than ::WEFT_MAX_IOV entries.
 * - ::WEFT_ERR_CANCELED or ::WEFT_ERR_TIMED_OUT: it was ended early.
 * - What ended its endpoint; see ::weft_error_handler_t. */
typedef struct weft_op {
    size_t size;
    uint64_t flags; /**< `WEFT_OP_*`. */
    /** Does not run if the call returns ::WEFT_OK or an error; see ::WEFT_OP_ALWAYS_NOTIFY. */
    weft_callback_t callback;
    void *user_data;
    /** Receives a handle if the call returns ::WEFT_IN_PROGRESS, and is otherwise left alone. */
    weft_request_t **request;
    weft_queue_t *queue; /**< One of the same worker. If it is full: ::WEFT_ERR_BUSY. */
    /** Filled in if the operation ends within the call, and is otherwise left alone. A short send
     * is a little slower for it. */
    weft_completion_t *result;
    uint64_t immediate; /**< Ignored without ::WEFT_OP_IMMEDIATE. */
    /** The region that holds the whole local buffer; a transport that needs registered memory then
     * skips the lookup. shm and tcp need none. */
    const weft_region_t *region;
    /** `buffer` is an object to pack or unpack, and `length` its packed length. */
    const weft_codec_t *codec;
    /** Ends the operation with ::WEFT_ERR_TIMED_OUT after this long, whatever the peer does; see
     * weft_request_abort() for what the peer may have seen. Default: none. */
    uint64_t timeout_ns;
} weft_op_t;

/** Returns ::WEFT_IN_PROGRESS, or the final status and fills `completion` (which may be NULL).
 * Makes no progress. */
WEFT_API weft_status_t weft_request_test(weft_request_t *request, weft_completion_t *completion);

/** Makes progress, sleeping when idle, until the request ends or `timeout_ns` passes; then as
 * weft_request_test(). So ::WEFT_IN_PROGRESS means that the time ran out.
 * @retval WEFT_ERR_INVALID It was called from a callback. */
WEFT_API weft_status_t weft_request_wait(weft_request_t *request, uint64_t timeout_ns,
                                         weft_completion_t *completion);

/** Replaces the operation's callback and `user_data`, or with NULL removes the callback. Returns
 * ::WEFT_IN_PROGRESS if it is unfinished or the new callback is still to run; else its final
 * status.
 * @retval WEFT_ERR_INVALID It completes on a queue. */
WEFT_API weft_status_t weft_request_set_callback(weft_request_t *request, weft_callback_t callback,
                                                 void *user_data);

/** Asks for the operation to end early. It still completes exactly once: with
 * ::WEFT_ERR_CANCELED if the cancel won, else as it would have. A cancelled send or put showed the
 * peer's application no data. A cancelled receive took no message (a stream receive reports the
 * bytes that it had stored). A cancelled get leaves its buffer partly written. Cancelling a close
 * forces it. */
WEFT_API void weft_request_cancel(weft_request_t *request);

/** Ends the operation before it returns, whatever the peer does, and gives up the handle. Neither
 * the buffer nor the callback or queue is used again.
 *
 * Unlike a cancel it cannot lose, so the outcome at the peer is unknown: a message may be received
 * whole, not at all, or fail the receive that matched it with ::WEFT_ERR_CANCELED; a put may land
 * in part. A receive that had matched loses its message. A stream send that had begun fails the
 * endpoint, as its stream would have a hole. */
WEFT_API void weft_request_abort(weft_request_t *request);

/** Gives up the handle. An unfinished operation goes on, keeps its buffer, and still completes
 * through its callback or queue; with neither, a later flush waits for it. */
WEFT_API void weft_request_release(weft_request_t *request);

#ifdef __cplusplus
}
#endif

#endif
