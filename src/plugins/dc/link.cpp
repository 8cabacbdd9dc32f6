// SPDX-License-Identifier: BSD-3-Clause
// A link's life: opening, what arrives, signs of life, and the ways that it ends.
#include "plugins/dc/link.hpp"

#include "plugins/dc/port.hpp"

namespace weft::dc {
namespace {

constexpr std::size_t best_eager_limit = 16 << 10;
constexpr std::size_t best_zero_copy_minimum = 4 << 10;
/// How long a lost close is sent again on a link that was not watched.
constexpr std::chrono::seconds usual_timeout{5};

} // namespace

Link::Link(Port &port, Adapter &adapter, const verbs::Path &path, std::uint64_t id, Destination to)
    : weft_link_t{}, port_(port), adapter_(&adapter), id_(id),
      own_target_(target_at_start(adapter.target.addresses(), path)), back_(path.back),
      device_(adapter.site.port.device), device_name_(path.device),
      remote_name_(path.remote + " target " + std::to_string(to.target)) {
    destination = std::move(to);
    if (!destination.ah) {
        lookup_ = &adapter.next_hops->find(path.ah, std::bind_front(&Link::on_next_hop, this));
    }
    flags = WEFT_LINK_SENDS_AT_ONCE;
    read_minimum = best_eager_limit;
    zero_copy_minimum = best_zero_copy_minimum;
    device = device_name_.c_str();
    remote = remote_name_.c_str();
    bandwidth = path.bandwidth;
    domain = device_.get();
    adapter.pool.count_borrower(1);
}

Link::~Link() {
    give_lookup_up();
    if (adapter_ != nullptr) {
        adapter_->pool.evict(*this);
        adapter_->pool.count_borrower(-1);
        close_window();
    }
}

// The first links get a whole window at once. Later ones must show that they need it.
void Link::open_window() noexcept {
    Target &target = adapter_->target;
    window_ = port_.settings().window;
    if (!target.has_plenty() || !target.try_promise(window_ + control_buffers)) {
        window_ = least_window;
        target.promise(window_ + control_buffers);
    }
}

void Link::close_window() noexcept {
    if (window_ != 0) {
        adapter_->target.release(std::exchange(window_, 0) + control_buffers);
    }
}

void Link::dial() noexcept {
    open_window();
    owed_ = Type::connect;
    pump();
}

// Until now the request for the link has been owed, and has held all else back.
void Link::on_next_hop(verbs::Ah handle, const char *reason) noexcept {
    lookup_ = nullptr;
    destination.ah = std::move(handle);
    if (!destination.ah && state_ == State::connecting) {
        note_cause(reason);
        fail(WEFT_ERR_UNREACHABLE, "there is no way to the peer (check its host and the network)");
    }
    port_.make_due(*this);
}

void Link::give_lookup_up() noexcept {
    if (lookup_ != nullptr) {
        std::exchange(lookup_, nullptr)->then = nullptr;
    }
}

void Link::accept(const Header &header, const Hello &hello) noexcept {
    open_window();
    meet(header, hello);
    owed_ = Type::accept;
    pump();
    if (port_.host().incoming(&port_.host(), this) != WEFT_OK) {
        retire();
    }
}

void Link::disown(const Hello &hello) noexcept {
    peer_id_ = hello.link;
    state_ = State::up;
    retire();
}

void Link::meet(const Header &header, const Hello &hello) noexcept {
    peer_id_ = hello.link;
    peer_domain = hello.domain;
    limit_ = header.limit;
    max_payload = std::min(port_.settings().frame_size, hello.max_payload);
    eager_limit = std::max(best_eager_limit, max_payload);
    opcodes = 1U << WEFT_WORK_SEND | 1U << WEFT_WORK_READ | 1U << WEFT_WORK_FETCH;
    if (hello.atomics != 0 && adapter_->target.has_atomics()) {
        opcodes |= 1U << WEFT_WORK_ADD | 1U << WEFT_WORK_COMPARE_SWAP;
    }
    state_ = State::up;
}

void Link::receive(const Header &header, Bytes rest) noexcept {
    ++packets_received_;
    if (header.type != Type::frame) [[unlikely]] {
        take_control(header, rest);
    } else if (state_ == State::connecting) [[unlikely]] {
        fail(WEFT_ERR_PROTOCOL, "the peer sent a frame before it accepted the link");
    } else if (max_payload != 0 && state_ != State::down && status_ != WEFT_ERR_PROTOCOL) {
        take_frame(header, rest);
    }
    if (state_ == State::up && ahead(header.limit, limit_) > 0) {
        limit_ = header.limit;
    }
    if ((waits_for_credit_ && has_credit()) || owes_credit()) {
        port_.make_due(*this);
    }
}

void Link::take_frame(const Header &header, Bytes rest) noexcept {
    if (ahead(header.sequence, received_) < 0) [[unlikely]] {
        return; // It was posted again, although the first had arrived.
    }
    if (header.sequence != received_ || received_ == granted_ ||
        !is_header_length(header.header_length) || rest.size() < header.header_length ||
        rest.size() - header.header_length > max_payload) [[unlikely]] {
        fail(WEFT_ERR_PROTOCOL, "the peer sent a frame out of turn or of a wrong length");
        return;
    }
    ++received_;
    if (header.last_credit != 0 && state_ == State::up) [[unlikely]] {
        const unsigned more = std::min<unsigned>(window_, port_.settings().window - window_);
        window_ += adapter_->target.try_promise(more) ? more : 0;
    }
    const Bytes payload = rest.subspan(header.header_length);
    port_.host().frame(this, rest.data(), header.header_length, payload.data(), payload.size());
}

void Link::take_control(const Header &header, Bytes rest) noexcept {
    if (header.type == Type::close) {
        take_close();
    } else if (header.type == Type::accept && peer_id_ == 0) {
        const std::optional<Hello> hello = read_hello(rest);
        if (!hello) {
            fail(WEFT_ERR_PROTOCOL, "the peer's answer is malformed");
        } else if (state_ == State::connecting) {
            meet(header, *hello);
            port_.host().up(this);
        } else {
            peer_id_ = hello->link; // This side has given up meanwhile.
            owe_close();
        }
    } else if (header.type != Type::credit && header.type != Type::accept) {
        fail(WEFT_ERR_PROTOCOL, "the peer sent a packet of an unknown type");
    }
}

void Link::take_close() noexcept {
    constexpr const char *closed = "the peer closed the link";
    Pool &pool = adapter_->pool;
    pool.reap(); // What the peer saw before it closed has succeeded.
    if (status_ == WEFT_ERR_TIMED_OUT) {
        status_ = WEFT_ERR_PEER_LOST; // That is why it did not answer.
        why_ = closed;
        cause_.clear();
    }
    end(state_ == State::connecting ? WEFT_ERR_UNREACHABLE : WEFT_ERR_PEER_LOST, closed);
    lingers_ = false;
    close_until_ = {};
    // A reset is slow, and copied frames can do no harm.
    if (unfinished_ == 0 && is_clear() && initiator != nullptr && !initiator->idle()) {
        pool.flush(*this);
    } else {
        drop_output();
    }
    port_.make_due(*this);
}

void Link::end(weft_status_t status, const char *why) noexcept {
    if (state_ == State::connecting || state_ == State::up) {
        state_ = State::failing;
        status_ = status;
        why_ = why;
        port_.catch_up();
        port_.make_due(*this);
    }
}

void Link::fail(weft_status_t status, const char *why) noexcept {
    if (state_ == State::connecting || state_ == State::up) {
        end(state_ == State::connecting && status == WEFT_ERR_TIMED_OUT ? WEFT_ERR_UNREACHABLE
                                                                        : status,
            why);
        drop_output();
        owe_close();
    }
}

// The target goes on answering the peer's probes, so the peer must be told. An outage that outlasts
// the time-out it notices by itself.
void Link::owe_close() noexcept {
    if (peer_id_ != 0 && destination.ah) {
        close_until_ =
            Clock::now() + (timeout_ != Clock::duration::max() ? timeout_ : usual_timeout);
        owed_ = Type::close;
        port_.make_due(*this);
    }
}

void Link::lose_adapter() noexcept {
    fail(WEFT_ERR_PEER_LOST, "the device was removed or has failed (see `dmesg`)");
    drop_output();
    close_window();
    give_lookup_up();
    destination.ah.reset();
    adapter_ = nullptr;
    port_.make_due(*this);
}

void Link::sever() noexcept {
    fail(WEFT_ERR_PEER_LOST, "this side broke the link");
    pump();
}

void Link::retire() noexcept {
    if (unfinished_ != 0) {
        sever();
    }
    if (state_ == State::up) {
        lingers_ = true;
        owe_close();
    } else if (state_ == State::connecting) {
        owed_.reset();
    }
    retired_ = true;
    state_ = State::down;
    waits_for_room_ = waits_for_credit_ = false;
    results_.clear();
    close_window();
    pump();
    if (adapter_ != nullptr) {
        adapter_->pool.flush(*this);
    }
    port_.make_due(*this);
}

void Link::settle() noexcept {
    pump();
    // A callback may add results.
    for (std::size_t next = 0; next < results_.size(); ++next) {
        port_.host().done(this, results_[next]);
    }
    results_.clear();
    if (state_ == State::failing) {
        report();
    } else if (state_ == State::up && (waits_for_room_ || (waits_for_credit_ && has_credit())) &&
               is_clear() && find_room(longest_packet(max_payload)) != nullptr) {
        waits_for_room_ = waits_for_credit_ = false;
        port_.host().writable(this);
    }
}

void Link::note_cause(const char *cause) noexcept {
    with_reason(nullptr, [&] { cause_ = cause; });
}

void Link::report() noexcept {
    if (port_.is_behind()) {
        port_.make_due(*this);
        return;
    }
    weft_reason_t reason;
    (void)std::snprintf(reason.text, sizeof reason.text, cause_.empty() ? "%s" : "%s: %s", why_,
                        cause_.c_str());
    state_ = State::down;
    port_.host().down(this, status_, reason.text);
}

void Link::watch(std::uint64_t timeout_ns) noexcept {
    constexpr std::uint64_t longest = std::uint64_t{1} << 60;
    timeout_ = timeout_ns < longest ? std::chrono::nanoseconds(timeout_ns) : Clock::duration::max();
    heard_at_ = Clock::now();
    asked_at_.reset();
    if (timeout_ns < longest) {
        port_.check_within(timeout_ / 8);
    }
}

// A quiet link is probed after a quarter of the time-out, and has half of it to answer. The time
// that it waits for an initiator is not the peer's fault.
Clock::duration Link::check(Clock::time_point now) noexcept {
    if (state_ != State::up || timeout_ == Clock::duration::max()) {
        return Clock::duration::max();
    }
    if (std::exchange(heard_, false)) {
        heard_at_ = now;
        asked_at_.reset();
    } else if (asked_at_ && now - *asked_at_ >= timeout_ / 2) {
        fail(WEFT_ERR_TIMED_OUT, "the peer's device fell silent (check the peer and the cables)");
    } else if (!asked_at_ && now - heard_at_ >= timeout_ / 4) {
        owes_probe_ = true;
        pump();
        if (initiator != nullptr && !initiator->idle()) {
            asked_at_ = now;
        }
    }
    return timeout_ / 8;
}

void Link::query(weft_link_stats_t &stats) const noexcept {
    stats.queue_pair = own_target_;
    stats.work_requests = stats.doorbells = requests;
    stats.send_completions = completions;
    stats.receive_completions = packets_received_;
    stats.retransmissions = reposts_;
}

} // namespace weft::dc
