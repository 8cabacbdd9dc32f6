// SPDX-License-Identifier: BSD-3-Clause
// A domain: one context of Weft's, and the lock of everything in it.
#pragma once

#include "adapters/libfabric/fabric.hpp"
#include "adapters/libfabric/operation.hpp"

#include <mutex>
#include <vector>

namespace weft::fi {

class Domain : public fid_domain {
public:
    using Handle = fid_domain;

    static int open(fid_fabric *fabric, fi_info *info, fid_domain **domain, void *context);

    /// False under FI_THREAD_DOMAIN, where the application serializes all calls.
    [[nodiscard]] bool shared() const { return shared_; }
    [[nodiscard]] weft_context_t *context() const { return context_.get(); }
    [[nodiscard]] std::uint32_t api_version() const { return fabric_.api_version; }

    void lock() {
        if (shared_) [[unlikely]] {
            mutex_.lock();
        }
    }
    void unlock() {
        if (shared_) [[unlikely]] {
            mutex_.unlock();
        }
    }

    /// Runs the body of a call on one of its objects.
    template <class Body> [[gnu::always_inline]] auto enter(Body &&body) noexcept {
        return guarded([&]() __attribute__((always_inline)) {
            const std::lock_guard guard(*this);
            return body();
        });
    }

    OperationPool operations;
    std::vector<Endpoint *> endpoints;
    /// Threads may register memory at once under any threading model.
    std::atomic<std::size_t> members = 0;

private:
    Domain(Fabric &fabric, const fi_domain_attr &attributes, void *context);
    ~Domain() { --fabric_.users; }

    friend struct std::default_delete<Domain>;
    static int close(::fid *handle);

    const bool shared_;
    Fabric &fabric_;
    Owned<weft_context_t, weft_context_destroy> context_;
    std::mutex mutex_;
};

/// An object of a domain, which stays open for it. Made and destroyed under the domain's lock.
class Member {
public:
    explicit Member(Domain &domain) : domain_(domain) { ++domain_.members; }
    Member(const Member &) = delete;
    Member &operator=(const Member &) = delete;
    ~Member() { --domain_.members; }

    [[nodiscard]] Domain &domain() const { return domain_; }

    /// The body of fi_close(), which is refused while an endpoint is bound to the object.
    template <class Object> static int close(fid *handle) {
        auto &object = object_of<Object>(handle);
        return object.domain().enter([&object] {
            if (!object.endpoints().empty()) {
                return -FI_EBUSY;
            }
            delete &object;
            return 0;
        });
    }

    [[nodiscard]] const std::vector<Endpoint *> &endpoints() const { return endpoints_; }

protected:
    Domain &domain_;
    std::vector<Endpoint *> endpoints_; ///< Those that are bound to it, each once.
};

extern fi_ops_mr region_calls;
/// A domain's fi_control(), by which fi_mr_map_raw() and fi_mr_unmap_key() come.
int control_raw_keys(fid *domain, int command, void *argument);

int query_atomic(fid_domain *domain, fi_datatype type, fi_op operation, fi_atomic_attr *attributes,
                 std::uint64_t flags);

} // namespace weft::fi
