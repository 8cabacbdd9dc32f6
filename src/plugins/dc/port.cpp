// SPDX-License-Identifier: BSD-3-Clause
// A port's progress: completions, packets, timers and the devices' events.
#include "plugins/dc/port.hpp"

#include <thread>

namespace weft::dc {
namespace {

/// An initiator that has had no answer for this long, while links wait, counts as stalled.
constexpr std::chrono::milliseconds stall_time{5};
constexpr std::chrono::seconds linger_time{1};

/// Moves an alarm forward, unless it is due by then anyway.
void advance_alarm(Alarm &alarm, Clock::time_point &set_for, Clock::duration time) {
    using std::chrono::milliseconds;
    const milliseconds delay = std::max(std::chrono::ceil<milliseconds>(time), milliseconds(1));
    if (const Clock::time_point when = Clock::now() + delay; when < set_for) {
        set_for = when;
        alarm.set(delay);
    }
}

} // namespace

unsigned Port::poll(unsigned flags) noexcept {
    const bool thorough = std::exchange(armed_, false) || (flags & WEFT_POLL_THOROUGH) != 0;
    unsigned done = 0;
    for (const auto &adapter : adapters_) {
        if (adapter) {
            done += receive(*adapter) + adapter->pool.reap();
        }
    }
    if (thorough) {
        done += attend();
    }
    return done + settle();
}

unsigned Port::receive(Adapter &adapter) {
    return adapter.target.receive([&](Bytes packet) {
        Reader reader(packet);
        const auto header = reader.read<Header>();
        const std::uint32_t index = header.link;
        Link *link = index < links_.size() ? links_[index].get() : nullptr;
        if (!reader.ok()) [[unlikely]] {
            return;
        }
        if (link != nullptr && link->id() == header.link && link->adapter() == &adapter)
            [[likely]] {
            link->receive(header, reader.rest());
        } else if (header.type == Type::connect || header.type == Type::accept) {
            take_greeting(adapter, header, reader.rest());
        }
    });
}

/// Takes at least every packet that had arrived when it was called.
unsigned Port::receive_all(Adapter &adapter) {
    unsigned total = 0;
    for (unsigned count = 1; count != 0 && total < adapter.target.buffers(); total += count) {
        count = receive(adapter);
    }
    return total;
}

/// Visits each due link once. Those that become due again wait for the next call.
unsigned Port::settle() {
    unsigned done = 0;
    const bool was_behind = std::exchange(behind_, false);
    for (const auto &adapter : adapters_) {
        if (adapter) {
            done += was_behind ? receive_all(*adapter) : 0;
            done += adapter->pool.serve();
        }
    }
    for (std::size_t left = due_.count(); left != 0; --left, ++done) {
        Link &link = *due_.pop_front();
        link.settle();
        if (link.spent() && !due_.contains(link)) {
            remove_link(link);
        }
    }
    return done;
}

/// The part of a poll that takes system calls.
unsigned Port::attend() {
    unsigned done = poller_.dispatch();
    // A look for signs of life is no work, or an idle worker would never seem so. What it finds is.
    done -= std::exchange(checked_, false) ? 1 : 0;
    for (auto &adapter : adapters_) {
        if (adapter && std::exchange(adapter->has_events, false) && !survives_events(*adapter)) {
            receive_all(*adapter);
            for (const auto &link : links_) {
                if (link && link->adapter() == adapter.get()) {
                    link->lose_adapter();
                }
            }
            adapter.reset();
        }
    }
    return done;
}

bool Port::survives_events(Adapter &adapter) {
    using enum verbs::Event::Kind;
    bool survives = true;
    with_reason(nullptr, [&] {
        for (const verbs::Event &event : adapter.events.take()) {
            const bool ours =
                adapter.target.owns(event.object) || event.object == adapter.pool.cq();
            // A peer's bad key is reported as the target's error, but only its initiator fails.
            if (event.kind == device_gone ||
                (ours && (event.kind == srq_error || event.kind == cq_error ||
                          event.type == IBV_EVENT_QP_FATAL))) {
                survives = false;
                log_to(host_, WEFT_LOG_WARN, "dc gives a port up: " + event.text);
            } else if (event.kind == port_down && event.port == adapter.site.port.info.number) {
                for (const auto &link : links_) {
                    if (link && link->adapter() == &adapter) {
                        link->fail(WEFT_ERR_TIMED_OUT, "the port went down (see `rdma link`)");
                    }
                }
            }
        }
    });
    return survives && !adapter.site.port.device->gone();
}

// Only a completion that comes after the request is announced, so the queues are read once more.
weft_status_t Port::arm() noexcept {
    bool busy = false;
    for (const auto &adapter : adapters_) {
        if (adapter) {
            ibv_req_notify_cq(adapter->target.cq(), 0);
            ibv_req_notify_cq(adapter->pool.cq(), 0);
            busy |= adapter->pool.reap() != 0;
            adapter->pool.recall();
            busy |= adapter->target.peek() || adapter->pool.has_chores();
        }
    }
    armed_ = !busy && due_.empty();
    return armed_ ? WEFT_OK : WEFT_ERR_BUSY;
}

void Port::wake_within(Clock::duration time) {
    advance_alarm(short_alarm_, short_alarm_at_, time);
}

void Port::check_within(Clock::duration time) {
    advance_alarm(check_alarm_, check_alarm_at_, time);
}

void Port::rest(Link &link) {
    resting_.include(link);
    wake_within(link.rest_end() - Clock::now());
}

void Port::hurry() {
    const auto contended = [](const auto &adapter) { return adapter && adapter->pool.contended(); };
    if (!hurried_ && std::ranges::any_of(adapters_, contended)) {
        hurried_ = true;
        wake_within(stall_time);
    }
}

void Port::on_short_alarm() {
    const Clock::time_point now = Clock::now();
    short_alarm_at_ = Clock::time_point::max();
    if (std::exchange(hurried_, false) && now - stalls_sought_at_ >= stall_time) {
        stalls_sought_at_ = now;
        for (const auto &adapter : adapters_) {
            if (adapter) {
                adapter->pool.find_stalls();
            }
        }
    }
    hurry();
    Clock::time_point next = Clock::time_point::max();
    for (Link &link : resting_) {
        if (link.rest_end() <= now) {
            resting_.remove(link);
            make_due(link);
        } else {
            next = std::min(next, link.rest_end());
        }
    }
    if (next != Clock::time_point::max()) {
        wake_within(next - now);
    }
}

void Port::check_links() {
    checked_ = true;
    const Clock::time_point now = Clock::now();
    // The process may have been away since it last looked.
    for (const auto &adapter : adapters_) {
        if (adapter) {
            adapter->pool.reap();
        }
    }
    Clock::duration next = Clock::duration::max();
    for (const auto &link : links_) {
        next = link ? std::min(next, link->check(now)) : next;
    }
    check_alarm_at_ = Clock::time_point::max();
    if (next != Clock::duration::max()) {
        check_within(next);
    }
}

void Port::linger() noexcept {
    closing_ = true;
    const auto lingers = [](const auto &link) { return link && link->lingers(); };
    const Clock::time_point deadline = Clock::now() + linger_time;
    while (std::ranges::any_of(links_, lingers) && Clock::now() < deadline) {
        if (poll(WEFT_POLL_THOROUGH) == 0) {
            std::this_thread::sleep_for(std::chrono::microseconds(20));
        }
    }
}

} // namespace weft::dc
