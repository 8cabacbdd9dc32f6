// SPDX-License-Identifier: BSD-3-Clause
// The core's own settings, as the typed values that the engine reads.
#pragma once

#include "core/base/name_filter.hpp"

#include <weft/weft.h>

#include <chrono>
#include <cstddef>
#include <optional>

namespace weft {

/// `Duration::max()` means never.
using Duration = std::chrono::nanoseconds;

constexpr Duration shortest_keepalive = std::chrono::milliseconds(200);

/// The next two are in the order of their settings' words.
enum class MonitorChoice { automatic, userfaultfd, hooks, none };
enum class Tracking { off, on, leaks };

struct Config {
    NameFilter transports;
    NameFilter devices;
    NameFilter connect_by;
    weft_log_level_t log_level = WEFT_LOG_WARN;
    std::string log_file; ///< Empty: standard error.
    Words plugin_path;
    Duration connect_timeout{};
    Duration connect_head_start{};
    Duration keepalive_timeout{};
    Duration close_timeout{};
    Duration wait_spin{};
    std::optional<std::size_t> eager_limit; ///< Unset: each link's own.
    std::size_t unexpected_bytes = 0;
    std::size_t unexpected_messages = 0;
    std::size_t am_buffer = 0;
    std::size_t stream_buffer = 0;
    std::size_t send_queue_limit = 0;
    std::size_t max_endpoints = 0;
    bool failover = false;
    std::size_t replay_buffer = 0;
    std::size_t max_rails = 0;
    MonitorChoice memory_monitor = MonitorChoice::automatic;
    std::size_t cache_max_regions = 0;
    std::size_t cache_max_bytes = 0;
    Tracking memory_tracker = Tracking::off;
};

class Settings;

/// Declares the core's settings and reads their values. Throws WEFT_ERR_SETTING.
Config read_config(Settings &settings);

} // namespace weft
