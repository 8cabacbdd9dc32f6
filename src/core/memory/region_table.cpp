// SPDX-License-Identifier: BSD-3-Clause
// The regions that peers may access, looked up by workers without a lock.
#include "core/memory/region_table.hpp"

#include "core/base/status.hpp"

#include <thread>

namespace weft {

RegionTable::Visitor::Visitor(RegionTable &table) : table_(table) {
    const std::lock_guard lock(table_.mutex_);
    table_.visitors_.push_back(*this);
}

RegionTable::Visitor::~Visitor() {
    leave();
    const std::lock_guard lock(table_.mutex_);
    unlink();
}

std::uint64_t RegionTable::Visitor::announce(const Entry *entry) {
    visiting_.store(entry);
    return entry != nullptr ? entry->secret.load() : 0;
}

const Grant *RegionTable::Visitor::enter(RegionName name) {
    if (name.index == RegionName::by_number) {
        const std::uint64_t number = name.secret;
        const Grant *grant = enter_numbered(number, table_.numbers_.find(number));
        return grant != nullptr ? grant : enter_numbered(number, table_.find_number_surely(number));
    }
    const Entry *entry = table_.find(name.index);
    if (name.secret == 0 || announce(entry) != name.secret) {
        leave();
        return nullptr;
    }
    return &entry->grant;
}

const Grant *RegionTable::Visitor::enter_numbered(std::uint64_t number, std::uint32_t index) {
    const Entry *entry = table_.find(index);
    if (announce(entry) == 0 || entry->grant.number != number) {
        leave();
        return nullptr;
    }
    return &entry->grant;
}

RegionTable::Entry *RegionTable::find(std::uint32_t index) const {
    if (index >= chunk_size * max_chunks) {
        return nullptr;
    }
    Chunk *chunk = directory_[index / chunk_size].load(std::memory_order_acquire);
    return chunk != nullptr ? &(*chunk)[index % chunk_size] : nullptr;
}

std::uint32_t RegionTable::find_number_surely(std::uint64_t number) {
    const std::lock_guard lock(numbers_mutex_);
    return numbers_.find(number);
}

RegionName RegionTable::add(const Grant &grant) {
    const std::uint64_t secret = random_id();
    const std::lock_guard lock(mutex_);
    if (free_.empty()) {
        const std::size_t first = chunks_.size() * chunk_size;
        if (chunks_.size() == max_chunks) {
            raise(WEFT_ERR_LIMIT, "a context holds at most {} regions; destroy some", first);
        }
        free_.reserve(first + chunk_size); // So that remove() never allocates.
        chunks_.push_back(std::make_unique<Chunk>());
        directory_[first / chunk_size].store(chunks_.back().get(), std::memory_order_release);
        for (std::size_t index = first + chunk_size; index-- > first;) {
            free_.push_back(static_cast<std::uint32_t>(index));
        }
    }
    const RegionName name{secret, free_.back()};
    if (grant.number) {
        const std::lock_guard numbers_lock(numbers_mutex_);
        if (numbers_.find(*grant.number) != NumberIndex::none) {
            raise(WEFT_ERR_ACCESS, "another region has the number {:#x}", *grant.number);
        }
        numbers_.insert(*grant.number, name.index);
    }
    free_.pop_back();
    Entry &entry = *find(name.index);
    entry.grant = grant;
    entry.secret.store(secret);
    return name;
}

void RegionTable::remove(RegionName name) noexcept {
    Entry &entry = *find(name.index);
    entry.secret.store(0);
    if (entry.grant.number) {
        const std::lock_guard numbers_lock(numbers_mutex_);
        numbers_.erase(*entry.grant.number);
    }
    const std::lock_guard lock(mutex_);
    for (const Visitor &visitor : visitors_) {
        while (visitor.visiting_.load() == &entry) {
            std::this_thread::yield();
        }
    }
    free_.push_back(name.index);
}

} // namespace weft
