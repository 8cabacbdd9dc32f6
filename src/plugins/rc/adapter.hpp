// SPDX-License-Identifier: BSD-3-Clause
// One port of one device, as a worker uses it: it makes queues, and hears of trouble.
#pragma once

#include "plugins/rc/settings.hpp"
#include "plugins/verbs/bell.hpp"
#include "plugins/verbs/events.hpp"
#include "plugins/verbs/network.hpp"

namespace weft::rc {

class Port;

struct QueuePair {
    verbs::Qp handle;
    ibv_qp_ex *extended; ///< For the flush and the atomic write; null if it has neither.
    std::uint32_t inline_size;
};

class Adapter {
public:
    Adapter(Port &port, const verbs::LocalPort &local);

    [[nodiscard]] verbs::Device &device() const { return factory_.device(); }
    [[nodiscard]] const verbs::Factory &factory() const { return factory_; }
    [[nodiscard]] std::uint8_t number() const { return number_; }
    /// Its device was removed, or had a fatal error.
    [[nodiscard]] bool gone() const { return gone_; }

    /// The settings, within the device's limits.
    [[nodiscard]] std::uint32_t send_depth() const;
    [[nodiscard]] std::uint8_t reads() const;

    [[nodiscard]] verbs::Cq make_send_cq(std::uint32_t entries) const;
    [[nodiscard]] verbs::Cq make_receive_cq(std::uint32_t entries) const;
    QueuePair make_queue_pair(ibv_cq *sends, ibv_cq *receives, ibv_srq *shared);

private:
    verbs::Qp create(ibv_qp_init_attr_ex &attributes) const;
    void read_events();

    Port &port_;
    const Settings &settings_;
    verbs::Factory factory_;
    std::uint8_t number_;
    bool gone_ = false;
    std::uint32_t inline_size_;  ///< The most that the device has not refused.
    std::uint64_t extended_ops_; ///< Likewise.
    verbs::Channel channel_;
    verbs::Events events_;
    verbs::Bell channel_source_;
    verbs::Bell event_source_;
};

} // namespace weft::rc
