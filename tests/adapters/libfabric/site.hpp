// SPDX-License-Identifier: BSD-3-Clause
// One endpoint of the provider with all that it needs, made through libfabric's API.
#pragma once

#include "harness/harness.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include <deque>
#include <utility>

#define FI_TEST(name) TEST_ON("shm,tcp,rdma", name)

namespace weft::test {

using Info = std::unique_ptr<fi_info, void (*)(fi_info *)>;

/// Hints that name the build tree's provider, and nothing else.
Info provider_hints();
/// What fi_getinfo() returns; `answer` may be null.
int ask(const Info &hints, Info *answer = nullptr, std::uint32_t version = FI_VERSION(1, 17));

/// An object of libfabric's that closes itself, and converts to its plain handle.
template <class T> class Opened {
public:
    Opened() = default;
    Opened(Opened &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    ~Opened() {
        guarded([this] { close(); });
    }

    operator T *() const { return handle_; } // NOLINT(*-explicit-*)
    [[nodiscard]] fid *id() const { return &handle_->fid; }
    T **out() { return &handle_; }

    void close() {
        if (handle_ != nullptr) {
            CHECK_EQ(fi_close(&std::exchange(handle_, nullptr)->fid), 0);
        }
    }

private:
    T *handle_ = nullptr;
};

struct SiteOptions {
    std::uint64_t caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_SOURCE;
    std::uint64_t order = 0;
    fi_threading threading = FI_THREAD_DOMAIN;
    fi_av_type av_type = FI_AV_TABLE;
    fi_cq_format format = FI_CQ_FORMAT_TAGGED;
    std::uint64_t queue_flags = 0;
    std::uint64_t counted = FI_SEND | FI_RECV | FI_READ | FI_WRITE;
    std::uint32_t version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
};

/// A completion, failed or not.
struct Entry : fi_cq_err_entry {
    fi_addr_t source = FI_ADDR_NOTAVAIL;
    std::string explanation;
};

/// A context that only tells operations apart.
inline void *mark(std::uintptr_t number) {
    return reinterpret_cast<void *>(number); // NOLINT(performance-no-int-to-ptr)
}

class Site {
public:
    explicit Site(const SiteOptions &options = {});
    Site(const Site &) = delete;
    Site &operator=(const Site &) = delete;
    ~Site();

    operator fid_ep *() const { return endpoint; } // NOLINT(*-explicit-*)
    [[nodiscard]] Buffer name() const;
    fi_addr_t insert(const Buffer &name);
    Opened<fid_mr> expose(Space memory, std::uint64_t key,
                          std::uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE);

    /// Drives all sites until there is a completion with that context, and takes it.
    Entry await(const void *context, Where where = Where());
    /// The same, for one that must have succeeded.
    Entry succeeded(const void *context, Where where = Where());
    /// Moves the queue's entries to `entries`.
    void drain();

    Info info{nullptr, fi_freeinfo};
    Opened<fid_fabric> fabric;
    Opened<fid_domain> domain;
    Opened<fid_av> addresses;
    Opened<fid_cq> queue;
    Opened<fid_cntr> counter;
    Opened<fid_ep> endpoint;
    std::deque<Entry> entries;
    bool paused = false; ///< drive_until() leaves it alone.
};

/// Drains every site of this thread and process that is not paused, until `condition` holds.
void drive_until(const std::function<bool()> &condition, Where where = Where());
/// The same for a while: before checking that something did not happen.
void drive_a_while();
/// Repeats a call while it answers -FI_EAGAIN, and checks that it then succeeds.
void insist(const std::function<ssize_t()> &call, Where where = Where());

/// Two sites, each of which has the other at address 0, and which are not connected yet.
struct Sites {
    explicit Sites(const SiteOptions &options = {}) : a(options), b(options) {
        CHECK_EQ(a.insert(b.name()), 0);
        CHECK_EQ(b.insert(a.name()), 0);
    }

    /// Sends a message from `a` to `b`, so that what was sent before has arrived.
    void synchronize();

    Site a;
    Site b;
};

ssize_t send_with(fid_ep *from, View bytes, std::uint64_t tag, void *context, std::uint64_t flags);
ssize_t receive_with(fid_ep *at, Space space, std::uint64_t tag, void *context,
                     std::uint64_t flags);

} // namespace weft::test
