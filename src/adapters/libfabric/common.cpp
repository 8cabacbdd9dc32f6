// SPDX-License-Identifier: BSD-3-Clause
// Weft's statuses and explanations, in libfabric's terms.
#include "adapters/libfabric/common.hpp"

#include <cstdio>

namespace weft::fi {

int errno_of(weft_status_t status) {
    switch (status) {
    case WEFT_OK:
    case WEFT_IN_PROGRESS:
        return 0;
    case WEFT_ERR_BUSY:
        return FI_EAGAIN;
    case WEFT_ERR_INVALID:
    case WEFT_ERR_SETTING:
        return FI_EINVAL;
    case WEFT_ERR_NO_MEMORY:
        return FI_ENOMEM;
    case WEFT_ERR_UNSUPPORTED:
    case WEFT_ERR_VERSION:
        return FI_EOPNOTSUPP;
    case WEFT_ERR_LIMIT:
        return FI_EMSGSIZE;
    case WEFT_ERR_NOT_FOUND:
        return FI_ENOMSG;
    case WEFT_ERR_UNREACHABLE:
        return FI_EHOSTUNREACH;
    case WEFT_ERR_PEER_LOST:
        return FI_ECONNRESET;
    case WEFT_ERR_CLOSED:
        return FI_ESHUTDOWN;
    case WEFT_ERR_CANCELED:
        return FI_ECANCELED;
    case WEFT_ERR_TIMED_OUT:
        return FI_ETIMEDOUT;
    case WEFT_ERR_TRUNCATED:
        return FI_ETRUNC;
    case WEFT_ERR_ACCESS:
        return FI_EACCES;
    default:
        return FI_EIO;
    }
}

void warn(const char *line) {
    std::fprintf(stderr, "weft (libfabric provider): %s\n", line);
}

int complain(weft_status_t status) {
    warn(weft_last_error());
    return -errno_of(status);
}

int refusal(weft_status_t status) {
    if (status != WEFT_ERR_BUSY) {
        log_info(weft_last_error());
    }
    return -errno_of(status);
}

void copy_text(const char *text, char *to, std::size_t room) {
    if (to != nullptr && to != text) {
        std::snprintf(to, room, "%s", text);
    }
}

const char *explain(int status, const void *explanation, char *to, std::size_t room) {
    const char *text = static_cast<const char *>(explanation);
    if (text == nullptr || *text == '\0') {
        const bool known = status <= WEFT_IN_PROGRESS && status >= WEFT_ERR_UNCERTAIN;
        text = known ? weft_status_string(static_cast<weft_status_t>(status)) : "unknown status";
    }
    copy_text(text, to, room);
    return to != nullptr && room != 0 ? to : text;
}

} // namespace weft::fi
