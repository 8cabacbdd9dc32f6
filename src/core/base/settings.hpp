// SPDX-License-Identifier: BSD-3-Clause
// A context's settings: what the API, the environment and the file say, matched to declarations.
#pragma once

#include "core/base/log.hpp"
#include "core/base/setting_value.hpp"
#include "core/base/words.hpp"

#include <deque>

namespace weft {

/// In ascending order of precedence.
enum class SettingOrigin { default_value, file, environment, api };

const char *origin_name(SettingOrigin origin);

/// A declared setting with the value that is in force.
struct Setting {
    std::string name; ///< As a variable: `WEFT_SHM_RING_SIZE`.
    SettingValue value;
    SettingOrigin origin = SettingOrigin::default_value;
    std::string source; ///< For messages: `WEFT_X="value" (from the environment)`.
    std::string default_value;
    std::string accepts;
    std::string meaning;
};

/// The variable for the setting `name` of the plugin `owner`, or of the core if that is empty.
std::string setting_variable(std::string_view owner, std::string_view name);

class Settings {
public:
    /// Gathers the `NAME=value` strings of `api` (null, or ended by null), the environment and the
    /// configuration file. `defaults` are such strings too, and yield to all of those.
    explicit Settings(const char *const *api, const char *const *defaults = nullptr);

    /// Gives the setting its value, or throws WEFT_ERR_SETTING. The result never moves.
    Setting &declare(std::string_view owner, const weft_setting_t &declared);

    /// Once everything is declared, deals with the names that nothing has claimed: an error from
    /// the API, else a warning. The settings of the `absent` plugins pass in silence.
    void report_unclaimed(const Words &absent, const Log &log) const;

    [[nodiscard]] const std::deque<Setting> &all() const { return declared_; }
    [[nodiscard]] Words names() const;

private:
    struct Given {
        std::string name;
        std::string value;
        SettingOrigin origin;
        std::string place;
    };

    void gather_api(const char *const *api, SettingOrigin origin);
    void gather_environment();
    void gather_file();
    /// The last of those with the highest precedence; null if there is none. An empty one stands
    /// for the default.
    [[nodiscard]] const Given *in_force(std::string_view name) const;

    std::vector<Given> given_;
    std::deque<Setting> declared_;
    Words warnings_;
};

} // namespace weft
