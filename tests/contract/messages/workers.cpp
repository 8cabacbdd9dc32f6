// SPDX-License-Identifier: BSD-3-Clause
// Contexts and workers: identity, lifetimes, and the rules of callbacks.
#include "contract/messages/common.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <set>

namespace weft::test {
namespace {

TEST_ONCE(every_status_has_words_of_its_own) {
    std::set<std::string> words;
    for (int status = WEFT_ERR_UNCERTAIN; status <= WEFT_IN_PROGRESS; ++status) {
        CHECK(words.insert(weft_status_string(static_cast<weft_status_t>(status))).second);
    }
    CHECK(!words.contains(""));
}

TEST_ONCE(the_library_is_the_version_of_its_header) {
    CHECK_EQ(weft_version(), show(WEFT_VERSION_MAJOR) + "." + show(WEFT_VERSION_MINOR) + "." +
                                 show(WEFT_VERSION_PATCH));
}

TEST_ONCE(destroying_null_does_nothing) {
    Pair pair;
    weft_context_destroy(nullptr);
    weft_worker_destroy(nullptr);
    weft_endpoint_destroy(nullptr);
    weft_request_release(nullptr);
    weft_message_discard(nullptr);
    check_delivery(pair.ab, pair.b);
}

TEST(null_parameters_mean_defaults) {
    weft_context_t *context = nullptr;
    weft_worker_t *worker = nullptr;
    weft_endpoint_t *self = nullptr;
    const void *address = nullptr;
    std::size_t length = 0;
    CHECK_OK(weft_context_create(nullptr, &context));
    CHECK_OK(weft_worker_create(context, nullptr, &worker));
    CHECK_OK(weft_worker_address(worker, &address, &length));
    CHECK_OK(weft_endpoint_create(worker, address, length, nullptr, &self));
    CHECK(weft_tag_send(self, "hi", 2, 1, nullptr) >= 0);
    Buffer in(2);
    CHECK_OK(receive(worker, in, 1, {.flags = WEFT_OP_WAIT}).returned());
    CHECK(in == Buffer{'h', 'i'});
    weft_endpoint_destroy(self);
    weft_worker_destroy(worker);
    weft_context_destroy(context);
}

TEST(workers_have_distinct_ids_and_lasting_addresses) {
    Pair pair;
    CHECK(pair.a.id() != 0 && pair.b.id() != 0 && pair.a.id() != pair.b.id());
    const Buffer address = pair.a.address();
    CHECK(address != pair.b.address());
    check_delivery(pair.ab, pair.b);
    CHECK(address == pair.a.address());
}

TEST(an_idle_worker_reports_that_nothing_happened) {
    Pair pair;
    settle();
    pair.b.paused = true;
    // A device may still bring a late frame of the handshake, before the message or with it.
    progress_until([&] { return weft_worker_progress(pair.b) == 0; });
    CHECK_OK(send(pair.ab, {}, 1).wait());
    unsigned reported = 0;
    progress_until([&] {
        reported = weft_worker_progress(pair.b);
        return holds(pair.b, 1);
    });
    CHECK(reported != 0);
}

TEST_ONCE(a_worker_narrows_the_transports_of_its_context) {
    Node narrow({}, {.transports = "^shm"});
    Node wide;
    Endpoint &endpoint = wide.connect(narrow);
    check_delivery(endpoint, narrow);
    CHECK_EQ(endpoint.link().transport, "tcp");
}

TEST_ONCE(a_worker_narrows_the_devices_of_its_context) {
    Node narrow({}, {.devices = "^memory"});
    Node wide;
    Endpoint &endpoint = narrow.connect(wide);
    check_delivery(endpoint, wide);
    CHECK_EQ(endpoint.link().device, "lo");
}

TEST_ONCE(a_worker_with_no_transport_is_refused_with_the_reasons) {
    const Node node({"TRANSPORTS=shm"});
    auto params = sized<weft_worker_params_t>();
    params.transports = "tcp";
    weft_worker_t *worker = nullptr;
    CHECK_EQ(weft_worker_create(node.context(), &params, &worker), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(weft_last_error(), "shm");
}

TEST(a_worker_goes_on_after_its_context_is_destroyed) {
    Node a;
    Node b;
    a.destroy_context();
    b.destroy_context();
    check_delivery(a.connect(b), b, large);
}

TEST(destroying_a_worker_cancels_what_is_unfinished) {
    Pair pair;
    Buffer bytes(large);
    const std::vector<Op> unfinished{receive(pair.a, bytes, 1),
                                     receive(pair.a, pair.ab, bytes, 0, any_tag),
                                     send(pair.ab, bytes, 2, {.flags = WEFT_OP_RENDEZVOUS}),
                                     send(pair.ab, {}, 3, {.flags = WEFT_OP_SYNC})};
    await_message(pair.b, 3);
    pair.a.destroy_worker();
    for (const Op &op : unfinished) {
        CHECK_EQ(op.status(), WEFT_ERR_CANCELED);
    }
    CHECK_EQ(pair.ab.info().state, WEFT_ENDPOINT_CLOSED);
    CHECK_EQ(pair.ba.wait_ended(), WEFT_ERR_PEER_LOST);
}

TEST(objects_may_be_destroyed_in_any_order) {
    std::array order{0, 1, 2, 3};
    do {
        Pair pair;
        CHECK_OK(send(pair.ba, {}, 1).wait());
        weft_message_t *claimed = claim(pair.a, 1);
        const Op unmatched = send(pair.ab, {}, 2, {.flags = WEFT_OP_SYNC, .cancelable = true});
        const std::array<std::function<void()>, 4> destroy{
            [&] { pair.a.destroy_context(); }, [&] { pair.a.destroy_worker(); },
            [&] { pair.ab.destroy(); }, [&] { weft_message_discard(claimed); }};
        for (const int step : order) {
            destroy.at(step)();
            progress();
        }
        CHECK_EQ(unmatched.status(), WEFT_ERR_CANCELED);
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST(a_callback_may_destroy_its_worker) {
    Pair pair;
    const Op first = receive(pair.b, {}, 1);
    const Op never = receive(pair.b, {}, 2);
    first.then([&] { pair.b.destroy_worker(); });
    CHECK_OK(send(pair.ab, {}, 1).wait());
    CHECK_OK(first.wait());
    CHECK_EQ(never.status(), WEFT_ERR_CANCELED);
}

TEST(a_callback_may_post_but_not_make_progress) {
    Pair pair;
    const Op request = receive(pair.b, {}, 1);
    request.then([&] {
        CHECK_EQ(weft_worker_progress(pair.b), 0);
        CHECK_EQ(send(pair.ba, {}, 3, {.flags = WEFT_OP_WAIT}).returned(), WEFT_ERR_INVALID);
        send(pair.ba, {}, 2);
    });
    wait_all({send(pair.ab, {}, 1), receive(pair.a, {}, 2)});
    CHECK(!holds(pair.a, 3));
}

TEST_ONCE(a_callback_that_would_wait_is_refused) {
    Pair pair;
    const Op received = receive(pair.b, {}, 1);
    received.then([&] {
        CHECK_EQ(weft_worker_wait(pair.b, WEFT_FOREVER), WEFT_ERR_INVALID);
        CHECK_CONTAINS(weft_last_error(), "must not wait");
    });
    wait_all({send(pair.ab, {}, 1), received});
}

TEST(a_destroyed_worker_leaves_nothing_open) {
    const Resources before;
    {
        Pair pair;
        check_delivery(pair.ab, pair.b, large);
    }
    CHECK_EQ(open_descriptors(), before.descriptors);
    CHECK_EQ(shared_mappings(), before.mappings);
}

TEST(the_library_installs_no_signal_handler) {
    const auto handlers = [] {
        std::vector<void (*)(int)> all;
        for (int signal = 1; signal < SIGRTMIN; ++signal) {
            struct sigaction action {};
            sigaction(signal, nullptr, &action);
            all.push_back(action.sa_handler);
        }
        return all;
    };
    const auto before = handlers();
    Pair pair;
    check_delivery(pair.ab, pair.b, large);
    CHECK(handlers() == before);
}

} // namespace
} // namespace weft::test
