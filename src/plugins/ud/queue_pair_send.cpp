// SPDX-License-Identifier: BSD-3-Clause
// Sends on the queue pair, and keeps each address handle for as long as a send needs it.
#include "plugins/ud/queue_pair.hpp"

namespace weft::ud {
namespace {

QueuePair::Destination destination_of(const ibv_ah_attr &to) {
    const auto pack = [](std::initializer_list<std::uint8_t> fields) {
        std::uint64_t all = 0;
        for (const std::uint8_t field : fields) {
            all = all << 8 | field;
        }
        return all;
    };
    return {to.grh.dgid.global.subnet_prefix, to.grh.dgid.global.interface_id,
            std::uint64_t{to.grh.flow_label} << 16 | to.dlid,
            pack({to.grh.sgid_index, to.grh.hop_limit, to.grh.traffic_class, to.sl,
                  to.src_path_bits, to.static_rate, to.is_global})};
}

} // namespace

class QueuePair::Way final : public Route {
public:
    Way(QueuePair &pair, const ibv_ah_attr &to, std::uint32_t number)
        : number_(number), pair_(pair), handle_(pair.acquire(to)) {}
    Way(const Way &) = delete;
    Way &operator=(const Way &) = delete;
    ~Way() override { pair_.release(handle_); }

    [[nodiscard]] unsigned room() const override { return handle_->second.ah ? pair_.room() : 0; }

    [[nodiscard]] bool needs(const void *part) const override {
        return part == &pair_ || part == &handle_->second;
    }

    unsigned post(std::span<const Bytes> packets) noexcept override {
        return pair_.post(handle_->second, number_, packets);
    }

    [[nodiscard]] std::shared_ptr<const Label> label() const override {
        return handle_->second.label;
    }

    void set_label(Label wanted) {
        std::shared_ptr<const Label> &held = handle_->second.label;
        if (!held || *held != wanted) {
            held = std::make_shared<Label>(std::move(wanted));
        }
    }

private:
    std::uint32_t number_;
    QueuePair &pair_;
    Handles::iterator handle_;
};

std::unique_ptr<Route> QueuePair::route(const verbs::Path &path, std::uint32_t remote) {
    grow();
    auto way = std::make_unique<Way>(*this, path.ah, remote);
    way->mtu =
        static_cast<std::uint32_t>(std::clamp(verbs::bytes_of_mtu(path.mtu), wire::min_mtu, mtu_));
    way->set_label({path.device, path.remote, path.bandwidth, number()});
    return way;
}

void QueuePair::reply(const wire::Header &reset) noexcept {
    auto *routing = reinterpret_cast<ibv_grh *>(slot(reading_->wr_id) + routing_offset);
    ibv_ah_attr attributes{};
    if (room() == 0 || errands_.is_full() ||
        ibv_init_ah_from_wc(factory_.device().context(), port_number_, reading_, routing,
                            &attributes) != 0) {
        return;
    }
    with_reason(nullptr, [&] {
        if (sizeof reset > depths_.inline_size) {
            grow();
        }
        const auto handle = acquire(attributes);
        if (handle->second.ah) {
            const Bytes packet = bytes_at(&reset, sizeof reset);
            post(handle->second, reading_->src_qp, {&packet, 1});
        } else {
            Errand &errand = *std::ranges::find(errands_, handle, &Errand::handle);
            errand.reset = reset;
            errand.remote = reading_->src_qp;
        }
        release(handle);
    });
}

QueuePair::Handles::iterator QueuePair::acquire(const ibv_ah_attr &attributes) {
    const Destination destination = destination_of(attributes);
    auto found = handles_.find(destination);
    if (found == handles_.end() && network_.ports()[port_].info.fabric != verbs::Fabric::roce) {
        found = handles_.emplace(destination, Handle{factory_.ah(attributes)}).first;
    } else if (found == handles_.end()) {
        Errand &errand = errands_.add(attributes);
        errand.handle = handles_.end(); // In case the next line throws.
        errand.handle = found = handles_.emplace(destination, Handle{.users = 1}).first;
    }
    ++found->second.users;
    return found;
}

void QueuePair::on_bell() noexcept {
    errands_.advance([this](Errand &errand) {
        if (errand.handle != handles_.end() &&
            (errand.done() || (!errand.started() && errand.handle->second.users == 1))) {
            finish(errand);
        }
        return errand.handle != handles_.end();
    });
    exchange_.on_room();
}

void QueuePair::finish(Errand &errand) noexcept {
    Handle &handle = errand.handle->second;
    handle.ah = errand.take();
    if (!handle.ah && handle.users > 1) {
        notes_.add(WEFT_LOG_INFO, name_, errand.reason());
        exchange_.fail_all(&handle, "the next hop to the peer does not answer; check that its host "
                                    "is up, and the network between");
    } else if (handle.ah && errand.reset && room() != 0) {
        const Bytes packet = bytes_at(&*errand.reset, sizeof *errand.reset);
        post(handle, errand.remote, {&packet, 1});
    }
    release(std::exchange(errand.handle, handles_.end()));
}

/// A parked handle is never used again, as the peer's hardware address may have changed by then.
void QueuePair::release(Handles::iterator handle) noexcept {
    if (--handle->second.users != 0) {
        return;
    }
    if (handle->second.last_use > completed_) {
        parked_.insert(handles_.extract(handle));
    } else {
        handles_.erase(handle);
    }
}

unsigned QueuePair::post(Handle &handle, std::uint32_t remote,
                         std::span<const Bytes> packets) noexcept {
    std::array<ibv_sge, wire::max_fragments> pieces;
    std::array<ibv_send_wr, wire::max_fragments> requests;
    unsigned signalled = 0;
    for (std::size_t i = 0; i < packets.size(); ++i) {
        const auto size = static_cast<std::uint32_t>(packets[i].size());
        const std::byte *data = packets[i].data();
        std::uint32_t key = 0;
        ibv_send_wr &request = requests[i] = {};
        if (size <= depths_.inline_size) {
            request.send_flags = IBV_SEND_INLINE;
        } else {
            // The copy frees the link's own at its ack, and keeps pinned memory constant.
            data = static_cast<std::byte *>(
                std::memcpy(slot(depths_.receive + next_send_slot_), data, size));
            key = rest_.slab->lkey;
            next_send_slot_ = next_send_slot_ + 1 == depths_.send ? 0 : next_send_slot_ + 1;
        }
        request.wr_id = ++posted_;
        if (posted_ % signal_interval == 0) {
            request.send_flags |= IBV_SEND_SIGNALED;
            ++signalled;
        }
        pieces[i] = {reinterpret_cast<std::uintptr_t>(data), size, key};
        request.next = i + 1 < packets.size() ? &requests[i + 1] : nullptr;
        request.sg_list = &pieces[i];
        request.num_sge = 1;
        request.opcode = IBV_WR_SEND;
        request.wr.ud = {handle.ah.get(), remote, wire::queue_key};
    }
    handle.last_use = posted_;
    if (ibv_send_wr *bad = nullptr; ibv_post_send(qp_.get(), requests.data(), &bad) != 0) {
        note_error("posting a send failed");
    }
    return signalled;
}

void QueuePair::on_sent(std::uint64_t count) noexcept {
    completed_ = count;
    std::erase_if(parked_, [count](const auto &each) { return each.second.last_use <= count; });
    exchange_.on_room();
}

} // namespace weft::ud
