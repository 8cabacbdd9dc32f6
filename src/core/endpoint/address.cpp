// SPDX-License-Identifier: BSD-3-Clause
// A worker's address: who it is, and how each of its transports can be reached.
#include "core/endpoint/address.hpp"

#include "core/endpoint/greeting.hpp"

#include <algorithm>

namespace weft {
namespace {

struct ShortHeader {
    std::uint8_t magic = 'w';
    std::uint8_t format = 1;
};

struct ShortEntry {
    std::array<std::uint8_t, 2> transport;
    std::uint8_t length;
};

/// Stands for a transport's name.
std::array<std::uint8_t, 2> mark_of(std::string_view transport) {
    const std::uint64_t sum = checksum(bytes_of(transport));
    return {static_cast<std::uint8_t>(sum), static_cast<std::uint8_t>(sum >> 32)};
}

void check_format(unsigned format, unsigned current) {
    if (format != current) {
        raise(WEFT_ERR_VERSION,
              "the address has format {} and this Weft reads {}; upgrade this side", format,
              current);
    }
}

/// Those that stay on this host, which need little room; then those that reach furthest.
std::vector<const weft_plugin_t *> in_order_of_need(Address::Plugins plugins) {
    std::vector<const weft_plugin_t *> order(plugins.rbegin(), plugins.rend());
    std::stable_partition(order.begin(), order.end(),
                          [](const weft_plugin_t *plugin) { return plugin->share != nullptr; });
    return order;
}

} // namespace

Writer Address::abridge(Plugins plugins) const {
    std::array<std::byte, WEFT_SHORT_ADDRESS_LENGTH> space{};
    Writer packed;
    packed.write(ShortHeader{});
    packed.write(worker);
    const std::size_t bare = packed.bytes().size();
    for (const weft_plugin_t *plugin : in_order_of_need(plugins)) {
        const Entry *entry = find(plugin->name);
        const std::size_t used = packed.bytes().size() + sizeof(ShortEntry);
        if (entry == nullptr || plugin->abridge == nullptr || used >= space.size()) {
            continue;
        }
        if (const std::size_t length = plugin->abridge(entry->port.data(), entry->port.size(),
                                                       space.data(), space.size() - used)) {
            packed.write(ShortEntry{mark_of(plugin->name), static_cast<std::uint8_t>(length)});
            packed.append({space.data(), length});
        }
    }
    if (packed.bytes().size() == bare) {
        raise(WEFT_ERR_UNSUPPORTED,
              "none of the worker's transports ({}) has a short address; allow tcp as well",
              offered());
    }
    space = {};
    packed.append(Bytes(space).subspan(packed.bytes().size()));
    return packed;
}

Address Address::read(Bytes packed, Plugins plugins) {
    constexpr ShortHeader current;
    Reader reader(packed.first(std::min<std::size_t>(packed.size(), WEFT_SHORT_ADDRESS_LENGTH)));
    const auto header = reader.read<ShortHeader>();
    if (header.magic != current.magic || packed.size() < WEFT_SHORT_ADDRESS_LENGTH) {
        return unpack(packed);
    }
    check_format(header.format, current.format);
    Address address{reader.read<std::uint64_t>(), {}, {}};
    address.name = text("worker {:016x}", address.worker);
    while (reader.rest().size() > sizeof(ShortEntry)) {
        const auto entry = reader.read<ShortEntry>();
        const Bytes abridged = reader.take(entry.length);
        for (const weft_plugin_t *plugin : plugins) {
            if (!abridged.empty() && plugin->expand != nullptr &&
                mark_of(plugin->name) == entry.transport) {
                std::string port(WEFT_PORT_MAX_ADDRESS, '\0');
                port.resize(plugin->expand(abridged.data(), abridged.size(), port.data()));
                address.entries.push_back({plugin->name, port});
            }
        }
    }
    if (!reader.ok() || address.worker == 0) {
        raise(WEFT_ERR_INVALID, "the address is damaged");
    }
    return address;
}

Writer Address::pack() const {
    Writer body;
    body.append_counted(bytes_of(name));
    for (const Entry &entry : entries) {
        body.append_counted(bytes_of(entry.transport));
        body.append_counted(bytes_of(entry.port));
    }
    Writer packed;
    packed.write(Header{.ports = static_cast<std::uint16_t>(entries.size()),
                        .size = sizeof(Header) + body.bytes().size(),
                        .worker = worker});
    packed.append(body.bytes());
    return packed;
}

Address Address::unpack(Bytes packed) {
    constexpr Header current;
    Reader reader(packed);
    const auto header = reader.read<Header>();
    if (!reader.ok() || header.magic != current.magic) {
        raise(WEFT_ERR_INVALID, "these {} bytes are not an address from weft_worker_address()",
              packed.size());
    }
    check_format(header.format, current.format);
    if (header.size > packed.size()) {
        raise(WEFT_ERR_INVALID, "the address is cut short: {} of {} bytes", packed.size(),
              header.size);
    }
    Address address{header.worker, foreign_text(reader.take_counted(), 128), {}};
    for (unsigned count = 0; count < header.ports && reader.ok(); ++count) {
        std::string transport = foreign_text(reader.take_counted(), 64);
        address.entries.push_back(
            {std::move(transport), std::string(text_of(reader.take_counted()))});
    }
    if (!reader.ok() || address.worker == 0) {
        raise(WEFT_ERR_INVALID, "the address is damaged");
    }
    return address;
}

std::string Address::offered() const {
    std::string names;
    for (const Entry &entry : entries) {
        names += (names.empty() ? "" : ",") + entry.transport;
    }
    return names;
}

const Address::Entry *Address::find(std::string_view transport) const {
    const auto found =
        std::find_if(entries.begin(), entries.end(),
                     [transport](const Entry &entry) { return entry.transport == transport; });
    return found != entries.end() ? &*found : nullptr;
}

} // namespace weft
