// SPDX-License-Identifier: BSD-3-Clause
// The C API of workers.
#include "core/api/operation.hpp"
#include "core/protocol/flush.hpp"
#include "core/runtime/report.hpp"

#include <cstring>

using namespace weft;

weft_status_t weft_worker_create(weft_context_t *context, const weft_worker_params_t *params,
                                 weft_worker_t **worker) {
    return attempt([&] {
        const weft_context_t &owner = required(context, "context");
        weft_worker_t *&out = required(worker, "worker");
        const weft_worker_params_t checked = read_sized(params, "params");
        check_flags(checked.flags, WEFT_WORKER_THREAD_SAFE | WEFT_WORKER_PROGRESS_THREAD,
                    "params->flags");
        out = new Worker(owner.shared, checked);
    });
}

void weft_worker_destroy(weft_worker_t *worker) {
    if (worker != nullptr) {
        Worker &self = Worker::of(*worker);
        dispose(self, [&self] { self.destroy(); });
    }
}

uint64_t weft_worker_id(const weft_worker_t *worker) {
    return worker != nullptr ? static_cast<const Worker *>(worker)->id() : 0;
}

weft_status_t weft_worker_address(const weft_worker_t *worker, const void **address,
                                  size_t *length) {
    return attempt([&] {
        const Bytes packed = worker_of(worker).address();
        required(address, "address") = packed.data();
        required(length, "length") = packed.size();
    });
}

weft_status_t weft_worker_short_address(const weft_worker_t *worker, void *address) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        std::byte &out = required(static_cast<std::byte *>(address), "address");
        return inside(self, [&] {
            self.check_alive();
            const Writer packed = Address::unpack(self.address()).abridge(self.plugins());
            std::memcpy(&out, packed.bytes().data(), WEFT_SHORT_ADDRESS_LENGTH);
        });
    });
}

weft_status_t weft_address_id(const void *address, size_t length, uint64_t *id) {
    return attempt([&] {
        const auto &packed = required(static_cast<const std::byte *>(address), "address");
        required(id, "id") = Address::read({&packed, length}, {}).worker;
    });
}

unsigned weft_worker_progress(weft_worker_t *worker) {
    if (worker == nullptr) [[unlikely]] {
        return 0;
    }
    Worker &self = Worker::of(*worker);
    self.prepare_to_poll();
    const Worker::Entry entry(self);
    return self.progress();
}

weft_status_t weft_worker_fd(weft_worker_t *worker, int *fd) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        int &out = required(fd, "fd");
        return inside(self, [&] { out = self.descriptor(self.wait_point()); });
    });
}

weft_status_t weft_worker_arm(weft_worker_t *worker) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        return inside(self, [&] { return self.arm(self.wait_point()) ? WEFT_OK : WEFT_ERR_BUSY; });
    });
}

weft_status_t weft_worker_wait(weft_worker_t *worker, uint64_t timeout_ns) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        return inside(self, [&] {
            // What the progress thread did since the caller last looked counts as having happened.
            const std::uint64_t before = self.activity - (self.take_unseen() ? 1 : 0);
            const auto changed = [&self, before, polled = false]() mutable {
                return std::exchange(polled, true) && self.activity != before;
            };
            return self.wait(changed, timeout_ns, &self.wait_point().signal)
                       ? WEFT_OK
                       : remember(WEFT_ERR_TIMED_OUT, "nothing happened within the time-out");
        });
    });
}

void weft_worker_wake(weft_worker_t *worker) {
    if (worker != nullptr) {
        Worker::of(*worker).wait_point().signal.raise();
    }
}

weft_status_t weft_worker_flush(weft_worker_t *worker, const weft_op_t *op) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        const Worker::Entry entry(self);
        return operate(
            self, nullptr, Role::sending, op, common_flags,
            [&self](const weft_op_t &checked) { return post_worker_flush(self, checked); });
    });
}

weft_status_t weft_worker_counters(weft_worker_t *worker, weft_counters_t *counters) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        return inside(self, [&] {
            write_sized(required(counters, "counters"), counters_of(self), "counters");
        });
    });
}

weft_status_t weft_worker_counters_json(weft_worker_t *worker, char **json) {
    return attempt([&] {
        Worker &self = worker_of(worker);
        char *&out = required(json, "json");
        return inside(self, [&] {
            out = strdup(counters_json(self).c_str());
            if (out == nullptr) {
                throw std::bad_alloc();
            }
        });
    });
}
