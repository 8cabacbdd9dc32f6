// SPDX-License-Identifier: BSD-3-Clause
// A made-up datagram network with a clock of its own, and hosts on it that run ud's protocol.
#pragma once

#include "harness/check.hpp"
#include "harness/data.hpp"
#include "plugins/ud/exchange.hpp"

#include <deque>
#include <functional>
#include <list>
#include <map>

namespace weft::test {

using namespace std::chrono_literals;

inline ud::Time fake_time;

/// The shape of a link's frame number `n`: mostly short, with every magnitude up to `limit`.
struct Shape {
    Shape(std::uint64_t n, std::size_t limit, bool varied) {
        Random random(n);
        header = varied ? 8 + 8 * random.below(8) : 16;
        length = !varied            ? limit
                 : random.one_in(9) ? limit - random.below(2)
                                    : random.below((limit >> random.below(16)) + 1);
    }
    std::size_t header;
    std::size_t length;
};

/// One end of a link. It sends numbered frames, and checks those that it receives.
struct End {
    ud::Link *link = nullptr;
    bool up = false;
    bool busy = false;
    std::optional<weft_status_t> down;
    std::string reason;
    std::size_t to_send = 0;
    std::size_t sent = 0;
    std::size_t received = 0;
    std::size_t placed = 0;
    std::optional<std::size_t> fixed_length; ///< Else they vary. Both ends must agree.
    bool trusting = true;                    ///< Whether frames must be the peer's own.
    Buffer landing;

    [[nodiscard]] Shape shape(std::size_t n) const {
        return {n, fixed_length.value_or(link->max_payload), !fixed_length};
    }

    [[nodiscard]] weft_link_stats_t stats() const {
        auto result = sized<weft_link_stats_t>();
        link->query(result);
        return result;
    }

    void send_some() {
        while (link != nullptr && up && !busy && sent < to_send) {
            const Buffer header = pattern(shape(sent).header, ~sent);
            Buffer payload = pattern(shape(sent).length, sent);
            const std::size_t cut = payload.size() / 3;
            const std::array<iovec, 3> pieces{{{payload.data(), cut},
                                               {nullptr, 0},
                                               {payload.data() + cut, payload.size() - cut}}};
            busy = link->send(bytes_at(header.data(), header.size()), pieces) == WEFT_ERR_BUSY;
            sent += busy ? 0 : 1;
        }
    }

    void on_frame(const void *header, std::size_t header_length, const void *payload,
                  std::size_t length) {
        CHECK(is_header_length(header_length) && length <= link->max_payload);
        CHECK_EQ((reinterpret_cast<uintptr_t>(header) | reinterpret_cast<uintptr_t>(payload)) % 8,
                 0);
        placed += payload == nullptr ? 1 : 0;
        const auto *bytes = payload ? static_cast<const std::uint8_t *>(payload) : landing.data();
        const bool good_header =
            has_pattern({static_cast<const std::uint8_t *>(header), header_length}, ~received);
        const bool good_payload = has_pattern({bytes, length}, received);
        CHECK(!trusting ||
              (good_header && good_payload && header_length == shape(received).header &&
               length == shape(received).length));
        ++received;
    }
};

struct Weather {
    unsigned loss = 0; ///< Each in percent.
    unsigned duplication = 0;
    unsigned reordering = 0;
    unsigned staleness = 0; ///< A copy comes up to a second later.
    std::size_t longest = SIZE_MAX;
    ud::Duration spacing = 0ns; ///< Of a bottleneck before each host, which queues 32 packets.
};

class Fabric;

class Host : weft_host_t {
public:
    static constexpr ud::Tuning tuning{256, 3s, 2s};

    Host(Fabric &fabric, std::size_t mtu);
    Host(const Host &) = delete;
    Host &operator=(const Host &) = delete;

    /// Forgets everything, as a process does that is started again.
    void restart();
    End &dial(Host &peer);
    void retire(End &end);
    void step();

    std::optional<ud::Exchange> exchange;
    std::deque<End> ends;
    std::deque<std::pair<Host *, Buffer>> arrived;
    ud::Time free_at;  ///< Its bottleneck.
    bool away = false; ///< Only the service thread runs.
    bool stopped = false;
    bool refuses = false;
    bool trusting = true; ///< For the ends to come.

private:
    struct Way;
    struct Sender;

    template <class Body> static void callback(weft_link_t *link, Body body) {
        guarded([&] {
            End &end = *static_cast<End *>(link->owner);
            CHECK(!end.down && end.link == link);
            body(end);
        });
    }

    End &adopt(weft_link_t *link);

    Fabric &fabric_;
    std::size_t mtu_;
    unsigned room_ = 128;
};

class Fabric {
public:
    static constexpr ud::Duration latency = 50us;

    struct Datagram {
        Host *from;
        Host *to;
        Buffer bytes;
    };

    explicit Fabric(std::uint64_t seed = 1) : random(seed) { fake_time = ud::Time(1h); }

    Host &add(std::size_t mtu = 1024) { return hosts_.emplace_back(*this, mtu); }

    void carry(Host &from, Host &to, Bytes packet) {
        const auto *bytes = reinterpret_cast<const std::uint8_t *>(packet.data());
        Datagram datagram{&from, &to, {bytes, bytes + packet.size()}};
        ++packets;
        if (tap) {
            tap(datagram);
        }
        const ud::Time leaves = std::max(to.free_at, fake_time) + weather.spacing;
        if (happens(weather.loss) || packet.size() > weather.longest ||
            leaves - fake_time > 32 * weather.spacing) {
            return;
        }
        to.free_at = leaves;
        if (happens(weather.duplication)) {
            inject(datagram, leaves - fake_time + random_up_to(200us));
        }
        if (happens(weather.staleness)) {
            inject(datagram, random_up_to(1s));
        }
        inject(datagram, leaves - fake_time + random_up_to(happens(weather.reordering) ? 3ms : 0s));
    }

    void inject(const Datagram &datagram, ud::Duration delay = 0s) {
        flying_.emplace(fake_time + latency + delay, datagram);
    }

    /// Returns whether `done` came true within `limit`.
    bool run(ud::Duration limit, const std::function<bool()> &done = {}) {
        for (const ud::Time end = fake_time + limit;;) {
            while (!flying_.empty() && flying_.begin()->first <= fake_time) {
                Datagram datagram = std::move(flying_.extract(flying_.begin()).mapped());
                datagram.to->arrived.emplace_back(datagram.from, std::move(datagram.bytes));
            }
            const std::size_t before = packets;
            ud::Time next = end;
            for (Host &host : hosts_) {
                if (!host.stopped) {
                    host.step();
                    const bool news = !host.away && host.exchange->has_news();
                    next = std::min(next, news ? fake_time : host.exchange->next_alarm());
                }
            }
            throw_deferred_failure();
            if (const bool finished = done && done(); finished || fake_time >= end) {
                return finished;
            }
            next = packets != before ? fake_time : next; // Sends complete in the next step.
            next = flying_.empty() ? next : std::min(next, flying_.begin()->first);
            fake_time = std::max(next, fake_time + 10us);
        }
    }

    ud::Duration random_up_to(ud::Duration most) {
        return ud::Duration(random.below(most.count() + 1));
    }

    Random random;
    Weather weather;
    std::function<void(Datagram &)> tap;
    std::size_t packets = 0;

private:
    bool happens(unsigned percent) { return random.below(100) < percent; }

    std::list<Host> hosts_;
    std::multimap<ud::Time, Datagram> flying_;
};

struct Host::Way final : ud::Route {
    Way(Host &from, Host &to) : from(from), to(to) { mtu = from.mtu_; }

    [[nodiscard]] unsigned room() const override { return from.room_; }
    [[nodiscard]] bool needs(const void *part) const override { return part == &from; }

    unsigned post(std::span<const Bytes> packets) noexcept override {
        guarded([&] {
            CHECK_LE(packets.size(), std::min(from.room_, ud::wire::max_fragments));
            for (const Bytes packet : packets) {
                CHECK_LE(packet.size(), std::min(from.mtu_, to.mtu_));
                --from.room_;
                from.fabric_.carry(from, to, packet);
            }
        });
        return 0;
    }

    Host &from;
    Host &to;
};

struct Host::Sender final : ud::Origin {
    Sender(Host &here, Host &there) : here(here), there(there) {}

    std::unique_ptr<ud::Route> route_back(Bytes /*way_back*/) override {
        return std::make_unique<Way>(here, there);
    }

    void reply(const ud::wire::Header &reset) noexcept override {
        here.fabric_.carry(here, there, bytes_at(&reset, sizeof reset));
    }

    Host &here;
    Host &there;
};

inline Host::Host(Fabric &fabric, std::size_t mtu)
    : weft_host_t{sizeof(weft_host_t)}, fabric_(fabric), mtu_(mtu) {
    incoming = [](const weft_host_t *raw, weft_link_t *link) {
        auto &host = *static_cast<Host *>(const_cast<weft_host_t *>(raw));
        if (!host.refuses) {
            host.adopt(link).up = true;
        }
        return host.refuses ? WEFT_ERR_LIMIT : WEFT_OK;
    };
    up = [](weft_link_t *link) {
        callback(link, [](End &end) { CHECK(!std::exchange(end.up, true)); });
    };
    frame = [](weft_link_t *link, const void *header, size_t header_length, const void *payload,
               size_t length) {
        callback(link, [&](End &end) { end.on_frame(header, header_length, payload, length); });
    };
    place = [](weft_link_t *link, const void *, size_t, size_t length) -> void * {
        End &end = *static_cast<End *>(link->owner);
        end.landing.resize(length);
        return end.received % 2 == 0 ? end.landing.data() : nullptr;
    };
    writable = [](weft_link_t *link) {
        callback(link, [](End &end) {
            CHECK(std::exchange(end.busy, false));
            end.send_some();
        });
    };
    down = [](weft_link_t *link, weft_status_t status, const char *reason) {
        callback(link, [&](End &end) {
            end.down = status;
            end.reason = reason;
        });
    };
    restart();
}

inline void Host::restart() {
    ends.clear();
    exchange.emplace(
        static_cast<weft_host_t &>(*this), tuning, [] { return fake_time; }, fabric_.random.next());
}

inline End &Host::adopt(weft_link_t *link) {
    End &end = ends.emplace_back();
    end.link = static_cast<ud::Link *>(link);
    end.trusting = trusting;
    link->owner = &end;
    return end;
}

inline End &Host::dial(Host &peer) {
    exchange->read_clock();
    return adopt(&exchange->connect(std::make_unique<Way>(*this, peer)));
}

inline void Host::retire(End &end) {
    exchange->retire(*std::exchange(end.link, nullptr));
    exchange->flush();
}

inline void Host::step() {
    struct NoLock {
        void lock() {}
        void unlock() {}
    } none;
    exchange->read_clock();
    room_ = 128;
    exchange->on_room();
    auto batch = std::exchange(arrived, {});
    for (auto &[from, bytes] : batch) {
        Sender sender(*this, *from);
        exchange->receive(bytes_at(bytes.data(), bytes.size()), sender,
                          away ? ud::Lifetime::call : ud::Lifetime::delivery);
    }
    exchange->ring_alarms();
    if (!away) {
        exchange->deliver(none);
        for (End &end : ends) {
            end.send_some();
        }
    }
    exchange->flush();
}

} // namespace weft::test
