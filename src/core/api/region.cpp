// SPDX-License-Identifier: BSD-3-Clause
// The C API of regions and keys.
#include "core/api/handles.hpp"

#include <algorithm>

using namespace weft;

namespace {

Grant grant_of(void *address, std::size_t length, const weft_region_params_t &params) {
    check_flags(params.access, WEFT_ACCESS_ALL, "params->access");
    if (raw_value(params.memory_type) != WEFT_MEMORY_HOST) {
        raise(WEFT_ERR_UNSUPPORTED, "memory type {} is not supported; only host memory is",
              raw_value(params.memory_type));
    }
    if (raw_value(params.persistence) > last_persistence) {
        raise(WEFT_ERR_INVALID, "{} is not a weft_persistence_t", raw_value(params.persistence));
    }
    const bool numbered = (params.flags & WEFT_REGION_NUMBERED) != 0;
    return {static_cast<std::byte *>(address), length, params.access, params.persistence,
            numbered ? std::optional(params.number) : std::nullopt};
}

/// The domains of the selected devices, each once. They are asked for anew each time, since a
/// device that was removed and has come back has another.
RegionDevices devices_of(Context &context, const weft_region_params_t &params) {
    check_flags(params.flags, WEFT_REGION_REQUIRE_DEVICES | WEFT_REGION_NUMBERED, "params->flags");
    RegionDevices devices{.required = (params.flags & WEFT_REGION_REQUIRE_DEVICES) != 0,
                          .cache = context.cache(),
                          .log = context.log()};
    Words names;
    for (const TransportChoice &choice : context.transports()) {
        if (choice.plugin == nullptr || choice.plugin->open_domain == nullptr) {
            continue;
        }
        for (const char *name : choice.devices) {
            weft_domain_t *opened = nullptr;
            weft_reason_t reason{};
            const weft_status_t status =
                choice.plugin->open_domain(name, choice.settings, &opened, &reason);
            if (status != WEFT_OK && devices.required) {
                raise(status, "{} cannot register the region: {}", name, reason.text);
            }
            if (status != WEFT_OK) {
                context.log().print(WEFT_LOG_INFO, "{} cannot register a region: {}", name,
                                    reason.text);
                continue;
            }
            Domain domain(opened);
            names.emplace_back(name);
            if (params.atomic_device != nullptr && NameFilter::covers(params.atomic_device, name)) {
                devices.atomic = opened;
            }
            if (std::find(devices.domains.begin(), devices.domains.end(), domain) ==
                devices.domains.end()) {
                devices.domains.push_back(std::move(domain));
            }
        }
    }
    if (params.atomic_device != nullptr && devices.atomic == nullptr) {
        raise(WEFT_ERR_UNSUPPORTED,
              "`atomic_device` is \"{}\", but the RDMA devices in use are: {}",
              printable(params.atomic_device), names.empty() ? "none" : join(names, ", "));
    }
    return devices;
}

/// The selected plugins that can share memory.
std::vector<const weft_plugin_t *> sharing_plugins(const Context &context) {
    std::vector<const weft_plugin_t *> plugins;
    for (const TransportChoice &choice : context.transports()) {
        if (choice.plugin != nullptr && choice.plugin->share != nullptr &&
            choice.plugin->attach != nullptr) {
            plugins.push_back(choice.plugin);
        }
    }
    return plugins;
}

} // namespace

weft_status_t weft_region_register(weft_context_t *context, void *address, size_t length,
                                   const weft_region_params_t *params, weft_region_t **region) {
    return attempt([&] {
        const weft_context_t &owner = required(context, "context");
        weft_region_t *&out = required(region, "region");
        const auto begin = reinterpret_cast<std::uintptr_t>(address);
        if ((address == nullptr && length != 0) || !within(begin, length, UINTPTR_MAX)) {
            raise(WEFT_ERR_INVALID, "{} bytes at {:#x} are not a range of memory", length, begin);
        }
        const weft_region_params_t given = read_sized(params, "params");
        const Grant grant = grant_of(address, length, given);
        out = new weft_region(owner.shared, grant, devices_of(*owner.shared, given));
    });
}

weft_status_t weft_region_allocate(weft_context_t *context, size_t length,
                                   const weft_region_params_t *params, weft_region_t **region) {
    return attempt([&] {
        const auto &owner = required(context, "context").shared;
        weft_region_t *&out = required(region, "region");
        const weft_region_params_t given = read_sized(params, "params");
        const Grant grant = grant_of(nullptr, length, given);
        out = new weft_region(owner, grant, devices_of(*owner, given), sharing_plugins(*owner));
    });
}

void weft_region_destroy(weft_region_t *region) {
    if (region != nullptr && !region->context->inherited()) {
        delete region;
    }
}

void *weft_region_address(const weft_region_t *region) {
    return region != nullptr ? region->region.grant().base : nullptr;
}

size_t weft_region_length(const weft_region_t *region) {
    return region != nullptr ? region->region.grant().length : 0;
}

weft_status_t weft_region_prefetch(weft_region_t *region, size_t offset, size_t length,
                                   weft_advice_t advice) {
    return attempt([&] {
        if (raw_value(advice) > WEFT_ADVICE_WRITE) {
            raise(WEFT_ERR_INVALID, "{} is not a weft_advice_t", raw_value(advice));
        }
        required(region, "region").region.prefetch(offset, length, advice);
    });
}

weft_status_t weft_region_key(const weft_region_t *region, const void **packed, size_t *length) {
    return attempt([&] {
        const Bytes key = required(region, "region").region.key();
        required(packed, "packed") = key.data();
        required(length, "length") = key.size();
    });
}

weft_status_t weft_key_unpack(weft_context_t *context, const void *packed, size_t length,
                              weft_key_t **key) {
    return attempt([&] {
        const auto &owner = required(context, "context").shared;
        weft_key_t *&out = required(key, "key");
        const auto &first = required(static_cast<const std::byte *>(packed), "packed");
        // Made first, as GCC 11 leaks an aggregate's earlier members if a later one throws.
        Key unpacked({&first, length}, sharing_plugins(*owner));
        out = new weft_key{owner, std::move(unpacked)};
    });
}

weft_status_t weft_key_from_number(weft_context_t *context, uint64_t number, weft_key_t **key) {
    return attempt([&] {
        const auto &owner = required(context, "context").shared;
        weft_key_t *&out = required(key, "key");
        Key numbered(number);
        out = new weft_key{owner, std::move(numbered)};
    });
}

void weft_key_destroy(weft_key_t *key) {
    if (key != nullptr && !key->context->inherited()) {
        delete key;
    }
}

weft_status_t weft_key_query(const weft_key_t *key, weft_key_info_t *info) {
    return attempt([&] {
        const KeyHeader &header = required(key, "key").key.header();
        write_sized(required(info, "info"),
                    {.address = header.address,
                     .length = header.length,
                     .access = header.access,
                     .persistence = static_cast<weft_persistence_t>(header.persistence)},
                    "info");
    });
}

weft_status_t weft_key_pointer(const weft_key_t *key, void **pointer) {
    return attempt([&] {
        const Key &self = required(key, "key").key;
        void *&out = required(pointer, "pointer");
        if (!self.window()) {
            raise(WEFT_ERR_UNSUPPORTED, "the key's region is not mapped here: {}",
                  self.why_unmapped());
        }
        if (!self.window()->alive()) {
            raise(WEFT_ERR_ACCESS, "the key's region has been destroyed");
        }
        out = self.window()->base();
    });
}
