/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Endpoints: connecting by worker address, flushing, closing and failure.
 */
#ifndef WEFT_API_ENDPOINT_H
#define WEFT_API_ENDPOINT_H

#include <weft/api/operation.h>

#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Where an endpoint is in its life. It never goes back to an earlier state. */
typedef enum weft_endpoint_state {
    WEFT_ENDPOINT_OPENING,  /**< Connecting; operations queue. */
    WEFT_ENDPOINT_OPEN,     /**< Carrying traffic. */
    WEFT_ENDPOINT_DRAINING, /**< One side is closing; new sends get ::WEFT_ERR_CLOSED. */
    WEFT_ENDPOINT_CLOSED,   /**< Closed in order, or by force from this side. */
    WEFT_ENDPOINT_FAILED    /**< Ended by an error. */
} weft_endpoint_state_t;

/** Runs once when an endpoint ends without the application having closed it, after all of the
 * endpoint's completions. The endpoint must still be destroyed, here or later.
 *
 * `status` is ::WEFT_ERR_CLOSED if the peer closed in order. An open endpoint can also end with
 * ::WEFT_ERR_PEER_LOST, ::WEFT_ERR_PROTOCOL or ::WEFT_ERR_TIMED_OUT, and one that is opening with
 * ::WEFT_ERR_UNREACHABLE, ::WEFT_ERR_REJECTED, ::WEFT_ERR_VERSION or ::WEFT_ERR_LIMIT. So can this
 * side's own failure, such as ::WEFT_ERR_NO_MEMORY. */
typedef void (*weft_error_handler_t)(void *user_data, weft_endpoint_t *endpoint,
                                     weft_status_t status, const char *message);

/** Runs once when the endpoint opens, before any of its completions. `data` is what the peer gave
 * as private data. */
typedef void (*weft_open_handler_t)(void *user_data, weft_endpoint_t *endpoint, const void *data,
                                    size_t length);

/** For every call that gives the application an endpoint. */
typedef struct weft_endpoint_params {
    size_t size;
    weft_error_handler_t on_error; /**< Without one, a failure is logged as a warning. */
    void *user_data;               /**< For both handlers; weft_endpoint_query() gives it back. */
    weft_queue_t *queue; /**< For operations on this endpoint that name no way to complete. */
    weft_queue_t *receive_queue; /**< The same for receives from it. Default: `queue`. */
    weft_open_handler_t on_open;
    /** For the other side of weft_endpoint_connect() or weft_caller_accept(); copied. Other calls
     * refuse it. More than ::WEFT_MAX_PRIVATE_DATA bytes are ::WEFT_ERR_LIMIT. */
    const void *private_data;
    size_t private_length;
} weft_endpoint_params_t;

/** Starts to connect to the worker whose address this is, which may be `worker` itself. Never
 * blocks; operations may be posted at once. A failure to connect comes to the error handler.
 *
 * The peer need not create an endpoint in turn. If it does, before or at the same time or after,
 * the two are ends of one connection. Several endpoints to one worker pair up in order.
 * @retval WEFT_ERR_INVALID The bytes are not a whole worker address.
 * @retval WEFT_ERR_VERSION The address is in a newer format.
 * @retval WEFT_ERR_LIMIT The worker has `WEFT_MAX_ENDPOINTS`. */
WEFT_API weft_status_t weft_endpoint_create(weft_worker_t *worker, const void *address,
                                            size_t length, const weft_endpoint_params_t *params,
                                            weft_endpoint_t **endpoint);

/** Takes ownership of a borrowed endpoint, which must then be destroyed.
 * @retval WEFT_ERR_INVALID The application owns it already, or has destroyed it. */
WEFT_API weft_status_t weft_endpoint_adopt(weft_endpoint_t *endpoint,
                                           const weft_endpoint_params_t *params);

/** Refuses new sends, finishes those that were posted, and disconnects. Success means that the
 * peer's worker holds everything that was sent, so this process may exit. The peer must make
 * progress, but need not close. `timeout_ns` defaults to `WEFT_CLOSE_TIMEOUT`. No callback of the
 * endpoint follows this completion. The handle must still be destroyed.
 *
 * On an endpoint that has ended it returns ::WEFT_OK if nothing was lost, else the error.
 * @retval WEFT_ERR_TIMED_OUT The peer did not answer in time, so it may lack some of what was sent.
 */
WEFT_API weft_status_t weft_endpoint_close(weft_endpoint_t *endpoint, const weft_op_t *op);

/** Closes by force, if need be, and gives up the handle. Unfinished operations complete with
 * ::WEFT_ERR_CANCELED at the next progress, so their `user_data` must last until then. The error
 * handler does not run. Tagged messages that had arrived whole can still be received. */
WEFT_API void weft_endpoint_destroy(weft_endpoint_t *endpoint);

/** Completes when every earlier RMA and atomic operation on the endpoint has ended and is visible
 * at the target, and every earlier send that reports no success of its own has ended. Reports the
 * first error, since the last flush, that nothing else reported: a put that the target refused. */
WEFT_API weft_status_t weft_endpoint_flush(weft_endpoint_t *endpoint, const weft_op_t *op);

/** Sends off now what a link has gathered for the next progress, as far as there is room. For a
 * caller that may not make progress soon. It runs no callback; completions come as they would have.
 */
WEFT_API weft_status_t weft_endpoint_push(weft_endpoint_t *endpoint);

/** Makes earlier RMA and atomic operations take effect before any later operation does. Once the
 * endpoint is closing or has ended, it returns weft_endpoint_info_t::status. */
WEFT_API weft_status_t weft_endpoint_fence(weft_endpoint_t *endpoint);

/** An endpoint's state and its peer. Pointers in it live as long as the endpoint. */
typedef struct weft_endpoint_info {
    size_t size;
    weft_endpoint_state_t state;
    weft_status_t status;  /**< What a new send would be refused with, or ::WEFT_OK. */
    const char *message;   /**< The explanation of `status`; else empty. */
    uint64_t peer;         /**< The peer's weft_worker_id(). */
    const char *peer_name; /**< "host:pid". */
    void *user_data;
    size_t link_count;
    /** The two ends of the connection that a listener took; `AF_UNSPEC` for other endpoints. */
    struct sockaddr_storage local_address;
    struct sockaddr_storage remote_address;
    /** The peer's private data or, after ::WEFT_ERR_REJECTED, its reason. */
    const void *private_data;
    size_t private_length;
} weft_endpoint_info_t;

/** Describes the endpoint, even after it has ended. */
WEFT_API weft_status_t weft_endpoint_query(weft_endpoint_t *endpoint, weft_endpoint_info_t *info);

/** Where a link is in its life. */
typedef enum weft_link_state {
    WEFT_LINK_CONNECTING,
    WEFT_LINK_UP,
    WEFT_LINK_RETIRING,
    WEFT_LINK_DOWN
} weft_link_state_t;

/** One transport's pipe to the peer. Pointers in it live as long as the endpoint. */
typedef struct weft_link_info {
    size_t size;
    const char *transport;
    const char *device;
    const char *remote; /**< The far end, as its transport names it. */
    weft_link_state_t state;
    int carries_stream;   /**< This side sends its ordered stream here. */
    size_t inline_limit;  /**< The longest message that goes as one frame by default. */
    size_t eager_limit;   /**< The longest message that is sent unasked by default. */
    uint64_t frames_sent; /**< This and the next three include Weft's own frames and headers. */
    uint64_t frames_received;
    uint64_t bytes_sent;
    uint64_t bytes_received;
    uint64_t direct_bytes;   /**< Read from or written to the peer's memory without frames. */
    uint64_t retries;        /**< Times that the link was too full to take a frame. */
    const char *peer_device; /**< The device at the far end; empty until the link is up. */
    int carries_data; /**< Zero if it only serves to set the connection up, or as a standby. */
    /** This and the next five are zero unless the link is on an RDMA device. Its queue pair. */
    uint64_t queue_pair;
    uint64_t work_requests; /**< Put on the send queue. */
    uint64_t doorbells;     /**< Calls that handed those to the device. */
    uint64_t send_completions;
    uint64_t receive_completions;
    uint64_t retransmissions; /**< By Weft; the device does not tell of its own. */
    /** On tcp: bytes that have left the process, but that the peer's host has not taken yet. A
     * forced close, or this process's exit, may lose them. */
    uint64_t bytes_in_transit;
} weft_link_info_t;

/** Describes link number `index` of the endpoint.
 * @retval WEFT_ERR_NOT_FOUND `index` is past the last link. */
WEFT_API weft_status_t weft_endpoint_get_link(weft_endpoint_t *endpoint, size_t index,
                                              weft_link_info_t *info);

#ifdef __cplusplus
}
#endif

#endif
