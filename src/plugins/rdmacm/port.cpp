// SPDX-License-Identifier: BSD-3-Clause
// Starts calls, turns requests into links, and services the links.
#include "plugins/rdmacm/port.hpp"

namespace weft::rdmacm {
namespace {

/// Each makes a queue pair, which is slow.
constexpr unsigned requests_per_poll = 8;

} // namespace

Port::Port(const weft_host_t &host, Options options)
    : weft_port_t{}, host_(host), options_(std::make_shared<Options>(std::move(options))),
      sweeps_(poller_, [this] { departures_->sweep(); }),
      requests_(poller_, [this] { has_requests_ = true; }) {
    fd = poller_.fd();
    sweeps_.attach(departures_->fd());
}

verbs::CmChannel &Port::channel() {
    if (!channel_) {
        channel_.emplace(&host_, transport);
    }
    requests_.attach(channel_->fd());
    return *channel_;
}

Port::Watch::Watch(Port &port, ibv_context &context)
    : handle(context.device), events(verbs::Device::of(&context)),
      bell(port.poller_, events.fd(), [&port] { port.has_device_events_ = true; }) {}

void Port::watch(ibv_context *context) {
    const auto has_it = [context](const Watch &each) { return each.handle == context->device; };
    if (context != nullptr && std::ranges::none_of(watches_, has_it)) {
        watches_.emplace_back(*this, *context);
    }
}

void Port::check_devices() {
    watches_.remove_if([this](Watch &watch) {
        const std::vector<verbs::Event> events = watch.events.take();
        if (events.empty() || events.back().kind != verbs::Event::Kind::device_gone) {
            return false;
        }
        for (Link &link : links_) {
            wake(link);
        }
        for (Listener::Post &post : posts_) {
            if (post.id.device() == watch.handle) {
                give_up(post);
            }
        }
        return true;
    });
}

void Port::give_up(Listener::Post &post) noexcept {
    post.unlink();
    const verbs::CmId id = std::move(post.id);
    with_reason(nullptr, [&] {
        log_to(host_, WEFT_LOG_WARN,
               "rdmacm: no longer listening on " + verbs::describe_cm_address(id.local()) +
                   ", as " + port_name_of(id) +
                   " is gone; make the listener again when it is back");
    });
}

Link *Port::dial(const net::SocketAddress &remote, std::optional<net::SocketAddress> local) {
    const int family = remote.ip().family();
    if (remote.ip().is_loopback()) {
        throw Error(WEFT_ERR_UNREACHABLE, remote.text() + ": loopback has no RDMA device");
    }
    if (local && local->ip() == net::Ip::any(local->ip().family())) {
        local = net::SocketAddress(net::Ip::any(family), local->port());
    } else if (local && local->ip().family() != family) {
        throw Error(WEFT_ERR_UNREACHABLE, "the local address " + local->text() +
                                              " is of another family than " + remote.text());
    }
    return new Link(*this, std::make_unique<Connection>(host_, options_, remote, local));
}

unsigned Port::attend() noexcept {
    unsigned events = poller_.dispatch();
    if (std::exchange(has_device_events_, false)) {
        with_reason(nullptr, [this] { check_devices(); });
    }
    if (std::exchange(has_requests_, false)) {
        take_requests();
    }
    // One that wakes itself again waits for the next poll.
    for (std::size_t left = awake_.count(); left != 0 && !awake_.empty(); --left, ++events) {
        awake_.pop_front()->service();
    }
    return events;
}

void Port::take_requests() noexcept {
    bool more = true;
    for (unsigned count = 0; more && count < requests_per_poll; ++count) {
        with_reason(nullptr, [&] {
            std::optional<verbs::CmEvent> event = channel_->next();
            more = event.has_value();
            if (event) {
                on_event(*event);
            }
        });
    }
}

void Port::on_event(verbs::CmEvent &event) {
    auto &post = *static_cast<Listener::Post *>(event.owner);
    if (event.request) {
        admit(event, post.owner);
    } else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        give_up(post);
    }
}

void Port::admit(verbs::CmEvent &event, void *owner) {
    const std::string ends = event.request.describe();
    std::unique_ptr<Link> link;
    weft_reason_t why;
    const weft_status_t status = with_reason(&why, [&] {
        watch(event.request.get()->verbs);
        const sa_family_t family = event.request.remote().sa_family;
        if ((family != AF_INET && family != AF_INET6) || !wire::Hail::is_in(event.private_data())) {
            throw Error(WEFT_ERR_PROTOCOL, "the caller is not Weft");
        }
        link = std::make_unique<Link>(
            *this, std::make_unique<Connection>(host_, options_, std::move(event.request)));
    });
    if (status != WEFT_OK) {
        const bool shortage =
            status == WEFT_ERR_LIMIT || status == WEFT_ERR_NO_MEMORY || status == WEFT_ERR_SYSTEM;
        log_to(host_, shortage && !std::exchange(warned_, true) ? WEFT_LOG_WARN : WEFT_LOG_DEBUG,
               "rdmacm: turned a request away (" + ends + "): " + why.text);
        return;
    }
    link->listener = owner;
    if (host_.incoming(&host_, link.get()) == WEFT_OK) {
        (void)link.release(); // The core retires it.
    }
}

} // namespace weft::rdmacm
