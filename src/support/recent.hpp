// SPDX-License-Identifier: BSD-3-Clause
// A map that forgets what has not been used for long.
#pragma once

#include <cstddef>
#include <map>

namespace weft {

/// Holds at least the `kept` keys that were used last, and at most twice as many. A pointer or
/// reference to a value lasts until the next call.
template <class Key, class Value, std::size_t kept> class Recent {
public:
    /// Null if the key is new or forgotten.
    Value *find(const Key &key) noexcept {
        if (const auto found = young_.find(key); found != young_.end()) {
            return &found->second;
        }
        auto node = old_.extract(key);
        if (node.empty()) {
            return nullptr;
        }
        make_room();
        return &young_.insert(std::move(node)).position->second;
    }

    /// Only after find() has returned null for the key.
    Value &add(const Key &key, Value value) {
        make_room();
        return young_.emplace(key, std::move(value)).first->second;
    }

private:
    void make_room() noexcept {
        if (young_.size() == kept) {
            old_.swap(young_);
            young_.clear();
        }
    }

    std::map<Key, Value> young_;
    std::map<Key, Value> old_;
};

} // namespace weft
