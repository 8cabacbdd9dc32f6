// SPDX-License-Identifier: BSD-3-Clause
// IPv4 and IPv6 socket addresses, their text, and looking up names without blocking.
#include "core/base/socket_address.hpp"

#include "core/base/log.hpp"
#include "core/base/resolver.hpp"
#include "support/quiet_thread.hpp"

#include <arpa/inet.h>
#include <array>
#include <charconv>
#include <cstring>
#include <net/if.h>
#include <netdb.h>
#include <optional>

namespace weft {
namespace {

socklen_t size_of(int family) {
    return family == AF_INET ? sizeof(sockaddr_in) : family == AF_INET6 ? sizeof(sockaddr_in6) : 0;
}

template <class Number> std::optional<Number> decimal(std::string_view digits) {
    Number number = 0;
    const char *end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

/// An interface's name or number, as it follows the "%" of an IPv6 address.
std::optional<std::uint32_t> parse_scope(const std::string &scope) {
    const unsigned index = if_nametoindex(scope.c_str());
    return index != 0 ? index : decimal<std::uint32_t>(scope);
}

std::string scope_text(std::uint32_t scope) {
    std::array<char, IF_NAMESIZE> name{};
    if (scope == 0) {
        return "";
    }
    return if_indextoname(scope, name.data()) != nullptr ? text("%{}", name.data())
                                                         : text("%{}", scope);
}

HostAndPort parse_text(std::string_view given) {
    const std::size_t colon = given.rfind(':');
    std::string_view host = given.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    host = bracketed ? host.substr(1, host.size() - 2) : host;
    HostAndPort result{.host = std::string(host.empty() ? "::" : host)};
    const auto port = decimal<std::uint16_t>(given.substr(colon + 1));
    const bool well_formed =
        colon != std::string_view::npos && port && host.size() < NI_MAXHOST &&
        host.find_first_of(bracketed ? " []" : " []:") == std::string_view::npos;
    if (well_formed) {
        result.port = given.substr(colon + 1);
        result.numeric = numeric_address(result.host, *port);
    }
    if (!well_formed || (bracketed && !result.numeric)) {
        raise(
            WEFT_ERR_INVALID,
            R"("{}" is not HOST:PORT, as in "192.0.2.1:7000", "[::1]:7000" or, to listen on every address, ":7000")",
            printable(given.substr(0, 256)));
    }
    return result;
}

} // namespace

SocketAddress::SocketAddress(const sockaddr *address) {
    if (address != nullptr) {
        std::memcpy(&storage_, address, size_of(address->sa_family));
    }
}

bool SocketAddress::is_wildcard() const {
    const std::string spelled = text();
    return spelled.starts_with("[::]:") || spelled.starts_with("0.0.0.0:");
}

std::string SocketAddress::text() const {
    std::array<char, INET6_ADDRSTRLEN> host{};
    if (storage_.ss_family == AF_INET) {
        const auto &v4 = reinterpret_cast<const sockaddr_in &>(storage_);
        inet_ntop(AF_INET, &v4.sin_addr, host.data(), host.size());
        return weft::text("{}:{}", host.data(), ntohs(v4.sin_port));
    }
    if (storage_.ss_family == AF_INET6) {
        const auto &v6 = reinterpret_cast<const sockaddr_in6 &>(storage_);
        inet_ntop(AF_INET6, &v6.sin6_addr, host.data(), host.size());
        return weft::text("[{}{}]:{}", host.data(), scope_text(v6.sin6_scope_id),
                          ntohs(v6.sin6_port));
    }
    return "";
}

SocketAddress numeric_address(const std::string &host, std::uint16_t port) {
    sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
    // inet_aton would ignore whatever follows white space.
    if (host.find_first_of(" \t\n\v\f\r") == std::string::npos &&
        inet_aton(host.c_str(), &v4.sin_addr) != 0) {
        return SocketAddress(reinterpret_cast<const sockaddr *>(&v4));
    }
    const std::size_t percent = host.find('%');
    const auto scope = percent == std::string::npos ? 0 : parse_scope(host.substr(percent + 1));
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    if (!scope || inet_pton(AF_INET6, host.substr(0, percent).c_str(), &v6.sin6_addr) != 1) {
        return {};
    }
    v6.sin6_scope_id = *scope;
    return SocketAddress(reinterpret_cast<const sockaddr *>(&v6));
}

HostAndPort HostAndPort::parse(const weft_socket_address_t &given, const char *name) {
    if ((given.text == nullptr) == (given.address == nullptr)) {
        raise(WEFT_ERR_INVALID, "`{}` needs either `text` or `address`", name);
    }
    if (given.text != nullptr) {
        return parse_text(given.text);
    }
    if (given.length < sizeof(sockaddr_in) || size_of(given.address->sa_family) == 0 ||
        given.length < size_of(given.address->sa_family)) {
        raise(WEFT_ERR_INVALID, "`{}` is not a whole AF_INET or AF_INET6 address", name);
    }
    return {SocketAddress(given.address)};
}

std::string HostAndPort::text() const {
    return numeric ? numeric.text() : printable(host) + ":" + port;
}

std::vector<SocketAddress> HostAndPort::resolve() const {
    return numeric ? std::vector{numeric} : look_up(host, decimal<std::uint16_t>(port).value_or(0));
}

Lookup::Lookup(const HostAndPort &name) {
    start_quiet_thread([name, state = state_] {
        try {
            state->addresses = name.resolve();
        } catch (const std::exception &) {
            state->error = std::current_exception();
        }
        state->done.store(true, std::memory_order_release);
    }).detach();
}

std::vector<SocketAddress> Lookup::result() const {
    if (state_->error) {
        std::rethrow_exception(state_->error);
    }
    return state_->addresses;
}

} // namespace weft
