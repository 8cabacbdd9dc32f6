// SPDX-License-Identifier: BSD-3-Clause
// Matches tagged messages with receives, in order, in a time that does not grow with their number.
//
// Both sides are plain queues, and the first few entries are simply compared. Only a search that
// goes deeper builds hash tables, one for each mask in use, so in-order traffic never hashes.
#pragma once

#include "core/base/list_table.hpp"
#include "core/protocol/parcel.hpp"
#include "support/random.hpp"

#include <array>
#include <optional>
#include <vector>

struct weft_message {};

namespace weft {

class Matcher;

struct Envelope {
    std::uint64_t tag = 0;
    std::uint64_t immediate = 0;
    bool has_immediate = false;

    void describe(weft_completion_t &completion) const {
        completion.tag = tag;
        completion.immediate = immediate;
        completion.flags = has_immediate ? WEFT_COMPLETION_IMMEDIATE : 0;
    }
};

/// The messages that a receive accepts.
struct Pattern {
    /// Patterns of one shape can share a hash table.
    struct Shape {
        std::uint64_t mask = 0;
        bool directed = false;

        bool operator==(const Shape &) const = default;
        /// The one pattern of this shape that accepts the message.
        [[nodiscard]] Pattern accepting(const Peer &sender, std::uint64_t tag) const {
            return {tag & mask, mask, directed ? &sender : nullptr};
        }
    };

    [[nodiscard]] Shape shape() const { return {mask, from != nullptr}; }
    [[nodiscard]] bool accepts(const Peer &sender, std::uint64_t candidate) const {
        return (candidate & mask) == tag && (from == nullptr || from == &sender);
    }
    bool operator==(const Pattern &) const = default;

    std::uint64_t tag = 0; ///< Has no bit outside the mask.
    std::uint64_t mask = 0;
    const Peer *from = nullptr;
};

/// Seeded, so that a peer cannot choose tags that collide.
struct PatternHash {
    std::size_t operator()(const Pattern &pattern) const noexcept;
    std::uint64_t seed = random_id();
};

class TagReceive final : public Receive {
public:
    [[gnu::always_inline]] TagReceive(Engine &engine, Buffer &&buffer,
                                      const Pattern &pattern) noexcept
        : Receive(engine, std::move(buffer)), pattern_(pattern) {}

    [[nodiscard]] const Pattern &pattern() const { return pattern_; }

    /// Whether a plain copy would store the whole of a message.
    [[nodiscard]] bool takes_simply(std::size_t length) const {
        return buffer().contiguous() != nullptr && length <= buffer().length();
    }

    void describe(const Envelope &envelope) { envelope.describe(outcome()); }
    using Receive::describe;

    /// Completes it with news of `length` bytes that lie elsewhere.
    void notify(Peer &sender, std::uint64_t length) {
        describe(sender, length);
        succeed();
    }

    void cancel() noexcept override;
    void abandon(const Failure &why) noexcept override;

private:
    friend class Matcher;
    Pattern pattern_;
    Matcher *posted_in_ = nullptr;
    std::uint64_t order_ = 0; ///< Zero until it is in a hash table.
    TagReceive *next_spare_ = nullptr;
};

/// A tagged message or notification that waits for a receive.
class TagParcel final : public Parcel, public weft_message {
public:
    TagParcel(Peer &peer, Matcher &matcher, const Envelope &envelope) noexcept
        : Parcel(peer), envelope_(envelope), matcher_(matcher) {}

    [[nodiscard]] const Envelope &envelope() const { return envelope_; }
    [[nodiscard]] Matcher &matcher() const { return matcher_; }
    /// Counts it, with this much payload, against the worker's caps for as long as it lives.
    void charge(std::uint64_t bytes);

    /// For a notification, the length of its put.
    std::uint64_t announced_length = 0;

private:
    friend class Matcher;
    static constexpr std::size_t max_indexes = 4;

    struct IndexEntry : Hook<> {
        TagParcel *parcel = nullptr;
    };

    ~TagParcel() override;
    void withdraw() noexcept override;
    void on_whole() noexcept override {
        peer().latest_whole = std::max(peer().latest_whole, order_);
    }
    [[nodiscard]] bool keeps_order() const override { return true; }
    [[nodiscard]] bool leaves_gap() const override { return order_ < peer().latest_whole; }
    void deliver() noexcept override {} // It waits in the matcher, never in the line of notices.

    Envelope envelope_;
    Matcher &matcher_;
    std::uint64_t order_ = 0;
    std::optional<std::uint64_t> charged_;
    std::unique_ptr<std::array<IndexEntry, max_indexes>> entries_;
};

class Matcher {
public:
    explicit Matcher(const Pool &pool) : spare_room_(pool.allows_spares() ? max_spares : 0) {}

    [[nodiscard]] std::size_t posted() const { return posted_; }

    /// The short way to post a receive whose options are a callback alone: reuses one that has
    /// ended. Returns null, having done nothing, if there is none or a message may be waiting.
    [[gnu::always_inline]] TagReceive *post_spare(const Pattern &pattern, void *buffer,
                                                  std::size_t length, const weft_op_t &op) {
        TagReceive *receive = spares_;
        if (receive == nullptr || !parcels_.empty()) [[unlikely]] {
            return nullptr;
        }
        spares_ = receive->next_spare_;
        ++spare_room_;
        receive->rebind(op);
        receive->move_buffer_to(buffer, length);
        receive->pattern_ = pattern;
        post(*receive);
        return receive;
    }

    /// The receive that match() would give, if it is the first in line; else null.
    [[gnu::always_inline]] TagReceive *obvious_match(const Peer &sender, std::uint64_t tag) const {
        TagReceive *receive = receives_.first();
        return receive != nullptr && shapes_.empty() && receive->pattern_.accepts(sender, tag)
                   ? receive
                   : nullptr;
    }

    /// Completes an obvious match that takes the message simply. If its callback can run right
    /// here, it then becomes a spare.
    [[gnu::always_inline]] void complete_simply(TagReceive &receive, Bytes message) {
        unlist(receive);
        copy_bytes(receive.buffer().contiguous(), message.data(), message.size());
        if (!receive.plain() || !receive.engine().can_call_now()) {
            receive.succeed();
            return;
        }
        receive.call_back();
        if (spare_room_ == 0) [[unlikely]] {
            receive.discard();
            return;
        }
        --spare_room_;
        receive.next_spare_ = std::exchange(spares_, &receive);
    }

    void post(TagReceive &receive) {
        receive.posted_in_ = this;
        receives_.push_back(receive);
        ++posted_;
    }

    /// Takes out the oldest receive that accepts the message, if there is one.
    TagReceive *match(const Peer &sender, std::uint64_t tag);
    void remove(TagReceive &receive) noexcept;

    /// A posted receive with this `user_data`, if there is one.
    [[nodiscard]] TagReceive *posted_with(const void *user_data) const;

    /// Becomes the parcel's holder.
    void shelve(Parcel::Held<TagParcel> parcel) noexcept;
    /// The oldest message that the pattern accepts, if there is one.
    TagParcel *find(const Pattern &pattern) { return parcels_.empty() ? nullptr : search(pattern); }
    /// Stops being the parcel's holder.
    void remove(TagParcel &parcel) noexcept;

    /// Drops an ended endpoint's messages that have no payload and hold no later one's place.
    void drop_lost(const Peer &peer) noexcept;
    /// Fails every receive and drops every message.
    void clear(const Failure &why) noexcept;

private:
    static constexpr unsigned scan_limit = 8;
    static constexpr std::size_t max_spares = 1024;

    struct ShapeUse {
        Pattern::Shape shape;
        std::size_t receives = 0;
    };

    /// The messages up to `order`, by the pattern of one shape that accepts them.
    struct Index {
        std::optional<Pattern::Shape> shape;
        ListTable<TagParcel::IndexEntry> table;
        std::uint64_t order = 0;
        std::uint64_t last_use = 0;
    };

    [[gnu::always_inline]] void unlist(TagReceive &receive) noexcept {
        List<TagReceive>::remove(receive);
        List<TagReceive, DirectedTag>::remove(receive);
        receive.posted_in_ = nullptr;
        --posted_;
    }

    TagReceive *search(const Peer &sender, std::uint64_t tag);
    TagReceive *look_up(const Peer &sender, std::uint64_t tag);
    void index(TagReceive &receive);
    void unindex(TagReceive &receive) noexcept;
    std::vector<ShapeUse>::iterator use_of(Pattern::Shape shape);

    TagParcel *search(const Pattern &pattern);
    Index &index_for(Pattern::Shape shape);
    void catch_up(Index &index);

    List<TagReceive> receives_; ///< All younger than those in the table.
    std::vector<ShapeUse> shapes_;
    std::size_t posted_ = 0;
    TagReceive *spares_ = nullptr;
    std::size_t spare_room_;
    List<TagParcel> parcels_;
    std::uint64_t clock_ = 0;
    PatternHash hash_;
    ListTable<TagReceive> receive_table_;
    std::array<Index, TagParcel::max_indexes> indexes_;
};

} // namespace weft
