// SPDX-License-Identifier: BSD-3-Clause
// Asks the kernel what kind of memory lies at an address.
#pragma once

#include "core/memory/monitor_journal.hpp"
#include "support/fd.hpp"

#include <functional>
#include <string>

namespace weft {

/// One of the kernel's mappings: a line of /proc/self/maps.
struct MappedArea {
    bool operator==(const MappedArea &) const = default;

    AddressRange range;
    /// Private and anonymous, so that only this process's own calls can take its pages.
    bool own = false;
    bool readable = false;
    bool writable = false;
    bool shared = false;
};

class Areas {
public:
    using Visitor = std::function<void(const MappedArea &)>;

    /// Throws if /proc cannot be read.
    Areas();

    /// Visits those that overlap `range`, in order. From any thread.
    void visit(AddressRange range, const Visitor &visitor) const;
    /// The same from the text, which is all that there is before Linux 6.11.
    static void scan(AddressRange range, const Visitor &visitor);

    /// The name of the file that is mapped there; empty if there is none.
    static std::string path_of(const MappedArea &area);

    /// The whole areas that hold `range`. Throws the reason unless they are all `own`.
    [[nodiscard]] AddressRange require_own(AddressRange range) const;

private:
    Fd maps_;
};

} // namespace weft
