// SPDX-License-Identifier: BSD-3-Clause
// One shm link: its set-up, its two rings, and the socket that wakes the peer and shows its death.
#pragma once

#include "plugins/shm/consumer.hpp"
#include "plugins/shm/doorbell.hpp"
#include "plugins/shm/handshake.hpp"
#include "plugins/shm/producer.hpp"
#include "support/host_charge.hpp"
#include "support/poller.hpp"

namespace weft::shm {

class Port;

// The port's lists.
struct Polled;
struct OnButton;
struct Unfinished;
struct Swollen;

class Link final : public weft_link_t,
                   public Hook<Polled>,
                   public Hook<OnButton>,
                   public Hook<Unfinished>,
                   public Hook<Swollen>,
                   private EventSource {
public:
    using Clock = std::chrono::steady_clock;

    enum class State : std::uint8_t {
        dialing,   ///< The listener's backlog was full, or the greeting could not leave yet.
        greeted,   ///< The dialer waits for the acceptor's greeting.
        accepting, ///< The acceptor waits for the dialer's. The core does not know the link yet.
        answering, ///< The acceptor has that, and its own could not leave yet.
        discarded, ///< Failed while accepting; for the port to destroy.
        up,
        down
    };

    /// Dials.
    Link(Port &port, const Address &address);
    /// Accepts.
    Link(Port &port, Fd socket);

    [[nodiscard]] State state() const { return state_; }
    [[nodiscard]] Clock::time_point created() const { return created_; }

    /// Whether an unfinished link waits for something that no event announces, and so needs
    /// retry(). One that is up is unfinished only while it owes its peer a wake-up.
    [[nodiscard]] bool is_held_up() const {
        return state_ == State::dialing || state_ == State::answering || state_ == State::up;
    }
    void retry();

    [[gnu::always_inline]] weft_status_t send(Bytes header, Pieces payload) {
        if (payload.size() > 1 ||
            !out_.try_inline(baton_, header,
                             payload.empty() ? Bytes()
                                             : bytes_at(payload[0].iov_base, payload[0].iov_len)))
            [[unlikely]] {
            return send_long(header, payload);
        }
        return out_.consumer_is_polling() ? WEFT_OK : alert_consumer();
    }

    weft_status_t read(std::uint64_t address, Pieces to) noexcept;
    void revoke() { canary_.clear(); }

    /// Returns non-zero if there was work.
    [[gnu::always_inline]] unsigned poll() {
        const Label label = in_.peek();
        if (baton_.is_due(in_.position())) {
            return answer_baton();
        }
        if (!in_.is_new(label) && !blocked_) [[likely]] {
            was_empty_ = true;
            return 0;
        }
        return work(label);
    }

    /// Returns whether the side area that it writes is small again.
    bool shrink_if_idle();

    /// Hands back what it has read of the side area, which a conversation of short frames never
    /// does.
    void release_side();

    /// Whether no frame has arrived since the last call.
    bool was_quiet();

    /// Asks the peer for the doorbell. Returns whether a membarrier must come before has_work().
    bool announce_nap();
    [[nodiscard]] bool has_work();

    /// Fails the link if its next slot is neither old nor new, which polling would never notice.
    void audit();

    [[nodiscard]] bool unfenced() const { return in_.unfenced(); }

private:
    Link(Port &port, Fd socket, State state);

    void ready(std::uint32_t events) override;

    // Set-up.
    void try_dial();
    void identify_peer();
    bool greet(std::span<const int> files);
    void map(const Fd &file, Role role);
    void meet(const ReceivedGreeting &peer);
    void finish_dialing();
    void finish_accepting();
    void become_up();

    // Traffic.
    weft_status_t send_long(Bytes header, Pieces payload) noexcept;
    weft_status_t alert_consumer() noexcept;
    unsigned work(Label label);
    unsigned answer_baton();
    bool deliver(Slot &slot, Label label);
    bool deliver_baton();
    void waive_fences_if_busy();
    [[nodiscard]] bool baton_is_astray() const {
        return baton_.is_astray(in_.position(), in_.slot_count());
    }
    void release();
    void ring_doorbell();
    void wake_peer();
    bool unblock();
    void hang_up();
    void fail(weft_status_t status, const char *reason);

    Baton baton_;
    Producer out_;
    Consumer in_;
    const weft_host_t &host_;
    bool blocked_ = false;   ///< A send was refused, and `writable` is owed.
    bool was_empty_ = false; ///< The last poll found no frame.
    State state_;
    bool peer_has_membarrier_ = false;
    std::uint64_t frames_at_sweep_ = 0;
    std::uint64_t frames_at_nap_ = 0;

    Port &port_;
    unsigned button_;
    unsigned peer_button_ = 0;
    Geometry geometry_{};
    Mapping memory_;
    HostCharge charge_;
    Doorbell peer_doorbell_;
    Canary canary_;
    PeerMemory peer_memory_;
    pid_t peer_pid_ = 0;
    Address address_{}; ///< What is dialed.
    Fd file_;           ///< The dialer's memory, from connecting until its greeting has left.
    Clock::time_point created_ = Clock::now();
    std::array<char, 32> remote_{"a local process"};
};

} // namespace weft::shm
