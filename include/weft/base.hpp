// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// What the whole C++ API shares: errors, time-outs and the ownership of handles.
#pragma once

#include <weft/weft.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The inline namespace keeps these names apart from those inside a statically linked library.
namespace weft::inline v1 {

using Status = weft_status_t;
using Bytes = std::span<const std::byte>;

/// Thrown by set-up and by queries. Operations give a Result instead.
class Error : public std::runtime_error {
public:
    Error(Status status, std::string_view message)
        : std::runtime_error(std::string(message)), status_(status) {}

    [[nodiscard]] Status status() const noexcept { return status_; }

private:
    Status status_;
};

/// Any `std::chrono` duration, rounded up to nanoseconds. A negative one has expired already, and
/// one that is too long to count never does.
class Timeout {
public:
    constexpr Timeout() = default;

    template <class Rep, class Period>
    constexpr Timeout(std::chrono::duration<Rep, Period> duration) {
        using std::chrono::nanoseconds;
        const auto exact = std::chrono::duration<long double, std::nano>(duration).count();
        if (exact <= 0) {
            nanoseconds_ = 0;
        } else if (exact < static_cast<long double>(nanoseconds::max().count())) {
            nanoseconds_ = static_cast<std::uint64_t>(exact);
            nanoseconds_ += static_cast<long double>(nanoseconds_) < exact ? 1 : 0;
        }
    }

    [[nodiscard]] constexpr std::uint64_t nanoseconds() const { return nanoseconds_; }

private:
    std::uint64_t nanoseconds_ = WEFT_FOREVER;
};

inline constexpr Timeout forever;

namespace detail {

inline void check(Status status) {
    if (status < 0) {
        throw Error(status,
                    status == WEFT_ERR_BUSY ? weft_status_string(status) : weft_last_error());
    }
}

/// False for the one `routine` error; any other is thrown.
inline bool succeeded(Status status, Status routine) {
    if (status != routine) {
        check(status);
    }
    return status != routine;
}

/// A growable struct of the C API, with every field at its default.
template <class Struct> constexpr Struct sized() {
    Struct value{};
    value.size = sizeof(Struct);
    return value;
}

/// What `get(arguments..., &value)` stores.
template <class Value, class Get, class... Arguments>
Value output(Get get, Arguments... arguments) {
    Value value{};
    if constexpr (requires { value.size; }) {
        value = sized<Value>();
    }
    check(get(arguments..., &value));
    return value;
}

/// Every entry that `get(handle, index, &info)` describes.
template <class Info, class Get, class Handle> std::vector<Info> list(Get get, Handle *handle) {
    std::vector<Info> all;
    auto info = sized<Info>();
    while (succeeded(get(handle, all.size(), &info), WEFT_ERR_NOT_FOUND)) {
        all.push_back(info);
    }
    return all;
}

/// The bytes that `get(handle, &data, &length)` points to.
template <class Get, class Handle> Bytes bytes(Get get, Handle *handle) {
    const void *data = nullptr;
    std::size_t length = 0;
    check(get(handle, &data, &length));
    return {static_cast<const std::byte *>(data), length};
}

template <class Info> Bytes private_data(const Info &info) {
    return {static_cast<const std::byte *>(info.private_data), info.private_length};
}

/// A handle of the C API that is borrowed, or empty.
template <class Object> class Ref {
public:
    Ref() = default;
    explicit Ref(Object *handle) noexcept : handle_(handle) {}

    [[nodiscard]] Object *handle() const noexcept { return handle_; }
    explicit operator bool() const noexcept { return handle_ != nullptr; }
    friend bool operator==(const Ref &, const Ref &) = default;

protected:
    Object *exchange(Object *handle) noexcept { return std::exchange(handle_, handle); }

private:
    Object *handle_ = nullptr;
};

struct Nothing {};

/// Makes `View`, a Ref, the only owner of its handle. `Attached` holds the handlers that the object
/// calls, and outlives it. Destroying a handle can run callbacks, which find the owner empty.
template <class View, auto Destroy, class Attached = Nothing> class Owner : public View {
public:
    Owner() = default;
    explicit Owner(View view, Attached attached = {}) noexcept
        : View(view), attached_(std::move(attached)) {}
    Owner(Owner &&other) noexcept
        : View(other.exchange(nullptr)), attached_(std::move(other.attached_)) {}
    ~Owner() { reset(); }

    Owner &operator=(Owner &&other) noexcept {
        Owner replaced(std::move(other));
        replaced.exchange(this->exchange(replaced.handle()));
        std::swap(attached_, replaced.attached_);
        return *this;
    }

    /// Destroys the object now.
    void reset() noexcept {
        [[maybe_unused]] const Attached attached = std::move(attached_);
        if (auto *handle = this->exchange(nullptr)) {
            Destroy(handle);
        }
    }

protected:
    Attached &attached() noexcept { return attached_; }

private:
    [[no_unique_address]] Attached attached_;
};

} // namespace detail
} // namespace weft::inline v1
