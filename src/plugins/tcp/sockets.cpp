// SPDX-License-Identifier: BSD-3-Clause
// Socket options, the search for a free port, and the start and end of a connection.
#include "plugins/tcp/sockets.hpp"

#include "plugins/tcp/watch.hpp"
#include "support/acceptor.hpp"

#include <algorithm>
#include <climits>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace weft::tcp {
namespace {

/// How often to ask the kernel for a port, in case its choice is taken at another address.
constexpr unsigned automatic_attempts = 32;

/// The kernel lowers it to net.core.somaxconn.
constexpr int backlog = 65535;

// Bounds of the unsent bytes in a socket. The upper one also serves a device of unknown speed.
constexpr std::uint64_t min_unsent = 128 << 10;
constexpr std::uint64_t max_unsent = 2 << 20;

bool try_option(const Fd &socket, int level, int name, int value) {
    return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

void set_option(const Fd &socket, int level, int name, int value) {
    if (!try_option(socket, level, name, value)) {
        throw_errno("setsockopt");
    }
}

/// Before Linux 5.7 this takes CAP_NET_RAW.
bool bind_to_device(const Fd &socket, const std::string &device) {
    return setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, device.c_str(),
                      static_cast<socklen_t>(device.size())) == 0;
}

bool start_listening(const Fd &socket, const SocketAddress &address) {
    return bind(socket.get(), address.get(), address.size()) == 0 &&
           listen(socket.get(), backlog) == 0;
}

[[noreturn]] void throw_at(weft_status_t status, const char *doing, const SocketAddress &address) {
    const int code = errno;
    throw Error(status, describe_errno(doing + address.text(), code));
}

bool kernel_has_ipv6() {
    return Fd::try_open([] { return socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0); }) ||
           errno != EAFNOSUPPORT;
}

void bind_source(const Fd &socket, SocketAddress source, const SocketAddress &destination) {
    const int family = destination.ip().family();
    if (source.ip() == Ip::any(source.ip().family())) {
        source = SocketAddress(Ip::any(family), source.port());
    } else if (source.ip().family() != family) {
        throw Error(WEFT_ERR_UNREACHABLE, "the local address " + source.text() +
                                              " is of another family than " + destination.text());
    }
    // A port that is chosen only by connect() can serve many destinations.
    try_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    if (bind(socket.get(), source.get(), source.size()) != 0) {
        throw_at(WEFT_ERR_UNREACHABLE, "binding to ", source);
    }
}

bool set_congestion(const Fd &socket, std::string_view name) {
    return setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, name.data(),
                      static_cast<socklen_t>(name.size())) == 0;
}

void choose_congestion(const Fd &socket, const std::string &choice) {
    if (choice != "auto" && choice != "system" && !set_congestion(socket, choice)) {
        throw Error(WEFT_ERR_SETTING, "WEFT_TCP_CONGESTION: '" + choice +
                                          "' is not auto, system or one of "
                                          "net.ipv4.tcp_allowed_congestion_control");
    }
}

Fd open_stream(const Ip &ip, const SocketOptions &options) {
    Fd socket = open_socket(ip.family(), SOCK_STREAM);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (options.send_buffer != 0) {
        set_option(socket, SOL_SOCKET, SO_SNDBUF, options.send_buffer);
    }
    if (options.receive_buffer != 0) {
        set_option(socket, SOL_SOCKET, SO_RCVBUF, options.receive_buffer);
    }
    choose_congestion(socket, options.congestion);
    if (ip.is_loopback()) {
        tune_for_loopback(socket, options);
    }
    start_probing(socket.get());
    return socket;
}

/// Empty if the port is taken at one of the addresses.
std::optional<std::vector<Listening>> try_port(const std::vector<Interface> &interfaces,
                                               std::uint16_t port, const SocketOptions &options) {
    std::vector<Listening> all;
    for (const Interface &interface : interfaces) {
        Fd socket = open_stream(interface.ip, options);
        const SocketAddress wanted(interface.ip, port);
        try_option(socket, IPPROTO_IP, IP_FREEBIND, 1);
        if (start_listening(socket, wanted)) {
            const auto bound = SocketAddress::local_end(socket.get());
            port = bound.port();
            all.push_back({std::move(socket), bound});
        } else if (errno == EADDRINUSE) {
            return std::nullopt;
        } else if (errno != EADDRNOTAVAIL) {
            throw_at(WEFT_ERR_SYSTEM, "listening on ", wanted);
        }
    }
    if (all.empty()) {
        throw Error(WEFT_ERR_UNSUPPORTED, "no allowed device has a usable address (see "
                                          "WEFT_DEVICES and WEFT_TCP_FAMILY)");
    }
    return all;
}

} // namespace

void check_congestion(const std::string &choice) {
    if (choice != "auto") {
        choose_congestion(open_socket(AF_INET, SOCK_STREAM), choice);
    }
}

std::vector<Listening> listen_on(const std::vector<Interface> &interfaces, PortRange ports,
                                 const SocketOptions &options) {
    const bool automatic = ports.first == 0;
    const unsigned attempts = automatic ? automatic_attempts : ports.last - ports.first + 1U;
    for (unsigned i = 0; i < attempts; ++i) {
        const auto port = static_cast<std::uint16_t>(automatic ? 0 : ports.first + i);
        if (auto all = try_port(interfaces, port, options)) {
            return std::move(*all);
        }
    }
    throw Error(WEFT_ERR_LIMIT, "no port is free (each worker needs one from WEFT_TCP_PORT)");
}

Fd listen_beside(const Listening &first, const std::string &device, const SocketOptions &options) {
    Fd twin = open_stream(first.address.ip(), options);
    // The first was bound without SO_REUSEPORT, so another worker's still finds the port taken.
    const bool listens = bind_to_device(twin, device) &&
                         try_option(twin, IPPROTO_IP, IP_FREEBIND, 1) &&
                         try_option(twin, SOL_SOCKET, SO_REUSEPORT, 1) &&
                         try_option(first.socket, SOL_SOCKET, SO_REUSEPORT, 1) &&
                         start_listening(twin, first.address);
    return listens ? std::move(twin) : Fd();
}

Fd listen_at(SocketAddress address, const SocketOptions &options) {
    if (address.ip() == Ip::any(AF_INET6) && !kernel_has_ipv6()) {
        address = SocketAddress(Ip::any(AF_INET), address.port());
    }
    Fd socket = open_stream(address.ip(), options);
    if (!address.ip().is_v4()) {
        set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (!start_listening(socket, address)) {
        throw_at(WEFT_ERR_SYSTEM, "listening on ", address);
    }
    return socket;
}

Fd dial(const SocketAddress &destination, const SocketOptions &options, const Origin &origin) {
    Fd socket = open_stream(destination.ip(), options);
    if (!origin.device.empty()) {
        bind_to_device(socket, origin.device);
    }
    if (origin.address) {
        bind_source(socket, *origin.address, destination);
    }
    if (connect(socket.get(), destination.get(), destination.size()) != 0 && errno != EINPROGRESS) {
        throw_at(WEFT_ERR_UNREACHABLE, "", destination);
    }
    return socket;
}

std::string bound_device(int socket) {
    std::array<char, IF_NAMESIZE> name{};
    socklen_t size = name.size();
    getsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, name.data(), &size);
    return name.data();
}

void tune_for_loopback(const Fd &socket, const SocketOptions &options) {
    // Loopback has no congestion, and an algorithm that paces, as BBR does, only holds it back.
    if (options.congestion == "auto") {
        set_congestion(socket, "reno");
    }
}

void limit_unsent(const Fd &socket, std::uint64_t bandwidth) {
    const std::uint64_t limit =
        bandwidth == 0 ? max_unsent : std::clamp(bandwidth / 1000, min_unsent, max_unsent);
    try_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(limit));
}

int dial_result(int socket) {
    int code = 0;
    socklen_t size = sizeof code;
    return getsockopt(socket, SOL_SOCKET, SO_ERROR, &code, &size) == 0 ? code : errno;
}

void discard_input(int socket) noexcept {
    // With MSG_TRUNC the kernel drops all that is queued, up to this length, and copies nothing.
    // Not through recv(), which a sanitizer takes for a write to address 0.
    syscall(SYS_recvfrom, socket, nullptr, std::size_t{INT_MAX}, MSG_TRUNC, nullptr, nullptr);
}

} // namespace weft::tcp
