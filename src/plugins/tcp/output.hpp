// SPDX-License-Identifier: BSD-3-Clause
// The sending half of a link: writes frames at once or gathers them, and counts those that left.
#pragma once

#include "plugins/tcp/buffer.hpp"
#include "plugins/tcp/wire.hpp"

namespace weft::tcp {

class Output {
public:
    Output(int socket, BufferPool &pool) : socket_(socket), pool_(pool) {}

    /// As weft_plugin_t::send. In a `burst`, a short frame waits for company.
    weft_status_t send(Bytes header, Pieces payload, bool burst) noexcept;

    /// Writes as much of what waits as the socket takes.
    void flush() noexcept;

    /// How many frames that were in progress have left since the last call.
    std::size_t take_departed() { return std::exchange(departed_, 0); }

    [[nodiscard]] bool has_departed() const { return departed_ != 0; }

    [[nodiscard]] bool empty() const { return waiting_.size() == 0; }

    /// Whether the socket refused bytes, so that only its becoming writable calls for a flush().
    [[nodiscard]] bool full() const { return full_; }

    /// The errno value that ended all writing, or zero.
    [[nodiscard]] int error() const { return error_; }

private:
    weft_status_t gather(Prefix prefix, Bytes header, Pieces payload);
    weft_status_t write_through(Prefix prefix, Bytes header, Pieces payload, bool burst);
    void keep_remainder(Pieces frame, std::size_t written);
    std::size_t write(Pieces pieces);
    void advance(std::size_t written);
    void fail(int code);

    int socket_;
    BufferPool &pool_;
    Buffer waiting_;
    std::size_t waiting_frames_ = 0;
    std::size_t rest_of_first_ = 0; ///< Of a frame that has left in part; else zero.
    std::size_t departed_ = 0;
    int error_ = 0;
    bool full_ = false;
};

} // namespace weft::tcp
