// SPDX-License-Identifier: BSD-3-Clause
// The ordered byte stream of each endpoint.
#include "core/protocol/stream.hpp"

namespace weft {
namespace {

using ReadableList = List<Peer, ReadableTag>;

class StreamSend final : public Operation {
public:
    StreamSend(Peer &peer, Buffer &&buffer) noexcept
        : Operation(peer, Lane::stream), buffer_(std::move(buffer)) {
        outcome().length = buffer_.length();
    }

    void abandon(const Failure &why) noexcept override {
        // Once the peer has closed, this is the stream's end and not a hole in it.
        const bool halfway = begun_ && offset_ != buffer_.length();
        const bool hole = halfway && !endpoint_.peer_closed();
        peer().stream_cut = peer().stream_cut || halfway || why.status() == WEFT_ERR_CLOSED;
        Endpoint &endpoint = endpoint_;
        conclude(why);
        if (hole) {
            endpoint.fail(Failure::of(why.status(), "a stream send was given up halfway ({})",
                                      why.message()));
        }
    }

private:
    Step advance() override {
        if (peer().stream_cut) {
            endpoint_.refusal().raise();
        }
        Allowance &credit = endpoint_.allowance(wire::Credit::stream_bytes);
        const std::size_t most = endpoint_.stream().link()->max_payload();
        while (offset_ < buffer_.length()) {
            if (!endpoint_.has_credit(wire::Credit::stream_bytes, 1)) {
                return Step::no_credit;
            }
            const std::size_t length =
                std::min({buffer_.length() - offset_, most, std::size_t{credit.available()}});
            Pieces payload;
            buffer_.gather(offset_, length, payload, engine());
            if (!endpoint_.stream().emit(wire::Lead{wire::Type::stream}, payload)) {
                return Step::link_full;
            }
            begun_ = true;
            offset_ += length;
            credit.used += length;
            endpoint_.counters.bytes_sent += length;
        }
        return Step::finished;
    }

    void sent() override { endpoint_.queue().await_departure(*this); }

    Buffer buffer_;
    std::size_t offset_ = 0;
};

void update_readable(Peer &peer) noexcept {
    const Inbox &inbox = peer.inbox;
    if (peer.owned() && (!inbox.bytes.empty() || (peer.ended() && !inbox.end_reported))) {
        peer.hub().readable.include(peer);
    } else {
        ReadableList::remove(peer);
    }
}

void read_backlog(Peer &peer, StreamReceive &receive) {
    ByteQueue &bytes = peer.inbox.bytes;
    while (!bytes.empty() && !receive.full()) {
        const std::size_t length = receive.take(bytes.front());
        bytes.consume(length);
        peer.account(wire::Credit::stream_bytes).release(length);
    }
}

/// Keeps an ended endpoint, so that the application can still create it and read its stream.
void keep_unclaimed(Peer &peer) noexcept {
    constexpr std::size_t max_endpoints = 1024;
    ReadableList &unclaimed = peer.hub().unclaimed;
    std::size_t count = 1;
    std::uint64_t bytes = peer.inbox.bytes.size();
    for (const Peer &other : unclaimed) {
        ++count;
        bytes += other.inbox.bytes.size();
    }
    while (count > max_endpoints ||
           bytes > Hub::leftover_windows * peer.engine().config.stream_buffer) {
        Peer &oldest = *unclaimed.pop_front();
        peer.engine().log.print(
            WEFT_LOG_WARN,
            "dropped {} stream bytes from {}: too many peers have come and gone "
            "without an endpoint being created for them",
            oldest.inbox.bytes.size(), oldest.name());
        --count;
        bytes -= oldest.inbox.bytes.size();
        oldest.inbox.unclaimed = false;
        oldest.release();
    }
    peer.retain();
    peer.inbox.unclaimed = true;
    unclaimed.push_back(peer);
}

} // namespace

StreamReceive::StreamReceive(Peer &peer, Buffer &&buffer, bool fill) noexcept
    : Request(peer.engine()), peer_(peer), buffer_(std::move(buffer)), fill_(fill) {}

std::size_t StreamReceive::take(Bytes bytes) {
    std::size_t &stored = outcome().length;
    const std::size_t length = std::min(bytes.size(), buffer_.length() - stored);
    buffer_.write(stored, bytes.first(length));
    stored += length;
    return length;
}

void StreamReceive::conclude(const Failure &why) noexcept {
    unlink();
    outcome().endpoint = peer_.handle();
    outcome().peer = peer_.pairing().peer;
    complete(why);
}

weft_status_t send_stream(Peer &peer, Buffer &&buffer, const weft_op_t &op) {
    peer.check_open();
    return Request::post<StreamSend>(
        peer.engine(), op, [&op](StreamSend &send) { send.start(op, false); }, peer,
        std::move(buffer));
}

bool receive_stream_at_once(Peer &peer, std::span<std::byte> to) {
    ByteQueue &bytes = peer.inbox.bytes;
    if (bytes.empty() || bytes.front().size() < to.size()) {
        return false;
    }
    copy_bytes(to.data(), bytes.front().data(), to.size());
    bytes.consume(to.size());
    peer.account(wire::Credit::stream_bytes).release(to.size());
    update_readable(peer);
    return true;
}

weft_status_t receive_stream(Peer &peer, Buffer &&buffer, const weft_op_t &op) {
    Inbox &inbox = peer.inbox;
    const bool fill = (op.flags & WEFT_OP_FILL) != 0;
    const std::size_t needed = fill ? buffer.length() : std::min<std::size_t>(buffer.length(), 1);
    const auto start = [&](StreamReceive &receive) {
        if ((op.flags & WEFT_OP_TRY) != 0 && inbox.bytes.size() < needed && !peer.ended()) {
            receive.turn_away();
            return;
        }
        read_backlog(peer, receive);
        if (receive.satisfied()) {
            receive.conclude({});
        } else if (peer.ended()) {
            inbox.end_reported = true;
            receive.conclude(peer.refusal());
        } else {
            inbox.receives.push_back(receive);
        }
        update_readable(peer);
    };
    return Request::post<StreamReceive>(peer.engine(), op, start, peer, std::move(buffer), fill);
}

std::size_t list_readable(Hub &hub, std::span<weft_endpoint_t *> out) {
    std::size_t count = 0;
    for (; count < out.size() && !hub.readable.empty(); ++count) {
        Peer &peer = *hub.readable.first();
        if (count != 0 && out[0] == &peer) {
            break;
        }
        out[count] = &peer;
        hub.readable.push_back(*hub.readable.pop_front());
    }
    return count;
}

void on_stream(Peer &peer, Bytes bytes) {
    Account &account = peer.account(wire::Credit::stream_bytes);
    account.spend(bytes.size());
    peer.counters.bytes_received += bytes.size();
    while (!bytes.empty() && !peer.inbox.receives.empty()) {
        StreamReceive &receive = *peer.inbox.receives.first();
        bytes = bytes.subspan(receive.take(bytes));
        if (receive.satisfied()) {
            receive.conclude({});
        }
    }
    if (!bytes.empty()) {
        peer.inbox.bytes.append(bytes);
        account.hold(bytes.size());
        update_readable(peer);
    }
}

void end_stream(Peer &peer, const Failure &why) noexcept {
    while (StreamReceive *receive = peer.inbox.receives.first()) {
        peer.inbox.end_reported = true;
        receive->conclude(why);
    }
    update_readable(peer);
    if (!peer.ever_owned() && !peer.inbox.bytes.empty()) {
        keep_unclaimed(peer);
    }
}

void on_stream_owner_changed(Peer &peer) noexcept {
    if (std::exchange(peer.inbox.unclaimed, false)) {
        ReadableList::remove(peer);
        peer.release();
    }
    update_readable(peer);
}

} // namespace weft
