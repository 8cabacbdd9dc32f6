// SPDX-License-Identifier: BSD-3-Clause
// The work that an endpoint's links have handed to their devices, and whose it is.
#include "core/endpoint/device_work.hpp"

#include "core/endpoint/endpoint.hpp"

#include <algorithm>

namespace weft {
namespace {

bool is_write(weft_work_opcode_t opcode) {
    return opcode == WEFT_WORK_WRITE || opcode == WEFT_WORK_STORE;
}

bool is_flush(weft_work_opcode_t opcode) {
    return opcode == WEFT_WORK_FLUSH || opcode == WEFT_WORK_PERSIST;
}

} // namespace

bool DeviceWork::takes(const Link &link, weft_work_opcode_t opcode) const {
    // A refused key costs the link, and an endpoint to itself could not dial another.
    return link.offers(opcode) && link.state == Link::State::up && link.carries_data &&
           !link.peer_retired && !endpoint_.is_loopback();
}

bool DeviceWork::post(Link &link, const weft_work_t &work, Outbound *owner) {
    if (!link.work) {
        link.work = std::make_unique<WorkLog>();
    }
    WorkLog &log = *link.work;
    const auto length = static_cast<std::uint32_t>(work.local != nullptr ? work.length : 0);
    log.unfinished.push_back(
        {owner, work.opcode, length, log.writes + (is_write(work.opcode) ? 1 : 0)});
    if (!link.post(work)) {
        log.unfinished.pop_back();
        return false;
    }
    log.backlog += length;
    log.writes = log.unfinished.back().writes;
    log.flushing = is_flush(work.opcode) ? log.writes : log.flushing;
    if (owner != nullptr) {
        ++owner->work_out_;
    }
    return true;
}

bool DeviceWork::unflushed() const {
    return std::any_of(endpoint_.links().begin(), endpoint_.links().end(),
                       [](const auto &link) { return link->work && !link->work->visible(); });
}

bool DeviceWork::flush() {
    for (const auto &link : endpoint_.links()) {
        if (link->work && link->work->flushing != link->work->writes) {
            post(*link, {WEFT_WORK_FLUSH}, nullptr);
        }
    }
    return !unflushed();
}

bool DeviceWork::changes_in_flight(const Link &link) {
    const auto is_atomic = [](const WorkLog::Entry &entry) {
        return entry.opcode == WEFT_WORK_ADD || entry.opcode == WEFT_WORK_COMPARE_SWAP;
    };
    const WorkLog *log = link.work.get();
    return log != nullptr && (!log->visible() || std::any_of(log->unfinished.begin(),
                                                             log->unfinished.end(), is_atomic));
}

void DeviceWork::on_done(Link &link, std::uint64_t value) {
    WEFT_ASSERT(link.has_work());
    WorkLog &log = *link.work;
    const WorkLog::Entry entry = log.unfinished.front();
    log.unfinished.pop_front();
    log.backlog -= entry.length;
    log.flushed = is_flush(entry.opcode) ? entry.writes : log.flushed;
    endpoint_.queue().pump_later();
    if (entry.owner != nullptr && --entry.owner->work_out_ == 0) {
        entry.owner->on_work_ended(value);
    }
}

void DeviceWork::lose(Link &link) noexcept {
    if (!link.has_work()) {
        return;
    }
    link.drain();
    // Newest first, as each goes to the front of the queue.
    for (auto &entries = link.work->unfinished; !entries.empty();) {
        Outbound *owner = entries.back().owner;
        entries.pop_back();
        if (owner != nullptr) {
            owner->work_lost_ = true;
            if (--owner->work_out_ == 0 && !endpoint_.ended()) {
                owner->on_work_ended(0);
            }
        }
    }
}

void DeviceWork::recall(Outbound &owner) noexcept {
    for (const auto &link : endpoint_.links()) {
        if (owner.work_out_ == 0 || !link->work) {
            continue;
        }
        bool touches = false;
        for (WorkLog::Entry &entry : link->work->unfinished) {
            if (entry.owner == &owner) {
                entry.owner = nullptr;
                touches = touches || entry.length != 0;
                --owner.work_out_;
            }
        }
        if (touches) {
            link->drain();
        }
    }
}

} // namespace weft
