// SPDX-License-Identifier: BSD-3-Clause
// A story gives up at its first error, as an application would, and closes. Every error must have
// words, every operation must end, and one that succeeds must have moved the right bytes.
#include "injection/stories.hpp"

#include "harness/clock.hpp"
#include "harness/harness.hpp"
#include "injection/fault.hpp"

#include <algorithm>
#include <cstring>
#include <sched.h>
#include <utility>

namespace weft::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t long_length = 100'000;
const Buffer source = pattern(long_length, 1);
Buffer landing(long_length);
Buffer exposed(long_length);
std::array<char, 4096> trouble;

template <class T> using Handle = std::unique_ptr<T, void (*)(T *)>;

struct Side {
    weft_worker_t *worker = nullptr;
    weft_endpoint_t *endpoint = nullptr;
};

class Telling {
public:
    Telling() { trouble[0] = '\0'; }

    const char *finish() {
        close_both();
        weft_caller_reject(caller_, nullptr, 0);
        for (const Side &side : sides_) {
            weft_endpoint_destroy(side.endpoint);
            weft_worker_destroy(side.worker);
        }
        weft_listener_destroy(listener_);
        weft_context_destroy(context_);
        Fault::arm(false);
        expect(pending_ == 0, "an operation outlived its worker");
        return trouble[0] != '\0' ? trouble.data() : nullptr;
    }

    bool make_context() {
        const std::array<const char *, 2> settings{"LOG_LEVEL=debug"};
        auto params = sized<weft_context_params_t>();
        params.settings = settings.data();
        params.log_handler = [](void *, weft_log_level_t, const char *line) {
            if (!echoed_log_level().empty()) {
                (void)std::fprintf(stderr, "%s\n", line);
            }
        };
        return ok(weft_context_create(&params, &context_));
    }

    bool make_workers() {
        const weft_worker_params_t shared{sizeof shared, WEFT_WORKER_THREAD_SAFE};
        return ok(weft_worker_create(context_, nullptr, &a_.worker)) &&
               ok(weft_worker_create(context_, &shared, &b_.worker));
    }

    bool connect_by_address() { return dial(a_, b_) && dial(b_, a_); }

    bool connect_by_listener() {
        const weft_listener_params_t params{
            sizeof params,
            {on_rdma() && emulated() ? "192.0.2.1:0" : "127.0.0.1:0", nullptr, 0},
            [](void *self, weft_caller_t *caller) {
                // One that called again has left its first connection.
                weft_caller_reject(std::exchange(static_cast<Telling *>(self)->caller_, caller),
                                   nullptr, 0);
            },
            this};
        sockaddr_storage bound{};
        const weft_socket_address_t server{nullptr, reinterpret_cast<sockaddr *>(&bound),
                                           sizeof bound};
        return ok(weft_listener_create(b_.worker, &params, &listener_)) &&
               ok(weft_listener_address(listener_, &bound)) &&
               ok(weft_endpoint_connect(a_.worker, &server, nullptr, &watched_, &a_.endpoint)) &&
               await([this] { return caller_ != nullptr; }) &&
               ok(weft_caller_accept(std::exchange(caller_, nullptr), b_.worker, &watched_,
                                     &b_.endpoint));
    }

    bool transfer() {
        return tagged(8, 0) && tagged(20'000, WEFT_OP_EAGER) && tagged(long_length, 0) &&
               active(8) && active(long_length) && stream() && remote(false) && remote(true) &&
               sleep_and_report();
    }

private:
    static void expect(bool holds, const char *otherwise) {
        if (!holds && trouble[0] == '\0') {
            (void)std::snprintf(trouble.data(), trouble.size(), "%s", otherwise);
        }
    }

    void note_failure(const char *message) {
        failed_ = true;
        expect(message != nullptr && *message != '\0', "an error has no explanation");
        expect(Fault::has_struck(), message);
    }

    bool ok(weft_status_t status) {
        if (status < 0) {
            note_failure(weft_last_error());
        }
        return status >= 0;
    }

    bool posted(weft_status_t status) {
        pending_ += status == WEFT_IN_PROGRESS ? 1 : 0;
        return ok(status);
    }

    /// Once the fault has struck, time-outs need not be waited out.
    template <class Done> void run_until(Done done) {
        const auto quiet_time = emulated() ? 300ms : on_rdma() ? 20ms : 1ms;
        const auto deadline = TestClock::real_time() + longest_wait();
        for (auto busy_at = TestClock::real_time(); !done();) {
            const auto now = TestClock::real_time();
            if (now > deadline) {
                expect(false, "it hangs");
                failed_ = true;
                return;
            }
            if (weft_worker_progress(a_.worker) + weft_worker_progress(b_.worker) != 0) {
                busy_at = now;
            } else if (Fault::has_struck() && now - busy_at > quiet_time) {
                TestClock::skip(100ms);
            } else if (on_rdma()) {
                sched_yield();
            }
        }
    }

    template <class Done> bool await(Done done) {
        run_until([&] { return failed_ || done(); });
        return !failed_;
    }

    bool settled() {
        return await([this] { return pending_ == 0; });
    }

    /// Whether all has gone well so far; if so, `bytes` must begin like the source.
    bool arrived(void *bytes, std::size_t length) {
        if (!settled()) {
            return false;
        }
        expect(std::memcmp(bytes, source.data(), length) == 0, "the bytes are wrong");
        std::memset(bytes, 0, length);
        return true;
    }

    bool dial(Side &from, const Side &to) {
        const void *address = nullptr;
        std::size_t length = 0;
        return ok(weft_worker_address(to.worker, &address, &length)) &&
               ok(weft_endpoint_create(from.worker, address, length, &watched_, &from.endpoint));
    }

    /// Unexpected, and into a list.
    bool tagged(std::size_t length, std::uint64_t flags) {
        std::array<iovec, 2> halves{{{&landing[0], 3}, {&landing[3], length - 3}}};
        weft_op_t sending = with_flags(flags);
        sending.timeout_ns =
            86'400'000 * milliseconds; // Never reached, but it has to be allocated.
        const weft_op_t scattering = with_flags(WEFT_OP_IOV);
        return posted(weft_tag_send(a_.endpoint, source.data(), length, 1, &sending)) &&
               await([this] {
                   return weft_tag_probe(b_.worker, nullptr, 1, exact, nullptr, nullptr) == WEFT_OK;
               }) &&
               posted(weft_tag_receive(b_.worker, b_.endpoint, halves.data(), 2, 1, exact,
                                       &scattering)) &&
               arrived(landing.data(), length);
    }

    bool active(std::size_t length) {
        const auto handler = [](void *user_data, const weft_am_t *message) {
            auto &self = *static_cast<Telling *>(user_data);
            self.handled_ = true;
            if (const weft_am_t *kept = nullptr; self.ok(weft_am_keep(message, &kept))) {
                self.posted(weft_am_receive(kept, landing.data(), landing.size(), &self.op_));
                weft_am_release(kept);
            }
        };
        handled_ = false;
        return ok(weft_am_set_handler(a_.worker, 9, handler, this)) &&
               posted(weft_am_send(b_.endpoint, 9, "head", 4, source.data(), length, &op_)) &&
               await([this] { return handled_; }) && arrived(landing.data(), length);
    }

    bool stream() {
        const weft_op_t filling = with_flags(WEFT_OP_FILL);
        return posted(weft_stream_send(a_.endpoint, source.data(), long_length, &op_)) &&
               settled() &&
               posted(weft_stream_receive(b_.endpoint, landing.data(), long_length, &filling)) &&
               arrived(landing.data(), long_length);
    }

    bool remote(bool allocated) {
        const weft_region_params_t params{sizeof params, WEFT_ACCESS_ALL};
        weft_region_t *region = nullptr;
        if (!ok(allocated ? weft_region_allocate(context_, long_length, &params, &region)
                          : weft_region_register(context_, exposed.data(), long_length, &params,
                                                 &region))) {
            return false;
        }
        const Handle<weft_region_t> owned_region(region, weft_region_destroy);
        const void *packed = nullptr;
        std::size_t length = 0;
        weft_key_t *key = nullptr;
        if (!ok(weft_region_key(region, &packed, &length)) ||
            !ok(weft_key_unpack(context_, packed, length, &key))) {
            return false;
        }
        const Handle<weft_key_t> owned_key(key, weft_key_destroy);
        const weft_atomic_t add{.size = sizeof add, .fetched = landing.data()};
        const weft_op_t notifying = with_flags(WEFT_OP_IMMEDIATE);
        return posted(weft_rma_put(a_.endpoint, source.data(), long_length, key, 0, &notifying)) &&
               posted(weft_notification_receive(b_.worker, b_.endpoint, &op_)) &&
               posted(weft_endpoint_flush(a_.endpoint, &op_)) && settled() &&
               posted(weft_rma_get(a_.endpoint, landing.data(), long_length, key, 0, &op_)) &&
               arrived(landing.data(), long_length) &&
               posted(weft_rma_atomic(a_.endpoint, &add, key, 0, &op_)) &&
               arrived(landing.data(), sizeof add.operand) &&
               posted(weft_worker_flush(a_.worker, &op_)) &&
               arrived(weft_region_address(region), long_length);
    }

    bool sleep_and_report() {
        weft_queue_t *queue = nullptr;
        char *json = nullptr;
        const bool fine = ok(weft_queue_create(b_.worker, nullptr, &queue)) &&
                          ok(weft_worker_counters_json(a_.worker, &json));
        if (const weft_status_t status = fine ? weft_queue_wait(queue, 100'000) : WEFT_OK;
            status != WEFT_ERR_TIMED_OUT) {
            ok(status);
        }
        std::free(json);
        weft_queue_destroy(queue);
        return fine;
    }

    void close_both() {
        for (Side &side : sides_) {
            if (side.endpoint != nullptr && !posted(weft_endpoint_close(side.endpoint, &op_))) {
                weft_endpoint_destroy(std::exchange(side.endpoint, nullptr));
            }
        }
        run_until([this] { return pending_ == 0; });
    }

    [[nodiscard]] weft_op_t with_flags(std::uint64_t flags) const {
        weft_op_t op = op_;
        op.flags = flags;
        return op;
    }

    static void on_completion(const weft_completion_t *completion) {
        auto &self = *static_cast<Telling *>(completion->user_data);
        expect(self.pending_-- != 0, "an operation completed twice");
        if (completion->status != WEFT_OK) {
            self.note_failure(completion->message);
        }
    }

    static void on_error(void *self, weft_endpoint_t *, weft_status_t, const char *message) {
        static_cast<Telling *>(self)->note_failure(message);
    }

    const weft_op_t op_{sizeof op_, 0, on_completion, this};
    const weft_endpoint_params_t watched_{sizeof watched_, on_error, this};
    weft_context_t *context_ = nullptr;
    std::array<Side, 2> sides_;
    Side &a_ = sides_[0];
    Side &b_ = sides_[1];
    weft_listener_t *listener_ = nullptr;
    weft_caller_t *caller_ = nullptr;
    std::size_t pending_ = 0;
    bool handled_ = false;
    bool failed_ = false;
};

const char *talk(bool (Telling::*connect)()) {
    Telling telling;
    if (telling.make_context()) {
        Fault::arm(true);
        (void)(telling.make_workers() && (telling.*connect)() && telling.transfer());
    }
    return telling.finish();
}

} // namespace

const char *start_up() {
    Telling telling;
    Fault::arm(true);
    telling.make_context();
    return telling.finish();
}

const char *talk_by_address() {
    return talk(&Telling::connect_by_address);
}

const char *talk_by_listener() {
    return talk(&Telling::connect_by_listener);
}

} // namespace weft::test
