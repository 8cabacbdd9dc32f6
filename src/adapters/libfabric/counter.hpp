// SPDX-License-Identifier: BSD-3-Clause
// A counter of completions, and of failures.
#pragma once

#include "adapters/libfabric/waitable.hpp"

namespace weft::fi {

class Counter : public fid_cntr, public Waitable {
public:
    using Handle = fid_cntr;

    static int open(fid_domain *domain, fi_cntr_attr *attributes, fid_cntr **counter,
                    void *context);

    void count(bool succeeded) noexcept {
        ++(succeeded ? successes_ : failures_);
        changed();
    }

    int try_wait();

private:
    using Field = std::uint64_t Counter::*;

    Counter(Domain &domain, fi_wait_obj kind, void *context);

    void changed() noexcept {
        unseen_ = true;
        notify();
    }

    template <Field field> static std::uint64_t read(fid_cntr *handle);
    template <Field field, bool adds> static int write(fid_cntr *handle, std::uint64_t value);
    static int wait_for(fid_cntr *handle, std::uint64_t threshold, int timeout_ms);

    std::uint64_t successes_ = 0;
    std::uint64_t failures_ = 0;
    /// As fi_cntr_readerr() or fi_cntr_wait() last saw it. A failure may come during any call, so a
    /// wait must not ignore those from just before it.
    std::uint64_t failures_seen_ = 0;
    bool unseen_ = false; ///< It has changed since its value was last read.
};

} // namespace weft::fi
