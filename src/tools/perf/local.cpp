// SPDX-License-Identifier: BSD-3-Clause
// Forks the local server, swaps worker addresses with it, and sees that it ends.
#include "tools/perf/local.hpp"

#include "support/error.hpp"
#include "tools/perf/pin.hpp"

#include <array>
#include <csignal>
#include <cstdlib>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace weft::perf {
namespace {

/// A socket pair made before the fork, which carries one worker address each way.
class AddressPipe {
public:
    AddressPipe() {
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends_.data()) != 0) {
            throw_errno("socketpair");
        }
    }
    AddressPipe(const AddressPipe &) = delete;
    AddressPipe &operator=(const AddressPipe &) = delete;

    ~AddressPipe() {
        for (const int end : ends_) {
            if (end >= 0) {
                close(end);
            }
        }
    }

    /// Closes the other side's end, so that its death reads as the end of the input.
    void take_end(Side side) {
        if (side == Side::server) {
            std::swap(ends_[0], ends_[1]);
        }
        close(std::exchange(ends_[1], -1));
    }

    /// If the other side is gone, the next receive() says so.
    void send(Bytes address) const {
        if (::send(ends_[0], address.data(), address.size(), MSG_NOSIGNAL) < 0 && errno != EPIPE) {
            throw_errno("cannot send the worker address");
        }
    }

    /// Empty if the other side is gone.
    [[nodiscard]] std::vector<std::byte> receive() const {
        std::vector<std::byte> address(max_address_length);
        const ssize_t length =
            TEMP_FAILURE_RETRY(recv(ends_[0], address.data(), address.size(), 0));
        address.resize(length > 0 ? static_cast<std::size_t>(length) : 0);
        return address;
    }

private:
    static constexpr std::size_t max_address_length = 65536;

    std::array<int, 2> ends_{};
};

/// Owns a child process: one that has not been joined is killed.
class Child {
public:
    explicit Child(pid_t pid) : pid_(pid) {}
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;

    ~Child() {
        if (pid_ != 0) {
            kill(pid_, SIGKILL);
            reap();
        }
    }

    /// Waits for it to end, and throws unless it succeeded.
    void join() {
        const int status = reap();
        if (WIFSIGNALED(status)) {
            throw Error(WEFT_ERR_PEER_LOST,
                        fmt::format("the peer was killed by signal {}", WTERMSIG(status)));
        }
        if (WEXITSTATUS(status) != 0) {
            throw Error(WEFT_ERR_PEER_LOST,
                        fmt::format("the peer exited with status {}", WEXITSTATUS(status)));
        }
    }

private:
    int reap() {
        int status = 0;
        TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
        pid_ = 0;
        return status;
    }

    pid_t pid_;
};

/// The child's whole life. It starts only once the parent has, so a bad setting is reported once.
int serve_parent(pid_t parent, const AddressPipe &pipe, Cpus cpus) noexcept {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool connected = false;
    try {
        const std::vector<std::byte> address = pipe.receive();
        if (address.empty() || getppid() != parent) {
            return EXIT_FAILURE;
        }
        Session session;
        session.connect(address);
        pipe.send(session.address());
        connected = true;
        run_server(session, cpus);
        return EXIT_SUCCESS;
    } catch (const std::exception &error) {
        if (!connected) { // Later failures reach the parent over the endpoint.
            std::fprintf(stderr, "weft-perf: the peer cannot start: %s\n", error.what());
        }
        return EXIT_FAILURE;
    }
}

} // namespace

Result run_local(const Options &options) {
    std::signal(SIGCHLD,
                SIG_DFL); // If it were inherited as ignored, the exit status would be lost.
    AddressPipe pipe;
    const pid_t parent = getpid();
    const pid_t pid = fork();
    if (pid < 0) {
        throw_errno("cannot fork the peer");
    }
    pipe.take_end(pid == 0 ? Side::server : Side::client);
    if (pid == 0) {
        std::exit(serve_parent(parent, pipe, options.cpus));
    }

    Child child(pid);
    if (!options.cpus.empty()) {
        pin(parent, options.cpus.front());
        pin(pid, options.cpus.back());
    }
    Session session;
    pipe.send(session.address());
    const std::vector<std::byte> address = pipe.receive();
    if (address.empty()) {
        child.join();
        throw Error(WEFT_ERR_PEER_LOST, "the peer sent no address");
    }
    session.connect(address);
    Result result = run_client(session, options.plan, options.cpus, !options.json);
    child.join();
    return result;
}

} // namespace weft::perf
