// SPDX-License-Identifier: BSD-3-Clause
// Chooses among the monitors, shares them between contexts, and sees them through a fork.
#include "core/memory/monitor.hpp"

#include "core/base/status.hpp"

#include <mutex>
#include <pthread.h>
#include <utility>

namespace weft {
namespace {

struct MonitorKind {
    MonitorChoice choice;
    const char *name;
    std::unique_ptr<Monitor> (*make)();
};

/// Best first.
constexpr std::array monitor_kinds = {
    MonitorKind{MonitorChoice::userfaultfd, "userfaultfd", make_userfaultfd_monitor},
    MonitorKind{MonitorChoice::hooks, "hooks", make_hooks_monitor}};

/// Has no destructor, as contexts may be destroyed at any point of an exit.
struct RunningMonitors {
    struct Shared {
        Monitor *monitor = nullptr;
        std::size_t leases = 0;
    };

    /// Also held while a monitor stops, since an area can belong to only one userfaultfd.
    std::mutex mutex;
    std::array<Shared, monitor_kinds.size()> kinds;
};

constinit RunningMonitors running_monitors;

/// Before Linux 5.12 a fork makes even pinned pages copy-on-write, and the parent may get the copy.
void after_fork_in_parent() {
    memory_journal.write(all_addresses);
}

/// The monitors' threads are gone and their lock may be held, so they are abandoned.
void after_fork_in_child() {
    new (&running_monitors) RunningMonitors;
    memory_journal.repair_in_child();
    ++monitor_generation;
}

} // namespace

void expect_report(Monitor &monitor, AddressRange range, const char *what,
                   void (*act)(void *address, std::size_t length)) {
    std::uint64_t next = memory_journal.head();
    memory_journal.forget_repeats();
    act(reinterpret_cast<void *>(range.begin), range.length());
    // On a busy machine it can take a while to settle.
    constexpr unsigned patience = 1000;
    for (unsigned tries = 0; tries < patience && !monitor.settle(); ++tries) {
    }
    for (AddressRange gone; next < memory_journal.head(); ++next) {
        if (memory_journal.read(next, gone) && gone.contains(range)) {
            return;
        }
    }
    raise(WEFT_ERR_UNSUPPORTED, "the self-test failed: {} went unseen", what);
}

MonitorLease::MonitorLease(MonitorChoice choice) {
    static const int refusal = pthread_atfork(nullptr, after_fork_in_parent, after_fork_in_child);
    if (refusal != 0) {
        throw_errno("pthread_atfork", refusal);
    }
    if (choice == MonitorChoice::none) {
        reason_ = "WEFT_MEMORY_MONITOR is none";
        return;
    }

    const std::lock_guard lock(running_monitors.mutex);
    for (std::size_t i = 0; i < monitor_kinds.size() && monitor_ == nullptr; ++i) {
        const MonitorKind &kind = monitor_kinds[i];
        if (choice != MonitorChoice::automatic && choice != kind.choice) {
            continue;
        }
        reason_ += text("{}{}: ", reason_.empty() ? "" : ". ", kind.name);
        try {
            auto &shared = running_monitors.kinds[i];
            std::string passed = reason_ + "it passed its self-test";
            if (shared.leases == 0) {
                shared.monitor = kind.make().release();
            }
            ++shared.leases;
            monitor_ = shared.monitor;
            name_ = kind.name;
            reason_ = std::move(passed);
        } catch (const std::exception &failure) {
            reason_ += failure.what();
        }
    }
}

MonitorLease::~MonitorLease() {
    if (monitor_ == nullptr) {
        return;
    }
    const std::lock_guard lock(running_monitors.mutex);
    for (auto &shared : running_monitors.kinds) {
        if (shared.monitor == monitor_ && --shared.leases == 0) {
            delete std::exchange(shared.monitor, nullptr);
        }
    }
}

} // namespace weft
