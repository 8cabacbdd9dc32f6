// SPDX-License-Identifier: BSD-3-Clause
// The target's side of remote memory access over frames. Every access is checked here.
#include "core/protocol/rma_target.hpp"

#include "core/endpoint/chunks.hpp"
#include "core/memory/atomics.hpp"
#include "core/memory/persistence.hpp"
#include "core/protocol/tag.hpp"

namespace weft {
namespace {

/// The region, entered, if it allows the access; else null.
const Grant *enter(Peer &peer, const wire::Access &frame, std::uint64_t length,
                   std::uint64_t rights) {
    const Grant *grant = peer.hub().regions.enter({frame.secret, frame.lead.number});
    const bool allowed = grant != nullptr && (grant->access & rights) != 0 &&
                         within(frame.offset, length, grant->length);
    return allowed ? grant : nullptr;
}

/// Keeps a region from being destroyed while it is touched.
class Visit {
public:
    Visit(Peer &peer, const wire::Access &frame, std::uint64_t length, std::uint64_t rights)
        : visitor_(peer.hub().regions), grant_(enter(peer, frame, length, rights)),
          offset_(frame.offset) {}
    Visit(const Visit &) = delete;
    Visit &operator=(const Visit &) = delete;
    ~Visit() { visitor_.leave(); }

    explicit operator bool() const { return grant_ != nullptr; }
    [[nodiscard]] const Grant &grant() const { return *grant_; }
    [[nodiscard]] std::byte *memory() const { return grant_->base + offset_; }
    [[nodiscard]] bool aligned(std::size_t width) const {
        return reinterpret_cast<std::uintptr_t>(memory()) % width == 0;
    }

private:
    RegionTable::Visitor &visitor_;
    const Grant *grant_;
    std::uint64_t offset_;
};

void answer(Peer &peer, std::uint64_t transfer, weft_status_t status, std::uint64_t value = 0) {
    peer.queue().reply(
        {{.type = wire::Type::reply, .number = wire::encode_status(status)}, transfer, value});
}

/// Notes a write that had no effect. The peer's next flush learns of it.
void refuse(Peer &peer, weft_status_t status, const char *what) {
    ++peer.rma.refusals;
    peer.rma.latest_refusal = status;
    peer.engine().log.print(WEFT_LOG_DEBUG, "refused {} from {}: {}", what, peer.name(),
                            status_text(status));
}

/// Sends a get's bytes. It enters the region anew on each turn, so it never delays its destruction.
class GetSource final : public Outbound {
public:
    GetSource(Peer &peer, const wire::Rma &frame) noexcept
        : Outbound(peer, Lane::none), request_(frame) {
        peer.account(wire::Credit::answers).hold(1);
        plan_chunks(frame.length, false);
    }
    ~GetSource() override { endpoint_.account(wire::Credit::answers).release(1); }

private:
    [[nodiscard]] Peer &peer() const { return static_cast<Peer &>(endpoint_); }

    Step advance() override { return send_range(offset_, request_.length); }

    Step send_range(std::uint64_t &offset, std::uint64_t end) override {
        const Visit visit(peer(), request_.access, request_.length, WEFT_ACCESS_READ);
        if (!visit || request_.length == 0) {
            if (!std::exchange(answered_, true)) {
                answer(peer(), request_.transfer, visit ? WEFT_OK : WEFT_ERR_ACCESS);
            }
            return Step::finished;
        }
        return send_chunks({{.flags = wire::flag::answer}, request_.transfer}, offset, end,
                           [&visit](std::size_t from, std::size_t length, Pieces &pieces) {
                               pieces.add(visit.memory() + from, length);
                           });
    }

    void sent() override {
        all_sent_ = true;
        on_stripes_settled();
    }

    void on_stripes_settled() override {
        if (all_sent_ && !stripes_out()) {
            conclude({});
        }
    }

    wire::Rma request_;
    std::uint64_t offset_ = 0;
    bool answered_ = false;
    bool all_sent_ = false;
};

/// Answers a short get with one frame. Returns false, having done nothing, if it cannot.
bool answer_get_at_once(Peer &peer, const wire::Rma &frame) {
    if (frame.length == 0 || frame.length > WEFT_FRAME_MIN_PAYLOAD || !peer.queue().is_clear()) {
        return false;
    }
    const Visit visit(peer, frame.access, frame.length, WEFT_ACCESS_READ);
    if (!visit) {
        return false;
    }
    Pieces bytes;
    bytes.add(visit.memory(), frame.length);
    if (!peer.stream().emit(wire::Chunk{{wire::Type::chunk, wire::flag::answer}, frame.transfer},
                            bytes)) {
        return false;
    }
    peer.send_due_counts();
    return true;
}

/// The put that a chunk belongs to, if that is still open.
Landing *landing_of(Peer &peer, const wire::Chunk &chunk) {
    const auto found = peer.rma.landings.find(chunk.transfer);
    return found != peer.rma.landings.end() ? &found->second : nullptr;
}

weft_status_t flush_range(Peer &peer, const wire::Rma &frame) {
    const Visit visit(peer, frame.access, frame.length, WEFT_ACCESS_WRITE);
    if (!visit) {
        return WEFT_ERR_ACCESS;
    }
    if ((frame.access.lead.flags & wire::flag::persistent) == 0) {
        return WEFT_OK;
    }
    if (visit.grant().persistence == WEFT_PERSISTENCE_NONE) {
        return WEFT_ERR_UNSUPPORTED;
    }
    if (const int error = persist(visit.grant(), frame.access.offset, frame.length); error != 0) {
        peer.engine().log.write(
            WEFT_LOG_ERROR,
            describe_errno(text("persisting {} bytes for {}", frame.length, peer.name()), error));
        return WEFT_ERR_SYSTEM;
    }
    return WEFT_OK;
}

} // namespace

std::byte *place_put(Peer &peer, const wire::Access &frame, std::size_t length) {
    const Grant *grant = enter(peer, frame, length, WEFT_ACCESS_WRITE);
    return grant != nullptr ? grant->base + frame.offset : nullptr;
}

void on_put(Peer &peer, const wire::Access &frame, const std::byte *data, std::size_t length) {
    const Visit visit(peer, frame, length, WEFT_ACCESS_WRITE);
    if (!visit) {
        refuse(peer, WEFT_ERR_ACCESS, "a put");
    } else if (data != nullptr) {
        copy_bytes(visit.memory(), data, length);
    }
}

void on_put_offer(Peer &peer, const wire::Rma &frame) {
    peer.account(wire::Credit::answers).spend(1);
    if (frame.length == 0 ||
        !peer.rma.landings.try_emplace(frame.transfer, Landing{frame.access, frame.length})
             .second) {
        raise(WEFT_ERR_PROTOCOL, "it offered a put that contradicts itself");
    }
    peer.account(wire::Credit::answers).hold(1);
}

std::byte *place_put_chunk(Peer &peer, const wire::Chunk &chunk, std::size_t length) {
    const Landing *landing = landing_of(peer, chunk);
    if (landing == nullptr || !within(chunk.offset, length, landing->length)) {
        return nullptr;
    }
    std::byte *start = place_put(peer, landing->access, landing->length);
    return start != nullptr ? start + chunk.offset : nullptr;
}

void on_put_chunk(Peer &peer, const wire::Chunk &chunk, const std::byte *data, std::size_t length) {
    Landing *landing = landing_of(peer, chunk);
    if (landing == nullptr) {
        return;
    }
    if (!within(chunk.offset, length, landing->length)) {
        raise(WEFT_ERR_PROTOCOL, "it sent bytes that lie outside their put");
    }
    if (const Visit visit(peer, landing->access, landing->length, WEFT_ACCESS_WRITE); !visit) {
        landing->refused = true;
    } else if (data != nullptr) {
        copy_bytes(visit.memory() + chunk.offset, data, length);
    }
    peer.rma.landing_gaps -= landing->arrived.gaps();
    landing->arrived.add(chunk.offset, length);
    Extents::check_gaps(peer.rma.landing_gaps += landing->arrived.gaps());
    if (landing->arrived.prefix() == landing->length) {
        if (landing->refused) {
            refuse(peer, WEFT_ERR_ACCESS, "a put");
        }
        on_put_cancel(peer, chunk.transfer);
        answer(peer, chunk.transfer, WEFT_OK);
    }
}

void on_put_cancel(Peer &peer, std::uint64_t transfer) {
    if (const auto landing = peer.rma.landings.extract(transfer)) {
        peer.rma.landing_gaps -= landing.mapped().arrived.gaps();
        peer.account(wire::Credit::answers).release(1);
    }
}

void on_notify(Peer &peer, const wire::Rma &frame) {
    peer.account(wire::Credit::tag_messages).spend(1);
    // If the region refuses this, it refused the put too, and that has been counted.
    if (Visit(peer, frame.access, frame.length, WEFT_ACCESS_WRITE)) {
        on_notification(peer, {frame.access.offset, frame.operand, true}, frame.length);
    }
}

void on_get(Peer &peer, const wire::Rma &frame) {
    peer.account(wire::Credit::answers).spend(1);
    if (!answer_get_at_once(peer, frame)) {
        peer.queue().add_bulk(Request::create<GetSource>(peer.engine(), peer, frame));
    }
}

void on_atomic(Peer &peer, const wire::Rma &frame) {
    const unsigned opcode = frame.access.lead.id & 0xff;
    const unsigned type = frame.access.lead.id >> 8;
    if (!AtomicOperation::exists(opcode, type, frame.length)) {
        raise(WEFT_ERR_PROTOCOL, "it asked for an atomic that does not exist");
    }
    const AtomicOperation atomic{static_cast<weft_atomic_opcode_t>(opcode),
                                 static_cast<unsigned>(frame.length), frame.operand, frame.compare,
                                 static_cast<weft_atomic_type_t>(type)};
    const Visit visit(peer, frame.access, atomic.width, WEFT_ACCESS_ATOMIC);
    const bool allowed = visit && visit.aligned(atomic.width);
    const std::uint64_t old = allowed ? atomic.apply(visit.memory()) : 0;
    if (frame.transfer != 0) {
        peer.account(wire::Credit::answers).spend(1);
        answer(peer, frame.transfer, allowed ? WEFT_OK : WEFT_ERR_ACCESS, old);
    } else if (!allowed) {
        refuse(peer, WEFT_ERR_ACCESS, "an atomic");
    }
}

void on_commit(Peer &peer, const wire::Rma &frame) {
    const AtomicOperation store{WEFT_ATOMIC_SWAP, sizeof frame.operand, frame.operand};
    const Visit visit(peer, frame.access, store.width, WEFT_ACCESS_WRITE);
    if (!visit || !visit.aligned(store.width)) {
        refuse(peer, WEFT_ERR_ACCESS, "a commit");
    } else if (frame.compare != peer.rma.refusals) {
        refuse(peer, peer.rma.refusals != 0 ? peer.rma.latest_refusal : WEFT_ERR_ACCESS,
               "a commit");
    } else {
        store.apply(visit.memory());
    }
}

void on_flush(Peer &peer, const wire::Rma &frame) {
    peer.account(wire::Credit::answers).spend(1);
    if ((frame.access.lead.flags & wire::flag::ranged) != 0) {
        if (const weft_status_t status = flush_range(peer, frame); status != WEFT_OK) {
            refuse(peer, status, "a flush");
        }
    }
    answer(peer, frame.transfer, peer.rma.latest_refusal, peer.rma.refusals);
}

} // namespace weft
