// SPDX-License-Identifier: BSD-3-Clause
// The C API of tagged messages.
#include "core/protocol/tag.hpp"
#include "core/api/operation.hpp"

using namespace weft;

namespace {

[[gnu::always_inline]] inline bool send_at_once(Peer &peer, Bytes message, std::uint64_t tag,
                                                const weft_op_t *op) {
    if (!is_plain(op, peer.engine(), message, WEFT_OP_IMMEDIATE | WEFT_OP_EAGER)) [[unlikely]] {
        return false;
    }
    const bool immediate = op != nullptr && (op->flags & WEFT_OP_IMMEDIATE) != 0;
    return send_tagged_at_once(peer, message, {tag, immediate ? op->immediate : 0, immediate});
}

[[gnu::noinline]] weft_status_t send_in_full(weft_endpoint_t *endpoint, const void *buffer,
                                             size_t length, uint64_t tag, const weft_op_t *op) {
    constexpr std::uint64_t flags =
        data_flags | WEFT_OP_IMMEDIATE | WEFT_OP_SYNC | WEFT_OP_EAGER | WEFT_OP_RENDEZVOUS;
    return operate_on(
        endpoint, Role::sending, op, flags, [&](Peer &peer, const weft_op_t &checked) {
            if (Worker::of(peer.engine()).shared() &&
                send_at_once(peer, bytes_at(buffer, length), tag, &checked)) {
                return WEFT_OK;
            }
            return send_tagged(peer, buffer_of(buffer, length, checked, false), tag, checked);
        });
}

[[gnu::always_inline]] inline bool receive_at_once(Worker &worker, weft_endpoint_t *from,
                                                   void *buffer, size_t length, uint64_t tag,
                                                   uint64_t mask, const weft_op_t *op) {
    return only_calls_back(op) && buffer != nullptr && length <= PTRDIFF_MAX && !worker.destroyed &&
           post_receive_at_once(worker, static_cast<Peer *>(from), tag, mask, buffer, length, *op);
}

[[gnu::noinline]] weft_status_t receive_in_full(weft_worker_t *worker, weft_endpoint_t *from,
                                                void *buffer, size_t length, uint64_t tag,
                                                uint64_t mask, const weft_op_t *op) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        const Worker::Entry entry(self);
        if (self.shared() && receive_at_once(self, from, buffer, length, tag, mask, op)) {
            return WEFT_IN_PROGRESS;
        }
        Peer *source = source_of(from, self);
        return operate(self, source, Role::receiving, op, data_flags,
                       [&](const weft_op_t &checked) {
                           return post_receive(self, self.tags, source, tag, mask,
                                               buffer_of(buffer, length, checked, true), checked);
                       });
    });
}

} // namespace

weft_status_t weft_tag_send(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                            uint64_t tag, const weft_op_t *op) {
    auto *peer = static_cast<Peer *>(endpoint);
    if (peer != nullptr && !Worker::of(peer->engine()).shared() &&
        send_at_once(*peer, bytes_at(buffer, length), tag, op)) [[likely]] {
        return WEFT_OK;
    }
    return send_in_full(endpoint, buffer, length, tag, op);
}

weft_status_t weft_tag_receive(weft_worker_t *worker, weft_endpoint_t *from, void *buffer,
                               size_t length, uint64_t tag, uint64_t mask, const weft_op_t *op) {
    auto *self = static_cast<Worker *>(worker);
    if (self != nullptr && !self->shared() &&
        receive_at_once(*self, from, buffer, length, tag, mask, op)) [[likely]] {
        return WEFT_IN_PROGRESS;
    }
    return receive_in_full(worker, from, buffer, length, tag, mask, op);
}

weft_status_t weft_tag_cancel(weft_worker_t *worker, const void *user_data) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        const Worker::Entry entry(self);
        TagReceive *receive = self.tags.posted_with(user_data);
        if (receive == nullptr) {
            return remember(WEFT_ERR_NOT_FOUND, "no posted receive has that `user_data`");
        }
        receive->cancel();
        return WEFT_OK;
    });
}

weft_status_t weft_tag_probe(weft_worker_t *worker, weft_endpoint_t *from, uint64_t tag,
                             uint64_t mask, weft_completion_t *found, weft_message_t **claim) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        const Worker::Entry entry(self);
        return probe(self, {tag & mask, mask, source_of(from, self)}, found, claim);
    });
}

weft_status_t weft_message_receive(weft_message_t *message, void *buffer, size_t length,
                                   const weft_op_t *op) {
    return attempt([&] {
        auto &parcel = static_cast<TagParcel &>(required(message, "message"));
        Worker &worker = Worker::of(parcel.peer().engine());
        const Worker::Entry entry(worker);
        if (worker.destroyed) {
            discard_claimed(parcel);
            worker.check_alive();
        }
        return operate(
            worker, &parcel.peer(), Role::receiving, op, data_flags, [&](const weft_op_t &checked) {
                return receive_claimed(parcel, buffer_of(buffer, length, checked, true), checked);
            });
    });
}

void weft_message_discard(weft_message_t *message) {
    if (auto *parcel = static_cast<TagParcel *>(message)) {
        dispose(parcel->peer().engine(), [parcel] { discard_claimed(*parcel); });
    }
}
