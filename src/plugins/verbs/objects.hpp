// SPDX-License-Identifier: BSD-3-Clause
// Owning types for verbs objects, and the factory that makes them on a worker's NUMA node.
#pragma once

#include "plugins/verbs/device.hpp"
#include "plugins/verbs/settings.hpp"

#include <cstddef>
#include <utility>

namespace weft::verbs {

/// Registered memory of a plugin's own. It starts as zeros, and is aligned to a page.
struct Memory {
    std::byte *data;
    std::size_t size;
    std::uint32_t lkey;
    std::uint32_t rkey;
    ibv_mr *mr;
};

/// A device that is gone is closed when the last object that was counted has been disposed of.
void count_object(Device &device) noexcept;

/// Destroys `object` now, or in the background behind all that was handed over earlier. A queue
/// pair is in the reset or error state on return. A forked child's copies are left alone.
template <class Object>
void dispose(std::shared_ptr<Device> device, Object *object, bool background) noexcept;

/// Keeps its device open. Destroy users first: queue pair, then shared receive queue, completion
/// queue, channel and slab. With background destruction a dead queue pair's completions may still
/// turn up.
template <class Object> class Owned {
public:
    Owned() = default;
    Owned(std::shared_ptr<Device> device, Object *object, bool background)
        : object_(object), device_(std::move(device)), background_(background) {
        if (object_ != nullptr) {
            count_object(*device_);
        }
    }
    Owned(Owned &&other) noexcept { *this = std::move(other); }
    ~Owned() { reset(); }

    Owned &operator=(Owned &&other) noexcept {
        reset();
        object_ = std::exchange(other.object_, nullptr);
        device_ = std::move(other.device_);
        background_ = other.background_;
        return *this;
    }

    [[nodiscard]] Object *get() const { return object_; }
    Object *operator->() const { return object_; }
    explicit operator bool() const { return object_ != nullptr; }

    void reset() noexcept {
        if (object_ != nullptr) {
            dispose(std::move(device_), std::exchange(object_, nullptr), background_);
        }
    }

    /// Destroys it before returning whatever the setting, as `sever` needs of a queue pair.
    void reset_now() noexcept {
        background_ = false;
        reset();
    }

private:
    Object *object_ = nullptr;
    std::shared_ptr<Device> device_;
    bool background_ = false;
};

using Channel = Owned<ibv_comp_channel>;
using Cq = Owned<ibv_cq>;
using Srq = Owned<ibv_srq>;
using Qp = Owned<ibv_qp>;
using Ah = Owned<ibv_ah>;
using Slab = Owned<Memory>;

/// Cheap to copy. The worker's node is that of the thread which constructs it.
class Factory {
public:
    Factory(std::shared_ptr<Device> device, const Settings &settings);

    [[nodiscard]] Device &device() const { return *device_; }

    /// Its `fd` does not block, and a forked child does not keep it.
    [[nodiscard]] Channel channel() const;
    /// Holds at least `entries`; WEFT_ERR_LIMIT if the device has none so large.
    [[nodiscard]] Cq cq(unsigned entries, ibv_comp_channel *channel, void *user = nullptr) const;
    [[nodiscard]] Srq srq(unsigned entries, unsigned pieces = 1) const;
    /// Fills in the protection domain. `attributes.cap` becomes what was granted.
    [[nodiscard]] Qp qp(ibv_qp_init_attr_ex &attributes) const;
    [[nodiscard]] Ah ah(ibv_ah_attr attributes) const;
    /// Locally writable, and on iWARP remotely too if it is the `sink` of reads. `access` adds
    /// IBV_ACCESS_* flags. WEFT_ERR_LIMIT at the limit on locked memory.
    [[nodiscard]] Slab slab(std::size_t size, bool sink = false, unsigned access = 0) const;

    /// Owns what a vendor's call made.
    template <class Object> [[nodiscard]] Owned<Object> own(Object *object) const {
        return {device_, object, background_};
    }

    /// The worker's NUMA node, or -1 where it makes no difference.
    [[nodiscard]] int node() const { return node_; }

private:
    std::shared_ptr<Device> device_;
    bool background_;
    int node_;
};

/// Reads and acknowledges all of a channel's events, and returns how many. Each one disarmed its
/// completion queue.
unsigned drain_channel(ibv_comp_channel *channel) noexcept;

} // namespace weft::verbs
