// SPDX-License-Identifier: BSD-3-Clause
// All that a worker has on one device port, and the descriptors that tell of its work.
#pragma once

#include "plugins/dc/next_hops.hpp"
#include "plugins/dc/pool.hpp"
#include "plugins/dc/target.hpp"
#include "plugins/verbs/bell.hpp"
#include "plugins/verbs/events.hpp"

namespace weft::dc {

struct Adapter {
    Adapter(const verbs::LocalPort &port, unsigned index, const Settings &settings,
            const weft_host_t &host, const Poller &poller, std::uint64_t key, std::size_t most_gids)
        : index(index), site(port, settings, host), events(port.device),
          channel(site.factory.channel()), target(site, channel.get(), key, index, most_gids),
          pool(site, channel.get()),
          completion_bell(poller, channel->fd, [this] { verbs::drain_channel(channel.get()); }),
          event_bell(poller, events.fd(), [this] { has_events = true; }) {
        if (port.info.fabric == verbs::Fabric::roce) {
            next_hops.emplace(poller, site.factory);
        }
    }

    const unsigned index; ///< In verbs::Network::ports().
    const Site site;
    verbs::Events events;
    verbs::Channel channel;
    Target target;
    Pool pool;
    std::optional<NextHops> next_hops; ///< Only on RoCE; elsewhere a handle is made at once.
    verbs::Bell completion_bell;
    verbs::Bell event_bell;
    bool has_events = false;
};

} // namespace weft::dc
