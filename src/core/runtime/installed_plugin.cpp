// SPDX-License-Identifier: BSD-3-Clause
// Checks a plugin's table before anything relies on it, and asks the plugin for its devices.
#include "core/runtime/installed_plugin.hpp"

#include "core/base/sized.hpp"

#include <cstring>

namespace weft {
namespace {

template <class... Args>
void require(bool condition, fmt::format_string<Args...> complaint, Args... args) {
    if (!condition) {
        throw Error(WEFT_ERR_UNSUPPORTED, format_text(complaint, fmt::make_format_args(args...)));
    }
}

/// Reads no further than the plugin says that its table goes.
weft_plugin_t copy_table(const weft_plugin_t *given) {
    require(given != nullptr, "its entry point returned no table");
    require(given->abi == WEFT_PLUGIN_ABI, "it has plugin ABI {} and this library has ABI {}",
            given->abi, WEFT_PLUGIN_ABI);
    constexpr std::size_t least = offsetof(weft_plugin_t, read);
    require(given->size >= least && given->size % alignof(weft_plugin_t) == 0,
            "its table has size {}, where at least {} is needed", given->size, least);
    weft_plugin_t table{};
    std::memcpy(&table, given, std::min<std::size_t>(given->size, sizeof table));
    table.size = sizeof table;
    table.summary = table.summary != nullptr ? table.summary : "";
    return table;
}

void check_calls(const weft_plugin_t &table) {
    const std::pair<const char *, bool> calls[] = {
        {"probe", table.probe != nullptr},
        {"open", table.open != nullptr},
        {"close", table.close != nullptr},
        {"poll", table.poll != nullptr},
        {"arm", table.arm != nullptr},
        {"connect", table.connect != nullptr || table.listen != nullptr},
        {"retire", table.retire != nullptr},
        {"send", table.send != nullptr},
        {"open_domain", table.open_domain != nullptr || table.post == nullptr},
        {"drain", table.drain != nullptr || table.post == nullptr},
        {"sever", table.sever != nullptr || table.post == nullptr},
        {"revoke", table.revoke != nullptr || table.read == nullptr},
        {"expand", table.expand != nullptr || table.abridge == nullptr},
        {"unlisten", table.unlisten != nullptr || table.listen == nullptr},
        {"dial", table.dial != nullptr || table.listen == nullptr},
        {"park", table.park != nullptr || table.listen == nullptr},
        {"adopt", table.adopt != nullptr || table.listen == nullptr},
        {"dismiss", table.dismiss != nullptr || table.listen == nullptr},
        {"share", table.share != nullptr || table.attach == nullptr},
        {"attach", table.attach != nullptr || table.share == nullptr}};
    for (const auto &[call, present] : calls) {
        require(present, "its table lacks the call `{}`", call);
    }
}

void check_setting(const weft_setting_t &setting) {
    const std::string_view name = setting.name != nullptr ? setting.name : "";
    require(!name.empty() && name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") ==
                                 std::string_view::npos,
            "its setting \"{}\" is not named in capitals, digits and underscores", name);
    require(raw_value(setting.type) <= WEFT_SETTING_TEXT, "its setting {} has an unknown type",
            name);
    require(setting.default_value != nullptr && setting.meaning != nullptr,
            "its setting {} lacks a default or a meaning", name);
    require(setting.type != WEFT_SETTING_CHOICE || setting.words != nullptr,
            "its setting {} is a choice without words", name);
    require(parse_setting(setting, setting.default_value).has_value(),
            "its setting {} does not accept its own default", name);
}

/// `taken` has the variables that the core and other plugins have declared.
weft_plugin_t checked_table(PluginEntry entry, const std::string &name, Words taken) {
    const weft_plugin_t table = copy_table(entry());
    require(table.name != nullptr && table.name == name, "its table has the name \"{}\"",
            table.name != nullptr ? table.name : "");
    check_calls(table);
    require(table.settings != nullptr || table.setting_count == 0, "its settings are missing");
    for (const weft_setting_t &setting : std::span(table.settings, table.setting_count)) {
        check_setting(setting);
        std::string variable = setting_variable(name, setting.name);
        require(!contains(taken, variable), "{} is declared twice", variable);
        taken.push_back(std::move(variable));
    }
    return table;
}

/// What `probe` reports, gathered without letting an exception into the plugin.
struct FoundDevices {
    static void add(void *self, const char *device) noexcept {
        auto &found = *static_cast<FoundDevices *>(self);
        try {
            if (device != nullptr && !contains(found.names, device)) {
                found.names.emplace_back(device);
            }
        } catch (const std::bad_alloc &) {
            found.complete = false;
        }
    }

    Words names;
    bool complete = true;
};

} // namespace

void InstalledPlugin::start(PluginEntry entry, Settings &context_settings) {
    try {
        table = checked_table(entry, name, context_settings.names());
    } catch (const Error &error) {
        reason = printable(text("{} was refused: {}; rebuild it for this version of Weft",
                                builtin ? name : path, error.what()));
        return;
    }
    for (const weft_setting_t &declared : std::span(table->settings, table->setting_count)) {
        const SettingValue &value = context_settings.declare(name, declared).value;
        settings.push_back({value.number, value.text.c_str()});
    }
    probe();
}

void InstalledPlugin::probe() {
    FoundDevices found;
    weft_reason_t why{};
    const weft_status_t status = table->probe(FoundDevices::add, &found, &why);
    if (!found.complete) {
        throw std::bad_alloc();
    }
    if (status != WEFT_OK) {
        reason = printable({why.text, strnlen(why.text, sizeof why.text)});
        reason = reason.empty() ? text("its probe failed: {}", status_text(status)) : reason;
    } else if (found.names.empty()) {
        reason = "it found no device on this machine";
    } else {
        devices = std::move(found.names);
        for (const std::string &device : devices) {
            device_pointers.push_back(device.c_str());
        }
    }
}

} // namespace weft
