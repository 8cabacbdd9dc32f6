// SPDX-License-Identifier: BSD-3-Clause
// A context's log: whole lines, to standard error, a file or the application's handler.
#include "core/base/log.hpp"

#include <array>
#include <bit>
#include <chrono>
#include <ctime>
#include <fcntl.h>

namespace weft {
namespace {

/// In UTC, so that the logs of several hosts can be merged.
std::string timestamp() {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    const std::chrono::sys_seconds time{std::chrono::seconds(now.tv_sec)};
    const auto day = std::chrono::floor<std::chrono::days>(time);
    const std::chrono::year_month_day date(day);
    const std::chrono::hh_mm_ss clock(time - day);
    return text("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", int{date.year()}, unsigned{date.month()},
                unsigned{date.day()}, clock.hours().count(), clock.minutes().count(),
                clock.seconds().count(), now.tv_nsec / 1000);
}

/// One write, unless the system takes only a part. There is nowhere to report a failure.
void write_whole(int fd, std::string_view line) {
    while (!line.empty()) {
        const ssize_t written = ::write(fd, line.data(), line.size());
        if (written > 0) {
            line.remove_prefix(static_cast<std::size_t>(written));
        } else if (written == 0 || errno != EINTR) {
            return;
        }
    }
}

/// Logging must not disturb its caller: it keeps errno, and drops a line that it has no memory for.
template <class Body> void quietly(Body &&body) noexcept {
    const int saved = errno;
    try {
        body();
    } catch (const std::exception &) {
    }
    errno = saved;
}

} // namespace

std::string json_string(std::string_view value) {
    std::string out = "\"";
    for (const char character : printable(value)) {
        out += character == '"' || character == '\\' ? "\\" : "";
        out += character;
    }
    return out + '"';
}

void Log::set_handler(weft_log_handler_t handler, void *user_data) {
    handler_ = handler;
    user_data_ = user_data;
}

void Log::open_file(const std::string &path) {
    // Opening may block, so it happens before Fd takes its lock.
    const int fd = ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0) {
        const int code = errno;
        throw Error(WEFT_ERR_SETTING,
                    describe_errno("WEFT_LOG_FILE: cannot write to " + printable(path), code));
    }
    file_ = Fd::try_open([fd] { return fd; });
}

void Log::write(weft_log_level_t level, std::string_view line) const noexcept {
    if (!enabled(level)) {
        return;
    }
    quietly([&] {
        static constexpr std::array names = {"error", "warn", "info", "debug", "trace"};
        const std::string clean = printable(line);
        if (handler_ != nullptr) {
            handler_(user_data_, level, clean.c_str());
        } else {
            write_whole(
                file_ ? file_.get() : STDERR_FILENO,
                text("{} weft[{}] {}: {}\n", timestamp(), getpid(), names.at(level), clean));
        }
    });
}

void Log::write_formatted(weft_log_level_t level, fmt::string_view format,
                          fmt::format_args args) const noexcept {
    quietly([&] { write(level, format_text(format, args)); });
}

} // namespace weft
