// SPDX-License-Identifier: BSD-3-Clause
// A worker's shm port: it polls the busy links, and leaves the rest to the doorbell.
#pragma once

#include "plugins/shm/link.hpp"
#include "support/acceptor.hpp"

#include <deque>

namespace weft::shm {

inline constexpr const char *device_name = "memory";

struct Settings {
    Geometry geometry;
    bool cma;
    std::size_t cma_threshold;
    Bypass bypass;
    std::chrono::milliseconds shrink_after; ///< Zero for never.
};

class Port : public weft_port_t {
public:
    Port(const weft_host_t &host, const Settings &settings);
    Port(const Port &) = delete;
    Port &operator=(const Port &) = delete;
    ~Port();

    [[gnu::always_inline]] unsigned poll(unsigned flags) noexcept {
        if (flags != 0 || !doorbell_.silent() || visits_left_ <= 0) [[unlikely]] {
            return poll_fully(flags);
        }
        return poll_rings();
    }

    weft_status_t arm() noexcept;

    /// The link belongs to the caller.
    Link *connect(Bytes peer);

    // For links.
    [[nodiscard]] const weft_host_t &host() const { return host_; }
    [[nodiscard]] const Settings &settings() const { return settings_; }
    [[nodiscard]] const Poller &poller() const { return poller_; }
    [[nodiscard]] const HostIdentity &identity() const { return address_.host; }
    [[nodiscard]] int doorbell_file() const { return doorbell_file_.get(); }
    [[nodiscard]] bool has_membarrier() const { return has_membarrier_; }
    unsigned assign_button(Link &link);
    void activate(Link &link);
    void note_swollen(Link &link) {
        if (!swollen_.contains(link) && settings_.shrink_after.count() != 0) {
            watch_swollen(link);
        }
    }
    void retry_later(Link &link);
    void discard(Link &link);
    void report_denied_read(int code) noexcept;

private:
    /// A ring naps when it stays empty while the port looks at this many.
    static constexpr int visits_per_sweep = 1 << 16;

    [[gnu::always_inline]] unsigned poll_rings() {
        unsigned done = 0;
        for (Link &link : polled_) {
            --visits_left_;
            done += link.poll();
        }
        return done;
    }

    unsigned poll_fully(unsigned flags) noexcept;
    bool answer_doorbell();
    void sweep();
    void nap(List<Link, Polled> &links);
    void fence_producers();
    void accept(Fd socket);
    void set_alarm(std::chrono::milliseconds delay);
    void tend_unfinished();
    void watch_swollen(Link &link);
    void shrink_swollen();

    Fd doorbell_file_;
    Doorbell doorbell_;
    List<Link, Polled> polled_;
    int visits_left_ = visits_per_sweep;

    const weft_host_t &host_;
    Settings settings_;
    Address address_;
    Poller poller_;
    Acceptor acceptor_;
    Alarm alarm_; ///< Set while there are unfinished links.
    /// Those that are held up, that await a dialer's greeting, or that were discarded; oldest
    /// first.
    List<Link, Unfinished> unfinished_;
    Alarm shrink_alarm_; ///< Set while there are swollen links.
    List<Link, Swollen> swollen_;
    std::deque<List<Link, OnButton>> buttons_;
    unsigned next_button_ = 0;
    bool has_membarrier_;
    bool alarm_is_set_ = false;
    bool reported_denied_read_ = false;
};

} // namespace weft::shm
