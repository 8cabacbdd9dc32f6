/* SPDX-License-Identifier: BSD-3-Clause */
/* What Open MPI calls a registration: a window becomes a region, and a long message an offer.
 *
 * pml/ob1 registers a long message for one peer to read once, and that peer then gets it whole. A
 * rendezvous send does just that, by the best means of each link and with Weft's registration
 * cache. So registering sends the offer, the handle carries its tag, and the get is a tagged
 * receive.
 */
#include "adapters/openmpi/btl.h"

#include <opal/util/output.h>

#include <sys/queue.h>

typedef mca_btl_base_registration_handle_t handle_t;

struct registration {
    handle_t handle;
    weft_region_t *region;
    weft_request_t *offer;
    LIST_ENTRY(registration) link;
};

/* For memory that no peer names. Weft registers that by itself, where a link needs it. */
static handle_t local_only;

/* These two are under the main lane's lock. */
static LIST_HEAD(, registration) regions;
static uint64_t offers;

static struct registration *make_registration(void) {
    struct registration *registration = allocate(sizeof *registration);
    *registration = (struct registration){0};
    return registration;
}

/* The peer's FIN completes the MPI send, which would wait for ever for that of a lost peer. */
static void on_offer_ended(const weft_completion_t *completion) {
    if (completion->status != WEFT_ERR_CLOSED) {
        check(completion, "to send");
    }
}

static void on_offer_withdrawn(const weft_completion_t *completion) {
    (void)completion;
}

static handle_t *make_offer(struct mca_btl_base_endpoint_t *peer, void *base, size_t size) {
    struct registration *registration = make_registration();
    lane_lock(MAIN_LANE);
    const uint64_t tag = ++offers;
    memcpy(registration->handle.key, &tag, sizeof tag);
    const weft_status_t status =
        weft_tag_send(connection_to(MAIN_LANE, peer)->endpoint, base, size, tag,
                      WEFT_OP(.flags = WEFT_OP_RENDEZVOUS, .callback = on_offer_ended,
                              .request = &registration->offer));
    lane_unlock(MAIN_LANE);
    if (status < 0) {
        free(registration); /* The message then goes in fragments. */
        return NULL;
    }
    return &registration->handle;
}

static weft_status_t register_region(void *base, size_t size, uint32_t flags,
                                     weft_region_t **region) {
    weft_region_params_t params = {.size = sizeof params};
    params.access = ((flags & MCA_BTL_REG_FLAG_REMOTE_READ) != 0 ? WEFT_ACCESS_READ : 0) |
                    ((flags & MCA_BTL_REG_FLAG_REMOTE_WRITE) != 0 ? WEFT_ACCESS_WRITE : 0) |
                    ((flags & MCA_BTL_REG_FLAG_REMOTE_ATOMIC) != 0 ? WEFT_ACCESS_ATOMIC : 0);
    const weft_status_t status = weft_region_register(btl.context, base, size, &params, region);
    if (status != WEFT_ERR_INVALID || params.access != WEFT_ACCESS_ALL) {
        return status;
    }
    /* Every window asks for all rights, even one over constants. */
    params.access = WEFT_ACCESS_READ;
    return weft_region_register(btl.context, base, size, &params, region);
}

static handle_t *make_region(void *base, size_t size, uint32_t flags) {
    struct registration *registration = make_registration();
    const char *obstacle = NULL;
    if (register_region(base, size, flags, &registration->region) != WEFT_OK) {
        obstacle = weft_last_error();
    } else if (!pack_key(registration->region, &registration->handle)) {
        obstacle = "Open MPI has room for the keys of eight RDMA devices; name no more in "
                   "btl_weft_devices";
    }
    if (obstacle != NULL) {
        opal_output(0, "btl/weft cannot register %zu bytes: %s", size, obstacle);
        weft_region_destroy(registration->region);
        free(registration);
        return NULL;
    }
    lane_lock(MAIN_LANE);
    LIST_INSERT_HEAD(&regions, registration, link);
    lane_unlock(MAIN_LANE);
    return &registration->handle;
}

handle_t *register_memory(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer,
                          void *base, size_t size, uint32_t flags) {
    (void)self;
    const bool for_one_transfer = peer != NULL && peer != MCA_BTL_ENDPOINT_ANY;
    if (for_one_transfer && flags == MCA_BTL_REG_FLAG_REMOTE_READ) {
        return make_offer(peer, base, size);
    }
    /* The source of a put, or the destination of a get. */
    if (for_one_transfer && (flags == 0 || (flags & MCA_BTL_REG_FLAG_LOCAL_WRITE) != 0)) {
        return &local_only;
    }
    return make_region(base, size, flags);
}

int deregister_memory(mca_btl_base_module_t *self, handle_t *handle) {
    (void)self;
    if (handle == &local_only) {
        return OPAL_SUCCESS;
    }
    struct registration *registration = CONTAINER_OF(handle, struct registration, handle);
    lane_lock(MAIN_LANE);
    if (registration->region != NULL) {
        LIST_REMOVE(registration, link);
    } else if (registration->offer != NULL) {
        /* It is still open if the receiver's buffer was not contiguous, and took fragments. */
        weft_request_set_callback(registration->offer, on_offer_withdrawn, NULL);
        weft_request_cancel(registration->offer);
        weft_request_release(registration->offer);
    }
    lane_unlock(MAIN_LANE);
    weft_region_destroy(registration->region);
    free(registration);
    return OPAL_SUCCESS;
}

const handle_t *find_region(uint64_t address, uint64_t size) {
    const struct registration *each = NULL;
    LIST_FOREACH(each, &regions, link) {
        if (covers((uintptr_t)weft_region_address(each->region), weft_region_length(each->region),
                   address, size)) {
            return &each->handle;
        }
    }
    return NULL;
}
