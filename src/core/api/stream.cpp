// SPDX-License-Identifier: BSD-3-Clause
// The C API of streams.
#include "core/protocol/stream.hpp"
#include "core/api/operation.hpp"

using namespace weft;

weft_status_t weft_stream_send(weft_endpoint_t *endpoint, const void *buffer, size_t length,
                               const weft_op_t *op) {
    return attempt([&] {
        Peer &peer = peer_of(endpoint);
        Worker &worker = Worker::of(peer.engine());
        const Worker::Entry entry(worker);
        const Bytes bytes = bytes_at(buffer, length);
        if (is_plain(op, worker, bytes) && send_stream_at_once(peer, bytes)) [[likely]] {
            return WEFT_OK;
        }
        return operate(worker, &peer, Role::sending, op, data_flags, [&](const weft_op_t &checked) {
            return send_stream(peer, buffer_of(buffer, length, checked, false), checked);
        });
    });
}

weft_status_t weft_stream_receive(weft_endpoint_t *endpoint, void *buffer, size_t length,
                                  const weft_op_t *op) {
    return operate_on(
        endpoint, Role::receiving, op, data_flags | WEFT_OP_FILL,
        [&](Peer &peer, const weft_op_t &checked) {
            if (is_plain(&checked, peer.engine(), bytes_at(buffer, length), WEFT_OP_FILL) &&
                checked.queue == nullptr &&
                receive_stream_at_once(peer, {static_cast<std::byte *>(buffer), length})) {
                return WEFT_OK;
            }
            return receive_stream(peer, buffer_of(buffer, length, checked, true), checked);
        });
}

size_t weft_stream_readable(weft_worker_t *worker, weft_endpoint_t **endpoints, size_t max) {
    if (worker == nullptr || endpoints == nullptr) {
        return 0;
    }
    Worker &self = Worker::of(*worker);
    const Worker::Entry entry(self);
    return list_readable(self, {endpoints, max});
}
