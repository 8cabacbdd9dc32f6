// SPDX-License-Identifier: BSD-3-Clause
// One endpoint of the provider with all that it needs, made through libfabric's API.
#include "adapters/libfabric/site.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <unistd.h>

namespace weft::test {
namespace {

/// With the process that made each, as a child must leave its parent's alone.
thread_local std::vector<std::pair<pid_t, Site *>> sites;

/// libfabric reads these once. This program is three folders below the build tree's top.
void choose_provider() {
    std::array<char, 4096> self{};
    CHECK(readlink("/proc/self/exe", self.data(), self.size() - 1) > 0);
    const std::string path = self.data();
    setenv("FI_PROVIDER_PATH", (path.substr(0, path.rfind('/')) + "/../../../.libs").c_str(), 1);
    setenv("FI_PROVIDER", "weft", 1);
}

} // namespace

Info provider_hints() {
    [[maybe_unused]] static const bool chosen = (choose_provider(), true);
    Info hints(fi_allocinfo(), fi_freeinfo);
    hints->fabric_attr->prov_name = strdup("weft");
    return hints;
}

int ask(const Info &hints, Info *answer, std::uint32_t version) {
    fi_info *found = nullptr;
    const int result = fi_getinfo(version, nullptr, nullptr, 0, hints.get(), &found);
    Info owned(found, fi_freeinfo);
    if (answer != nullptr) {
        *answer = std::move(owned);
    }
    return result;
}

Site::Site(const SiteOptions &options) {
    // Sites close one after another, so none has a peer that answers.
    setenv("WEFT_CLOSE_TIMEOUT", "1ms", 0);
    setenv("WEFT_LOG_LEVEL", "error", 0);
    const Info hints = provider_hints();
    hints->caps = options.caps;
    hints->tx_attr->msg_order = options.order;
    hints->domain_attr->threading = options.threading;
    hints->domain_attr->av_type = options.av_type;
    CHECK_EQ(ask(hints, &info, options.version), 0);
    CHECK_EQ(fi_fabric(info->fabric_attr, fabric.out(), nullptr), 0);
    CHECK_EQ(fi_domain(fabric, info.get(), domain.out(), nullptr), 0);
    fi_av_attr for_addresses{.type = options.av_type};
    CHECK_EQ(fi_av_open(domain, &for_addresses, addresses.out(), nullptr), 0);
    fi_cq_attr for_queue{.size = 2, .format = options.format, .wait_obj = FI_WAIT_FD};
    CHECK_EQ(fi_cq_open(domain, &for_queue, queue.out(), nullptr), 0);
    fi_cntr_attr for_counter{.wait_obj = FI_WAIT_UNSPEC};
    CHECK_EQ(fi_cntr_open(domain, &for_counter, counter.out(), nullptr), 0);
    CHECK_EQ(fi_endpoint(domain, info.get(), endpoint.out(), nullptr), 0);
    CHECK_EQ(fi_ep_bind(endpoint, addresses.id(), 0), 0);
    CHECK_EQ(fi_ep_bind(endpoint, queue.id(), FI_TRANSMIT | FI_RECV | options.queue_flags), 0);
    CHECK_EQ(fi_ep_bind(endpoint, counter.id(), options.counted), 0);
    CHECK_EQ(fi_enable(endpoint), 0);
    sites.emplace_back(getpid(), this);
}

Site::~Site() {
    std::erase(sites, std::pair(getpid(), this));
}

Buffer Site::name() const {
    Buffer name(64);
    std::size_t length = name.size();
    CHECK_EQ(fi_getname(endpoint.id(), name.data(), &length), 0);
    name.resize(length);
    return name;
}

fi_addr_t Site::insert(const Buffer &name) {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    CHECK_EQ(fi_av_insert(addresses, name.data(), 1, &address, 0, nullptr), 1);
    return address;
}

Opened<fid_mr> Site::expose(Space memory, std::uint64_t key, std::uint64_t access) {
    Opened<fid_mr> region;
    CHECK_EQ(
        fi_mr_reg(domain, memory.data(), memory.size(), access, 0, key, 0, region.out(), nullptr),
        0);
    CHECK_EQ(fi_mr_key(region), key);
    return region;
}

void Site::drain() {
    for (;;) {
        Entry entry{};
        const ssize_t result =
            fi_cq_readfrom(queue, static_cast<fi_cq_err_entry *>(&entry), 1, &entry.source);
        if (result == -FI_EAGAIN) {
            return;
        }
        if (result != 1) {
            CHECK_EQ(result, -FI_EAVAIL);
            CHECK_EQ(fi_cq_readerr(queue, &entry, 0), 1);
            entry.explanation = fi_cq_strerror(queue, entry.prov_errno, entry.err_data, nullptr, 0);
        }
        entries.push_back(entry);
    }
}

Entry Site::await(const void *context, Where where) {
    const auto find = [&] { return std::ranges::find(entries, context, &Entry::op_context); };
    drive_until([&] { return find() != entries.end(); }, where);
    Entry entry = *find();
    entries.erase(find());
    return entry;
}

Entry Site::succeeded(const void *context, Where where) {
    Entry entry = await(context, where);
    if (entry.err != 0) {
        fail(std::string(fi_strerror(entry.err)) + ": " + entry.explanation, where);
    }
    return entry;
}

void drive_until(const std::function<bool()> &condition, Where where) {
    const auto step = [&, self = getpid()] {
        for (const auto &[process, site] : sites) {
            if (process == self && !site->paused) {
                site->drain();
            }
        }
        return condition();
    };
    const auto deadline = std::chrono::steady_clock::now() + longest_wait();
    while (!step()) {
        if (std::chrono::steady_clock::now() > deadline) {
            fail("what the test waits for does not happen", where);
        }
    }
}

void drive_a_while() {
    drive_until([rounds = 0]() mutable { return ++rounds == 300; });
}

void insist(const std::function<ssize_t()> &call, Where where) {
    ssize_t result = call();
    if (result == -FI_EAGAIN) {
        drive_until([&] { return (result = call()) != -FI_EAGAIN; }, where);
    }
    check_equal(result, 0, "the call's result", where);
}

void Sites::synchronize() {
    constexpr std::uint64_t tag = 0x5ac;
    CHECK_EQ(receive_with(b, {}, tag, this, FI_COMPLETION), 0);
    CHECK_EQ(send_with(a, {}, tag, this, FI_COMPLETION), 0);
    a.succeeded(this);
    b.succeeded(this);
}

ssize_t send_with(fid_ep *from, View bytes, std::uint64_t tag, void *context, std::uint64_t flags) {
    const iovec piece{const_cast<std::uint8_t *>(bytes.data()), bytes.size()};
    const fi_msg_tagged message{&piece, nullptr, 1, 0, tag, 0, context, 0xda7a};
    return fi_tsendmsg(from, &message, flags);
}

ssize_t receive_with(fid_ep *at, Space space, std::uint64_t tag, void *context,
                     std::uint64_t flags) {
    const iovec piece{space.data(), space.size()};
    const fi_msg_tagged message{&piece, nullptr, 1, FI_ADDR_UNSPEC, tag, 0, context, 0};
    return fi_trecvmsg(at, &message, flags);
}

} // namespace weft::test
