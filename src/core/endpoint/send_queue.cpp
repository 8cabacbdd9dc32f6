// SPDX-License-Identifier: BSD-3-Clause
// Everything that an endpoint has yet to send, and the order in which it goes.
#include "core/endpoint/send_queue.hpp"

#include "core/endpoint/endpoint.hpp"

namespace weft {

Outbound::Outbound(Endpoint &endpoint, Lane lane) noexcept
    : Request(endpoint.engine()), endpoint_(endpoint), lane_(lane) {}

void Outbound::conclude(const Failure &why) noexcept {
    if (work_out()) {
        endpoint_.device_work().recall(*this);
    }
    release_pins();
    endpoint_.rails().forget(*this);
    endpoint_.queue().remove(*this);
    outcome().endpoint = endpoint_.handle();
    if (refused_) {
        refuse(why);
        return;
    }
    endpoint_.counters.errors += why && own_ ? 1 : 0;
    complete(why);
}

Step Outbound::send_range(std::uint64_t & /*offset*/, std::uint64_t /*end*/) {
    return Step::finished;
}

void Outbound::plan_chunks(std::uint64_t length, bool behind_stream) {
    striped_length_ = endpoint_.rails().stripes(length) ? length : 0;
    stripes_after_ = behind_stream ? endpoint_.stream().sent() + 1 : 0;
}

std::string Outbound::awaited() const {
    const Link *link = endpoint_.stream().link();
    if (link == nullptr) {
        return text("a connection to {}", endpoint_.name());
    }
    return text("{} ({}) to {}; the peer must make progress and post its receives",
                endpoint_.name(), link->describe(),
                queued_ ? "make room for it" : "take it or answer");
}

void Outbound::cancel() noexcept {
    if (!begun_) {
        conclude(cancelled());
    }
}

SendQueue::SendQueue(Endpoint &endpoint)
    : endpoint_(endpoint), pump_task_(Action::of<&SendQueue::pump>(this)) {}

void SendQueue::submit(Outbound &operation, bool may_wait) noexcept {
    const bool fits = queued_ < endpoint_.engine().config.send_queue_limit;
    if (fits) {
        enqueue(operation);
    }
    if (!fits || (!may_wait && operation.queued_ && !operation.begun_)) {
        operation.refused_ = true;
        operation.conclude(Failure::plain(WEFT_ERR_BUSY));
    }
}

void SendQueue::enqueue(Outbound &operation) noexcept {
    // What holds up the first in line holds up this one too, and will restart the queue.
    const bool held_up = !waiting_.empty();
    operation.own_ = operation.queued_ = true;
    ++own_;
    ++queued_;
    all_.push_back(operation);
    waiting_.push_back(operation);
    if (!held_up && !send_alone(operation)) {
        pump();
    }
}

bool SendQueue::is_clear() const {
    return !pumping_ && endpoint_.settled() && bulk_.empty() && endpoint_.stream().flowing();
}

bool SendQueue::send_alone(Outbound &operation) noexcept {
    const OrderedStream &stream = endpoint_.stream();
    if (!is_clear() || stream.anything_due() || ticket_epoch_ != stream.epoch()) {
        return false;
    }
    Step step = Step::link_full;
    pumping_ = true;
    endpoint_.guarded([&] { step = run(operation); });
    pumping_ = false;
    return step == Step::finished && queued_ == 0 && !stream.anything_due() && stream.flowing();
}

void SendQueue::dequeue(Outbound &operation) noexcept {
    List<Outbound>::remove(operation);
    queued_ -= std::exchange(operation.queued_, false) ? 1 : 0;
}

void SendQueue::remove(Outbound &operation) noexcept {
    own_ -= operation.own_ ? 1 : 0;
    dequeue(operation);
    List<Outbound, UnfinishedTag>::remove(operation);
    // Its end may be what a later operation, the fast path or a close was waiting for.
    if (!pumping_ && (queued_ != 0 || !endpoint_.settled())) {
        pump_later();
    }
}

void SendQueue::reply(const wire::Transfer &frame) {
    constexpr std::size_t backlog_limit = std::size_t{64} << 20;
    if (replies_.empty() && endpoint_.stream().flowing() && endpoint_.stream().emit(frame)) {
        endpoint_.send_due_counts();
        endpoint_.stream().hurry();
        return;
    }
    if (replies_.size() > backlog_limit) {
        raise(WEFT_ERR_PROTOCOL, "it keeps asking and reads none of the answers");
    }
    replies_.append(bytes_at(&frame, sizeof frame));
    endpoint_.send_due_counts(); // It may wait for an acknowledgement to make room for its copy.
    endpoint_.refresh_fast_path();
}

void SendQueue::add_bulk(Outbound &source) noexcept {
    const bool held_up = !bulk_.empty();
    all_.include(source);
    bulk_.push_back(source);
    if (!held_up) {
        pump();
    }
}

void SendQueue::resume(Outbound &operation) noexcept {
    if (!List<Outbound>::contains(operation)) {
        operation.queued_ = operation.own_;
        queued_ += operation.own_ ? 1 : 0;
        (operation.own_ ? waiting_ : bulk_).push_front(operation);
    }
    pump_later();
}

void SendQueue::await_departure(Outbound &operation) noexcept {
    const Link &link = *endpoint_.stream().link();
    if (link.has_left(link.ticket())) {
        operation.conclude({});
    } else {
        operation.ticket_ = link.ticket();
        departing_.push_back(operation);
    }
}

void SendQueue::note_departures() noexcept {
    const Link *link = endpoint_.stream().link();
    if (link == nullptr || ticket_epoch_ != endpoint_.stream().epoch()) {
        return;
    }
    while (!departing_.empty() && link->has_left(departing_.first()->ticket_)) {
        departing_.first()->conclude({});
    }
}

void SendQueue::pump_later() noexcept {
    if (!endpoint_.ended()) {
        endpoint_.engine().schedule(pump_task_);
    }
}

void SendQueue::pump() noexcept {
    if (pumping_) {
        pump_later();
        return;
    }
    pumping_ = true;
    endpoint_.guarded([this] {
        const bool answers = !replies_.empty() || !bulk_.empty();
        send_all();
        endpoint_.send_due_counts();
        if (answers) {
            endpoint_.stream().hurry();
        }
    });
    pumping_ = false;
    endpoint_.after_pump();
}

void SendQueue::send_all() {
    if (!endpoint_.send_due_counts() || !resume_stream() || !send_replies() ||
        !endpoint_.rails().resend()) {
        return;
    }
    for (List<Outbound> &lane : parked_) {
        if (!send_parked(lane)) {
            return;
        }
    }
    if (send_waiting()) {
        send_bulk();
    }
}

bool SendQueue::resume_stream() {
    OrderedStream &stream = endpoint_.stream();
    if (!stream.replay(endpoint_.counters.resent_bytes) || !stream.flowing()) {
        return false;
    }
    // Frames that had not left the old link have now been sent on the new one.
    if (std::exchange(ticket_epoch_, stream.epoch()) != stream.epoch()) {
        for (Outbound &operation : departing_) {
            operation.ticket_ = stream.link()->ticket();
        }
        note_departures();
    }
    return true;
}

bool SendQueue::send_replies() {
    for (; !replies_.empty(); replies_.consume(sizeof(wire::Transfer))) {
        if (!endpoint_.stream().emit(wire::decode<wire::Transfer>(replies_.front()))) {
            return false;
        }
    }
    return true;
}

Step SendQueue::run(Outbound &operation) {
    Step step = Step::finished;
    try {
        step = operation.advance();
        if (step == Step::no_credit && endpoint_.peer_closed()) {
            endpoint_.refusal().raise();
        }
    } catch (const Error &error) {
        // The operation cannot be done, which need not harm the endpoint.
        operation.abandon(Failure(error));
        return endpoint_.ended() ? Step::link_full : Step::finished;
    }
    if (step == Step::finished) {
        dequeue(operation);
        operation.sent();
    }
    return step;
}

bool SendQueue::send_parked(List<Outbound> &lane) {
    while (Outbound *operation = lane.first()) {
        const Step step = run(*operation);
        if (step == Step::link_full || step == Step::no_credit) {
            return step == Step::no_credit;
        }
    }
    return true;
}

bool SendQueue::send_waiting() {
    while (Outbound *operation = waiting_.first()) {
        const auto lane = static_cast<std::size_t>(operation->lane_);
        const bool behind = operation->lane_ != Lane::none && !parked_[lane].empty();
        const Step step = behind ? Step::no_credit : run(*operation);
        if (step == Step::no_credit) {
            parked_[lane].push_back(*waiting_.pop_front());
        } else if (step == Step::link_full || step == Step::blocked) {
            return step == Step::blocked;
        }
    }
    return true;
}

void SendQueue::send_bulk() {
    Step step = Step::finished;
    while (step == Step::finished && !bulk_.empty()) {
        step = run(*bulk_.first());
    }
    if (step == Step::again) {
        bulk_.push_back(*bulk_.pop_front());
        pump_later();
    }
}

void SendQueue::fail_all(const Failure &why) noexcept {
    while (Outbound *operation = all_.first()) {
        operation->conclude(why);
    }
    replies_ = {};
    pump_task_.unlink();
}

} // namespace weft
