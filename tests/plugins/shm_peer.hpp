// SPDX-License-Identifier: BSD-3-Clause
// A peer of shm that a test works by hand.
#pragma once

#include "plugins/fake_host.hpp"

#include "plugins/shm/doorbell.hpp"
#include "plugins/shm/handshake.hpp"

namespace weft::test {

constexpr shm::Geometry small{16, 32 * KiB};

inline shm::Address shm_address_of(const FakeHost &host) {
    const Buffer address = host.address();
    return shm::Address::parse(bytes_at(address.data(), address.size()));
}

/// A dialer that does by hand what the plugin would do.
struct ShmPeer {
    explicit ShmPeer(const FakeHost &host) {
        CHECK(shm::try_connect(socket.get(), shm_address_of(host), {}));
    }

    [[nodiscard]] bool try_greet() const {
        return shm::send_greeting(socket.get(), greeting, std::array{doorbell.get(), file.get()});
    }
    void greet() const { CHECK(try_greet()); }

    /// Polls until the acceptor answers, and returns its refusal, if it is one.
    [[nodiscard]] std::string answer() const {
        try {
            poll_until([&] { return shm::receive_greeting(socket.get(), 1).has_value(); });
            return {};
        } catch (const Error &error) {
            return error.what();
        }
    }

    Fd socket = shm::open_link_socket();
    Fd doorbell = shm::Doorbell::create_file();
    Fd file = create_memory_file("test", small.file_size());
    Mapping memory{file, small.file_size()};
    shm::Channel out = small.channel(memory.data(), shm::Role::dialer);
    shm::Channel in = small.channel(memory.data(), shm::Role::acceptor);
    shm::Greeting greeting{shm::format_version, small, 0, 0, {}};
};

} // namespace weft::test
