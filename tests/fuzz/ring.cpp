// SPDX-License-Identifier: BSD-3-Clause
// shm against a peer that greets it with anything, and leaves anything in their shared memory.
#include "fuzz/fuzz.hpp"
#include "plugins/shm/baton.hpp"
#include "plugins/shm_peer.hpp"

namespace weft::test {
namespace {

void publish(shm::Slot &slot, std::uint64_t stamp, Script &script) {
    slot.side_position() = script.number();
    const std::uint8_t header_length = script.byte();
    slot.label = shm::Label::pack(stamp, header_length, script.number());
}

void misuse(const ShmPeer &peer, FakeHost &host, LinkEnd &end, Script &script) {
    std::uint64_t slots = 0;
    std::uint32_t passes = 0;
    const shm::Doorbell own_bell(peer.doorbell);
    while (!script.ended() && !end.down) {
        shm::Signals &signals = *(script.flag() ? peer.out : peer.in).signals;
        switch (script.below(10)) {
        case 0:
            publish(peer.out.slot(slots), slots + 1, script);
            ++slots;
            break;
        case 1:
            publish(signals.baton, shm::Baton::stamp(passes++, slots), script);
            break;
        case 2: {
            const std::size_t word = script.number() % (small.file_size() / 8);
            const std::uint64_t value = script.number();
            std::memcpy(peer.memory.data() + 8 * word, &value, sizeof value);
            break;
        }
        case 3:
            signals.slots_released = script.number();
            signals.side_released = script.number();
            break;
        case 4:
            (script.flag() ? signals.attention : signals.waits) = script.byte();
            break;
        case 5: {
            const std::size_t length = script.number() % (end.link->max_payload + 1);
            const Frame frame = make_frame(0, length, 8 + 8 * script.below(8));
            for (std::size_t count = script.below(20); count > 0 && !end.busy; --count) {
                end.try_send(frame, 1 + count % 2);
            }
            break;
        }
        case 6:
            host.plugin.arm(host.port());
            (void)::send(peer.socket.get(), "", 1, MSG_NOSIGNAL);
            break;
        case 7:
            (void)own_bell.ring(script.byte());
            break;
        default:
            host.poll(script.flag() ? WEFT_POLL_THOROUGH : 0);
        }
    }
}

TEST_ON("shm", fuzz_ring) {
    fuzz("ring", [](Script &script) {
        FakeHost host;
        ShmPeer peer(host);
        const Buffer greeting =
            script.damaged(as_buffer(bytes_at(&peer.greeting, sizeof peer.greeting)));
        copy_bytes(&peer.greeting, greeting.data(),
                   std::min(greeting.size(), sizeof peer.greeting));
        peer.greet();
        if (const std::string refusal = peer.answer(); !refusal.empty()) {
            check_is_text(refusal);
            return;
        }
        LinkEnd &end = host.accept();
        misuse(peer, host, end, script);
        peer.socket.reset();
        poll_until([&] { return end.down.has_value(); });
        check_is_text(end.reason);
    });
}

} // namespace
} // namespace weft::test
