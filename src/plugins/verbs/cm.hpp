// SPDX-License-Identifier: BSD-3-Clause
// The kernel's RDMA connection manager, for queue pairs that the caller makes and owns.
//
// Calling:   id.resolve(...); on CmStep::routed make a queue pair on id.device(), id.prepare(),
//            post receives, id.connect(); then CmStep::established.
// Answering: id.listen(); on an event with `request` make a queue pair on request.device(),
//            request.prepare(), post receives, request.accept(); then CmStep::established.
// Give every other event to its id's advance(). On iWARP the caller must send first.
//
// librdmacm opens devices for itself, and a forked child inherits them. So nothing is ever made on
// an id's own context: it only says which device is meant.
#pragma once

#include "plugins/verbs/cm_call.hpp"
#include "support/bytes.hpp"
#include "support/fd.hpp"

#include <weft/plugin.h>

#include <array>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <rdma/rdma_cma.h>
#include <string>
#include <vector>

namespace weft::verbs {

class CmChannel;
struct CmEvent;

/// "192.0.2.1:4000", "[::1]:4000", or for `AF_IB` a GID and a port. "*" if there is none yet.
std::string describe_cm_address(const sockaddr &address);

/// The `AF_IB` address of a port number at a GID, for fabrics without IP. `pkey` is in host order,
/// and port 0 lets listen() choose.
sockaddr_storage cm_address_of(const ibv_gid &gid, std::uint16_t pkey, std::uint16_t port);

/// What one end asks of a connection.
struct CmTerms {
    /// At most 56 bytes when calling, 196 when accepting. InfiniBand and
    /// RoCE deliver it padded with zeros.
    Bytes private_data{};
    /// Reads and atomics in flight, each way, within the device's limits. Accepting lowers both to
    /// what the caller offered.
    std::uint8_t responder_resources = 0;
    std::uint8_t initiator_depth = 0;
    std::uint8_t retry_count = 7;
    std::uint8_t rnr_retry_count = 7; ///< For the far end's sends; 7 is without limit.
};

/// May change what the connection manager proposes for the move to `attributes.qp_state`. On iWARP
/// it is asked only about `IBV_QPS_INIT`, as the driver makes the other moves.
using CmTuning = std::function<void(ibv_qp_attr &attributes, int &mask)>;

/// What an event leaves for an id's owner to do.
enum class CmStep {
    nothing,
    routed,      ///< The device is known: prepare() and connect().
    established, ///< The queue pair can send. A caller has the far end's private data in the event.
    /// The far end hung up. What it sent before is in the completion queue, on iWARP perhaps only
    /// once the queue pair has been flushed.
    disconnected
};

/// An owning `rdma_cm_id`. It must not outlive its channel. Failures throw Error.
class CmId {
public:
    CmId() = default;
    /// `owner` comes back as CmEvent::owner.
    CmId(CmChannel &channel, void *owner);
    CmId(CmId &&other) noexcept { *this = std::move(other); }
    CmId &operator=(CmId &&other) noexcept;
    /// Rejects a request that was not accepted, and hangs up a connection. On iWARP this blocks
    /// from connect() until its outcome, and so does destroying the queue pair.
    ~CmId() { reset(); }
    void reset() noexcept;

    explicit operator bool() const { return id_ != nullptr; }
    [[nodiscard]] rdma_cm_id *get() const { return id_; }
    void set_owner(void *owner) { id_->context = owner; }
    /// Later events, and those not yet read, come from `channel`.
    void move_to(CmChannel &channel);

    /// The handle that `ibv_get_device_list` gives for the device, and so `ibv_context::device` of
    /// whoever opened it. Null while the id is bound to none.
    [[nodiscard]] ibv_device *device() const;
    [[nodiscard]] std::uint8_t port_number() const { return id_->port_num; }
    [[nodiscard]] bool is_iwarp() const;
    [[nodiscard]] const sockaddr &local() const { return id_->route.addr.src_addr; }
    [[nodiscard]] const sockaddr &remote() const { return id_->route.addr.dst_addr; }
    /// The port of local(), in host order.
    [[nodiscard]] std::uint16_t local_port() const;
    /// "192.0.2.1:40000 to 192.0.2.2:4000 on rxe0".
    [[nodiscard]] std::string describe() const;

    /// The traffic class of the route. Call it before resolve() or listen().
    void set_traffic_class(std::uint8_t traffic_class);

    /// The unspecified IPv6 address takes both families. An address that covers an iWARP device
    /// takes the TCP port of that number too.
    /// @throws WEFT_ERR_UNSUPPORTED if no RDMA device has the address, which is so of loopback;
    /// WEFT_ERR_SYSTEM if the port is taken.
    void listen(const sockaddr &address, int backlog) {
        bind(address);
        listen(backlog);
    }
    /// The two halves of that. In between, device() is known unless the address is unspecified.
    void bind(const sockaddr &address);
    void listen(int backlog);

    /// Starts to find the address and then the route, each within `timeout`. `local` may be null.
    void resolve(const sockaddr &remote, const sockaddr *local, std::chrono::milliseconds timeout);
    /// Moves a new reliable queue pair to `IBV_QPS_INIT`, where it takes receives. The id uses it
    /// until it is established, and never destroys it. `access` is what the far end may do.
    void prepare(ibv_qp &queue_pair, unsigned access, CmTuning tuning = {});
    void connect(const CmTerms &terms);
    void accept(const CmTerms &terms);
    /// Says that data came before CmStep::established, which then follows without the last packet
    /// of the handshake.
    void heard_from_peer() noexcept;
    /// Tells the far end. On InfiniBand and RoCE the queue pair stays as it is, so move it to
    /// `IBV_QPS_ERR` to stop it.
    void disconnect() noexcept;

    /// Takes the next step that needs no decision.
    /// @throws WEFT_ERR_UNREACHABLE if the connection cannot be made; WEFT_ERR_TIMED_OUT if one end
    /// took too long, so that another try may work; WEFT_ERR_PEER_LOST if an established one broke.
    /// The text names the step, both addresses and the remedy.
    CmStep advance(const CmEvent &event);

private:
    friend class CmChannel;

    [[noreturn]] void fail(weft_status_t status, const char *step, const std::string &why) const;
    [[noreturn]] void fail_to_connect(const CmEvent &event) const;
    void move_queue_pair(ibv_qp_state state, const rdma_conn_param *agreed);
    void activate(const rdma_conn_param *agreed);
    [[nodiscard]] rdma_conn_param parameters(const CmTerms &terms) const;

    rdma_cm_id *id_ = nullptr;
    int event_set_ = -1;           ///< Of the channel that it was made on.
    std::unique_ptr<CmCall> call_; ///< On iWARP, from connect() until its outcome.
    unsigned generation_ = 0;
    int timeout_ms_ = 0;
    bool established_ = false;
    ibv_qp *queue_pair_ = nullptr;
    unsigned access_ = 0;
    CmTuning tuning_;
    std::uint8_t offered_resources_ = 0; ///< Of a request, as seen from this end.
    std::uint8_t offered_depth_ = 0;
};

/// A copy of an event that is already acknowledged, so its id may be destroyed at any time. The
/// kernel does not repeat an event, so making the copy allocates nothing.
struct CmEvent {
    rdma_cm_event_type type;
    int status;
    void *owner;              ///< Of the id; for a request, of the listener.
    const rdma_cm_id *source; ///< Only to compare.
    /// The new id of `RDMA_CM_EVENT_CONNECT_REQUEST`, with no owner yet. Dropping it rejects.
    CmId request = {};
    std::array<std::byte, UINT8_MAX> data = {};
    std::size_t length = 0;

    [[nodiscard]] Bytes private_data() const { return {data.data(), length}; }
};

/// An event channel that never blocks, and that a forked child does not keep.
class CmChannel {
public:
    /// Events go to `host`'s debug log, unless it is null, behind the name `transport`.
    /// @throws WEFT_ERR_UNSUPPORTED if this host has no connection manager.
    CmChannel(const weft_host_t *host, const char *transport);
    CmChannel(const CmChannel &) = delete;
    CmChannel &operator=(const CmChannel &) = delete;
    ~CmChannel();

    /// Readable while next() has an event.
    [[nodiscard]] int fd() const { return set_.get(); }
    /// Null ends the logging.
    void set_host(const weft_host_t *host) { host_ = host; }

    /// The oldest event, if any. Handle it before asking for another.
    std::optional<CmEvent> next();

private:
    friend class CmId;

    struct Destroy {
        void operator()(rdma_event_channel *channel) const noexcept;
    };

    [[nodiscard]] std::optional<CmEvent> next_failed_call() const;
    void log(const CmEvent &event, const rdma_cm_id &id) const noexcept;

    const weft_host_t *host_;
    const char *transport_;
    std::unique_ptr<rdma_event_channel, Destroy> channel_;
    Fd fd_;
    Fd set_; ///< An epoll set of `fd_` and of the CmCalls.
};

} // namespace weft::verbs
