// SPDX-License-Identifier: BSD-3-Clause
// What a stream of messages asks of the device, in counts, since time means nothing in the guest.
#include "network/hosts.hpp"

#include <cstdio>

namespace weft::test {
namespace {

using Count = std::uint64_t weft_link_info_t::*;

constexpr std::array<Count, 4> counts{
    &weft_link_info_t::work_requests, &weft_link_info_t::doorbells,
    &weft_link_info_t::send_completions, &weft_link_info_t::receive_completions};

/// What an endpoint's link has counted since this was made.
class Meter {
public:
    explicit Meter(const Endpoint &endpoint) : endpoint_(endpoint), start_(endpoint.link()) {}

    [[nodiscard]] std::uint64_t operator[](Count count) const {
        return endpoint_.link().*count - start_.*count;
    }

    /// A row of the tables in docs/rdma-*.md, with each count for one message.
    void print(const char *size, const char *side, std::size_t messages) const {
        std::printf("| %s on %s | %s | %s |", std::string(transport()).c_str(), device().c_str(),
                    size, side);
        for (const Count count : counts) {
            std::printf(" %.3f |",
                        static_cast<double>((*this)[count]) / static_cast<double>(messages));
        }
        std::printf("\n");
    }

private:
    const Endpoint &endpoint_;
    weft_link_info_t start_;
};

/// Streams messages, `window` at a time, into receives that wait for them.
void stream(Connection &c, const Buffer &out, Buffer &in, std::size_t messages,
            std::size_t window) {
    for (std::size_t sent = 0; sent < messages; sent += window) {
        std::vector<Op> ops;
        for (std::size_t i = 0; i < window; ++i) {
            ops.push_back(receive(c.b, in, 1));
            ops.push_back(send(c.ab, out, 1));
        }
        wait_all(ops);
    }
    settle();
    CHECK(in == out);
}

TEST_ON("rdma", a_streamed_small_message_costs_one_work_request_and_a_sixteenth_of_a_completion) {
    constexpr std::size_t small_messages = 4096;
    constexpr std::size_t large_messages = 8;
    const Network network;
    Connection c(network, Via::address, {"KEEPALIVE_TIMEOUT=never"});
    std::printf("| Transport | Message | Side | Work requests | Doorbells | Send completions | "
                "Receive completions |\n|---|---|---|---|---|---|---|\n");
    for (const std::size_t length : {std::size_t{8}, MiB}) {
        const bool small = length == 8;
        const std::size_t messages = small ? small_messages : large_messages;
        const std::size_t window = small ? 64 : 1;
        const Buffer out = pattern(length, 1);
        Buffer in(length);
        stream(c, out, in, window, window);

        const Meter sender(c.ab);
        const Meter receiver(c.ba);
        stream(c, out, in, messages, window);
        sender.print(small ? "8 B" : "1 MiB", "sender", messages);
        receiver.print(small ? "8 B" : "1 MiB", "receiver", messages);
        CHECK(sender[&weft_link_info_t::work_requests] > 0);
        if (small) {
            // Beside the messages go frames that return credit and, on ud, a probe after each late
            // acknowledgement, of which emulation makes many.
            const std::size_t requests = messages + messages / (transport() == "ud" ? 32 : 128);
            CHECK_LE(sender[&weft_link_info_t::work_requests], requests);
            CHECK_LE(sender[&weft_link_info_t::send_completions], requests / 16);
        }
    }
}

} // namespace
} // namespace weft::test
