// SPDX-License-Identifier: BSD-3-Clause
// Byte queues that links borrow from their port, so that an idle link owns none.
#pragma once

#include "support/bytes.hpp"
#include "support/host_charge.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

namespace weft::tcp {

constexpr const char *buffer_purpose = "tcp buffers";

/// Written at the back and consumed from the front. Its storage is aligned to 8 bytes.
class Buffer {
public:
    [[nodiscard]] bool has_storage() const { return storage_ != nullptr; }
    [[nodiscard]] std::size_t size() const { return end_ - begin_; }
    [[nodiscard]] std::byte *data() const { return storage_.get() + begin_; }
    [[nodiscard]] Bytes bytes() const { return {data(), size()}; }

    /// Adds `length` bytes for the caller to fill.
    std::byte *extend(std::size_t length) {
        if (length > capacity_ - end_) [[unlikely]] {
            make_room(length);
        }
        return storage_.get() + std::exchange(end_, end_ + length);
    }

    void consume(std::size_t length) {
        begin_ += length;
        if (begin_ == end_) {
            begin_ = end_ = 0;
        }
    }

private:
    friend class BufferPool;

    static constexpr std::size_t min_capacity = 4096;

    [[gnu::noinline]] void make_room(std::size_t length) {
        const std::size_t kept = size();
        if (kept + length <= capacity_) {
            std::memmove(storage_.get(), data(), kept);
        } else {
            const std::size_t capacity = std::max(min_capacity, std::bit_ceil(kept + length));
            auto larger = std::make_unique_for_overwrite<std::byte[]>(capacity);
            copy_bytes(larger.get(), data(), kept);
            storage_ = std::move(larger);
            capacity_ = capacity;
            if (host_ != nullptr) {
                charge_ = HostCharge(*host_, buffer_purpose, capacity);
            }
        }
        begin_ = 0;
        end_ = kept;
    }

    std::unique_ptr<std::byte[]> storage_;
    std::size_t capacity_ = 0;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    const weft_host_t *host_ = nullptr;
    HostCharge charge_;
};

/// Keeps a few empty buffers, so that steady traffic allocates nothing.
class BufferPool {
public:
    /// `host`, if there is one, is told of the storage.
    explicit BufferPool(const weft_host_t *host = nullptr) : host_(host) {}

    /// Gives `buffer` used storage if it has none.
    void lend(Buffer &buffer) {
        if (!buffer.has_storage()) [[unlikely]] {
            furnish(buffer);
        }
    }

    /// Empties `buffer` and takes its storage.
    void reclaim(Buffer &buffer) {
        Buffer taken = std::exchange(buffer, {});
        if (taken.has_storage() && count_ < spare_.size()) {
            taken.consume(taken.size());
            spare_[count_++] = std::move(taken);
        }
    }

private:
    [[gnu::noinline]] void furnish(Buffer &buffer) {
        if (count_ != 0) {
            buffer = std::exchange(spare_[--count_], {});
        }
        buffer.host_ = host_;
    }

    const weft_host_t *host_;
    std::array<Buffer, 8> spare_;
    std::size_t count_ = 0;
};

} // namespace weft::tcp
