// SPDX-License-Identifier: BSD-3-Clause
// Feeds a target from its corpus, or from libFuzzer.
#include "fuzz/fuzz.hpp"

#include "harness/hex.hpp"

#include <csignal>
#include <iterator>
#include <sstream>
#include <unistd.h>

extern "C" [[gnu::weak]] int LLVMFuzzerRunDriver(int *argc, char ***argv,
                                                 int (*run)(const std::uint8_t *, std::size_t));

namespace weft::test {
namespace {

const std::function<void(Script &)> *current_target = nullptr;

void run_script(View bytes) {
    Script script(bytes);
    (*current_target)(script);
    throw_deferred_failure();
}

void run_libfuzzer(const char *arguments) {
    std::istringstream line(std::string("fuzz ") + arguments);
    std::vector<std::string> words{std::istream_iterator<std::string>(line), {}};
    std::vector<char *> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string &word) { return word.data(); });
    auto count = static_cast<int>(words.size());
    char **list = pointers.data();
    // It has a watchdog of its own, which leaves alone a signal that has a handler.
    alarm(0);
    (void)std::signal(SIGALRM, SIG_DFL);
    LLVMFuzzerRunDriver(&count, &list, [](const std::uint8_t *data, std::size_t length) {
        try {
            run_script({data, length});
        } catch (const std::exception &failure) {
            (void)std::fprintf(stderr, "%s\n", failure.what());
            std::abort();
        }
        return 0;
    });
}

} // namespace

void check_is_text(std::string_view message) {
    const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
    if (message.empty() || std::ranges::any_of(message, is_control)) {
        fail("this is not a line of text: " + show(message));
    }
}

void fuzz(const char *name, const std::function<void(Script &)> &target) {
    current_target = &target;
    if (const char *arguments = std::getenv("WEFT_TEST_FUZZ")) {
        CHECK(LLVMFuzzerRunDriver != nullptr);
        run_libfuzzer(arguments);
        return;
    }
    for (const std::string &line :
         lines_of(source_path(std::string("tests/fuzz/corpus/") + name + ".txt"))) {
        const Note note("script " + line);
        run_script(from_hex(line));
    }
}

} // namespace weft::test
