// SPDX-License-Identifier: BSD-3-Clause
// Finds a region's index by its number, in a hash table that readers search without a lock.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace weft {

/// Calls of insert() and erase() must not overlap.
class NumberIndex {
public:
    static constexpr std::uint32_t none = UINT32_MAX;

    /// Beside a writer the answer may be wrong either way, so the caller has to check it.
    [[nodiscard]] std::uint32_t find(std::uint64_t number) const {
        const Cells *cells = current_.load();
        return cells != nullptr ? (*cells)[place_of(*cells, number)].index.load() : none;
    }

    /// The number must be new.
    void insert(std::uint64_t number, std::uint32_t index) {
        if (generations_.empty() || 2 * count_ >= generations_.back()->size()) {
            grow();
        }
        put(*generations_.back(), number, index);
        ++count_;
    }

    /// The number must be there.
    void erase(std::uint64_t number) noexcept {
        Cells &cells = *generations_.back();
        const std::size_t mask = cells.size() - 1;
        std::size_t gap = place_of(cells, number);
        // Whatever had to pass over the gap moves up into it.
        for (std::size_t at = (gap + 1) & mask; cells[at].index != none; at = (at + 1) & mask) {
            if (((at - hash(cells[at].number)) & mask) >= ((at - gap) & mask)) {
                cells[gap].number = cells[at].number.load();
                cells[gap].index = cells[at].index.load();
                gap = at;
            }
        }
        cells[gap].index = none;
        --count_;
    }

private:
    struct Cell {
        std::atomic<std::uint64_t> number{0};
        std::atomic<std::uint32_t> index{none};
    };
    using Cells = std::vector<Cell>;

    static std::size_t hash(std::uint64_t number) {
        return ((number ^ number >> 32) * 0x9e3779b97f4a7c15U) >> 32;
    }

    /// The number's cell, or else the empty one where it would go.
    static std::size_t place_of(const Cells &cells, std::uint64_t number) {
        const std::size_t mask = cells.size() - 1;
        std::size_t at = hash(number) & mask;
        for (std::size_t left = mask;
             left != 0 && cells[at].index != none && cells[at].number != number; --left) {
            at = (at + 1) & mask;
        }
        return at;
    }

    static void put(Cells &cells, std::uint64_t number, std::uint32_t index) {
        Cell &cell = cells[place_of(cells, number)];
        cell.number = number;
        cell.index = index;
    }

    void grow() {
        const Cells *old = current_.load();
        Cells &larger = *generations_.emplace_back(
            std::make_unique<Cells>(old != nullptr ? 2 * old->size() : 64));
        for (std::size_t at = 0; old != nullptr && at < old->size(); ++at) {
            if (const Cell &cell = (*old)[at]; cell.index != none) {
                put(larger, cell.number, cell.index);
            }
        }
        current_ = &larger;
    }

    std::atomic<const Cells *> current_{nullptr};
    /// A reader may still be in an outgrown one. Together those are smaller than the last.
    std::vector<std::unique_ptr<Cells>> generations_;
    std::size_t count_ = 0;
};

} // namespace weft
