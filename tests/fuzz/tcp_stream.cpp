// SPDX-License-Identifier: BSD-3-Clause
// tcp's reader on any bytes in any pieces, beside a plain reading of the format.
#include "fuzz/fuzz.hpp"
#include "plugins/tcp/input.hpp"
#include "support/fd.hpp"

#include <sys/socket.h>

namespace weft::test {
namespace {

/// Each is a header and its payload.
using Frames = std::vector<Buffer>;

/// Stops at the first frame that is malformed or incomplete.
Frames frames_in(const Buffer &stream) {
    Frames frames;
    for (Reader reader(as_bytes(stream));;) {
        const auto prefix = reader.read<tcp::Prefix>();
        if (prefix == tcp::Prefix::filler()) {
            continue;
        }
        const Bytes frame = reader.take(std::size_t{prefix.header_length} + prefix.length);
        reader.take(prefix.padding());
        if (!reader.ok() || !prefix.valid()) {
            return frames;
        }
        frames.push_back(as_buffer(frame));
    }
}

Buffer make_stream(Script &script) {
    Writer writer;
    for (std::size_t count = script.below(12); count > 0; --count) {
        const auto prefix = tcp::Prefix::of(8 * script.below(9), script.number() % 100'000);
        writer.write(prefix.header_length != 0 ? prefix : tcp::Prefix::filler());
        if (prefix.header_length != 0) {
            writer.append(as_bytes(pattern(prefix.frame_size() - sizeof prefix, count)));
        }
    }
    return script.damaged(as_buffer(writer.bytes()));
}

struct Listening : weft_link_t {
    Frames frames;
    Buffer landing;
    bool places = false;
};

constexpr weft_host_t listening_host{
    .size = sizeof(weft_host_t),
    .frame =
        [](weft_link_t *link, const void *header, std::size_t header_length, const void *payload,
           std::size_t length) {
            auto &self = *static_cast<Listening *>(link);
            Writer whole;
            whole.append(bytes_at(header, header_length));
            whole.append(bytes_at(payload != nullptr ? payload : self.landing.data(), length));
            self.frames.push_back(as_buffer(whole.bytes()));
            self.landing = Buffer();
        },
    .place = [](weft_link_t *link, const void *, std::size_t, std::size_t length) -> void * {
        auto &self = *static_cast<Listening *>(link);
        self.landing.resize(length);
        return self.places ? self.landing.data() : nullptr;
    }};

TEST_ONCE(fuzz_tcp_stream) {
    const auto area = std::make_unique<tcp::ReadArea>();
    fuzz("tcp_stream", [&](Script &script) {
        std::array<int, 2> ends{};
        CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
        const Fd near = Fd::try_open([&] { return ends[0]; });
        const Fd far = Fd::try_open([&] { return ends[1]; });
        Listening link{{}, {}, {}, script.flag()};
        tcp::BufferPool pool;
        tcp::Input input(near.get(), link, listening_host, pool, *area);

        const Buffer stream = make_stream(script);
        using enum tcp::Input::Result;
        auto result = nothing;
        for (View rest = stream; !rest.empty() && result != malformed;) {
            const std::size_t piece = script.ended() ? 64 * KiB : 1 + script.number() % (64 * KiB);
            const ssize_t sent = ::send(far.get(), rest.data(), std::min(piece, rest.size()), 0);
            CHECK(sent > 0);
            rest = rest.subspan(static_cast<std::size_t>(sent));
            do {
                result = input.receive();
            } while (result == some || result == more);
            CHECK(result != ended);
        }
        CHECK(link.frames == frames_in(stream));
    });
}

} // namespace
} // namespace weft::test
