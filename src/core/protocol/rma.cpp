// SPDX-License-Identifier: BSD-3-Clause
// The initiator's side of put, get, atomics and commit: direct where the region is mapped here,
// else by the devices where they reach it, else as frames that the target serves.
#include "core/protocol/rma.hpp"

#include "core/protocol/access.hpp"
#include "core/protocol/device_copy.hpp"

namespace weft {
namespace {

/// A put or a get. If the devices cannot finish it, it starts over as frames.
class Transfer : public Access {
protected:
    enum class Route : std::uint8_t { undecided, devices, frames };

    Transfer(Peer &peer, Remote &&remote, Buffer &&buffer, bool writes) noexcept
        : Access(peer, std::move(remote), writes), buffer_(std::move(buffer)) {
        outcome().length = buffer_.length();
    }

    /// Chooses the route, unless that has been done.
    void route(bool suits_devices) {
        if (route_ == Route::undecided) {
            const bool by_devices =
                suits_devices && buffer_.length() != 0 && remote_.open_to_devices(peer());
            route_ = by_devices ? Route::devices : Route::frames;
        }
    }

    /// Returns nothing once the route has become frames.
    std::optional<Step> use_devices(weft_work_opcode_t opcode) {
        if (route_ == Route::devices && !work_lost() && !stuck_) {
            const DeviceCopy::Progress progress = copy_.post(
                peer(), *this,
                {opcode, buffer_, buffer_.length(), remote_.address(), *remote_.devices});
            begun_ = copy_.posted() != 0;
            stuck_ = progress == DeviceCopy::Progress::impossible;
            if (!stuck_) {
                route_ = begun_ ? route_ : Route::undecided;
                return progress == DeviceCopy::Progress::posted ? Step::finished : Step::link_full;
            }
        }
        if (work_out()) {
            return Step::blocked;
        }
        if (std::exchange(route_, Route::frames) == Route::devices) {
            endpoint_.counters.resent_bytes += copy_.posted();
            stop_awaiting_device();
            release_pins();
        }
        return {};
    }

    void on_work_ended(std::uint64_t /*value*/) noexcept override {
        if (work_lost() || List<Outbound>::contains(*this)) {
            endpoint_.queue().resume(*this);
        } else {
            on_devices_done();
        }
    }

    virtual void on_devices_done() noexcept = 0;
    void release_pins() noexcept override { copy_.release(); }

    Buffer buffer_;
    Route route_ = Route::undecided;

private:
    DeviceCopy copy_;
    bool stuck_ = false;
};

class Put final : public Transfer {
public:
    Put(Peer &peer, Remote &&remote, Buffer &&buffer, const weft_op_t &op) noexcept
        : Transfer(peer, std::move(remote), std::move(buffer), true), immediate_(op.immediate),
          notifies_((op.flags & WEFT_OP_IMMEDIATE) != 0) {}

    void abandon(const Failure &why) noexcept override {
        in_doubt() ? withdraw(wire::flag::put, why) : conclude(why);
    }

    /// All of its stripes have arrived. If the target refused them, a flush says so.
    void on_reply(weft_status_t /*status*/, std::uint64_t /*value*/) override {
        if (!in_doubt() || offset_ != buffer_.length()) {
            unexpected("a reply");
        }
        resolve_doubt();
        if (notifies_) {
            endpoint_.queue().pump();
        } else {
            conclude({});
        }
    }

private:
    Step advance() override {
        if (lane_ == Lane::tag) {
            return notify();
        }
        if (const Step step = write(); step != Step::finished || !notifies_) {
            return step;
        }
        // Notifications keep their order, and follow their bytes.
        if (in_doubt() || (route_ == Route::devices && !endpoint_.device_work().flush())) {
            return Step::blocked;
        }
        if (route_ == Route::devices) {
            count();
        }
        lane_ = Lane::tag; // A notification may have to be held, so it needs a message's credit.
        return Step::again;
    }

    Step write() {
        if (const Direct direct(peer(), remote_); direct && !begun_) {
            direct.put(buffer_);
            route_ = Route::frames;
            begun_ = true;
            return Step::finished;
        }
        // A short put and its notification need no round trip as frames.
        route(!notifies_ || buffer_.length() > endpoint_.stream().link()->max_payload());
        if (const std::optional<Step> step = use_devices(WEFT_WORK_WRITE)) {
            return *step;
        }
        if (!offered_ && offset_ == 0) {
            plan_chunks(buffer_.length(), true);
        }
        if (striped_length_ != 0) {
            return send_stripes();
        }
        return send_frames() ? Step::finished : Step::link_full;
    }

    Step send_stripes() {
        if (!offered_) {
            if (!may_ask()) {
                return Step::blocked;
            }
            if (!ask_write({remote_.access(wire::Type::put_offer), buffer_.length()})) {
                return Step::link_full;
            }
            offered_ = true;
            ++peer().rma.writes;
            count();
        }
        return send_range(offset_, buffer_.length());
    }

    Step send_range(std::uint64_t &offset, std::uint64_t end) override {
        return send_buffer(buffer_, wire::flag::put, offset, end);
    }

    void count() {
        ++endpoint_.counters.puts;
        endpoint_.counters.bytes_sent += buffer_.length();
    }

    bool send_frames() {
        const std::size_t most = endpoint_.stream().link()->max_payload();
        do {
            Pieces payload;
            buffer_.gather(offset_, std::min(most, buffer_.length() - offset_), payload, engine());
            if (!emit_write(remote_.access(wire::Type::put, offset_), payload)) {
                return false;
            }
            offset_ += payload.length();
        } while (offset_ < buffer_.length());
        count();
        return true;
    }

    Step notify() {
        if (!endpoint_.has_credit(wire::Credit::tag_messages, 1)) {
            return Step::no_credit;
        }
        if (!endpoint_.stream().emit(wire::Rma{.access = remote_.access(wire::Type::notify),
                                               .length = buffer_.length(),
                                               .operand = immediate_})) {
            return Step::link_full;
        }
        ++endpoint_.allowance(wire::Credit::tag_messages).used;
        return Step::finished;
    }

    void sent() override {
        if (notifies_) {
            endpoint_.queue().await_departure(*this);
        } else if (!in_doubt() && !work_out()) {
            conclude({});
        }
    }

    void on_devices_done() noexcept override {
        count();
        conclude({});
    }

    std::uint64_t offset_ = 0;
    std::uint64_t immediate_;
    bool notifies_;
    bool offered_ = false;
};

class Get final : public Transfer {
public:
    Get(Peer &peer, Remote &&remote, Buffer &&buffer) noexcept
        : Transfer(peer, std::move(remote), std::move(buffer), false) {}

    /// Whatever still comes for it finds no such id, and is dropped.
    void cancel() noexcept override { conclude(cancelled()); }

    std::byte *place(std::uint64_t offset, std::size_t length) override {
        const bool fits = buffer_.contiguous() != nullptr && expects(offset, length);
        return fits ? buffer_.contiguous() + offset : nullptr;
    }

    void on_chunk(std::uint64_t offset, const std::byte *data, std::size_t length) override {
        if (!expects(offset, length)) {
            unexpected("bytes");
        }
        if (data != nullptr) {
            buffer_.write(offset, {data, length});
        }
        arrived_.add(offset, length);
        if (arrived_.prefix() == buffer_.length()) {
            endpoint_.counters.bytes_received += buffer_.length();
            conclude({});
        }
    }

    void on_reply(weft_status_t status, std::uint64_t /*value*/) override {
        if (!asked() || (status == WEFT_OK && buffer_.length() != 0)) {
            unexpected("a reply");
        }
        conclude(refused_by(peer(), status, "a get"));
    }

private:
    [[nodiscard]] bool expects(std::uint64_t offset, std::size_t length) const {
        return asked() && within(offset, length, buffer_.length());
    }

    Step advance() override {
        if (const Direct direct(peer(), remote_); direct && !begun_) {
            direct.get(buffer_);
            return Step::finished;
        }
        route(true);
        if (const std::optional<Step> step = use_devices(WEFT_WORK_READ)) {
            if (begun_) {
                await_device();
            }
            return *step;
        }
        if (!may_ask()) {
            return Step::blocked;
        }
        if (!ask({remote_.access(wire::Type::get), buffer_.length()})) {
            return Step::link_full;
        }
        ++endpoint_.counters.gets;
        return Step::finished;
    }

    void sent() override {
        if (!begun_) {
            conclude({});
        }
    }

    void on_devices_done() noexcept override {
        ++endpoint_.counters.gets;
        endpoint_.counters.bytes_received += buffer_.length();
        conclude({});
    }

    Extents arrived_;
};

class Atomic final : public Access {
public:
    Atomic(Peer &peer, Remote &&remote, const AtomicOperation &atomic, void *fetched) noexcept
        : Access(peer, std::move(remote), true), atomic_(atomic), fetched_(fetched) {
        outcome().length = atomic.width;
    }

    void on_reply(weft_status_t status, std::uint64_t value) override {
        if (!begun_) {
            unexpected("a reply");
        }
        if (status == WEFT_OK) {
            atomic_.store(fetched_, value);
        }
        conclude(refused_by(peer(), status, "an atomic"));
    }

private:
    Step advance() override {
        if (const Direct direct(peer(), remote_); direct) {
            direct.atomic(atomic_, fetched_);
            return Step::finished;
        }
        wire::Rma frame{remote_.access(wire::Type::atomic), atomic_.width, 0, atomic_.operand,
                        atomic_.compare};
        frame.access.lead.id = static_cast<std::uint16_t>(atomic_.opcode | atomic_.type << 8);
        if (fetched_ != nullptr && !may_ask()) {
            return Step::blocked;
        }
        if (!(fetched_ != nullptr ? ask_write(frame) : emit_write(frame, Pieces()))) {
            return Step::link_full;
        }
        ++endpoint_.counters.atomics;
        return Step::finished;
    }

    void sent() override {
        if (!begun_ || fetched_ == nullptr) {
            conclude({});
        }
    }

    AtomicOperation atomic_;
    void *fetched_;
};

class Commit final : public Access {
public:
    Commit(Peer &peer, Remote &&remote, std::uint64_t value) noexcept
        : Access(peer, std::move(remote), true), value_(value), known_(peer.rma.reported) {
        outcome().length = sizeof value;
    }

private:
    Step advance() override {
        const RmaState &rma = peer().rma;
        if (work_lost()) {
            return send_frame(); // What it had to follow has been done.
        }
        if (rma.writes_in_doubt != 0 || !endpoint_.device_work().flush()) {
            return Step::blocked;
        }
        if (rma.seen.local != known_.local) {
            raise(WEFT_ERR_ACCESS, "the commit was withheld because an earlier write failed; flush "
                                   "the endpoint to start afresh");
        }
        const bool alone = !rma.dirty() && rma.unanswered == 0 && rma.seen.remote == known_.remote;
        if (const Direct direct(peer(), remote_); direct && alone) {
            direct.atomic({WEFT_ATOMIC_SWAP, sizeof value_, value_}, nullptr);
            return Step::finished;
        }
        Link *link = alone && remote_.open_to_devices(peer())
                         ? DeviceCopy::choose(peer(), WEFT_WORK_STORE, *remote_.devices, 0)
                         : nullptr;
        return link != nullptr ? store(*link) : send_frame();
    }

    Step store(Link &link) {
        const weft_work_t work{.opcode = WEFT_WORK_STORE,
                               .remote = remote_.address(),
                               .key = remote_.devices->find(link.raw().peer_domain)->key,
                               .operand = value_};
        begun_ = DeviceWork::post(link, work, this);
        return begun_ ? Step::finished : Step::link_full;
    }

    Step send_frame() {
        const wire::Rma frame{remote_.access(wire::Type::commit), sizeof value_, 0, value_,
                              known_.remote};
        if (!emit_write(frame, Pieces())) {
            return Step::link_full;
        }
        ++endpoint_.counters.atomics;
        return Step::finished;
    }

    void sent() override {
        if (!work_out()) {
            conclude({});
        }
    }

    void on_work_ended(std::uint64_t /*value*/) noexcept override {
        if (work_lost()) {
            endpoint_.queue().resume(*this);
        } else {
            ++endpoint_.counters.atomics;
            conclude({});
        }
    }

    std::uint64_t value_;
    RmaState::Faults known_;
};

} // namespace

Failure refused_by(const Peer &peer, weft_status_t status, const char *what) noexcept {
    const char *cause = "";
    switch (status) {
    case WEFT_OK:
        return {};
    case WEFT_ERR_ACCESS:
        cause = "the key is retired, is not that peer's, or does not allow the access";
        break;
    case WEFT_ERR_UNSUPPORTED:
        cause = "the region cannot be made persistent";
        break;
    case WEFT_ERR_SYSTEM:
        cause = "its storage failed to persist the range; its log says why";
        break;
    default:
        status = WEFT_ERR_PROTOCOL;
        cause = "it gave no known reason";
    }
    return Failure::of(status, "peer {} refused {}: {}", peer.name(), what, cause);
}

weft_status_t post_put(Peer &peer, Buffer &&buffer, Remote &&remote, const weft_op_t &op) {
    return post_access<Put>(peer, op, std::move(remote), std::move(buffer), op);
}

weft_status_t post_get(Peer &peer, Buffer &&buffer, Remote &&remote, const weft_op_t &op) {
    return post_access<Get>(peer, op, std::move(remote), std::move(buffer));
}

weft_status_t post_atomic(Peer &peer, const AtomicOperation &atomic, void *fetched, Remote &&remote,
                          const weft_op_t &op) {
    return post_access<Atomic>(peer, op, std::move(remote), atomic, fetched);
}

weft_status_t post_commit(Peer &peer, std::uint64_t value, Remote &&remote, const weft_op_t &op) {
    return post_access<Commit>(peer, op, std::move(remote), value);
}

} // namespace weft
