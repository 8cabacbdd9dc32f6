// SPDX-License-Identifier: BSD-3-Clause
// `puppet`: a transport with no peer and no system calls, whose every event a test chooses.
#pragma once

#include "fuzz/fuzz.hpp"

#include <weft/plugin.h>

#include <list>

namespace weft::test {

struct Puppet;

struct PuppetLink : weft_link_t {
    enum class State { dialled, up, down };

    Puppet *port = nullptr;
    State state = State::dialled;
    bool full = false; ///< It answers "busy".
    bool refused = false;
    std::size_t gathered = 0; ///< Frames for which `sent` is owed.
};

/// The port of the one worker that may exist at a time.
struct Puppet : weft_port_t {
    /// Makes one progress, in which `event` is the poll. Only an event may call the host.
    void act(const std::function<void()> &event);

    /// `traits` chooses its device and its flags.
    PuppetLink &add_link(std::uint8_t traits, bool through_listener);

    const weft_host_t *host = nullptr;
    weft_worker_t *worker = nullptr;
    void *listener = nullptr;
    std::list<PuppetLink> links;
    /// Ids and tokens, which a script could not guess.
    std::vector<std::uint64_t> known{1};
    const std::function<void()> *cue = nullptr;
};

/// A context that has only this transport, and small buffers.
class PuppetContext {
public:
    PuppetContext();

    operator weft_context_t *() const { return handle_.get(); } // NOLINT(*-explicit-*)
    /// The caller destroys Puppet::worker.
    [[nodiscard]] Puppet &open(const weft_worker_params_t *params = nullptr) const;

private:
    std::shared_ptr<weft_context_t> handle_;
};

} // namespace weft::test
