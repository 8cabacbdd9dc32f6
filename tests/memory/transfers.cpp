// SPDX-License-Identifier: BSD-3-Clause
// Sends large messages over a real device while their memory changes. It needs no test library, so
// that it can be linked statically.
//
// usage: transfers MONITOR CASE...    where MONITOR is the one that the settings should lead to
#include "memory/replacing.hpp"

#include <weft/weft.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <linux/capability.h>
#include <malloc.h>
#include <memory>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <utility>

namespace {

using namespace weft::test;

constexpr std::size_t MiB = std::size_t{1} << 20;
constexpr std::size_t message = MiB / 4;

std::string_view monitor;

/// Full counts would take an emulated processor hours.
std::size_t sample_or_full(std::size_t sample, std::size_t full) {
    const char *setting = std::getenv("WEFT_TEST_FULL");
    return setting != nullptr && *setting == '1' && std::getenv("WEFT_TEST_EMULATED") == nullptr
               ? full
               : sample;
}

void expect(bool holds, const std::string &what) {
    if (!holds) {
        throw std::runtime_error("expected " + what);
    }
}

void succeed(weft_status_t status) {
    if (status != WEFT_OK && status != WEFT_IN_PROGRESS) {
        throw std::runtime_error(weft_last_error());
    }
}

struct Side {
    Side() {
        succeed(weft_context_create(nullptr, &context));
        succeed(weft_worker_create(context, nullptr, &worker));
    }
    Side(const Side &) = delete;
    Side &operator=(const Side &) = delete;
    ~Side() {
        weft_endpoint_destroy(endpoint);
        weft_worker_destroy(worker);
        weft_context_destroy(context);
    }

    void connect(const Side &peer) {
        const void *address = nullptr;
        std::size_t length = 0;
        succeed(weft_worker_address(peer.worker, &address, &length));
        succeed(weft_endpoint_create(worker, address, length, nullptr, &endpoint));
    }

    [[nodiscard]] weft_cache_info_t cache() const {
        weft_cache_info_t info{.size = sizeof info};
        succeed(weft_cache_query(context, 0, &info));
        return info;
    }

    weft_context_t *context = nullptr;
    weft_worker_t *worker = nullptr;
    weft_endpoint_t *endpoint = nullptr;
};

/// Two contexts that have exchanged a short message.
class Connection {
public:
    Connection() {
        sender.connect(receiver);
        std::array<std::uint8_t, 2> bytes{};
        expect(carries(&bytes[0], &bytes[1], 1), "a first message");
    }

    /// Whether bytes that the buffers never held arrive. `meanwhile` runs after the first progress.
    bool carries(std::uint8_t *from, std::uint8_t *to, std::size_t size = message,
                 void (*meanwhile)() = nullptr) {
        const auto fill = static_cast<std::uint8_t>(1 + rounds_++ % 255);
        std::memset(from, fill, size);
        std::memset(to, 0, size);
        weft_op_t op{.size = sizeof op};
        op.user_data = this;
        op.callback = [](const weft_completion_t *completion) {
            auto &self = *static_cast<Connection *>(completion->user_data);
            self.failed_ |= completion->status != WEFT_OK;
            --self.pending_;
        };
        started(weft_tag_receive(receiver.worker, nullptr, to, size, 1, ~0ULL, &op));
        started(weft_tag_send(sender.endpoint, from, size, 1, &op));
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(15);
        while (pending_ != 0) {
            weft_worker_progress(sender.worker);
            if (weft_worker_progress(receiver.worker) != 0 && meanwhile != nullptr) {
                std::exchange(meanwhile, nullptr)();
            }
            expect(std::chrono::steady_clock::now() < deadline, "the transfer to end");
        }
        expect(!failed_, "the transfer to succeed");
        return to[0] == fill && std::memcmp(to, to + 1, size - 1) == 0;
    }

    /// Transfers twice, and checks that the device did it and what the caches made of it.
    void warm(std::uint8_t *from, std::uint8_t *to, std::string_view expected = monitor) {
        expect(carries(from, to), "the first bytes");
        const std::array before{sender.cache(), receiver.cache()};
        expect(carries(from, to), "the second bytes");
        const std::array after{sender.cache(), receiver.cache()};
        for (const std::size_t side : {0, 1}) {
            expect(after[side].monitor == expected,
                   std::string(expected) + " as the monitor; " + after[side].reason);
            expect(expected == "none" ? after[side].uncached > before[side].uncached
                                      : after[side].hits > before[side].hits,
                   "a registration, from the cache if there is one");
        }
    }

    Side sender;
    Side receiver;

private:
    void started(weft_status_t status) {
        succeed(status);
        pending_ += status == WEFT_IN_PROGRESS ? 1 : 0;
    }

    unsigned rounds_ = 0;
    unsigned pending_ = 0;
    bool failed_ = false;
};

/// Runs `body` in a child, for what cannot be undone.
template <class Body> void apart(Body body) {
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        try {
            body();
        } catch (const std::exception &failure) {
            (void)std::fprintf(stderr, "%s\n", failure.what());
            _exit(1);
        }
        _exit(0);
    }
    int status = 0;
    expect(waitpid(child, &status, 0) == child && status == 0, "the child to succeed");
}

/// Replaces the source's pages in every way, and then the destination's.
void replace_pages(bool invalidates) {
    Connection connection;
    for (const Replacement &way : replacements) {
        for (const bool source : {true, false}) {
            const Pages from(message);
            const Pages to(message);
            // Without invalidation, the last round's entries would cover these addresses.
            succeed(weft_cache_flush(connection.sender.context));
            succeed(weft_cache_flush(connection.receiver.context));
            connection.warm(from.at(), to.at());
            way.apply(source ? from.at() : to.at(), message);
            const bool seen = invalidates && !(way.raw && monitor == "hooks");
            expect(connection.carries(from.at(), to.at()) == seen,
                   std::string(seen ? "the newest" : "stale") + " bytes after " + way.name +
                       (source ? ", at the source" : ", at the destination"));
        }
    }
}

/// The allocator gives the pages back, by trimming, unmapping or purging, and reuses the address.
void recycle_heap() {
    Connection connection;
    for (const int threshold : {32 << 20, 64 << 10}) {
        mallopt(M_MMAP_THRESHOLD, threshold);
        for (int round = 0; round < 3; ++round) {
            {
                const auto from = std::make_unique<std::uint8_t[]>(message);
                const auto to = std::make_unique<std::uint8_t[]>(message);
                connection.warm(from.get(), to.get());
            }
            malloc_trim(0);
        }
    }
    expect(monitor == "none" || connection.sender.cache().invalidations != 0, "invalidations");
}

void come_and_go() {
    const Pages from(2 * message);
    const Pages to(message);
    const std::jthread mapper([&](const std::stop_token &stop) {
        while (!stop.stop_requested()) {
            const Pages passing(message);
            madvise(from.at(message), message, MADV_DONTNEED);
        }
    });
    for (std::size_t round = 0; round < sample_or_full(2, 50); ++round) {
        expect(Connection().carries(from.at(), to.at()), "the bytes of a new context");
    }
}

std::size_t peak_resident_bytes() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<std::size_t>(usage.ru_maxrss) * 1024;
}

void unmap_without_polling() {
    Connection connection;
    const Pages from(message);
    const Pages to(message);
    connection.warm(from.at(), to.at());
    const std::size_t page = getpagesize();
    const std::size_t before = peak_resident_bytes();
    for (std::size_t i = 0; i < sample_or_full(500, 1'000'000); ++i) {
        madvise(from.at(i * page % message), page, MADV_DONTNEED);
        map_pages(page, to.at(i * page % message), MAP_FIXED);
    }
    expect(peak_resident_bytes() <= before + MiB, "flat memory");
    connection.warm(from.at(), to.at());
}

/// Keeps only the right to read, since the build tree may be private.
void give_up_root() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> rights{};
    rights[0].effective = rights[0].permitted = 1U << CAP_DAC_READ_SEARCH;
    require(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && setuid(65534) == 0 &&
                syscall(SYS_capset, &header, rights.data()) == 0,
            "giving up root");
}

void exceed_the_lock_limit() {
    apart([] {
        const rlimit limit{8 * MiB, 8 * MiB};
        require(setrlimit(RLIMIT_MEMLOCK, &limit) == 0, "setrlimit");
        if (getuid() == 0) {
            give_up_root();
        }
        Connection connection;
        constexpr std::size_t slots = 36;
        const Pages from(slots * message);
        const Pages to(slots * message);
        // No two buffers are the same, and those that were used longest ago come again.
        for (std::size_t i = 0; i < sample_or_full(slots, 100'000); ++i) {
            const std::size_t skew = i / slots;
            const std::size_t at = i % slots * message + skew;
            expect(connection.carries(from.at(at), to.at(at), message - skew), "every buffer");
        }
        const weft_cache_info_t info = connection.sender.cache();
        expect(info.monitor == monitor && info.bytes <= limit.rlim_cur, "a cache within the limit");
        expect(monitor == "none" || info.evictions + info.failures != 0, "eviction or copying");
        expect(connection.carries(from.at(), to.at(), slots * message), "more than the limit");
    });
}

void fork_in_traffic() {
    Connection connection;
    const Pages from(message);
    const Pages to(message);
    const std::array<void (*)(), 3> forks{
        [] { apart([] { std::exit(0); }); },
        [] { apart([] { require(execlp("true", "true", nullptr) == 0, "exec"); }); },
        [] {
            apart([] {
                const Pages own(2 * message);
                Connection().warm(own.at(), own.at(message));
            });
        }};
    for (const auto fork_a_child : forks) {
        connection.warm(from.at(), to.at());
        expect(connection.carries(from.at(), to.at(), message, fork_a_child), "intact bytes");
    }

    // While a child lives, a write to a page that it shares copies that page.
    std::array<int, 2> line{};
    require(pipe(line.data()) == 0, "pipe");
    connection.warm(from.at(), to.at());
    const pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0) {
        close(line[1]);
        _exit(static_cast<int>(read(line[0], from.at(), 1)));
    }
    connection.warm(from.at(), to.at());
    close(line[0]);
    close(line[1]);
    waitpid(child, nullptr, 0);
}

/// Before connecting, after it, and after the monitor has started.
void lose_userfaultfd() {
    for (const int moment : {0, 1, 2}) {
        apart([moment] {
            const auto step = [moment](int now) { now == moment ? deny_userfaultfd() : void(); };
            const Pages from(message);
            const Pages to(message);
            step(0);
            Connection connection;
            step(1);
            const auto expected = monitor == "userfaultfd" && moment != 2 ? "none" : monitor;
            connection.warm(from.at(), to.at(), expected);
            step(2);
            map_pages(message, from.at(), MAP_FIXED);
            connection.warm(from.at(), to.at(), expected);
        });
    }
}

constexpr std::array<std::pair<std::string_view, void (*)()>, 8> cases{{
    {"replace", [] { replace_pages(true); }},
    {"stale", [] { replace_pages(false); }},
    {"heap", recycle_heap},
    {"contexts", come_and_go},
    {"flood", unmap_without_polling},
    {"limit", exceed_the_lock_limit},
    {"fork", fork_in_traffic},
    {"deny", lose_userfaultfd},
}};

} // namespace

int main(int argc, char **argv) {
    monitor = argc > 2 ? argv[1] : "";
    int status = argc > 2 ? 0 : 2;
    for (int i = 2; i < argc; ++i) {
        try {
            const auto *found = std::find_if(cases.begin(), cases.end(), [&](const auto &known) {
                return known.first == argv[i];
            });
            expect(found != cases.end(), "the name of a case");
            found->second();
        } catch (const std::exception &failure) {
            (void)std::fprintf(stderr, "%s, %s: %s\n", argv[1], argv[i], failure.what());
            status = 1;
        }
    }
    return status;
}
