// SPDX-License-Identifier: BSD-3-Clause
// Sets a context up: reads the settings, starts the log, loads the plugins and chooses among them.
#include "core/runtime/context.hpp"

#include "core/base/tracker.hpp"
#include "core/runtime/plugin_search.hpp"

#include <algorithm>

namespace weft {

/// What was found when the context was made. It never changes afterwards.
struct Context::Inventory {
    explicit Inventory(const weft_context_params_t &params)
        : settings(params.settings, params.defaults) {}

    [[nodiscard]] const InstalledPlugin *find(std::string_view name) const {
        const auto found = std::find_if(plugins.begin(), plugins.end(),
                                        [name](const auto &plugin) { return plugin.name == name; });
        return found != plugins.end() ? &*found : nullptr;
    }

    /// The plugins that may have settings, but could not declare them.
    [[nodiscard]] Words absent() const {
        Words names = split_list(known_transports());
        for (const InstalledPlugin &plugin : plugins) {
            std::erase(names, plugin.name);
            if (!plugin.table) {
                names.push_back(plugin.name);
            }
        }
        return names;
    }

    [[nodiscard]] Words devices() const {
        Words names;
        for (const InstalledPlugin &plugin : plugins) {
            std::copy_if(plugin.devices.begin(), plugin.devices.end(), std::back_inserter(names),
                         [&](const std::string &device) { return !contains(names, device); });
        }
        return names;
    }

    [[nodiscard]] TransportChoices everything() const {
        TransportChoices choices;
        for (const InstalledPlugin &plugin : plugins) {
            choices.push_back({plugin.name, plugin.available() ? &*plugin.table : nullptr,
                               plugin.settings.data(), plugin.device_pointers, plugin.reason});
        }
        return choices;
    }

    Settings settings;
    std::list<InstalledPlugin> plugins;
};

namespace {

bool any_usable(const TransportChoices &choices) {
    return std::any_of(choices.begin(), choices.end(),
                       [](const TransportChoice &choice) { return choice.plugin != nullptr; });
}

NameFilter worker_filter(const char *field, const std::string &list) {
    return {list, text("the worker's `{}` (\"{}\")", field, printable(list))};
}

void log_choices(const Log &log, const TransportChoices &choices) {
    for (const TransportChoice &choice : choices) {
        if (choice.devices.empty()) {
            log.print(WEFT_LOG_INFO, "transport {} is not used: {}", choice.name, choice.reason);
        } else {
            log.print(WEFT_LOG_DEBUG, "transport {} may use {}", choice.name,
                      join({choice.devices.begin(), choice.devices.end()}, ", "));
        }
    }
}

} // namespace

Context::Context(const weft_context_params_t &params)
    : log_release_(params.log_release), log_user_data_(params.log_user_data),
      inventory_(std::make_unique<Inventory>(params)), config_(read_config(inventory_->settings)) {
    start_log(params);
    if (config_.memory_tracker != Tracking::off) {
        start_tracking(config_.memory_tracker == Tracking::leaks);
    }
    cache_ = std::make_unique<RegistrationCache>(config_, log_);
    inventory_->plugins = find_plugins(config_.plugin_path, inventory_->settings, log_);
    inventory_->settings.report_unclaimed(inventory_->absent(), log_);

    transports_ = inventory_->everything();
    narrow_transports(transports_, config_.transports);
    narrow_devices(transports_, config_.devices);
    check_transport_names(transports_, config_.connect_by);
    log_choices(log_, transports_);
    if ((params.flags & WEFT_CONTEXT_INSPECT) == 0) {
        require_usable();
    }
    warn_of_shortfall(transports_, config_.transports, config_.devices);
}

Context::~Context() {
    if (log_release_ != nullptr) {
        log_release_(log_user_data_);
    }
}

void Context::start_log(const weft_context_params_t &params) {
    log_.set_level(config_.log_level);
    if (params.log_handler != nullptr) {
        log_.set_handler(params.log_handler, params.log_user_data);
    } else if (!config_.log_file.empty()) {
        log_.open_file(config_.log_file);
    }
}

void Context::require_usable() const {
    if (any_usable(transports_)) {
        return;
    }
    Words reasons;
    if (!config_.devices.excludes()) {
        reasons = unknown_devices(config_.devices, inventory_->devices());
    }
    const weft_status_t status = reasons.empty() ? WEFT_ERR_UNSUPPORTED : WEFT_ERR_SETTING;
    for (const TransportChoice &choice : transports_) {
        reasons.push_back(text("{}: {}", printable(choice.name), choice.reason));
    }
    if (transports_.empty()) {
        reasons.emplace_back("No plugin was found; name their directory in WEFT_PLUGIN_PATH");
    }
    raise(status, "no transport is usable. {}", join(reasons, ". "));
}

/// Warns of what was asked for by name and cannot be had.
void Context::warn_of_shortfall(const TransportChoices &choices, const NameFilter &transports,
                                const NameFilter &devices) const {
    for (const TransportChoice &choice : choices) {
        if (choice.devices.empty() && !transports.excludes() && transports.allows(choice.name)) {
            log_.print(WEFT_LOG_WARN, "{}: {} cannot be used: {}", transports.source(), choice.name,
                       choice.reason);
        }
    }
    for (const std::string &complaint : unknown_devices(devices, inventory_->devices())) {
        log_.write(WEFT_LOG_WARN, complaint);
    }
}

std::vector<TransportChoice> Context::choose(const char *transports, const char *devices) const {
    const auto by_name =
        worker_filter("transports", lower(transports != nullptr ? transports : ""));
    const auto by_device = worker_filter("devices", devices != nullptr ? devices : "");
    TransportChoices choices = transports_;
    narrow_transports(choices, by_name);
    narrow_devices(choices, by_device);
    if (any_usable(choices)) {
        warn_of_shortfall(choices, by_name, by_device);
    }
    return choices;
}

std::optional<weft_plugin_info_t> Context::describe_plugin(std::size_t index) const {
    if (index >= transports_.size()) {
        return std::nullopt;
    }
    const TransportChoice &choice = transports_[index];
    const bool sets_up = !choice.devices.empty() && config_.connect_by.allows(choice.name);
    const bool selected = choice.plugin != nullptr || sets_up;
    weft_plugin_info_t info{.name = choice.name.c_str(),
                            .summary = "",
                            .path = "",
                            .reason = selected ? "" : choice.reason.c_str(),
                            .selected = selected};
    if (const InstalledPlugin *plugin = inventory_->find(choice.name)) {
        info.summary = plugin->table ? plugin->table->summary : "";
        info.path = plugin->path.c_str();
        info.devices = plugin->device_pointers.data();
        info.device_count = plugin->device_pointers.size();
        info.builtin = plugin->builtin;
        info.available = plugin->available();
    }
    return info;
}

std::optional<weft_setting_info_t> Context::describe_setting(std::size_t index) const {
    if (index >= inventory_->settings.all().size()) {
        return std::nullopt;
    }
    const Setting &setting = inventory_->settings.all()[index];
    return weft_setting_info_t{.name = setting.name.c_str(),
                               .value = setting.value.text.c_str(),
                               .default_value = setting.default_value.c_str(),
                               .origin = origin_name(setting.origin),
                               .accepts = setting.accepts.c_str(),
                               .meaning = setting.meaning.c_str()};
}

} // namespace weft
