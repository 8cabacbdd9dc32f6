// SPDX-License-Identifier: BSD-3-Clause
// Turns frames into as few system calls and copies as their sizes allow.
#include "plugins/tcp/output.hpp"

#include <sys/socket.h>

namespace weft::tcp {
namespace {

/// A burst is written each time that it reaches this size, which also bounds what waits.
constexpr std::size_t batch_size = 256 << 10;

/// From this length on, copying a payload costs more than a system call of its own.
constexpr std::size_t direct_length = 48 << 10;

/// Up to this size a lone frame is put together on the stack, as send() is cheaper than sendmsg().
constexpr std::size_t short_frame = 512;

/// On a quiet socket the kernel copies a frame to the start of a page, and long buffers start near
/// one too. An AMD processor copies slowly to a place just past its source's offset in the page, so
/// fillers push a long payload this far in.
constexpr std::size_t lead_in = 512;

constexpr auto fillers = [] {
    std::array<Prefix, lead_in / sizeof(Prefix)> all{};
    all.fill(Prefix::filler());
    return all;
}();

constexpr std::uint64_t zeros = 0;

iovec piece_of(const void *data, std::size_t length) {
    return {const_cast<void *>(data), length};
}

[[gnu::always_inline]] inline void assemble(std::byte *to, Prefix prefix, Bytes header,
                                            Pieces payload) {
    std::memcpy(to + prefix.frame_size() - sizeof zeros, &zeros, sizeof zeros);
    std::memcpy(to, &prefix, sizeof prefix);
    copy_bytes(to + sizeof prefix, header.data(), header.size());
    to += prefix.head_size();
    for (const iovec &piece : payload) {
        copy_bytes(to, piece.iov_base, piece.iov_len);
        to += piece.iov_len;
    }
}

} // namespace

weft_status_t Output::send(Bytes header, Pieces payload, bool burst) noexcept {
    const Prefix prefix = Prefix::of(header.size(), total_length(payload));
    const bool fits =
        prefix.length < direct_length && waiting_.size() + prefix.frame_size() <= batch_size;
    if (error_ != 0 || (full_ && !fits)) {
        return WEFT_ERR_BUSY;
    }
    try {
        return fits && (burst || full_) ? gather(prefix, header, payload)
                                        : write_through(prefix, header, payload, burst);
    } catch (const std::bad_alloc &) {
        fail(ENOMEM);
        return WEFT_ERR_BUSY;
    }
}

weft_status_t Output::gather(Prefix prefix, Bytes header, Pieces payload) {
    pool_.lend(waiting_);
    assemble(waiting_.extend(prefix.frame_size()), prefix, header, payload);
    ++waiting_frames_;
    return WEFT_IN_PROGRESS;
}

weft_status_t Output::write_through(Prefix prefix, Bytes header, Pieces payload, bool burst) {
    std::array<std::byte, short_frame> assembled;
    std::array<iovec, WEFT_FRAME_MAX_IOV + 5> pieces;
    iovec *end = pieces.data();
    const std::size_t earlier = waiting_.size();
    if (earlier != 0) {
        *end++ = piece_of(waiting_.data(), earlier);
    }
    const iovec *frame = end;
    if (prefix.frame_size() <= short_frame) {
        assemble(assembled.data(), prefix, header, payload);
        *end++ = piece_of(assembled.data(), prefix.frame_size());
    } else {
        if (prefix.length >= direct_length && !burst) {
            *end++ = piece_of(fillers.data(), lead_in - prefix.head_size());
        }
        *end++ = piece_of(&prefix, sizeof prefix);
        *end++ = piece_of(header.data(), header.size());
        end = std::copy(payload.begin(), payload.end(), end);
        *end++ = piece_of(&zeros, prefix.padding());
    }

    const std::size_t written = write({pieces.data(), end});
    advance(std::min(written, earlier));
    if (written <= earlier) {
        return WEFT_ERR_BUSY;
    }
    if (!full_) {
        return WEFT_OK;
    }
    keep_remainder(Pieces(frame, static_cast<std::size_t>(end - frame)), written - earlier);
    return WEFT_IN_PROGRESS;
}

void Output::keep_remainder(Pieces frame, std::size_t written) {
    rest_of_first_ = total_length(frame) - written;
    pool_.lend(waiting_);
    std::byte *to = waiting_.extend(rest_of_first_);
    for (const iovec &piece : frame) {
        const std::size_t skipped = std::min(written, piece.iov_len);
        const Bytes rest = bytes_at(piece.iov_base, piece.iov_len).subspan(skipped);
        copy_bytes(to, rest.data(), rest.size());
        to += rest.size();
        written -= skipped;
    }
    ++waiting_frames_;
}

void Output::flush() noexcept {
    full_ = false;
    if (waiting_.size() != 0) {
        advance(write(std::array{piece_of(waiting_.data(), waiting_.size())}));
    }
}

/// Returns how much the socket took.
std::size_t Output::write(Pieces pieces) {
    msghdr message{};
    message.msg_iov = const_cast<iovec *>(pieces.data());
    message.msg_iovlen = pieces.size();
    const ssize_t result =
        pieces.size() == 1 ? ::send(socket_, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL)
                           : sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (result < 0 && errno != EAGAIN && errno != EINTR) {
        fail(errno);
        return 0;
    }
    const auto written = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
    full_ = written < total_length(pieces);
    return written;
}

/// Drops the first `written` bytes that were waiting.
void Output::advance(std::size_t written) {
    if (written == 0) {
        return;
    }
    if (written == waiting_.size()) {
        departed_ += std::exchange(waiting_frames_, 0);
        rest_of_first_ = 0;
        pool_.reclaim(waiting_);
        return;
    }
    while (written != 0) {
        if (rest_of_first_ == 0) {
            rest_of_first_ = Prefix::at(waiting_.bytes()).frame_size();
        }
        const std::size_t part = std::min(written, rest_of_first_);
        waiting_.consume(part);
        written -= part;
        rest_of_first_ -= part;
        if (rest_of_first_ == 0) {
            --waiting_frames_;
            ++departed_;
        }
    }
}

void Output::fail(int code) {
    error_ = code;
    full_ = false;
    pool_.reclaim(waiting_);
}

} // namespace weft::tcp
