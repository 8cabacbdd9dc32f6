// SPDX-License-Identifier: BSD-3-Clause
// Tagged messages: the short send that needs no request, arrival, receives and probes.
#pragma once

#include "core/protocol/hub.hpp"
#include "core/protocol/message_send.hpp"

namespace weft {

/// Sends a message straight to the link. Returns false, having done nothing, if it cannot.
[[gnu::always_inline]] inline bool send_tagged_at_once(Peer &peer, Bytes message,
                                                       const Envelope &envelope) {
    Allowance &bytes = peer.allowance(wire::Credit::tag_bytes);
    Allowance &messages = peer.allowance(wire::Credit::tag_messages);
    const std::size_t length = message.size();
    if (length >= peer.fast_bound() || length > bytes.available() || messages.available() == 0)
        [[unlikely]] {
        return false;
    }
    const iovec payload{const_cast<std::byte *>(message.data()), length};
    const wire::TagImmediate header{
        {{wire::Type::tag, envelope.has_immediate ? wire::flag::immediate : std::uint8_t{0}},
         envelope.tag},
        envelope.immediate};
    const std::size_t header_length = envelope.has_immediate ? sizeof header : sizeof header.base;
    if (!peer.stream().emit_uncopied(bytes_at(&header, header_length), {&payload, 1}, length))
        [[unlikely]] {
        return false;
    }
    bytes.used += length;
    ++messages.used;
    count_send(peer, &weft_counters_t::inline_sends, length);
    return true;
}

/// Gives a message to the first receive in line. Returns false, having done nothing, if there is
/// more to it than that.
[[gnu::always_inline]] inline bool deliver_tagged_at_once(Hub &hub, Peer &peer,
                                                          const Envelope &envelope, Bytes message) {
    Account &messages = peer.account(wire::Credit::tag_messages);
    Account &bytes = peer.account(wire::Credit::tag_bytes);
    TagReceive *receive = hub.tags.obvious_match(peer, envelope.tag);
    if (receive == nullptr || !receive->takes_simply(message.size()) || !messages.is_routine(1) ||
        !bytes.is_routine(message.size())) [[unlikely]] {
        return false;
    }
    peer.stream().count_frame();
    messages.spend_routine(1);
    bytes.spend_routine(message.size());
    peer.count_arrival(message.size());
    receive->describe(envelope);
    receive->describe(peer, message.size());
    hub.tags.complete_simply(*receive, message);
    return true;
}

void on_tag(Peer &peer, Bytes header, Bytes message);
void on_tag_offer(Peer &peer, const Link &link, const wire::Offer &offer, Bytes enclosed);
/// A put's notification, which is matched like an empty message.
void on_notification(Peer &peer, const Envelope &envelope, std::uint64_t length);

/// Gives a message that the matcher held to a receive.
void take_parcel(TagParcel &parcel, TagReceive &receive) noexcept;
/// What becomes of a receive that finds no message and cannot wait for one.
void turn_away(TagReceive &receive, const Peer *from) noexcept;

[[gnu::always_inline]] inline weft_status_t post_receive(Hub &hub, Matcher &matcher, Peer *from,
                                                         std::uint64_t tag, std::uint64_t mask,
                                                         Buffer &&buffer, const weft_op_t &op) {
    const auto start = [&](TagReceive & receive) __attribute__((always_inline)) {
        if (TagParcel *parcel = matcher.find(receive.pattern())) {
            matcher.remove(*parcel);
            take_parcel(*parcel, receive);
        } else if ((op.flags & WEFT_OP_TRY) != 0 || (from != nullptr && from->ended()))
            [[unlikely]] {
            turn_away(receive, from);
        } else {
            matcher.post(receive);
            if (from != nullptr) {
                from->directed.push_back(receive);
            }
        }
    };
    return Request::post<TagReceive>(hub.engine(), op, start, hub.engine(), std::move(buffer),
                                     Pattern{tag & mask, mask, from});
}

/// Posts a receive whose options are a callback alone. Returns false, having done nothing, if there
/// is more to it than that.
[[gnu::always_inline]] inline bool post_receive_at_once(Hub &hub, Peer *from, std::uint64_t tag,
                                                        std::uint64_t mask, void *buffer,
                                                        std::size_t length, const weft_op_t &op) {
    if (from != nullptr && (&from->hub() != &hub || from->ended())) [[unlikely]] {
        return false;
    }
    TagReceive *receive = hub.tags.post_spare({tag & mask, mask, from}, buffer, length, op);
    if (receive != nullptr && from != nullptr) {
        from->directed.push_back(*receive);
    }
    return receive != nullptr;
}

weft_status_t probe(Hub &hub, const Pattern &pattern, weft_completion_t *found,
                    weft_message_t **claim);
weft_status_t receive_claimed(TagParcel &parcel, Buffer &&buffer, const weft_op_t &op);
void discard_claimed(TagParcel &parcel) noexcept;

} // namespace weft
