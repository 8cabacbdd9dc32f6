// SPDX-License-Identifier: BSD-3-Clause
/// @file
/// The socket addresses of listeners and their clients.
#pragma once

#include <weft/base.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstring>
#include <string>
#include <string_view>

namespace weft::inline v1 {

/// A ::weft_socket_address_t as a value, or empty. The call that it is given to checks it.
class SocketAddress {
public:
    SocketAddress() = default;

    /// "192.0.2.1:7000", "[::1]:7000", "name:7000" or ":7000".
    template <std::convertible_to<std::string_view> Text>
    SocketAddress(const Text &text) : text_(std::string_view(text)) {}

    SocketAddress(const sockaddr *address, std::size_t length)
        : length_(std::min(length, sizeof storage_)) {
        std::memcpy(&storage_, address, length_);
    }

    /// Empty for `AF_UNSPEC`.
    SocketAddress(const sockaddr_storage &address)
        : storage_(address), length_(address.ss_family != AF_UNSPEC ? sizeof address : 0) {}

    explicit operator bool() const noexcept { return length_ != 0 || !text_.empty(); }

    /// As it was given, or else in numeric form.
    [[nodiscard]] std::string text() const {
        std::array<char, WEFT_SOCKET_ADDRESS_TEXT_SIZE> spelled{};
        const bool numeric = length_ != 0 && weft_socket_address_text(&storage_, spelled.data(),
                                                                      spelled.size()) == WEFT_OK;
        return numeric ? spelled.data() : text_;
    }

    /// Zero if it has none.
    [[nodiscard]] std::uint16_t port() const {
        const std::string spelled = text();
        std::uint16_t number = 0;
        if (const std::size_t colon = spelled.rfind(':'); colon != std::string::npos) {
            std::from_chars(spelled.data() + colon + 1, spelled.data() + spelled.size(), number);
        }
        return number;
    }

    /// For the C API. It points into this object.
    [[nodiscard]] weft_socket_address_t get() const noexcept {
        if (length_ == 0) {
            return {text_.c_str(), nullptr, 0};
        }
        return {nullptr, reinterpret_cast<const sockaddr *>(&storage_), length_};
    }

private:
    std::string text_;
    sockaddr_storage storage_{};
    std::size_t length_ = 0;
};

} // namespace weft::inline v1
