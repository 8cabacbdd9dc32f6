/* SPDX-License-Identifier: BSD-3-Clause */
/** @file
 * Weft's C API: messages and remote memory access between processes. Include this header; those in
 * `weft/api` are its topics. The rules here hold for every call.
 *
 * **Results.** Every call that can fail returns a ::weft_status_t; errors are negative, and
 * weft_last_error() then says what went wrong. An operation returns ::WEFT_OK (done),
 * ::WEFT_IN_PROGRESS (it will complete exactly once, as its ::weft_op_t asks) or an error (nothing
 * more will happen).
 *
 * **Errors.** A call's comment lists only the errors that are its own, and ::weft_op_t those of all
 * operations. Any call that returns a status may also give:
 * - ::WEFT_ERR_INVALID: NULL for a handle or an output, a wrong `size`, an unknown flag or enum
 *   value, or objects of different workers.
 * - ::WEFT_ERR_UNSUPPORTED: a struct sets a field that only a newer Weft knows.
 * - ::WEFT_ERR_CLOSED: the call would start something on a worker that has been destroyed.
 * - ::WEFT_ERR_NO_MEMORY or ::WEFT_ERR_SYSTEM: the system refused memory or a descriptor.
 *
 * **Structs** that begin with `size` can grow. Set `size` to `sizeof` the struct, also in one that
 * Weft fills; any other field left at zero takes its default. A null pointer to parameters or
 * options means all defaults. Of those without a `size`, ::weft_completion_t grows only into its
 * `reserved` words, ::weft_am_t only at its end, and the others never.
 *
 * **Threads.** Contexts, regions and keys may be used from any thread. A worker and all that is
 * made from it belong to one thread at a time, unless the worker is ::WEFT_WORKER_THREAD_SAFE or
 * the call's comment says "from any thread".
 *
 * **Callbacks** run only inside the calls that make progress (weft_worker_progress(),
 * weft_queue_poll() and the waits) and inside weft_worker_destroy(). A callback may call anything
 * but those that make progress, may destroy any object, and must return normally.
 *
 * **Signals** end no wait, unless their handler calls weft_worker_wake() or weft_queue_wake().
 * Weft's sockets raise no `SIGPIPE`, and its own threads block every signal.
 *
 * **Lifetimes.** Objects may be destroyed in any order, and each must be destroyed once. A handle
 * whose worker is gone can still be queried and destroyed. Destroying NULL does nothing.
 *
 * **fork().** A child may exit, exec or create a context of its own. It must not use what it
 * inherited, except that destroying it is allowed and does nothing.
 */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/api/am.h>
#include <weft/api/base.h>
#include <weft/api/context.h>
#include <weft/api/counters.h>
#include <weft/api/endpoint.h>
#include <weft/api/listener.h>
#include <weft/api/memory.h>
#include <weft/api/operation.h>
#include <weft/api/queue.h>
#include <weft/api/region.h>
#include <weft/api/rma.h>
#include <weft/api/status.h>
#include <weft/api/stream.h>
#include <weft/api/tag.h>
#include <weft/api/version.h>
#include <weft/api/worker.h>

#endif
