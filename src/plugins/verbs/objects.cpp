// SPDX-License-Identifier: BSD-3-Clause
// Makes and destroys verbs objects.
#include "plugins/verbs/objects.hpp"

#include "plugins/verbs/background.hpp"
#include "plugins/verbs/fork.hpp"
#include "plugins/verbs/numa.hpp"
#include "plugins/verbs/open_device.hpp"
#include "support/bytes.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

namespace weft::verbs {
namespace {

/// Past this, the thread is not keeping up, and queue pairs are destroyed on the spot.
constexpr std::size_t max_backlog = 1024;

void destroy(ibv_comp_channel *channel) {
    const auto lock = hold_forks();
    const int fd = channel->fd;
    if (ibv_destroy_comp_channel(channel) == 0) {
        stop_withholding(fd);
    }
}

void destroy(ibv_cq *cq) {
    ibv_destroy_cq(cq);
}

void destroy(ibv_srq *srq) {
    ibv_destroy_srq(srq);
}

void destroy(ibv_qp *qp) {
    ibv_destroy_qp(qp);
}

void destroy(ibv_ah *ah) {
    ibv_destroy_ah(ah);
}

void destroy(Memory *memory) {
    if (memory->mr != nullptr) {
        ibv_dereg_mr(memory->mr);
    }
    if (memory->data != nullptr) {
        munmap(memory->data, round_up(memory->size, getpagesize()));
    }
    delete memory;
}

/// Whether the rest of its destruction can wait. Others must keep their order.
template <class Object> bool can_wait(Object *object) {
    if constexpr (std::is_same_v<Object, ibv_qp>) {
        ibv_qp_attr stop{};
        stop.qp_state = IBV_QPS_ERR;
        return background_backlog() < max_backlog &&
               (object->state == IBV_QPS_RESET || ibv_modify_qp(object, &stop, IBV_QP_STATE) == 0);
    }
    return true;
}

void require_at_most(const Device &device, const char *what, unsigned entries, int limit) {
    if (entries > static_cast<unsigned>(limit)) {
        throw Error(WEFT_ERR_LIMIT, std::string(what) + " on " + device.name() + " has at most " +
                                        std::to_string(limit) + " entries, not " +
                                        std::to_string(entries) + "; lower the queue settings");
    }
}

template <class Create> auto make(const Factory &factory, const char *what, Create &&create) {
    if (factory.device().gone()) {
        factory.device().fail(what, ENODEV);
    }
    const NodePreference near(factory.node());
    auto *object = create();
    if (object == nullptr) {
        factory.device().fail(what, int{errno});
    }
    return factory.own(object);
}

} // namespace

void count_object(Device &device) noexcept {
    OpenDevice::behind(device).add_user();
}

template <class Object>
void dispose(std::shared_ptr<Device> device, Object *object, bool background) noexcept {
    if (device->inherited()) {
        return;
    }
    const auto job = [device = std::move(device), object] {
        destroy(object);
        OpenDevice::behind(*device).remove_user();
    };
    if (background && can_wait(object)) {
        run_in_background(job);
    } else {
        job();
    }
}

template void dispose(std::shared_ptr<Device>, ibv_comp_channel *, bool) noexcept;
template void dispose(std::shared_ptr<Device>, ibv_cq *, bool) noexcept;
template void dispose(std::shared_ptr<Device>, ibv_srq *, bool) noexcept;
template void dispose(std::shared_ptr<Device>, ibv_qp *, bool) noexcept;
template void dispose(std::shared_ptr<Device>, ibv_ah *, bool) noexcept;
template void dispose(std::shared_ptr<Device>, Memory *, bool) noexcept;

Factory::Factory(std::shared_ptr<Device> device, const Settings &settings)
    : device_(std::move(device)), background_(settings.background_destroy),
      node_(settings.numa ? current_node() : -1) {}

Channel Factory::channel() const {
    Channel made; // Outlasts the lock, as destroying it may wait for the background thread.
    const auto lock = hold_forks();
    made = make(*this, "making a completion channel",
                [&] { return ibv_create_comp_channel(device_->context()); });
    withhold_from_children(made->fd);
    if (fcntl(made->fd, F_SETFL, O_NONBLOCK) != 0) {
        throw_errno("preparing a completion channel");
    }
    return made;
}

Cq Factory::cq(unsigned entries, ibv_comp_channel *channel, void *user) const {
    require_at_most(*device_, "a completion queue", entries, device_->limits().max_cqe);
    ibv_context *context = device_->context();
    const int vector = std::max(sched_getcpu(), 0) % std::max(context->num_comp_vectors, 1);
    return make(*this, "making a completion queue", [&] {
        return ibv_create_cq(context, static_cast<int>(entries), user, channel, vector);
    });
}

Srq Factory::srq(unsigned entries, unsigned pieces) const {
    require_at_most(*device_, "a shared receive queue", entries, device_->limits().max_srq_wr);
    ibv_srq_init_attr attributes{nullptr, {entries, pieces, 0}};
    return make(*this, "making a shared receive queue",
                [&] { return ibv_create_srq(device_->pd(), &attributes); });
}

Qp Factory::qp(ibv_qp_init_attr_ex &attributes) const {
    require_at_most(*device_, "a queue pair",
                    std::max(attributes.cap.max_send_wr, attributes.cap.max_recv_wr),
                    device_->limits().max_qp_wr);
    attributes.pd = device_->pd();
    attributes.comp_mask |= IBV_QP_INIT_ATTR_PD;
    return make(*this, "making a queue pair",
                [&] { return ibv_create_qp_ex(device_->context(), &attributes); });
}

Ah Factory::ah(ibv_ah_attr attributes) const {
    return make(*this, "finding the next hop to the peer",
                [&] { return ibv_create_ah(device_->pd(), &attributes); });
}

Slab Factory::slab(std::size_t size, bool sink, unsigned access) const {
    Slab made = make(*this, "making buffers", [&] {
        return new Memory{nullptr, size, 0, 0, nullptr};
    });
    const std::size_t mapped = round_up(size, getpagesize());
    void *data = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        throw_errno("mapping buffers");
    }
    made->data = static_cast<std::byte *>(data);
    // A fork must neither copy these pages nor, on an old kernel, move the parent off them.
    if (madvise(data, mapped, MADV_WIPEONFORK) != 0) {
        madvise(data, mapped, MADV_DONTFORK);
    }
    access |= IBV_ACCESS_LOCAL_WRITE | (sink && device_->can().iwarp ? IBV_ACCESS_REMOTE_WRITE : 0);
    const NodePreference near(node_); // Pinning is what touches them first.
    made->mr =
        ibv_reg_mr_iova2(device_->pd(), data, size, reinterpret_cast<uintptr_t>(data), access);
    if (made->mr == nullptr) {
        fail_to_register(*device_, size, errno);
    }
    made->lkey = made->mr->lkey;
    made->rkey = made->mr->rkey;
    return made;
}

unsigned drain_channel(ibv_comp_channel *channel) noexcept {
    unsigned count = 0;
    ibv_cq *cq = nullptr;
    for (void *user = nullptr; ibv_get_cq_event(channel, &cq, &user) == 0; ++count) {
        ibv_ack_cq_events(cq, 1);
    }
    return count;
}

} // namespace weft::verbs
