// SPDX-License-Identifier: BSD-3-Clause
// An initiator's states, and the work requests that it builds.
#include "plugins/dc/initiator.hpp"

#include "support/plugin_calls.hpp"

#include <infiniband/mlx5dv.h>

namespace weft::dc {
namespace {

constexpr unsigned signal_interval = 32;
constexpr std::size_t least_ring = 256 << 10;
constexpr int most_reads = 16;
/// Seven would be for ever, and a peer with no free buffer would keep the initiator.
constexpr std::uint8_t not_ready_retries = 6;

} // namespace

Initiator::Initiator(const Site &site, ibv_cq *cq, unsigned index)
    : site_(site), cq_(cq), tag_(std::uint64_t{index} << count_bits),
      depth_(site.settings.send_depth),
      ring_size_(std::bit_ceil(std::max(least_ring, 4 * longest_packet(site.settings.frame_size)))),
      entries_(std::bit_ceil(depth_)), ring_(site.make_buffers(ring_size_)) {}

void Initiator::prepare() {
    if (qp_) {
        return;
    }
    ibv_qp_init_attr_ex wanted{};
    wanted.send_cq = wanted.recv_cq = cq_;
    wanted.cap.max_send_wr = depth_;
    wanted.cap.max_send_sge = 2;
    wanted.cap.max_inline_data = site_.settings.inline_size;
    wanted.comp_mask = IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    wanted.send_ops_flags =
        IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_RDMA_WRITE;
    if (site_.port.device->can().atomics) {
        wanted.send_ops_flags |=
            IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
    }
    qp_ = site_.make_qp(wanted);
    queue_ = ibv_qp_to_qp_ex(qp_.get());
    vendor_ = mlx5dv_qp_ex_from_ibv_qp_ex(queue_);
    try {
        make_ready();
    } catch (...) {
        qp_.reset_now();
        throw;
    }
}

void Initiator::make_ready() {
    ibv_qp_attr attributes = site_.qp_attributes(site_.port.info.gids[0]);
    attributes.timeout = site_.settings.timeout;
    attributes.retry_cnt = site_.settings.retries;
    attributes.rnr_retry = not_ready_retries;
    site_.move(qp_.get(), attributes, IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX);
    site_.move(qp_.get(), attributes, IBV_QPS_RTR, IBV_QP_PATH_MTU | IBV_QP_AV);

    // The limit on reads that a device reports is RC's. DC has its own, which may be lower.
    constexpr int to_send = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                            IBV_QP_MAX_QP_RD_ATOMIC;
    attributes.qp_state = IBV_QPS_RTS;
    attributes.max_rd_atomic =
        std::min(site_.port.device->limits().max_qp_init_rd_atom, most_reads);
    for (; attributes.max_rd_atomic > 1; attributes.max_rd_atomic /= 2) {
        if (ibv_modify_qp(qp_.get(), &attributes, to_send | IBV_QP_STATE) == 0) {
            return;
        }
    }
    site_.move(qp_.get(), attributes, IBV_QPS_RTS, to_send);
}

void Initiator::reset() noexcept {
    const weft_status_t status = with_reason(nullptr, [this] {
        site_.move(qp_.get(), {}, IBV_QPS_RESET, 0);
        make_ready();
    });
    if (status != WEFT_OK) {
        qp_.reset_now();
    }
    finished_ = posted_;
    tail_ = signalled_end_ = head_;
    unsignalled_ = 0;
}

void Initiator::build(const Work &work, std::byte *bytes) {
    const std::array<ibv_sge, 2> pieces{
        {{reinterpret_cast<std::uintptr_t>(bytes), work.staged, ring_->lkey},
         {reinterpret_cast<std::uintptr_t>(work.local), work.length, work.lkey}}};
    switch (work.kind) {
    case Work::Kind::send:
        ibv_wr_send(queue_);
        if (!work.direct && work.staged <= site_.settings.inline_size) {
            ibv_wr_set_inline_data(queue_, bytes, work.staged);
            return;
        }
        break;
    case Work::Kind::read:
        ibv_wr_rdma_read(queue_, work.rkey, work.remote);
        break;
    case Work::Kind::add:
        ibv_wr_atomic_fetch_add(queue_, work.rkey, work.remote, work.operand);
        break;
    case Work::Kind::compare_swap:
        ibv_wr_atomic_cmp_swp(queue_, work.rkey, work.remote, work.compare, work.operand);
        break;
    case Work::Kind::empty_write:
        ibv_wr_rdma_write(queue_, 0, 0);
        break;
    }
    const std::size_t first = work.staged != 0 ? 0 : 1;
    ibv_wr_set_sge_list(queue_, (work.direct ? 2 : 1) - first, &pieces[first]);
}

bool Initiator::post(const Work &work, const Destination &to, bool signal) noexcept {
    head_ = end_after(work.staged);
    entries_[posted_ & (entries_.size() - 1)] = {work, head_};
    signal = signal || ++unsignalled_ >= std::min(signal_interval, depth_ / 2) ||
             head_ - signalled_end_ >= ring_size_ / 2;
    if (signal) {
        unsignalled_ = 0;
        signalled_end_ = head_;
    }
    ibv_wr_start(queue_);
    queue_->wr_id = tag_ | (posted_++ & ((1ULL << count_bits) - 1));
    queue_->wr_flags = signal ? IBV_SEND_SIGNALED : 0;
    build(work, bytes_before(head_, work.staged));
    mlx5dv_wr_set_dc_addr(vendor_, to.ah.get(), to.target, to.key);
    return ibv_wr_complete(queue_) == 0;
}

} // namespace weft::dc
