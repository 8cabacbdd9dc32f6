// SPDX-License-Identifier: BSD-3-Clause
// What a link posts: frames, the core's work and its own packets, and what becomes of them.
#include "plugins/dc/link.hpp"

#include "plugins/dc/port.hpp"

#include <sched.h>

namespace weft::dc {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration least_back_off = 2ms;
constexpr Clock::duration most_back_off = 128ms;
constexpr Clock::duration close_interval = 500ms;
/// How long `drain` waits for work that does not advance.
constexpr Clock::duration drain_patience = 500ms;

Work work_for(const weft_work_t &given) {
    Work work{.kind = Work::Kind::read,
              .reported = true,
              .staged = 8,
              .remote = given.remote,
              .rkey = verbs::rkey_of(given.key),
              .operand = given.operand,
              .compare = given.compare};
    if (given.opcode == WEFT_WORK_SEND || given.opcode == WEFT_WORK_READ) {
        work.local = given.local;
        work.length = given.length;
        work.direct = given.registration != nullptr && given.length != 0;
        work.lkey = work.direct ? verbs::lkey_of(*given.registration) : 0;
        work.staged = work.direct ? 0 : given.length;
    }
    if (given.opcode == WEFT_WORK_SEND) {
        work.kind = Work::Kind::send;
        work.staged += sizeof(Header) + given.header_length;
    } else if (given.opcode == WEFT_WORK_ADD) {
        work.kind = Work::Kind::add;
    } else if (given.opcode == WEFT_WORK_COMPARE_SWAP) {
        work.kind = Work::Kind::compare_swap;
    }
    return work;
}

} // namespace

Initiator *Link::find_room(std::size_t staged) noexcept {
    Initiator *room = adapter_->pool.room_for(*this, staged);
    if (room == nullptr) [[unlikely]] {
        port_.hurry();
    }
    return room;
}

/// Null if the core must wait.
Initiator *Link::admit(std::size_t staged, bool is_frame) noexcept {
    if (is_frame && !has_credit()) [[unlikely]] {
        waits_for_credit_ = true;
        return nullptr;
    }
    if (initiator != nullptr && !initiator->has_room(staged)) [[unlikely]] {
        adapter_->pool.reap(); // The device may be further than the last poll saw.
    }
    Initiator *room = state_ == State::up && is_clear() ? find_room(staged) : nullptr;
    waits_for_room_ |= room == nullptr;
    return room;
}

/// Returns where the rest goes.
std::byte *Link::begin_packet(std::byte *at, Type type, Bytes header) noexcept {
    granted_ = state_ <= State::up ? received_ + window_ : granted_;
    Header lead{peer_id_, sent_, granted_, type, static_cast<std::uint8_t>(header.size())};
    if (type == Type::frame) {
        lead.last_credit = ++sent_ == limit_ ? 1 : 0;
    }
    std::memcpy(at, &lead, sizeof lead);
    copy_bytes(at + sizeof lead, header.data(), header.size());
    return at + sizeof lead + header.size();
}

weft_status_t Link::send(Bytes header, Pieces payload) noexcept {
    const std::uint32_t size = sizeof(Header) + header.size() + total_length(payload);
    const Initiator *room = admit(size, true);
    if (room == nullptr) [[unlikely]] {
        return WEFT_ERR_BUSY;
    }
    std::byte *next = begin_packet(room->stage(size), Type::frame, header);
    for (const iovec &piece : payload) {
        copy_bytes(next, piece.iov_base, piece.iov_len);
        next += piece.iov_len;
    }
    const bool taken = adapter_->pool.post(*this, {.kind = Work::Kind::send, .staged = size});
    return taken ? WEFT_OK : WEFT_ERR_BUSY;
}

weft_status_t Link::post(const weft_work_t &given) noexcept {
    const bool is_frame = given.opcode == WEFT_WORK_SEND;
    const bool copied = given.opcode == WEFT_WORK_READ && given.registration == nullptr;
    if ((opcodes >> given.opcode & 1) == 0 ||
        ((is_frame || copied) && given.length > max_payload)) {
        fail(WEFT_ERR_UNSUPPORTED, "it was given work that dc cannot do");
        return WEFT_ERR_BUSY;
    }
    const std::size_t most_results = results_.size() + unfinished_ + 1;
    if (with_reason(nullptr, [&] { results_.reserve(std::bit_ceil(most_results)); }) != WEFT_OK) {
        fail(WEFT_ERR_NO_MEMORY, "there is no memory to track its work");
        return WEFT_ERR_BUSY;
    }
    const Work work = work_for(given);
    const Initiator *room = admit(work.staged, is_frame);
    if (room == nullptr) {
        return WEFT_ERR_BUSY;
    }
    if (is_frame) {
        std::byte *next = begin_packet(room->stage(work.staged), Type::frame,
                                       bytes_at(given.header, given.header_length));
        copy_bytes(next, work.local, work.direct ? 0 : work.length);
    }
    ++unfinished_;
    return adapter_->pool.post(*this, work) ? WEFT_IN_PROGRESS : WEFT_ERR_BUSY;
}

bool Link::send_control(Type type) noexcept {
    const bool greets = type == Type::connect || type == Type::accept;
    const std::uint32_t size = sizeof(Header) + (greets ? sizeof(Hello) : 0);
    const Initiator *room = find_room(size);
    if (room == nullptr) {
        return false;
    }
    std::byte *next = begin_packet(room->stage(size), type);
    if (greets) {
        const Hello hello{.version = wire_version,
                          .atomics = adapter_->target.has_atomics(),
                          .max_payload = port_.settings().frame_size,
                          .link = id_,
                          .key = port_.key(),
                          .domain = device_->id,
                          .target = own_target_,
                          .back = back_};
        std::memcpy(next, &hello, sizeof hello);
    }
    if (owed_ == type) {
        owed_.reset();
    }
    return adapter_->pool.post(*this, {.kind = Work::Kind::send, .staged = size});
}

void Link::pump() noexcept {
    if (!destination.ah || is_resting()) {
        return;
    }
    Pool &pool = adapter_->pool;
    while (!held_.empty()) {
        const Work work = held_.front().work;
        const Initiator *room = find_room(work.staged);
        if (room == nullptr) {
            return;
        }
        copy_bytes(room->stage(work.staged), held_.front().bytes.data(), work.staged);
        held_.pop_front();
        ++reposts_;
        if (!pool.post(*this, work)) {
            return;
        }
    }
    if ((owed_ && !send_control(*owed_)) || (owes_credit() && !send_control(Type::credit))) {
        return;
    }
    if (owes_probe_ && state_ == State::up && (initiator == nullptr || initiator->idle())) {
        if (find_room(0) == nullptr) {
            return;
        }
        pool.post(*this, {Work::Kind::empty_write});
    }
    if (std::exchange(owes_probe_, false) || state_ > State::up) {
        pool.flush(*this);
    }
}

void Link::drop_output() noexcept {
    if (adapter_ != nullptr) {
        adapter_->pool.evict(*this);
    }
    List<Link, Resting>::remove(*this);
    held_.clear();
    owed_.reset();
    unfinished_ = 0;
}

void Link::rest(Clock::duration time) noexcept {
    rest_end_ = Clock::now() + time;
    port_.rest(*this);
}

void Link::drain() noexcept {
    Clock::time_point deadline = Clock::now() + drain_patience;
    while (unfinished_ != 0) {
        const std::uint64_t before = completions;
        adapter_->pool.reap();
        if (unfinished_ == 0) {
            break;
        }
        if (!held_.empty() || (completions == before && Clock::now() > deadline)) {
            sever();
        } else if (completions != before) {
            deadline = Clock::now() + drain_patience;
        } else {
            sched_yield();
        }
    }
}

void Link::on_finished(const Work &work, Bytes result) {
    std::uint64_t value = 0;
    if (work.kind != Work::Kind::send && work.local != nullptr) {
        copy_bytes(work.local, result.data(), result.size());
    } else if (work.kind != Work::Kind::send && result.size() == sizeof value) {
        std::memcpy(&value, result.data(), sizeof value);
    }
    --unfinished_;
    results_.push_back(value);
}

void Link::on_answered() {
    heard_ = true;
    owes_probe_ = false;
    back_off_ = {};
    if (!results_.empty() || waits_for_room_ || waits_for_credit_ || !is_clear() || owes_credit() ||
        retired_) {
        port_.make_due(*this);
    }
}

void Link::on_turn() {
    port_.make_due(*this);
}

void Link::on_refused(std::list<HeldWork> work) {
    if (retired_ && !lingers_ && Clock::now() > close_until_) {
        drop_output();
        port_.make_due(*this);
        return;
    }
    heard_ = true;
    held_.splice(held_.begin(), work);
    back_off_ = std::clamp(2 * back_off_, least_back_off, most_back_off);
    rest(back_off_);
    port_.make_due(*this);
}

void Link::on_error(ibv_wc_status status) {
    if (state_ > State::up) {
        drop_output();
        lingers_ = false;
        if (Clock::now() + close_interval < close_until_) {
            owed_ = Type::close;
            rest(close_interval);
        }
        port_.make_due(*this);
        return;
    }
    note_cause(ibv_wc_status_str(status));
    if (status == IBV_WC_RETRY_EXC_ERR) {
        fail(WEFT_ERR_TIMED_OUT,
             "the peer's device does not answer (check the peer and the cables)");
    } else if (status == IBV_WC_REM_ACCESS_ERR) {
        fail(WEFT_ERR_ACCESS, "the peer's device refused a key");
    } else {
        fail(WEFT_ERR_PEER_LOST, "a request failed (see `dmesg` on both sides)");
    }
}

} // namespace weft::dc
