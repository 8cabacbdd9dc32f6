// SPDX-License-Identifier: BSD-3-Clause
// Receives, which Weft matches; peeks and claims; multi-receive buffers; and writes' CQ data.
//
// A multi-receive buffer must know a message's length before it can give it a place. So it is not
// posted: it waits in the backlog, probes for messages that have arrived, and receives each.
#include "adapters/libfabric/endpoint.hpp"

#include <algorithm>

namespace weft::fi {

[[gnu::always_inline]] inline bool Endpoint::find_source(fi_addr_t from,
                                                         weft_endpoint_t *&connection) {
    if (from == FI_ADDR_UNSPEC || (caps_ & FI_DIRECTED_RECV) == 0) {
        connection = nullptr;
        return enabled_;
    }
    connection = connections_.to(from);
    return connection != nullptr;
}

[[gnu::always_inline]] inline void
Endpoint::describe(Operation &operation, const weft_completion_t &message) const noexcept {
    fi_cq_tagged_entry &entry = operation.entry;
    if (message.status != WEFT_OK) [[unlikely]] {
        operation.fail(message.status, message.message);
        const bool truncated = message.status == WEFT_ERR_TRUNCATED;
        operation.overflow = truncated ? message.length - entry.len : 0;
        entry.len = truncated ? entry.len : 0;
        if (!truncated) {
            return;
        }
    } else {
        entry.len = message.length;
    }
    entry.tag = message.tag & tag_bits_;
    entry.data = message.immediate;
    entry.flags |= (message.flags & WEFT_COMPLETION_IMMEDIATE) != 0 ? FI_REMOTE_CQ_DATA : 0;
    if ((caps_ & FI_SOURCE) != 0) [[unlikely]] {
        operation.source = addresses_->index_of(message.peer);
    }
}

void Endpoint::on_received(const weft_completion_t *done) noexcept {
    auto &operation = *static_cast<Operation *>(done->user_data);
    Endpoint &self = *operation.endpoint;
    operation.unlink();
    self.describe(operation, *done);
    if (operation.whole == nullptr) [[likely]] {
        self.end(self.in_, operation);
    } else {
        self.end_part(operation);
    }
}

template <class Call>
[[gnu::always_inline]] inline weft_status_t
Endpoint::start_receive(Operation &operation, const Local &buffer, Call &&call) {
    weft_completion_t result; // Not zeroed, for speed: Weft fills it in if the receive ends.
    result.status = WEFT_IN_PROGRESS;
    const weft_op_t op{.size = sizeof op,
                       .flags = buffer.flags,
                       .callback = on_received,
                       .user_data = &operation,
                       .result = &result};
    operation.entry.len = buffer.length;
    const weft_status_t status = call(&op);
    if (status == WEFT_IN_PROGRESS) {
        posted_.push_back(operation);
        return WEFT_OK;
    }
    if (result.status == WEFT_IN_PROGRESS) [[unlikely]] {
        if (is_callers_affair(status)) {
            return status;
        }
        result = {.status = status, .user_data = &operation, .message = weft_last_error()};
    }
    on_received(&result);
    return WEFT_OK;
}

[[gnu::always_inline]] inline ssize_t Endpoint::post_receive(const Local &buffer,
                                                             const Reception &how,
                                                             std::uint64_t kind, std::uint64_t tag,
                                                             std::uint64_t mask) {
    weft_endpoint_t *from = nullptr;
    if (!find_source(how.from, from) || !buffer.valid()) [[unlikely]] {
        return misaddressed();
    }
    Operation &operation = begin(in_, receives_, how.context, kind | FI_RECV, how.flags);
    operation.whole = nullptr;
    const weft_status_t status = start_receive(operation, buffer, [&](const weft_op_t *op) {
        return weft_tag_receive(worker(), from, buffer.data, buffer.count, tag, mask, op);
    });
    return status == WEFT_OK ? 0 : refuse(in_, operation, status, 0);
}

[[gnu::always_inline]] inline ssize_t Endpoint::receive_tagged(const Local &buffer,
                                                               const Reception &how) noexcept {
    return domain_.enter([&]() __attribute__((always_inline)) {
        return post_receive(buffer, how, FI_TAGGED, how.tag & tag_bits_, ~(how.ignore & tag_bits_));
    });
}

ssize_t Endpoint::peek(const Reception &how) noexcept {
    return domain_.enter([&]() -> ssize_t {
        const bool discards = (how.flags & FI_DISCARD) != 0;
        const bool claims = !discards && (how.flags & FI_CLAIM) != 0;
        progress(); // Its own completion keeps the queue from ever being empty.
        weft_endpoint_t *from = nullptr;
        if (!find_source(how.from, from) || (claims && claims_.contains(how.context))) {
            return misaddressed();
        }
        const std::uint64_t tag = how.tag & tag_bits_;
        const std::uint64_t mask = ~(how.ignore & tag_bits_);
        weft_completion_t found{};
        const weft_status_t status = weft_tag_probe(worker(), from, tag, mask, &found, nullptr);
        // What may run out of memory comes before the message is taken, and leaves no empty claim.
        domain_.operations.reserve();
        auto *claim = status == WEFT_OK && claims ? &claims_[how.context] : nullptr;
        Operation &operation = begin(in_, nullptr, how.context, FI_TAGGED | FI_RECV, how.flags);
        if (status != WEFT_OK) {
            operation.fail(status, status != WEFT_ERR_NOT_FOUND ? weft_last_error() : nullptr);
        } else {
            describe(operation, found);
        }
        if (status == WEFT_OK && (claims || discards)) {
            weft_message_t *message = nullptr;
            weft_tag_probe(worker(), from, tag, mask, nullptr, &message);
            claims ? claim->reset(message) : weft_message_discard(message);
        }
        end(in_, operation);
        return 0;
    });
}

ssize_t Endpoint::receive_claimed(const Local &buffer, const Reception &how) noexcept {
    return domain_.enter([&]() -> ssize_t {
        const auto claim = claims_.find(how.context);
        if (claim == claims_.end() || !buffer.valid()) {
            return -FI_EINVAL;
        }
        const bool discards = (how.flags & FI_DISCARD) != 0;
        Operation &operation =
            begin(in_, discards ? nullptr : receives_, how.context, FI_TAGGED | FI_RECV, how.flags);
        operation.whole = nullptr;
        if (discards) {
            end(in_, operation);
        } else if (const weft_status_t status = receive_message(operation, claim->second, buffer);
                   status != WEFT_OK) {
            return refuse(in_, operation, status, 0);
        }
        claims_.erase(claim);
        return 0;
    });
}

weft_status_t Endpoint::receive_message(Operation &operation, Message &message,
                                        const Local &buffer) {
    const weft_status_t status = start_receive(operation, buffer, [&](const weft_op_t *op) {
        return weft_message_receive(message.get(), buffer.data, buffer.count, op);
    });
    if (status == WEFT_OK) {
        static_cast<void>(message.release()); // Weft has used it up.
    }
    return status;
}

ssize_t Endpoint::receive_untagged(const Local &buffer, const Reception &how) noexcept {
    return domain_.enter([&]() -> ssize_t {
        const bool multiple = (how.flags & FI_MULTI_RECV) != 0;
        if (!multiple && backlog_.empty()) {
            return post_receive(buffer, how, FI_MSG, untagged, UINT64_MAX);
        }
        weft_endpoint_t *from = nullptr;
        if (!find_source(how.from, from) || !buffer.valid() || (multiple && buffer.scattered()) ||
            (buffer.data == nullptr && buffer.length != 0)) {
            return misaddressed();
        }
        Operation &waiting = begin(in_, receives_, how.context, FI_MSG | FI_RECV, how.flags);
        waiting.whole = nullptr;
        waiting.source = how.from;
        waiting.multiple = multiple;
        waiting.unfinished = 0;
        waiting.used = 0;
        waiting.entries = buffer.scattered() ? buffer.count : 1;
        waiting.room[0] = {buffer.data, buffer.length};
        if (buffer.scattered()) {
            std::ranges::copy(buffer.list(), waiting.room.begin());
        }
        backlog_.push_back(waiting);
        do_chores();
        return 0;
    });
}

void Endpoint::serve_backlog() {
    for (Operation &waiting : backlog_) {
        // One that takes any peer's messages leaves none for those behind it.
        if (serve(waiting) &&
            (waiting.source == FI_ADDR_UNSPEC || (caps_ & FI_DIRECTED_RECV) == 0)) {
            break;
        }
    }
}

bool Endpoint::serve(Operation &waiting) {
    weft_endpoint_t *from = nullptr;
    if (!find_source(waiting.source, from)) {
        withdraw(waiting, WEFT_ERR_CANCELED, "its source was removed from the address vector");
        return false;
    }
    for (;;) {
        weft_completion_t found{};
        const weft_status_t status =
            weft_tag_probe(worker(), from, untagged, UINT64_MAX, &found, nullptr);
        if (status == WEFT_ERR_NOT_FOUND) {
            return true;
        }
        if (status != WEFT_OK) {
            withdraw(waiting, status, weft_last_error());
            return false;
        }
        if (!waiting.multiple) {
            waiting.unlink();
            waiting.source = FI_ADDR_NOTAVAIL;
            take_next(waiting, from, Local::of(waiting.room.data(), waiting.entries));
            return false;
        }
        if (!place_next(waiting, from, found.length)) {
            return false;
        }
    }
}

/// Receives the untagged message that a probe has just found.
void Endpoint::take_next(Operation &operation, weft_endpoint_t *from, const Local &buffer) {
    const weft_status_t status = start_receive(operation, buffer, [&](const weft_op_t *op) {
        return weft_tag_receive(worker(), from, buffer.data, buffer.count, untagged, UINT64_MAX,
                                op);
    });
    if (status != WEFT_OK) {
        const weft_completion_t failure{
            .status = status, .user_data = &operation, .message = weft_last_error()};
        on_received(&failure);
    }
}

bool Endpoint::place_next(Operation &whole, weft_endpoint_t *from, std::size_t length) {
    const std::size_t left = whole.room[0].iov_len - whole.used;
    if (length > left && whole.used != 0) {
        withdraw(whole, WEFT_OK, nullptr); // The next buffer may hold it whole.
        return false;
    }
    Operation &part = begin(in_, whole.counter, whole.entry.op_context, FI_MSG | FI_RECV, 0);
    part.reports_success = whole.reports_success;
    part.whole = &whole;
    part.entry.buf = static_cast<std::byte *>(whole.room[0].iov_base) + whole.used;
    length = std::min(length, left);
    whole.used += length;
    ++whole.unfinished;
    const bool stays = left - length >= std::max<std::size_t>(multi_receive_minimum_, 1);
    if (!stays) {
        whole.unlink();
    }
    take_next(part, from, {part.entry.buf, length});
    return stays;
}

/// Ends a message of a multi-receive buffer. The buffer is released with the last to end.
void Endpoint::end_part(Operation &part) noexcept {
    Operation &whole = *part.whole;
    const bool last = --whole.unfinished == 0 && !whole.linked();
    const bool tells =
        last && part.reports_success && part.status == WEFT_OK && whole.status == WEFT_OK;
    part.entry.flags |= tells ? FI_MULTI_RECV : 0;
    end(in_, part);
    if (tells) {
        domain_.operations.give_back(whole);
    } else if (last) {
        release(whole);
    }
}

/// Tells the application, in an entry of its own, that a multi-receive buffer is free.
void Endpoint::release(Operation &whole) noexcept {
    const bool failed = whole.status != WEFT_OK;
    whole.entry.flags = FI_MULTI_RECV | (failed ? whole.entry.flags : 0);
    whole.counter = failed ? whole.counter : nullptr;
    whole.reports_success = true;
    end(in_, whole);
}

void Endpoint::withdraw(Operation &waiting, weft_status_t status, const char *message) noexcept {
    waiting.unlink();
    waiting.source = FI_ADDR_NOTAVAIL;
    waiting.fail(status, message);
    if (!waiting.multiple) {
        end(in_, waiting);
    } else if (waiting.unfinished == 0) {
        release(waiting);
    }
}

ssize_t Endpoint::cancel(void *context) {
    for (Operation &waiting : backlog_) {
        if (waiting.entry.op_context == context) {
            withdraw(waiting, WEFT_ERR_CANCELED, nullptr);
            return 0;
        }
    }
    for (Operation &operation : posted_) {
        if (operation.entry.op_context == context &&
            weft_tag_cancel(worker(), &operation) == WEFT_OK) {
            progress(); // So that its entry is there when this returns.
            return 0;
        }
    }
    return -FI_ENOENT;
}

void Endpoint::on_notified(const weft_completion_t *done) noexcept {
    auto &operation = *static_cast<Operation *>(done->user_data);
    Endpoint &self = *operation.endpoint;
    self.awaits_notification_ = false;
    self.has_chores_ = self.enabled_;
    self.describe(operation, *done);
    operation.entry.tag = 0;
    self.end(self.in_, operation);
}

void Endpoint::await_notification() {
    while ((caps_ & FI_REMOTE_WRITE) != 0 && !awaits_notification_) {
        Operation &operation =
            begin(in_, nullptr, nullptr, FI_RMA | FI_REMOTE_WRITE, FI_COMPLETION);
        weft_completion_t result{};
        const weft_op_t op{
            .size = sizeof op, .callback = on_notified, .user_data = &operation, .result = &result};
        const weft_status_t status = weft_notification_receive(worker(), nullptr, &op);
        if (status < 0) {
            domain_.operations.give_back(operation);
            throw std::runtime_error(weft_last_error());
        }
        awaits_notification_ = true;
        if (status == WEFT_OK) {
            on_notified(&result);
        }
    }
}

namespace {

/// What either kind of receive takes. Each completes when its data is visible, which is more than
/// FI_TRANSMIT_COMPLETE asks.
constexpr std::uint64_t common_receive_flags =
    FI_COMPLETION | FI_MORE | FI_RECV | FI_REMOTE_CQ_DATA | FI_TRANSMIT_COMPLETE;

ssize_t receive_tagged_list(fid_ep *handle, const fi_msg_tagged *message, std::uint64_t flags) {
    Endpoint &endpoint = Endpoint::of(handle);
    const Reception how{message->addr, message->context, flags, message->tag, message->ignore};
    if ((flags & ~(common_receive_flags | FI_PEEK | FI_CLAIM | FI_DISCARD)) != 0 ||
        (flags & (FI_PEEK | FI_CLAIM | FI_DISCARD)) == FI_DISCARD) {
        return -FI_EBADFLAGS;
    }
    if ((flags & FI_PEEK) != 0) {
        return endpoint.peek(how);
    }
    const Local buffer =
        Local::of(message->msg_iov, (flags & FI_DISCARD) != 0 ? 0 : message->iov_count);
    return (flags & FI_CLAIM) != 0 ? endpoint.receive_claimed(buffer, how)
                                   : endpoint.receive_tagged(buffer, how);
}

void add_tagged_receives(fi_ops_tagged &calls) {
    calls.recv = [](fid_ep *handle, void *buffer, size_t length, void *, fi_addr_t from,
                    std::uint64_t tag, std::uint64_t ignore, void *context) {
        Endpoint &endpoint = Endpoint::of(handle);
        return endpoint.receive_tagged({buffer, length},
                                       {from, context, endpoint.receive_flags(), tag, ignore});
    };
    calls.recvv = [](fid_ep *handle, const iovec *list, void **, size_t count, fi_addr_t from,
                     std::uint64_t tag, std::uint64_t ignore, void *context) {
        const fi_msg_tagged message{list, nullptr, count, from, tag, ignore, context};
        return receive_tagged_list(handle, &message,
                                   Endpoint::of(handle).receive_flags() & FI_COMPLETION);
    };
    calls.recvmsg = receive_tagged_list;
}

void add_untagged_receives(fi_ops_msg &calls) {
    calls.recv = [](fid_ep *handle, void *buffer, size_t length, void *, fi_addr_t from,
                    void *context) {
        Endpoint &endpoint = Endpoint::of(handle);
        return endpoint.receive_untagged({buffer, length},
                                         {from, context, endpoint.receive_flags()});
    };
    calls.recvv = [](fid_ep *handle, const iovec *list, void **, size_t count, fi_addr_t from,
                     void *context) {
        Endpoint &endpoint = Endpoint::of(handle);
        return endpoint.receive_untagged(Local::of(list, count),
                                         {from, context, endpoint.receive_flags()});
    };
    calls.recvmsg = [](fid_ep *handle, const fi_msg *message, std::uint64_t flags) -> ssize_t {
        if ((flags & ~(common_receive_flags | FI_MULTI_RECV)) != 0) {
            return -FI_EBADFLAGS;
        }
        return Endpoint::of(handle).receive_untagged(
            Local::of(message->msg_iov, message->iov_count),
            {message->addr, message->context, flags});
    };
}

} // namespace

void add_receive_calls(fi_ops_msg &untagged_calls, fi_ops_tagged &tagged_calls) {
    add_untagged_receives(untagged_calls);
    add_tagged_receives(tagged_calls);
}

} // namespace weft::fi
