/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Clients and servers: connecting by socket address.
 *
 * Only the listener's port needs to be reachable. Once connected, the endpoint moves to the best
 * transport that both workers have, and gains the other rails that work.
 */
#ifndef WEFT_API_LISTENER_H
#define WEFT_API_LISTENER_H

#include <weft/api/endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A socket address, as text or as the system's struct; set one of the two. */
typedef struct weft_socket_address {
    /** "192.0.2.1:7000", "[::1]:7000" or "name:7000". To listen on or bind to, the port may be 0,
     * and ":7000" means every address of both families. */
    const char *text;
    const struct sockaddr *address; /**< `AF_INET` or `AF_INET6`. */
    size_t length;
} weft_socket_address_t;

/** Announces a client. Pass `caller`, here or later and on any thread, to weft_caller_accept() or
 * weft_caller_reject(). */
typedef void (*weft_caller_handler_t)(void *user_data, weft_caller_t *caller);

/** For weft_listener_create(). */
typedef struct weft_listener_params {
    size_t size;
    weft_socket_address_t address;
    weft_caller_handler_t on_caller; /**< Required. */
    void *user_data;
    /** The most callers that may be undecided at once; more fail with ::WEFT_ERR_LIMIT.
     * Default: 4096. */
    size_t backlog;
} weft_listener_params_t;

/** Starts to listen. The port can be bound again as soon as an earlier listener on it is gone.
 * `params` is required. A name is resolved within the call, and its first address is taken.
 * @retval WEFT_ERR_INVALID The address is malformed, or there is no `on_caller`.
 * @retval WEFT_ERR_SYSTEM The address is in use or is not this host's.
 * @retval WEFT_ERR_UNSUPPORTED No installed transport can listen. */
WEFT_API weft_status_t weft_listener_create(weft_worker_t *worker,
                                            const weft_listener_params_t *params,
                                            weft_listener_t **listener);

/** Rejects every undecided caller. A handle that was announced must still be passed to
 * weft_caller_accept(), which then fails, or to weft_caller_reject(). Endpoints go on. */
WEFT_API void weft_listener_destroy(weft_listener_t *listener);

/** The address that it listens on, with the port that the system chose. From any thread. */
WEFT_API weft_status_t weft_listener_address(const weft_listener_t *listener,
                                             struct sockaddr_storage *address);

/** Room for the text of any socket address, with its null. */
#define WEFT_SOCKET_ADDRESS_TEXT_SIZE 72

/** Writes an address as weft_socket_address_t::text reads it. From any thread.
 * @retval WEFT_ERR_INVALID It is neither `AF_INET` nor `AF_INET6`.
 * @retval WEFT_ERR_LIMIT `size` is too small. */
WEFT_API weft_status_t weft_socket_address_text(const struct sockaddr_storage *address, char *text,
                                                size_t size);

/** What a client has said of itself. Pointers in it live as long as the caller. */
typedef struct weft_caller_info {
    size_t size;
    struct sockaddr_storage local_address;
    struct sockaddr_storage remote_address;
    uint64_t peer;         /**< The client's weft_worker_id(). */
    const char *peer_name; /**< "host:pid". */
    const void *private_data;
    size_t private_length;
} weft_caller_info_t;

/** Describes a client that is still to be accepted or rejected. From any thread. */
WEFT_API weft_status_t weft_caller_query(const weft_caller_t *caller, weft_caller_info_t *info);

/** Makes the server's endpoint on `worker`, which is any worker of the listener's context and which
 * this thread may use. Operations may be posted at once. If the client has gone meanwhile, that
 * comes to the error handler. The handle is used up unless the call is refused with
 * ::WEFT_ERR_INVALID or ::WEFT_ERR_LIMIT; then accept it again or reject it.
 * @retval WEFT_ERR_CLOSED The listener or the worker has been destroyed.
 * @retval WEFT_ERR_LIMIT Also if the worker has `WEFT_MAX_ENDPOINTS`. */
WEFT_API weft_status_t weft_caller_accept(weft_caller_t *caller, weft_worker_t *worker,
                                          const weft_endpoint_params_t *params,
                                          weft_endpoint_t **endpoint);

/** The client's endpoint fails with ::WEFT_ERR_REJECTED, and has `reason` (any bytes, or none) in
 * its message and as its private data. The handle is used up unless the call fails. From any
 * thread.
 * @retval WEFT_ERR_LIMIT `length` is more than ::WEFT_MAX_PRIVATE_DATA. */
WEFT_API weft_status_t weft_caller_reject(weft_caller_t *caller, const void *reason, size_t length);

/** Starts to connect to a listener, from the address `local` if that is not NULL. Never blocks, not
 * even to resolve a name; operations may be posted at once. Every call makes a new connection. A
 * failure comes to the error handler: ::WEFT_ERR_REJECTED, ::WEFT_ERR_UNREACHABLE if the name is
 * unknown or nothing listens, or ::WEFT_ERR_TIMED_OUT after `WEFT_CONNECT_TIMEOUT`.
 * @retval WEFT_ERR_INVALID An address is malformed, `remote` lacks a host or a port, or `local` is
 * not numeric.
 * @retval WEFT_ERR_UNSUPPORTED No installed transport can connect by socket address.
 * @retval WEFT_ERR_LIMIT Also if the worker has `WEFT_MAX_ENDPOINTS`. */
WEFT_API weft_status_t weft_endpoint_connect(weft_worker_t *worker,
                                             const weft_socket_address_t *remote,
                                             const weft_socket_address_t *local,
                                             const weft_endpoint_params_t *params,
                                             weft_endpoint_t **endpoint);

#ifdef __cplusplus
}
#endif

#endif
