// SPDX-License-Identifier: BSD-3-Clause
// The Unix socket on which a link is set up: its address, and the greeting that each side sends.
#pragma once

#include "plugins/shm/layout.hpp"
#include "plugins/shm/peer_memory.hpp"
#include "support/host_identity.hpp"

#include <optional>
#include <vector>

namespace weft::shm {

/// Of the address, the greeting and the shared memory. It comes first in every version.
inline constexpr std::uint64_t format_version = 1;

struct Address {
    std::uint64_t version;
    HostIdentity host;
    std::uint64_t name; ///< Of an abstract socket.

    /// Throws WEFT_ERR_NOT_FOUND unless `bytes` is the address of a port on this host.
    static Address parse(Bytes bytes);

    /// The name, and a mark of the host. A mark that misleads only costs a refused connection.
    [[nodiscard]] Writer abridge() const;
    static Writer expand(Bytes abridged);
};
static_assert(sizeof(Address) == 40);

/// The dialer's comes with its doorbell and the link's memory, the acceptor's with its doorbell.
/// A message without files is a refusal, in words.
struct Greeting {
    std::uint64_t version;
    Geometry geometry;
    std::uint32_t button;     ///< The link's, on the sender's doorbell.
    std::uint32_t membarrier; ///< Non-zero if a membarrier reaches the sender.
    CanaryClaim canary;
};
static_assert(sizeof(Greeting) == 40);

struct ReceivedGreeting {
    Greeting greeting;
    std::vector<Fd> files;
};

Fd open_link_socket();
Fd listen_at(const Address &address);

/// Returns false if the listener's backlog is full. `here` only improves the message of a failure.
bool try_connect(int socket, const Address &address, const HostIdentity &here);

/// The peer's process id, or zero if it has none in this namespace. Throws for another user.
pid_t same_user_peer(int socket);

/// Returns false if this user has too many descriptors in flight just now.
bool send_greeting(int socket, const Greeting &greeting, std::span<const int> files);
void send_refusal(int socket, const char *reason) noexcept;

/// Empty if nothing has come yet. Throws for all but a valid greeting with `file_count` files.
std::optional<ReceivedGreeting> receive_greeting(int socket, std::size_t file_count);

} // namespace weft::shm
