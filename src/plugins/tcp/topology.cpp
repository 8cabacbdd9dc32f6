// SPDX-License-Identifier: BSD-3-Clause
// Pairs a peer's addresses with local interfaces, and orders the pairs so that rails come first.
#include "plugins/tcp/topology.hpp"

#include "plugins/tcp/sockets.hpp"

#include <algorithm>
#include <map>

namespace weft::tcp {
namespace {

template <class Key, class Field>
const Interface *find_by(const std::vector<Interface> &interfaces, const Key &key, Field field) {
    const auto found = std::ranges::find(interfaces, key, field);
    return found == interfaces.end() ? nullptr : &*found;
}

/// The addresses of one subnet, each side's in ascending order so that both make the same pairs.
struct Subnet {
    std::vector<const Interface *> locals;
    std::vector<SocketAddress> remotes;

    /// One to one; the side with fewer starts over.
    void pair_off(std::vector<Path> &paths) {
        std::ranges::sort(remotes, {}, &SocketAddress::ip);
        for (std::size_t i = 0; i < std::max(locals.size(), remotes.size()); ++i) {
            paths.push_back(
                {locals[i % locals.size()], remotes[i % remotes.size()], Path::Kind::direct});
        }
    }
};

/// Each device's first path, fastest first; then each one's second, and so on.
std::vector<Path> spread_over_devices(std::vector<Path> paths) {
    std::ranges::stable_sort(paths, std::greater(),
                             [](const Path &path) { return path.interface->speed; });
    std::map<std::string, unsigned> uses;
    std::multimap<unsigned, Path> rounds;
    for (const Path &path : paths) {
        rounds.emplace(uses[path.interface->device]++, path);
    }
    std::ranges::transform(rounds, paths.begin(), [](const auto &entry) { return entry.second; });
    return paths;
}

void append(std::vector<Path> &paths, const std::vector<Path> &more) {
    paths.insert(paths.end(), more.begin(), more.end());
}

} // namespace

bool Topology::allows(const std::string &device) const {
    return find_by(allowed_, device, &Interface::device) != nullptr;
}

bool Topology::shares_subnet(const Interface &interface) const {
    return neighbours_of(interface.ip).size() > 1;
}

std::vector<Path> Topology::paths_to(const Address &peer) {
    std::vector<Path> paths = peer.host == here_ ? local_paths(peer) : std::vector<Path>();
    // Without /proc all hosts look alike.
    if (peer.host != here_ || here_ == HostIdentity{}) {
        append(paths, remote_paths(peer));
    }
    if (paths.empty()) {
        throw Error(WEFT_ERR_NOT_FOUND, "no allowed device can reach an address of the peer (see "
                                        "WEFT_DEVICES and WEFT_TCP_FAMILY on both sides)");
    }
    return paths;
}

std::vector<Path> Topology::local_paths(const Address &peer) const {
    std::vector<Path> paths;
    for (const SocketAddress &listener : peer.listeners) {
        if (const Interface *interface = find_by(allowed_, listener.ip(), &Interface::ip)) {
            paths.push_back({interface, listener, Path::Kind::local});
        }
    }
    std::stable_partition(paths.begin(), paths.end(),
                          [](const Path &path) { return path.interface->ip.is_loopback(); });
    return paths;
}

std::vector<Path> Topology::remote_paths(const Address &peer) {
    std::vector<Subnet> subnets;
    std::vector<Path> routed;
    std::vector<Path> late;
    for (const SocketAddress &listener : peer.listeners) {
        const Ip ip = listener.ip();
        if (ip.is_loopback() || find_by(all_, ip, &Interface::ip) != nullptr) {
            continue; // Both hosts have it, as with a container bridge: it leads here.
        }
        if (auto locals = neighbours_of(ip); !locals.empty()) {
            const auto known = std::ranges::find(subnets, locals, &Subnet::locals);
            (known != subnets.end() ? *known : subnets.emplace_back(Subnet{std::move(locals), {}}))
                .remotes.push_back(listener);
        } else if (const Routing *routing = routing_to(listener)) {
            (routing->late ? late : routed)
                .push_back({routing->interface, listener, routing->kind, routing->failure});
        }
    }
    std::vector<Path> paths;
    for (Subnet &subnet : subnets) {
        subnet.pair_off(paths);
    }
    append(paths, routed);
    paths = spread_over_devices(std::move(paths));
    append(paths, late);
    return paths;
}

/// One address of each allowed device on the subnet of `remote`, in ascending order.
std::vector<const Interface *> Topology::neighbours_of(const Ip &remote) const {
    std::vector<const Interface *> found;
    for (const Interface &interface : allowed_) {
        if (interface.subnet_has(remote) &&
            std::ranges::count(found, interface.device, &Interface::device) == 0) {
            found.push_back(&interface);
        }
    }
    std::ranges::sort(found, {}, &Interface::ip);
    return found;
}

/// The first route found is kept: if its device dies, the path must not move onto another rail.
/// Null if no allowed interface has an address of that family.
const Topology::Routing *Topology::routing_to(const SocketAddress &destination) {
    const auto guess = std::ranges::find_if(allowed_, [&](const Interface &interface) {
        return interface.ip.family() == destination.ip().family() && !interface.ip.is_loopback();
    });
    if (guess == allowed_.end()) {
        return nullptr;
    }
    Routing *known = routings_.find(destination.ip());
    Routing &routing = known != nullptr
                           ? *known
                           : routings_.add(destination.ip(), {&*guess, Path::Kind::unrouted, true});
    if (routing.kind != Path::Kind::unrouted) {
        return &routing;
    }
    std::optional<net::Route> route;
    try {
        route = net::find_route(destination);
        routing.failure = nullptr;
    } catch (const Error &) {
        routing.failure = std::current_exception(); // The peer's other paths still stand.
    }
    if (const Interface *from =
            route ? find_by(allowed_, route->source, &Interface::ip) : nullptr) {
        routing = {from, from->device == route->device ? Path::Kind::direct : Path::Kind::indirect,
                   known != nullptr};
    }
    return &routing;
}

Ends Topology::ends_of(int socket, const SocketAddress &remote, const Path *path) const {
    Ends ends{SocketAddress::local_end(socket), remote, {}, 0, false};
    const Ip source = ends.local.ip();
    if (path != nullptr) {
        ends.device = path->interface->device;
        ends.is_local = path->kind == Path::Kind::local;
    } else if (source.is_loopback() || remote.ip().is_loopback() || source == remote.ip()) {
        ends.is_local = true;
    } else {
        ends.device = bound_device(socket);
        std::optional<net::Route> route; // The connection may have had the last descriptor.
        with_reason(nullptr, [&] { route = net::find_route(remote, &source); });
        ends.is_local = route && route->local;
        // A device without an address cannot be named in WEFT_DEVICES, so the source's stands in.
        if (ends.device.empty() && route && !ends.is_local &&
            find_by(all_, route->device, &Interface::device) != nullptr) {
            ends.device = route->device;
        }
    }
    if (ends.device.empty()) {
        ends.device = device_with(source);
    }
    ends.bandwidth = ends.is_local ? 0 : speed_of(ends.device);
    return ends;
}

std::string Topology::device_with(const Ip &ip) const {
    const auto search = [&](const std::vector<Interface> &interfaces) {
        const auto found = std::ranges::find_if(interfaces, [&](const Interface &interface) {
            return interface.ip == ip || (interface.ip.is_loopback() && ip.is_loopback());
        });
        return found == interfaces.end() ? std::string() : found->device;
    };
    const std::string device = search(all_);
    return device.empty() ? search(list_interfaces()) : device;
}

/// A device that had no carrier at first may know its speed by now. Asking takes a descriptor, and
/// the connection may have had the last one; then the speed stays unknown.
std::uint64_t Topology::speed_of(const std::string &device) const {
    const Interface *known = find_by(allowed_, device, &Interface::device);
    std::uint64_t speed = known != nullptr ? known->speed : 0;
    if (speed == 0) {
        with_reason(nullptr, [&] { speed = net::device_speed(device); });
    }
    return speed;
}

} // namespace weft::tcp
