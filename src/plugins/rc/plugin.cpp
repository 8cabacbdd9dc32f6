// SPDX-License-Identifier: BSD-3-Clause
// The rc plugin's settings and its table of entry points.
#include "plugins/rc/port.hpp"
#include "plugins/verbs/ack_timeout.hpp"
#include "plugins/verbs/address.hpp"

namespace weft::rc {
namespace {

enum class Index : std::size_t {
    frame_size = verbs::common_settings.size(),
    inline_send,
    inline_receive,
    send_depth,
    window,
    reserve,
    shared_buffers,
    reads,
    zero_copy_threshold,
    read_threshold,
    ack_timeout,
    retries,
    rnr_retries,
    resolve_timeout,
    drain_timeout,
    linger,
};

constexpr std::uint64_t second = 1'000'000'000;
constexpr std::uint64_t hour = 3600 * second;

constexpr auto setting_table = verbs::with_common_settings(std::array<weft_setting_t, 16>{{
    {"FRAME_SIZE", WEFT_SETTING_SIZE, "8K", WEFT_FRAME_MIN_PAYLOAD, 256 << 10, nullptr,
     "The data that one send or receive buffer holds"},
    {"INLINE_SEND", WEFT_SETTING_SIZE, "128", 0, largest_inline, nullptr,
     "The longest packet that is copied into its work request, if the device allows; 0 is off"},
    {"INLINE_RECEIVE", WEFT_SETTING_SIZE, "auto", 0, 64, "auto",
     "On mlx5, the longest packet that arrives inside its completion: 32 or 64; 0 is off"},
    {"SEND_DEPTH", WEFT_SETTING_INTEGER, "128", 8, 4096, nullptr,
     "The work requests that a link may have in flight"},
    {"WINDOW", WEFT_SETTING_INTEGER, "128", 2, largest_window, nullptr,
     "The most receive buffers that wait for one link"},
    {"RESERVE", WEFT_SETTING_INTEGER, "4", 2, largest_window, nullptr,
     "The receive buffers that every link is sure of"},
    {"SHARED_BUFFERS", WEFT_SETTING_INTEGER, "1024", 0, 1 << 20, nullptr,
     "The further buffers of a shared receive queue, which go to busy links; 0 is none"},
    {"READS", WEFT_SETTING_INTEGER, "16", 1, 128, nullptr,
     "The reads and atomics that a link may have in flight, if the devices allow"},
    {"ZERO_COPY_THRESHOLD", WEFT_SETTING_SIZE, "4K", 0, 0, "never",
     "From this payload on, a frame is sent from the application's memory"},
    {"READ_THRESHOLD", WEFT_SETTING_SIZE, "16K", 0, 0, "never",
     "From this length on, a rendezvous uses RDMA reads"},
    {"ACK_TIMEOUT", WEFT_SETTING_TIME, "250ms", 0, verbs::longest_ack_timeout_ns, nullptr,
     "How long the device waits before it sends a packet again; 0 is for ever"},
    {"RETRIES", WEFT_SETTING_INTEGER, "7", 0, 7, nullptr,
     "How often the device sends a packet again before the link fails"},
    {"RNR_RETRIES", WEFT_SETTING_INTEGER, "7", 0, 7, nullptr,
     "The same if the peer has no receive buffer, which flow control prevents; 7 is without limit"},
    {"RESOLVE_TIMEOUT", WEFT_SETTING_TIME, "2s", second / 1000, hour, nullptr,
     "How long finding a peer's address may take, and then its route"},
    {"DRAIN_TIMEOUT", WEFT_SETTING_TIME, "100ms", 0, hour, nullptr,
     "How long a transfer whose memory is wanted back may stall before its link is broken off"},
    {"LINGER", WEFT_SETTING_TIME, "1s", 0, hour, nullptr,
     "How long a closed link goes on trying to deliver its last frames"},
}});

Settings parse_settings(const weft_setting_value_t *values) {
    const auto number = [values](Index index) {
        return values[static_cast<std::size_t>(index)].number;
    };
    const auto count = [&](Index index) { return static_cast<std::uint32_t>(number(index)); };
    const auto time = [&](Index index) { return std::chrono::nanoseconds(number(index)); };
    static_assert(WEFT_SETTING_SPECIAL == SIZE_MAX, "\"never\" needs no translation");
    return {
        // The core puts a header of its own before a message that it wants to keep in one frame.
        .max_payload = count(Index::frame_size) + WEFT_FRAME_MAX_HEADER,
        .inline_size = count(Index::inline_send),
        .inline_receive = number(Index::inline_receive) != WEFT_SETTING_SPECIAL
                              ? std::optional(count(Index::inline_receive))
                              : std::nullopt,
        .send_depth = count(Index::send_depth),
        .window = count(Index::window),
        .reserve = std::min(count(Index::reserve), count(Index::window)),
        .shared_buffers = count(Index::shared_buffers),
        .reads = count(Index::reads),
        .zero_copy_minimum = number(Index::zero_copy_threshold),
        .read_minimum = number(Index::read_threshold),
        .ack_timeout = verbs::ack_timeout_code(number(Index::ack_timeout)),
        .retries = static_cast<std::uint8_t>(number(Index::retries)),
        .rnr_retries = static_cast<std::uint8_t>(number(Index::rnr_retries)),
        .resolve_timeout =
            std::chrono::ceil<std::chrono::milliseconds>(time(Index::resolve_timeout)),
        .drain_patience = time(Index::drain_timeout),
        .linger = time(Index::linger),
    };
}

std::string object_to(const verbs::Device &device, const verbs::PortInfo & /*port*/) {
    if (!device.can().shared_receive) {
        return "it has no shared receive queues";
    }
    const ibv_device_attr &limits = device.limits();
    return limits.max_qp_rd_atom < 1 || limits.max_qp_init_rd_atom < 1
               ? "it has no reliable connections with RDMA reads"
               : "";
}

weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    return verbs::probe(object_to, found, arg, reason);
}

weft_status_t open(const weft_port_params_t *params, weft_port_t **port, weft_reason_t *reason) {
    return with_reason(reason,
                       [&] { *port = new Port(*params, parse_settings(params->settings)); });
}

void close(weft_port_t *port) {
    Port::close(std::unique_ptr<Port>(static_cast<Port *>(port)));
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
        *link = &static_cast<Port *>(port)->connect(bytes_at(address, length), path);
    });
}

void retire(weft_link_t *link) {
    static_cast<Link *>(link)->port().retire(*static_cast<Link *>(link));
}

weft_status_t send(weft_link_t *link, const void *header, size_t header_length,
                   const iovec *payload, size_t count) {
    return static_cast<Link *>(link)->send(bytes_at(header, header_length), {payload, count});
}

size_t paths(weft_port_t *port, const void *address, size_t length, weft_path_t *described,
             size_t max, weft_reason_t *reason) {
    return static_cast<Port *>(port)->describe_paths(bytes_at(address, length), described, max,
                                                     reason);
}

void watch(weft_link_t *link, uint64_t timeout_ns) {
    static_cast<Link *>(link)->set_timeout(timeout_ns);
}

weft_status_t post(weft_link_t *link, const weft_work_t *work) {
    return static_cast<Link *>(link)->post(*work);
}

void drain(weft_link_t *link) {
    static_cast<Link *>(link)->drain();
}

void sever(weft_link_t *link) {
    static_cast<Link *>(link)->sever();
}

void query(weft_link_t *link, weft_link_stats_t *stats) {
    static_cast<Link *>(link)->query(*stats);
}

size_t abridge(const void *address, size_t length, void *abridged, size_t room) {
    return give_address(abridged, room, [&] {
        Reader reader(bytes_at(address, length));
        Writer writer;
        writer.write(reader.read<AddressLead>().port_id);
        writer.append(verbs::abridge_description(reader.rest()).bytes());
        return writer;
    });
}

size_t expand(const void *abridged, size_t length, void *address) {
    return give_address(address, WEFT_PORT_MAX_ADDRESS, [&] {
        Reader reader(bytes_at(abridged, length));
        Writer writer;
        writer.write(AddressLead{wire_version, {}, reader.read<std::uint64_t>()});
        writer.append(verbs::expand_description(reader.rest()));
        return writer;
    });
}

constexpr weft_plugin_t plugin{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "rc",
    .summary = "Reliable connections over InfiniBand, RoCE and iWARP",
    .priority = 60,
    .settings = setting_table.data(),
    .setting_count = setting_table.size(),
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
    .open_domain = verbs::open_domain,
    .post = post,
    .drain = drain,
    .sever = sever,
    .query = query,
    .abridge = abridge,
    .expand = expand,
};

} // namespace
} // namespace weft::rc

WEFT_PLUGIN_ENTRY(rc) {
    return &weft::rc::plugin;
}
