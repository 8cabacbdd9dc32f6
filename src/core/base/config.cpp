// SPDX-License-Identifier: BSD-3-Clause
// Declares the core's own settings, and turns them into the typed values that the engine reads.
#include "core/base/config.hpp"

#include "core/base/build_info.hpp"
#include "core/base/settings.hpp"

namespace weft {
namespace {

// These bounds leave the engine room to add to a time or a size without overflow.
constexpr std::uint64_t longest = Duration(std::chrono::hours(24 * 365)).count();
constexpr std::uint64_t largest = std::min<std::uint64_t>(1ULL << 40U, SIZE_MAX / 4);

constexpr std::uint64_t least_buffer = 64 << 10;

/// Declares a setting of the core, and gives its value in the type that Config holds.
class CoreSettings {
public:
    explicit CoreSettings(Settings &settings) : settings_(settings) {}

    NameFilter filter(const char *name, bool fold_case, const char *meaning) {
        Setting &setting = declare({name, WEFT_SETTING_TEXT, "all", 0, 0, nullptr, meaning});
        NameFilter result(fold_case ? lower(setting.value.text) : setting.value.text,
                          setting.source);
        setting.value.text = result.spelling();
        setting.accepts = NameFilter::syntax;
        return result;
    }

    std::string path(const char *name, const char *fallback, const char *meaning) {
        return declare({name, WEFT_SETTING_TEXT, fallback, 0, 0, nullptr, meaning}).value.text;
    }

    Duration time(const char *name, const char *fallback, std::uint64_t min, const char *never,
                  const char *meaning) {
        const auto value =
            number({name, WEFT_SETTING_TIME, fallback, min, longest, never, meaning});
        return value == WEFT_SETTING_SPECIAL ? Duration::max() : Duration(value);
    }

    std::size_t buffer(const char *name, const char *fallback, const char *meaning) {
        return number({name, WEFT_SETTING_SIZE, fallback, least_buffer, largest, nullptr, meaning});
    }

    std::size_t count(const char *name, const char *fallback, std::uint64_t min,
                      const char *meaning) {
        return number({name, WEFT_SETTING_INTEGER, fallback, min, INT32_MAX, nullptr, meaning});
    }

    std::uint64_t number(const weft_setting_t &declared) { return declare(declared).value.number; }

private:
    Setting &declare(const weft_setting_t &declared) { return settings_.declare("", declared); }

    Settings &settings_;
};

std::string with_pid(std::string path) {
    for (auto at = path.find("%p"); at != std::string::npos; at = path.find("%p", at)) {
        path.replace(at, 2, std::to_string(getpid()));
    }
    return path;
}

void read_setup(CoreSettings &core, Config &config) {
    config.transports = core.filter("TRANSPORTS", true, "The transports that may carry data.");
    config.devices = core.filter(
        "DEVICES", false,
        "The devices that may be used. The device `memory` stays unless it is excluded by name.");
    config.connect_by = core.filter("CONNECT_BY", true,
                                    "The transports that listen and connect by socket address.");
    config.log_level = static_cast<weft_log_level_t>(
        core.number({"LOG_LEVEL", WEFT_SETTING_CHOICE, "warn", 0, 0, "error,warn,info,debug,trace",
                     "How much is logged. Only the debug flavour has trace lines."}));
    config.log_file = with_pid(core.path(
        "LOG_FILE", "", "A file to append the log to, not standard error; %p is the process id."));
    config.plugin_path =
        split(core.path("PLUGIN_PATH", "",
                        "Directories, with colons between them, to look in first for plugins."),
              ":");
    core.path("CONFIG", system_config_file(), "The INI file that settings are read from.");
}

void read_times(CoreSettings &core, Config &config) {
    config.connect_timeout = core.time("CONNECT_TIMEOUT", "60s", 1, "never",
                                       "How long a new endpoint waits for its peer to answer.");
    config.connect_head_start =
        core.time("CONNECT_HEAD_START", "250ms", 0, nullptr,
                  "How long a new endpoint gives a silent path before it tries the next as well.");
    config.keepalive_timeout =
        core.time("KEEPALIVE_TIMEOUT", "10s", shortest_keepalive.count(), "never",
                  "The longest that a silent loss of a link or a peer goes unnoticed.");
    config.close_timeout = core.time("CLOSE_TIMEOUT", "10s", 1, "never",
                                     "How long an orderly close waits for the peer.");
    config.wait_spin = core.time("WAIT_SPIN", "50us", 0, nullptr,
                                 "How long a blocking wait polls before it sleeps.");
}

void read_limits(CoreSettings &core, Config &config) {
    const std::uint64_t eager_limit =
        core.number({"EAGER_LIMIT", WEFT_SETTING_SIZE, "auto", 0, largest, "auto",
                     "Longer messages go by rendezvous; auto leaves it to each transport."});
    if (eager_limit != WEFT_SETTING_SPECIAL) {
        config.eager_limit = eager_limit;
    }
    config.unexpected_bytes =
        core.buffer("UNEXPECTED_BYTES", "256M",
                    "The unexpected tagged payload that a worker holds; past it senders switch to "
                    "rendezvous. A forced-eager message may be at most half of it.");
    config.unexpected_messages = core.count(
        "UNEXPECTED_MESSAGES", "1000000", 64,
        "The unexpected tagged messages that a worker holds; past it tagged sends stall.");
    config.am_buffer = core.buffer("AM_BUFFER", "8M",
                                   "The active messages in flight or held on one endpoint. A "
                                   "forced-eager message may be at most half of it.");
    config.stream_buffer =
        core.buffer("STREAM_BUFFER", "8M", "The unread stream bytes that one endpoint holds.");
    config.send_queue_limit =
        core.count("SEND_QUEUE_LIMIT", "1000000", 1,
                   "The operations that may wait to be sent on one endpoint.");
    config.max_endpoints =
        core.count("MAX_ENDPOINTS", "1000000", 1,
                   "The endpoints that a worker has at once, with those that peers open.");
}

void read_rails(CoreSettings &core, Config &config) {
    config.failover =
        core.number({"FAILOVER", WEFT_SETTING_SWITCH, "on", 0, 0, nullptr,
                     "Keep copies of frames, so that an endpoint outlives a link."}) != 0;
    config.replay_buffer = core.buffer("REPLAY_BUFFER", "8M",
                                       "The copies that one endpoint keeps for fail-over; past it "
                                       "sends wait for the peer's acknowledgement.");
    config.max_rails = core.number({"MAX_RAILS", WEFT_SETTING_INTEGER, "4", 1, 16, nullptr,
                                    "The most links that an endpoint sends over at once."});
}

void read_memory(CoreSettings &core, Config &config) {
    config.memory_monitor = static_cast<MonitorChoice>(core.number(
        {"MEMORY_MONITOR", WEFT_SETTING_CHOICE, "auto", 0, 0, "auto,userfaultfd,hooks,none",
         "What tells the registration cache that memory has gone. With none nothing is cached."}));
    config.cache_max_regions =
        core.number({"CACHE_MAX_REGIONS", WEFT_SETTING_INTEGER, "16384", 1, 1'000'000, nullptr,
                     "The registrations that a context caches."});
    config.cache_max_bytes =
        core.number({"CACHE_MAX_BYTES", WEFT_SETTING_SIZE, "4G", 4096, largest, nullptr,
                     "The memory that a context's cached registrations cover."});
    config.memory_tracker = static_cast<Tracking>(
        core.number({"MEMORY_TRACKER", WEFT_SETTING_CHOICE, "off", 0, 0, "off,on,leaks",
                     "Count allocations by purpose; leaks also reports what is left at exit."}));
}

} // namespace

Config read_config(Settings &settings) {
    CoreSettings core(settings);
    Config config;
    read_setup(core, config);
    read_times(core, config);
    read_limits(core, config);
    read_rails(core, config);
    read_memory(core, config);
    return config;
}

} // namespace weft
