// SPDX-License-Identifier: BSD-3-Clause
// The rails of tests/network, made of the guest's RDMA devices, so that those tests run on them.
// Both ends are in one network stack and differ in the devices that they may use.
#include "network/network.hpp"

#include "rdma/guest.hpp"

#include <cstdlib>
#include <unistd.h>
#include <utility>

namespace weft::test {
namespace {

bool disturbed = false; ///< A fault or a limit is in place.

/// The devices of one end of the first `rails` rails.
std::string devices_at(unsigned end, unsigned rails) {
    if (on_iwarp()) {
        return "siw0";
    }
    return "rxe" + show(end) + (rails > 1 ? ",rxe" + show(end + 2) : "");
}

} // namespace

bool on_iwarp() {
    return test::device() == "siw0";
}

void impair(unsigned rail, const std::string &netem) {
    disturbed = true;
    // Soft-iWARP's two ends meet on the loopback device.
    in_guest_shell(on_iwarp() ? "exec tc qdisc replace dev lo root netem " + netem
                              : "exec rail " + show(rail) + " netem " + netem);
}

Namespace::Namespace(std::string allowed) : devices(std::move(allowed)) {
    in_guest_shell("");
}

Namespace::~Namespace() = default;

void Namespace::enter() const {}

void Namespace::reset_connections() const {
    skip("only TCP has resets");
}

Network::Network(unsigned rails, Family family)
    : near(devices_at(0, rails)), far(devices_at(1, rails)), rails_(on_iwarp() ? 1 : rails),
      family_(family) {
    CHECK(rails <= 2 && family == Family::ipv4);
}

Network::~Network() {
    guarded([this] { restore(); });
}

std::string Network::device(unsigned rail) {
    return "rail" + show(rail);
}

std::string Network::rail_of(std::string_view link_device) {
    if (link_device.starts_with("rxe")) {
        return device(static_cast<unsigned>(link_device[3] - '0') / 2);
    }
    return link_device.starts_with("siw") ? device(0) : std::string(link_device);
}

std::string Network::devices() const {
    return rails_ > 1 ? "rail0,rail1" : "rail0";
}

std::string Network::listener_address() const {
    return (on_iwarp() ? "203.0.113.1:" : "192.0.2.2:") + show(listener_port);
}

void Network::break_rail(unsigned rail, Fault fault) const {
    if (fault == Fault::blackhole || on_iwarp()) {
        impair(rail, "loss 100%");
    } else {
        disturbed = true;
        in_guest_shell("exec rail " + show(rail) + " down");
    }
}

void Network::break_all(Fault fault) const {
    for (unsigned rail = 0; rail < rails_; ++rail) {
        break_rail(rail, fault);
    }
}

void Network::restore() const {
    if (std::exchange(disturbed, false)) {
        in_guest_shell("exec rail reset");
    }
}

void Network::limit(const std::string &rate) const {
    for (unsigned rail = 0; rail < rails_; ++rail) {
        impair(rail, "limit 10000 rate " + rate);
    }
}

} // namespace weft::test
