// SPDX-License-Identifier: BSD-3-Clause
// Brings a client and a listener together.
#include "tools/perf/remote.hpp"

#include "tools/common/network.hpp"
#include "tools/perf/pin.hpp"

#include <chrono>
#include <thread>
#include <unistd.h>

namespace weft::perf {
namespace {

/// Both sides' private data, so that neither takes another program for its peer.
constexpr std::string_view greeting = "weft-perf";

constexpr std::chrono::seconds retry_period{5};
constexpr std::chrono::milliseconds retry_pause{50};

void on_caller(void *user_data, weft_caller_t *caller) {
    auto &session = *static_cast<Session *>(user_data);
    auto info = tools::sized<weft_caller_info_t>();
    weft_caller_query(caller, &info);
    if (text_of(bytes_at(info.private_data, info.private_length)) != greeting) {
        tools::reject(caller, "this is weft-perf");
    } else if (session.endpoint() != nullptr) {
        tools::reject(caller, "this weft-perf has a client already");
    } else {
        session.accept(caller, bytes_of(greeting));
    }
}

void call_patiently(Session &session, const std::string &address) {
    const auto deadline = std::chrono::steady_clock::now() + retry_period;
    for (;; std::this_thread::sleep_for(retry_pause)) {
        try {
            return session.call(address, bytes_of(greeting));
        } catch (const Error &error) {
            if (error.status() != WEFT_ERR_UNREACHABLE ||
                std::chrono::steady_clock::now() >= deadline) {
                throw;
            }
        }
    }
}

} // namespace

Result run_listening(const Options &options) {
    if (!options.cpus.empty()) {
        pin(getpid(), options.cpus.back());
    }
    Session session;
    const tools::Listener listener =
        tools::listen_at(session.worker(), options.address, on_caller, &session);
    session.sleep_until_open();
    return run_server(session, options.cpus);
}

Result run_connecting(const Options &options) {
    if (!options.cpus.empty()) {
        pin(getpid(), options.cpus.front());
    }
    Session session;
    call_patiently(session, options.address);
    return run_client(session, options.plan, options.cpus, !options.json);
}

} // namespace weft::perf
