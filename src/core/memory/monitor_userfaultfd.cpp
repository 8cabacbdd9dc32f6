// SPDX-License-Identifier: BSD-3-Clause
// The monitor that has the kernel report what is unmapped, moved or discarded.
//
// Areas are registered for write protection and never protected, so no page fault comes here. A
// thread that unmaps one waits in the kernel, with whatever locks it holds, until the reader has
// the event. So the reader allocates nothing, unmaps nothing and waits for nobody who might.
#include "core/base/status.hpp"
#include "core/base/wakeup.hpp"
#include "core/memory/monitor.hpp"
#include "core/memory/monitor_areas.hpp"
#include "support/quiet_thread.hpp"
#include "support/shared_memory.hpp"

#include <cstdlib>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

namespace weft {
namespace {

/// Older kernels keep a flag, not a count, of the events in flight; settle() needs the count.
void require_counted_events() {
    utsname system{};
    uname(&system);
    char *rest = nullptr;
    const long major = std::strtol(system.release, &rest, 10);
    const long minor = *rest == '.' ? std::strtol(rest + 1, nullptr, 10) : 0;
    if (std::pair(major, minor) < std::pair(5L, 15L)) {
        raise(WEFT_ERR_UNSUPPORTED, "it needs Linux 5.15, and this is {}", +system.release);
    }
}

Fd open_userfaultfd() {
    constexpr int user_mode_only = 1; // Needs no privilege.
    require_counted_events();
    Fd fd = Fd::try_open([] {
        return static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | user_mode_only));
    });
    if (!fd) {
        const int code = errno;
        raise(WEFT_ERR_UNSUPPORTED, "{}{}", describe_errno("the system call failed", code),
              code == EPERM || code == ENOSYS ? " (a container's seccomp profile must allow it)"
                                              : "");
    }
    uffdio_api api{.api = UFFD_API,
                   .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                               UFFD_FEATURE_EVENT_REMAP};
    if (ioctl(fd.get(), UFFDIO_API, &api) != 0) {
        throw_errno("the kernel does not report unmapping");
    }
    return fd;
}

std::size_t max_areas() {
    std::array<char, 32> digits{};
    const Fd file =
        Fd::try_open([] { return open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC); });
    const bool known = file && read(file.get(), digits.data(), digits.size() - 1) > 0;
    return known ? std::strtoul(digits.data(), nullptr, 10) : 65530;
}

class UserfaultfdMonitor final : public Monitor {
public:
    UserfaultfdMonitor() : reader_(start_quiet_thread([this] { read_events(); })) {
        // A thread that is starting may still unmap things.
        while (started_.value() == 0) {
            started_.wait(0);
        }
    }

    ~UserfaultfdMonitor() override {
        if (watches_ != 0) {
            release_areas();
        }
        stopping_.raise();
        stop_.ring();
        reader_.join();
    }

    /// Registers whole areas. Splitting one would make the application's `mremap` of it fail.
    void watch(AddressRange range) override {
        check_crowding();
        // Another thread can change the rest of an area between the two steps.
        constexpr unsigned attempts = 3;
        for (unsigned tries = 1; !enrol(areas_.require_own(range)); ++tries) {
            if (errno == EBUSY) {
                raise(WEFT_ERR_BUSY, "its mapping belongs to another userfaultfd; use "
                                     "WEFT_MEMORY_MONITOR=hooks");
            }
            if (tries == attempts) {
                throw_errno("userfaultfd cannot watch it");
            }
        }
    }

    /// Other entries may lie in the same areas, which stay registered until they are unmapped.
    void unwatch(AddressRange /*range*/) noexcept override {}

    /// An address can be mapped again before the event of its unmapping is even queued. But the
    /// kernel counts that event from before the unmapping until after it has been read.
    bool settle() noexcept override {
        constexpr unsigned patience = 64;
        int answer = probe();
        for (unsigned tries = 0; answer == EAGAIN && tries < patience; ++tries) {
            sched_yield();
            answer = probe();
        }
        if (reading_) {
            const std::lock_guard wait_for_the_journal(batch_);
        }
        return answer == EINVAL;
    }

    void test() {
        // Inaccessible neighbours keep the page an area of its own.
        const std::size_t page = page_size();
        void *block = mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED) {
            throw_errno("mapping memory for the self-test");
        }
        const auto unmap = [page](void *start) { munmap(start, 3 * page); };
        const std::unique_ptr<void, decltype(unmap)> owner(block, unmap);
        void *middle = static_cast<std::byte *>(block) + page;
        const auto range = AddressRange::of(middle, page);
        if (mprotect(middle, page, PROT_READ | PROT_WRITE) != 0 ||
            !enrol(areas_.require_own(range))) {
            throw_errno("the kernel has no write-protect mode for it");
        }
        expect_report(*this, range, "madvise",
                      [](void *start, std::size_t size) { madvise(start, size, MADV_DONTNEED); });
        expect_report(*this, range, "a fixed mmap", [](void *start, std::size_t size) {
            (void)mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        });
        if (!saw_event_in_flight_) {
            raise(WEFT_ERR_UNSUPPORTED, "the self-test failed: events in flight cannot be seen");
        }
    }

private:
    [[nodiscard]] bool enrol(AddressRange range) const {
        uffdio_register request{.range = {range.begin, range.length()},
                                .mode = UFFDIO_REGISTER_MODE_WP};
        return ioctl(fd_.get(), UFFDIO_REGISTER, &request) == 0;
    }

    /// EAGAIN while an event is in flight; else EINVAL, for the empty range.
    [[nodiscard]] int probe() const {
        uffdio_writeprotect nothing{};
        return ioctl(fd_.get(), UFFDIO_WRITEPROTECT, &nothing) == 0 ? 0 : errno;
    }

    /// A registered area does not merge with new neighbours, and a process can have only so many.
    void check_crowding() {
        constexpr std::uint64_t interval = 4096;
        if (++watches_ % interval == 0) {
            std::size_t count = 0;
            areas_.visit(all_addresses, [&count](const MappedArea &) { ++count; });
            crowded_ = count > max_areas() / 2;
        }
        if (crowded_) {
            raise(WEFT_ERR_LIMIT, "the process has half the mappings that it may have; raise "
                                  "vm.max_map_count");
        }
    }

    /// Closing is not enough while a child that ran no fork handlers has the descriptor: unmapping
    /// would then wait for a reader that is gone.
    void release_areas() const noexcept {
        try {
            areas_.visit(all_addresses, [this](const MappedArea &area) {
                uffdio_range range{area.range.begin, area.range.length()};
                // Enrolling fails for an area of another userfaultfd, which must be left alone.
                if (area.own && enrol(area.range)) {
                    ioctl(fd_.get(), UFFDIO_UNREGISTER, &range);
                }
            });
        } catch (const std::exception &) { // Then closing has to do.
        }
    }

    void read_events() noexcept {
        std::array<pollfd, 2> ready{{{fd_.get(), POLLIN, 0}, {stop_.fd(), POLLIN, 0}}};
        started_.raise();
        while (stopping_.value() == 0) {
            // It fails for good if RLIMIT_NOFILE falls below two, and unmapping must still go on.
            const bool blind = poll(ready.data(), ready.size(), -1) < 0;
            if (blind) {
                constexpr timespec pause{0, 1'000'000};
                stopping_.wait(0, &pause);
            }
            if ((blind || ready[0].revents != 0) && !read_batch()) {
                break;
            }
        }
        // A thread that ends discards its stack, which may be in a registered area. This closes the
        // userfaultfd first, without Fd's lock, and makes every later probe fail.
        dup3(stop_.fd(), fd_.get(), O_CLOEXEC);
    }

    /// Returns false if no more can be read.
    bool read_batch() noexcept {
        if (!saw_event_in_flight_) {
            saw_event_in_flight_ = probe() == EAGAIN;
        }
        std::array<uffd_msg, 16> events{};
        const std::lock_guard lock(batch_);
        reading_ = true;
        const ssize_t length = read(fd_.get(), events.data(), sizeof events);
        const bool usable = length >= 0 || errno == EAGAIN || errno == EINTR;
        for (ssize_t i = 0; i < length / static_cast<ssize_t>(sizeof(uffd_msg)); ++i) {
            const auto what = events[i].arg;
            if (events[i].event == UFFD_EVENT_REMAP) {
                memory_journal.write({what.remap.from, what.remap.from + what.remap.len});
            } else if (events[i].event != UFFD_EVENT_PAGEFAULT) {
                memory_journal.write({what.remove.start, what.remove.end});
            }
        }
        reading_ = false;
        return usable;
    }

    Fd fd_ = open_userfaultfd();
    Areas areas_;
    Bell stop_;
    Futex started_;
    Futex stopping_;
    /// Both span the time from reading events, which lets their threads go on, to writing them.
    std::mutex batch_;
    std::atomic<bool> reading_{false};
    std::atomic<bool> saw_event_in_flight_{false};
    std::atomic<std::uint64_t> watches_{0};
    std::atomic<bool> crowded_{false};
    std::thread reader_;
};

} // namespace

std::unique_ptr<Monitor> make_userfaultfd_monitor() {
    auto monitor = std::make_unique<UserfaultfdMonitor>();
    monitor->test();
    return monitor;
}

} // namespace weft
