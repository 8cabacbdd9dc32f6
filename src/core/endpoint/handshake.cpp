// SPDX-License-Identifier: BSD-3-Clause
// The switchboard's side of the handshake: deciding which endpoint a link belongs to.
#include "core/endpoint/switchboard.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_links = 64; // For one endpoint.
/// A real dialer greets at once, and dials again if it was too slow.
constexpr Duration longest_silence = 10s;

Listener *listener_of(const Link &link) {
    return static_cast<Listener *>(link.raw().listener);
}

[[noreturn]] void not_yet() {
    raise(WEFT_ERR_BUSY, "an earlier connection is still being set up");
}

} // namespace

weft_status_t Switchboard::on_incoming(Port &port, weft_link_t &raw) noexcept {
    try {
        const Duration patience = std::min(longest_silence, engine_.config.connect_timeout);
        auto link = make_link(port, false);
        if (!stranger_timer_.running()) {
            stranger_timer_.start(patience);
        }
        link->take(raw);
        link->state = Link::State::greeting;
        link->expiry = time_after(patience);
        strangers_.push_back(*link.release());
    } catch (const std::exception &exception) {
        return status_of(exception);
    }
    if (++stranger_count_ > max_strangers_) {
        refuse(*strangers_.first(),
               Failure(WEFT_ERR_BUSY, "too many connections have not greeted"));
    }
    return WEFT_OK;
}

void Switchboard::forget_stranger(const Link &link) noexcept {
    stranger_count_ -= link.state == Link::State::greeting ? 1 : 0;
}

void Switchboard::expire_strangers() noexcept {
    while (Link *link = strangers_.first()) {
        if (const Duration left = link->expiry - Clock::now(); left > 0s) {
            stranger_timer_.start(left);
            return;
        }
        refuse(*link, Failure(WEFT_ERR_BUSY, "its greeting did not come in time"));
    }
}

void Switchboard::turn_away_strangers(const Listener *listener, const Failure &why) noexcept {
    for (Link &link : strangers_) {
        if (listener_of(link) == listener) {
            refuse(link, why);
        }
    }
}

void Switchboard::refuse(Link &link, const Failure &why) noexcept {
    const wire::Greeting header = wire::refusal(why.status());
    link.try_send(bytes_at(&header, sizeof header), bytes_of(why.message()));
    on_down(link, why);
}

void Switchboard::on_up(Link &link) noexcept {
    if (Endpoint *endpoint = link.endpoint) {
        stay_alert();
        endpoint->guarded([&] { endpoint->on_link_up(link); });
    }
}

void Switchboard::on_down(Link &link, const Failure &why) noexcept {
    if (Endpoint *endpoint = link.endpoint) {
        endpoint->guarded([&] { endpoint->on_link_down(link, why); });
    } else if (link.state != Link::State::down) {
        const bool misfit = why.status() == WEFT_ERR_VERSION;
        engine_.log.print(misfit ? WEFT_LOG_WARN : WEFT_LOG_DEBUG, "dropped a {} link from {}: {}",
                          link.plugin().name, link.raw().remote, why.message());
        forget_stranger(link);
        bury(std::unique_ptr<Link>(&link));
    }
}

void Switchboard::on_handshake(Link &link, Bytes header, Bytes payload) noexcept {
    if (link.state == Link::State::down) {
        return;
    }
    stay_alert();
    try {
        const wire::Type type = wire::decode<wire::Lead>(header).type;
        const bool greeting = link.state == Link::State::greeting;
        if (greeting && link.dialed() &&
            (type == wire::Type::welcome || type == wire::Type::refuse)) {
            on_answer(link, header, payload);
        } else if (greeting && !link.dialed() && type == wire::Type::hello) {
            on_hello(link, header, payload);
        } else if (link.state == Link::State::confirming && type == wire::Type::ready) {
            const std::unique_ptr<Greeting> hello = std::move(link.hello);
            link.endpoint->establish(link, *hello);
        } else {
            raise(WEFT_ERR_PROTOCOL, "it broke off the handshake with a frame of type {}",
                  static_cast<unsigned>(type));
        }
    } catch (const std::exception &exception) {
        if (link.established()) {
            link.endpoint->fail(Failure(exception));
        } else if (link.endpoint == nullptr && link.state != Link::State::down) {
            refuse(link, Failure(exception));
        } else {
            on_down(link, Failure(exception));
        }
    }
}

void Switchboard::on_hello(Link &link, Bytes header, Bytes payload) {
    auto hello = std::make_unique<Greeting>(Greeting::decode(header, payload));
    Listener *listener = listener_of(link);
    if (listener == nullptr && hello->identity.slot == wire::no_slot &&
        hello->join.connection == 0) {
        raise(WEFT_ERR_UNREACHABLE, "this is a worker's own port, not a listener");
    }
    if (hello->identity.target != (listener != nullptr ? 0 : id_)) {
        raise(WEFT_ERR_UNREACHABLE, "another worker answers there; the peer may have restarted");
    }
    if (listener != nullptr) {
        link.hello = std::move(hello);
        listener->admit(link);
        --stranger_count_;
        return;
    }
    Endpoint &endpoint = endpoint_for(*hello);
    std::unique_ptr<Link> owner(&link);
    try {
        endpoint.attach(owner);
    } catch (...) {
        static_cast<void>(owner.release()); // It is still a stranger.
        throw;
    }
    --stranger_count_;
    endpoint.welcome(link, std::move(hello));
}

Endpoint &Switchboard::endpoint_for(const Greeting &hello) {
    const wire::Identity &theirs = hello.identity;
    Endpoint *endpoint = nullptr;
    if (hello.join.connection == 0) {
        endpoint = &endpoint_in_slot(hello);
    } else if (const auto found = by_connection_.find(hello.join.connection);
               found != by_connection_.end() &&
               found->second->pairing().token == hello.join.token &&
               found->second->pairing().peer == theirs.worker) {
        endpoint = found->second;
    }
    if (endpoint == nullptr || (endpoint->established() && hello.join.connection != 0 &&
                                theirs.connection != endpoint->pairing().peer_connection)) {
        raise(WEFT_ERR_CLOSED, "the peer's endpoint is gone");
    }
    if (const auto promised = endpoint->promised_connection();
        promised != 0 && promised != theirs.connection) {
        not_yet();
    }
    if (endpoint->established() && theirs.token != endpoint->pairing().peer_token) {
        raise(WEFT_ERR_ACCESS, "the link does not know its connection's token");
    }
    if (endpoint->links().size() >= max_links) {
        raise(WEFT_ERR_LIMIT, "an endpoint has at most {} links", max_links);
    }
    return *endpoint;
}

Endpoint &Switchboard::endpoint_in_slot(const Greeting &hello) {
    const Slot slot{hello.identity.worker, hello.identity.slot};
    const auto entry = paired_.find(slot);
    // If the peer has reused the slot, the old connection is ending by itself.
    const bool vacant = entry == paired_.end() ||
                        (entry->second->established() &&
                         hello.identity.connection > entry->second->pairing().peer_connection);
    return vacant ? open_endpoint(slot, hello.name) : *entry->second;
}

void Switchboard::on_answer(Link &link, Bytes header, Bytes payload) {
    Endpoint &endpoint = *link.endpoint;
    if (const auto lead = wire::decode<wire::Lead>(header); lead.type == wire::Type::refuse) {
        const weft_status_t status = wire::decode_status(lead.number);
        if (status == WEFT_ERR_REJECTED && endpoint.call() != nullptr && !endpoint.established()) {
            endpoint.call()->peer_data = text_of(payload).substr(0, WEFT_MAX_PRIVATE_DATA);
            raise(status, "it rejected the connection{}{}", payload.empty() ? "" : ": ",
                  foreign_text(payload));
        }
        throw Error(status != WEFT_OK ? status : WEFT_ERR_PROTOCOL, foreign_text(payload));
    }
    const Greeting welcome = Greeting::decode(header, payload);
    const std::uint64_t expected = endpoint.pairing().peer;
    if ((expected != 0 && welcome.identity.worker != expected) || welcome.identity.target != id_) {
        raise(WEFT_ERR_UNREACHABLE, "another worker answers there");
    }
    if (const auto promised = endpoint.promised_connection();
        promised != 0 && promised != welcome.identity.connection) {
        not_yet();
    }
    link.send_control(wire::Lead{wire::Type::ready});
    endpoint.establish(link, welcome);
}

} // namespace weft
