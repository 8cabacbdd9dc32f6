// SPDX-License-Identifier: BSD-3-Clause
// Matches tagged messages with receives, in order, in a time that does not grow with their number.
#include "core/protocol/matcher.hpp"

#include "core/protocol/hub.hpp"

#include <algorithm>

namespace weft {
namespace {

std::uint64_t mix(std::uint64_t value) {
    const auto product = static_cast<__uint128_t>(value) * 0x9e3779b97f4a7c15U;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

} // namespace

void TagReceive::cancel() noexcept {
    if (posted_in_ != nullptr) {
        abandon(cancelled());
    }
}

void TagReceive::abandon(const Failure &why) noexcept {
    if (posted_in_ != nullptr) {
        posted_in_->remove(*this);
        outcome() = {.user_data = outcome().user_data}; // A spare still has its last message's.
        if (pattern_.from != nullptr) {
            outcome().endpoint = const_cast<Peer *>(pattern_.from)->handle();
        }
    }
    Receive::abandon(why);
}

void TagParcel::charge(std::uint64_t bytes) {
    charged_ = bytes;
    peer().account(wire::Credit::tag_messages).hold(1);
    peer().account(wire::Credit::tag_bytes).hold(bytes);
    ++peer().hub().held_messages;
    peer().hub().held_bytes += bytes;
}

TagParcel::~TagParcel() {
    if (charged_) {
        peer().account(wire::Credit::tag_messages).release(1);
        peer().account(wire::Credit::tag_bytes).release(*charged_);
        --peer().hub().held_messages;
        peer().hub().held_bytes -= *charged_;
    }
}

void TagParcel::withdraw() noexcept {
    matcher_.remove(*this);
}

std::size_t PatternHash::operator()(const Pattern &pattern) const noexcept {
    // Programs count their tags up, so neighbouring tags get neighbouring buckets.
    constexpr std::uint64_t run = 256;
    return mix(mix((pattern.tag / run) ^ seed) + mix(pattern.mask) +
               reinterpret_cast<std::uintptr_t>(pattern.from)) +
           pattern.tag % run;
}

TagReceive *Matcher::match(const Peer &sender, std::uint64_t tag) {
    TagReceive *receive = search(sender, tag);
    if (receive != nullptr) {
        remove(*receive);
    }
    return receive;
}

void Matcher::remove(TagReceive &receive) noexcept {
    unlist(receive);
    if (receive.order_ != 0) {
        unindex(receive);
    }
}

TagReceive *Matcher::search(const Peer &sender, std::uint64_t tag) {
    if (TagReceive *receive = look_up(sender, tag)) {
        return receive;
    }
    TagReceive *receive = receives_.first();
    unsigned passed = 0;
    for (; receive != nullptr && !receive->pattern_.accepts(sender, tag); ++passed) {
        receive = receives_.after(*receive);
    }
    // What a long search has passed over is never scanned again.
    while (passed > scan_limit && receives_.first() != receive) {
        index(*receives_.first());
    }
    return receive;
}

TagReceive *Matcher::look_up(const Peer &sender, std::uint64_t tag) {
    TagReceive *oldest = nullptr;
    for (const ShapeUse &use : shapes_) {
        const Pattern pattern = use.shape.accepting(sender, tag);
        TagReceive *receive = receive_table_.find(
            hash_(pattern), [&](const TagReceive &each) { return each.pattern_ == pattern; });
        if (receive != nullptr && (oldest == nullptr || receive->order_ < oldest->order_)) {
            oldest = receive;
        }
    }
    return oldest;
}

std::vector<Matcher::ShapeUse>::iterator Matcher::use_of(Pattern::Shape shape) {
    return std::find_if(shapes_.begin(), shapes_.end(),
                        [shape](const ShapeUse &use) { return use.shape == shape; });
}

void Matcher::index(TagReceive &receive) {
    shapes_.reserve(shapes_.size() + 1);
    receive_table_.insert(receive, [this](const TagReceive &each) { return hash_(each.pattern_); });
    auto use = use_of(receive.pattern_.shape());
    if (use == shapes_.end()) {
        use = shapes_.insert(use, {receive.pattern_.shape()});
    }
    ++use->receives;
    receive.order_ = ++clock_;
}

void Matcher::unindex(TagReceive &receive) noexcept {
    receive_table_.remove(receive);
    if (const auto use = use_of(receive.pattern_.shape()); --use->receives == 0) {
        shapes_.erase(use);
    }
}

TagReceive *Matcher::posted_with(const void *user_data) const {
    const auto among = [user_data](const List<TagReceive> &receives) -> TagReceive * {
        for (TagReceive &receive : receives) {
            if (receive.result().user_data == user_data) {
                return &receive;
            }
        }
        return nullptr;
    };
    for (const List<TagReceive> &bucket : receive_table_.buckets()) {
        if (TagReceive *receive = among(bucket)) {
            return receive;
        }
    }
    return among(receives_);
}

void Matcher::shelve(Parcel::Held<TagParcel> parcel) noexcept {
    parcel->order_ = ++clock_;
    if (parcel->whole() && this == &parcel->peer().hub().tags) {
        parcel->on_whole();
    }
    parcels_.push_back(*parcel.release());
}

TagParcel *Matcher::search(const Pattern &pattern) {
    TagParcel *parcel = parcels_.first();
    for (unsigned passed = 0; parcel != nullptr && passed < scan_limit; ++passed) {
        if (pattern.accepts(parcel->peer(), parcel->envelope_.tag)) {
            return parcel;
        }
        parcel = parcels_.after(*parcel);
    }
    if (parcel == nullptr) {
        return nullptr;
    }
    Index &index = index_for(pattern.shape());
    catch_up(index);
    const auto *entry = index.table.find(hash_(pattern), [&](const TagParcel::IndexEntry &each) {
        return pattern.accepts(each.parcel->peer(), each.parcel->envelope_.tag);
    });
    return entry != nullptr ? entry->parcel : nullptr;
}

Matcher::Index &Matcher::index_for(Pattern::Shape shape) {
    auto *index = std::find_if(indexes_.begin(), indexes_.end(),
                               [shape](const Index &each) { return each.shape == shape; });
    if (index == indexes_.end()) {
        index =
            std::min_element(indexes_.begin(), indexes_.end(), [](const Index &a, const Index &b) {
                return a.last_use < b.last_use;
            });
        index->table.clear();
        index->shape = shape;
        index->order = 0;
    }
    index->last_use = ++clock_;
    return *index;
}

void Matcher::catch_up(Index &index) {
    TagParcel *oldest_new = nullptr;
    for (TagParcel *parcel = parcels_.last(); parcel != nullptr && parcel->order_ > index.order;
         parcel = parcels_.before(*parcel)) {
        oldest_new = parcel;
    }
    for (TagParcel *parcel = oldest_new; parcel != nullptr; parcel = parcels_.after(*parcel)) {
        if (!parcel->entries_) {
            parcel->entries_ = std::make_unique<decltype(parcel->entries_)::element_type>();
        }
        TagParcel::IndexEntry &entry = (*parcel->entries_)[&index - indexes_.data()];
        entry.parcel = parcel;
        index.table.insert(entry, [&](const TagParcel::IndexEntry &each) {
            return hash_(index.shape->accepting(each.parcel->peer(), each.parcel->envelope_.tag));
        });
        index.order = parcel->order_;
    }
}

void Matcher::remove(TagParcel &parcel) noexcept {
    List<TagParcel>::remove(parcel);
    if (!parcel.entries_) {
        return;
    }
    for (std::size_t number = 0; number < indexes_.size(); ++number) {
        if (TagParcel::IndexEntry &entry = (*parcel.entries_)[number]; entry.linked()) {
            indexes_[number].table.remove(entry);
        }
    }
    parcel.entries_.reset();
}

void Matcher::drop_lost(const Peer &peer) noexcept {
    for (TagParcel &parcel : parcels_) {
        if (&parcel.peer() == &peer && !parcel.whole() && !parcel.leaves_gap()) {
            remove(parcel);
            parcel.let_go();
        }
    }
}

void Matcher::clear(const Failure &why) noexcept {
    for (std::size_t bucket = 0; !receive_table_.empty(); ++bucket) {
        while (!receive_table_.empty() && !receive_table_.buckets()[bucket].empty()) {
            receive_table_.buckets()[bucket].first()->abandon(why);
        }
    }
    while (TagReceive *receive = receives_.first()) {
        receive->abandon(why);
    }
    for (spare_room_ = 0; spares_ != nullptr;) {
        std::exchange(spares_, spares_->next_spare_)->discard();
    }
    while (TagParcel *parcel = parcels_.first()) {
        remove(*parcel);
        parcel->let_go();
    }
}

} // namespace weft
