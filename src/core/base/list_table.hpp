// SPDX-License-Identifier: BSD-3-Clause
// A hash table of intrusive lists. It allocates nothing for an item, and keeps equal keys in order.
#pragma once

#include "support/list.hpp"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace weft {

template <class T> class ListTable {
public:
    [[nodiscard]] bool empty() const { return count_ == 0; }
    [[nodiscard]] std::span<const List<T>> buckets() const { return buckets_; }

    /// The oldest item with this hash that `wanted(item)`, or null.
    template <class Wanted> T *find(std::size_t hash, Wanted wanted) const {
        if (!empty()) {
            for (T &item : buckets_[hash & (buckets_.size() - 1)]) {
                if (wanted(item)) {
                    return &item;
                }
            }
        }
        return nullptr;
    }

    /// Takes an item out of whatever list it is in, unless this throws.
    template <class Hash> void insert(T &item, Hash hash_of) {
        if (2 * count_ >= buckets_.size()) {
            std::vector<List<T>> larger(std::max(min_buckets, 4 * buckets_.size()));
            for (List<T> &bucket : buckets_) {
                while (T *moved = bucket.pop_front()) {
                    larger[hash_of(*moved) & (larger.size() - 1)].push_back(*moved);
                }
            }
            buckets_.swap(larger);
        }
        List<T>::remove(item);
        buckets_[hash_of(item) & (buckets_.size() - 1)].push_back(item);
        peak_ = std::max(peak_, ++count_);
    }

    void remove(T &item) noexcept {
        List<T>::remove(item);
        // A table that a burst has grown is kept only while bursts of that order recur.
        if (--count_ == 0 && std::exchange(peak_, 0) * max_slack < buckets_.size()) {
            clear();
        }
    }

    void clear() noexcept { *this = {}; }

private:
    static constexpr std::size_t min_buckets = 64;
    static constexpr std::size_t max_slack = 64; ///< Buckets for each item of a burst.

    std::vector<List<T>> buckets_;
    std::size_t count_ = 0;
    std::size_t peak_ = 0; ///< Since it was last empty.
};

} // namespace weft
