// SPDX-License-Identifier: BSD-3-Clause
// The ordered byte stream of each endpoint.
#pragma once

#include "core/protocol/hub.hpp"

namespace weft {

class StreamReceive final : public Request {
public:
    StreamReceive(Peer &peer, Buffer &&buffer, bool fill) noexcept;

    /// Stores what fits, and returns how much that was.
    std::size_t take(Bytes bytes);
    [[nodiscard]] bool full() const { return result().length == buffer_.length(); }
    /// Whether it may complete now.
    [[nodiscard]] bool satisfied() const { return full() || (!fill_ && result().length != 0); }

    void conclude(const Failure &why) noexcept;
    void turn_away() { refuse(Failure::plain(WEFT_ERR_BUSY)); }
    void cancel() noexcept override { conclude(cancelled()); }
    void abandon(const Failure &why) noexcept override { conclude(why); }

private:
    [[nodiscard]] std::string awaited() const override {
        return "stream bytes from " + peer_.name();
    }

    Peer &peer_;
    Buffer buffer_;
    bool fill_;
};

/// Sends bytes straight to the link. Returns false, having done nothing, if it cannot.
[[gnu::always_inline]] inline bool send_stream_at_once(Peer &peer, Bytes bytes) {
    Allowance &credit = peer.allowance(wire::Credit::stream_bytes);
    const std::size_t length = bytes.size();
    if (length == 0 || length >= peer.fast_bound() || length > credit.available() ||
        peer.stream_cut) [[unlikely]] {
        return false;
    }
    const iovec payload{const_cast<std::byte *>(bytes.data()), length};
    const wire::Lead lead{wire::Type::stream};
    if (!peer.stream().emit_uncopied(bytes_at(&lead, sizeof lead), {&payload, 1}, length))
        [[unlikely]] {
        return false;
    }
    credit.used += length;
    peer.counters.bytes_sent += length;
    return true;
}

/// Fills `to` from bytes that have arrived. Returns false, having done nothing, if they are too
/// few.
bool receive_stream_at_once(Peer &peer, std::span<std::byte> to);

weft_status_t send_stream(Peer &peer, Buffer &&buffer, const weft_op_t &op);
weft_status_t receive_stream(Peer &peer, Buffer &&buffer, const weft_op_t &op);
std::size_t list_readable(Hub &hub, std::span<weft_endpoint_t *> out);

void on_stream(Peer &peer, Bytes bytes);
void end_stream(Peer &peer, const Failure &why) noexcept;
void on_stream_owner_changed(Peer &peer) noexcept;

} // namespace weft
