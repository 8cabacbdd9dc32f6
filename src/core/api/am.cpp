// SPDX-License-Identifier: BSD-3-Clause
// The C API of active messages.
#include "core/protocol/am.hpp"
#include "core/api/operation.hpp"

using namespace weft;

namespace {

void check_id(unsigned id) {
    if (id > WEFT_MAX_AM_ID) {
        raise(WEFT_ERR_LIMIT, "an active message's id is at most {}, not {}", WEFT_MAX_AM_ID, id);
    }
}

void check_header(Bytes header) {
    if (header.size() > WEFT_MAX_AM_HEADER) {
        raise(WEFT_ERR_LIMIT, "an active message's header has at most {} bytes, not {}",
              WEFT_MAX_AM_HEADER, header.size());
    }
    if (!header.empty()) {
        required(header.data(), "header");
    }
}

constexpr std::uint64_t at_once_flags = WEFT_OP_EAGER | WEFT_OP_AT_ONCE;

/// Sends a contiguous buffer without a request, if it and the options allow.
[[gnu::always_inline]] inline bool send_at_once(Peer &peer, unsigned id, Bytes header,
                                                Bytes message, const weft_op_t *op) {
    const iovec whole{const_cast<std::byte *>(message.data()), message.size()};
    return is_plain(op, peer.engine(), message, at_once_flags) &&
           send_active_at_once(peer, id, header, {&whole, 1}, message.size());
}

/// The same for a short scatter-gather list.
bool send_list_at_once(Peer &peer, unsigned id, Bytes header, const void *buffer, std::size_t count,
                       const weft_op_t *op) {
    if (op == nullptr || op->size != sizeof *op || (op->flags & WEFT_OP_IOV) == 0 ||
        buffer == nullptr || count == 0 || count > max_pieces_at_once) {
        return false;
    }
    const std::span list(static_cast<const iovec *>(buffer), count);
    std::size_t total = 0;
    for (const iovec &piece : list) {
        if (piece.iov_len >= peer.fast_bound() ||
            !is_plain(op, peer.engine(), bytes_at(piece.iov_base, piece.iov_len),
                      at_once_flags | WEFT_OP_IOV)) {
            return false;
        }
        total += piece.iov_len;
    }
    return send_active_at_once(peer, id, header, list, total);
}

/// The answer to a send with WEFT_OP_AT_ONCE that has to go the long way.
weft_status_t refuse_at_once(Peer &peer, const weft_op_t &op) {
    if ((op.flags & (WEFT_OP_WAIT | WEFT_OP_ALWAYS_NOTIFY | WEFT_OP_RENDEZVOUS)) != 0 ||
        op.codec != nullptr || op.result != nullptr) {
        raise(WEFT_ERR_INVALID, "WEFT_OP_AT_ONCE excludes `codec`, `result`, WEFT_OP_WAIT, "
                                "WEFT_OP_ALWAYS_NOTIFY and WEFT_OP_RENDEZVOUS");
    }
    peer.check_open();
    return WEFT_ERR_BUSY;
}

[[gnu::noinline]] weft_status_t send_in_full(weft_endpoint_t *endpoint, unsigned id,
                                             const void *header, size_t header_length,
                                             const void *buffer, size_t length,
                                             const weft_op_t *op) {
    return attempt([&] {
        Peer &peer = peer_of(endpoint);
        Worker &worker = Worker::of(peer.engine());
        const Bytes user_header = bytes_at(header, header_length);
        check_id(id);
        check_header(user_header);
        const Worker::Entry entry(worker);
        if (send_at_once(peer, id, user_header, bytes_at(buffer, length), op) ||
            send_list_at_once(peer, id, user_header, buffer, length, op)) {
            return WEFT_OK;
        }
        return operate(worker, &peer, Role::sending, op,
                       data_flags | WEFT_OP_EAGER | WEFT_OP_RENDEZVOUS | WEFT_OP_AT_ONCE,
                       [=, &peer](const weft_op_t &checked) {
                           if ((checked.flags & WEFT_OP_AT_ONCE) != 0) {
                               return refuse_at_once(peer, checked);
                           }
                           return send_active(peer, id, user_header,
                                              buffer_of(buffer, length, checked, false), checked);
                       });
    });
}

} // namespace

weft_status_t weft_am_set_handler(weft_worker_t *worker, unsigned id, weft_am_handler_t handler,
                                  void *user_data) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        check_id(id);
        return inside(self, [&] { set_am_handler(self, id, {handler, user_data}); });
    });
}

weft_status_t weft_am_send(weft_endpoint_t *endpoint, unsigned id, const void *header,
                           size_t header_length, const void *buffer, size_t length,
                           const weft_op_t *op) {
    auto *peer = static_cast<Peer *>(endpoint);
    if (peer != nullptr && !Worker::of(peer->engine()).shared() && id <= WEFT_MAX_AM_ID &&
        header_length == 0 && send_at_once(*peer, id, {}, bytes_at(buffer, length), op))
        [[likely]] {
        return WEFT_OK;
    }
    return send_in_full(endpoint, id, header, header_length, buffer, length, op);
}

weft_status_t weft_am_keep(const weft_am_t *am, const weft_am_t **kept) {
    return attempt([&] {
        const ActiveMessage &message = ActiveMessage::of(required(am, "am"));
        const weft_am_t *&out = required(kept, "kept");
        return inside(message.sender(), [&] { out = &keep_active(message); });
    });
}

void weft_am_release(const weft_am_t *kept) {
    if (kept != nullptr) {
        const ActiveMessage &message = ActiveMessage::of(*kept);
        dispose(message.sender().engine(), [&message] { release_active(message); });
    }
}

weft_status_t weft_am_receive(const weft_am_t *am, void *buffer, size_t length,
                              const weft_op_t *op) {
    return attempt([&] {
        const ActiveMessage &message = ActiveMessage::of(required(am, "am"));
        return operate_on(message.reply, Role::receiving, op, data_flags,
                          [&](Peer & /*peer*/, const weft_op_t &checked) {
                              return receive_active(
                                  message, buffer_of(buffer, length, checked, true), checked);
                          });
    });
}
