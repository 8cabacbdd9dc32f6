// SPDX-License-Identifier: BSD-3-Clause
// Finds an endpoint's first link: tries each path, best first, and remembers why each failed.
#include "core/endpoint/dialer.hpp"

#include "core/endpoint/switchboard.hpp"

#include <algorithm>

namespace weft {
namespace {

using namespace std::chrono_literals;

/// How long to wait before a call that its transport gave up as too slow is made again.
constexpr Duration recall_pause = 100ms;
/// How long to wait when the peer is still settling an earlier connection, or for a name.
constexpr Duration retry_pause = 2ms;
/// A peer drops a link that stays silent, as one does while this process computes.
constexpr unsigned max_redials = 4;

} // namespace

Dialer::Dialer(Endpoint &endpoint, Address address, Failure loss)
    : endpoint_(endpoint), address_(std::move(address)), loss_(std::move(loss)),
      task_(Action::of<&Dialer::dial_next>(this)),
      pause_(endpoint.engine().timers, Action::of<&Dialer::dial_next>(this)),
      deadline_(endpoint.engine().timers, Action::of<&Dialer::on_deadline>(this)) {}

Dialer::Dialer(Endpoint &endpoint, const HostAndPort &remote, const SocketAddress &local)
    : Dialer(endpoint, Address{}) {
    local_ = std::make_unique<SocketAddress>(local);
    if (remote.numeric) {
        add_calls({remote.numeric});
    } else {
        lookup_.emplace(remote);
    }
}

void Dialer::add_calls(const std::vector<SocketAddress> &addresses) {
    for (const SocketAddress &remote : addresses) {
        const auto call = std::make_shared<Path::Call>(Path::Call{remote, *local_});
        for (Port *port : endpoint_.board().calling_ports().dialling) {
            waiting_.push_back({{.port = port, .call = call}});
        }
    }
}

void Dialer::start() {
    Engine &engine = endpoint_.engine();
    // After a loss, a peer that does not answer at all is as good as known to be gone.
    deadline_.start(loss_ ? std::min(endpoint_.keepalive(), engine.config.connect_timeout)
                          : engine.config.connect_timeout);
    // Even a failure that is plain at once is left to progress, where every other one shows.
    if (engine.progressing || lookup_ || !dial_one()) {
        engine.schedule(task_);
    }
}

std::list<Dialer::Attempt>::iterator Dialer::attempt_of(const Link &link) {
    return std::find_if(dialled_.begin(), dialled_.end(),
                        [&link](const Attempt &each) { return each.link == link.serial(); });
}

bool Dialer::hold_back(Link &link) {
    const auto attempt = attempt_of(link);
    if (!local_ || attempt == dialled_.end() || !any_link(Link::State::greeting)) {
        return false;
    }
    waiting_.splice(waiting_.end(), dialled_, attempt);
    endpoint_.drop(link);
    return true;
}

void Dialer::on_up() {
    answered_ = true;
    doubtful_ = false;
    pause_.stop();
    deadline_.start(endpoint_.engine().config.connect_timeout);
}

void Dialer::dial_next() noexcept {
    endpoint_.guarded([this] {
        if (lookup_ && !lookup_->done()) {
            pause_.start(retry_pause);
            return;
        }
        if (lookup_) {
            add_calls(std::exchange(lookup_, {})->result());
        }
        // A path that has answered is waited for, since its peer may be computing.
        if (!any_link(Link::State::greeting) && !dial_one() && !any_link(Link::State::connecting)) {
            give_up();
        }
    });
}

bool Dialer::dial_one() {
    while (!waiting_.empty() || find_paths()) {
        if (waiting_.empty()) {
            continue;
        }
        Attempt &attempt = waiting_.front();
        Failure why;
        attempt.link = attempt.path.dial(endpoint_, why);
        if (attempt.link != 0) {
            dialled_.splice(dialled_.end(), waiting_, waiting_.begin());
            pause_.start(loss_ ? Duration::zero() : endpoint_.engine().config.connect_head_start);
            return true;
        }
        rule_out(attempt.path.port->plugin->name, why);
        waiting_.pop_front();
    }
    return false;
}

bool Dialer::find_paths() {
    const auto &ports = endpoint_.board().ports();
    if (local_ || next_port_ == ports.size()) {
        return false;
    }
    Port &port = *ports[next_port_++];
    std::string reason;
    for (Path &path : paths_to(port, address_, reason)) {
        waiting_.push_back({std::move(path)});
    }
    if (waiting_.empty() && !port.setup_only) {
        rule_out(port.plugin->name, Failure(WEFT_ERR_UNREACHABLE, reason));
    }
    return true;
}

void Dialer::on_failed(Link &link, const Failure &why) {
    if (local_ && (why.status() == WEFT_ERR_REJECTED || why.status() == WEFT_ERR_LIMIT)) {
        why.raise();
    }
    const auto attempt = attempt_of(link);
    const bool retry = why.status() == WEFT_ERR_BUSY;
    const bool lapsed =
        local_ && link.state == Link::State::connecting && why.status() == WEFT_ERR_TIMED_OUT;
    if (attempt != dialled_.end()) {
        const bool cut = link.state == Link::State::greeting &&
                         (why.status() == WEFT_ERR_PEER_LOST || why.status() == WEFT_ERR_TIMED_OUT);
        if (lapsed) {
            waiting_.splice(waiting_.end(), dialled_, attempt);
        } else if (retry || (cut && redials_++ < max_redials)) {
            waiting_.splice(waiting_.begin(), dialled_, attempt);
        } else {
            rule_out(link.plugin().name, why);
            if (link.state == Link::State::greeting && why.status() == WEFT_ERR_LIMIT) {
                status_ = WEFT_ERR_LIMIT;
            }
            dialled_.erase(attempt);
            on_refused(link);
        }
    }
    endpoint_.drop(link);
    if (retry || lapsed) {
        pause_.start(retry ? retry_pause : recall_pause);
    } else {
        endpoint_.engine().schedule(task_);
    }
}

/// A host without the hardware never answers a transport that only sets up. So once it has refused
/// all others, those get only as long as a silent link would.
void Dialer::on_refused(const Link &link) {
    const auto only_sets_up = [](const Attempt &each) {
        return each.path.port->plugin->connect == nullptr;
    };
    if (link.state == Link::State::connecting && link.plugin().connect != nullptr &&
        waiting_.empty() && !dialled_.empty() && !any_link(Link::State::greeting) &&
        std::all_of(dialled_.begin(), dialled_.end(), only_sets_up) &&
        endpoint_.keepalive() < endpoint_.engine().config.connect_timeout) {
        doubtful_ = true;
        deadline_.start(endpoint_.keepalive());
    }
}

void Dialer::rule_out(const char *transport, const Failure &why) {
    reasons_.push_back(text("{}: {}", transport, why.message()));
    if (why.status() == WEFT_ERR_VERSION) {
        status_ = WEFT_ERR_VERSION;
    }
}

bool Dialer::any_link(Link::State at_least) const {
    const auto &links = endpoint_.links();
    return std::any_of(links.begin(), links.end(),
                       [at_least](const auto &link) { return link->state >= at_least; });
}

std::string Dialer::reasons() const {
    return list_reasons(reasons_) + (local_ ? "" : list_reasons(endpoint_.board().unopened()));
}

std::string Dialer::verdict(const Link &chosen) const {
    std::string all = reasons();
    for (const auto &port : endpoint_.board().ports()) {
        if (port->plugin->priority < chosen.plugin().priority && !port->setup_only) {
            all += text("; {}: slower", port->plugin->name);
        }
    }
    return all.empty() ? all : ", and passed over" + all.substr(1);
}

void Dialer::give_up() {
    if (loss_) {
        raise(loss_.status(), "{}, and no other path reaches it{}", loss_.message(), reasons());
    }
    if (local_) {
        raise(status_, "cannot connect{}. Check that the server is running and listens there",
              reasons());
    }
    raise(status_,
          "no transport reaches it{}. It offers {}; check that it is running, and that "
          "WEFT_TRANSPORTS and WEFT_DEVICES leave both sides a path in common",
          reasons(), address_.offered());
}

void Dialer::on_deadline() noexcept {
    endpoint_.guarded([this] {
        if (doubtful_) {
            for (const auto &link : endpoint_.links()) {
                reasons_.push_back(link->describe() + ": no answer within WEFT_KEEPALIVE_TIMEOUT");
            }
            give_up();
        }
        if (loss_ && !answered_) {
            if (!any_link(Link::State::greeting)) {
                give_up();
            }
            on_up(); // The peer's own dial has come, and it may be computing.
            return;
        }
        std::string silent = lookup_ ? "; its name is still being looked up" : "";
        for (const auto &link : endpoint_.links()) {
            silent += "; " + link->describe() +
                      (link->state == Link::State::connecting ? ": no answer" : ": no greeting");
        }
        raise(WEFT_ERR_TIMED_OUT,
              "not connected within {}{}{}. The peer must make progress{}; else check the "
              "network, or raise WEFT_CONNECT_TIMEOUT",
              describe(endpoint_.engine().config.connect_timeout), silent, reasons(),
              local_ ? ", and its application must accept or reject the call" : " to accept");
    });
}

} // namespace weft
