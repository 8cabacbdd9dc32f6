/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * The part of the transport ABI for devices that move memory themselves: protection domains,
 * registrations, and the work that a link takes. Include <weft/plugin.h>.
 */
#ifndef WEFT_DOMAIN_H
#define WEFT_DOMAIN_H

#include <weft/weft.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Why a call failed and what to do about it, as a null-terminated phrase. */
typedef struct weft_reason {
    char text[512];
} weft_reason_t;

/** What a registration allows, beside the `WEFT_ACCESS_*` that peers have. The device may always
 * read the memory. */
enum {
    /** It may be the destination of ::WEFT_WORK_READ. */
    WEFT_REGISTER_SINK = 1 << 8,
    /** Peers may use ::WEFT_WORK_PERSIST. A wish: left out of the result if it cannot be had. */
    WEFT_REGISTER_PERSIST = 1 << 9,
    /** The pages must not be pinned, because a file system owns them. */
    WEFT_REGISTER_ON_DEMAND = 1 << 10
};

typedef struct weft_domain weft_domain_t;

/** The start of a plugin's own registration object. It is constant, and keeps its domain alive. */
typedef struct weft_registration {
    weft_domain_t *domain;
    uint64_t access; /**< What was granted. */
    uint64_t key;    /**< What a peer puts in weft_work_t::key; opaque to the core. */
} weft_registration_t;

/** The start of a plugin's own object for one protection domain. Plugins, contexts and ports that
 * use one device may share it, so its calls may come from any thread, several at once. They go on
 * being safe after the device has been removed. */
struct weft_domain {
    size_t size;
    uint64_t id; /**< Random and never zero. Names the domain to peers. */
    const char *device;
    /** @retval WEFT_ERR_LIMIT The limit on locked memory is reached; `reason` has it and the need.
     * @retval WEFT_ERR_UNSUPPORTED The device cannot grant `access`, or take such memory. */
    weft_status_t (*reg)(weft_domain_t *domain, void *address, size_t length, uint64_t access,
                         weft_registration_t **registration, weft_reason_t *reason);
    /** On return neither the device nor a peer touches the memory through it. */
    void (*dereg)(weft_registration_t *registration);
    /** Optional. Maps a range of an on-demand registration into the device ahead of its use. */
    weft_status_t (*advise)(weft_registration_t *registration, void *address, size_t length,
                            weft_advice_t advice, weft_reason_t *reason);
    /** Gives up what weft_plugin_t::open_domain returned. */
    void (*release)(weft_domain_t *domain);
};

/** A link takes the opcodes whose bits, `1 << opcode`, are in weft_link_t::opcodes. Each is done
 * without the peer's process making progress. */
typedef enum weft_work_opcode {
    /** A frame, in order with those of `send`, whose payload the device takes from `local`. Done
     * when `local` is free again. */
    WEFT_WORK_SEND,
    /** Done when the bytes are at `local`. */
    WEFT_WORK_READ,
    /** Reads the aligned 8 bytes at `remote` as the value of `done`. Required with the read. */
    WEFT_WORK_FETCH,
    /** Done when the peer's device has all the bytes, so that they land even if the link now dies,
     * and before any later write of this link. */
    WEFT_WORK_WRITE,
    /** Writes `operand` to the aligned 8 bytes at `remote` in one piece, after all earlier work of
     * the link. Done like a write, and required with it. */
    WEFT_WORK_STORE,
    /** Done when every earlier write of the link is visible to the peer's CPUs. Required with the
     * write. If `length` is not zero, `remote` and `key` name a writable range that the device may
     * use to that end. */
    WEFT_WORK_FLUSH,
    /** As the flush, and the link's writes to the range are also persistent. */
    WEFT_WORK_PERSIST,
    /** Adds `operand` to the aligned 8 bytes at `remote`. `done` has their old value. */
    WEFT_WORK_ADD,
    /** Stores `operand` there if they equal `compare`; likewise. Required with the add. */
    WEFT_WORK_COMPARE_SWAP
} weft_work_opcode_t;

/** No read or write is longer. */
#define WEFT_WORK_MAX_LENGTH (1 << 20)
/** No range to flush is longer. */
#define WEFT_WORK_MAX_RANGE (1U << 31)

/** One piece of work for weft_plugin_t::post. Its opcode says which fields count. */
typedef struct weft_work {
    weft_work_opcode_t opcode;
    void *local;
    size_t length;
    /** Covers `local`, in the link's domain, and lasts until `done`. NULL for a read or write of at
     * most weft_link_t::max_payload that the plugin is to copy. */
    const weft_registration_t *registration;
    uint64_t remote; /**< An address in the peer's process. */
    uint64_t key;    /**< Of a registration in weft_link_t::peer_domain. */
    uint64_t operand;
    uint64_t compare;
    const void *header; /**< Of a frame; copied. */
    size_t header_length;
} weft_work_t;

#ifdef __cplusplus
}
#endif

#endif
