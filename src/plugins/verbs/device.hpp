// SPDX-License-Identifier: BSD-3-Clause
// An open RDMA device: one context and one protection domain for the whole process.
//
// Everything in this folder reports failure by throwing Error, with the device and the remedy.
#pragma once

#include "support/error.hpp"

#include <weft/plugin.h>

#include <infiniband/verbs.h>
#include <memory>
#include <string>
#include <string_view>

namespace weft::verbs {

/// What both the device and the headers that this was built with can do.
struct Capabilities {
    bool iwarp;            ///< Connects only through rdma_cm; has no datagrams or immediate data.
    bool shared_receive;   ///< Shared receive queues.
    bool atomics;          ///< Fetch-and-add, and compare-and-swap.
    bool atomic_write;     ///< ibv_wr_atomic_write; only with WEFT_HAVE_IBV_ATOMIC_WRITE.
    bool flush_visible;    ///< ibv_wr_flush with IBV_FLUSH_GLOBAL; only with WEFT_HAVE_IBV_FLUSH.
    bool flush_persistent; ///< The same with IBV_FLUSH_PERSISTENT.
    bool on_demand;        ///< On-demand paging, for sends, reads and writes over RC.
    bool true_reads;       ///< A read that completes with success has all its bytes.
};

/// Safe to use from any thread, and after the device was removed, when its verbs merely fail.
class Device : public weft_domain_t {
public:
    /// The one object for the device that has this name now: "rxe0" or "rxe0:1". A device that was
    /// deleted and added again is another object, with another domain id.
    static std::shared_ptr<Device> open(std::string_view name);

    /// The same for the device behind somebody else's context, such as rdma_cm_id::verbs.
    static std::shared_ptr<Device> of(ibv_context *foreign);

    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;

    [[nodiscard]] const std::string &name() const { return name_; }
    [[nodiscard]] ibv_context *context() const { return context_; }
    [[nodiscard]] ibv_pd *pd() const { return pd_; }
    [[nodiscard]] const ibv_device_attr &limits() const { return limits_; }
    [[nodiscard]] const Capabilities &can() const { return can_; }

    /// It was removed or had a fatal error, as far as anybody has noticed; see Events.
    [[nodiscard]] bool gone() const;

    /// This is a forked child's copy, whose verbs objects must be left alone.
    [[nodiscard]] bool inherited() const;

    /// Throws "what on rxe0: the system's words", with the remedy for the limit on locked memory.
    /// `code` may have either sign.
    [[noreturn]] void fail(const std::string &what, int code = errno) const;

protected:
    Device() : weft_domain_t{} {}
    ~Device() = default;

    std::string name_;
    ibv_context *context_ = nullptr;
    ibv_pd *pd_ = nullptr;
    ibv_device_attr limits_{};
    Capabilities can_{};
};

/// Serves as weft_plugin_t::open_domain.
weft_status_t open_domain(const char *device, const weft_setting_value_t *settings,
                          weft_domain_t **domain, weft_reason_t *reason);

/// What Device::reg makes.
struct Registration : weft_registration_t {
    std::uint32_t lkey;
};

inline std::uint32_t lkey_of(const weft_registration_t &registration) {
    return static_cast<const Registration &>(registration).lkey;
}

/// A weft_registration_t::key is the rkey, with these bits for what the target's device and
/// registration accept. The initiator's own Capabilities must allow the operation too.
enum KeyFlag : std::uint64_t {
    key_atomic_write = 1ULL << 32,
    key_flush_visible = 1ULL << 33,
    key_flush_persistent = 1ULL << 34,
};

constexpr std::uint32_t rkey_of(std::uint64_t key) {
    return static_cast<std::uint32_t>(key);
}

constexpr bool key_allows(std::uint64_t key, KeyFlag flag) {
    return (key & flag) != 0;
}

/// For ibv_qp_attr::qp_access_flags: every kind of remote access that the device has.
unsigned remote_access_flags(const Device &device);

} // namespace weft::verbs
