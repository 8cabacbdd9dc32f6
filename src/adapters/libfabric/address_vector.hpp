// SPDX-License-Identifier: BSD-3-Clause
// An address vector. Under both of its types an fi_addr_t is an index.
#pragma once

#include "adapters/libfabric/domain.hpp"

#include <set>

namespace weft::fi {

class AddressVector : public fid_av, public Member {
public:
    using Handle = fid_av;

    struct Entry {
        std::array<std::byte, address_length> address;
        std::uint64_t worker; ///< Zero if the entry is free.
    };

    static int open(fid_domain *domain, fi_av_attr *attributes, fid_av **vector, void *context);

    /// Null if there is none.
    [[nodiscard]] const Entry *find(fi_addr_t index) const {
        return index < entries_.size() && entries_[index].worker != 0 ? &entries_[index] : nullptr;
    }
    /// The first index of that worker, or FI_ADDR_NOTAVAIL.
    [[nodiscard]] fi_addr_t index_of(std::uint64_t worker) const;

    void attach(Endpoint &endpoint) { endpoints_.push_back(&endpoint); }
    void detach(Endpoint &endpoint) { std::erase(endpoints_, &endpoint); }

private:
    AddressVector(Domain &domain, void *context);

    static int insert(fid_av *handle, const void *addresses, size_t count, fi_addr_t *indexes,
                      std::uint64_t flags, void *context);
    static int remove(fid_av *handle, fi_addr_t *indexes, size_t count, std::uint64_t flags);
    static int look_up(fid_av *handle, fi_addr_t index, void *address, size_t *length);
    /// Returns a negative fabric errno, or else sets `index`. If it throws, no index is used up.
    int add(const std::byte *address, fi_addr_t &index);

    std::vector<Entry> entries_;
    std::set<fi_addr_t> free_;
    std::set<std::pair<std::uint64_t, fi_addr_t>> by_worker_;
};

} // namespace weft::fi
