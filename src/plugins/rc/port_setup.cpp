// SPDX-License-Identifier: BSD-3-Clause
// How a port listens, dials and answers.
#include "plugins/rc/port.hpp"

#include "support/random.hpp"

namespace weft::rc {
namespace {

struct PeerAddress {
    std::uint64_t port_id;
    Bytes network;
};

PeerAddress parse_address(Bytes address) {
    Reader reader(address);
    const auto lead = reader.read<AddressLead>();
    if (!reader.ok()) {
        throw Error(WEFT_ERR_NOT_FOUND, "its address is malformed");
    }
    if (lead.version != wire_version) {
        throw Error(WEFT_ERR_NOT_FOUND, "its address has format " + std::to_string(lead.version) +
                                            ", and this Weft knows only format " +
                                            std::to_string(wire_version));
    }
    return {lead.port_id, reader.rest()};
}

/// As the dialer sees it.
verbs::ReturnAddress way_of(const verbs::CmId &request, const Offer &offer) {
    const auto ip_of = [](const sockaddr &address, const ibv_gid &gid) {
        return address.sa_family == AF_IB ? net::Ip::from_native(bytes_at(gid.raw, sizeof gid.raw))
                                          : net::SocketAddress(address).ip();
    };
    const rdma_ib_addr &gids = request.get()->route.addr.addr.ibaddr;
    return {.source = ip_of(request.remote(), gids.dgid),
            .destination = ip_of(request.local(), gids.sgid),
            .flow_label = offer.flow_label,
            .source_lid = offer.source_lid,
            .destination_lid = offer.destination_lid,
            .destination_port = offer.destination_port,
            .type = static_cast<verbs::Gid::Type>(offer.gid_type),
            .mtu = offer.mtu,
            .lane = offer.lane};
}

} // namespace

std::uint16_t partition_key_of(const verbs::LocalPort &port) {
    constexpr std::uint16_t default_key = 0xffff;
    const std::vector<std::uint16_t> &keys = port.info.partition_keys;
    return port.partition_index < keys.size() ? keys[port.partition_index] : default_key;
}

Port::Port(const weft_port_params_t &params, const Settings &settings)
    : weft_port_t{}, host_(*params.host), settings_(settings), id_(random_id()),
      network_(params, verbs::Settings(params.settings)),
      alarm_(poller_, [this] { alarm_rang_ = true; }), cm_(&host_, "rc"),
      cm_source_(poller_, cm_.fd(), [this] { read_cm_events(); }) {
    fd = poller_.fd();
    for (unsigned index = 0; index < network_.ports().size(); ++index) {
        adapter_for(index);
    }
    if (!network_.ports().empty()) {
        open_address();
    }
}

/// Returns the port number, or zero.
std::uint16_t Port::listen(const sockaddr &at, std::string &failure) {
    constexpr int backlog = 1024;
    // On iWARP the number that the connection manager picks may be a TCP socket's.
    constexpr int tries = 16;
    for (int i = 0; i < tries; ++i) {
        try {
            verbs::CmId listener(cm_, nullptr);
            listener.listen(at, backlog);
            return listeners_.emplace_back(std::move(listener)).local_port();
        } catch (const Error &error) {
            failure = error.what();
        }
    }
    log(WEFT_LOG_INFO, "cannot be dialled in one way", failure.c_str());
    return 0;
}

/// The IP listeners are bound to no device, so they outlast the removal of one.
void Port::open_address() {
    std::string failure = "no device has an address";
    std::array<std::optional<std::uint16_t>, 2> ip_numbers;
    const auto ip_listener = [&](int family) {
        std::optional<std::uint16_t> &number = ip_numbers[family == AF_INET ? 0 : 1];
        if (!number) {
            number = listen(*net::SocketAddress(net::Ip::any(family), 0).get(), failure);
        }
        return *number;
    };
    std::vector<std::uint64_t> services;
    for (const verbs::LocalPort &local : network_.ports()) {
        Service service{};
        for (const verbs::Gid &gid : local.info.gids) {
            if (gid.type != verbs::Gid::Type::infiniband) {
                (gid.value.is_v4() ? service.ipv4 : service.ipv6) = ip_listener(gid.value.family());
            } else if (service.infiniband == 0) {
                const sockaddr_storage at = verbs::cm_address_of(std::bit_cast<ibv_gid>(gid.value),
                                                                 partition_key_of(local), 0);
                service.infiniband = listen(reinterpret_cast<const sockaddr &>(at), failure);
            }
        }
        services.push_back(std::bit_cast<std::uint64_t>(service));
    }
    if (listeners_.empty()) {
        throw Error(WEFT_ERR_UNSUPPORTED, failure);
    }
    address_.write(AddressLead{wire_version, {}, id_});
    address_.append(network_.pack(services));
    address = address_.bytes().data();
    address_length = address_.bytes().size();
}

/// A device that was removed may be back under its name.
void Port::reopen_devices() {
    for (unsigned index = 0; index < network_.ports().size(); ++index) {
        if (network_.ports()[index].device->gone() && network_.reopen(index)) {
            adapter_for(index);
        }
    }
}

Adapter &Port::adapter_for(unsigned index) {
    const verbs::LocalPort &local = network_.ports()[index];
    for (Adapter &adapter : adapters_) {
        if (&adapter.device() == local.device.get() && adapter.number() == local.info.number) {
            return adapter;
        }
    }
    return adapters_.emplace_back(*this, local);
}

Bank &Port::bank_for(unsigned index) {
    Adapter &adapter = adapter_for(index);
    unsigned rank = 0;
    for (Bank &bank : banks_) {
        if (&bank.adapter() == &adapter) {
            if (bank.has_seat()) {
                return bank;
            }
            ++rank;
        }
    }
    return banks_.emplace_back(*this, adapter, rank);
}

template <class Start> Link &Port::add_link(verbs::Path path, Start start) {
    has_unused_ = true; // If this fails, a new bank stays empty.
    Bank &bank = bank_for(path.port);
    auto link = std::make_unique<Link>(*this, bank, std::move(path));
    start(*link);
    links_.push_back(*link);
    return *link.release();
}

std::size_t Port::describe_paths(Bytes peer, weft_path_t *paths, std::size_t max,
                                 weft_reason_t *reason) noexcept {
    std::size_t count = 0;
    with_reason(reason, [&] {
        count = network_.describe_paths(parse_address(peer).network, paths, max, reason);
    });
    return count;
}

Link &Port::connect(Bytes peer, unsigned number) {
    const PeerAddress theirs = parse_address(peer);
    reopen_devices();
    try {
        return add_link(network_.path_to(theirs.network, number),
                        [&](Link &link) { link.dial(theirs.port_id); });
    } catch (const Error &error) {
        // No later try will make sense of a malformed address.
        throw Error(error.status() == WEFT_ERR_PROTOCOL ? WEFT_ERR_NOT_FOUND : error.status(),
                    error.what());
    }
}

void Port::read_cm_events() {
    constexpr int most = 64;
    for (int i = 0; i < most; ++i) {
        std::optional<verbs::CmEvent> event = cm_.next();
        if (!event) {
            return;
        }
        weft_reason_t why;
        if (event->request) {
            if (const weft_status_t status = with_reason(&why, [&] { on_request(*event); });
                status != WEFT_OK) {
                const bool lacking = status == WEFT_ERR_LIMIT || status == WEFT_ERR_NO_MEMORY;
                log(lacking ? WEFT_LOG_WARN : WEFT_LOG_DEBUG, "refused a connection", why.text);
            }
        } else if (event->owner != nullptr) {
            static_cast<Link *>(event->owner)->on_cm_event(*event);
        } else if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
            std::erase_if(listeners_,
                          [&](const verbs::CmId &id) { return id.get() == event->source; });
        }
    }
}

void Port::on_request(verbs::CmEvent &event) {
    const auto theirs = Reader(event.private_data()).read<Offer>();
    if (theirs.version != wire_version || theirs.port_id != id_) {
        throw Error(WEFT_ERR_REJECTED, event.request.describe() + " is not meant for this worker");
    }
    reopen_devices();
    add_link(network_.path_back(way_of(event.request, theirs)),
             [&](Link &link) { link.answer(std::move(event.request), theirs); });
}

} // namespace weft::rc
