// SPDX-License-Identifier: BSD-3-Clause
// The RDMA helper on the guest's software devices: domains, paths, events, removal and fork.
#include "harness/harness.hpp"
#include "plugins/verbs/background.hpp"
#include "plugins/verbs/events.hpp"
#include "plugins/verbs/network.hpp"

#include <future>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/resource.h>

using namespace weft::test;
namespace verbs = weft::verbs;
using verbs::Device;

namespace {

/// It must come before the first registration, and every test here is to work after it.
const int fork_safety = ibv_fork_init();

bool succeeds(const std::string &command) {
    return std::system(command.c_str()) == 0;
}

void require_guest() {
    if (access("/sys/class/net/switch0/brif/port0a", F_OK) != 0) {
        skip("it changes the network, so it runs only in the guest");
    }
}

/// Soft-RoCE device `spare0` on the interface `spare`, which `commands` make.
struct SpareDevice {
    explicit SpareDevice(const std::string &commands) {
        require_guest();
        CHECK(succeeds(commands + " && ip link set spare up && " + add));
    }
    ~SpareDevice() { succeeds("rdma link delete spare0; ip link delete spare"); }

    static constexpr const char *add = "rdma link add spare0 type rxe netdev spare";
};

const std::string plain_spare = "ip link add spare type dummy && ip a add 10.9.0.1/24 dev spare";

struct Side {
    explicit Side(std::vector<const char *> names, const verbs::Settings &settings = {})
        : network({sizeof(weft_port_params_t), &host, nullptr, names.data(), names.size()},
                  settings),
          address(network.pack({})) {}

    std::string paths_to(const Side &peer) {
        std::string text;
        for (const verbs::Path &path : network.paths_to(peer.address)) {
            text += (text.empty() ? "" : " ") + path.device + ">" + path.remote;
        }
        return text;
    }

    weft_host_t host{sizeof host, WEFT_LOG_ERROR};
    verbs::Network network;
    std::vector<std::byte> address;
};

/// A datagram queue pair that is ready to send, with a receive posted.
struct Station {
    static constexpr std::uint32_t queue_key = 77;

    explicit Station(const verbs::LocalPort &port, const verbs::Settings &settings = {})
        : factory(port.device, settings), slab(factory.slab(4096)), channel(factory.channel()),
          cq(factory.cq(8, channel.get())) {
        ibv_qp_init_attr_ex shape{nullptr, cq.get(), cq.get(), nullptr, {2, 2, 1, 1}, IBV_QPT_UD};
        qp = factory.qp(shape);
        ibv_qp_attr state{.qp_state = IBV_QPS_INIT, .qkey = queue_key, .port_num = 1};
        CHECK_EQ(ibv_modify_qp(qp.get(), &state,
                               IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
                 0);
        state.qp_state = IBV_QPS_RTR;
        CHECK_EQ(ibv_modify_qp(qp.get(), &state, IBV_QP_STATE), 0);
        state.qp_state = IBV_QPS_RTS;
        CHECK_EQ(ibv_modify_qp(qp.get(), &state, IBV_QP_STATE | IBV_QP_SQ_PSN), 0);
        ibv_sge piece{reinterpret_cast<uintptr_t>(slab->data), 1024, slab->lkey};
        ibv_recv_wr receive{0, nullptr, &piece, 1};
        ibv_recv_wr *refused = nullptr;
        CHECK_EQ(ibv_post_recv(qp.get(), &receive, &refused), 0);
        CHECK_EQ(ibv_req_notify_cq(cq.get(), 0), 0);
    }

    void reach(const Station &peer, const verbs::Path &path) const {
        const verbs::Ah ah = factory.ah(path.ah);
        ibv_sge piece{reinterpret_cast<uintptr_t>(slab->data + 2048), 8, slab->lkey};
        ibv_send_wr send{0, nullptr, &piece, 1, IBV_WR_SEND};
        send.wr.ud = {ah.get(), peer.qp->qp_num, queue_key};
        ibv_send_wr *refused = nullptr;
        CHECK_EQ(ibv_post_send(qp.get(), &send, &refused), 0);
        progress_until([&] { return verbs::drain_channel(peer.channel.get()) != 0; });
        ibv_wc completion{};
        CHECK_EQ(ibv_poll_cq(peer.cq.get(), 1, &completion), 1);
        CHECK(completion.status == IBV_WC_SUCCESS && completion.src_qp == qp->qp_num);
    }

    verbs::Factory factory;
    verbs::Slab slab;
    verbs::Channel channel;
    verbs::Cq cq;
    verbs::Qp qp;
};

/// Sends a datagram along a path, and one back.
void try_path(Side &from, Side &to, unsigned number) {
    const verbs::Path out = from.network.path_to(to.address, number);
    const verbs::Path back = to.network.path_back(out.back);
    const Station near(from.network.ports()[out.port]);
    const Station far(to.network.ports()[back.port]);
    near.reach(far, out);
    far.reach(near, back);
}

bool is_readable(int fd) {
    pollfd wanted{fd, POLLIN, 0};
    return poll(&wanted, 1, 0) == 1;
}

/// Looks only when the descriptor says so, as a sleeping worker would.
void await_event(verbs::Events &events, verbs::Event::Kind kind) {
    progress_until([&] {
        return is_readable(events.fd()) &&
               std::ranges::count(events.take(), kind, &verbs::Event::kind) != 0;
    });
}

/// A registration of the test's own, or the reason why there is none.
struct Registered {
    Registered(weft_domain_t &domain, Buffer &memory, std::uint64_t access)
        : status(domain.reg(&domain, memory.data(), memory.size(), access, &made, &reason)) {}
    ~Registered() {
        if (made != nullptr) {
            made->domain->dereg(made);
        }
    }

    weft_registration_t *made = nullptr;
    weft_reason_t reason{};
    weft_status_t status;
};

bool has_queue_pair(const std::string &number) {
    return succeeds("rdma resource show qp link rxe0/1 lqpn " + number + " | grep -q lqpn");
}

} // namespace

TEST_ONCE(a_device_has_one_domain_for_all_its_users) {
    require_guest();
    weft_domain_t *domain = nullptr;
    CHECK_OK(verbs::open_domain("rxe0:1", nullptr, &domain, nullptr));
    const std::weak_ptr<Device> device = Device::open("rxe0");
    CHECK(device.lock().get() == domain && Device::open("rxe1")->id != domain->id);
    {
        Buffer memory(5000);
        const Registered registered(*domain, memory, WEFT_ACCESS_READ);
        domain->release(domain);
        CHECK(registered.made != nullptr && !device.expired());
    }
    CHECK(device.expired());
    weft_reason_t reason{};
    CHECK_EQ(verbs::open_domain("rxe9", nullptr, &domain, &reason), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(reason.text, "no RDMA device rxe9");
}

TEST_ONCE(a_registration_grants_what_the_device_has) {
    require_guest();
    const auto roce = Device::open("rxe0");
    const auto iwarp = Device::open("siw0");
    Buffer memory(5000);
    const Registered wish(*roce, memory, std::uint64_t{WEFT_ACCESS_ALL} | WEFT_REGISTER_PERSIST);
    CHECK_OK(wish.status);
    CHECK_EQ(wish.made->access, std::uint64_t{WEFT_ACCESS_ALL});
    CHECK(!verbs::key_allows(wish.made->key, verbs::key_flush_persistent));
    CHECK_EQ(verbs::key_allows(wish.made->key, verbs::key_flush_visible),
             roce->can().flush_visible);
    CHECK_EQ(verbs::key_allows(wish.made->key, verbs::key_atomic_write), roce->can().atomic_write);
    CHECK_OK(roce->advise(wish.made, memory.data(), 100, WEFT_ADVICE_WRITE, nullptr));

    const Registered paged(*iwarp, memory, WEFT_REGISTER_ON_DEMAND);
    CHECK_EQ(paged.status, WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(paged.reason.text, "siw0 has no on-demand paging");
    CHECK_EQ(Registered(*iwarp, memory, WEFT_ACCESS_ATOMIC).status, WEFT_ERR_UNSUPPORTED);
    CHECK_OK(Registered(*iwarp, memory, WEFT_REGISTER_SINK).status);
}

TEST_ONCE(the_lock_limit_is_named_with_the_need) {
    require_guest();
    Child([](const Channel &) {
        const rlimit limit{1 << 20, 1 << 20};
        CHECK(setrlimit(RLIMIT_MEMLOCK, &limit) == 0 && setuid(65534) == 0);
        Buffer memory(2 << 20);
        for (const char *name : {"rxe0", "siw0"}) {
            const Registered refused(*Device::open(name), memory, 0);
            CHECK_EQ(refused.status, WEFT_ERR_LIMIT);
            CHECK_CONTAINS(refused.reason.text, "is 1048576 bytes, and the need is 2097152");
        }
    }).join();
}

TEST_ONCE(paths_follow_the_rails) {
    require_guest();
    Side a({"rxe0:1", "rxe2:1"});
    Side b({"rxe1:1", "rxe3:1", "siw0:1"});
    Side iwarp({"siw0:1"});
    CHECK_EQ(a.paths_to(b), "rxe0:1>192.0.2.2 rxe2:1>198.51.100.2");
    CHECK_EQ(b.paths_to(a), "rxe1:1>192.0.2.1 rxe3:1>198.51.100.1");
    CHECK_EQ(a.paths_to(a), "rxe0:1>192.0.2.1 rxe2:1>198.51.100.1");
    CHECK_EQ(iwarp.paths_to(b), "siw0:1>203.0.113.1");
    try_path(a, b, 0);
    try_path(a, b, 1);
    try_path(a, a, 0);
    weft_reason_t reason{};
    CHECK_EQ(Side({"rxe0:1"}).network.describe_paths(Side({"rxe3:1"}).address, nullptr, 0, &reason),
             0);
    CHECK_CONTAINS(reason.text, "no route joins");
}

TEST_ONCE(a_gid_is_found_behind_a_gap_and_after_it_has_moved) {
    const SpareDevice spare(plain_spare);
    CHECK(succeeds("ip a add 2001:db8::1/64 dev spare nodad"));
    const auto has_gids = [](std::size_t count) {
        return verbs::describe_port(*Device::open("spare0"), 1).gids.size() == count;
    };
    progress_until([&] { return has_gids(3); });
    CHECK(succeeds("ip a del 10.9.0.1/24 dev spare"));
    progress_until([&] { return has_gids(2); });
    Side side({"spare0:1"});
    CHECK_EQ(side.paths_to(side), "spare0:1>2001:db8::1");
    CHECK_EQ(side.network.path_to(side.address, 0).ah.grh.sgid_index, 2);
    try_path(side, side, 0);

    CHECK(succeeds("ip a del 2001:db8::1/64 dev spare"));
    progress_until([&] { return has_gids(1); });
    Side link_local({"spare0:1"});
    CHECK_CONTAINS(link_local.paths_to(link_local), "spare0:1>fe80::");
    CHECK(succeeds("ip a add 2001:db8::1/64 dev spare nodad"));
    progress_until([&] { return has_gids(2); });
    CHECK_EQ(side.network.path_to(side.address, 0).ah.grh.sgid_index, 1);
}

TEST_ONCE(a_bond_carries_a_path_for_each_port) {
    const SpareDevice spare("ip link add spare type bond mode balance-xor && "
                            "ip link add member0 master spare type dummy && "
                            "ip link add member1 master spare type dummy && "
                            "ip a add 10.9.0.1/24 dev spare");
    Side bonded({"spare0:1"});
    verbs::Settings settings;
    settings.lag_paths = 3;
    settings.random_path = true;
    Side other({"spare0:1"}, settings);
    CHECK_EQ(bonded.paths_to(other), "spare0:1/1>10.9.0.1 spare0:1/2>10.9.0.1");
    try_path(bonded, other, 0);
    try_path(bonded, other, 1);
    try_path(other, bonded, 2);
    CHECK(succeeds("ip link delete member0 && ip link delete member1"));
}

TEST_ONCE(every_subscriber_hears_of_a_port_going_down_and_up) {
    const SpareDevice spare(plain_spare);
    verbs::Events first(Device::open("spare0"));
    verbs::Events second(Device::open("spare0"));
    CHECK(succeeds("ip link set spare down"));
    await_event(first, verbs::Event::Kind::port_down);
    CHECK(is_readable(second.fd()));
    await_event(second, verbs::Event::Kind::port_down);
    CHECK(succeeds("ip link set spare up"));
    await_event(second, verbs::Event::Kind::port_up);
    await_event(first, verbs::Event::Kind::port_up);
}

TEST_ONCE(a_removal_finishes_although_memory_is_registered) {
    const SpareDevice spare(plain_spare);
    std::future<bool> removal;
    Side side({"spare0:1"});
    const std::shared_ptr<Device> old = side.network.ports()[0].device;
    rdma_free_devices(rdma_get_devices(nullptr)); // librdmacm keeps it open too.
    verbs::Events events(old);
    Buffer memory(5000);
    const Registered registered(*old, memory, WEFT_ACCESS_ALL);
    {
        const Station station(side.network.ports()[0]);
        removal =
            std::async(std::launch::async, succeeds, "timeout -s KILL 20 rdma link delete spare0");
        await_event(events, verbs::Event::Kind::device_gone);
    }
    CHECK(removal.get() && old->gone() && !is_readable(events.fd()));
    verbs::Events late(old);
    await_event(late, verbs::Event::Kind::device_gone);
    CHECK(!is_readable(late.fd()) && late.take().empty());
    CHECK_EQ(Registered(*old, memory, 0).status, WEFT_ERR_UNREACHABLE);
    CHECK(!side.network.reopen(0));

    CHECK(succeeds(SpareDevice::add) && side.network.reopen(0));
    CHECK(side.network.ports()[0].device->id != old->id);
    try_path(side, side, 0);
}

TEST_ONCE(background_destruction_waits_its_turn_and_frees_everything) {
    require_guest();
    verbs::Settings settings;
    settings.background_destroy = true;
    for (ibv_qp_attr last : {ibv_qp_attr{IBV_QPS_RTS}, ibv_qp_attr{IBV_QPS_RESET}}) {
        std::promise<void> turn;
        verbs::run_in_background([gate = turn.get_future().share()] { gate.wait(); });
        std::weak_ptr<Device> device;
        std::string number;
        {
            const Side side({"rxe0:1"});
            device = side.network.ports()[0].device;
            const Station station(side.network.ports()[0], settings);
            number = std::to_string(station.qp->qp_num);
            CHECK_EQ(ibv_modify_qp(station.qp.get(), &last, IBV_QP_STATE), 0);
        }
        CHECK(has_queue_pair(number));
        turn.set_value();
        progress_until([] { return verbs::background_backlog() == 0; });
        CHECK(device.expired() && !has_queue_pair(number));
    }
}

TEST_ONCE(a_child_has_its_own_devices_and_leaves_its_parents_alone) {
    require_guest();
    CHECK_EQ(fork_safety, 0);
    Side side({"rxe0:1"});
    const std::shared_ptr<Device> device = side.network.ports()[0].device;
    Buffer memory(100);
    const Registered registered(*device, memory, WEFT_ACCESS_ALL);
    auto near = std::make_unique<Station>(side.network.ports()[0]);
    const Station far(side.network.ports()[0]);
    Child([&](const Channel &) {
        near.reset();
        Side own({"rxe0:1"});
        CHECK(device->inherited() && own.network.ports()[0].device->id != device->id);
        try_path(own, own, 0);
    }).join();
    near->reach(far, side.network.path_to(side.address, 0));
}

TEST_ONCE(a_child_does_not_keep_a_dead_parents_queue_pair) {
    require_guest();
    Child parent([](const Channel &test) {
        const Side side({"rxe0:1"});
        const Station station(side.network.ports()[0]);
        if (fork() == 0) {
            const std::string number = std::to_string(station.qp->qp_num);
            test.write({number.begin(), number.end()});
            test.await();
            test.signal();
            _exit(0);
        }
        sleep_forever();
    });
    const Buffer note = parent.read();
    const std::string number(note.begin(), note.end());
    CHECK(has_queue_pair(number));
    parent.kill();
    progress_until([&] { return !has_queue_pair(number); });
    parent.signal();
    parent.await(); // The orphan was alive all along.
}
