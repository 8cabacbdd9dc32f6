// SPDX-License-Identifier: BSD-3-Clause
// The C API of endpoints.
#include "core/api/operation.hpp"
#include "core/protocol/flush.hpp"
#include "core/runtime/report.hpp"

using namespace weft;

namespace {

/// Runs `body(peer)` inside the endpoint's worker.
template <class Body> weft_status_t with_peer(weft_endpoint_t *endpoint, Body body) {
    return attempt([&] {
        Peer &peer = peer_of(endpoint);
        return inside(peer, [&] { return body(peer); });
    });
}

} // namespace

weft_status_t weft_endpoint_create(weft_worker_t *worker, const void *address, size_t length,
                                   const weft_endpoint_params_t *params,
                                   weft_endpoint_t **endpoint) {
    return attempt([&] {
        Worker &owner = worker_of(worker);
        weft_endpoint_t *&out = required(endpoint, "endpoint");
        const auto &packed = required(static_cast<const std::byte *>(address), "address");
        return inside(owner, [&] {
            owner.check_alive();
            out = &owner.connect(Address::read({&packed, length}, owner.plugins()),
                                 checked_params(params, owner));
            owner.poll_thoroughly();
        });
    });
}

weft_status_t weft_endpoint_adopt(weft_endpoint_t *endpoint, const weft_endpoint_params_t *params) {
    return with_peer(endpoint, [params](Peer &peer) {
        if (peer.ever_owned()) {
            raise(WEFT_ERR_INVALID, "the application {} the endpoint already",
                  peer.owned() ? "owns" : "has destroyed");
        }
        peer.adopt(checked_params(params, peer.engine()));
    });
}

weft_status_t weft_endpoint_close(weft_endpoint_t *endpoint, const weft_op_t *op) {
    return operate_on(endpoint, Role::sending, op, common_flags | WEFT_OP_FORCE,
                      [](Peer &peer, const weft_op_t &checked) { return peer.close(checked); });
}

void weft_endpoint_destroy(weft_endpoint_t *endpoint) {
    if (endpoint != nullptr) {
        Peer &peer = Peer::of(*endpoint);
        dispose(peer.engine(), [&peer] { peer.owned() ? peer.disown() : peer.close_by_force(); });
    }
}

weft_status_t weft_endpoint_flush(weft_endpoint_t *endpoint, const weft_op_t *op) {
    return operate_on(endpoint, Role::sending, op, common_flags | WEFT_OP_SYNC, post_flush);
}

weft_status_t weft_endpoint_push(weft_endpoint_t *endpoint) {
    return with_peer(endpoint, [](Peer &peer) {
        for (const auto &link : peer.links()) {
            link->push();
        }
    });
}

weft_status_t weft_endpoint_fence(weft_endpoint_t *endpoint) {
    return with_peer(endpoint, post_fence);
}

weft_status_t weft_endpoint_query(weft_endpoint_t *endpoint, weft_endpoint_info_t *info) {
    return with_peer(endpoint, [info](Peer &peer) {
        write_sized(required(info, "info"), info_of(peer), "info");
    });
}

weft_status_t weft_endpoint_get_link(weft_endpoint_t *endpoint, size_t index,
                                     weft_link_info_t *info) {
    return with_peer(endpoint, [index, info](Peer &peer) {
        weft_link_info_t &out = required(info, "info");
        if (index >= peer.links().size()) {
            return remember(WEFT_ERR_NOT_FOUND, "the endpoint has no link with that index");
        }
        write_sized(out, info_of(*peer.links()[index]), "info");
        return WEFT_OK;
    });
}

weft_status_t weft_endpoint_counters(weft_endpoint_t *endpoint, weft_counters_t *counters) {
    return with_peer(endpoint, [counters](Peer &peer) {
        write_sized(required(counters, "counters"), counters_of(peer), "counters");
    });
}
