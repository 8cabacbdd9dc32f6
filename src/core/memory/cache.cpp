// SPDX-License-Identifier: BSD-3-Clause
// The registration cache: hits, misses, and the invalidations that come between them.
//
// No monitor ever takes a lock of the cache's, so a thread may unmap while it holds one. The device
// is called outside the index's lock, so that a slow registration holds up no hit.
#include "core/memory/cache.hpp"

#include "core/base/log.hpp"
#include "core/memory/cache_index.hpp"
#include "support/quiet_thread.hpp"

#include <weft/weft.h>

#include <mutex>
#include <optional>
#include <sys/resource.h>

namespace weft {
namespace {

constexpr std::uint64_t cacheable_access = WEFT_ACCESS_READ | std::uint64_t{WEFT_REGISTER_SINK};

/// Whether the `count`th event of a kind is logged: the first, the tenth, the hundredth and so on.
bool is_noteworthy(std::uint64_t count) {
    while (count >= 10 && count % 10 == 0) {
        count /= 10;
    }
    return count == 1;
}

bool exceeds_lock_limit(std::size_t length) {
    rlimit limit{};
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && length > limit.rlim_cur;
}

} // namespace

class RegistrationCache::State : public Hook<> {
public:
    State(const Config &config, const Log &log) : config_(config), log_(log) {}

    ~State() {
        if (janitor_.joinable()) {
            {
                const std::lock_guard lock(roster().mutex);
                unlink();
            }
            stop_.raise();
            memory_journal.wake();
            janitor_.join();
        }
        Retired retired;
        index_.remove(all_addresses, nullptr, retired);
    }

    /// Starts the monitor on first use. Null if there is none.
    Monitor *monitor(bool warn = true) noexcept {
        if (!started_) [[unlikely]] {
            start(warn && config_.memory_monitor != MonitorChoice::none);
        }
        return monitor_;
    }

    [[nodiscard]] bool inherited() const { return generation_ != monitor_generation; }

    Pin pin(weft_domain_t &domain, AddressRange range, std::uint64_t access) noexcept {
        if (inherited() || range.end <= range.begin) [[unlikely]] {
            return {};
        }
        const CacheClass kind{domain.id, access};
        Monitor *watcher = monitor();
        const bool cacheable =
            watcher != nullptr && (access & ~cacheable_access) == 0 && watcher->settle();
        if (cacheable) [[likely]] {
            reap();
            const std::lock_guard lock(mutex_);
            if (Pin found = index_.find(kind, range)) [[likely]] {
                ++counts_.hits;
                return found;
            }
        }
        return miss({domain, kind, range}, cacheable);
    }

    /// The cursor moves only under the lock. So after this the index has no entry that an earlier
    /// record covers, even if another thread is the one that applies it.
    void reap() noexcept {
        if (started_ && monitor_ != nullptr && cursor_ != memory_journal.head() && !inherited())
            [[unlikely]] {
            apply_journal();
        }
    }

    bool flush() noexcept;
    [[nodiscard]] bool flush_another() const noexcept;

    void describe(weft_cache_info &info) {
        const bool started = started_;
        if (started && monitor_ != nullptr) {
            monitor_->settle();
            reap();
        }
        const std::lock_guard lock(mutex_);
        info = counts_;
        info.monitor = !started ? "" : lease_ ? lease_->name() : "none";
        info.reason = !started ? "no transfer has needed a registration yet"
                      : lease_ ? lease_->reason().c_str()
                               : start_failure_.message();
        info.max_regions = config_.cache_max_regions;
        info.max_bytes = config_.cache_max_bytes;
        info.regions = index_.regions();
        info.bytes = index_.bytes();
    }

private:
    /// What is asked for, and what became of it.
    struct Miss {
        weft_domain_t &domain;
        CacheClass kind;
        AddressRange range;
        Failure uncached{}; ///< Why, if that is worth telling.
        Failure refused{};
    };

    /// The process's caches that have a monitor. Its lock comes before their `mutex_`.
    struct Roster {
        std::mutex mutex;
        List<State> caches;
    };

    static Roster &roster();
    void start(bool warn) noexcept;
    void sweep_while_idle() noexcept;
    void apply_journal() noexcept;
    void apply_journal(Retired &retired) noexcept;
    Pin miss(Miss wanted, bool cacheable) noexcept;
    Pin admit(Miss &wanted, bool merge);
    bool make_room(const CacheEntry &entry);
    bool enrol(Miss &wanted, CacheEntry &entry);
    bool evict_for(const CacheEntry &entry);
    void tell(const Miss &wanted, bool served);

    const Config &config_;
    const Log &log_;
    const unsigned generation_ = monitor_generation;

    std::mutex admission_; ///< Spans the start and each miss that may be cached. Before `mutex_`.
    std::atomic<bool> started_{false};
    Monitor *monitor_ = nullptr;
    std::optional<MonitorLease> lease_;
    Failure start_failure_;

    std::mutex mutex_;
    std::atomic<std::uint64_t> cursor_{0}; ///< The journal's next record to apply.
    CacheIndex index_;
    /// What the latest miss is registering; emptied if any of it may have gone meanwhile.
    AddressRange admitting_;
    weft_cache_info counts_{};
    std::uint64_t unwatchable_ = 0;

    Futex stop_;
    std::thread janitor_;
};

[[gnu::cold]] void RegistrationCache::State::start(bool warn) noexcept {
    {
        const std::lock_guard lock(admission_);
        if (started_) {
            return;
        }
        try {
            lease_.emplace(config_.memory_monitor);
            cursor_ = memory_journal.head();
            if (lease_->get() != nullptr) {
                janitor_ = start_quiet_thread([this] { sweep_while_idle(); });
                monitor_ = lease_->get();
                const std::lock_guard enlisting(roster().mutex);
                roster().caches.push_back(*this);
            }
        } catch (const std::exception &failure) {
            lease_.reset();
            start_failure_ =
                Failure::of(status_of(failure), "the cache could not start: {}", failure.what());
        }
        started_ = true;
    }
    const char *reason = lease_ ? lease_->reason().c_str() : start_failure_.message();
    if (monitor_ != nullptr) {
        log_.print(WEFT_LOG_INFO, "the memory monitor is {}. {}", lease_->name(), reason);
    } else {
        log_.print(warn ? WEFT_LOG_WARN : WEFT_LOG_INFO,
                   "registrations are not cached, as there is no memory monitor. {}", reason);
    }
}

/// Unlocks the pages of stale regions while the application makes no progress. It cannot be the
/// monitor's own thread, because deregistering frees memory.
void RegistrationCache::State::sweep_while_idle() noexcept {
    // The pause keeps a program that frees all the time from paying for a wake-up each time.
    constexpr timespec pause{0, 10'000'000};
    while (stop_.value() == 0) {
        memory_journal.wait(cursor_, stop_);
        apply_journal();
        stop_.wait(0, &pause);
    }
}

[[gnu::noinline]] void RegistrationCache::State::apply_journal() noexcept {
    Retired retired;
    const std::lock_guard lock(mutex_);
    apply_journal(retired);
}

void RegistrationCache::State::apply_journal(Retired &retired) noexcept {
    const std::uint64_t head = memory_journal.head();
    for (std::uint64_t next = cursor_; next < head; ++next) {
        AddressRange gone;
        if (!memory_journal.read(next, gone)) {
            ++counts_.overflows;
            gone = all_addresses;
            next = head;
        }
        if (gone.begin < gone.end) {
            counts_.invalidations += index_.remove(gone, nullptr, retired);
            admitting_ = admitting_.overlaps(gone) ? AddressRange() : admitting_;
        }
    }
    cursor_ = head;
}

bool RegistrationCache::State::flush() noexcept {
    Retired retired;
    const std::lock_guard lock(mutex_);
    const std::size_t count = index_.remove_idle(retired);
    counts_.evictions += count;
    // A miss that is merging relies on the watches of the entries that it replaces.
    admitting_ = count != 0 ? AddressRange() : admitting_;
    return count != 0;
}

bool RegistrationCache::State::flush_another() const noexcept {
    const std::lock_guard lock(roster().mutex);
    for (State &other : roster().caches) {
        if (&other != this && other.flush()) {
            return true;
        }
    }
    return false;
}

RegistrationCache::State::Roster &RegistrationCache::State::roster() {
    // Never destroyed, as contexts may end at any point of an exit. A child starts afresh.
    alignas(Roster) static char storage[sizeof(Roster)];
    static Roster *const instance = [] {
        pthread_atfork(nullptr, nullptr, [] { new (storage) Roster; });
        return new (storage) Roster;
    }();
    return *instance;
}

[[gnu::noinline]] Pin RegistrationCache::State::miss(Miss wanted, bool cacheable) noexcept {
    Pin result;
    try {
        if (cacheable) {
            const std::lock_guard lock(admission_);
            result = admit(wanted, true);
        } else if (monitor_ != nullptr && (wanted.kind.access & ~cacheable_access) == 0) {
            wanted.uncached = {WEFT_ERR_BUSY, "the monitor could not vouch for the cache in time"};
        }
        if (result) {
            return result;
        }
        if (!wanted.refused) {
            auto entry = std::make_unique<CacheEntry>(wanted.kind, wanted.range);
            if (enrol(wanted, *entry)) {
                result = Pin(entry.release());
            }
        }
    } catch (const std::exception &failure) {
        wanted.refused = Failure(failure);
    }
    tell(wanted, static_cast<bool>(result));
    return result;
}

/// Registers a range for the index, and counts that. Empty if it is not to be cached or is refused.
Pin RegistrationCache::State::admit(Miss &wanted, bool merge) {
    AddressRange range = wanted.range;
    {
        Retired retired;
        const std::lock_guard lock(mutex_);
        apply_journal(retired);
        if (Pin found = index_.find(wanted.kind, range)) { // Another thread was quicker.
            ++counts_.hits;
            return found;
        }
        const AddressRange merged = index_.merged(wanted.kind, range);
        range = merge && merged.length() <= config_.cache_max_bytes ? merged : range;
        admitting_ = range;
    }
    const bool widened = range != wanted.range;
    auto entry = std::make_unique<CacheEntry>(wanted.kind, range);
    try {
        memory_journal.forget_repeats();
        monitor_->watch(range);
        entry->watcher = monitor_;
    } catch (const Error &error) {
        if (widened) {
            return admit(wanted, false);
        }
        wanted.uncached = Failure(error);
        return {};
    }
    if (!make_room(*entry)) {
        wanted.uncached = {WEFT_ERR_LIMIT, "the cache is full of regions in use, or too small; "
                                           "raise WEFT_CACHE_MAX_BYTES or WEFT_CACHE_MAX_REGIONS"};
        return {};
    }
    if (enrol(wanted, *entry)) {
        Retired retired;
        const std::lock_guard lock(mutex_);
        apply_journal(retired);
        // The caller's own bytes cannot have gone, so those alone are good for this one use.
        if (const bool intact = admitting_ == range; intact || !widened) {
            if (intact) {
                index_.insert(*entry);
            }
            ++counts_.misses;
            counts_.uncached += intact ? 0 : 1;
            return Pin(entry.release());
        }
    }
    if (!widened) {
        return {};
    }
    entry.reset();
    wanted.refused = {};
    return admit(wanted, false);
}

/// Removes what `entry` replaces, and what the limits require.
bool RegistrationCache::State::make_room(const CacheEntry &entry) {
    if (entry.range.length() > config_.cache_max_bytes) {
        return false;
    }
    const std::size_t regions = config_.cache_max_regions - 1;
    const std::size_t bytes = config_.cache_max_bytes - entry.range.length();
    Retired retired;
    const std::lock_guard lock(mutex_);
    counts_.merges += index_.remove(entry.range, &entry.kind, retired);
    counts_.evictions += index_.shrink(regions, bytes, retired);
    return index_.regions() <= regions && index_.bytes() <= bytes;
}

/// Asks the device, evicting for as long as the lock limit is in the way.
bool RegistrationCache::State::enrol(Miss &wanted, CacheEntry &entry) {
    const std::size_t length = entry.range.length();
    for (;;) {
        weft_reason_t reason{};
        weft_registration_t *registration = nullptr;
        const weft_status_t status =
            wanted.domain.reg(&wanted.domain, reinterpret_cast<void *>(entry.range.begin), length,
                              wanted.kind.access, &registration, &reason);
        if (status == WEFT_OK) {
            entry.registration = registration;
            return true;
        }
        if (status != WEFT_ERR_LIMIT || exceeds_lock_limit(length) ||
            !(evict_for(entry) || flush_another())) {
            wanted.refused = {status, reason.text};
            return false;
        }
    }
}

bool RegistrationCache::State::evict_for(const CacheEntry &entry) {
    const std::size_t length = entry.range.length();
    Retired retired;
    const std::lock_guard lock(mutex_);
    const std::size_t count =
        index_.shrink(SIZE_MAX, index_.bytes() - std::min(length, index_.bytes()), retired);
    counts_.evictions += count;
    // As in flush(), unless this is that very miss, which has its own watch by now.
    admitting_ = count != 0 && entry.watcher == nullptr ? AddressRange() : admitting_;
    return count != 0;
}

/// Counts and logs a miss that left nothing in the cache.
void RegistrationCache::State::tell(const Miss &wanted, bool served) {
    std::uint64_t count = 0;
    {
        const std::lock_guard lock(mutex_);
        ++counts_.misses;
        counts_.uncached += served ? 1 : 0;
        count = !served ? ++counts_.failures : wanted.uncached ? ++unwatchable_ : 0;
    }
    const bool noteworthy = is_noteworthy(count);
    if (!served) {
        log_.print(noteworthy ? WEFT_LOG_WARN : WEFT_LOG_DEBUG,
                   "{}: {} bytes cannot be registered, and are copied ({} so far): {}",
                   wanted.domain.device, wanted.range.length(), count, wanted.refused.message());
    } else if (wanted.uncached) {
        log_.print(noteworthy ? WEFT_LOG_INFO : WEFT_LOG_DEBUG,
                   "{}: the registration of {} bytes at {:#x} is not cached ({} so far): {}",
                   wanted.domain.device, wanted.range.length(), wanted.range.begin, count,
                   wanted.uncached.message());
    }
}

RegistrationCache::RegistrationCache(const Config &config, const Log &log)
    : state_(std::make_unique<State>(config, log)) {}

RegistrationCache::~RegistrationCache() = default;

Pin RegistrationCache::pin(weft_domain_t &domain, const void *address, std::size_t length,
                           std::uint64_t access) noexcept {
    return state_->pin(domain, AddressRange::of(address, length), access);
}

bool RegistrationCache::caches() noexcept {
    return !state_->inherited() && state_->monitor() != nullptr;
}

bool RegistrationCache::evict_idle() noexcept {
    return !state_->inherited() && (state_->flush() || state_->flush_another());
}

bool RegistrationCache::flush() noexcept {
    return !state_->inherited() && state_->flush();
}

void RegistrationCache::reap() noexcept {
    state_->reap();
}

void RegistrationCache::describe(weft_cache_info &info, bool start) {
    if (start) {
        state_->monitor(false); // The caller gets the reason.
    }
    state_->describe(info);
}

} // namespace weft
