// SPDX-License-Identifier: BSD-3-Clause
// The callbacks that plugins are given: from a link's events and frames to whoever handles them.
#include "core/protocol/am.hpp"
#include "core/protocol/rma_target.hpp"
#include "core/protocol/stream.hpp"
#include "core/protocol/tag.hpp"

namespace weft {
namespace {

/// A frame as the plugin delivered it.
struct Frame {
    template <class Header> [[nodiscard]] Header as() const { return wire::decode<Header>(header); }
    [[nodiscard]] Bytes payload() const { return {data, length}; }

    Bytes header;
    const std::byte *data; ///< Null if the payload was received in place.
    std::size_t length;
};

Hub &hub_of(const Link &link) {
    return static_cast<Hub &>(*link.port().board);
}

// A transfer that has ended or was given up leaves chunks behind, so an unknown id is no error.

std::byte *place_chunk(Peer &peer, const wire::Chunk &chunk, std::size_t length) {
    if ((chunk.lead.flags & wire::flag::put) != 0) {
        return place_put_chunk(peer, chunk, length);
    }
    if ((chunk.lead.flags & wire::flag::answer) != 0) {
        Operation *get = peer.find_operation(chunk.transfer);
        return get != nullptr ? get->place(chunk.offset, length) : nullptr;
    }
    Parcel *parcel = peer.find_parcel(chunk.transfer);
    return parcel != nullptr ? parcel->place(chunk.offset, length) : nullptr;
}

void on_chunk(Peer &peer, const wire::Chunk &chunk, const std::byte *data, std::size_t length) {
    ++peer.chunks_received;
    if ((chunk.lead.flags & wire::flag::put) != 0) {
        on_put_chunk(peer, chunk, data, length);
    } else if ((chunk.lead.flags & wire::flag::answer) != 0) {
        if (Operation *get = peer.find_operation(chunk.transfer)) {
            get->on_chunk(chunk.offset, data, length);
        }
    } else if (Parcel *parcel = peer.find_parcel(chunk.transfer)) {
        parcel->on_chunk(chunk.offset, data, length);
    }
}

void on_stripe(Peer &peer, Link &link, const Frame &frame) {
    const auto stripe = frame.as<wire::Stripe>();
    if (frame.data == nullptr || peer.rails().is_due(link, stripe)) {
        on_chunk(peer, stripe.chunk, frame.data, frame.length);
        peer.rails().note_applied(link);
    } else {
        peer.rails().postpone(link, stripe, frame.payload());
    }
}

/// Applies the stripes that overtook the offer that has just arrived.
void catch_up(Peer &peer) {
    for (std::size_t index = 0; index < peer.links().size(); ++index) {
        peer.rails().catch_up(*peer.links()[index], [&peer](const wire::Chunk &chunk, Bytes bytes) {
            on_chunk(peer, chunk, bytes.data(), bytes.size());
        });
    }
}

void on_transfer(Peer &peer, const wire::Transfer &frame) {
    if (frame.lead.type == wire::Type::cancel && (frame.lead.flags & wire::flag::put) != 0) {
        on_put_cancel(peer, frame.transfer);
    } else if (frame.lead.type == wire::Type::cancel) {
        if (Parcel *parcel = peer.find_parcel(frame.transfer)) {
            parcel->on_cancel((frame.lead.flags & wire::flag::final) != 0);
        }
    } else if (Operation *operation = peer.find_operation(frame.transfer)) {
        if (frame.lead.type == wire::Type::pull) {
            operation->on_pull(frame.value);
        } else {
            operation->on_reply(wire::decode_status(frame.lead.number), frame.value);
        }
    }
}

void on_offer(Peer &peer, const Link &link, const Frame &frame) {
    const auto offer = frame.as<wire::Offer>();
    const auto handle = (offer.lead.flags & wire::flag::active) != 0 ? on_am_offer : on_tag_offer;
    handle(peer, link, offer, frame.payload());
}

void on_ordered(Peer &peer, const Link &link, wire::Type type, const Frame &frame) {
    switch (type) {
    case wire::Type::tag:
        return on_tag(peer, frame.header, frame.payload());
    case wire::Type::am:
        return on_am(peer, frame.as<wire::Lead>(), frame.payload());
    case wire::Type::close:
        return peer.on_close();
    case wire::Type::offer:
        on_offer(peer, link, frame);
        return catch_up(peer);
    case wire::Type::chunk:
        return on_chunk(peer, frame.as<wire::Chunk>(), frame.data, frame.length);
    case wire::Type::pull:
    case wire::Type::reply:
    case wire::Type::cancel:
        return on_transfer(peer, frame.as<wire::Transfer>());
    case wire::Type::sever:
        return peer.on_sever(frame.as<wire::Transfer>());
    case wire::Type::forfeit:
        return peer.account(wire::Credit::tag_bytes).spend(frame.as<wire::Transfer>().value);
    case wire::Type::stream:
        return on_stream(peer, frame.payload());
    case wire::Type::put:
        return on_put(peer, frame.as<wire::Access>(), frame.data, frame.length);
    case wire::Type::put_offer:
        on_put_offer(peer, frame.as<wire::Rma>());
        return catch_up(peer);
    case wire::Type::notify:
        return on_notify(peer, frame.as<wire::Rma>());
    case wire::Type::get:
        return on_get(peer, frame.as<wire::Rma>());
    case wire::Type::atomic:
        return on_atomic(peer, frame.as<wire::Rma>());
    case wire::Type::commit:
        return on_commit(peer, frame.as<wire::Rma>());
    case wire::Type::flush:
        return on_flush(peer, frame.as<wire::Rma>());
    default:
        raise(WEFT_ERR_PROTOCOL, "it sent a frame of unknown type {}", static_cast<unsigned>(type));
    }
}

void dispatch(Link &link, const Frame &frame) noexcept;

/// Joins a frame that was replayed over a link too small for it.
void on_piece(Link &link, const Frame &frame) {
    const auto lead = frame.as<wire::Lead>();
    if (link.pieces.size() + frame.length > wire::max_payload + WEFT_FRAME_MAX_HEADER) {
        raise(WEFT_ERR_PROTOCOL, "it sent a frame that is longer than any may be");
    }
    link.pieces.insert(link.pieces.end(), frame.data, frame.data + frame.length);
    if ((lead.flags & wire::flag::last) == 0) {
        return;
    }
    const std::vector<std::byte> whole = std::exchange(link.pieces, {});
    Reader reader(whole);
    const Bytes header = reader.take(round_up(lead.number, 8));
    if (!wire::is_ordered(wire::decode<wire::Lead>(header).type)) {
        raise(WEFT_ERR_PROTOCOL, "it sent a frame in pieces that is not part of its stream");
    }
    dispatch(link, {header, whole.data() + header.size(), reader.rest().size()});
}

void dispatch(Link &link, const Frame &frame) noexcept {
    if (!link.established()) {
        hub_of(link).on_handshake(link, frame.header, frame.payload());
        return;
    }
    auto &peer = static_cast<Peer &>(*link.endpoint);
    peer.guarded([&] {
        const wire::Type type = frame.as<wire::Lead>().type;
        if (wire::is_ordered(type) && link.feeds != nullptr) {
            peer.stream().count_frame();
            on_ordered(peer, link, type, frame);
        } else if (type == wire::Type::stripe) {
            on_stripe(peer, link, frame);
        } else if (type == wire::Type::piece) {
            on_piece(link, frame);
        } else if (!wire::is_ordered(type) || !peer.stream().skip_frame(link)) {
            peer.on_control(link, type, frame.header, frame.payload());
        }
    });
}

/// After each frame, so that a callback can post the receive for the next.
[[gnu::always_inline]] inline void tell_application(Engine &engine) {
    if (!engine.notices.empty()) [[unlikely]] {
        engine.deliver_notices();
    }
}

// The three ways of a frame. They have one signature so that each can jump to the next.

[[gnu::noinline]] void on_any_frame(Link &link, const void *header, std::size_t header_length,
                                    const void *payload, std::size_t length) noexcept {
    Hub &hub = hub_of(link);
    const bool held_none = hub.held_messages == 0;
    dispatch(link,
             {bytes_at(header, header_length), static_cast<const std::byte *>(payload), length});
    if (held_none && hub.held_messages != 0) {
        link.note_sated();
    }
    tell_application(hub.engine());
}

[[gnu::noinline]] void on_am_frame(Link &link, const void *header, std::size_t /*header_length*/,
                                   const void *payload, std::size_t length) noexcept {
    auto &peer = static_cast<Peer &>(*link.feeds);
    Engine &engine = peer.engine();
    const auto lead = Reader(bytes_at(header, sizeof(wire::Lead))).read<wire::Lead>();
    peer.stream().count_frame();
    peer.guarded([&]() __attribute__((always_inline)) {
        on_am(peer, lead, bytes_at(payload, length));
    });
    tell_application(engine);
}

[[gnu::noinline]] void on_tag_frame(Link &link, const void *header, std::size_t header_length,
                                    const void *payload, std::size_t length) noexcept {
    auto &peer = static_cast<Peer &>(*link.feeds);
    Hub &hub = peer.hub();
    Reader reader(bytes_at(header, header_length));
    const auto frame = reader.read<wire::Tag>();
    const bool immediate = (frame.lead.flags & wire::flag::immediate) != 0;
    const Envelope envelope{frame.tag, immediate ? reader.read<std::uint64_t>() : 0, immediate};
    if (!reader.ok() || !deliver_tagged_at_once(hub, peer, envelope, bytes_at(payload, length)))
        [[unlikely]] {
        return on_any_frame(link, header, header_length, payload, length);
    }
    tell_application(hub.engine());
    if (hub.tags.posted() == 0) {
        link.note_sated();
    }
}

void on_frame(weft_link_t *raw, const void *header, std::size_t header_length, const void *payload,
              std::size_t length) noexcept {
    Link &link = Link::of(raw);
    Hub &hub = hub_of(link);
    const auto type = *static_cast<const wire::Type *>(header);
    ++link.counters.frames_received;
    link.counters.bytes_received += header_length + length;
    hub.regions.leave();
    hub.engine().log.trace("frame of type {} with {} bytes from {}", static_cast<unsigned>(type),
                           length, raw->remote);
    if (link.feeds != nullptr && type == wire::Type::tag) [[likely]] {
        return on_tag_frame(link, header, header_length, payload, length);
    }
    if (link.feeds != nullptr && type == wire::Type::am) {
        return on_am_frame(link, header, header_length, payload, length);
    }
    return on_any_frame(link, header, header_length, payload, length);
}

void *on_place(weft_link_t *raw, const void *header, std::size_t header_length,
               std::size_t length) noexcept {
    const Link &link = Link::of(raw);
    if (!link.established()) {
        return nullptr;
    }
    auto &peer = static_cast<Peer &>(*link.endpoint);
    Reader reader(bytes_at(header, header_length));
    switch (Reader(reader).read<wire::Lead>().type) {
    case wire::Type::put:
        return link.feeds != nullptr ? place_put(peer, reader.read<wire::Access>(), length)
                                     : nullptr;
    case wire::Type::chunk:
        return link.feeds != nullptr ? place_chunk(peer, reader.read<wire::Chunk>(), length)
                                     : nullptr;
    case wire::Type::stripe: {
        const auto stripe = reader.read<wire::Stripe>();
        return peer.rails().is_due(link, stripe) ? place_chunk(peer, stripe.chunk, length)
                                                 : nullptr;
    }
    default:
        return nullptr;
    }
}

void on_writable(weft_link_t *raw) noexcept {
    Link &link = Link::of(raw);
    if (link.state != Link::State::down && link.flush_control() && link.established()) {
        link.endpoint->guarded([&link] { link.endpoint->on_link_drained(link); });
    }
}

void on_sent(weft_link_t *raw, std::size_t count) noexcept {
    Link::of(raw).note_sent(count);
    on_writable(raw);
}

void on_done(weft_link_t *raw, std::uint64_t value) noexcept {
    if (Link &link = Link::of(raw); link.established()) {
        link.endpoint->guarded([&] { link.endpoint->on_work_done(link, value); });
    }
}

} // namespace

void Hub::serve(Port &port) {
    port.size = sizeof(weft_host_t);
    port.log_level = port.board->engine().log.level();
    port.log = [](const weft_host_t *host, weft_log_level_t level, const char *line) noexcept {
        static_cast<const Port &>(*host).board->engine().log.print(level, "{}", line);
    };
    if (tracking_memory) {
        port.account = [](const weft_host_t *, const char *purpose, std::int64_t bytes) noexcept {
            record_usage(purpose, bytes);
        };
    }
    port.incoming = [](const weft_host_t *host, weft_link_t *raw) noexcept {
        auto &self = const_cast<Port &>(static_cast<const Port &>(*host));
        return self.board->on_incoming(self, *raw);
    };
    port.up = [](weft_link_t *raw) noexcept { hub_of(Link::of(raw)).on_up(Link::of(raw)); };
    port.down = [](weft_link_t *raw, weft_status_t status, const char *reason) noexcept {
        hub_of(Link::of(raw)).on_down(Link::of(raw), Failure(status, reason));
    };
    port.frame = on_frame;
    port.place = on_place;
    port.sent = on_sent;
    port.done = on_done;
    port.writable = on_writable;
}

} // namespace weft
