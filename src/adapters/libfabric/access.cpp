// SPDX-License-Identifier: BSD-3-Clause
// RMA and atomics. Each completes only when it has taken effect at the target.
#include "adapters/libfabric/endpoint.hpp"

#include "adapters/libfabric/info.hpp"

namespace weft::fi {

/// One call, as the operations of Weft's that it takes. It ends when all of them have.
class Endpoint::Access {
public:
    /// Runs `body(access)`, which posts the parts.
    template <class Body>
    static ssize_t run(Endpoint &endpoint, std::uint64_t kind, Remote remote,
                       const Transmission &how, Body &&body) noexcept {
        if ((how.flags & ~(transmit_defaults | FI_REMOTE_CQ_DATA | FI_MORE | unreported)) != 0) {
            return -FI_EBADFLAGS;
        }
        return endpoint.domain_.enter([&]() -> ssize_t {
            if (endpoint.accesses_ >= access_limit) {
                endpoint.progress();
                return -FI_EAGAIN;
            }
            weft_endpoint_t *to = endpoint.connections_.to(how.to);
            if (to == nullptr) {
                return endpoint.misaddressed();
            }
            const weft_key_t *key = endpoint.key_for(remote.key);
            Counter *counter = (kind & FI_READ) != 0 ? endpoint.reads_ : endpoint.writes_;
            Access access(to, key,
                          endpoint.begin(endpoint.out_, counter, how.context, kind, how.flags));
            body(access);
            return access.finish(how.flags);
        });
    }

    /// Runs `call(op)`, unless an earlier part has failed.
    template <class Call> void post(std::uint64_t flags, std::uint64_t immediate, Call &&call) {
        if (refusal_ != WEFT_OK) {
            return;
        }
        const weft_op_t op{.size = sizeof op,
                           .flags = flags,
                           .callback = on_part_done,
                           .user_data = &operation,
                           .immediate = immediate};
        const weft_status_t status = call(&op);
        operation.unfinished += status == WEFT_IN_PROGRESS ? 1 : 0;
        begun_ = begun_ || status >= 0;
        refusal_ = status < 0 ? status : WEFT_OK;
    }

    /// Has the target say that the writes have landed, or why not.
    void flush() {
        post(0, 0, [this](const weft_op_t *op) { return weft_endpoint_flush(connection, op); });
    }

    weft_endpoint_t *const connection;
    const weft_key_t *const key;
    Operation &operation;

private:
    Access(weft_endpoint_t *to, const weft_key_t *with, Operation &whole)
        : connection(to), key(with), operation(whole) {
        operation.unfinished = 1; // This call.
    }

    ssize_t finish(std::uint64_t flags) {
        Endpoint &endpoint = *operation.endpoint;
        if (!begun_) {
            return endpoint.refuse(endpoint.out_, operation, refusal_, flags);
        }
        if (refusal_ == WEFT_OK && endpoint.fences_) {
            refusal_ = weft_endpoint_fence(connection);
        }
        if (refusal_ != WEFT_OK) {
            operation.fail(refusal_, weft_last_error());
        }
        if ((flags & unreported) != 0) {
            weft_endpoint_push(connection);
        }
        ++endpoint.accesses_;
        settle(operation);
        return 0;
    }

    static void on_part_done(const weft_completion_t *done) noexcept {
        auto &whole = *static_cast<Operation *>(done->user_data);
        if (done->status != WEFT_OK) {
            whole.fail(done->status, done->message);
        }
        settle(whole);
    }

    static void settle(Operation &whole) noexcept {
        if (--whole.unfinished == 0) {
            --whole.endpoint->accesses_;
            whole.endpoint->end(whole.endpoint->out_, whole);
        }
    }

    weft_status_t refusal_ = WEFT_OK;
    bool begun_ = false;
};

const weft_key_t *Endpoint::key_for(std::uint64_t number) {
    CachedKey &cached = keys_[(number * 0x9e3779b97f4a7c15 >> 32) % keys_.size()];
    if (!cached.key || cached.number != number) {
        cached.number = number;
        const auto create = [&](weft_key_t **made) {
            return weft_key_from_number(domain_.context(), number, made);
        };
        if (create_in(cached.key, create) != WEFT_OK) {
            throw std::bad_alloc();
        }
    }
    return cached.key.get();
}

ssize_t Endpoint::read(const Local &buffer, Remote remote, const Transmission &how) noexcept {
    if (!buffer.valid()) {
        return -FI_EINVAL;
    }
    return Access::run(*this, FI_RMA | FI_READ, remote, how, [&](Access &access) {
        access.post(buffer.flags, 0, [&](const weft_op_t *op) {
            return weft_rma_get(access.connection, buffer.data, buffer.count, access.key,
                                remote.offset, op);
        });
    });
}

ssize_t Endpoint::write(Local payload, Remote remote, const Transmission &how) noexcept {
    const bool injects = (how.flags & FI_INJECT) != 0;
    if (!payload.valid() || (injects && payload.length > inject_limit)) {
        return payload.valid() ? -FI_EMSGSIZE : -FI_EINVAL;
    }
    return Access::run(*this, FI_RMA | FI_WRITE, remote, how, [&](Access &access) {
        payload = injects ? access.operation.keep(payload) : payload;
        const std::uint64_t flags = payload.flags |
                                    ((how.flags & unreported) != 0 ? WEFT_OP_TRY : 0) |
                                    ((how.flags & FI_REMOTE_CQ_DATA) != 0 ? WEFT_OP_IMMEDIATE : 0);
        access.post(flags, how.data, [&](const weft_op_t *op) {
            return weft_rma_put(access.connection, payload.data, payload.count, access.key,
                                remote.offset, op);
        });
        access.flush();
    });
}

ssize_t Endpoint::apply(std::span<const weft_atomic_t> atomics, Remote remote,
                        const Transmission &how) noexcept {
    const bool fetches = atomics.front().fetched != nullptr;
    const std::uint64_t kind = FI_ATOMIC | (fetches ? FI_READ : FI_WRITE);
    return Access::run(*this, kind, remote, how, [&](Access &access) {
        // Only the first may decline to wait, as the call cannot be repeated after it.
        std::uint64_t flags = (how.flags & unreported) != 0 ? WEFT_OP_TRY : 0;
        for (const weft_atomic_t &each : atomics) {
            access.post(std::exchange(flags, 0), 0, [&](const weft_op_t *op) {
                return weft_rma_atomic(access.connection, &each, access.key, remote.offset, op);
            });
            remote.offset += each.width;
        }
        if (!fetches) {
            access.flush();
        }
    });
}

namespace {

Transmission by_default(fid_ep *handle, fi_addr_t to, void *context, std::uint64_t flags = 0,
                        std::uint64_t data = 0) {
    return {to, context, Endpoint::of(handle).transmit_flags() | flags, data};
}

template <auto transfer>
ssize_t transfer_list(fid_ep *handle, const iovec *list, void ** /*descriptors*/, size_t count,
                      fi_addr_t to, std::uint64_t offset, std::uint64_t key, void *context) {
    return (Endpoint::of(handle).*transfer)(Local::of(list, count), {offset, key},
                                            by_default(handle, to, context));
}

template <auto transfer>
ssize_t transfer_described(fid_ep *handle, const fi_msg_rma *message, std::uint64_t flags) {
    const Local local = Local::of(message->msg_iov, message->iov_count);
    if (message->rma_iov_count != 1 || message->rma_iov->len < local.length) {
        return -FI_EINVAL;
    }
    return (Endpoint::of(handle).*
            transfer)(local, {message->rma_iov->addr, message->rma_iov->key},
                      {message->addr, message->context, flags, message->data});
}

} // namespace

fi_ops_rma rma_calls{
    .size = sizeof rma_calls,
    .read =
        [](fid_ep *handle, void *buffer, size_t length, void *, fi_addr_t from,
           std::uint64_t offset, std::uint64_t key, void *context) {
            return Endpoint::of(handle).read({buffer, length}, {offset, key},
                                             by_default(handle, from, context));
        },
    .readv = transfer_list<&Endpoint::read>,
    .readmsg = transfer_described<&Endpoint::read>,
    .write =
        [](fid_ep *handle, const void *buffer, size_t length, void *, fi_addr_t to,
           std::uint64_t offset, std::uint64_t key, void *context) {
            return Endpoint::of(handle).write({buffer, length}, {offset, key},
                                              by_default(handle, to, context));
        },
    .writev = transfer_list<&Endpoint::write>,
    .writemsg = transfer_described<&Endpoint::write>,
    .inject =
        [](fid_ep *handle, const void *buffer, size_t length, fi_addr_t to, std::uint64_t offset,
           std::uint64_t key) {
            return Endpoint::of(handle).write({buffer, length}, {offset, key},
                                              {to, nullptr, FI_INJECT | unreported});
        },
    .writedata =
        [](fid_ep *handle, const void *buffer, size_t length, void *, std::uint64_t data,
           fi_addr_t to, std::uint64_t offset, std::uint64_t key, void *context) {
            return Endpoint::of(handle).write(
                {buffer, length}, {offset, key},
                by_default(handle, to, context, FI_REMOTE_CQ_DATA, data));
        },
    .injectdata =
        [](fid_ep *handle, const void *buffer, size_t length, std::uint64_t data, fi_addr_t to,
           std::uint64_t offset, std::uint64_t key) {
            return Endpoint::of(handle).write(
                {buffer, length}, {offset, key},
                {to, nullptr, FI_INJECT | unreported | FI_REMOTE_CQ_DATA, data});
        }};

} // namespace weft::fi
