// SPDX-License-Identifier: BSD-3-Clause
// Sets windows up, and does the work on the buffer around each operation.
#include "tools/perf/window.hpp"

#include "tools/perf/pattern.hpp"
#include "tools/perf/touch.hpp"

namespace weft::perf {
namespace {

weft_op_t op_calling(weft_callback_t callback, void *user_data) {
    auto op = tools::sized<weft_op_t>();
    op.callback = callback;
    op.user_data = user_data;
    return op;
}

} // namespace

SharedWindow::SharedWindow(Session &session, const Plan &plan, Use use)
    : session_(session), limit_(static_cast<std::int64_t>(plan.window)),
      buffer_(use == Use::none ? 0 : plan.size),
      op_(op_calling(
          [](const weft_completion_t *completion) {
              auto &self = *static_cast<SharedWindow *>(completion->user_data);
              if (self.session_.succeeded(*completion)) [[likely]] {
                  --self.pending_;
              }
          },
          this)) {}

SlottedWindow::SlottedWindow(Session &session, const Plan &plan, Use use)
    : session_(session), plan_(plan), use_(use), slots_(use == Use::none ? 0 : plan.slots()),
      stride_(plan.stride()),
      pool_(use == Use::none || plan.rotate == 0 ? 0 : plan.places() * stride_) {
    for (Slot &slot : slots_) {
        slot.window = this;
        slot.op = op_calling(on_completion, &slot);
        slot.op.result = plan.validate ? &slot.result : nullptr; // It slows a short send.
        if (plan.rotate == 0) {
            slot.buffer.emplace(plan.size);
        }
    }
}

void SlottedWindow::set_flags(std::uint64_t flags) {
    for (Slot &slot : slots_) {
        slot.op.flags = flags;
    }
}

void SlottedWindow::drain() {
    for (const Slot &slot : slots_) {
        session_.until([&] { return !slot.busy; });
    }
}

SlottedWindow::Slot &SlottedWindow::prepare_next() {
    Slot &slot = slots_[next_slot_];
    next_slot_ = next_slot_ + 1 == slots_.size() ? 0 : next_slot_ + 1;
    session_.until([&] { return !slot.busy; });
    slot.busy = true;
    slot.message = next_message_++;
    slot.payload = next_payload(slot);
    if (plan_.validate && use_ == Use::source) {
        fill_pattern(slot.payload, slot.message);
    } else if (plan_.touch && use_ == Use::source) {
        write_payload(slot.payload, slot.message);
    }
    return slot;
}

std::span<std::byte> SlottedWindow::next_payload(Slot &slot) {
    if (plan_.rotate != 0) {
        const std::size_t offset = next_offset_;
        next_offset_ = offset + stride_ == pool_.bytes().size() ? 0 : offset + stride_;
        return pool_.bytes().subspan(offset, plan_.size);
    }
    if (plan_.remap) {
        slot.buffer->remap();
    }
    return slot.buffer->bytes();
}

void SlottedWindow::finish(Slot &slot, const weft_completion_t &completion) const {
    if (plan_.validate && use_ == Use::destination) {
        if (plan_.test().operation != Operation::get) { // Only a message has a length of its own.
            check_length(completion.length, plan_.size, slot.message);
        }
        check_pattern(slot.payload, slot.message);
    } else if (plan_.touch && use_ == Use::destination) {
        read_payload(slot.payload);
    }
    slot.busy = false;
}

void SlottedWindow::on_completion(const weft_completion_t *completion) {
    Slot &slot = *static_cast<Slot *>(completion->user_data);
    Session &session = slot.window->session_;
    try {
        if (session.succeeded(*completion)) {
            slot.window->finish(slot, *completion);
        }
    } catch (const std::exception &) {
        session.fail(std::current_exception());
    }
}

} // namespace weft::perf
