// SPDX-License-Identifier: BSD-3-Clause
// What is particular to shm: a peer that misuses the ring, denied system calls, reads and tickets.
#include "plugins/shm_peer.hpp"

#include "harness/refuse.hpp"
#include "plugins/shm/baton.hpp"
#include "plugins/shm/ticket.hpp"
#include "support/random.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <thread>

#define TEST_SHM(name) TEST_ON("shm", name)

namespace weft::test {
namespace {

using shm::Label;

void limit_descriptors(rlim_t count) {
    rlimit limit{};
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

/// Leaves far more descriptors unread at `sink` than this process may have in flight.
void clog(const FakeHost &sink) {
    limit_descriptors(128);
    const ShmPeer peer(sink);
    for (int count = 0; peer.try_greet(); ++count) {
        if (count == 100) {
            skip("descriptors in flight are not limited here");
        }
    }
    limit_descriptors(64);
}

weft_status_t read_from(const LinkEnd &end, const void *source, Buffer &to) {
    const std::array<iovec, 2> halves{{{to.data(), 100}, {to.data() + 100, to.size() - 100}}};
    return end.plugin->read(end.link, reinterpret_cast<uintptr_t>(source), halves.data(), 2);
}

bool reads(const LinkEnd &end) {
    return (end.link->flags & WEFT_LINK_READS) != 0;
}

/// Checks that a link reads `source`, unless this system forbids it.
void check_first_read(const LinkEnd &end, const Buffer &source) {
    Buffer copy(source.size());
    const weft_status_t status = read_from(end, source.data(), copy);
    if (status == WEFT_ERR_UNSUPPORTED) {
        skip("cross-memory attach is denied");
    }
    CHECK_OK(status);
    CHECK(copy == source);
}

/// Of the links' memory, by the kernel's account; a link within this process is counted twice.
std::size_t resident_link_bytes() {
    const std::unique_ptr<FILE, int (*)(FILE *)> maps(fopen("/proc/self/smaps", "re"), fclose);
    std::size_t total = 0;
    bool in_link = false;
    for (std::array<char, 512> line{}; fgets(line.data(), line.size(), maps.get()) != nullptr;) {
        const std::string_view text = line.data();
        in_link = in_link || text.find("memfd:weft-link") != text.npos;
        if (text.starts_with("Rss:") && std::exchange(in_link, false)) {
            total += std::stoul(&line[4]) * KiB;
        }
    }
    return total;
}

} // namespace

TEST_SHM(a_corrupt_slot_fails_only_its_link) {
    const std::pair<std::uint64_t, std::uint64_t> labels_and_positions[] = {
        {Label::pack(1, 0, 8), 0},
        {Label::pack(1, 12, 8), 0},
        {Label::pack(1, 72, 8), 0},
        {Label::pack(1, 16, small.max_payload() + 1), 0},
        {Label::pack(1, 16, 100), 4},
        {Label::pack(1, 16, 100), small.side_size - 64},
        {Label::pack(1, 64, 64), small.side_size - 64},
        {Label::pack(7, 16, 8), 0},
    };
    Linked pair;
    for (const auto &[label, position] : labels_and_positions) {
        const ShmPeer peer(pair.right);
        peer.greet();
        LinkEnd &end = pair.right.accept();
        peer.out.slot(0).side_position() = position;
        peer.out.slot(0).label = label;
        end.expect_down(WEFT_ERR_PROTOCOL);
        CHECK(end.frames.empty());
    }
    pair.dialer.send(make_frame(1, 8));
    pair.acceptor.expect(make_frame(1, 8));
}

TEST_SHM(a_baton_that_would_never_be_due_fails_the_link) {
    using shm::Baton;
    FakeHost host;
    for (const std::uint32_t stamp : {Baton::stamp(1, 0), Baton::stamp(0, small.slots + 1)}) {
        const ShmPeer peer(host);
        peer.greet();
        LinkEnd &end = host.accept();
        peer.out.signals->baton.label = Label::pack(stamp, 16, 8);
        end.expect_down(WEFT_ERR_PROTOCOL);
        CHECK(end.frames.empty());
    }
}

TEST_SHM(a_frame_by_baton_stays_intact_while_its_slot_is_written_again) {
    FakeHost host;
    const ShmPeer peer(host);
    peer.greet();
    LinkEnd &end = host.accept();
    shm::Slot &slot = peer.out.signals->baton;
    slot.body[1] = 7;
    slot.label = Label::pack(shm::Baton::stamp(0, 0), 8, 8);
    unsigned seen = 0;
    end.on_frame = [&](const Frame &frame) { // The host compares the payload again after this.
        slot.body[1] = 8;
        seen = frame.payload[0];
    };
    poll_until([&] { return seen != 0; });
    CHECK_EQ(seen, 7);
}

TEST_SHM(releasing_what_was_never_sent_fails_the_link) {
    FakeHost host;
    const ShmPeer peer(host);
    peer.greet();
    LinkEnd &end = host.accept();
    peer.in.signals->slots_released = 1000;
    CHECK_EQ(end.fill(8), small.slots);
    end.expect_down(WEFT_ERR_PROTOCOL);
}

TEST_SHM(a_wrong_greeting_is_refused_in_words) {
    FakeHost host;
    const auto refusal_of = [&](const std::function<void(ShmPeer &)> &spoil) {
        ShmPeer peer(host);
        spoil(peer);
        peer.greet();
        return peer.answer();
    };
    const auto unsealed = [] { return memfd_create("test", MFD_CLOEXEC); };
    CHECK_CONTAINS(refusal_of([](ShmPeer &p) { p.greeting.version = 7; }), "format 7");
    CHECK_CONTAINS(refusal_of([](ShmPeer &p) { p.greeting.geometry.slots = 17; }), "malformed");
    CHECK_CONTAINS(refusal_of([](ShmPeer &p) { p.greeting.button = ~0U; }), "malformed");
    CHECK_CONTAINS(refusal_of([](ShmPeer &p) { p.greeting.geometry.side_size *= 2; }), "size");
    CHECK_CONTAINS(refusal_of([&](ShmPeer &p) { p.file = Fd::try_open(unsealed); }), "sealed");
    CHECK_CONTAINS(refusal_of([](ShmPeer &p) { p.doorbell = create_memory_file("test", 0); }),
                   "too small");
    CHECK(host.ends.empty());
    CHECK_EQ(refusal_of([](ShmPeer &) {}), "");
}

TEST_SHM(silent_connections_are_bounded) {
    constexpr std::size_t count = 300;
    Linked pair;
    const std::size_t before = open_descriptors();
    std::vector<Fd> silent;
    for (std::size_t i = 0; i < count; ++i) {
        const int socket = silent.emplace_back(shm::open_link_socket()).get();
        CHECK(shm::try_connect(socket, shm_address_of(pair.right), {}));
        pair.right.poll();
    }
    CHECK_LE(open_descriptors(), before + count + 256);
    pair.left.dial(pair.right.address());
}

TEST_SHM(a_silent_connection_expires_while_the_port_sleeps) {
    if (!full_run()) {
        skip("it takes ten seconds, so only a full run has it");
    }
    FakeHost host;
    const ShmPeer peer(host);
    char byte = 0;
    host.sleep_until([&] { return recv(peer.socket.get(), &byte, 1, 0) == 0; });
    CHECK(host.ends.empty());
}

TEST_SHM(a_full_backlog_is_dialed_again) {
    FakeHost host;
    shm::Address address = shm_address_of(host);
    address.name = random_id();
    const Fd listener = shm::listen_at(address);
    CHECK_EQ(listen(listener.get(), 0), 0);
    const Fd first = shm::open_link_socket();
    CHECK(shm::try_connect(first.get(), address, {}));

    const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof address>>(address);
    CHECK_OK(host.try_dial({bytes.begin(), bytes.end()}));
    host.poll();
    const auto accept_one = [&] {
        return Fd::try_open([&] { return accept4(listener.get(), nullptr, nullptr, 0); });
    };
    CHECK(accept_one());
    Fd second;
    host.sleep_until([&] { return static_cast<bool>(second = accept_one()); });
    CHECK(shm::receive_greeting(second.get(), 2).has_value());
    second.reset();
    host.ends.back().expect_down(WEFT_ERR_UNREACHABLE);
}

TEST_SHM(a_greeting_waits_while_too_many_descriptors_are_in_flight) {
    Child([](const Channel &) {
        if (getuid() == 0 && setuid(65534) != 0) {
            skip("root has no such limit");
        }
        for (const bool dialer_waits : {true, false}) {
            limit_descriptors(128);
            FakeHost host;
            auto sink = std::make_unique<FakeHost>();
            if (dialer_waits) {
                clog(*sink);
            }
            CHECK_OK(host.try_dial(host.address()));
            if (!dialer_waits) {
                clog(*sink);
            }
            LinkEnd &dialer = host.ends.back();
            for (int round = 0; round < 5; ++round) {
                host.poll();
            }
            CHECK(host.ends.size() == 1 && !dialer.up && !dialer.down);
            sink.reset();
            host.sleep_until([&] { return dialer.up || dialer.down.has_value(); });
            CHECK(dialer.up);
            dialer.send(make_frame(1, 100));
            host.accept().expect(make_frame(1, 100));
        }
    }).join();
}

TEST_SHM(a_greeting_that_cannot_be_read_is_not_taken_for_a_hang_up) {
    Child([](const Channel &) {
        FakeHost host;
        const ShmPeer peer(host);
        peer.greet();
        refuse({{SYS_recvmsg, ENOMEM}});
        poll_until([&] { return !host.log_lines.empty(); });
        CHECK_CONTAINS(host.log_lines[0], "receiving the peer's greeting");
    }).join();
}

TEST_SHM(an_unreachable_peer_is_explained) {
    FakeHost host;
    const Buffer gone = FakeHost().address();
    CHECK_EQ(host.try_dial(gone), WEFT_ERR_UNREACHABLE);
    CHECK_CONTAINS(host.refusal, "gone");
    Child([&](const Channel &) {
        FakeHost own;
        refuse({{SYS_memfd_create}});
        CHECK_EQ(own.try_dial(host.address()), WEFT_ERR_SYSTEM);
        CHECK_CONTAINS(own.refusal, "memfd_create");
    }).join();
}

TEST_SHM(another_network_namespace_is_explained) {
    const FakeHost host;
    Child([&](const Channel &) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
            skip("namespaces are not available");
        }
        FakeHost own;
        CHECK_EQ(own.try_dial(host.address()), WEFT_ERR_UNREACHABLE);
        CHECK_CONTAINS(own.refusal, "network namespace");
    }).join();
}

TEST_SHM(each_side_refuses_another_user) {
    FakeHost host;
    Child([&](const Channel &) {
        if (seteuid(geteuid() + 1) != 0) {
            skip("changing user needs root");
        }
        FakeHost own;
        CHECK_EQ(own.try_dial(host.address()), WEFT_ERR_UNREACHABLE);
        CHECK_CONTAINS(own.refusal, "one user");
    }).join();
    poll_until([&] { return !host.log_lines.empty(); });
    CHECK_CONTAINS(host.log_lines[0], "one user");
}

TEST_SHM(wake_ups_survive_a_denied_membarrier) {
    for (const bool from_the_start : {true, false}) {
        Child([&](const Channel &) {
            if (from_the_start) {
                refuse({{SYS_membarrier, ENOSYS}});
            }
            Linked pair;
            for (int round = 0; round < 3; ++round) {
                for (std::size_t i = 0; i < 600; ++i) {
                    pair.dialer.send(make_frame(i, 8));
                    pair.acceptor.expect(make_frame(i, 8));
                }
                refuse({{SYS_membarrier}});
                pair.right.arm();
                CHECK(!pair.right.readable());
                pair.dialer.send(make_frame(0, 8));
                CHECK(pair.right.readable());
                pair.acceptor.expect(make_frame(0, 8));
            }
        }).join();
    }
}

TEST_SHM(a_wake_up_that_the_kernel_has_no_memory_for_is_sent_again) {
    for (const int error : {ENOMEM, ENOBUFS}) {
        Linked pair;
        pair.left.arm();
        pair.right.arm();
        bool refused = false;
        std::thread([&] {
            refused = try_refuse({{SYS_sendto, error}});
            guarded([&] { CHECK_EQ(pair.dialer.try_send(make_frame(0, 8)), WEFT_OK); });
        }).join();
        throw_deferred_failure();
        if (!refused) {
            skip("this system has no seccomp filters");
        }
        CHECK(!pair.right.readable());
        pair.left.sleep_until([&] { return pair.right.readable(); });
        pair.acceptor.expect(make_frame(0, 8));
    }
}

TEST_SHM(a_lightly_used_link_touches_few_pages) {
    Linked pair;
    for (std::size_t i = 0; i < 2000; ++i) {
        for (const auto &[from, to] :
             {std::pair(&pair.dialer, &pair.acceptor), std::pair(&pair.acceptor, &pair.dialer)}) {
            from->send(make_frame(i, 1000));
            to->expect(make_frame(i, 1000));
        }
        pair.left.arm();
        pair.right.arm();
    }
    CHECK_LE(1, resident_link_bytes());
    CHECK_LE(resident_link_bytes() / 2, 80 * KiB);
}

TEST_SHM(a_link_that_was_busy_gives_its_pages_back_and_works_on) {
    Linked pair(Overrides{{"SHRINK_AFTER", "5ms"}});
    for (int round = 0; round < 2; ++round) {
        const std::size_t count = pair.dialer.fill(30'000);
        // Nothing is freed under frames that are still unread.
        pair.right.paused = true;
        doze(std::chrono::milliseconds(20));
        pair.right.paused = false;
        CHECK_LE(count * 30'000, resident_link_bytes());
        for (std::size_t i = 0; i < count; ++i) {
            pair.acceptor.expect(make_frame(i, 30'000));
        }
        pair.right.arm();
        pair.left.sleep_until([] { return resident_link_bytes() / 2 <= 20 * page_size(); });
    }
}

TEST_SHM(a_link_gives_its_pages_back_in_the_midst_of_a_conversation) {
    Linked pair(Overrides{{"SHRINK_AFTER", "5ms"}});
    const auto exchange = [&](std::size_t length) {
        pair.dialer.send(make_frame(1, length));
        pair.acceptor.expect(make_frame(1, length));
        pair.acceptor.send(make_frame(2, 8));
        pair.dialer.expect(make_frame(2, 8));
    };
    // The last of these ends no quarter of the side area, so the reader keeps it for now.
    for (std::size_t i = 0; i < 203; ++i) {
        exchange(i < 100 ? 8 : 16 * KiB);
    }
    poll_until([&] {
        for (int i = 0; i < 20; ++i) {
            exchange(8);
            for (int idle = 0; idle < 1000; ++idle) {
                pair.right.poll(0);
            }
        }
        return resident_link_bytes() / 2 <= 20 * page_size();
    });
}

TEST_SHM(a_read_fails_once_the_peer_revokes_or_retires) {
    const Buffer source = pattern(MiB, 1);
    Buffer copy(MiB);
    for (const bool retires : {false, true}) {
        Linked pair;
        check_first_read(pair.dialer, source);
        CHECK_EQ(read_from(pair.dialer, nullptr, copy), WEFT_ERR_ACCESS);
        CHECK(reads(pair.dialer));
        if (retires) {
            pair.acceptor.retire();
        } else {
            pair.right.plugin.revoke(pair.acceptor.link);
            check_first_read(pair.acceptor, source);
        }
        CHECK_EQ(read_from(pair.dialer, source.data(), copy), WEFT_ERR_ACCESS);
        CHECK(!reads(pair.dialer) && pair.left.log_lines.empty());
    }
}

TEST_SHM(either_side_can_switch_reads_off) {
    FakeHost willing(Overrides{{"CMA_THRESHOLD", "64K"}});
    FakeHost unwilling(Overrides{{"CMA", "off"}});
    CHECK(!reads(willing.dial(unwilling.address())) && !reads(unwilling.accept()));
    CHECK_EQ(willing.dial(willing.address()).link->read_minimum, 64 * KiB);
}

TEST_SHM(a_denied_read_is_logged_once_and_not_offered_again) {
    Child([](const Channel &) {
        FakeHost host;
        host.dial(host.address());
        refuse({{SYS_process_vm_readv}});
        Buffer buffer(1000);
        for (const LinkEnd &end : host.ends) {
            CHECK_EQ(read_from(end, buffer.data(), buffer), WEFT_ERR_UNSUPPORTED);
            CHECK(!reads(end));
        }
        CHECK_EQ(host.log_lines.size(), 1);
        CHECK_CONTAINS(host.log_lines[0], "denied");
    }).join();
}

TEST_SHM(a_ticket_opens_its_memory_file_and_nothing_else) {
    const FakeHost host;
    weft_reason_t reason;
    const auto share = [&](const Fd &file) {
        shm::Ticket ticket{};
        std::size_t length = 0;
        CHECK_OK(host.plugin.share(file.get(), &ticket, &length, &reason));
        CHECK_EQ(length, sizeof ticket);
        return ticket;
    };
    int fd = -1;
    const auto attach = [&](const shm::Ticket &ticket, std::size_t length = sizeof(shm::Ticket)) {
        return host.plugin.attach(&ticket, length, &fd, &reason);
    };
    Fd file = create_memory_file("test", 4096);
    const shm::Ticket ticket = share(file);
    CHECK_OK(attach(ticket));
    Mapping(Fd::try_open([&] { return fd; }), 4096).data()[9] = std::byte{42};
    CHECK(Mapping(file, 4096).data()[9] == std::byte{42});

    CHECK_EQ(attach(ticket, 39), WEFT_ERR_PROTOCOL);
    shm::Ticket wrong = ticket;
    ++wrong.inode;
    CHECK_EQ(attach(wrong), WEFT_ERR_ACCESS);
    wrong = ticket;
    wrong.boot[0] ^= 1;
    CHECK_EQ(attach(wrong), WEFT_ERR_UNREACHABLE);
    const std::unique_ptr<FILE, int (*)(FILE *)> ordinary(tmpfile(), fclose);
    CHECK_EQ(attach(shm::issue_ticket(fileno(ordinary.get()))), WEFT_ERR_ACCESS);
    file.reset();
    CHECK_EQ(attach(ticket), WEFT_ERR_UNREACHABLE);
}

} // namespace weft::test
