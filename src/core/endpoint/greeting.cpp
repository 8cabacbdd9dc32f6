// SPDX-License-Identifier: BSD-3-Clause
// The payload of HELLO and WELCOME, and the choice of a wire version.
#include "core/endpoint/greeting.hpp"

#include "core/base/log.hpp"

#include <weft/plugin.h>

namespace weft {
namespace {

constexpr std::size_t longest_name = 128;

void write_field(Writer &out, wire::Field field, Bytes value) {
    out.write(field);
    out.append_counted(value);
}

void check_version(const wire::Greeting &header) {
    if (header.magic != wire::magic) {
        raise(WEFT_ERR_PROTOCOL, "what answered is not Weft");
    }
    if (header.oldest > wire::newest_version || header.newest < wire::oldest_version) {
        raise(WEFT_ERR_VERSION,
              "no wire version in common: one side speaks {} to {} and the other {} to {}; upgrade "
              "the older Weft",
              header.oldest, header.newest, wire::oldest_version, wire::newest_version);
    }
}

} // namespace

std::string foreign_text(Bytes bytes, std::size_t limit) {
    return printable(text_of(bytes).substr(0, limit));
}

Writer Greeting::encode() const {
    Writer out;
    write_field(out, wire::Field::identity, bytes_at(&identity, sizeof identity));
    write_field(out, wire::Field::name, bytes_of(name));
    write_field(out, wire::Field::credit, bytes_at(&credit, sizeof credit));
    write_field(out, wire::Field::eager, bytes_at(&eager, sizeof eager));
    write_field(out, wire::Field::link, bytes_at(&terms, sizeof terms));
    write_field(out, wire::Field::device,
                bytes_of(device).first(std::min(device.size(), longest_name)));
    write_field(out, wire::Field::private_data, bytes_of(private_data));
    if (join.connection != 0) {
        write_field(out, wire::Field::join, bytes_at(&join, sizeof join));
    }
    // An address that does not fit only keeps the peer from dialling further links itself.
    if (out.bytes().size() + 4 + address.size() <= WEFT_FRAME_MIN_PAYLOAD) {
        write_field(out, wire::Field::address, bytes_of(address));
    }
    return out;
}

Greeting Greeting::decode(Bytes header, Bytes payload) {
    check_version(wire::decode<wire::Greeting>(header));
    Greeting greeting;
    Reader reader(payload);
    while (!reader.rest().empty()) {
        const auto field = reader.read<wire::Field>();
        const Bytes value = reader.take_counted();
        if (!reader.ok()) {
            raise(WEFT_ERR_PROTOCOL, "its greeting is cut short");
        }
        switch (field) {
        case wire::Field::identity:
            greeting.identity = wire::decode<wire::Identity>(value);
            break;
        case wire::Field::name:
            greeting.name = foreign_text(value, longest_name);
            break;
        case wire::Field::credit:
            greeting.credit = wire::decode<wire::Credits>(value);
            break;
        case wire::Field::eager:
            greeting.eager = wire::decode<wire::EagerLimits>(value);
            break;
        case wire::Field::link:
            greeting.terms = wire::decode<wire::LinkTerms>(value);
            break;
        case wire::Field::device:
            greeting.device = foreign_text(value, longest_name);
            break;
        case wire::Field::address:
            greeting.address = text_of(value);
            break;
        case wire::Field::private_data:
            if (value.size() > WEFT_MAX_PRIVATE_DATA) {
                raise(WEFT_ERR_PROTOCOL, "its private data has {} bytes, and the limit is {}",
                      value.size(), WEFT_MAX_PRIVATE_DATA);
            }
            greeting.private_data = text_of(value);
            break;
        case wire::Field::join:
            greeting.join = wire::decode<wire::Join>(value);
            break;
        }
    }
    if (greeting.identity.worker == 0 || greeting.identity.connection == 0) {
        raise(WEFT_ERR_PROTOCOL, "its greeting does not say who it is");
    }
    return greeting;
}

} // namespace weft
