/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Results and their explanations. Every call may come from any thread.
 */
#ifndef WEFT_API_STATUS_H
#define WEFT_API_STATUS_H

#include <weft/api/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The result of a call or of an operation. Errors are negative. */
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

#ifdef __cplusplus
}
#endif

#endif
