// SPDX-License-Identifier: BSD-3-Clause
// The ways in which a program can put new pages under an address.
#pragma once

#include "harness/seccomp.hpp"

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <system_error>
#include <unistd.h>

namespace weft::test {

inline void require(bool worked, const char *call) {
    if (!worked) {
        throw std::system_error(errno, std::generic_category(), call);
    }
}

inline std::uint8_t *map_pages(std::size_t size, void *at = nullptr, int flags = 0) {
    void *start =
        mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    require(start != MAP_FAILED, "mmap");
    return static_cast<std::uint8_t *>(start);
}

/// Private anonymous memory. Its margins keep a hole in it too small for an allocator's thread
/// arena.
class Pages {
public:
    explicit Pages(std::size_t size)
        : size_(size), data_(map_pages(size + 2 * margin_) + margin_) {}
    Pages(const Pages &) = delete;
    Pages &operator=(const Pages &) = delete;
    ~Pages() { munmap(data_ - margin_, size_ + 2 * margin_); }

    [[nodiscard]] std::uint8_t *at(std::size_t offset = 0) const { return data_ + offset; }

private:
    std::size_t margin_ = getpagesize();
    std::size_t size_;
    std::uint8_t *data_;
};

struct Replacement {
    const char *name;
    bool raw; ///< It bypasses the C library, and so the hooks.
    void (*apply)(std::uint8_t *at, std::size_t size);
};

inline void move_pages_onto(void *from, void *to, std::size_t size) {
    require(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to, "mremap");
}

inline constexpr std::array replacements = {
    Replacement{"munmap", false,
                [](std::uint8_t *at, std::size_t size) {
                    require(munmap(at, size) == 0, "munmap");
                    map_pages(size, at, MAP_FIXED_NOREPLACE);
                }},
    Replacement{"a fixed mmap", false,
                [](std::uint8_t *at, std::size_t size) { map_pages(size, at, MAP_FIXED); }},
    Replacement{
        "mremap onto it", false,
        [](std::uint8_t *at, std::size_t size) { move_pages_onto(map_pages(size), at, size); }},
    Replacement{"mremap away", false,
                [](std::uint8_t *at, std::size_t size) {
                    const Pages elsewhere(size);
                    move_pages_onto(at, elsewhere.at(), size);
                    map_pages(size, at, MAP_FIXED_NOREPLACE);
                }},
    Replacement{"madvise", false,
                [](std::uint8_t *at, std::size_t size) {
                    require(madvise(at, size, MADV_DONTNEED) == 0, "madvise");
                }},
    Replacement{"madvise of the last page", false,
                [](std::uint8_t *at, std::size_t size) {
                    const auto page = static_cast<std::size_t>(getpagesize());
                    require(madvise(at + size - page, page, MADV_DONTNEED) == 0, "madvise");
                }},
    Replacement{"a raw madvise", true,
                [](std::uint8_t *at, std::size_t size) {
                    require(syscall(SYS_madvise, at, size, MADV_DONTNEED) == 0, "madvise");
                }},
    Replacement{"a raw munmap", true, [](std::uint8_t *at, std::size_t size) {
                    require(syscall(SYS_munmap, at, size) == 0, "munmap");
                    require(syscall(SYS_mmap, at, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                                    0L) != -1,
                            "mmap");
                }}};

/// As a container's profile does, for this thread and those that it starts.
inline void deny_userfaultfd() {
    require(try_refuse({{SYS_userfaultfd}}), "seccomp");
}

} // namespace weft::test
