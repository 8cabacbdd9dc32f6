/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts the library, and finds out whether the program's calls really reach it. */
#include "memhooks/hooks.h"
#include "memhooks/watched.h"

#include <stdlib.h>
#include <unistd.h>

static atomic_int feeders;

static void after_fork_in_child(void) {
    weft_hooks_reset_watch_lock();
    weft_hooks_forget_running_handlers();
}

static void start_once(void) {
    weft_hooks_attach();
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* Early, so that this fork handler runs before those of the library's users. */
__attribute__((constructor(101))) void weft_hooks_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
}

/* A trial makes calls as the program would, each on a byte that it watches. */
struct trial {
    atomic_uintptr_t address;
    atomic_bool reported;
    bool watching;
    bool lacked_memory;
};

static void note_report(void *arg, uintptr_t start, size_t length) {
    struct trial *trial = arg;
    if (trial->address - start < length) {
        trial->reported = true;
    }
}

static void begin_step(struct trial *trial, uintptr_t address) {
    trial->watching = address != 0 && weft_memhooks_watch(address, 1) == 0;
    trial->lacked_memory |= !trial->watching;
    trial->address = address;
    trial->reported = false;
}

static bool end_step(struct trial *trial) {
    if (trial->watching) {
        weft_memhooks_unwatch(trial->address, 1);
    }
    return trial->reported;
}

static bool sees_heap(struct trial *trial) {
    void *block = malloc(64);
    begin_step(trial, (uintptr_t)block);
    void *grown = realloc(block, 128);
    bool seen = end_step(trial);
    block = grown != NULL ? grown : block;
    begin_step(trial, (uintptr_t)block);
    free(block);
    return end_step(trial) && seen;
}

static bool sees_mappings(struct trial *trial) {
    const size_t page = (size_t)getpagesize();
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *pages = mmap(NULL, 2 * page, PROT_READ, flags, -1, 0);
    if (pages == MAP_FAILED) {
        trial->lacked_memory = true;
        return false;
    }
    begin_step(trial, (uintptr_t)pages);
    madvise(pages, page, MADV_DONTNEED);
    bool seen = end_step(trial);
    begin_step(trial, (uintptr_t)pages);
    seen &= mmap(pages, page, PROT_READ, flags | MAP_FIXED, -1, 0) == pages;
    seen &= end_step(trial);
    begin_step(trial, (uintptr_t)pages + page);
    size_t left = mremap(pages, 2 * page, page, 0) == pages ? page : 2 * page;
    seen &= end_step(trial);
    begin_step(trial, (uintptr_t)pages);
    munmap(pages, left);
    return end_step(trial) && seen;
}

static const char *try_hooks(void) {
    struct trial trial = {0};
    if (weft_memhooks_add_handler(note_report, &trial) != 0) {
        return "libweft-memhooks has no room for another handler; remove one";
    }
    bool heap = sees_heap(&trial);
    bool mappings = sees_mappings(&trial);
    weft_memhooks_remove_handler(note_report, &trial);
    if (trial.lacked_memory) {
        return "libweft-memhooks has no memory for its tables; raise the limit on address space";
    }
    if (!heap) {
        return "libweft-memhooks does not see the blocks that are freed; link or preload it before "
               "the allocator, which must have malloc_usable_size";
    }
    return mappings ? NULL
                    : "another library takes mapping calls and does not pass them on; link or "
                      "preload libweft-memhooks before it";
}

weft_memhooks_source_t weft_memhooks_source(const char **reason) {
    static atomic_bool proven;
    const char *obstacle = NULL;
    if (!proven) {
        weft_hooks_start();
        obstacle = weft_hooks_misplaced();
        obstacle = obstacle != NULL ? obstacle : try_hooks();
    }
    weft_memhooks_source_t source = WEFT_MEMHOOKS_INTERPOSED;
    if (obstacle == NULL) {
        proven = true;
    } else {
        source = feeders > 0 ? WEFT_MEMHOOKS_FED : WEFT_MEMHOOKS_NONE;
    }
    if (reason != NULL) {
        *reason = source == WEFT_MEMHOOKS_NONE ? obstacle : NULL;
    }
    return source;
}

void weft_memhooks_start_feeding(void) {
    ++feeders;
}

void weft_memhooks_stop_feeding(void) {
    --feeders;
}
