// SPDX-License-Identifier: BSD-3-Clause
// Finds the best pair of GIDs between any two ports, then pairs the ports off so that rails come
// first.
#include "plugins/verbs/pairing.hpp"

#include <tuple>

namespace weft::verbs {
namespace {

constexpr std::size_t max_paths = 32;
constexpr unsigned max_lanes = 16;
constexpr std::uint32_t flow_label_mask = 0xfffff;
/// In ReturnAddress::flow_label: InfiniBand packets need a global route header.
constexpr std::uint32_t with_grh = 1U << 31;

/// How two GIDs are joined; the first is best.
enum class Reach : std::uint8_t {
    same_port,
    by_route,        ///< The kernel would send from this very address.
    same_subnet,     ///< On the link, although the kernel prefers another way.
    by_source_route, ///< Packets from this address leave by its interface.
    link_local,      ///< A guess, as such addresses do not tell which link they are on.
    none
};

struct Pair {
    unsigned local_port;
    unsigned remote_port;
    const Gid *local = nullptr;
    const Gid *remote = nullptr;
    Reach reach = Reach::none;

    /// Among the GIDs of two ports.
    [[nodiscard]] auto rank() const {
        return std::tuple(reach == Reach::link_local || is_link_local(local->value),
                          local->type == Gid::Type::roce_v1, reach, !local->value.is_v4());
    }

    /// Among pairs of ports. It must be the same from both ends, so routes play no part.
    [[nodiscard]] unsigned remoteness() const;
};

bool in_subnet(const Gid &gid, const net::Ip &other, unsigned prefix) {
    for (unsigned bit = 0; bit < prefix; bit += 8) {
        const unsigned mask = 0xff00U >> std::min(prefix - bit, 8U);
        if (((gid.value.bytes[bit / 8] ^ other.bytes[bit / 8]) & mask) != 0) {
            return false;
        }
    }
    return true;
}

unsigned Pair::remoteness() const {
    if (reach == Reach::same_port || reach == Reach::link_local) {
        return reach == Reach::same_port ? 0 : 3;
    }
    return in_subnet(*local, remote->value, local->prefix) ? 1 : 2;
}

bool only_link_local(const PortInfo &port) {
    return std::ranges::all_of(port.gids, is_link_local, &Gid::value);
}

std::string text_of_ip(const net::Ip &ip) {
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(ip.family(), ip.native().data(), text.data(), text.size());
    return text.data();
}

class Matcher {
public:
    Matcher(const Description &here, const Description &peer, const RouteLookup &route)
        : here_(here), peer_(peer), route_(route) {}

    [[nodiscard]] Pair best_between(unsigned local_port, unsigned remote_port) const {
        const PortInfo &near = here_.ports[local_port];
        const PortInfo &far = peer_.ports[remote_port];
        Pair best{local_port, remote_port};
        for (const Gid &local : near.gids) {
            for (const Gid &remote : far.gids) {
                const Pair pair{local_port, remote_port, &local, &remote,
                                reach(near, local, far, remote)};
                if (pair.reach != Reach::none &&
                    (best.reach == Reach::none || pair.rank() < best.rank())) {
                    best = pair;
                }
            }
        }
        return best;
    }

private:
    [[nodiscard]] Reach reach(const PortInfo &near, const Gid &local, const PortInfo &far,
                              const Gid &remote) const {
        if (near.fabric != far.fabric || local.type != remote.type ||
            local.value.is_v4() != remote.value.is_v4()) {
            return Reach::none;
        }
        if (near.fabric == Fabric::infiniband) {
            if (!is_unicast(near.lid) || !is_unicast(far.lid) ||
                !in_subnet(local, remote.value, 64)) {
                return Reach::none;
            }
            return local.value == remote.value ? Reach::same_port : Reach::same_subnet;
        }
        if (here_.host != peer_.host && is_ours(remote.value)) {
            return Reach::none; // Both hosts have it, so it leads here.
        }
        if (local.value == remote.value) {
            return Reach::same_port;
        }
        if (is_link_local(local.value) || is_link_local(remote.value)) {
            // Ports that both have proper addresses are as far apart as those say.
            return is_link_local(local.value) && is_link_local(remote.value) &&
                           (only_link_local(near) || only_link_local(far))
                       ? Reach::link_local
                       : Reach::none;
        }
        return reach_by_ip(local, remote.value);
    }

    [[nodiscard]] Reach reach_by_ip(const Gid &local, const net::Ip &remote) const {
        const bool on_link = in_subnet(local, remote, local.prefix);
        if (!on_link && local.type == Gid::Type::roce_v1) {
            return Reach::none; // It crosses no router.
        }
        const auto preferred = route_(remote, nullptr);
        if (preferred && preferred->device == local.interface && preferred->source == local.value) {
            return Reach::by_route;
        }
        if (on_link) {
            return Reach::same_subnet;
        }
        const auto own = route_(remote, &local.value);
        return own && own->device == local.interface ? Reach::by_source_route : Reach::none;
    }

    [[nodiscard]] bool is_ours(const net::Ip &ip) const {
        return std::ranges::any_of(here_.ports, [&](const PortInfo &port) {
            return std::ranges::count(port.gids, ip, &Gid::value) != 0;
        });
    }

    const Description &here_;
    const Description &peer_;
    const RouteLookup &route_;
};

/// One to one as far as that goes, then for the ports that are left on either side. The other pairs
/// follow: they take over when a port fails, or where two fabrics look alike.
std::vector<Pair> pair_off(std::vector<Pair> pairs) {
    std::ranges::stable_sort(pairs, {}, &Pair::remoteness);
    std::array<bool, max_ports> local_used{};
    std::array<bool, max_ports> remote_used{};
    std::vector<Pair> ordered;
    for (const int most_used : {0, 1, 2}) {
        const auto round = std::ssize(ordered);
        for (Pair &pair : pairs) {
            if (pair.reach != Reach::none &&
                local_used[pair.local_port] + remote_used[pair.remote_port] <= most_used) {
                local_used[pair.local_port] = remote_used[pair.remote_port] = true;
                ordered.push_back(pair);
                pair.reach = Reach::none;
            }
        }
        std::ranges::stable_sort(ordered.begin() + round, ordered.end(), {}, [](const Pair &pair) {
            return std::pair(pair.reach == Reach::link_local, pair.local_port);
        });
    }
    return ordered;
}

unsigned lanes_of(const Gid &gid, const Settings &settings) {
    return gid.lanes > 1 ? std::min(settings.lag_paths.value_or(gid.lanes), max_lanes) : 1;
}

/// `way` is valid, and leads from `gid` of that port.
Path path_along(const Description &here, unsigned index, const Gid &gid, const ReturnAddress &way,
                const Settings &settings) {
    const PortInfo &port = here.ports[index];
    const bool by_lid = port.fabric == Fabric::infiniband;
    const unsigned lanes = lanes_of(gid, settings);
    Path path{};
    path.port = index;
    path.remote_port = way.destination_port;
    path.device = port.name + (lanes > 1 ? "/" + std::to_string(way.lane % lanes + 1) : "");
    path.remote =
        by_lid ? "LID " + std::to_string(way.destination_lid) : text_of_ip(way.destination);
    path.bandwidth = port.bandwidth / lanes;
    path.mtu = static_cast<ibv_mtu>(way.mtu);
    path.back = way;
    path.has_ip = !by_lid;
    path.scope = !by_lid && is_link_local(gid.value) ? gid.interface_index : 0;
    path.ah.port_num = port.number;
    path.ah.sl = settings.service_level;
    path.ah.dlid = by_lid ? way.destination_lid : 0;
    path.ah.is_global = !by_lid || port.needs_grh || (way.flow_label & with_grh) != 0;
    std::ranges::copy(way.destination.bytes, path.ah.grh.dgid.raw);
    path.ah.grh.flow_label = way.flow_label & flow_label_mask;
    path.ah.grh.sgid_index = gid.index;
    path.ah.grh.hop_limit = settings.hop_limit;
    path.ah.grh.traffic_class = settings.traffic_class;
    return path;
}

/// A device makes the UDP source port from the flow label, and one of its own from a label of zero.
/// Neighbouring ports are what a bond's hash spreads best.
std::uint32_t flow_of_lane(unsigned lane, std::uint64_t random = 0) {
    constexpr unsigned source_ports = 1 << 14;
    return (1 + random % (source_ports / max_lanes - 1)) * max_lanes + lane;
}

Path path_of(const Description &here, const Description &peer, const Pair &pair, unsigned lane,
             const Settings &settings) {
    const PortInfo &near = here.ports[pair.local_port];
    const PortInfo &far = peer.ports[pair.remote_port];
    ReturnAddress way{pair.local->value,
                      pair.remote->value,
                      lanes_of(*pair.local, settings) > 1 ? flow_of_lane(lane) : 0,
                      near.lid,
                      far.lid,
                      static_cast<std::uint8_t>(pair.remote_port),
                      pair.local->type,
                      static_cast<std::uint8_t>(std::min(near.mtu, far.mtu)),
                      static_cast<std::uint8_t>(lane)};
    if (near.fabric == Fabric::infiniband && (near.needs_grh || far.needs_grh)) {
        way.flow_label |= with_grh;
    }
    Path path = path_along(here, pair.local_port, *pair.local, way, settings);
    path.service = peer.services[pair.remote_port];
    return path;
}

/// "RoCE 192.0.2.1, InfiniBand LID 3", for the first few ports.
std::string summary_of(const Description &description) {
    std::string text;
    for (const PortInfo &port :
         std::span(description.ports).first(std::min<std::size_t>(description.ports.size(), 3))) {
        text += (text.empty() ? "" : ", ") + (port.name.empty() ? "" : port.name + " ");
        if (port.fabric == Fabric::infiniband) {
            text += "InfiniBand LID " + std::to_string(port.lid);
        } else {
            text += port.fabric == Fabric::iwarp ? "iWARP " : "RoCE ";
            text += port.gids.empty() ? "with no address" : text_of_ip(port.gids[0].value);
        }
    }
    return text.empty() ? "none" : text;
}

} // namespace

void select_gids(PortInfo &port, const Settings &settings) {
    // An address handle has 8 bits for the index.
    std::erase_if(port.gids, [](const Gid &gid) {
        return gid.index > UINT8_MAX || !is_unicast(gid.value, gid.type);
    });
    if (settings.gid_index && port.fabric != Fabric::iwarp) {
        std::erase_if(port.gids, [&](const Gid &gid) { return gid.index != *settings.gid_index; });
        if (port.gids.empty()) {
            throw Error(WEFT_ERR_SETTING,
                        port.name + " has no GID at index " + std::to_string(*settings.gid_index) +
                            " (see `ibv_devinfo -v`); set the transport's GID_INDEX to auto");
        }
    }
    if (port.fabric == Fabric::infiniband) {
        port.gids.resize(std::min<std::size_t>(port.gids.size(), 1), Gid{});
        return;
    }
    std::ranges::stable_sort(port.gids, {}, [](const Gid &gid) {
        return std::tuple(is_link_local(gid.value), gid.type == Gid::Type::roce_v1,
                          !gid.value.is_v4());
    });
}

bool comes_before(const PortInfo &one, const PortInfo &other) {
    return std::tuple(!one.active, one.distance, other.bandwidth) <
           std::tuple(!other.active, other.distance, one.bandwidth);
}

std::vector<Path> choose_paths(const Description &here, const Description &peer,
                               const Settings &settings, const RouteLookup &route) {
    const Matcher matcher(here, peer, route);
    std::vector<Pair> pairs;
    for (unsigned local = 0; local < here.ports.size(); ++local) {
        for (unsigned remote = 0; remote < peer.ports.size(); ++remote) {
            if (const Pair pair = matcher.best_between(local, remote); pair.reach != Reach::none) {
                pairs.push_back(pair);
            }
        }
    }
    std::vector<Path> paths;
    for (const Pair &pair : pair_off(std::move(pairs))) {
        const unsigned lanes = lanes_of(*pair.local, settings);
        for (unsigned lane = 0; lane < lanes && paths.size() < max_paths; ++lane) {
            paths.push_back(path_of(here, peer, pair, lane, settings));
        }
    }
    if (paths.empty()) {
        throw Error(WEFT_ERR_NOT_FOUND, "no route joins a port here (" + summary_of(here) +
                                            ") to one of the peer's (" + summary_of(peer) +
                                            "); see WEFT_DEVICES and `ip route` on both sides");
    }
    return paths;
}

Path reverse_path(const Description &here, const ReturnAddress &from, const Settings &settings) {
    if (from.destination_port < here.ports.size() && from.mtu >= IBV_MTU_256 &&
        is_unicast(from.source, from.type) && from.source.is_v4() == from.destination.is_v4() &&
        (from.type != Gid::Type::infiniband || is_unicast(from.source_lid))) {
        const PortInfo &port = here.ports[from.destination_port];
        const ReturnAddress way{
            from.destination, from.source,
            from.flow_label,  port.lid,
            from.source_lid,  0,
            from.type,        std::min(from.mtu, static_cast<std::uint8_t>(port.mtu)),
            from.lane};
        for (const Gid &gid : port.gids) {
            if (gid.value == from.destination && gid.type == from.type) {
                return path_along(here, from.destination_port, gid, way, settings);
            }
        }
    }
    throw Error(WEFT_ERR_PROTOCOL, "the peer named a path that does not end here");
}

void scatter_flow(Path &path, std::uint64_t random) {
    if (path.back.type == Gid::Type::roce_v2) {
        path.ah.grh.flow_label = path.back.flow_label = flow_of_lane(path.back.lane, random);
    }
}

} // namespace weft::verbs
