// SPDX-License-Identifier: BSD-3-Clause
// Looks up host names for libweft.a, in /etc/hosts and then in DNS.
//
// getaddrinfo would load the modules that /etc/nsswitch.conf names, and those can crash a static
// program unless they belong to the very C library that it was linked with.
#include "core/base/resolver.hpp"

#include "core/base/log.hpp"
#include "core/base/words.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <netdb.h>
#include <optional>
#include <resolv.h>

namespace weft {
namespace {

using Addresses = std::vector<SocketAddress>;

/// Without its comment. Nothing at the end of the file.
std::optional<std::string> read_line(std::FILE *file) {
    std::string line;
    int character = 0;
    while ((character = std::getc(file)) != EOF && character != '\n') {
        line += static_cast<char>(character);
    }
    if (character == EOF && line.empty()) {
        return std::nullopt;
    }
    return line.substr(0, line.find('#'));
}

/// `name` is in lower case.
Addresses search_hosts_file(const std::string &name, std::uint16_t port) {
    const auto close = [](std::FILE *file) { static_cast<void>(std::fclose(file)); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen("/etc/hosts", "re"));
    Addresses found;
    while (const auto line = file ? read_line(file.get()) : std::nullopt) {
        const Words words = split(*line, " \t");
        const auto is_name = [&name](const std::string &word) { return lower(word) == name; };
        if (!words.empty() && std::any_of(words.begin() + 1, words.end(), is_name)) {
            if (const SocketAddress address = numeric_address(words[0], port)) {
                found.push_back(address);
            }
        }
    }
    return found;
}

/// Empty unless the record holds an address.
SocketAddress address_in(const ns_rr &record, std::uint16_t port) {
    if (ns_rr_type(record) == ns_t_a && ns_rr_rdlen(record) == sizeof(in_addr)) {
        sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
        std::memcpy(&v4.sin_addr, ns_rr_rdata(record), sizeof v4.sin_addr);
        return SocketAddress(reinterpret_cast<const sockaddr *>(&v4));
    }
    if (ns_rr_type(record) == ns_t_aaaa && ns_rr_rdlen(record) == sizeof(in6_addr)) {
        sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
        std::memcpy(&v6.sin6_addr, ns_rr_rdata(record), sizeof v6.sin6_addr);
        return SocketAddress(reinterpret_cast<const sockaddr *>(&v6));
    }
    return {};
}

/// The C library's DNS client, set up by /etc/resolv.conf.
class Dns {
public:
    Dns() {
        if (res_ninit(&state_) != 0) {
            throw_errno("reading /etc/resolv.conf");
        }
    }
    Dns(const Dns &) = delete;
    Dns &operator=(const Dns &) = delete;
    ~Dns() { res_nclose(&state_); }

    /// Adds the addresses of one family.
    void search(const std::string &name, ns_type type, std::uint16_t port, Addresses &found) {
        std::vector<unsigned char> answer(NS_MAXMSG);
        const int length =
            res_nsearch(&state_, name.c_str(), ns_c_in, type, answer.data(), NS_MAXMSG);
        ns_msg message{};
        if (length < 0 || ns_initparse(answer.data(), std::min(length, NS_MAXMSG), &message) != 0) {
            return;
        }
        ns_rr record{};
        for (int index = 0; ns_parserr(&message, ns_s_an, index, &record) == 0; ++index) {
            if (const SocketAddress address = address_in(record, port)) {
                found.push_back(address);
            }
        }
    }

    /// Why the latest search added nothing.
    [[nodiscard]] const char *complaint() const {
        const bool answered = state_.res_h_errno == HOST_NOT_FOUND || state_.res_h_errno == NO_DATA;
        return answered ? "DNS has no address for it"
                        : "no DNS server of /etc/resolv.conf gave an answer";
    }

private:
    struct __res_state state_ {};
};

} // namespace

std::vector<SocketAddress> look_up(const std::string &host, std::uint16_t port) {
    const std::string name = lower(host);
    Addresses found = search_hosts_file(name, port);
    if (!found.empty()) {
        return found;
    }
    if (name == "localhost") { // An image may have no /etc at all.
        return {numeric_address("127.0.0.1", port), numeric_address("::1", port)};
    }
    Dns dns;
    dns.search(name, ns_t_a, port, found);
    dns.search(name, ns_t_aaaa, port, found);
    if (found.empty()) {
        raise(WEFT_ERR_UNREACHABLE,
              "cannot look up \"{}\": it is not in /etc/hosts, and {}; a static Weft asks no "
              "other name service",
              printable(host), dns.complaint());
    }
    return found;
}

} // namespace weft
