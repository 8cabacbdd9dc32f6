// SPDX-License-Identifier: BSD-3-Clause
// A connection while it belongs to a port, and while it is parked.
#pragma once

#include "plugins/rdmacm/departures.hpp"
#include "plugins/verbs/bell.hpp"

namespace weft::rdmacm {

class Port;

/// What the core knows as weft_parked_t, a name that another plugin has defined.
struct Parked {
    std::unique_ptr<Connection> connection;
    std::shared_ptr<Departures> departures;
};

class Link final : public weft_link_t, public Hook<>, public Hook<Port> {
public:
    Link(Port &port, std::unique_ptr<Connection> connection);
    ~Link();

    [[nodiscard]] const Connection &connection() const { return *connection_; }

    /// Tells the host what has happened.
    void service() noexcept;
    weft_status_t send(Bytes header, Pieces payload) noexcept;
    /// Gives its connection up. Null if that has ended.
    std::unique_ptr<Parked> park() noexcept;

private:
    enum class State : std::uint8_t { connecting, up, down };

    void listen_for_events();
    void stop_listening() noexcept;

    Port &port_;
    std::unique_ptr<Connection> connection_;
    std::string remote_;
    verbs::Bell events_;
    verbs::Bell completions_;
    State state_;
    bool refused_ = false; ///< A send was, so the host awaits `writable`.
};

} // namespace weft::rdmacm
