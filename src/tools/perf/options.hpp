// SPDX-License-Identifier: BSD-3-Clause
// The command line of weft-perf.
#pragma once

#include "tools/perf/plan.hpp"

#include <optional>
#include <string>
#include <vector>

namespace weft::perf {

enum class Mode { local, listen, connect };

struct Options {
    Mode mode = Mode::local;
    std::string address; ///< To listen on or connect to.
    Plan plan;
    std::vector<unsigned> cpus; ///< If any, the client's come first and the server's last.
    bool json = false;
};

/// Gives nothing if it has answered --help or --version. Wrong usage throws an Error with
/// WEFT_ERR_SETTING.
std::optional<Options> parse_options(int argc, const char *const *argv);

} // namespace weft::perf
