// SPDX-License-Identifier: BSD-3-Clause
// A worker's dc port: an adapter for each device port, the table of links, and their timers.
#pragma once

#include "plugins/dc/address.hpp"
#include "plugins/dc/link.hpp"

namespace weft::dc {

class Port : public weft_port_t {
public:
    explicit Port(const weft_port_params_t &params);

    /// Whether this is a forked child, which has neither its descriptors nor its threads.
    [[nodiscard]] bool is_inherited() const { return poller_.fd() < 0; }

    /// Gives retired links a moment to deliver their last packets.
    void linger() noexcept;

    unsigned poll(unsigned flags) noexcept;
    weft_status_t arm() noexcept;

    Routes routes_to(Bytes peer) { return {network_, targets_, peer}; }
    Link *connect(Bytes peer, unsigned number);

    // For links.
    [[nodiscard]] const weft_host_t &host() const { return host_; }
    [[nodiscard]] const Settings &settings() const { return settings_; }
    [[nodiscard]] std::uint64_t key() const { return key_; }

    void make_due(Link &link) {
        due_.include(link);
        if (armed_) [[unlikely]] {
            wake_within({});
        }
    }
    void rest(Link &link);
    /// A link found no room, so there may be a line that waits behind stalled initiators.
    void hurry();
    void check_within(Clock::duration time);

    /// Has all packets that have arrived delivered; until then the port is_behind().
    void catch_up() { behind_ = true; }
    [[nodiscard]] bool is_behind() const { return behind_; }

private:
    struct Greeting {
        Header header;
        Hello hello;
        verbs::Path path; ///< The way back.
    };

    // port.cpp
    unsigned receive(Adapter &adapter);
    unsigned receive_all(Adapter &adapter);
    unsigned settle();
    unsigned attend();
    bool survives_events(Adapter &adapter);
    void wake_within(Clock::duration time);
    void on_short_alarm();
    void check_links();

    // port_setup.cpp
    void open_adapter(unsigned index);
    Link &add_link(Adapter &adapter, const verbs::Path &path, Destination to);
    void remove_link(const Link &link) noexcept;
    void take_greeting(Adapter &adapter, const Header &header, Bytes rest) noexcept;
    void answer(Adapter &adapter, const Greeting &greeting, verbs::Ah handle) noexcept;
    void ignore_caller(const Adapter &adapter, weft_status_t status, const char *reason) noexcept;

    const weft_host_t &host_;
    const Settings settings_;
    const std::uint64_t key_;
    bool armed_ = false;
    bool behind_ = false;
    bool closing_ = false;
    std::uint32_t generation_;
    verbs::Network network_;
    std::vector<TargetAddress> targets_; ///< As in the address.
    std::vector<std::byte> address_;

    Poller poller_;
    Alarm short_alarm_; ///< For links that rest or stand in line.
    Alarm check_alarm_;
    Clock::time_point short_alarm_at_ = Clock::time_point::max();
    Clock::time_point check_alarm_at_ = Clock::time_point::max();
    bool hurried_ = false;
    bool checked_ = false; ///< `check_alarm_` has rung in this poll.
    Clock::time_point stalls_sought_at_;

    std::vector<std::unique_ptr<Adapter>> adapters_; ///< Null where the device has gone.
    std::vector<std::unique_ptr<Link>> links_;       ///< By the index in their ids.
    std::vector<std::uint32_t> vacant_;
    List<Link, Due> due_;
    List<Link, Resting> resting_;
};

} // namespace weft::dc
