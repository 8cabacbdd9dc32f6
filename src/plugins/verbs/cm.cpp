// SPDX-License-Identifier: BSD-3-Clause
// The steps of a connection through librdmacm, and what to say when one fails.
#include "plugins/verbs/cm.hpp"

#include "plugins/verbs/fork.hpp"
#include "plugins/verbs/sysfs.hpp"
#include "support/plugin_calls.hpp"

#include <algorithm>
#include <arpa/inet.h>
#include <climits>
#include <fcntl.h>
#include <infiniband/ib.h>
#include <tuple>

namespace weft::verbs {
namespace {

// Reasons for a rejection, from the InfiniBand specification. RoCE uses them too.
constexpr int rejected_for_timeout = 4;
constexpr int rejected_service_id = 8;
constexpr int rejected_as_stale = 10;
constexpr int rejected_by_consumer = 28;

/// The kernel reads the start of every request as the header that IP addresses travel in. It adds
/// none for `AF_IB`, and drops such a request unless that start is zeros.
constexpr std::size_t empty_ip_header = 4;

/// Call this before the kernel sends a message for the id. If an interface drops one because it has
/// only just lost its carrier, Soft-RoCE stops all of that device's connection management for good.
/// Reading the carrier makes the kernel catch up, after which such a message is merely lost.
void await_carrier_change(const rdma_cm_id &id) noexcept {
    if (id.verbs == nullptr || id.verbs->device->transport_type == IBV_TRANSPORT_IWARP) {
        return;
    }
    try {
        const std::string device = id.verbs->device->name;
        const std::string interface =
            read_small_file("/sys/class/infiniband/" + device + "/parent");
        if (!interface.empty()) {
            read_small_file("/sys/class/net/" + interface.substr(0, interface.find('\n')) +
                            "/carrier");
        }
    } catch (const std::exception &) {
        // The message goes all the same.
    }
}

template <class T> T cm_address_as(const sockaddr &address) {
    T copy;
    std::memcpy(&copy, &address, sizeof copy);
    return copy;
}

/// The connection manager takes these for "any device", and would let in the whole network.
bool is_ip_loopback(const sockaddr &address) {
    if (address.sa_family == AF_INET6) {
        const in6_addr ip = cm_address_as<sockaddr_in6>(address).sin6_addr;
        return IN6_IS_ADDR_LOOPBACK(&ip);
    }
    return address.sa_family == AF_INET &&
           ntohl(cm_address_as<sockaddr_in>(address).sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
}

/// An event's status is a negative errno from the kernel, but -1 and errno from the library.
std::string cm_status_text(int status) {
    return std::generic_category().message(std::abs(status));
}

[[noreturn]] void fail_to_listen(const sockaddr &address, int code) {
    const std::string step = "listening on " + describe_cm_address(address);
    throw Error(code == EADDRINUSE ? WEFT_ERR_SYSTEM : WEFT_ERR_UNSUPPORTED,
                code == ENODEV ? step + ": no RDMA device has that address"
                               : describe_errno(step, code));
}

constexpr const char *no_cm_device = "no RDMA device has a route there";

} // namespace

std::string describe_cm_address(const sockaddr &address) {
    std::array<char, INET6_ADDRSTRLEN> host{};
    if (address.sa_family == AF_INET) {
        const auto ip = cm_address_as<sockaddr_in>(address);
        inet_ntop(AF_INET, &ip.sin_addr, host.data(), host.size());
        return host.data() + (':' + std::to_string(ntohs(ip.sin_port)));
    }
    unsigned port = 0;
    if (address.sa_family == AF_INET6) {
        const auto ip = cm_address_as<sockaddr_in6>(address);
        inet_ntop(AF_INET6, &ip.sin6_addr, host.data(), host.size());
        port = ntohs(ip.sin6_port);
    } else if (address.sa_family == AF_IB) {
        const auto ib = cm_address_as<sockaddr_ib>(address);
        inet_ntop(AF_INET6, &ib.sib_addr, host.data(), host.size());
        port = be64toh(ib.sib_sid) & RDMA_IB_IP_PORT_MASK;
    } else {
        return "*";
    }
    return std::string("[") + host.data() + "]:" + std::to_string(port);
}

sockaddr_storage cm_address_of(const ibv_gid &gid, std::uint16_t pkey, std::uint16_t port) {
    sockaddr_ib address{};
    address.sib_family = AF_IB;
    address.sib_pkey = htons(pkey);
    std::memcpy(&address.sib_addr, gid.raw, sizeof gid.raw);
    address.sib_sid = htobe64(RDMA_IB_IP_PS_TCP | port);
    address.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK | (port != 0 ? RDMA_IB_IP_PORT_MASK : 0));
    sockaddr_storage storage{};
    std::memcpy(&storage, &address, sizeof address);
    return storage;
}

CmId::CmId(CmChannel &channel, void *owner)
    : event_set_(channel.fd()), generation_(Fd::fork_generation()) {
    if (rdma_create_id(channel.channel_.get(), &id_, owner, RDMA_PS_TCP) != 0) {
        throw_errno("rdma_create_id");
    }
}

CmId &CmId::operator=(CmId &&other) noexcept {
    reset();
    id_ = std::exchange(other.id_, nullptr);
    event_set_ = other.event_set_;
    call_ = std::move(other.call_);
    generation_ = other.generation_;
    timeout_ms_ = other.timeout_ms_;
    established_ = other.established_;
    queue_pair_ = other.queue_pair_;
    access_ = other.access_;
    tuning_ = std::move(other.tuning_);
    offered_resources_ = other.offered_resources_;
    offered_depth_ = other.offered_depth_;
    return *this;
}

void CmId::reset() noexcept {
    // In a forked child the id is the parent's, and its channel's number may be another file's.
    if (rdma_cm_id *id = std::exchange(id_, nullptr);
        id != nullptr && generation_ == Fd::fork_generation()) {
        call_.reset();
        await_carrier_change(*id);
        rdma_destroy_id(id);
    }
    std::ignore = call_.release(); // Its thread stayed with the parent.
}

void CmId::move_to(CmChannel &channel) {
    if (rdma_migrate_id(id_, channel.channel_.get()) != 0) {
        throw_errno("rdma_migrate_id");
    }
}

ibv_device *CmId::device() const {
    return id_->verbs != nullptr ? id_->verbs->device : nullptr;
}

bool CmId::is_iwarp() const {
    return device() != nullptr && device()->transport_type == IBV_TRANSPORT_IWARP;
}

std::uint16_t CmId::local_port() const {
    return ntohs(rdma_get_src_port(id_));
}

std::string CmId::describe() const {
    return describe_cm_address(local()) + " to " + describe_cm_address(remote()) +
           (device() != nullptr ? std::string(" on ") + ibv_get_device_name(device()) : "");
}

void CmId::fail(weft_status_t status, const char *step, const std::string &why) const {
    const std::string ends = local().sa_family != AF_UNSPEC ? " from " + describe()
                                                            : ' ' + describe_cm_address(remote());
    throw Error(established_ ? WEFT_ERR_PEER_LOST : status, step + ends + ": " + why);
}

void CmId::set_traffic_class(std::uint8_t traffic_class) {
    if (rdma_set_option(id_, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &traffic_class,
                        sizeof traffic_class) != 0) {
        throw_errno("setting the traffic class");
    }
}

void CmId::bind(const sockaddr &address) {
    if (is_ip_loopback(address)) {
        fail_to_listen(address, ENODEV);
    }
    const auto lock = hold_forks();
    int one_family = 0;
    rdma_set_option(id_, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family, sizeof one_family);
    if (rdma_bind_addr(id_, const_cast<sockaddr *>(&address)) != 0) {
        fail_to_listen(address, errno);
    }
}

void CmId::listen(int backlog) {
    if (rdma_listen(id_, backlog) != 0) {
        fail_to_listen(local(), errno);
    }
}

void CmId::resolve(const sockaddr &remote, const sockaddr *local,
                   std::chrono::milliseconds timeout) {
    timeout_ms_ = static_cast<int>(std::clamp<std::int64_t>(timeout.count(), 1, INT_MAX));
    const auto refuse = [](const std::string &step, int code, const char *without_device) {
        throw Error(WEFT_ERR_UNREACHABLE,
                    code == ENODEV ? step + ": " + without_device : describe_errno(step, code));
    };
    const auto lock = hold_forks();
    errno = ENODEV;
    if (local != nullptr &&
        (is_ip_loopback(*local) || rdma_bind_addr(id_, const_cast<sockaddr *>(local)) != 0)) {
        const int code = errno;
        refuse("binding to " + describe_cm_address(*local), code,
               "no RDMA device has that address");
    }
    errno = ENODEV;
    // An InfiniBand address must be given again, although the id is bound to it.
    auto *source = remote.sa_family == AF_IB ? const_cast<sockaddr *>(local) : nullptr;
    if (is_ip_loopback(remote) ||
        rdma_resolve_addr(id_, source, const_cast<sockaddr *>(&remote), timeout_ms_) != 0) {
        const int code = errno;
        refuse("resolving the address " + describe_cm_address(remote), code, no_cm_device);
    }
}

void CmId::move_queue_pair(ibv_qp_state state, const rdma_conn_param *agreed) {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    int mask = 0;
    if (rdma_init_qp_attr(id_, &attributes, &mask) != 0) {
        // The kernel has forgotten a handshake that the far end gave up while this one computed.
        fail(errno == EINVAL && state != IBV_QPS_INIT ? WEFT_ERR_TIMED_OUT : WEFT_ERR_UNREACHABLE,
             "connecting", describe_errno("the handshake has lapsed", errno));
    }
    attributes.qp_state = state;
    // Some kernels add bits of their own, which ibv_modify_qp refuses.
    mask &= (IBV_QP_DEST_QPN << 1) - 1;
    if (state == IBV_QPS_INIT) {
        attributes.qp_access_flags = access_;
        mask |= IBV_QP_ACCESS_FLAGS;
    } else if (agreed != nullptr) {
        attributes.max_dest_rd_atomic = agreed->responder_resources;
        attributes.max_rd_atomic = agreed->initiator_depth;
    }
    if (tuning_) {
        tuning_(attributes, mask);
    }
    if (const int code = ibv_modify_qp(queue_pair_, &attributes, mask); code != 0) {
        fail(WEFT_ERR_UNREACHABLE, "connecting",
             describe_errno(state == IBV_QPS_INIT  ? "moving the queue pair to INIT"
                            : state == IBV_QPS_RTR ? "moving the queue pair to RTR"
                                                   : "moving the queue pair to RTS",
                            code > 0 ? code : errno));
    }
}

void CmId::prepare(ibv_qp &queue_pair, unsigned access, CmTuning tuning) {
    queue_pair_ = &queue_pair;
    access_ = access;
    tuning_ = std::move(tuning);
    move_queue_pair(IBV_QPS_INIT, nullptr);
}

void CmId::activate(const rdma_conn_param *agreed) {
    if (!is_iwarp()) {
        move_queue_pair(IBV_QPS_RTR, agreed);
        move_queue_pair(IBV_QPS_RTS, agreed);
    }
}

rdma_conn_param CmId::parameters(const CmTerms &terms) const {
    return {.private_data = terms.private_data.data(),
            .private_data_len = static_cast<std::uint8_t>(terms.private_data.size()),
            .responder_resources = terms.responder_resources,
            .initiator_depth = terms.initiator_depth,
            .flow_control = 1,
            .retry_count = terms.retry_count,
            .rnr_retry_count = terms.rnr_retry_count,
            .srq = queue_pair_->srq != nullptr,
            .qp_num = queue_pair_->qp_num};
}

void CmId::connect(const CmTerms &terms) {
    const std::size_t header = remote().sa_family == AF_IB ? empty_ip_header : 0;
    std::vector<std::byte> data(header + terms.private_data.size());
    std::ranges::copy(terms.private_data, data.data() + header);
    rdma_conn_param asked = parameters(terms);
    asked.private_data = data.data();
    asked.private_data_len = static_cast<std::uint8_t>(data.size());
    await_carrier_change(*id_);
    if (is_iwarp()) {
        call_ = std::make_unique<CmCall>(*id_, asked, event_set_);
    } else if (rdma_connect(id_, &asked) != 0) {
        fail(WEFT_ERR_UNREACHABLE, "connecting", cm_status_text(errno));
    }
}

void CmId::accept(const CmTerms &terms) {
    rdma_conn_param agreed = parameters(terms);
    agreed.responder_resources = std::min(agreed.responder_resources, offered_resources_);
    agreed.initiator_depth = std::min(agreed.initiator_depth, offered_depth_);
    activate(&agreed);
    await_carrier_change(*id_);
    if (rdma_accept(id_, &agreed) != 0) {
        fail(WEFT_ERR_UNREACHABLE, "accepting", cm_status_text(errno));
    }
}

void CmId::heard_from_peer() noexcept {
    if (!established_ && !is_iwarp()) {
        rdma_notify(id_, IBV_EVENT_COMM_EST);
    }
}

void CmId::disconnect() noexcept {
    if (id_ != nullptr && generation_ == Fd::fork_generation()) {
        await_carrier_change(*id_);
        rdma_disconnect(id_);
    }
}

void CmId::fail_to_connect(const CmEvent &event) const {
    const bool rejected = event.type == RDMA_CM_EVENT_REJECTED;
    if (event.status == -ETIMEDOUT ||
        (rejected && (event.status == rejected_for_timeout || event.status == rejected_as_stale))) {
        fail(WEFT_ERR_TIMED_OUT, "connecting",
             "no answer in time; the far end must make progress, and the network must carry RDMA");
    }
    std::string why = "it failed with status " + std::to_string(event.status);
    if (rejected ? event.status == rejected_service_id : event.status == -ECONNREFUSED) {
        why = "nothing listens there";
    } else if (event.status == -ECONNRESET) {
        why = "what listens there hung up, and may not speak iWARP";
    } else if (rejected &&
               (event.status == rejected_by_consumer || event.status == -ECONNREFUSED)) {
        why = "the far end refused; check that it listens there, and that its WEFT_DEVICES allows "
              "the device";
    } else if (event.status < 0) {
        why = cm_status_text(event.status);
    }
    fail(WEFT_ERR_UNREACHABLE, "connecting", why);
}

CmStep CmId::advance(const CmEvent &event) {
    if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) {
        call_.reset(); // Its outcome is here, so this does not wait.
    }
    const auto unresolved = [&](const char *step, const char *remedy) {
        fail(WEFT_ERR_UNREACHABLE, step,
             event.status == -ENODEV ? no_cm_device
             : event.status == -ETIMEDOUT
                 ? "no answer within " + std::to_string(timeout_ms_) + " ms; " + remedy
                 : cm_status_text(event.status) + "; " + remedy);
    };
    switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (rdma_resolve_route(id_, timeout_ms_) != 0) {
            fail(WEFT_ERR_UNREACHABLE, "resolving the route", cm_status_text(errno));
        }
        return CmStep::nothing;
    case RDMA_CM_EVENT_ADDR_ERROR:
        unresolved("resolving the address", "check that the host is up, and `ip route get`");
        return CmStep::nothing;
    case RDMA_CM_EVENT_ROUTE_ERROR:
        unresolved("resolving the route", "check the port, and on InfiniBand the subnet manager");
        return CmStep::nothing;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
        return CmStep::routed;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
        activate(nullptr);
        await_carrier_change(*id_);
        if (rdma_establish(id_) != 0) {
            fail(WEFT_ERR_TIMED_OUT, "connecting",
                 describe_errno("the handshake has lapsed", errno));
        }
        [[fallthrough]];
    case RDMA_CM_EVENT_ESTABLISHED:
        return std::exchange(established_, true) ? CmStep::nothing : CmStep::established;
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_REJECTED:
        if (!established_) {
            fail_to_connect(event);
        }
        return CmStep::disconnected;
    case RDMA_CM_EVENT_DISCONNECTED:
        return CmStep::disconnected;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
        fail(WEFT_ERR_UNREACHABLE, "the connection", "the device was removed");
    default:
        return CmStep::nothing;
    }
}

CmChannel::CmChannel(const weft_host_t *host, const char *transport)
    : host_(host), transport_(transport),
      set_(Fd::open("epoll_create", [] { return epoll_create1(EPOLL_CLOEXEC); })) {
    const auto lock = hold_forks();
    fd_ = Fd::try_open([this] {
        channel_.reset(rdma_create_event_channel());
        return channel_ != nullptr ? channel_->fd : -1;
    });
    if (!fd_) {
        const int code = errno;
        if (code == EMFILE || code == ENFILE || code == ENOMEM) {
            throw_errno("opening the RDMA connection manager", code);
        }
        throw Error(WEFT_ERR_UNSUPPORTED,
                    describe_errno("cannot open /dev/infiniband/rdma_cm", code) +
                        " (load the module rdma_ucm, and give a container that file)");
    }
    epoll_event event{EPOLLIN, {}};
    if (fcntl(fd_.get(), F_SETFL, O_NONBLOCK) != 0 ||
        epoll_ctl(set_.get(), EPOLL_CTL_ADD, fd_.get(), &event) != 0) {
        throw_errno("watching the RDMA connection manager");
    }
}

// Not inline: the descriptors are in this library's list.
CmChannel::~CmChannel() = default;

void CmChannel::Destroy::operator()(rdma_event_channel *channel) const noexcept {
    channel->fd = -1; // It is fd_'s to close.
    rdma_destroy_event_channel(channel);
}

std::optional<CmEvent> CmChannel::next() {
    const auto lock = hold_forks(); // librdmacm opens devices under a lock of its own.
    rdma_cm_event *raw = nullptr;
    if (!fd_ || rdma_get_cm_event(channel_.get(), &raw) != 0) {
        return next_failed_call();
    }
    const int library_code = errno;
    // A request's id is destroyed, if at all, only after the event has been acknowledged.
    CmEvent event{raw->event, raw->status == -1 ? -library_code : raw->status, raw->id->context,
                  raw->id};
    const std::unique_ptr<rdma_cm_event, int (*)(rdma_cm_event *)> held(raw, rdma_ack_cm_event);
    const rdma_conn_param &offer = raw->param.conn;
    if (raw->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
        event.request.id_ = raw->id;
        event.request.generation_ = Fd::fork_generation();
        event.request.offered_resources_ = offer.responder_resources;
        event.request.offered_depth_ = offer.initiator_depth;
        event.request.set_owner(nullptr);
    }
    if (offer.private_data != nullptr) {
        Reader data(bytes_at(offer.private_data, offer.private_data_len));
        data.take(event.request && event.request.local().sa_family == AF_IB ? empty_ip_header : 0);
        std::ranges::copy(data.rest(), event.data.begin());
        event.length = data.rest().size();
    }
    log(event, *raw->id);
    return event;
}

std::optional<CmEvent> CmChannel::next_failed_call() const {
    epoll_event ready{};
    if (!set_ || epoll_wait(set_.get(), &ready, 1, 0) != 1 || ready.data.ptr == nullptr) {
        return std::nullopt;
    }
    CmCall &call = *static_cast<CmCall *>(ready.data.ptr);
    CmEvent event{RDMA_CM_EVENT_CONNECT_ERROR, -call.take_error(), call.id().context, &call.id()};
    log(event, call.id());
    return event;
}

void CmChannel::log(const CmEvent &event, const rdma_cm_id &id) const noexcept {
    if (host_ != nullptr && host_->log_level >= WEFT_LOG_DEBUG) {
        const rdma_addr &ends = id.route.addr;
        with_reason(nullptr, [&] {
            log_to(*host_, WEFT_LOG_DEBUG,
                   std::string(transport_) + ": " + rdma_event_str(event.type) + ", status " +
                       std::to_string(event.status) + ", local " +
                       describe_cm_address(ends.src_addr) + ", remote " +
                       describe_cm_address(ends.dst_addr));
        });
    }
}

} // namespace weft::verbs
