// SPDX-License-Identifier: BSD-3-Clause
// A worker's address: who it is, and how each of its transports can be reached.
#pragma once

#include "support/bytes.hpp"

#include <weft/plugin.h>

#include <span>
#include <string>
#include <vector>

namespace weft {

/// Packed, it is a Header, the counted name, then each transport's counted name and port address.
/// A later release may append to that.
struct Address {
    struct Header {
        std::uint32_t magic = 0x72644157; // "WAdr"
        std::uint16_t format = 1;
        std::uint16_t ports = 0;
        std::uint64_t size = 0; ///< Of the whole packed address.
        std::uint64_t worker = 0;
    };
    static_assert(sizeof(Header) == 24);

    struct Entry {
        std::string transport;
        std::string port;
    };

    std::uint64_t worker = 0;
    std::string name;
    std::vector<Entry> entries;

    [[nodiscard]] Writer pack() const;
    static Address unpack(Bytes packed);

    using Plugins = std::span<const weft_plugin_t *const>; ///< Best first.
    /// The short form: a ShortHeader, then for some transports a ShortEntry and the port address
    /// as its plugin abridges it, then zeros.
    [[nodiscard]] Writer abridge(Plugins plugins) const;
    /// Reads either form. Of a short one, it keeps the transports that `plugins` can expand.
    static Address read(Bytes packed, Plugins plugins);

    /// Its transports, with commas between them.
    [[nodiscard]] std::string offered() const;
    /// Null if the worker does not offer the transport.
    [[nodiscard]] const Entry *find(std::string_view transport) const;
};

} // namespace weft
