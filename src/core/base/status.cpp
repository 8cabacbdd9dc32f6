// SPDX-License-Identifier: BSD-3-Clause
// Raising errors, remembering each thread's latest one, and assertions.

// Only this file compiles {fmt}'s formatter. No message depends on the locale, whose support would
// bring all of iostreams into a static program.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#ifndef FMT_USE_LOCALE
#define FMT_USE_LOCALE 0
#endif

#include "core/base/status.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace weft {
namespace {

// A plain array, because a thread-local destructor would keep the library from being unloaded.
thread_local std::array<char, 4096> latest_error;

} // namespace

void assertion_failed(const char *condition, const char *file, int line) {
    static_cast<void>(std::fprintf(stderr, "weft: %s:%d: `%s` is false\n", file, line, condition));
    std::abort();
}

std::string format_text(fmt::string_view format, fmt::format_args args) {
    return fmt::vformat(format, args);
}

weft_status_t remember(weft_status_t status, std::string_view message) noexcept {
    const std::size_t length = std::min(message.size(), latest_error.size() - 1);
    std::memmove(latest_error.data(), message.data(), length);
    latest_error[length] = '\0';
    return status;
}

weft_status_t remember(const std::exception &exception) noexcept {
    const weft_status_t status = status_of(exception);
    const bool explained = dynamic_cast<const std::bad_alloc *>(&exception) == nullptr;
    return remember(status, explained ? exception.what() : status_text(status));
}

const char *last_error() noexcept {
    return latest_error.data();
}

const char *status_text(weft_status_t status) noexcept {
    static constexpr std::array texts = {"in progress",
                                         "success",
                                         "busy",
                                         "invalid argument",
                                         "bad setting",
                                         "out of memory",
                                         "system error",
                                         "not supported",
                                         "limit exceeded",
                                         "not found",
                                         "peer unreachable",
                                         "incompatible version",
                                         "peer lost",
                                         "protocol error",
                                         "closed",
                                         "cancelled",
                                         "timed out",
                                         "message truncated",
                                         "access refused",
                                         "connection rejected",
                                         "outcome unknown"};
    static_assert(texts.size() == WEFT_IN_PROGRESS - last_status + 1);
    const auto index = static_cast<std::size_t>(std::int64_t{WEFT_IN_PROGRESS} - status);
    return index < texts.size() ? texts[index] : "unknown status";
}

Failure Failure::formatted(weft_status_t status, fmt::string_view format,
                           fmt::format_args args) noexcept {
    try {
        return {status, format_text(format, args)};
    } catch (const std::exception &) {
        return plain(status);
    }
}

Failure::Failure(weft_status_t status, std::string_view message) noexcept : status_(status) {
    try {
        message_ = std::make_shared<const std::string>(message);
    } catch (const std::bad_alloc &) {
        message_.reset();
    }
}

} // namespace weft
