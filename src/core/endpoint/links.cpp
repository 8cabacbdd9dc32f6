// SPDX-License-Identifier: BSD-3-Clause
// An open endpoint's links: choosing among them, retiring them and going on when one is lost.
#include "core/endpoint/endpoint.hpp"

#include "core/endpoint/pathfinder.hpp"
#include "core/endpoint/switchboard.hpp"

#include <algorithm>
#include <tuple>

namespace weft {
namespace {

bool are_duplicates(const Link &a, const Link &b) {
    return &a.port() == &b.port() &&
           ((a.local() && b.local()) ||
            (std::string_view(a.raw().device) == b.raw().device && a.peer_device == b.peer_device));
}

} // namespace

Link *Endpoint::find_link(std::uint32_t serial) const {
    const auto found = std::find_if(links_.begin(), links_.end(), [serial](const auto &link) {
        return link->serial() == serial;
    });
    return found != links_.end() ? found->get() : nullptr;
}

bool Endpoint::expects_links() const {
    const auto greets = [](const auto &link) {
        return !link->established() && link->state != Link::State::connecting;
    };
    return (pathfinder_ && pathfinder_->is_trying()) ||
           std::any_of(links_.begin(), links_.end(), greets);
}

void Endpoint::drop(Link &link) noexcept {
    stream_.forget(link);
    rails_.lose(link);
    if (link.work && link.work->writes != 0) {
        on_writer_gone(link.work->visible());
    }
    device_work().lose(link);
    refresh_fast_path();
    counters.retries += link.counters.retries;
    const auto found = std::find_if(links_.begin(), links_.end(),
                                    [&link](const auto &item) { return item.get() == &link; });
    board_.bury(std::move(*found));
    links_.erase(found);
}

bool Endpoint::outranks(const Link &link, const Link &other) const {
    // Both sides reckon alike: the newer, then the one that the lower end dialled, then its first.
    const bool lower = std::pair(board_.id(), pairing_.connection) <
                       std::pair(pairing_.peer, pairing_.peer_connection);
    const auto rank = [lower](const Link &each) {
        return std::tuple(each.generation, each.dialed() == lower, ~each.dialer_serial);
    };
    return rank(link) > rank(other);
}

bool Endpoint::is_displaced(const Link &link) const {
    // A link from before a loss may be dead without this side knowing, so it displaces no newer
    // one.
    const auto displaces = [&](const auto &other) {
        if (other->state != Link::State::up || !other->carries_data ||
            other->generation < link.generation) {
            return false;
        }
        const bool faster = other->plugin().priority > link.plugin().priority;
        return !link.carries_data || (faster && (other->local() || !link.through_listener())) ||
               (are_duplicates(*other, link) && outranks(*other, link));
    };
    return !loopback_ && std::any_of(links_.begin(), links_.end(), displaces);
}

bool Endpoint::is_spare(const Link &link) const {
    // Dials from both sides, or over every path after a loss, can leave more rails than allowed.
    const auto ranks_above = [&](const auto &other) {
        return other->state == Link::State::up && other->carries_data &&
               &other->port() == &link.port() && outranks(*other, link) && !is_displaced(*other);
    };
    const bool may_be_surplus =
        links_.size() > max_rails_ && !loopback_ && !link.through_listener();
    return is_displaced(link) || (may_be_surplus && std::count_if(links_.begin(), links_.end(),
                                                                  ranks_above) >= max_rails_);
}

Link *Endpoint::best_link() const {
    // One that is retiring is a last resort. Between equals the stream stays where it is.
    const auto rank = [this](const Link &link) {
        return std::tuple(link.state == Link::State::up, !is_spare(link), link.plugin().priority,
                          link.raw().bandwidth, &link == stream_.chosen_link());
    };
    Link *best = nullptr;
    for (const auto &link : links_) {
        if (link->established() && link->carries_data &&
            (best == nullptr || rank(*link) > rank(*best))) {
            best = link.get();
        }
    }
    return best;
}

void Endpoint::arrange_links() {
    if (Link *best = best_link(); best != nullptr && best != stream_.chosen_link()) {
        if (stream_.epoch() != 0 || call_) {
            engine_.log.print(WEFT_LOG_INFO, "the endpoint to {} sends over {}", name_,
                              best->describe());
        }
        best->state = Link::State::up;
        stream_.move_to(*best);
    }
    if (stream_.link() != nullptr) {
        stranded_timer_.stop();
        stranded_by_ = {};
    }
    retire_spares();
    rails_.update(stream_.link());
}

void Endpoint::retire_spares() {
    for (std::size_t index = links_.size(); index-- > 0;) {
        Link &link = *links_[index];
        if (link.state == Link::State::up && &link != stream_.link() &&
            &link != stream_.chosen_link() && is_spare(link)) {
            device_work().flush();
            link.state = Link::State::retiring;
            link.send_control(wire::Lead{wire::Type::retire});
        }
        if (link.state != Link::State::retiring) {
            continue;
        }
        if (DeviceWork::changes_in_flight(link)) {
            device_work().flush();
        } else if (link.peer_retired && link.all_left() && !link.has_work()) {
            drop(link);
            queue_.pump_later(); // It may have had stripes in flight.
        }
    }
}

void Endpoint::watch(Link &link) const {
    // With another path to try, the rest of the time-out is left for dialling it.
    const bool shared = redundant_ && keepalive_ != Duration::max();
    link.watch(shared ? keepalive_ / 10 * 7 : keepalive_);
}

void Endpoint::watch_links() {
    // A search for a path waits for the handshakes under way, so those get no more time either.
    for (const auto &link : links_) {
        if (link->state != Link::State::connecting) {
            watch(*link);
        }
    }
}

void Endpoint::on_link_drained(Link &link) {
    Rails::send_ack(link);
    if (link.state == Link::State::retiring) {
        retire_spares();
    } else {
        queue_.note_departures();
        queue_.pump();
    }
}

void Endpoint::on_work_done(Link &link, std::uint64_t value) {
    device_work().on_done(link, value);
    if (link.state == Link::State::retiring) {
        retire_spares();
    }
}

void Endpoint::on_sever(const wire::Transfer &frame) {
    const bool dialed_by_peer = (frame.lead.flags & wire::flag::dialed) != 0;
    for (const auto &link : links_) {
        // Its READY may still be on the way.
        const std::uint32_t serial =
            link->hello && !link->established() ? link->hello->terms.serial : link->dialer_serial;
        if (link->dialed() != dialed_by_peer && serial == frame.value) {
            link->sever();
        }
    }
}

void Endpoint::on_control(Link &link, wire::Type type, Bytes header, Bytes payload) {
    switch (type) {
    case wire::Type::switch_stream:
        stream_.on_switch(link, wire::decode<wire::Count>(header));
        link.peer_retired = false; // The peer has taken it back, having lost the others.
        break;
    case wire::Type::ack:
        on_ack(wire::decode<wire::Ack>(header));
        break;
    case wire::Type::ask:
        on_ask(wire::decode<wire::Ack>(header));
        break;
    case wire::Type::stripe_ack:
        rails_.on_ack(link, wire::decode<wire::Count>(header).count);
        queue_.pump();
        break;
    case wire::Type::retire:
        link.peer_retired = true;
        retire_spares();
        break;
    case wire::Type::abort:
        on_peer_gone(payload.empty() ? Failure(WEFT_ERR_PEER_LOST, "it closed by force")
                                     : Failure::of(WEFT_ERR_PEER_LOST, "it gave up, saying \"{}\"",
                                                   foreign_text(payload)));
        break;
    default:
        raise(WEFT_ERR_PROTOCOL, "it sent a frame of type {} out of place, over {}",
              static_cast<unsigned>(type), link.describe());
    }
}

void Endpoint::on_link_down(Link &link, const Failure &why) {
    if (!link.established()) {
        on_handshake_failed(link, why);
    } else if (why.status() == WEFT_ERR_PROTOCOL) {
        fail(Failure::of(why.status(), "{} ({})", why.message(), link.describe()));
    } else {
        on_link_lost(link, why);
    }
}

void Endpoint::on_link_lost(Link &link, const Failure &why) {
    const Failure cause =
        Failure::of(WEFT_ERR_PEER_LOST, "{} ({})", why.message(), link.describe());
    const bool silent = why.status() == WEFT_ERR_TIMED_OUT;
    const bool in_use = rails_.uses(link);
    generation_ += link.state == Link::State::up ? 1 : 0;
    unconfirmed_failovers_ += in_use && !link.local() ? 1 : 0;
    const bool late_writes = DeviceWork::changes_in_flight(link);
    const wire::Transfer sever{
        {wire::Type::sever, link.dialed() ? wire::flag::dialed : std::uint8_t{0}},
        0,
        link.dialer_serial};
    drop(link);
    stream_.ask_again(); // An ACK may have been lost with it.
    if (late_writes && !close_sent_) {
        // It precedes the frames that repeat them, so none can land on top of newer bytes.
        queue_.reply(sever);
        on_severing();
    }
    arrange_links();
    if (pathfinder_) {
        pathfinder_->on_lost();
    }

    const bool any_left = std::any_of(links_.begin(), links_.end(),
                                      [](const auto &each) { return each->established(); });
    if (stream_.link() != nullptr) {
        // A hang-up is also how the first of several links ends when the peer exits.
        engine_.log.print(in_use && silent ? WEFT_LOG_WARN : WEFT_LOG_INFO,
                          "the endpoint to {} lost a link and goes on: {}", name_, cause.message());
        queue_.pump();
    } else if (redundant_ && pathfinder_ && stream_.can_replay()) {
        engine_.log.print(silent ? WEFT_LOG_WARN : WEFT_LOG_INFO,
                          "the endpoint to {} lost its link and dials another: {}", name_,
                          cause.message());
        using enum Pathfinder::Loss;
        pathfinder_->recover(cause, silent                            ? silence
                                    : why.status() == WEFT_ERR_ACCESS ? refused_key
                                                                      : hang_up);
    } else if (!any_left) {
        on_peer_gone(stranded_by_ ? stranded_by_ : cause);
    } else if (!stranded_by_ && stream_.epoch() != 0) {
        // If the peer died, its last frames may still wait on another link, which ends soon too.
        stranded_by_ = cause;
        stranded_timer_.start(std::min<Duration>(std::chrono::seconds(1), keepalive_ / 4));
    }
}

void Endpoint::on_stranded() noexcept {
    on_peer_gone(stranded_by_);
}

void Endpoint::on_peer_gone(const Failure &why) noexcept {
    // After either CLOSE, the side that sent it has lost nothing, and the other has all its data.
    if (close_received_ || close_sent_) {
        end_in_order();
    } else {
        fail(why);
    }
}

} // namespace weft
