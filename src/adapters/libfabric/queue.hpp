// SPDX-License-Identifier: BSD-3-Clause
// A completion queue: the operations that have ended, failed or not, in that order.
#pragma once

#include "adapters/libfabric/waitable.hpp"

namespace weft::fi {

class Queue : public fid_cq, public Waitable {
public:
    using Handle = fid_cq;

    static int open(fid_domain *domain, fi_cq_attr *attributes, fid_cq **queue, void *context);
    ~Queue();

    [[gnu::always_inline]] void push(Operation &operation) noexcept {
        entries_.push_back(operation);
        notify();
    }

    int try_wait();

private:
    Queue(Domain &domain, const fi_cq_attr &attributes, void *context);

    /// The calls of a queue whose format is `Entry`.
    template <class Entry> static fi_ops_cq *calls_for();
    template <class Entry> ssize_t take(void *buffer, std::size_t count, fi_addr_t *sources);
    template <class Entry> ssize_t read(void *buffer, std::size_t count, fi_addr_t *sources);
    template <class Entry>
    ssize_t read_waiting(void *buffer, std::size_t count, fi_addr_t *sources, int timeout_ms);
    ssize_t read_error(fi_cq_err_entry &out);
    void hand_over_explanation(const Operation &failed, fi_cq_err_entry &out);

    List<Operation> entries_;
    std::uint8_t reads_ = 0;
    /// The latest poll brought entries. Callers read until the queue is empty before they act on
    /// those, so the read that finds it so does not poll again.
    bool just_polled_ = false;
    /// Never moves, as some programs pass it back in their next call.
    std::array<char, explanation_limit> explanation_{};
};

} // namespace weft::fi
