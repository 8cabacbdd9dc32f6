// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// The owner of one operation, which can be tested, waited for, continued or awaited.
#pragma once

#include <weft/handler.hpp>
#include <weft/result.hpp>

#include <atomic>
#include <coroutine>

namespace weft::inline v1 {
namespace detail {

/// A function that waits on the heap for one completion.
class Continuation {
public:
    virtual ~Continuation() = default;

    /// Called by the callback and by a request that detaches, on any threads. The second frees it.
    void leave() noexcept {
        if (left_.exchange(true, std::memory_order_acq_rel)) {
            delete this;
        }
    }

private:
    std::atomic<bool> left_ = false;
};

template <class Function> class ContinuationOf final : public Continuation {
public:
    explicit ContinuationOf(Function &&function) : function_(std::move(function)) {}

    static void on_completion(const weft_completion_t *completion) noexcept {
        Relay::run([&] {
            weft_completion_t own = *completion;
            static_cast<ContinuationOf *>(std::exchange(own.user_data, nullptr))->run(Result(own));
        });
    }

    /// The function moves to the stack, so it may destroy its request and its captures end with it.
    void run(const Result &result) {
        Function function = std::move(*function_);
        function_.reset();
        leave();
        function(result);
    }

private:
    std::optional<Function> function_;
};

} // namespace detail

/// Owns an operation. Destroying or overwriting it aborts one that is unfinished: from then on its
/// buffer is not touched, its continuation does not run and its coroutine is not resumed. What the
/// peer saw is then unknown, as after weft_request_abort(); to know, cancel() and wait.
///
/// On a thread-safe worker, the const members may be called while another thread waits or awaits.
class [[nodiscard]] Request {
public:
    class Awaiter;

    /// Has succeeded.
    Request() = default;
    /// Has ended with `result`.
    explicit Request(Result result) noexcept : result_(std::move(result)) {}
    /// Owns a handle from the C API.
    explicit Request(weft_request_t *handle) noexcept : handle_(handle) {}
    Request(Request &&other) noexcept { swap(other); }
    ~Request() { abort(); }

    Request &operator=(Request &&other) noexcept {
        Request(std::move(other)).swap(*this);
        return *this;
    }

    /// Null if the operation ended within the call that posted it.
    [[nodiscard]] weft_request_t *handle() const noexcept { return handle_; }

    [[nodiscard]] bool done() const noexcept {
        return handle_ == nullptr || weft_request_test(handle_, nullptr) != WEFT_IN_PROGRESS;
    }

    /// The result, which is pending() until the operation ends. Makes no progress.
    [[nodiscard]] Result test() const noexcept {
        return handle_ == nullptr ? result_ : ask(weft_request_test);
    }

    /// Makes progress until the operation ends. The result is pending() if the time ran out first.
    [[nodiscard]] Result wait(Timeout timeout = forever) const {
        if (handle_ == nullptr) {
            return result_;
        }
        return detail::Relay::around([&] { return ask(weft_request_wait, timeout.nanoseconds()); });
    }

    /// Asks for an early end; the operation still completes. See weft_request_cancel().
    void cancel() const noexcept {
        if (handle_ != nullptr) {
            weft_request_cancel(handle_);
        }
    }

    /// Calls `function(result)` once: here if the operation has ended, else from progress. The
    /// request must still be kept or detached.
    template <std::invocable<const Result &> Function> void then(Function function) & {
        if (done()) {
            const Result result = test();
            function(result);
            return;
        }
        check_unobserved();
        auto waiting = std::make_unique<detail::ContinuationOf<Function>>(std::move(function));
        auto *continuation = waiting.get();
        // Stored first: another thread may run the function, which may destroy this request.
        continuation_ = std::move(waiting);
        if (!notify(continuation->on_completion, continuation)) {
            continuation->run(test());
        }
    }

    template <std::invocable<const Result &> Function> Request then(Function function) && {
        Request request = std::move(*this);
        request.then(std::move(function));
        return request;
    }

    /// Lets the operation go on without an owner. It keeps its buffer until it ends, and then runs
    /// its continuation, if it has one. This request is left as if newly made.
    void detach() {
        if (awaiter_ != nullptr) {
            throw Error(WEFT_ERR_INVALID, "a request cannot be detached while it is awaited");
        }
        weft_request_release(std::exchange(handle_, nullptr));
        if (continuation_) {
            continuation_.release()->leave();
        }
    }

    /// Gives the Result. A coroutine that has to suspend is resumed from progress, as a callback.
    inline Awaiter operator co_await() noexcept;

private:
    template <class Call, class... Arguments>
    Result ask(Call call, Arguments... arguments) const noexcept {
        weft_completion_t completion{};
        const Status status = call(handle_, arguments..., &completion);
        completion.user_data = nullptr;
        // A callback may have freed the request's copy, so the Result takes weft_last_error().
        completion.message = nullptr;
        return {status, completion};
    }

    /// False if the operation has ended in the meantime, so that `callback` will not run.
    bool notify(weft_callback_t callback, void *user_data) const noexcept {
        return weft_request_set_callback(handle_, callback, user_data) == WEFT_IN_PROGRESS;
    }

    void check_unobserved() const {
        if (continuation_ || awaiter_ != nullptr) {
            throw Error(WEFT_ERR_INVALID, "the request has a continuation or is awaited already");
        }
    }

    inline void swap(Request &other) noexcept;
    inline void abort() noexcept;

    weft_request_t *handle_ = nullptr;
    std::unique_ptr<detail::Continuation> continuation_;
    Awaiter *awaiter_ = nullptr;
    Result result_; ///< Used when there is no handle.
};

/// Lives in the coroutine's frame. While that is suspended, the awaiter and the request point to
/// each other, so that either may be destroyed first.
class Request::Awaiter {
public:
    explicit Awaiter(Request &request) noexcept : request_(&request) {}
    /// For coroutine types that wrap an awaiter before they await it.
    Awaiter(Awaiter &&other) noexcept : request_(other.request_) {}
    Awaiter &operator=(Awaiter &&) = delete;

    ~Awaiter() {
        if (linked_) {
            request_->notify(nullptr, nullptr);
            unlink();
        }
    }

    [[nodiscard]] bool await_ready() const noexcept { return request_->done(); }

    // Once the callback is set, another thread may resume and destroy the frame. If this were
    // inlined, clang before 17 could go on to store its locals there.
    [[gnu::noinline]] bool await_suspend(std::coroutine_handle<> coroutine) {
        request_->check_unobserved();
        request_->awaiter_ = this;
        linked_ = true;
        return request_->notify(resume, coroutine.address());
    }

    Result await_resume() noexcept {
        if (linked_) {
            unlink();
        }
        return request_->test();
    }

private:
    friend Request;

    static void resume(const weft_completion_t *completion) noexcept {
        detail::Relay::run(std::coroutine_handle<>::from_address(completion->user_data));
    }

    void unlink() noexcept {
        request_->awaiter_ = nullptr;
        linked_ = false;
    }

    Request *request_;
    bool linked_ = false;
};

inline Request::Awaiter Request::operator co_await() noexcept {
    return Awaiter(*this);
}

inline void Request::swap(Request &other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(continuation_, other.continuation_);
    std::swap(awaiter_, other.awaiter_);
    std::swap(result_, other.result_);
    for (Request *request : {this, &other}) {
        if (request->awaiter_ != nullptr) {
            request->awaiter_->request_ = request;
        }
    }
}

inline void Request::abort() noexcept {
    if (handle_ != nullptr) {
        weft_request_abort(handle_);
    }
    if (awaiter_ != nullptr) {
        awaiter_->unlink();
    }
}

} // namespace weft::inline v1
