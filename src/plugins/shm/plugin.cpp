// SPDX-License-Identifier: BSD-3-Clause
// The shm plugin's settings and its table of entry points.
#include "plugins/shm/port.hpp"
#include "plugins/shm/ticket.hpp"

namespace weft::shm {
namespace {

enum SettingIndex {
    ring_slots,
    side_size,
    cma,
    cma_threshold,
    bypass,
    shrink_after,
    setting_count
};

constexpr std::array<weft_setting_t, setting_count> settings{{
    {"RING_SLOTS", WEFT_SETTING_INTEGER, "512", Geometry::min_slots, Geometry::max_slots, nullptr,
     "Frames in flight in each direction of a link, at 64 bytes each; rounded up to a power of "
     "two"},
    {"SIDE_SIZE", WEFT_SETTING_SIZE, "512K", Geometry::min_side, Geometry::max_side, nullptr,
     "Room in each direction for payloads that do not fit in a slot; rounded up to a power of two"},
    {"CMA", WEFT_SETTING_SWITCH, "on", 0, 0, nullptr,
     "Whether peers may copy straight from each other's memory (cross-memory attach)"},
    {"CMA_THRESHOLD", WEFT_SETTING_SIZE, "never", 0, 0, "never",
     "The message size from which cross-memory attach is preferred to copying through the link"},
    {"BYPASS_CACHE", WEFT_SETTING_CHOICE, "auto", 0, 0, "auto,never,always",
     "Whether long payloads are written past the processor's cache; auto times both ways on AMD"},
    {"SHRINK_AFTER", WEFT_SETTING_TIME, "1s", 1'000'000, 0, "never",
     "How long a link must have sent no long frame before it frees the pages of its side area"},
}};

Settings parse_settings(const weft_setting_value_t *values) {
    const auto power_of_two = [values](SettingIndex index) {
        return static_cast<std::uint32_t>(std::bit_ceil(values[index].number));
    };
    const std::uint64_t idle_ns = values[shrink_after].number;
    return {{power_of_two(ring_slots), power_of_two(side_size)},
            values[cma].number != 0,
            values[cma_threshold].number,
            static_cast<Bypass>(values[bypass].number),
            std::chrono::milliseconds(idle_ns == WEFT_SETTING_SPECIAL ? 0 : idle_ns / 1'000'000)};
}

weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        Doorbell::create_file();
        open_link_socket();
        found(arg, device_name);
    });
}

weft_status_t open(const weft_port_params_t *params, weft_port_t **port, weft_reason_t *reason) {
    return with_reason(reason,
                       [&] { *port = new Port(*params->host, parse_settings(params->settings)); });
}

void close(weft_port_t *port) {
    delete static_cast<Port *>(port);
}

unsigned poll(weft_port_t *port, unsigned flags) {
    return static_cast<Port *>(port)->poll(flags);
}

weft_status_t arm(weft_port_t *port) {
    return static_cast<Port *>(port)->arm();
}

weft_status_t connect(weft_port_t *port, const void *address, size_t length, unsigned path,
                      weft_link_t **link, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        if (path != 0) {
            throw Error(WEFT_ERR_NOT_FOUND, "shm has one path");
        }
        *link = static_cast<Port *>(port)->connect(bytes_at(address, length));
    });
}

void retire(weft_link_t *link) {
    delete static_cast<Link *>(link);
}

weft_status_t send(weft_link_t *link, const void *header, size_t header_length,
                   const iovec *payload, size_t count) {
    return static_cast<Link *>(link)->send(bytes_at(header, header_length), {payload, count});
}

weft_status_t read(weft_link_t *link, uint64_t address, const iovec *to, size_t count) {
    return static_cast<Link *>(link)->read(address, {to, count});
}

void revoke(weft_link_t *link) {
    static_cast<Link *>(link)->revoke();
}

weft_status_t share(int fd, void *ticket, size_t *length, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        const Ticket issued = issue_ticket(fd);
        std::memcpy(ticket, &issued, sizeof issued);
        *length = sizeof issued;
    });
}

weft_status_t attach(const void *ticket, size_t length, int *fd, weft_reason_t *reason) {
    return with_reason(reason, [&] { *fd = redeem_ticket(bytes_at(ticket, length)); });
}

size_t abridge(const void *address, size_t length, void *abridged, size_t room) {
    return give_address(abridged, room,
                        [&] { return Address::parse(bytes_at(address, length)).abridge(); });
}

size_t expand(const void *abridged, size_t length, void *address) {
    return give_address(address, WEFT_PORT_MAX_ADDRESS,
                        [&] { return Address::expand(bytes_at(abridged, length)); });
}

constexpr weft_plugin_t plugin{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "shm",
    .summary = "Shared memory between processes of one user on one host",
    .priority = 100,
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
    .read = read,
    .revoke = revoke,
    .share = share,
    .attach = attach,
    .paths = nullptr,
    .watch = nullptr,
    .listen = nullptr,
    .unlisten = nullptr,
    .dial = nullptr,
    .park = nullptr,
    .adopt = nullptr,
    .dismiss = nullptr,
    .abridge = abridge,
    .expand = expand,
};

} // namespace
} // namespace weft::shm

WEFT_PLUGIN_ENTRY(shm) {
    return &weft::shm::plugin;
}
