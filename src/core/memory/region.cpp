// SPDX-License-Identifier: BSD-3-Clause
// A region: local memory that peers may access with its key.
#include "core/memory/region.hpp"

#include "core/memory/persistence.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

namespace weft {
namespace {

// Linux 5.14 has these; older headers do not name them.
constexpr int populate_read = 22;
constexpr int populate_write = 23;

/// Has the kernel touch each page, since a page that forbids it must not kill the process.
/// Requeueing no waiter only reads a private futex, and faults a shared one in for writing.
void touch_pages(std::byte *begin, std::size_t length, bool writable) {
    const int operation = writable ? FUTEX_CMP_REQUEUE : FUTEX_CMP_REQUEUE_PRIVATE;
    const std::size_t page = page_size();
    for (std::byte *word = begin; word < begin + length; word += page) {
        syscall(SYS_futex, word, operation, 0L, 0L, word, 0L);
    }
}

/// `begin` is the start of a page.
void populate(std::byte *begin, std::size_t length, bool writable) {
    const int advice = writable ? populate_write : populate_read;
    if (madvise(begin, length, advice) == 0) {
        return;
    }
    if (errno != EINVAL || madvise(begin, length, MADV_WILLNEED) != 0) {
        throw_errno("prefetching the region's pages");
    }
    // An empty range is refused only by a kernel that does not know the advice.
    if (madvise(begin, 0, advice) != 0) {
        touch_pages(begin, length, writable);
    }
}

/// A memory file is not charged until it is touched, so an absurd size would fail only by a kill.
void check_affordable(std::uint64_t length) {
    struct sysinfo system {};
    if (sysinfo(&system) == 0 && length / system.mem_unit > system.totalram + system.totalswap) {
        raise(WEFT_ERR_NO_MEMORY, "a region of {} bytes is more than this machine's memory",
              length);
    }
}

} // namespace

Region::Region(RegionTable &table, const Grant &grant, const RegionDevices &devices)
    : table_(table), grant_(grant) {
    verify_memory(grant_);
    publish(devices, {}, 0);
}

Region::Region(RegionTable &table, const Grant &grant, const RegionDevices &devices,
               std::span<const weft_plugin_t *const> plugins)
    : table_(table), grant_(grant) {
    if (grant_.persistence != WEFT_PERSISTENCE_NONE) {
        raise(WEFT_ERR_UNSUPPORTED, "allocated memory cannot be made persistent; map a file and "
                                    "pass it to weft_region_register()");
    }
    check_affordable(grant_.length);
    const std::size_t size = page_size() + round_up(grant_.length, page_size());
    file_ = create_memory_file("weft-region", size);
    mapping_ = Mapping(file_, size);
    charge_ = Charge<Purpose::regions>(sizeof(Region) + size);
    grant_.base = mapping_.data() + page_size();

    Writer tickets;
    std::uint8_t count = 0;
    for (const weft_plugin_t *plugin : grant_.access != 0 ? plugins : plugins.first(0)) {
        std::array<std::byte, WEFT_SHARE_MAX_TICKET> ticket{};
        std::size_t length = ticket.size();
        weft_reason_t reason{};
        if (plugin->share(file_.get(), ticket.data(), &length, &reason) == WEFT_OK) {
            tickets.append_counted(bytes_of(plugin->name));
            tickets.append_counted({ticket.data(), length});
            ++count;
        } else {
            devices.log.print(WEFT_LOG_INFO, "{} cannot share a region: {}", plugin->name,
                              reason.text);
        }
    }
    publish(devices, tickets.bytes(), count);
    new (mapping_.data()) SharedHeader{name_.secret, grant_.length, grant_.access};
}

Region::~Region() {
    table_.remove(name_);
    registrations_.clear();
    if (file_) {
        // Peers that mapped the file keep only pages that nobody uses, and as few as can be.
        reinterpret_cast<SharedHeader *>(mapping_.data())->secret.store(0);
        fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  static_cast<off_t>(mapping_.size()));
    }
}

void Region::publish(const RegionDevices &devices, Bytes tickets, std::uint8_t ticket_count) {
    if (grant_.length != 0) {
        registrations_ = devices.enrol(grant_);
    }
    Writer keys;
    for (const Registration &each : registrations_.all()) {
        if (devices.exported(grant_, *each->domain) != 0) {
            keys.write(DeviceKey{each->domain->id, each->key, each->access});
        }
    }
    const std::size_t tail = keys.bytes().empty() ? 0 : keys.bytes().size() + sizeof(std::uint64_t);

    Grant served = grant_;
    served.access &= devices.atomic != nullptr ? ~std::uint64_t{WEFT_ACCESS_ATOMIC} : UINT64_MAX;
    name_ = table_.add(served);
    try {
        key_.write(KeyHeader{
            .tickets = ticket_count,
            .access = static_cast<std::uint8_t>(grant_.access),
            .persistence = static_cast<std::uint8_t>(grant_.persistence),
            .size = static_cast<std::uint32_t>(sizeof(KeyHeader) + tickets.size() + tail),
            .index = name_.index,
            .secret = name_.secret,
            .context = table_.id(),
            .address = reinterpret_cast<std::uintptr_t>(grant_.base),
            .length = grant_.length,
        });
        key_.append(tickets);
        if (tail != 0) {
            key_.append(keys.bytes());
            key_.write(checksum(key_.bytes()));
        }
    } catch (...) {
        table_.remove(name_);
        throw;
    }
}

void Region::prefetch(std::size_t offset, std::size_t length, weft_advice_t advice) const {
    if (!within(offset, length, grant_.length)) {
        raise(WEFT_ERR_INVALID, "{} bytes at offset {} lie outside the region of {} bytes", length,
              offset, grant_.length);
    }
    if (length == 0) {
        return;
    }
    const std::size_t skew = reinterpret_cast<std::uintptr_t>(grant_.base + offset) % page_size();
    populate(grant_.base + offset - skew, length + skew, advice == WEFT_ADVICE_WRITE);
    for (const Registration &each : registrations_.all()) {
        weft_reason_t reason{};
        if ((each->access & WEFT_REGISTER_ON_DEMAND) != 0 && each->domain->advise != nullptr) {
            const weft_status_t status =
                each->domain->advise(each.get(), grant_.base + offset, length, advice, &reason);
            if (status != WEFT_OK) {
                throw Error(status, reason.text);
            }
        }
    }
}

} // namespace weft
