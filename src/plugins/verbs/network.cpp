// SPDX-License-Identifier: BSD-3-Clause
// Opens a worker's ports, and puts the kernel's routes and today's GID tables behind the pairing.
#include "plugins/verbs/network.hpp"

#include "plugins/verbs/numa.hpp"
#include "plugins/verbs/pairing.hpp"
#include "support/plugin_calls.hpp"
#include "support/random.hpp"
#include "support/recent.hpp"

#include <map>

namespace weft::verbs {

namespace {

/// The routes to one destination, by their source or zeros.
using Routes = std::map<net::Ip, std::optional<net::Route>>;
using KnownRoutes = Recent<net::Ip, Routes, net::remembered_routes>;

/// The questions of one pairing. What led to no path is not kept, as the route may yet come.
class Inquiry {
public:
    explicit Inquiry(KnownRoutes &known) : known_(known) {}

    /// A question that cannot be put counts as no route, since a peer on the subnet needs none.
    std::optional<net::Route> route(const net::Ip &destination, const net::Ip *source) {
        const net::Ip from = source != nullptr ? *source : net::Ip{};
        if (const Routes *kept = known_.find(destination);
            kept != nullptr && kept->contains(from)) {
            return kept->at(from);
        }
        const auto [entry, is_new] = learned_[destination].try_emplace(from);
        try {
            if (is_new) {
                entry->second = net::find_route({destination, 0}, source);
            }
        } catch (const Error &) {
            failure_ = std::current_exception();
        }
        return entry->second;
    }

    /// Throws why a question could not be put, if one could not.
    void require_answers() const {
        if (failure_) {
            std::rethrow_exception(failure_);
        }
    }

    void keep() {
        for (auto &[destination, routes] : learned_) {
            if (Routes *kept = known_.find(destination)) {
                kept->merge(routes);
            } else {
                known_.add(destination, std::move(routes));
            }
        }
    }

private:
    KnownRoutes &known_;
    std::map<net::Ip, Routes> learned_;
    std::exception_ptr failure_;
};

} // namespace

struct Network::State {
    Description here;
    /// The first answers are kept: if a device dies, its paths must not move onto another rail.
    KnownRoutes routes;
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
    const Description there = parse_description(peer);
    Inquiry inquiry(state_->routes);
    std::vector<Path> paths;
    try {
        paths = choose_paths(
            state_->here, there, settings_,
            [&](const net::Ip &to, const net::Ip *from) { return inquiry.route(to, from); });
    } catch (const Error &) {
        inquiry.require_answers();
        throw;
    }
    inquiry.keep();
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
