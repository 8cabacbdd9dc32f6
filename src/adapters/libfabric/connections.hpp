// SPDX-License-Identifier: BSD-3-Clause
// An endpoint's connections: one of Weft's endpoints for each peer, made when it is first needed.
#pragma once

#include "adapters/libfabric/address_vector.hpp"

#include <functional>
#include <unordered_map>

namespace weft::fi {

class Connections {
public:
    /// Until then no address leads anywhere.
    void start(weft_worker_t *worker, const AddressVector &addresses) {
        worker_ = worker;
        addresses_ = &addresses;
    }

    /// Null if there is no such address.
    [[gnu::always_inline]] weft_endpoint_t *to(fi_addr_t index) {
        if (index < by_index_.size() && by_index_[index] != nullptr) [[likely]] {
            return by_index_[index];
        }
        return connect(index);
    }

    /// Takes one that a peer has opened, so that it too is closed in order.
    void adopt(weft_endpoint_t *borrowed) noexcept;
    /// That index of that worker has left the address vector.
    void forget(fi_addr_t index, std::uint64_t worker) noexcept;
    /// Whether closing by force could lose what has left this process.
    [[nodiscard]] bool in_transit() const;
    /// Closes each in order, and runs `wait` until all have ended.
    void close(const std::function<void()> &wait) noexcept;

private:
    using Connection = Owned<weft_endpoint_t, weft_endpoint_destroy>;

    weft_endpoint_t *connect(fi_addr_t index);
    /// Whether it has ended, and nothing that the application can do would show its absence.
    [[nodiscard]] bool is_spent(std::uint64_t worker, const Connection &connection) const;

    std::vector<weft_endpoint_t *> by_index_;
    std::unordered_map<std::uint64_t, Connection> by_worker_;
    std::size_t next_sweep_ = 16;
    weft_worker_t *worker_ = nullptr;
    const AddressVector *addresses_ = nullptr;
};

} // namespace weft::fi
