// SPDX-License-Identifier: BSD-3-Clause
// The memory that RMA and atomics aim at: this side's region, and the key to the peer's.
#pragma once

#include "tools/perf/buffer.hpp"
#include "tools/perf/channel.hpp"

#include <optional>
#include <span>

namespace weft::perf {

/// A target has one slot, or one for each of the plan's places if those are read or rotate.
class Targets {
public:
    /// Makes a region if this side responds, and takes the peer's key if it initiates.
    explicit Targets(const Role &role);

    [[nodiscard]] const weft_key_t *key() const { return key_.get(); }
    [[nodiscard]] std::size_t slots() const { return slots_; }

    /// Where a message goes, in either side's region.
    [[nodiscard]] std::size_t offset_of(std::uint64_t message) const {
        return message % slots_ * stride_;
    }

    /// The message's slot in this side's region.
    [[nodiscard]] std::span<std::byte> slot_of(std::uint64_t message) const;

private:
    void expose(const Role &role);
    void map_pages() const;

    std::size_t size_;
    std::size_t stride_;
    std::size_t slots_;
    std::optional<Buffer> registered_;
    tools::Region region_;
    tools::Key key_;
};

} // namespace weft::perf
