// SPDX-License-Identifier: BSD-3-Clause
// The calls that a script can make.
#include "fuzz/application.hpp"

namespace weft::test {
namespace {

constexpr std::size_t longest_buffer = 70'000;
constexpr weft_socket_address_t some_server{"192.0.2.1:7000", nullptr, 0};

void check_outcome(weft_status_t status, const char *message) {
    if (status < 0 && status != WEFT_ERR_BUSY) {
        check_is_text(message);
    }
}

template <class T> T *take_one(std::vector<T *> &items, Script &script) {
    if (items.empty()) {
        return nullptr;
    }
    std::swap(items[script.below(items.size())], items.back());
    T *item = items.back();
    items.pop_back();
    return item;
}

} // namespace

Application::Application(const PuppetContext &context) {
    const weft_worker_params_t params{
        .size = sizeof params,
        .on_peer =
            [](void *self, weft_endpoint_t *borrowed) {
                auto info = sized<weft_endpoint_info_t>();
                weft_endpoint_query(borrowed, &info);
                if (info.peer % 2 != 0) { // The others stay the worker's.
                    static_cast<Application *>(self)->make_endpoint([&](auto *given, auto **made) {
                        return weft_endpoint_adopt(*made = borrowed, given);
                    });
                }
            },
        .user_data = this};
    puppet_ = &context.open(&params);
    worker_ = puppet_->worker;
    const weft_listener_params_t listening{sizeof listening, some_server,
                                           [](void *self, weft_caller_t *caller) {
                                               static_cast<Application *>(self)->callers_.push_back(
                                                   caller);
                                           },
                                           this, 2};
    CHECK_OK(weft_listener_create(worker_, &listening, &listener_));
    const weft_region_params_t exposing{.size = sizeof exposing,
                                        .access = WEFT_ACCESS_ALL,
                                        .flags = WEFT_REGION_NUMBERED,
                                        .number = region_number};
    CHECK_OK(weft_region_register(context, exposed_.data(), exposed_.size(), &exposing, &region_));
    CHECK_OK(weft_key_from_number(context, region_number, &key_));
    for (unsigned id = 0; id < 3; ++id) {
        set_handler(id);
    }
}

Application::~Application() {
    weft_worker_destroy(worker_);
    for (const Posted &posted : posted_) {
        guarded([&] { CHECK(!posted.pending); });
        weft_request_release(posted.request);
    }
    for (weft_caller_t *caller : callers_) {
        weft_caller_reject(caller, nullptr, 0);
    }
    std::ranges::for_each(kept_, weft_am_release);
    std::ranges::for_each(endpoints_, weft_endpoint_destroy);
    weft_listener_destroy(listener_);
    weft_key_destroy(key_);
    weft_region_destroy(region_);
}

void Application::make_endpoint(const Endpoint::Maker &make) {
    auto params = sized<weft_endpoint_params_t>();
    params.on_error = [](void *, weft_endpoint_t *, weft_status_t status, const char *message) {
        guarded([&] {
            CHECK(status < 0);
            check_is_text(message);
        });
    };
    if (weft_endpoint_t *made = nullptr; make(&params, &made) == WEFT_OK) {
        endpoints_.push_back(made);
    }
}

void Application::set_handler(unsigned id) {
    const auto handler = [](void *self, const weft_am_t *message) {
        guarded([&] { static_cast<Application *>(self)->on_message(*message); });
    };
    CHECK_OK(weft_am_set_handler(worker_, id, handler, this));
}

void Application::on_message(const weft_am_t &message) {
    CHECK_LE(message.header_length, WEFT_MAX_AM_HEADER);
    const std::size_t present = message.data != nullptr ? message.length : 0;
    const Buffer header = as_buffer(bytes_at(message.header, message.header_length));
    const Buffer data = as_buffer(bytes_at(message.data, present));
    if (message.id == 1) {
        CHECK_OK(weft_am_keep(&message, &kept_.emplace_back()));
    } else if (message.id == 2) {
        const std::size_t length = std::min(message.length, longest_buffer);
        post(length, 0,
             [&](void *to, auto *op) { return weft_am_receive(&message, to, length, op); });
    }
}

void Application::post(std::size_t length, std::uint64_t flags, const Call &call) {
    Posted &posted = posted_.emplace_back(Posted{std::make_unique<std::uint8_t[]>(length)});
    auto op = sized<weft_op_t>();
    op.flags = flags;
    op.user_data = &posted;
    // Without a request, an operation may take a shorter way.
    op.request = posted_.size() % 2 == 0 ? &posted.request : nullptr;
    op.timeout_ns = posted_.size() % 4 == 0 ? 1000 * milliseconds : 0;
    op.callback = [](const weft_completion_t *completion) {
        guarded([completion] {
            auto &ended = *static_cast<Posted *>(completion->user_data);
            CHECK(std::exchange(ended.pending, false));
            check_outcome(completion->status, completion->message);
            ended.buffer.reset();
        });
    };
    const weft_status_t status = call(posted.buffer.get(), &op);
    check_outcome(status, weft_last_error());
    posted.pending = status == WEFT_IN_PROGRESS;
    if (!posted.pending) {
        posted.buffer.reset();
    }
}

void Application::step(Script &script) {
    if (script.flag() && !endpoints_.empty()) {
        transfer(script, endpoints_[script.below(endpoints_.size())]);
    } else {
        manage(script);
    }
}

void Application::manage(Script &script) {
    switch (script.below(9)) {
    case 0:
        return make_endpoint([&](auto *params, auto **made) {
            const Buffer address = puppet_->address_of(usual_peer + script.below(2));
            return weft_endpoint_create(worker_, address.data(), address.size(), params, made);
        });
    case 1:
        return make_endpoint([&](auto *params, auto **made) {
            return weft_endpoint_connect(worker_, &some_server, nullptr, params, made);
        });
    case 2:
        return make_endpoint([&](auto *params, auto **made) {
            return weft_caller_accept(take_one(callers_, script), worker_, params, made);
        });
    case 3:
        return weft_endpoint_destroy(take_one(endpoints_, script));
    case 4:
        return weft_am_release(take_one(kept_, script));
    case 5:
        return set_handler(3);
    case 6:
        return weft_region_destroy(std::exchange(region_, nullptr));
    case 7:
        if (!posted_.empty()) {
            Posted &posted =
                *std::next(posted_.begin(), std::ptrdiff_t(script.below(posted_.size())));
            if (posted.request != nullptr && script.flag()) {
                weft_request_abort(std::exchange(posted.request, nullptr));
                posted = {};
            }
            weft_request_cancel(posted.request);
        }
        return;
    default:
        char *json = nullptr;
        CHECK_OK(weft_worker_counters_json(worker_, &json));
        const std::unique_ptr<char, void (*)(void *)> owned(json, std::free);
        check_is_text(json);
    }
}

void Application::transfer(Script &script, weft_endpoint_t *to) {
    constexpr std::array<std::uint64_t, 5> ways{0, WEFT_OP_EAGER, WEFT_OP_RENDEZVOUS, WEFT_OP_SYNC,
                                                WEFT_OP_IMMEDIATE};
    const std::size_t kind = script.below(14);
    const std::size_t length = script.number() % longest_buffer;
    const std::uint8_t tag = script.byte();
    const std::uint64_t flags = kind < 3 ? ways[tag % ways.size()] : 0;
    post(kind == 9 ? sizeof(std::uint64_t) : length, flags, [&](void *buffer, const weft_op_t *op) {
        weft_message_t *claimed = nullptr;
        const weft_atomic_t add{.size = sizeof add, .operand = 1, .fetched = buffer};
        switch (kind) {
        case 0:
            return weft_tag_send(to, buffer, length, tag, op);
        case 1:
            return weft_am_send(to, tag, &tag, 1, buffer, length, op);
        case 2:
            return weft_rma_put(to, buffer, length, key_, 0, op);
        case 3:
            return weft_tag_receive(worker_, tag < 128 ? to : nullptr, buffer, length, tag,
                                    tag % 2 == 0 ? any_tag : exact, op);
        case 4:
            weft_tag_probe(worker_, nullptr, 0, any_tag, nullptr, &claimed);
            return weft_message_receive(claimed, buffer, length, op);
        case 5:
            return weft_am_receive(kept_.empty() ? nullptr : kept_.back(), buffer, length, op);
        case 6:
            return weft_stream_send(to, buffer, length, op);
        case 7:
            return weft_stream_receive(to, buffer, length, op);
        case 8:
            return weft_rma_get(to, buffer, length, key_, 0, op);
        case 9:
            return weft_rma_atomic(to, &add, key_, 0, op);
        case 10:
            return weft_rma_commit(to, 1, key_, 0, op);
        case 11:
            return weft_notification_receive(worker_, nullptr, op);
        case 12:
            return weft_endpoint_flush(to, op);
        default:
            return weft_endpoint_close(to, op);
        }
    });
}

} // namespace weft::test
