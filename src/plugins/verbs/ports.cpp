// SPDX-License-Identifier: BSD-3-Clause
// Asks a device about its ports, and finds the ports that a plugin can use.
#include "plugins/verbs/ports.hpp"

#include "plugins/verbs/open_device.hpp"
#include "plugins/verbs/sysfs.hpp"
#include "support/plugin_calls.hpp"
#include "support/routes.hpp"

#include <bit>
#include <netpacket/packet.h>

namespace weft::verbs {
namespace {

constexpr std::uint16_t full_member = 0x8000;

/// Of the link, less its encoding. Both arguments have one bit set.
std::uint64_t link_bandwidth(unsigned speed, unsigned width) {
    constexpr std::array<std::uint64_t, 8> megabits{2000,  4000,  8000,  10000,
                                                    13640, 25000, 50000, 100000};
    constexpr std::array<unsigned, 5> wires{1, 4, 8, 12, 2};
    const unsigned speed_bit = std::countr_zero(speed);
    const unsigned width_bit = std::countr_zero(width);
    return speed_bit < megabits.size() && width_bit < wires.size()
               ? megabits[speed_bit] * wires[width_bit] * net::bytes_per_megabit
               : 0;
}

std::string interface_name(unsigned index) {
    std::array<char, IF_NAMESIZE> name{};
    return index != 0 && if_indextoname(index, name.data()) != nullptr ? name.data() : "";
}

unsigned prefix_length(const net::Interface &interface) {
    unsigned bits = interface.ip.is_v4() ? 96 : 0;
    for (const std::uint8_t byte : std::span(interface.mask.bytes).subspan(bits / 8)) {
        bits += std::popcount(byte);
    }
    return bits;
}

std::vector<ibv_gid_entry> gid_entries(const Device &device, std::uint8_t number) {
    // The answer covers all ports, and fails unless it all fits.
    std::vector<ibv_gid_entry> entries;
    ssize_t count = -EINVAL;
    for (std::size_t room = 64; count == -EINVAL && room <= 1 << 14; room *= 4) {
        entries.resize(room);
        count = ibv_query_gid_table(device.context(), entries.data(), room, 0);
    }
    if (count < 0) {
        device.fail("reading the GID table", static_cast<int>(count));
    }
    entries.resize(count);
    std::erase_if(entries, [&](const ibv_gid_entry &entry) { return entry.port_num != number; });
    return entries;
}

/// An iWARP GID starts with the hardware address, which VLANs on the interface share.
std::vector<std::string> interfaces_of_iwarp(const ibv_gid_entry &entry) {
    std::vector<std::string> names{interface_name(entry.ndev_ifindex)};
    ifaddrs *first = nullptr;
    if (getifaddrs(&first) != 0) {
        throw_errno("listing the network interfaces");
    }
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> owner(first, freeifaddrs);
    for (const ifaddrs *each = first; each != nullptr; each = each->ifa_next) {
        const auto *link = reinterpret_cast<const sockaddr_ll *>(each->ifa_addr);
        if (link != nullptr && link->sll_family == AF_PACKET && link->sll_halen == 6 &&
            std::memcmp(link->sll_addr, entry.gid.raw, 6) == 0) {
            names.emplace_back(each->ifa_name);
        }
    }
    return names;
}

std::vector<Gid> addresses_of_iwarp(const ibv_gid_entry &entry) {
    const std::vector<std::string> names = interfaces_of_iwarp(entry);
    std::vector<Gid> gids;
    for (const net::Interface &interface : net::list_interfaces()) {
        if (std::ranges::count(names, interface.device) != 0) {
            gids.push_back({interface.ip, Gid::Type::iwarp, 0, interface.device,
                            if_nametoindex(interface.device.c_str()), prefix_length(interface)});
        }
    }
    return gids;
}

Gid gid_of(const ibv_gid_entry &entry, const std::vector<net::Interface> &interfaces) {
    Gid gid{net::Ip::from_native(bytes_at(entry.gid.raw, sizeof entry.gid.raw)),
            entry.gid_type == IBV_GID_TYPE_ROCE_V2   ? Gid::Type::roce_v2
            : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? Gid::Type::roce_v1
                                                     : Gid::Type::infiniband,
            entry.gid_index, interface_name(entry.ndev_ifindex), entry.ndev_ifindex};
    for (const net::Interface &interface : interfaces) {
        if (interface.ip == gid.value && interface.device == gid.interface) {
            gid.prefix = prefix_length(interface);
        }
    }
    return gid;
}

std::vector<Gid> read_gids(const Device &device, const PortInfo &port) {
    const std::vector<ibv_gid_entry> entries = gid_entries(device, port.number);
    if (port.fabric == Fabric::iwarp) {
        return entries.empty() ? std::vector<Gid>() : addresses_of_iwarp(entries[0]);
    }
    const std::vector<net::Interface> interfaces = net::list_interfaces();
    std::vector<Gid> gids;
    for (const ibv_gid_entry &entry : entries) {
        Gid gid = gid_of(entry, interfaces);
        if (gid.type == Gid::Type::roce_v2) {
            const Gid *last = gids.empty() ? nullptr : &gids.back();
            const bool known =
                last != nullptr && last->type == gid.type && last->interface == gid.interface;
            gid.lanes = known ? last->lanes : bond_lanes("/sys", device.name(), gid.interface);
        }
        // A RoCE GID without an interface belongs to another network namespace.
        if (port.fabric == Fabric::infiniband || !gid.interface.empty()) {
            gids.push_back(std::move(gid));
        }
    }
    return gids;
}

std::vector<std::uint16_t> read_partition_keys(const Device &device, std::uint8_t number,
                                               unsigned count) {
    std::vector<std::uint16_t> keys(count);
    for (unsigned index = 0; index < count; ++index) {
        __be16 key = 0;
        ibv_query_pkey(device.context(), number, static_cast<int>(index), &key);
        keys[index] = ntohs(key);
    }
    return keys;
}

std::string why_no_devices() {
    const std::vector<std::string> known = list_directory("/sys/class/infiniband");
    if (known.empty()) {
        return "this host has no RDMA device (`rdma link add NAME type rxe netdev INTERFACE` makes "
               "one in software)";
    }
    return "the kernel has " + known[0] +
           ", but libibverbs cannot use it: install its provider (ibverbs-providers), load "
           "ib_uverbs, and give a container /dev/infiniband";
}

/// Why ports cannot be used. Each reason is given once, so that a host with many adapters does not
/// crowd the remedy out of an error message.
class Refusals {
public:
    /// `port` is empty if the reason names its subject.
    void add(const std::string &port, const std::string &why) {
        const auto same = std::ranges::find(refusals_, why, &Refusal::why);
        if (same == refusals_.end()) {
            refusals_.push_back({port, why});
        } else if (!port.empty()) {
            same->ports += ", " + port;
        }
    }

    [[nodiscard]] bool empty() const { return refusals_.empty(); }

    [[nodiscard]] std::string text() const {
        std::string all;
        for (const auto &[ports, why] : refusals_) {
            all.append(all.empty() ? "" : "; ").append(ports);
            all.append(ports.empty() ? "" : ": ").append(why);
        }
        return all;
    }

private:
    struct Refusal {
        std::string ports;
        std::string why;
    };

    std::vector<Refusal> refusals_;
};

/// Adds the ports to `usable`, or their objections to `reasons`.
void examine(ibv_device &handle, Objection objection, std::vector<std::string> &usable,
             Refusals &reasons) {
    try {
        const std::shared_ptr<Device> device = OpenDevice::open(handle);
        for (unsigned number = 1; number <= device->limits().phys_port_cnt; ++number) {
            const PortInfo port = describe_port(*device, number);
            if (const std::string why = objection != nullptr ? objection(*device, port) : "";
                !why.empty()) {
                reasons.add(port.name, why);
            } else {
                usable.push_back(port.name);
            }
        }
    } catch (const Error &error) {
        reasons.add("", error.what());
    }
}

} // namespace

PortInfo describe_port(const Device &device, std::uint8_t number) {
    ibv_port_attr attributes{};
    if (const int code = ibv_query_port(device.context(), number, &attributes)) {
        device.fail("asking about port " + std::to_string(number), code);
    }
    PortInfo port{device.name() + ":" + std::to_string(number), number};
    port.fabric = device.can().iwarp                                 ? Fabric::iwarp
                  : attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? Fabric::roce
                                                                     : Fabric::infiniband;
    port.active = attributes.state == IBV_PORT_ACTIVE;
    port.needs_grh = (attributes.flags & IBV_QPF_GRH_REQUIRED) != 0;
    port.lid = attributes.lid;
    port.mtu = std::clamp(attributes.active_mtu, IBV_MTU_256, IBV_MTU_4096);
    port.bandwidth = link_bandwidth(attributes.active_speed, attributes.active_width);
    port.node = device_node("/sys", device.name());
    port.gids = read_gids(device, port);
    if (port.fabric == Fabric::infiniband) {
        port.partition_keys = read_partition_keys(device, number, attributes.pkey_tbl_len);
    } else if (const std::uint64_t speed =
                   port.gids.empty() ? 0 : net::device_speed(port.gids.back().interface)) {
        port.bandwidth = speed; // Verbs round an Ethernet speed to one of InfiniBand's.
    }
    return port;
}

bool is_active(const Device &device, std::uint8_t number) {
    ibv_port_attr attributes{};
    return !device.gone() && ibv_query_port(device.context(), number, &attributes) == 0 &&
           attributes.state == IBV_PORT_ACTIVE;
}

weft_status_t probe(Objection objection, void (*found)(void *, const char *), void *arg,
                    weft_reason_t *reason) {
    return with_reason(reason, [&] {
        const DeviceList list;
        std::vector<std::string> usable;
        Refusals reasons;
        for (ibv_device *handle : list.devices()) {
            if (handle->transport_type == IBV_TRANSPORT_IB ||
                handle->transport_type == IBV_TRANSPORT_IWARP) {
                examine(*handle, objection, usable, reasons);
            } else {
                reasons.add(handle->name, "it is not InfiniBand, RoCE or iWARP");
            }
        }
        if (usable.empty()) {
            throw Error(WEFT_ERR_UNSUPPORTED, reasons.empty() ? why_no_devices() : reasons.text());
        }
        std::ranges::sort(usable);
        for (const std::string &name : usable) {
            found(arg, name.c_str());
        }
    });
}

std::uint16_t partition_index(const PortInfo &port, std::optional<std::uint16_t> wanted) {
    if (port.fabric != Fabric::infiniband) {
        return 0;
    }
    const auto partition = [](std::uint16_t key) { return key & ~full_member; };
    for (const std::uint16_t membership : {full_member, std::uint16_t{0}}) {
        const auto match = std::ranges::find_if(port.partition_keys, [&](std::uint16_t key) {
            return partition(key) != 0 && (key & full_member) == membership &&
                   (!wanted || partition(key) == partition(*wanted));
        });
        if (match != port.partition_keys.end()) {
            return match - port.partition_keys.begin();
        }
    }
    std::array<char, 24> name{"any partition"};
    if (wanted) {
        (void)std::snprintf(name.data(), name.size(), "partition 0x%04x", *wanted);
    }
    throw Error(WEFT_ERR_SETTING, port.name + " is not in " + name.data() +
                                      "; ask the subnet manager, or change PARTITION_KEY");
}

} // namespace weft::verbs
