// SPDX-License-Identifier: BSD-3-Clause
// Finds and starts the plugins: the built-in ones, then the files named libweft-NAME.so.
#include "core/runtime/plugin_search.hpp"

#include "core/runtime/shared_object.hpp"

#include <algorithm>
#include <dirent.h>

namespace weft {
namespace {

using InstalledPlugins = std::list<InstalledPlugin>;

#ifdef WEFT_STATIC

void add_loadable(InstalledPlugins &, const Words &path, Settings &, const Log &log) {
    if (!path.empty()) {
        log.write(WEFT_LOG_WARN, "WEFT_PLUGIN_PATH has no effect: a static build loads no plugins");
    }
}

#else

constexpr std::string_view file_prefix = "libweft-";
constexpr std::string_view file_suffix = ".so";

/// Empty unless the file is a transport plugin. Weft's other libraries share the prefix.
std::string plugin_name(std::string_view file) {
    if (!file.starts_with(file_prefix) || !file.ends_with(file_suffix)) {
        return {};
    }
    file.remove_prefix(file_prefix.size());
    file.remove_suffix(file_suffix.size());
    return std::string(file == "memhooks" || file == "fi" ? "" : file);
}

/// Sorted. Nothing, with errno set, if the directory cannot be read.
std::optional<Words> plugins_in(const std::string &directory) {
    const auto close = [](DIR *stream) { closedir(stream); };
    const std::unique_ptr<DIR, decltype(close)> stream(opendir(directory.c_str()));
    if (!stream) {
        return std::nullopt;
    }
    Words names;
    while (const dirent *entry = readdir(stream.get())) {
        if (std::string name = plugin_name(entry->d_name); !name.empty()) {
            names.push_back(std::move(name));
        }
    }
    std::sort(names.begin(), names.end());
    return names;
}

/// Null, with the plugin's reason set, if it cannot be loaded.
PluginEntry load(InstalledPlugin &plugin) {
    try {
        if (plugin.name != lower(plugin.name)) {
            raise(WEFT_ERR_UNSUPPORTED, "a plugin's name must be in lower case");
        }
        const auto object = std::make_shared<const SharedObject>(plugin.path);
        void *entry = object->symbol("weft_plugin_" + plugin.name);
        if (entry == nullptr) {
            raise(WEFT_ERR_UNSUPPORTED, "it does not export weft_plugin_{}", plugin.name);
        }
        plugin.code = object;
        return reinterpret_cast<PluginEntry>(entry);
    } catch (const Error &error) {
        plugin.reason = printable(
            text("cannot load {}: {}; reinstall it and what it needs", plugin.path, error.what()));
        return nullptr;
    }
}

void add_loadable(InstalledPlugins &plugins, const Words &path, Settings &settings,
                  const Log &log) {
    Words directories = path;
    if (const std::string own = SharedObject::own_directory(); !own.empty()) {
        directories.insert(directories.end(), {own, own + "/weft"});
    }
    for (const std::string &directory : directories) {
        const auto names = plugins_in(directory);
        if (const int code = errno; !names && contains(path, directory)) {
            log.write(WEFT_LOG_WARN,
                      describe_errno("WEFT_PLUGIN_PATH: cannot read " + directory, code));
        }
        for (const std::string &name : names.value_or(Words{})) {
            const std::string file = text("{}/{}{}{}", directory, file_prefix, name, file_suffix);
            const auto same = [&](const InstalledPlugin &other) { return other.name == name; };
            if (std::any_of(plugins.begin(), plugins.end(), same)) {
                log.print(WEFT_LOG_DEBUG, "{} is ignored: a plugin of that name came first", file);
                continue;
            }
            InstalledPlugin &plugin = plugins.emplace_back(name);
            plugin.path = file;
            if (const PluginEntry entry = load(plugin)) {
                plugin.start(entry, settings);
            }
        }
    }
}

#endif

} // namespace

InstalledPlugins find_plugins(const Words &path, Settings &settings, const Log &log) {
    InstalledPlugins plugins;
    for (const BuiltinPlugin &builtin : builtin_plugins()) {
        InstalledPlugin &plugin = plugins.emplace_back(builtin.name);
        plugin.builtin = true;
        plugin.start(builtin.entry, settings);
    }
    add_loadable(plugins, path, settings, log);
    plugins.sort([](const InstalledPlugin &a, const InstalledPlugin &b) {
        return a.table && (!b.table || a.table->priority > b.table->priority);
    });
    return plugins;
}

std::string not_installed(std::string_view name) {
#ifdef WEFT_STATIC
    return text("it is not installed; link a libweft.a that was configured with {} built in", name);
#else
    return text("it is not installed; put libweft-{}.so in {}/weft or on WEFT_PLUGIN_PATH", name,
                printable(SharedObject::own_directory()));
#endif
}

} // namespace weft
