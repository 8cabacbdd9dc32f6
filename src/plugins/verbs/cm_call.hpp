// SPDX-License-Identifier: BSD-3-Clause
// rdma_connect on a thread of its own. Soft-iWARP stays in it until TCP has connected, which takes
// two minutes if the network drops everything.
#pragma once

#include "support/fd.hpp"
#include "support/quiet_thread.hpp"

#include <atomic>
#include <rdma/rdma_cma.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <vector>

namespace weft::verbs {

class CmCall {
public:
    /// The kernel makes no event if rdma_connect itself fails. Then the epoll `set` becomes
    /// readable, with this object as the data.
    CmCall(rdma_cm_id &id, const rdma_conn_param &asked, int set)
        : id_(id), set_(set), asked_(asked),
          data_(static_cast<const std::byte *>(asked.private_data),
                static_cast<const std::byte *>(asked.private_data) + asked.private_data_len),
          failed_(Fd::open("eventfd", [] { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); })) {
        asked_.private_data = data_.data();
        epoll_event event{EPOLLIN, {.ptr = this}};
        if (epoll_ctl(set, EPOLL_CTL_ADD, failed_.get(), &event) != 0) {
            throw_errno("epoll_ctl");
        }
        thread_ = start_quiet_thread([this] {
            if (rdma_connect(&id_, &asked_) != 0) {
                error_ = errno;
                eventfd_write(failed_.get(), 1);
            }
        });
    }

    /// Waits for rdma_connect. Not in a forked child.
    ~CmCall() {
        thread_.join();
        epoll_ctl(set_, EPOLL_CTL_DEL, failed_.get(), nullptr);
    }

    [[nodiscard]] rdma_cm_id &id() const { return id_; }

    /// The errno, once the set has named this object, which it then does no more.
    int take_error() {
        eventfd_t count = 0;
        eventfd_read(failed_.get(), &count);
        return error_;
    }

private:
    rdma_cm_id &id_;
    int set_;
    rdma_conn_param asked_;
    std::vector<std::byte> data_;
    Fd failed_;
    std::atomic<int> error_ = 0;
    std::thread thread_;
};

} // namespace weft::verbs
