// SPDX-License-Identifier: BSD-3-Clause
// Wrong arguments, and structs from older and newer headers.
#include "contract/messages/common.hpp"

#include <cstddef>

namespace weft::test {
namespace {

#define CHECK_INVALID(call) CHECK_EQ(call, WEFT_ERR_INVALID)

/// `T` as a later release might declare it.
template <class T> struct Newer {
    Newer() { known.size = sizeof *this; }
    T known{};
    std::uint64_t added = 0;
};

TEST_ONCE(null_handles_and_outputs_are_refused) {
    Pair pair;
    const Buffer address = pair.b.address();
    weft_worker_t *worker = nullptr;
    weft_endpoint_t *endpoint = nullptr;
    auto info = sized<weft_endpoint_info_t>();
    CHECK_INVALID(weft_context_create(nullptr, nullptr));
    CHECK_INVALID(weft_worker_create(nullptr, nullptr, &worker));
    CHECK_INVALID(weft_worker_create(pair.a.context(), nullptr, nullptr));
    CHECK_INVALID(weft_worker_address(pair.a, nullptr, nullptr));
    CHECK_INVALID(
        weft_endpoint_create(nullptr, address.data(), address.size(), nullptr, &endpoint));
    CHECK_INVALID(weft_endpoint_create(pair.a, address.data(), address.size(), nullptr, nullptr));
    CHECK_INVALID(weft_endpoint_query(nullptr, &info));
    CHECK_INVALID(weft_endpoint_query(pair.ab, nullptr));
    CHECK_INVALID(weft_endpoint_get_link(pair.ab, 0, nullptr));
    CHECK_INVALID(weft_endpoint_adopt(nullptr, nullptr));
    CHECK_INVALID(weft_worker_counters(pair.a, nullptr));
    CHECK_INVALID(weft_worker_counters_json(pair.a, nullptr));
    CHECK_INVALID(weft_tag_probe(nullptr, nullptr, 0, 0, nullptr, nullptr));
    CHECK_INVALID(weft_request_test(nullptr, nullptr));
    CHECK_INVALID(close(nullptr).returned());
    CHECK_INVALID(send(nullptr, {}, 1).returned());
    CHECK_INVALID(receive(nullptr, {}, 1).returned());
    CHECK_INVALID(receive(static_cast<weft_message_t *>(nullptr), {}).returned());
}

TEST_ONCE(a_null_buffer_with_a_length_is_refused) {
    Pair pair;
    CHECK_INVALID(weft_tag_send(pair.ab, nullptr, 8, 1, nullptr));
    CHECK_INVALID(Op([&](auto *op) {
                      return weft_tag_receive(pair.b, nullptr, nullptr, 8, 1, exact, op);
                  }).returned());
    check_delivery(pair.ab, pair.b);
}

TEST_ONCE(a_length_that_no_buffer_can_have_is_refused) {
    Pair pair;
    char byte = 0;
    CHECK_INVALID(weft_tag_send(pair.ab, &byte, SIZE_MAX, 1, nullptr));
    CHECK_INVALID(weft_stream_send(pair.ab, &byte, SIZE_MAX, nullptr));
    CHECK_INVALID(weft_am_send(pair.ab, 1, nullptr, 0, &byte, SIZE_MAX, nullptr));
    check_delivery(pair.ab, pair.b);
}

TEST_ONCE(an_endpoint_from_a_worker_address_takes_no_private_data) {
    Pair pair;
    const Buffer address = pair.b.address();
    auto params = sized<weft_endpoint_params_t>();
    params.private_data = "word";
    params.private_length = 4;
    weft_endpoint_t *endpoint = nullptr;
    CHECK_INVALID(weft_endpoint_create(pair.a, address.data(), address.size(), &params, &endpoint));
    CHECK_CONTAINS(weft_last_error(), "through a listener");
}

TEST_ONCE(flags_that_do_not_apply_are_refused) {
    Pair pair;
    constexpr std::uint64_t unknown = std::uint64_t{1} << 40;
    using Flags = std::initializer_list<std::uint64_t>;
    for (const auto flags :
         Flags{WEFT_OP_FILL, WEFT_OP_FORCE, WEFT_OP_EAGER | WEFT_OP_RENDEZVOUS, unknown}) {
        const Note note("flags", flags);
        CHECK_INVALID(send(pair.ab, {}, 1, {.flags = flags}).returned());
    }
    for (const auto flags : Flags{WEFT_OP_IMMEDIATE, WEFT_OP_SYNC, WEFT_OP_EAGER,
                                  WEFT_OP_RENDEZVOUS, WEFT_OP_FILL, unknown}) {
        const Note note("flags", flags);
        CHECK_INVALID(receive(pair.b, {}, 1, {.flags = flags}).returned());
        CHECK_INVALID(close(pair.ab, {.flags = flags}).returned());
    }
    auto params = sized<weft_worker_params_t>();
    params.flags = unknown;
    weft_worker_t *worker = nullptr;
    CHECK_INVALID(weft_worker_create(pair.a.context(), &params, &worker));
    check_delivery(pair.ab, pair.b);
    CHECK(!holds(pair.b, 1));
}

TEST_ONCE(waiting_excludes_other_ways_to_complete) {
    Pair pair;
    CHECK_INVALID(send(pair.ab, {}, 1, {.flags = WEFT_OP_WAIT, .cancelable = true}).returned());
    auto op = sized<weft_op_t>();
    op.flags = WEFT_OP_WAIT;
    op.callback = [](const weft_completion_t *) {};
    CHECK_INVALID(weft_tag_send(pair.ab, nullptr, 0, 1, &op));
}

TEST_ONCE(an_endpoint_of_another_worker_is_no_source) {
    Pair pair;
    CHECK_INVALID(receive(pair.b, pair.ab, {}, 1, exact).returned());
    CHECK_INVALID(weft_tag_probe(pair.b, pair.ab, 1, exact, nullptr, nullptr));
}

TEST_ONCE(impossible_scatter_gather_lists_are_refused) {
    Pair pair;
    const auto send_list = [&](const iovec *list, std::size_t count) {
        return Op([&](auto *op) { return weft_tag_send(pair.ab, list, count, 1, op); },
                  {.flags = WEFT_OP_IOV})
            .returned();
    };
    char byte = 0;
    const iovec null_piece{nullptr, 1};
    const std::vector<iovec> overflowing(2, {&byte, SIZE_MAX / 2 + 1});
    const std::vector<iovec> too_many(WEFT_MAX_IOV + 1, {&byte, 1});
    CHECK_INVALID(send_list(nullptr, 1));
    CHECK_INVALID(send_list(&null_piece, 1));
    CHECK(send_list(overflowing.data(), overflowing.size()) < 0);
    CHECK_EQ(send_list(too_many.data(), too_many.size()), WEFT_ERR_LIMIT);
}

TEST_ONCE(a_codec_that_cannot_do_the_job_is_refused) {
    Pair pair;
    Buffer bytes(8);
    const auto empty = sized<weft_codec_t>();
    CHECK_INVALID(send(pair.ab, bytes, 1, {.codec = &empty}).returned());
    CHECK_INVALID(receive(pair.b, bytes, 1, {.codec = &empty}).returned());
    CHECK_INVALID(send(pair.ab, bytes, 1, {.flags = WEFT_OP_IOV, .codec = &empty}).returned());
    CHECK_CONTAINS(weft_last_error(), "cannot be combined");
}

TEST_ONCE(routine_answers_leave_the_last_error_alone) {
    Pair pair;
    CHECK_INVALID(weft_tag_send(pair.ab, nullptr, 8, 1, nullptr));
    const std::string explanation = weft_last_error();
    CHECK(!explanation.empty());
    CHECK(!holds(pair.b, 1));
    CHECK_EQ(receive(pair.b, {}, 1, {.flags = WEFT_OP_TRY}).returned(), WEFT_ERR_BUSY);
    CHECK_EQ(weft_last_error(), explanation);
}

TEST_ONCE(a_struct_whose_size_was_not_set_is_refused) {
    Pair pair;
    const weft_op_t op{};
    weft_counters_t counters{};
    CHECK_INVALID(weft_tag_send(pair.ab, nullptr, 0, 1, &op));
    CHECK_CONTAINS(weft_last_error(), "size");
    CHECK_INVALID(weft_worker_counters(pair.a, &counters));
}

TEST_ONCE(fields_past_an_older_size_are_neither_read_nor_written) {
    Pair pair;
    weft_op_t op;
    std::memset(&op, 0xff, sizeof op);
    op.size = offsetof(weft_op_t, callback);
    op.flags = WEFT_OP_WAIT;
    CHECK_OK(weft_tag_send(pair.ab, nullptr, 0, 1, &op));

    weft_counters_t counters{};
    counters.size = offsetof(weft_counters_t, inline_sends);
    counters.inline_sends = 12345;
    CHECK_OK(weft_worker_counters(pair.a, &counters));
    CHECK_EQ(counters.size, offsetof(weft_counters_t, inline_sends));
    CHECK_EQ(counters.messages_sent, 1);
    CHECK_EQ(counters.inline_sends, 12345);
}

TEST_ONCE(a_newer_struct_works_unless_it_uses_its_new_fields) {
    Pair pair;
    Newer<weft_op_t> op;
    op.known.flags = WEFT_OP_WAIT;
    CHECK_OK(weft_tag_send(pair.ab, nullptr, 0, 1, &op.known));
    op.added = 1;
    CHECK_EQ(weft_tag_send(pair.ab, nullptr, 0, 1, &op.known), WEFT_ERR_UNSUPPORTED);

    Newer<weft_worker_params_t> params;
    params.added = 1;
    weft_worker_t *worker = nullptr;
    CHECK_EQ(weft_worker_create(pair.a.context(), &params.known, &worker), WEFT_ERR_UNSUPPORTED);

    Newer<weft_endpoint_info_t> info;
    info.added = 1;
    CHECK_OK(weft_endpoint_query(pair.ab, &info.known));
    CHECK_EQ(info.known.peer, pair.b.id());
    CHECK_EQ(info.added, 0);
}

} // namespace
} // namespace weft::test
