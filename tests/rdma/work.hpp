// SPDX-License-Identifier: BSD-3-Clause
// What the tests of the RDMA plugins do with a link beyond frames: registered memory, work,
// counters.
#pragma once

#include "plugins/fake_host.hpp"

#include <cstring>

namespace weft::test {

/// Memory that is registered in a link's domain.
class Area {
public:
    Area(const LinkEnd &end, Buffer contents, std::uint64_t extra = 0)
        : bytes(std::move(contents)) {
        weft_domain_t *domain = end.link->domain;
        weft_reason_t reason{};
        const std::uint64_t access =
            WEFT_ACCESS_READ | WEFT_ACCESS_WRITE | std::uint64_t{WEFT_REGISTER_SINK} | extra;
        check_equal(domain->reg(domain, bytes.data(), bytes.size(), access, &registration, &reason),
                    WEFT_OK, reason.text);
    }
    Area(const Area &) = delete;
    Area &operator=(const Area &) = delete;
    ~Area() { registration->domain->dereg(registration); }

    /// Work on this area from afar, with all of `local` as the near side.
    [[nodiscard]] weft_work_t work(weft_work_opcode_t opcode, Area *local = nullptr) const {
        return {opcode,
                local != nullptr ? local->bytes.data() : nullptr,
                local != nullptr ? local->bytes.size() : 0,
                local != nullptr ? local->registration : nullptr,
                reinterpret_cast<std::uintptr_t>(bytes.data()),
                registration->key};
    }

    [[nodiscard]] std::uint64_t word() const {
        std::uint64_t value = 0;
        std::memcpy(&value, bytes.data(), sizeof value);
        return value;
    }

    Buffer bytes;
    weft_registration_t *registration = nullptr;
};

inline bool try_post(LinkEnd &end, const weft_work_t &work) {
    const weft_status_t status = end.plugin->post(end.link, &work);
    CHECK(status == WEFT_IN_PROGRESS || status == WEFT_ERR_BUSY);
    end.busy = end.busy || status == WEFT_ERR_BUSY;
    return status == WEFT_IN_PROGRESS;
}

inline void post(LinkEnd &end, const weft_work_t &work) {
    while (!try_post(end, work)) {
        poll_until([&] { return !end.busy || end.down; });
        check(!end.down, end.reason.c_str());
    }
}

/// Returns the value of its `done`.
inline std::uint64_t perform(LinkEnd &end, const weft_work_t &work) {
    const std::size_t before = end.done.size();
    post(end, work);
    poll_until([&] { return end.done.size() > before || end.down; });
    check(!end.down, end.reason.c_str());
    return end.done.back();
}

inline weft_work_t with_operand(weft_work_t work, std::uint64_t operand,
                                std::uint64_t compare = 0) {
    work.operand = operand;
    work.compare = compare;
    return work;
}

inline weft_link_stats_t stats_of(const LinkEnd &end) {
    auto stats = sized<weft_link_stats_t>();
    end.plugin->query(end.link, &stats);
    return stats;
}

} // namespace weft::test
