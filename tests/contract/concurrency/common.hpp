// SPDX-License-Identifier: BSD-3-Clause
// What the tests of queues, sleep and threads share.
#pragma once

#include "harness/harness.hpp"

#include <array>
#include <atomic>
#include <fstream>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <utility>

namespace weft::test {

/// A time-out that only a missed wake-up reaches.
inline constexpr std::uint64_t patience = 20'000 * milliseconds;

template <auto Destroy> struct Deleter {
    template <class T> void operator()(T *object) const { Destroy(object); }
};
template <class T, auto Destroy> using Owned = std::unique_ptr<T, Deleter<Destroy>>;
using OwnedWorker = Owned<weft_worker_t, weft_worker_destroy>;
using OwnedEndpoint = Owned<weft_endpoint_t, weft_endpoint_destroy>;
using OwnedRequest = Owned<weft_request_t, weft_request_release>;
using OwnedQueue = Owned<weft_queue_t, weft_queue_destroy>;
using OwnedRegion = Owned<weft_region_t, weft_region_destroy>;
using OwnedKey = Owned<weft_key_t, weft_key_destroy>;

/// A weft_op_t with its size set: `with({.queue = queue})`. It lasts to the end of the statement.
inline const weft_op_t *with(weft_op_t &&op) {
    op.size = sizeof op;
    return &op;
}

/// For a call that returns only when its operation has ended.
inline constexpr weft_op_t blocking = {
    .size = sizeof(weft_op_t), .flags = WEFT_OP_WAIT, .timeout_ns = patience};

inline OwnedQueue make_queue(weft_worker_t *worker, std::size_t capacity = 0) {
    const weft_queue_params_t params = {sizeof params, capacity};
    weft_queue_t *queue = nullptr;
    CHECK_OK(weft_queue_create(worker, &params, &queue));
    return OwnedQueue(queue);
}

inline OwnedEndpoint make_endpoint(weft_worker_t *worker, const Buffer &address,
                                   weft_endpoint_params_t params = {}) {
    params.size = sizeof params;
    weft_endpoint_t *endpoint = nullptr;
    CHECK_OK(weft_endpoint_create(worker, address.data(), address.size(), &params, &endpoint));
    return OwnedEndpoint(endpoint);
}

inline OwnedRegion expose(weft_context_t *context, void *memory, std::size_t length,
                          weft_persistence_t persistence = WEFT_PERSISTENCE_NONE) {
    const weft_region_params_t params = {sizeof params, WEFT_ACCESS_ALL, WEFT_MEMORY_HOST,
                                         persistence};
    weft_region_t *region = nullptr;
    CHECK_OK(weft_region_register(context, memory, length, &params, &region));
    return OwnedRegion(region);
}

inline OwnedKey key_to(const OwnedRegion &region, weft_context_t *context) {
    const void *packed = nullptr;
    std::size_t length = 0;
    weft_key_t *key = nullptr;
    CHECK_OK(weft_region_key(region.get(), &packed, &length));
    CHECK_OK(weft_key_unpack(context, packed, length, &key));
    return OwnedKey(key);
}

/// Sets a guarded handler that outlives the test's nodes.
inline void on_am(weft_worker_t *worker, unsigned id, std::function<void(const weft_am_t &)> body) {
    auto &kept = lasting<decltype(body)>() = std::move(body);
    const auto call = [](void *user_data, const weft_am_t *am) {
        guarded([&] { (*static_cast<decltype(body) *>(user_data))(*am); });
    };
    CHECK_OK(weft_am_set_handler(worker, id, call, &kept));
}

/// Like a Pair, with flags for each worker.
struct Link {
    explicit Link(std::uint64_t for_a, std::uint64_t for_b = 0, const Settings &settings = {})
        : a(settings, {.flags = for_a}), b(settings, {.flags = for_b}) {
        ab.wait_open();
        ba.wait_open();
    }

    Node a;
    Node b;
    Endpoint &ab = a.connect(b);
    Endpoint &ba = b.connect(a);
};

/// Runs guarded checks on a thread. Whoever waits for it goes on making progress().
class Thread {
public:
    explicit Thread(std::function<void()> body)
        : thread_([this, body = std::move(body)] {
              id_ = static_cast<pid_t>(syscall(SYS_gettid));
              guarded(body);
              done_ = true;
          }) {}

    [[nodiscard]] bool done() const { return done_; }

    /// Returns once the kernel says that the thread sleeps.
    void wait_asleep(Where where = Where()) const {
        progress_until([&] { return asleep() || done(); }, where);
        throw_deferred_failure();
        check(!done(), "the thread sleeps rather than ends", where);
    }

    void join(Where where = Where()) {
        progress_until([&] { return done(); }, where);
        thread_.join();
        throw_deferred_failure();
    }

private:
    [[nodiscard]] bool asleep() const {
        std::string line;
        std::getline(std::ifstream("/proc/self/task/" + std::to_string(id_) + "/stat"), line);
        return line.find(") S ") != std::string::npos;
    }

    std::atomic<pid_t> id_ = 0;
    std::atomic<bool> done_ = false;
    std::jthread thread_;
};

/// An application's epoll set, around the descriptor of a worker or a queue.
class Epoll {
public:
    explicit Epoll(weft_worker_t *worker) { add(weft_worker_fd, worker); }
    explicit Epoll(weft_queue_t *queue) { add(weft_queue_fd, queue); }
    Epoll(const Epoll &) = delete;
    Epoll &operator=(const Epoll &) = delete;
    ~Epoll() { ::close(fd_); }

    [[nodiscard]] bool readable(std::uint64_t within_ns = 0) const {
        epoll_event event{};
        int count = 0;
        do {
            count = epoll_wait(fd_, &event, 1, static_cast<int>(within_ns / milliseconds));
        } while (count < 0 && errno == EINTR);
        return count == 1;
    }

    /// Sleeps if `armed`, the answer of an arm call, allows it. Returns whether it did.
    bool sleep(weft_status_t armed, Where where = Where()) const {
        if (armed != WEFT_ERR_BUSY) {
            check_equal(armed, WEFT_OK, "arming", where);
            check(readable(patience), "no wake-up is missed", where);
        }
        return armed != WEFT_ERR_BUSY;
    }

private:
    template <class Object> void add(weft_status_t (*get_fd)(Object *, int *), Object *object) {
        int fd = -1;
        CHECK_OK(get_fd(object, &fd));
        epoll_event event{.events = EPOLLIN};
        CHECK_EQ(epoll_ctl(fd_, EPOLL_CTL_ADD, fd, &event), 0);
    }

    int fd_ = epoll_create1(EPOLL_CLOEXEC);
};

/// The ways in which a thread can sleep until an operation ends.
enum class Way { request_wait, queue_wait, queue_epoll, worker_wait, worker_epoll };
inline constexpr std::array every_way = {Way::request_wait, Way::queue_wait, Way::queue_epoll,
                                         Way::worker_wait, Way::worker_epoll};

/// Posts operations on one worker, and sleeps in one way until each has ended.
class Waiter {
public:
    Waiter(weft_worker_t *worker, Way way) : worker_(worker), way_(way) {
        if (way == Way::queue_wait || way == Way::queue_epoll) {
            queue_ = make_queue(worker);
        }
        if (way == Way::queue_epoll) {
            epoll_ = std::make_unique<Epoll>(queue_.get());
        } else if (way == Way::worker_epoll) {
            epoll_ = std::make_unique<Epoll>(worker);
        }
    }

    /// Returns the final status.
    weft_status_t run(const Op::Call &call, weft_op_t op = {}) {
        const Note note("way", static_cast<unsigned>(way_));
        weft_request_t *handle = nullptr;
        op.size = sizeof op;
        op.request = &handle;
        op.queue = queue_.get();
        weft_status_t status = call(&op);
        const Owned<weft_request_t, weft_request_abort> request(handle);
        while (status == WEFT_IN_PROGRESS) {
            status = queue_ ? sleep_on_queue() : sleep_on_worker(handle);
        }
        return status;
    }

private:
    weft_status_t sleep_on_queue() {
        if (epoll_) {
            epoll_->sleep(weft_queue_arm(queue_.get()));
        } else {
            CHECK_OK(weft_queue_wait(queue_.get(), patience));
        }
        weft_completion_t completion{};
        return weft_queue_poll(queue_.get(), &completion, 1) == 1 ? completion.status
                                                                  : WEFT_IN_PROGRESS;
    }

    weft_status_t sleep_on_worker(weft_request_t *request) {
        if (way_ == Way::request_wait) {
            CHECK(weft_request_wait(request, patience, nullptr) != WEFT_IN_PROGRESS);
        } else if (weft_request_test(request, nullptr) != WEFT_IN_PROGRESS) {
            // It ended before the first sleep.
        } else if (epoll_) {
            epoll_->sleep(weft_worker_arm(worker_));
            weft_worker_progress(worker_);
        } else {
            CHECK_OK(weft_worker_wait(worker_, patience));
        }
        return weft_request_test(request, nullptr);
    }

    weft_worker_t *worker_;
    Way way_;
    OwnedQueue queue_;
    std::unique_ptr<Epoll> epoll_;
};

/// Calls for a Waiter or an Op, on a buffer that must outlast them.
template <class T> Op::Call sending(weft_endpoint_t *to, const T &value, std::uint64_t tag) {
    return [=, &value](auto *op) { return weft_tag_send(to, &value, sizeof value, tag, op); };
}

template <class T> Op::Call receiving(weft_worker_t *worker, T &value, std::uint64_t tag) {
    return [=, &value](auto *op) {
        return weft_tag_receive(worker, nullptr, &value, sizeof value, tag, exact, op);
    };
}

} // namespace weft::test
