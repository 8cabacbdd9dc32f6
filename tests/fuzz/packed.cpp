// SPDX-License-Identifier: BSD-3-Clause
// Damaged worker addresses, port addresses and keys, and socket addresses as text. Nothing is
// dialled.
#include "fuzz/application.hpp"
#include "plugins/fake_host.hpp"
#include "plugins/shm/handshake.hpp"
#include "plugins/shm/ticket.hpp"

namespace weft::test {
namespace {

void check_refusal(weft_status_t status) {
    if (status != WEFT_OK) {
        CHECK(status == WEFT_ERR_INVALID || status == WEFT_ERR_VERSION);
        check_is_text(weft_last_error());
    }
}

void try_worker_address(const Application &application, Script &script) {
    weft_worker_t *worker = application.puppet().worker;
    Buffer brief(WEFT_SHORT_ADDRESS_LENGTH);
    CHECK_OK(weft_worker_short_address(worker, brief.data()));
    const Buffer address =
        script.damaged(script.flag() ? brief : application.puppet().address_of(1));
    std::uint64_t id = 0;
    const weft_status_t status = weft_address_id(address.data(), address.size(), &id);
    check_refusal(status);
    weft_endpoint_t *endpoint = nullptr;
    CHECK_EQ(weft_endpoint_create(worker, address.data(), address.size(), nullptr, &endpoint),
             status);
    weft_worker_progress(worker);
    weft_endpoint_destroy(endpoint);
}

/// As the local address, which is never looked up.
void try_socket_address(const Application &application, Script &script) {
    const std::string text(text_of(as_bytes(script.rest())));
    const weft_socket_address_t remote{"192.0.2.1:7000", nullptr, 0};
    const weft_socket_address_t local{text.c_str(), nullptr, 0};
    weft_endpoint_t *endpoint = nullptr;
    check_refusal(
        weft_endpoint_connect(application.puppet().worker, &remote, &local, nullptr, &endpoint));
    weft_endpoint_destroy(endpoint);
}

void try_key(const Node &node, const Buffer &genuine, Script &script) {
    Buffer packed = script.damaged(genuine);
    // A ticket for this host names no process but this one.
    const auto found =
        std::search(packed.begin(), packed.end(), boot_id().begin(), boot_id().end());
    if (const pid_t self = getpid(); packed.end() - found >= std::ptrdiff_t{sizeof(shm::Ticket)}) {
        std::memcpy(&*found + offsetof(shm::Ticket, pid), &self, sizeof self);
    }
    weft_key_t *key = nullptr;
    check_refusal(weft_key_unpack(node.context(), packed.data(), packed.size(), &key));
    const std::unique_ptr<weft_key_t, void (*)(weft_key_t *)> owned(key, weft_key_destroy);
    auto info = sized<weft_key_info_t>();
    if (void *start = nullptr; key != nullptr && weft_key_pointer(key, &start) == WEFT_OK) {
        CHECK_OK(weft_key_query(key, &info));
        CHECK_EQ(static_cast<const char *>(start)[info.length - 1], 0);
    }
}

void try_tcp_address(const FakeHost &host, Script &script) {
    Buffer address = script.damaged(host.address());
    if (script.flag()) {
        Buffer whole(WEFT_PORT_MAX_ADDRESS);
        const View brief = script.take(script.below(WEFT_SHORT_ADDRESS_LENGTH));
        whole.resize(host.plugin.expand(brief.data(), brief.size(), whole.data()));
        address = whole;
    }
    std::array<weft_path_t, 4> paths{};
    weft_reason_t reason{};
    if (host.plugin.paths(host.port(), address.data(), address.size(), paths.data(), paths.size(),
                          &reason) == 0) {
        check_is_text(reason.text);
    }
}

void try_shm_address(Script &script) {
    const Writer whole = shm::Address::expand(as_bytes(script.literal()));
    shm::Address::parse(as_bytes(script.damaged(as_buffer(whole.bytes()))));
}

TEST_ON("tcp", fuzz_packed) {
    const PuppetContext context;
    const FakeHost tcp;
    const Node node({"TRANSPORTS=shm"});
    const weft_region_params_t params{sizeof params, WEFT_ACCESS_ALL};
    weft_region_t *region = nullptr;
    CHECK_OK(weft_region_allocate(node.context(), 5000, &params, &region));
    const std::unique_ptr<weft_region_t, void (*)(weft_region_t *)> owned(region,
                                                                          weft_region_destroy);
    const void *key = nullptr;
    std::size_t length = 0;
    CHECK_OK(weft_region_key(region, &key, &length));

    fuzz("packed", [&](Script &script) {
        try {
            switch (script.below(5)) {
            case 0:
                return try_worker_address(Application(context), script);
            case 1:
                return try_socket_address(Application(context), script);
            case 2:
                return try_key(node, as_buffer(bytes_at(key, length)), script);
            case 3:
                return try_tcp_address(tcp, script);
            default:
                return try_shm_address(script);
            }
        } catch (const Error &refusal) {
            check_is_text(refusal.what());
        }
    });
}

} // namespace
} // namespace weft::test
