// SPDX-License-Identifier: BSD-3-Clause
// Shared steps of the tests of endpoints and tagged messages.
#include "contract/messages/common.hpp"

#include "harness/refuse.hpp"

#include <array>

namespace weft::test {

std::size_t longest_frame() {
    return Pair({"EAGER_LIMIT=1G"}).ab.link().inline_limit;
}

void for_each_protocol(const std::function<void(Pair &, const Protocol &)> &body) {
    constexpr Protocol rendezvous{"rendezvous", large, WEFT_OP_RENDEZVOUS,
                                  &weft_counters_t::rendezvous_sends};
    const std::size_t frame = longest_frame();
    for (const Protocol &protocol : {
             Protocol{"inline", 100, 0, &weft_counters_t::inline_sends},
             Protocol{"eager", frame + frame / 2 + 101, WEFT_OP_EAGER,
                      &weft_counters_t::eager_sends},
             rendezvous,
         }) {
        const Note note(protocol.name);
        Pair pair;
        body(pair, protocol);
    }
    if (transport() == "shm") {
        const Note note("rendezvous by cross-memory attach");
        Pair pair({"SHM_CMA_THRESHOLD=1"});
        body(pair, rendezvous);
    }
}

Settings impatient(Settings settings) {
    if (on_rdma()) {
        settings.emplace_back("CONNECT_TIMEOUT=3s");
    }
    return settings;
}

bool is_absence(weft_status_t status) {
    return status == WEFT_ERR_UNREACHABLE || (on_rdma() && status == WEFT_ERR_TIMED_OUT);
}

bool holds(weft_worker_t *worker, std::uint64_t tag) {
    return weft_tag_probe(worker, nullptr, tag, exact, nullptr, nullptr) == WEFT_OK;
}

weft_completion_t await_message(weft_worker_t *worker, std::uint64_t tag, Where where) {
    weft_completion_t found{};
    progress_until(
        [&] { return weft_tag_probe(worker, nullptr, tag, exact, &found, nullptr) == WEFT_OK; },
        where);
    return found;
}

weft_message_t *claim(weft_worker_t *worker, std::uint64_t tag, Where where) {
    await_message(worker, tag, where);
    weft_message_t *claimed = nullptr;
    CHECK_OK(weft_tag_probe(worker, nullptr, tag, exact, nullptr, &claimed));
    return claimed;
}

Op receive(weft_message_t *claimed, Space space, const Options &options) {
    return Op(
        [&](auto *op) { return weft_message_receive(claimed, space.data(), space.size(), op); },
        options);
}

std::size_t short_lengths(std::size_t number) {
    return number * 37 % 300;
}

std::size_t mixed_lengths(std::size_t number) {
    constexpr std::array<std::size_t, 7> lengths{8, 5000, 0, large, 200, 12'000, 70'000};
    return lengths[number % lengths.size()];
}

std::vector<Op> send_numbered(weft_endpoint_t *to, std::size_t count, Lengths lengths) {
    std::vector<Op> sends;
    for (std::size_t number = 0; number < count; ++number) {
        const Buffer &bytes = lasting<Buffer>() = pattern(lengths(number), number);
        sends.push_back(send(to, bytes, number));
    }
    return sends;
}

void receive_numbered(weft_worker_t *worker, weft_endpoint_t *from, std::size_t count,
                      Lengths lengths) {
    for (std::size_t number = 0; number < count; ++number) {
        const Note note("message", number);
        Buffer in(lengths(number));
        const Op received = receive(worker, from, in, 0, any_tag);
        wait_all({received});
        CHECK_EQ(received->tag, number);
        CHECK_EQ(received->length, in.size());
        CHECK(has_pattern(in, number));
    }
}

std::vector<Op> fill_link(weft_endpoint_t *to, View bytes, std::uint64_t tag) {
    std::vector<Op> sends;
    auto counters = sized<weft_counters_t>();
    while (counters.queued_sends == 0) {
        sends.push_back(send(to, bytes, tag, {.flags = WEFT_OP_EAGER}));
        CHECK(sends.back().returned() >= 0);
        CHECK_OK(weft_endpoint_counters(to, &counters));
    }
    return sends;
}

Remote::Remote(Node &local, const Body &body, const Settings &settings)
    : child([&](const Channel &parent) {
          Node node(settings);
          Endpoint &to_parent = node.connect(parent.exchange(node.address()));
          to_parent.wait_open();
          parent.await();
          parent.signal();
          body(node, to_parent, parent);
      }),
      endpoint(local.connect(child.exchange(local.address()))) {
    endpoint.wait_open();
    child.signal();
    child.await();
}

void in_child(const std::function<void()> &body) {
    Child([&](const Channel &) { body(); }).join();
}

void deny_system_calls(std::initializer_list<unsigned> numbers) {
    std::vector<Refusal> refusals;
    for (const unsigned number : numbers) {
        refusals.push_back({number});
    }
    refuse(refusals);
}

void forbid_all_system_calls() {
    sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    CHECK(install_filter({&kill, 1}));
}

void Resources::await_return(Where where) const {
    const Note note("a baseline of " + show(descriptors) + " descriptors and " + show(mappings) +
                    " mappings");
    try {
        progress_until(
            [&] { return open_descriptors() == descriptors && shared_mappings() == mappings; },
            where);
    } catch (const Failure &failure) {
        throw Failure(failure.what() + (", and now " + show(open_descriptors()) + " and " +
                                        show(shared_mappings())));
    }
}

} // namespace weft::test
