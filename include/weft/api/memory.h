/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * The state of a context's registration cache, and the process's memory tracker. Every call here
 * may come from any thread.
 */
#ifndef WEFT_API_MEMORY_H
#define WEFT_API_MEMORY_H

#include <weft/api/base.h>
#include <weft/api/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** @name The registration cache
 * @{ */

/** A cache's monitor, limits and counts. The strings are never NULL, and last as long as the
 * context. */
typedef struct weft_cache_info {
    size_t size;
    /** "userfaultfd", "hooks" or "none"; empty while the context has not needed one. */
    const char *monitor;
    const char *reason;   /**< Why that one, with what is wrong with those passed over. */
    uint64_t max_regions; /**< `WEFT_CACHE_MAX_REGIONS`. */
    uint64_t max_bytes;   /**< `WEFT_CACHE_MAX_BYTES`. */
    uint64_t regions;     /**< Cached now. */
    uint64_t bytes;
    uint64_t hits;
    uint64_t misses;
    uint64_t uncached;      /**< Misses whose registration served one transfer only. */
    uint64_t failures;      /**< Misses that got no registration, so that the data was copied. */
    uint64_t merges;        /**< Regions replaced by a larger one. */
    uint64_t evictions;     /**< Regions dropped to make room. */
    uint64_t invalidations; /**< Regions dropped because their memory went, or may have. */
    uint64_t overflows;     /**< Times that the queue of invalidations was overrun. */
} weft_cache_info_t;

/** Flags of weft_cache_query(). */
enum {
    /** Choose and start the monitor now, if no transfer has needed it yet. */
    WEFT_CACHE_START = 1 << 0
};

/** Applies pending invalidations, and describes the cache. `flags` may be ::WEFT_CACHE_START.
 * @retval WEFT_ERR_INVALID Also for a context that a forked child inherited. */
WEFT_API weft_status_t weft_cache_query(weft_context_t *context, uint64_t flags,
                                        weft_cache_info_t *info);

/** Deregisters every cached region that no operation is using, which unlocks its pages.
 * @retval WEFT_ERR_INVALID Also for a context that a forked child inherited. */
WEFT_API weft_status_t weft_cache_flush(weft_context_t *context);

/** @}
 * @name The memory tracker
 * There is one for the process. It counts from the creation of the first context whose
 * `WEFT_MEMORY_TRACKER` is not `off`.
 * @{ */

/** The longest name of a purpose, in bytes. */
#define WEFT_MEMORY_MAX_NAME 47
/** The most purposes in a process, Weft's own included. */
#define WEFT_MEMORY_MAX_PURPOSES 128

/** What is allocated for one purpose. */
typedef struct weft_memory_usage {
    size_t size;
    const char *purpose; /**< Lasts as long as the library is loaded. */
    int64_t bytes;       /**< Negative if more was given back than was accounted. */
    int64_t peak_bytes;
    int64_t blocks; /**< Allocations, less releases. */
} weft_memory_usage_t;

/** Accounts an allocation of the application's, or with negative `bytes` its release. The name is
 * copied. While the tracker is off this does nothing, and succeeds.
 * @retval WEFT_ERR_INVALID The name is NULL, empty or too long.
 * @retval WEFT_ERR_LIMIT There are ::WEFT_MEMORY_MAX_PURPOSES already. */
WEFT_API weft_status_t weft_memory_account(const char *purpose, int64_t bytes);

/** Describes purpose number `index`. Number 0, "total", is the sum of the others.
 * @retval WEFT_ERR_NOT_FOUND `index` is past the last; so is 0 while the tracker is off. */
WEFT_API weft_status_t weft_memory_get_usage(size_t index, weft_memory_usage_t *usage);

/** All purposes as one JSON object, in a string that the caller passes to `free`. */
WEFT_API weft_status_t weft_memory_usage_json(char **json);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
