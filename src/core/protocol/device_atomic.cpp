// SPDX-License-Identifier: BSD-3-Clause
// Atomics that the target's device applies. What verbs lacks is a loop of 64-bit compare-and-swaps.
#include "core/protocol/access.hpp"

namespace weft {
namespace {

class DeviceAtomic final : public Access {
public:
    DeviceAtomic(Peer &peer, Remote &&remote, const AtomicOperation &atomic, void *fetched) noexcept
        : Access(peer, std::move(remote), true), atomic_(atomic), fetched_(fetched),
          skew_(remote_.address() % sizeof guess_) {
        outcome().length = atomic.width;
    }

private:
    /// Whether one operation of the device is all that it takes.
    [[nodiscard]] bool exists_in_verbs() const {
        return atomic_.width == sizeof guess_ && atomic_.type != WEFT_ATOMIC_FLOAT &&
               (atomic_.opcode == WEFT_ATOMIC_ADD || atomic_.opcode == WEFT_ATOMIC_COMPARE_SWAP);
    }

    /// Changes a copy of the target's word, and returns the old value of the atomic's part of it.
    std::uint64_t apply_to(std::uint64_t &word) const {
        return atomic_.apply(reinterpret_cast<std::byte *>(&word) + skew_);
    }

    [[nodiscard]] weft_work_t next_work(std::uint64_t key) const {
        weft_work_t work{.opcode = WEFT_WORK_COMPARE_SWAP,
                         .remote = remote_.address() - skew_,
                         .key = key,
                         .operand = guess_,
                         .compare = guess_};
        if (exists_in_verbs()) {
            work.opcode = atomic_.opcode == WEFT_ATOMIC_ADD ? WEFT_WORK_ADD : work.opcode;
            work.operand = atomic_.operand;
            work.compare = atomic_.compare;
        } else {
            apply_to(work.operand);
        }
        return work;
    }

    /// Whether the target has applied the fenced writes and the SEVER that it must follow. It has
    /// no frames to fall back on, and the flush that would tell may stand behind it.
    bool follows_frames() {
        OrderedStream &stream = endpoint_.stream();
        if (peer().may_bypass_stream()) {
            return true;
        }
        if (std::exchange(severing_, peer().rma.severing) != peer().rma.severing || behind_ == 0) {
            behind_ = stream.sent();
            stream.ask();
        }
        return stream.acknowledged(behind_);
    }

    Step advance() override {
        const DeviceKey &key = *remote_.devices->atomic();
        for (const auto &link : endpoint_.links()) {
            if (!endpoint_.device_work().takes(*link, WEFT_WORK_ADD) ||
                link->raw().peer_domain != key.domain ||
                remote_.context != endpoint_.pairing().peer_context) {
                continue;
            }
            if (!begun_ && !follows_frames()) {
                return Step::blocked;
            }
            if (!DeviceWork::post(*link, next_work(key.key), this)) {
                return Step::link_full;
            }
            if (!std::exchange(begun_, true)) {
                await_device();
                enter_doubt();
                leave_persisting_to_cpu();
                ++endpoint_.counters.atomics;
            }
            return Step::finished;
        }
        if (endpoint_.expects_links()) {
            return Step::blocked;
        }
        raise(
            WEFT_ERR_UNSUPPORTED,
            "the region's atomics are applied by one RDMA device of peer {}, and the endpoint has "
            "no rc or dc link to that device now",
            endpoint_.name());
    }

    void sent() override {}

    void on_work_ended(std::uint64_t old) noexcept override {
        if (work_lost()) {
            conclude(Failure::of(WEFT_ERR_UNCERTAIN,
                                 "the link to {} was lost, or its device refused the key, while it "
                                 "had the atomic; read the word to learn whether it took effect",
                                 endpoint_.name()));
        } else if (exists_in_verbs() || old == guess_) {
            if (fetched_ != nullptr) {
                atomic_.store(fetched_, apply_to(old));
            }
            conclude({});
        } else {
            guess_ = old;
            endpoint_.queue().resume(*this);
        }
    }

    AtomicOperation atomic_;
    void *fetched_;
    std::uint64_t guess_ = 0;
    std::uint64_t severing_ = 0;
    OrderedStream::Position behind_ = 0;
    std::size_t skew_; ///< Of the atomic's bytes within the aligned word.
};

} // namespace

weft_status_t post_device_atomic(Peer &peer, const AtomicOperation &atomic, void *fetched,
                                 Remote &&remote, const weft_op_t &op) {
    const std::uint64_t skew = remote.address() % sizeof atomic.operand;
    if (skew > remote.offset ||
        !within(remote.offset - skew, sizeof atomic.operand, remote.devices->length)) {
        raise(
            WEFT_ERR_UNSUPPORTED,
            "a device's atomics work on aligned 8-byte words, and the one around offset {} is not "
            "all inside the region",
            remote.offset);
    }
    return post_access<DeviceAtomic>(peer, op, std::move(remote), atomic, fetched);
}

} // namespace weft
