// SPDX-License-Identifier: BSD-3-Clause
// Opens a port, and makes its links: those that it dials, and those that peers ask for.
#include "plugins/dc/port.hpp"

#include "support/random.hpp"

namespace weft::dc {

Port::Port(const weft_port_params_t &params)
    : weft_port_t{}, host_(*params.host), settings_(Settings::from(params.settings)),
      key_(random_id()), generation_(random_id()), network_(params, settings_.common),
      short_alarm_(poller_, [this] { on_short_alarm(); }),
      check_alarm_(poller_, [this] { check_links(); }) {
    const std::size_t count = network_.ports().size();
    adapters_.resize(count);
    std::vector<Error> failures;
    for (unsigned index = 0; index < count; ++index) {
        try {
            open_adapter(index);
            const auto made = adapters_[index]->target.addresses();
            targets_.insert(targets_.end(), made.begin(), made.end());
        } catch (const Error &error) {
            failures.push_back(error);
        }
    }
    if (count != 0 && failures.size() == count) {
        throw Error(failures[0]);
    }
    for (const Error &failure : failures) {
        log_to(host_, WEFT_LOG_WARN, std::string("dc leaves a port out: ") + failure.what());
    }
    address_ = pack_address(key_, targets_, network_.pack(std::vector<std::uint64_t>(count)));
    address = address_.data();
    address_length = address_.size();
    fd = poller_.fd();
}

void Port::open_adapter(unsigned index) {
    const verbs::LocalPort &port = network_.ports()[index];
    if (port.info.gids.empty()) {
        throw Error(WEFT_ERR_UNREACHABLE,
                    port.info.name + " has no GID; give its network interface an address");
    }
    adapters_[index] = std::make_unique<Adapter>(port, index, settings_, host_, poller_, key_,
                                                 max_targets / adapters_.size());
}

Link &Port::add_link(Adapter &adapter, const verbs::Path &path, Destination to) {
    if (vacant_.empty()) {
        vacant_.reserve(std::bit_ceil(links_.size() + 1)); // So that remove_link() cannot fail.
        links_.emplace_back();
        vacant_.push_back(links_.size() - 1);
    }
    const std::uint32_t index = vacant_.back();
    generation_ = std::max(generation_ + 1, 1U);
    const std::uint64_t id = std::uint64_t{generation_} << 32 | index;
    links_[index] = std::make_unique<Link>(*this, adapter, path, id, std::move(to));
    vacant_.pop_back();
    return *links_[index];
}

void Port::remove_link(const Link &link) noexcept {
    const std::uint32_t index = link.id();
    links_[index].reset();
    vacant_.push_back(index);
}

Link *Port::connect(Bytes peer, unsigned number) {
    const Routes routes = routes_to(peer);
    if (number >= routes.paths.size()) {
        throw Error(WEFT_ERR_NOT_FOUND, "there is no further path to the peer");
    }
    // A new target has a new number, which peers learn only from the links that this side dials.
    if (const unsigned index = routes.paths[number].port; !adapters_[index]) {
        network_.reopen(index);
        open_adapter(index);
    }
    const verbs::Path path = network_.path_to(routes.description, routes.numbers[number]);
    Adapter &adapter = *adapters_[path.port];
    if (target_at_start(adapter.target.addresses(), path) == 0) {
        throw Error(WEFT_ERR_UNREACHABLE,
                    path.device + " has come back with another GID or MTU; make a new worker");
    }
    const auto target = static_cast<std::uint32_t>(routes.paths[number].service);
    verbs::Ah handle = adapter.next_hops ? verbs::Ah() : adapter.site.factory.ah(path.ah);
    Link &link = add_link(adapter, path, {std::move(handle), target, routes.key});
    link.dial();
    return &link;
}

/// A request for a link, or the answer for one that is no more.
void Port::take_greeting(Adapter &adapter, const Header &header, Bytes rest) noexcept {
    std::optional<Hello> hello = read_hello(rest);
    weft_reason_t reason;
    const weft_status_t status = with_reason(&reason, [&] {
        if (!hello) {
            throw Error(WEFT_ERR_PROTOCOL, "it is malformed, or of another version");
        }
        hello->back.destination_port = adapter.index;
        const verbs::Path path = network_.path_back(hello->back);
        if (target_at_start(adapter.target.addresses(), path) == 0) {
            throw Error(WEFT_ERR_PROTOCOL, "it is for another GID or MTU");
        }
        const Greeting greeting{header, *hello, path};
        if (!adapter.next_hops) {
            answer(adapter, greeting, adapter.site.factory.ah(path.ah));
            return;
        }
        adapter.next_hops->find(path.ah,
                                [this, &adapter, greeting](verbs::Ah handle, const char *why) {
                                    if (handle) {
                                        answer(adapter, greeting, std::move(handle));
                                    } else {
                                        ignore_caller(adapter, WEFT_ERR_UNREACHABLE, why);
                                    }
                                });
    });
    if (status != WEFT_OK) {
        ignore_caller(adapter, status, reason.text);
    }
}

void Port::answer(Adapter &adapter, const Greeting &greeting, verbs::Ah handle) noexcept {
    const Hello &hello = greeting.hello;
    Link *link = nullptr;
    weft_reason_t reason;
    const weft_status_t status = with_reason(&reason, [&] {
        link = &add_link(adapter, greeting.path, {std::move(handle), hello.target, hello.key});
    });
    if (status != WEFT_OK) {
        ignore_caller(adapter, status, reason.text);
    } else if (greeting.header.type == Type::connect && !closing_) {
        link->accept(greeting.header, hello);
    } else {
        link->disown(hello);
    }
}

void Port::ignore_caller(const Adapter &adapter, weft_status_t status,
                         const char *reason) noexcept {
    with_reason(nullptr, [&] {
        log_to(host_, status == WEFT_ERR_PROTOCOL ? WEFT_LOG_DEBUG : WEFT_LOG_WARN,
               "dc on " + adapter.site.port.info.name + " ignores a caller: " + reason);
    });
}

} // namespace weft::dc
