// SPDX-License-Identifier: BSD-3-Clause
// The core's view of a plugin's port and of its links.
#pragma once

#include "core/base/byte_queue.hpp"
#include "core/base/engine.hpp"
#include "core/endpoint/greeting.hpp"
#include "core/endpoint/wire.hpp"

#include <weft/plugin.h>

#include <memory>

namespace weft {

class Endpoint;
class Switchboard;
struct Rail;
struct WorkLog;

/// One plugin, opened for one worker.
struct Port : weft_host_t {
    const weft_plugin_t *plugin = nullptr;
    weft_port_t *raw = nullptr;
    Switchboard *board = nullptr;
    bool setup_only = false; ///< Opened for listeners' sake; it carries no data.
};

/// The part of a link's traffic that the application can ask about.
struct LinkCounters {
    std::uint64_t frames_sent = 0;
    std::uint64_t bytes_sent = 0;
    std::uint64_t frames_received = 0;
    std::uint64_t bytes_received = 0;
    std::uint64_t direct_bytes = 0;
    std::uint64_t retries = 0;
};

/// Owns the plugin's link, so it must not be destroyed inside one of the plugin's calls.
class Link : public Hook<> {
public:
    enum class State : std::uint8_t {
        connecting, ///< Dialled; the transport is not up yet.
        greeting,   ///< The dialer awaits WELCOME, or the acceptor HELLO.
        calling,    ///< It has greeted a listener, and is about to be handed to the application.
        confirming, ///< The acceptor awaits READY.
        up,
        retiring, ///< This side has sent RETIRE, and only listens.
        down,
    };

    Link(Port &port, bool dialed, std::uint32_t serial);
    ~Link();

    static Link &of(const weft_link_t *raw) { return *static_cast<Link *>(raw->owner); }

    void take(weft_link_t &raw) {
        raw_ = &raw;
        raw.owner = this;
    }

    /// Gives the plugin's link up to be parked. Returns null if it is gone.
    weft_parked_t *park() { return plugin().park(std::exchange(raw_, nullptr)); }

    [[nodiscard]] const weft_link_t &raw() const { return *raw_; }
    [[nodiscard]] Port &port() const { return port_; }
    [[nodiscard]] const weft_plugin_t &plugin() const { return *port_.plugin; }
    [[nodiscard]] bool dialed() const { return dialed_; }
    /// Tells this link from every other of the worker.
    [[nodiscard]] std::uint32_t serial() const { return serial_; }
    [[nodiscard]] bool established() const {
        return state == State::up || state == State::retiring;
    }
    [[nodiscard]] bool reads() const { return (raw_->flags & WEFT_LINK_READS) != 0; }
    void note_sated() { raw_->flags |= WEFT_LINK_SATED; }
    [[nodiscard]] bool local() const { return (raw_->flags & WEFT_LINK_LOCAL) != 0; }
    /// Whether this side forbids data on it; `carries_data` has both sides' word.
    [[nodiscard]] bool setup_only() const {
        return port_.setup_only || (raw_->flags & WEFT_LINK_SETUP_ONLY) != 0;
    }
    /// Whether it was made through a listener, which may be the only port that is open.
    [[nodiscard]] bool through_listener() const { return raw_->remote_address != nullptr; }
    [[nodiscard]] std::size_t max_payload() const {
        return std::min(raw_->max_payload, wire::max_payload);
    }
    /// "tcp on eth0 to 192.0.2.7:4000".
    [[nodiscard]] std::string describe() const;

    /// As the plugin's `send`. `length` is the payload's. No control frame may be waiting.
    [[gnu::always_inline]] weft_status_t send(Bytes header, std::span<const iovec> payload,
                                              std::size_t length) {
        const weft_status_t status =
            send_(raw_, header.data(), header.size(), payload.data(), payload.size());
        if (status != WEFT_OK) [[unlikely]] {
            if (status != WEFT_IN_PROGRESS) {
                ++counters.retries;
                return WEFT_ERR_BUSY;
            }
            ++deferred_;
        }
        ++counters.frames_sent;
        counters.bytes_sent += header.size() + length;
        return status;
    }

    /// Returns false if the link is full.
    bool try_send(Bytes header, Bytes payload = {});

    /// Sends a frame about the link itself: now, or when there is room.
    template <class Header> void send_control(const Header &header, Bytes payload = {}) {
        queue_control(bytes_at(&header, sizeof header), payload);
    }
    /// Returns whether no control frame is waiting any more.
    bool flush_control();
    [[nodiscard]] bool control_waiting() const { return !control_.empty(); }

    /// A ticket for the frames sent so far, and whether those of a ticket have left the process.
    [[nodiscard]] std::uint64_t ticket() const { return deferred_; }
    [[nodiscard]] bool has_left(std::uint64_t ticket) const { return departed_ >= ticket; }
    [[nodiscard]] bool all_left() const { return has_left(ticket()) && !control_waiting(); }
    void note_sent(std::size_t count) { departed_ += count; }
    /// Has the plugin send off the frames that have not left.
    void push() {
        if (established() && !has_left(ticket()) && plugin().push != nullptr) {
            plugin().push(raw_);
        }
    }

    bool read(std::uint64_t address, std::span<const iovec> to, std::size_t length);
    /// From now on the peer cannot read this process's memory through the link.
    void revoke();
    [[nodiscard]] bool offers(weft_work_opcode_t opcode) const {
        return (raw_->opcodes >> opcode & 1) != 0;
    }
    /// Whether a device behind it reaches the peer's memory. One that can write can also read.
    [[nodiscard]] bool has_device() const { return offers(WEFT_WORK_READ); }
    /// Returns false if the link is full.
    bool post(const weft_work_t &request);
    [[nodiscard]] bool has_work() const;
    void drain() { plugin().drain(raw_); }
    void sever();
    [[nodiscard]] weft_link_stats_t stats() const;

    /// Has the plugin report a silent loss within `timeout`.
    void watch(Duration timeout);
    [[nodiscard]] bool revoked() const { return revoked_; }

    Endpoint *endpoint = nullptr;
    /// `endpoint`, while this link carries its incoming stream.
    Endpoint *feeds = nullptr;
    LinkCounters counters;
    State state = State::connecting;
    bool peer_retired = false;
    bool carries_data = false;
    bool has_fed = false; ///< The peer's stream is on it, or has been.
    /// With who dialled it, these two rank duplicates alike on both sides.
    std::uint32_t generation = 0;
    std::uint32_t dialer_serial = 0;
    std::string peer_device;
    std::unique_ptr<Rail> rail;    ///< Made with the first stripe.
    std::unique_ptr<WorkLog> work; ///< Made with the first work.
    std::vector<std::byte> pieces; ///< Of a frame that comes in several.
    /// The dialer's HELLO, until READY makes it binding.
    std::unique_ptr<Greeting> hello;
    /// When to give up waiting for HELLO.
    TimePoint expiry = TimePoint::max();

private:
    void queue_control(Bytes header, Bytes payload);

    decltype(weft_plugin_t::send) send_;
    weft_link_t *raw_ = nullptr;
    Port &port_;
    std::uint64_t deferred_ = 0;
    std::uint64_t departed_ = 0;
    ByteQueue control_;
    std::uint32_t serial_;
    bool dialed_;
    bool revoked_ = false;
};

} // namespace weft
