// SPDX-License-Identifier: BSD-3-Clause
// The line for initiators, their completions, and their recovery from errors.
#include "plugins/dc/pool.hpp"

#include "support/plugin_calls.hpp"

namespace weft::dc {

// The completion queue has an entry for every request that there can be.
Pool::Pool(const Site &site, ibv_comp_channel *channel)
    : site_(site), most_(site.settings.initiators + site.settings.spare_initiators),
      cq_(site.factory.cq(most_ * site.settings.send_depth, channel)) {
    all_.reserve(most_);
    add_initiator();
}

void Pool::add_initiator() {
    auto made = std::make_unique<Initiator>(site_, cq_.get(), all_.size());
    made->prepare();
    all_.push_back(std::move(made));
    free_.push_back(*all_.back());
}

bool Pool::can_lend() const {
    return lent_ - stalled_ < site_.settings.initiators &&
           (!free_.empty() || (cooling_.empty() && all_.size() < most_ && !short_));
}

bool Pool::has_chores() const {
    return contended() && (offered_ || !cooling_.empty() || can_lend());
}

bool Pool::lend(Borrower &borrower) noexcept {
    weft_reason_t reason;
    const weft_status_t status = with_reason(&reason, [this] {
        if (free_.empty()) {
            add_initiator();
        }
        free_.first()->prepare();
    });
    if (status != WEFT_OK) [[unlikely]] {
        if (!std::exchange(warned_, true) && site_.host.log_level >= WEFT_LOG_WARN) {
            site_.host.log(&site_.host, WEFT_LOG_WARN, reason.text);
        }
        short_ = true;
        if (!free_.empty()) { // It could be neither reset nor made anew: the device is failing.
            waiting_.remove(borrower);
            borrower.on_error(IBV_WC_GENERAL_ERR);
            return true;
        }
        return false;
    }
    Initiator &initiator = *free_.pop_front();
    initiator.borrower = &borrower;
    initiator.turn = 0;
    initiator.moved = true;
    borrower.initiator = &initiator;
    waiting_.remove(borrower);
    ++lent_;
    offered_ = true;
    return true;
}

Initiator *Pool::ask(Borrower &borrower) noexcept {
    if (borrower.initiator != nullptr) {
        flush(borrower);
        return nullptr;
    }
    if (waiting_.empty() && can_lend() && lend(borrower)) {
        return borrower.initiator;
    }
    waiting_.include(borrower);
    recall();
    return nullptr;
}

bool Pool::post(Borrower &borrower, const Work &work) noexcept {
    // Where initiators are scarce, a lone frame frees its own without being asked to.
    Initiator &initiator = *borrower.initiator;
    const bool alone = initiator.turn++ == 0 && borrowers_ > site_.settings.initiators;
    const bool last = contended() && initiator.turn >= site_.settings.quota;
    const bool signal = work.reported || work.kind == Work::Kind::empty_write || alone || last;
    ++borrower.requests;
    if (!initiator.post(work, borrower.destination, signal)) [[unlikely]] {
        recover(initiator, IBV_WC_GENERAL_ERR);
        return false;
    }
    return true;
}

void Pool::flush(Borrower &borrower) noexcept {
    if (borrower.initiator != nullptr && borrower.initiator->has_silent_tail()) {
        post(borrower, {Work::Kind::empty_write});
    }
}

void Pool::recall() noexcept {
    if (!contended()) {
        return;
    }
    for (const auto &initiator : all_) {
        if (initiator->borrower != nullptr) {
            flush(*initiator->borrower);
        }
    }
}

void Pool::set_stalled(Initiator &initiator, bool stalled) {
    stalled_ += (stalled ? 1 : 0) - (std::exchange(initiator.stalled, stalled) ? 1 : 0);
}

void Pool::take_back(Initiator &initiator, List<Initiator, Initiator> &into) {
    std::exchange(initiator.borrower, nullptr)->initiator = nullptr;
    set_stalled(initiator, false);
    --lent_;
    into.push_front(initiator);
}

void Pool::evict(Borrower &borrower) noexcept {
    waiting_.remove(borrower);
    if (Initiator *initiator = borrower.initiator; initiator == nullptr) {
        return;
    } else if (initiator->idle()) {
        take_back(*initiator, free_);
    } else {
        initiator->reset();
        take_back(*initiator, cooling_);
    }
}

void Pool::recover(Initiator &initiator, ibv_wc_status status) noexcept {
    Borrower &borrower = *initiator.borrower;
    std::list<HeldWork> held;
    const bool refused = status == IBV_WC_RNR_RETRY_EXC_ERR &&
                         initiator.oldest().kind == Work::Kind::send &&
                         with_reason(nullptr, [&] {
                             for (; !initiator.idle(); initiator.drop_oldest()) {
                                 const Bytes bytes = initiator.oldest_bytes();
                                 held.push_back({initiator.oldest(), {bytes.begin(), bytes.end()}});
                             }
                         }) == WEFT_OK;
    initiator.reset();
    take_back(initiator, cooling_);
    if (refused) {
        borrower.on_refused(std::move(held));
    } else {
        borrower.on_error(status);
    }
}

void Pool::complete(const ibv_wc &completion) noexcept {
    Initiator &initiator = *all_[Initiator::index_of(completion)];
    const std::int64_t earlier = initiator.position_of(completion);
    if (earlier < 0) {
        return;
    }
    Borrower &borrower = *initiator.borrower;
    ++borrower.completions;
    const bool succeeded = completion.status == IBV_WC_SUCCESS;
    for (std::int64_t left = earlier + (succeeded ? 1 : 0); left != 0; --left) {
        if (initiator.oldest().reported) {
            borrower.on_finished(initiator.oldest(), initiator.oldest_bytes());
        }
        initiator.drop_oldest();
    }
    if (!succeeded) [[unlikely]] {
        recover(initiator, completion.status);
        return;
    }
    initiator.moved = true;
    set_stalled(initiator, false);
    if (initiator.idle()) {
        take_back(initiator, free_);
    }
    borrower.on_answered();
}

// Nothing is posted meanwhile, so the queue does run empty.
unsigned Pool::reap_queue() noexcept {
    std::array<ibv_wc, 16> completions;
    unsigned total = 0;
    for (bool more = true; more;) {
        const int count = std::max(ibv_poll_cq(cq(), completions.size(), completions.data()), 0);
        for (const ibv_wc &completion : std::span(completions).first(count)) {
            complete(completion);
        }
        total += count;
        more = count == std::ssize(completions) || (count != 0 && !cooling_.empty());
    }
    while (Initiator *initiator = cooling_.pop_front()) {
        free_.push_back(*initiator);
    }
    return total;
}

unsigned Pool::serve_line() noexcept {
    if (std::exchange(offered_, false)) {
        for (const auto &initiator : all_) {
            if (initiator->borrower != nullptr && initiator->idle()) {
                take_back(*initiator, free_);
            }
        }
    }
    unsigned served = 0;
    for (; contended() && can_lend(); ++served) {
        Borrower &next = *waiting_.first();
        if (!lend(next)) {
            break;
        }
        next.on_turn();
    }
    recall();
    return served;
}

void Pool::find_stalls() noexcept {
    short_ = false;
    for (const auto &initiator : all_) {
        if (initiator->borrower != nullptr) {
            set_stalled(*initiator, !std::exchange(initiator->moved, false));
        }
    }
}

} // namespace weft::dc
