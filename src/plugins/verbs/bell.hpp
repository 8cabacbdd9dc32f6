// SPDX-License-Identifier: BSD-3-Clause
// Watches a descriptor that something else owns.
#pragma once

#include "support/poller.hpp"

namespace weft::verbs {

class Bell final : EventSource {
public:
    Bell(const Poller &poller, std::function<void()> action)
        : EventSource(poller), set_(poller), action_(std::move(action)) {}
    Bell(const Poller &poller, int fd, std::function<void()> action)
        : Bell(poller, std::move(action)) {
        attach(fd);
    }
    Bell(const Bell &) = delete;
    Bell &operator=(const Bell &) = delete;
    ~Bell() override { detach(); }

    /// Does nothing if it is attached already, or `fd` is negative. `fd` must outlast the watch.
    void attach(int fd) {
        if (watched_ < 0 && fd >= 0) {
            epoll_event event{EPOLLIN, {static_cast<EventSource *>(this)}};
            if (epoll_ctl(set_.fd(), EPOLL_CTL_ADD, fd, &event) != 0) {
                throw_errno("epoll_ctl");
            }
            watched_ = fd;
        }
    }

    void detach() noexcept {
        if (watched_ >= 0) {
            epoll_ctl(set_.fd(), EPOLL_CTL_DEL, std::exchange(watched_, -1), nullptr);
        }
    }

private:
    void ready(std::uint32_t /*events*/) override { action_(); }

    const Poller &set_;
    std::function<void()> action_;
    int watched_ = -1;
};

} // namespace weft::verbs
