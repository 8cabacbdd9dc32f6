// SPDX-License-Identifier: BSD-3-Clause
// An endpoint's side of the handshake, for its first link and for each further one.
#include "core/endpoint/endpoint.hpp"

#include "core/endpoint/dialer.hpp"
#include "core/endpoint/pathfinder.hpp"
#include "core/endpoint/switchboard.hpp"

namespace weft {
namespace {

/// The address in a greeting, or one that offers no transport.
Address address_in(const Greeting &greeting) {
    return greeting.address.empty() ? Address{} : Address::unpack(bytes_of(greeting.address));
}

} // namespace

void Endpoint::dial(Address address) {
    if (!established() && !ended()) {
        join_ = {};
        dialer_ = std::make_unique<Dialer>(*this, std::move(address));
        dialer_->start();
    }
}

void Endpoint::dial(const HostAndPort &remote, const SocketAddress &local, Bytes private_data) {
    call_ = std::make_unique<Call>(Call{.own_data = std::string(text_of(private_data))});
    dialer_ = std::make_unique<Dialer>(*this, remote, local);
    dialer_->start();
}

void Endpoint::answer(std::unique_ptr<Link> &link, std::unique_ptr<Greeting> hello,
                      Bytes private_data) {
    call_ = std::make_unique<Call>(Call{SocketAddress(link->raw().local_address),
                                        SocketAddress(link->raw().remote_address),
                                        std::string(text_of(private_data)), hello->private_data});
    opening_deadline_ =
        std::make_unique<Timer>(engine_.timers, Action::of<&Endpoint::on_opening_deadline>(this));
    opening_deadline_->start(engine_.config.connect_timeout);
    Link &attached = *link;
    attach(link);
    welcome(attached, std::move(hello));
}

void Endpoint::on_opening_deadline() noexcept {
    fail(Failure::of(WEFT_ERR_TIMED_OUT, "it was accepted, but did not confirm within "
                                         "WEFT_CONNECT_TIMEOUT; it must make progress"));
}

void Endpoint::attach(std::unique_ptr<Link> &link) {
    links_.reserve(links_.size() + 1);
    link->unlink();
    link->endpoint = this;
    link->generation = generation_;
    links_.push_back(std::move(link));
}

void Endpoint::greet(Link &link) {
    Greeting ours{
        .identity{board_.id(), pairing_.peer, board_.context_id(), pairing_.connection,
                  pairing_.token, pairing_.slot},
        .name = board_.name(),
        .eager{board_.tag_bytes().largest_grant(), engine_.config.am_buffer / 2},
        .terms{static_cast<std::uint64_t>(engine_.config.keepalive_timeout.count()),
               link.generation, link.serial(), engine_.config.failover, link.setup_only(),
               static_cast<std::uint8_t>(engine_.config.max_rails)},
        .device = link.raw().device,
        .address = std::string(text_of(board_.address())),
        .private_data = call_ && !established() ? call_->own_data : std::string(),
        .join = link.dialed() ? join_ : wire::Join{},
    };
    for (std::size_t kind = 0; kind < accounts_.size(); ++kind) {
        ours.credit[kind] = accounts_[kind].limit();
    }
    watch(link);
    link.send_control(wire::Greeting{{link.dialed() ? wire::Type::hello : wire::Type::welcome}},
                      ours.encode().bytes());
}

void Endpoint::on_link_up(Link &link) {
    if (dialer_ && dialer_->hold_back(link)) {
        return;
    }
    link.state = Link::State::greeting;
    greet(link);
    if (dialer_) {
        dialer_->on_up();
    }
}

void Endpoint::welcome(Link &link, std::unique_ptr<Greeting> hello) {
    link.hello = std::move(hello);
    link.state = Link::State::confirming;
    greet(link);
}

std::uint64_t Endpoint::promised_connection() const {
    for (const auto &link : links_) {
        if (link->hello && !established()) {
            return link->hello->identity.connection;
        }
    }
    return pairing_.peer_connection;
}

void Endpoint::establish(Link &link, const Greeting &theirs) {
    link.state = Link::State::up;
    link.carries_data = !link.setup_only() && theirs.terms.setup_only == 0;
    link.peer_device = theirs.device;
    link.dialer_serial = link.dialed() ? link.serial() : theirs.terms.serial;
    link.generation = std::max(link.generation, theirs.terms.generation);
    generation_ = std::max(generation_, link.generation);
    if (!established()) {
        open(link, theirs);
    } else {
        engine_.log.print(WEFT_LOG_INFO, "the endpoint to {} gains {}", name_, link.describe());
    }
    if (pathfinder_) {
        pathfinder_->on_established(link);
    }
    const auto has_data = [](const auto &each) {
        return each->established() && each->carries_data;
    };
    // A refused key breaks a link that does device work, so its own path counts as another.
    redundant_ = redundant_ ||
                 (failover_ && !link.local() && !loopback_ &&
                  (std::count_if(links_.begin(), links_.end(), has_data) > 1 || link.has_device()));
    stream_.set_redundant(redundant_);
    watch_links();
    arrange_links();
    queue_.pump();
}

void Endpoint::open(Link &link, const Greeting &theirs) {
    Address address = address_in(theirs);
    pairing_.peer = theirs.identity.worker;
    pairing_.peer_connection = theirs.identity.connection;
    pairing_.peer_token = theirs.identity.token;
    join_ = {pairing_.peer_connection, pairing_.peer_token};
    pairing_.peer_context = theirs.identity.context;
    loopback_ = pairing_.peer == board_.id() && pairing_.peer_connection == pairing_.connection;
    peer_eager_ = theirs.eager;
    grant(theirs.credit);
    keepalive_ = std::clamp(duration_of(theirs.terms.keepalive_ns),
                            std::min(shortest_keepalive, keepalive_), keepalive_);
    max_rails_ = static_cast<std::uint8_t>(engine_.config.max_rails);
    if (theirs.terms.max_rails != 0) {
        max_rails_ = std::min(max_rails_, theirs.terms.max_rails);
    }
    failover_ = engine_.config.failover && theirs.terms.failover != 0;
    if (call_ && link.dialed() && link.through_listener()) {
        *call_ = {SocketAddress(link.raw().local_address),
                  SocketAddress(link.raw().remote_address),
                  {},
                  theirs.private_data};
        name_ = text("{} at {}", theirs.name, name_);
    } else if (!call_ && name_ != theirs.name) {
        name_ = theirs.name; // A short address has none.
    }
    engine_.log.print(WEFT_LOG_INFO, "the endpoint to {} {} {}{}", name_,
                      link.carries_data ? "uses" : "was set up over", link.describe(),
                      dialer_ ? dialer_->verdict(link) : ", which the peer chose");

    // Other first links are not needed now; the pathfinder adds those that are worth having.
    dialer_.reset();
    for (std::size_t index = links_.size(); index-- > 0;) {
        if (Link &other = *links_[index]; other.dialed() && !other.established()) {
            drop(other);
        }
    }
    const bool best_there_is =
        link.carries_data && link.local() && &link.port() == board_.ports().front().get();
    if (!best_there_is && !loopback_) {
        pathfinder_ = std::make_unique<Pathfinder>(*this, std::move(address));
        redundant_ = failover_ && !link.local() && pathfinder_->has_other_path(link);
    }

    opening_deadline_.reset();
    if (state_ == WEFT_ENDPOINT_OPENING) {
        enter(WEFT_ENDPOINT_OPEN);
    }
    if (on_open_ != nullptr) {
        engine_.announce(opened_);
    }
    board_.on_established(*this);
}

void Endpoint::tell_open() noexcept {
    if (owned_ && !engine_.destroyed) {
        const std::string_view data = call_ ? std::string_view(call_->peer_data) : "";
        on_open_(user_data_, this, data.data(), data.size());
    }
}

void Endpoint::on_handshake_failed(Link &link, const Failure &why) {
    if (dialer_) {
        dialer_->on_failed(link, why);
        return;
    }
    if (established()) {
        if (pathfinder_) {
            pathfinder_->on_failed(link, why);
        }
        drop(link);
        return;
    }
    const Failure cause =
        Failure::of(why.status() == WEFT_ERR_TIMED_OUT ? WEFT_ERR_PEER_LOST : why.status(),
                    "{} ({})", why.message(), link.describe());
    // The peer may have had the WELCOME. Then it believes in this endpoint, and will seek another
    // path when it next makes progress. Only a dial tells such a peer from one that is gone.
    if (engine_.config.failover && !link.local() && link.hello &&
        why.status() != WEFT_ERR_PROTOCOL) {
        if (Address address = address_in(*link.hello);
            Pathfinder(*this, address).has_other_path(link)) {
            join_ = {link.hello->identity.connection, link.hello->identity.token};
            dialer_ = std::make_unique<Dialer>(*this, std::move(address), cause);
        }
    }
    drop(link);
    if (dialer_) {
        dialer_->start();
    } else if (links_.empty()) {
        fail(cause);
    }
}

} // namespace weft
