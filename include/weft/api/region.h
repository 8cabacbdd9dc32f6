/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Regions of local memory, and keys to those of peers. Every call may come from any thread.
 */
#ifndef WEFT_API_REGION_H
#define WEFT_API_REGION_H

#include <weft/api/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What peers may do to a region. */
enum {
    WEFT_ACCESS_READ = 1 << 0,   /**< Peers may get. */
    WEFT_ACCESS_WRITE = 1 << 1,  /**< Peers may put, commit and flush a range. */
    WEFT_ACCESS_ATOMIC = 1 << 2, /**< Peers may apply atomics. */
    WEFT_ACCESS_ALL = WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC
};

/** Where memory lives. */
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

/** Flags of ::weft_region_params_t. */
enum {
    /** Fail if an RDMA device cannot register the memory. Without it, that is logged and peers'
     * accesses through that device are served by this process's workers. */
    WEFT_REGION_REQUIRE_DEVICES = 1 << 0,
    /** Peers may also name the region by `number`; see weft_key_from_number(). Any connected peer
     * can guess a number. If another region of the context has it: ::WEFT_ERR_ACCESS. */
    WEFT_REGION_NUMBERED = 1 << 1
};

/** For weft_region_register() and weft_region_allocate(). */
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
 * @retval WEFT_ERR_UNSUPPORTED It cannot be made persistent in the way that was declared, or
 * `atomic_device` is not in use.
 * @retval WEFT_ERR_LIMIT The context has too many regions, or a device that is required has reached
 * the limit on locked memory.
 * @retval WEFT_ERR_ACCESS Another region has the `number`. */
WEFT_API weft_status_t weft_region_register(weft_context_t *context, void *address, size_t length,
                                            const weft_region_params_t *params,
                                            weft_region_t **region);

/** Allocates zeroed, page-aligned memory as a region. Peers on this host reach it by plain loads
 * and stores, without this process making progress. Errors are as for weft_region_register().
 * @retval WEFT_ERR_UNSUPPORTED Also if any persistence is declared. */
WEFT_API weft_status_t weft_region_allocate(weft_context_t *context, size_t length,
                                            const weft_region_params_t *params,
                                            weft_region_t **region);

/** Retires the region's keys and frees its memory if Weft allocated it. On return, no peer can
 * touch memory that this process uses. Local operations on it must have completed. */
WEFT_API void weft_region_destroy(weft_region_t *region);

/** The region's first byte. */
WEFT_API void *weft_region_address(const weft_region_t *region);

/** The region's length in bytes. */
WEFT_API size_t weft_region_length(const weft_region_t *region);

/** What a range is about to be used for. */
typedef enum weft_advice { WEFT_ADVICE_READ, WEFT_ADVICE_WRITE } weft_advice_t;

/** Brings a range's pages in, so that the first access does not fault.
 * @retval WEFT_ERR_INVALID The range is not all inside the region. */
WEFT_API weft_status_t weft_region_prefetch(weft_region_t *region, size_t offset, size_t length,
                                            weft_advice_t advice);

/** The bytes that a peer passes to weft_key_unpack(); they live as long as the region. */
WEFT_API weft_status_t weft_region_key(const weft_region_t *region, const void **packed,
                                       size_t *length);

/** Makes a key from the bytes of weft_region_key(). It serves on any endpoint that leads to a
 * worker of the region's context.
 * @retval WEFT_ERR_INVALID The bytes are not a whole key.
 * @retval WEFT_ERR_VERSION The key is in a newer format. */
WEFT_API weft_status_t weft_key_unpack(weft_context_t *context, const void *packed, size_t length,
                                       weft_key_t **key);

/** A key to whichever ::WEFT_REGION_NUMBERED region has this number at the peer that it is used on,
 * with nothing exchanged beforehand. Only the target checks bounds, rights and alignment, and it
 * serves every access itself, so it must make progress. An endpoint's atomics with such keys take
 * effect in the order that they were posted. */
WEFT_API weft_status_t weft_key_from_number(weft_context_t *context, uint64_t number,
                                            weft_key_t **key);

/** Gives up the handle. Operations that were posted with the key go on. */
WEFT_API void weft_key_destroy(weft_key_t *key);

/** What a key says of its region. One from weft_key_from_number() knows nothing: it claims all
 * rights and a length of `UINT64_MAX`. */
typedef struct weft_key_info {
    size_t size;
    uint64_t address; /**< Of the region, in its owner's process. */
    uint64_t length;
    uint64_t access;
    weft_persistence_t persistence;
} weft_key_info_t;

/** Describes the key, without asking its owner. */
WEFT_API weft_status_t weft_key_query(const weft_key_t *key, weft_key_info_t *info);

/** The region's first byte as mapped in this process, valid until the key is destroyed, and
 * writable if the key allows puts or atomics.
 * @retval WEFT_ERR_UNSUPPORTED The region is not shared with this process; the message says why.
 * @retval WEFT_ERR_ACCESS The region has been destroyed. */
WEFT_API weft_status_t weft_key_pointer(const weft_key_t *key, void **pointer);

#ifdef __cplusplus
}
#endif

#endif
