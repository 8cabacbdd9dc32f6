// SPDX-License-Identifier: BSD-3-Clause
// The registration cache with each monitor, over a device that is only pretended.
#include "core/memory/monitor_areas.hpp"
#include "harness/refuse.hpp"
#include "memory/watched.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

namespace weft::test {

TEST_MONITORS(any_part_of_a_cached_range_is_a_hit) {
    Watched bench;
    const Pages pages(block);
    CHECK(!bench.hits(pages.at(100), 9000));
    CHECK(bench.hits(pages.at(100), 9000));
    CHECK(bench.hits(pages.at(9099), 1));
    const weft_cache_info_t info = bench.info();
    CHECK(info.hits == 2 && info.misses == 1 && info.regions == 1 && info.bytes == 9000);
    CHECK(!bench.hits(pages.at(99), 1));
    CHECK(!bench.hits(pages.at(9100), 1));
    CHECK(!bench.pin(pages.at(), 0));
    CHECK_OK(weft_cache_flush(bench.context));
    CHECK_EQ(bench.device.live.load(), 0);
}

TEST_MONITORS(overlaps_merge_while_a_pin_keeps_the_old_registration) {
    Watched bench;
    const Pages pages(block);
    Pin left = bench.pin(pages.at(0), 2000);
    bench.pin(pages.at(5000), 2000);
    const Pin bridge = bench.pin(pages.at(1000), 5000);
    CHECK_EQ(Device::held(bridge).length, 7000);
    CHECK(bench.info().merges == 2 && bench.info().regions == 1);
    CHECK_EQ(bench.device.live.load(), 2);
    std::thread([&] { left = {}; }).join();
    CHECK_EQ(bench.device.live.load(), 1);
    CHECK(bench.hits(pages.at(), 7000));
}

TEST_MONITORS(rights_and_domains_are_kept_apart) {
    Device other;
    Watched bench;
    const Pages pages(block);
    bench.pin(pages.at(), 2 * page, sink);
    CHECK(bench.hits(pages.at(), page, 0));
    const Pin source = bench.pin(pages.at(page), 2 * page, readable);
    CHECK(source.get()->access == readable && Device::held(source).length == 2 * page);
    CHECK(!bench.hits(pages.at(2 * page), page, sink));

    bench.pin(pages.at(3 * page), page, readable | sink);
    CHECK_EQ(bench.pin(pages.at(3 * page), page, readable).get()->access, readable);
    CHECK(bench.cache().pin(other, pages.at(page), page, readable).get()->domain == &other);
    for (int round = 0; round < 2; ++round) {
        CHECK(!bench.hits(pages.at(), page, WEFT_ACCESS_WRITE));
    }
}

TEST_MONITORS(the_least_recently_used_idle_region_is_evicted) {
    const Pages pages(5 * block);
    const std::string bytes = "CACHE_MAX_BYTES=" + std::to_string(3 * block);
    for (const char *limit : {"CACHE_MAX_REGIONS=3", bytes.c_str()}) {
        Watched bench({limit});
        const auto hits = [&](int i) { return bench.hits(pages.at(i * block), block); };
        const Pin oldest = bench.pin(pages.at(), block);
        CHECK(!hits(1) && !hits(2) && hits(1) && !hits(3));
        CHECK(hits(0) && hits(1) && hits(3));
        CHECK_EQ(bench.info().evictions, 1);

        const Pin second = bench.pin(pages.at(block), block);
        const Pin third = bench.pin(pages.at(3 * block), block);
        CHECK(!hits(4) && !hits(4));
        CHECK(bench.info().uncached == 2 && bench.device.live == 3);
        CHECK_CONTAINS(bench.log(), "raise WEFT_CACHE_MAX_BYTES");
    }
}

TEST_MONITORS(the_lock_limit_evicts_and_then_refuses) {
    Watched bench;
    bench.device.lock_limit = 2 * block;
    const Pages pages(4 * block);
    bench.pin(pages.at(), 2 * block);
    // Merged, it would not fit.
    Pin first = bench.pin(pages.at(block + page), block);
    CHECK_EQ(Device::held(first).length, block);
    bench.pin(pages.at(), block);
    const Pin second = bench.pin(pages.at(3 * block), block);
    CHECK(second && bench.info().evictions == 1);
    for (int round = 0; round < 9; ++round) {
        CHECK(!bench.pin(pages.at(), block));
    }
    CHECK_EQ(bench.info().failures, 9);
    CHECK_CONTAINS(bench.log(), "are copied (1 so far): the lock limit");
    CHECK(bench.log().find("2 so far") == std::string::npos);

    first = {};
    Watched other;
    CHECK(other.cache().pin(bench.device, pages.at(), block, readable));
    CHECK(other.cache().evict_idle() && !other.cache().evict_idle());
}

TEST_MONITORS(distinct_buffers_without_end_stay_under_the_lock_limit) {
    Watched bench;
    bench.device.lock_limit = 8 * MiB;
    bench.device.reads = false;
    const std::size_t count = sample_or_full(3000, 100'000);
    const Pages pages(count * block);
    for (std::size_t i = 0; i < count; ++i) {
        CHECK(bench.pin(pages.at(i * block), block));
    }
    CHECK_EQ(bench.info().bytes, 8 * MiB);
    CHECK_EQ(bench.info().evictions, count - 8 * MiB / block);
}

TEST_ON("userfaultfd,hooks,none", replaced_pages_are_never_served) {
    if (transport() == "userfaultfd" && !has_userfaultfd()) {
        skip("there is no userfaultfd");
    }
    Bench bench(transport());
    for (const Replacement &way : replacements) {
        if (way.raw && transport() == "hooks") {
            continue;
        }
        const Note note(way.name);
        const Pages pages(block);
        check_fresh(bench, pages.at(), block);
        way.apply(pages.at(), block);
        check_fresh(bench, pages.at(), block);
        CHECK_EQ(bench.info().regions, transport() == "none" ? 0 : 1);
    }
    CHECK_EQ(bench.info().hits, 0);
}

TEST_MONITORS(what_the_allocator_gives_back_is_never_served) {
    if (sanitized) {
        skip("the sanitizer's allocator keeps its pages");
    }
    Watched bench;
    for (const std::size_t size : {64 * KiB, 40 * MiB, 64 * KiB}) { // From the heap, and mapped.
        auto *data = static_cast<std::uint8_t *>(std::malloc(size));
        const std::uint64_t before = bench.info().invalidations;
        CHECK(!bench.hits(data, size));
        std::free(data);
        malloc_trim(0);
        CHECK_EQ(bench.info().invalidations, before + 1);
    }
}

TEST_MONITORS(a_buffer_stays_cached_among_busy_neighbours) {
    Watched bench;
    const auto before = std::make_unique<Buffer>(100);
    const Buffer buffer(200);
    auto freed = std::make_unique<Buffer>(3000);
    bench.pin(buffer.data(), buffer.size());
    bench.pin(freed->data(), freed->size());
    freed.reset();
    for (std::size_t i = 0; i < 100'000; ++i) {
        void *volatile neighbour = std::malloc(16 + i % 4 * 900);
        std::free(neighbour);
    }
    CHECK(bench.hits(buffer.data(), buffer.size()));
}

TEST_MONITORS(a_pinned_region_that_goes_leaves_the_lookup_and_lasts_until_its_last_pin) {
    Watched bench;
    const Pages pages(block);
    Pin old = bench.pin(pages.at(), block);
    Pin same = bench.pin(pages.at(), page);
    map_pages(block, pages.at(), MAP_FIXED);
    CHECK(bench.info().regions == 0 && bench.info().invalidations == 1);
    check_fresh(bench, pages.at(), block);
    old = {};
    CHECK_EQ(bench.device.live.load(), 2);
    same = {};
    progress_until([&] { return bench.device.live == 1; });
}

TEST_MONITORS(a_neighbour_that_goes_during_a_merge_is_left_out) {
    Watched bench;
    const Pages pages(block);
    bench.pin(pages.at(), 2 * page);
    bool first = true;
    bench.device.on_register = [&] {
        if (std::exchange(first, false)) {
            map_pages(page, pages.at(), MAP_FIXED);
            (void)bench.info(); // Lets the monitor settle.
        }
    };
    CHECK_EQ(Device::held(bench.pin(pages.at(page), 2 * page)).length, 2 * page);
    check_fresh(bench, pages.at(), page);
}

TEST_MONITORS(stale_regions_are_released_without_any_call) {
    Watched bench;
    for (int round = 0; round < 3; ++round) {
        churn(bench);
        progress_until([&] { return bench.device.live == 0; });
    }
}

TEST_MONITORS(an_overrun_queue_empties_the_cache) {
    Watched bench;
    const std::size_t count = Journal::capacity + 2;
    const Pages pages(count * page);
    const Pages bystander(page);
    const Pages bait(page);

    // The thread that would keep up is held in the device.
    std::atomic<bool> held{false};
    std::unique_lock gate(lasting<std::mutex>());
    bench.device.on_deregister = [&held, mutex = gate.mutex()] {
        held = true;
        const std::lock_guard wait(*mutex);
    };
    bench.pin(pages.at(), count * page);
    bench.pin(bystander.at(), page);
    bench.pin(bait.at(), page);
    madvise(bait.at(), page, MADV_DONTNEED);
    progress_until([&] { return held.load(); });
    const std::size_t heap = heap_bytes();
    for (std::size_t i = 0; i < sample_or_full(count, 1'000'000); ++i) {
        madvise(pages.at(i % count * page), page, MADV_DONTNEED);
    }
    CHECK_LE(heap_bytes(), heap + 4 * KiB);
    gate.unlock();
    CHECK(bench.info().overflows == 1 && bench.info().regions == 0);
    progress_until([&] { return bench.device.live == 0; });
}

TEST_MONITORS(memory_that_others_can_take_away_is_not_cached) {
    Watched bench;
    const int file = memfd_create("test", MFD_CLOEXEC);
    CHECK(ftruncate(file, static_cast<off_t>(block)) == 0);
    for (const int flags : {MAP_SHARED, MAP_PRIVATE, MAP_SHARED | MAP_ANONYMOUS}) {
        const Pages pages(block);
        // Only the end of the buffer is such memory.
        CHECK(mmap(pages.at(block - page), page, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file,
                   0) != MAP_FAILED);
        CHECK(!bench.hits(pages.at(), block) && !bench.hits(pages.at(), block));
    }
    ::close(file);
    CHECK(bench.info().uncached == 6 && bench.device.live == 0);
    CHECK_CONTAINS(bench.log(), "file mapping or shared memory");
}

TEST_MONITORS(the_stack_of_a_thread_that_has_ended_is_not_kept) {
    Watched bench;
    std::thread([&] {
        std::array<std::uint8_t, 256 * KiB> local{};
        bench.pin(local.data(), local.size());
    }).join();
    CHECK(bench.info().misses == 1 && bench.info().regions == 0);
}

TEST_ON("userfaultfd", a_watched_mapping_can_still_grow_and_faults_never_wait) {
    Watched bench;
    std::uint8_t *data = map_pages(64 * block);
    bench.pin(data + block, block);
    const std::uint64_t records = memory_journal.head();
    std::memset(data, 1, 64 * block);
    CHECK_EQ(memory_journal.head(), records);
    void *grown = mremap(data, 64 * block, 128 * block, MREMAP_MAYMOVE);
    CHECK(grown != MAP_FAILED);
    munmap(grown, 128 * block);
    CHECK_EQ(bench.info().regions, 0);
}

TEST_ON("userfaultfd", unmapping_goes_on_when_the_process_may_open_no_descriptor) {
    Watched bench;
    const Pages pages(block);
    bench.pin(pages.at(), block);
    bench.cache().flush(); // The mapping stays registered.
    const std::uint64_t records = memory_journal.head();
    rlimit usual{};
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    const rlimit none{1, usual.rlim_max};
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
    for (std::size_t i = 0; i < 3; ++i) {
        madvise(pages.at(i * page), page, MADV_DONTNEED);
    }
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    progress_until([&] { return memory_journal.head() >= records + 3; });
}

TEST_ON("userfaultfd", memory_of_another_userfaultfd_is_not_cached) {
    Watched bench;
    const Pages pages(block);
    const Fd own = Fd::open(
        "userfaultfd", [] { return static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | 1)); });
    uffdio_api api{.api = UFFD_API};
    uffdio_register claim{.range = {reinterpret_cast<std::uintptr_t>(pages.at()), block},
                          .mode = UFFDIO_REGISTER_MODE_WP};
    CHECK(ioctl(own.get(), UFFDIO_API, &api) == 0 &&
          ioctl(own.get(), UFFDIO_REGISTER, &claim) == 0);
    CHECK(!bench.hits(pages.at(), block) && !bench.hits(pages.at(), block));
    CHECK_CONTAINS(bench.log(), "another userfaultfd");
}

/// qemu-user takes some 7 ms to make up /proc/self/maps, which each new registration reads.
std::size_t scaled(std::size_t steps) {
    return emulated() ? steps / 50 : steps;
}

TEST_MONITORS(threads_that_take_over_each_others_addresses_get_their_own_pages) {
    Watched first;
    Watched second;
    const Crowd crowd(4, [&] {
        churn(first);
        churn(second);
    });
    progress_until([&] { return crowd.steps >= scaled(sample_or_full(3000, 100'000)); });
}

TEST_MONITORS(threads_share_overlapping_ranges_under_eviction_and_invalidation) {
    Watched bench({"CACHE_MAX_REGIONS=4"});
    bench.device.reads = false;
    const Pages pages(64 * page);
    std::atomic<std::uint64_t> seeds{0};
    {
        const Crowd crowd(4, [&] {
            Random random(++seeds);
            const std::uint8_t *start = pages.at(random.below(60 * page));
            const std::size_t length = 1 + random.below(block);
            const Pin pin = bench.pin(start, length, random.one_in(2) ? readable : sink);
            CHECK(pin && AddressRange::of(Device::held(pin).begin, Device::held(pin).length)
                             .contains(AddressRange::of(start, length)));
            if (random.one_in(16)) {
                madvise(pages.at(random.below(64) * page), page, MADV_DONTNEED);
            } else if (random.one_in(64)) {
                bench.cache().evict_idle();
            }
        });
        progress_until([&] { return crowd.steps >= scaled(sample_or_full(20'000, 1'000'000)); });
    }
    CHECK_LE(bench.info().regions, 4);
    bench.cache().flush();
    progress_until([&] { return bench.device.live == 0; });
}

TEST_MONITORS(contexts_come_and_go_while_threads_unmap) {
    (void)Watched();
    const std::size_t descriptors = open_descriptors();
    {
        const Pages shared(block);
        const Crowd crowd(2, [&] {
            const Pages pages(block);
            madvise(shared.at(page), page, MADV_DONTNEED);
        });
        for (std::size_t round = 0; round < sample_or_full(30, 1000); ++round) {
            Watched bench;
            bench.pin(shared.at(), page);
            churn(bench);
        }
    }
    CHECK_EQ(open_descriptors(), descriptors);
}

TEST_MONITORS(the_library_is_loaded_and_unloaded_while_threads_unmap) {
    // This program has its own copy of the core, so nothing else keeps the library loaded.
    const char *build = std::getenv("abs_top_builddir");
    const std::string path = std::string(build != nullptr ? build : ".") + "/.libs/libweft.so";
    if (access(path.c_str(), R_OK) != 0) {
        skip("there is no " + path);
    }
    Watched bench;
    const Crowd crowd(2, [&] { churn(bench); });
    const std::string choice = "MEMORY_MONITOR=" + std::string(transport());
    const std::array<const char *, 3> settings{choice.c_str(), "TRANSPORTS=shm", nullptr};
    for (std::size_t round = 0; round < sample_or_full(5, 200); ++round) {
        void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
        CHECK(library != nullptr);
#define LOADED(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
        auto params = sized<weft_context_params_t>();
        params.settings = settings.data();
        auto info = sized<weft_cache_info_t>();
        weft_context_t *context = nullptr;
        CHECK_OK(LOADED(weft_context_create)(&params, &context));
        CHECK_OK(LOADED(weft_cache_query)(context, WEFT_CACHE_START, &info));
        CHECK_EQ(info.monitor, transport());
        LOADED(weft_context_destroy)(context);
        dlclose(library);
        CHECK(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) == nullptr);
    }
    Child([](const Channel &) {}).join(); // No fork handler of the library's is left.
}

TEST_MONITORS(a_fork_empties_the_parents_cache_and_gives_the_child_its_own) {
    Watched bench;
    const Pages pages(block);
    Pin pin = bench.pin(pages.at(), block);
    Child child([&](const Channel &) {
        auto info = sized<weft_cache_info_t>();
        CHECK_EQ(weft_cache_query(bench.context, 0, &info), WEFT_ERR_INVALID);
        CHECK(!bench.pin(pages.at(), block));
        pin = {};
        map_pages(block, pages.at(), MAP_FIXED);
        bench.cache().reap();
        CHECK_EQ(bench.device.live.load(), 1);
#ifndef __SANITIZE_THREAD__ // It allows no thread in the child of a threaded process.
        Watched own;
        CHECK(!own.hits(pages.at(), block) && own.hits(pages.at(), block));
        map_pages(block, pages.at(), MAP_FIXED);
        check_fresh(own, pages.at(), block);
#endif
    });
    child.join();
    CHECK(!bench.hits(pages.at(), block) && bench.hits(pages.at(), block));
    map_pages(block, pages.at(), MAP_FIXED);
    check_fresh(bench, pages.at(), block);
}

TEST_ON("userfaultfd", a_child_that_keeps_the_descriptor_blocks_nobody) {
    const Pages pages(block);
    std::vector<int> copies;
    {
        Watched bench;
        bench.pin(pages.at(), block);
        // Copies of the descriptors are what a child that ran no fork handlers has.
        for (int fd = 3; fd < 64; ++fd) {
            copies.push_back(fcntl(fd, F_DUPFD_CLOEXEC, 64));
        }
    }
    CHECK(madvise(pages.at(), block, MADV_DONTNEED) == 0);
    std::for_each(copies.begin(), copies.end(), ::close);
}

TEST_ONCE(nothing_starts_before_the_first_registration) {
    std::thread([] {}).join(); // A sanitizer starts a thread of its own with the first.
    const std::size_t threads = thread_count();
    {
        Bench bench("auto");
        auto info = sized<weft_cache_info_t>();
        CHECK_OK(weft_cache_query(bench.context, 0, &info));
        CHECK_EQ(info.monitor, "");
        CHECK_LE(thread_count(), threads);
        churn(bench);
        CHECK_CONTAINS(bench.log(), "the memory monitor is");
    }
    progress_until([&] { return thread_count() <= threads; });
}

TEST_ONCE(without_userfaultfd_the_hooks_or_nothing_take_over) {
    Child([](const Channel &) {
        deny_userfaultfd();
        const Bench automatic("auto");
        CHECK_EQ(automatic.info().monitor, "hooks");
        CHECK_CONTAINS(automatic.info().reason, "userfaultfd: ");
        Bench named("userfaultfd");
        churn(named);
        CHECK(!named.cache().caches() && named.device.live == 0);
        CHECK_CONTAINS(named.log(), "not cached, as there is no memory monitor. userfaultfd: ");
    }).join();
}

TEST_ONCE(an_ordinary_user_has_userfaultfd_if_root_has) {
    if (getuid() != 0 || !has_userfaultfd()) {
        skip("this takes root and a userfaultfd");
    }
    Child([](const Channel &) {
        CHECK(setuid(65534) == 0);
        CHECK(has_userfaultfd());
    }).join();
}

TEST_ONCE(maps_that_cannot_be_read_are_an_error_and_not_empty) {
    Child([](const Channel &) {
        refuse({{SYS_read, ENOMEM, {{2, 4096}}}});
        weft_status_t status = WEFT_OK;
        try {
            Areas::scan(all_addresses, [](const MappedArea &) {});
        } catch (const Error &error) {
            status = error.status();
        }
        CHECK_EQ(status, WEFT_ERR_NO_MEMORY);
    }).join();
}

TEST_ONCE(the_text_of_the_maps_agrees_with_the_kernels_query) {
    const Pages pages(5 * page);
    CHECK(mprotect(pages.at(page), page, PROT_NONE) == 0);
    CHECK(mprotect(pages.at(4 * page), page, PROT_NONE) == 0);
    CHECK(mmap(pages.at(2 * page), page, PROT_READ, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) != MAP_FAILED);
    const auto range = AddressRange::of(pages.at(page), 3 * page);
    const std::vector<MappedArea> expected{
        {.range = AddressRange::of(pages.at(page), page), .own = true},
        {.range = AddressRange::of(pages.at(2 * page), page), .readable = true, .shared = true},
        {.range = AddressRange::of(pages.at(3 * page), page),
         .own = true,
         .readable = true,
         .writable = true}};
    std::vector<MappedArea> queried;
    std::vector<MappedArea> scanned;
    Areas().visit(range, [&](const MappedArea &area) { queried.push_back(area); });
    Areas::scan(range, [&](const MappedArea &area) { scanned.push_back(area); });
    CHECK(queried == expected && scanned == expected);
}

} // namespace weft::test
