// SPDX-License-Identifier: BSD-3-Clause
// One TCP connection: its life, and how its input and output are reported to the core.
#pragma once

#include "plugins/tcp/input.hpp"
#include "plugins/tcp/listener.hpp"
#include "plugins/tcp/output.hpp"
#include "plugins/tcp/topology.hpp"
#include "plugins/tcp/watch.hpp"
#include "support/poller.hpp"

namespace weft::tcp {

class Port;

// The port's lists.
struct Hot;
struct Unsettled;

class Link final : public weft_link_t,
                   public Hook<Hot>,
                   public Hook<Unsettled>,
                   public Watch,
                   private EventSource {
public:
    enum class State : std::uint8_t { connecting, up, down };

    Link(Port &port, Fd socket, State state, Ends ends);
    ~Link() override;

    [[nodiscard]] const Ends &ends() const { return ends_; }

    /// Gives the connection away, after which the link can only be destroyed. Null if it has ended,
    /// or if part of a further frame was read.
    weft_parked *park() noexcept;

    weft_status_t send(Bytes header, Pieces payload) noexcept;

    /// Reads a bounded amount. Returns whether anything happened.
    [[gnu::always_inline]] bool receive() {
        const Input::Result result = input_.receive();
        if (result != Input::Result::nothing) {
            receive_on(result);
        }
        return result != Input::Result::nothing;
    }

    /// Writes what was gathered, and tells the core what has left and whether there is room.
    void settle();

    /// Writes what was gathered. Returns whether that leaves nothing for settle() to do.
    bool flush_quietly();

    /// What the kernel holds that the peer's has not acknowledged.
    [[nodiscard]] std::size_t bytes_in_transit() const;

    /// As weft_plugin_t::push. A link that has gathered anything is due to be settled.
    void push() noexcept {
        if (state_ == State::up && !output_.full()) {
            output_.flush();
        }
    }

    /// Whether the link has been read often enough without a pause to be worth reading directly.
    [[nodiscard]] bool is_busy() const { return streak_ >= busy_streak; }
    [[nodiscard]] std::uint64_t last_read() const { return last_read_; }

    /// Brings the epoll set up to date, as after the link turns hot or cold.
    void rewatch() noexcept;

private:
    static constexpr unsigned busy_streak = 8;

    void ready(std::uint32_t events) override;
    [[nodiscard]] bool holds_output() const override { return !output_.empty(); }
    void give_up(int code) override;
    void finish_connecting();
    void receive_on(Input::Result result);
    bool note_burst();
    void note_read();
    void end(int code);
    void fail(weft_status_t status, const char *reason);

    Port &port_;
    const weft_host_t &host_;
    Output output_;
    Input input_;
    State state_;
    bool refused_ = false;     ///< A send was refused, and `writable` is owed.
    bool awaits_room_ = false; ///< The port counts this link among those waiting for epoll.
    int watch_error_ = 0;
    unsigned streak_ = 0;
    unsigned burst_ = 0;          ///< Frames sent in the turn of `last_send_`.
    std::uint64_t last_read_ = 0; ///< In the port's turns, like the next.
    std::uint64_t last_send_ = 0;
    Ends ends_;
    std::string remote_;
};

} // namespace weft::tcp
