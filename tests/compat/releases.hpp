// SPDX-License-Identifier: BSD-3-Clause
// What each release has left in tests/compat/released, and how the next one adds its own.
#pragma once

#include "harness/hex.hpp"

#include <filesystem>
#include <functional>

namespace weft::test {

/// Runs `body` with the path of each release's `file`.
inline void for_each_release(const char *file,
                             const std::function<void(const std::string &)> &body) {
    std::size_t count = 0;
    for (const auto &release :
         std::filesystem::directory_iterator(source_path("tests/compat/released"))) {
        const Note note(release.path() / file);
        body(release.path() / file);
        ++count;
    }
    CHECK(count != 0);
}

/// Writes `file` if WEFT_TEST_RECORD names a folder.
inline void offer_for_release(const char *file, const char *legend, const std::string &text) {
    if (const char *folder = std::getenv("WEFT_TEST_RECORD")) {
        CHECK(std::ofstream(std::filesystem::path(folder) / file)
              << "# SPDX-License-Identifier: BSD-3-Clause\n# " << legend << "\n"
              << text << std::flush);
    }
}

} // namespace weft::test
