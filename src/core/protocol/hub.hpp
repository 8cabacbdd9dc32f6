// SPDX-License-Identifier: BSD-3-Clause
// A worker's switchboard, with the state that each protocol keeps for all of its endpoints.
#pragma once

#include "core/base/id_table.hpp"
#include "core/endpoint/switchboard.hpp"
#include "core/memory/guard.hpp"
#include "core/memory/region_table.hpp"
#include "core/protocol/matcher.hpp"
#include "core/protocol/peer.hpp"

#include <vector>

namespace weft {

class RegistrationCache;

struct AmHandler {
    weft_am_handler_t function = nullptr;
    void *user_data = nullptr;
};

class Hub : public Switchboard {
public:
    Hub(Engine &engine, RegionTable &table, RegistrationCache &shared_cache)
        : Switchboard(engine, table.id()), tags(engine.pool), notifications(engine.pool),
          regions(table), cache(shared_cache) {}

    [[nodiscard]] AmHandler am_handler(unsigned id) const {
        return id < am_handlers.size() ? am_handlers[id] : AmHandler{};
    }

    /// Fills in the callbacks by which a plugin reports to this worker.
    static void serve(Port &port);

    /// How many endpoints' worth of active messages, and of stream bytes, is kept for peers that
    /// are gone before the application has taken any notice of them.
    static constexpr std::uint64_t leftover_windows = 4;

    Matcher tags;
    Matcher notifications;
    std::uint64_t held_messages = 0;
    std::uint64_t held_bytes = 0;
    RegionTable::Visitor regions;
    RegistrationCache &cache;
    Guard guard;
    IdTable<Operation> operations;
    std::vector<AmHandler> am_handlers;
    List<Parcel> am_orphans; ///< Active messages whose id has no handler.
    std::uint64_t am_orphan_bytes = 0;
    bool warned_of_orphans = false;
    List<Peer, DirtyTag> dirty;
    List<Peer, ReadableTag> readable;
    /// Endpoints that ended with unread stream data before the application created them.
    List<Peer, ReadableTag> unclaimed;
    weft_peer_handler_t on_peer = nullptr;
    void *user_data = nullptr;

protected:
    ~Hub() = default;

    /// Ends every endpoint and operation, and drops all that waits for the application.
    void shut_down() noexcept;

private:
    Endpoint &make_endpoint(const Pairing &pairing, std::string name) override;
    void on_established(Endpoint &endpoint) override;
};

inline Hub &Peer::hub() const {
    return static_cast<Hub &>(board());
}

} // namespace weft
