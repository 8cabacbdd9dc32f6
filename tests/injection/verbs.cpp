// SPDX-License-Identifier: BSD-3-Clause
// Stands before rdma-core's calls that can fail. Each takes at most six words and returns one, so
// one signature serves for all, and this file must not see their headers.
#include "injection/fault.hpp"

#include <weft/weft.h>

#include <cerrno>
#include <cstdint>
#include <dlfcn.h>
#include <initializer_list>

namespace {

using Word = std::intptr_t;
using Call = Word (*)(Word, Word, Word, Word, Word, Word);

Call real_call(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    // A plugin's libraries are not in the global scope.
    for (const char *library : {"librdmacm.so.1", "libibverbs.so.1", "libmlx5.so.1"}) {
        void *handle = found == nullptr ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
        found = handle != nullptr ? dlsym(handle, name) : found;
    }
    return reinterpret_cast<Call>(found);
}

} // namespace

#define FAILS_WITH(result, name)                                                                   \
    extern "C" WEFT_API Word name(Word a, Word b, Word c, Word d, Word e, Word f) {                \
        static const Call real = real_call(#name);                                                 \
        if (weft::test::Fault::strikes(weft::test::Fault::Kind::verb)) {                           \
            errno = ENOMEM;                                                                        \
            return result;                                                                         \
        }                                                                                          \
        return real(a, b, c, d, e, f);                                                             \
    }

FAILS_WITH(0, ibv_get_device_list)
FAILS_WITH(0, ibv_open_device)
FAILS_WITH(0, ibv_alloc_pd)
FAILS_WITH(0, ibv_reg_mr_iova2)
FAILS_WITH(0, ibv_create_comp_channel)
FAILS_WITH(0, ibv_create_cq)
FAILS_WITH(0, ibv_create_srq)
FAILS_WITH(0, ibv_create_qp)
FAILS_WITH(0, ibv_create_ah)
FAILS_WITH(0, mlx5dv_create_cq)
FAILS_WITH(0, mlx5dv_create_qp)
FAILS_WITH(0, rdma_get_devices)
FAILS_WITH(0, rdma_create_event_channel)

FAILS_WITH(ENOMEM, ibv_query_device)
FAILS_WITH(ENOMEM, ibv_query_port)
FAILS_WITH(ENOMEM, ibv_query_qp)
FAILS_WITH(ENOMEM, ibv_modify_qp)
FAILS_WITH(ENOMEM, mlx5dv_query_device)

FAILS_WITH(-1, ibv_query_pkey)
FAILS_WITH(-1, ibv_init_ah_from_wc)
FAILS_WITH(-1, rdma_create_id)
FAILS_WITH(-1, rdma_set_option)
FAILS_WITH(-1, rdma_bind_addr)
FAILS_WITH(-1, rdma_listen)
FAILS_WITH(-1, rdma_resolve_addr)
FAILS_WITH(-1, rdma_resolve_route)
FAILS_WITH(-1, rdma_init_qp_attr)
FAILS_WITH(-1, rdma_connect)
FAILS_WITH(-1, rdma_accept)
FAILS_WITH(-1, rdma_establish)
FAILS_WITH(-1, rdma_reject)
FAILS_WITH(-1, rdma_notify)
FAILS_WITH(-1, rdma_migrate_id)
FAILS_WITH(-1, rdma_disconnect)
