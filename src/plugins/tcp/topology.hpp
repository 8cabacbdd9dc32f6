// SPDX-License-Identifier: BSD-3-Clause
// A port's view of its host's network: the paths to a peer, and where a connection runs.
#pragma once

#include "plugins/tcp/address.hpp"
#include "support/recent.hpp"
#include "support/routes.hpp"

#include <exception>

namespace weft::tcp {

struct Path {
    enum class Kind : std::uint8_t {
        local,    ///< Within this network stack.
        direct,   ///< It leaves by the interface, and is tied to it.
        indirect, ///< It has the interface's address, but leaves by any device.
        unrouted  ///< No allowed interface is known to lead there; this one is a guess.
    };

    const Interface *interface;
    SocketAddress destination;
    Kind kind;
    /// Why the kernel could not be asked, if that is why it is unrouted.
    std::exception_ptr failure = nullptr;
};

/// Where a connection runs.
struct Ends {
    SocketAddress local;
    SocketAddress remote;
    std::string device;
    std::uint64_t bandwidth;
    bool is_local;
};

/// Holds the interfaces as they were when it was made, so that paths keep their numbers.
class Topology {
public:
    /// `allowed` are those of `all` that may carry data.
    Topology(const HostIdentity &here, std::vector<Interface> all, std::vector<Interface> allowed)
        : here_(here), all_(std::move(all)), allowed_(std::move(allowed)) {}

    [[nodiscard]] const HostIdentity &here() const { return here_; }
    [[nodiscard]] const std::vector<Interface> &allowed() const { return allowed_; }
    [[nodiscard]] bool allows(const std::string &device) const;

    /// Whether another allowed device is on the same subnet.
    [[nodiscard]] bool shares_subnet(const Interface &interface) const;

    /// Always in the same order. Throws WEFT_ERR_NOT_FOUND if there are none.
    std::vector<Path> paths_to(const Address &peer);

    /// Of a socket that is connected or connecting; over `path`, if that is known.
    [[nodiscard]] Ends ends_of(int socket, const SocketAddress &remote,
                               const Path *path = nullptr) const;

private:
    /// How a peer's address outside every allowed subnet is reached.
    struct Routing {
        const Interface *interface;
        Path::Kind kind;
        bool late; ///< It was unrouted at first, so its path comes last.
        std::exception_ptr failure = nullptr;
    };

    [[nodiscard]] std::vector<Path> local_paths(const Address &peer) const;
    std::vector<Path> remote_paths(const Address &peer);
    [[nodiscard]] std::vector<const Interface *> neighbours_of(const Ip &remote) const;
    const Routing *routing_to(const SocketAddress &destination);
    [[nodiscard]] std::string device_with(const Ip &ip) const;
    [[nodiscard]] std::uint64_t speed_of(const std::string &device) const;

    HostIdentity here_;
    std::vector<Interface> all_;
    std::vector<Interface> allowed_;
    Recent<Ip, Routing, net::remembered_routes> routings_;
};

} // namespace weft::tcp
