// SPDX-License-Identifier: BSD-3-Clause
// A context's log: whole lines, to standard error, a file or the application's handler.
#pragma once

#include "core/base/status.hpp"
#include "support/fd.hpp"
#include "support/printable.hpp"

#include <string>
#include <string_view>

namespace weft {

/// printable(), as a JSON string.
std::string json_string(std::string_view value);

/// Thread-safe once it is set up.
class Log {
public:
    void set_level(weft_log_level_t level) { level_ = level; }
    void set_handler(weft_log_handler_t handler, void *user_data);
    /// Appends to `path` in place of standard error; throws if it cannot be opened.
    void open_file(const std::string &path);

    [[nodiscard]] weft_log_level_t level() const { return level_; }
    [[nodiscard]] bool enabled(weft_log_level_t level) const { return level <= level_; }

    void write(weft_log_level_t level, std::string_view line) const noexcept;

    template <class... Args>
    void print(weft_log_level_t level, fmt::format_string<Args...> format,
               Args &&...args) const noexcept {
        if (enabled(level)) [[unlikely]] {
            write_formatted(level, format, fmt::make_format_args(args...));
        }
    }

    /// Compiled only into the debug flavour.
    template <class... Args>
    void trace([[maybe_unused]] fmt::format_string<Args...> format,
               [[maybe_unused]] Args &&...args) const noexcept {
#ifdef WEFT_DEBUG
        print(WEFT_LOG_TRACE, format, std::forward<Args>(args)...);
#endif
    }

private:
    void write_formatted(weft_log_level_t level, fmt::string_view format,
                         fmt::format_args args) const noexcept;

    weft_log_level_t level_ = WEFT_LOG_WARN;
    weft_log_handler_t handler_ = nullptr;
    void *user_data_ = nullptr;
    Fd file_;
};

} // namespace weft
