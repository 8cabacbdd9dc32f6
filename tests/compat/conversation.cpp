// SPDX-License-Identifier: BSD-3-Clause
// This build takes either part in the conversations that releases have recorded. So what the two
// parts do here must never change; a new operation gets a conversation of its own.
#include "compat/releases.hpp"
#include "compat/tape.hpp"
#include "contract/connections/common.hpp"
#include "contract/operations/memory.hpp"

#include <utility>

namespace weft::test {
namespace {

constexpr std::uint64_t region_number = 7;
constexpr std::size_t length = 44;
const Buffer words = pattern(length, 1);

void be_client(const std::string &server) {
    Node node;
    Endpoint &to = dial(node, server, copy_of("hello"));
    to.wait_open();
    CHECK(to.opening.data == copy_of("welcome"));

    CHECK_OK(send(to, words, 0).wait());
    CHECK_OK(send(to, words, 1, {.flags = WEFT_OP_IMMEDIATE, .immediate = 99}).wait());
    CHECK_OK(send(to, words, 2, {.flags = WEFT_OP_SYNC}).wait());
    CHECK_OK(send(to, words, 3, {.flags = WEFT_OP_RENDEZVOUS}).wait());
    const Op unwanted = send(to, words, 9, {.flags = WEFT_OP_RENDEZVOUS, .cancelable = true});
    unwanted.cancel();
    CHECK_EQ(unwanted.wait(), WEFT_ERR_CANCELED);
    for (const std::uint64_t flags : {WEFT_OP_EAGER, WEFT_OP_RENDEZVOUS}) {
        const auto call = [&](auto *op) {
            return weft_am_send(to, 300, "head", 4, words.data(), length, op);
        };
        CHECK_OK(Op(call, {.flags = flags}).wait());
    }
    CHECK_OK(Op([&](auto *op) { return weft_stream_send(to, words.data(), length, op); }).wait());

    weft_key_t *made = nullptr;
    CHECK_OK(weft_key_from_number(node.context(), region_number, &made));
    const Key key(made);
    Buffer back(length);
    std::uint64_t old = 1;
    CHECK_OK(put(to, words, key, 16, {.flags = WEFT_OP_IMMEDIATE, .immediate = 98}).wait());
    CHECK_OK(get(to, back, key, 16).wait());
    CHECK_OK(atomic(to, atomic_of(WEFT_ATOMIC_ADD, 5, &old), key, 0).wait());
    CHECK_OK(commit(to, 6, key, 8).wait());
    CHECK_OK(flush_range(to, key, 0, 16, WEFT_FLUSH_VISIBLE).wait());
    CHECK_EQ(get(to, back, key, 1000).wait(), WEFT_ERR_ACCESS);
    CHECK(back == words && old == 0);
    CHECK_OK(close(to).wait());
}

class Server {
public:
    Server() {
        listener_.then = [this] {
            weft_caller_t *caller = std::exchange(listener_.callers, {}).front();
            CHECK(copy_of(query(caller).private_data, query(caller).private_length) ==
                  copy_of("hello"));
            client_ = &answer(node_, caller, copy_of("welcome"));
            ops_.emplace_back(
                [this](auto *op) { return weft_stream_receive(*client_, landing(), length, op); },
                Options{.flags = WEFT_OP_FILL});
        };
        for (std::uint64_t tag = 0; tag < 4; ++tag) {
            ops_.push_back(receive(node_, {landing(), length}, tag));
        }
        ops_.push_back(notification(node_, nullptr));
        CHECK_OK(weft_am_set_handler(node_, 300, on_message, this));
    }

    [[nodiscard]] std::string port() const { return port_of(listener_.address()); }

    void check_all_came() const {
        CHECK_EQ(client_->wait_ended(), WEFT_ERR_CLOSED);
        wait_all(ops_);
        CHECK(landings_ == std::deque<Buffer>(7, words));
        CHECK(ops_[1]->immediate == 99 && ops_[4]->immediate == 98 && ops_[4]->tag == 16);
        CHECK(word_at(memory_, 0) == 5 && word_at(memory_, 8) == 6);
        CHECK(same(View(memory_).subspan(16), words));
        CHECK_EQ(node_.log(), "");
    }

private:
    std::uint8_t *landing() { return landings_.emplace_back(length).data(); }

    static void on_message(void *user_data, const weft_am_t *message) {
        guarded([&] {
            auto &self = *static_cast<Server *>(user_data);
            CHECK(copy_of(message->header, message->header_length) == copy_of("head"));
            self.ops_.emplace_back(
                [&](auto *op) { return weft_am_receive(message, self.landing(), length, op); });
        });
    }

    Buffer memory_ = Buffer(16 + length);
    std::deque<Buffer> landings_;
    std::vector<Op> ops_;
    Node node_;
    Listener listener_{node_};
    Endpoint *client_ = nullptr;
    const Region region_ = register_region(node_, memory_,
                                           {.size = sizeof(weft_region_params_t),
                                            .access = WEFT_ACCESS_ALL,
                                            .flags = WEFT_REGION_NUMBERED,
                                            .number = region_number});
};

void take_both_parts(const Tape &tape) {
    {
        const Note note("as the server");
        Middle middle;
        const Server server;
        middle.play(tape, Speaker::client, server.port());
        middle.finish();
        server.check_all_came();
    }
    const Note note("as the client");
    Middle middle;
    middle.play(tape, Speaker::server);
    be_client(middle.address());
    middle.finish();
}

TEST_ON("tcp", this_build_takes_either_part_in_its_own_conversation) {
    Tape tape;
    {
        Middle middle;
        const Server server;
        middle.record(server.port(), tape);
        be_client(middle.address());
        middle.finish();
        server.check_all_came();
    }
    take_both_parts(tape);
    offer_for_release("conversation.txt", "Who speaks, a frame's header, and its payload.",
                      spell_tape(tape));
}

TEST_ON("tcp", this_build_takes_either_part_in_each_releases_conversation) {
    for_each_release("conversation.txt",
                     [](const std::string &path) { take_both_parts(read_tape(path)); });
}

} // namespace
} // namespace weft::test
