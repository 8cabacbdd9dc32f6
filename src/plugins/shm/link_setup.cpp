// SPDX-License-Identifier: BSD-3-Clause
// How a shm link comes up: the dialer makes the memory and greets, the acceptor checks and answers.
#include "plugins/shm/link.hpp"

#include "plugins/shm/port.hpp"

namespace weft::shm {

Link::Link(Port &port, Fd socket, State state)
    : weft_link_t{}, EventSource(port.poller(), std::move(socket)), host_(port.host()),
      state_(state), port_(port), button_(port.assign_button(*this)) {
    flags = WEFT_LINK_SENDS_AT_ONCE | WEFT_LINK_LOCAL;
    read_minimum = SIZE_MAX;
    device = device_name;
    remote = remote_.data();
}

Link::Link(Port &port, const Address &address) : Link(port, open_link_socket(), State::dialing) {
    address_ = address;
    geometry_ = port.settings().geometry;
    try_dial();
}

Link::Link(Port &port, Fd socket) : Link(port, std::move(socket), State::accepting) {
    identify_peer();
    watch(EPOLLIN);
}

void Link::retry() {
    weft_reason_t reason;
    if (state_ == State::up) {
        Hook<Unfinished>::unlink();
        wake_peer();
    } else if (state_ == State::answering) {
        finish_accepting();
    } else if (with_reason(&reason, [this] { try_dial(); }) != WEFT_OK) {
        fail(WEFT_ERR_UNREACHABLE, reason.text);
    }
}

void Link::try_dial() {
    if (!file_) {
        if (!try_connect(fd(), address_, port_.identity())) {
            return;
        }
        identify_peer();
        file_ = create_memory_file("weft-link", geometry_.file_size());
        map(file_, Role::dialer);
    }
    if (greet(std::array{port_.doorbell_file(), file_.get()})) {
        file_.reset();
        watch(EPOLLIN);
        state_ = State::greeted;
    }
}

void Link::identify_peer() {
    peer_pid_ = same_user_peer(fd());
    if (peer_pid_ != 0) {
        (void)std::snprintf(remote_.data(), remote_.size(), "pid %d", peer_pid_);
    }
}

bool Link::greet(std::span<const int> files) {
    const CanaryClaim canary = port_.settings().cma ? canary_.claim() : CanaryClaim{};
    return send_greeting(
        fd(), {format_version, geometry_, button_, port_.has_membarrier() ? 1U : 0U, canary},
        files);
}

void Link::map(const Fd &file, Role role) {
    if (sealed_size(file) != geometry_.file_size()) {
        throw Error(WEFT_ERR_PROTOCOL, "the peer's shared memory has the wrong size");
    }
    memory_ = Mapping(file, geometry_.file_size());
    charge_ = HostCharge(host_, "shm rings", memory_.size());
    max_payload = geometry_.max_payload();
    eager_limit = max_payload;
    const Channel out = geometry_.channel(memory_.data(), role);
    const Channel in = geometry_.channel(memory_.data(), opposite(role));
    baton_ = Baton(out.signals->baton, in.signals->baton, role == Role::dialer);
    out_ = Producer(out, port_.settings().bypass);
    in_ = Consumer(in, max_payload);
}

void Link::meet(const ReceivedGreeting &peer) {
    peer_doorbell_ = Doorbell(peer.files[0]);
    peer_button_ = peer.greeting.button;
    peer_has_membarrier_ = peer.greeting.membarrier != 0;
    peer_memory_ = PeerMemory(peer_pid_, peer.greeting.canary);
    if (port_.settings().cma && peer_memory_.offered()) {
        flags |= WEFT_LINK_READS;
        read_minimum = port_.settings().cma_threshold;
    }
}

void Link::become_up() {
    state_ = State::up;
    Hook<Unfinished>::unlink();
    port_.activate(*this);
}

void Link::finish_dialing() {
    weft_reason_t reason;
    const weft_status_t status = with_reason(&reason, [this] {
        if (const auto peer = receive_greeting(fd(), 1)) {
            meet(*peer);
            become_up();
        }
    });
    if (status != WEFT_OK) {
        fail(WEFT_ERR_UNREACHABLE, reason.text);
    } else if (state_ == State::up) {
        host_.up(this);
    }
}

void Link::finish_accepting() {
    weft_reason_t reason;
    const weft_status_t status = with_reason(&reason, [this] {
        if (state_ == State::accepting) {
            const auto peer = receive_greeting(fd(), 2);
            if (!peer) {
                return;
            }
            geometry_ = peer->greeting.geometry;
            map(peer->files[1], Role::acceptor);
            meet(*peer);
            state_ = State::answering;
        }
        if (greet(std::array{port_.doorbell_file()})) {
            become_up();
        }
    });
    if (status != WEFT_OK) {
        send_refusal(fd(), reason.text);
        state_ = State::discarded;
        with_reason(nullptr, [&] {
            log_to(host_, WEFT_LOG_INFO,
                   std::string("shm: refused ") + remote + ": " + reason.text);
        });
    } else if (state_ == State::up && host_.incoming(&host_, this) != WEFT_OK) {
        state_ = State::discarded;
        port_.discard(*this);
    }
}

} // namespace weft::shm
