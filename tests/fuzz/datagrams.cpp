// SPDX-License-Identifier: BSD-3-Clause
// ud's protocol, with damaged copies of its own packets thrown into a conversation.
#include "fuzz/fuzz.hpp"
#include "rdma/ud_fabric.hpp"

namespace weft::test {
namespace {

void disturb(Fabric &fabric, Host &host, const std::vector<Fabric::Datagram> &seen,
             Script &script) {
    End *end = host.ends.empty() ? nullptr : &host.ends[script.below(host.ends.size())];
    const std::size_t choice = script.below(8);
    if (choice == 0) {
        fabric.weather.loss = static_cast<unsigned>(script.below(101));
    } else if (choice == 1) {
        host.away = !host.away;
    } else if (choice == 2 && end != nullptr && end->link != nullptr) {
        host.retire(*end);
    } else if (choice == 3 && end != nullptr) {
        end->to_send += script.below(8);
    } else if (!seen.empty()) {
        Fabric::Datagram forged = seen[seen.size() - 1 - script.below(seen.size())];
        forged.bytes = script.damaged(forged.bytes);
        fabric.inject(forged);
    }
}

TEST_ONCE(fuzz_datagrams) {
    fuzz("datagrams", [](Script &script) {
        Fabric fabric;
        const std::array hosts{&fabric.add(ud::wire::max_mtu), &fabric.add(ud::wire::max_mtu)};
        std::vector<Fabric::Datagram> seen;
        fabric.tap = [&](const Fabric::Datagram &datagram) { seen.push_back(datagram); };
        for (Host *host : hosts) {
            host->trusting = false;
        }
        hosts[0]->dial(*hosts[1]).to_send = 2;
        while (!script.ended()) {
            disturb(fabric, *hosts[script.below(2)], seen, script);
            fabric.run(std::chrono::microseconds(1 << script.below(20)));
        }
        // Whatever was said, links that the hosts give up are gone in the end.
        for (Host *host : hosts) {
            host->away = false;
            host->refuses = true;
            for (End &end : host->ends) {
                if (end.link != nullptr) {
                    host->retire(end);
                }
            }
        }
        CHECK(fabric.run(
            1min, [&] { return hosts[0]->exchange->empty() && hosts[1]->exchange->empty(); }));
    });
}

} // namespace
} // namespace weft::test
