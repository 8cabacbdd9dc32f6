/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Remote memory access: put, get, atomics and persistence.
 *
 * `offset` counts from the start of the key's region. Without a fence these operations take effect
 * in any order. One that breaks the key's bounds or rights fails with ::WEFT_ERR_ACCESS and leaves
 * the endpoint usable. Unless the region is mapped here or an RDMA device reaches it, the target
 * must make progress.
 */
#ifndef WEFT_API_RMA_H
#define WEFT_API_RMA_H

#include <weft/api/operation.h>
#include <weft/api/region.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Writes `buffer` to the region. Completion frees `buffer`; a flush says that the bytes have
 * landed, or why not. It takes ::WEFT_OP_IMMEDIATE. */
WEFT_API weft_status_t weft_rma_put(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                                    const weft_key_t *key, uint64_t offset, const weft_op_t *op);

/** Reads from the region; by completion the bytes are in `buffer`. */
WEFT_API weft_status_t weft_rma_get(weft_endpoint_t *endpoint, void *buffer, size_t length,
                                    const weft_key_t *key, uint64_t offset, const weft_op_t *op);

/** Receives the notification of one put with ::WEFT_OP_IMMEDIATE, from `from` or from any. The
 * completion has the immediate data, the put's length, and its offset as the tag. */
WEFT_API weft_status_t weft_notification_receive(weft_worker_t *worker, weft_endpoint_t *from,
                                                 const weft_op_t *op);

/** What an atomic does with the word and the operand. */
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

/** One atomic operation, for weft_rma_atomic(); read only during the call. */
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

/** Changes one word, atomically against all other peers' atomics and against the target's own CPU
 * atomics, unless the region has an `atomic_device`.
 * @retval WEFT_ERR_INVALID The word is not aligned, or the opcode, type and width do not go
 * together.
 * @retval WEFT_ERR_UNSUPPORTED See weft_region_params_t::atomic_device.
 * @retval WEFT_ERR_UNCERTAIN Likewise. */
WEFT_API weft_status_t weft_rma_atomic(weft_endpoint_t *endpoint, const weft_atomic_t *atomic,
                                       const weft_key_t *key, uint64_t offset, const weft_op_t *op);

/** How far weft_rma_flush() takes the bytes. */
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
 * is not stored. So it can commit a log record without a round trip. Completes like a put.
 * @retval WEFT_ERR_INVALID The word is not aligned.
 * @retval WEFT_ERR_ACCESS Also if it was withheld after a failed write. */
WEFT_API weft_status_t weft_rma_commit(weft_endpoint_t *endpoint, uint64_t value,
                                       const weft_key_t *key, uint64_t offset, const weft_op_t *op);

#ifdef __cplusplus
}
#endif

#endif
