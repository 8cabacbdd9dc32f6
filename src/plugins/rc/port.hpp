// SPDX-License-Identifier: BSD-3-Clause
// A worker's rc port: its listeners, devices, banks and links.
#pragma once

#include "plugins/rc/link.hpp"

#include <list>

namespace weft::rc {

/// What its connections carry, in host order.
std::uint16_t partition_key_of(const verbs::LocalPort &port);

class Port : public weft_port_t {
public:
    Port(const weft_port_params_t &params, const Settings &settings);
    ~Port();

    /// Lets last frames arrive, for no longer than the settings say, and destroys the port.
    static void close(std::unique_ptr<Port> port) noexcept;

    unsigned poll(unsigned flags) noexcept {
        return banks_.empty() && flags == 0 && !armed_ ? 0 : poll_all(flags);
    }
    weft_status_t arm() noexcept;

    std::size_t describe_paths(Bytes peer, weft_path_t *paths, std::size_t max,
                               weft_reason_t *reason) noexcept;
    /// The port keeps owning it.
    Link &connect(Bytes peer, unsigned number);
    void retire(Link &link) noexcept;

    // For its parts.
    [[nodiscard]] const weft_host_t &host() const { return host_; }
    [[nodiscard]] const Settings &settings() const { return settings_; }
    [[nodiscard]] const verbs::Network &network() const { return network_; }
    [[nodiscard]] const Poller &poller() const { return poller_; }
    verbs::CmChannel &cm() { return cm_; }

    void unsettle(Link &link) { unsettled_.include(link); }
    /// Has every link attended to, no later than `time`.
    void wake_by(TimePoint time) noexcept;
    void on_device_event(const Adapter &adapter, const verbs::Event &event) noexcept;
    void log(weft_log_level_t level, const char *what, const char *why) const noexcept;

private:
    unsigned poll_all(unsigned flags) noexcept;
    void attend() noexcept;
    unsigned settle() noexcept;
    void destroy(Link &link) noexcept;
    void drop_unused() noexcept;
    void finish_lingering() noexcept;

    void open_address();
    std::uint16_t listen(const sockaddr &at, std::string &failure);
    void read_cm_events();
    void on_request(verbs::CmEvent &event);
    void reopen_devices();
    Adapter &adapter_for(unsigned index);
    Bank &bank_for(unsigned index);
    template <class Start> Link &add_link(verbs::Path path, Start start);

    bool armed_ = false;
    bool alarm_rang_ = false;
    bool has_unused_ = false;
    TimePoint alarm_time_ = TimePoint::max();
    List<Link, Unsettled> unsettled_;
    List<Link, Owned> links_;

    const weft_host_t &host_;
    Settings settings_;
    std::uint64_t id_;
    verbs::Network network_;
    Writer address_;
    Poller poller_;
    Alarm alarm_;
    verbs::CmChannel cm_;
    verbs::Bell cm_source_;
    std::vector<verbs::CmId> listeners_;
    std::list<Adapter> adapters_;
    std::list<Bank> banks_;
};

} // namespace weft::rc
