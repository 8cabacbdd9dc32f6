// SPDX-License-Identifier: BSD-3-Clause
// The C API of listeners, their callers, and connecting to them.
#include "core/api/handles.hpp"

using namespace weft;

weft_status_t weft_listener_create(weft_worker_t *worker, const weft_listener_params_t *params,
                                   weft_listener_t **listener) {
    return attempt([&] {
        Worker &owner = worker_of(worker);
        weft_listener_t *&out = required(listener, "listener");
        const weft_listener_params_t checked = read_sized(&required(params, "params"), "params");
        required(checked.on_caller, "params->on_caller");
        const SocketAddress address =
            HostAndPort::parse(checked.address, "params->address").resolve().front();
        return inside(owner, [&] {
            owner.check_alive();
            out = new Listener(owner, address, checked);
        });
    });
}

void weft_listener_destroy(weft_listener_t *listener) {
    if (auto *self = static_cast<Listener *>(listener)) {
        dispose(self->engine(), [self] { self->destroy(); });
    }
}

weft_status_t weft_listener_address(const weft_listener_t *listener, sockaddr_storage *address) {
    return attempt([&] {
        const auto &self = static_cast<const Listener &>(required(listener, "listener"));
        required(address, "address") = self.address().storage();
    });
}

weft_status_t weft_socket_address_text(const sockaddr_storage *address, char *text, size_t size) {
    return attempt([&] {
        const SocketAddress given(
            reinterpret_cast<const sockaddr *>(&required(address, "address")));
        char &out = required(text, "text");
        const std::string spelled = given.text();
        if (!given) {
            raise(WEFT_ERR_INVALID, "`address` is neither AF_INET nor AF_INET6");
        }
        if (spelled.size() >= size) {
            raise(WEFT_ERR_LIMIT, "the text needs {} bytes, not {}", spelled.size() + 1, size);
        }
        std::memcpy(&out, spelled.c_str(), spelled.size() + 1);
    });
}

weft_status_t weft_caller_query(const weft_caller_t *caller, weft_caller_info_t *info) {
    return attempt([&] {
        const auto &self = static_cast<const Caller &>(required(caller, "caller"));
        write_sized(required(info, "info"),
                    {.local_address = self.local().storage(),
                     .remote_address = self.remote().storage(),
                     .peer = self.hello().identity.worker,
                     .peer_name = self.hello().name.c_str(),
                     .private_data = self.hello().private_data.data(),
                     .private_length = self.hello().private_data.size()},
                    "info");
    });
}

weft_status_t weft_caller_accept(weft_caller_t *caller, weft_worker_t *worker,
                                 const weft_endpoint_params_t *params, weft_endpoint_t **endpoint) {
    return attempt([&] {
        auto &self = static_cast<Caller &>(required(caller, "caller"));
        Worker &owner = worker_of(worker);
        weft_endpoint_t *&out = required(endpoint, "endpoint");
        const weft_endpoint_params_t checked = checked_params(params, owner, true);
        if (self.context_id() != owner.context_id()) {
            raise(WEFT_ERR_INVALID, "the worker is not of the listener's context");
        }
        return inside(owner, [&] {
            owner.check_room_for_endpoint();
            const std::unique_ptr<Caller> used_up(&self);
            owner.check_alive();
            out = &owner.accept(self, checked);
            owner.poll_thoroughly();
        });
    });
}

weft_status_t weft_caller_reject(weft_caller_t *caller, const void *reason, size_t length) {
    return attempt([&] {
        auto &self = static_cast<Caller &>(required(caller, "caller"));
        check_private_data(reason, length);
        if (!self.inherited()) {
            self.reject(bytes_at(reason, length));
            delete &self;
        }
    });
}

weft_status_t weft_endpoint_connect(weft_worker_t *worker, const weft_socket_address_t *remote,
                                    const weft_socket_address_t *local,
                                    const weft_endpoint_params_t *params,
                                    weft_endpoint_t **endpoint) {
    return attempt([&] {
        Worker &owner = worker_of(worker);
        weft_endpoint_t *&out = required(endpoint, "endpoint");
        const HostAndPort server = HostAndPort::parse(required(remote, "remote"), "remote");
        const HostAndPort source =
            local != nullptr ? HostAndPort::parse(*local, "local") : HostAndPort{};
        if (server.numeric.is_wildcard() || server.text().ends_with(":0")) {
            raise(WEFT_ERR_INVALID, "`remote` must name a host and a port, unlike {}",
                  server.text());
        }
        if (local != nullptr && !source.numeric) {
            raise(WEFT_ERR_INVALID, "`local` must be a numeric address, unlike {}", source.text());
        }
        return inside(owner, [&] {
            owner.check_alive();
            out = &owner.call(server, source.numeric, checked_params(params, owner, true));
            owner.poll_thoroughly();
        });
    });
}
