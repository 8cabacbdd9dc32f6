// SPDX-License-Identifier: BSD-3-Clause
// Opens and ends a session, and carries its control messages.
#include "tools/perf/session.hpp"

#include "support/error.hpp"
#include "support/printable.hpp"
#include "tools/common/network.hpp"

#include <sched.h>

namespace weft::perf {
namespace {

using tools::check;
using tools::sized;

constexpr std::size_t max_control_length = 65536;

/// How long each step of giving up may wait for the peer.
constexpr std::uint64_t abort_timeout_ns = 1'000'000'000;

weft_op_t blocking_op(std::uint64_t flags, std::uint64_t timeout_ns) {
    auto op = sized<weft_op_t>();
    op.flags = WEFT_OP_WAIT | flags;
    op.timeout_ns = timeout_ns;
    return op;
}

} // namespace

Session::Session() : Session(tools::create<tools::Context>(weft_context_create, nullptr), 0) {}

Session::Session(std::shared_ptr<weft_context_t> context, std::uint64_t flags)
    : context_(std::move(context)), awaited_op_(sized<weft_op_t>()), incoming_(max_control_length) {
    auto params = sized<weft_worker_params_t>();
    params.flags = flags;
    worker_ = tools::create<tools::Worker>(weft_worker_create, context_.get(), &params);
    awaited_op_.result = &awaited_;
    awaited_op_.user_data = this;
    awaited_op_.callback = [](const weft_completion_t *completion) {
        auto &self = *static_cast<Session *>(completion->user_data);
        self.awaited_ = *completion;
        self.awaiting_ = !self.succeeded(*completion);
    };
}

Bytes Session::address() const {
    const void *address = nullptr;
    std::size_t length = 0;
    check(weft_worker_address(worker(), &address, &length));
    return bytes_at(address, length);
}

weft_endpoint_params_t Session::endpoint_params() {
    auto params = sized<weft_endpoint_params_t>();
    params.user_data = this;
    params.on_error = [](void *self, weft_endpoint_t *, weft_status_t status, const char *message) {
        static_cast<Session *>(self)->fail(status, message);
    };
    params.on_open = [](void *self, weft_endpoint_t *, const void *, std::size_t) {
        static_cast<Session *>(self)->opened_ = true;
    };
    return params;
}

void Session::connect(Bytes peer_address) {
    const weft_endpoint_params_t params = endpoint_params();
    endpoint_ = tools::create<tools::Endpoint>(weft_endpoint_create, worker(), peer_address.data(),
                                               peer_address.size(), &params);
}

void Session::call(const std::string &address, Bytes greeting) {
    weft_endpoint_params_t params = endpoint_params();
    params.private_data = greeting.data();
    params.private_length = greeting.size();
    failure_ = nullptr;
    endpoint_ = tools::connect_to(worker(), address, params);
    sleep_until_open();
    auto info = tools::sized<weft_endpoint_info_t>();
    check(weft_endpoint_query(endpoint(), &info));
    if (text_of(bytes_at(info.private_data, info.private_length)) != text_of(greeting)) {
        throw Error(WEFT_ERR_PROTOCOL, "what listens at " + address + " is not weft-perf");
    }
}

void Session::accept(weft_caller_t *caller, Bytes greeting) noexcept {
    weft_endpoint_params_t params = endpoint_params();
    params.private_data = greeting.data();
    params.private_length = greeting.size();
    try {
        endpoint_ = tools::create<tools::Endpoint>(weft_caller_accept, caller, worker(), &params);
    } catch (const std::exception &) {
        fail(std::current_exception());
    }
}

void Session::sleep_until_open() {
    while (!opened_) {
        wait();
    }
}

void Session::wait() {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    check(weft_worker_wait(worker(), WEFT_FOREVER));
}

void Session::rest() {
    if (rest_mask_ == 0) {
        wait();
    } else {
        sched_yield();
    }
}

void Session::fail(std::exception_ptr failure) noexcept {
    if (!failure_) {
        failure_ = std::move(failure);
    }
}

void Session::fail(weft_status_t status, const char *message) noexcept {
    try {
        throw Error(status, message);
    } catch (const std::exception &) {
        fail(std::current_exception());
    }
}

void Session::send(Tag tag, Bytes body) {
    outgoing_.assign(body.begin(), body.end());
    // Eager whatever the settings say, since both sides may send before either receives.
    await(
        [&](const weft_op_t *op) {
            return weft_tag_send(endpoint(), outgoing_.data(), outgoing_.size(),
                                 static_cast<std::uint64_t>(tag), op);
        },
        WEFT_OP_EAGER);
}

Bytes Session::receive(Tag tag) {
    const weft_completion_t &completion = await([&](const weft_op_t *op) {
        return weft_tag_receive(worker(), endpoint(), incoming_.data(), incoming_.size(),
                                static_cast<std::uint64_t>(tag), whole_tag, op);
    });
    return Bytes(incoming_).first(completion.length);
}

std::vector<weft_link_info_t> Session::links() const {
    std::vector<weft_link_info_t> links;
    tools::for_each_link(endpoint(), [&](const weft_link_info_t &link) { links.push_back(link); });
    return links;
}

Traffic Session::traffic() const {
    Traffic traffic;
    for (const weft_link_info_t &link : links()) {
        if (link.carries_data != 0) {
            traffic[link.transport] += link.bytes_sent + link.bytes_received + link.direct_bytes;
        }
    }
    return traffic;
}

std::string Session::stream_transport() const {
    for (const weft_link_info_t &link : links()) {
        if (link.carries_stream != 0) {
            return link.transport;
        }
    }
    throw Error(WEFT_ERR_PEER_LOST, "no link to the peer is left");
}

void Session::close() {
    const weft_op_t op = blocking_op(0, 0);
    check(weft_endpoint_close(endpoint(), &op));
    worker_.reset();
}

std::optional<std::string> Session::take_peer_failure() {
    std::string reason(max_control_length, '\0');
    weft_completion_t result{};
    auto op = sized<weft_op_t>();
    op.flags = WEFT_OP_TRY;
    op.result = &result;
    if (weft_tag_receive(worker(), nullptr, reason.data(), reason.size(),
                         static_cast<std::uint64_t>(Tag::failure), whole_tag, &op) != WEFT_OK) {
        return std::nullopt;
    }
    reason.resize(result.length);
    return printable(reason);
}

std::optional<std::string> Session::abort(const std::string &reason) {
    std::optional<std::string> peer_reason = take_peer_failure();
    const weft_op_t send_op = blocking_op(WEFT_OP_EAGER, abort_timeout_ns);
    if (!peer_reason &&
        weft_tag_send(endpoint(), reason.data(), reason.size(),
                      static_cast<std::uint64_t>(Tag::failure), &send_op) == WEFT_OK) {
        const weft_op_t close_op = blocking_op(0, abort_timeout_ns);
        weft_endpoint_close(endpoint(), &close_op);
    }
    worker_.reset();
    return peer_reason;
}

} // namespace weft::perf
