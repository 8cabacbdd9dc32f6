// SPDX-License-Identifier: BSD-3-Clause
// Flushes of a range, an endpoint and a worker, and fences.
#include "core/protocol/flush.hpp"

namespace weft {
namespace {

class Flush;
struct PartTag;

/// Completes when the flush of each endpoint has.
class WorkerFlush final : public Request {
public:
    explicit WorkerFlush(Engine &engine) noexcept : Request(engine) {}

    void start(Hub &hub) noexcept;
    void note(const Failure &why) noexcept {
        first_failure_ = first_failure_ ? first_failure_ : why;
    }
    void complete_if_done() noexcept {
        if (parts_.empty() && !posting()) {
            complete(first_failure_);
        }
    }

    void cancel() noexcept override { abandon(cancelled()); }
    void abandon(const Failure &why) noexcept override;

private:
    List<Flush, PartTag> parts_;
    Failure first_failure_;
};

class Flush final : public Operation, public Hook<PartTag> {
public:
    /// `frame` says what to ask of the target, beyond the count of its refusals. With `keys`, the
    /// devices may flush its range instead.
    Flush(Peer &peer, const wire::Rma &frame, std::shared_ptr<const DeviceKeys> keys = {}) noexcept
        : Operation(peer, Lane::none), frame_(frame), keys_(std::move(keys)) {}

    static Flush &create_plain(Peer &peer) {
        return Request::create<Flush>(peer.engine(), peer, wire::Rma{{{wire::Type::flush}}});
    }

    /// Makes it ask the target, whose answer shows that every earlier frame has been handled.
    void insist() { insists_ = true; }

    void start_internally(WorkerFlush *whole) noexcept {
        whole_ = whole;
        peer().cover(*this);
        endpoint_.queue().enqueue(*this);
    }

    void cancel() noexcept override { conclude(cancelled()); }

    void conclude(const Failure &why) noexcept override {
        // A later commit must not vouch for a range that was never made persistent.
        peer().rma.seen.local += why && ranged() && !begun_ && !posting() ? 1 : 0;
        if (refusal_) {
            peer().note_unreported(refusal_);
        }
        WorkerFlush *whole = has_whole() ? whole_ : nullptr;
        Hook<PartTag>::unlink();
        if (whole == nullptr) {
            Operation::conclude(why);
            return;
        }
        whole->note(why);
        Operation::conclude({});
        whole->complete_if_done();
    }

    void on_reply(weft_status_t status, std::uint64_t refusals) override {
        RmaState &rma = peer().rma;
        if (!begun_ || answered_) {
            unexpected("a reply");
        }
        rma.flushed = std::max(rma.flushed, writes_);
        if (refusals > rma.seen.remote) {
            rma.seen.remote = refusals;
            refusal_ = refused_by(peer(), status != WEFT_OK ? status : WEFT_ERR_PROTOCOL,
                                  "a write or a flush");
        }
        on_answered();
    }

    bool settle() noexcept override {
        if (!answered_) {
            return false;
        }
        if (!reports_failure() && !has_whole()) {
            conclude({});
            return true;
        }
        peer().rma.reported = {remote_faults_, peer().rma.seen.local};
        const Failure earlier = peer().take_unreported();
        const Failure own = std::exchange(refusal_, {});
        conclude(earlier ? earlier : own);
        return true;
    }

private:
    [[nodiscard]] bool ranged() const {
        return (frame_.access.lead.flags & wire::flag::ranged) != 0;
    }
    [[nodiscard]] bool has_whole() const { return Hook<PartTag>::linked(); }

    Step advance() override {
        RmaState &rma = peer().rma;
        if (rma.dirty() || work_lost()) {
            keys_.reset();
        }
        if (keys_ && rma.writes_in_doubt != 0) {
            return Step::blocked; // A device's atomic may take several turns.
        }
        if (keys_ && !range_posted_ && !post_range()) {
            return Step::link_full;
        }
        if (!endpoint_.device_work().flush() || work_out()) {
            return Step::blocked;
        }
        if (!insists_ && !rma.dirty() && (!ranged() || keys_)) {
            std::atomic_thread_fence(std::memory_order_seq_cst); // For direct accesses.
            return Step::finished;
        }
        // Stripes do not keep the stream's order, so the flush must not overtake them.
        if (rma.writes_in_doubt != 0 || !may_ask()) {
            return Step::blocked;
        }
        if (!ask(frame_)) {
            return Step::link_full;
        }
        // The target may refuse the range, so until it answers there is something to learn.
        rma.writes += ranged() ? 1 : 0;
        writes_ = rma.writes;
        return Step::finished;
    }

    /// The work by which a link's device does its part of the flush; nothing if it cannot.
    [[nodiscard]] std::optional<weft_work_opcode_t> work_for(const Link &link,
                                                             const DeviceKey &key) const {
        const bool persistent = (frame_.access.lead.flags & wire::flag::persistent) != 0;
        weft_work_opcode_t opcode = WEFT_WORK_FLUSH;
        if (persistent && keys_->persistence != WEFT_PERSISTENCE_PLATFORM) {
            const bool cached = keys_->persistence == WEFT_PERSISTENCE_PMEM;
            if (!is_pmem(keys_->persistence) || peer().rma.cpu_must_persist ||
                (cached && (key.access & WEFT_REGISTER_PERSIST) == 0)) {
                return {};
            }
            opcode = cached ? WEFT_WORK_PERSIST : opcode;
        }
        return endpoint_.device_work().takes(link, opcode) ? std::optional(opcode) : std::nullopt;
    }

    /// Flushes the range on each link that may have written it, or leaves it to the target. Returns
    /// false if a link is full.
    bool post_range() {
        for (const auto &link : endpoint_.links()) {
            const DeviceKey *key = keys_->find(link->raw().peer_domain);
            const bool wrote = link->work && link->work->writes != 0;
            if (key == nullptr || (!wrote && link.get() != endpoint_.stream().link())) {
                continue;
            }
            const std::optional<weft_work_opcode_t> opcode = work_for(*link, *key);
            if (!opcode) {
                keys_.reset();
                return true;
            }
            const weft_work_t work{.opcode = *opcode,
                                   .length = frame_.length,
                                   .remote = keys_->address + frame_.access.offset,
                                   .key = key->key};
            if (!DeviceWork::post(*link, work, this)) {
                return false;
            }
        }
        range_posted_ = true;
        if (!work_out()) {
            keys_.reset();
        }
        return true;
    }

    void sent() override {
        if (!begun_) {
            on_answered();
        }
    }

    void on_answered() {
        answered_ = true;
        remote_faults_ = peer().rma.seen.remote;
        peer().settle_flushes();
    }

    wire::Rma frame_;
    std::shared_ptr<const DeviceKeys> keys_;
    WorkerFlush *whole_ = nullptr;
    std::uint64_t writes_ = 0;
    std::uint64_t remote_faults_ = 0;
    Failure refusal_;
    bool answered_ = false;
    bool range_posted_ = false;
    bool insists_ = false;
};

void WorkerFlush::start(Hub &hub) noexcept {
    List<Peer, DirtyTag> peers;
    while (Peer *peer = hub.dirty.pop_front()) {
        peers.push_back(*peer);
    }
    while (Peer *peer = peers.pop_front()) {
        if (peer->ended() || peer->close_sent()) {
            note(peer->take_unreported());
        } else if (peer->needs_flush()) {
            try {
                Flush &part = Flush::create_plain(*peer);
                parts_.push_back(part);
                part.start_internally(this);
            } catch (const std::exception &exception) {
                hub.dirty.include(*peer);
                note(Failure(exception));
            }
        }
    }
    if (parts_.empty()) {
        complete(first_failure_);
    }
}

void WorkerFlush::abandon(const Failure &why) noexcept {
    parts_.clear(); // They go on, and leave their errors to the next flush.
    fail(first_failure_ ? first_failure_ : why);
}

/// Stands in the queue until every earlier access that has an answer has had it. Frames need no
/// wait, as the target applies them in order; only direct accesses and devices could overtake
/// those.
class Fence final : public Operation {
public:
    explicit Fence(Peer &peer) noexcept : Operation(peer, Lane::none) { ++peer.rma.fences; }

    ~Fence() override { --peer().rma.fences; }

private:
    Step advance() override {
        RmaState &rma = peer().rma;
        if (!endpoint_.device_work().flush() || rma.unanswered != 0) {
            return Step::blocked;
        }
        std::atomic_thread_fence(std::memory_order_seq_cst);
        OrderedStream &stream = endpoint_.stream();
        if (rma.dirty()) {
            rma.barrier = stream.sent();
            if (stream.link()->plugin().attach != nullptr || stream.link()->has_device()) {
                stream.ask();
            }
        }
        return Step::finished;
    }

    void sent() override { conclude({}); }
};

/// The outcome of flushing an endpoint that has nothing left to send.
class Settled final : public Request {
public:
    explicit Settled(Engine &engine) noexcept : Request(engine) {}

    void start(Peer &peer) {
        const Failure unreported = peer.take_unreported();
        outcome().endpoint = peer.handle();
        if (peer.close_sent() || (peer.peer_closed() && !peer.loss())) {
            complete(unreported);
        } else {
            refuse(peer.refusal());
        }
    }

    void cancel() noexcept override {}
    void abandon(const Failure & /*why*/) noexcept override {}
};

weft_status_t post(Peer &peer, const wire::Rma &frame, const weft_op_t &op,
                   std::shared_ptr<const DeviceKeys> keys = {}) {
    const auto start = [&op](Flush &flush) {
        if ((op.flags & WEFT_OP_SYNC) != 0) {
            flush.insist();
        }
        flush.start(op, true);
    };
    return Request::post<Flush>(peer.engine(), op, start, peer, frame, std::move(keys));
}

} // namespace

weft_status_t post_flush(Peer &peer, const weft_op_t &op) {
    if (peer.ended() || peer.close_sent()) {
        return Request::post<Settled>(
            peer.engine(), op, [&peer](Settled &settled) { settled.start(peer); }, peer.engine());
    }
    return post(peer, {{{wire::Type::flush}}}, op);
}

weft_status_t post_range_flush(Peer &peer, const Remote &remote, std::uint64_t length,
                               bool persistent, const weft_op_t &op) {
    peer.check_open();
    wire::Rma frame{remote.access(wire::Type::flush), length};
    // A mapped region that is alive has nothing to check, so its owner need not make progress.
    if (persistent || !Direct(peer, remote) || !remote.window->alive()) {
        frame.access.lead.flags = wire::flag::ranged | (persistent ? wire::flag::persistent : 0);
    }
    return post(peer, frame, op,
                length != 0 && length <= WEFT_WORK_MAX_RANGE ? remote.devices : nullptr);
}

weft_status_t post_worker_flush(Hub &hub, const weft_op_t &op) {
    return Request::post<WorkerFlush>(
        hub.engine(), op, [&hub](WorkerFlush &flush) { flush.start(hub); }, hub.engine());
}

void flush_silently(Peer &peer) {
    Flush::create_plain(peer).start_internally(nullptr);
}

void post_fence(Peer &peer) {
    peer.check_open();
    peer.queue().enqueue(Request::create<Fence>(peer.engine(), peer));
}

} // namespace weft
