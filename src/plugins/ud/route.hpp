// SPDX-License-Identifier: BSD-3-Clause
// All that the protocol needs from below: a clock, and ways to send datagrams.
#pragma once

#include "plugins/ud/wire.hpp"

#include <chrono>
#include <memory>
#include <string>
#include <vector>

namespace weft::ud {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::nanoseconds;
using ReadClock = Time (*)();

constexpr Time never = Time::max();

/// What a link says of its route. Links to one remote port share it.
struct Label {
    std::string device;
    std::string remote;
    std::uint64_t bandwidth = 0;
    std::uint32_t queue_pair = 0;

    bool operator==(const Label &) const = default;
};

/// One link's way to its peer. Packets may be lost, doubled and reordered, but not altered.
class Route {
public:
    virtual ~Route() = default;

    /// How many packets post() takes now. After a shortage, Exchange::on_room() must be called.
    [[nodiscard]] virtual unsigned room() const = 0;

    /// Copies at most wire::max_fragments packets. Returns how many completions they will cost.
    virtual unsigned post(std::span<const Bytes> packets) noexcept = 0;

    /// Whether it fails when `part` does, which is any object of the implementation's.
    [[nodiscard]] virtual bool needs(const void *part) const = 0;

    /// Never null.
    [[nodiscard]] virtual std::shared_ptr<const Label> label() const {
        return std::make_shared<Label>();
    }

    /// A dialer's, until it is open: what the peer gives to Origin::route_back().
    std::unique_ptr<std::vector<std::byte>> way_back;
    std::uint32_t mtu = 0;
};

/// Whoever sent the packet that is being read.
class Origin {
public:
    /// `way_back` is untrusted. Throws if there is no such route.
    virtual std::unique_ptr<Route> route_back(Bytes way_back) = 0;

    /// Sends a packet without a body there, if that is easy.
    virtual void reply(const wire::Header &reset) noexcept = 0;

protected:
    ~Origin() = default;
};

} // namespace weft::ud
