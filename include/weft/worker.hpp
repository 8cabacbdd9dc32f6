// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// The worker: progress, sleeping, handlers, and the operations that may involve any peer.
#pragma once

#include <weft/listener.hpp>
#include <weft/message.hpp>

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

namespace weft::inline v1 {

using PeerHandler = Handler<EndpointRef>;
using ActiveMessageHandler = Handler<ActiveMessageRef>;

using ShortAddress = std::array<std::byte, WEFT_SHORT_ADDRESS_LENGTH>;

/// The Worker::id() in an address of either form.
[[nodiscard]] inline std::uint64_t address_id(Bytes address) {
    return detail::output<std::uint64_t>(weft_address_id, address.data(), address.size());
}

/// See ::weft_worker_params_t. An empty list narrows nothing.
struct WorkerOptions {
    std::uint64_t flags = 0;
    std::string transports{};
    std::string devices{};
    PeerHandler on_peer{};
};

namespace detail {

/// Keeps a worker's handlers alive. Delivery does not come through here, and takes no lock.
struct WorkerHandlers {
    ActiveMessageHandler &slot(unsigned id) {
        const std::lock_guard lock(mutex);
        return by_id[id];
    }

    PeerHandler on_peer;
    std::mutex mutex; ///< Never held during a call into the library.
    std::map<unsigned, ActiveMessageHandler> by_id;
};

} // namespace detail

/// Destroying it ends what is unfinished with ::WEFT_ERR_CANCELED, which runs continuations and
/// resumes coroutines. They find the worker empty, and operations on it fail.
class Worker : public detail::Owner<detail::Ref<weft_worker_t>, weft_worker_destroy,
                                    std::unique_ptr<detail::WorkerHandlers>> {
public:
    Worker() = default;

    explicit Worker(const Context &context, WorkerOptions options = {}) {
        auto params = detail::sized<weft_worker_params_t>();
        params.flags = options.flags;
        params.transports = options.transports.empty() ? nullptr : options.transports.c_str();
        params.devices = options.devices.empty() ? nullptr : options.devices.c_str();
        if (options.on_peer) {
            params.on_peer = [](void *user_data, weft_endpoint_t *endpoint) {
                PeerHandler::call(user_data, EndpointRef(endpoint));
            };
            params.user_data = options.on_peer.user_data();
        }
        attached() = std::make_unique<detail::WorkerHandlers>();
        attached()->on_peer = std::move(options.on_peer);
        exchange(detail::output<weft_worker_t *>(weft_worker_create, context.handle(), &params));
    }

    [[nodiscard]] std::uint64_t id() const noexcept { return weft_worker_id(handle()); }

    /// What a peer passes to connect(); it lives as long as the worker.
    [[nodiscard]] Bytes address() const { return detail::bytes(weft_worker_address, handle()); }

    /// See weft_worker_short_address().
    [[nodiscard]] ShortAddress short_address() const {
        ShortAddress address{};
        detail::check(weft_worker_short_address(handle(), address.data()));
        return address;
    }

    [[nodiscard]] Endpoint connect(Bytes address, EndpointOptions options = {}) const {
        return {options, [&](const weft_endpoint_params_t *params, weft_endpoint_t **made) {
                    return weft_endpoint_create(handle(), address.data(), address.size(), params,
                                                made);
                }};
    }

    /// Starts to connect to a listener, from the address `local` unless that is empty.
    [[nodiscard]] Endpoint connect(const SocketAddress &remote, EndpointOptions options = {},
                                   const SocketAddress &local = {}) const {
        const weft_socket_address_t to = remote.get();
        const weft_socket_address_t from = local.get();
        return {options, [&](const weft_endpoint_params_t *params, weft_endpoint_t **made) {
                    return weft_endpoint_connect(handle(), &to, local ? &from : nullptr, params,
                                                 made);
                }};
    }

    /// See ::weft_listener_params_t. A backlog of zero means the default.
    [[nodiscard]] Listener listen(const SocketAddress &address, CallerHandler on_caller,
                                  std::size_t backlog = 0) const {
        auto params = detail::sized<weft_listener_params_t>();
        params.address = address.get();
        params.backlog = backlog;
        if (on_caller) {
            params.on_caller = [](void *user_data, weft_caller_t *caller) {
                CallerHandler::call(user_data, Caller(caller));
            };
            params.user_data = on_caller.user_data();
        }
        auto *made = detail::output<weft_listener_t *>(weft_listener_create, handle(), &params);
        return Listener(detail::Ref(made), std::move(on_caller));
    }

    /// Takes the caller of any listener of this context. Leaves `caller` empty, unless the call is
    /// refused in a way that allows another try.
    [[nodiscard]] Endpoint accept(Caller &caller, EndpointOptions options = {}) const {
        return {options, [&](const weft_endpoint_params_t *params, weft_endpoint_t **made) {
                    const Status status =
                        weft_caller_accept(caller.handle(), handle(), params, made);
                    if (status != WEFT_ERR_INVALID && status != WEFT_ERR_LIMIT) {
                        caller.exchange(nullptr);
                    }
                    return status;
                }};
    }

    /// A capacity of zero means the default.
    [[nodiscard]] Queue create_queue(std::size_t capacity = 0) const {
        const weft_queue_params_t params = {sizeof params, capacity};
        return Queue(
            detail::Ref(detail::output<weft_queue_t *>(weft_queue_create, handle(), &params)));
    }

    /// Sets or replaces the handler of `id`; `{}` removes it. A handler may do so to itself. Two
    /// threads must not set the same id at once.
    void on_active_message(unsigned id, ActiveMessageHandler handler) {
        if (!*this) {
            throw Error(WEFT_ERR_INVALID, "the worker is empty");
        }
        const weft_am_handler_t deliver = [](void *user_data, const weft_am_t *am) {
            ActiveMessageHandler::call(user_data, ActiveMessageRef(am));
        };
        // Stored first: another thread may run the new handler at once, and it may replace itself.
        ActiveMessageHandler &slot = attached()->slot(id);
        void *const user_data = handler.user_data();
        std::swap(slot, handler);
        const Status status =
            weft_am_set_handler(handle(), id, user_data != nullptr ? deliver : nullptr, user_data);
        if (status != WEFT_OK) {
            std::swap(slot, handler);
        }
        detail::check(status);
    }

    /// Moves data, runs callbacks and resumes coroutines. True if anything happened.
    bool progress() const {
        return detail::Relay::around([&] { return weft_worker_progress(handle()) != 0; });
    }

    /// Makes progress until anything happens or wake() is called. False if the time ran out.
    bool wait(Timeout timeout = forever) const {
        return detail::Relay::around([&] {
            return detail::succeeded(weft_worker_wait(handle(), timeout.nanoseconds()),
                                     WEFT_ERR_TIMED_OUT);
        });
    }

    [[nodiscard]] int fd() const { return detail::output<int>(weft_worker_fd, handle()); }

    /// True if it is safe to sleep on fd(); else make progress, and arm again.
    [[nodiscard]] bool arm() const {
        return detail::succeeded(weft_worker_arm(handle()), WEFT_ERR_BUSY);
    }

    void wake() const noexcept { weft_worker_wake(handle()); }

    template <Posting How = Options>
    [[nodiscard]] auto receive(EndpointRef from, Sink into, Match match,
                               const How &how = {}) const {
        return detail::post(how, into, weft_tag_receive, handle(), from.handle(), into.data,
                            into.length, match.tag, match.mask);
    }

    /// From any peer.
    template <Posting How = Options>
    [[nodiscard]] auto receive(Sink into, Match match, const How &how = {}) const {
        return receive(EndpointRef(), into, match, how);
    }

    /// Describes the message that a receive would take; ::WEFT_ERR_NOT_FOUND if none has arrived.
    [[nodiscard]] Result probe(Match match, EndpointRef from = {}) const noexcept {
        return find(match, from, nullptr);
    }

    /// Takes that message out of matching.
    [[nodiscard]] Message claim(Match match, EndpointRef from = {}) const noexcept {
        weft_message_t *claimed = nullptr;
        Result info = find(match, from, &claimed);
        return {claimed, std::move(info)};
    }

    template <Posting How = Options>
    [[nodiscard]] auto receive_notification(EndpointRef from = {}, const How &how = {}) const {
        return detail::post(how, Sink(), weft_notification_receive, handle(), from.handle());
    }

    /// Up to `max` endpoints whose stream has data or an end to report.
    [[nodiscard]] std::vector<EndpointRef> readable_streams(std::size_t max = 64) const {
        std::vector<weft_endpoint_t *> handles(max);
        handles.resize(weft_stream_readable(handle(), handles.data(), max));
        return {handles.begin(), handles.end()};
    }

    template <Posting How = Options> [[nodiscard]] auto flush(const How &how = {}) const {
        return detail::post(how, Source(), weft_worker_flush, handle());
    }

    [[nodiscard]] weft_counters_t counters() const {
        return detail::output<weft_counters_t>(weft_worker_counters, handle());
    }

    [[nodiscard]] std::string counters_json() const {
        const std::unique_ptr<char, void (*)(void *)> json(
            detail::output<char *>(weft_worker_counters_json, handle()), std::free);
        return json.get();
    }

private:
    Result find(Match match, EndpointRef from, weft_message_t **claimed) const noexcept {
        weft_completion_t found{};
        const Status status =
            weft_tag_probe(handle(), from.handle(), match.tag, match.mask, &found, claimed);
        return {status, found};
    }
};

} // namespace weft::inline v1
