// SPDX-License-Identifier: BSD-3-Clause
// The entry point by which libfabric finds the provider, and the fabric.
#include "adapters/libfabric/counter.hpp"
#include "adapters/libfabric/info.hpp"
#include "adapters/libfabric/queue.hpp"

#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>

namespace weft::fi {
namespace {

int close_fabric(fid *handle) {
    auto &fabric = object_of<Fabric>(handle);
    if (fabric.users != 0) {
        return -FI_EBUSY;
    }
    delete &fabric;
    return 0;
}

int try_wait(fid_fabric * /*fabric*/, fid **handles, int count) {
    for (fid *handle : std::span(handles, std::max(count, 0))) {
        const int result = handle->fclass == FI_CLASS_CQ     ? object_of<Queue>(handle).try_wait()
                           : handle->fclass == FI_CLASS_CNTR ? object_of<Counter>(handle).try_wait()
                                                             : -FI_EINVAL;
        if (result != 0) {
            return result;
        }
    }
    return 0;
}

int open_fabric(fi_fabric_attr *attributes, fid_fabric **fabric, void *context) {
    static fi_ops generic = generic_calls(close_fabric, unsupported, unsupported);
    static fi_ops_fabric calls{.size = sizeof calls,
                               .domain = Domain::open,
                               .passive_ep = unsupported,
                               .eq_open = open_event_queue,
                               .wait_open = unsupported,
                               .trywait = try_wait};
    return guarded([&] {
        *fabric =
            new Fabric{{{FI_CLASS_FABRIC, context, &generic}, &calls, attributes->api_version}};
        return 0;
    });
}

fi_provider provider{.version = FI_VERSION(WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR),
                     .name = provider_name,
                     .getinfo = get_info,
                     .fabric = open_fabric};

} // namespace

void log_info(const char *line) {
    FI_INFO(&provider, FI_LOG_CORE, "%s\n", line);
}

} // namespace weft::fi

extern "C" WEFT_API fi_provider *fi_prov_ini() {
    // libfabric skips a provider that is older than the caller. Releases 1 and 2 share one ABI, and
    // what later ones of them add is asked for by bits that fi_getinfo() refuses.
    weft::fi::provider.fi_version = std::min<std::uint32_t>(fi_version(), FI_VERSION(2, 0xffff));
    return &weft::fi::provider;
}
