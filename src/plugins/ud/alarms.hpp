// SPDX-License-Identifier: BSD-3-Clause
// One time for each link, in a binary heap that has the earliest first.
#pragma once

#include "plugins/ud/route.hpp"

namespace weft::ud {

/// It keeps each owner's place in the heap in that owner's member `alarm`.
template <class Owner> class Alarms {
public:
    /// The new alarm is set to `never`.
    void add(Owner &owner) {
        heap_.push_back({never, &owner});
        owner.alarm = static_cast<std::uint32_t>(heap_.size() - 1);
    }

    void remove(Owner &owner) noexcept {
        const Entry last = heap_.back();
        heap_.pop_back();
        if (last.owner != &owner) {
            sift(last, owner.alarm);
        }
    }

    void set(Owner &owner, Time time) noexcept { sift({time, &owner}, owner.alarm); }

    [[nodiscard]] Time time_of(const Owner &owner) const { return heap_[owner.alarm].time; }
    [[nodiscard]] Time next() const { return heap_.empty() ? never : heap_.front().time; }
    /// Whose alarm is next(). There must be one.
    [[nodiscard]] Owner &first() const { return *heap_.front().owner; }

private:
    struct Entry {
        Time time;
        Owner *owner;
    };

    void put(Entry entry, std::size_t place) {
        heap_[place] = entry;
        entry.owner->alarm = static_cast<std::uint32_t>(place);
    }

    /// Moves a hole up or down until `entry` belongs in it.
    void sift(Entry entry, std::size_t hole) {
        while (hole != 0 && entry.time < heap_[(hole - 1) / 2].time) {
            put(heap_[(hole - 1) / 2], hole);
            hole = (hole - 1) / 2;
        }
        for (std::size_t child = 2 * hole + 1; child < heap_.size(); child = 2 * hole + 1) {
            if (child + 1 < heap_.size() && heap_[child + 1].time < heap_[child].time) {
                ++child;
            }
            if (entry.time <= heap_[child].time) {
                break;
            }
            put(heap_[child], hole);
            hole = child;
        }
        put(entry, hole);
    }

    std::vector<Entry> heap_;
};

} // namespace weft::ud
