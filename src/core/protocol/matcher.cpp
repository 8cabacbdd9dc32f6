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

template <class Table> void erase_if_empty(Table &table, const Pattern &pattern) {
    if (const auto entry = table.find(pattern); entry != table.end() && entry->second.empty()) {
        table.erase(entry);
    }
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
    return mix(mix(pattern.tag ^ seed) + mix(pattern.mask) +
               reinterpret_cast<std::uintptr_t>(pattern.from));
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
        const auto entry = receive_table_.find(use.shape.accepting(sender, tag));
        TagReceive *receive = entry != receive_table_.end() ? entry->second.first() : nullptr;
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
    List<TagReceive> &same = receive_table_[receive.pattern_];
    auto use = use_of(receive.pattern_.shape());
    if (use == shapes_.end()) {
        use = shapes_.insert(use, {receive.pattern_.shape()});
    }
    ++use->receives;
    receive.order_ = ++clock_;
    List<TagReceive>::remove(receive);
    same.push_back(receive);
}

void Matcher::unindex(TagReceive &receive) noexcept {
    erase_if_empty(receive_table_, receive.pattern_);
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
    for (const auto &entry : receive_table_) {
        if (TagReceive *receive = among(entry.second)) {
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
    const auto entry = index.table.find(pattern);
    return entry != index.table.end() ? entry->second.first()->parcel : nullptr;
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
        index.table[index.shape->accepting(parcel->peer(), parcel->envelope_.tag)].push_back(entry);
        index.order = parcel->order_;
    }
}

void Matcher::remove(TagParcel &parcel) noexcept {
    List<TagParcel>::remove(parcel);
    if (!parcel.entries_) {
        return;
    }
    parcel.entries_.reset();
    for (Index &index : indexes_) {
        if (index.shape) {
            erase_if_empty(index.table,
                           index.shape->accepting(parcel.peer(), parcel.envelope_.tag));
        }
    }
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
    std::erase_if(receive_table_, [](const auto &entry) { return entry.second.empty(); });
    while (!receive_table_.empty()) {
        receive_table_.begin()->second.first()->abandon(why);
    }
    while (TagReceive *receive = receives_.first()) {
        receive->abandon(why);
    }
    while (TagParcel *parcel = parcels_.first()) {
        remove(*parcel);
        parcel->let_go();
    }
}

} // namespace weft
