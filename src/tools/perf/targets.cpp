// SPDX-License-Identifier: BSD-3-Clause
// Makes the target regions of a run and swaps their keys.
#include "tools/perf/targets.hpp"

#include "tools/perf/touch.hpp"

#include <algorithm>
#include <cstring>

namespace weft::perf {

Targets::Targets(const Role &role)
    : size_(role.plan.size), stride_(role.plan.stride()),
      slots_(role.plan.validate || role.plan.touch || role.plan.rotate != 0 ? role.plan.places()
                                                                            : 1) {
    if (role.responds()) {
        expose(role);
    }
    if (role.initiates()) {
        const Bytes packed = role.session.receive(Tag::key);
        key_ = tools::create<tools::Key>(weft_key_unpack, role.session.context(), packed.data(),
                                         packed.size());
        if (role.plan.rotate != 0) {
            map_pages();
        }
    }
}

/// The warm-up may not get all the way round, and the timed phase should not take page faults.
void Targets::map_pages() const {
    if (void *mapped = nullptr; weft_key_pointer(key(), &mapped) == WEFT_OK) {
        read_payload(bytes_at(mapped, stride_ * slots_));
    }
}

void Targets::expose(const Role &role) {
    weft_context_t *const context = role.session.context();
    const std::size_t length = std::max<std::size_t>(stride_ * slots_, 1);
    auto params = tools::sized<weft_region_params_t>();
    params.access = WEFT_ACCESS_ALL;
    if (role.plan.memory == Memory::allocated) {
        region_ = tools::create<tools::Region>(weft_region_allocate, context, length, &params);
        std::memset(weft_region_address(region_.get()), 0, length); // Brings the pages in.
    } else {
        region_ = tools::create<tools::Region>(weft_region_register, context,
                                               registered_.emplace(length).data(), length, &params);
    }
    const void *packed = nullptr;
    std::size_t packed_length = 0;
    tools::check(weft_region_key(region_.get(), &packed, &packed_length));
    role.session.send(Tag::key, bytes_at(packed, packed_length));
}

std::span<std::byte> Targets::slot_of(std::uint64_t message) const {
    return {static_cast<std::byte *>(weft_region_address(region_.get())) + offset_of(message),
            size_};
}

} // namespace weft::perf
