// SPDX-License-Identifier: BSD-3-Clause
// main(): hands every test to cmocka once for each transport, in a clean environment and under a
// watchdog.
#include "harness/runner.hpp"

#include "harness/check.hpp"
#include "harness/node.hpp"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <span>
#include <string>
#include <unistd.h>
#include <utility>
#include <vector>

extern "C" {
#include <cmocka.h>
}
#undef fail
#undef skip

namespace weft::test {
namespace {

struct Case {
    std::string name;
    std::string transport;
    std::string device; ///< Empty unless the transport is on RDMA.
    void (*body)();
    bool warms_up = false;
};

enum class Outcome { passed, failed, skipped };

std::vector<Case> &all_cases() {
    static std::vector<Case> cases;
    return cases;
}

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::vector<std::string> split(std::string_view list, char separator = ',') {
    std::vector<std::string> words;
    while (!list.empty()) {
        words.emplace_back(list.substr(0, list.find(separator)));
        list.remove_prefix(std::min(list.size(), words.back().size() + 1));
    }
    return words;
}

bool is_rdma(std::string_view transport) {
    return transport == "rc" || transport == "ud" || transport == "dc";
}

/// Searches upwards from this program, so that it also runs by hand. Empty in a static build.
std::string find_frames_plugin() {
    std::array<char, 4096> self{};
    std::string path =
        readlink("/proc/self/exe", self.data(), self.size() - 1) > 0 ? self.data() : "";
    while (!path.empty()) {
        path.erase(path.rfind('/'));
        std::string folder = path + "/tests/harness/.libs";
        if (access((folder + "/libweft-frames.so").c_str(), R_OK) == 0) {
            return folder;
        }
    }
    return {};
}

/// What the environment asked for before the first test cleaned it.
struct Run {
    bool full = variable("WEFT_TEST_FULL") == "1";
    bool emulated = variable("WEFT_TEST_EMULATED") == "1";
    std::string patience = variable("WEFT_TEST_PATIENCE");
    std::string devices = variable("WEFT_TEST_DEVICES");
    std::vector<std::string> settings = split(variable("WEFT_TEST_SETTINGS"), ' ');
    std::string log_level = variable("WEFT_TEST_LOG");
    std::vector<std::string> transports = split(variable("WEFT_TEST_TRANSPORTS"));
    std::string plugin_path = find_frames_plugin();
};

const Run &run() {
    static const Run instance;
    return instance;
}

const Case *current = nullptr;
std::size_t skipped = 0;
std::mutex kept_mutex;
std::vector<std::shared_ptr<void>> kept;

// cmocka catches these and jumps out of the test, which hides a sanitizer's report and would let a
// crashed child run the remaining tests. So each test puts the original actions back.
constexpr std::array crash_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
std::array<struct sigaction, crash_signals.size()> crash_actions;

void reset_environment() {
    std::vector<std::string> names;
    for (char **entry = environ; *entry != nullptr; ++entry) {
        if (const std::string_view text = *entry;
            text.starts_with("WEFT_") && !text.starts_with("WEFT_TEST_")) {
            names.emplace_back(text.substr(0, text.find('=')));
        }
    }
    for (const std::string &name : names) {
        unsetenv(name.c_str());
    }
    setenv("WEFT_TRANSPORTS", transport().empty() ? "shm,tcp" : current->transport.c_str(), 1);
    setenv("WEFT_DEVICES", ((on_rdma() ? device() + "," : "") + "lo,memory").c_str(), 1);
    setenv("WEFT_CONFIG", "/dev/null", 1);
    if (!run().plugin_path.empty()) {
        setenv("WEFT_PLUGIN_PATH", run().plugin_path.c_str(), 1);
    }
    if (on_rdma()) {
        // No kernel hangs up for a process that was killed: only silence tells of it.
        setenv("WEFT_KEEPALIVE_TIMEOUT", "3s", 1);
    }
    for (const std::string &setting : run().settings) {
        const std::size_t equals = setting.find('=');
        setenv(("WEFT_" + setting.substr(0, equals)).c_str(), setting.c_str() + equals + 1, 1);
    }
}

void report_hang(int /*signal*/) {
    for (const std::string_view part : {std::string_view("[   HUNG   ] "),
                                        std::string_view(current->name), std::string_view("\n")}) {
        if (write(STDERR_FILENO, part.data(), part.size()) < 0) {
            break;
        }
    }
    _exit(EXIT_FAILURE);
}

template <class Step> Outcome attempt(Step step) {
    try {
        step();
        return Outcome::passed;
    } catch (const Skip &reason) {
        print_message("skipped: %s\n", reason.what());
        return Outcome::skipped;
    } catch (const std::exception &failure) {
        (void)std::fprintf(stderr, "%s\n", failure.what());
        return Outcome::failed;
    }
}

Outcome run_current() {
    for (std::size_t i = 0; i < crash_signals.size(); ++i) {
        sigaction(crash_signals[i], &crash_actions[i], nullptr);
    }
    reset_environment();
    alarm(full_run() ? 1800 : emulated() ? 300 : 120);
    const Outcome outcome = attempt([] {
        if (transport() == "frames" && run().plugin_path.empty()) {
            skip("this build has no loadable plugins");
        }
        if (on_rdma() && device().empty()) {
            skip("WEFT_TEST_DEVICES names no RDMA device");
        }
        // rdma-core keeps what it opens on its first use, which would look like a test's leak.
        if (static bool warm = false; current->warms_up && !std::exchange(warm, true)) {
            const Pair first_use;
        }
        current->body();
    });
    kept.clear();
    alarm(0);
    return attempt(throw_deferred_failure) == Outcome::failed ? Outcome::failed : outcome;
}

/// Holds nothing with a destructor, because cmocka leaves it by longjmp.
void enter_case(void **state) {
    current = static_cast<const Case *>(*state);
    const Outcome outcome = run_current();
    if (outcome == Outcome::failed) {
        _fail(__FILE__, __LINE__);
    } else if (outcome == Outcome::skipped) {
        ++skipped;
        _skip(__FILE__, __LINE__);
    }
}

bool wanted(const Case &test, std::span<char *> filters) {
    const auto &transports = run().transports;
    if (!transports.empty() &&
        (test.transport.empty() ? std::ranges::all_of(transports, is_rdma)
                                : std::ranges::count(transports, test.transport) == 0)) {
        return false;
    }
    const auto excludes = [](const char *filter) { return *filter == '-'; };
    bool named = std::ranges::all_of(filters, excludes);
    for (const char *filter : filters) {
        if (test.name.find(filter + (excludes(filter) ? 1 : 0)) != std::string::npos) {
            if (excludes(filter)) {
                return false;
            }
            named = true;
        }
    }
    return named;
}

int run_program(const char *program, std::span<char *> filters) {
    std::vector<CMUnitTest> tests;
    for (Case &test : all_cases()) {
        if (wanted(test, filters)) {
            tests.push_back({test.name.c_str(), enter_case, nullptr, nullptr, &test});
        }
    }
    for (std::size_t i = 0; i < crash_signals.size(); ++i) {
        sigaction(crash_signals[i], nullptr, &crash_actions[i]);
    }
    (void)std::signal(SIGALRM, report_hang);
    if (_cmocka_run_group_tests(program, tests.data(), tests.size(), nullptr, nullptr) != 0) {
        return EXIT_FAILURE;
    }
    return skipped == tests.size() ? exit_skipped : EXIT_SUCCESS;
}

/// `where` is empty, a transport or `transport@device`.
void add_case(const char *name, const std::string &where, void (*body)()) {
    Case test{name, where.substr(0, where.find('@')), "", body};
    if (is_rdma(test.transport)) {
        test.device = where == test.transport ? run().devices : where.substr(where.find('@') + 1);
    }
    if (!where.empty()) {
        test.name = test.transport + (test.device.empty() ? "" : "@") + test.device + "/" + name;
    }
    all_cases().push_back(test);
}

} // namespace

Registration::Registration(const char *name, const char *transports, void (*body)()) noexcept {
    if (*transports == '\0') {
        add_case(name, "", body);
    }
    for (const std::string &each : split(transports)) {
        if (each != "rdma") {
            add_case(name, each, body);
            continue;
        }
        for (const std::string &named : run().transports) {
            if (is_rdma(named)) {
                add_case(name, named, body);
                all_cases().back().warms_up = true;
            }
        }
    }
}

std::string_view transport() {
    return current->transport;
}

bool on_rdma() {
    return is_rdma(transport());
}

bool native_rma() {
    return on_rdma() && transport() != "ud";
}

std::string device() {
    return on_rdma() ? current->device : transport() == "tcp" ? "lo" : "memory";
}

bool is_device_under_test(std::string_view name) {
    return std::ranges::any_of(split(device()), [&](const std::string &each) {
        return name == each || name.starts_with(each + ":");
    });
}

bool emulated() {
    return run().emulated;
}

std::chrono::seconds longest_wait() {
    if (!run().patience.empty()) {
        return std::chrono::seconds(std::stoi(run().patience));
    }
    return std::chrono::seconds(full_run() ? 600 : emulated() ? 60 : 30);
}

bool full_run() {
    return run().full;
}

std::string_view echoed_log_level() {
    return run().log_level;
}

void keep_until_end(std::shared_ptr<void> object) {
    const std::lock_guard lock(kept_mutex);
    kept.push_back(std::move(object));
}

} // namespace weft::test

int main(int argc, char **argv) {
    return weft::test::run_program(argv[0], {argv + 1, argv + argc});
}
