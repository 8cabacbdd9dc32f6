// SPDX-License-Identifier: BSD-3-Clause
// One operation, from the call that posts it until the application reads its completion.
#pragma once

#include "adapters/libfabric/common.hpp"
#include "support/bytes.hpp"
#include "support/list.hpp"

#include <array>
#include <deque>
#include <string>

namespace weft::fi {

class Counter;
class Endpoint;

/// It is its own entry in the completion queue, so completing needs no memory and a queue cannot
/// overflow.
struct Operation : Hook<> {
    /// Keeps the first failure.
    void fail(weft_status_t why, const char *message) noexcept {
        if (why == WEFT_ERR_BUSY) {
            // The call has been accepted, so "try again" would have its first part done twice.
            why = WEFT_ERR_UNCERTAIN;
            message = "WEFT_SEND_QUEUE_LIMIT was reached after it had begun; raise that";
        }
        if (status == WEFT_OK) {
            status = why;
            try {
                explanation = message != nullptr ? message : "";
            } catch (const std::bad_alloc &) {
                explanation.clear(); // The status alone must do.
            }
        }
    }

    /// Copies a payload of at most `inject_limit` bytes, and returns the copy.
    [[gnu::always_inline]] Local keep(const Local &payload) {
        auto *const copy = reinterpret_cast<std::byte *>(room.data());
        if (!payload.scattered()) [[likely]] {
            copy_bytes(copy, payload.data, payload.length);
            return {copy, payload.length};
        }
        std::size_t length = 0;
        for (const iovec &piece : payload.list()) {
            copy_bytes(copy + length, piece.iov_base, piece.iov_len);
            length += piece.iov_len;
        }
        return {copy, length};
    }

    /// Until a receive ends, `len` is the length of its buffer.
    fi_cq_tagged_entry entry{};
    Endpoint *endpoint = nullptr;
    Counter *counter = nullptr;
    /// The sender of a message; for a receive that waits, the one that it asks for.
    fi_addr_t source = FI_ADDR_NOTAVAIL;
    weft_status_t status = WEFT_OK;
    bool reports_success = false;

    // The rest is set by the operations that use it.
    bool multiple = false;      ///< It is a multi-receive buffer.
    unsigned unfinished = 0;    ///< Of the parts that it consists of.
    std::size_t overflow = 0;   ///< What did not fit a truncated receive.
    std::size_t used = 0;       ///< Of a multi-receive buffer's bytes.
    std::size_t entries = 0;    ///< Of the list in `room`.
    Operation *whole = nullptr; ///< The multi-receive buffer that this message lies in.
    const weft_endpoint_t *connection = nullptr; ///< Of an inject that has not left.
    std::string explanation;
    /// An injected payload, or the list of a receive that waits for its turn.
    std::array<iovec, iov_limit> room;
    static_assert(sizeof room >= inject_limit);
};

/// Grows to the most operations that were ever under way, and then allocates no more.
class OperationPool {
public:
    [[gnu::always_inline]] Operation &take() {
        Operation *operation = spare_.pop_front();
        return operation != nullptr ? *operation : grow();
    }

    [[gnu::always_inline]] void give_back(Operation &operation) noexcept {
        spare_.push_front(operation);
    }

    /// After this, the next take() cannot fail.
    void reserve() { give_back(take()); }

private:
    [[gnu::noinline]] Operation &grow() { return all_.emplace_back(); }

    std::deque<Operation> all_;
    List<Operation> spare_;
};

} // namespace weft::fi
