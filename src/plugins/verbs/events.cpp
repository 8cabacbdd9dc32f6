// SPDX-License-Identifier: BSD-3-Clause
// Reads and acknowledges a device's events, notices its removal, and fills the mailboxes.
#include "plugins/verbs/open_device.hpp"

#include <array>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace weft::verbs {
namespace {

/// Beyond this, a subscriber that does not look is spared what its completions tell it anyway.
constexpr std::size_t max_waiting_events = 1 << 16;

constexpr const char *was_removed = " was removed";

Event::Kind kind_of(ibv_event_type type) {
    using enum Event::Kind;
    switch (type) {
    case IBV_EVENT_PORT_ERR:
        return port_down;
    case IBV_EVENT_PORT_ACTIVE:
        return port_up;
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_PKEY_CHANGE:
    case IBV_EVENT_GID_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
        return port_changed;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
        return qp_error;
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        return qp_drained;
    case IBV_EVENT_SRQ_ERR:
        return srq_error;
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return srq_low;
    case IBV_EVENT_CQ_ERR:
        return cq_error;
    default:
        return other;
    }
}

/// Acknowledges `raw`, until when its object cannot be destroyed.
Event digest(ibv_async_event &raw, const std::string &device) {
    using enum Event::Kind;
    Event event{kind_of(raw.event_type), raw.event_type, 0, 0, nullptr, {}};
    if (event.kind == port_down || event.kind == port_up || event.kind == port_changed) {
        event.port = raw.element.port_num;
    } else if (event.kind == qp_error || event.kind == qp_drained ||
               event.type == IBV_EVENT_COMM_EST || event.type == IBV_EVENT_SQ_DRAINED) {
        event.object = raw.element.qp;
        event.qp_number = raw.element.qp->qp_num;
    } else if (event.kind == srq_error || event.kind == srq_low) {
        event.object = raw.element.srq;
    } else if (event.kind == cq_error) {
        event.object = raw.element.cq;
    }
    ibv_ack_async_event(&raw);
    event.text = device + (event.port != 0 ? ":" + std::to_string(event.port) : "") + ": " +
                 ibv_event_type_str(event.type) +
                 (event.qp_number != 0 ? " of queue pair " + std::to_string(event.qp_number) : "");
    return event;
}

Event farewell(const std::string &text) {
    return {Event::Kind::device_gone, IBV_EVENT_DEVICE_FATAL, 0, 0, nullptr, text};
}

void add_to_set(const Fd &set, int fd) {
    epoll_event event{EPOLLIN, {}};
    if (fd >= 0 && epoll_ctl(set.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
        throw_errno("epoll_ctl");
    }
}

} // namespace

void Events::State::post(const Event &event) {
    if (events.size() < max_waiting_events || event.object == nullptr) {
        events.push_back(event);
        eventfd_write(bell.get(), 1);
    }
}

std::uint64_t OpenDevice::sysfs_identity() const {
    struct stat entry {};
    if (stat(context_->device->dev_path, &entry) == 0) {
        return entry.st_ino;
    }
    return errno == ENOENT ? 0 : identity_;
}

// Where a container withholds these messages, a removal is noticed only by a verb that fails.
void OpenDevice::watch_for_removal() {
    hotplug_ = Fd::try_open([] {
        return socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
                      NETLINK_KOBJECT_UEVENT);
    });
    const sockaddr_nl from_kernel{AF_NETLINK, 0, 0, 1};
    if (bind(hotplug_.get(), reinterpret_cast<const sockaddr *>(&from_kernel),
             sizeof from_kernel) != 0) {
        hotplug_.reset();
    }
    identity_ = sysfs_identity();
}

void OpenDevice::check_presence() {
    if (identity_ != 0 && !inherited() && sysfs_identity() != identity_) {
        std::unique_lock lock(mutex_);
        mark_gone(was_removed);
        let_go_if_unused(std::move(lock));
    }
}

void OpenDevice::mark_gone(const char *how) noexcept {
    if (gone_.exchange(true, std::memory_order_release)) {
        return;
    }
    how_gone_ = how;
    for (Events::State &mailbox : mailboxes_) {
        epoll_ctl(mailbox.set.get(), EPOLL_CTL_DEL, context_->async_fd, nullptr);
        epoll_ctl(mailbox.set.get(), EPOLL_CTL_DEL, hotplug_.get(), nullptr);
        eventfd_write(mailbox.bell.get(), 1);
    }
}

bool OpenDevice::read_hotplug() {
    bool removal = false;
    for (std::array<char, 512> message;;) {
        const ssize_t length = recv(hotplug_.get(), message.data(), message.size(), 0);
        if (length < 0 && errno != ENOBUFS) {
            return removal;
        }
        const std::string_view text(message.data(), std::max<ssize_t>(length, 0));
        removal = removal || length < 0 ||
                  (text.starts_with("remove@") && text.find("/uverbs") != text.npos);
    }
}

void OpenDevice::read_events() {
    for (ibv_async_event raw{}; !gone();) {
        if (ibv_get_async_event(context_, &raw) != 0) {
            if (errno == EIO) {
                mark_gone(was_removed);
            }
            break;
        }
        if (raw.event_type == IBV_EVENT_DEVICE_FATAL) {
            ibv_ack_async_event(&raw);
            mark_gone(" was removed or had a fatal error (see `dmesg`)");
            break;
        }
        const Event event = digest(raw, name_);
        for (Events::State &mailbox : mailboxes_) {
            mailbox.post(event);
        }
    }
}

void OpenDevice::subscribe(Events::State &mailbox) {
    const std::lock_guard lock(mutex_);
    if (gone()) {
        eventfd_write(mailbox.bell.get(), 1);
    } else {
        add_to_set(mailbox.set, context_->async_fd);
        add_to_set(mailbox.set, hotplug_.get());
    }
    mailboxes_.push_back(mailbox);
}

void OpenDevice::unsubscribe(Events::State &mailbox) noexcept {
    const std::lock_guard lock(mutex_);
    mailbox.unlink();
}

std::vector<Event> OpenDevice::collect(Events::State &mailbox) {
    std::unique_lock lock(mutex_);
    read_events();
    const bool removal = read_hotplug();
    if (removal && identity_ != 0 && sysfs_identity() != identity_) {
        mark_gone(was_removed);
    }
    // Made only here, where a lack of memory leaves the bell ringing.
    if (gone() && !mailbox.told_of_end) {
        mailbox.events.push_back(farewell(name_ + how_gone_));
        mailbox.told_of_end = true;
    }
    std::vector<Event> events = std::exchange(mailbox.events, {});
    if (eventfd_t rings = 0; !events.empty()) {
        eventfd_read(mailbox.bell.get(), &rings);
    }
    let_go_if_unused(std::move(lock));
    if (removal) {
        relist_for_cm();
    }
    return events;
}

Events::Events(std::shared_ptr<Device> device) : state_(std::make_unique<State>()) {
    state_->device = std::static_pointer_cast<OpenDevice>(std::move(device));
    state_->set = Fd::open("epoll_create", [] { return epoll_create1(EPOLL_CLOEXEC); });
    state_->bell = Fd::open("eventfd", [] { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); });
    add_to_set(state_->set, state_->bell.get());
    state_->device->subscribe(*state_);
}

Events::~Events() {
    if (state_->device->inherited()) {
        (void)state_.release(); // A child cannot trust the parent's lists.
    } else {
        state_->device->unsubscribe(*state_);
    }
}

int Events::fd() const {
    return state_->set.get();
}

std::vector<Event> Events::take() {
    return state_->device->inherited() ? std::vector<Event>() : state_->device->collect(*state_);
}

} // namespace weft::verbs
