// SPDX-License-Identifier: BSD-3-Clause
// Checks that throw, so that a failing test still destroys what it made.
#pragma once

#include <weft/weft.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#define CHECK(...) ::weft::test::check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__)
/// Compares numbers, statuses, pointers or strings, and shows both if they differ.
#define CHECK_EQ(actual, expected) ::weft::test::check_equal(actual, expected, #actual)
#define CHECK_LE(actual, bound) ::weft::test::check_at_most(actual, bound, #actual)
#define CHECK_OK(...) ::weft::test::check_equal(__VA_ARGS__, WEFT_OK, #__VA_ARGS__)
#define CHECK_CONTAINS(text, part) ::weft::test::check_contains(text, part, #text)

namespace weft::test {

/// As a default argument, the place of the call.
struct Where {
    explicit Where(int at = __builtin_LINE(), const char *in = __builtin_FILE())
        : file(in), line(at) {}
    const char *file;
    int line;
};

struct Failure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Skip : std::runtime_error {
    using std::runtime_error::runtime_error;
};
/// The exit status that says so.
constexpr int exit_skipped = 77;

[[noreturn]] void fail(const std::string &message, Where where = Where());
/// Ends the test and reports it as skipped.
[[noreturn]] void skip(const std::string &reason);

/// While it lives, failures on this thread also say this: `const Note note("size", size);`.
class Note {
public:
    Note(std::string_view name, unsigned long long value);
    explicit Note(std::string text);
    Note(const Note &) = delete;
    Note &operator=(const Note &) = delete;
    ~Note();
};

/// Keeps a failure for the next progress() or the end of the test. Safe from any thread.
void defer_failure(const std::string &message);
void throw_deferred_failure();

/// Runs checks where nothing may be thrown: in a callback, or on another thread.
template <class Body> void guarded(Body &&body) noexcept {
    try {
        body();
    } catch (const std::exception &failure) {
        defer_failure(failure.what());
    }
}

std::string show(weft_status_t status);
std::string show(std::string_view text);

template <class T> std::string show(const T &value) {
    if constexpr (std::is_null_pointer_v<T>) {
        return "null";
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return show(std::string_view(value));
    } else if constexpr (std::is_pointer_v<T>) {
        return std::to_string(reinterpret_cast<uintptr_t>(value));
    } else {
        return std::to_string(+value);
    }
}

void check(bool holds, const char *expression, Where where = Where());
void check_contains(std::string_view text, std::string_view part, const char *expression,
                    Where where = Where());
[[noreturn]] void fail_comparison(const char *expression, const std::string &actual,
                                  const char *relation, const std::string &expected, Where where);

template <class A, class B>
void check_equal(const A &actual, const B &expected, const char *expression,
                 Where where = Where()) {
    bool equal = false;
    if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
        using Common = std::common_type_t<A, B>;
        equal = static_cast<Common>(actual) == static_cast<Common>(expected);
    } else if constexpr (std::is_convertible_v<A, std::string_view> && !std::is_null_pointer_v<B>) {
        equal = std::string_view(actual) == expected;
    } else {
        equal = actual == expected;
    }
    if (!equal) {
        fail_comparison(expression, show(actual), "not", show(expected), where);
    }
}

void check_at_most(uint64_t actual, uint64_t bound, const char *expression, Where where = Where());

} // namespace weft::test

// GCC suspects any helper that takes a temporary and returns a reference, as those of endpoints do.
#if __GNUC__ >= 13
#pragma GCC diagnostic ignored "-Wdangling-reference"
#endif
