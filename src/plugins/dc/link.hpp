// SPDX-License-Identifier: BSD-3-Clause
// A link: two ids, a credit window in each direction, and an initiator while it has work.
//
// It belongs to its port, and outlives `retire` until the peer has been told.
#pragma once

#include "plugins/dc/adapter.hpp"
#include "support/plugin_calls.hpp"

namespace weft::dc {

class Port;
using Clock = std::chrono::steady_clock;

struct Due;     ///< Links for which Link::settle() has something to do.
struct Resting; ///< Links that post nothing for a while.

class Link final : public weft_link_t, public Borrower, public Hook<Due>, public Hook<Resting> {
public:
    /// A dialer on RoCE comes without an address handle, and has one looked up.
    Link(Port &port, Adapter &adapter, const verbs::Path &path, std::uint64_t id, Destination to);
    ~Link();

    [[nodiscard]] std::uint64_t id() const { return id_; }
    [[nodiscard]] const Adapter *adapter() const { return adapter_; }

    // One of these three comes first.
    void dial() noexcept;
    void accept(const Header &header, const Hello &hello) noexcept;
    /// Only tells the peer that its link has no other end.
    void disown(const Hello &hello) noexcept;

    // The core's calls.
    weft_status_t send(Bytes header, Pieces payload) noexcept;
    weft_status_t post(const weft_work_t &work) noexcept;
    void drain() noexcept;
    void sever() noexcept;
    void retire() noexcept;
    void watch(std::uint64_t timeout_ns) noexcept;
    void query(weft_link_stats_t &stats) const noexcept;

    // The port's calls.
    void receive(const Header &header, Bytes rest) noexcept;
    /// Posts what is owed to the peer, and makes the calls that are owed to the host.
    void settle() noexcept;
    /// Whether it can be destroyed.
    [[nodiscard]] bool spent() const { return retired_ && !has_output(); }
    /// Whether it was retired in good order, and the peer may yet lack its last packets.
    [[nodiscard]] bool lingers() const { return lingers_ && has_output(); }
    [[nodiscard]] Clock::time_point rest_end() const { return rest_end_; }
    /// Looks for signs of life, and returns how soon to do so again; the maximum if never.
    Clock::duration check(Clock::time_point now) noexcept;
    /// Its work stops at once, and `down` follows. `why` is static.
    void fail(weft_status_t status, const char *why) noexcept;
    /// As fail(), and lets go of the adapter.
    void lose_adapter() noexcept;

private:
    enum class State : std::uint8_t { connecting, up, failing, down };

    /// The least window, and the buffers beside it: at most three credits and a close are unread.
    static constexpr unsigned least_window = 4;
    static constexpr unsigned control_buffers = 4;

    void on_finished(const Work &work, Bytes result) override;
    void on_answered() override;
    void on_turn() override;
    void on_refused(std::list<HeldWork> work) override;
    void on_error(ibv_wc_status status) override;

    // link.cpp
    void open_window() noexcept;
    void close_window() noexcept;
    void on_next_hop(verbs::Ah handle, const char *reason) noexcept;
    void give_lookup_up() noexcept;
    void meet(const Header &header, const Hello &hello) noexcept;
    void take_frame(const Header &header, Bytes rest) noexcept;
    void take_control(const Header &header, Bytes rest) noexcept;
    void take_close() noexcept;
    void end(weft_status_t status, const char *why) noexcept;
    void owe_close() noexcept;
    void report() noexcept;
    void note_cause(const char *cause) noexcept;

    // output.cpp
    [[nodiscard]] bool has_credit() const { return ahead(limit_, sent_) > 0; }
    [[nodiscard]] bool owes_credit() const {
        return state_ == State::up && ahead(granted_, received_) <= window_ / 2;
    }
    [[nodiscard]] bool is_resting() const { return List<Link, Resting>::contains(*this); }
    /// Whether nothing must be posted before the core's work.
    [[nodiscard]] bool is_clear() const { return !owed_ && held_.empty(); }
    [[nodiscard]] bool has_output() const { return initiator != nullptr || !is_clear(); }
    Initiator *find_room(std::size_t staged) noexcept;
    Initiator *admit(std::size_t staged, bool is_frame) noexcept;
    std::byte *begin_packet(std::byte *at, Type type, Bytes header = {}) noexcept;
    bool send_control(Type type) noexcept;
    void pump() noexcept;
    void drop_output() noexcept;
    void rest(Clock::duration time) noexcept;

    Port &port_;
    Adapter *adapter_; ///< Null once it is gone.
    const std::uint64_t id_;
    std::uint64_t peer_id_ = 0;
    State state_ = State::connecting;
    bool retired_ = false;
    bool lingers_ = false;

    std::uint16_t sent_ = 0;
    std::uint16_t limit_ = 0;
    std::uint16_t received_ = 0;
    std::uint16_t granted_ = 0;
    std::uint16_t window_ = 0; ///< Zero while no buffers are promised.

    std::optional<Type> owed_; ///< A packet that opens or closes the link, after `held_`.
    bool owes_probe_ = false;
    bool waits_for_room_ = false; ///< Either of these two means that `writable` is owed.
    bool waits_for_credit_ = false;
    std::list<HeldWork> held_;
    unsigned unfinished_ = 0;            ///< Of the core's work.
    std::vector<std::uint64_t> results_; ///< For `done`.

    bool heard_ = false;
    Clock::duration timeout_ = Clock::duration::max();
    Clock::time_point heard_at_;
    std::optional<Clock::time_point> asked_at_;
    Clock::duration back_off_{};
    Clock::time_point rest_end_;
    Clock::time_point close_until_; ///< How long a lost close is sent again.

    weft_status_t status_ = WEFT_OK;
    const char *why_ = "";
    std::string cause_; ///< What the device or the kernel said, if anything.
    NextHops::Errand *lookup_ = nullptr;
    std::uint64_t packets_received_ = 0;
    std::uint64_t reposts_ = 0;
    const std::uint32_t own_target_;
    const verbs::ReturnAddress back_;
    const std::shared_ptr<verbs::Device> device_;
    const std::string device_name_;
    const std::string remote_name_;
};

} // namespace weft::dc
