// SPDX-License-Identifier: BSD-3-Clause
// Event queues. The provider has no events, so they hold only what the application writes.
#include "adapters/libfabric/fabric.hpp"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>

namespace weft::fi {
namespace {

struct EventQueue : fid_eq {
    using Handle = fid_eq;

    Fabric &fabric;
    std::mutex mutex = {};
    std::condition_variable written = {};
    std::deque<std::pair<std::uint32_t, std::string>> events = {};
};

ssize_t wait_for_event(fid_eq *handle, std::uint32_t *event, void *buffer, size_t length,
                       int timeout, std::uint64_t flags) {
    auto &queue = static_cast<EventQueue &>(*handle);
    std::unique_lock lock(queue.mutex);
    const auto any = [&queue] { return !queue.events.empty(); };
    if (timeout < 0) {
        queue.written.wait(lock, any);
    } else if (!queue.written.wait_for(lock, std::chrono::milliseconds(timeout), any)) {
        return -FI_EAGAIN;
    }
    const auto &[kind, bytes] = queue.events.front();
    if (length < bytes.size()) {
        return -FI_ETOOSMALL;
    }
    *event = kind;
    const std::size_t copied = bytes.copy(static_cast<char *>(buffer), length);
    if ((flags & FI_PEEK) == 0) {
        queue.events.pop_front();
    }
    return static_cast<ssize_t>(copied);
}

ssize_t write_event(fid_eq *handle, std::uint32_t event, const void *buffer, size_t length,
                    std::uint64_t /*flags*/) {
    return guarded([&] {
        auto &queue = static_cast<EventQueue &>(*handle);
        const std::lock_guard lock(queue.mutex);
        queue.events.emplace_back(event, std::string(static_cast<const char *>(buffer), length));
        queue.written.notify_all();
        return static_cast<ssize_t>(length);
    });
}

int close_event_queue(fid *handle) {
    auto &queue = object_of<EventQueue>(handle);
    --queue.fabric.users;
    delete &queue;
    return 0;
}

} // namespace

int open_event_queue(fid_fabric *fabric, fi_eq_attr *attributes, fid_eq **queue, void *context) {
    static fi_ops generic = generic_calls(close_event_queue, unsupported, unsupported);
    static fi_ops_eq calls{
        .size = sizeof calls,
        .read =
            [](fid_eq *handle, std::uint32_t *event, void *buffer, size_t length,
               std::uint64_t flags) {
                return wait_for_event(handle, event, buffer, length, 0, flags);
            },
        .readerr = [](fid_eq *, fi_eq_err_entry *, std::uint64_t) -> ssize_t { return -FI_EAGAIN; },
        .write = write_event,
        .sread = wait_for_event,
        .strerror = [](fid_eq *, int status, const void *explanation, char *to,
                       size_t room) { return explain(status, explanation, to, room); }};
    if (attributes->wait_obj != FI_WAIT_NONE && attributes->wait_obj != FI_WAIT_UNSPEC &&
        attributes->wait_obj != FI_WAIT_YIELD) {
        return -FI_ENOSYS;
    }
    return guarded([&] {
        auto &owner = static_cast<Fabric &>(*fabric);
        *queue = new EventQueue{{{FI_CLASS_EQ, context, &generic}, &calls}, owner};
        ++owner.users;
        return 0;
    });
}

} // namespace weft::fi
