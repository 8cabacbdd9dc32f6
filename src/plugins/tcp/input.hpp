// SPDX-License-Identifier: BSD-3-Clause
// The receiving half of a link: cuts the stream into frames, and receives long ones in place.
#pragma once

#include "plugins/tcp/buffer.hpp"
#include "plugins/tcp/wire.hpp"

#include <cerrno>
#include <sys/socket.h>

namespace weft::tcp {

/// Where a port's links read ahead, one at a time. Nothing stays there between reads.
struct ReadArea {
    static constexpr std::size_t max_read = 256 << 10;

    alignas(64) std::array<std::byte, max_head_size + max_read> bytes;
};

class Input {
public:
    enum class Result : std::uint8_t {
        nothing,
        some, ///< And the socket is probably empty now.
        more, ///< And it may hold more.
        ended,
        malformed
    };

    Input(int socket, weft_link_t &link, const weft_host_t &host, BufferPool &pool, ReadArea &area)
        : socket_(socket), link_(link), host_(host), pool_(pool), area_(area) {}

    /// Reads once, and delivers the frames that this completes.
    /// Inline, like its callers: after a system call, each return is mispredicted.
    [[gnu::always_inline]] Result receive() {
        if (body_ != Body::none) [[unlikely]] {
            return digest(0);
        }
        const ssize_t result = recv(socket_, area_.bytes.data() + head_received_, read_size_, 0);
        return result < 0 && errno == EAGAIN ? Result::nothing : digest(result);
    }

    [[nodiscard]] bool between_frames() const { return body_ == Body::none && head_received_ == 0; }

    /// After Result::ended: an errno value, or zero if the peer closed the connection.
    [[nodiscard]] int error() const { return error_; }

private:
    /// Where the payload of an incomplete frame goes.
    enum class Body : std::uint8_t { none, placed, collected, dropped };

    static constexpr std::size_t min_read = 1024;

    /// `result` is that of the read for frames, unless a body is under way.
    Result digest(ssize_t result);
    Result take_frames(ssize_t result);
    Result receive_body();
    Result no_bytes(ssize_t result);
    bool parse(Bytes bytes);
    void begin_body(Bytes bytes);
    std::byte *body_destination();
    void finish_body();

    [[nodiscard]] const std::byte *header() const { return head_.data() + sizeof(Prefix); }

    int socket_;
    weft_link_t &link_;
    const weft_host_t &host_;
    BufferPool &pool_;
    ReadArea &area_;
    /// How far to read ahead: little where long frames come, which are better placed than copied.
    std::size_t read_size_ = min_read;

    // The incomplete frame.
    alignas(8) std::array<std::byte, max_head_size> head_{};
    std::size_t head_received_ = 0; ///< While there is no body yet.
    Prefix prefix_{};
    Body body_ = Body::none;
    std::size_t body_received_ = 0; ///< Padding included.
    Buffer collected_;
    int error_ = 0;
};

} // namespace weft::tcp
