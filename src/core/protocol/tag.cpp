// SPDX-License-Identifier: BSD-3-Clause
// Tagged messages: the short send that needs no request, arrival, receives and probes.
#include "core/protocol/tag.hpp"

namespace weft {
namespace {

void shelve(Parcel::Held<TagParcel> parcel, std::uint64_t bytes) noexcept {
    parcel->charge(bytes);
    Matcher &matcher = parcel->matcher();
    matcher.shelve(std::move(parcel));
}

Envelope envelope_of(Bytes header) {
    const auto frame = wire::decode<wire::Tag>(header);
    const bool immediate = (frame.lead.flags & wire::flag::immediate) != 0;
    return {frame.tag, immediate ? wire::decode<wire::TagImmediate>(header).immediate : 0,
            immediate};
}

} // namespace

void on_tag(Peer &peer, Bytes header, Bytes message) {
    const Envelope envelope = envelope_of(header);
    peer.account(wire::Credit::tag_messages).spend(1);
    peer.account(wire::Credit::tag_bytes).spend(message.size());
    peer.count_arrival(message.size());
    Matcher &matcher = peer.hub().tags;
    if (TagReceive *receive = matcher.match(peer, envelope.tag)) {
        receive->describe(envelope);
        receive->describe(peer, message.size());
        receive->fill(message);
        return;
    }
    auto parcel = Parcel::create<TagParcel>(peer, message.size(), matcher, envelope);
    parcel->store(reinterpret_cast<std::byte *>(parcel.get() + 1), message);
    ++peer.counters.unexpected_messages;
    shelve(std::move(parcel), message.size());
}

void on_tag_offer(Peer &peer, const Link &link, const wire::Offer &offer, Bytes enclosed) {
    const std::uint8_t flags = offer.lead.flags;
    const bool unasked = (flags & (wire::flag::enclosed | wire::flag::pushed)) != 0;
    peer.account(wire::Credit::tag_messages).spend(1);
    peer.account(wire::Credit::tag_bytes).spend(unasked ? offer.length : 0);
    if ((flags & wire::flag::starved) != 0) {
        peer.account(wire::Credit::tag_bytes).note_starved();
    }
    peer.count_arrival(offer.length);

    Matcher &matcher = peer.hub().tags;
    const Envelope envelope{offer.tag, offer.immediate, (flags & wire::flag::immediate) != 0};
    auto parcel = Parcel::create<TagParcel>(peer, 0, matcher, envelope);
    parcel->open(offer, link, enclosed);
    if (TagReceive *receive = matcher.match(peer, offer.tag)) {
        take_parcel(*parcel.release(), *receive);
        return;
    }
    const std::uint64_t bytes = parcel->keep();
    TagParcel &held = *parcel;
    ++peer.counters.unexpected_messages;
    shelve(std::move(parcel), bytes);
    if (peer.close_sent()) {
        held.decline_if_unwanted();
    }
}

void on_notification(Peer &peer, const Envelope &envelope, std::uint64_t length) {
    Matcher &matcher = peer.hub().notifications;
    auto parcel = Parcel::create<TagParcel>(peer, 0, matcher, envelope);
    parcel->announced_length = length;
    if (TagReceive *receive = matcher.match(peer, envelope.tag)) {
        take_parcel(*parcel.release(), *receive);
    } else {
        shelve(std::move(parcel), 0);
    }
}

void take_parcel(TagParcel &parcel, TagReceive &receive) noexcept {
    receive.describe(parcel.envelope());
    if (&parcel.matcher() == &parcel.peer().hub().notifications) {
        receive.notify(parcel.peer(), parcel.announced_length);
    } else {
        parcel.give_to(receive);
    }
    parcel.let_go();
}

void turn_away(TagReceive &receive, const Peer *from) noexcept {
    receive.turn_away(from != nullptr && from->ended() ? from->refusal()
                                                       : Failure::plain(WEFT_ERR_BUSY));
}

weft_status_t probe(Hub &hub, const Pattern &pattern, weft_completion_t *found,
                    weft_message_t **claim) {
    TagParcel *parcel = hub.tags.find(pattern);
    if (parcel == nullptr) {
        if (pattern.from != nullptr && pattern.from->ended()) {
            pattern.from->refusal().raise();
        }
        return WEFT_ERR_NOT_FOUND;
    }
    if (found != nullptr) {
        *found = {.endpoint = parcel->peer().handle(),
                  .length = parcel->length(),
                  .peer = parcel->peer().pairing().peer};
        parcel->envelope().describe(*found);
    }
    if (claim != nullptr) {
        hub.tags.remove(*parcel);
        parcel->mark_seen();
        ++hub.engine().handles;
        *claim = parcel;
    }
    return WEFT_OK;
}

weft_status_t receive_claimed(TagParcel &parcel, Buffer &&buffer, const weft_op_t &op) {
    Engine &engine = parcel.peer().engine();
    const auto start = [&](TagReceive &receive) {
        --engine.handles;
        take_parcel(parcel, receive);
    };
    return Request::post<TagReceive>(engine, op, start, engine, std::move(buffer), Pattern{});
}

void discard_claimed(TagParcel &parcel) noexcept {
    --parcel.peer().engine().handles;
    parcel.let_go();
}

} // namespace weft
