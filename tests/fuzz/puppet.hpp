// SPDX-License-Identifier: BSD-3-Clause
// `puppet`: a transport with no peer and no system calls, whose every event a test chooses.
#pragma once

#include "core/endpoint/wire.hpp"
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

    /// Hands the core a frame from the peer.
    void deliver(const Buffer &header, const Buffer &payload, bool in_place);
    template <class Header> void deliver(const Header &header, const Buffer &payload = {}) {
        deliver(as_buffer(bytes_at(&header, sizeof header)), payload, false);
    }
};

template <class T> void add_field(Writer &out, wire::Field field, const T &value) {
    out.write(field);
    out.append_counted(bytes_at(&value, sizeof value));
}

/// The port of the one worker that may exist at a time.
struct Puppet : weft_port_t {
    /// Makes one progress, in which `event` is the poll. Only an event may call the host.
    void act(const std::function<void()> &event);

    /// `traits` chooses its device and its flags.
    PuppetLink &add_link(std::uint8_t traits, bool through_listener);
    /// The same for one that the peer has dialled, which the host is told of.
    PuppetLink &accept(std::uint8_t traits, bool through_listener);

    /// Of an imagined peer with this transport.
    [[nodiscard]] Buffer address_of(std::uint64_t peer) const;
    /// What a faultless peer's greeting holds.
    [[nodiscard]] Writer fields(const wire::Identity &identity, std::uint32_t generation,
                                bool failover) const;

    const weft_host_t *host = nullptr;
    weft_worker_t *worker = nullptr;
    void *listener = nullptr;
    std::list<PuppetLink> links;
    /// Ids and tokens, which a script could not guess.
    std::vector<std::uint64_t> known{1};
    std::string refusal;                   ///< The reason in the core's latest REFUSE.
    weft_status_t listen_status = WEFT_OK; ///< What `listen` answers.
    const std::function<void()> *cue = nullptr;
};

/// A context that has only this transport, and small buffers.
class PuppetContext {
public:
    /// `callers` is its WEFT_CONNECT_BY.
    explicit PuppetContext(const std::string &callers = "puppet");

    operator weft_context_t *() const { return handle_.get(); } // NOLINT(*-explicit-*)
    /// The caller destroys Puppet::worker.
    [[nodiscard]] Puppet &open(const weft_worker_params_t *params = nullptr) const;

private:
    std::shared_ptr<weft_context_t> handle_;
};

} // namespace weft::test
