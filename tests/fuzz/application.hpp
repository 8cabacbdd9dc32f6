// SPDX-License-Identifier: BSD-3-Clause
// An application on a puppet's worker that posts whatever a script says, and checks what it is
// told.
#pragma once

#include "fuzz/puppet.hpp"

#include <memory>

namespace weft::test {

class Application {
public:
    /// The worker that scripts mostly claim to be.
    static constexpr std::uint64_t usual_peer = 1;
    static constexpr std::uint64_t region_number = 7;

    explicit Application(const PuppetContext &context);
    Application(const Application &) = delete;
    Application &operator=(const Application &) = delete;
    /// Checks that every operation has completed once.
    ~Application();

    [[nodiscard]] Puppet &puppet() const { return *puppet_; }
    [[nodiscard]] std::size_t endpoint_count() const { return endpoints_.size(); }

    /// Makes one call.
    void step(Script &script);

private:
    /// Its buffer has the exact size and goes with the completion, for a sanitizer's sake.
    struct Posted {
        std::unique_ptr<std::uint8_t[]> buffer;
        weft_request_t *request = nullptr;
        bool pending = false;
    };

    using Call = std::function<weft_status_t(void *buffer, const weft_op_t *op)>;

    void post(std::size_t length, std::uint64_t flags, const Call &call);
    void manage(Script &script);
    void transfer(Script &script, weft_endpoint_t *endpoint);
    void on_message(const weft_am_t &message);
    void set_handler(unsigned id);
    void make_endpoint(const Endpoint::Maker &make);

    Puppet *puppet_ = nullptr;
    weft_worker_t *worker_ = nullptr;
    weft_listener_t *listener_ = nullptr;
    Buffer exposed_ = Buffer(40 * KiB);
    weft_region_t *region_ = nullptr;
    weft_key_t *key_ = nullptr;
    std::vector<weft_endpoint_t *> endpoints_;
    std::vector<weft_caller_t *> callers_;
    std::vector<const weft_am_t *> kept_;
    std::list<Posted> posted_;
};

} // namespace weft::test
