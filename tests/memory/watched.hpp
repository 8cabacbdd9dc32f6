// SPDX-License-Identifier: BSD-3-Clause
// What the cache's tests share: a cache with the monitor under test, and threads to disturb it.
#pragma once

#include "harness/harness.hpp"
#include "memory/device.hpp"
#include "memory/replacing.hpp"

#include <dirent.h>
#include <thread>

// The harness's "transport" names the monitor here.
#define TEST_MONITORS(name) TEST_ON("userfaultfd,hooks", name)

namespace weft::test {

inline const std::size_t page = getpagesize();
// Not from `page`: Clang 14 initializes inline variables in any order.
inline const std::size_t block = std::size_t{4} * getpagesize();
constexpr std::uint64_t readable = WEFT_ACCESS_READ;
constexpr std::uint64_t sink = WEFT_REGISTER_SINK;

inline bool has_userfaultfd() {
    return Bench("userfaultfd").cache().caches();
}

/// Skips the test only if the system has no userfaultfd to give.
struct Watched : Bench {
    explicit Watched(std::vector<const char *> settings = {})
        : Bench(transport(), std::move(settings)) {
        const weft_cache_info_t found = info();
        if (found.monitor == transport()) {
            return;
        }
        if (transport() == "hooks" || std::strstr(found.reason, "self-test") != nullptr) {
            fail(found.reason);
        }
        skip(found.reason);
    }

    /// Whether pinning took no new registration.
    bool hits(const void *address, std::size_t length, std::uint64_t access = readable) {
        const std::size_t before = device.registered;
        CHECK(pin(address, length, access));
        return device.registered == before;
    }
};

/// Marks pages that are new, and checks that the device gets those.
inline void check_fresh(Bench &bench, void *address, std::size_t length, Where where = Where()) {
    static std::atomic<std::uint64_t> marks{0};
    const std::uint64_t mark = ++marks;
    std::memcpy(address, &mark, sizeof mark);
    const Pin pin = bench.pin(address, length);
    check(pin && Device::held(pin).first_word == mark, "the device has the new pages", where);
}

inline std::size_t thread_count() {
    const std::unique_ptr<DIR, int (*)(DIR *)> tasks(opendir("/proc/self/task"), closedir);
    std::size_t count = 0;
    while (const dirent *task = readdir(tasks.get())) {
        count += task->d_name[0] != '.' ? 1 : 0;
    }
    return count;
}

/// Threads that each repeat `step` until they are destroyed.
class Crowd {
public:
    Crowd(unsigned count, const std::function<void()> &step) {
        while (threads_.size() < count) {
            threads_.emplace_back([this, step](const std::stop_token &stop) {
                guarded([&] {
                    for (; !stop.stop_requested(); ++steps) {
                        step();
                    }
                });
            });
        }
    }

    std::atomic<std::size_t> steps{0};

private:
    std::vector<std::jthread> threads_;
};

inline void churn(Bench &bench) {
    const Pages pages(block);
    check_fresh(bench, pages.at(), block);
}

} // namespace weft::test
