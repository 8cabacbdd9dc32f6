// SPDX-License-Identifier: BSD-3-Clause
// The formats that a conversation over tcp does not show keep each release's offsets and numbers.
#include "compat/releases.hpp"
#include "core/endpoint/wire.hpp"
#include "core/memory/key.hpp"
#include "harness/runner.hpp"
#include "plugins/dc/wire.hpp"
#include "plugins/rc/wire.hpp"
#include "plugins/rdmacm/wire.hpp"
#include "plugins/shm/handshake.hpp"
#include "plugins/shm/ticket.hpp"
#include "plugins/ud/wire.hpp"

#include <numeric>

namespace weft::test {
namespace {

struct Member {
    const char *name;
    std::size_t offset;
    std::size_t size;
};

std::string describe_layout(const char *name, std::size_t size,
                            std::initializer_list<Member> members) {
    std::string lines = std::string(name) + " " + show(size) + "\n";
    for (const Member &member : members) {
        lines += std::string(name) + "::" + member.name + " " + show(member.offset) + " " +
                 show(member.size) + "\n";
    }
    return lines;
}

#define AT(member)                                                                                 \
    Member {                                                                                       \
#member, offsetof(T, member), sizeof(T::member)                                            \
    }
#define LAYOUT(type, ...)                                                                          \
    [] {                                                                                           \
        using T = type;                                                                            \
        return describe_layout(#type, sizeof(T), {__VA_ARGS__});                                   \
    }()
#define NUMBER(name) (#name " " + show(static_cast<std::uint64_t>(name)) + "\n")

std::string present_layouts() {
    const std::string parts[] = {
        LAYOUT(wire::Stripe, AT(chunk), AT(after)),
        LAYOUT(wire::Join, AT(connection), AT(token)),
        LAYOUT(wire::LinkTerms, AT(keepalive_ns), AT(generation), AT(serial), AT(failover),
               AT(setup_only), AT(max_rails)),
        LAYOUT(wire::Source, AT(address), AT(guard_address), AT(guard)),
        LAYOUT(wire::SourceKey, AT(domain), AT(payload), AT(guard)),
        LAYOUT(DeviceKey, AT(domain), AT(key), AT(access)),
        LAYOUT(SharedHeader, AT(secret), AT(length), AT(access)),
        NUMBER(wire::Type::refuse),
        NUMBER(wire::Type::retire),
        NUMBER(wire::Type::abort),
        NUMBER(wire::Type::stripe),
        NUMBER(wire::Type::stripe_ack),
        NUMBER(wire::Type::piece),
        NUMBER(wire::Type::forfeit),
        NUMBER(wire::Type::put_offer),
        NUMBER(wire::Type::sever),
        NUMBER(wire::Field::address),
        NUMBER(wire::Field::join),

        LAYOUT(shm::Greeting, AT(version), AT(geometry), AT(button), AT(membarrier), AT(canary)),
        LAYOUT(shm::Geometry, AT(slots), AT(side_size)),
        LAYOUT(shm::Slot, AT(label), AT(body)),
        LAYOUT(shm::Label, AT(stamp), AT(sizes)),
        LAYOUT(shm::Signals, AT(attention), AT(slots_released), AT(side_released), AT(waits),
               AT(baton)),
        LAYOUT(shm::Ticket, AT(boot), AT(pid), AT(fd), AT(device), AT(inode)),

        LAYOUT(rc::AddressLead, AT(version), AT(port_id)),
        LAYOUT(rc::Service, AT(ipv4), AT(ipv6), AT(infiniband)),
        LAYOUT(rc::Offer, AT(version), AT(abilities), AT(reads), AT(window), AT(max_payload),
               AT(scratch_key), AT(scratch), AT(domain), AT(port_id), AT(flow_label),
               AT(source_lid), AT(destination_lid), AT(destination_port), AT(gid_type), AT(mtu),
               AT(lane)),
        LAYOUT(rc::Prefix, AT(kind), AT(amount), AT(limit)),
        NUMBER(rc::Packet::last_frame),
        NUMBER(rc::Packet::recall),
        NUMBER(rc::Packet::refund),
        NUMBER(rc::Packet::credit),
        NUMBER(rc::Packet::farewell),

        LAYOUT(dc::AddressLead, AT(version), AT(targets), AT(key)),
        LAYOUT(dc::TargetAddress, AT(number), AT(gid), AT(type), AT(mtu), AT(port)),
        LAYOUT(dc::Header, AT(link), AT(sequence), AT(limit), AT(type), AT(header_length),
               AT(last_credit)),
        LAYOUT(dc::Hello, AT(version), AT(atomics), AT(max_payload), AT(link), AT(key), AT(domain),
               AT(target), AT(back)),
        NUMBER(dc::Type::credit),
        NUMBER(dc::Type::connect),
        NUMBER(dc::Type::accept),
        NUMBER(dc::Type::close),

        LAYOUT(ud::wire::Header, AT(version), AT(type), AT(flags), AT(header_length), AT(length),
               AT(window), AT(link), AT(sequence), AT(ack)),
        NUMBER(ud::wire::Type::connect),
        NUMBER(ud::wire::Type::accept),
        NUMBER(ud::wire::Type::data),
        NUMBER(ud::wire::Type::ack),
        NUMBER(ud::wire::Type::probe),
        NUMBER(ud::wire::Type::close),
        NUMBER(ud::wire::Type::reset),
        NUMBER(ud::wire::queue_key),

        LAYOUT(rdmacm::wire::Prefix, AT(header_length), AT(credit)),
        NUMBER(rdmacm::wire::Hail().magic),
        NUMBER(rdmacm::wire::window),
        LAYOUT(verbs::ReturnAddress, AT(source), AT(destination), AT(flow_label), AT(source_lid),
               AT(destination_lid), AT(destination_port), AT(type), AT(mtu), AT(lane)),
    };
    return std::accumulate(std::begin(parts), std::end(parts), std::string());
}

TEST_ONCE(the_layouts_of_each_release_still_hold) {
    const std::string present = present_layouts();
    offer_for_release("layouts.txt", "A struct's size, a member's offset and size, or a number.",
                      present);
    for_each_release("layouts.txt", [&](const std::string &path) {
        for (const std::string &line : lines_of(path)) {
            check(("\n" + present).find("\n" + line + "\n") != std::string::npos, line.c_str());
        }
    });
}

} // namespace
} // namespace weft::test
