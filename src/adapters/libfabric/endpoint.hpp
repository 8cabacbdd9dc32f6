// SPDX-License-Identifier: BSD-3-Clause
// An FI_EP_RDM endpoint: one worker of Weft's, and the way that its operations complete.
#pragma once

#include "adapters/libfabric/connections.hpp"
#include "adapters/libfabric/counter.hpp"
#include "adapters/libfabric/queue.hpp"

namespace weft::fi {

/// In an operation's flags: it is one of the `inject` calls, which never report a success.
inline constexpr std::uint64_t unreported = std::uint64_t{1} << 60;

/// Whether a call that Weft refused is the caller's to repeat or mend. Any other refusal concerns
/// the peer, and becomes an error completion.
constexpr bool is_callers_affair(weft_status_t status) {
    return status == WEFT_ERR_BUSY || status == WEFT_ERR_INVALID || status == WEFT_ERR_LIMIT ||
           status == WEFT_ERR_NO_MEMORY;
}

/// What a transmit call says, whichever form it has.
struct Transmission {
    fi_addr_t to;
    void *context;
    std::uint64_t flags;
    std::uint64_t data = 0; ///< If `flags` has FI_REMOTE_CQ_DATA.
};

/// What a receive call says, whichever form it has.
struct Reception {
    fi_addr_t from;
    void *context;
    std::uint64_t flags;
    std::uint64_t tag = 0;
    std::uint64_t ignore = 0;
};

/// A place in a peer's region.
struct Remote {
    std::uint64_t offset;
    std::uint64_t key;
};

class Endpoint : public fid_ep, public Member {
public:
    using Handle = fid_ep;

    static int open(fid_domain *domain, fi_info *info, fid_ep **endpoint, void *context);
    static Endpoint &of(fid_ep *handle) { return static_cast<Endpoint &>(*handle); }
    ~Endpoint();

    [[nodiscard]] weft_worker_t *worker() const { return worker_.get(); }
    [[nodiscard]] int descriptor() const;
    /// The flags of the calls that take none.
    [[nodiscard]] std::uint64_t transmit_flags() const { return out_.flags; }
    [[nodiscard]] std::uint64_t receive_flags() const { return in_.flags; }

    [[gnu::always_inline]] void progress() noexcept {
        if (weft_worker_progress(worker_.get()) != 0 && has_chores_) [[unlikely]] {
            do_chores();
        }
    }

    void forget(fi_addr_t index, std::uint64_t worker) { connections_.forget(index, worker); }

    // The data calls, each of which takes the domain's lock. `kind` is FI_MSG or FI_TAGGED.

    // send.cpp
    template <std::uint64_t kind>
    ssize_t send(Local payload, std::uint64_t tag, const Transmission &how) noexcept;
    // receive.cpp
    ssize_t receive_tagged(const Local &buffer, const Reception &how) noexcept;
    ssize_t peek(const Reception &how) noexcept;
    ssize_t receive_claimed(const Local &buffer, const Reception &how) noexcept;
    ssize_t receive_untagged(const Local &buffer, const Reception &how) noexcept;
    // access.cpp
    ssize_t read(const Local &buffer, Remote remote, const Transmission &how) noexcept;
    ssize_t write(Local payload, Remote remote, const Transmission &how) noexcept;
    /// Applies each to the next word.
    ssize_t apply(std::span<const weft_atomic_t> atomics, Remote remote,
                  const Transmission &how) noexcept;

private:
    /// What is bound to one direction.
    struct Side {
        Queue *queue = nullptr;
        std::uint64_t flags = 0;
        /// Added to every operation's flags: FI_COMPLETION, unless completion is selective.
        std::uint64_t implied = 0;
    };

    struct CachedKey {
        std::uint64_t number = 0;
        Owned<weft_key_t, weft_key_destroy> key;
    };

    using Message = Owned<weft_message_t, weft_message_discard>;
    class Access;

    // endpoint.cpp
    Endpoint(Domain &domain, const fi_info &info, void *context);
    weft_status_t create_worker();
    int bind(::fid &object, std::uint64_t flags);
    void attach_to(Waitable &waitable);
    int bind_queue(Queue &queue, std::uint64_t flags);
    int bind_counter(Counter &counter, std::uint64_t flags);
    int enable();
    int control(int command, void *argument);
    static fi_ops_ep *endpoint_calls();
    static fi_ops_cm *connection_calls();
    void do_chores() noexcept;
    void linger() noexcept;
    /// Many programs stop at a failure without reading its explanation, so the first is printed.
    void tell_of_loss(weft_status_t status, const char *explanation) noexcept;
    /// The result of a call whose address leads nowhere.
    [[nodiscard]] ssize_t misaddressed() const { return enabled_ ? -FI_EINVAL : -FI_EOPBADSTATE; }

    [[gnu::always_inline]] Operation &begin(const Side &side, Counter *counter, void *context,
                                            std::uint64_t kind, std::uint64_t flags) {
        Operation &operation = domain_.operations.take();
        operation.entry = {.op_context = context, .flags = kind};
        operation.endpoint = this;
        operation.counter = counter;
        operation.source = FI_ADDR_NOTAVAIL;
        operation.status = WEFT_OK;
        operation.reports_success =
            (flags & unreported) == 0 && ((flags | side.implied) & FI_COMPLETION) != 0;
        return operation;
    }

    [[gnu::always_inline]] void end(const Side &side, Operation &operation) noexcept {
        const bool succeeded = operation.status == WEFT_OK;
        if (!succeeded) [[unlikely]] {
            tell_of_loss(operation.status, operation.explanation.c_str());
        }
        if (operation.counter != nullptr && enabled_) {
            operation.counter->count(succeeded);
        }
        if (side.queue != nullptr && (operation.reports_success || !succeeded)) {
            side.queue->push(operation);
        } else {
            domain_.operations.give_back(operation);
        }
    }

    /// Ends an operation that Weft refused, and returns what its call returns.
    ssize_t refuse(const Side &side, Operation &operation, weft_status_t status,
                   std::uint64_t flags) noexcept;

    // send.cpp
    static void on_sent(const weft_completion_t *done) noexcept;
    static void on_sent_unconfirmed(const weft_completion_t *done) noexcept;
    [[nodiscard]] bool is_backed_up(const weft_endpoint_t *connection) const;
    void confirm(Operation &operation, weft_endpoint_t *connection) noexcept;

    // receive.cpp
    /// Sets `connection` to null for any peer. Returns false if the address leads nowhere.
    bool find_source(fi_addr_t from, weft_endpoint_t *&connection);
    void describe(Operation &operation, const weft_completion_t &message) const noexcept;
    static void on_received(const weft_completion_t *done) noexcept;
    /// Runs `call(op)`, which is one of Weft's receives, and sees to the operation's end. Returns
    /// an error, having done nothing, only if that is the caller's affair.
    template <class Call>
    weft_status_t start_receive(Operation &operation, const Local &buffer, Call &&call);
    ssize_t post_receive(const Local &buffer, const Reception &how, std::uint64_t kind,
                         std::uint64_t tag, std::uint64_t mask);
    weft_status_t receive_message(Operation &operation, Message &message, const Local &buffer);
    void serve_backlog();
    /// These two return whether the receive still waits.
    bool serve(Operation &waiting);
    bool place_next(Operation &whole, weft_endpoint_t *from, std::size_t length);
    void take_next(Operation &operation, weft_endpoint_t *from, const Local &buffer);
    void end_part(Operation &part) noexcept;
    void release(Operation &whole) noexcept;
    /// Takes a receive out of the backlog, and ends it when its messages have.
    void withdraw(Operation &waiting, weft_status_t status, const char *message) noexcept;
    static void on_notified(const weft_completion_t *done) noexcept;
    void await_notification();
    ssize_t cancel(void *context);

    // access.cpp
    const weft_key_t *key_for(std::uint64_t number);

    Owned<weft_worker_t, weft_worker_destroy> worker_;
    bool enabled_ = false;
    bool told_of_loss_ = false;
    bool has_chores_ = false; ///< An event may leave the provider something to do.
    const std::uint64_t caps_;
    const std::uint64_t tag_bits_;
    Connections connections_;
    Side out_;
    Side in_;
    Counter *sends_ = nullptr;
    Counter *receives_ = nullptr;
    Counter *reads_ = nullptr;
    Counter *writes_ = nullptr;
    AddressVector *addresses_ = nullptr;
    std::vector<Waitable *> waitables_;

    List<Operation> injects_; ///< Those that have not left the process; one for each peer at most.
    List<Operation> posted_;  ///< The receives that Weft has, for fi_cancel() to find.
    /// Multi-receive buffers, and the untagged receives that were posted behind one.
    List<Operation> backlog_;
    std::size_t multi_receive_minimum_ = 64;
    std::unordered_map<void *, Message> claims_; ///< By context.
    bool awaits_notification_ = false;

    const bool fences_;
    std::size_t accesses_ = 0;
    std::array<CachedKey, 64> keys_;
    std::array<std::byte, address_length> address_{};
};

inline void Waitable::progress() {
    for (Endpoint *endpoint : endpoints_) {
        endpoint->progress();
    }
}

/// Each of these fills in its part of the endpoint's tables.
void add_send_calls(fi_ops_msg &untagged_calls, fi_ops_tagged &tagged_calls);
void add_receive_calls(fi_ops_msg &untagged_calls, fi_ops_tagged &tagged_calls);
extern fi_ops_rma rma_calls;
extern fi_ops_atomic atomic_calls;

} // namespace weft::fi
