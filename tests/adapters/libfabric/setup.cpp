// SPDX-License-Identifier: BSD-3-Clause
// What the provider says of itself, its objects' lives, and address vectors.
#include "adapters/libfabric/site.hpp"

#include <array>

namespace weft::test {
namespace {

TEST_ONCE(the_answer_has_only_the_primary_capabilities_that_were_asked_for) {
    const Info hints = provider_hints();
    hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
    hints->mode = FI_CONTEXT;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->tx_attr->msg_order = FI_ORDER_SAS;
    Info info(nullptr, fi_freeinfo);
    for (const std::uint32_t version : {FI_VERSION(1, 5), static_cast<int>(fi_version())}) {
        CHECK_EQ(ask(hints, &info, version), 0);
        CHECK(info->next == nullptr);
        CHECK_EQ(info->caps, hints->caps | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
        CHECK_EQ(info->mode, 0);
        CHECK_EQ(info->src_addrlen, 64);
        CHECK_EQ(+info->ep_attr->type, +FI_EP_RDM);
        CHECK_EQ(+info->domain_attr->threading, +FI_THREAD_DOMAIN);
        CHECK_EQ(info->ep_attr->mem_tag_format >> 63, 1);
    }
    hints->caps |= FI_MSG;
    CHECK_EQ(ask(hints, &info), 0);
    CHECK_EQ(info->ep_attr->mem_tag_format >> 62, 1);
}

TEST_ONCE(hints_that_ask_for_too_much_get_no_data) {
    const std::array<void (*)(fi_info &), 13> demands{
        [](fi_info &hints) { hints.ep_attr->type = FI_EP_MSG; },
        [](fi_info &hints) { hints.ep_attr->type = FI_EP_DGRAM; },
        [](fi_info &hints) { hints.caps = FI_MSG | FI_HMEM; },
        [](fi_info &hints) { hints.caps = FI_RMA | FI_RMA_EVENT; },
        [](fi_info &hints) { hints.addr_format = FI_SOCKADDR_IN; },
        [](fi_info &hints) { hints.domain_attr->data_progress = FI_PROGRESS_AUTO; },
        [](fi_info &hints) { hints.domain_attr->mr_cnt = SIZE_MAX; },
        [](fi_info &hints) { hints.domain_attr->max_err_data = 1025; },
        [](fi_info &hints) { hints.tx_attr->inject_size = 257; },
        [](fi_info &hints) { hints.tx_attr->msg_order = FI_ORDER_WAS; },
        [](fi_info &hints) { hints.tx_attr->op_flags = FI_COMMIT_COMPLETE; },
        [](fi_info &hints) { hints.ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT; },
        [](fi_info &hints) { hints.ep_attr->mem_tag_format = UINT64_MAX; }};
    CHECK_EQ(ask(provider_hints()), 0);
    for (std::size_t index = 0; index < demands.size(); ++index) {
        const Note note("demand", index);
        const Info hints = provider_hints();
        demands[index](*hints);
        CHECK_EQ(ask(hints), -FI_ENODATA);
    }
}

TEST_ONCE(order_at_any_size_is_granted_as_it_was_asked_for) {
    const Info hints = provider_hints();
    hints->ep_attr->max_order_waw_size = SIZE_MAX;
    Info info(nullptr, fi_freeinfo);
    CHECK_EQ(ask(hints, &info), 0);
    CHECK_EQ(info->ep_attr->max_order_waw_size, SIZE_MAX);
}

TEST_ONCE(objects_in_use_stay_open_and_an_endpoint_must_be_enabled) {
    Site site;
    for (fid *used : {site.fabric.id(), site.domain.id(), site.addresses.id(), site.queue.id(),
                      site.counter.id()}) {
        CHECK_EQ(fi_close(used), -FI_EBUSY);
    }
    CHECK_EQ(fi_ep_bind(site, site.queue.id(), FI_RECV), -FI_EOPBADSTATE);
    Opened<fid_ep> bare;
    CHECK_EQ(fi_endpoint(site.domain, site.info.get(), bare.out(), nullptr), 0);
    CHECK_EQ(receive_with(bare, {}, 1, nullptr, 0), -FI_EOPBADSTATE);
    CHECK_EQ(send_with(bare, {}, 1, nullptr, 0), -FI_EOPBADSTATE);
    CHECK_EQ(fi_enable(bare), -FI_ENOAV);
    CHECK_EQ(fi_ep_bind(bare, site.addresses.id(), 0), 0);
    CHECK_EQ(fi_enable(bare), -FI_ENOCQ);
    std::size_t length = 0;
    CHECK_EQ(fi_getname(bare.id(), nullptr, &length), -FI_ETOOSMALL);
    CHECK_EQ(length, 64);
}

TEST_ONCE(an_event_queue_holds_what_the_application_writes) {
    const Site site;
    Opened<fid_eq> events;
    fi_eq_attr attributes{.flags = FI_WRITE, .wait_obj = FI_WAIT_UNSPEC};
    CHECK_EQ(fi_eq_open(site.fabric, &attributes, events.out(), nullptr), 0);
    fi_eq_entry entry{.data = 7};
    CHECK_EQ(fi_eq_write(events, FI_NOTIFY, &entry, sizeof entry, 0), sizeof entry);
    for (const std::uint64_t flags : {FI_PEEK, 0ULL}) {
        std::uint32_t event = FI_SHUTDOWN;
        entry = {};
        CHECK_EQ(fi_eq_read(events, &event, &entry, sizeof entry, flags), sizeof entry);
        CHECK(event == FI_NOTIFY && entry.data == 7);
    }
    CHECK_EQ(fi_eq_sread(events, nullptr, &entry, sizeof entry, 1, 0), -FI_EAGAIN);
}

FI_TEST(both_kinds_of_address_vector_insert_look_up_and_remove) {
    for (const fi_av_type type : {FI_AV_TABLE, FI_AV_MAP}) {
        Site a({.av_type = type});
        Site b;
        Buffer names = a.name();
        names.resize(2 * names.size(), 0xee);
        const Buffer name = b.name();
        names.insert(names.end(), name.begin(), name.end());
        std::array<fi_addr_t, 3> at{};
        std::array<int, 3> errors{};
        CHECK_EQ(fi_av_insert(a.addresses, names.data(), 3, at.data(), FI_SYNC_ERR, errors.data()),
                 2);
        CHECK(at == std::array<fi_addr_t, 3>{0, FI_ADDR_NOTAVAIL, 1});
        CHECK(errors == std::array{0, +FI_EINVAL, 0});
        Buffer found(name.size());
        std::size_t length = found.size();
        CHECK_EQ(fi_av_lookup(a.addresses, 1, found.data(), &length), 0);
        CHECK(found == name);

        for (Site *target : {&a, &b}) {
            CHECK_EQ(receive_with(*target, {}, 1, mark(1), 0), 0);
            CHECK_EQ(send_with(a, {}, 1, mark(2), 0), 0);
            CHECK_EQ(target->succeeded(mark(1)).source, target == &a ? 0 : FI_ADDR_NOTAVAIL);
            a.succeeded(mark(2));
            CHECK_EQ(fi_av_remove(a.addresses, at.data(), 1, 0), 0);
            CHECK_EQ(send_with(a, {}, 1, mark(2), 0), -FI_EINVAL);
            CHECK_EQ(a.insert(name), 0);
        }
    }
}

TEST_ONCE(a_server_whose_clients_come_and_go_does_not_grow) {
    Site server;
    const auto serve = [&server](unsigned clients) {
        for (unsigned count = 0; count < clients; ++count) {
            Site client;
            client.insert(server.name());
            CHECK_EQ(receive_with(server, {}, 1, mark(1), 0), 0);
            CHECK_EQ(send_with(client, {}, 1, mark(2), 0), 0);
            server.succeeded(mark(1));
        }
        return heap_bytes();
    };
    const std::size_t early = serve(20);
    CHECK_LE(serve(64), early + 64 * KiB); // A connection takes about 2 KiB.
}

FI_TEST(closing_delivers_what_was_sent_and_discards_receives_in_silence) {
    setenv("WEFT_CLOSE_TIMEOUT", "never", 1);
    Site site;
    Opened<fid_ep> sibling;
    CHECK_EQ(fi_endpoint(site.domain, site.info.get(), sibling.out(), nullptr), 0);
    CHECK_EQ(fi_ep_bind(sibling, site.addresses.id(), 0), 0);
    CHECK_EQ(fi_ep_bind(sibling, site.queue.id(), FI_TRANSMIT | FI_RECV), 0);
    CHECK_EQ(fi_enable(sibling), 0);
    site.insert(site.name());

    const Buffer sent = pattern(MiB, 1);
    Buffer got(MiB);
    Buffer unused(100);
    CHECK_EQ(receive_with(sibling, unused, 2, mark(2), 0), 0);
    const iovec piece{unused.data(), unused.size()};
    const fi_msg many{&piece, nullptr, 1, FI_ADDR_UNSPEC, mark(3)};
    CHECK_EQ(fi_recvmsg(sibling, &many, FI_MULTI_RECV), 0);
    CHECK_EQ(receive_with(site, got, 1, mark(1), 0), 0);
    CHECK_EQ(send_with(sibling, sent, 1, mark(4), 0), 0);
    sibling.close();
    site.succeeded(mark(1));
    CHECK(got == sent);
    CHECK(site.entries.empty());
}

} // namespace
} // namespace weft::test
