// SPDX-License-Identifier: BSD-3-Clause
// An endpoint: one connection's state, links, credit and queue, from opening to its end.
#pragma once

#include "core/base/queue.hpp"
#include "core/base/ref.hpp"
#include "core/base/socket_address.hpp"
#include "core/endpoint/credit.hpp"
#include "core/endpoint/device_work.hpp"
#include "core/endpoint/rails.hpp"
#include "core/endpoint/send_queue.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

struct weft_endpoint {};

namespace weft {

class Closer;
class Dialer;
class Pathfinder;
struct Address;
struct LiveTag;

/// Which connection an endpoint is an end of.
struct Pairing {
    std::uint64_t peer = 0; ///< The peer's worker.
    std::uint64_t slot = 0;
    std::uint64_t connection = 0;
    std::uint64_t token = 0;
    std::uint64_t peer_connection = 0; ///< This and the next two are zero until it is established.
    std::uint64_t peer_token = 0;
    std::uint64_t peer_context = 0;
};

/// What only an endpoint that was made through a listener has.
struct Call {
    SocketAddress local;
    SocketAddress remote;
    std::string own_data;
    std::string peer_data;
};

/// The protocols derive from this. It counts its users: itself until its end has been announced,
/// the application, and each message that it brought.
class Endpoint : public Notice, public Hook<LiveTag>, public weft_endpoint {
public:
    void retain() { ++users_; }
    void release();

    [[nodiscard]] Engine &engine() const { return engine_; }
    [[nodiscard]] Switchboard &board() const { return board_; }
    OrderedStream &stream() { return stream_; }
    SendQueue &queue() { return queue_; }
    Rails &rails() { return rails_; }
    DeviceWork device_work() { return DeviceWork(*this); }
    Allowance &allowance(wire::Credit kind) { return allowances_[static_cast<std::size_t>(kind)]; }
    Account &account(wire::Credit kind) { return accounts_[static_cast<std::size_t>(kind)]; }

    [[nodiscard]] const Pairing &pairing() const { return pairing_; }
    [[nodiscard]] const std::string &name() const { return name_; }
    [[nodiscard]] const std::vector<std::unique_ptr<Link>> &links() const { return links_; }
    [[nodiscard]] Link *find_link(std::uint32_t serial) const;
    [[nodiscard]] const wire::EagerLimits &peer_eager_limits() const { return peer_eager_; }
    /// The longest message that goes unasked on the stream's link.
    [[nodiscard]] std::size_t eager_limit(const Link &link) const {
        return engine_.config.eager_limit.value_or(link.raw().eager_limit);
    }

    /// The longest payload that goes as one frame.
    [[nodiscard]] std::size_t frame_limit(const Link &link) const {
        return rails_.count() > 1 ? std::min(link.max_payload(), Rails::shortest)
                                  : link.max_payload();
    }
    /// Whether a further link is being set up, or a path is about to be tried for the first time.
    [[nodiscard]] bool expects_links() const;
    /// Whether it holds both ends of its connection.
    [[nodiscard]] bool is_loopback() const { return loopback_; }
    /// Null unless it was made through a listener.
    [[nodiscard]] Call *call() const { return call_.get(); }

    // State.

    [[nodiscard]] weft_endpoint_state_t state() const { return state_; }
    [[nodiscard]] bool ended() const { return state_ >= WEFT_ENDPOINT_CLOSED; }
    [[nodiscard]] bool established() const { return pairing_.peer_connection != 0; }
    [[nodiscard]] bool peer_closed() const { return close_received_; }
    [[nodiscard]] bool close_sent() const { return close_sent_; }
    /// Why new operations are refused; empty while they are not.
    [[nodiscard]] const Failure &refusal() const { return refusal_; }
    /// Once it has ended: why something that this side sent may not have arrived, if so.
    [[nodiscard]] const Failure &loss() const { return loss_; }

    /// Whether it brought messages or stream bytes that the application has not taken.
    [[nodiscard]] bool has_unread() {
        return account(wire::Credit::tag_messages).held() != 0 ||
               account(wire::Credit::stream_bytes).held() != 0;
    }

    /// Runs `body`, and fails the endpoint if that throws.
    template <class Body> [[gnu::always_inline]] void guarded(Body &&body) noexcept {
        try {
            body();
        } catch (const std::exception &exception) {
            fail(Failure(exception));
        }
    }

    /// Ends the endpoint. The message gains the peer's name.
    void fail(const Failure &why) noexcept;

    // The application's side.

    [[nodiscard]] bool owned() const { return owned_; }
    [[nodiscard]] bool ever_owned() const { return ever_owned_; }
    /// What completions name it by.
    weft_endpoint_t *handle() { return owned_ ? this : nullptr; }
    [[nodiscard]] void *user_data() const { return user_data_; }
    [[nodiscard]] Queue *default_queue(bool receiving) const {
        return receiving ? receive_queue_.get() : send_completions_.get();
    }
    void adopt(const weft_endpoint_params_t &params) noexcept;
    /// Starts to connect, unless the peer's own attempt has got there first.
    void dial(Address address);
    /// Starts to connect to a listener.
    void dial(const HostAndPort &remote, const SocketAddress &local, Bytes private_data);
    /// Becomes the server's end of a link whose client has said `hello`.
    void answer(std::unique_ptr<Link> &link, std::unique_ptr<Greeting> hello, Bytes private_data);
    weft_status_t close(weft_op_t op);
    void close_by_force() noexcept;
    /// The application gives up its handle.
    void disown() noexcept;

    // Sending.

    /// Messages shorter than this may go straight to the link, without a request. Zero while
    /// anything stands in the way.
    [[nodiscard]] std::size_t fast_bound() const { return fast_bound_; }
    /// Whether no operation's end can change the fast path or advance a close.
    [[nodiscard]] bool settled() const { return state_ == WEFT_ENDPOINT_OPEN && !backed_up_; }
    void refresh_fast_path() noexcept;
    void after_pump() noexcept;
    /// Returns false if the link is full.
    bool send_due_counts() { return !stream_.anything_due() || send_counts(); }
    /// Whether `amount` is available. If not, the peer is asked for it.
    bool has_credit(wire::Credit kind, std::uint64_t amount) {
        return allowance(kind).available() >= amount || ask_for_credit(kind, amount);
    }

    // Links, as the switchboard and the dialer see them.

    /// Sends HELLO or WELCOME.
    void greet(Link &link);
    /// The peer's endpoint that this one is, or has offered to be, paired with; else zero.
    [[nodiscard]] std::uint64_t promised_connection() const;
    /// Takes a link that is not up yet, unless it throws.
    void attach(std::unique_ptr<Link> &link);
    /// A dialled link's transport is up.
    void on_link_up(Link &link);
    /// Answers the HELLO of a link that has been attached.
    void welcome(Link &link, std::unique_ptr<Greeting> hello);
    /// Both sides have agreed on a link.
    void establish(Link &link, const Greeting &theirs);
    void drop(Link &link) noexcept;

    void on_link_down(Link &link, const Failure &why);
    void on_link_drained(Link &link);
    void on_work_done(Link &link, std::uint64_t value);
    /// The peer has lost a link with writes in flight, and is about to repeat them.
    void on_sever(const wire::Transfer &frame);
    /// A frame, on an established link, that is about the connection itself.
    void on_control(Link &link, wire::Type type, Bytes header, Bytes payload);
    void on_close();
    /// No link is left, and none can be had.
    void on_peer_gone(const Failure &why) noexcept;
    /// The lower of the two sides' time-outs.
    [[nodiscard]] Duration keepalive() const { return keepalive_; }
    /// The lower of the two sides' limits.
    [[nodiscard]] std::size_t max_rails() const { return max_rails_; }

    weft_counters_t counters{};

protected:
    Endpoint(Switchboard &board, const Pairing &pairing, std::string name);
    virtual ~Endpoint();

    /// No new operation will be posted.
    virtual void on_draining() = 0;
    /// The peer has been told so.
    virtual void on_close_sent() = 0;
    /// Every send has been concluded; what waits for the peer must follow.
    virtual void on_ended(const Failure &why) noexcept = 0;
    virtual void on_owner_changed() noexcept = 0;
    /// A link that has written to the peer's memory is being dropped.
    virtual void on_writer_gone(bool flushed) noexcept = 0;
    /// The peer has been told to sever a lost link, on which changes were in flight.
    virtual void on_severing() = 0;

    /// The first error that no completion has told the application of.
    Failure unreported_;

private:
    friend class Closer;

    // endpoint.cpp
    void enter(weft_endpoint_state_t next) noexcept;
    void end(weft_endpoint_state_t state, const Failure &why) noexcept;
    void say_goodbye(const Failure &why) noexcept;
    void log_end(const Failure &why) const noexcept;
    void deliver() noexcept override;
    // close.cpp
    void begin_draining(const Failure &refusal, Duration deadline);
    void advance_close();
    void end_in_order() noexcept;
    void on_close_deadline() noexcept;
    void complete_closers() noexcept;
    // opening.cpp
    void open(Link &link, const Greeting &theirs);
    void on_handshake_failed(Link &link, const Failure &why);
    void on_opening_deadline() noexcept;
    void tell_open() noexcept;
    // links.cpp
    [[nodiscard]] bool outranks(const Link &link, const Link &other) const;
    [[nodiscard]] bool is_displaced(const Link &link) const;
    [[nodiscard]] bool is_spare(const Link &link) const;
    [[nodiscard]] Link *best_link() const;
    void arrange_links();
    void retire_spares();
    void watch(Link &link) const;
    void watch_links();
    void on_link_lost(Link &link, const Failure &why);
    void on_stranded() noexcept;
    // flow.cpp
    bool send_counts();
    bool ask_for_credit(wire::Credit kind, std::uint64_t amount);
    void forfeit_unused_credit();
    void grant(const wire::Credits &limits);
    void on_ack(const wire::Ack &frame);
    void on_ask(const wire::Ack &frame);
    void review_credit() noexcept;

    std::size_t fast_bound_ = 0;
    OrderedStream stream_;
    std::array<Allowance, wire::credit_kinds> allowances_{};
    Engine &engine_;
    Switchboard &board_;
    weft_endpoint_state_t state_ = WEFT_ENDPOINT_OPENING;
    bool owned_ = false;
    bool ever_owned_ = false;
    bool backed_up_ = false;
    bool closed_here_ = false; ///< By the application, which then wants no error handler.
    bool close_sent_ = false;
    bool close_received_ = false;
    std::size_t users_ = 1;
    Pairing pairing_;
    Task review_task_;
    std::array<Account, wire::credit_kinds> accounts_;
    SendQueue queue_;
    Rails rails_{*this};

    std::string name_;
    wire::EagerLimits peer_eager_;
    wire::Join join_; ///< The peer's endpoint that dialled links ask for, once one has greeted.
    std::vector<std::unique_ptr<Link>> links_;
    std::unique_ptr<Dialer> dialer_;
    std::unique_ptr<Pathfinder> pathfinder_;
    std::unique_ptr<Call> call_;
    Duration keepalive_;
    std::uint32_t generation_ = 0;
    unsigned unconfirmed_failovers_ = 0; ///< Losses after which the peer has not been heard yet.
    std::uint8_t max_rails_ = 1;
    bool loopback_ = false;
    bool failover_ = false;  ///< Both sides allow it.
    bool redundant_ = false; ///< And there is another path to go on over.
    /// The loss that will end it when the timer runs out, unless a link comes of the wait.
    Failure stranded_by_;
    Timer stranded_timer_;
    std::unique_ptr<Timer> opening_deadline_;

    Failure refusal_;
    Failure loss_;
    /// How much must be acknowledged before CLOSE, once this side's operations have finished.
    std::optional<OrderedStream::Position> close_position_;
    Duration close_timeout_{};
    Timer close_timer_;
    List<Request> closers_;

    weft_open_handler_t on_open_ = nullptr;
    ActionNotice opened_{Action::of<&Endpoint::tell_open>(this)};
    weft_error_handler_t on_error_ = nullptr;
    void *user_data_ = nullptr;
    Ref<Queue> send_completions_;
    Ref<Queue> receive_queue_;
};

} // namespace weft
