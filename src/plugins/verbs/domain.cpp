// SPDX-License-Identifier: BSD-3-Clause
// A device as the core's weft_domain_t: registering the application's memory.
#include "plugins/verbs/fork.hpp"
#include "plugins/verbs/open_device.hpp"
#include "plugins/verbs/sysfs.hpp"
#include "support/bytes.hpp"
#include "support/plugin_calls.hpp"

#include <optional>
#include <sys/mman.h>
#include <sys/resource.h>

namespace weft::verbs {
namespace {

/// What the kernel counts against the limit, from a line such as "VmPin:   12 kB".
std::uint64_t pinned_bytes() {
    const std::string status = read_small_file("/proc/self/status");
    const std::size_t line = status.find("VmPin:");
    return line == status.npos ? 0 : std::strtoull(&status[line + 6], nullptr, 10) * 1024;
}

/// Never relaxed ordering, under which a later write or frame could overtake a put.
unsigned access_flags(const Capabilities &can, std::uint64_t access) {
    constexpr unsigned writable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    unsigned flags = 0;
    if ((access & WEFT_ACCESS_ALL) != 0) {
        flags |= IBV_ACCESS_REMOTE_READ; // A flush may be a read, and so may an atomic fetch.
    }
    if ((access & WEFT_ACCESS_WRITE) != 0) {
        flags |= writable;
    }
    if ((access & WEFT_ACCESS_ATOMIC) != 0) {
        flags |= IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    }
    if ((access & WEFT_REGISTER_SINK) != 0) {
        flags |= can.iwarp ? writable : unsigned{IBV_ACCESS_LOCAL_WRITE};
    }
    if ((access & WEFT_REGISTER_ON_DEMAND) != 0) {
        flags |= IBV_ACCESS_ON_DEMAND;
    }
    return flags;
}

/// The KeyFlags to try for.
std::uint64_t native_operations(const Capabilities &can, std::uint64_t access) {
    std::uint64_t key = 0;
    // A device that pages on demand need not do so for the newer operations.
    if ((access & WEFT_ACCESS_WRITE) != 0 && (access & WEFT_REGISTER_ON_DEMAND) == 0) {
        if (can.atomic_write) {
            key |= key_atomic_write;
        }
        if (can.flush_visible) {
            key |= key_flush_visible;
        }
        if (can.flush_persistent && (access & WEFT_REGISTER_PERSIST) != 0) {
            key |= key_flush_persistent;
        }
    }
    return key;
}

unsigned flush_flags([[maybe_unused]] std::uint64_t key) {
#ifdef WEFT_HAVE_IBV_FLUSH
    return (key_allows(key, key_flush_visible) ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
           (key_allows(key, key_flush_persistent) ? IBV_ACCESS_FLUSH_PERSISTENT : 0);
#else
    return 0;
#endif
}

/// Whether registering hides pages from forked children, which libibverbs does not tell. The sign
/// is that it splits a mapping. Empty if nothing can be registered now.
std::optional<bool> registering_hides_pages(ibv_pd *pd) {
    const std::size_t page = getpagesize();
    void *pages =
        mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        return std::nullopt;
    }
    std::optional<bool> hides;
    if (ibv_mr *mr = ibv_reg_mr_iova2(pd, pages, page, reinterpret_cast<uintptr_t>(pages), 0)) {
        hides = starts_a_mapping(static_cast<char *>(pages) + page);
        ibv_dereg_mr(mr);
    }
    munmap(pages, 2 * page);
    return hides;
}

/// After ibv_fork_init, an older libibverbs hides registered pages even from the children of a
/// kernel that copies them. A child would then die on whatever shares a page of the heap with a
/// buffer.
void keep_for_children(const ibv_mr &mr) {
    enum Need { unknown, no, yes };
    static std::atomic<Need> need{unknown};
    if (need == unknown && ibv_is_fork_initialized() != IBV_FORK_UNNEEDED) {
        need = no;
    } else if (const auto hides = need == unknown ? registering_hides_pages(mr.pd) : std::nullopt) {
        need = *hides ? yes : no;
    }
    if (need == yes) {
        const std::size_t lead = reinterpret_cast<uintptr_t>(mr.addr) % getpagesize();
        madvise(static_cast<char *>(mr.addr) - lead, lead + mr.length, MADV_DOFORK);
    }
}

OpenDevice &device_of(weft_domain_t *domain) {
    return *static_cast<OpenDevice *>(domain);
}

} // namespace

void fail_to_register(const Device &device, std::size_t length, int code) {
    const std::string what = "registering " + std::to_string(length) + " bytes";
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur != RLIM_INFINITY && (code == ENOMEM || code == EPERM)) {
        throw Error(WEFT_ERR_LIMIT,
                    what + " on " + device.name() + ": the limit on locked memory is " +
                        std::to_string(limit.rlim_cur) + " bytes, and the need is " +
                        std::to_string(pinned_bytes() + round_up(length, getpagesize())) +
                        " (raise it with `ulimit -l`)");
    }
    if (code == EFAULT || code == EOPNOTSUPP) {
        throw Error(WEFT_ERR_UNSUPPORTED,
                    what + " on " + device.name() +
                        ": the pages cannot be pinned; they must be mapped, writable if the device "
                        "is to write, and not those of a file on disk or under DAX");
    }
    device.fail(what, code);
}

std::unique_ptr<Region> OpenDevice::make_region(void *address, std::size_t length,
                                                std::uint64_t access) {
    const bool on_demand = (access & WEFT_REGISTER_ON_DEMAND) != 0;
    if (on_demand && !can_.on_demand) {
        throw Error(WEFT_ERR_UNSUPPORTED,
                    name_ +
                        " has no on-demand paging, which memory of a DAX file system needs; use "
                        "a DAX device (/dev/dax*), or an adapter that has it");
    }
    if ((access & WEFT_ACCESS_ATOMIC) != 0 &&
        (!can_.atomics || (on_demand && !atomics_on_demand_))) {
        throw Error(WEFT_ERR_UNSUPPORTED,
                    name_ + " has no atomics for this memory; leave them to the CPU");
    }
    if (length == 0 || length > limits_.max_mr_size) {
        throw Error(WEFT_ERR_UNSUPPORTED, name_ + " registers from 1 to " +
                                              std::to_string(limits_.max_mr_size) + " bytes, not " +
                                              std::to_string(length));
    }
    const Use use(*this);
    if (gone() || inherited()) {
        fail("registering memory", ENODEV);
    }
    auto region = std::make_unique<Region>();
    region->key = native_operations(can_, access);
    const auto attempt = [&] {
        region->mr = ibv_reg_mr_iova2(pd_, address, length, reinterpret_cast<uintptr_t>(address),
                                      access_flags(can_, access) | flush_flags(region->key));
        return region->mr != nullptr;
    };
    // Only the device can tell whether the pages are persistent.
    while (!attempt()) {
        if (!key_allows(region->key, key_flush_persistent)) {
            fail_to_register(*this, length, errno);
        }
        region->key &= ~key_flush_persistent;
    }
    if (!on_demand) {
        keep_for_children(*region->mr);
    }
    region->domain = this;
    region->access = key_allows(region->key, key_flush_persistent)
                         ? access
                         : access & ~std::uint64_t{WEFT_REGISTER_PERSIST};
    region->key |= region->mr->rkey;
    region->lkey = region->mr->lkey;
    region->device = shared_from_this();
    const std::lock_guard lock(mutex_);
    regions_.push_back(*region);
    return region;
}

void OpenDevice::end_region(Region &region) noexcept {
    const Use use(*this);
    {
        const std::lock_guard lock(mutex_);
        region.unlink();
    }
    if (region.mr != nullptr) {
        ibv_dereg_mr(region.mr);
    }
}

void OpenDevice::prefetch(Region &region, void *address, std::size_t length, weft_advice_t advice) {
    if ((region.access & WEFT_REGISTER_ON_DEMAND) == 0) {
        return; // Pinned pages are mapped already.
    }
    const Use use(*this);
    const auto kind = advice == WEFT_ADVICE_WRITE ? IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE
                                                  : IBV_ADVISE_MR_ADVICE_PREFETCH;
    constexpr std::size_t step = 1 << 30; // An ibv_sge has a length of 32 bits.
    for (std::size_t offset = 0; offset < length; offset += step) {
        ibv_sge piece{reinterpret_cast<uintptr_t>(address) + offset,
                      static_cast<std::uint32_t>(std::min(step, length - offset)), region.lkey};
        if (const int code = ibv_advise_mr(pd_, kind, IBV_ADVISE_MR_FLAG_FLUSH, &piece, 1)) {
            fail("mapping pages ahead of their use", code);
        }
    }
}

void set_domain_calls(weft_domain_t &calls) {
    calls.reg = [](weft_domain_t *domain, void *address, size_t length, uint64_t access,
                   weft_registration_t **registration, weft_reason_t *reason) {
        return with_reason(reason, [&] {
            *registration = device_of(domain).make_region(address, length, access).release();
        });
    };
    calls.dereg = [](weft_registration_t *registration) {
        auto *region = static_cast<Region *>(registration);
        if (!region->device->inherited()) { // A child cannot trust the parent's lists.
            region->device->end_region(*region);
            delete region;
        }
    };
    calls.advise = [](weft_registration_t *registration, void *address, size_t length,
                      weft_advice_t advice, weft_reason_t *reason) {
        auto &region = *static_cast<Region *>(registration);
        return with_reason(reason,
                           [&] { region.device->prefetch(region, address, length, advice); });
    };
    calls.release = [](weft_domain_t *domain) { device_of(domain).take_back(); };
}

weft_status_t open_domain(const char *device, const weft_setting_value_t * /*settings*/,
                          weft_domain_t **domain, weft_reason_t *reason) {
    return with_reason(reason, [&] {
        const std::shared_ptr<Device> opened = Device::open(device);
        OpenDevice::behind(*opened).lend();
        *domain = opened.get();
    });
}

} // namespace weft::verbs
