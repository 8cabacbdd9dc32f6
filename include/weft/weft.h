/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Weft's C API: messages and remote memory access between processes.
 *
 * **Results.** Every call that can fail returns a ::weft_status_t; errors are negative, and
 * weft_last_error() then says what went wrong. An operation returns ::WEFT_OK (done),
 * ::WEFT_IN_PROGRESS (it will complete exactly once, as its ::weft_op_t asks) or an error (nothing
 * more will happen).
 *
 * **Structs** that begin with `size` can grow. Set `size` to `sizeof` the struct; any other field
 * left at zero takes its default. A null pointer to parameters means all defaults.
 *
 * **Threads.** Contexts, regions and keys may be used from any thread. A worker and all that is
 * made from it belong to one thread at a time, unless the worker is ::WEFT_WORKER_THREAD_SAFE.
 *
 * **Callbacks** run only inside the calls that make progress (weft_worker_progress(),
 * weft_queue_poll() and the waits) and inside weft_worker_destroy(). A callback may call anything
 * but those that make progress, may destroy any object, and must return normally.
 *
 * **Lifetimes.** Objects may be destroyed in any order, and each must be destroyed once. A handle
 * whose worker is gone can still be queried and destroyed. Destroying NULL does nothing.
 *
 * **fork().** A child may exit, exec or create a context of its own. It must not use what it
 * inherited, except that destroying it is allowed and does nothing.
 */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_API __attribute__((visibility("default")))

#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 1
#define WEFT_VERSION_PATCH 0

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

/** @name Status
 * @{ */

typedef enum weft_status {
    WEFT_OK = 0,               /**< Done. */
    WEFT_IN_PROGRESS = 1,      /**< Accepted; it completes later. */
    WEFT_ERR_BUSY = -1,        /**< Not now: make progress and try again. Never final. */
    WEFT_ERR_INVALID = -2,     /**< A wrong argument, or a call made where it is not allowed. */
    WEFT_ERR_SETTING = -3,     /**< A wrong setting or configuration file. */
    WEFT_ERR_NO_MEMORY = -4,   /**< Out of memory. */
    WEFT_ERR_SYSTEM = -5,      /**< A system call failed. */
    WEFT_ERR_UNSUPPORTED = -6, /**< This build, object or peer cannot do that. */
    WEFT_ERR_LIMIT = -7,       /**< Past a stated limit, or the output buffer is too small. */
    WEFT_ERR_NOT_FOUND = -8,   /**< No such message, entry or setting. */
    WEFT_ERR_UNREACHABLE = -9, /**< No transport reaches the peer. */
    WEFT_ERR_VERSION = -10,    /**< No format or wire version in common. */
    WEFT_ERR_PEER_LOST = -11,  /**< The peer died, closed by force, or its last link broke. */
    WEFT_ERR_PROTOCOL = -12,   /**< The peer sent something that makes no sense. */
    WEFT_ERR_CLOSED = -13,     /**< One side closed the endpoint in order; the end of a stream. */
    WEFT_ERR_CANCELED = -14,   /**< Cancelled, or its endpoint or worker was destroyed. */
    WEFT_ERR_TIMED_OUT = -15,  /**< A deadline passed. */
    WEFT_ERR_TRUNCATED = -16, /**< The message was longer than the buffer, which holds its start. */
    WEFT_ERR_ACCESS = -17,    /**< Out of bounds, not permitted, or an unknown or retired key. */
    WEFT_ERR_REJECTED = -18,  /**< The server turned the connection down. */
    WEFT_ERR_UNCERTAIN = -19  /**< A device's atomic lost its link, and may have taken effect. */
} weft_status_t;

/** A few constant words for a status. */
WEFT_API const char *weft_status_string(weft_status_t status);

/** The explanation of this thread's latest failed call; valid until its next Weft call.
 * ::WEFT_ERR_BUSY and a probe's ::WEFT_ERR_NOT_FOUND are routine and leave it unchanged. */
WEFT_API const char *weft_last_error(void);

/** The running library's version, such as "0.1.0". */
WEFT_API const char *weft_version(void);

/** The running library's flavour: "release", or "debug" with assertions and trace logging. */
WEFT_API const char *weft_flavor(void);

/** @}
 * @name Context
 * @{ */

typedef enum weft_log_level {
    WEFT_LOG_ERROR,
    WEFT_LOG_WARN,
    WEFT_LOG_INFO,
    WEFT_LOG_DEBUG,
    WEFT_LOG_TRACE
} weft_log_level_t;

/** Takes one whole log line, without a newline, on any thread. It must not call Weft. */
typedef void (*weft_log_handler_t)(void *user_data, weft_log_level_t level, const char *line);

enum {
    /** Succeed even if no transport is usable, so that the reasons can be read. */
    WEFT_CONTEXT_INSPECT = 1 << 0
};

typedef struct weft_context_params {
    size_t size;
    uint64_t flags; /**< `WEFT_CONTEXT_*`. */
    /** `NAME=value` strings, ended by NULL, for the core and for plugins. The `WEFT_` prefix is
     * optional. They override the environment, which overrides the configuration file. */
    const char *const *settings;
    weft_log_handler_t log_handler; /**< Takes the log in place of standard error or the file. */
    void *log_user_data;
    /** Runs once after the last line, when the context and all that was made from it are gone. Not
     * if weft_context_create() fails. */
    void (*log_release)(void *log_user_data);
    /** As `settings`, but they only replace Weft's defaults: the file and the environment win. */
    const char *const *defaults;
} weft_context_params_t;

/** Reads the settings and loads the plugins.
 * @retval WEFT_ERR_SETTING A bad value, an unknown transport, or an unknown name in `settings`.
 * @retval WEFT_ERR_UNSUPPORTED No chosen transport is usable. */
WEFT_API weft_status_t weft_context_create(const weft_context_params_t *params,
                                           weft_context_t **context);

/** Gives up the handle. Workers, regions and keys made from it go on working. */
WEFT_API void weft_context_destroy(weft_context_t *context);

/** Strings in it live as long as the context. */
typedef struct weft_plugin_info {
    size_t size;
    const char *name;
    const char *summary;
    const char *path;   /**< The file that was loaded; empty if built in or not found. */
    const char *reason; /**< Why it is not available or not selected; else empty. */
    const char *const *devices;
    size_t device_count;
    int builtin;
    int available; /**< It loaded, and it can work on this machine. */
    int selected;  /**< Available, and allowed by `WEFT_TRANSPORTS` and `WEFT_DEVICES`. */
} weft_plugin_info_t;

/** Describes plugin number `index`, best first.
 * @retval WEFT_ERR_NOT_FOUND `index` is past the last. */
WEFT_API weft_status_t weft_context_get_plugin(const weft_context_t *context, size_t index,
                                               weft_plugin_info_t *info);

/** Strings in it live as long as the context. */
typedef struct weft_setting_info {
    size_t size;
    const char *name;  /**< As a variable: `WEFT_LOG_LEVEL`. */
    const char *value; /**< In force, in its canonical spelling. */
    const char *default_value;
    const char *origin; /**< "default", "file", "environment" or "api". */
    const char *accepts;
    const char *meaning;
} weft_setting_info_t;

/** Describes setting number `index`.
 * @retval WEFT_ERR_NOT_FOUND `index` is past the last. */
WEFT_API weft_status_t weft_context_get_setting(const weft_context_t *context, size_t index,
                                                weft_setting_info_t *info);

/** @}
 * @name Operations and their completion
 * @{ */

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

enum { WEFT_COMPLETION_IMMEDIATE = 1 << 0 /**< The sender gave immediate data. */ };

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
    /** Return ::WEFT_ERR_BUSY if a send or RMA cannot start now, or a receive finds nothing. */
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
 * ended, and reports its error. Nothing tells when such a receive has ended. */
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
 * weft_request_test(). So ::WEFT_IN_PROGRESS means that the time ran out. */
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

/** @}
 * @name Worker
 * @{ */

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

typedef struct weft_worker_params {
    size_t size;
    uint64_t flags;         /**< `WEFT_WORKER_*`. */
    const char *transports; /**< Narrows `WEFT_TRANSPORTS` for this worker; the same syntax. */
    const char *devices;    /**< Narrows `WEFT_DEVICES` for this worker; the same syntax. */
    weft_peer_handler_t on_peer;
    void *user_data;
} weft_worker_params_t;

/** @retval WEFT_ERR_UNSUPPORTED No transport could be opened; the message gives each reason. */
WEFT_API weft_status_t weft_worker_create(weft_context_t *context,
                                          const weft_worker_params_t *params,
                                          weft_worker_t **worker);

/** Closes every endpoint by force and completes what is unfinished with ::WEFT_ERR_CANCELED,
 * running the callbacks. From a callback, that happens before the enclosing progress returns. */
WEFT_API void weft_worker_destroy(weft_worker_t *worker);

/** A random number that names this worker and no other, never zero. */
WEFT_API uint64_t weft_worker_id(const weft_worker_t *worker);

/** The bytes that a peer passes to weft_endpoint_create(); they live as long as the worker. Anyone
 * who has them may connect. */
WEFT_API weft_status_t weft_worker_address(const weft_worker_t *worker, const void **address,
                                           size_t *length);

/** Writes ::WEFT_SHORT_ADDRESS_LENGTH bytes that serve in place of the address, for where that does
 * not fit. They hold only enough for a first link: shared memory, then a few IP addresses or else
 * one RDMA port. Once connected, the endpoint learns the rest and moves to the best transport.
 * @retval WEFT_ERR_UNSUPPORTED None of the worker's transports has a short form. */
WEFT_API weft_status_t weft_worker_short_address(const weft_worker_t *worker, void *address);

/** The weft_worker_id() in an address of either form.
 * @retval WEFT_ERR_INVALID The bytes are not a whole worker address. */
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
 * @retval WEFT_ERR_TIMED_OUT Nothing happened. */
WEFT_API weft_status_t weft_worker_wait(weft_worker_t *worker, uint64_t timeout_ns);

/** Ends one current or next sleep on the worker. Safe from any thread and in a signal handler. */
WEFT_API void weft_worker_wake(weft_worker_t *worker);

/** weft_endpoint_flush() on every endpoint; reports the first error. */
WEFT_API weft_status_t weft_worker_flush(weft_worker_t *worker, const weft_op_t *op);

/** @}
 * @name Completion queue
 * @{ */

typedef struct weft_queue_params {
    size_t size;
    /** The most operations that may be in progress or unread at once; past it they are refused
     * with ::WEFT_ERR_BUSY, so no completion is ever dropped. Default: 4096. */
    size_t capacity;
} weft_queue_params_t;

WEFT_API weft_status_t weft_queue_create(weft_worker_t *worker, const weft_queue_params_t *params,
                                         weft_queue_t **queue);

/** Operations that were to complete on it go on, and their completions are discarded. */
WEFT_API void weft_queue_destroy(weft_queue_t *queue);

WEFT_API size_t weft_queue_capacity(const weft_queue_t *queue);

/** Makes progress once (except inside a callback), then moves up to `max` completions out, oldest
 * first. Returns how many. */
WEFT_API size_t weft_queue_poll(weft_queue_t *queue, weft_completion_t *completions, size_t max);

/** As weft_worker_fd(); it also becomes readable when the queue gains a completion. */
WEFT_API weft_status_t weft_queue_fd(weft_queue_t *queue, int *fd);

/** As weft_worker_arm(); ::WEFT_ERR_BUSY also while the queue holds a completion. */
WEFT_API weft_status_t weft_queue_arm(weft_queue_t *queue);

/** Makes progress, sleeping when idle, until the queue holds a completion or is woken.
 * @retval WEFT_ERR_TIMED_OUT Neither happened. */
WEFT_API weft_status_t weft_queue_wait(weft_queue_t *queue, uint64_t timeout_ns);

/** Ends one current or next sleep on the queue. Safe from any thread and in a signal handler. */
WEFT_API void weft_queue_wake(weft_queue_t *queue);

/** @}
 * @name Endpoint
 * @{ */

typedef enum weft_endpoint_state {
    WEFT_ENDPOINT_OPENING,  /**< Connecting; operations queue. */
    WEFT_ENDPOINT_OPEN,     /**< Carrying traffic. */
    WEFT_ENDPOINT_DRAINING, /**< One side is closing; new sends get ::WEFT_ERR_CLOSED. */
    WEFT_ENDPOINT_CLOSED,   /**< Closed in order, or by force from this side. */
    WEFT_ENDPOINT_FAILED    /**< Ended by an error. */
} weft_endpoint_state_t;

/** Runs once when an endpoint ends without the application having closed it, after all of the
 * endpoint's completions. ::WEFT_ERR_CLOSED means that the peer closed in order. The endpoint must
 * still be destroyed, here or later. */
typedef void (*weft_error_handler_t)(void *user_data, weft_endpoint_t *endpoint,
                                     weft_status_t status, const char *message);

/** Runs once when the endpoint opens, before any of its completions. `data` is what the peer gave
 * as private data. */
typedef void (*weft_open_handler_t)(void *user_data, weft_endpoint_t *endpoint, const void *data,
                                    size_t length);

typedef struct weft_endpoint_params {
    size_t size;
    weft_error_handler_t on_error; /**< Without one, a failure is logged as a warning. */
    void *user_data;
    weft_queue_t *queue; /**< For operations on this endpoint that name no way to complete. */
    weft_queue_t *receive_queue; /**< The same for receives from it. Default: `queue`. */
    weft_open_handler_t on_open;
    /** For the other side of weft_endpoint_connect() or weft_caller_accept(); copied. */
    const void *private_data;
    size_t private_length;
} weft_endpoint_params_t;

/** Starts to connect to the worker whose address this is, which may be `worker` itself. Never
 * blocks; operations may be posted at once. A failure to connect comes to the error handler.
 *
 * The peer need not create an endpoint in turn. If it does, before or at the same time or after,
 * the two are ends of one connection. Several endpoints to one worker pair up in order.
 * @retval WEFT_ERR_INVALID The bytes are not a whole worker address.
 * @retval WEFT_ERR_VERSION The address is in a newer format. */
WEFT_API weft_status_t weft_endpoint_create(weft_worker_t *worker, const void *address,
                                            size_t length, const weft_endpoint_params_t *params,
                                            weft_endpoint_t **endpoint);

/** Takes ownership of a borrowed endpoint, which must then be destroyed.
 * @retval WEFT_ERR_INVALID The application owns it already. */
WEFT_API weft_status_t weft_endpoint_adopt(weft_endpoint_t *endpoint,
                                           const weft_endpoint_params_t *params);

/** Refuses new sends, finishes those that were posted, and disconnects. Success means that the
 * peer's worker holds everything that was sent, so this process may exit. The peer must make
 * progress, but need not close. `timeout_ns` defaults to `WEFT_CLOSE_TIMEOUT`. No callback of the
 * endpoint follows this completion. The handle must still be destroyed.
 *
 * On an endpoint that has ended it returns ::WEFT_OK if nothing was lost, else the error. */
WEFT_API weft_status_t weft_endpoint_close(weft_endpoint_t *endpoint, const weft_op_t *op);

/** Closes by force, if need be, and gives up the handle. Unfinished operations complete with
 * ::WEFT_ERR_CANCELED. Tagged messages that had arrived whole can still be received. */
WEFT_API void weft_endpoint_destroy(weft_endpoint_t *endpoint);

/** Completes when every earlier RMA and atomic operation on the endpoint has ended and is visible
 * at the target, and every earlier send that reports no success of its own has ended. Reports the
 * first error, since the last flush, that nothing else reported: a put that the target refused. */
WEFT_API weft_status_t weft_endpoint_flush(weft_endpoint_t *endpoint, const weft_op_t *op);

/** Sends off now what a link has gathered for the next progress, as far as there is room. For a
 * caller that may not make progress soon. It runs no callback; completions come as they would have.
 */
WEFT_API weft_status_t weft_endpoint_push(weft_endpoint_t *endpoint);

/** Makes earlier RMA and atomic operations take effect before any later operation does. */
WEFT_API weft_status_t weft_endpoint_fence(weft_endpoint_t *endpoint);

/** Pointers in it live as long as the endpoint. */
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

WEFT_API weft_status_t weft_endpoint_query(weft_endpoint_t *endpoint, weft_endpoint_info_t *info);

typedef enum weft_link_state {
    WEFT_LINK_CONNECTING,
    WEFT_LINK_UP,
    WEFT_LINK_RETIRING,
    WEFT_LINK_DOWN
} weft_link_state_t;

/** Pointers in it live as long as the endpoint. */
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

/** @retval WEFT_ERR_NOT_FOUND `index` is past the last link. */
WEFT_API weft_status_t weft_endpoint_get_link(weft_endpoint_t *endpoint, size_t index,
                                              weft_link_info_t *info);

/** @}
 * @name Client and server
 * Only the listener's port needs to be reachable. Once connected, the endpoint moves to the best
 * transport that both workers have, and gains the other rails that work.
 * @{ */

/** A socket address, as text or as the system's struct; set one of the two. */
typedef struct weft_socket_address {
    /** "192.0.2.1:7000", "[::1]:7000" or, to connect to, "name:7000". To listen on or bind to, the
     * port may be 0, and ":7000" means every address of both families. */
    const char *text;
    const struct sockaddr *address; /**< `AF_INET` or `AF_INET6`. */
    size_t length;
} weft_socket_address_t;

/** Announces a client. Pass `caller`, here or later and on any thread, to weft_caller_accept() or
 * weft_caller_reject(). */
typedef void (*weft_caller_handler_t)(void *user_data, weft_caller_t *caller);

typedef struct weft_listener_params {
    size_t size;
    weft_socket_address_t address;
    weft_caller_handler_t on_caller; /**< Required. */
    void *user_data;
    /** The most callers that may be undecided at once; more fail with ::WEFT_ERR_LIMIT.
     * Default: 4096. */
    size_t backlog;
} weft_listener_params_t;

/** The port can be bound again as soon as an earlier listener on it is gone.
 * @retval WEFT_ERR_SYSTEM The address is in use or is not this host's.
 * @retval WEFT_ERR_UNSUPPORTED No installed transport can listen. */
WEFT_API weft_status_t weft_listener_create(weft_worker_t *worker,
                                            const weft_listener_params_t *params,
                                            weft_listener_t **listener);

/** Rejects every undecided caller. A handle that was announced must still be passed to
 * weft_caller_accept(), which then fails, or to weft_caller_reject(). Endpoints go on. */
WEFT_API void weft_listener_destroy(weft_listener_t *listener);

/** The address that it listens on, with the port that the system chose. */
WEFT_API weft_status_t weft_listener_address(const weft_listener_t *listener,
                                             struct sockaddr_storage *address);

/** Pointers in it live as long as the caller. */
typedef struct weft_caller_info {
    size_t size;
    struct sockaddr_storage local_address;
    struct sockaddr_storage remote_address;
    uint64_t peer;         /**< The client's weft_worker_id(). */
    const char *peer_name; /**< "host:pid". */
    const void *private_data;
    size_t private_length;
} weft_caller_info_t;

WEFT_API weft_status_t weft_caller_query(const weft_caller_t *caller, weft_caller_info_t *info);

/** Makes the server's endpoint on `worker`, which is any worker of the listener's context and which
 * this thread may use. Operations may be posted at once. The handle is used up unless the call is
 * refused with ::WEFT_ERR_INVALID or ::WEFT_ERR_LIMIT.
 * @retval WEFT_ERR_CLOSED The listener or the worker has been destroyed. */
WEFT_API weft_status_t weft_caller_accept(weft_caller_t *caller, weft_worker_t *worker,
                                          const weft_endpoint_params_t *params,
                                          weft_endpoint_t **endpoint);

/** The client's endpoint fails with ::WEFT_ERR_REJECTED, and has `reason` (any bytes, or none) in
 * its message and as its private data. The handle is used up unless the call fails.
 * @retval WEFT_ERR_LIMIT `length` is more than ::WEFT_MAX_PRIVATE_DATA. */
WEFT_API weft_status_t weft_caller_reject(weft_caller_t *caller, const void *reason, size_t length);

/** Starts to connect to a listener, from the address `local` if that is not NULL. Never blocks, not
 * even to resolve a name; operations may be posted at once. Every call makes a new connection. A
 * failure comes to the error handler: ::WEFT_ERR_REJECTED, ::WEFT_ERR_UNREACHABLE if the name is
 * unknown or nothing listens, or ::WEFT_ERR_TIMED_OUT after `WEFT_CONNECT_TIMEOUT`.
 * @retval WEFT_ERR_INVALID An address is malformed. */
WEFT_API weft_status_t weft_endpoint_connect(weft_worker_t *worker,
                                             const weft_socket_address_t *remote,
                                             const weft_socket_address_t *local,
                                             const weft_endpoint_params_t *params,
                                             weft_endpoint_t **endpoint);

/** @}
 * @name Tagged messages
 * Messages from one endpoint match in the order that they were sent, and receives in the order
 * that they were posted. A send that has completed has left the process.
 *
 * When an endpoint ends, messages that had arrived whole stay receivable. One whose payload was
 * still with the sender is gone; if a whole one came after it, it fails the receive that matches
 * it, so that no message silently takes another's place.
 * @{ */

/** @retval WEFT_ERR_BUSY The endpoint has `WEFT_SEND_QUEUE_LIMIT` operations waiting to start. */
WEFT_API weft_status_t weft_tag_send(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                     uint64_t tag, const weft_op_t *op);

/** Receives the first message with `(its tag & mask) == (tag & mask)`, from the endpoint `from` or,
 * if that is NULL, from any. Once `from` has ended and holds no match, gives its error. */
WEFT_API weft_status_t weft_tag_receive(weft_worker_t *worker, weft_endpoint_t *from, void *buffer,
                                        size_t length, uint64_t tag, uint64_t mask,
                                        const weft_op_t *op);

/** As weft_request_cancel(), for a receive that is known only by its `user_data`; such a receive is
 * quicker than one with a request. Searches all that are posted.
 * @retval WEFT_ERR_NOT_FOUND None of those that wait for a message has it. */
WEFT_API weft_status_t weft_tag_cancel(weft_worker_t *worker, const void *user_data);

/** Describes, in `found` (may be NULL), the message that such a receive would take. Makes no
 * progress. If `claim` is not NULL the message stops matching and must be passed to
 * weft_message_receive() or weft_message_discard().
 * @retval WEFT_ERR_NOT_FOUND None has arrived. */
WEFT_API weft_status_t weft_tag_probe(weft_worker_t *worker, weft_endpoint_t *from, uint64_t tag,
                                      uint64_t mask, weft_completion_t *found,
                                      weft_message_t **claim);

/** Receives a claimed message. The handle is used up unless the call is refused with
 * ::WEFT_ERR_BUSY, ::WEFT_ERR_INVALID, ::WEFT_ERR_LIMIT or ::WEFT_ERR_NO_MEMORY. */
WEFT_API weft_status_t weft_message_receive(weft_message_t *message, void *buffer, size_t length,
                                            const weft_op_t *op);

/** Drops a claimed message; its send succeeds. */
WEFT_API void weft_message_discard(weft_message_t *message);

/** @}
 * @name Active messages
 * Handlers run in the order that one endpoint's messages were sent. A message whose id has no
 * handler is held until it has one, and counts against `WEFT_AM_BUFFER`. Past four times that in
 * all, the oldest of endpoints that have ended are dropped, with a warning.
 * @{ */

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
    size_t length;
    weft_endpoint_t
        *reply; /**< Leads to the sender. Borrowed, if the application does not own it. */
} weft_am_t;

typedef void (*weft_am_handler_t)(void *user_data, const weft_am_t *am);

/** Sets the handler of `id`; NULL removes it. */
WEFT_API weft_status_t weft_am_set_handler(weft_worker_t *worker, unsigned id,
                                           weft_am_handler_t handler, void *user_data);

/** Sends an active message. `header` is copied before the call returns. */
WEFT_API weft_status_t weft_am_send(weft_endpoint_t *endpoint, unsigned id, const void *header,
                                    size_t header_length, const void *buffer, size_t length,
                                    const weft_op_t *op);

/** Inside a handler, makes a message that lasts until weft_am_release(), with its header, its data
 * (or the right to fetch it) and its reply endpoint. Use `*kept` from then on. */
WEFT_API weft_status_t weft_am_keep(const weft_am_t *am, const weft_am_t **kept);

/** Frees a kept message. A weft_am_receive() of it that is in progress goes on. */
WEFT_API void weft_am_release(const weft_am_t *kept);

/** Moves the payload to `buffer`, from the sender if `data` is NULL (which can be done once). */
WEFT_API weft_status_t weft_am_receive(const weft_am_t *am, void *buffer, size_t length,
                                       const weft_op_t *op);

/** @}
 * @name Streams
 * Each endpoint carries one ordered byte stream in each direction.
 * @{ */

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

/** @}
 * @name Regions and keys
 * @{ */

enum {
    WEFT_ACCESS_READ = 1 << 0,   /**< Peers may get. */
    WEFT_ACCESS_WRITE = 1 << 1,  /**< Peers may put, commit and flush a range. */
    WEFT_ACCESS_ATOMIC = 1 << 2, /**< Peers may apply atomics. */
    WEFT_ACCESS_ALL = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC
};

typedef enum weft_memory_type {
    WEFT_MEMORY_HOST /**< Any other value is ::WEFT_ERR_UNSUPPORTED. */
} weft_memory_type_t;

/** What makes a write to a region survive a loss of power. */
typedef enum weft_persistence {
    WEFT_PERSISTENCE_NONE,     /**< Nothing: persistent flushes are refused. */
    WEFT_PERSISTENCE_FILE,     /**< `msync`. It must be a shared mapping of a file on storage. */
    WEFT_PERSISTENCE_PMEM,     /**< Flushing the CPU's caches (DAX). Needs a build with libpmem. */
    WEFT_PERSISTENCE_PLATFORM, /**< Being visible: the platform saves its caches, as with eADR. */
    /** As `PMEM`, but what an RDMA device writes bypasses the caches (DDIO is off), so for that it
     * is enough to be visible. */
    WEFT_PERSISTENCE_PMEM_UNCACHED
} weft_persistence_t;

enum {
    /** Fail if an RDMA device cannot register the memory. Without it, that is logged and peers'
     * accesses through that device are served by this process's workers. */
    WEFT_REGION_REQUIRE_DEVICES = 1 << 0,
    /** Peers may also name the region by `number`; see weft_key_from_number(). Any connected peer
     * can guess a number. If another region of the context has it: ::WEFT_ERR_ACCESS. */
    WEFT_REGION_NUMBERED = 1 << 1
};

typedef struct weft_region_params {
    size_t size;
    uint64_t access; /**< `WEFT_ACCESS_*`. Default: none, for a local buffer. */
    weft_memory_type_t memory_type;
    weft_persistence_t persistence;
    uint64_t flags; /**< `WEFT_REGION_*`. */
    /** By default a CPU applies atomics, each exactly once. This names an RDMA device that does so
     * instead, with no help from this process. They are then atomic only against each other, need
     * an rc or dc link to that device (else ::WEFT_ERR_UNSUPPORTED), and end with
     * ::WEFT_ERR_UNCERTAIN if it is lost. */
    const char *atomic_device;
    uint64_t number; /**< Ignored without ::WEFT_REGION_NUMBERED. */
} weft_region_params_t;

/** Registers the application's memory, which must stay mapped until the region is destroyed.
 * @retval WEFT_ERR_INVALID It is not mapped with the permissions that `access` needs.
 * @retval WEFT_ERR_UNSUPPORTED It cannot be made persistent in the way that was declared. */
WEFT_API weft_status_t weft_region_register(weft_context_t *context, void *address, size_t length,
                                            const weft_region_params_t *params,
                                            weft_region_t **region);

/** Allocates zeroed, page-aligned memory as a region. Peers on this host reach it by plain loads
 * and stores, without this process making progress. */
WEFT_API weft_status_t weft_region_allocate(weft_context_t *context, size_t length,
                                            const weft_region_params_t *params,
                                            weft_region_t **region);

/** Retires the region's keys and frees its memory if Weft allocated it. On return, no peer can
 * touch memory that this process uses. Local operations on it must have completed. */
WEFT_API void weft_region_destroy(weft_region_t *region);

WEFT_API void *weft_region_address(const weft_region_t *region);
WEFT_API size_t weft_region_length(const weft_region_t *region);

typedef enum weft_advice { WEFT_ADVICE_READ, WEFT_ADVICE_WRITE } weft_advice_t;

/** Brings a range's pages in, so that the first access does not fault. */
WEFT_API weft_status_t weft_region_prefetch(weft_region_t *region, size_t offset, size_t length,
                                            weft_advice_t advice);

/** The bytes that a peer passes to weft_key_unpack(); they live as long as the region. */
WEFT_API weft_status_t weft_region_key(const weft_region_t *region, const void **packed,
                                       size_t *length);

/** The key serves on any endpoint that leads to a worker of the region's context.
 * @retval WEFT_ERR_INVALID The bytes are not a whole key.
 * @retval WEFT_ERR_VERSION The key is in a newer format. */
WEFT_API weft_status_t weft_key_unpack(weft_context_t *context, const void *packed, size_t length,
                                       weft_key_t **key);

/** A key to whichever ::WEFT_REGION_NUMBERED region has this number at the peer that it is used on,
 * with nothing exchanged beforehand. Only the target checks bounds, rights and alignment, and it
 * serves every access itself, so it must make progress. */
WEFT_API weft_status_t weft_key_from_number(weft_context_t *context, uint64_t number,
                                            weft_key_t **key);

/** Operations that were posted with the key go on. */
WEFT_API void weft_key_destroy(weft_key_t *key);

typedef struct weft_key_info {
    size_t size;
    uint64_t address; /**< Of the region, in its owner's process. */
    uint64_t length;
    uint64_t access;
    weft_persistence_t persistence;
} weft_key_info_t;

WEFT_API weft_status_t weft_key_query(const weft_key_t *key, weft_key_info_t *info);

/** The region's first byte as mapped in this process, valid until the key is destroyed, and
 * writable if the key allows puts or atomics.
 * @retval WEFT_ERR_UNSUPPORTED The region is not shared with this process; the message says why.
 * @retval WEFT_ERR_ACCESS The region has been destroyed. */
WEFT_API weft_status_t weft_key_pointer(const weft_key_t *key, void **pointer);

/** @}
 * @name Remote memory access
 * `offset` counts from the start of the key's region. Without a fence these operations take effect
 * in any order. One that breaks the key's bounds or rights fails with ::WEFT_ERR_ACCESS and leaves
 * the endpoint usable. Unless the region is mapped here or an RDMA device reaches it, the target
 * must make progress.
 * @{ */

/** Completion frees `buffer`; a flush says that the bytes have landed, or why not. */
WEFT_API weft_status_t weft_rma_put(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                    const weft_key_t *key, uint64_t offset, const weft_op_t *op);

WEFT_API weft_status_t weft_rma_get(weft_endpoint_t *endpoint, void *buffer, size_t length,
                                    const weft_key_t *key, uint64_t offset, const weft_op_t *op);

/** Receives the notification of one put with ::WEFT_OP_IMMEDIATE, from `from` or from any. The
 * completion has the immediate data, the put's length, and its offset as the tag. */
WEFT_API weft_status_t weft_notification_receive(weft_worker_t *worker, weft_endpoint_t *from,
                                                 const weft_op_t *op);

typedef enum weft_atomic_opcode {
    WEFT_ATOMIC_ADD,
    WEFT_ATOMIC_AND,
    WEFT_ATOMIC_OR,
    WEFT_ATOMIC_XOR,
    WEFT_ATOMIC_SWAP,
    WEFT_ATOMIC_COMPARE_SWAP,
    WEFT_ATOMIC_MIN,
    WEFT_ATOMIC_MAX,
    WEFT_ATOMIC_MULTIPLY,
    WEFT_ATOMIC_LOGICAL_AND, /**< This and the next two store 1 or 0. */
    WEFT_ATOMIC_LOGICAL_OR,
    WEFT_ATOMIC_LOGICAL_XOR
} weft_atomic_opcode_t;

/** What a word's bits stand for. Bitwise operations and both swaps see only the bits. */
typedef enum weft_atomic_type {
    WEFT_ATOMIC_UNSIGNED,
    WEFT_ATOMIC_SIGNED, /**< Overflow wraps around. */
    WEFT_ATOMIC_FLOAT   /**< A `float` or a `double`, by the width; the operand holds its bits. */
} weft_atomic_type_t;

typedef struct weft_atomic {
    size_t size;
    weft_atomic_opcode_t opcode;
    unsigned width;   /**< 1, 2, 4 or 8 bytes, and the word must be aligned to it. Default: 8. */
    uint64_t operand; /**< Of this and the next, a narrower atomic takes the low bytes. */
    uint64_t compare; /**< Compare-and-swap stores `operand` if the word equals this. */
    /** Receives the old value, in `width` bytes, by completion. If NULL the operation completes
     * like a put. */
    void *fetched;
    weft_atomic_type_t type;
} weft_atomic_t;

/** Atomic against all other peers' atomics and against the target's own CPU atomics. */
WEFT_API weft_status_t weft_rma_atomic(weft_endpoint_t *endpoint, const weft_atomic_t *atomic,
                                       const weft_key_t *key, uint64_t offset, const weft_op_t *op);

typedef enum weft_flush_level {
    WEFT_FLUSH_VISIBLE,   /**< The target's CPUs see the bytes. */
    WEFT_FLUSH_PERSISTENT /**< They survive a loss of power, by the region's declared means. */
} weft_flush_level_t;

/** weft_endpoint_flush(), and earlier writes to the range also reach `level`.
 * @retval WEFT_ERR_UNSUPPORTED Persistence was asked of a region that declared none. */
WEFT_API weft_status_t weft_rma_flush(weft_endpoint_t *endpoint, const weft_key_t *key,
                                      uint64_t offset, uint64_t length, weft_flush_level_t level,
                                      const weft_op_t *op);

/** Stores an aligned 8-byte word atomically, after every earlier write and flush on the endpoint
 * has taken effect. If one of those failed, and no flush had reported it before this call, the word
 * is not stored. So it can commit a log record without a round trip. Completes like a put. */
WEFT_API weft_status_t weft_rma_commit(weft_endpoint_t *endpoint, uint64_t value,
                                       const weft_key_t *key, uint64_t offset, const weft_op_t *op);

/** @}
 * @name Counters
 * @{ */

/** Totals since creation, then present depths. A worker's include endpoints that have ended. */
typedef struct weft_counters {
    size_t size;
    uint64_t messages_sent; /**< Tagged and active messages: the sum of the next three. */
    uint64_t inline_sends;  /**< In one frame. */
    uint64_t eager_sends;   /**< In several frames, unasked. */
    uint64_t rendezvous_sends;
    uint64_t messages_received;
    uint64_t
        unexpected_messages; /**< Of those, how many had to be held for a receive or handler. */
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

WEFT_API weft_status_t weft_worker_counters(weft_worker_t *worker, weft_counters_t *counters);
WEFT_API weft_status_t weft_endpoint_counters(weft_endpoint_t *endpoint, weft_counters_t *counters);

/** The counters of the worker, its endpoints and their links as one JSON object, in a string that
 * the caller passes to `free`. */
WEFT_API weft_status_t weft_worker_counters_json(weft_worker_t *worker, char **json);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
