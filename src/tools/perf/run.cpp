// SPDX-License-Identifier: BSD-3-Clause
// Takes both sides through the plan, the warm-up, the timed phase and the end.
#include "tools/perf/run.hpp"

#include "support/error.hpp"
#include "tools/perf/benchmark.hpp"
#include "tools/perf/pin.hpp"
#include "tools/perf/settle.hpp"
#include "tools/perf/team.hpp"

#include <algorithm>
#include <set>

namespace weft::perf {
namespace {

/// A bandwidth test is timed in batches, to hide the counter. They are whole windows, because
/// operations tend to complete a window at a time.
std::uint64_t lap_length(const Plan &plan, std::uint64_t iterations) {
    if (plan.test().shape != Shape::bandwidth) {
        return 1;
    }
    const auto wanted =
        std::min<std::uint64_t>({iterations / 100, plan.messages_in(64 * mib), 1024});
    return std::min(std::max<std::uint64_t>(wanted / plan.window, 1) * plan.window, iterations);
}

/// The client leaves last, so the server is ready for whatever the client does next.
void barrier(Session &session, Side side) {
    if (side == Side::client) {
        session.send(Tag::barrier);
        session.receive(Tag::barrier);
    } else {
        session.receive(Tag::barrier);
        session.send(Tag::barrier);
    }
}

/// One that has lost its links since then counts too.
std::vector<std::string> transports_used_since(const Traffic &before, const Session &session) {
    Traffic moved = session.traffic();
    for (const auto &[transport, bytes] : before) {
        moved[transport] -= bytes;
    }
    std::vector<std::string> used;
    for (const auto &[transport, bytes] : moved) {
        if (bytes != 0) {
            used.push_back(transport);
        }
    }
    return used;
}

/// What one of the client's workers saw of the timed phase. The quantiles are of an iteration.
struct Timing {
    Meter::Clock::time_point started;
    Meter::Clock::time_point stopped;
    Meter::Microseconds p50{};
    Meter::Microseconds p99{};
    std::uint64_t links = 0;
    std::vector<std::string> transports;
};

Timing measure(const Role &role, Benchmark &benchmark, Meter &meter) {
    const Session &session = role.session;
    const Traffic before = session.traffic();
    benchmark.drive(meter);

    Timing timing{meter.started(),
                  meter.stopped(),
                  meter.quantile(0.50),
                  meter.quantile(0.99),
                  static_cast<std::uint64_t>(
                      std::ranges::count(session.links(), 1, &weft_link_info_t::carries_data)),
                  transports_used_since(before, session)};
    if (timing.transports.empty() && role.plan.size == 0) { // An empty operation may send nothing.
        timing.transports = {session.stream_transport()};
    }
    return timing;
}

/// The time runs from the first start to the last stop, so threads that took turns gain nothing.
Result summarize(const Plan &plan, const std::vector<Timing> &timings) {
    const auto highest = [&](auto field) { return std::ranges::max(timings, {}, field).*field; };
    const Meter::Microseconds time =
        highest(&Timing::stopped) - std::ranges::min(timings, {}, &Timing::started).started;
    std::set<std::string> transports;
    for (const Timing &timing : timings) {
        transports.insert(timing.transports.begin(), timing.transports.end());
    }

    Result result;
    result.plan = plan;
    result.links = highest(&Timing::links);
    result.transports.assign(transports.begin(), transports.end());
    const double messages_per_iteration = plan.test().shape == Shape::ping_pong ? 2 : 1;
    result.latency_us =
        time.count() / static_cast<double>(plan.iterations) / messages_per_iteration;
    result.p50_us = highest(&Timing::p50).count() / messages_per_iteration;
    result.p99_us = highest(&Timing::p99).count() / messages_per_iteration;
    result.messages_per_s = static_cast<double>(plan.threads) * 1e6 / result.latency_us;
    result.mib_per_s = result.messages_per_s * static_cast<double>(plan.size) / mib;
    return result;
}

std::unique_ptr<Benchmark> prepare(const Role &role) {
    settle(role.session, role.side);
    if (role.plan.sleep) {
        role.session.sleep_when_idle();
    }
    return make_benchmark(role);
}

/// The client's part of the warm-up and of the timed phase, which a team's members start together.
Timing drive(const Role &role, Benchmark &benchmark, Team *team, bool show_progress) {
    const Plan &plan = role.plan;
    const auto meter_for = [&](std::string_view name, std::uint64_t iterations) {
        return Meter(role.session, {name, iterations, lap_length(plan, iterations), show_progress,
                                    team != nullptr ? &team->failed() : nullptr});
    };
    Meter warmup = meter_for("warm-up", plan.warmup);
    Meter timed = meter_for(plan.test().name, plan.iterations);
    if (plan.warmup != 0) {
        barrier(role.session, Side::client);
        benchmark.drive(warmup);
    }
    barrier(role.session, Side::client);
    if (team != nullptr) {
        team->line_up();
    }
    return measure(role, benchmark, timed);
}

void serve(const Role &role, Benchmark &benchmark) {
    for (const std::uint64_t iterations : {role.plan.warmup, role.plan.iterations}) {
        if (iterations != 0) {
            barrier(role.session, Side::server);
            benchmark.serve(iterations);
        }
    }
}

/// Runs `phases(benchmark)`, and ends the session while the benchmark still exists.
template <class Phases> void run_to_end(Session &session, Side side, Phases phases) {
    std::unique_ptr<Benchmark> benchmark;
    try {
        phases(benchmark);
        barrier(session, side);
        session.close();
    } catch (const std::exception &error) {
        if (const auto reason = session.abort(error.what())) {
            throw Error(WEFT_ERR_PEER_LOST, "the peer failed: " + *reason);
        }
        throw;
    }
}

/// Runs `part(role, benchmark, team, member)` on each of the plan's workers: a team's, or else the
/// first, whose benchmark goes to `kept`.
template <class Part>
void on_each_worker(const Role &first, std::unique_ptr<Benchmark> &kept, Cpus cpus, Part part) {
    const Plan &plan = first.plan;
    if (!plan.needs_team()) {
        kept = prepare(first);
        part(first, *kept, nullptr, 0);
        return;
    }
    if (!cpus.empty() && cpus.size() < plan.threads) {
        throw Error(WEFT_ERR_SETTING,
                    fmt::format("--cpus: {} threads need as many CPUs", plan.threads));
    }
    settle(first.session, first.side); // It gets no progress while the team runs.
    Team team(first);
    team.run([&](Session &session, std::size_t member) {
        run_to_end(session, first.side, [&](std::unique_ptr<Benchmark> &benchmark) {
            if (!cpus.empty()) {
                pin(0, (first.side == Side::client ? cpus : cpus.last(plan.threads))[member]);
            }
            const Role role{session, plan, first.side};
            benchmark = prepare(role);
            part(role, *benchmark, &team, member);
        });
    });
}

} // namespace

Result run_client(Session &session, const Plan &plan, Cpus cpus, bool show_progress) {
    Result result;
    run_to_end(session, Side::client, [&](std::unique_ptr<Benchmark> &kept) {
        session.send(Tag::plan, plan.pack().bytes());
        std::vector<Timing> timings(plan.threads);
        on_each_worker({session, plan, Side::client}, kept, cpus,
                       [&](const Role &role, Benchmark &benchmark, Team *team, std::size_t member) {
                           timings[member] =
                               drive(role, benchmark, team, show_progress && member == 0);
                       });
        result = summarize(plan, timings);
        session.send(Tag::result, result.pack().bytes());
    });
    return result;
}

Result run_server(Session &session, Cpus cpus) {
    Result result;
    run_to_end(session, Side::server, [&](std::unique_ptr<Benchmark> &kept) {
        const Plan plan = Plan::unpack(session.receive(Tag::plan));
        on_each_worker({session, plan, Side::server}, kept, cpus,
                       [](const Role &role, Benchmark &benchmark, Team *, std::size_t) {
                           serve(role, benchmark);
                       });
        result = Result::unpack(plan, session.receive(Tag::result));
    });
    return result;
}

} // namespace weft::perf
