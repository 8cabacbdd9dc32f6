// SPDX-License-Identifier: BSD-3-Clause
// The one datagram queue pair of a device's port, with its buffers and its address handles.
#pragma once

#include "plugins/ud/exchange.hpp"
#include "plugins/verbs/events.hpp"
#include "plugins/verbs/lookup.hpp"
#include "plugins/verbs/network.hpp"
#include "support/host_charge.hpp"

#include <list>
#include <map>

namespace weft::ud {

struct Depths {
    unsigned send;
    unsigned receive;
    unsigned inline_size;
};

/// One send in this many asks for a completion, and speaks for those before it.
constexpr unsigned signal_interval = 32;
constexpr unsigned min_send_depth = 128;
// So while a frame waits for room, a completion is always on its way.
static_assert(signal_interval + wire::max_fragments <= min_send_depth);

/// Lines for the log. It may be the application's code, so the service thread leaves them here.
class Notes {
public:
    struct Line {
        weft_log_level_t level;
        std::string text;
    };

    explicit Notes(weft_log_level_t level) : level_(level) {}

    void add(weft_log_level_t level, const std::string &subject, const char *text) noexcept {
        if (level <= level_ && lines_.size() < 16) {
            with_reason(nullptr, [&] {
                lines_.push_back({level, "ud: " + subject + ": " + text});
            });
        }
    }

    [[nodiscard]] bool empty() const { return lines_.empty(); }
    std::vector<Line> take() noexcept { return std::exchange(lines_, {}); }

private:
    weft_log_level_t level_;
    std::vector<Line> lines_;
};

/// Every call needs the port's lock. Its routes must be gone before it is.
class QueuePair final : private Origin {
public:
    /// Everything in an ibv_ah_attr, without the padding.
    using Destination = std::array<std::uint64_t, 4>;

    /// `bell` is an eventfd that asks for on_bell().
    QueuePair(verbs::Network &network, unsigned port, const Depths &depths, Exchange &exchange,
              Notes &notes, int bell);

    [[nodiscard]] std::uint32_t number() const { return qp_->qp_num; }
    [[nodiscard]] int channel_fd() const { return channel_->fd; }
    [[nodiscard]] int events_fd() const { return events_.fd(); }

    /// Its links are down, and it should be destroyed once it has lent nothing and looks nothing
    /// up.
    [[nodiscard]] bool is_dead() const { return state_ == State::dead; }
    [[nodiscard]] bool has_lent() const { return !lent_.empty(); }
    [[nodiscard]] bool is_looking_up() const { return !errands_.empty(); }

    /// It has no room until its address handle has been made. The first one locks the buffers.
    std::unique_ptr<Route> route(const verbs::Path &path, std::uint32_t remote);

    /// Gives a batch of completions to the exchange, and returns whether more may be waiting. With
    /// Lifetime::delivery the packets' buffers are lent until take_back().
    bool pump(Lifetime lifetime) noexcept;
    void take_back() noexcept;

    /// Makes channel_fd() readable at the next completion.
    void notify() noexcept;
    void on_channel() noexcept;
    void on_events() noexcept;
    void on_bell() noexcept;

private:
    class Way;

    /// A slot's packet starts on a cache line. The device puts a routing header just before it.
    static constexpr std::size_t packet_offset = 64;
    static constexpr std::size_t routing_offset = packet_offset - sizeof(ibv_grh);

    /// The receive slots of a queue pair that has no links yet. A worker whose data another
    /// transport carries needs no more, and leaves the limit on locked memory to that.
    static constexpr unsigned lobby_slots = 32;

    enum class State : std::uint8_t { ready, broken, dead };

    struct Slots {
        HostCharge charge;
        verbs::Slab slab;
    };

    struct Handle {
        verbs::Ah ah; ///< Empty while it is being looked up.
        unsigned users = 0;
        std::uint64_t last_use = 0;                   ///< A value of `posted_`.
        std::shared_ptr<const Label> label = nullptr; ///< Of its latest route.
    };
    using Handles = std::map<Destination, Handle>;

    /// It counts as a user of its handle until it is done, and then has none.
    struct Errand : verbs::Lookup {
        using Lookup::Lookup;
        Handles::iterator handle;
        std::optional<wire::Header> reset; ///< To be sent once the handle is there.
        std::uint32_t remote = 0;
    };

    std::unique_ptr<Route> route_back(Bytes way_back) override;
    void reply(const wire::Header &reset) noexcept override;

    [[nodiscard]] Slots make_slots(std::size_t count) const;
    void grow();
    void create();
    void start();
    void modify(ibv_qp_attr attributes, int mask);
    void restart() noexcept;
    void note_error(const char *what) noexcept;
    void die(const char *reason) noexcept;

    [[nodiscard]] std::byte *slot(std::size_t index) const {
        return index < lobby_slots ? lobby_.slab->data + index * stride_
                                   : rest_.slab->data + (index - lobby_slots) * stride_;
    }
    [[nodiscard]] std::uint32_t key_of(std::size_t index) const {
        return (index < lobby_slots ? lobby_ : rest_).slab->lkey;
    }
    void receive(ibv_wc &completion, Lifetime lifetime) noexcept;
    void refill() noexcept;

    [[nodiscard]] unsigned room() const {
        return state_ == State::ready ? depths_.send - static_cast<unsigned>(posted_ - completed_)
                                      : 0;
    }
    unsigned post(Handle &handle, std::uint32_t remote, std::span<const Bytes> packets) noexcept;
    Handles::iterator acquire(const ibv_ah_attr &attributes);
    void finish(Errand &errand) noexcept;
    void release(Handles::iterator handle) noexcept;
    void on_sent(std::uint64_t count) noexcept;

    verbs::Network &network_;
    Exchange &exchange_;
    Notes &notes_;
    const unsigned port_;
    const std::string name_;
    const std::uint8_t port_number_;
    const std::uint16_t partition_index_;
    const std::size_t mtu_;
    const std::size_t stride_;
    Depths depths_;

    State state_ = State::ready;
    bool notifying_ = false;
    std::uint64_t posted_ = 0;
    std::uint64_t completed_ = 0;
    unsigned next_send_slot_ = 0;
    std::vector<unsigned> idle_; ///< Receive slots that are yet to be posted.
    std::vector<unsigned> lent_;
    ibv_wc *reading_ = nullptr;

    verbs::Factory factory_;
    verbs::Events events_;
    Slots lobby_;
    Slots rest_; ///< The other receive slots, then the send slots; empty until grow().
    Handles handles_;
    std::multimap<Destination, Handle> parked_; ///< Unused, but for sends that have not completed.
    verbs::Lookups<Errand> errands_;
    verbs::Channel channel_;
    verbs::Cq cq_;
    verbs::Qp qp_;
};

} // namespace weft::ud
