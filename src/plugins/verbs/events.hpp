// SPDX-License-Identifier: BSD-3-Clause
// A device's asynchronous events, copied to every port that uses it.
#pragma once

#include "plugins/verbs/device.hpp"

#include <vector>

namespace weft::verbs {

/// It has been acknowledged, so what it names may be destroyed by now, or be another port's.
struct Event {
    enum class Kind : std::uint8_t {
        port_down,
        port_up,
        port_changed, ///< Its LID, GIDs or partition keys.
        device_gone,  ///< Removal or a fatal error: release all objects. Comes once, and last.
        qp_error,     ///< The queue pair went to the error state.
        qp_drained,   ///< It will take no more from its shared receive queue ("last WQE reached").
        srq_error,
        srq_low,
        cq_error,
        other
    };

    Kind kind;
    ibv_event_type type; ///< Says which error: IBV_EVENT_QP_ACCESS_ERR, for one.
    std::uint8_t port;   ///< For the kinds `port_*`.
    std::uint32_t qp_number;
    const void *object; ///< The ibv_qp, ibv_srq or ibv_cq; only to compare.
    std::string text;   ///< "rxe0:1: port error"
};

/// One subscription, for one thread at a time. No thread stands behind it: whoever calls take()
/// first reads the device's events for everybody.
class Events {
public:
    explicit Events(std::shared_ptr<Device> device);
    Events(const Events &) = delete;
    Events &operator=(const Events &) = delete;
    ~Events();

    /// Readable, level-triggered, when take() is worth calling. It stays this object's.
    [[nodiscard]] int fd() const;

    /// Does not block, but makes system calls. If it throws, `device_gone` is still to come.
    std::vector<Event> take();

    struct State;

private:
    std::unique_ptr<State> state_;
};

} // namespace weft::verbs
