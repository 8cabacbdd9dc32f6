// SPDX-License-Identifier: BSD-3-Clause
// A long transfer stalls in the network and is ended early. Its buffer is then the owner's again,
// whatever arrives once the stall is over.
#include "network/hosts.hpp"

#include <algorithm>

namespace weft::test {
namespace {

constexpr std::uint8_t old_byte = 0x11;
constexpr std::uint8_t new_byte = 0xee;
const std::uint64_t deadline = (emulated() ? 1000 : 200) * milliseconds;

enum class Transfer { send, receive, put, get };

bool has_new_bytes(View bytes) {
    return std::memchr(bytes.data(), new_byte, bytes.size()) != nullptr;
}

/// A transfer between `local`, at `a`, and `remote`, at `b`, with every packet lost from the time
/// that it is well under way.
struct Stalled {
    Stalled(const Network &rails, Transfer transfer, const Options &options)
        : network(rails), local((emulated() ? 16 : sample_or_full(24, 64)) * MiB, old_byte),
          c(network, transfer == Transfer::put ? Via::listener : Via::address,
            {"KEEPALIVE_TIMEOUT=never"}),
          remote(c.b, Origin::registered, local.size()),
          key(unpack_key(c.a, packed_key(remote.region))), op(start(transfer, options)) {
        progress_until(
            [&] { return bytes_received(c.ab) + bytes_received(c.ba) > MiB || op.done(); });
        network.break_all(Fault::blackhole);
    }

    Op start(Transfer transfer, const Options &options) {
        c.await_rails(network.devices());
        hold_back_devices(network);
        switch (transfer) {
        case Transfer::send:
            counterpart = receive(c.b, remote.bytes, 1);
            return send(c.ab, local, 1, options);
        case Transfer::receive:
            counterpart = send(c.ba, remote.bytes, 1);
            return receive(c.a, local, 1, options);
        case Transfer::put:
            return put(c.ab, local, key, 0, options);
        case Transfer::get:
            break;
        }
        return get(c.ab, local, key, 0, options);
    }

    /// Lifts the stall, and waits until all that was held up has arrived or the connection is gone.
    void drain() const {
        network.restore();
        const Buffer out(large); // Long enough to queue behind the stripes on every rail.
        Buffer at_a(large);
        Buffer at_b(large);
        for (const Op &marker : {send(c.ab, out, 2), receive(c.b, c.ba, at_b, 2, exact),
                                 send(c.ba, out, 2), receive(c.a, c.ab, at_a, 2, exact)}) {
            (void)marker.wait();
        }
        if (counterpart) {
            (void)counterpart->wait();
        }
        settle();
    }

    const Network &network;
    Buffer local;
    Connection c;
    Exposed remote;
    const Key key;
    std::optional<Op> counterpart; ///< What `b` posted for a message.
    const Op op;
};

/// A sample alternates between one rail, where frames go as they are, and two, where they are
/// striped and kept for sending again.
void for_each(std::initializer_list<Transfer> transfers, unsigned turn,
              const std::function<void(const Network &, Transfer)> &body) {
    for (const unsigned rails : {1, 2}) {
        const Network network(rails);
        for (const Transfer transfer : transfers) {
            const auto number = static_cast<unsigned>(transfer);
            if (full_run() || (number + turn + rails) % 2 == 0) {
                const Note note("transfer " + show(number) + " on " + network.devices());
                body(network, transfer);
            }
        }
    }
}

constexpr auto every_transfer = {Transfer::send, Transfer::receive, Transfer::put, Transfer::get};

/// Waits for the end, then reuses the buffer, which the peer must neither see nor change.
weft_status_t end_and_reuse(Stalled &stalled) {
    const Stopwatch watch;
    const weft_status_t status = stalled.op.wait();
    watch.check_not_overdue();
    std::ranges::fill(stalled.local, new_byte);
    stalled.drain();
    CHECK(all_are(stalled.local, new_byte));
    CHECK(!has_new_bytes(stalled.remote.bytes));
    return status;
}

TEST_RAILS(a_stalled_transfer_expires) {
    for_each(every_transfer, 0, [](const Network &network, Transfer transfer) {
        Stalled stalled(network, transfer, {.timeout_ns = deadline});
        CHECK_EQ(end_and_reuse(stalled), WEFT_ERR_TIMED_OUT);
        if (transfer == Transfer::send) {
            CHECK(stalled.counterpart->status() < 0);
        }
    });
}

// A cancel may need the peer's answer, and then the deadline ends the wait.
TEST_RAILS(a_stalled_transfer_is_canceled) {
    for_each(every_transfer, 1, [](const Network &network, Transfer transfer) {
        Stalled stalled(network, transfer, {.timeout_ns = deadline, .cancelable = true});
        stalled.op.cancel();
        const weft_status_t status = end_and_reuse(stalled);
        CHECK(status == WEFT_ERR_CANCELED || status == WEFT_ERR_TIMED_OUT);
    });
}

void revoke_key(const Network &network, Transfer transfer) {
    Stalled stalled(network, transfer, {});
    stalled.remote.region.destroy();
    std::ranges::fill(stalled.remote.bytes, new_byte);
    network.restore();
    CHECK_EQ(outcome(stalled.c.ab, stalled.op), WEFT_ERR_ACCESS);
    stalled.drain();
    CHECK(all_are(stalled.remote.bytes, new_byte));
    CHECK(!has_new_bytes(stalled.local));
    check_delivery(stalled.c.ab, stalled.c.b, large);
}

TEST_RAILS(the_key_of_a_stalled_put_is_revoked) {
    for_each({Transfer::put}, 0, revoke_key);
}

TEST_RAILS(the_key_of_a_stalled_get_is_revoked) {
    if (native_rma() && device().starts_with("siw")) {
        skip("Soft-iWARP goes on answering a read from memory that has been deregistered");
    }
    for_each({Transfer::get}, 0, revoke_key);
}

} // namespace
} // namespace weft::test
