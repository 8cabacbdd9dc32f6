// SPDX-License-Identifier: BSD-3-Clause
// Looks up host names for libweft.so, through the system's name services.
#include "core/base/resolver.hpp"

#include "core/base/log.hpp"

#include <netdb.h>

namespace weft {

std::vector<SocketAddress> look_up(const std::string &host, std::uint16_t port) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo *list = nullptr;
    const int code = getaddrinfo(host.c_str(), text("{}", port).c_str(), &hints, &list);
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(code == 0 ? list : nullptr,
                                                                   freeaddrinfo);
    std::vector<SocketAddress> found;
    for (const addrinfo *entry = owner.get(); entry != nullptr; entry = entry->ai_next) {
        if (const SocketAddress address(entry->ai_addr); address) {
            found.push_back(address);
        }
    }
    if (found.empty()) {
        raise(WEFT_ERR_UNREACHABLE, "cannot look up \"{}\": {}", printable(host),
              gai_strerror(code != 0 ? code : EAI_NONAME));
    }
    return found;
}

} // namespace weft
