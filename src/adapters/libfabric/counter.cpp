// SPDX-License-Identifier: BSD-3-Clause
// Reads, sets and waits for counters.
#include "adapters/libfabric/endpoint.hpp"

namespace weft::fi {

template <Counter::Field field> std::uint64_t Counter::read(fid_cntr *handle) {
    auto &self = static_cast<Counter &>(*handle);
    const std::lock_guard guard(self.domain_);
    self.progress();
    if constexpr (field == &Counter::failures_) {
        self.failures_seen_ = self.failures_;
    } else {
        self.unseen_ = false;
    }
    return self.*field;
}

template <Counter::Field field, bool adds>
int Counter::write(fid_cntr *handle, std::uint64_t value) {
    auto &self = static_cast<Counter &>(*handle);
    const std::lock_guard guard(self.domain_);
    self.*field = (adds ? self.*field : 0) + value;
    if constexpr (field == &Counter::failures_ && !adds) {
        self.failures_seen_ = value;
    }
    self.changed();
    return 0;
}

int Counter::wait_for(fid_cntr *handle, std::uint64_t threshold, int timeout_ms) {
    auto &self = static_cast<Counter &>(*handle);
    if (!self.can_wait()) {
        return -FI_EINVAL;
    }
    return guarded([&] {
        const std::uint64_t known = self.domain_.enter([&self] { return self.failures_seen_; });
        int result = -FI_ETIMEDOUT;
        const auto ready = [&] {
            if (self.successes_ >= threshold) {
                result = 0;
            } else if (self.failures_ != known) {
                self.failures_seen_ = self.failures_;
                result = -FI_EAVAIL;
            }
            return result != -FI_ETIMEDOUT;
        };
        self.wait(ready, timeout_ms, Interrupted::goes_on);
        return result;
    });
}

Counter::Counter(Domain &domain, fi_wait_obj kind, void *context)
    : fid_cntr{}, Waitable(domain, kind) {
    static fi_ops generic =
        generic_calls(close<Counter>, unsupported, [](::fid *handle, int command, void *argument) {
            return object_of<Counter>(handle).control(command, argument);
        });
    static fi_ops_cntr calls{.size = sizeof calls,
                             .read = read<&Counter::successes_>,
                             .readerr = read<&Counter::failures_>,
                             .add = write<&Counter::successes_, true>,
                             .set = write<&Counter::successes_, false>,
                             .wait = wait_for,
                             .adderr = write<&Counter::failures_, true>,
                             .seterr = write<&Counter::failures_, false>};
    fid = {FI_CLASS_CNTR, context, &generic};
    ops = &calls;
}

int Counter::open(fid_domain *domain, fi_cntr_attr *attributes, fid_cntr **counter, void *context) {
    if (!offers(attributes->wait_obj) || attributes->events != FI_CNTR_EVENTS_COMP) {
        return -FI_ENOSYS;
    }
    if (attributes->flags != 0) {
        return -FI_EBADFLAGS;
    }
    auto &owner = static_cast<Domain &>(*domain);
    return owner.enter([&] {
        *counter = new Counter(owner, attributes->wait_obj, context);
        return 0;
    });
}

int Counter::try_wait() {
    return prepare_to_sleep([this] { return std::exchange(unseen_, false); });
}

} // namespace weft::fi
