// SPDX-License-Identifier: BSD-3-Clause
// A worker's ports and endpoints, and the handshake that decides which endpoint a link belongs to.
#pragma once

#include "core/endpoint/address.hpp"
#include "core/endpoint/endpoint.hpp"
#include "core/endpoint/listener.hpp"

#include <map>
#include <unordered_map>

namespace weft {

/// A worker's ports that connect by socket address, in the order in which they get their turn.
struct CallingPorts {
    std::vector<Port *> listening;
    std::vector<Port *> dialling;
};

/// The handshake is HELLO, WELCOME, READY. The dialer is bound by WELCOME and the acceptor by
/// READY, and neither sends data before, so a handshake that breaks off leaves no trace.
///
/// Endpoints between two workers pair up by slot: each side numbers its own from zero, and reuses a
/// number once its endpoint is closing. When both dial at once, both links join the same pair.
/// A further link names the endpoint that it joins, and shows that endpoint's token.
class Switchboard {
public:
    Switchboard(Engine &engine, std::uint64_t context_id);

    [[nodiscard]] Engine &engine() const { return engine_; }
    [[nodiscard]] std::uint64_t id() const { return id_; }
    [[nodiscard]] std::uint64_t context_id() const { return context_id_; }
    [[nodiscard]] const std::string &name() const { return name_; }
    [[nodiscard]] Bytes address() const { return address_.bytes(); }
    /// Best first.
    [[nodiscard]] const std::vector<std::unique_ptr<Port>> &ports() const { return ports_; }
    /// Those of the ports.
    [[nodiscard]] std::vector<const weft_plugin_t *> plugins() const;
    /// "transport: reason", for each that this worker does not use.
    [[nodiscard]] const std::vector<std::string> &unopened() const { return unopened_; }
    [[nodiscard]] const List<Endpoint, LiveTag> &endpoints() const { return live_; }
    /// The totals of the endpoints that have ended.
    [[nodiscard]] const weft_counters_t &past_counters() const { return past_; }
    CreditPool &tag_bytes() { return tag_bytes_; }
    CreditPool &tag_messages() { return tag_messages_; }

    /// Throws if the worker has WEFT_MAX_ENDPOINTS that have not ended.
    void check_room_for_endpoint() const;
    /// The application's next endpoint to that worker.
    Endpoint &connect(Address address, const weft_endpoint_params_t &params);

    /// A new endpoint to a listener.
    Endpoint &call(const HostAndPort &remote, const SocketAddress &local,
                   const weft_endpoint_params_t &params);
    Endpoint &accept(Caller &caller, const weft_endpoint_params_t &params);

    // What plugins report. `frame` is here only for links that are not established.
    weft_status_t on_incoming(Port &port, weft_link_t &raw) noexcept;
    void on_up(Link &link) noexcept;
    void on_handshake(Link &link, Bytes header, Bytes payload) noexcept;
    void on_down(Link &link, const Failure &why) noexcept;

    // What endpoints and dialers need.
    std::unique_ptr<Link> make_link(Port &port, bool dialed);
    /// Destroys a link as soon as its plugin allows.
    void bury(std::unique_ptr<Link> link) noexcept;
    void unpair(Endpoint &endpoint) noexcept;
    void on_ended(Endpoint &endpoint) noexcept;
    void warn_of_stall(const Endpoint &endpoint) noexcept;
    virtual void on_established(Endpoint &endpoint) = 0;

    // What listeners need.
    /// Opens those that are not open yet. Throws if there is none.
    virtual const CallingPorts &calling_ports() = 0;
    /// The port of a plugin that can listen. If it may carry no data here, it is opened now.
    virtual Port &setup_port(const weft_plugin_t &plugin) = 0;
    List<Listener> &listeners() { return listeners_; }
    /// Tells the dialer of a link that belongs to no endpoint why not, and drops the link.
    void refuse(Link &link, const Failure &why) noexcept;
    void turn_away_strangers(const Listener *listener, const Failure &why) noexcept;

protected:
    ~Switchboard();

    virtual Endpoint &make_endpoint(const Pairing &pairing, std::string name) = 0;

    /// Closes every listener and endpoint by force, and then the ports.
    void close_all() noexcept;

    std::vector<std::unique_ptr<Port>> ports_;
    std::vector<std::string> unopened_;
    Writer address_;
    /// Until then a handshake's next step is likely, so ports are polled thoroughly.
    TimePoint alert_until_{};

private:
    using Slot = std::pair<std::uint64_t, std::uint64_t>; ///< The peer's worker, and the number.

    Endpoint &next_endpoint_to(const Address &address);
    Endpoint &open_endpoint(Slot slot, std::string name);
    void on_hello(Link &link, Bytes header, Bytes payload);
    Endpoint &endpoint_for(const Greeting &hello);
    Endpoint &endpoint_in_slot(const Greeting &hello);
    void forget_stranger(const Link &link) noexcept;
    void on_answer(Link &link, Bytes header, Bytes payload);
    void stay_alert();
    void expire_strangers() noexcept;
    void clear_graveyard() noexcept;

    Engine &engine_;
    const std::uint64_t id_;
    const std::uint64_t context_id_;
    const std::string name_;
    CreditPool tag_bytes_;
    CreditPool tag_messages_;
    List<Endpoint, LiveTag> live_;
    std::map<Slot, Endpoint *> paired_;
    std::unordered_map<std::uint64_t, Endpoint *> by_connection_; ///< Those that have not ended.
    /// By peer: those that ended before the application created them, while their messages wait.
    std::multimap<std::uint64_t, Endpoint *> bygone_;
    List<Listener> listeners_;
    List<Link> strangers_; ///< Owned: accepted links that have not said HELLO, oldest first.
    std::size_t stranger_count_ = 0;
    const std::size_t max_strangers_;
    List<Link> graveyard_; ///< Owned.
    Timer stranger_timer_;
    Task burial_;
    weft_counters_t past_{};
    std::uint64_t connections_ = 0;
    std::uint32_t link_serials_ = 0;
    TimePoint next_stall_warning_{};
};

} // namespace weft
