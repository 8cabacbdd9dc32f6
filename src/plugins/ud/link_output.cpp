// SPDX-License-Identifier: BSD-3-Clause
// The packets that a link sends, and the timers that make it send them or give up.
#include "plugins/ud/exchange.hpp"

namespace weft::ud {
namespace {

constexpr Duration longest_pause = std::chrono::milliseconds(250);
/// Silence counts only after this many questions, as this process may itself have been stopped.
constexpr unsigned min_questions = 4;
/// A close with nothing left to deliver is said this often.
constexpr unsigned max_farewells = 6;
/// A packet that was lost this often while probes got through will never arrive.
constexpr unsigned hopeless_resends = 8;

} // namespace

wire::Header Link::make_header(wire::Type type) {
    wire::Header header{.version = wire::version, .type = type, .link = wire::other_end(name_)};
    inbox_.tell(header);
    ack_at_ = never;
    // Every packet acknowledges, but only an ack tells of gaps or answers a probe.
    owes_ack_ = owes_ack_ && (inbox_.has_gaps() || owes_echo_);
    return header;
}

void Link::post(std::span<const Bytes> packets) {
    stats_.send_completions += route_->post(packets);
    stats_.work_requests += packets.size();
    ++stats_.doorbells;
}

void Link::transmit(std::span<Segment *const> segments, bool urgent) {
    wire::Header header = make_header(wire::Type::data);
    // Not an array of spans, which would be cleared for every frame.
    alignas(Bytes) std::byte memory[wire::max_fragments * sizeof(Bytes)];
    auto *packets = reinterpret_cast<Bytes *>(memory);
    for (std::size_t i = 0; i < segments.size(); ++i) {
        Segment &segment = *segments[i];
        header.flags = urgent && i + 1 == segments.size() ? wire::urgent : 0;
        header.header_length = segment.header_length;
        header.length = segment.length;
        header.sequence = segment.sequence;
        std::memcpy(segment.storage(), &header, sizeof header);
        std::construct_at(packets + i, segment.bytes);
    }
    post({packets, segments.size()});
}

void Link::transmit(const wire::Header &header, Bytes body) {
    std::array<std::byte, wire::min_mtu> bytes;
    std::memcpy(bytes.data(), &header, sizeof header);
    std::ranges::copy(body, bytes.begin() + sizeof header);
    const Bytes packet(bytes.data(), sizeof header + body.size());
    post({&packet, 1});
}

void Link::send_ack() {
    wire::Header header = make_header(wire::Type::ack);
    header.flags = owes_echo_ ? wire::echo : 0;
    header.sequence = owes_echo_ ? echo_ : 0;
    owes_echo_ = false;
    owes_ack_ = false;
    Inbox::Bitmap bitmap;
    transmit(header, inbox_.describe_early(bitmap));
}

void Link::send_question() {
    owes_question_ = false;
    if (state_ == State::dialing || state_ == State::answering) {
        wire::Header header =
            make_header(state_ == State::dialing ? wire::Type::connect : wire::Type::accept);
        header.sequence = outbox_.next();
        header.length = mtu_;
        transmit(header, route_->way_back ? Bytes(*route_->way_back) : Bytes());
        return;
    }
    const bool closing = state_ == State::closing;
    wire::Header header = make_header(closing ? wire::Type::close : wire::Type::probe);
    header.sequence = outbox_.stamp_probe(exchange_.now());
    const wire::Sequence end = outbox_.next();
    transmit(header, bytes_at(&end, closing ? sizeof end : 0));
}

void Link::resend() {
    Outbox::Burst burst;
    const std::size_t most = std::min<std::size_t>(burst.size(), route_->room());
    const unsigned count = outbox_.pick_lost({burst.data(), most});
    stats_.retransmissions += count;
    transmit({burst.data(), count}, true);
}

void Link::flush() noexcept {
    while (route_ && (outbox_.may_resend() || owes_ack_ || owes_question_)) {
        if (route_->room() == 0) {
            exchange_.starve(*this);
            return;
        }
        if (outbox_.may_resend()) {
            resend();
        } else if (owes_ack_) {
            send_ack();
        } else {
            send_question();
        }
    }
    offer_room();
}

void Link::owe_ack() {
    owes_ack_ = true;
    ack_at_ = never;
    exchange_.attend(*this);
}

void Link::watch(std::uint64_t timeout_ns) noexcept {
    constexpr std::uint64_t shortest = 16 * ack_delay.count();
    constexpr std::uint64_t longest = INT64_MAX / 16;
    if (timeout_.count() == 0) {
        heard_at_ = waits_since_ = exchange_.now();
    }
    timeout_ = Duration(timeout_ns <= longest ? std::max(timeout_ns, shortest) : 0);
    set_alarm();
}

void Link::start_timers() {
    waits_since_ = exchange_.now();
    tries_ = 0;
    ask_at_ = waits_since_ + pause();
    exchange_.wake_by(*this, ask_at_);
}

Duration Link::pause() const {
    const Duration most = is_watched() ? std::min(timeout_ / 16, longest_pause) : longest_pause;
    return std::min(outbox_.patience() * (1 << std::min<unsigned>(tries_, 8)), most);
}

void Link::ask(Time now) {
    owes_question_ = true;
    exchange_.attend(*this);
    asked_at_ = now;
    const bool waits = state_ != State::open || !outbox_.empty() || wanted_ != 0;
    ask_at_ = waits ? now + pause() : never;
    tries_ += tries_ < UINT8_MAX ? 1 : 0;
    unanswered_ += unanswered_ < UINT8_MAX ? 1 : 0;
}

/// A quiet link is first probed after a quarter of the time-out, and then ten times in all.
Time Link::keepalive_at() const {
    return is_watched() ? std::max(heard_at_ + timeout_ / 4, asked_at_ + timeout_ / 16) : never;
}

Time Link::give_up_at() const {
    if (state_ == State::dialing || state_ == State::answering) {
        return waits_since_ + exchange_.tuning().answer_timeout;
    }
    return state_ == State::closing ? waits_since_ + exchange_.tuning().linger : never;
}

/// Ends the link if it has waited long enough. The last eighth of a time-out is for late timers.
bool Link::expire(Time now) {
    const Duration silence = timeout_ / 8 * 7;
    if (state_ == State::closing) {
        if (now >= give_up_at() || (outbox_.empty() && tries_ >= max_farewells && now >= ask_at_)) {
            fail(WEFT_ERR_CLOSED, "");
        }
    } else if (now >= give_up_at() && unanswered_ >= min_questions) {
        fail(WEFT_ERR_UNREACHABLE, "no answer within WEFT_UD_ANSWER_TIMEOUT; check that the peer "
                                   "is running, and the network between");
    } else if (is_watched() && now - heard_at_ >= silence && unanswered_ >= min_questions) {
        fail(WEFT_ERR_TIMED_OUT, "the peer stopped answering: its process has died or is "
                                 "stopped, or the network is cut (see WEFT_KEEPALIVE_TIMEOUT)");
    } else if (is_watched() && now - waits_since_ >= silence &&
               outbox_.resends() >= hopeless_resends) {
        fail(WEFT_ERR_TIMED_OUT, "the peer answers probes, but data does not reach it; check that "
                                 "every switch between carries the ports' MTU");
    }
    return !route_;
}

void Link::on_alarm() noexcept {
    const Time now = exchange_.now();
    if (!route_ || expire(now)) {
        return;
    }
    if (now >= std::min(ask_at_, keepalive_at())) {
        ask(now);
    }
    if (now >= ack_at_) {
        owe_ack();
    }
    set_alarm();
}

/// An alarm is only ever moved forward, so one that rings may find nothing to do.
void Link::set_alarm() {
    const Time now = exchange_.now();
    Time next = std::min({ask_at_, ack_at_, keepalive_at()});
    // These two may have passed, and then wait for the next question.
    for (const Time end : {give_up_at(), is_watched() ? heard_at_ + timeout_ / 8 * 7 : never}) {
        next = end > now ? std::min(next, end) : next;
    }
    exchange_.wake_by(*this, next);
}

} // namespace weft::ud
