// SPDX-License-Identifier: BSD-3-Clause
// Sealed memory files and their mappings: memory that a peer can share but cannot take away.
#pragma once

#include "support/fd.hpp"

#include <cstddef>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace weft {

inline std::size_t page_size() {
    return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

/// A zeroed memory file whose size can never change.
inline Fd create_memory_file(const char *name, std::size_t size) {
    // Past this limit the kernel would not only refuse, but end the process with SIGXFSZ.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        throw Error(WEFT_ERR_LIMIT, "shared memory of " + std::to_string(size) +
                                        " bytes counts as a file; raise `ulimit -f`");
    }
    Fd file = Fd::open("memfd_create",
                       [name] { return memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING); });
    if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
        throw_errno("sizing shared memory");
    }
    if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        throw_errno("sealing shared memory");
    }
    return file;
}

/// The size of a peer's memory file. Refuses one that could shrink, as touching it could then
/// fault.
inline std::size_t sealed_size(const Fd &file) {
    struct stat status {};
    const int seals = fcntl(file.get(), F_GET_SEALS);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0) {
        throw Error(WEFT_ERR_PROTOCOL, "the peer's shared memory is not a sealed memory file");
    }
    return static_cast<std::size_t>(status.st_size);
}

/// Frees the whole pages in a range of a shared mapping, for every process. They read as zeros.
inline void discard_shared_pages(std::byte *start, std::size_t length) {
    const std::size_t page = page_size();
    const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(start) % page;
    if (length > skipped) {
        madvise(start + skipped, (length - skipped) / page * page, MADV_REMOVE);
    }
}

/// An owning shared mapping, which a forked child does not inherit.
class Mapping {
public:
    Mapping() = default;

    Mapping(const Fd &file, std::size_t size, int protection = PROT_READ | PROT_WRITE) {
        void *data = mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
        if (data == MAP_FAILED) {
            throw_errno("mapping shared memory");
        }
        madvise(data, size, MADV_DONTFORK);
        data_ = static_cast<std::byte *>(data);
        size_ = size;
    }

    Mapping(Mapping &&other) noexcept { *this = std::move(other); }

    Mapping &operator=(Mapping &&other) noexcept {
        std::swap(data_, other.data_);
        std::swap(size_, other.size_);
        return *this;
    }

    ~Mapping() {
        if (data_ != nullptr) {
            munmap(data_, size_);
        }
    }

    [[nodiscard]] std::byte *data() const { return data_; }
    [[nodiscard]] std::size_t size() const { return size_; }

private:
    std::byte *data_ = nullptr;
    std::size_t size_ = 0;
};

} // namespace weft
