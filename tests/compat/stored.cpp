// SPDX-License-Identifier: BSD-3-Clause
// This build reads the addresses, keys and settings that releases have written. None is dialled.
#include "compat/releases.hpp"
#include "contract/operations/memory.hpp"
#include "plugins/shm/handshake.hpp"
#include "plugins/tcp/address.hpp"

#include <map>

namespace weft::test {
namespace {

/// Each transport's part of a worker's address, found as docs/wire.md says.
std::map<std::string, Bytes> ports_in(const Buffer &address) {
    Reader reader(bytes_at(address.data(), address.size()));
    reader.take(24);
    reader.take_counted();
    std::map<std::string, Bytes> ports;
    while (!reader.rest().empty()) {
        const std::string name(text_of(reader.take_counted()));
        ports[name] = reader.take_counted();
    }
    return ports;
}

/// What this build reads in a stored thing, as words that a line keeps beside the bytes.
std::string reading_of(const Node &node, const std::string &kind, const Buffer &bytes) {
    if (kind == "key") {
        auto info = sized<weft_key_info_t>();
        CHECK_OK(weft_key_query(unpack_key(node, bytes), &info));
        return show(info.address) + " " + show(info.length) + " " + show(info.access) + " " +
               show(unsigned{info.persistence});
    }
    std::uint64_t id = 0;
    CHECK_OK(weft_address_id(bytes.data(), bytes.size(), &id));
    std::string text = show(id);
    const auto add = [&text](const Writer &shm, const tcp::Address &tcp) {
        text += " " + show(Reader(shm.bytes()).read<shm::Address>().name);
        for (const tcp::SocketAddress &listener : tcp.listeners) {
            text += " " + listener.text();
        }
    };
    if (kind == "address") {
        auto ports = ports_in(bytes);
        Writer shm;
        shm.write(shm::Address::parse(ports["shm"]));
        add(shm, tcp::Address::parse(ports["tcp"]));
    } else {
        Reader reader(bytes_at(bytes.data(), bytes.size()).subspan(10));
        const auto next_port = [&reader] {
            reader.take(2);
            return reader.take(reader.read<std::uint8_t>());
        };
        const Writer shm = shm::Address::expand(next_port());
        add(shm, tcp::Address::expand(next_port()));
    }
    return text;
}

/// With the boot id and the host's name blanked out.
std::string line_for(const Node &node, const std::string &kind, Buffer bytes) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), host.size() - 1);
    const auto blank = [&bytes](const auto &part, std::uint8_t with) {
        const auto found = std::search(bytes.begin(), bytes.end(), part.begin(), part.end());
        std::fill_n(found, found != bytes.end() ? part.size() : 0, with);
    };
    blank(boot_id(), 0);
    blank(boot_id(), 0);
    blank(std::string_view(host.data()), 'h');
    return kind + " " + to_hex(bytes) + " " + reading_of(node, kind, bytes) + "\n";
}

void check_line(const Node &node, const std::string &line) {
    const std::size_t first = line.find(' ');
    const std::size_t second = line.find(' ', first + 1);
    const Buffer bytes = from_hex(line.substr(first + 1, second - first - 1));
    CHECK_EQ(reading_of(node, line.substr(0, first), bytes), line.substr(second + 1));
}

TEST_ONCE(addresses_and_keys_of_each_release_are_read_as_they_were_meant) {
    const Node node;
    Buffer brief(WEFT_SHORT_ADDRESS_LENGTH);
    CHECK_OK(weft_worker_short_address(node, brief.data()));
    const Exposed registered(node, Origin::registered, 100, WEFT_ACCESS_READ);
    const Exposed allocated(node, Origin::allocated, 5000);
    offer_for_release("packed.txt", "A kind, its bytes, and what they say.",
                      line_for(node, "address", node.address()) + line_for(node, "short", brief) +
                          line_for(node, "key", packed_key(registered.region)) +
                          line_for(node, "key", packed_key(allocated.region)));

    for_each_release("packed.txt", [&](const std::string &path) {
        for (const std::string &line : lines_of(path)) {
            check_line(node, line);
        }
    });
}

TEST_ONCE(every_setting_of_each_release_is_still_taken) {
    const Node fresh({"TRANSPORTS=all", "DEVICES=all", "PLUGIN_PATH="});
    std::string text;
    auto info = sized<weft_setting_info_t>();
    for (std::size_t i = 0; weft_context_get_setting(fresh.context(), i, &info) == WEFT_OK; ++i) {
        if (std::string_view(info.name) != "WEFT_CONFIG") {
            text += std::string(info.name) + " = \"" + info.default_value + "\"\n";
        }
    }
    offer_for_release("weft.conf", "Every setting, at its default.", text);

    for_each_release("weft.conf", [](const std::string &path) {
        const Node node({"CONFIG=" + path});
        CHECK_EQ(node.log(), "");
    });
}

} // namespace
} // namespace weft::test
