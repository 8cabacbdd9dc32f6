// SPDX-License-Identifier: BSD-3-Clause
// From an operation's arguments and options to what the protocols take.
#pragma once

#include "core/api/handles.hpp"

namespace weft {

constexpr std::uint64_t common_flags = WEFT_OP_WAIT | WEFT_OP_ALWAYS_NOTIFY | WEFT_OP_ERRORS_ONLY;
constexpr std::uint64_t data_flags = common_flags | WEFT_OP_IOV | WEFT_OP_TRY;

/// Whether `op` is valid, and asks for nothing that an operation ending at once must attend to,
/// beyond `flags`. Its buffer is then contiguous.
[[gnu::always_inline]] inline bool is_plain(const weft_op_t *op, const Engine &engine, Bytes buffer,
                                            std::uint64_t flags = 0) {
    if (buffer.data() == nullptr && !buffer.empty()) [[unlikely]] {
        return false;
    }
    if (op == nullptr) {
        return true;
    }
    if (op->size != sizeof *op || (op->flags & ~(flags | WEFT_OP_ERRORS_ONLY | WEFT_OP_TRY)) != 0 ||
        op->codec != nullptr || op->result != nullptr) [[unlikely]] {
        return false;
    }
    return (op->region == nullptr || op->region->region.contains(buffer.data(), buffer.size())) &&
           (op->queue == nullptr || (op->callback == nullptr && owns_queue(engine, op->queue)));
}

/// Whether `op` is valid and has a callback, with its `user_data`, and no other option.
[[gnu::always_inline]] inline bool only_calls_back(const weft_op_t *op) {
    const auto bits = [](const void *pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
    return op != nullptr && op->size == sizeof *op && op->callback != nullptr &&
           (op->flags | op->timeout_ns | bits(op->request) | bits(op->queue) | bits(op->region) |
            bits(op->codec)) == 0;
}

Buffer buffer_of(const void *data, std::size_t length, const weft_op_t &op, bool receiving);

/// Options that needed more than a glance: checked, at this release's size, with defaults filled
/// in.
class Options {
public:
    Options(Worker &worker, const weft_op_t *given, std::uint64_t flags, Queue *default_queue);

    [[nodiscard]] const weft_op_t &op() const { return op_; }
    /// Given what posting returned, waits if that was asked for.
    weft_status_t finish(weft_status_t status);

private:
    Worker &worker_;
    weft_op_t op_;
    weft_request_t *awaited_ = nullptr;
};

enum class Role : std::uint8_t { sending, receiving };

template <class Post>
[[gnu::noinline]] weft_status_t operate_with_options(Worker &worker, Peer *peer, Role role,
                                                     const weft_op_t *given, std::uint64_t flags,
                                                     Post post) {
    Options options(worker, given, flags,
                    peer != nullptr ? peer->default_queue(role == Role::receiving) : nullptr);
    return options.finish(post(options.op()));
}

/// Whether `op` is valid as it stands, with no flag beyond `flags`.
[[gnu::always_inline]] inline bool is_ready(const weft_op_t *op, const Worker &worker,
                                            std::uint64_t flags) {
    return op != nullptr && op->size == sizeof *op && (op->flags & ~(flags & ~WEFT_OP_WAIT)) == 0 &&
           (op->queue == nullptr ? op->callback != nullptr || op->request != nullptr
                                 : op->callback == nullptr && owns_queue(worker, op->queue)) &&
           !worker.destroyed;
}

/// Calls `post` with checked options, inside an Entry. `flags` are those that apply.
template <class Post>
[[gnu::always_inline]] inline weft_status_t operate(Worker &worker, Peer *peer, Role role,
                                                    const weft_op_t *op, std::uint64_t flags,
                                                    Post post) {
    if (is_ready(op, worker, flags)) [[likely]] {
        return post(*op);
    }
    return operate_with_options(worker, peer, role, op, flags, post);
}

/// The whole of an operation on an endpoint: `post(peer, op)` does what is particular to it.
template <class Post>
weft_status_t operate_on(weft_endpoint_t *endpoint, Role role, const weft_op_t *op,
                         std::uint64_t flags, Post post) noexcept {
    return attempt([&] {
        Peer &peer = peer_of(endpoint);
        Worker &worker = Worker::of(peer.engine());
        const Worker::Entry entry(worker);
        return operate(worker, &peer, role, op, flags,
                       [&](const weft_op_t &checked) { return post(peer, checked); });
    });
}

/// Throws unless the endpoint is null or the worker's.
inline Peer *source_of(weft_endpoint_t *from, const Worker &worker) {
    if (from != nullptr && &Peer::of(*from).engine() != &worker) [[unlikely]] {
        raise(WEFT_ERR_INVALID, "the endpoint belongs to another worker");
    }
    return static_cast<Peer *>(from);
}

/// The request's status for the application, with its explanation remembered.
weft_status_t status_of(const Request &request, weft_completion_t *completion) noexcept;

} // namespace weft
