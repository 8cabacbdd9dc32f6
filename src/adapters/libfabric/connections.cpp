// SPDX-License-Identifier: BSD-3-Clause
// Makes, adopts and closes connections.
#include "adapters/libfabric/connections.hpp"

#include <algorithm>

namespace weft::fi {
namespace {

/// A connection's end matters only to the operations that it fails, and those report it.
constexpr weft_endpoint_params_t connection_params{
    .size = sizeof connection_params,
    .on_error = [](void *, weft_endpoint_t *, weft_status_t, const char *) {}};

weft_endpoint_info_t info_of(weft_endpoint_t *connection) {
    weft_endpoint_info_t info{.size = sizeof info};
    weft_endpoint_query(connection, &info);
    return info;
}

bool has_ended(weft_endpoint_t *connection) {
    return info_of(connection).state >= WEFT_ENDPOINT_CLOSED;
}

} // namespace

weft_endpoint_t *Connections::connect(fi_addr_t index) {
    const AddressVector::Entry *entry = addresses_ != nullptr ? addresses_->find(index) : nullptr;
    if (entry == nullptr) {
        return nullptr;
    }
    by_index_.resize(std::max<std::size_t>(by_index_.size(), index + 1));
    Connection &connection = by_worker_[entry->worker];
    const auto create = [&](weft_endpoint_t **made) {
        return weft_endpoint_create(worker_, entry->address.data(), address_length,
                                    &connection_params, made);
    };
    if (!connection && create_in(connection, create) != WEFT_OK) {
        by_worker_.erase(entry->worker);
        throw std::runtime_error(weft_last_error());
    }
    return by_index_[index] = connection.get();
}

bool Connections::is_spent(std::uint64_t worker, const Connection &connection) const {
    weft_counters_t counters{.size = sizeof counters};
    return has_ended(connection.get()) && addresses_->index_of(worker) == FI_ADDR_NOTAVAIL &&
           weft_endpoint_counters(connection.get(), &counters) == WEFT_OK &&
           counters.held_messages == 0;
}

void Connections::adopt(weft_endpoint_t *borrowed) noexcept {
    guarded([&] {
        // So a server whose clients come and go does not grow.
        if (by_worker_.size() >= next_sweep_) {
            std::erase_if(by_worker_,
                          [this](const auto &each) { return is_spent(each.first, each.second); });
            next_sweep_ = 2 * by_worker_.size() + 16;
        }
        Connection &connection = by_worker_[info_of(borrowed).peer];
        if (connection && !has_ended(connection.get())) {
            return 0;
        }
        // The peer has dialled anew after a failure, so the old connection gives way.
        if (connection) {
            std::ranges::replace(by_index_, connection.get(), nullptr);
        }
        weft_endpoint_adopt(borrowed, &connection_params);
        connection.reset(borrowed);
        return 0;
    });
}

void Connections::forget(fi_addr_t index, std::uint64_t worker) noexcept {
    if (index < by_index_.size()) {
        by_index_[index] = nullptr;
    }
    if (const auto found = by_worker_.find(worker);
        found != by_worker_.end() && is_spent(worker, found->second)) {
        by_worker_.erase(found);
    }
}

bool Connections::in_transit() const {
    for (const auto &[worker, connection] : by_worker_) {
        weft_link_info_t link{.size = sizeof link};
        for (std::size_t index = 0;
             weft_endpoint_get_link(connection.get(), index, &link) == WEFT_OK; ++index) {
            if (link.bytes_in_transit != 0) {
                return true;
            }
        }
    }
    return false;
}

void Connections::close(const std::function<void()> &wait) noexcept {
    std::size_t closing = 0;
    const weft_op_t op{
        .size = sizeof op,
        .callback =
            [](const weft_completion_t *done) { --*static_cast<std::size_t *>(done->user_data); },
        .user_data = &closing};
    for (const auto &[worker, connection] : by_worker_) {
        closing += weft_endpoint_close(connection.get(), &op) == WEFT_IN_PROGRESS ? 1 : 0;
    }
    while (closing != 0) {
        wait();
    }
    by_index_.clear();
    by_worker_.clear();
    addresses_ = nullptr;
}

} // namespace weft::fi
