/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * libweft-memhooks: reports when watched memory may lose its pages, by interposing `free`,
 * `realloc`, the `mmap` family, `madvise`, `brk` and `shmdt`. It does not depend on libweft.
 *
 * **What to watch.** Watch the exact bytes of a buffer that the program owns, not its pages. Until
 * a report overlaps those bytes, every page that holds one of them stays in place, since no
 * allocator gives back a page with a live byte on it. Freeing a neighbour is not reported.
 * Watch first and pin the pages second; to widen a range, watch the new before unwatching the old.
 *
 * **When reports come.** Before the call that takes the pages, so before any thread can get the
 * address again. A call that leaves the address usable (`madvise`, a fixed `mmap`) is reported
 * after it as well. A report may be repeated, or be for a call that then fails.
 *
 * **Threads.** Every function may be called from any thread, even before constructors have run.
 * Only weft_memhooks_report() may be called from a handler, or from within an allocator.
 * A forked child keeps the handlers and watches. The library is never unloaded.
 *
 * **Optional use.** Define `WEFT_MEMHOOKS_WEAK` before including this header, and do not link the
 * library. Its functions are then null unless the program links or preloads it: all or none.
 */
#ifndef WEFT_MEMHOOKS_H
#define WEFT_MEMHOOKS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Marks a call that the library exports. */
#ifdef WEFT_MEMHOOKS_WEAK
#define WEFT_MEMHOOKS_API __attribute__((visibility("default"), weak))
#else
#define WEFT_MEMHOOKS_API __attribute__((visibility("default")))
#endif

/** The most handlers at one time. */
#define WEFT_MEMHOOKS_MAX_HANDLERS 64

/** Where reports come from. */
typedef enum weft_memhooks_source {
    WEFT_MEMHOOKS_NONE,       /**< Nowhere that can be relied on: cache nothing. */
    WEFT_MEMHOOKS_INTERPOSED, /**< The program's calls pass through this library. */
    WEFT_MEMHOOKS_FED         /**< They do not, but a host has promised to report. */
} weft_memhooks_source_t;

/**
 * Told that the bytes from `start` are going away. This is the whole range of the call, of which
 * some part is watched, perhaps by another user; `start + length` does not overflow.
 *
 * It runs in the calling thread, in several at once, and possibly under an allocator's lock or in a
 * signal handler. It should only record the range: it must not allocate, free, map, fork or wait.
 */
typedef void (*weft_memhooks_handler_t)(void *arg, uintptr_t start, size_t length);

/**
 * Says whether reports can be relied on. The first call tries the hooks out, which handlers see.
 * @param reason Unless NULL, gets a static sentence with the cause and the remedy if the answer is
 *               ::WEFT_MEMHOOKS_NONE, and NULL otherwise.
 */
WEFT_MEMHOOKS_API weft_memhooks_source_t weft_memhooks_source(const char **reason);

/** Adds a handler. @return 0, `-EINVAL` for a null handler, or `-ENOSPC`. */
WEFT_MEMHOOKS_API int weft_memhooks_add_handler(weft_memhooks_handler_t handler, void *arg);

/**
 * Undoes one weft_memhooks_add_handler(), and waits until no thread is still in that handler.
 * @return 0 or `-ENOENT`.
 */
WEFT_MEMHOOKS_API int weft_memhooks_remove_handler(weft_memhooks_handler_t handler, void *arg);

/**
 * Watches a range, widened to multiples of 16 bytes. Watches are counted and may overlap. A report
 * does not end one. This takes a lock that no hook takes, and never calls `malloc`.
 * @return 0, `-EINVAL` for a range that is empty or cannot exist, or `-ENOMEM`.
 */
WEFT_MEMHOOKS_API int weft_memhooks_watch(uintptr_t start, size_t length);

/** Undoes one weft_memhooks_watch() of the same range. @return 0, `-EINVAL` or `-ENOENT`. */
WEFT_MEMHOOKS_API int weft_memhooks_unwatch(uintptr_t start, size_t length);

/**
 * For a host with hooks of its own: promises to pass every loss of pages to
 * weft_memhooks_report() from now on. Call it before creating a Weft context. Promises are counted.
 */
WEFT_MEMHOOKS_API void weft_memhooks_start_feeding(void);

/** Withdraws one promise. First destroy the contexts that relied on it. */
WEFT_MEMHOOKS_API void weft_memhooks_stop_feeding(void);

/**
 * Calls the handlers if any of the range is watched. Call it before the pages go. It takes no lock,
 * allocates nothing, keeps `errno` and is async-signal-safe.
 */
WEFT_MEMHOOKS_API void weft_memhooks_report(uintptr_t start, size_t length);

#ifdef __cplusplus
}
#endif

#endif
