// SPDX-License-Identifier: BSD-3-Clause
// Inserts, removes and looks up addresses. None of that connects to anyone.
#include "adapters/libfabric/endpoint.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace weft::fi {
namespace {

const char *spell_address(fid_av * /*handle*/, const void *address, char *to, size_t *room) {
    std::uint64_t worker = 0;
    weft_address_id(address, address_length, &worker);
    *room = std::snprintf(to, *room, "weft://%016" PRIx64, worker) + 1;
    return to;
}

} // namespace

AddressVector::AddressVector(Domain &domain, void *context) : fid_av{}, Member(domain) {
    static fi_ops generic = generic_calls(close<AddressVector>, unsupported, unsupported);
    static fi_ops_av calls{.size = sizeof calls,
                           .insert = insert,
                           .insertsvc = unsupported,
                           .insertsym = unsupported,
                           .remove = remove,
                           .lookup = look_up,
                           .straddr = spell_address,
                           .av_set = unsupported};
    fid = {FI_CLASS_AV, context, &generic};
    ops = &calls;
}

int AddressVector::open(fid_domain *domain, fi_av_attr *attributes, fid_av **vector,
                        void *context) {
    if (attributes->name != nullptr || (attributes->flags & ~FI_SYMMETRIC) != 0) {
        return -FI_ENOSYS; // It is neither shared between processes nor asynchronous.
    }
    if (attributes->type == FI_AV_UNSPEC) {
        attributes->type = FI_AV_TABLE;
    }
    auto &owner = static_cast<Domain &>(*domain);
    return owner.enter([&] {
        *vector = new AddressVector(owner, context);
        return 0;
    });
}

fi_addr_t AddressVector::index_of(std::uint64_t worker) const {
    const auto found = by_worker_.lower_bound({worker, 0});
    return found != by_worker_.end() && found->first == worker ? found->second : FI_ADDR_NOTAVAIL;
}

int AddressVector::add(const std::byte *address, fi_addr_t &index) {
    Entry entry{};
    if (const weft_status_t status = weft_address_id(address, address_length, &entry.worker);
        status != WEFT_OK) {
        refusal(status);
        return status == WEFT_ERR_NO_MEMORY ? -FI_ENOMEM : -FI_EINVAL;
    }
    copy_bytes(entry.address.data(), address, address_length);
    if (free_.empty()) {
        free_.insert(entries_.size());
    }
    const fi_addr_t lowest = *free_.begin();
    entries_.resize(std::max<std::size_t>(entries_.size(), lowest + 1));
    by_worker_.emplace(entry.worker, lowest);
    free_.erase(free_.begin());
    entries_[lowest] = entry;
    index = lowest;
    return 0;
}

int AddressVector::insert(fid_av *handle, const void *addresses, size_t count, fi_addr_t *indexes,
                          std::uint64_t flags, void *context) {
    if ((flags & ~(FI_MORE | FI_SYNC_ERR)) != 0) {
        return -FI_EBADFLAGS;
    }
    auto &self = static_cast<AddressVector &>(*handle);
    int *errors = (flags & FI_SYNC_ERR) != 0 ? static_cast<int *>(context) : nullptr;
    return self.domain_.enter([&] {
        int inserted = 0;
        for (std::size_t i = 0; i < count; ++i) {
            const std::byte *address =
                static_cast<const std::byte *>(addresses) + i * address_length;
            fi_addr_t index = FI_ADDR_NOTAVAIL;
            const int result = guarded([&] { return self.add(address, index); });
            inserted += result == 0 ? 1 : 0;
            if (indexes != nullptr) {
                indexes[i] = index;
            }
            if (errors != nullptr) {
                errors[i] = -result;
            }
        }
        return inserted;
    });
}

int AddressVector::remove(fid_av *handle, fi_addr_t *indexes, size_t count, std::uint64_t flags) {
    if (flags != 0) {
        return -FI_EBADFLAGS;
    }
    auto &self = static_cast<AddressVector &>(*handle);
    return self.domain_.enter([&] {
        int result = 0;
        for (const fi_addr_t index : std::span(indexes, count)) {
            if (self.find(index) == nullptr) {
                result = -FI_EINVAL;
                continue;
            }
            self.free_.insert(index);
            const std::uint64_t worker = std::exchange(self.entries_[index].worker, 0);
            self.by_worker_.erase({worker, index});
            for (Endpoint *endpoint : self.endpoints_) {
                endpoint->forget(index, worker);
            }
        }
        return result;
    });
}

int AddressVector::look_up(fid_av *handle, fi_addr_t index, void *address, size_t *length) {
    auto &self = static_cast<AddressVector &>(*handle);
    return self.domain_.enter([&] {
        const Entry *entry = self.find(index);
        if (entry == nullptr) {
            return -FI_EINVAL;
        }
        copy_bytes(address, entry->address.data(), std::min(*length, address_length));
        *length = address_length;
        return 0;
    });
}

} // namespace weft::fi
