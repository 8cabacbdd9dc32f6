// SPDX-License-Identifier: BSD-3-Clause
// Any text as a configuration file, and as a setting from the API.
#include "fuzz/fuzz.hpp"
#include "support/fd.hpp"

#include <sys/mman.h>

namespace weft::test {
namespace {

/// The script's bytes, in which 0xff and a number stand for the name of a setting.
std::string spell_out(View bytes, const std::vector<std::string> &names) {
    std::string text;
    for (Script script(bytes); !script.ended();) {
        const std::uint8_t byte = script.byte();
        text += byte == 0xff ? names[script.below(names.size())] : std::string(1, char(byte));
    }
    return text;
}

void check_verdict(weft_status_t status) {
    if (status != WEFT_OK) {
        CHECK(status == WEFT_ERR_SETTING || status == WEFT_ERR_UNSUPPORTED);
        check_is_text(weft_last_error());
    }
}

TEST_ONCE(fuzz_settings) {
    const Node node; // It also keeps the plugins loaded.
    std::vector<std::string> names;
    for (auto info = sized<weft_setting_info_t>();
         weft_context_get_setting(node.context(), names.size(), &info) == WEFT_OK;) {
        names.emplace_back(info.name + std::strlen("WEFT_"));
    }
    const Fd file = Fd::open("memfd_create", [] { return memfd_create("settings", MFD_CLOEXEC); });
    const std::string config = "CONFIG=/proc/self/fd/" + show(file.get());

    fuzz("settings", [&](Script &script) {
        const std::string given = spell_out(script.literal(), names);
        const std::string content = spell_out(script.rest(), names);
        CHECK_EQ(ftruncate(file.get(), 0), 0);
        CHECK_EQ(pwrite(file.get(), content.data(), content.size(), 0), content.size());
        // The later ones win, and keep the script from other files and from the whole process.
        const std::array<const char *, 5> settings{given.c_str(), config.c_str(),
                                                   "PLUGIN_PATH=", "MEMORY_TRACKER=off"};
        auto params = sized<weft_context_params_t>();
        params.settings = settings.data() + (given.find('=') == std::string::npos ? 1 : 0);
        params.log_handler = [](void *, weft_log_level_t, const char *line) {
            guarded([line] { check_is_text(line); });
        };
        weft_context_t *context = nullptr;
        check_verdict(weft_context_create(&params, &context));
        weft_context_destroy(context);
    });
}

} // namespace
} // namespace weft::test
