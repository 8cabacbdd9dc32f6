// SPDX-License-Identifier: BSD-3-Clause
// A protection domain without a device, and a context whose cache registers with it.
#pragma once

#include "core/runtime/context.hpp"

#include <weft/weft.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <mutex>

namespace weft::test {

/// A real device goes on seeing the pages that it pinned. This one remembers their first word.
class Device : public weft_domain_t {
public:
    struct Held : weft_registration_t {
        const std::byte *begin;
        std::size_t length;
        std::uint64_t first_word;
    };

    Device() : weft_domain_t{sizeof(weft_domain_t), ++serial, "fake0", enrol, release_one} {}

    static const Held &held(const Pin &pin) { return static_cast<const Held &>(*pin.get()); }

    std::size_t lock_limit = SIZE_MAX;
    bool reads = true; ///< Off where a merged range may be unmapped meanwhile.
    std::atomic<std::size_t> registered{0};
    std::atomic<std::size_t> live{0};
    std::atomic<std::size_t> locked{0};
    std::function<void()> on_register;
    std::function<void()> on_deregister;

private:
    static weft_status_t enrol(weft_domain_t *domain, void *address, std::size_t length,
                               std::uint64_t access, weft_registration_t **registration,
                               weft_reason_t *reason) {
        auto &self = static_cast<Device &>(*domain);
        if (self.locked + length > self.lock_limit) {
            std::strcpy(reason->text, "the lock limit is reached");
            return WEFT_ERR_LIMIT;
        }
        std::uint64_t word = 0;
        std::memcpy(&word, address, self.reads ? std::min(length, sizeof word) : 0);
        self.locked += length;
        ++self.live;
        *registration = new Held{
            {domain, access, ++self.registered}, static_cast<std::byte *>(address), length, word};
        if (self.on_register) {
            self.on_register();
        }
        return WEFT_OK;
    }

    static void release_one(weft_registration_t *registration) {
        const std::unique_ptr<Held> held(static_cast<Held *>(registration));
        auto &self = static_cast<Device &>(*held->domain);
        if (self.on_deregister) {
            self.on_deregister();
        }
        self.locked -= held->length;
        --self.live;
    }

    static inline std::atomic<std::uint64_t> serial{0};
};

/// A context with one device and a captured log.
class Bench {
public:
    explicit Bench(std::string_view monitor, std::vector<const char *> settings = {}) {
        const std::string choice = "MEMORY_MONITOR=" + std::string(monitor);
        settings.insert(settings.end(), {choice.c_str(), "TRANSPORTS=all", "DEVICES=all",
                                         "LOG_LEVEL=info", nullptr});
        weft_context_params_t params{};
        params.size = sizeof params;
        params.flags = WEFT_CONTEXT_INSPECT;
        params.settings = settings.data();
        params.log_user_data = this;
        params.log_handler = [](void *data, weft_log_level_t, const char *line) {
            auto &self = *static_cast<Bench *>(data);
            const std::lock_guard lock(self.mutex_);
            self.log_.append(line).push_back('\n');
        };
        if (weft_context_create(&params, &context) != WEFT_OK) {
            throw std::runtime_error(weft_last_error());
        }
    }
    ~Bench() { weft_context_destroy(context); }

    [[nodiscard]] RegistrationCache &cache() const { return context->shared->cache(); }

    Pin pin(const void *address, std::size_t length, std::uint64_t access = WEFT_ACCESS_READ) {
        return cache().pin(device, address, length, access);
    }

    [[nodiscard]] weft_cache_info_t info() const {
        weft_cache_info_t found{.size = sizeof found};
        if (weft_cache_query(context, WEFT_CACHE_START, &found) != WEFT_OK) {
            throw std::runtime_error(weft_last_error());
        }
        return found;
    }

    std::string log() {
        const std::lock_guard lock(mutex_);
        return log_;
    }

    Device device;
    weft_context_t *context = nullptr;

private:
    std::mutex mutex_;
    std::string log_;
};

} // namespace weft::test
