// SPDX-License-Identifier: BSD-3-Clause
// The memory tracker, and the cache's calls in a program without the hooks. The tracker stays on
// once it is on, so each of its tests has a process of its own.
#include "harness/harness.hpp"

#include <weft/weft.h>

#include <array>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

namespace weft::test {
namespace {

weft_memory_usage_t usage_of(std::string_view purpose) {
    auto usage = sized<weft_memory_usage_t>();
    for (std::size_t i = 0; weft_memory_get_usage(i, &usage) == WEFT_OK; ++i) {
        if (usage.purpose == purpose) {
            return usage;
        }
    }
    fail("there is no purpose " + std::string(purpose));
}

std::string usage_json() {
    char *json = nullptr;
    CHECK_OK(weft_memory_usage_json(&json));
    return std::unique_ptr<char, void (*)(void *)>(json, std::free).get();
}

/// What a process that runs `body` and exits writes to standard error.
std::string last_words(void (*body)()) {
    const int file = memfd_create("stderr", MFD_CLOEXEC);
    Child([&](const Channel &) {
        body();
        dup2(file, STDERR_FILENO);
        std::exit(EXIT_SUCCESS);
    }).join();
    std::array<char, 4096> words{};
    CHECK(pread(file, words.data(), words.size() - 1, 0) >= 0);
    ::close(file);
    return words.data();
}

} // namespace

TEST_ONCE(the_tracker_is_off_unless_asked_for) {
    const Pair pair;
    auto usage = sized<weft_memory_usage_t>();
    CHECK_OK(weft_memory_account("mine", 100));
    CHECK_EQ(weft_memory_get_usage(0, &usage), WEFT_ERR_NOT_FOUND);
    CHECK_CONTAINS(weft_last_error(), "WEFT_MEMORY_TRACKER");
    CHECK_EQ(usage_json(),
             R"({"tracking":false,"total":{"bytes":0,"peak_bytes":0,"blocks":0},"purposes":{}})");
}

TEST_ON("shm,tcp", wefts_memory_is_counted_by_purpose_and_returns_to_zero) {
    Child([](const Channel &) {
        {
            Pair pair({"MEMORY_TRACKER=on"});
            CHECK_EQ(usage_of("workers").blocks, 2);
            CHECK_EQ(usage_of("endpoints").blocks, 2);
            CHECK(usage_of(transport() == "shm" ? "shm rings" : "tcp buffers").bytes > 0);

            Buffer data(1000);
            CHECK_OK(send(pair.ab, data, 1).wait());
            progress_until([] { return usage_of("unexpected messages").bytes > 1000; });
            CHECK_OK(receive(pair.b, data, 1).wait());
            CHECK_EQ(usage_of("unexpected messages").bytes, 0);

            const Op posted = receive(pair.b, data, 2);
            CHECK_EQ(usage_of("requests").blocks, 1);
            const Op sent(
                [&](auto *op) { return weft_stream_send(pair.ab, data.data(), 1000, op); });
            progress_until([] { return usage_of("streams").bytes >= 1000; });

            weft_region_t *region = nullptr;
            CHECK_OK(weft_region_allocate(pair.a.context(), MiB, nullptr, &region));
            CHECK_LE(MiB, usage_of("regions").bytes);
            weft_region_destroy(region);
            check_delivery(pair.ab, pair.b, 4 * MiB);
        }
        const Note note(usage_json());
        CHECK(usage_of("total").bytes == 0 && usage_of("total").blocks == 0);
        CHECK_LE(MiB, usage_of("total").peak_bytes);
    }).join();
}

TEST_ONCE(an_application_accounts_its_own) {
    Child([](const Channel &) {
        (void)Node({"MEMORY_TRACKER=on"});
        const auto work = [] {
            for (int i = 0; i < 1000; ++i) {
                weft_memory_account("rows", 3);
            }
        };
        std::thread other(work);
        work();
        other.join();
        CHECK_OK(weft_memory_account("rows", -1000));
        CHECK_OK(weft_memory_account("a \"b\"", 1));
        CHECK_CONTAINS(usage_json(), R"("rows":{"bytes":5000,"peak_bytes":6000,"blocks":1999})");
        CHECK_CONTAINS(usage_json(), R"("a \"b\"":{"bytes":1,)");
        CHECK_EQ(usage_of("total").bytes, 5001);

        CHECK_EQ(weft_memory_account(nullptr, 1), WEFT_ERR_INVALID);
        CHECK_EQ(weft_memory_account("", 1), WEFT_ERR_INVALID);
        CHECK_OK(weft_memory_account(std::string(WEFT_MEMORY_MAX_NAME, 'x').c_str(), 1));
        CHECK_EQ(weft_memory_account(std::string(WEFT_MEMORY_MAX_NAME + 1, 'x').c_str(), 1),
                 WEFT_ERR_INVALID);
        for (int i = 0; i < WEFT_MEMORY_MAX_PURPOSES; ++i) {
            weft_memory_account(std::to_string(i).c_str(), 1);
        }
        CHECK_EQ(weft_memory_account("one more", 1), WEFT_ERR_LIMIT);
        CHECK_OK(weft_memory_account("rows", 1));
    }).join();
}

TEST_ONCE(leaks_are_reported_at_exit_when_asked_for) {
    CHECK_CONTAINS(last_words([] {
                       const Pair pair({"MEMORY_TRACKER=leaks"});
                       weft_memory_account("rows\n", 77);
                   }),
                   "leak: rows\\x0a: 77 bytes in 1 blocks");
    CHECK_CONTAINS(last_words([] { const Pair pair({"MEMORY_TRACKER=leaks"}); }), "no leaks");
    CHECK(last_words([] {
              const Node node({"MEMORY_TRACKER=on"});
              weft_memory_account("rows", 77);
          }).find("rows") == std::string::npos);
}

TEST_ONCE(the_cache_says_why_it_has_no_monitor) {
    const Node node({"MEMORY_MONITOR=hooks", "CACHE_MAX_REGIONS=7", "CACHE_MAX_BYTES=1M"});
    auto info = sized<weft_cache_info_t>();
    CHECK_OK(weft_cache_query(node.context(), WEFT_CACHE_START, &info));
    CHECK_EQ(info.monitor, "none");
    CHECK_CONTAINS(info.reason, "libweft-memhooks is not loaded");
    CHECK(info.max_regions == 7 && info.max_bytes == MiB);

    CHECK_EQ(weft_cache_query(nullptr, 0, &info), WEFT_ERR_INVALID);
    CHECK_EQ(weft_cache_query(node.context(), 2, &info), WEFT_ERR_INVALID);
    CHECK_EQ(weft_cache_query(node.context(), 0, nullptr), WEFT_ERR_INVALID);
    CHECK_EQ(weft_cache_flush(nullptr), WEFT_ERR_INVALID);
    CHECK_EQ(weft_memory_usage_json(nullptr), WEFT_ERR_INVALID);
}

} // namespace weft::test
