// SPDX-License-Identifier: BSD-3-Clause
// The ud plugin's settings and its table of entry points.
#include "plugins/ud/port.hpp"
#include "plugins/verbs/address.hpp"

namespace weft::ud {
namespace {

enum SettingIndex {
    send_depth = verbs::common_settings.size(),
    receive_depth,
    inline_size,
    window,
    answer_timeout,
    linger
};

constexpr std::uint64_t an_hour = 3'600'000'000'000;

constexpr auto settings = verbs::with_common_settings(std::array<weft_setting_t, 6>{{
    {"SEND_DEPTH", WEFT_SETTING_INTEGER, "128", min_send_depth, 16384, nullptr,
     "The packets in the send queue of each device"},
    {"RECEIVE_DEPTH", WEFT_SETTING_INTEGER, "512", 64, 65536, nullptr,
     "The receive buffers of each device, which all peers share"},
    {"INLINE_SEND", WEFT_SETTING_SIZE, "128", 0, 1024, nullptr,
     "The longest packet that is written into its work request; 0 is none"},
    {"WINDOW", WEFT_SETTING_INTEGER, "256", wire::min_window, wire::max_window, nullptr,
     "The packets that a link may receive ahead of the application"},
    {"ANSWER_TIMEOUT", WEFT_SETTING_TIME, "3s", 1'000'000, an_hour, nullptr,
     "How long a dial waits for the peer's port, which answers without making progress"},
    {"LINGER", WEFT_SETTING_TIME, "2s", 0, an_hour, nullptr,
     "How long a closed link goes on retransmitting, and a worker's end waits for it"},
}});

std::string objection(const verbs::Device &device, const verbs::PortInfo & /*port*/) {
    return device.can().iwarp ? "iWARP has no datagrams (rc serves it)" : "";
}

weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    return verbs::probe(objection, found, arg, reason);
}

weft_status_t open(const weft_port_params_t *params, weft_port_t **port, weft_reason_t *reason) {
    const auto number = [params](SettingIndex index) {
        return static_cast<unsigned>(params->settings[index].number);
    };
    const Tuning tuning{number(window), Duration(params->settings[answer_timeout].number),
                        Duration(params->settings[linger].number)};
    const Depths depths{number(send_depth), number(receive_depth), number(inline_size)};
    return with_reason(reason, [&] { *port = new Port(*params, tuning, depths); });
}

void close(weft_port_t *port) {
    if (auto *own = static_cast<Port *>(port); !own->is_inherited()) {
        delete own;
    }
}

unsigned poll(weft_port_t *port, unsigned flags) {
    return static_cast<Port *>(port)->poll(flags);
}

weft_status_t arm(weft_port_t *port) {
    return static_cast<Port *>(port)->arm();
}

weft_status_t connect(weft_port_t *port, const void *address, size_t length, unsigned path,
                      weft_link_t **link, weft_reason_t *reason) {
    const weft_status_t status = with_reason(reason, [&] {
        *link = &static_cast<Port *>(port)->connect(bytes_at(address, length), path);
    });
    return status == WEFT_ERR_PROTOCOL ? WEFT_ERR_NOT_FOUND : status; // It will stay malformed.
}

void retire(weft_link_t *link) {
    Port &port = Port::of(link);
    port.with_lock([&] { port.retire(*static_cast<Link *>(link)); });
}

weft_status_t send(weft_link_t *link, const void *header, size_t header_length,
                   const iovec *payload, size_t count) {
    return Port::of(link).send(*static_cast<Link *>(link), bytes_at(header, header_length),
                               {payload, count});
}

size_t paths(weft_port_t *port, const void *address, size_t length, weft_path_t *described,
             size_t max, weft_reason_t *reason) {
    return static_cast<Port *>(port)->paths(bytes_at(address, length), described, max, reason);
}

void watch(weft_link_t *link, uint64_t timeout_ns) {
    Port::of(link).with_lock([&] { static_cast<Link *>(link)->watch(timeout_ns); });
}

void query(weft_link_t *link, weft_link_stats_t *stats) {
    Port::of(link).with_lock([&] { static_cast<Link *>(link)->query(*stats); });
}

size_t abridge(const void *address, size_t length, void *abridged, size_t room) {
    return give_address(abridged, room, [&] {
        return verbs::abridge_description(bytes_at(address, length).subspan(1));
    });
}

size_t expand(const void *abridged, size_t length, void *address) {
    return give_address(address, WEFT_PORT_MAX_ADDRESS, [&] {
        Writer writer;
        writer.write(std::byte{wire::version});
        writer.append(verbs::expand_description(bytes_at(abridged, length)));
        return writer;
    });
}

constexpr weft_plugin_t plugin{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "ud",
    .summary = "Reliable links over RDMA datagrams, with one queue pair for all peers",
    .priority = 40,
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
    .paths = paths,
    .watch = watch,
    .query = query,
    .abridge = abridge,
    .expand = expand,
};

} // namespace
} // namespace weft::ud

WEFT_PLUGIN_ENTRY(ud) {
    return &weft::ud::plugin;
}
