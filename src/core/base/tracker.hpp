// SPDX-License-Identifier: BSD-3-Clause
// Switches the process's memory tracker on, and reads it.
#pragma once

#include <weft/weft.h>

#include <optional>
#include <string>

namespace weft {

/// With `report_leaks`, what is still allocated at exit is listed on standard error.
void start_tracking(bool report_leaks);

/// Nothing if `index` is past the last.
std::optional<weft_memory_usage_t> describe_usage(std::size_t index);
std::string usage_json();

} // namespace weft
