// SPDX-License-Identifier: BSD-3-Clause
// Sends. Both kinds are Weft's tagged messages, and CQ data is their immediate data.
#include "adapters/libfabric/endpoint.hpp"

#include "adapters/libfabric/info.hpp"

namespace weft::fi {

void Endpoint::on_sent(const weft_completion_t *done) noexcept {
    auto &operation = *static_cast<Operation *>(done->user_data);
    operation.unlink();
    if (done->status != WEFT_OK) {
        operation.fail(done->status, done->message);
    }
    operation.endpoint->end(operation.endpoint->out_, operation);
}

void Endpoint::on_sent_unconfirmed(const weft_completion_t *done) noexcept {
    auto &operation = *static_cast<Operation *>(done->user_data);
    if (done->status != WEFT_OK || done->endpoint == nullptr) {
        on_sent(done);
    } else {
        operation.endpoint->confirm(operation, done->endpoint);
    }
}

/// Ends a send that has left the process once the peer's worker holds it.
void Endpoint::confirm(Operation &operation, weft_endpoint_t *connection) noexcept {
    const weft_op_t op{
        .size = sizeof op, .flags = WEFT_OP_SYNC, .callback = on_sent, .user_data = &operation};
    const weft_status_t status = weft_endpoint_flush(connection, &op);
    if (status < 0) {
        operation.fail(status, weft_last_error());
    }
    if (status != WEFT_IN_PROGRESS) {
        end(out_, operation);
    }
}

/// Whether an earlier inject to that peer cannot leave the process.
bool Endpoint::is_backed_up(const weft_endpoint_t *connection) const {
    for (const Operation &inject : injects_) {
        if (inject.connection == connection) {
            return true;
        }
    }
    return false;
}

template <std::uint64_t kind>
[[gnu::always_inline]] inline ssize_t Endpoint::send(Local payload, std::uint64_t tag,
                                                     const Transmission &how) noexcept {
    const bool injects = (how.flags & FI_INJECT) != 0;
    if (!payload.valid() || (injects && payload.length > inject_limit)) [[unlikely]] {
        return payload.valid() ? -FI_EMSGSIZE : -FI_EINVAL;
    }
    return domain_.enter([&]() __attribute__((always_inline))->ssize_t {
        // Nobody waits for an inject, so it must not be left in this process to wait for progress.
        const bool hurries = (how.flags & unreported) != 0;
        if (hurries && !injects_.empty()) [[unlikely]] {
            progress();
        }
        weft_endpoint_t *connection = connections_.to(how.to);
        if (connection == nullptr) [[unlikely]] {
            return misaddressed();
        }
        if (hurries && !injects_.empty() && is_backed_up(connection)) [[unlikely]] {
            return -FI_EAGAIN;
        }
        Operation &operation = begin(out_, sends_, how.context, kind | FI_SEND, how.flags);
        payload = injects ? operation.keep(payload) : payload;
        const bool matches = (how.flags & FI_MATCH_COMPLETE) != 0;
        const bool confirms =
            !matches && (how.flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)) != 0;
        const weft_op_t op{.size = sizeof op,
                           .flags = payload.flags | (matches ? WEFT_OP_SYNC : 0) |
                                    (hurries ? WEFT_OP_TRY | WEFT_OP_EAGER : 0) |
                                    ((how.flags & FI_REMOTE_CQ_DATA) != 0 ? WEFT_OP_IMMEDIATE : 0),
                           .callback = confirms ? on_sent_unconfirmed : on_sent,
                           .user_data = &operation,
                           .immediate = how.data};
        const weft_status_t status =
            weft_tag_send(connection, payload.data, payload.count,
                          kind == FI_MSG ? untagged : tag & tag_bits_, &op);
        if (status == WEFT_OK) [[likely]] {
            confirms ? confirm(operation, connection) : end(out_, operation);
        } else if (status != WEFT_IN_PROGRESS) {
            return refuse(out_, operation, status, how.flags);
        } else if (hurries) {
            operation.connection = connection;
            injects_.push_back(operation);
            weft_endpoint_push(connection);
        }
        return 0;
    });
}

namespace {

/// Every form of the call but the contiguous ones, which are worth a copy each.
template <std::uint64_t kind>
[[gnu::noinline]] ssize_t send_list(fid_ep *handle, const iovec *list, std::size_t count,
                                    std::uint64_t tag, const Transmission &how) {
    if ((how.flags & ~(transmit_defaults | FI_REMOTE_CQ_DATA | FI_MORE | FI_SEND)) != 0) {
        return -FI_EBADFLAGS;
    }
    return Endpoint::of(handle).send<kind>(Local::of(list, count), tag, how);
}

template <std::uint64_t kind, std::uint64_t flags>
ssize_t send_range(fid_ep *handle, const void *buffer, size_t length, void * /*descriptor*/,
                   std::uint64_t data, fi_addr_t to, std::uint64_t tag, void *context) {
    Endpoint &endpoint = Endpoint::of(handle);
    return endpoint.send<kind>({buffer, length}, tag,
                               {to, context, endpoint.transmit_flags() | flags, data});
}

template <std::uint64_t kind, std::uint64_t flags>
ssize_t inject_range(fid_ep *handle, const void *buffer, size_t length, std::uint64_t data,
                     fi_addr_t to, std::uint64_t tag) {
    return Endpoint::of(handle).send<kind>({buffer, length}, tag,
                                           {to, nullptr, FI_INJECT | unreported | flags, data});
}

void add_tagged_sends(fi_ops_tagged &calls) {
    calls.senddata = send_range<FI_TAGGED, FI_REMOTE_CQ_DATA>;
    calls.injectdata = inject_range<FI_TAGGED, FI_REMOTE_CQ_DATA>;
    calls.send = [](fid_ep *handle, const void *buffer, size_t length, void *, fi_addr_t to,
                    std::uint64_t tag, void *context) {
        return send_range<FI_TAGGED, 0>(handle, buffer, length, nullptr, 0, to, tag, context);
    };
    calls.inject = [](fid_ep *handle, const void *buffer, size_t length, fi_addr_t to,
                      std::uint64_t tag) {
        return inject_range<FI_TAGGED, 0>(handle, buffer, length, 0, to, tag);
    };
    calls.sendv = [](fid_ep *handle, const iovec *list, void **, size_t count, fi_addr_t to,
                     std::uint64_t tag, void *context) {
        return send_list<FI_TAGGED>(handle, list, count, tag,
                                    {to, context, Endpoint::of(handle).transmit_flags()});
    };
    calls.sendmsg = [](fid_ep *handle, const fi_msg_tagged *message, std::uint64_t flags) {
        return send_list<FI_TAGGED>(handle, message->msg_iov, message->iov_count, message->tag,
                                    {message->addr, message->context, flags, message->data});
    };
}

void add_untagged_sends(fi_ops_msg &calls) {
    calls.send = [](fid_ep *handle, const void *buffer, size_t length, void *, fi_addr_t to,
                    void *context) {
        return send_range<FI_MSG, 0>(handle, buffer, length, nullptr, 0, to, 0, context);
    };
    calls.senddata = [](fid_ep *handle, const void *buffer, size_t length, void *,
                        std::uint64_t data, fi_addr_t to, void *context) {
        return send_range<FI_MSG, FI_REMOTE_CQ_DATA>(handle, buffer, length, nullptr, data, to, 0,
                                                     context);
    };
    calls.inject = [](fid_ep *handle, const void *buffer, size_t length, fi_addr_t to) {
        return inject_range<FI_MSG, 0>(handle, buffer, length, 0, to, 0);
    };
    calls.injectdata = [](fid_ep *handle, const void *buffer, size_t length, std::uint64_t data,
                          fi_addr_t to) {
        return inject_range<FI_MSG, FI_REMOTE_CQ_DATA>(handle, buffer, length, data, to, 0);
    };
    calls.sendv = [](fid_ep *handle, const iovec *list, void **, size_t count, fi_addr_t to,
                     void *context) {
        return send_list<FI_MSG>(handle, list, count, 0,
                                 {to, context, Endpoint::of(handle).transmit_flags()});
    };
    calls.sendmsg = [](fid_ep *handle, const fi_msg *message, std::uint64_t flags) {
        return send_list<FI_MSG>(handle, message->msg_iov, message->iov_count, 0,
                                 {message->addr, message->context, flags, message->data});
    };
}

} // namespace

void add_send_calls(fi_ops_msg &untagged_calls, fi_ops_tagged &tagged_calls) {
    add_untagged_sends(untagged_calls);
    add_tagged_sends(tagged_calls);
}

} // namespace weft::fi
