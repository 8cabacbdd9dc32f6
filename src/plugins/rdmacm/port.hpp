// SPDX-License-Identifier: BSD-3-Clause
// A worker's rdmacm port: its listeners' events, and the links that have something to do.
#pragma once

#include "plugins/rdmacm/link.hpp"
#include "plugins/rdmacm/listener.hpp"
#include "plugins/verbs/events.hpp"

namespace weft::rdmacm {

/// Nothing here is urgent, so all of it waits for a thorough poll.
class Port final : public weft_port_t {
public:
    Port(const weft_host_t &host, Options options);

    [[nodiscard]] const weft_host_t &host() const { return host_; }
    [[nodiscard]] const Options &options() const { return *options_; }
    /// For listeners; it is opened for the first.
    verbs::CmChannel &channel();
    [[nodiscard]] const Poller &poller() const { return poller_; }
    [[nodiscard]] const std::shared_ptr<Departures> &departures() const { return departures_; }

    unsigned poll(unsigned flags) noexcept {
        return (flags & WEFT_POLL_THOROUGH) != 0 || !awake_.empty() ? attend() : 0;
    }
    [[nodiscard]] weft_status_t arm() const { return awake_.empty() ? WEFT_OK : WEFT_ERR_BUSY; }
    /// Has the next poll service the link.
    void wake(Link &link) noexcept { awake_.include(link); }

    void enrol(Link &link) noexcept {
        links_.push_back(link);
        wake(link);
    }
    void enrol(Listener::Post &post) noexcept { posts_.push_back(post); }
    /// From now on looks out for the removal of a device that librdmacm has opened, if any. That of
    /// a software device lasts until somebody has noticed, and has made librdmacm let go.
    void watch(ibv_context *context);

    Link *dial(const net::SocketAddress &remote, std::optional<net::SocketAddress> local);

private:
    struct Watch {
        Watch(Port &port, ibv_context &context);

        const ibv_device *handle;
        verbs::Events events;
        verbs::Bell bell;
    };

    unsigned attend() noexcept;
    void check_devices();
    void give_up(Listener::Post &post) noexcept;
    void take_requests() noexcept;
    void on_event(verbs::CmEvent &event);
    void admit(verbs::CmEvent &event, void *owner);

    const weft_host_t &host_;
    std::shared_ptr<const Options> options_;
    Poller poller_;
    std::shared_ptr<Departures> departures_ = std::make_shared<Departures>();
    std::optional<verbs::CmChannel> channel_;
    verbs::Bell sweeps_;
    verbs::Bell requests_;
    std::list<Watch> watches_;
    List<Listener::Post> posts_;
    List<Link, Port> links_; ///< Those that are not down.
    List<Link> awake_;
    bool has_device_events_ = false;
    bool has_requests_ = false;
    bool warned_ = false;
};

} // namespace weft::rdmacm
