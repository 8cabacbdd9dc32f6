// SPDX-License-Identifier: BSD-3-Clause
// Checking what registered memory really is, and making writes to it survive a loss of power.
#include "core/memory/persistence.hpp"

#include "core/base/status.hpp"
#include "core/memory/monitor_areas.hpp"
#include "support/shared_memory.hpp"

#include <linux/magic.h>
#include <optional>
#include <sys/vfs.h>

#ifdef WEFT_HAVE_PMEM
#include <fstream>
#include <libpmem.h>
#endif

namespace weft {
namespace {

void verify_storage(const MappedArea &area) {
    struct statfs system {};
    const std::string path = Areas::path_of(area);
    if (!area.shared || !path.starts_with('/') || statfs(path.c_str(), &system) != 0) {
        raise(WEFT_ERR_UNSUPPORTED, "the memory cannot be made persistent: it is not a MAP_SHARED "
                                    "mapping of a file that still exists");
    }
    const auto type = static_cast<std::uint32_t>(system.f_type);
    if (type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == HUGETLBFS_MAGIC) {
        raise(WEFT_ERR_UNSUPPORTED,
              "the memory cannot be made persistent: {} is on a file system that lives in memory",
              path);
    }
}

/// Whether stores to the area reach persistent memory with no page cache in between.
bool is_dax([[maybe_unused]] const MappedArea &area) {
#ifdef WEFT_HAVE_PMEM
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number.
    if (pmem_is_pmem(reinterpret_cast<void *>(area.range.begin),
                     area.range.end - area.range.begin) != 0) {
        return true;
    }
    // libpmem knows only what it mapped itself. The kernel marks a MAP_SYNC mapping with "sf".
    std::ifstream details("/proc/self/smaps");
    const std::string heading = text("{:08x}-", area.range.begin);
    bool found = false;
    for (std::string line; std::getline(details, line);) {
        found = found || line.starts_with(heading);
        if (found && line.starts_with("VmFlags:")) {
            return line.find(" sf") != std::string::npos ||
                   Areas::path_of(area).starts_with("/dev/dax");
        }
    }
#endif
    return false;
}

void verify_area(const MappedArea &area, const Grant &grant) {
    const bool writes = (grant.access & (WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC)) != 0;
    if (!area.readable || (writes && !area.writable)) {
        raise(WEFT_ERR_INVALID, "the memory at {:#x} is not {}, which the region's access needs",
              area.range.begin, writes ? "writable" : "readable");
    }
    if (grant.persistence == WEFT_PERSISTENCE_FILE) {
        verify_storage(area);
    } else if (is_pmem(grant.persistence) && (!area.shared || !is_dax(area))) {
        raise(WEFT_ERR_UNSUPPORTED,
              "the memory cannot be made persistent by flushing caches: it is neither device DAX "
              "nor mapped with MAP_SYNC; for an ordinary file use WEFT_PERSISTENCE_FILE");
    }
}

} // namespace

void verify_memory(const Grant &grant) {
#ifndef WEFT_HAVE_PMEM
    if (is_pmem(grant.persistence)) {
        raise(WEFT_ERR_UNSUPPORTED, "this Weft was built without libpmem; on a DAX file system, "
                                    "WEFT_PERSISTENCE_FILE gives the same guarantee");
    }
#endif
    // A peer's access to memory that is not there would kill this process. Other regions are safe.
    const bool backed = grant.persistence == WEFT_PERSISTENCE_FILE || is_pmem(grant.persistence);
    if (grant.length == 0 || (grant.access == 0 && !backed)) {
        return;
    }
    std::optional<Areas> areas;
    try {
        areas.emplace();
    } catch (const Error &) {
        if (backed) {
            throw;
        }
        return;
    }
    auto next = reinterpret_cast<std::uintptr_t>(grant.base);
    const std::uintptr_t end = next + grant.length;
    areas->visit({next, end}, [&](const MappedArea &area) {
        if (area.range.begin <= next) {
            verify_area(area, grant);
            next = area.range.end;
        }
    });
    if (next < end) {
        raise(WEFT_ERR_INVALID, "the memory at {:#x} is not mapped", next);
    }
}

int persist(const Grant &grant, std::uint64_t offset, std::uint64_t length) noexcept {
    std::byte *begin = grant.base + offset;
    if (grant.persistence == WEFT_PERSISTENCE_FILE && length != 0) {
        const std::size_t skew = reinterpret_cast<std::uintptr_t>(begin) % page_size();
        return msync(begin - skew, length + skew, MS_SYNC) == 0 ? 0 : errno;
    }
#ifdef WEFT_HAVE_PMEM
    if (is_pmem(grant.persistence)) {
        pmem_persist(begin, length);
    }
#endif
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return 0;
}

} // namespace weft
