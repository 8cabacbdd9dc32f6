// SPDX-License-Identifier: BSD-3-Clause
// The channels of the one-sided tests: put, get and atomics.
#pragma once

#include "tools/perf/channel.hpp"
#include "tools/perf/pattern.hpp"
#include "tools/perf/targets.hpp"
#include "tools/perf/touch.hpp"

#include <atomic>

namespace weft::perf {

/// What every one-sided channel has. Unless a channel says otherwise, the target does nothing but
/// make progress, in the barrier that ends the phase.
template <class Window> class RmaChannel {
public:
    RmaChannel(const Role &role, Use use)
        : session_(role.session), size_(role.plan.size), targets_(role),
          window_(role.session, role.plan, role.initiating(use)) {}

    void finish_initiated() { window_.drain(); }
    void finish_responses() {}

protected:
    /// Where the next message goes. A plain run has one slot, and does not count.
    std::size_t next_offset() { return Window::slotted ? targets_.offset_of(initiated_++) : 0; }

    Session &session_;
    std::size_t size_;
    Targets targets_;
    Window window_;
    std::uint64_t initiated_ = 0;
    std::uint64_t responded_ = 0;
};

template <class Window> class PutChannel : public RmaChannel<Window> {
public:
    explicit PutChannel(const Role &role) : RmaChannel<Window>(role, Use::source) {}

    void initiate() {
        const std::size_t offset = this->next_offset();
        this->window_.start([this, offset](std::byte *buffer, const weft_op_t *op) {
            return put(buffer, offset, op);
        });
    }

    /// A put's completion only frees its source; the flush says that it has landed.
    void finish_initiated() {
        this->window_.drain();
        this->session_.await([this](const weft_op_t *op) {
            return weft_endpoint_flush(this->session_.endpoint(), op);
        });
    }

protected:
    weft_status_t put(const std::byte *buffer, std::size_t offset, const weft_op_t *op) {
        return weft_rma_put(this->session_.endpoint(), buffer, this->size_, this->targets_.key(),
                            offset, op);
    }
};

/// Each put ends in a byte that counts the messages, and the target watches that byte.
template <class Window> class PolledPutChannel : public PutChannel<Window> {
public:
    explicit PolledPutChannel(const Role &role)
        : PutChannel<Window>(role), watched_(this->targets_.slot_of(0).back()) {}

    void initiate() {
        ++this->initiated_;
        this->window_.start([this](std::byte *buffer, const weft_op_t *op) {
            buffer[this->size_ - 1] = static_cast<std::byte>(this->initiated_);
            return this->put(buffer, 0, op);
        });
    }

    void respond() {
        const auto count = static_cast<std::byte>(++this->responded_);
        this->session_.until([&] { return watched_.load(std::memory_order_acquire) == count; });
    }

private:
    std::atomic_ref<std::byte> watched_;
};

/// Each put notifies the target with its number, and the target may check or read its slot.
/// In one direction, the initiator waits for its turn before it writes to the slots again.
template <class Window> class NotifiedPutChannel : public PutChannel<Window> {
public:
    explicit NotifiedPutChannel(const Role &role)
        : PutChannel<Window>(role), validate_(role.plan.validate), touch_(role.plan.touch),
          takes_turns_(!role.ping_pong()) {
        this->window_.set_flags(WEFT_OP_IMMEDIATE);
    }

    void initiate() {
        const std::uint64_t message = this->initiated_++;
        if (begins_turn(message)) {
            this->session_.receive(Tag::turn);
        }
        this->window_.start([this, message](std::byte *buffer, weft_op_t *op) {
            op->immediate = message;
            return this->put(buffer, this->targets_.offset_of(message), op);
        });
    }

    void respond() {
        Session &session = this->session_;
        if (begins_turn(this->responded_++)) {
            session.send(Tag::turn);
        }
        const weft_completion_t &notification = session.await([&](const weft_op_t *op) {
            return weft_notification_receive(session.worker(), session.endpoint(), op);
        });
        if (validate_) { // Puts take effect in any order, so this may be any message of the turn.
            check_length(notification.length, this->size_, notification.immediate);
            check_pattern(this->targets_.slot_of(notification.immediate), notification.immediate);
        } else if (touch_) {
            read_payload(this->targets_.slot_of(notification.immediate));
        }
    }

private:
    [[nodiscard]] bool begins_turn(std::uint64_t message) const {
        return takes_turns_ && message % this->targets_.slots() == 0;
    }

    bool validate_;
    bool touch_;
    bool takes_turns_;
};

template <class Window> class GetChannel : public RmaChannel<Window> {
public:
    explicit GetChannel(const Role &role) : RmaChannel<Window>(role, Use::destination) {}

    void initiate() { get(this->next_offset()); }

protected:
    void get(std::size_t offset) {
        this->window_.start([this, offset](std::byte *buffer, const weft_op_t *op) {
            return weft_rma_get(this->session_.endpoint(), buffer, this->size_,
                                this->targets_.key(), offset, op);
        });
    }
};

/// The sides take turns: the target fills every slot with a new message, and the initiator reads.
class ValidatedGetChannel : public GetChannel<SlottedWindow> {
public:
    using GetChannel::GetChannel;

    void initiate() {
        const std::uint64_t message = initiated_++;
        if (message % targets_.slots() == 0) {
            window_.drain();
            session_.send(Tag::turn);
            session_.receive(Tag::turn);
        }
        get(targets_.offset_of(message));
    }

    void respond() {
        const std::uint64_t first = responded_++;
        if (first % targets_.slots() == 0) {
            session_.receive(Tag::turn);
            for (std::uint64_t message = first; message < first + targets_.slots(); ++message) {
                fill_pattern(targets_.slot_of(message), message);
            }
            session_.send(Tag::turn);
        }
    }
};

/// Either operation raises the target's word by one, so each must fetch its own number.
template <class Window> class AtomicChannel : public RmaChannel<Window> {
public:
    explicit AtomicChannel(const Role &role)
        : RmaChannel<Window>(role, Use::scratch), validate_(role.plan.validate),
          mask_(~std::uint64_t{0} >> (64 - 8 * role.plan.size)) {
        const bool adds = role.plan.test().operation == Operation::fetch_add;
        atomic_.opcode = adds ? WEFT_ATOMIC_ADD : WEFT_ATOMIC_COMPARE_SWAP;
        atomic_.width = static_cast<unsigned>(role.plan.size);
        atomic_.operand = 1;
    }

    void initiate() {
        const std::uint64_t message = this->initiated_++;
        if (atomic_.opcode == WEFT_ATOMIC_COMPARE_SWAP) {
            atomic_.compare = message & mask_;
            atomic_.operand = (message + 1) & mask_;
        }
        this->window_.start([this](std::byte *buffer, const weft_op_t *op) {
            atomic_.fetched = buffer;
            return weft_rma_atomic(this->session_.endpoint(), &atomic_, this->targets_.key(), 0,
                                   op);
        });
    }

    void finish_initiated() {
        this->window_.drain();
        if (validate_) {
            check_fetched(bytes_at(atomic_.fetched, this->size_), this->initiated_ - 1);
        }
    }

private:
    bool validate_;
    std::uint64_t mask_;
    weft_atomic_t atomic_ = tools::sized<weft_atomic_t>();
};

} // namespace weft::perf
