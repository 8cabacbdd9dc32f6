// SPDX-License-Identifier: BSD-3-Clause
// Remote keys: their packed form, and the mapping of a region that its owner shares with this host.
#include "core/memory/key.hpp"

namespace weft {

Window::Window(const Fd &file, const KeyHeader &key, const weft_plugin_t &plugin)
    : secret_(key.secret), plugin_(plugin) {
    const std::size_t size = sealed_size(file);
    if (!within(page_size(), key.length, size)) {
        raise(WEFT_ERR_ACCESS, "the shared memory is smaller than the key says");
    }
    const bool writable = (key.access & (WEFT_ACCESS_WRITE | WEFT_ACCESS_ATOMIC)) != 0;
    mapping_ = Mapping(file, size, writable ? PROT_READ | PROT_WRITE : PROT_READ);
    if (secret_ == 0 || !alive() || header().length != key.length ||
        header().access != key.access) {
        raise(WEFT_ERR_ACCESS, "the shared memory is not the key's region");
    }
    base_ = mapping_.data() + page_size();
}

Key::Key(Bytes packed, std::span<const weft_plugin_t *const> plugins) {
    Reader reader(packed);
    header_ = reader.read<KeyHeader>();
    if (!reader.ok() || header_.magic != KeyHeader::expected_magic) {
        raise(WEFT_ERR_INVALID, "these {} bytes are not a key from weft_region_key()",
              packed.size());
    }
    if (header_.format != KeyHeader::current_format) {
        raise(WEFT_ERR_VERSION, "the key has format {} and this Weft reads {}; upgrade this side",
              header_.format, KeyHeader::current_format);
    }
    if (header_.size > packed.size()) {
        raise(WEFT_ERR_INVALID, "the key is cut short: {} of {} bytes", packed.size(),
              header_.size);
    }
    why_unmapped_ = header_.tickets == 0
                        ? "its owner registered it, or has no transport that shares memory; only "
                          "regions from weft_region_allocate() are shared"
                        : "the transport that shares it is not selected here";
    for (unsigned count = 0; count < header_.tickets; ++count) {
        const std::string_view name = text_of(reader.take_counted());
        const Bytes ticket = reader.take_counted();
        for (const weft_plugin_t *plugin : plugins) {
            if (!window_ && reader.ok() && plugin->name == name) {
                attach(*plugin, ticket);
            }
        }
    }
    if (!reader.ok() || header_.persistence > last_persistence) {
        raise(WEFT_ERR_INVALID, "the key is damaged");
    }
    read_device_keys(packed.first(header_.size), packed.size() - reader.rest().size());
}

Key::Key(std::uint64_t number)
    : header_{.access = WEFT_ACCESS_ALL,
              .index = RegionName::by_number,
              .secret = number,
              .length = UINT64_MAX},
      why_unmapped_("only a number names it") {}

void Key::read_device_keys(Bytes whole, std::size_t start) {
    constexpr std::size_t tail = sizeof(std::uint64_t);
    if (whole.size() < start + tail || Reader(whole.last(tail)).read<std::uint64_t>() !=
                                           checksum(whole.first(whole.size() - tail))) {
        return;
    }
    DeviceKeys keys{.address = header_.address,
                    .length = header_.length,
                    .persistence = static_cast<weft_persistence_t>(header_.persistence)};
    for (Reader reader(whole.subspan(start)); reader.rest().size() >= sizeof(DeviceKey) + tail;) {
        keys.items.push_back(reader.read<DeviceKey>());
    }
    devices_ = std::make_shared<DeviceKeys>(std::move(keys));
}

void Key::attach(const weft_plugin_t &plugin, Bytes ticket) {
    weft_reason_t reason{};
    int fd = -1;
    if (plugin.attach(ticket.data(), ticket.size(), &fd, &reason) != WEFT_OK) {
        why_unmapped_ = reason.text;
        return;
    }
    try {
        window_ = std::make_shared<Window>(Fd::try_open([fd] { return fd; }), header_, plugin);
    } catch (const Error &error) {
        why_unmapped_ = error.what();
    }
}

void Key::refuse(std::uint64_t access, std::uint64_t offset, std::uint64_t length) const {
    if ((header_.access & access) == 0) {
        const char *name = access == WEFT_ACCESS_READ    ? "READ"
                           : access == WEFT_ACCESS_WRITE ? "WRITE"
                                                         : "ATOMIC";
        raise(WEFT_ERR_ACCESS, "the key's region was made without WEFT_ACCESS_{}", name);
    }
    raise(WEFT_ERR_ACCESS, "{} bytes at offset {} lie outside the key's region of {} bytes", length,
          offset, header_.length);
}

} // namespace weft
