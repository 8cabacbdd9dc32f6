/* SPDX-License-Identifier: BSD-3-Clause */
/* Two-sided traffic: each of Open MPI's fragments is an active message whose id is its tag. */
#include "adapters/openmpi/btl.h"

enum {
    /* The most that is packed on the stack; pml/ob1 offers no more at once. */
    SHORT_PAYLOAD = 256,
    /* A header and a payload that are no longer are joined, which is quicker than listing them. */
    TINY = 32,
    /* Up to here a copy behind the header is cheaper than a second segment. */
    COPIED_PAYLOAD = 512
};

/* The first segment is `bytes`. A second one lies in the application's buffer. */
struct fragment {
    mca_btl_base_descriptor_t descriptor;
    mca_btl_base_segment_t segments[2];
    struct task task;
    struct mca_btl_base_endpoint_t *peer;
    unsigned tag;
    uint64_t eager; /* WEFT_OP_EAGER, until the peer has proved to take less than this unasked. */
    _Alignas(16) unsigned char bytes[];
};

/* A message whose payload had stayed with its sender. */
struct arrival {
    unsigned tag;
    size_t length;
    _Alignas(16) unsigned char bytes[];
};

static inline void deliver(unsigned tag, const void *data, size_t length) {
    mca_btl_base_segment_t segment = {.seg_addr.pval = (void *)data, .seg_len = length};
    mca_btl_base_descriptor_t descriptor;
    descriptor.des_segments = &segment;
    descriptor.des_segment_count = 1;
    const mca_btl_active_message_callback_t *handler = &mca_btl_base_active_message_trigger[tag];
    if (OPAL_LIKELY(!btl.closing)) {
        handler->cbfunc(&module, (mca_btl_base_tag_t)tag, &descriptor, handler->cbdata);
    }
}

static void on_fetched(const weft_completion_t *completion) {
    struct arrival *arrival = completion->user_data;
    check(completion, "to receive");
    deliver(arrival->tag, arrival->bytes, arrival->length);
    free(arrival);
}

/* Later fragments may overtake this one; pml/ob1 numbers those whose order matters. */
static __attribute__((noinline)) void fetch(const weft_am_t *am) {
    /* The peer's parameters may differ from these, and pml/ob1 may add a header to their limit. */
    if (am->length > (size_t)MAX_FRAGMENT + MIN_FRAGMENT) {
        fail("to receive", "a peer sent a fragment of more than 1 GiB");
    }
    struct arrival *arrival = allocate(sizeof *arrival + am->length);
    arrival->tag = am->id;
    arrival->length = am->length;
    const weft_op_t *op =
        WEFT_OP(.flags = WEFT_OP_ALWAYS_NOTIFY, .callback = on_fetched, .user_data = arrival);
    if (weft_am_receive(am, arrival->bytes, am->length, op) != WEFT_IN_PROGRESS) {
        fail("to receive", weft_last_error());
    }
}

static void on_message(void *user_data, const weft_am_t *am) {
    (void)user_data;
    if (OPAL_LIKELY(am->data != NULL)) {
        deliver(am->id, am->data, am->length);
    } else if (!btl.closing) {
        fetch(am);
    }
}

int register_tag(mca_btl_base_module_t *self, mca_btl_base_tag_t tag,
                 mca_btl_base_module_recv_cb_fn_t callback, void *data) {
    (void)self, (void)data;
    lane_lock(MAIN_LANE);
    const weft_status_t status =
        weft_am_set_handler(MAIN_LANE->worker, tag, callback != NULL ? on_message : NULL, NULL);
    lane_unlock(MAIN_LANE);
    return status == WEFT_OK ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}

static struct fragment *make_fragment(size_t size, uint32_t flags) {
    struct fragment *fragment = allocate(sizeof *fragment + size);
    fragment->segments[0].seg_addr.pval = fragment->bytes;
    fragment->segments[0].seg_len = size;
    mca_btl_base_descriptor_t *descriptor = &fragment->descriptor;
    descriptor->des_segments = fragment->segments;
    descriptor->des_segment_count = 1;
    descriptor->des_cbfunc = NULL;
    descriptor->des_flags = flags;
    descriptor->order = MCA_BTL_NO_ORDER;
    return fragment;
}

mca_btl_base_descriptor_t *alloc_fragment(mca_btl_base_module_t *self,
                                          struct mca_btl_base_endpoint_t *peer, uint8_t order,
                                          size_t size, uint32_t flags) {
    (void)self, (void)peer, (void)order;
    return &make_fragment(size, flags)->descriptor;
}

int free_fragment(mca_btl_base_module_t *self, mca_btl_base_descriptor_t *descriptor) {
    (void)self;
    free(CONTAINER_OF(descriptor, struct fragment, descriptor));
    return OPAL_SUCCESS;
}

/* Returns how much was packed, which may be less than `size`: an element is not split. */
static size_t pack(opal_convertor_t *convertor, void *to, size_t size) {
    struct iovec space = {to, size};
    uint32_t count = 1;
    if (size != 0 && opal_convertor_pack(convertor, &space, &count, &size) < 0) {
        fail("to send", "Open MPI could not pack the datatype");
    }
    return size;
}

mca_btl_base_descriptor_t *prepare_fragment(mca_btl_base_module_t *self,
                                            struct mca_btl_base_endpoint_t *peer,
                                            opal_convertor_t *convertor, uint8_t order,
                                            size_t reserve, size_t *size, uint32_t flags) {
    (void)self, (void)peer, (void)order;
    if (*size <= COPIED_PAYLOAD || opal_convertor_need_buffers(convertor)) {
        struct fragment *fragment = make_fragment(reserve + *size, flags);
        *size = pack(convertor, fragment->bytes + reserve, *size);
        fragment->segments[0].seg_len = reserve + *size;
        return &fragment->descriptor;
    }
    struct fragment *fragment = make_fragment(reserve, flags);
    opal_convertor_get_current_pointer(convertor, &fragment->segments[1].seg_addr.pval);
    fragment->segments[1].seg_len = *size;
    fragment->descriptor.des_segment_count = 2;
    return &fragment->descriptor;
}

static void finish_send(struct task *task, bool report) {
    struct fragment *fragment = CONTAINER_OF(task, struct fragment, task);
    mca_btl_base_descriptor_t *descriptor = &fragment->descriptor;
    const bool owned = (descriptor->des_flags & MCA_BTL_DES_FLAGS_BTL_OWNERSHIP) != 0;
    if (report && descriptor->des_cbfunc != NULL) {
        descriptor->des_cbfunc(&module, fragment->peer, descriptor, OPAL_SUCCESS);
    }
    if (owned) {
        free(fragment);
    }
}

static void on_sent(const weft_completion_t *completion);

static inline weft_status_t post(struct fragment *fragment) {
    weft_endpoint_t *endpoint = connection_to(MAIN_LANE, fragment->peer)->endpoint;
    const mca_btl_base_segment_t *segments = fragment->segments;
    weft_op_t *op = WEFT_OP(.flags = fragment->eager, .callback = on_sent, .user_data = fragment);
    if (fragment->descriptor.des_segment_count == 1) {
        return weft_am_send(endpoint, fragment->tag, NULL, 0, segments[0].seg_addr.pval,
                            segments[0].seg_len, op);
    }
    const struct iovec pieces[] = {{segments[0].seg_addr.pval, segments[0].seg_len},
                                   {segments[1].seg_addr.pval, segments[1].seg_len}};
    op->flags |= WEFT_OP_IOV;
    return weft_am_send(endpoint, fragment->tag, NULL, 0, pieces, 2, op);
}

/* Each peer has its own WEFT_AM_BUFFER, and tells it only when the connection is up. */
static bool was_too_long(struct fragment *fragment, weft_status_t status) {
    if (OPAL_LIKELY(status != WEFT_ERR_LIMIT) || fragment->eager == 0) {
        return false;
    }
    fragment->eager = 0;
    return true;
}

static void on_sent(const weft_completion_t *completion) {
    struct fragment *fragment = completion->user_data;
    weft_status_t status = WEFT_OK;
    if (was_too_long(fragment, completion->status)) {
        status = post(fragment);
    } else {
        check(completion, "to send");
    }
    if (status < 0 && !btl.closing) {
        fail("to send", status == WEFT_ERR_BUSY ? "too many sends are queued" : weft_last_error());
    }
    if (status != WEFT_IN_PROGRESS) {
        lane_defer(MAIN_LANE, &fragment->task);
    }
}

int send_fragment(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer,
                  mca_btl_base_descriptor_t *descriptor, mca_btl_base_tag_t tag) {
    (void)self;
    /* These mark a reply that a peer waits for. It may be this process's last word for a while. */
    const uint32_t urgent = MCA_BTL_DES_FLAGS_PRIORITY | MCA_BTL_DES_FLAGS_SIGNAL;
    const uint32_t flags = descriptor->des_flags;
    struct fragment *fragment = CONTAINER_OF(descriptor, struct fragment, descriptor);
    fragment->peer = peer;
    fragment->tag = tag;
    fragment->eager = WEFT_OP_EAGER;
    fragment->task.finish = finish_send;

    lane_lock(MAIN_LANE);
    weft_status_t status = post(fragment);
    if (was_too_long(fragment, status)) {
        status = post(fragment);
    }
    if (status == WEFT_IN_PROGRESS && (flags & urgent) == urgent) {
        weft_endpoint_push(connection_to(MAIN_LANE, peer)->endpoint);
    } else if (status == WEFT_OK && (flags & MCA_BTL_DES_SEND_ALWAYS_CALLBACK) != 0) {
        lane_defer(MAIN_LANE, &fragment->task);
        status = WEFT_IN_PROGRESS;
    }
    lane_unlock(MAIN_LANE);

    switch (status) {
    case WEFT_OK:
        finish_send(&fragment->task, false);
        return 1;
    case WEFT_IN_PROGRESS:
        return OPAL_SUCCESS;
    case WEFT_ERR_BUSY:
        return OPAL_ERR_OUT_OF_RESOURCE;
    default:
        fail("to send", weft_last_error());
    }
}

static inline bool try_at_once(struct mca_btl_base_endpoint_t *peer, unsigned tag,
                               const void *buffer, size_t length, const weft_op_t *op) {
    lane_lock(MAIN_LANE);
    weft_endpoint_t *endpoint = connection_to(MAIN_LANE, peer)->endpoint;
    const weft_status_t status = weft_am_send(endpoint, tag, NULL, 0, buffer, length, op);
    lane_unlock(MAIN_LANE);
    return status == WEFT_OK;
}

/* memcpy() for up to 32 bytes, without the call. */
static inline void copy_tiny(unsigned char *to, const unsigned char *from, size_t length) {
    if (length > 16) {
        memcpy(to, from, 16);
        memcpy(to + length - 16, from + length - 16, 16);
    } else if (length >= 8) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else {
        memcpy(to, from, length);
    }
}

/* Success completes the MPI send, so the message must have left the process. Otherwise nothing has
 * been sent, and the caller sends a fragment. */
int send_at_once(mca_btl_base_module_t *self, struct mca_btl_base_endpoint_t *peer,
                 opal_convertor_t *convertor, void *header, size_t header_size, size_t size,
                 uint8_t order, uint32_t flags, mca_btl_base_tag_t tag,
                 mca_btl_base_descriptor_t **descriptor) {
    /* The callback never runs; naming one spares a refusal the search for a default. */
    static const weft_op_t whole = {sizeof whole, WEFT_OP_AT_ONCE, on_sent};
    static const weft_op_t listed = {sizeof listed, WEFT_OP_AT_ONCE | WEFT_OP_IOV, on_sent};
    unsigned char packed[SHORT_PAYLOAD];
    void *payload = packed;
    bool ready = true;
    if (size != 0 && !opal_convertor_need_buffers(convertor)) {
        opal_convertor_get_current_pointer(convertor, &payload);
    } else {
        ready = size <= sizeof packed && pack(convertor, packed, size) == size;
    }
    bool sent = false;
    if (ready && header_size <= TINY && size <= TINY) {
        unsigned char joined[2 * TINY];
        copy_tiny(joined, header, header_size);
        copy_tiny(joined + header_size, payload, size);
        sent = try_at_once(peer, tag, joined, header_size + size, &whole);
    } else if (ready) {
        const struct iovec pieces[] = {{header, header_size}, {payload, size}};
        sent = try_at_once(peer, tag, pieces, 2, &listed);
    }
    if (!sent && descriptor != NULL) {
        *descriptor = alloc_fragment(self, peer, order, header_size + size, flags);
    }
    return sent ? OPAL_SUCCESS : OPAL_ERR_RESOURCE_BUSY;
}
