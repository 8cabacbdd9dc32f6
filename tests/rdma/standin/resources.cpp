// SPDX-License-Identifier: BSD-3-Clause
// Protection domains, memory regions, address handles, completion queues and receive queues.
#include "rdma/standin/engine.hpp"

#include <algorithm>
#include <sys/mman.h>

namespace weft::standin {
namespace {

/// Null, with errno set, on a device that has failed.
template <class Object> Object *make_object(ibv_context *handle, Used &parent) {
    if (context_of(handle).dead) {
        return refuse(EIO);
    }
    auto *object = new Object();
    object->context = handle;
    ++parent.users;
    return object;
}

template <class Handle> Handle *publish(Handle *handle) {
    world().objects.insert(handle);
    return handle;
}

template <class Object, class Handle> int destroy_object(Handle *handle, Used &parent) {
    if constexpr (std::is_base_of_v<Used, Object>) {
        require(live<Object>(handle).users == 0, "in-use", "another object still refers to it");
    }
    --parent.users;
    world().objects.erase(handle);
    delete static_cast<Object *>(handle);
    return 0;
}

bool finds_neighbour(const Adapter &adapter, const ibv_gid &gid,
                     std::unique_lock<std::mutex> &lock) {
    for (const auto &entry : world().neighbours) {
        if (adapter.has_gid(entry.first) &&
            std::ranges::equal(adapter.gid_at(entry.first).raw, gid.raw)) {
            ++world().counts.lookups;
            world().neighbours_changed.wait(lock,
                                            [&] { return entry.second != Neighbour::awaited; });
            --world().counts.lookups;
            return entry.second == Neighbour::known;
        }
    }
    return true;
}

/// Faults the pages in as pinning would, where the kernel can be asked to.
bool can_pin(void *address, std::size_t length, bool writable) {
    constexpr int populate_read = 22;
    constexpr int populate_write = 23;
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) % getpagesize();
    void *page = static_cast<char *>(address) - offset;
    if (madvise(page, 0, populate_read) != 0) {
        return msync(page, offset + length, MS_ASYNC) == 0;
    }
    return madvise(page, offset + length, writable ? populate_write : populate_read) == 0;
}

int advise_mr(ibv_pd *pd, ibv_advise_mr_advice advice, std::uint32_t flags, ibv_sge *pieces,
              std::uint32_t count) {
    const auto lock = enter();
    const Context &context = context_of(live<Pd>(pd).context);
    if (context.dead || !context.features.on_demand) {
        return context.dead ? EIO : EOPNOTSUPP;
    }
    require((flags & ~IBV_ADVISE_MR_FLAG_FLUSH) == 0 && count != 0, "advice",
            "it takes ranges, and no flag but IBV_ADVISE_MR_FLAG_FLUSH");
    const bool write = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    const unsigned access = IBV_ACCESS_ON_DEMAND | (write ? IBV_ACCESS_LOCAL_WRITE : 0);
    for (const ibv_sge &piece : std::span(pieces, count)) {
        require(find_region(pd, piece.lkey, piece.addr, piece.length, access) != nullptr, "advice",
                "the range must lie in an on-demand region that allows the access");
        Counts &counts = world().counts;
        (write ? counts.advised_for_writing : counts.advised_for_reading) += piece.length;
    }
    return 0;
}

int poll_cq(ibv_cq *handle, int max, ibv_wc *entries) {
    const auto lock = enter();
    Cq &cq = live<Cq>(handle);
    if (cq.entries.empty()) {
        context_of(cq.context).engine->run();
    }
    int count = 0;
    for (; count < max && !cq.entries.empty(); cq.entries.pop_front()) {
        const Completion &next = cq.entries.front();
        entries[count++] = next.entry;
        if (next.source != nullptr) {
            --next.source->taken;
        } else if (next.through > next.qp->freed) {
            next.qp->freed = next.through;
            next.qp->error_seen |= next.entry.status != IBV_WC_SUCCESS;
            return_loans(*next.qp, next.through);
        }
    }
    return count;
}

int req_notify_cq(ibv_cq *handle, int solicited_only) {
    const auto lock = enter();
    Cq &cq = live<Cq>(handle);
    cq.armed = std::max(cq.armed, solicited_only != 0 ? Cq::Armed::solicited : Cq::Armed::any);
    return 0;
}

int post_srq_recv(ibv_srq *handle, ibv_recv_wr *first, ibv_recv_wr ** /*bad*/) {
    const auto lock = enter();
    Srq &srq = live<Srq>(handle);
    srq.queue.post(srq.pd, first);
    return 0;
}

} // namespace

const Mr *find_region(const ibv_pd *pd, std::uint32_t key, std::uint64_t address,
                      std::size_t length, unsigned access) {
    const auto found = world().regions.find(key);
    if (found == world().regions.end()) {
        return nullptr;
    }
    const Mr *mr = found->second;
    const bool covers =
        within(address - reinterpret_cast<std::uintptr_t>(mr->addr), length, mr->length);
    return covers && mr->pd == pd && (mr->access & access) == access ? mr : nullptr;
}

void require_registered(const ibv_pd *pd, const ibv_sge &piece, unsigned access) {
    require(piece.length == 0 ||
                find_region(pd, piece.lkey, piece.addr, piece.length, access) != nullptr,
            "unregistered-memory",
            "a buffer must stay in a region of this protection domain that allows the access");
}

void require_path(const Adapter &adapter, const ibv_ah_attr &path) {
    require(path.port_num == 1, "port-number", "ports count from 1, and the device has one");
    require(path.is_global != 0 || !adapter.roce, "address-vector", "RoCE needs `is_global`");
    require(path.is_global == 0 || adapter.has_gid(path.grh.sgid_index), "address-vector",
            "the GID table has no such entry");
    require(path.sl < 16 && path.grh.flow_label < (1U << 20), "address-vector",
            "the service level or the flow label is out of range");
}

void ReceiveQueue::post(ibv_pd *pd, const ibv_recv_wr *first) {
    for (const ibv_recv_wr *next = first; next != nullptr; next = next->next) {
        require(taken++ < depth, "receive-queue-overrun", "the queue is full");
        require(static_cast<unsigned>(next->num_sge) <= pieces, "too-many-pieces",
                "the receive has more pieces than the queue was made for");
        waiting.push_back({next->wr_id, {next->sg_list, next->sg_list + next->num_sge}});
        for (const ibv_sge &piece : waiting.back().pieces) {
            require_registered(pd, piece, IBV_ACCESS_LOCAL_WRITE);
        }
    }
}

void Cq::push(const Completion &completion, bool solicited) {
    require(entries.size() < static_cast<std::size_t>(cqe), "cq-overrun",
            "a completion found its queue full");
    entries.push_back(completion);
    solicited |= completion.entry.status != IBV_WC_SUCCESS;
    if (channel != nullptr && armed >= (solicited ? Armed::solicited : Armed::any)) {
        armed = Armed::no;
        static_cast<Channel *>(channel)->queue.push(this);
    }
}

void provide_resources(Context &context) {
    context.advise_mr = advise_mr;
    context.context.ops.poll_cq = poll_cq;
    context.context.ops.req_notify_cq = req_notify_cq;
    context.context.ops.post_srq_recv = post_srq_recv;
}

} // namespace weft::standin

using namespace weft::standin;

ibv_pd *ibv_alloc_pd(ibv_context *context) {
    const auto lock = enter();
    Pd *pd = make_object<Pd>(context, context_of(context));
    return pd != nullptr ? publish<ibv_pd>(pd) : nullptr;
}

int ibv_dealloc_pd(ibv_pd *pd) {
    const auto lock = enter();
    return destroy_object<Pd>(pd, context_of(live<Pd>(pd).context));
}

ibv_mr *ibv_reg_mr_iova2(ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned access) {
    const bool writable = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
    const bool on_demand = (access & IBV_ACCESS_ON_DEMAND) != 0;
    require(writable || (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) == 0,
            "access-flags", "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE");
    if (length == 0 || iova != reinterpret_cast<std::uintptr_t>(address)) {
        return refuse(EINVAL);
    }
    if (!on_demand && !can_pin(address, length, writable)) {
        return refuse(EFAULT);
    }
    const auto lock = enter();
    const Context &context = context_of(live<Pd>(pd).context);
    if (on_demand && !(context.features.on_demand && context.adapter->mlx5)) {
        return refuse(EOPNOTSUPP);
    }
    Mr *mr = make_object<Mr>(pd->context, live<Pd>(pd));
    if (mr == nullptr) {
        return nullptr;
    }
    mr->pd = pd;
    mr->addr = address;
    mr->length = length;
    mr->access = access;
    mr->lkey = mr->rkey = world().last_key += 0x101;
    world().regions[mr->lkey] = mr;
    world().counts.on_demand_regions += on_demand ? 1 : 0;
    return publish<ibv_mr>(mr);
}

ibv_mr *(ibv_reg_mr)(ibv_pd *pd, void *address, size_t length, int access) {
    return ibv_reg_mr_iova2(pd, address, length, reinterpret_cast<std::uintptr_t>(address), access);
}

int ibv_dereg_mr(ibv_mr *mr) {
    const auto lock = enter();
    world().regions.erase(live<Mr>(mr).lkey);
    return destroy_object<Mr>(mr, live<Pd>(mr->pd));
}

ibv_ah *ibv_create_ah(ibv_pd *pd, ibv_ah_attr *attributes) {
    auto lock = enter();
    const Adapter &adapter = *context_of(live<Pd>(pd).context).adapter;
    require_path(adapter, *attributes);
    if (adapter.roce && !finds_neighbour(adapter, attributes->grh.dgid, lock)) {
        return refuse(ETIMEDOUT);
    }
    Ah *ah = make_object<Ah>(live<Pd>(pd).context, live<Pd>(pd));
    if (ah == nullptr) {
        return nullptr;
    }
    ah->pd = pd;
    ah->attributes = *attributes;
    return publish<ibv_ah>(ah);
}

int ibv_destroy_ah(ibv_ah *ah) {
    const auto lock = enter();
    return destroy_object<Ah>(ah, live<Pd>(live<Ah>(ah).pd));
}

ibv_comp_channel *ibv_create_comp_channel(ibv_context *context) try {
    const auto lock = enter();
    auto *channel = make_object<Channel>(context, context_of(context));
    if (channel == nullptr) {
        return nullptr;
    }
    channel->fd = channel->queue.signal.get();
    return publish<ibv_comp_channel>(channel);
} catch (const std::exception &) {
    return refuse(EMFILE);
}

int ibv_destroy_comp_channel(ibv_comp_channel *channel) {
    const auto lock = enter();
    return destroy_object<Channel>(channel, context_of(live<Channel>(channel).context));
}

ibv_cq *ibv_create_cq(ibv_context *context, int entries, void *user, ibv_comp_channel *channel,
                      int vector) {
    const auto lock = enter();
    require(entries > 0 && vector == 0, "limits", "the size or the completion vector is invalid");
    Cq *cq = make_object<Cq>(context, context_of(context));
    if (cq == nullptr) {
        return nullptr;
    }
    cq->cqe = entries;
    cq->cq_context = user;
    cq->channel = channel;
    if (channel != nullptr) {
        ++live<Channel>(channel).users;
    }
    return publish<ibv_cq>(cq);
}

int ibv_destroy_cq(ibv_cq *cq) {
    const auto lock = enter();
    require(live<Cq>(cq).unacknowledged == 0, "unacknowledged-event",
            "ibv_destroy_cq would wait for ibv_ack_cq_events for ever");
    if (cq->channel != nullptr) {
        auto &channel = live<Channel>(cq->channel);
        channel.queue.drop([cq](const ibv_cq *each) { return each == cq; });
        --channel.users;
    }
    return destroy_object<Cq>(cq, context_of(cq->context));
}

int ibv_get_cq_event(ibv_comp_channel *channel, ibv_cq **cq, void **user) {
    auto lock = enter();
    while (live<Channel>(channel).queue.events.empty()) {
        if (!await_event(channel->fd, lock)) {
            return -1;
        }
    }
    *cq = live<Channel>(channel).queue.pop();
    *user = (*cq)->cq_context;
    ++live<Cq>(*cq).unacknowledged;
    return 0;
}

void ibv_ack_cq_events(ibv_cq *cq, unsigned count) {
    const auto lock = enter();
    require(count <= live<Cq>(cq).unacknowledged, "excess-acknowledgement",
            "fewer events are outstanding");
    live<Cq>(cq).unacknowledged -= count;
}

ibv_srq *ibv_create_srq(ibv_pd *pd, ibv_srq_init_attr *wanted) {
    const auto lock = enter();
    require(wanted->attr.max_wr - 1 < max_queue - 1 && wanted->attr.max_sge <= max_pieces, "limits",
            "the shared receive queue exceeds what ibv_query_device reports");
    Srq *srq = make_object<Srq>(live<Pd>(pd).context, live<Pd>(pd));
    if (srq == nullptr) {
        return nullptr;
    }
    srq->pd = pd;
    srq->srq_context = wanted->srq_context;
    srq->queue.depth = wanted->attr.max_wr;
    srq->queue.pieces = wanted->attr.max_sge;
    return publish<ibv_srq>(srq);
}

int ibv_destroy_srq(ibv_srq *srq) {
    const auto lock = enter();
    return destroy_object<Srq>(srq, live<Pd>(live<Srq>(srq).pd));
}
