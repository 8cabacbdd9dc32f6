// SPDX-License-Identifier: BSD-3-Clause
// Listening and connecting at the addresses that a command line gives, and an endpoint's links.
#pragma once

#include "tools/common/handles.hpp"

#include <array>
#include <fmt/format.h>
#include <string>
#include <string_view>

namespace weft::tools {

/// "192.0.2.1:7000" or "[::1]:7000".
inline std::string address_text(const sockaddr_storage &address) {
    std::array<char, WEFT_SOCKET_ADDRESS_TEXT_SIZE> text{};
    check(weft_socket_address_text(&address, text.data(), text.size()));
    return text.data();
}

/// As check(), but a malformed address is wrong usage of `option`.
inline void check_address(std::string_view option, weft_status_t status) {
    if (status == WEFT_ERR_INVALID) {
        throw Error(WEFT_ERR_SETTING, fmt::format("{}: {}", option, weft_last_error()));
    }
    check(status);
}

/// Listens, and says where on standard error.
inline Listener listen_at(weft_worker_t *worker, const std::string &address,
                          weft_caller_handler_t on_caller, void *user_data) {
    auto params = sized<weft_listener_params_t>();
    params.address.text = address.c_str();
    params.on_caller = on_caller;
    params.user_data = user_data;
    weft_listener_t *created = nullptr;
    check_address("--listen", weft_listener_create(worker, &params, &created));
    Listener listener(created);

    sockaddr_storage bound{};
    check(weft_listener_address(created, &bound));
    fmt::print(stderr, "listening on {}\n", address_text(bound));
    return listener;
}

/// Starts to connect. The outcome goes to the handlers in `params`.
inline Endpoint connect_to(weft_worker_t *worker, const std::string &address,
                           const weft_endpoint_params_t &params) {
    weft_socket_address_t remote{};
    remote.text = address.c_str();
    weft_endpoint_t *created = nullptr;
    check_address("--connect", weft_endpoint_connect(worker, &remote, nullptr, &params, &created));
    return Endpoint(created);
}

inline void reject(weft_caller_t *caller, std::string_view reason) {
    weft_caller_reject(caller, reason.data(), reason.size());
}

template <class Visit> void for_each_link(weft_endpoint_t *endpoint, Visit visit) {
    auto info = sized<weft_endpoint_info_t>();
    check(weft_endpoint_query(endpoint, &info));
    for (std::size_t index = 0; index < info.link_count; ++index) {
        auto link = sized<weft_link_info_t>();
        if (weft_endpoint_get_link(endpoint, index, &link) == WEFT_OK) {
            visit(link);
        }
    }
}

} // namespace weft::tools
