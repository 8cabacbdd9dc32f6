// SPDX-License-Identifier: BSD-3-Clause
// A worker's cache of small memory blocks, so that steady traffic never calls the allocator.
#pragma once

#include "core/base/usage.hpp"

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace weft {

/// Keeps a bounded number of freed blocks of each size, so that a burst's memory is given back.
class Pool {
public:
    /// While memory is tracked the shelves are both empty and full. So every block takes the slow
    /// path, and the fast one need not ask.
    Pool() : tracked_(tracking_memory) {
        for (Shelf &shelf : shelves_) {
            shelf.count = tracked_ ? kept : 0;
        }
    }
    Pool(const Pool &) = delete;
    Pool &operator=(const Pool &) = delete;

    ~Pool() {
        for (Shelf &shelf : shelves_) {
            while (shelf.top != nullptr) {
                ::operator delete(std::exchange(shelf.top, shelf.top->next));
            }
        }
    }

    /// Whether a user may keep objects for reuse too, which would hide them from tracking.
    [[nodiscard]] bool allows_spares() const { return !tracked_; }

    void *allocate(std::size_t size, Purpose purpose = Purpose::requests) {
        if (size > largest) {
            return obtain(size, size, purpose);
        }
        Shelf &shelf = shelves_[(size - 1) / step];
        if (shelf.top == nullptr) [[unlikely]] {
            return obtain((size + step - 1) / step * step, size, purpose);
        }
        --shelf.count;
        return std::exchange(shelf.top, shelf.top->next);
    }

    /// `size` and `purpose` are what the block was allocated with.
    void release(void *block, std::size_t size, Purpose purpose = Purpose::requests) {
        if (size > largest || shelves_[(size - 1) / step].count == kept) [[unlikely]] {
            give_back(block, size, purpose);
            return;
        }
        Shelf &shelf = shelves_[(size - 1) / step];
        ++shelf.count;
        shelf.top = new (block) Block{shelf.top};
    }

private:
    static constexpr std::size_t step = 64;
    static constexpr std::size_t largest = 512;
#ifdef __SANITIZE_ADDRESS__
    static constexpr std::size_t kept = 0; // Reuse would hide a use after free.
#else
    static constexpr std::size_t kept = 2048;
#endif

    struct Block {
        Block *next;
    };
    struct Shelf {
        Block *top = nullptr;
        std::size_t count = 0;
    };

    [[gnu::noinline]] void *obtain(std::size_t room, std::size_t size, Purpose purpose) const {
        void *block = ::operator new(room);
        if (tracked_) {
            record_usage(purpose, static_cast<std::int64_t>(size));
        }
        return block;
    }

    [[gnu::noinline]] void give_back(void *block, std::size_t size, Purpose purpose) const {
        ::operator delete(block);
        if (tracked_) {
            record_usage(purpose, -static_cast<std::int64_t>(size));
        }
    }

    std::array<Shelf, largest / step> shelves_{};
    bool tracked_;
};

} // namespace weft
