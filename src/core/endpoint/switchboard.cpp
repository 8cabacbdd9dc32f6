// SPDX-License-Identifier: BSD-3-Clause
// A worker's ports, endpoints and links: making them, pairing them and letting them go.
#include "core/endpoint/switchboard.hpp"

#include "core/base/counters.hpp"

#include "support/random.hpp"

#include <climits>
#include <sys/resource.h>
#include <unistd.h>

namespace weft {
namespace {

using namespace std::chrono_literals;

std::string process_name() {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    return text("{}:{}", host.data(), getpid());
}

/// Links that never greet must leave descriptors for those that do.
std::size_t stranger_limit() {
    constexpr rlim_t most = 4096;
    rlimit limit{};
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::clamp<rlim_t>(limit.rlim_cur / 4, 4, most)
                                                 : most;
}

Bytes private_data_of(const weft_endpoint_params_t &params) {
    return bytes_at(params.private_data, params.private_length);
}

} // namespace

Switchboard::Switchboard(Engine &engine, std::uint64_t context_id)
    : engine_(engine), id_(random_id()), context_id_(context_id), name_(process_name()),
      tag_bytes_(engine.config.unexpected_bytes), tag_messages_(engine.config.unexpected_messages),
      max_strangers_(stranger_limit()),
      stranger_timer_(engine.timers, Action::of<&Switchboard::expire_strangers>(this)),
      burial_(Action::of<&Switchboard::clear_graveyard>(this)) {}

Switchboard::~Switchboard() {
    close_all();
}

std::vector<const weft_plugin_t *> Switchboard::plugins() const {
    std::vector<const weft_plugin_t *> all;
    all.reserve(ports_.size());
    for (const auto &port : ports_) {
        all.push_back(port->plugin);
    }
    return all;
}

void Switchboard::close_all() noexcept {
    while (Listener *listener = listeners_.first()) {
        listener->stop();
    }
    while (Endpoint *endpoint = live_.first()) {
        endpoint->close_by_force();
    }
    while (Link *link = strangers_.pop_front()) {
        graveyard_.push_back(*link);
    }
    stranger_timer_.stop();
    clear_graveyard();
    for (const auto &port : ports_) {
        port->plugin->close(port->raw);
    }
    ports_.clear();
}

void Switchboard::check_room_for_endpoint() const {
    if (by_connection_.size() >= engine_.config.max_endpoints) {
        raise(WEFT_ERR_LIMIT, "the worker at {} has {} endpoints; raise WEFT_MAX_ENDPOINTS there",
              name_, by_connection_.size());
    }
}

Endpoint &Switchboard::open_endpoint(Slot slot, std::string name) {
    check_room_for_endpoint();
    Endpoint &endpoint =
        make_endpoint({slot.first, slot.second, ++connections_, random_id()}, std::move(name));
    live_.push_back(endpoint);
    try {
        by_connection_[connections_] = &endpoint;
        if (slot.second != wire::no_slot) {
            paired_[slot] = &endpoint;
        }
    } catch (...) {
        endpoint.close_by_force();
        throw;
    }
    return endpoint;
}

Endpoint &Switchboard::next_endpoint_to(const Address &address) {
    if (const auto bygone = bygone_.lower_bound(address.worker);
        bygone != bygone_.end() && bygone->first == address.worker) {
        return *bygone_.extract(bygone).mapped();
    }
    Slot slot{address.worker, 0};
    for (auto entry = paired_.find(slot); entry != paired_.end() && entry->first == slot; ++entry) {
        Endpoint &other = *entry->second;
        if (!other.ever_owned()) {
            return other;
        }
        if (other.state() == WEFT_ENDPOINT_DRAINING && other.established()) {
            break;
        }
        ++slot.second;
    }
    return open_endpoint(slot, address.name);
}

Endpoint &Switchboard::connect(Address address, const weft_endpoint_params_t &params) {
    Endpoint *endpoint = &next_endpoint_to(address);
    endpoint->adopt(params);
    endpoint->guarded([&] { endpoint->dial(std::move(address)); });
    return *endpoint;
}

Endpoint &Switchboard::call(const HostAndPort &remote, const SocketAddress &local,
                            const weft_endpoint_params_t &params) {
    calling_ports();
    Endpoint &endpoint = open_endpoint({0, wire::no_slot}, remote.text());
    endpoint.adopt(params);
    endpoint.guarded([&] { endpoint.dial(remote, local, private_data_of(params)); });
    return endpoint;
}

Endpoint &Switchboard::accept(Caller &caller, const weft_endpoint_params_t &params) {
    Endpoint &endpoint =
        open_endpoint({caller.hello().identity.worker, wire::no_slot},
                      text("{} at {}", caller.hello().name, caller.remote().text()));
    std::unique_ptr<Link> link;
    try {
        link = caller.move_to(*this);
    } catch (...) {
        endpoint.close_by_force();
        throw;
    }
    endpoint.adopt(params);
    endpoint.guarded([&] { endpoint.answer(link, caller.take_hello(), private_data_of(params)); });
    if (link) {
        bury(std::move(link));
    }
    return endpoint;
}

void Switchboard::unpair(Endpoint &endpoint) noexcept {
    auto [bygone, end] = bygone_.equal_range(endpoint.pairing().peer);
    while (bygone != end) {
        bygone = bygone->second == &endpoint ? bygone_.erase(bygone) : std::next(bygone);
    }
    const auto entry = paired_.find({endpoint.pairing().peer, endpoint.pairing().slot});
    if (entry != paired_.end() && entry->second == &endpoint) {
        paired_.erase(entry);
    }
}

void Switchboard::on_ended(Endpoint &endpoint) noexcept {
    List<Endpoint, LiveTag>::remove(endpoint);
    by_connection_.erase(endpoint.pairing().connection);
    add_counters(past_, endpoint.counters);
    unpair(endpoint);
    if (!endpoint.ever_owned() && endpoint.has_unread()) {
        endpoint.guarded([&] { bygone_.emplace(endpoint.pairing().peer, &endpoint); });
    }
}

void Switchboard::warn_of_stall(const Endpoint &endpoint) noexcept {
    if (Clock::now() >= next_stall_warning_) {
        next_stall_warning_ = time_after(60s);
        engine_.log.print(WEFT_LOG_WARN,
                          "tagged sends from {} are stalled because this worker holds too many "
                          "unexpected messages; post receives, or raise WEFT_UNEXPECTED_MESSAGES "
                          "from {}",
                          endpoint.name(), engine_.config.unexpected_messages);
    }
}

void Switchboard::stay_alert() {
    alert_until_ = time_after(10ms);
}

std::unique_ptr<Link> Switchboard::make_link(Port &port, bool dialed) {
    stay_alert();
    return std::make_unique<Link>(port, dialed, ++link_serials_);
}

void Switchboard::bury(std::unique_ptr<Link> link) noexcept {
    link->revoke();
    link->state = Link::State::down;
    link->endpoint = link->feeds = nullptr;
    link->unlink();
    if (engine_.progressing) {
        graveyard_.push_back(*link.release());
        engine_.schedule(burial_);
    }
}

void Switchboard::clear_graveyard() noexcept {
    burial_.unlink();
    while (Link *link = graveyard_.pop_front()) {
        delete link;
    }
}

} // namespace weft
