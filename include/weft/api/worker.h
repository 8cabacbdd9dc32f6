/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Workers: their addresses, progress and sleep.
 */
#ifndef WEFT_API_WORKER_H
#define WEFT_API_WORKER_H

#include <weft/api/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Flags of ::weft_worker_params_t. */
enum {
    /** Any thread may use the worker at any time. Callbacks run under its lock. */
    WEFT_WORKER_THREAD_SAFE = 1 << 0,
    /** Thread-safe, with a thread that moves data and serves peers' RMA, atomics and persistence
     * while the application computes. It runs no callback or handler. */
    WEFT_WORKER_PROGRESS_THREAD = 1 << 1
};

/** Announces an endpoint that a peer opened and that no weft_endpoint_create() pairs with. It is
 * borrowed: valid until the handler returns, unless weft_endpoint_adopt() takes it. */
typedef void (*weft_peer_handler_t)(void *user_data, weft_endpoint_t *endpoint);

/** For weft_worker_create(). */
typedef struct weft_worker_params {
    size_t size;
    uint64_t flags;         /**< `WEFT_WORKER_*`. */
    const char *transports; /**< Narrows `WEFT_TRANSPORTS` for this worker; the same syntax. */
    const char *devices;    /**< Narrows `WEFT_DEVICES` for this worker; the same syntax. */
    weft_peer_handler_t on_peer;
    void *user_data;
} weft_worker_params_t;

/** Opens every chosen transport; one that fails is logged and left out. From any thread.
 * @retval WEFT_ERR_SETTING `transports` or `devices` is malformed, or names an unknown transport.
 * @retval WEFT_ERR_UNSUPPORTED No transport could be opened; the message gives each reason. */
WEFT_API weft_status_t weft_worker_create(weft_context_t *context,
                                          const weft_worker_params_t *params,
                                          weft_worker_t **worker);

/** Closes every endpoint by force and completes what is unfinished with ::WEFT_ERR_CANCELED,
 * running the callbacks but no error handler. From a callback, that happens before the enclosing
 * progress returns. The handles of its endpoints, listeners, queues and requests must still be
 * given up. */
WEFT_API void weft_worker_destroy(weft_worker_t *worker);

/** A random number that names this worker and no other, never zero. From any thread. */
WEFT_API uint64_t weft_worker_id(const weft_worker_t *worker);

/** The bytes that a peer passes to weft_endpoint_create(); they live as long as the worker. Anyone
 * who has them may connect. From any thread. */
WEFT_API weft_status_t weft_worker_address(const weft_worker_t *worker, const void **address,
                                           size_t *length);

/** Writes ::WEFT_SHORT_ADDRESS_LENGTH bytes that serve in place of the address, for where that does
 * not fit. They hold only enough for a first link: shared memory, then a few IP addresses or else
 * one RDMA port. Once connected, the endpoint learns the rest and moves to the best transport.
 * @retval WEFT_ERR_UNSUPPORTED None of the worker's transports has a short form. */
WEFT_API weft_status_t weft_worker_short_address(const weft_worker_t *worker, void *address);

/** The weft_worker_id() in an address of either form. From any thread.
 * @retval WEFT_ERR_INVALID The bytes are not a whole worker address.
 * @retval WEFT_ERR_VERSION The address is in a newer format. */
WEFT_API weft_status_t weft_address_id(const void *address, size_t length, uint64_t *id);

/** Moves data and runs callbacks, without blocking. Returns non-zero if anything happened. Inside
 * a callback it does nothing and returns 0. */
WEFT_API unsigned weft_worker_progress(weft_worker_t *worker);

/** A descriptor for poll or epoll that becomes readable when an armed worker needs progress. The
 * worker owns it; do not read it. */
WEFT_API weft_status_t weft_worker_fd(weft_worker_t *worker, int *fd);

/** Prepares to sleep on weft_worker_fd(). Arm before every sleep; unless the worker is
 * thread-safe, make no other call on it in between.
 * @retval WEFT_OK Sleep: nothing will be missed.
 * @retval WEFT_ERR_BUSY There is work or a wake-up: make progress, then arm again. */
WEFT_API weft_status_t weft_worker_arm(weft_worker_t *worker);

/** Makes progress, sleeping when idle, until anything happens or weft_worker_wake() is called.
 * With a time-out of 0 it never sleeps; ::WEFT_FOREVER sets none.
 * @retval WEFT_ERR_TIMED_OUT Nothing happened.
 * @retval WEFT_ERR_INVALID It was called from a callback. */
WEFT_API weft_status_t weft_worker_wait(weft_worker_t *worker, uint64_t timeout_ns);

/** Ends one current or next sleep on the worker. Safe from any thread and in a signal handler. */
WEFT_API void weft_worker_wake(weft_worker_t *worker);

/** weft_endpoint_flush() on every endpoint; reports the first error. */
WEFT_API weft_status_t weft_worker_flush(weft_worker_t *worker, const weft_op_t *op);

#ifdef __cplusplus
}
#endif

#endif
