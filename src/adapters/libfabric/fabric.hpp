// SPDX-License-Identifier: BSD-3-Clause
// The fabric, which only holds domains and event queues.
#pragma once

#include "adapters/libfabric/common.hpp"

#include <atomic>

namespace weft::fi {

struct Fabric : fid_fabric {
    using Handle = fid_fabric;

    std::atomic<std::size_t> users = 0;
};

int open_event_queue(fid_fabric *fabric, fi_eq_attr *attributes, fid_eq **queue, void *context);

} // namespace weft::fi
