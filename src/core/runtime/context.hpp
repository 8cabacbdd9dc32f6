// SPDX-License-Identifier: BSD-3-Clause
// A context: the settings, the log, the loaded plugins and the registered memory that workers
// share.
#pragma once

#include "core/base/config.hpp"
#include "core/base/log.hpp"
#include "core/memory/cache.hpp"
#include "core/memory/region_table.hpp"
#include "core/runtime/transport_choice.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace weft {

class Context {
public:
    explicit Context(const weft_context_params_t &params);
    ~Context();

    [[nodiscard]] const Config &config() const { return config_; }
    [[nodiscard]] const Log &log() const { return log_; }
    [[nodiscard]] RegionTable &regions() { return regions_; }
    [[nodiscard]] RegistrationCache &cache() { return *cache_; }
    /// Whether this process is a forked child of the one that made the context.
    [[nodiscard]] bool inherited() const { return generation_ != Fd::fork_generation(); }

    /// Every installed plugin, best first, under the context's settings narrowed by the two lists
    /// (which may be null). Pointers in the result live as long as the context.
    [[nodiscard]] std::vector<TransportChoice> choose(const char *transports,
                                                      const char *devices) const;
    /// What choose() gives without narrowing.
    [[nodiscard]] const std::vector<TransportChoice> &transports() const { return transports_; }

    /// Nothing if `index` is past the last.
    [[nodiscard]] std::optional<weft_plugin_info_t> describe_plugin(std::size_t index) const;
    [[nodiscard]] std::optional<weft_setting_info_t> describe_setting(std::size_t index) const;

private:
    struct Inventory;

    void start_log(const weft_context_params_t &params);
    void require_usable() const;
    void warn_of_shortfall(const TransportChoices &choices, const NameFilter &transports,
                           const NameFilter &devices) const;

    unsigned generation_ = Fd::fork_generation();
    Log log_;
    void (*log_release_)(void *);
    void *log_user_data_;
    std::unique_ptr<Inventory> inventory_;
    Config config_;
    std::vector<TransportChoice> transports_;
    std::unique_ptr<RegistrationCache> cache_;
    RegionTable regions_;
};

} // namespace weft

/// The application's handle. Workers, regions and keys share the context behind it.
struct weft_context {
    std::shared_ptr<weft::Context> shared;
};
