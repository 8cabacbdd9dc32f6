// SPDX-License-Identifier: BSD-3-Clause
// Remote keys: their packed form, and the mapping of a region that its owner shares with this host.
#pragma once

#include "core/base/status.hpp"
#include "core/memory/region_table.hpp"
#include "support/bytes.hpp"
#include "support/shared_memory.hpp"

#include <weft/plugin.h>

#include <atomic>
#include <memory>
#include <vector>

namespace weft {

/// A packed key is this, then for each plugin that shares the region its counted name and ticket.
/// If devices reach the region, a DeviceKey for each and a checksum of it all make up the rest:
/// a device checks only its own short key, so a damaged or edited one must not get that far.
struct KeyHeader {
    static constexpr std::uint32_t expected_magic = 0x79654b57; // "WKey"
    static constexpr std::uint8_t current_format = 1;

    std::uint32_t magic = expected_magic;
    std::uint8_t format = current_format;
    std::uint8_t tickets = 0;
    std::uint8_t access = 0;
    std::uint8_t persistence = 0;
    std::uint32_t size = 0; ///< Of the whole packed key.
    std::uint32_t index = 0;
    std::uint64_t secret = 0;
    std::uint64_t context = 0;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
};
static_assert(sizeof(KeyHeader) == 48);

struct DeviceKey {
    std::uint64_t domain = 0;
    std::uint64_t key = 0;
    std::uint64_t access = 0;
};
static_assert(sizeof(DeviceKey) == 24);

/// How a peer's devices reach a range of its memory.
struct DeviceKeys {
    [[nodiscard]] const DeviceKey *find(std::uint64_t domain) const {
        for (const DeviceKey &item : items) {
            if (item.domain == domain) {
                return &item;
            }
        }
        return nullptr;
    }

    /// Null if a CPU applies the atomics.
    [[nodiscard]] const DeviceKey *atomic() const {
        for (const DeviceKey &item : items) {
            if ((item.access & WEFT_ACCESS_ATOMIC) != 0) {
                return &item;
            }
        }
        return nullptr;
    }

    std::vector<DeviceKey> items;
    std::uint64_t address = 0; ///< This and the rest are a region's.
    std::uint64_t length = 0;
    weft_persistence_t persistence = WEFT_PERSISTENCE_NONE;
};

/// The first page of a shared region's file. The region's bytes follow on the next page.
struct SharedHeader {
    std::atomic<std::uint64_t> secret; ///< Zero once the region is destroyed.
    std::uint64_t length;
    std::uint64_t access;
};

/// A peer's region, mapped here.
class Window {
public:
    /// Throws unless the file holds the very region that `key` describes.
    Window(const Fd &file, const KeyHeader &key, const weft_plugin_t &plugin);

    [[nodiscard]] std::byte *base() const { return base_; }
    [[nodiscard]] const weft_plugin_t &plugin() const { return plugin_; }

    /// Whether the region still exists. A reader asks after it has read.
    [[nodiscard]] bool alive() const {
        std::atomic_thread_fence(std::memory_order_acquire);
        return header().secret.load(std::memory_order_acquire) == secret_;
    }

private:
    [[nodiscard]] const SharedHeader &header() const {
        return *reinterpret_cast<const SharedHeader *>(mapping_.data());
    }

    Mapping mapping_;
    std::byte *base_ = nullptr;
    std::uint64_t secret_;
    const weft_plugin_t &plugin_;
};

/// Constant once it is unpacked.
class Key {
public:
    /// Maps the region through one of `plugins` if it can.
    Key(Bytes packed, std::span<const weft_plugin_t *const> plugins);
    /// Allows everything, and leaves the checks to the target.
    explicit Key(std::uint64_t number);

    [[nodiscard]] const KeyHeader &header() const { return header_; }
    [[nodiscard]] const std::shared_ptr<const Window> &window() const { return window_; }
    /// Null if no device reaches the region.
    [[nodiscard]] const std::shared_ptr<const DeviceKeys> &devices() const { return devices_; }
    [[nodiscard]] const std::string &why_unmapped() const { return why_unmapped_; }

    /// Throws unless the key allows `access` to the range.
    void check(std::uint64_t access, std::uint64_t offset, std::uint64_t length) const {
        if ((header_.access & access) == 0 || !within(offset, length, header_.length))
            [[unlikely]] {
            refuse(access, offset, length);
        }
    }

private:
    void read_device_keys(Bytes whole, std::size_t start);
    void attach(const weft_plugin_t &plugin, Bytes ticket);
    [[noreturn]] void refuse(std::uint64_t access, std::uint64_t offset,
                             std::uint64_t length) const;

    KeyHeader header_;
    std::shared_ptr<const Window> window_;
    std::shared_ptr<const DeviceKeys> devices_;
    std::string why_unmapped_;
};

} // namespace weft
