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

typedef mca_btl_base_registration_handle_t handle_t;

struct registration {
    handle_t handle;
    weft_region_t *region;
    weft_request_t *offer;
};

/* For memory that no peer names. Weft registers that by itself, where a link needs it. */
static handle_t local_only;

static _Atomic uint64_t serials;

static struct registration *make_registration(void) {
    struct registration *registration = allocate(sizeof *registration);
    *registration = (struct registration){.handle.serial = ++serials};
    return registration;
}

/* The peer's FIN completes the MPI send, and a failure ends the connection. */
static void on_offer_ended(const weft_completion_t *completion) {
    (void)completion;
}

static handle_t *make_offer(struct mca_btl_base_endpoint_t *peer, void *base, size_t size) {
    struct registration *registration = make_registration();
    /* A worker's id is random, so no two senders' tags meet. */
    const uint64_t tag = weft_worker_id(MAIN_LANE->worker) + registration->handle.serial;
    memcpy(registration->handle.key, &tag, sizeof tag);
    lane_lock(MAIN_LANE);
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
    weft_region_t *region = NULL;
    const void *key = NULL;
    size_t length = 0;
    if (register_region(base, size, flags, &region) != WEFT_OK) {
        opal_output(0, "btl/weft cannot register %zu bytes: %s", size, weft_last_error());
        return NULL;
    }
    weft_region_key(region, &key, &length);
    if (length > sizeof local_only.key) {
        opal_output(0, "btl/weft cannot register a window: Open MPI has room for the keys of eight "
                       "RDMA devices; name no more in btl_weft_devices");
        weft_region_destroy(region);
        return NULL;
    }
    struct registration *registration = make_registration();
    registration->region = region;
    registration->handle.length = length;
    memcpy(registration->handle.key, key, length);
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
    if (registration->offer != NULL) {
        /* It is still open if the receiver's buffer was not contiguous, and took fragments. */
        lane_lock(MAIN_LANE);
        weft_request_cancel(registration->offer);
        weft_request_release(registration->offer);
        lane_unlock(MAIN_LANE);
    }
    weft_region_destroy(registration->region);
    free(registration);
    return OPAL_SUCCESS;
}

/* A peer's handle lies wherever Open MPI has copied it, aligned or not. */
static inline void read_head(const void *handle, handle_t *head) {
    memcpy(head, handle, offsetof(handle_t, key));
}

static inline const void *key_bytes(const void *handle) {
    return (const char *)handle + offsetof(handle_t, key);
}

bool is_offer(const handle_t *handle, uint64_t *tag) {
    handle_t head;
    read_head(handle, &head);
    memcpy(tag, key_bytes(handle), sizeof *tag);
    return head.length == 0;
}

const weft_key_t *key_of(struct connection *connection, const handle_t *handle, uint64_t address,
                         uint64_t *offset) {
    handle_t head;
    read_head(handle, &head);
    struct known_key *known = &connection->keys[head.serial % KEYS_PER_CONNECTION];
    if (OPAL_UNLIKELY(known->serial != head.serial || known->key == NULL)) {
        weft_key_info_t info = {.size = sizeof info};
        const size_t length = head.length <= sizeof head.key ? head.length : 0;
        weft_key_destroy(known->key);
        if (weft_key_unpack(btl.context, key_bytes(handle), length, &known->key) != WEFT_OK ||
            weft_key_query(known->key, &info) != WEFT_OK) {
            fail("to read a window's key", weft_last_error());
        }
        known->serial = head.serial;
        known->address = info.address;
    }
    *offset = address - known->address;
    return known->key;
}
