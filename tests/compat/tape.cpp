// SPDX-License-Identifier: BSD-3-Clause
// Reads, writes, records and plays the frames of a tcp link.
#include "compat/tape.hpp"

#include "harness/hex.hpp"

#include <algorithm>
#include <arpa/inet.h>
#include <cstring>
#include <map>
#include <netinet/tcp.h>
#include <optional>
#include <poll.h>
#include <sstream>
#include <unistd.h>

namespace weft::test {
namespace {

enum FrameType : std::uint8_t { hello = 1, welcome = 2, ready = 4, first_ordered = 32 };
enum GreetingField : std::uint16_t { identity = 1, name = 2, address = 7, private_data = 8 };

struct TcpPrefix {
    std::uint16_t mark = 0xf157;
    std::uint16_t header_length = 0;
    std::uint32_t length = 0;
};

sockaddr_in loopback(const std::string &port) {
    return {AF_INET, htons(static_cast<std::uint16_t>(std::stoi(port))), {htonl(INADDR_LOOPBACK)}};
}

int open_tcp_socket() {
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const timeval patience{longest_wait().count(), 0};
    const int on = 1;
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    CHECK_EQ(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), 0);
    return fd;
}

class Line {
public:
    explicit Line(int listening) : fd(accept4(listening, nullptr, nullptr, SOCK_CLOEXEC)) {
        CHECK(fd >= 0);
    }
    explicit Line(const std::string &port) : fd(open_tcp_socket()) {
        const sockaddr_in server = loopback(port);
        CHECK_EQ(connect(fd, reinterpret_cast<const sockaddr *>(&server), sizeof server), 0);
    }
    Line(const Line &) = delete;
    Line &operator=(const Line &) = delete;
    ~Line() { ::close(fd); }

    /// Nothing at the end of the stream.
    [[nodiscard]] std::optional<Utterance> hear(Speaker speaker) const {
        TcpPrefix prefix;
        do {
            if (recv(fd, &prefix, sizeof prefix, MSG_WAITALL) != sizeof prefix) {
                return std::nullopt;
            }
        } while (prefix.mark == 0x0ea8);
        CHECK_EQ(prefix.mark, TcpPrefix().mark);
        Buffer body(prefix.header_length + (prefix.length + 7) / 8 * 8);
        CHECK_EQ(recv(fd, body.data(), body.size(), MSG_WAITALL), body.size());
        const auto payload = body.begin() + prefix.header_length;
        return Utterance{speaker, {body.begin(), payload}, {payload, payload + prefix.length}};
    }

    void say(const Utterance &frame) const {
        const TcpPrefix prefix{.header_length = static_cast<std::uint16_t>(frame.header.size()),
                               .length = static_cast<std::uint32_t>(frame.payload.size())};
        Buffer bytes(sizeof prefix + frame.header.size() + (frame.payload.size() + 7) / 8 * 8);
        std::memcpy(bytes.data(), &prefix, sizeof prefix);
        std::ranges::copy(frame.payload,
                          std::ranges::copy(frame.header, bytes.begin() + sizeof prefix).out);
        // The other end may have had all that it needs, and be gone.
        (void)::send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    }

    const int fd;
};

using Fields = std::map<std::uint16_t, Buffer>;

bool is_greeting(const Utterance &frame) {
    return frame.header[0] == hello || frame.header[0] == welcome;
}

Fields fields_of(const Buffer &payload) {
    Fields fields;
    for (auto at = payload.begin(); at != payload.end();) {
        const int length = at[2] | at[3] << 8;
        CHECK(payload.end() - at >= 4 + length);
        fields[at[0] | at[1] << 8].assign(at + 4, at + 4 + length);
        at += 4 + length;
    }
    return fields;
}

Buffer payload_of(const Fields &fields) {
    Buffer payload;
    for (const auto &[id, value] : fields) {
        for (const std::size_t number : {std::size_t{id}, value.size()}) {
            payload.push_back(static_cast<std::uint8_t>(number));
            payload.push_back(static_cast<std::uint8_t>(number >> 8));
        }
        payload.insert(payload.end(), value.begin(), value.end());
    }
    return payload;
}

/// Where a header has the id of a transfer; else empty.
Space transfer_in(Buffer &header) {
    const std::uint8_t type = header[0];
    const std::size_t word = type == 35 || (type >= 43 && type <= 48) ? 4
                             : type >= 36 && type <= 39               ? 1
                                                                      : 0;
    return word != 0 ? Space(header).subspan(8 * word, 8) : Space();
}

/// The ids that the live end chooses differ from those on the tape.
class Player {
public:
    explicit Player(const Line &line) : line_(line) {}

    void say(Utterance frame) {
        if (frame.header[0] == welcome) {
            Fields fields = fields_of(frame.payload);
            std::ranges::copy(live_worker_, fields[identity].begin() + 8);
            frame.payload = payload_of(fields);
        }
        translate(frame, frame);
        line_.say(frame);
    }

    void expect(Utterance taped) {
        if (!matters(taped)) {
            return;
        }
        const Note note("the taped frame " + to_hex(taped.header));
        std::optional<Utterance> live;
        do {
            live = line_.hear(taped.speaker);
            check(live.has_value(), "the live end says more");
        } while (!matters(*live));
        CHECK_EQ(live->header[0], taped.header[0]);
        if (is_greeting(taped)) {
            Fields fields = fields_of(live->payload);
            live_worker_.assign(fields[identity].begin(), fields[identity].begin() + 8);
            CHECK(fields[private_data] == fields_of(taped.payload)[private_data]);
            return;
        }
        translate(taped, *live);
        CHECK_EQ(to_hex(live->header), to_hex(taped.header));
        CHECK_EQ(to_hex(live->payload), to_hex(taped.payload));
    }

private:
    static bool matters(const Utterance &frame) {
        return frame.header[0] >= first_ordered || frame.header[0] == ready || is_greeting(frame);
    }

    /// An id that has not come up before stands for the one in `live` from now on.
    void translate(Utterance &taped, Utterance &live) {
        const Space id = transfer_in(taped.header);
        const Space fresh = transfer_in(live.header);
        const auto entry = ids_.try_emplace({id.begin(), id.end()}, fresh.begin(), fresh.end());
        std::ranges::copy(entry.first->second, id.begin());
    }

    const Line &line_;
    Buffer live_worker_;
    std::map<Buffer, Buffer> ids_;
};

} // namespace

std::string spell_tape(const Tape &tape) {
    std::string text;
    for (const Utterance &frame : tape) {
        text += std::string{static_cast<char>(frame.speaker), ' '} + to_hex(frame.header) +
                (frame.payload.empty() ? "" : " ") + to_hex(frame.payload) + "\n";
    }
    return text;
}

Tape read_tape(const std::string &path) {
    Tape tape;
    for (const std::string &line : lines_of(path)) {
        char speaker = 0;
        std::string header;
        std::string payload;
        std::istringstream(line) >> speaker >> header >> payload;
        tape.push_back({Speaker{speaker}, from_hex(header), from_hex(payload)});
    }
    return tape;
}

Middle::Middle() : listening_(open_tcp_socket()) {
    const sockaddr_in any = loopback("0");
    CHECK_EQ(bind(listening_, reinterpret_cast<const sockaddr *>(&any), sizeof any), 0);
    CHECK_EQ(listen(listening_, 1), 0);
}

Middle::~Middle() {
    if (thread_.joinable()) {
        thread_.join();
    }
    ::close(listening_);
}

std::string Middle::address() const {
    sockaddr_in bound{};
    socklen_t size = sizeof bound;
    CHECK_EQ(getsockname(listening_, reinterpret_cast<sockaddr *>(&bound), &size), 0);
    return "127.0.0.1:" + show(ntohs(bound.sin_port));
}

void Middle::start(const std::function<void()> &body) {
    thread_ = std::thread([this, body] {
        guarded(body);
        ended_ = true;
    });
}

void Middle::finish() {
    progress_until([this] { return ended_.load(); });
    throw_deferred_failure();
}

void Middle::record(const std::string &server_port, Tape &tape) {
    start([this, server_port, &tape] {
        const Line client(listening_);
        const Line server(server_port);
        std::array<pollfd, 2> ends{{{client.fd, POLLIN, 0}, {server.fd, POLLIN, 0}}};
        while (ends[0].fd >= 0 || ends[1].fd >= 0) {
            CHECK(poll(ends.data(), 2, static_cast<int>(longest_wait().count() * 1000)) > 0);
            const bool from_client = ends[0].revents != 0;
            auto frame = from_client ? client.hear(Speaker::client) : server.hear(Speaker::server);
            if (!frame) {
                ends[from_client ? 0 : 1].fd = -1;
                continue;
            }
            if (is_greeting(*frame)) {
                Fields fields = fields_of(frame->payload);
                fields.erase(GreetingField::address);
                fields[name] = {'t', 'a', 'p', 'e', ':', '1'};
                frame->payload = payload_of(fields);
            }
            (from_client ? server : client).say(tape.emplace_back(*frame));
        }
    });
}

void Middle::play(const Tape &tape, Speaker part, const std::string &server_port) {
    start([=, this] {
        const Line line = part == Speaker::client ? Line(server_port) : Line(listening_);
        Player player(line);
        for (const Utterance &frame : tape) {
            frame.speaker == part ? player.say(frame) : player.expect(frame);
        }
        while (line.hear(part)) { // A hang-up with unread bytes would reset the connection.
        }
    });
}

} // namespace weft::test
