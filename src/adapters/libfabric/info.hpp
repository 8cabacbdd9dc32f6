// SPDX-License-Identifier: BSD-3-Clause
// Answers fi_getinfo().
#pragma once

#include "adapters/libfabric/common.hpp"

namespace weft::fi {

/// Orders that hold only because a fence follows each RMA and atomic operation.
inline constexpr std::uint64_t fenced_orders =
    FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAR | FI_ORDER_SAW |
    FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW;

/// The flags that may be an endpoint's defaults.
inline constexpr std::uint64_t transmit_defaults = FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE |
                                                   FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
                                                   FI_MATCH_COMPLETE;
inline constexpr std::uint64_t receive_defaults = FI_COMPLETION | FI_MULTI_RECV;

/// With the capabilities and modifiers that are implied; zero stands for all.
std::uint64_t complete_caps(std::uint64_t asked);

/// What `hints` ask for that the provider lacks, or null.
const char *objection_to(const fi_info &hints);

int get_info(std::uint32_t version, const char *node, const char *service, std::uint64_t flags,
             const fi_info *hints, fi_info **info);

} // namespace weft::fi
