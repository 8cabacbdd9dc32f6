// SPDX-License-Identifier: BSD-3-Clause
// Making queue pairs, and their states. The transitions of DC are those of Linux's mlx5 driver.
#include "rdma/standin/engine.hpp"

#include <algorithm>

namespace weft::standin {
namespace {

struct Transition {
    Transport transport;
    ibv_qp_state from;
    ibv_qp_state to;
    int required;
    int optional;
};

constexpr int port_and_key = IBV_QP_PORT | IBV_QP_PKEY_INDEX;
constexpr int for_requests =
    IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_SQ_PSN;
constexpr int for_answers = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER;

constexpr std::array<Transition, 10> transitions{{
    {Transport::dct, IBV_QPS_RESET, IBV_QPS_INIT, port_and_key | IBV_QP_ACCESS_FLAGS, 0},
    {Transport::dct, IBV_QPS_INIT, IBV_QPS_RTR, for_answers, 0},
    {Transport::dci, IBV_QPS_RESET, IBV_QPS_INIT, port_and_key, 0},
    {Transport::dci, IBV_QPS_INIT, IBV_QPS_INIT, 0, port_and_key},
    {Transport::dci, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QP_PATH_MTU, IBV_QP_PKEY_INDEX | IBV_QP_AV},
    {Transport::dci, IBV_QPS_RTR, IBV_QPS_RTS, for_requests, IBV_QP_MIN_RNR_TIMER},
    {Transport::dci, IBV_QPS_RTS, IBV_QPS_RTS, 0, IBV_QP_MIN_RNR_TIMER},
    {Transport::ud, IBV_QPS_RESET, IBV_QPS_INIT, port_and_key | IBV_QP_QKEY, 0},
    {Transport::ud, IBV_QPS_INIT, IBV_QPS_RTR, 0, IBV_QP_PKEY_INDEX | IBV_QP_QKEY},
    {Transport::ud, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN, IBV_QP_CUR_STATE | IBV_QP_QKEY},
}};

void require_transition(const Qp &qp, ibv_qp_state to, int mask) {
    Transition rule{qp.transport, qp.actual, to, 0, 0};
    const bool from_any = to == IBV_QPS_RESET || (to == IBV_QPS_ERR && qp.actual != IBV_QPS_RESET);
    if (!from_any || qp.transport == Transport::dct) {
        const auto *found = std::ranges::find_if(transitions, [&](const Transition &each) {
            return each.transport == qp.transport && each.from == qp.actual && each.to == to;
        });
        require(found != transitions.end(), "state-transition",
                "this kind of queue pair has no such transition");
        rule = *found;
    }
    require((mask & ~rule.optional) == (rule.required | IBV_QP_STATE), "attribute-mask",
            "the mask lacks an attribute of this transition, or has one too many");
}

void take_attributes(Qp &qp, const ibv_qp_attr &given, int mask) {
    const auto take = [&](int bit, auto member, unsigned least = 0, unsigned most = ~0U) {
        if ((mask & bit) != 0) {
            require(static_cast<unsigned>(given.*member) - least <= most - least, "attribute-value",
                    "an attribute is out of range");
            qp.attributes.*member = given.*member;
        }
    };
    const Adapter &adapter = *qp.context().adapter;
    take(IBV_QP_PORT, &ibv_qp_attr::port_num, 1, 1);
    take(IBV_QP_PKEY_INDEX, &ibv_qp_attr::pkey_index, 0, 0);
    take(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
    take(IBV_QP_QKEY, &ibv_qp_attr::qkey);
    take(IBV_QP_PATH_MTU, &ibv_qp_attr::path_mtu, IBV_MTU_256,
         adapter.roce ? IBV_MTU_1024 : IBV_MTU_4096);
    take(IBV_QP_SQ_PSN, &ibv_qp_attr::sq_psn, 0, 0xffffff);
    take(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer, 0, 31);
    take(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout, 0, 31);
    take(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt, 0, 7);
    take(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry, 0, 7);
    take(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic, 0, max_reads);
    if ((mask & IBV_QP_AV) != 0) {
        require_path(adapter, given.ah_attr);
        qp.attributes.ah_attr = given.ah_attr;
    }
}

/// Completions that are in the queue stay there, as the verbs allow.
void enter_reset(Qp &qp) {
    if (qp.transport == Transport::dci && qp.qp_base.state >= IBV_QPS_RTS) {
        ++world().counts.resets;
    }
    qp.requests.clear();
    qp.loans.clear();
    qp.receives.taken -= qp.receives.waiting.size();
    qp.receives.waiting.clear();
    qp.freed = qp.posted;
    qp.awaited = qp.losses = qp.refusals = 0;
    qp.due = {};
    qp.error_seen = false;
}

ibv_qp *create(ibv_context *handle, ibv_qp_init_attr_ex &wanted, Transport transport) {
    const Context &context = context_of(handle);
    require((wanted.comp_mask & IBV_QP_INIT_ATTR_PD) != 0, "creation-mask",
            "it needs IBV_QP_INIT_ATTR_PD");
    const ibv_qp_cap &cap = wanted.cap;
    require(std::max(cap.max_send_wr, cap.max_recv_wr) <= max_queue &&
                std::max(cap.max_send_sge, cap.max_recv_sge) <= max_pieces,
            "limits", "the queue pair exceeds what ibv_query_device reports");
    if (context.dead || cap.max_inline_data > max_inline) {
        return refuse(context.dead ? EIO : EINVAL);
    }
    auto qp = std::make_unique<Qp>();
    qp->transport = transport;
    qp->qp_base = {handle,         wanted.qp_context, wanted.pd,
                   wanted.send_cq, wanted.recv_cq,    wanted.srq};
    qp->qp_base.qp_type = wanted.qp_type;
    qp->cap = cap;
    qp->receives.depth = cap.max_recv_wr;
    qp->receives.pieces = cap.max_recv_sge;
    qp->signals_all = wanted.sq_sig_all != 0;
    if ((wanted.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) {
        qp->operations = wanted.send_ops_flags;
        provide_builders(*qp);
    }
    if (transport != Transport::dct && !context.engine->attach(*qp)) {
        return nullptr;
    }
    ++live<Pd>(wanted.pd).users;
    ++live<Cq>(wanted.send_cq).users;
    ++live<Cq>(wanted.recv_cq).users;
    if (wanted.srq != nullptr) {
        ++live<Srq>(wanted.srq).users;
    }
    world().counts.initiators += transport == Transport::dci ? 1 : 0;
    world().objects.insert(&qp->qp_base);
    return &qp.release()->qp_base;
}

ibv_qp *create_qp_ex(ibv_context *context, ibv_qp_init_attr_ex *wanted) {
    const auto lock = enter();
    require(wanted->qp_type != IBV_QPT_DRIVER, "dc-type", "only mlx5dv_create_qp makes DC");
    if (wanted->qp_type != IBV_QPT_UD) {
        return refuse(EOPNOTSUPP);
    }
    return create(context, *wanted, Transport::ud);
}

ibv_wc_opcode completion_opcode(ibv_wr_opcode opcode) {
    switch (opcode) {
    case IBV_WR_RDMA_WRITE:
        return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
        return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return IBV_WC_FETCH_ADD;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return IBV_WC_COMP_SWAP;
    default:
        return IBV_WC_SEND;
    }
}

/// A failed completion has only these fields; the others are made useless.
ibv_wc bare_completion(const Qp &qp, std::uint64_t id, ibv_wc_status status) {
    ibv_wc entry{id, status, IBV_WC_TSO};
    entry.byte_len = ~0U;
    entry.qp_num = qp.qp_base.qp_num;
    return entry;
}

} // namespace

Context &Qp::context() const {
    return *static_cast<Context *>(verbs_get_ctx(qp_base.context));
}

Qp &qp_of(ibv_qp *qp) {
    return *static_cast<Qp *>(reinterpret_cast<ibv_qp_ex *>(&live<ibv_qp>(qp)));
}

void complete_send(Qp &qp, ibv_wc_status status) {
    const Request &request = qp.requests.front();
    if (status != IBV_WC_SUCCESS || qp.signals_all || (request.flags & IBV_SEND_SIGNALED) != 0) {
        ibv_wc entry = bare_completion(qp, request.id, status);
        if (status == IBV_WC_SUCCESS) {
            entry.opcode = completion_opcode(request.opcode);
            entry.byte_len = request.length;
        }
        static_cast<Cq *>(qp.qp_base.send_cq)->push({entry, &qp, nullptr, request.number});
    }
    qp.requests.pop_front();
}

void enter_error(Qp &qp) {
    qp.actual = IBV_QPS_ERR;
    qp.awaited = 0;
    qp.loans.clear();
    while (!qp.requests.empty()) {
        complete_send(qp, IBV_WC_WR_FLUSH_ERR);
    }
    for (const Receive &receive : std::exchange(qp.receives.waiting, {})) {
        const ibv_wc entry = bare_completion(qp, receive.id, IBV_WC_WR_FLUSH_ERR);
        static_cast<Cq *>(qp.qp_base.recv_cq)->push({entry, &qp, &qp.receives, 0});
    }
}

void provide_queue_pairs(Context &context) {
    context.create_qp_ex = create_qp_ex;
}

} // namespace weft::standin

using namespace weft::standin;

ibv_qp *ibv_create_qp(ibv_pd *pd, ibv_qp_init_attr *wanted) {
    ibv_qp_init_attr_ex extended{wanted->qp_context, wanted->send_cq,     wanted->recv_cq,
                                 wanted->srq,        wanted->cap,         wanted->qp_type,
                                 wanted->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
    return create_qp_ex(pd->context, &extended);
}

ibv_qp *mlx5dv_create_qp(ibv_context *handle, ibv_qp_init_attr_ex *wanted,
                         mlx5dv_qp_init_attr *vendor) {
    require(mlx5dv_is_supported(handle->device), "not-mlx5",
            "mlx5dv_is_supported is false for the device");
    const bool dc = vendor != nullptr && (vendor->comp_mask & MLX5DV_QP_INIT_ATTR_MASK_DC) != 0;
    require(dc == (wanted->qp_type == IBV_QPT_DRIVER), "dc-type",
            "IBV_QPT_DRIVER and MLX5DV_QP_INIT_ATTR_MASK_DC go together");
    if (!dc) {
        return create_qp_ex(handle, wanted);
    }
    const auto lock = enter();
    if (!context_of(handle).features.dc) {
        return refuse(EOPNOTSUPP);
    }
    const mlx5dv_dc_init_attr &kind = vendor->dc_init_attr;
    const bool sends = (wanted->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
    if (kind.dc_type == MLX5DV_DCTYPE_DCI) {
        require(sends, "send-operations", "an initiator needs IBV_QP_INIT_ATTR_SEND_OPS_FLAGS");
        require(wanted->cap.max_recv_wr == 0 && wanted->cap.max_recv_sge == 0, "initiator-receives",
                "an initiator has no receive queue");
        if (world().short_of_memory) {
            return refuse(ENOMEM);
        }
        return create(handle, *wanted, Transport::dci);
    }
    require(kind.dc_type == MLX5DV_DCTYPE_DCT, "dc-type", "it is neither initiator nor target");
    require(!sends, "send-operations", "a target has no send queue");
    require(wanted->srq != nullptr, "target-needs-srq", "a target needs a shared receive queue");
    require(kind.dct_access_key != 0, "target-needs-key", "the access key was not set");
    ibv_qp *qp = create(handle, *wanted, Transport::dct);
    if (qp != nullptr) {
        qp_of(qp).access_key = kind.dct_access_key;
    }
    return qp;
}

ibv_qp_ex *ibv_qp_to_qp_ex(ibv_qp *handle) {
    const auto lock = enter();
    Qp &qp = qp_of(handle);
    require(qp.wr_start != nullptr, "send-operations",
            "the queue pair was made without IBV_QP_INIT_ATTR_SEND_OPS_FLAGS");
    return &qp;
}

mlx5dv_qp_ex *mlx5dv_qp_ex_from_ibv_qp_ex(ibv_qp_ex *qp) {
    return static_cast<Qp *>(qp);
}

int ibv_modify_qp(ibv_qp *handle, ibv_qp_attr *given, int mask) {
    const auto lock = enter();
    Qp &qp = qp_of(handle);
    const Context &context = qp.context();
    if (context.dead) {
        return errno = EIO;
    }
    require(!qp.batch, "posting-section", "the queue pair is between ibv_wr_start and its end");
    const ibv_qp_state to = (mask & IBV_QP_STATE) != 0 ? given->qp_state : qp.actual;
    require_transition(qp, to, mask | IBV_QP_STATE);
    const bool dc = handle->qp_type == IBV_QPT_DRIVER;
    require(!dc || to != IBV_QPS_RTR || (mask & IBV_QP_AV) != 0, "attribute-mask",
            "without IBV_QP_AV an initiator has no port or service level");
    if (dc && (mask & IBV_QP_ACCESS_FLAGS) != 0 && !context.features.dc_atomics &&
        (given->qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC) != 0) {
        return errno = EOPNOTSUPP;
    }
    if (dc && (mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0 &&
        given->max_rd_atomic > context.features.dc_reads) {
        return errno = EINVAL;
    }
    take_attributes(qp, *given, mask);
    if (qp.transport == Transport::dct && to == IBV_QPS_RTR && !context.engine->attach(qp)) {
        return errno;
    }
    if (to == IBV_QPS_RESET) {
        enter_reset(qp);
    } else if (to == IBV_QPS_ERR) {
        enter_error(qp);
        qp.error_seen = true;
    }
    handle->state = qp.actual = to;
    return 0;
}

int ibv_query_qp(ibv_qp *handle, ibv_qp_attr *attributes, int /*mask*/, ibv_qp_init_attr *initial) {
    const auto lock = enter();
    const Qp &qp = qp_of(handle);
    *attributes = qp.attributes;
    attributes->qp_state = attributes->cur_qp_state = qp.actual;
    attributes->cap = qp.cap;
    *initial = {handle->qp_context, handle->send_cq,       handle->recv_cq, handle->srq, qp.cap,
                handle->qp_type,    qp.signals_all ? 1 : 0};
    return qp.context().dead ? EIO : 0;
}

int ibv_destroy_qp(ibv_qp *handle) {
    const auto lock = enter();
    Qp &qp = qp_of(handle);
    require(!qp.batch, "posting-section", "the queue pair is between ibv_wr_start and its end");
    for (ibv_cq *cq : {handle->send_cq, handle->recv_cq}) {
        std::erase_if(live<Cq>(cq).entries, [&qp](const Completion &each) {
            if (each.qp == &qp && each.source != nullptr) {
                --each.source->taken;
            }
            return each.qp == &qp;
        });
        --live<Cq>(cq).users;
    }
    if (handle->srq != nullptr) {
        --live<Srq>(handle->srq).users;
    }
    --live<Pd>(handle->pd).users;
    world().counts.initiators -= qp.transport == Transport::dci ? 1 : 0;
    qp.context().engine->detach(qp);
    world().objects.erase(handle);
    delete &qp;
    return 0;
}
