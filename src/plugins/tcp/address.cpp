// SPDX-License-Identifier: BSD-3-Clause
// Packs and parses addresses.
#include "plugins/tcp/address.hpp"

#include <algorithm>

namespace weft::tcp {
namespace {

constexpr std::size_t mark_length = 6;

} // namespace

Writer Address::pack() const {
    Writer writer;
    writer.write(version);
    writer.write(host);
    writer.write(static_cast<std::uint16_t>(listeners.size()));
    for (const SocketAddress &listener : listeners) {
        writer.write(listener.ip());
        writer.write(listener.port());
    }
    return writer;
}

Address Address::parse(Bytes bytes) {
    Reader reader(bytes);
    if (const auto theirs = reader.read<std::uint16_t>(); reader.ok() && theirs != version) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer has tcp format " + std::to_string(theirs) +
                                            " and this process has " + std::to_string(version));
    }
    Address address{reader.read<HostIdentity>(), {}};
    const std::size_t count = reader.read<std::uint16_t>();
    bool valid = count <= max_listeners;
    for (std::size_t i = 0; valid && i < count; ++i) {
        const auto ip = reader.read<Ip>();
        const auto port = reader.read<std::uint16_t>();
        valid = ip.is_dialable() && port != 0;
        address.listeners.emplace_back(ip, port);
    }
    if (!valid || !reader.ok()) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer's tcp address is malformed");
    }
    return address;
}

Writer Address::abridge(std::size_t room) const {
    std::vector<SocketAddress> order = listeners;
    std::ranges::stable_sort(order, {}, [](const SocketAddress &listener) {
        return std::pair(listener.ip().is_loopback(), !listener.ip().is_v4());
    });
    Writer writer;
    writer.write(host.mark<mark_length>());
    for (const SocketAddress &listener : order) {
        const Ip ip = listener.ip();
        Writer entry;
        if (!ip.is_v4()) {
            entry.write(std::uint16_t{0});
        }
        entry.write(listener.port());
        entry.append(ip.native());
        if (writer.bytes().size() + entry.bytes().size() <= room) {
            writer.append(entry.bytes());
        }
    }
    return writer.bytes().size() > mark_length ? writer : Writer();
}

Address Address::expand(Bytes abridged) {
    Reader reader(abridged);
    Address address{HostIdentity::marked(reader.read<HostIdentity::Mark<mark_length>>()), {}};
    while (!reader.rest().empty()) {
        const auto first = reader.read<std::uint16_t>();
        const auto port = first != 0 ? first : reader.read<std::uint16_t>();
        if (const Bytes ip = reader.take(first != 0 ? 4 : 16); reader.ok()) {
            address.listeners.emplace_back(Ip::from_native(ip), port);
        }
    }
    if (!reader.ok() || address.listeners.empty() || address.listeners.size() > max_listeners) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer's tcp address is malformed");
    }
    return address;
}

} // namespace weft::tcp
