// SPDX-License-Identifier: BSD-3-Clause
// The made-up devices: listing, opening and querying them, their events, and the tests' controls.
#include "rdma/standin/engine.hpp"

#include <cstdio>
#include <cstdlib>
#include <endian.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>

namespace weft::standin {
namespace {

World *current_world = nullptr;
Features offered;

Adapter make_adapter(const char *name, std::uint16_t number, bool roce = false) {
    Adapter adapter{};
    adapter.node_type = IBV_NODE_CA;
    adapter.transport_type = IBV_TRANSPORT_IB;
    (void)std::snprintf(adapter.name, sizeof adapter.name, "%s", name);
    (void)std::snprintf(adapter.dev_name, sizeof adapter.dev_name, "standin%u", number);
    (void)std::snprintf(adapter.ibdev_path, sizeof adapter.ibdev_path, "/nonexistent/%s", name);
    adapter.mlx5 = std::string_view(name).starts_with("mlx5");
    adapter.roce = roce;
    adapter.up = true;
    adapter.lid = roce ? 0 : number;
    adapter.gid.global.subnet_prefix = roce ? 0 : htobe64(0xfec0'0000'0000'0000 + number);
    adapter.gid.global.interface_id = htobe64(roce ? 0xffff'7f00'0001 : 0x0200'0000'0000 + number);
    return adapter;
}

std::array<Adapter, 4> &adapters() {
    static std::array all{make_adapter("mlx5_0", 1), make_adapter("mlx5_1", 2),
                          make_adapter("mlx5_2", 3, true), make_adapter("plain_0", 4)};
    return all;
}

/// Runs early, so that its fork handlers take their lock after those of the code under test.
[[gnu::constructor]] void start_world() {
    current_world = new World;
    (void)fabric_name();
    (void)Fd::fork_generation();
    pthread_atfork(nullptr, nullptr, [] {
        World *parent = std::exchange(current_world, new World);
        current_world->parent = parent;
    });
}

/// Asks about port `number` of an open device.
template <class Body> int query(ibv_context *handle, unsigned number, Body body) {
    const auto lock = enter();
    const Context &context = context_of(handle);
    require(number == 1, "port-number", "ports count from 1, and the device has one");
    return context.dead ? errno = EIO : body(context);
}

ibv_device_attr limits_of(ibv_device *device) {
    ibv_device_attr limits{};
    limits.node_guid = limits.sys_image_guid = ibv_get_device_guid(device);
    limits.max_mr_size = UINT64_MAX;
    limits.page_size_cap = ~std::uint64_t{4095};
    limits.vendor_id = static_cast<Adapter *>(device)->mlx5 ? 0x2c9 : 0;
    limits.device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_PORT_ACTIVE_EVENT;
    limits.max_qp = limits.max_cq = limits.max_mr = limits.max_pd = limits.max_ah = 1 << 17;
    limits.max_srq = limits.max_res_rd_atom = 1 << 17;
    limits.max_cqe = (1 << 22) - 1;
    limits.max_qp_wr = max_queue;
    limits.max_srq_wr = max_queue - 1;
    limits.max_sge = limits.max_sge_rd = limits.max_srq_sge = max_pieces;
    limits.max_qp_rd_atom = limits.max_qp_init_rd_atom = max_reads;
    limits.atomic_cap = IBV_ATOMIC_HCA;
    limits.max_pkeys = table_length;
    limits.phys_port_cnt = 1;
    return limits;
}

constexpr std::uint32_t all_paging = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV |
                                     IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
                                     IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV;

int query_device_ex(ibv_context *handle, const ibv_query_device_ex_input * /*input*/,
                    ibv_device_attr_ex *attributes, size_t size) {
    return query(handle, 1, [&](const Context &context) {
        std::memset(attributes, 0, size);
        attributes->orig_attr = limits_of(handle->device);
        attributes->phys_port_cnt_ex = 1;
        if (context.features.on_demand && context.adapter->mlx5) {
            attributes->odp_caps.general_caps = IBV_ODP_SUPPORT;
            attributes->odp_caps.per_transport_caps.rc_odp_caps = all_paging;
        }
        return 0;
    });
}

int query_port(ibv_context *handle, std::uint8_t number, ibv_port_attr *port, size_t size) {
    return query(handle, number, [&](const Context &context) {
        const Adapter &adapter = *context.adapter;
        std::memset(port, 0, size);
        port->state = adapter.up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
        port->max_mtu = IBV_MTU_4096;
        port->active_mtu = adapter.roce ? IBV_MTU_1024 : IBV_MTU_4096;
        port->gid_tbl_len = port->pkey_tbl_len = table_length;
        port->max_msg_sz = 1 << 30;
        port->lid = adapter.lid;
        port->active_width = 2;  // Four lanes
        port->active_speed = 32; // of 25 Gb/s.
        port->phys_state = adapter.up ? 5 : 3;
        port->link_layer = adapter.roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
        port->flags = adapter.roce ? IBV_QPF_GRH_REQUIRED : 0;
        return 0;
    });
}

void announce(std::string_view device, ibv_event_type type) {
    for (Context *context : world().contexts) {
        if (device == context->adapter->name && !context->dead) {
            context->dead = type == IBV_EVENT_DEVICE_FATAL;
            context->queue.push({{.port_num = context->dead ? 0 : 1}, type});
        }
    }
}

} // namespace

void broken(const char *rule, const char *what) {
    (void)std::fprintf(stderr, "verbs stand-in: broken rule %s: %s\n", rule, what);
    std::abort();
}

World &world() {
    return *current_world;
}

const std::string &fabric_name() {
    static const auto *const name = [] {
        const char *given = std::getenv("STANDIN_FABRIC");
        return new std::string(given != nullptr ? given : std::to_string(getpid()));
    }();
    return *name;
}

Context &context_of(ibv_context *context) {
    return *static_cast<Context *>(verbs_get_ctx(&live<ibv_context>(context)));
}

bool await_event(int fd, std::unique_lock<std::mutex> &lock) {
    if ((fcntl(fd, F_GETFL) & O_NONBLOCK) != 0) {
        errno = EAGAIN;
        return false;
    }
    lock.unlock();
    pollfd entry{fd, POLLIN, 0};
    const bool ready = poll(&entry, 1, -1) > 0;
    lock.lock();
    return ready;
}

void set_features(const Features &features) {
    const auto lock = enter();
    offered = features;
}

void set_port(std::string_view device, bool up) {
    const auto lock = enter();
    for (Adapter &adapter : adapters()) {
        if (device == adapter.name && std::exchange(adapter.up, up) != up) {
            announce(device, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
        }
    }
}

void break_device(std::string_view device) {
    const auto lock = enter();
    announce(device, IBV_EVENT_DEVICE_FATAL);
    for (const auto &[number, qp] : world().numbered) {
        if (qp->context().dead) {
            qp->requests.clear(); // Nothing completes any more, not even with an error.
            qp->awaited = 0;
            qp->actual = IBV_QPS_ERR;
        }
    }
}

void set_health(std::uint32_t queue_pair, Health health) {
    const auto lock = enter();
    Qp &qp = *world().numbered.at(queue_pair);
    qp.health = health;
    qp.context().engine->listen(qp, health != Health::stalled);
}

Counts counts() {
    const auto lock = enter();
    world().counts.objects = world().objects.size();
    return world().counts;
}

void set_shortage(bool short_of_memory) {
    const auto lock = enter();
    world().short_of_memory = short_of_memory;
}

void set_neighbour(unsigned gid_index, Neighbour neighbour) {
    const auto lock = enter();
    world().neighbours[gid_index] = neighbour;
    world().neighbours_changed.notify_all();
}

void restore() {
    for (unsigned index = 0; index < table_length; ++index) {
        set_neighbour(index, Neighbour::known);
    }
    set_features({});
    set_shortage(false);
    for (const Adapter &adapter : adapters()) {
        set_port(adapter.name, true);
    }
}

} // namespace weft::standin

using namespace weft::standin;

ibv_device **ibv_get_device_list(int *count) {
    const auto lock = enter();
    auto **list = new ibv_device *[adapters().size() + 1] {};
    int listed = 0;
    for (Adapter &adapter : adapters()) {
        if (offered.mlx5 || !adapter.mlx5) {
            list[listed++] = &adapter;
        }
    }
    if (count != nullptr) {
        *count = listed;
    }
    return list;
}

void ibv_free_device_list(ibv_device **list) {
    delete[] list;
}

int ibv_get_device_index(ibv_device *device) {
    return static_cast<int>(static_cast<Adapter *>(device) - adapters().data());
}

__be64 ibv_get_device_guid(ibv_device *device) {
    return htobe64(0x0200'0000'0001 + ibv_get_device_index(device));
}

bool mlx5dv_is_supported(ibv_device *device) {
    return static_cast<Adapter *>(device)->mlx5;
}

ibv_context *ibv_open_device(ibv_device *device) try {
    const auto lock = enter();
    auto made = std::make_unique<Context>();
    made->adapter = static_cast<Adapter *>(device);
    made->features = offered;
    made->engine = world().engine.lock();
    if (!made->engine) {
        world().engine = made->engine = std::make_shared<Engine>();
    }
    made->sz = sizeof(verbs_context);
    made->query_port = query_port;
    made->query_device_ex = query_device_ex;
    made->context.device = device;
    made->context.cmd_fd = made->command.get();
    made->context.async_fd = made->queue.signal.get();
    made->context.num_comp_vectors = 1;
    made->context.abi_compat = __VERBS_ABI_IS_EXTENDED;
    provide_resources(*made);
    provide_queue_pairs(*made);
    provide_posting(*made);
    world().objects.insert(&made->context);
    return &world().contexts.emplace_back(made.release())->context;
} catch (const std::exception &) {
    return refuse(EMFILE);
}

int ibv_close_device(ibv_context *handle) {
    std::unique_ptr<Context> context; // The last one joins the engine's thread, without the lock.
    const auto lock = enter();
    context.reset(&context_of(handle));
    require(context->users == 0, "in-use", "the context still has objects");
    std::erase(world().contexts, context.get());
    require(!world().contexts.empty() || world().unacknowledged == 0, "unacknowledged-event",
            "ibv_ack_async_event must follow every ibv_get_async_event");
    world().objects.erase(handle);
    return 0;
}

int ibv_query_device(ibv_context *context, ibv_device_attr *limits) {
    return query(context, 1, [&](const Context &) {
        *limits = limits_of(context->device);
        return 0;
    });
}

int mlx5dv_query_device(ibv_context *handle, mlx5dv_context *out) {
    return query(handle, 1, [&](const Context &context) {
        require(context.adapter->mlx5, "not-mlx5", "mlx5dv_is_supported is false for the device");
        out->version = 0;
        out->flags = MLX5DV_CONTEXT_FLAGS_CQE_V1;
        out->comp_mask &= MLX5DV_CONTEXT_MASK_DC_ODP_CAPS;
        if (out->comp_mask != 0) {
            out->dc_odp_caps = context.features.on_demand ? all_paging : 0;
        }
        return 0;
    });
}

int _ibv_query_gid_ex(ibv_context *handle, uint32_t port, uint32_t index, ibv_gid_entry *entry,
                      uint32_t /*flags*/, size_t /*entry_size*/) {
    return query(handle, port, [&](const Context &context) {
        if (!context.adapter->has_gid(index)) {
            return index < table_length ? ENODATA : EINVAL;
        }
        const bool roce = context.adapter->roce;
        *entry = {context.adapter->gid_at(index), index, 1,
                  roce ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB, roce ? if_nametoindex("lo") : 0};
        return 0;
    });
}

ssize_t _ibv_query_gid_table(ibv_context *context, ibv_gid_entry *entries, size_t max,
                             uint32_t flags, size_t entry_size) {
    size_t count = 0;
    for (unsigned index = 0; index < table_length; ++index) {
        ibv_gid_entry entry{};
        const int error = _ibv_query_gid_ex(context, 1, index, &entry, flags, entry_size);
        if (error == 0 && count < max) {
            entries[count++] = entry;
        } else if (error != ENODATA) {
            return error != 0 ? -error : -EINVAL;
        }
    }
    return static_cast<ssize_t>(count);
}

int ibv_query_gid(ibv_context *context, uint8_t port, int index, ibv_gid *gid) {
    ibv_gid_entry entry{};
    const int error = ibv_query_gid_ex(context, port, index, &entry, 0);
    *gid = entry.gid;
    return error == 0 || error == ENODATA ? 0 : -1;
}

int ibv_query_pkey(ibv_context *context, uint8_t port, int index, __be16 *key) {
    *key = index == 0 ? 0xffff : 0;
    const auto exists = [index](const Context &) { return index < int{table_length} ? 0 : EINVAL; };
    return query(context, port, exists) == 0 ? 0 : -1;
}

int ibv_get_async_event(ibv_context *handle, ibv_async_event *event) {
    auto lock = enter();
    while (context_of(handle).queue.events.empty()) {
        if (!await_event(handle->async_fd, lock)) {
            return -1;
        }
    }
    *event = context_of(handle).queue.pop();
    ++world().unacknowledged;
    return 0;
}

void ibv_ack_async_event(ibv_async_event * /*event*/) {
    const auto lock = enter();
    require(world().unacknowledged-- != 0, "excess-acknowledgement", "no event is outstanding");
}
