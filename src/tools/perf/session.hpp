// SPDX-License-Identifier: BSD-3-Clause
// One side's connection to the other: waiting, failure, and the messages that steer a run.
#pragma once

#include "support/bytes.hpp"
#include "tools/common/handles.hpp"

#include <weft/weft.h>

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft::perf {

/// Every tag that weft-perf sends. All but the first are control messages.
enum class Tag : std::uint64_t {
    payload,
    plan,     ///< Client to server: a packed Plan.
    settle,   ///< Client to server: empty to end; else the server answers with its links.
    key,      ///< The packed key of an RMA target.
    barrier,  ///< Client to server and back, around each phase.
    received, ///< Server to client: the last byte of a bandwidth phase has arrived.
    turn,     ///< Hands the slots of a validated RMA target to the other side.
    result,   ///< Client to server: what it measured.
    failure,  ///< Why the sender is giving up, in words.
    address,  ///< The address of a team's next worker.
};

inline constexpr std::uint64_t whole_tag = ~std::uint64_t{0};

/// Bytes moved so far by the links that carry data, by the name of the transport.
using Traffic = std::map<std::string, std::uint64_t>;

class Session {
public:
    /// Makes the context and the worker.
    Session();
    /// Makes another worker, with these `WEFT_WORKER_*` flags, in the context of `first`.
    Session(const Session &first, std::uint64_t flags) : Session(first.context_, flags) {}
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;
    ~Session() { worker_.reset(); }

    [[nodiscard]] weft_context_t *context() const { return context_.get(); }
    [[nodiscard]] weft_worker_t *worker() const { return worker_.get(); }
    [[nodiscard]] weft_endpoint_t *endpoint() const { return endpoint_.get(); }

    [[nodiscard]] Bytes address() const;
    void connect(Bytes peer_address);
    /// Connects to a listener, and sleeps until it accepts. After a failure it can be tried again.
    void call(const std::string &address, Bytes greeting);
    void accept(weft_caller_t *caller, Bytes greeting) noexcept;
    void sleep_until_open();

    /// Makes progress once. Throws if the session has failed.
    void poll() {
        if (failure_) [[unlikely]] {
            std::rethrow_exception(failure_);
        }
        weft_worker_progress(worker());
    }

    /// From now on, until() sleeps instead of polling.
    void sleep_when_idle() { rest_mask_ = 0; }

    /// Makes progress until `done()`.
    template <class Done> [[gnu::always_inline]] void until(Done done) {
        for (unsigned spins = 1; !done(); ++spins) {
            if ((spins & rest_mask_) != 0) [[likely]] {
                poll();
            } else {
                rest();
            }
        }
    }

    /// Calls `post` until it is not busy. Returns whether the operation is still in progress.
    template <class Post> [[gnu::always_inline]] bool start(Post post) {
        weft_status_t status = post();
        if (status < 0) [[unlikely]] {
            status = retry(status, post);
        }
        return status == WEFT_IN_PROGRESS;
    }

    /// Runs the operation that `post(op)` starts to its end. Only one can be awaited at a time.
    template <class Post> const weft_completion_t &await(Post post, std::uint64_t flags = 0) {
        awaited_op_.flags = flags;
        awaiting_ = start([&] { return post(&awaited_op_); });
        until([this] { return !awaiting_; });
        return awaited_;
    }

    /// For callbacks, which cannot throw: the first failure is kept for the next poll().
    [[gnu::cold]] void fail(std::exception_ptr failure) noexcept;
    [[gnu::cold]] void fail(weft_status_t status, const char *message) noexcept;

    /// For callbacks: whether the operation succeeded. If not, the session fails.
    bool succeeded(const weft_completion_t &completion) noexcept {
        if (completion.status != WEFT_OK) [[unlikely]] {
            fail(completion.status, completion.message);
            return false;
        }
        return true;
    }

    void send(Tag tag, Bytes body = {});
    /// The result lasts until the next receive().
    Bytes receive(Tag tag);

    [[nodiscard]] std::vector<weft_link_info_t> links() const;
    [[nodiscard]] Traffic traffic() const;
    /// The transport that messages take at present.
    [[nodiscard]] std::string stream_transport() const;

    /// Disconnects in order. No callback runs afterwards.
    void close();

    /// Ends a failed run, after which no callback runs. If the peer gave up first, returns its
    /// reason; otherwise tries to tell it ours.
    std::optional<std::string> abort(const std::string &reason);

private:
    /// A wait this long gives way, in case the peer needs this very CPU.
    static constexpr unsigned spins_per_yield = 4096;

    Session(std::shared_ptr<weft_context_t> context, std::uint64_t flags);

    /// Yields the CPU or, if this session sleeps, waits until anything happens.
    [[gnu::cold]] void rest();
    void wait();

    template <class Post> [[gnu::noinline]] weft_status_t retry(weft_status_t status, Post post) {
        if (status == WEFT_ERR_BUSY) {
            poll();
            until([&] { return (status = post()) != WEFT_ERR_BUSY; });
        }
        return tools::check(status);
    }

    [[nodiscard]] weft_endpoint_params_t endpoint_params();
    std::optional<std::string> take_peer_failure();

    std::shared_ptr<weft_context_t> context_;
    tools::Worker worker_;
    tools::Endpoint endpoint_;
    bool opened_ = false;
    unsigned rest_mask_ = spins_per_yield - 1; ///< One test in the loop serves both ways to wait.
    std::exception_ptr failure_;

    // An awaited operation outlives a wait that throws, so what it refers to is kept here.
    weft_op_t awaited_op_{};
    weft_completion_t awaited_{};
    bool awaiting_ = false;
    std::vector<std::byte> outgoing_;
    std::vector<std::byte> incoming_;
};

} // namespace weft::perf
