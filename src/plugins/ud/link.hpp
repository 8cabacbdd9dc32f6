// SPDX-License-Identifier: BSD-3-Clause
// One end of a reliable link: its handshake, its acknowledgements and probes, and its end.
#pragma once

#include "plugins/ud/assembler.hpp"
#include "plugins/ud/inbox.hpp"
#include "plugins/ud/outbox.hpp"
#include "support/list.hpp"

namespace weft::ud {

class Exchange;

struct Newsworthy; ///< It has something to tell the host.
struct Indebted;   ///< It has something to send, or to be destroyed.
struct Starved;    ///< It waits for room on its route.

/// What a link has to tell the host, in this order.
struct News {
    bool opened;
    Segments fragments;
    wire::Sequence end; ///< After the last fragment.
    bool writable;
    weft_status_t down; ///< ::WEFT_OK if it is not.
    const char *reason;
};

/// Every call needs the port's lock, but tell().
class Link : public weft_link_t,
             public Hook<Newsworthy>,
             public Hook<Indebted>,
             public Hook<Starved> {
public:
    enum class State : std::uint8_t {
        dialing,
        answering, ///< Until the dialer repeats this end's first number, which a stale one cannot.
        open,
        closing, ///< Retired; it lingers to deliver what has left.
        down,    ///< The host has yet to retire it.
        gone     ///< To be destroyed.
    };

    /// Dials, or answers a `connect`.
    Link(Exchange &exchange, wire::Name name, std::unique_ptr<Route> route,
         const wire::Header *connect);
    ~Link();

    [[nodiscard]] Exchange &exchange() const { return exchange_; }
    [[nodiscard]] wire::Name name() const { return name_; }
    [[nodiscard]] State state() const { return state_; }
    [[nodiscard]] bool is_known_to_host() const { return known_; }
    [[nodiscard]] bool needs(const void *part) const { return route_ && route_->needs(part); }

    // As in weft_plugin_t.
    weft_status_t send(Bytes header, Pieces payload) noexcept;
    void watch(std::uint64_t timeout_ns) noexcept;
    void query(weft_link_stats_t &stats) const noexcept;
    void retire() noexcept;

    void receive(const wire::Packet &packet, Lifetime lifetime) noexcept;
    void on_alarm() noexcept;
    /// Sends what it owes, as far as there is room.
    void flush() noexcept;
    /// `reason` is a constant.
    void fail(weft_status_t status, const char *reason) noexcept;

    News take_news() noexcept;
    /// Calls the host. Fails if that refuses the link, or memory is short.
    weft_status_t tell(const News &news) noexcept;
    void finish(const News &news, weft_status_t told) noexcept;

    std::uint32_t alarm = 0; ///< Its place in the Exchange's Alarms.

private:
    /// As in weft_link_stats_t.
    struct Counts {
        std::uint64_t work_requests;
        std::uint64_t doorbells;
        std::uint64_t send_completions;
        std::uint64_t receive_completions;
        std::uint64_t retransmissions;
    };

    void meet(const wire::Header &handshake);
    void open();
    void on_traffic(const wire::Packet &packet, Lifetime lifetime);
    void on_acknowledgement(const wire::Packet &packet);
    void on_data(const wire::Packet &packet, Lifetime lifetime);
    void on_end();
    void end(weft_status_t status, const char *reason);

    weft_status_t refuse(unsigned count);
    void offer_room();
    void start_timers();

    wire::Header make_header(wire::Type type);
    void transmit(std::span<Segment *const> segments, bool urgent);
    void transmit(const wire::Header &header, Bytes body = {});
    void post(std::span<const Bytes> packets);
    void send_ack();
    void send_question();
    void resend();

    void owe_ack();
    void ask(Time now);
    bool expire(Time now);
    [[nodiscard]] bool is_watched() const { return state_ == State::open && timeout_.count() != 0; }
    [[nodiscard]] Duration pause() const;
    [[nodiscard]] Time keepalive_at() const;
    [[nodiscard]] Time give_up_at() const;
    void set_alarm();

    // The narrow members stand together, as every endpoint pays for padding.
    weft_status_t status_ = WEFT_OK;
    wire::Sequence echo_ = 0;     ///< The peer's latest probe, while `owes_echo_`.
    wire::Sequence peer_end_ = 0; ///< After the peer's last packet, once `peer_closed_`.
    std::uint16_t mtu_;
    State state_;
    bool known_;
    bool opened_ = false;   ///< News.
    bool writable_ = false; ///< News.
    bool refused_ = false;  ///< The host awaits `writable`. Only the host's thread uses it.
    bool owes_ack_ = false;
    bool owes_echo_ = false;
    bool owes_question_ = false; ///< A connect, accept, probe or close, by the state.
    bool peer_closed_ = false;
    std::uint8_t wanted_ = 0;     ///< The packets of a frame that was refused.
    std::uint8_t tries_ = 0;      ///< Questions since the last progress, up to 255.
    std::uint8_t unanswered_ = 0; ///< Questions since the peer was last heard, up to 255.

    Exchange &exchange_;
    std::unique_ptr<Route> route_; ///< Null once it is down.
    const wire::Name name_;
    Outbox outbox_;
    Inbox inbox_;
    Assembler assembler_;

    Duration timeout_{}; ///< Zero if the link is not watched.
    Time heard_at_;
    Time asked_at_;
    Time waits_since_; ///< While it is open, its last progress; else the start of its state.
    Time ask_at_ = never;
    Time ack_at_ = never;

    const char *reason_ = "";
    Counts stats_{};
    const std::shared_ptr<const Label> label_;
};

} // namespace weft::ud
