// SPDX-License-Identifier: BSD-3-Clause
// A context's settings: what the API, the environment and the file say, matched to declarations.
#include "core/base/settings.hpp"

#include "core/base/build_info.hpp"
#include "core/base/config_file.hpp"

#include <algorithm>
#include <array>
#include <sys/auxv.h>

namespace weft {
namespace {

constexpr std::string_view prefix = "WEFT_";
constexpr std::string_view config_variable = "WEFT_CONFIG";

/// "log-level" and "Log Level" both become "LOG_LEVEL".
std::string normalize(std::string_view name) {
    return upper(join(split(unquote(name), " \t-."), "_"));
}

std::string with_prefix(const std::string &name) {
    return name.starts_with(prefix) ? name : std::string(prefix) + name;
}

/// A section prefixes the names in it, unless they are spelt out or it names the core.
std::string variable_of(const ConfigEntry &entry) {
    const std::string section = normalize(entry.section);
    const std::string name = normalize(entry.name);
    const bool complete = contains({"", "WEFT", "CORE", "DEFAULT", "GENERAL"}, section) ||
                          name.starts_with(prefix) || name.starts_with(section + "_");
    return with_prefix(complete ? name : section + "_" + name);
}

/// Compares without the prefix, which would make all names look alike. A name that lacks only its
/// plugin or is in the wrong section is the likeliest of all, and several plugins may have it.
std::string suggest_variable(std::string_view name, const Words &variables) {
    name.remove_prefix(prefix.size());
    Words likeliest;
    Words close;
    for (const std::string &variable : variables) {
        const std::string bare = variable.substr(prefix.size());
        if (bare.ends_with(text("_{}", name)) || name.ends_with("_" + bare)) {
            likeliest.push_back(variable);
        } else if (!suggest(name, {bare}).empty()) {
            close.push_back(variable);
        }
    }
    return likeliest.empty() ? suggest(text("{}{}", prefix, name), close)
                             : text(" (did you mean {}?)", join(likeliest, " or "));
}

} // namespace

const char *origin_name(SettingOrigin origin) {
    static constexpr std::array names = {"default", "file", "environment", "api"};
    return names.at(static_cast<std::size_t>(origin));
}

std::string setting_variable(std::string_view owner, std::string_view name) {
    return upper(text("{}{}{}{}", prefix, owner, owner.empty() ? "" : "_", name));
}

Settings::Settings(const char *const *api, const char *const *defaults) {
    gather_api(defaults, SettingOrigin::default_value);
    gather_api(api, SettingOrigin::api);
    gather_environment();
    gather_file();
}

void Settings::gather_api(const char *const *api, SettingOrigin origin) {
    for (; api != nullptr && *api != nullptr; ++api) {
        const std::string_view entry = unquote(*api);
        const std::size_t equals = entry.find('=');
        if (equals == std::string_view::npos) {
            raise(WEFT_ERR_SETTING, "\"{}\" in `settings` is not NAME=value", printable(entry));
        }
        given_.push_back({with_prefix(normalize(entry.substr(0, equals))),
                          std::string(entry.substr(equals + 1)), origin, "the API"});
    }
}

void Settings::gather_environment() {
    // The rule of secure_getenv(): a privileged program's caller chooses no plugin and no file.
    if (getauxval(AT_SECURE) != 0) {
        return;
    }
    for (char **variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
        const std::string_view entry = *variable;
        const std::size_t equals = entry.find('=');
        if (equals != std::string_view::npos && upper(entry.substr(0, prefix.size())) == prefix) {
            const std::string_view name = entry.substr(0, equals);
            // The later one wins, so the upper-case spelling goes last.
            given_.insert(name == upper(name) ? given_.end() : given_.begin(),
                          {with_prefix(normalize(name)), std::string(entry.substr(equals + 1)),
                           SettingOrigin::environment, "the environment"});
        }
    }
}

void Settings::gather_file() {
    const Given *named = in_force(config_variable);
    const std::string path(named != nullptr ? unquote(named->value) : system_config_file());
    for (const ConfigEntry &entry : read_config_file(path, named != nullptr)) {
        const std::string name = variable_of(entry);
        if (name == config_variable) {
            warnings_.push_back(text("{}: {} has no effect in a file", entry.place, name));
            continue;
        }
        const auto earlier = std::find_if(given_.rbegin(), given_.rend(), [&](const Given &given) {
            return given.origin == SettingOrigin::file && given.name == name;
        });
        if (earlier != given_.rend() && unquote(earlier->value) != unquote(entry.value)) {
            warnings_.push_back(
                text("{}: {} replaces the value at {}", entry.place, name, earlier->place));
        }
        given_.push_back({name, entry.value, SettingOrigin::file, entry.place});
    }
}

const Settings::Given *Settings::in_force(std::string_view name) const {
    const Given *best = nullptr;
    for (const Given &given : given_) {
        if (given.name == name && (best == nullptr || given.origin >= best->origin)) {
            best = &given;
        }
    }
    if (best != nullptr && unquote(best->value).empty()) {
        best = &*std::find_if(given_.begin(), given_.end(),
                              [name](const Given &given) { return given.name == name; });
        best = best->origin == SettingOrigin::default_value ? best : nullptr;
    }
    return best != nullptr && !unquote(best->value).empty() ? best : nullptr;
}

Setting &Settings::declare(std::string_view owner, const weft_setting_t &declared) {
    Setting setting;
    setting.name = setting_variable(owner, declared.name);
    setting.value = parse_setting(declared, declared.default_value).value();
    setting.default_value = setting.value.text;
    setting.source = setting.name;
    setting.accepts = accepted_values(declared);
    setting.meaning = declared.meaning;
    if (const Given *given = in_force(setting.name)) {
        setting.origin = given->origin;
        setting.source = text("{}=\"{}\" (from {})", setting.name, printable(unquote(given->value)),
                              given->place);
        auto value = parse_setting(declared, given->value);
        if (!value) {
            raise(WEFT_ERR_SETTING, "{} is not valid; it accepts {}", setting.source,
                  setting.accepts);
        }
        setting.value = std::move(*value);
    }
    return declared_.emplace_back(std::move(setting));
}

Words Settings::names() const {
    Words names;
    for (const Setting &setting : declared_) {
        names.push_back(setting.name);
    }
    return names;
}

void Settings::report_unclaimed(const Words &absent, const Log &log) const {
    for (const std::string &warning : warnings_) {
        log.write(WEFT_LOG_WARN, warning);
    }
    const Words known = names();
    for (const Given &given : given_) {
        const auto belongs_to = [&](std::string_view owner) {
            return given.name.starts_with(setting_variable(owner, ""));
        };
        const bool for_tests = given.origin == SettingOrigin::environment && belongs_to("test");
        if (contains(known, given.name) || for_tests ||
            std::any_of(absent.begin(), absent.end(), belongs_to)) {
            continue;
        }
        const std::string complaint =
            text("{} (from {}) is not a setting{}; `weft-info --config` lists them",
                 printable(given.name), given.place, suggest_variable(given.name, known));
        if (given.origin == SettingOrigin::api || given.origin == SettingOrigin::default_value) {
            throw Error(WEFT_ERR_SETTING, complaint);
        }
        log.write(WEFT_LOG_WARN, complaint);
    }
}

} // namespace weft
