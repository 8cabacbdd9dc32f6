// SPDX-License-Identifier: BSD-3-Clause
// What ethtool and rtnetlink say about a network device or a route at this moment. Unlike /sys,
// they answer for the caller's network namespace. None of it sends a packet.
#pragma once

#include "support/acceptor.hpp"
#include "support/network.hpp"

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <optional>
#include <sys/ioctl.h>

namespace weft::net {

struct Route {
    std::string device;
    Ip source;
    bool local; ///< The destination is this network stack.
};

/// For how many of its peers' addresses a port remembers the first route, at least.
inline constexpr std::size_t remembered_routes = 16384;

inline constexpr std::uint64_t bytes_per_megabit = 125'000;

inline bool ask_device(const std::string &device, unsigned long question, ifreq &request) {
    device.copy(request.ifr_name, sizeof request.ifr_name - 1);
    return ioctl(open_socket(AF_INET, SOCK_DGRAM).get(), question, &request) == 0;
}

template <class Answer> std::optional<Answer> ask_driver(const std::string &device, __u32 command) {
    Answer answer{};
    answer.cmd = command;
    ifreq request{};
    request.ifr_data = reinterpret_cast<char *>(&answer);
    return ask_device(device, SIOCETHTOOL, request) ? std::optional(answer) : std::nullopt;
}

inline void write_attribute(Writer &writer, unsigned short type, Bytes value) {
    writer.write(rtattr{static_cast<unsigned short>(RTA_LENGTH(value.size())), type});
    writer.append(value);
}

inline Writer route_request(const SocketAddress &destination, const Ip *source) {
    const Ip ip = destination.ip();
    rtmsg route{};
    route.rtm_family = static_cast<unsigned char>(ip.family());
    route.rtm_dst_len = ip.is_v4() ? 32 : 128;
    route.rtm_src_len = source != nullptr ? route.rtm_dst_len : 0;
    Writer body;
    body.write(route);
    write_attribute(body, RTA_DST, ip.native());
    if (source != nullptr) {
        write_attribute(body, RTA_SRC, source->native());
    }
    if (const std::uint32_t scope = destination.scope(); scope != 0) {
        write_attribute(body, RTA_OIF, bytes_at(&scope, sizeof scope));
    }
    Writer request;
    request.write(nlmsghdr{static_cast<__u32>(NLMSG_LENGTH(body.bytes().size())), RTM_GETROUTE,
                           NLM_F_REQUEST, 0, 0});
    request.append(body.bytes());
    return request;
}

/// A shortage says nothing about the route, and may pass.
inline void throw_if_shortage(int code) {
    if (code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOBUFS) {
        throw_errno("asking the kernel for a route", code);
    }
}

/// Empty if the device has gone.
inline std::string device_numbered(unsigned index) {
    std::array<char, IF_NAMESIZE> name{};
    if (if_indextoname(index, name.data()) == nullptr) {
        throw_if_shortage(errno);
        return {};
    }
    return name.data();
}

inline std::optional<Route> parse_route(Reader reply) {
    if (const auto type = reply.read<nlmsghdr>().nlmsg_type; type != RTM_NEWROUTE) {
        throw_if_shortage(type == NLMSG_ERROR ? -reply.read<int>() : 0);
        return std::nullopt;
    }
    Route route{{}, {}, reply.read<rtmsg>().rtm_type == RTN_LOCAL};
    while (!reply.rest().empty()) {
        const auto attribute = reply.read<rtattr>();
        const Bytes value = reply.take(RTA_ALIGN(attribute.rta_len) - sizeof attribute);
        if (attribute.rta_type == RTA_PREFSRC) {
            route.source = Ip::from_native(value);
        } else if (attribute.rta_type == RTA_OIF) {
            route.device = device_numbered(Reader(value).read<unsigned>());
        }
    }
    return route;
}

/// In bytes a second; zero if the driver does not tell.
inline std::uint64_t device_speed(const std::string &device) {
    const auto settings = ask_driver<ethtool_cmd>(device, ETHTOOL_GSET);
    const __u32 megabits = settings ? ethtool_cmd_speed(&*settings) : 0;
    return megabits == static_cast<__u32>(SPEED_UNKNOWN) ? 0 : megabits * bytes_per_megabit;
}

/// Throws WEFT_ERR_UNREACHABLE if the device is gone, is down or has no carrier.
inline void require_carrier(const std::string &device) {
    if (ifreq request{};
        !ask_device(device, SIOCGIFFLAGS, request) || (request.ifr_flags & IFF_UP) == 0) {
        throw Error(WEFT_ERR_UNREACHABLE, device + " is down");
    }
    // IFF_RUNNING follows the carrier up to a second late.
    if (const auto link = ask_driver<ethtool_value>(device, ETHTOOL_GLINK);
        link && link->data == 0) {
        throw Error(WEFT_ERR_UNREACHABLE, device + " has no carrier");
    }
}

/// Empty if there is none, or the kernel will not tell. Throws if descriptors or memory are short.
inline std::optional<Route> find_route(const SocketAddress &destination,
                                       const Ip *source = nullptr) {
    const Writer request = route_request(destination, source);
    Fd kernel = Fd::try_open(
        [] { return socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE); });
    const bool asked =
        kernel && send(kernel.get(), request.bytes().data(), request.bytes().size(), 0) >= 0;
    std::array<std::byte, 1024> reply; // The kernel has answered by the time that send() returns.
    const ssize_t length = asked ? recv(kernel.get(), reply.data(), reply.size(), 0) : -1;
    if (length < 0) {
        throw_if_shortage(errno);
        return std::nullopt;
    }
    kernel.reset(); // Naming the device takes a descriptor too.
    return parse_route(Reader({reply.data(), static_cast<std::size_t>(length)}));
}

} // namespace weft::net
