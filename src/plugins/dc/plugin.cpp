// SPDX-License-Identifier: BSD-3-Clause
// The dc plugin's table of entry points.
#include "plugins/dc/port.hpp"

namespace weft::dc {
namespace {

Port &port_of(weft_port_t *port) {
    return *static_cast<Port *>(port);
}

Link &link_of(weft_link_t *link) {
    return *static_cast<Link *>(link);
}

weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    return verbs::probe(object_to, found, arg, reason);
}

weft_status_t open(const weft_port_params_t *params, weft_port_t **port, weft_reason_t *reason) {
    return with_reason(reason, [&] { *port = new Port(*params); });
}

void close(weft_port_t *port) {
    if (Port &own = port_of(port); !own.is_inherited()) {
        own.linger();
        delete &own;
    }
}

weft_status_t connect(weft_port_t *port, const void *address, size_t length, unsigned path,
                      weft_link_t **link, weft_reason_t *reason) {
    return with_reason(reason,
                       [&] { *link = port_of(port).connect(bytes_at(address, length), path); });
}

weft_status_t send(weft_link_t *link, const void *header, size_t header_length,
                   const iovec *payload, size_t count) {
    return link_of(link).send(bytes_at(header, header_length), {payload, count});
}

size_t paths(weft_port_t *port, const void *address, size_t length, weft_path_t *described,
             size_t max, weft_reason_t *reason) {
    std::vector<verbs::Path> found;
    with_reason(reason, [&] { found = port_of(port).routes_to(bytes_at(address, length)).paths; });
    const std::size_t count = std::min(found.size(), max);
    for (std::size_t i = 0; i < count; ++i) {
        described[i] = {};
        found[i].device.copy(described[i].device, sizeof described[i].device - 1);
    }
    return count;
}

constexpr weft_plugin_t plugin{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "dc",
    .summary = "RDMA over the Dynamically Connected transport of mlx5 adapters",
    .priority = 50,
    .settings = setting_table.data(),
    .setting_count = setting_table.size(),
    .probe = probe,
    .open = open,
    .close = close,
    .poll = [](weft_port_t *port, unsigned flags) { return port_of(port).poll(flags); },
    .arm = [](weft_port_t *port) { return port_of(port).arm(); },
    .connect = connect,
    .retire = [](weft_link_t *link) { link_of(link).retire(); },
    .send = send,
    .paths = paths,
    .watch = [](weft_link_t *link, uint64_t timeout_ns) { link_of(link).watch(timeout_ns); },
    .open_domain = verbs::open_domain,
    .post = [](weft_link_t *link, const weft_work_t *work) { return link_of(link).post(*work); },
    .drain = [](weft_link_t *link) { link_of(link).drain(); },
    .sever = [](weft_link_t *link) { link_of(link).sever(); },
    .query = [](weft_link_t *link, weft_link_stats_t *stats) { link_of(link).query(*stats); },
};

} // namespace
} // namespace weft::dc

WEFT_PLUGIN_ENTRY(dc) {
    return &weft::dc::plugin;
}
