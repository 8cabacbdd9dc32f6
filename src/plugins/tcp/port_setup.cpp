// SPDX-License-Identifier: BSD-3-Clause
// Opens a port, and makes its links in each of the ways that one can begin.
#include "plugins/tcp/port.hpp"
#include "support/routes.hpp"

namespace weft::tcp {

Port::Port(const weft_host_t &host, Settings settings)
    : weft_port_t{}, host_(host), topology_(std::move(settings.topology)),
      options_(std::move(settings.options)), sampler_(poller_),
      acceptor_(poller_, host, "tcp", [this](Fd socket) { accept_worker(std::move(socket)); }) {
    fd = poller_.fd();
    if (settings.carries_data) {
        open_address(settings.ports);
    }
}

void Port::open_address(PortRange ports) {
    std::vector<Interface> offered = topology_.allowed();
    if (offered.size() > Address::max_listeners) {
        offered.resize(Address::max_listeners);
        log_to(host_, WEFT_LOG_WARN,
               "tcp: listening on the first " + std::to_string(offered.size()) +
                   " addresses only (choose among them with WEFT_DEVICES)");
    }
    Address own{topology_.here(), {}};
    for (Listening &listening : listen_on(offered, ports, options_)) {
        const Interface &at = *std::ranges::find(offered, listening.address.ip(), &Interface::ip);
        if (topology_.shares_subnet(at)) {
            if (Fd twin = listen_beside(listening, at.device, options_)) {
                acceptor_.add(std::move(twin));
            }
        }
        acceptor_.add(std::move(listening.socket));
        own.listeners.push_back(listening.address);
    }
    address_ = own.pack();
    address = address_.bytes().data();
    address_length = address_.bytes().size();
}

std::vector<Path> Port::paths_to(Bytes peer) {
    return topology_.paths_to(Address::parse(peer));
}

Link *Port::connect(Bytes peer, unsigned number) {
    const std::vector<Path> paths = paths_to(peer);
    if (number >= paths.size()) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer has no more addresses");
    }
    const Path &path = paths[number];
    Origin origin;
    if (path.failure) {
        std::rethrow_exception(path.failure);
    }
    if (path.kind == Path::Kind::unrouted) {
        throw Error(WEFT_ERR_UNREACHABLE, "no route to " + path.destination.text() +
                                              " uses a device that WEFT_DEVICES allows");
    }
    if (path.kind != Path::Kind::local) {
        origin.address = SocketAddress(path.interface->ip, 0);
    }
    if (path.kind == Path::Kind::direct) {
        origin.device = path.interface->device;
        net::require_carrier(origin.device);
    }
    return make_link(tcp::dial(path.destination, options_, origin), Link::State::connecting,
                     path.destination, &path)
        .release();
}

Listener *Port::listen(const SocketAddress &at, void *owner) {
    return &listeners_.emplace_back(*this, listen_at(at, options_), owner);
}

void Port::discard(const Listener &listener) noexcept {
    const auto is_it = [&](const Listener &each) { return &each == &listener; };
    discarded_.splice(discarded_.end(), listeners_, std::ranges::find_if(listeners_, is_it));
}

Link *Port::dial(const SocketAddress &remote, const Origin &origin) {
    return make_call(tcp::dial(remote, options_, origin), Link::State::connecting, remote)
        .release();
}

Link *Port::adopt(weft_parked &parked) {
    if (!parked.socket) {
        throw Error(WEFT_ERR_INVALID, "the connection stayed with the parent process");
    }
    return make_call(std::move(parked.socket), Link::State::up, parked.remote).release();
}

void Port::accept_worker(Fd socket) {
    const auto remote = SocketAddress::remote_end(socket.get());
    announce(make_link(std::move(socket), Link::State::up, remote));
}

void Port::accept_caller(Fd socket, void *owner) {
    const auto remote = SocketAddress::remote_end(socket.get());
    auto link = make_call(std::move(socket), Link::State::up, remote);
    link->listener = owner;
    announce(std::move(link));
}

void Port::announce(std::unique_ptr<Link> link) {
    if (host_.incoming(&host_, link.get()) == WEFT_OK) {
        (void)link.release(); // The core retires it.
    }
}

std::unique_ptr<Link> Port::make_link(Fd socket, Link::State state, const SocketAddress &remote,
                                      const Path *path) {
    Ends ends = topology_.ends_of(socket.get(), remote, path);
    if (ends.is_local) {
        tune_for_loopback(socket, options_);
    } else {
        limit_unsent(socket, ends.bandwidth);
    }
    expect_events();
    return std::make_unique<Link>(*this, std::move(socket), state, std::move(ends));
}

/// A link to or from a listener, which may run over any device.
std::unique_ptr<Link> Port::make_call(Fd socket, Link::State state, const SocketAddress &remote) {
    auto link = make_link(std::move(socket), state, remote);
    link->local_address = link->ends().local.get();
    link->remote_address = link->ends().remote.get();
    if (!topology_.allows(link->ends().device)) {
        link->flags |= WEFT_LINK_SETUP_ONLY;
    }
    return link;
}

} // namespace weft::tcp
