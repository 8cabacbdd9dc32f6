// SPDX-License-Identifier: BSD-3-Clause
// Flow control: how much a peer may send unasked, so that what a worker holds stays under its caps.
#pragma once

#include "core/base/engine.hpp"
#include "core/endpoint/wire.hpp"

#include <cstdint>

namespace weft {

/// The sender's side of one kind of credit.
struct Allowance {
    [[nodiscard]] std::uint64_t available() const { return limit - used; }

    std::uint64_t used = 0;
    std::uint64_t limit = 0;
    std::uint64_t wanted = 0; ///< The limit that was last asked for.
};

class Account;

/// One worker-wide cap. Half is handed out as windows, which endpoints keep, so a flood from one
/// peer cannot stop another's expected messages. The other half is lent to endpoints that hold
/// unexpected messages, so one peer can use most of the cap.
class CreditPool {
public:
    explicit CreditPool(std::uint64_t cap) : half_(cap / 2), unassigned_(half_), unlent_(half_) {}

    /// The most that one endpoint can ever be granted at once.
    [[nodiscard]] std::uint64_t largest_grant() const { return half_; }

private:
    friend class Account;

    std::uint64_t half_;
    std::uint64_t unassigned_;
    std::uint64_t unlent_;
    std::uint64_t accounts_ = 0;
    List<Account> waiting_; ///< For a loan.
};

/// The receiver's side of one kind of credit. What it holds plus what the peer may still send never
/// exceeds its window plus its loan.
class Account : public Hook<> {
public:
    Account(Engine &engine, Task &review) : engine_(engine), review_(review) {}
    ~Account();

    void open(std::uint64_t fixed_window);
    void open(CreditPool &pool);
    /// The peer sends no more: keeps only what covers the messages that are still held.
    void close();

    [[nodiscard]] std::uint64_t limit() const { return limit_; }
    [[nodiscard]] std::uint64_t held() const { return held_; }
    /// Whether the peer waits for credit that cannot be given.
    [[nodiscard]] bool stalled() const { return wanted_ > limit_; }

    /// The peer used this much. Throws if that is more than it had.
    void spend(std::uint64_t amount) {
        if (is_routine(amount)) [[likely]] {
            spend_routine(amount);
        } else {
            spend_past_review(amount);
        }
    }

    /// Whether spend() would only count.
    [[nodiscard]] bool is_routine(std::uint64_t amount) const { return amount < until_review_; }
    void spend_routine(std::uint64_t amount) { until_review_ -= amount; }
    /// Of what was spent, this much stays in memory until release().
    void hold(std::uint64_t amount) { held_ += amount; }
    void release(std::uint64_t amount);

    /// The peer waits for this limit.
    void want(std::uint64_t limit);
    /// The peer would have used more than it had.
    void note_starved();

    /// Grants what can be granted. Returns whether the limit rose.
    bool review();

private:
    [[nodiscard]] std::uint64_t spent() const { return review_at_ - until_review_; }
    void spend_past_review(std::uint64_t amount);
    void grow_window();
    /// Borrows or repays towards `loan`, as far as the pool allows.
    void adjust_loan(std::uint64_t loan);
    void wake_waiting();

    std::uint64_t until_review_ = 0;
    std::uint64_t review_at_ = 0;
    std::uint64_t limit_ = 0;
    std::uint64_t held_ = 0;
    std::uint64_t window_ = 0;
    std::uint64_t loan_ = 0;
    std::uint64_t wanted_ = 0;
    CreditPool *pool_ = nullptr;
    Engine &engine_;
    Task &review_;
    bool short_ = false; ///< The last review left the peer with less than its window.
    bool starved_ = false;
    bool closed_ = false;
};

} // namespace weft
