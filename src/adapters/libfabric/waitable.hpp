// SPDX-License-Identifier: BSD-3-Clause
// What completion queues and counters share: driving their endpoints, and sleeping.
#pragma once

#include "adapters/libfabric/domain.hpp"
#include "support/fd.hpp"

#include <functional>

namespace weft::fi {

class Waitable : public Member {
public:
    /// Whether that kind of wait object is offered.
    static bool offers(fi_wait_obj kind);

    void attach(Endpoint &endpoint);
    void detach(Endpoint &endpoint) noexcept;

protected:
    /// What a wait does when a signal handler has run in its sleep.
    enum class Interrupted : std::uint8_t { goes_on, ends };

    Waitable(Domain &domain, fi_wait_obj kind) : Member(domain), kind_(kind) {}

    [[nodiscard]] bool can_wait() const { return kind_ != FI_WAIT_NONE; }
    inline void progress();

    /// Wakes the sleepers, since what they wait for may have come.
    [[gnu::always_inline]] void notify() noexcept {
        if (listened_to_.load(std::memory_order_relaxed)) [[unlikely]] {
            ring_bells();
        }
    }

    // These four are called without the domain's lock.

    /// Makes progress, sleeping when idle, until `ready`, which runs under the lock, or a signal. A
    /// negative time-out is for ever.
    void wait(const std::function<bool()> &ready, int timeout_ms, Interrupted interrupted);
    /// Ends the current waits, or else the next one. From any thread, under any threading model.
    void signal() noexcept;
    /// The body of fi_trywait().
    int prepare_to_sleep(const std::function<bool()> &ready);
    int control(int command, void *argument);

private:
    using Bell = Fd; ///< An eventfd.

    /// Whether every worker will make its descriptor readable at its next event.
    bool arm();
    void listen(const Bell &bell);
    void stop_listening(const Bell &bell) noexcept;
    void ring_bells() noexcept;
    void open_descriptor();

    const fi_wait_obj kind_;
    std::atomic<bool> listened_to_ = false;
    std::atomic<std::uint64_t> signals_ = 0;
    std::uint64_t signals_seen_ = 0;
    /// Each sleeper has a bell of its own, so that none can silence another's.
    std::vector<int> bells_;
    std::mutex bells_mutex_;
    Bell own_bell_;
    Fd descriptor_; ///< For FI_GETWAIT: that bell, and the workers' descriptors.
};

} // namespace weft::fi
