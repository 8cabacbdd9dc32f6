// SPDX-License-Identifier: BSD-3-Clause
// The tcp plugin's settings and its table of entry points.
#include "plugins/tcp/port.hpp"
#include "support/routes.hpp"

namespace weft::tcp {
namespace {

enum SettingIndex { port_range, family, send_buffer, receive_buffer, congestion, setting_count };
enum FamilyChoice { any_family, only_ipv4, only_ipv6 };

/// In lower case and without spaces.
std::string plain(std::string_view text) {
    std::string result;
    for (const char c : text) {
        if (c != ' ' && c != '\t') {
            result += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
        }
    }
    return result;
}

/// Zero unless all of `text` is a port number.
std::uint16_t parse_port(std::string_view text) {
    std::uint16_t port = 0;
    const char *end = text.data() + text.size();
    return std::from_chars(text.data(), end, port).ptr == end ? port : 0;
}

PortRange parse_ports(std::string_view text) {
    if (text == "auto" || text == "0") {
        return {};
    }
    const std::size_t dash = text.find('-');
    const std::uint16_t first = parse_port(text.substr(0, dash));
    const std::uint16_t last = dash == text.npos ? first : parse_port(text.substr(dash + 1));
    if (first == 0 || last < first) {
        throw Error(WEFT_ERR_SETTING, "WEFT_TCP_PORT: '" + std::string(text) +
                                          "' is not auto, a port, or a range such as 7000-7099");
    }
    return {first, last};
}

int accepts_ports(const char *text) {
    return with_reason(nullptr, [text] { parse_ports(plain(text)); }) != WEFT_ERR_SETTING ? 1 : 0;
}

int accepts_congestion(const char *text) {
    return with_reason(nullptr, [text] { check_congestion(plain(text)); }) != WEFT_ERR_SETTING ? 1
                                                                                               : 0;
}

constexpr std::array<weft_setting_t, setting_count> settings{{
    {"PORT", WEFT_SETTING_TEXT, "auto", 0, 0, "auto, a port, or a range such as 7000-7099",
     "The port that a worker listens on", accepts_ports},
    {"FAMILY", WEFT_SETTING_CHOICE, "any", 0, 0, "any,ipv4,ipv6",
     "The kinds of address that a worker offers to other workers, and dials them at"},
    {"SEND_BUFFER", WEFT_SETTING_SIZE, "auto", 4096, 1 << 30, "auto",
     "The kernel's send buffer for each connection"},
    {"RECEIVE_BUFFER", WEFT_SETTING_SIZE, "auto", 4096, 1 << 30, "auto",
     "The kernel's receive buffer for each connection"},
    {"CONGESTION", WEFT_SETTING_TEXT, "auto", 0, 0,
     "auto, system, or one of net.ipv4.tcp_allowed_congestion_control",
     "The congestion control; auto is the system's, but reno on loopback", accepts_congestion},
}};

Topology survey(const weft_port_params_t &params) {
    const std::span devices(params.devices, params.device_count);
    const std::uint64_t choice = params.settings[family].number;
    std::vector<Interface> all = list_interfaces();
    std::vector<Interface> allowed;
    for (const Interface &interface : all) {
        if (choice != (interface.ip.is_v4() ? only_ipv6 : only_ipv4) &&
            std::find(devices.begin(), devices.end(), interface.device) != devices.end() &&
            std::ranges::find(allowed, interface.ip, &Interface::ip) == allowed.end()) {
            allowed.emplace_back(interface).speed = net::device_speed(interface.device);
        }
    }
    return {HostIdentity::current(), std::move(all), std::move(allowed)};
}

Settings parse_settings(const weft_port_params_t &params) {
    const weft_setting_value_t *values = params.settings;
    const auto size = [values](SettingIndex index) {
        const std::uint64_t number = values[index].number;
        return number == WEFT_SETTING_SPECIAL ? 0 : static_cast<int>(number);
    };
    const PortRange ports = parse_ports(plain(values[port_range].text));
    SocketOptions options{size(send_buffer), size(receive_buffer), plain(values[congestion].text)};
    return {survey(params), params.device_count != 0, ports, std::move(options)};
}

weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        std::vector<Interface> all = list_interfaces();
        std::erase_if(all, [](const Interface &interface) { return !interface.up; });
        if (all.empty()) {
            throw Error(WEFT_ERR_UNSUPPORTED,
                        "no network interface is up with an address (try `ip link set lo up`)");
        }
        for (auto each = all.begin(); each != all.end(); ++each) {
            if (std::ranges::find(all, each->device, &Interface::device) == each) {
                found(arg, each->device.c_str());
            }
        }
    });
}

weft_status_t open(const weft_port_params_t *params, weft_port_t **port, weft_reason_t *reason) {
    return with_reason(reason, [&] { *port = new Port(*params->host, parse_settings(*params)); });
}

void close(weft_port_t *port) {
    delete static_cast<Port *>(port);
}

unsigned poll(weft_port_t *port, unsigned flags) {
    return static_cast<Port *>(port)->poll(flags);
}

weft_status_t arm(weft_port_t *port) {
    return static_cast<Port *>(port)->arm();
}

weft_status_t connect(weft_port_t *port, const void *address, size_t length, unsigned path,
                      weft_link_t **link, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        *link = static_cast<Port *>(port)->connect(bytes_at(address, length), path);
    });
}

void retire(weft_link_t *link) {
    delete static_cast<Link *>(link);
}

weft_status_t send(weft_link_t *link, const void *header, size_t header_length,
                   const iovec *payload, size_t count) {
    return static_cast<Link *>(link)->send(bytes_at(header, header_length), {payload, count});
}

size_t paths(weft_port_t *port, const void *address, size_t length, weft_path_t *described,
             size_t max, weft_reason_t *reason) {
    std::vector<Path> found;
    with_reason(reason,
                [&] { found = static_cast<Port *>(port)->paths_to(bytes_at(address, length)); });
    const std::size_t count = std::min(found.size(), max);
    for (std::size_t i = 0; i < count; ++i) {
        described[i] = {{}, found[i].kind == Path::Kind::local};
        found[i].interface->device.copy(described[i].device, sizeof described[i].device - 1);
    }
    return count;
}

void watch(weft_link_t *link, uint64_t timeout_ns) {
    static_cast<Link *>(link)->set_timeout(timeout_ns);
}

void query(weft_link_t *link, weft_link_stats_t *stats) {
    stats->bytes_in_transit = static_cast<Link *>(link)->bytes_in_transit();
}

SocketAddress checked(const sockaddr &address) {
    if (address.sa_family != AF_INET && address.sa_family != AF_INET6) {
        throw Error(WEFT_ERR_INVALID, "the address is neither AF_INET nor AF_INET6");
    }
    return SocketAddress(address);
}

weft_status_t listen(weft_port_t *port, const sockaddr *address, void *owner,
                     weft_listening_t **listening, weft_reason_t *reason) {
    return with_reason(
        reason, [&] { *listening = static_cast<Port *>(port)->listen(checked(*address), owner); });
}

void unlisten(weft_listening_t *listening) {
    static_cast<Listener *>(listening)->close();
}

weft_status_t dial(weft_port_t *port, const sockaddr *remote, const sockaddr *local,
                   weft_link_t **link, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        Origin origin;
        if (local != nullptr) {
            origin.address = checked(*local);
        }
        *link = static_cast<Port *>(port)->dial(checked(*remote), origin);
    });
}

weft_parked_t *park(weft_link_t *link) {
    return std::unique_ptr<Link>(static_cast<Link *>(link))->park();
}

weft_status_t adopt(weft_port_t *port, weft_parked_t *parked, weft_link_t **link,
                    weft_reason_t *reason) {
    const std::unique_ptr<weft_parked> owned(parked);
    return with_reason(reason, [&] { *link = static_cast<Port *>(port)->adopt(*owned); });
}

void dismiss(weft_parked_t *parked, const void *header, size_t header_length, const void *payload,
             size_t length) {
    std::unique_ptr<weft_parked>(parked)->send_farewell(bytes_at(header, header_length),
                                                        bytes_at(payload, length));
}

size_t abridge(const void *address, size_t length, void *abridged, size_t room) {
    return give_address(abridged, room,
                        [&] { return Address::parse(bytes_at(address, length)).abridge(room); });
}

size_t expand(const void *abridged, size_t length, void *address) {
    return give_address(address, WEFT_PORT_MAX_ADDRESS,
                        [&] { return Address::expand(bytes_at(abridged, length)).pack(); });
}

constexpr weft_plugin_t plugin{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "tcp",
    .summary = "TCP over IPv4 and IPv6",
    .priority = 10,
    .settings = settings.data(),
    .setting_count = settings.size(),
    .probe = probe,
    .open = open,
    .close = close,
    .poll = poll,
    .arm = arm,
    .connect = connect,
    .retire = retire,
    .send = send,
    .read = nullptr,
    .revoke = nullptr,
    .share = nullptr,
    .attach = nullptr,
    .paths = paths,
    .watch = watch,
    .listen = listen,
    .unlisten = unlisten,
    .dial = dial,
    .park = park,
    .adopt = adopt,
    .dismiss = dismiss,
    .query = query,
    .abridge = abridge,
    .expand = expand,
    .push = [](weft_link_t *link) { static_cast<Link *>(link)->push(); },
};

} // namespace
} // namespace weft::tcp

WEFT_PLUGIN_ENTRY(tcp) {
    return &weft::tcp::plugin;
}
