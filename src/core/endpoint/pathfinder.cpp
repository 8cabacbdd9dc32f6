// SPDX-License-Identifier: BSD-3-Clause
// Finds an open endpoint's further links: a better transport, more rails, and a way out when the
// last link is lost.
#include "core/endpoint/pathfinder.hpp"

#include "core/endpoint/switchboard.hpp"

#include <algorithm>

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr Duration first_pause = 250ms;
/// For a path that has worked. A dial that stays silent is started afresh after this long too.
constexpr Duration longest_pause = 2s;
/// A path that has never worked is tried this often, at doubling intervals: for about two minutes.
constexpr unsigned max_fresh_tries = 10;
constexpr unsigned max_extensions = 8;

} // namespace

Pathfinder::Pathfinder(Endpoint &endpoint, Address address)
    : endpoint_(endpoint), address_(std::move(address)), task_(Action::of<&Pathfinder::step>(this)),
      timer_(endpoint.engine().timers, Action::of<&Pathfinder::step>(this)) {
    for (const auto &port : endpoint.board().ports()) {
        std::string reason;
        std::vector<Path> paths = paths_to(*port, address_, reason);
        if (paths.empty() && !port->setup_only) {
            pathless_.push_back(text("{}: {}", port->plugin->name, reason));
        }
        for (Path &path : paths) {
            candidates_.push_back({std::move(path)});
        }
    }
}

bool Pathfinder::has_other_path(const Link &link) const {
    std::size_t count = 0;
    for (const Candidate &candidate : candidates_) {
        const Path &path = candidate.path;
        if (!path.device.empty()) {
            count += path.port == &link.port() && path.device == link.raw().device ? 1 : 2;
        }
    }
    return count > 1;
}

bool Pathfinder::is_trying() const {
    return std::any_of(candidates_.begin(), candidates_.end(), [this](const Candidate &each) {
        return each.failures == 0 && (each.link != 0 || is_wanted(each));
    });
}

void Pathfinder::on_established(const Link &link) {
    leads_ = leads_ || link.dialed();
    for (Candidate &candidate : candidates_) {
        if (candidate.link == link.serial()) {
            candidate.link = 0;
        }
        if (candidate.link == 0 && link.carries_data && candidate.path.port == &link.port() &&
            candidate.path.device == link.raw().device) {
            candidate.worked = true;
            candidate.failures = 0;
            candidate.due = time_after(first_pause);
        }
    }
    if (link.carries_data) {
        search_.reset();
    } else if (leads_) {
        search_ = {.deadline = time_after(endpoint_.engine().config.connect_timeout)};
    }
    endpoint_.engine().schedule(task_);
}

void Pathfinder::on_failed(const Link &link, const Failure &why) {
    for (Candidate &candidate : candidates_) {
        if (candidate.link == link.serial()) {
            note_failure(candidate, why);
        }
    }
    const bool broke = why.status() == WEFT_ERR_PEER_LOST || why.status() == WEFT_ERR_TIMED_OUT ||
                       why.status() == WEFT_ERR_BUSY;
    if (search_ && why.status() == WEFT_ERR_CLOSED) {
        search_->deadline = {}; // The peer is there, and its endpoint is not.
    } else if (search_ && link.state != Link::State::connecting && broke &&
               search_->extensions++ < max_extensions) {
        // The peer was there a moment ago, so the search starts over. The handshake may have used
        // up the longer wait that a refused key is given.
        search_->loss = search_->loss == Loss::refused_key ? Loss::silence : search_->loss;
        search_->cause ? recover(Failure(search_->cause), search_->loss) : try_every_path();
    }
    endpoint_.engine().schedule(task_);
}

void Pathfinder::on_lost() {
    endpoint_.engine().schedule(task_);
}

Duration Pathfinder::patience() const {
    return std::min<Duration>(endpoint_.keepalive(), 1h) / 4;
}

void Pathfinder::recover(const Failure &cause, Loss loss) {
    // An RDMA dial is answered only when the peer makes progress, and after a refusal none of the
    // time-out has been spent on noticing.
    const Duration wait = loss == Loss::refused_key ? 3 * patience() : patience();
    search_ = {cause, loss, time_after(wait), Clock::now(), search_ ? search_->extensions : 0};
    try_every_path();
}

void Pathfinder::try_every_path() {
    for (Candidate &candidate : candidates_) {
        candidate.failures = 0;
        candidate.due =
            candidate.link != 0 ? std::min(candidate.due, time_after(patience() / 4)) : TimePoint();
    }
    endpoint_.engine().schedule(task_);
}

void Pathfinder::note_failure(Candidate &candidate, const Failure &why) {
    const Duration pause = first_pause * (1U << std::min(candidate.failures++, max_fresh_tries));
    candidate.due = time_after(search_            ? std::min(first_pause, patience() / 4)
                               : candidate.worked ? std::min(pause, longest_pause)
                                                  : pause);
    candidate.link = 0;
    candidate.hopeless = why.status() == WEFT_ERR_NOT_FOUND;
    candidate.latest = why;
    endpoint_.engine().log.print(
        candidate.failures == 1 && !search_ ? WEFT_LOG_INFO : WEFT_LOG_DEBUG,
        "the endpoint to {} passed over {}{}{}: {}", endpoint_.name(),
        candidate.path.port->plugin->name, candidate.path.device.empty() ? "" : " on ",
        candidate.path.device, why.message());
}

bool Pathfinder::is_wanted(const Candidate &candidate) const {
    const Path &path = candidate.path;
    if (search_ || candidate.hopeless) {
        return !candidate.hopeless;
    }
    const Link *best = endpoint_.stream().chosen_link();
    // No cable comes back within a host, but a peer that is short of descriptors may recover.
    const bool futile =
        (path.local || path.device.empty()) && candidate.latest.status() == WEFT_ERR_UNREACHABLE;
    const unsigned tries = futile ? 1 : max_fresh_tries;
    if (!leads_ || best == nullptr || endpoint_.state() != WEFT_ENDPOINT_OPEN ||
        (!candidate.worked && candidate.failures >= tries) ||
        (path.port == &best->port() ? best->local() || path.device.empty()
                                    : path.port->plugin->priority <= best->plugin().priority)) {
        return false;
    }
    std::size_t rails = 0;
    for (const auto &link : endpoint_.links()) {
        if (&link->port() == path.port && link->state != Link::State::retiring &&
            (link->carries_data || !link->established())) {
            if (path.device == link->raw().device || path.local) {
                return false;
            }
            rails += link->established() || link->dialed() ? 1 : 0;
        }
    }
    return rails < endpoint_.max_rails();
}

TimePoint Pathfinder::attend(Candidate &candidate, TimePoint now) {
    if (Link *link = endpoint_.find_link(candidate.link)) {
        // One that has answered is waited for, since the peer may be computing.
        if (link->state != Link::State::connecting) {
            return TimePoint::max();
        }
        if (now < candidate.due) {
            return candidate.due;
        }
        endpoint_.drop(*link);
        note_failure(candidate, Failure(WEFT_ERR_TIMED_OUT, "no answer"));
        candidate.due = search_ || candidate.worked ? now : candidate.due;
        // Another path on the same device gets its turn first.
        endpoint_.engine().schedule(task_);
        return TimePoint::max();
    }
    if (!is_wanted(candidate)) {
        return TimePoint::max();
    }
    if (now >= candidate.due) {
        Failure why;
        candidate.link = candidate.path.dial(endpoint_, why);
        candidate.due = now + longest_pause;
        if (candidate.link == 0) {
            note_failure(candidate, why);
        }
    }
    return candidate.due;
}

void Pathfinder::step() noexcept {
    endpoint_.guarded([this] {
        const TimePoint now = Clock::now();
        // Time that this process spent computing says nothing about the peer.
        if (search_ && search_->cause && search_->deadline != TimePoint() &&
            now - std::exchange(search_->last_step, now) > patience()) {
            search_->deadline = std::max(search_->deadline, now + patience());
        }
        TimePoint next = TimePoint::max();
        // Those that have waited longest go first, so that paths on one device take turns.
        std::stable_sort(candidates_.begin(), candidates_.end(),
                         [](const Candidate &a, const Candidate &b) { return a.due < b.due; });
        for (Candidate &candidate : candidates_) {
            next = std::min(next, attend(candidate, now));
        }
        if (search_ && search_is_over(now)) {
            give_up();
            return;
        }
        if (search_ && now < search_->deadline) {
            next = std::min({next, search_->deadline, now + patience() / 2});
        }
        if (endpoint_.queue().queued() != 0) {
            endpoint_.queue().pump_later(); // An operation may have been waiting for a link.
        }
        timer_.start(next != TimePoint::max() ? next - now : Duration::max());
    });
}

bool Pathfinder::search_is_over(TimePoint now) {
    bool dialling = false;
    for (const auto &link : endpoint_.links()) {
        if (!link->established() && link->state != Link::State::connecting) {
            return false;
        }
        dialling = dialling || !link->established();
    }
    // After a hang-up, a refusal on every path means that the peer is gone. Silence is no refusal.
    const bool all_refused =
        std::all_of(candidates_.begin(), candidates_.end(), [](const auto &each) {
            const weft_status_t status = each.latest.status();
            return each.hopeless ||
                   (each.failures != 0 && status != WEFT_ERR_BUSY && status != WEFT_ERR_TIMED_OUT);
        });
    return now >= search_->deadline || (search_->loss != Loss::silence && !dialling && all_refused);
}

void Pathfinder::give_up() {
    std::vector<std::string> reasons = pathless_;
    for (const Candidate &candidate : candidates_) {
        const Path &path = candidate.path;
        reasons.push_back(text("{}{}{}: {}", path.port->plugin->name,
                               path.device.empty() ? "" : " on ", path.device,
                               candidate.latest ? candidate.latest.message() : "no answer"));
    }
    if (search_->cause) {
        endpoint_.on_peer_gone(Failure::of(WEFT_ERR_PEER_LOST, "{}, and no other path reaches it{}",
                                           search_->cause.message(), list_reasons(reasons)));
        return;
    }
    raise(WEFT_ERR_UNREACHABLE,
          "it answered, but no transport that may carry data reaches it{}{}. It offers {}; check "
          "that it is still running, and that WEFT_TRANSPORTS and WEFT_DEVICES leave both sides a "
          "path in common",
          list_reasons(reasons), list_reasons(endpoint_.board().unopened()), address_.offered());
}

} // namespace weft
