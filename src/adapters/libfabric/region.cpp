// SPDX-License-Identifier: BSD-3-Clause
// Memory regions. One that peers may access is a region of Weft's, numbered with its key.
#include "adapters/libfabric/domain.hpp"

namespace weft::fi {
namespace {

/// A raw key is the bytes of the plain one.
int export_key(std::uint64_t key, const struct fi_mr_raw_attr &out) {
    if (std::exchange(*out.key_size, sizeof key) < sizeof key) {
        return -FI_ETOOSMALL;
    }
    copy_bytes(out.raw_key, &key, sizeof key);
    *out.base_addr = 0;
    return 0;
}

struct Region : fid_mr, Member {
    using Handle = fid_mr;

    Region(Domain &domain, void *context) : fid_mr{}, Member(domain) {
        static fi_ops generic = generic_calls(
            close<Region>,
            [](::fid *, ::fid *to, std::uint64_t) {
                return to->fclass == FI_CLASS_EP ? 0 : -FI_ENOSYS;
            },
            [](::fid *handle, int command, void *argument) -> int {
                if (command == FI_GET_RAW_MR) {
                    return export_key(object_of<Region>(handle).key,
                                      *static_cast<struct fi_mr_raw_attr *>(argument));
                }
                return command == FI_ENABLE ? 0 : -FI_ENOSYS;
            });
        fid = {FI_CLASS_MR, context, &generic};
        mem_desc = this;
    }

    weft_status_t expose(const iovec &memory, std::uint64_t access) {
        const weft_region_params_t params{
            .size = sizeof params, .access = access, .flags = WEFT_REGION_NUMBERED, .number = key};
        return create_in(exposed, [&](weft_region_t **made) {
            return weft_region_register(domain_.context(), memory.iov_base, memory.iov_len, &params,
                                        made);
        });
    }

    Owned<weft_region_t, weft_region_destroy> exposed;
};

std::uint64_t remote_access(std::uint64_t access) {
    return ((access & FI_REMOTE_READ) != 0 ? WEFT_ACCESS_READ : 0) |
           ((access & FI_REMOTE_WRITE) != 0 ? WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC : 0);
}

int register_list(fid *handle, const iovec *list, size_t count, std::uint64_t access,
                  std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr **out,
                  void *context) {
    if (count > 1 || offset != 0) {
        return -FI_EINVAL;
    }
    if (flags != 0) {
        return -FI_EBADFLAGS;
    }
    auto &domain = object_of<Domain>(handle);
    return domain.enter([&] {
        auto region = std::make_unique<Region>(domain, context);
        region->key = key;
        // Local buffers need no registration: Weft's cache finds what a device needs.
        if (const std::uint64_t rights = remote_access(access); rights != 0) {
            const weft_status_t status = region->expose(count != 0 ? *list : iovec{}, rights);
            if (status != WEFT_OK) {
                return status == WEFT_ERR_ACCESS ? -FI_ENOKEY : refusal(status);
            }
        }
        *out = region.release();
        return 0;
    });
}

int register_range(fid *handle, const void *buffer, size_t length, std::uint64_t access,
                   std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr **out,
                   void *context) {
    const iovec memory{const_cast<void *>(buffer), length};
    return register_list(handle, &memory, 1, access, offset, key, flags, out, context);
}

/// `iface` counts only under FI_HMEM, and older callers do not have it.
int register_described(fid *handle, const fi_mr_attr *given, std::uint64_t flags, fid_mr **out) {
    return register_list(handle, given->mr_iov, given->iov_count, given->access, given->offset,
                         given->requested_key, flags, out, given->context);
}

} // namespace

int control_raw_keys(fid * /*domain*/, int command, void *argument) {
    if (command != FI_MAP_RAW_MR) {
        return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
    }
    const auto &map = *static_cast<struct fi_mr_map_raw *>(argument);
    if (map.key_size != sizeof *map.key) {
        return -FI_EINVAL;
    }
    copy_bytes(map.key, map.raw_key, sizeof *map.key);
    return 0;
}

fi_ops_mr region_calls{sizeof region_calls, register_range, register_list, register_described};

} // namespace weft::fi
