// SPDX-License-Identifier: BSD-3-Clause
// Connects Unix sockets, checks who is there, and passes greetings with their memory files.
#include "plugins/shm/handshake.hpp"

#include "plugins/shm/doorbell.hpp"
#include "support/acceptor.hpp"
#include "support/printable.hpp"

#include <cinttypes>
#include <sys/un.h>

namespace weft::shm {
namespace {

constexpr std::size_t max_files = 2;
constexpr std::size_t max_refusal = 256;

class SocketName {
public:
    explicit SocketName(const Address &address) {
        name_.sun_family = AF_UNIX;
        const int length = std::snprintf(&name_.sun_path[1], sizeof name_.sun_path - 1,
                                         "weft-%016" PRIx64, address.name);
        size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    }

    [[nodiscard]] const sockaddr *get() const { return reinterpret_cast<const sockaddr *>(&name_); }
    [[nodiscard]] socklen_t size() const { return size_; }

private:
    sockaddr_un name_{};
    socklen_t size_;
};

/// One buffer, and room for descriptors.
struct Envelope {
    Envelope(void *bytes, std::size_t length) : data{bytes, length} {
        message.msg_iov = &data;
        message.msg_iovlen = 1;
        message.msg_control = control.data();
        message.msg_controllen = control.size();
    }

    iovec data;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(max_files * sizeof(int))> control{};
    msghdr message{};
};

/// `files` has room for them all, since a failure here would leave descriptors without an owner.
void take_files(msghdr &message, std::vector<Fd> &files) {
    const cmsghdr *part = CMSG_FIRSTHDR(&message);
    if (part != nullptr && part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
        Reader reader(bytes_at(CMSG_DATA(part), part->cmsg_len - CMSG_LEN(0)));
        while (!reader.rest().empty()) {
            files.push_back(Fd::try_open([&] { return reader.read<int>(); }));
        }
    }
}

void check_version(std::uint64_t version, weft_status_t status) {
    if (version != format_version) {
        throw Error(status, "the peer has shm format " + std::to_string(version) +
                                " and this process has " + std::to_string(format_version));
    }
}

Greeting parse_greeting(Bytes bytes) {
    check_version(Reader(bytes).read<std::uint64_t>(), WEFT_ERR_VERSION);
    Reader reader(bytes);
    const auto greeting = reader.read<Greeting>();
    if (!reader.ok() || !greeting.geometry.valid() || greeting.button >= Doorbell::buttons) {
        throw Error(WEFT_ERR_PROTOCOL, "the peer's greeting is malformed");
    }
    return greeting;
}

} // namespace

Address Address::parse(Bytes bytes) {
    Reader reader(bytes);
    const auto address = reader.read<Address>();
    if (!reader.ok()) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer's shm address is malformed");
    }
    check_version(address.version, WEFT_ERR_NOT_FOUND);
    const BootId unknown{};
    if (address.host.boot != boot_id() && address.host.boot != unknown && boot_id() != unknown) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer is on another host");
    }
    return address;
}

Writer Address::abridge() const {
    Writer writer;
    writer.write(name);
    writer.write(host.mark<2>());
    return writer;
}

Writer Address::expand(Bytes abridged) {
    Reader reader(abridged);
    const auto socket = reader.read<std::uint64_t>();
    const auto where = HostIdentity::marked(reader.read<HostIdentity::Mark<2>>());
    Writer writer;
    if (reader.ok()) {
        writer.write(Address{format_version, where, socket});
    }
    return writer;
}

Fd open_link_socket() {
    return open_socket(AF_UNIX, SOCK_SEQPACKET);
}

Fd listen_at(const Address &address) {
    Fd socket = open_link_socket();
    const SocketName name(address);
    if (bind(socket.get(), name.get(), name.size()) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
        throw_errno("listening on a Unix socket");
    }
    return socket;
}

bool try_connect(int socket, const Address &address, const HostIdentity &here) {
    const SocketName name(address);
    if (connect(socket, name.get(), name.size()) == 0) {
        return true;
    }
    const int code = errno;
    if (code == EAGAIN) {
        return false;
    }
    if (code != ECONNREFUSED) {
        throw Error(WEFT_ERR_UNREACHABLE, describe_errno("connecting a Unix socket", code));
    }
    throw Error(WEFT_ERR_UNREACHABLE,
                address.host == here
                    ? "the peer's worker is gone"
                    : "the peer is in another network namespace (share one to use shm)");
}

pid_t same_user_peer(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        throw_errno("reading the peer's credentials");
    }
    if (peer.uid != geteuid()) {
        throw Error(WEFT_ERR_UNREACHABLE, "shm joins processes of one user, not of users " +
                                              std::to_string(geteuid()) + " and " +
                                              std::to_string(peer.uid));
    }
    return peer.pid;
}

bool send_greeting(int socket, const Greeting &greeting, std::span<const int> files) {
    Greeting copy = greeting;
    Envelope envelope(&copy, sizeof copy);
    const cmsghdr part{CMSG_LEN(files.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(envelope.control.data(), &part, sizeof part);
    std::memcpy(envelope.control.data() + CMSG_LEN(0), files.data(), files.size_bytes());
    const bool sent = sendmsg(socket, &envelope.message, MSG_NOSIGNAL) >= 0;
    if (!sent && errno != ETOOMANYREFS) {
        throw_errno("passing shared memory to the peer");
    }
    return sent;
}

void send_refusal(int socket, const char *reason) noexcept {
    send(socket, reason, strnlen(reason, max_refusal), MSG_NOSIGNAL);
}

std::optional<ReceivedGreeting> receive_greeting(int socket, std::size_t file_count) {
    std::array<std::byte, max_refusal> buffer{};
    Envelope envelope(buffer.data(), buffer.size());
    std::vector<Fd> files;
    files.reserve(max_files);
    const ssize_t length = recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC);
    if (length < 0 && (errno == EAGAIN || errno == EINTR)) {
        return std::nullopt;
    }
    if (length >= 0) {
        take_files(envelope.message, files);
    } else if (errno != ECONNRESET) {
        throw_errno("receiving the peer's greeting");
    }
    if (length <= 0) {
        throw Error(WEFT_ERR_UNREACHABLE, "the peer hung up during set-up");
    }
    if ((envelope.message.msg_flags & MSG_CTRUNC) != 0 && files.size() < file_count) {
        throw_errno("receiving shared memory", EMFILE);
    }
    const Bytes bytes = bytes_at(buffer.data(), static_cast<std::size_t>(length));
    if (files.empty()) {
        throw Error(WEFT_ERR_UNREACHABLE, "the peer refused: " + printable(text_of(bytes)));
    }
    const Greeting greeting = parse_greeting(bytes);
    if (files.size() != file_count) {
        throw Error(WEFT_ERR_PROTOCOL, "the peer's greeting has the wrong number of files");
    }
    return ReceivedGreeting{greeting, std::move(files)};
}

} // namespace weft::shm
