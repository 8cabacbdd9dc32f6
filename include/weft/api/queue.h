/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Completion queues.
 */
#ifndef WEFT_API_QUEUE_H
#define WEFT_API_QUEUE_H

#include <weft/api/operation.h>

#ifdef __cplusplus
extern "C" {
#endif

/** For weft_queue_create(). */
typedef struct weft_queue_params {
    size_t size;
    /** The most operations that may be in progress or unread at once; past it they are refused
     * with ::WEFT_ERR_BUSY, so no completion is ever dropped. Default: 4096. */
    size_t capacity;
} weft_queue_params_t;

/** Makes a queue that any of the worker's operations can complete on. */
WEFT_API weft_status_t weft_queue_create(weft_worker_t *worker, const weft_queue_params_t *params,
                                         weft_queue_t **queue);

/** Gives up the handle. Operations that were to complete on it go on, and their completions are
 * discarded. */
WEFT_API void weft_queue_destroy(weft_queue_t *queue);

/** The capacity that it was made with. From any thread. */
WEFT_API size_t weft_queue_capacity(const weft_queue_t *queue);

/** Makes progress once (except inside a callback), then moves up to `max` completions out, oldest
 * first. Returns how many. */
WEFT_API size_t weft_queue_poll(weft_queue_t *queue, weft_completion_t *completions, size_t max);

/** As weft_worker_fd(); it also becomes readable when the queue gains a completion. */
WEFT_API weft_status_t weft_queue_fd(weft_queue_t *queue, int *fd);

/** As weft_worker_arm(); ::WEFT_ERR_BUSY also while the queue holds a completion. */
WEFT_API weft_status_t weft_queue_arm(weft_queue_t *queue);

/** Makes progress, sleeping when idle, until the queue holds a completion or is woken.
 * @retval WEFT_ERR_TIMED_OUT Neither happened.
 * @retval WEFT_ERR_INVALID It was called from a callback. */
WEFT_API weft_status_t weft_queue_wait(weft_queue_t *queue, uint64_t timeout_ns);

/** Ends one current or next sleep on the queue. Safe from any thread and in a signal handler. */
WEFT_API void weft_queue_wake(weft_queue_t *queue);

#ifdef __cplusplus
}
#endif

#endif
