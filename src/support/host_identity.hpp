// SPDX-License-Identifier: BSD-3-Clause
// Which kernel and which network namespace a process runs in.
#pragma once

#include "support/bytes.hpp"
#include "support/fd.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <fcntl.h>
#include <sys/stat.h>

namespace weft {

using BootId = std::array<std::uint8_t, 16>;

/// All zeros where /proc does not tell.
inline BootId read_boot_id() {
    const Fd file =
        Fd::try_open([] { return open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC); });
    if (!file && (errno == EMFILE || errno == ENFILE)) {
        throw_errno("reading the boot id");
    }
    BootId id{};
    std::array<char, 36> text{}; // Hexadecimal pairs, with four dashes among them.
    if (file && read(file.get(), text.data(), text.size()) == std::ssize(text)) {
        std::size_t at = 0;
        for (std::uint8_t &byte : id) {
            at += text[at] == '-' && at + 2 < text.size() ? 1 : 0;
            if (at + 2 <= text.size()) {
                std::from_chars(&text[at], &text[at] + 2, byte, 16);
            }
            at = std::min(at + 2, text.size() - 1);
        }
    }
    return id;
}

inline const BootId &boot_id() {
    static const BootId id = read_boot_id();
    return id;
}

/// Processes with equal identities share a loopback interface and abstract socket names.
struct HostIdentity {
    BootId boot;
    std::uint64_t network; ///< The namespace's inode, or zero where /proc does not tell.

    /// That of the calling thread.
    static HostIdentity current() {
        struct stat status {};
        return {boot_id(), stat("/proc/thread-self/ns/net", &status) == 0 ? status.st_ino : 0};
    }

    /// A few bytes that stand for it in a short address.
    template <std::size_t Length> using Mark = std::array<std::uint8_t, Length>;

    template <std::size_t Length> [[nodiscard]] Mark<Length> mark() const {
        const std::uint64_t sum = checksum(bytes_at(this, sizeof *this));
        const std::uint64_t folded = sum ^ sum >> 32;
        return Reader(bytes_at(&folded, sizeof folded)).read<Mark<Length>>();
    }

    /// The calling thread's if the mark is its own, and else that of some other host.
    template <std::size_t Length> static HostIdentity marked(const Mark<Length> &mark) {
        const HostIdentity here = current();
        return here.mark<Length>() == mark ? here : HostIdentity{{1}, 0};
    }

    bool operator==(const HostIdentity &) const = default;
};

} // namespace weft
