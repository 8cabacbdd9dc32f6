// SPDX-License-Identifier: BSD-3-Clause
// Takes a connection through its stages, and moves frames over its queue pair under credit.
#include "plugins/rdmacm/connection.hpp"

namespace weft::rdmacm {
namespace {

constexpr wire::Hail hail;
constexpr const char *hung_up = "the peer hung up";

verbs::CmTerms own_terms() {
    // iWARP adapters may open a connection with an empty read of their own.
    return {.private_data = bytes_at(&hail, sizeof hail),
            .responder_resources = 1,
            .initiator_depth = 1};
}

/// On RoCE the path's MTU is the caller's alone, and the far end may have no jumbo frames.
void keep_packets_small(ibv_qp_attr &attributes, int & /*mask*/) {
    attributes.path_mtu = std::min(attributes.path_mtu, IBV_MTU_1024);
}

} // namespace

Connection::Connection(const weft_host_t &host, std::shared_ptr<const Options> options,
                       const net::SocketAddress &remote,
                       const std::optional<net::SocketAddress> &local)
    : options_(std::move(options)), channel_(&host, transport), id_(options_->make_id(channel_)),
      stage_(Stage::resolving), local_(net::Ip::any(remote.ip().family()), 0), remote_(remote) {
    id_.resolve(*remote.get(), local ? local->get() : nullptr, options_->resolve_timeout);
}

Connection::Connection(const weft_host_t &host, std::shared_ptr<const Options> options,
                       verbs::CmId request)
    : options_(std::move(options)), channel_(&host, transport), stage_(Stage::accepted),
      local_(request.local()), remote_(request.remote()) {
    request.move_to(channel_);
    id_ = std::move(request);
    make_queues();
    id_.accept(own_terms());
}

Connection::~Connection() {
    if (has_opened()) {
        id_.disconnect();
    }
}

template <class Body> void Connection::or_end(Body &&body) noexcept {
    weft_reason_t why;
    if (const weft_status_t status = with_reason(&why, body); status != WEFT_OK) {
        end(status, why.text);
    }
}

void Connection::end(weft_status_t status, const char *reason) noexcept {
    if (!has_ended()) {
        const bool apt = status == WEFT_ERR_TIMED_OUT || status == WEFT_ERR_PROTOCOL;
        status_ = apt ? status : has_opened() ? WEFT_ERR_PEER_LOST : WEFT_ERR_UNREACHABLE;
        (void)std::snprintf(reason_.text, sizeof reason_.text, "%s", reason);
    }
}

void Connection::make_queues() {
    options_->require_allowed(id_, WEFT_ERR_UNREACHABLE);
    device_ = port_name_of(id_);
    hardware_ = verbs::Device::of(context());
    const verbs::Factory factory(hardware_, {});
    buffers_ = factory.slab((wire::receive_buffers + send_buffers) * wire::max_message);
    signal_ = factory.channel();
    completions_ = factory.cq(wire::receive_buffers + send_buffers, signal_.get());
    if (const int code = ibv_req_notify_cq(completions_.get(), 0); code != 0) {
        factory.device().fail("ibv_req_notify_cq", code);
    }
    ibv_qp_init_attr_ex attributes{};
    attributes.qp_type = IBV_QPT_RC;
    attributes.send_cq = attributes.recv_cq = completions_.get();
    attributes.cap = {send_buffers, wire::receive_buffers, 1, 1, 0};
    attributes.sq_sig_all = 1;
    pair_ = factory.qp(attributes);
    // The domain is shared, so the peer must get at none of its memory through this queue pair.
    id_.prepare(*pair_.get(), 0, keep_packets_small);
    for (unsigned index = 0; index < wire::receive_buffers; ++index) {
        post_receive(index);
    }
}

void Connection::advance() noexcept {
    or_end([this] {
        while (const std::optional<verbs::CmEvent> event = channel_.next()) {
            awaits_answer_ = awaits_answer_ && event->type == RDMA_CM_EVENT_ADDR_CHANGE;
            if (!has_ended()) {
                handle(*event);
            }
        }
    });
    if (hardware_ && hardware_->gone()) {
        end(WEFT_ERR_PEER_LOST, "the device was removed, or has failed");
    }
    if (signal_ && verbs::drain_channel(signal_.get()) != 0 &&
        ibv_req_notify_cq(completions_.get(), 0) != 0) {
        end(WEFT_ERR_PEER_LOST, "the device has failed");
    }
}

void Connection::handle(const verbs::CmEvent &event) {
    if (stage_ == Stage::resolving && event.status == -ETIMEDOUT) {
        const bool route = event.type == RDMA_CM_EVENT_ROUTE_ERROR;
        throw Error(
            WEFT_ERR_UNREACHABLE,
            (route ? "resolving the route to " : "resolving the address ") + remote_.text() +
                ": no answer within " + std::to_string(options_->resolve_timeout.count()) +
                (route ? " ms; check the subnet manager" : " ms; check that the host is up") +
                ", or raise WEFT_RDMACM_RESOLVE_TIMEOUT");
    }
    switch (id_.advance(event)) {
    case verbs::CmStep::routed:
        local_ = net::SocketAddress(id_.local());
        make_queues();
        id_.connect(own_terms());
        stage_ = Stage::calling;
        awaits_answer_ = id_.is_iwarp();
        break;
    case verbs::CmStep::established:
        if (stage_ == Stage::calling && !wire::Hail::is_in(event.private_data())) {
            throw Error(WEFT_ERR_UNREACHABLE,
                        "what answered at " + remote_.text() + " is not Weft");
        }
        // On iWARP the side that accepted must hear from the caller before it sends.
        if (stage_ == Stage::calling || !id_.is_iwarp()) {
            stage_ = Stage::open;
        }
        break;
    case verbs::CmStep::disconnected:
        end(has_opened() ? WEFT_ERR_PEER_LOST : WEFT_ERR_TIMED_OUT, hung_up);
        break;
    case verbs::CmStep::nothing:
        break;
    }
}

std::byte *Connection::buffer(std::uint64_t index) const {
    return buffers_->data + index * wire::max_message;
}

void Connection::post_receive(std::uint64_t index) {
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(buffer(index)), wire::max_message,
                  buffers_->lkey};
    ibv_recv_wr request{index, nullptr, &piece, 1};
    ibv_recv_wr *refused = nullptr;
    if (const int code = ibv_post_recv(pair_.get(), &request, &refused); code != 0) {
        throw_errno("posting a receive", std::abs(code));
    }
}

void Connection::post_send(Bytes header, Pieces payload) {
    const std::uint64_t index = wire::receive_buffers + sends_posted_ % send_buffers;
    const wire::Prefix prefix{static_cast<std::uint16_t>(header.size()),
                              static_cast<std::uint16_t>(owed_), 0};
    std::uint32_t length = 0;
    const auto append = [&](const void *data, std::size_t size) {
        copy_bytes(buffer(index) + length, data, size);
        length += static_cast<std::uint32_t>(size);
    };
    append(&prefix, sizeof prefix);
    append(header.data(), header.size());
    for (const iovec &piece : payload) {
        append(piece.iov_base, piece.iov_len);
    }
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(buffer(index)), length, buffers_->lkey};
    ibv_send_wr request{};
    request.wr_id = index;
    request.sg_list = &piece;
    request.num_sge = 1;
    request.opcode = IBV_WR_SEND;
    request.send_flags = IBV_SEND_SIGNALED;
    ibv_send_wr *refused = nullptr;
    if (const int code = ibv_post_send(pair_.get(), &request, &refused); code != 0) {
        throw_errno("posting a send", std::abs(code));
    }
    ++sends_posted_;
    owed_ = 0;
}

bool Connection::can_send() const {
    return stage_ == Stage::open && !has_ended() && credit_ != 0 &&
           sends_posted_ - sends_done_ < send_buffers;
}

bool Connection::send(Bytes header, Pieces payload) noexcept {
    if (header.size() > WEFT_FRAME_MAX_HEADER || total_length(payload) > wire::max_payload) {
        end(WEFT_ERR_PROTOCOL, "a frame is too long for a link that only sets connections up");
    }
    if (!can_send()) {
        return false;
    }
    --credit_;
    or_end([&] { post_send(header, payload); });
    return !has_ended();
}

std::optional<Connection::Frame> Connection::receive() noexcept {
    std::optional<Frame> frame;
    // Until a call is answered, its event says better than a flushed receive what went wrong.
    while (!frame && has_opened() && !broken_) {
        ibv_wc completion{};
        const int count = ibv_poll_cq(completions_.get(), 1, &completion);
        if (count == 0) {
            break;
        }
        broken_ = true;
        or_end([&] {
            if (count < 0) {
                throw Error(WEFT_ERR_PEER_LOST, "the device has failed");
            }
            frame = complete(completion);
            broken_ = false;
        });
    }
    if (!frame && owed_ >= wire::least_lone_credit && !has_ended() &&
        sends_posted_ - sends_done_ < send_buffers) {
        or_end([this] { post_send({}, {}); });
    }
    return frame;
}

std::optional<Connection::Frame> Connection::complete(const ibv_wc &completion) {
    const bool sent = completion.wr_id >= wire::receive_buffers;
    if (completion.status != IBV_WC_SUCCESS) {
        // Messages that came before the failure may still lie behind this completion.
        end(completion.status == IBV_WC_RETRY_EXC_ERR ? WEFT_ERR_TIMED_OUT : WEFT_ERR_PEER_LOST,
            completion.status == IBV_WC_WR_FLUSH_ERR ? hung_up
                                                     : ibv_wc_status_str(completion.status));
        return std::nullopt;
    }
    if (sent) {
        ++sends_done_;
        return std::nullopt;
    }
    if (std::exchange(stage_, Stage::open) == Stage::accepted) {
        id_.heard_from_peer();
    }
    const std::size_t length = std::min<std::size_t>(completion.byte_len, latest_.size());
    copy_bytes(latest_.data(), buffer(completion.wr_id), length);
    if (!has_ended()) {
        or_end([&] { post_receive(completion.wr_id); });
    }
    return unpack(bytes_at(latest_.data(), length));
}

std::optional<Connection::Frame> Connection::unpack(Bytes message) {
    Reader reader(message);
    const auto prefix = reader.read<wire::Prefix>();
    const Frame frame{reader.take(prefix.header_length), reader.rest()};
    const bool lone = frame.header.empty() && frame.payload.empty();
    credit_ += prefix.credit;
    owed_ += lone ? 0 : 1;
    if (!reader.ok() || credit_ > wire::window || owed_ > wire::window ||
        frame.payload.size() > wire::max_payload ||
        (lone ? prefix.credit == 0 : !is_header_length(frame.header.size()))) {
        throw Error(WEFT_ERR_PROTOCOL, "the peer sent a malformed message");
    }
    return lone ? std::nullopt : std::optional(frame);
}

} // namespace weft::rdmacm
