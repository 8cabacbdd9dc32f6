// SPDX-License-Identifier: BSD-3-Clause
// Parses the command line and fills in defaults. The only file here that includes CLI11.
#include "tools/perf/options.hpp"

#include "tools/common/command_line.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace weft::perf {
namespace {

using tools::parse_number;

/// What was typed, where the plan cannot take it as it is.
struct Arguments {
    std::string test = "tag_lat";
    std::string memory = "allocated";
    std::string protocol = "auto";
    std::string size = "8";
    std::string iterations;
    std::string warmup;
    std::string window;
    std::string rotate = "0";
    std::string threads = "1";
};

std::uint64_t number_or(const std::string &option, const std::string &text,
                        std::uint64_t fallback) {
    return text.empty() ? fallback : parse_number(option, text);
}

void complete_plan(Plan &plan, const Arguments &arguments) {
    plan.test_index = static_cast<std::uint8_t>(
        std::ranges::find(tests, arguments.test, &Test::name) - tests.begin());
    plan.memory = arguments.memory == "allocated" ? Memory::allocated : Memory::registered;
    plan.protocol = static_cast<Protocol>(std::ranges::find(protocol_names, arguments.protocol) -
                                          protocol_names.begin());
    plan.size = parse_number("--size", arguments.size);
    if (plan.test().is_atomic() && plan.size != 4) {
        plan.size = 8;
    }
    plan.rotate = parse_number("--rotate", arguments.rotate);
    plan.threads = parse_number("--threads", arguments.threads);
    const bool bandwidth = plan.test().shape == Shape::bandwidth;
    plan.iterations = number_or("--iterations", arguments.iterations,
                                std::clamp<std::uint64_t>(plan.messages_in(2048 * mib), 4,
                                                          bandwidth ? 1'000'000 : 100'000));
    plan.warmup = number_or("--warmup", arguments.warmup,
                            std::min<std::uint64_t>((plan.iterations + 9) / 10, 10'000));
    plan.window = number_or("--window", arguments.window,
                            plan.separate_buffers()
                                ? std::clamp<std::uint64_t>(plan.messages_in(256 * mib), 1, 64)
                                : 64);
    plan.check_window();
    if (!bandwidth) {
        plan.window = 1;
    }
    plan.check();
}

Mode chosen_mode(const CLI::App &app) {
    if (app.count("--local") + app.count("--listen") + app.count("--connect") != 1) {
        throw Error(WEFT_ERR_SETTING, "give one of --local, --listen and --connect (see --help)");
    }
    if (app.count("--local") != 0) {
        return Mode::local;
    }
    return app.count("--listen") != 0 ? Mode::listen : Mode::connect;
}

/// A listener learns of the threads from its client.
void check_cpus(const Options &options) {
    const std::size_t given = options.cpus.size();
    const std::size_t threads = options.plan.threads;
    if (given == 0 || given == 2 * threads || options.mode == Mode::listen ||
        (given == threads && options.mode == Mode::connect)) {
        return;
    }
    throw Error(WEFT_ERR_SETTING,
                fmt::format("--cpus: give {} for the client and then {} for the server, as in {}",
                            threads, threads, threads == 1 ? "0,1" : "0,1,2,3 for two threads"));
}

void declare_options(CLI::App &app, Options &options, Arguments &arguments) {
    std::vector<std::string> names;
    for (const Test &test : tests) {
        names.emplace_back(test.name);
    }
    const auto number = [&](const char *name, std::string &text, const char *help) {
        app.add_option(name, text, help)->type_name("N");
    };
    app.add_flag("--local")->description("Run against a peer that this process forks");
    app.add_option("--listen", options.address, "Run the test that one client asks for")
        ->type_name("ADDR:PORT");
    app.add_option("--connect", options.address, "Run against a listener")->type_name("ADDR:PORT");
    app.add_option("--test", arguments.test, "What to measure (default: tag_lat)")
        ->check(CLI::IsMember(names));
    number("--size", arguments.size, "Bytes in a message; K, M and G are accepted (default: 8)");
    number("--iterations", arguments.iterations, "Timed iterations (default: by test and size)");
    number("--warmup", arguments.warmup, "Iterations before those (default: a tenth, up to 10000)");
    number("--window", arguments.window, "Operations in progress in a _bw test (default: 64)");
    number("--threads", arguments.threads, "Workers in each process, a thread each (default: 1)");
    app.add_option("--cpus", options.cpus, "Pin the client's threads, then the server's, to CPUs")
        ->type_name("A,B")
        ->delimiter(',');
    app.add_option("--protocol", arguments.protocol, "For tag_ and am_ tests (default: auto)")
        ->check(
            CLI::IsMember(std::vector<std::string>(protocol_names.begin(), protocol_names.end())));
    app.add_option("--memory", arguments.memory, "The target of RMA (default: allocated)")
        ->check(CLI::IsMember({"allocated", "registered"}));
    app.add_flag("--touch", options.plan.touch, "Write before each send, read after each receive");
    number("--rotate", arguments.rotate, "Take buffers in turn from this many bytes (default: 0)");
    app.add_flag("--thread-safe", options.plan.thread_safe, "Use thread-safe workers");
    app.add_flag("--sleep", options.plan.sleep, "Wait in weft_worker_wait instead of polling");
    app.add_flag("--validate", options.plan.validate, "Check every byte of every message");
    app.add_flag("--remap", options.plan.remap, "Free and reallocate buffers between messages");
    app.add_flag("--json", options.json, "Print one JSON object, and no progress")
        ->disable_flag_override();
}

} // namespace

std::optional<Options> parse_options(int argc, const char *const *argv) {
    CLI::App app("Measures the latency and bandwidth of Weft's operations.", "weft-perf");
    Options options;
    Arguments arguments;
    declare_options(app, options, arguments);
    if (!tools::parse_command_line(app, argc, argv)) {
        return std::nullopt;
    }
    options.mode = chosen_mode(app);
    complete_plan(options.plan, arguments);
    check_cpus(options);
    return options;
}

} // namespace weft::perf
