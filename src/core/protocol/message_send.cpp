// SPDX-License-Identifier: BSD-3-Clause
// The sender's side of a tagged or active message, by whichever protocol suits its size.
#include "core/protocol/message_send.hpp"

#include "core/protocol/device_rendezvous.hpp"

namespace weft {
namespace {

/// Keeps a device from seeing a later store before an earlier one. On arm64 an atomic
/// read-modify-write alone does not.
void order_stores_for_devices() {
#ifdef __aarch64__
    asm volatile("dmb oshst" : : : "memory");
#else
    std::atomic_thread_fence(std::memory_order_release);
#endif
}

enum class Protocol : std::uint8_t {
    undecided,
    one_frame,  ///< Done when that has left.
    enclosed,   ///< An offer with the payload in it; done when the receiver replies.
    pushed,     ///< An offer, and chunks unasked; done when they have left, or as stripes arrived.
    rendezvous, ///< An offer; the receiver pulls or reads the payload, and replies.
};

class MessageSend final : public Operation {
public:
    /// `header` is the padded user header of an active message, which `lead` describes.
    MessageSend(Peer &peer, wire::Lead lead, const Envelope &envelope, std::string &&header,
                Buffer &&buffer, std::uint64_t flags) noexcept
        : Operation(peer, lead.type == wire::Type::am ? Lane::am : Lane::tag), lead_(lead),
          envelope_(envelope), header_(std::move(header)), buffer_(std::move(buffer)),
          flags_(flags) {
        outcome().length = buffer_.length();
        outcome().tag = envelope.tag;
    }

    void cancel() noexcept override;
    void abandon(const Failure &why) noexcept override;
    void on_reply(weft_status_t status, std::uint64_t value) override;
    void on_pull(std::uint64_t length) override;

private:
    [[nodiscard]] bool active() const { return lane_ == Lane::am; }
    [[nodiscard]] bool has(std::uint64_t flag) const { return (flags_ & flag) != 0; }
    [[nodiscard]] bool awaits_reply() const {
        return protocol_ == Protocol::enclosed || protocol_ == Protocol::rendezvous ||
               (begun_ && striped_length_ != 0);
    }

    Step advance() override;
    void sent() override;
    Step send_range(std::uint64_t &offset, std::uint64_t end) override {
        return send_buffer(buffer_, 0, offset, end);
    }
    void on_work_ended(std::uint64_t value) noexcept override;
    void release_pins() noexcept override;
    Step begin();
    Protocol choose(const Link &link, bool &starved);
    bool emit_whole(const Pieces &payload);
    bool emit_offer(Protocol protocol, bool starved, Pieces &payload);
    template <class Header> bool emit_frame(const Header &header, const Pieces &payload);

    wire::Lead lead_;
    Envelope envelope_;
    std::string header_;
    Buffer buffer_;
    Pins pins_;
    std::uint64_t flags_;
    std::uint64_t offset_ = 0;
    std::uint64_t end_ = 0;        ///< Of the chunks that are to be sent.
    std::uint32_t exposed_on_ = 0; ///< The link through which the receiver may read the buffer.
    Protocol protocol_ = Protocol::undecided;
    bool cancel_told_ = false;
    bool readable_ = false; ///< The receiver's device may be reading the buffer.
};

Protocol MessageSend::choose(const Link &link, bool &starved) {
    const std::size_t length = buffer_.length();
    const bool one_frame =
        length <= endpoint_.frame_limit(link) && length <= link.max_payload() - header_.size();
    const wire::EagerLimits &limits = endpoint_.peer_eager_limits();
    const std::uint64_t ceiling = active() ? limits.am : limits.tag;
    if (has(WEFT_OP_RENDEZVOUS) || (has(WEFT_OP_SYNC) && !one_frame)) {
        return Protocol::rendezvous;
    }
    if (has(WEFT_OP_EAGER) && length > ceiling) {
        raise(WEFT_ERR_LIMIT,
              "peer {} takes at most {} bytes unasked, not {}; drop WEFT_OP_EAGER, or raise its {}",
              endpoint_.name(), ceiling, length,
              active() ? "WEFT_AM_BUFFER" : "WEFT_UNEXPECTED_BYTES");
    }
    if (!has(WEFT_OP_EAGER)) {
        if (length > std::min<std::uint64_t>(endpoint_.eager_limit(link), ceiling)) {
            return Protocol::rendezvous;
        }
        // Waiting for credit could be for ever: the receiver may want a later message first.
        starved = !active() && length > endpoint_.allowance(wire::Credit::tag_bytes).available();
        if (starved) {
            return Protocol::rendezvous;
        }
    }
    return has(WEFT_OP_SYNC) ? Protocol::enclosed
           : one_frame       ? Protocol::one_frame
                             : Protocol::pushed;
}

Step MessageSend::begin() {
    bool starved = false;
    const Protocol protocol = choose(*endpoint_.stream().link(), starved);
    const std::size_t length = buffer_.length();
    const auto kind = active() ? wire::Credit::am_bytes : wire::Credit::tag_bytes;
    const std::uint64_t cost = (active() ? wire::am_overhead + header_.size() : 0) +
                               (protocol == Protocol::rendezvous ? 0 : length);
    if ((!active() && !endpoint_.has_credit(wire::Credit::tag_messages, 1)) ||
        !endpoint_.has_credit(kind, cost)) {
        return Step::no_credit;
    }

    Pieces payload;
    payload.add(bytes_of(header_));
    if (protocol == Protocol::one_frame || protocol == Protocol::enclosed) {
        buffer_.gather(0, length, payload, engine());
    }
    if (!(protocol == Protocol::one_frame ? emit_whole(payload)
                                          : emit_offer(protocol, starved, payload))) {
        return Step::link_full;
    }

    endpoint_.allowance(kind).used += cost;
    endpoint_.allowance(wire::Credit::tag_messages).used += active() ? 0 : 1;
    count_send(peer(),
               protocol == Protocol::rendezvous ? &weft_counters_t::rendezvous_sends
               : protocol == Protocol::pushed   ? &weft_counters_t::eager_sends
                                                : &weft_counters_t::inline_sends,
               length);
    protocol_ = protocol;
    begun_ = true;
    end_ = protocol == Protocol::pushed ? length : 0;
    return end_ != 0 ? Step::again : Step::finished;
}

template <class Header> bool MessageSend::emit_frame(const Header &header, const Pieces &payload) {
    OrderedStream &stream = endpoint_.stream();
    const weft_link_t &link = stream.link()->raw();
    RegistrationCache &cache = peer().hub().cache;
    if (endpoint_.device_work().takes(*stream.link(), WEFT_WORK_SEND) && header_.empty() &&
        buffer_.contiguous() != nullptr &&
        buffer_.length() >= std::max<std::size_t>(link.zero_copy_minimum, 1) &&
        Pins::come_cheaply(cache, buffer_, *link.domain, 0)) {
        if (const weft_registration_t *registration = pins_.find(cache, buffer_, *link.domain, 0)) {
            return stream.emit_lent(bytes_at(&header, sizeof header), payload, *registration,
                                    *this);
        }
    }
    return stream.emit(header, payload);
}

bool MessageSend::emit_whole(const Pieces &payload) {
    if (active()) {
        return emit_frame(lead_, payload);
    }
    const wire::Tag header{lead_, envelope_.tag};
    return envelope_.has_immediate
               ? emit_frame(wire::TagImmediate{header, envelope_.immediate}, payload)
               : emit_frame(header, payload);
}

bool MessageSend::emit_offer(Protocol protocol, bool starved, Pieces &payload) {
    const Link &link = *endpoint_.stream().link();
    wire::Offer offer{lead_, envelope_.tag, envelope_.immediate, buffer_.length(), id()};
    offer.lead.type = wire::Type::offer;
    offer.lead.flags |= (active() ? wire::flag::active : 0) | (starved ? wire::flag::starved : 0) |
                        (protocol == Protocol::enclosed ? wire::flag::enclosed : 0) |
                        (protocol == Protocol::pushed ? wire::flag::pushed : 0);
    plan_chunks(protocol == Protocol::pushed ? buffer_.length() : 0, true);
    if (protocol != Protocol::pushed || striped_length_ != 0) {
        offer.lead.flags |= wire::flag::replied;
    }
    if (protocol == Protocol::rendezvous && link.reads() && !link.revoked()) {
        offer.address = reinterpret_cast<std::uintptr_t>(buffer_.contiguous());
    }
    exposed_on_ = offer.address != 0 ? link.serial() : 0;
    const Writer source =
        protocol == Protocol::rendezvous ? expose(peer(), buffer_, pins_) : Writer();
    offer.lead.flags |= source.bytes().empty() ? 0 : wire::flag::exposed;
    payload.add(source.bytes());
    if (!endpoint_.stream().emit(offer, payload)) {
        return false;
    }
    readable_ = !source.bytes().empty();
    return true;
}

Step MessageSend::advance() {
    return begun_ ? send_range(offset_, end_) : begin();
}

void MessageSend::sent() {
    if (!awaits_reply() && !work_out()) {
        endpoint_.queue().await_departure(*this);
    }
}

void MessageSend::on_work_ended(std::uint64_t /*value*/) noexcept {
    if (work_lost()) {
        lane_ = Lane::none; // Its copy is replayed, and it only has to see that leave.
        endpoint_.queue().resume(*this);
    } else {
        conclude({});
    }
}

void MessageSend::release_pins() noexcept {
    if (readable_) {
        peer().hub().guard.change();
        order_stores_for_devices(); // The application may now write to the buffer.
    }
    pins_.clear();
}

void MessageSend::on_pull(std::uint64_t length) {
    if (protocol_ != Protocol::rendezvous || end_ != 0 || length == 0 ||
        length > buffer_.length()) {
        unexpected("a pull");
    }
    readable_ = false;
    end_ = length;
    plan_chunks(length, false);
    endpoint_.queue().add_bulk(*this);
}

void MessageSend::on_reply(weft_status_t status, std::uint64_t /*value*/) {
    if (!awaits_reply()) {
        unexpected("a reply");
    }
    readable_ = false;
    if (status == WEFT_OK || (status == WEFT_ERR_CANCELED && cancel_told_ && end_ == 0)) {
        conclude(Failure::plain(status));
    } else if (status == WEFT_ERR_CLOSED) {
        conclude(
            Failure::of(status, "peer {} closed without receiving the message", endpoint_.name()));
    } else {
        // The receive matched and then gave up. That is the receiver's affair, as truncation is.
        conclude({});
    }
}

void MessageSend::cancel() noexcept {
    if (!begun_) {
        conclude(cancelled());
    } else if (awaits_reply() && end_ == 0 && !std::exchange(cancel_told_, true)) {
        endpoint_.guarded([this] { endpoint_.queue().reply({{wire::Type::cancel}, id()}); });
    }
}

void MessageSend::abandon(const Failure &why) noexcept {
    if (!awaits_reply() && offset_ == end_) {
        conclude(why);
        return;
    }
    if (Link *link = peer().find_link(exposed_on_)) {
        link->revoke();
    }
    withdraw(0, why);
}

[[gnu::always_inline]] inline weft_status_t post(Peer &peer, wire::Lead lead,
                                                 const Envelope &envelope, std::string &&header,
                                                 Buffer &&buffer, const weft_op_t &op) {
    if ((op.flags & WEFT_OP_EAGER) != 0 && (op.flags & WEFT_OP_RENDEZVOUS) != 0) {
        raise(WEFT_ERR_INVALID, "WEFT_OP_EAGER and WEFT_OP_RENDEZVOUS exclude each other");
    }
    peer.check_open();
    return Request::post<MessageSend>(
        peer.engine(), op, [&op](MessageSend &send) { send.start(op, false); }, peer, lead,
        envelope, std::move(header), std::move(buffer), op.flags);
}

} // namespace

weft_status_t send_tagged(Peer &peer, Buffer &&buffer, std::uint64_t tag, const weft_op_t &op) {
    const bool immediate = (op.flags & WEFT_OP_IMMEDIATE) != 0;
    return post(peer, {wire::Type::tag, immediate ? wire::flag::immediate : std::uint8_t{0}},
                {tag, immediate ? op.immediate : 0, immediate}, {}, std::move(buffer), op);
}

weft_status_t send_active(Peer &peer, unsigned id, Bytes header, Buffer &&buffer,
                          const weft_op_t &op) {
    std::string padded(round_up(header.size(), 8), '\0');
    copy_bytes(padded.data(), header.data(), header.size());
    const wire::Lead lead{wire::Type::am, 0, static_cast<std::uint16_t>(id),
                          static_cast<std::uint32_t>(header.size())};
    return post(peer, lead, {}, std::move(padded), std::move(buffer), op);
}

} // namespace weft
