// SPDX-License-Identifier: BSD-3-Clause
// What weft-info found, and its forms for people and for programs.
#pragma once

#include "support/error.hpp"

#include <weft/weft.h>

#include <optional>
#include <span>
#include <vector>

namespace weft::info {

/// Its strings belong to the context that was asked.
struct Report {
    std::vector<weft_plugin_info_t> plugins;
    std::vector<weft_setting_info_t> settings; ///< Empty unless they were asked for.
    weft_cache_info_t cache{};
    std::optional<Error> failure; ///< What an application would be told.
};

inline std::span<const char *const> devices_of(const weft_plugin_info_t &plugin) {
    return {plugin.devices, plugin.device_count};
}

void print_text(const Report &report);
void print_json(const Report &report);

} // namespace weft::info
