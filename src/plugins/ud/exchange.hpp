// SPDX-License-Identifier: BSD-3-Clause
// The protocol of one port: its links by name, their timers, and their news for the host.
//
// It knows no verbs and no threads. Its owner serializes the calls, and ends each run of them with
// flush().
#pragma once

#include "plugins/ud/alarms.hpp"
#include "plugins/ud/link.hpp"

#include <unordered_map>

namespace weft::ud {

struct Tuning {
    unsigned window;         ///< The packets that a link holds for a host that is away.
    Duration answer_timeout; ///< For a handshake.
    Duration linger;         ///< For a retired link.
};

class Exchange {
public:
    Exchange(const weft_host_t &host, const Tuning &tuning, ReadClock clock, std::uint64_t seed)
        : host_(host), tuning_(tuning), clock_(clock), now_(clock()), random_(seed),
          links_(0, Scatter{draw() | 1}) {}

    /// The link stays this object's until some time after Link::retire().
    Link &connect(std::unique_ptr<Route> route);

    /// `bytes` is untrusted, and aligned to 8. With Lifetime::delivery it must stay as it is until
    /// the next deliver() returns, and no link may be retired meanwhile.
    void receive(Bytes bytes, Origin &origin, Lifetime lifetime) noexcept;

    /// Routes that were short of room may have some.
    void on_room() noexcept;

    /// Takes down every link whose route needs `part`. `reason` is a constant.
    void fail_all(const void *part, const char *reason) noexcept;

    /// Refuses links from now on, and retires those that the host has not seen.
    void close() noexcept;

    /// Calls that start a timer or take in packets go by the last reading.
    Time read_clock() { return now_ = clock_(); }
    [[nodiscard]] Time next_alarm() const { return alarms_.next(); }
    void ring_alarms() noexcept;

    void flush() noexcept {
        if (!indebted_.empty()) {
            flush_links();
        }
    }

    [[nodiscard]] bool empty() const { return links_.empty(); }
    [[nodiscard]] bool has_news() const { return !newsworthy_.empty(); }

    /// Tells the host the news that there is now, at most a window for each link, and returns from
    /// how many links. The host runs without `lock`, so that it may send, or take long.
    template <class Lock> unsigned deliver(Lock &lock) noexcept {
        unsigned count = 0;
        for (const Link *last = newsworthy_.last(); last != nullptr; ++count) {
            Link &link = *newsworthy_.pop_front();
            last = &link == last ? nullptr : last;
            const bool was_known = link.is_known_to_host();
            const News news = link.take_news();
            strangers_ -= was_known ? 0 : 1;
            lock.unlock();
            const weft_status_t told = link.tell(news);
            lock.lock();
            held_ += !was_known && told != WEFT_ERR_REJECTED ? 1 : 0;
            link.finish(news, told);
        }
        return count;
    }

    void retire(Link &link) noexcept {
        --held_;
        link.retire();
    }

    /// Whether the host has a link. Only its own calls change that, so it may ask without the lock.
    [[nodiscard]] bool is_in_use() const { return held_ != 0; }

    // For links.
    [[nodiscard]] const weft_host_t &host() const { return host_; }
    [[nodiscard]] const Tuning &tuning() const { return tuning_; }
    [[nodiscard]] Time now() const { return now_; }
    SegmentPool &pool() { return pool_; }
    Assembler::Spare &spare_frame() { return spare_frame_; }
    std::uint64_t draw() noexcept;
    void report(Link &link) { newsworthy_.include(link); }
    void attend(Link &link) { indebted_.include(link); }
    void starve(Link &link) { starved_.include(link); }
    void add_alarm(Link &link) { alarms_.add(link); }
    void remove_alarm(Link &link) { alarms_.remove(link); }

    void wake_by(Link &link, Time time) {
        if (time < alarms_.time_of(link)) {
            alarms_.set(link, time);
        }
    }

private:
    /// Peers choose names, so they must not be able to choose buckets.
    struct Scatter {
        std::size_t operator()(wire::Name name) const noexcept { return name * factor >> 32; }
        std::uint64_t factor;
    };

    void answer(const wire::Packet &packet, Origin &origin) noexcept;
    void disown(const wire::Header &header, Origin &origin) noexcept;
    Link &add(wire::Name name, std::unique_ptr<Route> route, const wire::Header *connect);
    void flush_links() noexcept;

    const weft_host_t &host_;
    const Tuning tuning_;
    const ReadClock clock_;
    Time now_;
    std::uint64_t random_;
    std::size_t held_ = 0;
    std::size_t strangers_ = 0; ///< Links that the host has not seen.
    bool closed_ = false;
    Time resets_since_;
    unsigned resets_ = 0;
    wire::Name last_reset_ = 0;
    SegmentPool pool_;
    Assembler::Spare spare_frame_;
    Alarms<Link> alarms_;
    List<Link, Newsworthy> newsworthy_;
    List<Link, Indebted> indebted_;
    List<Link, Starved> starved_;
    std::unordered_map<wire::Name, Link, Scatter> links_;
};

} // namespace weft::ud
