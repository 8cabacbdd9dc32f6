// SPDX-License-Identifier: BSD-3-Clause
// An operation in progress, and the one path by which it completes exactly once.
#pragma once

#include "core/base/engine.hpp"
#include "core/base/status.hpp"

#include <memory>
#include <utility>

struct weft_request {};

namespace weft {

class Queue;

class Request : public Notice, public weft_request {
public:
    /// Makes a `T`, whose constructor takes `args`. It frees itself after it has completed.
    template <class T, class... Args>
    [[gnu::always_inline]] static T &create(Engine &engine, Args &&...args) {
        static_assert(noexcept(T(std::forward<Args>(args)...)));
        T *request = new (engine.pool.allocate(sizeof(T))) T(std::forward<Args>(args)...);
        request->block_size_ = sizeof(T);
        return *request;
    }

    /// Makes a `T` for the application and runs `start` on it, which either throws before it has
    /// linked the request anywhere, or sees to its completion. Returns what the API call returns.
    template <class T, class Start, class... Args>
    [[gnu::always_inline]] static weft_status_t post(Engine &engine, const weft_op_t &op,
                                                     Start &&start, Args &&...args) {
        T &request = create<T>(engine, std::forward<Args>(args)...);
        try {
            if (!request.bind(op)) [[unlikely]] {
                request.discard();
                return WEFT_ERR_BUSY;
            }
            start(request);
        } catch (...) {
            request.discard();
            throw;
        }
        return request.posted(op);
    }

    /// Asks it to end early. It may go on if it is too late.
    virtual void cancel() noexcept = 0;
    /// Ends it now, whatever the peer does.
    virtual void abandon(const Failure &why) noexcept = 0;

    [[nodiscard]] Engine &engine() const { return engine_; }
    [[nodiscard]] bool posting() const { return phase_ == Phase::posting; }
    [[nodiscard]] bool done() const { return phase_ == Phase::done; }
    [[nodiscard]] bool has_handle() const { return handle_; }
    /// Done, and its callback is not waiting to run.
    [[nodiscard]] bool told() const { return done() && (callback_ == nullptr || !linked()); }
    /// Whether the application will learn of its success, or of its failure.
    [[nodiscard]] bool reports_success() const { return handle_ || (reported() && !errors_only_); }
    [[nodiscard]] bool reports_failure() const { return handle_ || reported() || posting(); }
    [[nodiscard]] const weft_completion_t &result() const { return result_; }
    [[nodiscard]] const Failure &failure() const { return failure_; }

    /// Returns whether its completion is still to come.
    bool set_callback(weft_callback_t callback, void *user_data);
    void release_handle();
    /// Keeps the object in memory, whoever releases the handle.
    void retain() { ++holders_; }
    void release();
    /// Forgets its callback or queue and abandons it.
    void abort();

    static Failure cancelled() { return Failure::plain(WEFT_ERR_CANCELED); }

protected:
    explicit Request(Engine &engine) noexcept : engine_(engine) {}
    virtual ~Request() = default;

    /// What it is waiting for, to explain a time-out.
    [[nodiscard]] virtual std::string awaited() const { return "its peers to answer"; }
    /// The application has let go of it unfinished, and will not hear of its success.
    virtual void on_unwatched() noexcept {}

    weft_completion_t &outcome() { return result_; }

    /// The request must be in no list of Notices. It may be gone when these return.
    void succeed() {
        if (phase_ == Phase::active && callback_ != nullptr && !errors_only_ && !deadline_) {
            phase_ = Phase::done;
            engine_.announce(*this);
        } else {
            finish();
        }
    }
    /// Whether nothing but a callback refers to it, so that it can be used again after that.
    [[nodiscard]] bool plain() const { return plain_; }
    /// Reports a plain request's success, and leaves it as if it were still in progress.
    void call_back() { callback_(&result_); }
    /// Makes such a request stand for another plain operation.
    void rebind(const weft_op_t &op) {
        callback_ = op.callback;
        result_.user_data = op.user_data;
    }
    /// Frees a request that is not to complete.
    void discard();

    void fail(const Failure &why);
    void complete(const Failure &why) { why ? fail(why) : succeed(); }

    /// Ends it within the call that posts it, as if it had never been accepted.
    void refuse(const Failure &why);

private:
    friend class Queue;
    enum class Phase : std::uint8_t { posting, active, done, refused };

    [[nodiscard]] bool reported() const { return callback_ != nullptr || queue_ != nullptr; }

    bool bind(const weft_op_t &op) {
        phase_ = Phase::posting;
        callback_ = op.callback;
        result_.user_data = op.user_data;
        handle_ = op.request != nullptr;
        errors_only_ = (op.flags & WEFT_OP_ERRORS_ONLY) != 0;
        plain_ = callback_ != nullptr && !handle_ && !errors_only_ && op.timeout_ns == 0;
        return (op.queue == nullptr && op.timeout_ns == 0) || bind_queue_and_deadline(op);
    }

    weft_status_t posted(const weft_op_t &op) {
        if (phase_ != Phase::posting) {
            return posted_and_ended(op);
        }
        phase_ = Phase::active;
        hand_out(op);
        return WEFT_IN_PROGRESS;
    }

    void hand_out(const weft_op_t &op) {
        if (handle_) {
            ++engine_.handles;
            retain();
            *op.request = this;
        }
    }

    bool bind_queue_and_deadline(const weft_op_t &op);
    weft_status_t posted_and_ended(const weft_op_t &op);
    void finish();
    void report();
    void deliver() noexcept final;
    void expire();
    void leave_queue();
    /// The completion has been given, or is not wanted.
    void retire();

    Engine &engine_;
    weft_callback_t callback_ = nullptr;
    Queue *queue_ = nullptr;
    std::unique_ptr<Timer> deadline_;
    Failure failure_;
    weft_completion_t result_{};
    std::uint16_t block_size_ = 0;
    std::uint16_t holders_ = 0;
    Phase phase_ = Phase::active;
    bool handle_ = false;
    bool errors_only_ = false;
    bool retired_ = false;
    bool plain_ = false;
};

} // namespace weft
