// SPDX-License-Identifier: BSD-3-Clause
// Makes the queue pair, receives on it, and mends it or gives it up after an error.
#include "plugins/ud/queue_pair.hpp"

namespace weft::ud {
namespace {

constexpr int completion_batch = 32;
constexpr std::size_t refill_batch = 16;

Depths within_limits(Depths depths, const verbs::Device &device) {
    const ibv_device_attr &limits = device.limits();
    const auto most = static_cast<unsigned>(std::min(limits.max_qp_wr, limits.max_cqe / 2));
    if (most < min_send_depth) {
        throw Error(WEFT_ERR_UNSUPPORTED, "the queues of " + device.name() +
                                              " are too short; leave it out with WEFT_DEVICES");
    }
    return {std::min(depths.send, most), std::min(depths.receive, most), depths.inline_size};
}

} // namespace

QueuePair::QueuePair(verbs::Network &network, unsigned port, const Depths &depths,
                     Exchange &exchange, Notes &notes, int bell)
    : network_(network), exchange_(exchange), notes_(notes), port_(port),
      name_(network.ports()[port].info.name), port_number_(network.ports()[port].info.number),
      partition_index_(network.ports()[port].partition_index),
      mtu_(verbs::bytes_of_mtu(network.ports()[port].info.mtu)), stride_(packet_offset + mtu_),
      depths_(within_limits(depths, *network.ports()[port].device)),
      factory_(network.ports()[port].device, network.settings()),
      events_(network.ports()[port].device), lobby_(make_slots(lobby_slots)),
      errands_(factory_, bell), channel_(factory_.channel()),
      // An entry for every slot, and no slot is posted again before its entry has been taken.
      cq_(factory_.cq(depths_.receive + depths_.send, channel_.get())) {
    idle_.reserve(depths_.receive);
    lent_.reserve(depths_.receive);
    create();
    start();
}

QueuePair::Slots QueuePair::make_slots(std::size_t count) const {
    return {{exchange_.host(), "ud buffers", count * stride_}, factory_.slab(count * stride_)};
}

void QueuePair::grow() {
    if (!rest_.slab) {
        rest_ = make_slots(depths_.receive + depths_.send - lobby_slots);
        for (unsigned index = lobby_slots; index < depths_.receive; ++index) {
            idle_.push_back(index);
        }
        refill();
    }
}

/// No call tells how much a device sends inline, so it asks for less until it succeeds.
void QueuePair::create() {
    for (;; depths_.inline_size /= 2) {
        ibv_qp_init_attr_ex attributes{};
        attributes.send_cq = attributes.recv_cq = cq_.get();
        attributes.cap = {depths_.send, depths_.receive, 1, 1, depths_.inline_size};
        attributes.qp_type = IBV_QPT_UD;
        try {
            qp_ = factory_.qp(attributes);
            depths_.inline_size = std::min(depths_.inline_size, attributes.cap.max_inline_data);
            return;
        } catch (const Error &) {
            if (depths_.inline_size == 0) {
                throw;
            }
        }
    }
}

void QueuePair::modify(ibv_qp_attr attributes, int mask) {
    if (const int code = ibv_modify_qp(qp_.get(), &attributes, IBV_QP_STATE | mask); code != 0) {
        factory_.device().fail("changing the state of a datagram queue pair", code);
    }
}

void QueuePair::start() {
    modify({.qp_state = IBV_QPS_INIT,
            .qkey = wire::queue_key,
            .pkey_index = partition_index_,
            .port_num = port_number_},
           IBV_QP_QKEY | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
    modify({.qp_state = IBV_QPS_RTR}, 0);
    modify({.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
    state_ = State::ready;
    idle_.clear();
    for (unsigned index = 0; index < (rest_.slab ? depths_.receive : lobby_slots); ++index) {
        if (std::ranges::find(lent_, index) == lent_.end()) {
            idle_.push_back(index);
        }
    }
    refill();
    if (state_ != State::ready) {
        throw Error(WEFT_ERR_SYSTEM, name_ + " takes no receive buffers; see the kernel's log");
    }
}

/// One failed send stops the queue pair for every peer. A reset keeps its number, so all that the
/// links see is loss.
void QueuePair::restart() noexcept {
    weft_reason_t reason;
    const auto cycle = [this] {
        modify({.qp_state = IBV_QPS_ERR}, 0);
        modify({.qp_state = IBV_QPS_RESET}, 0);
        std::array<ibv_wc, completion_batch> discarded;
        while (ibv_poll_cq(cq_.get(), completion_batch, discarded.data()) > 0) {
        }
        start();
    };
    if (with_reason(&reason, cycle) != WEFT_OK) {
        notes_.add(WEFT_LOG_WARN, name_, reason.text);
        die("the device's queue pair failed; see the kernel's log");
        return;
    }
    on_sent(posted_);
}

void QueuePair::note_error(const char *what) noexcept {
    if (state_ == State::ready) {
        state_ = State::broken;
        notes_.add(WEFT_LOG_DEBUG, name_, what);
    }
}

void QueuePair::die(const char *reason) noexcept {
    state_ = State::dead;
    exchange_.fail_all(this, reason);
}

bool QueuePair::pump(Lifetime lifetime) noexcept {
    if (state_ == State::dead) [[unlikely]] {
        return false;
    }
    std::array<ibv_wc, completion_batch> completions;
    const int count = ibv_poll_cq(cq_.get(), completion_batch, completions.data());
    if (count < 0) [[unlikely]] {
        die("the device's completion queue failed; see the kernel's log");
        return false;
    }
    if (count != 0) {
        exchange_.read_clock();
    }
    for (ibv_wc &completion : std::span(completions.data(), count)) {
        if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
            note_error(ibv_wc_status_str(completion.status));
        } else if ((completion.opcode & IBV_WC_RECV) != 0) {
            receive(completion, lifetime);
        } else {
            on_sent(completion.wr_id);
        }
    }
    if (idle_.size() >= refill_batch) {
        refill();
    }
    if (state_ == State::broken) [[unlikely]] {
        restart();
        return true;
    }
    return count == completion_batch;
}

void QueuePair::receive(ibv_wc &completion, Lifetime lifetime) noexcept {
    const auto index = static_cast<unsigned>(completion.wr_id);
    if (const std::size_t size = completion.byte_len - sizeof(ibv_grh); size <= mtu_) {
        reading_ = &completion;
        exchange_.receive({slot(index) + packet_offset, size}, *this, lifetime);
    }
    (lifetime == Lifetime::delivery ? lent_ : idle_).push_back(index);
}

void QueuePair::take_back() noexcept {
    idle_.insert(idle_.end(), lent_.begin(), lent_.end());
    lent_.clear();
    if (idle_.size() >= refill_batch) {
        refill();
    }
}

void QueuePair::refill() noexcept {
    while (!idle_.empty() && state_ == State::ready) {
        std::array<ibv_sge, 2 * refill_batch> pieces;
        std::array<ibv_recv_wr, 2 * refill_batch> requests;
        const std::size_t count = std::min(idle_.size(), requests.size());
        for (std::size_t i = 0; i < count; ++i) {
            const unsigned index = idle_.back();
            idle_.pop_back();
            pieces[i] = {reinterpret_cast<std::uintptr_t>(slot(index) + routing_offset),
                         static_cast<std::uint32_t>(sizeof(ibv_grh) + mtu_), key_of(index)};
            requests[i] = {index, i + 1 < count ? &requests[i + 1] : nullptr, &pieces[i], 1};
        }
        if (ibv_recv_wr *bad = nullptr; ibv_post_recv(qp_.get(), requests.data(), &bad) != 0) {
            note_error("posting a receive failed");
        }
    }
}

std::unique_ptr<Route> QueuePair::route_back(Bytes way_back) {
    try {
        Reader reader(way_back);
        const auto from = reader.read<verbs::ReturnAddress>();
        if (!reader.ok() || from.destination_port != port_) {
            throw Error(WEFT_ERR_PROTOCOL, "a dialer's return address is malformed");
        }
        return route(network_.path_back(from), reading_->src_qp);
    } catch (const Error &error) {
        notes_.add(WEFT_LOG_INFO, name_ + " refused a link", error.what());
        throw;
    }
}

void QueuePair::notify() noexcept {
    if (!notifying_ && state_ != State::dead) {
        notifying_ = true;
        if (ibv_req_notify_cq(cq_.get(), 0) != 0) {
            die("the device's completion queue failed; see the kernel's log");
        }
    }
}

void QueuePair::on_channel() noexcept {
    if (verbs::drain_channel(channel_.get()) != 0) {
        notifying_ = false;
    }
}

void QueuePair::on_events() noexcept {
    using Kind = verbs::Event::Kind;
    std::vector<verbs::Event> events;
    with_reason(nullptr, [&] { events = events_.take(); });
    for (const verbs::Event &event : events) {
        if (event.kind == Kind::device_gone) {
            die("the device was removed or had a fatal error; see the kernel's log");
        } else if (event.kind == Kind::cq_error && event.object == cq_.get()) {
            die("the device's completion queue failed; see the kernel's log");
        } else if (event.kind == Kind::qp_error && event.qp_number == number()) {
            note_error(event.text.c_str());
        } else if (event.kind == Kind::port_down && event.port == port_number_) {
            exchange_.fail_all(this, "the device's port went down; check its cable and switch");
        }
    }
}

} // namespace weft::ud
