// SPDX-License-Identifier: BSD-3-Clause
// A link's states, and what packets and the host do to them.
#include "plugins/ud/link.hpp"

#include "plugins/ud/exchange.hpp"

namespace weft::ud {

Link::Link(Exchange &exchange, wire::Name name, std::unique_ptr<Route> route,
           const wire::Header *connect)
    : weft_link_t{}, mtu_(static_cast<std::uint16_t>(route->mtu)),
      state_(connect != nullptr ? State::answering : State::dialing), known_(connect == nullptr),
      exchange_(exchange), route_(std::move(route)), name_(name),
      outbox_(static_cast<wire::Sequence>(exchange.draw())), waits_since_(exchange.now()),
      label_(route_->label()) {
    flags = WEFT_LINK_SENDS_AT_ONCE;
    max_payload = wire::max_payload(mtu_);
    eager_limit = wire::max_payload(wire::max_mtu);
    read_minimum = SIZE_MAX;
    device = label_->device.c_str();
    remote = label_->remote.c_str();
    bandwidth = label_->bandwidth;
    if (connect != nullptr) {
        meet(*connect);
    }
    exchange.add_alarm(*this);
    ask(exchange.now());
    set_alarm();
}

Link::~Link() {
    exchange_.remove_alarm(*this);
}

void Link::meet(const wire::Header &handshake) {
    mtu_ = std::min(mtu_, handshake.length);
    inbox_.start(handshake.sequence, wire::max_payload(mtu_));
}

void Link::open() {
    state_ = State::open;
    opened_ = true;
    owes_question_ = false;
    tries_ = 0;
    ask_at_ = never;
    route_->way_back.reset();
    exchange_.report(*this);
}

void Link::receive(const wire::Packet &packet, Lifetime lifetime) noexcept {
    const wire::Header &header = packet.header;
    ++stats_.receive_completions;
    switch (header.type) {
    case wire::Type::connect:
        if (state_ == State::answering) {
            owes_question_ = true;
            exchange_.attend(*this);
        }
        return;
    case wire::Type::accept:
        if (state_ == State::dialing && header.ack == outbox_.next()) {
            meet(header);
            inbox_.widen(exchange_.tuning().window);
            open();
            on_acknowledgement(packet);
        }
        if (state_ != State::dialing) {
            owe_ack();
        }
        return;
    case wire::Type::reset:
        if (state_ == State::dialing) {
            end(WEFT_ERR_UNREACHABLE, "the peer refused the link: its worker is closing, or has "
                                      "no way back here (see its log)");
        } else {
            end(WEFT_ERR_PEER_LOST, "the peer reset the link: it gave it up, or has restarted");
        }
        return;
    default:
        if (state_ == State::answering && header.ack == outbox_.next()) {
            open();
        }
        if (state_ == State::open || state_ == State::closing) {
            on_traffic(packet, lifetime);
        }
    }
}

void Link::on_traffic(const wire::Packet &packet, Lifetime lifetime) {
    const wire::Header &header = packet.header;
    if (wire::before(outbox_.next(), header.ack)) [[unlikely]] {
        fail(WEFT_ERR_PROTOCOL, "the peer acknowledged packets that were never sent");
        return;
    }
    on_acknowledgement(packet);
    if (header.type == wire::Type::data && state_ == State::open) {
        on_data(packet, lifetime);
    } else if (header.type == wire::Type::probe || header.type == wire::Type::close) {
        echo_ = header.sequence;
        owes_echo_ = true;
        if (header.type == wire::Type::close) {
            peer_end_ = packet.end;
            peer_closed_ = true;
        }
        owe_ack();
    }
    if (peer_closed_) [[unlikely]] {
        on_end();
    }
}

void Link::on_acknowledgement(const wire::Packet &packet) {
    const Time now = exchange_.now();
    heard_at_ = now;
    unanswered_ = 0;
    if (outbox_.acknowledge(packet, now)) {
        waits_since_ = state_ == State::open ? now : waits_since_;
        tries_ = 0;
        const bool waits = !outbox_.empty() || wanted_ != 0 || state_ == State::closing;
        ask_at_ = waits ? now + pause() : never;
        exchange_.wake_by(*this, ask_at_);
    }
    if (outbox_.may_resend()) {
        exchange_.attend(*this);
    }
    offer_room();
}

void Link::on_data(const wire::Packet &packet, Lifetime lifetime) {
    const Inbox::Verdict verdict = inbox_.add(exchange_.pool(), packet, lifetime);
    if (inbox_.has_ready()) {
        exchange_.report(*this);
    }
    if (verdict == Inbox::Verdict::malformed) [[unlikely]] {
        fail(WEFT_ERR_PROTOCOL, "the peer sent fragments that do not make a frame");
    } else if (verdict == Inbox::Verdict::out_of_order ||
               (packet.header.flags & wire::urgent) != 0 ||
               inbox_.untold_arrivals() >= ack_interval) {
        owe_ack();
    } else if (ack_at_ == never) {
        ack_at_ = exchange_.now() + ack_delay;
        exchange_.wake_by(*this, ack_at_);
    }
}

/// The peer has closed. The reset tells it that nothing more is wanted.
void Link::on_end() {
    if (state_ == State::closing || !wire::before(inbox_.next(), peer_end_)) {
        fail(WEFT_ERR_PEER_LOST, "the peer closed the link");
    }
}

void Link::fail(weft_status_t status, const char *reason) noexcept {
    if (route_ && route_->room() != 0) {
        transmit(make_header(wire::Type::reset));
    }
    end(status, reason);
}

void Link::end(weft_status_t status, const char *reason) {
    if (!route_) {
        return;
    }
    route_.reset();
    outbox_.clear();
    inbox_.drop_early();
    Hook<Starved>::unlink();
    if (state_ == State::answering || state_ == State::closing) {
        state_ = State::gone;
        exchange_.attend(*this);
    } else {
        status_ = state_ == State::dialing ? WEFT_ERR_UNREACHABLE : status;
        reason_ = reason;
        state_ = State::down;
        exchange_.report(*this);
    }
}

void Link::retire() noexcept {
    inbox_.take_ready();
    inbox_.drop_early();
    wanted_ = 0;
    if (state_ == State::open && !peer_closed_) {
        state_ = State::closing;
        tries_ = 0;
        waits_since_ = exchange_.now();
        ask(exchange_.now());
        set_alarm();
    } else if (state_ != State::closing) {
        fail(WEFT_ERR_CLOSED, "");
        state_ = State::gone;
        exchange_.attend(*this);
    }
    Hook<Newsworthy>::unlink();
}

weft_status_t Link::send(Bytes header, Pieces payload) noexcept {
    const std::size_t length = total_length(payload);
    const std::size_t total = header.size() + length;
    const std::size_t capacity = wire::capacity(mtu_);
    const auto count = static_cast<unsigned>(total <= capacity ? 1 : (total - 1) / capacity + 1);
    const bool was_idle = outbox_.empty();
    Outbox::Burst burst;
    if (state_ != State::open || !outbox_.admits(count) || route_->room() < count) [[unlikely]] {
        return refuse(count);
    }
    if (!outbox_.add(exchange_.pool(), header, payload, length, mtu_, {burst.data(), count}))
        [[unlikely]] {
        fail(WEFT_ERR_NO_MEMORY, "there is no memory to keep a packet");
        return WEFT_ERR_BUSY;
    }
    transmit({burst.data(), count}, outbox_.is_pinched());
    // Behind the doorbell, and in a stream only once for each round trip.
    if (was_idle || !outbox_.is_timing()) {
        outbox_.time_latest(exchange_.read_clock());
    }
    if (was_idle) {
        start_timers();
    }
    return WEFT_OK;
}

weft_status_t Link::refuse(unsigned count) {
    refused_ = true;
    static_assert(wire::max_fragments <= UINT8_MAX);
    wanted_ = static_cast<std::uint8_t>(count);
    if (state_ == State::open) {
        if (ask_at_ == never) { // The ack that opens the window may be lost.
            exchange_.read_clock();
            start_timers();
        }
        if (route_->room() < count) {
            exchange_.starve(*this);
        }
    }
    return WEFT_ERR_BUSY;
}

void Link::offer_room() {
    if (wanted_ == 0 || state_ != State::open || !outbox_.admits(wanted_)) {
        return;
    }
    if (route_->room() < wanted_) {
        exchange_.starve(*this);
        return;
    }
    wanted_ = 0;
    writable_ = true;
    ask_at_ = outbox_.empty() ? never : ask_at_;
    exchange_.report(*this);
}

void Link::query(weft_link_stats_t &stats) const noexcept {
    const weft_link_stats_t own{.size = stats.size,
                                .queue_pair = label_->queue_pair,
                                .work_requests = stats_.work_requests,
                                .doorbells = stats_.doorbells,
                                .send_completions = stats_.send_completions,
                                .receive_completions = stats_.receive_completions,
                                .retransmissions = stats_.retransmissions,
                                .bytes_in_transit = 0};
    std::memcpy(&stats, &own, std::min(stats.size, sizeof own));
}

News Link::take_news() noexcept {
    if (opened_) {
        known_ = true;
        max_payload = wire::max_payload(mtu_);
        inbox_.widen(exchange_.tuning().window);
    }
    return {std::exchange(opened_, false),
            inbox_.take_ready(),
            inbox_.next(),
            std::exchange(writable_, false),
            std::exchange(status_, WEFT_OK),
            reason_};
}

weft_status_t Link::tell(const News &news) noexcept {
    const weft_host_t &host = exchange_.host();
    if (news.opened && name_ % 2 == 0) {
        host.up(this);
    } else if (news.opened && host.incoming(&host, this) != WEFT_OK) {
        return WEFT_ERR_REJECTED;
    }
    for (const Segment *each = news.fragments.first(); each != nullptr; each = each->next) {
        if (!assembler_.add(host, exchange_.spare_frame(), this, *each)) [[unlikely]] {
            host.down(this, WEFT_ERR_NO_MEMORY, "there is no memory to put a frame together");
            return WEFT_ERR_NO_MEMORY;
        }
    }
    if (news.down != WEFT_OK) {
        host.down(this, news.down, news.reason);
    } else if (news.writable && std::exchange(refused_, false)) {
        host.writable(this);
    }
    return WEFT_OK;
}

void Link::finish(const News &news, weft_status_t told) noexcept {
    inbox_.consume(news.end);
    if (told == WEFT_ERR_REJECTED) [[unlikely]] {
        retire();
    } else if (told != WEFT_OK) [[unlikely]] {
        fail(told, "");
        take_news(); // The host has heard that it is down.
        Hook<Newsworthy>::unlink();
    } else if (state_ == State::open && inbox_.untold_window() >= ack_interval) {
        owe_ack();
    }
}

} // namespace weft::ud
