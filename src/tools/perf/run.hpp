// SPDX-License-Identifier: BSD-3-Clause
// The course of a run on a connected session, however the two sides found each other.
#pragma once

#include "tools/perf/result.hpp"
#include "tools/perf/session.hpp"

#include <span>

namespace weft::perf {

/// None, or the CPUs of the client's threads followed by those of the server's, or one side's
/// alone.
using Cpus = std::span<const unsigned>;

/// Sends the plan, runs it and ends the session. A failure on either side is thrown on both.
Result run_client(Session &session, const Plan &plan, Cpus cpus, bool show_progress);

/// Runs the plan that the client sends, and ends the session. Gives the client's result.
Result run_server(Session &session, Cpus cpus);

} // namespace weft::perf
