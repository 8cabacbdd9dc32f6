// SPDX-License-Identifier: BSD-3-Clause
// The wire format of a description: a head, then each port followed by its GIDs. Integers are
// little-endian, and GIDs in network order.
#include "plugins/verbs/address.hpp"

#include <algorithm>
#include <tuple>

namespace weft::verbs {
namespace {

constexpr std::uint32_t description_version = 1;

struct WireHead {
    std::uint32_t version;
    std::uint32_t port_count;
    HostIdentity host;
};
static_assert(sizeof(WireHead) == 32);

struct WirePort {
    std::uint64_t service;
    std::uint16_t lid;
    Fabric fabric;
    std::uint8_t mtu;
    std::uint8_t needs_grh;
    std::uint8_t gid_count;
    std::uint16_t unused;
};
static_assert(sizeof(WirePort) == 16);

struct WireGid {
    net::Ip value;
    Gid::Type type;
};
static_assert(sizeof(WireGid) == 17);

struct WireShort {
    net::Ip gid;
    std::array<std::uint16_t, 3> service;
    std::uint16_t lid;
    HostIdentity::Mark<3> host;
    /// From the lowest: two bits of fabric, two of the GID's type, three of MTU, and `needs_grh`.
    std::uint8_t traits;
};
static_assert(sizeof(WireShort) == 28);

constexpr std::size_t max_gids = 16;

[[noreturn]] void refuse_description(const char *why) {
    throw Error(WEFT_ERR_PROTOCOL, std::string("the peer's RDMA address ") + why);
}

} // namespace

bool is_link_local(const net::Ip &ip) {
    return ip.bytes[0] == 0xfe && (ip.bytes[1] & 0xc0) == 0x80;
}

bool is_unicast(const net::Ip &gid, Gid::Type type) {
    return type == Gid::Type::infiniband ? gid.bytes[0] != 0xff
                                         : gid.is_dialable() || is_link_local(gid);
}

bool is_unicast(std::uint16_t lid) {
    return lid != 0 && lid < 0xc000;
}

std::vector<std::byte> pack_description(const Description &description) {
    const std::size_t count = description.ports.size();
    Writer writer;
    writer.write(
        WireHead{description_version, static_cast<std::uint32_t>(count), description.host});
    for (std::size_t i = 0; i < count; ++i) {
        const PortInfo &port = description.ports[i];
        const std::size_t room = (max_description - sizeof(WireHead)) / count - sizeof(WirePort);
        const std::size_t gids = std::min({port.gids.size(), room / sizeof(WireGid), max_gids});
        writer.write(WirePort{i < description.services.size() ? description.services[i] : 0,
                              port.lid, port.fabric, static_cast<std::uint8_t>(port.mtu),
                              port.needs_grh, static_cast<std::uint8_t>(gids), 0});
        for (const Gid &gid : std::span(port.gids).first(gids)) {
            writer.write(WireGid{gid.value, gid.type});
        }
    }
    return {writer.bytes().begin(), writer.bytes().end()};
}

Description parse_description(Bytes bytes) {
    Reader reader(bytes);
    const auto head = reader.read<WireHead>();
    if (reader.ok() && head.version != description_version) {
        refuse_description("is of another version");
    }
    if (head.port_count > max_ports) {
        refuse_description("has too many ports");
    }
    Description description{head.host, {}, {}};
    for (unsigned i = 0; i < head.port_count; ++i) {
        const auto wire = reader.read<WirePort>();
        if (reader.ok() &&
            (wire.mtu < IBV_MTU_256 || wire.mtu > IBV_MTU_4096 || wire.gid_count > max_gids)) {
            refuse_description("has a port that makes no sense");
        }
        description.services.push_back(wire.service);
        PortInfo &port = description.ports.emplace_back();
        port.fabric = wire.fabric; // One that is unknown here pairs with nothing.
        port.needs_grh = wire.needs_grh != 0;
        port.lid = wire.lid;
        port.mtu = static_cast<ibv_mtu>(wire.mtu);
        for (unsigned each = 0; each < wire.gid_count; ++each) {
            if (const auto gid = reader.read<WireGid>(); is_unicast(gid.value, gid.type)) {
                port.gids.push_back({gid.value, gid.type, 0});
            }
        }
    }
    if (!reader.ok()) {
        refuse_description("is cut short");
    }
    return description;
}

Writer abridge_description(Bytes packed) {
    const Description description = parse_description(packed);
    if (description.ports.empty() || description.ports.front().gids.empty()) {
        refuse_description("has no short form");
    }
    const PortInfo &port = description.ports.front();
    const Gid &gid = *std::ranges::min_element(port.gids, {}, [](const Gid &each) {
        return std::tuple(is_link_local(each.value), each.type == Gid::Type::roce_v1,
                          !each.value.is_v4());
    });
    const unsigned traits = static_cast<unsigned>(port.fabric) |
                            static_cast<unsigned>(gid.type) << 2 |
                            static_cast<unsigned>(port.mtu) << 4 | (port.needs_grh ? 0x80U : 0U);
    WireShort wire{
        gid.value, {}, port.lid, description.host.mark<3>(), static_cast<std::uint8_t>(traits)};
    std::memcpy(wire.service.data(), description.services.data(), sizeof wire.service);
    Writer writer;
    writer.write(wire);
    return writer;
}

std::vector<std::byte> expand_description(Bytes abridged) {
    Reader reader(abridged);
    const auto wire = reader.read<WireShort>();
    if (!reader.ok()) {
        refuse_description("is cut short");
    }
    Description description{HostIdentity::marked(wire.host), {PortInfo{}}, {0}};
    std::memcpy(description.services.data(), wire.service.data(), sizeof wire.service);
    PortInfo &port = description.ports.front();
    port.fabric = static_cast<Fabric>(wire.traits & 3);
    port.gids.push_back({wire.gid, static_cast<Gid::Type>(wire.traits >> 2 & 3), 0});
    port.mtu = static_cast<ibv_mtu>(wire.traits >> 4 & 7);
    port.needs_grh = (wire.traits & 0x80) != 0;
    port.lid = wire.lid;
    return pack_description(description);
}

} // namespace weft::verbs
