// SPDX-License-Identifier: BSD-3-Clause
// Opens a worker's ports, and puts the kernel's routes and today's GID tables behind the pairing.
#include "plugins/verbs/network.hpp"

#include "plugins/verbs/numa.hpp"
#include "plugins/verbs/pairing.hpp"
#include "support/plugin_calls.hpp"
#include "support/random.hpp"

#include <map>

namespace weft::verbs {

struct Network::State {
    using RouteKey = std::pair<net::Ip, net::Ip>; ///< The destination, and the source or zeros.

    Description here;
    /// The first answers are kept: if a device dies, its paths must not move onto another rail.
    std::map<RouteKey, std::optional<net::Route>> routes;
};

namespace {

LocalPort open_port(std::string_view name, const Settings &settings) {
    std::uint8_t number = 1;
    if (const std::size_t colon = name.find(':'); colon != name.npos) {
        std::from_chars(name.data() + colon + 1, name.data() + name.size(), number);
    }
    LocalPort port{{}, Device::open(name), 0};
    port.info = describe_port(*port.device, number);
    port.info.distance = settings.numa ? node_distance(current_node(), port.info.node) : 0;
    select_gids(port.info, settings);
    port.partition_index = partition_index(port.info, settings.partition_key);
    return port;
}

net::SocketAddress scoped(const net::Ip &ip, std::uint16_t port, unsigned scope) {
    if (scope == 0) {
        return {ip, port};
    }
    sockaddr_in6 address{AF_INET6, htons(port), 0, {}, scope};
    std::ranges::copy(ip.bytes, address.sin6_addr.s6_addr);
    return net::SocketAddress(reinterpret_cast<const sockaddr &>(address));
}

/// A RoCE GID leaves the table with its address, and may come back at another index.
void refresh_gid_index(Path &path, const LocalPort &port) {
    if (port.info.fabric != Fabric::roce) {
        return;
    }
    const net::Ip &wanted = path.back.source;
    const std::uint32_t type =
        path.back.type == Gid::Type::roce_v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    if (ibv_gid_entry entry{}; ibv_query_gid_ex(port.device->context(), port.info.number,
                                                path.ah.grh.sgid_index, &entry, 0) == 0 &&
                               entry.gid_type == type &&
                               std::ranges::equal(entry.gid.raw, wanted.bytes)) {
        return;
    }
    for (const Gid &gid : describe_port(*port.device, port.info.number).gids) {
        if (gid.value == wanted && gid.type == path.back.type && gid.index <= UINT8_MAX) {
            path.ah.grh.sgid_index = gid.index;
            return;
        }
    }
    throw Error(WEFT_ERR_UNREACHABLE,
                port.info.name + " has lost the address that leads to " + path.remote);
}

} // namespace

net::SocketAddress Path::source(std::uint16_t ip_port) const {
    return scoped(back.source, ip_port, scope);
}

net::SocketAddress Path::destination(std::uint16_t ip_port) const {
    return scoped(back.destination, ip_port, scope);
}

Network::Network(const weft_port_params_t &params, const Settings &settings)
    : settings_(settings), state_(std::make_unique<State>()) {
    std::vector<Error> failures;
    for (const char *name : std::span(params.devices, params.device_count)) {
        try {
            ports_.push_back(open_port(name, settings));
        } catch (const Error &error) {
            failures.push_back(error);
        }
    }
    if (ports_.empty() && !failures.empty()) {
        throw Error(failures[0]);
    }
    for (const Error &failure : failures) {
        log_to(*params.host, WEFT_LOG_WARN, std::string("a port is left out: ") + failure.what());
    }
    std::ranges::stable_sort(ports_, comes_before, &LocalPort::info);
    if (ports_.size() > max_ports) {
        log_to(*params.host, WEFT_LOG_INFO,
               "only the first " + std::to_string(max_ports) +
                   " RDMA ports are used; choose with WEFT_DEVICES");
        ports_.resize(max_ports);
    }
    state_->here.host = HostIdentity::current();
    for (const LocalPort &port : ports_) {
        state_->here.ports.push_back(port.info);
    }
}

Network::~Network() = default;

std::vector<std::byte> Network::pack(std::span<const std::uint64_t> services) const {
    return pack_description(
        {state_->here.host, state_->here.ports, {services.begin(), services.end()}});
}

std::vector<Path> Network::paths_to(Bytes peer) {
    // What led to no path is not kept, as the route may yet come.
    decltype(State::routes) learned;
    const auto lookup = [&](const net::Ip &destination, const net::Ip *source) {
        const State::RouteKey key{destination, source != nullptr ? *source : net::Ip{}};
        if (const auto known = state_->routes.find(key); known != state_->routes.end()) {
            return known->second;
        }
        const auto [entry, is_new] = learned.try_emplace(key);
        if (is_new) {
            entry->second = net::find_route({destination, 0}, source);
        }
        return entry->second;
    };
    std::vector<Path> paths =
        choose_paths(state_->here, parse_description(peer), settings_, lookup);
    state_->routes.merge(learned);
    return paths;
}

std::size_t Network::describe_paths(Bytes peer, weft_path_t *paths, std::size_t max,
                                    weft_reason_t *reason) noexcept {
    std::vector<Path> found;
    with_reason(reason, [&] { found = paths_to(peer); });
    const std::size_t count = std::min(found.size(), max);
    for (std::size_t i = 0; i < count; ++i) {
        paths[i] = {};
        found[i].device.copy(paths[i].device, sizeof paths[i].device - 1);
    }
    return count;
}

Path Network::path_to(Bytes peer, unsigned number) {
    std::vector<Path> paths = paths_to(peer);
    if (number >= paths.size()) {
        throw Error(WEFT_ERR_NOT_FOUND, "there is no further path to the peer");
    }
    Path &path = paths[number];
    const LocalPort &port = ports_[path.port];
    if (!is_active(*port.device, port.info.number)) {
        throw Error(WEFT_ERR_UNREACHABLE, port.info.name +
                                              (port.device->gone() ? " is gone" : " is down") +
                                              " (see `rdma link`)");
    }
    refresh_gid_index(path, port);
    if (settings_.random_path) {
        scatter_flow(path, random_id());
    }
    return std::move(path);
}

Path Network::path_back(const ReturnAddress &from) {
    Path path = reverse_path(state_->here, from, settings_);
    refresh_gid_index(path, ports_[path.port]);
    return path;
}

// The description stays as peers know it.
bool Network::reopen(unsigned port) {
    LocalPort &old = ports_[port];
    LocalPort found{};
    if (!old.device->gone() ||
        with_reason(nullptr, [&] { found = open_port(old.info.name, settings_); }) != WEFT_OK ||
        found.info.fabric != old.info.fabric) {
        return false;
    }
    old = std::move(found);
    return true;
}

} // namespace weft::verbs
