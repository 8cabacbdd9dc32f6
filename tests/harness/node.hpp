// SPDX-License-Identifier: BSD-3-Clause
// Workers and endpoints that clean up after themselves, and the loop that drives them.
#pragma once

#include "harness/check.hpp"
#include "harness/data.hpp"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace weft::test {

/// `NAME=value` strings.
using Settings = std::vector<std::string>;

/// Makes progress once on each Node that this thread made and has not paused. Returns whether
/// anything happened, and throws what a guarded() callback caught.
bool progress();

/// Makes progress until `condition` holds; fails if that takes absurdly long.
void progress_until(const std::function<bool()> &condition, Where where = Where());

/// Makes progress until nothing has happened for a while by the clock. That is for what no
/// condition can show: that something does not happen, or that the last frames of a handshake are
/// gone. Whatever must happen is awaited with progress_until(), as no while is long enough for it.
void settle();

/// For a forked child: progress() leaves the parent's nodes alone from now on.
void forget_nodes();

/// What an endpoint's error handler was told. A second call fails the test.
struct Ending {
    unsigned calls = 0;
    weft_status_t status = WEFT_OK;
    std::string message;
    std::function<void()> then; ///< Runs inside the handler, guarded.
};

/// What an endpoint's open handler was told. A second call, or one after the end, fails the test.
struct Opening {
    unsigned calls = 0;
    Buffer data;
    std::function<void()> then; ///< Runs inside the handler, guarded.
};

/// An endpoint that the test owns; it converts to the C handle.
class Endpoint {
public:
    using Maker = std::function<weft_status_t(weft_endpoint_params_t *, weft_endpoint_t **)>;

    /// Whatever `make` makes of these parameters. Only such an endpoint has an open handler.
    explicit Endpoint(const Maker &make, Where where = Where());
    Endpoint(weft_worker_t *worker, const Buffer &address, Where where = Where());
    /// Adopts a borrowed endpoint.
    explicit Endpoint(weft_endpoint_t *borrowed);
    Endpoint(const Endpoint &) = delete;
    Endpoint &operator=(const Endpoint &) = delete;
    ~Endpoint() { destroy(); }

    operator weft_endpoint_t *() const { return handle_; } // NOLINT(*-explicit-*)
    void destroy();

    [[nodiscard]] weft_endpoint_info_t info() const;
    [[nodiscard]] weft_counters_t counters() const;
    [[nodiscard]] std::vector<weft_link_info_t> links() const;
    /// The link that carries this side's stream.
    [[nodiscard]] weft_link_info_t link() const;

    void wait_open(Where where = Where()) const;
    /// Makes progress until the error handler has run, and returns its status.
    [[nodiscard]] weft_status_t wait_ended(Where where = Where()) const;

    Opening opening;
    Ending ending;

private:
    weft_endpoint_params_t params();

    weft_endpoint_t *handle_ = nullptr;
};

struct NodeOptions {
    std::uint64_t flags = 0;          ///< `WEFT_WORKER_*`.
    const char *transports = nullptr; ///< For the worker.
    const char *devices = nullptr;    ///< For the worker.
    bool adopt_peers = false;         ///< Adopt every announced endpoint into Node::adopted.
};

class Node;

/// Asks for a further worker of this node's context: `Node second(Beside{first});`.
struct Beside {
    explicit Beside(const Node &first) : node(first) {}
    const Node &node;
};

/// A context with one worker and a captured log; it converts to the worker's C handle.
class Node {
public:
    explicit Node(const Settings &settings = {}, const NodeOptions &options = {},
                  Where where = Where());
    explicit Node(Beside beside, const NodeOptions &options = {}, Where where = Where());
    Node(const Node &) = delete;
    Node &operator=(const Node &) = delete;
    ~Node();

    operator weft_worker_t *() const { return worker_.get(); } // NOLINT(*-explicit-*)
    [[nodiscard]] weft_context_t *context() const { return context_.get(); }
    [[nodiscard]] std::uint64_t id() const { return weft_worker_id(*this); }
    [[nodiscard]] Buffer address() const;
    [[nodiscard]] weft_counters_t counters() const;
    /// Every line so far, each ended by a newline.
    [[nodiscard]] std::string log() const;

    /// Starts to connect. The endpoint lasts as long as the node, unless it is destroyed sooner.
    Endpoint &connect(const Buffer &address, Where where = Where());
    Endpoint &connect(const Node &peer, Where where = Where()) {
        return connect(peer.address(), where);
    }
    Endpoint &make_endpoint(const Endpoint::Maker &make, Where where = Where());

    void destroy_worker() { worker_.reset(); }
    void destroy_context() { context_.reset(); }

    bool paused = false; ///< progress() skips this node, as if its process were computing.
    std::vector<Endpoint *> adopted;
    std::function<void(weft_endpoint_t *)> on_peer; ///< Runs for each announced endpoint, guarded.

private:
    struct Log;

    void create_context(const Settings &settings, Where where);
    void create_worker(const NodeOptions &options, Where where);

    Log &log_;
    std::shared_ptr<weft_context_t> context_;
    std::unique_ptr<weft_worker_t, void (*)(weft_worker_t *)> worker_;
    std::vector<std::unique_ptr<Endpoint>> endpoints_;
};

/// Two nodes in this process with an open connection: `ab` is a's endpoint and `ba` is b's.
struct Pair {
    explicit Pair(const Settings &both = {}, Where where = Where()) : Pair(both, both, where) {}
    Pair(const Settings &for_a, const Settings &for_b, Where where = Where());

    Node a;
    Node b;
    Endpoint &ab;
    Endpoint &ba;
};

} // namespace weft::test
