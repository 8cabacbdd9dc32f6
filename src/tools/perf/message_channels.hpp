// SPDX-License-Identifier: BSD-3-Clause
// The channels of the two-sided tests: tagged messages, streams and active messages.
#pragma once

#include "tools/perf/channel.hpp"
#include "tools/perf/touch.hpp"

#include <deque>

namespace weft::perf {

/// What every two-sided channel has: a window of sends and a window of receives.
template <class Window> class MessageChannel {
public:
    explicit MessageChannel(const Role &role)
        : session_(role.session), size_(role.plan.size),
          sends_(role.session, role.plan, role.initiating(Use::source)),
          receives_(role.session, role.plan, role.responding(Use::destination)) {
        sends_.set_flags(role.plan.send_flags());
    }

    void finish_initiated() { sends_.drain(); }
    void finish_responses() { receives_.drain(); }

protected:
    Session &session_;
    std::size_t size_;
    Window sends_;
    Window receives_;
};

template <class Window> class TagChannel : public MessageChannel<Window> {
public:
    using MessageChannel<Window>::MessageChannel;

    void initiate() {
        this->sends_.start([this](std::byte *buffer, const weft_op_t *op) {
            return weft_tag_send(this->session_.endpoint(), buffer, this->size_, tag, op);
        });
    }

    void respond() {
        this->receives_.start([this](std::byte *buffer, const weft_op_t *op) {
            return weft_tag_receive(this->session_.worker(), nullptr, buffer, this->size_, tag,
                                    whole_tag, op);
        });
    }

private:
    static constexpr auto tag = static_cast<std::uint64_t>(Tag::payload);
};

template <class Window> class StreamChannel : public MessageChannel<Window> {
public:
    explicit StreamChannel(const Role &role) : MessageChannel<Window>(role) {
        this->receives_.set_flags(WEFT_OP_FILL);
    }

    void initiate() {
        this->sends_.start([this](std::byte *buffer, const weft_op_t *op) {
            return weft_stream_send(this->session_.endpoint(), buffer, this->size_, op);
        });
    }

    void respond() {
        this->receives_.start([this](std::byte *buffer, const weft_op_t *op) {
            return weft_stream_receive(this->session_.endpoint(), buffer, this->size_, op);
        });
    }
};

/// The sending half of active messages, which both ways of receiving them share.
template <class Window> class AmChannel : public MessageChannel<Window> {
public:
    void initiate() {
        this->sends_.start([this](std::byte *buffer, const weft_op_t *op) {
            return weft_am_send(this->session_.endpoint(), id, nullptr, 0, buffer, this->size_, op);
        });
    }

protected:
    AmChannel(const Role &role, weft_am_handler_t handler, void *user_data)
        : MessageChannel<Window>(role) {
        tools::check(weft_am_set_handler(role.session.worker(), id, handler, user_data));
    }

private:
    static constexpr unsigned id = 1;
};

/// The handler counts a payload that came with the message where it lies, and fetches any other.
class CountingAmChannel : public AmChannel<SharedWindow> {
public:
    explicit CountingAmChannel(const Role &role) : AmChannel(role, on_message, this) {}

    void respond() { receives_.expect(); }

private:
    static void on_message(void *user_data, const weft_am_t *am) {
        auto &self = *static_cast<CountingAmChannel *>(user_data);
        SharedWindow &window = self.receives_;
        const weft_status_t status =
            am->data != nullptr || am->length == 0
                ? WEFT_OK
                : weft_am_receive(am, window.buffer(), self.size_, window.op());
        if (status == WEFT_OK) [[likely]] {
            window.arrived();
        } else if (status != WEFT_IN_PROGRESS) {
            self.session_.fail(status, weft_last_error());
        }
    }
};

/// The handler keeps a message until a slot is free, and then the payload moves there. Unless the
/// buffers are under test, a payload that came with its message is used where it lies instead.
class KeepingAmChannel : public AmChannel<SlottedWindow> {
public:
    explicit KeepingAmChannel(const Role &role)
        : AmChannel(role, on_message, this), in_place_(!role.plan.validate && !role.plan.remap),
          touch_(role.plan.touch) {}

    void respond() {
        session_.until([this] { return used_in_place_ != 0 || !kept_.empty(); });
        if (used_in_place_ != 0) {
            --used_in_place_;
            return;
        }
        receives_.start([this](std::byte *buffer, const weft_op_t *op) {
            return weft_am_receive(kept_.front().get(), buffer, size_, op);
        });
        kept_.pop_front();
    }

private:
    static void on_message(void *user_data, const weft_am_t *am) {
        auto &self = *static_cast<KeepingAmChannel *>(user_data);
        if (self.in_place_ && am->data != nullptr) {
            read_payload(bytes_at(am->data, self.touch_ ? am->length : 0));
            ++self.used_in_place_;
            return;
        }
        try {
            self.kept_.push_back(tools::create<tools::KeptMessage>(weft_am_keep, am));
        } catch (const std::exception &) {
            self.session_.fail(std::current_exception());
        }
    }

    bool in_place_;
    bool touch_;
    std::uint64_t used_in_place_ = 0; ///< Messages that no respond() has answered for yet.
    std::deque<tools::KeptMessage> kept_;
};

} // namespace weft::perf
