// SPDX-License-Identifier: BSD-3-Clause
// Reads many short frames with one system call, and long ones straight to where they belong.
#include "plugins/tcp/input.hpp"

namespace weft::tcp {
namespace {

/// A shorter payload is not worth asking a place for.
constexpr std::size_t min_placed = 4096;

/// A payload of this length is worth a system call of its own.
constexpr std::size_t long_payload = 48 << 10;

} // namespace

Input::Result Input::digest(ssize_t result) {
    try {
        return body_ == Body::none ? take_frames(result) : receive_body();
    } catch (const std::bad_alloc &) {
        error_ = ENOMEM;
        return Result::ended;
    }
}

Input::Result Input::no_bytes(ssize_t result) {
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
        return Result::nothing;
    }
    error_ = result < 0 ? errno : 0;
    return Result::ended;
}

Input::Result Input::take_frames(ssize_t result) {
    std::byte *start = area_.bytes.data();
    if (result <= 0) {
        return no_bytes(result);
    }
    const auto length = static_cast<std::size_t>(result);
    const bool filled = length == read_size_;
    if (filled) {
        read_size_ = std::min(read_size_ * 4, ReadArea::max_read);
    }
    copy_bytes(start, head_.data(), head_received_);
    if (!parse({start, head_received_ + length})) {
        return Result::malformed;
    }
    return filled ? Result::more : Result::some;
}

/// `bytes` is aligned, and starts at a frame. Returns false if one is malformed.
bool Input::parse(Bytes bytes) {
    head_received_ = 0;
    while (bytes.size() >= sizeof(Prefix)) {
        const Prefix prefix = Prefix::at(bytes);
        if (!prefix.valid()) [[unlikely]] {
            if (prefix != Prefix::filler()) {
                return false;
            }
            bytes = bytes.subspan(sizeof prefix);
            continue;
        }
        if (bytes.size() < prefix.head_size()) {
            break;
        }
        if (prefix.length >= long_payload) {
            read_size_ = min_read;
        }
        if (bytes.size() < prefix.frame_size()) {
            prefix_ = prefix;
            begin_body(bytes);
            return true;
        }
        host_.frame(&link_, bytes.data() + sizeof prefix, prefix.header_length,
                    bytes.data() + prefix.head_size(), prefix.length);
        bytes = bytes.subspan(prefix.frame_size());
    }
    head_received_ = bytes.size();
    copy_bytes(head_.data(), bytes.data(), bytes.size());
    return true;
}

void Input::begin_body(Bytes bytes) {
    std::memcpy(head_.data(), bytes.data(), prefix_.head_size());
    const Bytes arrived = bytes.subspan(prefix_.head_size());
    void *to = prefix_.length < min_placed || host_.place == nullptr
                   ? nullptr
                   : host_.place(&link_, header(), prefix_.header_length, prefix_.length);
    body_ = to != nullptr ? Body::placed : Body::collected;
    if (to == nullptr) {
        pool_.lend(collected_);
        to = collected_.extend(prefix_.length);
    }
    copy_bytes(to, arrived.data(), std::min<std::size_t>(arrived.size(), prefix_.length));
    body_received_ = arrived.size();
}

/// The start of the payload, or null if it is not wanted.
std::byte *Input::body_destination() {
    if (body_ != Body::placed) {
        return body_ == Body::collected ? collected_.data() : nullptr;
    }
    void *to = host_.place(&link_, header(), prefix_.header_length, prefix_.length);
    if (to == nullptr) {
        body_ = Body::dropped;
    }
    return static_cast<std::byte *>(to);
}

Input::Result Input::receive_body() {
    const std::size_t missing = round_up(prefix_.length, 8) - body_received_;
    const std::size_t padding = std::min(missing, prefix_.padding());
    const std::size_t payload = missing - padding;
    std::byte *ahead = area_.bytes.data();
    std::byte *to = payload != 0 ? body_destination() : nullptr;

    std::uint64_t zeros = 0;
    std::array<iovec, 3> pieces{{{ahead, std::min(missing, ReadArea::max_read)}, {}, {}}};
    if (to != nullptr) {
        pieces = {{{to + body_received_, payload}, {&zeros, padding}, {ahead, read_size_}}};
    }
    msghdr message{};
    message.msg_iov = pieces.data();
    message.msg_iovlen = pieces.size();
    const ssize_t result = recvmsg(socket_, &message, 0);
    if (result <= 0) {
        return no_bytes(result);
    }

    const auto length = static_cast<std::size_t>(result);
    body_received_ += length;
    if (length >= missing) {
        if (length - missing == read_size_ && prefix_.length < long_payload) {
            read_size_ = std::min(read_size_ * 4, ReadArea::max_read);
        }
        finish_body();
        if (!parse({ahead, length - missing})) {
            return Result::malformed;
        }
    }
    return length == total_length(pieces) ? Result::more : Result::some;
}

void Input::finish_body() {
    const bool collected = std::exchange(body_, Body::none) == Body::collected;
    host_.frame(&link_, header(), prefix_.header_length, collected ? collected_.data() : nullptr,
                prefix_.length);
    pool_.reclaim(collected_);
}

} // namespace weft::tcp
