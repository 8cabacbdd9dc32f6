// SPDX-License-Identifier: BSD-3-Clause
// What every object of the provider needs at the edge of libfabric's ABI.
#pragma once

#include <weft/weft.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <stdexcept>
#include <utility>

namespace weft::fi {

inline constexpr const char *provider_name = "weft";
inline constexpr std::size_t address_length = WEFT_SHORT_ADDRESS_LENGTH;
inline constexpr std::size_t inject_limit = 256;
inline constexpr std::size_t iov_limit = 16;
/// The elements of one atomic call, each of which is an operation of Weft's.
inline constexpr std::size_t atomic_limit = 64;
/// The RMA and atomic calls that an endpoint has in progress at most. Messages have no such limit.
inline constexpr std::size_t access_limit = 4096;
/// An error's explanation, with its null.
inline constexpr std::size_t explanation_limit = 1024;
/// The tag of untagged messages. An endpoint that has those has only the other bits for tags.
inline constexpr std::uint64_t untagged = std::uint64_t{1} << 63;

/// The positive fabric errno that stands for a status.
int errno_of(weft_status_t status);
/// Writes a line to libfabric's log, at its `info` level.
void log_info(const char *line);
/// Writes a line to standard error, where a user will see it.
void warn(const char *line);
/// For an object that Weft could not make: warns, saying why.
/// Returns the negative fabric errno.
int complain(weft_status_t status);
/// The same for routine calls, in libfabric's log.
int refusal(weft_status_t status);

/// Copies a string for the `strerror` and `straddr` calls, cutting it to fit.
void copy_text(const char *text, char *to, std::size_t room);
/// The body of the `strerror` calls.
const char *explain(int status, const void *explanation, char *to, std::size_t room);

/// Converts to any entry of a table of calls, which then answers -FI_ENOSYS.
struct Unsupported {
    template <class Result, class... Args> using Call = Result (*)(Args...);

    // NOLINTNEXTLINE(*-explicit-*)
    template <class Result, class... Args> constexpr operator Call<Result, Args...>() const {
        return [](Args...) -> Result { return -FI_ENOSYS; };
    }
};
inline constexpr Unsupported unsupported;

/// The provider's object behind a handle of libfabric's. `Handle` begins with its `fid`.
template <class Object> Object &object_of(fid *handle) {
    return static_cast<Object &>(*reinterpret_cast<typename Object::Handle *>(handle));
}

/// The generic calls of an object.
constexpr fi_ops generic_calls(int (*close)(fid *), int (*bind)(fid *, fid *, std::uint64_t),
                               int (*control)(fid *, int, void *)) {
    return {.size = sizeof(fi_ops),
            .close = close,
            .bind = bind,
            .control = control,
            .ops_open = unsupported};
}

/// Runs the body of a call, so that no exception crosses the ABI.
template <class Body> [[gnu::always_inline]] inline auto guarded(Body &&body) noexcept {
    using Result = decltype(body());
    try {
        return body();
    } catch (const std::bad_alloc &) {
        return static_cast<Result>(-FI_ENOMEM);
    } catch (const std::exception &exception) {
        log_info(exception.what());
        return static_cast<Result>(-FI_EOTHER);
    }
}

template <auto Destroy> struct Destroyer {
    template <class T> void operator()(T *handle) const { Destroy(handle); }
};
/// An owned C handle.
template <class T, auto Destroy> using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

/// Calls `create(&handle)`, and gives the handle to `owner`.
template <class Owner, class Create> weft_status_t create_in(Owner &owner, Create &&create) {
    typename Owner::pointer handle = nullptr;
    const weft_status_t status = create(&handle);
    owner.reset(handle);
    return status;
}

/// The local side of a transfer, as Weft's calls take it.
struct Local {
    Local(const void *bytes, std::size_t size)
        : data(const_cast<void *>(bytes)), count(size), length(size) {}

    static Local of(const iovec *list, std::size_t entries) {
        if (entries <= 1) {
            return entries == 1 ? Local(list->iov_base, list->iov_len) : Local(nullptr, 0);
        }
        Local local(list, entries);
        local.flags = WEFT_OP_IOV;
        local.length = 0;
        for (const iovec &piece : std::span(list, entries)) {
            local.length += piece.iov_len;
        }
        return local;
    }

    [[nodiscard]] bool scattered() const { return flags != 0; }
    [[nodiscard]] bool valid() const { return !scattered() || count <= iov_limit; }
    [[nodiscard]] std::span<const iovec> list() const {
        return {static_cast<const iovec *>(data), count};
    }

    void *data;
    std::size_t count; ///< Of bytes, or of a list's entries.
    std::size_t length;
    std::uint64_t flags = 0; ///< WEFT_OP_IOV, or none.
};

} // namespace weft::fi
