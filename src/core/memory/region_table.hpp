// SPDX-License-Identifier: BSD-3-Clause
// The regions that peers may access, looked up by workers without a lock.
#pragma once

#include "core/memory/number_index.hpp"
#include "support/list.hpp"
#include "support/random.hpp"

#include <weft/weft.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace weft {

/// What a peer must present to reach a region.
struct RegionName {
    /// The index of a name whose `secret` is the number that the application gave the region.
    static constexpr std::uint32_t by_number = UINT32_MAX;

    std::uint64_t secret = 0;
    std::uint32_t index = 0;
};

constexpr weft_persistence_t last_persistence = WEFT_PERSISTENCE_PMEM_UNCACHED;

/// Whether a CPU's writes become persistent by flushing its caches.
constexpr bool is_pmem(weft_persistence_t persistence) {
    return persistence == WEFT_PERSISTENCE_PMEM || persistence == WEFT_PERSISTENCE_PMEM_UNCACHED;
}

/// What a region lets peers do.
struct Grant {
    std::byte *base = nullptr;
    std::uint64_t length = 0;
    std::uint64_t access = 0;
    weft_persistence_t persistence = WEFT_PERSISTENCE_NONE;
    std::optional<std::uint64_t> number = {};
};

/// A worker announces the one entry that it is about to touch, and then checks that the entry is
/// still there. remove() retires the entry and then waits until no worker announces it.
class RegionTable {
    struct Entry {
        std::atomic<std::uint64_t> secret{0};
        Grant grant;
    };

public:
    /// One worker's access to the table.
    class Visitor : public Hook<> {
    public:
        explicit Visitor(RegionTable &table);
        ~Visitor();

        /// Null if there is no such region. Otherwise it stays until leave() or the next enter().
        const Grant *enter(RegionName name);
        void leave() { visiting_.store(nullptr, std::memory_order_release); }

    private:
        friend class RegionTable;

        /// Returns the entry's secret, which is zero if it has no region.
        std::uint64_t announce(const Entry *entry);
        const Grant *enter_numbered(std::uint64_t number, std::uint32_t index);

        RegionTable &table_;
        std::atomic<const Entry *> visiting_{nullptr};
    };

    /// Names the context in keys and handshakes.
    [[nodiscard]] std::uint64_t id() const { return id_; }

    RegionName add(const Grant &grant);
    /// On return no worker touches the region's memory for a peer.
    void remove(RegionName name) noexcept;

private:
    static constexpr std::size_t chunk_size = 4096;
    static constexpr std::size_t max_chunks = 4096;
    using Chunk = std::array<Entry, chunk_size>;

    [[nodiscard]] Entry *find(std::uint32_t index) const;
    /// For when a search without the lock has found nothing.
    std::uint32_t find_number_surely(std::uint64_t number);

    const std::uint64_t id_ = random_id();
    std::mutex mutex_;
    std::array<std::atomic<Chunk *>, max_chunks> directory_{};
    std::vector<std::unique_ptr<Chunk>> chunks_;
    std::vector<std::uint32_t> free_;
    List<Visitor> visitors_;
    /// Not `mutex_`, which is held while waiting for visitors.
    std::mutex numbers_mutex_;
    NumberIndex numbers_;
};

} // namespace weft
