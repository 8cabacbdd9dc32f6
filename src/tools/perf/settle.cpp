// SPDX-License-Identifier: BSD-3-Clause
// Compares both sides' links from one round trip to the next.
#include "tools/perf/settle.hpp"

#include "support/printable.hpp"

#include <chrono>
#include <fmt/format.h>

namespace weft::perf {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned quiet_rounds = 4;
constexpr std::chrono::milliseconds quiet_time{5};
constexpr std::chrono::seconds patience{3};

/// Empty while any link is coming or going.
std::string describe_links(const Session &session) {
    std::string text;
    for (const weft_link_info_t &link : session.links()) {
        if (link.state == WEFT_LINK_CONNECTING || link.state == WEFT_LINK_RETIRING) {
            return {};
        }
        text += fmt::format("{} {} {} {} {}\n", link.transport, link.device, link.remote,
                            link.carries_stream, link.carries_data);
    }
    return text;
}

/// The same for both sides.
std::string survey(Session &session) {
    session.send(Tag::settle, bytes_of("?"));
    const std::string theirs = printable(text_of(session.receive(Tag::settle)));
    const std::string ours = describe_links(session);
    return theirs.empty() || ours.empty() ? std::string() : theirs + ours;
}

void lead(Session &session) {
    const Clock::time_point deadline = Clock::now() + patience;
    Clock::time_point changed = Clock::now();
    std::string known;
    for (unsigned rounds = 0; Clock::now() < deadline;) {
        if (std::string links = survey(session); links.empty() || links != known) {
            known = std::move(links);
            changed = Clock::now();
            rounds = 0;
        } else if (++rounds >= quiet_rounds && Clock::now() - changed >= quiet_time) {
            break;
        }
    }
    session.send(Tag::settle);
}

void follow(Session &session) {
    while (!session.receive(Tag::settle).empty()) {
        session.send(Tag::settle, bytes_of(describe_links(session)));
    }
}

} // namespace

void settle(Session &session, Side side) {
    (side == Side::client ? lead : follow)(session);
}

} // namespace weft::perf
