// SPDX-License-Identifier: BSD-3-Clause
// Makes queues as the settings ask and the device allows, and passes the device's events on.
#include "plugins/rc/adapter.hpp"

#include "plugins/rc/port.hpp"

#ifdef WEFT_RC_MLX5
#include <infiniband/mlx5dv.h>
#endif

namespace weft::rc {
namespace {

/// Only what ibv_post_send cannot express.
std::uint64_t extended_operations([[maybe_unused]] const verbs::Capabilities &can) {
    std::uint64_t operations = 0;
#ifdef WEFT_HAVE_IBV_ATOMIC_WRITE
    operations |= can.atomic_write ? std::uint64_t{IBV_QP_EX_WITH_ATOMIC_WRITE} : 0;
#endif
#ifdef WEFT_HAVE_IBV_FLUSH
    operations |=
        can.flush_visible || can.flush_persistent ? std::uint64_t{IBV_QP_EX_WITH_FLUSH} : 0;
#endif
    return operations;
}

} // namespace

Adapter::Adapter(Port &port, const verbs::LocalPort &local)
    : port_(port), settings_(port.settings()), factory_(local.device, port.network().settings()),
      number_(local.info.number), inline_size_(settings_.inline_size),
      extended_ops_(extended_operations(device().can())), channel_(factory_.channel()),
      events_(local.device), channel_source_(port.poller(), channel_->fd,
                                             [this] { verbs::drain_channel(channel_.get()); }),
      event_source_(port.poller(), events_.fd(), [this] { read_events(); }) {}

std::uint32_t Adapter::send_depth() const {
    return std::min<std::uint32_t>(settings_.send_depth, device().limits().max_qp_wr);
}

std::uint8_t Adapter::reads() const {
    const ibv_device_attr &limits = device().limits();
    return static_cast<std::uint8_t>(std::min(
        {static_cast<int>(settings_.reads), limits.max_qp_rd_atom, limits.max_qp_init_rd_atom}));
}

verbs::Cq Adapter::make_send_cq(std::uint32_t entries) const {
    return factory_.cq(entries, channel_.get());
}

verbs::Cq Adapter::make_receive_cq(std::uint32_t entries) const {
#ifdef WEFT_RC_MLX5
    // A packet may fill half of a completion.
    if (const std::uint32_t size = settings_.inline_receive.value_or(0);
        size != 0 && mlx5dv_is_supported(device().context()->device)) {
        ibv_cq_init_attr_ex attributes{};
        attributes.cqe = entries;
        attributes.channel = channel_.get();
        mlx5dv_cq_init_attr vendor{};
        vendor.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE;
        vendor.cqe_size = size > 32 ? 128 : 64;
        ibv_cq_ex *made = mlx5dv_create_cq(device().context(), &attributes, &vendor);
        if (made == nullptr) {
            device().fail("making a completion queue for WEFT_RC_INLINE_RECEIVE");
        }
        return factory_.own(ibv_cq_ex_to_cq(made));
    }
#endif
    return factory_.cq(entries, channel_.get());
}

verbs::Qp Adapter::create(ibv_qp_init_attr_ex &attributes) const {
#ifdef WEFT_RC_MLX5
    if (settings_.inline_receive && mlx5dv_is_supported(device().context()->device)) {
        attributes.comp_mask |= IBV_QP_INIT_ATTR_PD;
        attributes.pd = device().pd();
        mlx5dv_qp_init_attr vendor{};
        vendor.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
        vendor.create_flags = *settings_.inline_receive != 0
                                  ? MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE
                                  : MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE;
        ibv_qp *made = mlx5dv_create_qp(device().context(), &attributes, &vendor);
        if (made == nullptr) {
            device().fail("making a queue pair for WEFT_RC_INLINE_RECEIVE");
        }
        return factory_.own(made);
    }
#endif
    return factory_.qp(attributes);
}

/// No query gives a device's largest inline size, or says what its library can post.
QueuePair Adapter::make_queue_pair(ibv_cq *sends, ibv_cq *receives, ibv_srq *shared) {
    std::uint32_t inline_size = inline_size_;
    std::uint64_t operations = extended_ops_;
    for (;;) {
        ibv_qp_init_attr_ex attributes{};
        attributes.qp_type = IBV_QPT_RC;
        attributes.send_cq = sends;
        attributes.recv_cq = receives;
        attributes.srq = shared;
        attributes.cap.max_send_wr = send_depth();
        attributes.cap.max_send_sge = 2;
        attributes.cap.max_inline_data = inline_size;
        if (operations != 0) {
            attributes.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
            attributes.send_ops_flags = operations;
        }
        try {
            verbs::Qp made = create(attributes);
            ibv_qp_ex *extended = operations != 0 ? ibv_qp_to_qp_ex(made.get()) : nullptr;
            inline_size_ = inline_size;
            extended_ops_ = operations;
            return {std::move(made), extended, inline_size};
        } catch (const Error &) {
            if (inline_size != 0) {
                inline_size = inline_size > 32 ? (inline_size - 1) / 32 * 32 : 0;
            } else if (std::exchange(operations, 0) != 0) {
                inline_size = inline_size_;
            } else {
                throw;
            }
        }
    }
}

void Adapter::read_events() {
    for (const verbs::Event &event : events_.take()) {
        if (event.kind == verbs::Event::Kind::device_gone) {
            gone_ = true;
            channel_source_.detach();
            event_source_.detach();
        }
        port_.on_device_event(*this, event);
    }
}

} // namespace weft::rc
