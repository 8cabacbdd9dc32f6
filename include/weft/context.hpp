// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// The context, and the regions and keys that belong to it.
#pragma once

#include <weft/buffer.hpp>
#include <weft/handler.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace weft::inline v1 {

[[nodiscard]] inline std::string_view version() noexcept {
    return weft_version();
}

[[nodiscard]] inline std::string_view flavor() noexcept {
    return weft_flavor();
}

/// Called from any thread, until all that was made from the context is gone. It must not call Weft.
using LogHandler = Handler<weft_log_level_t, std::string_view>;

/// See ::weft_context_params_t.
struct ContextOptions {
    std::uint64_t flags = 0;
    std::vector<std::string> settings{};
    LogHandler on_log{};
    std::vector<std::string> defaults{};
};

namespace detail {

/// Points into `strings`, and ends with a null.
inline std::vector<const char *> c_strings(const std::vector<std::string> &strings) {
    std::vector<const char *> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string &string : strings) {
        pointers.push_back(string.c_str());
    }
    pointers.push_back(nullptr);
    return pointers;
}

} // namespace detail

class Context : public detail::Owner<detail::Ref<weft_context_t>, weft_context_destroy> {
public:
    explicit Context(ContextOptions options = {}) {
        const std::vector<const char *> settings = detail::c_strings(options.settings);
        const std::vector<const char *> defaults = detail::c_strings(options.defaults);
        auto params = detail::sized<weft_context_params_t>();
        params.flags = options.flags;
        params.settings = settings.data();
        params.defaults = defaults.data();
        if (options.on_log) {
            params.log_handler = [](void *user_data, weft_log_level_t level, const char *line) {
                LogHandler::call_shared(user_data, level, line);
            };
            params.log_user_data = options.on_log.user_data();
            params.log_release = LogHandler::dispose;
        }
        exchange(detail::output<weft_context_t *>(weft_context_create, &params));
        options.on_log.disown();
    }

    [[nodiscard]] std::vector<weft_plugin_info_t> plugins() const {
        return detail::list<weft_plugin_info_t>(weft_context_get_plugin, handle());
    }

    [[nodiscard]] std::vector<weft_setting_info_t> settings() const {
        return detail::list<weft_setting_info_t>(weft_context_get_setting, handle());
    }
};

/// See ::weft_region_params_t.
struct RegionOptions {
    std::uint64_t access = 0;
    weft_memory_type_t memory_type = WEFT_MEMORY_HOST;
    weft_persistence_t persistence = WEFT_PERSISTENCE_NONE;
    std::uint64_t flags = 0; ///< `WEFT_REGION_*`. `NUMBERED` is implied.
    std::string atomic_device{};
    std::optional<std::uint64_t> number{};
};

class Region : public detail::Owner<detail::Ref<weft_region_t>, weft_region_destroy> {
public:
    Region() = default;

    /// Registers the application's memory.
    template <detail::PlainRange<const void> Range>
    Region(const Context &context, Range &&memory, const RegionOptions &options = {}) {
        // The library checks the mapping against `access`, so read-only memory is safe to pass.
        void *start = const_cast<void *>(static_cast<const void *>(std::data(memory)));
        const weft_region_params_t params = convert(options);
        exchange(detail::output<weft_region_t *>(weft_region_register, context.handle(), start,
                                                 std::span(memory).size_bytes(), &params));
    }

    /// Allocates `length` zeroed bytes that peers on this host can map.
    [[nodiscard]] static Region allocate(const Context &context, std::size_t length,
                                         const RegionOptions &options = {}) {
        const weft_region_params_t params = convert(options);
        Region region;
        region.exchange(detail::output<weft_region_t *>(weft_region_allocate, context.handle(),
                                                        length, &params));
        return region;
    }

    [[nodiscard]] std::span<std::byte> bytes() const noexcept {
        return {static_cast<std::byte *>(weft_region_address(handle())),
                weft_region_length(handle())};
    }

    /// What a peer makes a Key from; it lives as long as the region.
    [[nodiscard]] Bytes key() const { return detail::bytes(weft_region_key, handle()); }

    void prefetch(std::size_t offset, std::size_t length, weft_advice_t advice) const {
        detail::check(weft_region_prefetch(handle(), offset, length, advice));
    }

private:
    static weft_region_params_t convert(const RegionOptions &options) {
        auto params = detail::sized<weft_region_params_t>();
        params.access = options.access;
        params.memory_type = options.memory_type;
        params.persistence = options.persistence;
        params.flags = options.flags | (options.number ? WEFT_REGION_NUMBERED : 0);
        params.atomic_device =
            options.atomic_device.empty() ? nullptr : options.atomic_device.c_str();
        params.number = options.number.value_or(0);
        return params;
    }
};

/// A place in a peer's region, from Key::at().
struct Remote {
    const weft_key_t *key;
    std::uint64_t offset;
};

class Key : public detail::Owner<detail::Ref<weft_key_t>, weft_key_destroy> {
public:
    Key() = default;
    Key(const Context &context, Bytes packed) {
        exchange(detail::output<weft_key_t *>(weft_key_unpack, context.handle(), packed.data(),
                                              packed.size()));
    }

    /// See weft_key_from_number().
    [[nodiscard]] static Key from_number(const Context &context, std::uint64_t number) {
        Key key;
        key.exchange(detail::output<weft_key_t *>(weft_key_from_number, context.handle(), number));
        return key;
    }

    [[nodiscard]] Remote at(std::uint64_t offset) const noexcept { return {handle(), offset}; }

    [[nodiscard]] weft_key_info_t info() const {
        return detail::output<weft_key_info_t>(weft_key_query, handle());
    }

    /// The region as mapped in this process. See weft_key_pointer().
    [[nodiscard]] std::span<std::byte> mapped() const {
        return {static_cast<std::byte *>(detail::output<void *>(weft_key_pointer, handle())),
                static_cast<std::size_t>(info().length)};
    }
};

} // namespace weft::inline v1
