// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// Messages that have arrived: claimed tagged messages, and active messages.
#pragma once

#include <weft/endpoint.hpp>

namespace weft::inline v1 {

/// A tagged message from Worker::claim(), or empty. Destroying it discards the message.
class Message : public detail::Owner<detail::Ref<weft_message_t>, weft_message_discard> {
public:
    Message() = default;
    Message(weft_message_t *handle, Result info) noexcept
        : Owner(Ref(handle)), info_(std::move(info)) {}

    /// The message's length, tag and sender, or why none was claimed.
    [[nodiscard]] const Result &info() const noexcept { return info_; }

    /// Leaves this empty, unless the call is refused in a way that allows another try.
    template <Posting How = Options> [[nodiscard]] auto receive(Sink into, const How &how = {}) {
        return detail::post(how, into, [&](const weft_op_t *op) {
            const Status status = weft_message_receive(handle(), into.data, into.length, op);
            if (status != WEFT_ERR_BUSY && status != WEFT_ERR_INVALID && status != WEFT_ERR_LIMIT &&
                status != WEFT_ERR_NO_MEMORY) {
                exchange(nullptr);
            }
            return status;
        });
    }

private:
    Result info_;
};

class ActiveMessageRef;

/// An active message that outlives its handler.
using ActiveMessage = detail::Owner<ActiveMessageRef, weft_am_release>;

/// An active message, valid until its handler returns. See ::weft_am_t.
class ActiveMessageRef : public detail::Ref<const weft_am_t> {
public:
    using Ref::Ref;

    [[nodiscard]] unsigned id() const noexcept { return handle()->id; }
    [[nodiscard]] std::size_t length() const noexcept { return handle()->length; }
    [[nodiscard]] EndpointRef reply() const noexcept { return EndpointRef(handle()->reply); }

    [[nodiscard]] Bytes header() const noexcept {
        return {static_cast<const std::byte *>(handle()->header), handle()->header_length};
    }

    /// The payload, unless it is still with the sender.
    [[nodiscard]] std::optional<Bytes> data() const noexcept {
        if (handle()->data == nullptr && length() != 0) {
            return std::nullopt;
        }
        return Bytes(static_cast<const std::byte *>(handle()->data), length());
    }

    /// Moves the payload to `into`, from wherever it is. The request may outlast the handler, and
    /// must then be kept or detached.
    template <Posting How = Options>
    [[nodiscard]] auto receive(Sink into, const How &how = {}) const {
        return detail::post(how, into, weft_am_receive, handle(), into.data, into.length);
    }

    /// Only inside the handler.
    [[nodiscard]] inline ActiveMessage keep() const;
};

inline ActiveMessage ActiveMessageRef::keep() const {
    return ActiveMessage(
        ActiveMessageRef(detail::output<const weft_am_t *>(weft_am_keep, handle())));
}

} // namespace weft::inline v1
