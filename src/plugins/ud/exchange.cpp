// SPDX-License-Identifier: BSD-3-Clause
// Finds each packet's link, makes and destroys links, and runs their timers.
#include "plugins/ud/exchange.hpp"

namespace weft::ud {
namespace {

/// Further dials are ignored until the host has polled.
constexpr std::size_t max_strangers = 1 << 16;

// A reset for an unknown link costs system calls, so there are only so many in each period.
constexpr unsigned max_resets = 16;
constexpr Duration reset_period = std::chrono::milliseconds(2);

} // namespace

std::uint64_t Exchange::draw() noexcept {
    std::uint64_t value = random_ += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

Link &Exchange::add(wire::Name name, std::unique_ptr<Route> route, const wire::Header *connect) {
    return links_.try_emplace(name, *this, name, std::move(route), connect).first->second;
}

Link &Exchange::connect(std::unique_ptr<Route> route) {
    wire::Name name = 0;
    while (name == 0 || links_.contains(name)) {
        name = draw() << 1;
    }
    Link &link = add(name, std::move(route), nullptr);
    ++held_;
    return link;
}

void Exchange::receive(Bytes bytes, Origin &origin, Lifetime lifetime) noexcept {
    const std::optional<wire::Packet> packet = wire::parse(bytes);
    if (!packet) [[unlikely]] {
        return;
    }
    const wire::Header &header = packet->header;
    const auto found = links_.find(header.link);
    if (found != links_.end() && found->second.state() < Link::State::down) [[likely]] {
        found->second.receive(*packet, lifetime);
    } else if (found == links_.end() && header.type == wire::Type::connect && !closed_) {
        answer(*packet, origin);
    } else if (header.type != wire::Type::reset) {
        disown(header, origin);
    }
}

void Exchange::answer(const wire::Packet &packet, Origin &origin) noexcept {
    if (strangers_ >= max_strangers) {
        return;
    }
    const auto make = [&] {
        add(packet.header.link, origin.route_back(packet.body), &packet.header);
        ++strangers_;
    };
    if (with_reason(nullptr, make) != WEFT_OK) {
        disown(packet.header, origin);
    }
}

void Exchange::disown(const wire::Header &header, Origin &origin) noexcept {
    if (now_ - resets_since_ >= reset_period) {
        resets_since_ = now_;
        resets_ = 0;
    }
    if (resets_ == 0 || (resets_ < max_resets && header.link != last_reset_)) {
        ++resets_;
        last_reset_ = header.link;
        const wire::Header reset{.version = wire::version,
                                 .type = wire::Type::reset,
                                 .link = wire::other_end(header.link)};
        origin.reply(reset);
    }
}

void Exchange::on_room() noexcept {
    // The first to hear may take all the room, so they take turns at being first.
    if (Link *first = starved_.pop_front()) {
        starved_.push_back(*first);
    }
    for (const Link *last = starved_.last(); last != nullptr;) {
        Link &link = *starved_.pop_front();
        last = &link == last ? nullptr : last;
        link.flush();
    }
}

void Exchange::fail_all(const void *part, const char *reason) noexcept {
    for (auto &[name, link] : links_) {
        if (link.needs(part)) {
            link.fail(WEFT_ERR_TIMED_OUT, reason);
        }
    }
}

void Exchange::close() noexcept {
    closed_ = true;
    for (auto &[name, link] : links_) {
        if (!link.is_known_to_host()) {
            link.retire();
        }
    }
}

void Exchange::ring_alarms() noexcept {
    while (next_alarm() <= now_) {
        Link &link = alarms_.first();
        alarms_.set(link, never);
        link.on_alarm();
    }
}

void Exchange::flush_links() noexcept {
    while (Link *link = indebted_.pop_front()) {
        if (link->state() == Link::State::gone) {
            strangers_ -= link->is_known_to_host() ? 0 : 1;
            links_.erase(link->name());
        } else {
            link->flush();
        }
    }
}

} // namespace weft::ud
