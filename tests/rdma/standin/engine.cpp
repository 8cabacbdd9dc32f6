// SPDX-License-Identifier: BSD-3-Clause
// The engine's sockets and thread, and a queue pair as the sender of requests.
#include "rdma/standin/engine.hpp"

#include "support/random.hpp"

#include <csignal>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

namespace weft::standin {
namespace {

using namespace std::chrono_literals;

/// After this long without an answer, the far process is taken to be stopped or gone.
constexpr auto patience = 50ms;

struct SocketName {
    explicit SocketName(std::uint32_t number) {
        const int written = std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                                          "weft-standin/%.64s/%x", fabric_name().c_str(), number);
        length = offsetof(sockaddr_un, sun_path) + 1 + written;
    }

    sockaddr *get() { return reinterpret_cast<sockaddr *>(&address); }

    sockaddr_un address{AF_UNIX, {}};
    socklen_t length;
};

int open_socket() {
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/// Initiators have the numbers below this, and sockets the others.
constexpr std::uint32_t first_socket = 0x10000;

/// Gives a socket an unused number. Otherwise zero, with errno set.
std::uint32_t bind_number(const Fd &socket) {
    const int room = 4 << 20;
    setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    do {
        const auto number =
            static_cast<std::uint32_t>(first_socket + random_id() % ((1U << 24) - first_socket));
        if (SocketName name(number); bind(socket.get(), name.get(), name.length) == 0) {
            return number;
        }
    } while (errno == EADDRINUSE);
    return 0;
}

/// Returns errno, or zero. The call is raw because a device may read memory that has been freed.
int send_packet(const Fd &socket, const Packet &packet, Bytes data = {}) {
    SocketName name(packet.to);
    std::array<iovec, 2> pieces{{{const_cast<Packet *>(&packet), sizeof packet},
                                 {const_cast<std::byte *>(data.data()), data.size()}}};
    const msghdr message{name.get(), name.length, pieces.data(), pieces.size()};
    return syscall(SYS_sendmsg, socket.get(), &message, MSG_NOSIGNAL) < 0 ? errno : 0;
}

Packet packet_for(const Qp &qp, const Request &request) {
    const Adapter &adapter = *qp.context().adapter;
    return {.kind = Packet::Kind::request,
            .transport = qp.transport,
            .global = request.path->is_global != 0,
            .solicited = (request.flags & IBV_SEND_SOLICITED) != 0,
            .has_immediate = request.immediate.has_value(),
            .service_level = request.path->sl,
            .mtu = qp.attributes.path_mtu,
            .opcode = request.opcode,
            .from = qp.qp_base.qp_num,
            .to = request.target,
            .key = request.key,
            .source_lid = adapter.lid,
            .destination_lid = adapter.roce ? adapter.lid : request.path->dlid,
            .source = adapter.gid_at(request.path->grh.sgid_index),
            .destination = request.path->grh.dgid,
            .immediate = request.immediate.value_or(0),
            .rkey = request.rkey,
            .remote = request.remote + request.moved,
            .length = request.length - request.moved,
            .operand = request.operand,
            .swap = request.swap};
}

/// The data of a request's next packet.
Bytes gather(const Qp &qp, const Request &request, std::span<std::byte> buffer) {
    if (request.opcode != IBV_WR_SEND && request.opcode != IBV_WR_RDMA_WRITE) {
        return {};
    }
    std::size_t offset = request.moved;
    std::size_t filled = 0;
    for (const ibv_sge &piece : request.pieces) {
        require_registered(qp.qp_base.pd, piece, 0);
        const std::size_t skipped = std::min<std::size_t>(offset, piece.length);
        const std::size_t length = std::min(piece.length - skipped, buffer.size() - filled);
        copy_bytes(buffer.data() + filled, reinterpret_cast<void *>(piece.addr + skipped), length);
        offset -= skipped;
        filled += length;
    }
    return request.pieces.empty() ? Bytes(request.inlined) : buffer.first(filled);
}

void fail_request(Qp &qp, ibv_wc_status status) {
    complete_send(qp, status);
    enter_error(qp);
}

/// The retries for a target that no longer exists are hurried, to keep tests short.
void lose_packet(Qp &qp, bool vanished) {
    qp.awaited = 0;
    if (qp.transport == Transport::ud) {
        complete_send(qp, IBV_WC_SUCCESS);
    } else if (qp.attributes.timeout == 0) {
        qp.due = Clock::time_point::max();
    } else if (qp.losses++ >= qp.attributes.retry_cnt) {
        fail_request(qp, IBV_WC_RETRY_EXC_ERR);
    } else {
        qp.due = Clock::now() + 4096ns * (1LL << (vanished ? 4 : qp.attributes.timeout));
    }
}

/// Code 1 is 10 microseconds and 2 is 20; from there on every second code doubles it.
Clock::duration not_ready_delay(unsigned code) {
    code = code == 0 ? 32 : code;
    return code == 1 ? 10us : (code % 2 == 0 ? 10us : 15us) * (1 << code / 2);
}

void take_answer(Qp &qp, const Packet &packet, Bytes data) {
    Request &request = qp.requests.front();
    qp.awaited = 0;
    qp.due = {};
    if (packet.kind == Packet::Kind::lost) {
        lose_packet(qp, false);
    } else if (packet.kind == Packet::Kind::again) {
        qp.due = Clock::now() + 100us;
    } else if (packet.kind == Packet::Kind::not_ready) {
        qp.due = Clock::now() + not_ready_delay(packet.not_ready_timer);
        if (qp.attributes.rnr_retry != 7 && qp.refusals++ >= qp.attributes.rnr_retry) {
            fail_request(qp, IBV_WC_RNR_RETRY_EXC_ERR);
        }
    } else if (packet.status != IBV_WC_SUCCESS) {
        fail_request(qp, packet.status);
    } else {
        if (is_atomic(request.opcode) || request.opcode == IBV_WR_RDMA_READ) {
            scatter(qp.qp_base.pd, request.pieces, request.moved,
                    is_atomic(request.opcode) ? bytes_at(&packet.operand, 8) : data);
        }
        qp.losses = qp.refusals = 0;
        qp.last_moved = Clock::now();
        request.moved += std::min(request.length - request.moved, Engine::max_piece);
        if (request.moved == request.length) {
            complete_send(qp, IBV_WC_SUCCESS);
        }
    }
}

} // namespace

Engine::Engine()
    : sockets_(Fd::open("epoll_create", [] { return epoll_create1(EPOLL_CLOEXEC); })),
      wake_(Fd::open("eventfd", [] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); })),
      prober_(Fd::open("socket", open_socket)), initiators_(Fd::open("socket", open_socket)),
      initiators_number_(bind_number(initiators_)), serial_(random_id() >> 1) {
    epoll_event answers{EPOLLIN, {nullptr}};
    if (initiators_number_ == 0 ||
        epoll_ctl(sockets_.get(), EPOLL_CTL_ADD, initiators_.get(), &answers) != 0) {
        throw_errno("opening the socket for initiators");
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread_ = std::thread([this] { work(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Engine::~Engine() {
    {
        const auto lock = enter();
        stopping_ = true;
    }
    eventfd_write(wake_.get(), 1);
    thread_.join();
}

void Engine::work() {
    for (auto lock = enter(); !stopping_;) {
        run();
        asleep_ = busy_.empty() && unsent_.empty();
        const int timeout = asleep_ ? -1 : 1;
        lock.unlock();
        std::array<pollfd, 2> entries{{{wake_.get(), POLLIN, 0}, {sockets_.get(), POLLIN, 0}}};
        if (eventfd_t count = 0; poll(entries.data(), 2, timeout) > 0 && entries[0].revents != 0) {
            eventfd_read(wake_.get(), &count);
        }
        lock.lock();
    }
}

bool Engine::attach(Qp &qp) {
    std::uint32_t number = 0;
    if (qp.transport == Transport::dci) {
        do {
            number = 2 + last_initiator_++ % (first_socket - 2);
        } while (world().numbered.contains(number));
    } else {
        qp.socket = Fd::try_open(open_socket);
        number = qp.socket ? bind_number(qp.socket) : 0;
        if (number == 0) {
            return false;
        }
        listen(qp, true);
    }
    qp.qp_base.qp_num = number;
    world().numbered[number] = &qp;
    return true;
}

void Engine::detach(Qp &qp) {
    listen(qp, false);
    busy_.erase(&qp);
    world().numbered.erase(qp.qp_base.qp_num);
}

void Engine::listen(Qp &qp, bool wanted) {
    epoll_event event{EPOLLIN, {&qp}};
    epoll_ctl(sockets_.get(), wanted ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, qp.socket.get(), &event);
}

bool Engine::exists(std::uint32_t number) const {
    SocketName name(number);
    return connect(prober_.get(), name.get(), name.length) == 0;
}

void Engine::ring(Qp &qp, std::unique_lock<std::mutex> &lock) {
    if (busy_.insert(&qp).second) {
        qp.last_moved = Clock::now();
    }
    advance(qp);
    if (std::exchange(asleep_, false)) {
        eventfd_write(wake_.get(), 1);
    }
    while (qp.requests.size() > (qp.awaited != 0 ? 1 : 0) && qp.losses + qp.refusals == 0 &&
           qp.requests.front().opcode == IBV_WR_SEND && Clock::now() < qp.last_moved + patience) {
        if (!world().numbered.contains(qp.requests.front().target)) {
            lock.unlock();
            std::this_thread::yield();
            lock.lock();
        } else if (world().numbered[qp.requests.front().target]->health != Health::sound) {
            break;
        }
        run();
    }
}

void Engine::run() {
    std::array<epoll_event, 32> events{};
    const int ready = epoll_wait(sockets_.get(), events.data(), events.size(), 0);
    for (int i = 0; i < ready; ++i) {
        if (auto *qp = static_cast<Qp *>(events[i].data.ptr)) {
            take_request(*qp);
        } else {
            take_answers();
        }
    }
    if (!unsent_.empty()) {
        std::erase_if(unsent_, [](const Packet &packet) {
            const auto found = world().numbered.find(packet.from);
            return found == world().numbered.end() ||
                   send_packet(found->second->socket, packet) != EAGAIN;
        });
    }
    std::erase_if(busy_, [this](Qp *qp) {
        advance(*qp);
        return qp->requests.empty();
    });
    if (!unsent_.empty() && std::exchange(asleep_, false)) {
        eventfd_write(wake_.get(), 1);
    }
}

std::optional<Bytes> Engine::read_packet(const Fd &socket, Packet &packet) {
    std::array<iovec, 2> pieces{{{&packet, sizeof packet}, {incoming_.data(), incoming_.size()}}};
    const ssize_t length = readv(socket.get(), pieces.data(), pieces.size());
    if (length < static_cast<ssize_t>(sizeof packet)) {
        return std::nullopt;
    }
    return Bytes(incoming_).first(length - sizeof packet);
}

void Engine::take_request(Qp &qp) {
    Packet packet{};
    if (const auto data = read_packet(qp.socket, packet);
        data && packet.kind == Packet::Kind::request) {
        answer(qp, packet, *data);
    }
}

void Engine::take_answers() {
    Packet packet{};
    while (const auto data = read_packet(initiators_, packet)) {
        for (Qp *qp : busy_) {
            if (qp->awaited == packet.serial) {
                packet.kind = qp->context().adapter->up ? packet.kind : Packet::Kind::lost;
                take_answer(*qp, packet, *data);
            }
        }
    }
}

void Engine::answer(Qp &qp, const Packet &request, Bytes data) {
    Packet reply = request;
    const Bytes result = respond(qp, reply, data);
    if (request.transport == Transport::ud) {
        return;
    }
    std::swap(reply.from, reply.to);
    int error = send_packet(qp.socket, reply, result);
    if (error == EFAULT) {
        // The pages were unmapped under their registration. A device would read the old ones.
        std::memset(outgoing_.data(), 0xdd, result.size());
        error = send_packet(qp.socket, reply, Bytes(outgoing_).first(result.size()));
    }
    if (error != 0 && error != ECONNREFUSED) {
        reply.kind = result.empty() ? reply.kind : Packet::Kind::again;
        unsent_.push_back(reply);
    }
}

void Engine::advance(Qp &qp) {
    while (!qp.requests.empty() && Clock::now() >= qp.due) {
        if (qp.awaited == 0) {
            transmit(qp);
        } else if (exists(qp.requests.front().target)) {
            qp.due = Clock::now() + patience;
        } else {
            take_answers(); // It may have answered before it went.
            if (qp.awaited != 0) {
                lose_packet(qp, true);
            }
        }
    }
}

void Engine::transmit(Qp &qp) {
    if (!qp.context().adapter->up) {
        lose_packet(qp, false);
        return;
    }
    Packet packet = packet_for(qp, qp.requests.front());
    packet.serial = ++serial_;
    const bool datagram = qp.transport == Transport::ud;
    packet.from = datagram ? packet.from : initiators_number_;
    const int error = send_packet(datagram ? qp.socket : initiators_, packet,
                                  gather(qp, qp.requests.front(), outgoing_));
    const Clock::time_point now = Clock::now();
    if (error == ECONNREFUSED || (error != 0 && datagram && now > qp.last_moved + patience)) {
        lose_packet(qp, true);
    } else if (error != 0) {
        qp.due = now + 20us;
    } else if (datagram) {
        qp.last_moved = now;
        complete_send(qp, IBV_WC_SUCCESS);
    } else {
        qp.awaited = packet.serial;
        qp.due = now + patience;
    }
}

} // namespace weft::standin
