// SPDX-License-Identifier: BSD-3-Clause
// How a link is made, watched and ended.
//
// The dialer speaks first, as iWARP demands: its first packet gives the acceptor credit, and only
// then does the acceptor's host hear of the link.
#include "plugins/rc/link.hpp"

#include "plugins/rc/port.hpp"

namespace weft::rc {
namespace {

constexpr std::size_t best_eager_limit = 16 << 10;
/// For a dialer that computes between its request and its first packet.
constexpr Duration longest_silence = std::chrono::minutes(5);
/// How often a watched link is looked at within its time-out. A loss is followed by at most one
/// look that still finds an answer, one that asks, and half the time-out for the answer.
constexpr int looks = 8;

constexpr std::uint64_t opcode_bits(std::initializer_list<weft_work_opcode_t> list) {
    std::uint64_t bits = 0;
    for (const weft_work_opcode_t opcode : list) {
        bits |= 1U << opcode;
    }
    return bits;
}

} // namespace

Link::Link(Port &port, Bank &bank, verbs::Path path)
    : weft_link_t{}, port_(port), host_(port.host()), bank_(bank), reads_(bank.adapter().reads()),
      path_(std::move(path)) {
    flags = WEFT_LINK_SENDS_AT_ONCE;
    max_payload = port.settings().max_payload;
    eager_limit = std::max(best_eager_limit, max_payload);
    read_minimum = port.settings().read_minimum;
    zero_copy_minimum = port.settings().zero_copy_minimum;
    device = path_.device.c_str();
    remote = path_.remote.c_str();
    bandwidth = path_.bandwidth;
    domain = &bank.adapter().device();
    window_.grow(bank.seat(*this));
}

Link::~Link() {
    awaits_answer_ = false;
    disconnect();
    bank_.unseat(*this, queue_.has_value() && !said_farewell_);
}

void Link::dial(std::uint64_t port_id) {
    known_ = Known::dialling;
    peer_port_id_ = port_id;
    id_ = verbs::CmId(port_.cm(), this);
    if (const std::uint8_t wanted = port_.network().settings().traffic_class; wanted != 0) {
        id_.set_traffic_class(wanted);
    }
    const auto service = std::bit_cast<Service>(path_.service);
    const std::uint16_t number = !path_.has_ip                    ? service.infiniband
                                 : path_.back.destination.is_v4() ? service.ipv4
                                                                  : service.ipv6;
    if (number == 0) {
        throw Error(WEFT_ERR_NOT_FOUND,
                    "the peer could not listen at " + path_.remote + "; its log says why");
    }
    const std::chrono::milliseconds timeout = port_.settings().resolve_timeout;
    if (path_.has_ip) {
        id_.resolve(*path_.destination(number).get(), path_.source().get(), timeout);
        return;
    }
    const std::uint16_t key = partition_key_of(port_.network().ports()[path_.port]);
    const sockaddr_storage from =
        verbs::cm_address_of(std::bit_cast<ibv_gid>(path_.back.source), key, 0);
    const sockaddr_storage to =
        verbs::cm_address_of(std::bit_cast<ibv_gid>(path_.back.destination), key, number);
    id_.resolve(reinterpret_cast<const sockaddr &>(to), reinterpret_cast<const sockaddr *>(&from),
                timeout);
}

void Link::answer(verbs::CmId request, const Offer &theirs) {
    id_ = std::move(request);
    id_.set_owner(this);
    make_queue_pair();
    agree(theirs);
    Offer ours = own_offer();
    ours.window = static_cast<std::uint16_t>(window_.announce());
    id_.accept(terms(ours));
    due_ = Clock::now() + longest_silence;
    port_.wake_by(due_);
}

void Link::make_queue_pair() {
    const verbs::Device &own = bank_.adapter().device();
    if (id_.device() != own.context()->device || id_.port_number() != bank_.adapter().number()) {
        throw Error(WEFT_ERR_UNREACHABLE, "the kernel routes " + id_.describe() + ", not on " +
                                              path_.device + "; give each device its own address");
    }
    bank_.make_queue_pair(*this, queue_);
    id_.prepare(*queue_->get(), verbs::remote_access_flags(own),
                [this](ibv_qp_attr &attributes, int &mask) { tune(attributes, mask); });
}

void Link::tune(ibv_qp_attr &attributes, int mask) const {
    constexpr std::uint8_t rnr_pause = 12; // 0.64 ms.
    const verbs::Settings &common = port_.network().settings();
    const verbs::LocalPort &local = port_.network().ports()[path_.port];
    if ((mask & IBV_QP_PKEY_INDEX) != 0 && local.info.fabric == verbs::Fabric::infiniband) {
        attributes.pkey_index = local.partition_index;
    }
    if ((mask & IBV_QP_AV) != 0) {
        ibv_ah_attr &route = attributes.ah_attr;
        const auto prefer = [](auto &field, auto wish) { field = wish != 0 ? wish : field; };
        prefer(route.sl, common.service_level);
        prefer(route.grh.traffic_class, common.traffic_class);
        prefer(route.grh.flow_label, path_.ah.grh.flow_label);
        if (local.info.fabric == verbs::Fabric::roce) {
            route.grh.hop_limit = common.hop_limit;
            // The connection manager knows the address, but not which of its GIDs was meant.
            route.grh.sgid_index = path_.ah.grh.sgid_index;
        }
    }
    // On RoCE the connection manager looks only at the dialer's end.
    attributes.path_mtu = std::min(attributes.path_mtu, path_.mtu);
    attributes.min_rnr_timer = rnr_pause;
    attributes.timeout = port_.settings().ack_timeout;
    attributes.retry_cnt = port_.settings().retries;
    attributes.rnr_retry = port_.settings().rnr_retries;
}

Offer Link::own_offer() const {
    const verbs::Device &own = bank_.adapter().device();
    Offer offer{};
    offer.version = wire_version;
    offer.abilities = (own.can().atomics ? has_atomics : 0) |
                      (own.can().flush_persistent ? has_persistent_flush : 0);
    offer.reads = reads_;
    offer.max_payload = static_cast<std::uint32_t>(max_payload);
    offer.scratch_key = bank_.scratch().rkey;
    offer.scratch = reinterpret_cast<std::uintptr_t>(bank_.scratch().data);
    offer.domain = own.id;
    return offer;
}

verbs::CmTerms Link::terms(const Offer &offer) const {
    return {bytes_at(&offer, sizeof offer), reads_, reads_, port_.settings().retries,
            port_.settings().rnr_retries};
}

void Link::request() {
    make_queue_pair();
    Offer ours = own_offer();
    ours.port_id = peer_port_id_;
    ours.lane = path_.back.lane;
    ours.flow_label = path_.back.flow_label;
    ours.source_lid = path_.back.source_lid;
    ours.destination_lid = path_.back.destination_lid;
    ours.destination_port = path_.back.destination_port;
    ours.gid_type = static_cast<std::uint8_t>(path_.back.type);
    ours.mtu = path_.back.mtu;
    id_.connect(terms(ours));
    awaits_answer_ = queue_->iwarp();
}

void Link::agree(const Offer &theirs) {
    if (theirs.version != wire_version || theirs.reads == 0 || theirs.domain == 0 ||
        theirs.max_payload < WEFT_FRAME_MIN_PAYLOAD || !credit_.raise(theirs.window)) {
        throw Error(WEFT_ERR_UNREACHABLE, "what answers there does not speak version " +
                                              std::to_string(wire_version) + " of Weft's rc");
    }
    max_payload = std::min<std::size_t>(max_payload, theirs.max_payload);
    reads_ = std::min(reads_, theirs.reads);
    peer_domain = theirs.domain;
    queue_->set_peer(theirs.scratch, theirs.scratch_key, reads_);

    const unsigned shared = own_offer().abilities & theirs.abilities;
    opcodes = opcode_bits({WEFT_WORK_SEND, WEFT_WORK_READ, WEFT_WORK_FETCH, WEFT_WORK_WRITE,
                           WEFT_WORK_STORE, WEFT_WORK_FLUSH});
    if ((shared & has_atomics) != 0) {
        opcodes |= opcode_bits({WEFT_WORK_ADD, WEFT_WORK_COMPARE_SWAP});
    }
    if ((shared & has_persistent_flush) != 0 && queue_->extended()) {
        opcodes |= opcode_bits({WEFT_WORK_PERSIST});
    }
}

void Link::on_cm_event(const verbs::CmEvent &event) noexcept {
    awaits_answer_ = awaits_answer_ && event.type == RDMA_CM_EVENT_ADDR_CHANGE;
    if (state_ == State::broken) {
        port_.unsettle(*this);
        return;
    }
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        bank_.lose_device();
        return;
    }
    weft_reason_t why;
    const weft_status_t status = with_reason(&why, [&] {
        switch (id_.advance(event)) {
        case verbs::CmStep::routed:
            request();
            break;
        case verbs::CmStep::established:
            if (known_ == Known::dialling) {
                agree(Reader(event.private_data()).read<Offer>());
                open();
            }
            break;
        case verbs::CmStep::disconnected:
            suspect("the peer hung up");
            break;
        case verbs::CmStep::nothing:
            break;
        }
    });
    if (status != WEFT_OK && state_ == State::up) {
        suspect(why.text);
    } else if (status != WEFT_OK) {
        // The kernel gives up on a peer that is computing, but the core need not.
        fail(status == WEFT_ERR_TIMED_OUT ? WEFT_ERR_BUSY : WEFT_ERR_UNREACHABLE, why.text);
    }
}

void Link::open() noexcept {
    state_ = State::up;
    known_ = Known::up;
    send_control();
    host_.up(this);
}

void Link::announce() noexcept {
    due_ = TimePoint::max();
    if (state_ == State::connecting) {
        state_ = State::up;
        id_.heard_from_peer();
    }
    known_ = Known::up;
    if (host_.incoming(&host_, this) != WEFT_OK) {
        retire();
    }
}

/// The event may be about an earlier queue pair that had this number.
void Link::on_queue_pair_event() noexcept {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr initial{};
    if (ibv_query_qp(queue_->get(), &attributes, IBV_QP_STATE, &initial) != 0 ||
        attributes.qp_state == IBV_QPS_ERR) {
        suspect("the device ended the connection, perhaps because the peer used a stale key");
    }
}

void Link::set_timeout(std::uint64_t nanoseconds) noexcept {
    constexpr std::uint64_t shortest = 8'000'000;
    constexpr std::uint64_t longest = std::uint64_t{1} << 60U;
    asked_at_ = due_ = TimePoint::max();
    if (nanoseconds < longest) {
        timeout_ = std::chrono::nanoseconds(std::max(nanoseconds, shortest));
        schedule_look(Clock::now());
        port_.wake_by(due_);
    }
}

/// On a grid, so that links with one time-out share their wake-ups.
void Link::schedule_look(TimePoint now) noexcept {
    const Duration period = timeout_ / looks;
    due_ = TimePoint((now.time_since_epoch() / period + 1) * period);
}

TimePoint Link::attend(TimePoint now) noexcept {
    if (state_ != State::broken && now >= due_) {
        if (known_ == Known::up) {
            watch_over(now);
        } else {
            fail(WEFT_ERR_TIMED_OUT, "the peer fell silent");
        }
    }
    return state_ != State::broken ? due_ : TimePoint::max();
}

/// Only an unanswered request counts against the peer, never time that this process was away.
void Link::watch_over(TimePoint now) noexcept {
    if (asked_at_ != TimePoint::max()) {
        bank_.reap_sends();
    }
    const bool news_is_fresh = now - due_ < timeout_ / looks;
    const bool heard = std::exchange(heard_, false);
    if (heard && news_is_fresh) {
        asked_at_ = TimePoint::max();
    } else if (heard || asked_at_ == TimePoint::max()) {
        check(queue_->probe());
        asked_at_ = Clock::now();
    } else if (now - asked_at_ >= timeout_ / 2) {
        fail(WEFT_ERR_TIMED_OUT, "the peer's device stopped answering",
             "check the network and the peer's host, or raise WEFT_KEEPALIVE_TIMEOUT");
    }
    schedule_look(now);
}

void Link::fail(weft_status_t status, const char *what, const char *remedy) noexcept {
    if (!std::exchange(cause_is_certain_, true)) {
        cause_ = status;
        (void)std::snprintf(reason_.data(), reason_.size(), "%.300s%s%.80s", what,
                            remedy != nullptr ? "; " : "", remedy != nullptr ? remedy : "");
    }
    state_ = State::broken;
    port_.unsettle(*this);
}

void Link::suspect(const char *what) noexcept {
    if (state_ != State::broken) {
        fail(known_ == Known::dialling ? WEFT_ERR_UNREACHABLE : WEFT_ERR_PEER_LOST, what);
        cause_is_certain_ = false;
    }
}

void Link::note_failure(ibv_wc_status status) noexcept {
    switch (status) {
    case IBV_WC_WR_FLUSH_ERR:
        suspect("the connection has ended");
        break;
    case IBV_WC_REM_ACCESS_ERR:
        fail(WEFT_ERR_ACCESS, "the peer's device refused a key");
        break;
    case IBV_WC_RETRY_EXC_ERR:
    case IBV_WC_RESP_TIMEOUT_ERR:
        fail(WEFT_ERR_TIMED_OUT, "the peer's device stopped answering",
             "check the network and the peer's host, or raise WEFT_RC_ACK_TIMEOUT");
        break;
    default:
        // An iWARP driver may give any status to a request that a hang-up interrupts.
        queue_->iwarp() ? suspect("the connection has ended")
                        : fail(WEFT_ERR_PEER_LOST, ibv_wc_status_str(status),
                               "see the kernel's log on both hosts");
    }
}

void Link::sever() noexcept {
    fail(WEFT_ERR_PEER_LOST, "this side broke the link off");
    disconnect();
}

void Link::disconnect() noexcept {
    if (awaits_answer_) {
        return;
    }
    state_ = State::broken;
    if (queue_ && queue_->get() != nullptr) {
        // An iWARP queue pair cannot be destroyed while its id holds it.
        queue_->stop(port_.network().settings().background_destroy, [this] { id_.reset(); });
    }
    id_.reset();
}

void Link::report_down() noexcept {
    disconnect();
    if (!held() || known_ == Known::down || undelivered_ != 0 || (queue_ && queue_->has_report())) {
        return;
    }
    // iWARP answers a bad key by hanging up, and need not say why.
    if (!cause_is_certain_ && queue_ && queue_->iwarp() && queue_->has_unfinished_keyed_work()) {
        fail(WEFT_ERR_ACCESS, "the peer hung up during a transfer, and may have refused its key");
    }
    known_ = Known::down;
    host_.down(this, cause_, reason_.data());
}

void Link::retire() noexcept {
    known_ = Known::retired;
    wait_ = Wait::nothing;
    port_.unsettle(*this);
    if (state_ != State::up || queue_->has_unfinished_work()) {
        sever();
        return;
    }
    while (queue_->has_report()) {
        queue_->take_report();
    }
    due_ = Clock::now() + port_.settings().linger;
    port_.wake_by(due_);
    check(queue_->post_farewell() && queue_->probe());
}

void Link::linger() noexcept {
    if (queue_->all_arrived() || !queue_->probe()) {
        sever();
    }
}

bool Link::is_finished() const {
    return state_ == State::broken && !held() && !awaits_answer_ && !id_ && undelivered_ == 0;
}

} // namespace weft::rc
