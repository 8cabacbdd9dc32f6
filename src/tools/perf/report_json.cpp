// SPDX-License-Identifier: BSD-3-Clause
// The result, or the failure, for programs. The only file here that includes nlohmann-json.
#include "tools/common/json.hpp"
#include "tools/common/tool.hpp"
#include "tools/perf/report.hpp"

namespace weft {

void tools::print_json_error(const std::string &message) {
    tools::print_object({{"error", message}});
}

void perf::print_json(const Result &result) {
    const Plan &plan = result.plan;
    tools::print_object({
        {"test", plan.test().name},
        {"size", plan.size},
        {"iterations", plan.iterations},
        {"warmup", plan.warmup},
        {"window", plan.window},
        {"protocol", protocol_names.at(static_cast<std::size_t>(plan.protocol))},
        {"threads", plan.threads},
        {"touch", plan.touch},
        {"rotate", plan.rotate},
        {"thread_safe", plan.thread_safe},
        {"sleep", plan.sleep},
        {"validate", plan.validate},
        {"remap", plan.remap},
        {"transports", result.transports},
        {"links", result.links},
        {"latency_us", result.latency_us},
        {"p50_us", result.p50_us},
        {"p99_us", result.p99_us},
        {"mib_per_s", result.mib_per_s},
        {"messages_per_s", result.messages_per_s},
    });
}

} // namespace weft
