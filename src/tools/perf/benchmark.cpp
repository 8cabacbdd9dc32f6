// SPDX-License-Identifier: BSD-3-Clause
// The timed loops, and the choice of a loop and a channel for each test.
#include "tools/perf/benchmark.hpp"

#include "support/error.hpp"
#include "tools/perf/message_channels.hpp"
#include "tools/perf/rma_channels.hpp"

#include <algorithm>

namespace weft::perf {
namespace {

/// Flattening leaves the library's functions as the only calls in a loop.
template <Channel C, Shape shape> class Loops final : public Benchmark {
public:
    explicit Loops(const Role &role) : session_(role.session), channel_(role) {}

    [[gnu::flatten]] void drive(Meter &meter) override {
        meter.start();
        if constexpr (shape == Shape::bandwidth) {
            drive_bandwidth(meter);
        } else {
            drive_latency(meter);
        }
        meter.stop();
        channel_.finish_initiated();
    }

    [[gnu::flatten]] void serve([[maybe_unused]] std::uint64_t iterations) override {
        if constexpr (Responsive<C>) {
            respond(iterations);
        }
        if constexpr (shape == Shape::ping_pong) {
            channel_.finish_initiated();
        } else if constexpr (shape == Shape::bandwidth) {
            channel_.finish_responses();
            session_.send(Tag::received);
        }
    }

private:
    void respond(std::uint64_t iterations) {
        for (std::uint64_t i = 0; i < iterations; ++i) {
            channel_.respond();
            if constexpr (shape == Shape::ping_pong) {
                channel_.finish_responses();
                channel_.initiate();
            }
        }
    }

    /// The counter is read, and the receive posted, while the message is on its way.
    void drive_latency(Meter &meter) {
        const std::uint64_t iterations = meter.phase().iterations;
        for (std::uint64_t i = 0; i < iterations; ++i) {
            channel_.initiate();
            if (i != 0) [[likely]] {
                meter.lap();
            }
            if constexpr (shape == Shape::ping_pong) {
                channel_.respond();
                channel_.finish_responses();
            } else {
                channel_.finish_initiated();
            }
        }
        meter.lap();
    }

    void drive_bandwidth(Meter &meter) {
        const std::uint64_t batch = meter.phase().lap_length;
        for (std::uint64_t left = meter.phase().iterations; left != 0;) {
            const std::uint64_t count = std::min(left, batch);
            for (std::uint64_t i = 0; i < count; ++i) {
                channel_.initiate();
            }
            if (count == batch) {
                meter.lap();
            }
            left -= count;
        }
        channel_.finish_initiated();
        session_.receive(Tag::received);
    }

    Session &session_;
    C channel_;
};

/// Builds the loops of whichever of the listed shapes the test has.
template <Channel C, Shape shape, Shape... others>
std::unique_ptr<Benchmark> make_loops(const Role &role) {
    if constexpr (sizeof...(others) != 0) {
        if (role.plan.test().shape != shape) {
            return make_loops<C, others...>(role);
        }
    }
    return std::make_unique<Loops<C, shape>>(role);
}

template <class Window> std::unique_ptr<Benchmark> make_put(const Role &role) {
    using enum Shape;
    const Plan &plan = role.plan;
    // An empty put has no byte to watch. A last byte says nothing about the others, and wakes no
    // one.
    const bool can_watch = plan.size != 0 && plan.rotate == 0 && !plan.sleep;
    if (plan.validate || plan.touch || (role.ping_pong() && !can_watch)) {
        return make_loops<NotifiedPutChannel<Window>, ping_pong, bandwidth>(role);
    }
    return role.ping_pong() ? make_loops<PolledPutChannel<Window>, ping_pong>(role)
                            : make_loops<PutChannel<Window>, bandwidth>(role);
}

template <class Window, Channel Am> std::unique_ptr<Benchmark> make_with(const Role &role) {
    using enum Shape;
    switch (role.plan.test().operation) {
    case Operation::tag:
        return make_loops<TagChannel<Window>, ping_pong, bandwidth>(role);
    case Operation::am:
        return make_loops<Am, ping_pong, bandwidth>(role);
    case Operation::stream:
        return make_loops<StreamChannel<Window>, ping_pong, bandwidth>(role);
    case Operation::put:
        return make_put<Window>(role);
    case Operation::get:
        return role.plan.validate ? make_loops<ValidatedGetChannel, round_trip, bandwidth>(role)
                                  : make_loops<GetChannel<Window>, round_trip, bandwidth>(role);
    case Operation::fetch_add:
    case Operation::compare_swap:
        return make_loops<AtomicChannel<Window>, round_trip>(role);
    }
    throw Error(WEFT_ERR_INVALID, "unknown operation");
}

} // namespace

std::unique_ptr<Benchmark> make_benchmark(const Role &role) {
    return role.plan.separate_buffers() ? make_with<SlottedWindow, KeepingAmChannel>(role)
                                        : make_with<SharedWindow, CountingAmChannel>(role);
}

} // namespace weft::perf
