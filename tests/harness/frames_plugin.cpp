// SPDX-License-Identifier: BSD-3-Clause
// `frames`: the least that a transport can be, with settings that let a test play the network.
//
// A link is an abstract SOCK_SEQPACKET socket. A packet is the header's length in 8 bytes, the
// header and the payload.
#include <weft/plugin.h>

#include "support/bytes.hpp"
#include "support/fd.hpp"
#include "support/random.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace weft {
namespace {

constexpr std::size_t max_payload = WEFT_FRAME_MIN_PAYLOAD;
constexpr std::size_t eager_limit = 4 * max_payload;
constexpr std::size_t max_packet = 2 * max_payload; // With room for appended bytes.
constexpr std::size_t prefix = sizeof(std::uint64_t);
constexpr unsigned batch = 16;

enum Setting { queue, cut_after, edit_frame, patch_offset, patch, append, trim };

constexpr std::array<weft_setting_t, 7> settings{{
    {"QUEUE", WEFT_SETTING_SIZE, "16K", 1, 1 << 20, nullptr,
     "About how much a link holds before it is busy."},
    {"CUT_AFTER", WEFT_SETTING_INTEGER, "never", 0, 0, "never",
     "Break each link once this side has sent so many frames on it."},
    {"EDIT_FRAME", WEFT_SETTING_INTEGER, "never", 0, 0, "never",
     "The frame of each link, counted from 0, that is patched, trimmed and appended to."},
    {"PATCH_OFFSET", WEFT_SETTING_INTEGER, "0", 0, 0, nullptr,
     "Where the patch goes, counted from the header's first byte and on through the payload."},
    {"PATCH", WEFT_SETTING_TEXT, "", 0, 0, nullptr, "Bytes to overwrite with, in hexadecimal."},
    {"APPEND", WEFT_SETTING_TEXT, "", 0, 0, nullptr,
     "Bytes to add to the payload, in hexadecimal."},
    {"TRIM", WEFT_SETTING_INTEGER, "0", 0, 0, nullptr, "Bytes to take off the payload's end."},
}};

using Packet = std::vector<std::byte>;

Packet from_hex(const std::string &text) {
    Packet bytes;
    for (std::size_t i = 0; i < text.size(); i += 2) {
        bytes.push_back(static_cast<std::byte>(std::stoul(text.substr(i, 2), nullptr, 16)));
    }
    return bytes;
}

/// The damage that the settings ask for.
struct Mischief {
    explicit Mischief(const weft_setting_value_t *values)
        : last_frame(values[cut_after].number), edited_frame(values[edit_frame].number),
          offset(values[patch_offset].number), trimmed(values[trim].number),
          patched(from_hex(values[patch].text)), appended(from_hex(values[append].text)) {}

    void edit(Packet &packet, std::size_t payload_length) const {
        for (std::size_t i = 0; i < patched.size() && prefix + offset + i < packet.size(); ++i) {
            packet[prefix + offset + i] = patched[i];
        }
        packet.resize(packet.size() - std::min(trimmed, payload_length));
        packet.insert(packet.end(), appended.begin(), appended.end());
    }

    std::uint64_t last_frame;
    std::uint64_t edited_frame;
    std::size_t offset;
    std::size_t trimmed;
    Packet patched;
    Packet appended;
};

Fd open_socket() {
    return Fd::open(
        "socket", [] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

/// Calls bind() or connect() with the abstract name of port `id`.
int at_name(int (*call)(int, const sockaddr *, socklen_t), const Fd &socket, std::uint64_t id) {
    sockaddr_un name{};
    name.sun_family = AF_UNIX;
    const std::string text = "weft-frames-" + std::to_string(id);
    text.copy(&name.sun_path[1], text.size());
    return call(socket.get(), reinterpret_cast<const sockaddr *>(&name), sizeof name);
}

struct Port : weft_port_t {
    explicit Port(const weft_port_params_t &params);
    void watch(int operation, const Fd &socket, std::uint32_t events, void *link) const;
    void accept_link();
    unsigned poll();

    const weft_host_t *host;
    int queue_size;
    Mischief mischief;
    std::uint64_t id = random_id();
    Fd epoll = Fd::open("epoll_create1", [] { return epoll_create1(EPOLL_CLOEXEC); });
    Fd listener = open_socket();
};

class Link : public weft_link_t {
public:
    enum class State { connecting, up, blocked };

    Link(Port &port, Fd socket, State state)
        : weft_link_t{nullptr,           WEFT_LINK_SENDS_AT_ONCE | WEFT_LINK_LOCAL,
                      weft::max_payload, weft::eager_limit,
                      SIZE_MAX,          "memory",
                      "a local socket"},
          port_(port), socket_(std::move(socket)), state_(state) {
        setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUF, &port.queue_size, sizeof port.queue_size);
        port_.watch(EPOLL_CTL_ADD, socket_, events(), this);
    }
    Link(const Link &) = delete;
    Link &operator=(const Link &) = delete;
    ~Link() { port_.watch(EPOLL_CTL_DEL, socket_, 0, nullptr); }

    weft_status_t send(Bytes header, std::span<const iovec> payload) {
        Packet packet = pack(header, payload);
        if (sent_ == port_.mischief.edited_frame) {
            port_.mischief.edit(packet, packet.size() - prefix - header.size());
        }
        cut_if_due();
        if (::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL) < 0) {
            enter(State::blocked);
            return WEFT_ERR_BUSY;
        }
        ++sent_;
        cut_if_due();
        return WEFT_OK;
    }

    void handle(std::uint32_t ready) {
        const bool writable = (ready & (EPOLLOUT | EPOLLHUP)) == EPOLLOUT;
        if (state_ == State::connecting) {
            enter(State::up);
            port_.host->up(this);
        } else if (state_ == State::blocked && writable) {
            enter(State::up);
            port_.host->writable(this);
        }
        for (unsigned i = 0; i < batch && deliver_frame(); ++i) {
        }
    }

private:
    static Packet pack(Bytes header, std::span<const iovec> payload) {
        Writer writer;
        writer.write(std::uint64_t{header.size()});
        writer.append(header);
        for (const iovec &piece : payload) {
            writer.append(bytes_at(piece.iov_base, piece.iov_len));
        }
        // The suite relies on this transport to notice a core that oversteps the ABI.
        if (header.empty() || header.size() % 8 != 0 || header.size() > WEFT_FRAME_MAX_HEADER ||
            payload.size() > WEFT_FRAME_MAX_IOV ||
            writer.bytes().size() > prefix + header.size() + weft::max_payload) {
            (void)std::fputs("frames: the core sent a frame that plugin.h forbids\n", stderr);
            std::abort();
        }
        return {writer.bytes().begin(), writer.bytes().end()};
    }

    bool deliver_frame() {
        alignas(8) std::array<std::byte, max_packet> packet;
        const ssize_t length = recv(socket_.get(), packet.data(), max_packet, 0);
        if (length < 0) {
            return false; // Also after a reset, which is reported ahead of packets still to be
                          // read.
        }
        Reader reader(bytes_at(packet.data(), static_cast<std::size_t>(length)));
        const Bytes header = reader.take(reader.read<std::uint64_t>());
        if (!reader.ok()) {
            port_.watch(EPOLL_CTL_DEL, socket_, 0, nullptr);
            port_.host->down(this, WEFT_ERR_PEER_LOST, "the socket was closed");
            return false;
        }
        port_.host->frame(this, header.data(), header.size(), reader.rest().data(),
                          reader.rest().size());
        return true;
    }

    void cut_if_due() const {
        if (sent_ == port_.mischief.last_frame) {
            shutdown(socket_.get(), SHUT_RDWR);
        }
    }

    [[nodiscard]] std::uint32_t events() const {
        return state_ == State::up ? EPOLLIN : EPOLLIN | EPOLLOUT;
    }

    void enter(State state) {
        state_ = state;
        port_.watch(EPOLL_CTL_MOD, socket_, events(), this);
    }

    Port &port_;
    Fd socket_;
    State state_;
    std::uint64_t sent_ = 0;
};

Port::Port(const weft_port_params_t &params)
    : weft_port_t{}, host(params.host), queue_size(static_cast<int>(params.settings[queue].number)),
      mischief(params.settings) {
    if (at_name(bind, listener, id) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
        throw_errno("listen");
    }
    watch(EPOLL_CTL_ADD, listener, EPOLLIN, nullptr);
    address = &id;
    address_length = sizeof id;
    fd = epoll.get();
}

void Port::watch(int operation, const Fd &socket, std::uint32_t events, void *link) const {
    epoll_event event{events, {link}};
    epoll_ctl(epoll.get(), operation, socket.get(), &event);
}

void Port::accept_link() {
    Fd socket = Fd::try_open(
        [&] { return accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
    if (socket) {
        auto *link = new Link(*this, std::move(socket), Link::State::up);
        if (host->incoming(host, link) != WEFT_OK) {
            delete link;
        }
    }
}

unsigned Port::poll() {
    std::array<epoll_event, batch> events{};
    const auto count =
        static_cast<unsigned>(std::max(0, epoll_wait(epoll.get(), events.data(), batch, 0)));
    for (const epoll_event &event : std::span(events).first(count)) {
        if (event.data.ptr == nullptr) {
            accept_link();
        } else {
            static_cast<Link *>(event.data.ptr)->handle(event.events);
        }
    }
    return count;
}

template <class Body> weft_status_t explained(weft_reason_t *reason, Body body) noexcept {
    try {
        body();
        return WEFT_OK;
    } catch (const std::exception &error) {
        (void)std::snprintf(reason->text, sizeof reason->text, "%s", error.what());
        return status_of(error);
    }
}

weft_status_t connect_link(weft_port_t *port, const void *address, std::size_t length,
                           unsigned path, weft_link_t **link, weft_reason_t *reason) {
    return explained(reason, [&] {
        Reader reader(bytes_at(address, length));
        const auto id = reader.read<std::uint64_t>();
        if (path != 0 || !reader.ok()) {
            throw Error(WEFT_ERR_NOT_FOUND, "the address names no further socket");
        }
        Fd socket = open_socket();
        if (at_name(connect, socket, id) != 0) {
            throw Error(WEFT_ERR_UNREACHABLE, describe_errno("connect", errno));
        }
        *link = new Link(*static_cast<Port *>(port), std::move(socket), Link::State::connecting);
    });
}

constexpr weft_plugin_t plugin{
    .abi = WEFT_PLUGIN_ABI,
    .size = sizeof(weft_plugin_t),
    .name = "frames",
    .summary = "Frames over local sockets, for tests",
    .priority = 1,
    .settings = settings.data(),
    .setting_count = settings.size(),
    .probe =
        [](void (*found)(void *, const char *), void *arg, weft_reason_t *) {
            found(arg, "memory");
            return WEFT_OK;
        },
    .open =
        [](const weft_port_params_t *params, weft_port_t **port, weft_reason_t *reason) {
            return explained(reason, [&] { *port = new Port(*params); });
        },
    .close = [](weft_port_t *port) { delete static_cast<Port *>(port); },
    .poll = [](weft_port_t *port, unsigned) noexcept { return static_cast<Port *>(port)->poll(); },
    .arm =
        [](weft_port_t *) { return WEFT_OK; }, // All work shows in the level-triggered epoll set.
    .connect = connect_link,
    .retire = [](weft_link_t *link) { delete static_cast<Link *>(link); },
    .send =
        [](weft_link_t *link, const void *header, std::size_t header_length, const iovec *payload,
           std::size_t count) noexcept {
            return static_cast<Link *>(link)->send(bytes_at(header, header_length),
                                                   {payload, count});
        },
    .read = nullptr,
    .share = nullptr,
    .attach = nullptr,
};

} // namespace
} // namespace weft

WEFT_PLUGIN_ENTRY(frames) {
    return &weft::plugin;
}
