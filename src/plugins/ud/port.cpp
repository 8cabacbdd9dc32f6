// SPDX-License-Identifier: BSD-3-Clause
// The host's calls on a port, and the service thread's loop.
#include "plugins/ud/port.hpp"

#include "support/quiet_thread.hpp"
#include "support/random.hpp"

#include <sys/eventfd.h>

namespace weft::ud {
namespace {

/// An empty light poll reads the clock once in this many.
constexpr unsigned clock_stride = 64;
/// The most batches from one queue pair before the mutex is given up.
constexpr unsigned max_batches = 4;

Time steady_time() {
    return std::chrono::steady_clock::now();
}

Fd open_event() {
    return Fd::open("eventfd", [] { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); });
}

void clear_event(const Fd &event) {
    eventfd_t count = 0;
    eventfd_read(event.get(), &count);
}

/// Returns whether a descriptor is ready.
bool sleep_on(std::span<pollfd> watched, Time until) {
    using namespace std::chrono_literals;
    const Duration left = std::max(until - steady_time(), Duration::zero());
    const timespec timeout{left / 1s, (left % 1s).count()};
    return ppoll(watched.data(), watched.size(), until != never ? &timeout : nullptr, nullptr) > 0;
}

} // namespace

Port::Port(const weft_port_params_t &params, const Tuning &tuning, const Depths &depths)
    : weft_port_t{}, Exchange(*params.host, tuning, steady_time, random_id()), depths_(depths),
      signal_(open_event()), bell_(open_event()), notes_(params.host->log_level),
      network_(params, verbs::Settings(params.settings)) {
    fd = signal_.get();
    open_queue_pairs();
    watched_.resize(1 + 2 * pairs_.size(), {-1, POLLIN, 0});
    watched_[0].fd = bell_.get();
    thread_ = start_quiet_thread([this] { serve(); });
    pthread_setname_np(thread_.native_handle(), "weft-ud");
}

/// A port that fails is offered with queue pair 0, which is never one for datagrams.
void Port::open_queue_pairs() {
    std::vector<std::uint64_t> numbers;
    std::optional<Error> failure;
    for (unsigned port = 0; port < network_.ports().size(); ++port) {
        std::unique_ptr<QueuePair> &pair = pairs_.emplace_back();
        try {
            pair = std::make_unique<QueuePair>(network_, port, depths_, *this, notes_, bell_.get());
        } catch (const Error &error) {
            failure = error;
            notes_.add(WEFT_LOG_WARN, "passed over " + network_.ports()[port].info.name,
                       error.what());
        }
        numbers.push_back(pair ? pair->number() : 0);
    }
    if (failure && std::ranges::max(numbers) == 0) {
        throw Error(*failure);
    }
    address_ = network_.pack(numbers);
    address_.insert(address_.begin(), std::byte{wire::version});
    address = address_.data();
    address_length = address_.size();
}

Port::~Port() {
    with_lock([this] {
        close();
        stopping_ = true;
        rouse();
    });
    thread_.join();
}

unsigned Port::poll(unsigned flags) noexcept {
    // Without links there is nothing to be quick about, and the thread does it all.
    if ((!is_in_use() && !armed_ && !pending_.load(std::memory_order_relaxed)) || is_inherited()) {
        return 0;
    }
    const unsigned turn = polls_.load(std::memory_order_relaxed) + 1;
    polls_.store(turn, std::memory_order_relaxed);
    std::unique_lock lock(mutex_);
    armed_.store(false, std::memory_order_relaxed);
    if (signalled_) {
        signalled_ = false;
        clear_event(signal_);
    }
    unsigned done = 0;
    for (const auto &pair : pairs_) {
        done += pair && pair->pump(Lifetime::delivery) ? 1 : 0;
    }
    if ((flags & WEFT_POLL_THOROUGH) != 0 || turn % clock_stride == 0) {
        read_clock();
    }
    ring_alarms();
    done += deliver(lock);
    if (!notes_.empty()) [[unlikely]] {
        log_notes(lock);
    }
    for (const auto &pair : pairs_) {
        if (pair && pair->has_lent()) {
            pair->take_back();
        }
        if (pair && pair->is_dead() && !pair->is_looking_up()) [[unlikely]] {
            rouse();
        }
    }
    flush(); // Only now, so that the host's replies have carried the acks.
    hand_over();
    return done;
}

void Port::log_notes(std::unique_lock<std::mutex> &lock) noexcept {
    const std::vector<Notes::Line> lines = notes_.take();
    lock.unlock();
    for (const Notes::Line &line : lines) {
        log_to(host(), line.level, line.text);
    }
    lock.lock();
}

weft_status_t Port::arm() noexcept {
    if (is_inherited()) {
        return WEFT_OK;
    }
    const std::lock_guard lock(mutex_);
    const bool idle = !stand_in() && !has_work();
    if (idle) {
        armed_ = true;
    }
    hand_over();
    return idle ? WEFT_OK : WEFT_ERR_BUSY;
}

weft_status_t Port::send(Link &link, Bytes header, Pieces payload) noexcept {
    if (is_inherited()) [[unlikely]] {
        return WEFT_ERR_BUSY;
    }
    const std::lock_guard lock(mutex_);
    const weft_status_t status = link.send(header, payload);
    hand_over();
    return status;
}

namespace {

/// The part of a port's address that is verbs::Network's.
Bytes network_part(Bytes address) {
    Reader reader(address);
    const auto version = reader.read<std::uint8_t>();
    if (!reader.ok()) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer's address is malformed");
    }
    if (version != wire::version) {
        throw Error(WEFT_ERR_NOT_FOUND, "the peer speaks format " + std::to_string(version) +
                                            " and this side " + std::to_string(wire::version) +
                                            "; use one release of Weft on both");
    }
    return reader.rest();
}

} // namespace

std::size_t Port::paths(Bytes peer, weft_path_t *paths, std::size_t max,
                        weft_reason_t *reason) noexcept {
    std::size_t count = 0;
    if (with_reason(reason, [&] { peer = network_part(peer); }) == WEFT_OK) {
        with_lock([&] { count = network_.describe_paths(peer, paths, max, reason); });
    }
    return count;
}

/// A new queue pair has a number that is not in the address, so it only dials.
QueuePair &Port::revive(unsigned port) {
    if (!pairs_[port]) {
        pairs_[port] =
            std::make_unique<QueuePair>(network_, port, depths_, *this, notes_, bell_.get());
        rouse();
    }
    if (pairs_[port]->is_dead()) {
        throw Error(WEFT_ERR_UNREACHABLE,
                    network_.ports()[port].info.name + " has failed; see the kernel's log");
    }
    return *pairs_[port];
}

Link &Port::connect(Bytes peer, unsigned number) {
    if (is_inherited()) {
        throw Error(WEFT_ERR_INVALID, "the worker stayed with the parent process");
    }
    const std::lock_guard lock(mutex_);
    for (unsigned port = 0; port < pairs_.size(); ++port) {
        if (!pairs_[port]) {
            network_.reopen(port);
        }
    }
    const verbs::Path path = network_.path_to(network_part(peer), number);
    if (path.service == 0 || path.service >> 24 != 0) {
        throw Error(WEFT_ERR_NOT_FOUND,
                    "the peer has no queue pair at " + path.remote + "; see its log");
    }
    std::unique_ptr<Route> route =
        revive(path.port).route(path, static_cast<std::uint32_t>(path.service));
    const Bytes way_back = bytes_at(&path.back, sizeof path.back);
    route->way_back = std::make_unique<std::vector<std::byte>>(way_back.begin(), way_back.end());
    read_clock();
    Link &link = Exchange::connect(std::move(route));
    flush();
    hand_over();
    return link;
}

void Port::rouse() noexcept {
    wakes_at_ = {};
    eventfd_write(bell_.get(), 1);
}

void Port::publish() noexcept {
    pending_.store(has_work(), std::memory_order_relaxed);
    if (armed_ && !signalled_ && has_work()) {
        signalled_ = true;
        eventfd_write(signal_.get(), 1);
    }
}

/// Does what a poll would, short of calling the host, and asks for an event at the next
/// completion. Returns whether earlier ones may be left, for which none will come.
bool Port::stand_in() noexcept {
    bool more = false;
    for (const auto &pair : pairs_) {
        if (pair) {
            pair->notify();
            unsigned batches = 0;
            while (batches < max_batches && pair->pump(Lifetime::call)) {
                ++batches;
                flush();
            }
            more = more || batches == max_batches;
        }
    }
    read_clock();
    ring_alarms();
    flush();
    return more;
}

void Port::serve() noexcept {
    unsigned seen = 0;
    for (Time until;;) {
        const bool woken = sleep_on(watched_, until);
        const unsigned polls = polls_.load(std::memory_order_relaxed);
        const bool away = std::exchange(seen, polls) == polls;
        if (!away && !woken && !armed_) {
            until = steady_time() + tick;
        } else if (!serve_once(away, until)) {
            return;
        }
    }
}

/// Returns false when the port has closed.
bool Port::serve_once(bool away, Time &until) noexcept {
    const std::lock_guard lock(mutex_);
    read_clock();
    if (watched_[0].revents != 0) {
        clear_event(bell_);
    }
    for (std::size_t port = 0; port < pairs_.size(); ++port) {
        if (pairs_[port] && pairs_[port]->is_looking_up()) {
            pairs_[port]->on_bell();
        }
        if (watched_[1 + 2 * port].revents != 0) {
            pairs_[port]->on_channel();
        }
        if (watched_[2 + 2 * port].revents != 0) {
            pairs_[port]->on_events();
        }
    }
    until = now() + tick;
    if (away || armed_ || stopping_) {
        // An application that is about to wake will start timers, and need not ring for each.
        const bool more = stand_in();
        until = more ? now() : armed_ && has_work() ? std::min(until, next_alarm()) : next_alarm();
    }
    flush();
    publish();
    wakes_at_ = until;
    for (std::size_t port = 0; port < pairs_.size(); ++port) {
        std::unique_ptr<QueuePair> &pair = pairs_[port];
        if (pair && pair->is_dead() && !pair->has_lent() && !pair->is_looking_up()) {
            pair.reset(); // The device's removal waits for this.
        }
        watched_[1 + 2 * port].fd = pair && !pair->is_dead() ? pair->channel_fd() : -1;
        watched_[2 + 2 * port].fd = pair && !pair->is_dead() ? pair->events_fd() : -1;
    }
    return !stopping_ || !empty();
}

} // namespace weft::ud
