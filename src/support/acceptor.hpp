// SPDX-License-Identifier: BSD-3-Clause
// Accepts connections on listening sockets, and waits out a shortage of descriptors or memory.
#pragma once

#include "support/plugin_calls.hpp"
#include "support/poller.hpp"

#include <algorithm>
#include <list>
#include <sys/socket.h>

namespace weft {

/// A socket that never blocks.
inline Fd open_socket(int family, int type) {
    return Fd::open("socket",
                    [=] { return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

class Acceptor {
public:
    /// `accepted` is given each new socket. If it throws, that connection is dropped.
    Acceptor(const Poller &poller, const weft_host_t &host, const char *transport,
             std::function<void(Fd)> accepted)
        : poller_(poller), host_(host), transport_(transport), accepted_(std::move(accepted)),
          retry_(poller, [this] { resume(); }) {}

    void add(Fd listening) { listeners_.emplace_back(*this, std::move(listening)).watch(EPOLLIN); }

    /// Closes every descriptor. Unlike destruction, this may happen while the poller dispatches.
    void close() noexcept {
        for (Listener &listener : listeners_) {
            listener.close();
        }
        retry_.close();
    }

private:
    static constexpr unsigned batch = 32;
    static constexpr std::chrono::milliseconds retry_delay{50};

    class Listener final : public EventSource {
    public:
        Listener(Acceptor &owner, Fd fd)
            : EventSource(owner.poller_, std::move(fd)), owner_(owner) {}

        void ready(std::uint32_t /*events*/) override {
            for (unsigned i = 0; i < batch && fd() >= 0 && owner_.accept_from(*this); ++i) {
            }
        }

    private:
        Acceptor &owner_;
    };

    /// Linux hands on the network errors of the connection that it was about to give.
    static bool is_passing(int code) {
        constexpr std::array codes{EAGAIN,      EINTR,     ECONNABORTED, ENETDOWN,     EPROTO,
                                   ENOPROTOOPT, EHOSTDOWN, ENONET,       EHOSTUNREACH, ENETUNREACH};
        return std::ranges::count(codes, code) != 0;
    }

    /// Returns whether to try for another.
    bool accept_from(Listener &listener) {
        Fd socket = Fd::try_open(
            [&] { return accept4(listener.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
        if (!socket) {
            const int code = errno;
            if (!is_passing(code)) {
                pause(listener, code);
            }
            return false;
        }
        weft_reason_t reason;
        if (with_reason(&reason, [&] { accepted_(std::move(socket)); }) != WEFT_OK) {
            log_to(host_, WEFT_LOG_INFO, transport_ + ": dropped a connection: " + reason.text);
        }
        return true;
    }

    /// The connection stays in the backlog, so a listener that was still watched would spin.
    void pause(Listener &listener, int code) {
        listener.unwatch();
        retry_.set(retry_delay);
        if (!std::exchange(warned_, true)) {
            log_to(host_, WEFT_LOG_WARN,
                   describe_errno(transport_ + ": new connections must wait: accept", code));
        }
    }

    void resume() {
        for (Listener &listener : listeners_) {
            if (with_reason(nullptr, [&] { listener.watch(EPOLLIN); }) != WEFT_OK) {
                retry_.set(retry_delay);
            }
        }
    }

    const Poller &poller_;
    const weft_host_t &host_;
    std::string transport_;
    std::function<void(Fd)> accepted_;
    Alarm retry_;
    std::list<Listener> listeners_;
    bool warned_ = false;
};

} // namespace weft
