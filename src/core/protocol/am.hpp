// SPDX-License-Identifier: BSD-3-Clause
// Active messages: the short send that needs no request, and the way to the handler.
#pragma once

#include "core/protocol/hub.hpp"
#include "core/protocol/message_send.hpp"

namespace weft {

class AmParcel;

/// What a handler is shown.
struct ActiveMessage : weft_am_t {
    static const ActiveMessage &of(const weft_am_t &am) {
        return static_cast<const ActiveMessage &>(am);
    }
    [[nodiscard]] Peer &sender() const { return Peer::of(*reply); }

    AmParcel *parcel = nullptr; ///< Null while the message lies in the link's own memory.
};

/// The most pieces of a message that go straight to the link, beside the header and its padding.
constexpr std::size_t max_pieces_at_once = WEFT_FRAME_MAX_IOV - 2;

/// Sends a message of `length` bytes straight to the link. Returns false, having done nothing, if
/// it cannot.
[[gnu::always_inline]] inline bool send_active_at_once(Peer &peer, unsigned id, Bytes header,
                                                       std::span<const iovec> message,
                                                       std::size_t length) {
    static constexpr std::array<std::byte, 8> zeros{};
    Allowance &credit = peer.allowance(wire::Credit::am_bytes);
    const std::size_t padded = round_up(header.size(), 8);
    const std::size_t cost = wire::am_overhead + padded + length;
    if (length >= peer.fast_bound() || padded >= peer.fast_bound() - length ||
        cost > credit.available()) [[unlikely]] {
        return false;
    }
    Pieces payload;
    if (!header.empty()) {
        payload.add(header);
        payload.add(zeros.data(), padded - header.size());
    }
    for (const iovec &piece : message) {
        payload.add(piece.iov_base, piece.iov_len);
    }
    const wire::Lead lead{wire::Type::am, 0, static_cast<std::uint16_t>(id),
                          static_cast<std::uint32_t>(header.size())};
    if (!peer.stream().emit_uncopied(bytes_at(&lead, sizeof lead), payload.items(),
                                     payload.length())) [[unlikely]] {
        return false;
    }
    credit.used += cost;
    count_send(peer, &weft_counters_t::inline_sends, length);
    return true;
}

/// Splits a payload into the user header and what follows it.
[[gnu::always_inline]] inline std::pair<Bytes, Bytes> split_am_payload(wire::Lead lead,
                                                                       Bytes payload) {
    Reader reader(payload);
    const Bytes padded = reader.take(round_up(lead.number, 8));
    if (!reader.ok() || lead.number > WEFT_MAX_AM_HEADER) [[unlikely]] {
        raise(WEFT_ERR_PROTOCOL, "it sent an active message with a header of {} bytes in {}",
              lead.number, payload.size());
    }
    return {padded.first(lead.number), reader.rest()};
}

void hold_active(const ActiveMessage &message);

[[gnu::always_inline]] inline void on_am(Peer &peer, wire::Lead lead, Bytes payload) {
    const auto [header, data] = split_am_payload(lead, payload);
    peer.account(wire::Credit::am_bytes).spend(wire::am_overhead + payload.size());
    peer.count_arrival(data.size());
    const ActiveMessage message{
        {lead.id, header.data(), header.size(), data.data(), data.size(), &peer}};
    const AmHandler handler = peer.hub().am_handler(lead.id);
    if (handler.function != nullptr && peer.engine().can_call_now() && peer.am_backlog.empty() &&
        !peer.engine().destroyed) [[likely]] {
        handler.function(handler.user_data, &message);
    } else {
        hold_active(message);
    }
}

void on_am_offer(Peer &peer, const Link &link, const wire::Offer &offer, Bytes payload);

void set_am_handler(Hub &hub, unsigned id, AmHandler handler);
/// Bounds what endpoints that have ended leave behind without a handler.
void trim_orphans(Hub &hub) noexcept;
const ActiveMessage &keep_active(const ActiveMessage &message);
void release_active(const ActiveMessage &kept) noexcept;
weft_status_t receive_active(const ActiveMessage &message, Buffer &&buffer, const weft_op_t &op);

} // namespace weft
