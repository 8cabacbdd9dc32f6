// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// Endpoints, borrowed and owned, and the operations that go to one peer.
#pragma once

#include <weft/address.hpp>
#include <weft/operation.hpp>

#include <cstring>
#include <functional>

namespace weft::inline v1 {

/// Selects the messages whose tag equals `tag` in the bits of `mask`.
struct Match {
    constexpr Match(std::uint64_t wanted, std::uint64_t bits = ~std::uint64_t{0})
        : tag(wanted), mask(bits) {}

    std::uint64_t tag;
    std::uint64_t mask;
};

inline constexpr Match any_tag(0, 0);

/// What an atomic operation works on: an integer, a `float` or a `double`.
template <class T>
concept Word = std::is_arithmetic_v<T> && !std::same_as<T, bool> && sizeof(T) <= 8;

/// An endpoint that something else owns. Each operation is that of the C API, and returns a Request
/// or, if it is Detached, a Result.
class EndpointRef : public detail::Ref<weft_endpoint_t> {
public:
    using Ref::Ref;

    template <Posting How = Options>
    [[nodiscard]] auto send(Source from, std::uint64_t tag, const How &how = {}) const {
        return post_quickly(how, from, tag, weft_tag_send, from.data, from.length, tag);
    }

    /// `header` is copied before the call returns.
    template <Posting How = Options>
    [[nodiscard]] auto am_send(unsigned id, Bytes header, Source from, const How &how = {}) const {
        return post_quickly(how, from, 0, weft_am_send, id, header.data(), header.size(), from.data,
                            from.length);
    }

    template <Posting How = Options>
    [[nodiscard]] auto stream_send(Source from, const How &how = {}) const {
        return detail::post(how, from, weft_stream_send, handle(), from.data, from.length);
    }

    template <Posting How = Options>
    [[nodiscard]] auto stream_receive(Sink into, const How &how = {}) const {
        return detail::post(how, into, weft_stream_receive, handle(), into.data, into.length);
    }

    template <Posting How = Options>
    [[nodiscard]] auto put(Source from, Remote to, const How &how = {}) const {
        return post_quickly(how, from, 0, weft_rma_put, from.data, from.length, to.key, to.offset);
    }

    template <Posting How = Options>
    [[nodiscard]] auto get(Sink into, Remote from, const How &how = {}) const {
        return post_quickly(how, into, 0, weft_rma_get, into.data, into.length, from.key,
                            from.offset);
    }

    /// Updates a word of type `T`, which must be named: `atomic<std::uint64_t>(...)`.
    template <Word T, Posting How = Options>
    [[nodiscard]] auto atomic(weft_atomic_opcode_t opcode, std::type_identity_t<T> operand,
                              Remote word, const How &how = {}) const {
        return post_atomic<T>(opcode, operand, 0, nullptr, word, how);
    }

    /// Updates a word, and stores its old value in `fetched`, which is the operation's buffer.
    template <Word T, Posting How = Options>
    [[nodiscard]] auto fetch_atomic(weft_atomic_opcode_t opcode, std::type_identity_t<T> operand,
                                    T &fetched, Remote word, const How &how = {}) const {
        return post_atomic<T>(opcode, operand, 0, &fetched, word, how);
    }

    template <Word T, Posting How = Options>
    [[nodiscard]] auto compare_swap(std::type_identity_t<T> expected,
                                    std::type_identity_t<T> desired, T &fetched, Remote word,
                                    const How &how = {}) const {
        return post_atomic<T>(WEFT_ATOMIC_COMPARE_SWAP, desired, expected, &fetched, word, how);
    }

    template <Posting How = Options>
    [[nodiscard]] auto commit(std::uint64_t value, Remote word, const How &how = {}) const {
        return detail::post(how, Source(), weft_rma_commit, handle(), value, word.key, word.offset);
    }

    template <Posting How = Options> [[nodiscard]] auto flush(const How &how = {}) const {
        return detail::post(how, Source(), weft_endpoint_flush, handle());
    }

    template <Posting How = Options>
    [[nodiscard]] auto flush(Remote start, std::uint64_t length, weft_flush_level_t level,
                             const How &how = {}) const {
        return detail::post(how, Source(), weft_rma_flush, handle(), start.key, start.offset,
                            length, level);
    }

    [[nodiscard]] Result push() const noexcept { return {weft_endpoint_push(handle()), {}}; }
    [[nodiscard]] Result fence() const noexcept { return {weft_endpoint_fence(handle()), {}}; }

    template <Posting How = Options> [[nodiscard]] auto close(const How &how = {}) const {
        return detail::post(how, Source(), weft_endpoint_close, handle());
    }

    /// Its `user_data` belongs to this API.
    [[nodiscard]] weft_endpoint_info_t info() const {
        return detail::output<weft_endpoint_info_t>(weft_endpoint_query, handle());
    }

    /// The two ends of the connection that a listener took; empty for other endpoints.
    [[nodiscard]] SocketAddress local_address() const { return info().local_address; }
    [[nodiscard]] SocketAddress remote_address() const { return info().remote_address; }

    /// The peer's private data or, after ::WEFT_ERR_REJECTED, its reason. It lasts until the next
    /// progress.
    [[nodiscard]] Bytes private_data() const { return detail::private_data(info()); }

    [[nodiscard]] std::vector<weft_link_info_t> links() const {
        return detail::list<weft_link_info_t>(weft_endpoint_get_link, handle());
    }

    [[nodiscard]] weft_counters_t counters() const {
        return detail::output<weft_counters_t>(weft_endpoint_counters, handle());
    }

private:
    /// Asking for weft_op_t::result keeps a call off the library's shortest path. For these
    /// operations all that it would say is known beforehand, so it is filled in here instead.
    template <class How, class Void, class Call, class... Arguments>
    auto post_quickly(const How &how, const BufferView<Void> &buffer, std::uint64_t tag, Call call,
                      Arguments... arguments) const {
        return detail::post(how, buffer, [&](weft_op_t *op) {
            if ((op->flags & WEFT_OP_IOV) == 0) {
                weft_completion_t &result = *std::exchange(op->result, nullptr);
                result.endpoint = handle();
                result.length = buffer.length;
                result.tag = tag;
            }
            return call(handle(), arguments..., op);
        });
    }

    template <class T, class How>
    auto post_atomic(weft_atomic_opcode_t opcode, T operand, T compare, T *fetched, Remote word,
                     const How &how) const {
        auto atomic = detail::sized<weft_atomic_t>();
        atomic.opcode = opcode;
        atomic.width = sizeof(T);
        atomic.type = std::is_floating_point_v<T> ? WEFT_ATOMIC_FLOAT
                      : std::is_signed_v<T>       ? WEFT_ATOMIC_SIGNED
                                                  : WEFT_ATOMIC_UNSIGNED;
        std::memcpy(&atomic.operand, &operand, sizeof(T));
        std::memcpy(&atomic.compare, &compare, sizeof(T));
        atomic.fetched = fetched;
        return post_quickly(how, Sink(fetched, sizeof(T)), 0, weft_rma_atomic, &atomic, word.key,
                            word.offset);
    }
};

inline EndpointRef Result::endpoint() const noexcept {
    return EndpointRef(completion_.endpoint);
}

/// See ::weft_error_handler_t.
using ErrorHandler = Handler<EndpointRef, Status, std::string_view>;
/// See ::weft_open_handler_t.
using OpenHandler = Handler<EndpointRef, Bytes>;

/// See ::weft_endpoint_params_t. The queues serve Detached operations.
struct EndpointOptions {
    ErrorHandler on_error{};
    OpenHandler on_open{};
    Bytes private_data{};
    const Queue *queue = nullptr;
    const Queue *receive_queue = nullptr;
};

namespace detail {

/// An endpoint's handlers, which share one `user_data`.
struct EndpointHandlers {
    static void tell_error(void *self, weft_endpoint_t *endpoint, Status status,
                           const char *message) noexcept {
        ErrorHandler::call(static_cast<EndpointHandlers *>(self)->on_error.user_data(),
                           EndpointRef(endpoint), status, message);
    }

    static void tell_open(void *self, weft_endpoint_t *endpoint, const void *data,
                          std::size_t length) noexcept {
        OpenHandler::call(static_cast<EndpointHandlers *>(self)->on_open.user_data(),
                          EndpointRef(endpoint), {static_cast<const std::byte *>(data), length});
    }

    ErrorHandler on_error;
    OpenHandler on_open;
};

} // namespace detail

/// Made by Worker::connect(), Worker::accept() or adopt(). Destroying it closes it by force; await
/// close() first to lose nothing.
class Endpoint : public detail::Owner<EndpointRef, weft_endpoint_destroy,
                                      std::unique_ptr<detail::EndpointHandlers>> {
public:
    Endpoint() = default;

    /// Takes ownership of an endpoint that a peer opened.
    [[nodiscard]] static Endpoint adopt(EndpointRef borrowed, EndpointOptions options = {}) {
        return {options, [&](const weft_endpoint_params_t *params, weft_endpoint_t **made) {
                    *made = borrowed.handle();
                    return weft_endpoint_adopt(*made, params);
                }};
    }

private:
    friend class Worker;

    /// Owns what `make(&params, &handle)` makes, and the handlers of `options`.
    template <class Make> Endpoint(EndpointOptions &options, Make make) {
        using Handlers = detail::EndpointHandlers;
        auto params = detail::sized<weft_endpoint_params_t>();
        params.on_error = options.on_error ? Handlers::tell_error : nullptr;
        params.on_open = options.on_open ? Handlers::tell_open : nullptr;
        params.private_data = options.private_data.data();
        params.private_length = options.private_data.size();
        params.queue = options.queue != nullptr ? options.queue->handle() : nullptr;
        params.receive_queue =
            options.receive_queue != nullptr ? options.receive_queue->handle() : nullptr;
        if (options.on_error || options.on_open) {
            attached() = std::make_unique<Handlers>(
                Handlers{std::move(options.on_error), std::move(options.on_open)});
            params.user_data = attached().get();
        }
        exchange(detail::output<weft_endpoint_t *>(make, &params));
    }
};

} // namespace weft::inline v1

/// Lets a server find a client's state from the endpoint that a handler is given.
template <> struct std::hash<weft::EndpointRef> {
    std::size_t operator()(weft::EndpointRef endpoint) const noexcept {
        return std::hash<weft_endpoint_t *>()(endpoint.handle());
    }
};
