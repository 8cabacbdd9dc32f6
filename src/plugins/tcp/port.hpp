// SPDX-License-Identifier: BSD-3-Clause
// A worker's tcp port: it listens and dials, reads its hot links directly, and asks epoll about the
// rest as often as they are likely to have work.
#pragma once

#include "plugins/tcp/link.hpp"
#include "plugins/tcp/sockets.hpp"
#include "support/acceptor.hpp"

namespace weft::tcp {

struct Settings {
    Topology topology;
    bool carries_data; ///< If not, the port serves only listeners and has no address.
    PortRange ports;
    SocketOptions options;
};

class Port : public weft_port_t {
public:
    Port(const weft_host_t &host, Settings settings);

    unsigned poll(unsigned flags) noexcept {
        return links_ == 0 && flags == 0 && !armed_ ? 0 : poll_sockets(flags);
    }

    weft_status_t arm() noexcept;

    std::vector<Path> paths_to(Bytes peer);

    // What these return belongs to the caller.
    Link *connect(Bytes peer, unsigned number);
    Link *dial(const SocketAddress &remote, const Origin &origin);
    Link *adopt(weft_parked &parked);

    Listener *listen(const SocketAddress &at, void *owner);

    // For listeners.
    void accept_caller(Fd socket, void *owner);
    void discard(const Listener &listener) noexcept;

    // For links.
    [[nodiscard]] const weft_host_t &host() const { return host_; }
    [[nodiscard]] const Poller &poller() const { return poller_; }
    Sampler &sampler() { return sampler_; }
    BufferPool &buffers() { return buffers_; }
    ReadArea &read_area() { return *read_area_; }

    static constexpr std::uint64_t turns_per_poll = 2;
    /// The port's clock, which ticks as each poll starts and ends.
    [[nodiscard]] std::uint64_t turn() const { return turn_; }

    /// Whether `turn` was not long ago, and since the last sleep.
    [[nodiscard]] bool is_recent(std::uint64_t turn) const {
        return turn > armed_at_ && turn_ - turn < recent_turns;
    }

    void count_link(int change) { links_ += change; }
    void count_waiter(int change) { waiters_ += change; }
    void expect_events() { events_expected_until_ = turn_ + recent_turns; }
    void unsettle(Link &link) { unsettled_.include(link); }
    void heat(Link &link);

private:
    static constexpr std::uint64_t recent_turns = 8192;

    unsigned poll_sockets(unsigned flags) noexcept;
    unsigned read_hot();
    [[nodiscard]] bool epoll_is_due() const;
    unsigned settle();
    void cool(Link &link);

    void open_address(PortRange ports);
    void accept_worker(Fd socket);
    void announce(std::unique_ptr<Link> link);
    std::unique_ptr<Link> make_link(Fd socket, Link::State state, const SocketAddress &remote,
                                    const Path *path = nullptr);
    std::unique_ptr<Link> make_call(Fd socket, Link::State state, const SocketAddress &remote);

    int links_ = 0;
    int waiters_ = 0; ///< Links that wait for room in their sockets.
    bool armed_ = false;
    std::uint64_t turn_ = 1;
    std::uint64_t armed_at_ = 0;
    std::uint64_t last_epoll_ = 0;
    std::uint64_t events_expected_until_ = 0;
    List<Link, Hot> hot_;
    List<Link, Unsettled> unsettled_; ///< Those with output to write or to report.

    const weft_host_t &host_;
    Topology topology_;
    SocketOptions options_;
    Writer address_;
    Poller poller_;
    Sampler sampler_;
    Acceptor acceptor_;
    std::list<Listener> listeners_;
    std::list<Listener> discarded_; ///< The poller's current batch may still point at them.
    BufferPool buffers_{&host_};
    std::unique_ptr<ReadArea> read_area_ = std::make_unique_for_overwrite<ReadArea>();
    HostCharge read_area_charge_{host_, buffer_purpose, sizeof(ReadArea)};
};

} // namespace weft::tcp
