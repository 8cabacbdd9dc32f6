// SPDX-License-Identifier: BSD-3-Clause
// The wire format between two cores: every frame header and the handshake, little-endian.
#pragma once

#include "core/base/status.hpp"
#include "support/bytes.hpp"

#include <array>
#include <cstdint>

namespace weft::wire {

/// The versions that this release speaks. Two peers use the highest that they share.
constexpr std::uint16_t oldest_version = 1;
constexpr std::uint16_t newest_version = 1;

/// No frame has more payload, whatever its link allows.
constexpr std::size_t max_payload = std::size_t{1} << 20;

constexpr std::uint32_t magic = 0x74666557; // "Weft"

enum class Type : std::uint8_t {
    // These concern the link that they travel on, or are safe to repeat.
    hello = 1,     ///< Greeting + fields. The dialer's first frame.
    welcome,       ///< Greeting + fields. The acceptor agrees.
    refuse,        ///< Greeting + a reason as text. `number` is the negated status.
    ready,         ///< Lead. The dialer confirms, and the link is up.
    switch_stream, ///< Count: the ordered frames before the next one here. `number` is the epoch.
    ack,           ///< Ack.
    ask,           ///< Ack, with what the sender has sent and the credit that it waits for.
    retire,        ///< Lead. Nothing more follows on this link.
    abort,         ///< Lead + a reason as text. The endpoint is gone.
    stripe,     ///< Stripe + bytes: a chunk on any link, sent again on another if this one is lost.
    stripe_ack, ///< Count: the stripes of this link that have been applied.
    piece, ///< Lead (`number` is the header's length) + part of a frame too long for this link.

    // These make up the ordered stream.
    close = 32, ///< Lead. No new operation follows.
    tag,        ///< Tag, or TagImmediate + the message.
    am,         ///< Lead (`id`; `number` is the user header's length) + padded header + message.
    offer,      ///< Offer + padded user header + the message if enclosed, or its Source.
    chunk,      ///< Chunk + bytes of a transfer.
    pull,       ///< Transfer. `value` is how many bytes to send as chunks.
    reply,      ///< Transfer. `number` is the negated status.
    cancel,     ///< Transfer.
    forfeit,    ///< Transfer. `value` is tagged-byte credit that was asked for and is not needed.
    stream,     ///< Lead + bytes.
    put,        ///< Access + bytes.
    put_offer,  ///< Rma. The bytes come as stripes, and a reply says that all have.
    notify,     ///< Rma: `length` of the put, and the immediate data as `operand`.
    get,        ///< Rma. Answered by chunks, or by a reply if it is empty or refused.
    atomic,     ///< Rma: `id` is opcode | type << 8, `length` the width. Answered if `transfer`.
    commit,     ///< Rma: `compare` is how many refusals the sender knew of.
    flush,      ///< Rma. Its reply has the number of refusals so far, and the latest's status.
    sever,      ///< Transfer. `value` is the dialer's serial of a link that must write no more.
};

constexpr bool is_ordered(Type type) {
    return type >= Type::close;
}

/// Bits of Lead::flags, by frame type.
namespace flag {
constexpr std::uint8_t immediate = 1 << 0;  ///< tag, offer: there is immediate data.
constexpr std::uint8_t active = 1 << 1;     ///< offer: an active message, not a tagged one.
constexpr std::uint8_t enclosed = 1 << 2;   ///< offer: the message is in this frame.
constexpr std::uint8_t pushed = 1 << 3;     ///< offer: chunks follow unasked.
constexpr std::uint8_t replied = 1 << 4;    ///< offer: the sender waits for a reply.
constexpr std::uint8_t starved = 1 << 5;    ///< offer: with more credit it would have been eager.
constexpr std::uint8_t exposed = 1 << 6;    ///< offer: a Source and its SourceKeys follow.
constexpr std::uint8_t dialed = 1 << 0;     ///< sever: the sender dialled the link.
constexpr std::uint8_t answer = 1 << 0;     ///< chunk: `transfer` is the id of the receiver's get.
constexpr std::uint8_t put = 1 << 1;        ///< chunk, cancel: `transfer` is that of a put_offer.
constexpr std::uint8_t last = 1 << 0;       ///< piece: the frame is whole.
constexpr std::uint8_t final = 1 << 0;      ///< cancel: the payload is gone, matched or not.
constexpr std::uint8_t ranged = 1 << 0;     ///< flush: it names a range.
constexpr std::uint8_t persistent = 1 << 1; ///< flush: the range must become persistent.
} // namespace flag

/// The start of every header.
struct Lead {
    Type type{};
    std::uint8_t flags = 0;
    std::uint16_t id = 0;
    std::uint32_t number = 0;
};

/// The same in every version, so that any two releases can tell each other why they cannot talk.
struct Greeting {
    Lead lead;
    std::uint32_t magic = wire::magic;
    std::uint16_t oldest = oldest_version;
    std::uint16_t newest = newest_version;
};

/// A greeting's payload is a run of fields: a 16-bit Field, a 16-bit length, and the value. A
/// reader skips fields that it does not know, and bytes past those it knows in a field.
enum class Field : std::uint16_t {
    identity = 1, ///< Identity.
    name,         ///< "host:pid".
    credit,       ///< Credits: the first limits.
    eager,        ///< EagerLimits.
    link,         ///< LinkTerms.
    device,       ///< The name of the sender's device for this link.
    address,      ///< The sender's packed worker address, for further links.
    private_data,
    join, ///< Join. In the HELLO of a further link.
};

struct Identity {
    std::uint64_t worker = 0;     ///< The sender's.
    std::uint64_t target = 0;     ///< The worker that the sender believes it has reached.
    std::uint64_t context = 0;    ///< The sender's, as in its keys.
    std::uint64_t connection = 0; ///< The sender's endpoint. Counts up, and is never reused.
    std::uint64_t token = 0;      ///< That endpoint's secret, shown again on each further link.
    std::uint64_t slot = 0;       ///< Which of the endpoints between the two workers this is.
};

/// The slot of an endpoint that was made through a listener. Its HELLO has no target.
constexpr std::uint64_t no_slot = UINT64_MAX;

struct LinkTerms {
    std::uint64_t keepalive_ns = UINT64_MAX;
    /// Rises with each link that either side has lost, so a replacement outranks a dead link that
    /// one side still believes in.
    std::uint32_t generation = 0;
    std::uint32_t serial = 0; ///< The sender's number for the link.
    std::uint8_t failover = 0;
    std::uint8_t setup_only = 0;
    std::uint8_t max_rails = 0; ///< Zero if the sender sets no limit.
    std::array<std::uint8_t, 5> unused{};
};

/// The receiver's endpoint, and proof that the sender has been greeted by it.
struct Join {
    std::uint64_t connection = 0;
    std::uint64_t token = 0;
};

/// The longest messages that the sender of the greeting can take unasked.
struct EagerLimits {
    std::uint64_t tag = 0;
    std::uint64_t am = 0;
};

/// What is flow-controlled, each on its own so that one kind of traffic never stalls another.
enum class Credit : std::uint8_t {
    tag_bytes,    ///< Tagged payload sent unasked.
    tag_messages, ///< Tagged messages and notifications.
    am_bytes,     ///< `am_overhead` + padded header + payload sent unasked.
    stream_bytes,
    answers, ///< Gets, fetching atomics and flushes.
};
constexpr std::size_t credit_kinds = 5;
constexpr std::size_t am_overhead = 256;

/// Totals since the endpoint opened, so a repeated or overtaken frame does no harm.
using Credits = std::array<std::uint64_t, credit_kinds>;

struct Count {
    Lead lead;
    std::uint64_t count = 0;
};

struct Ack {
    Lead lead;
    std::uint64_t frames = 0; ///< Ordered frames delivered.

    Credits credit{};
};

struct Chunk {
    Lead lead;
    std::uint64_t transfer = 0;
    std::uint64_t offset = 0;
};

struct Stripe {
    Chunk chunk;
    std::uint64_t after = 0; ///< It waits until this many ordered frames have been delivered.
};

struct Tag {
    Lead lead;
    std::uint64_t tag = 0;
};

struct TagImmediate {
    Tag base;
    std::uint64_t immediate = 0;
};

struct Offer {
    Lead lead; ///< For an active message, as in an `am` frame.
    std::uint64_t tag = 0;
    std::uint64_t immediate = 0;
    std::uint64_t length = 0;
    std::uint64_t transfer = 0; ///< The sender's id for it.
    std::uint64_t address = 0;  ///< Where this link's `read` finds the payload; else zero.
};

/// Where a device finds an offer's payload, and the word that says whether it is still good.
struct Source {
    std::uint64_t address = 0;
    std::uint64_t guard_address = 0;
    std::uint64_t guard = 0;
};

struct SourceKey {
    std::uint64_t domain = 0;
    std::uint64_t payload = 0;
    std::uint64_t guard = 0;
};
constexpr std::size_t max_source_keys = 32;

struct Transfer {
    Lead lead;
    std::uint64_t transfer = 0;
    std::uint64_t value = 0;
};

struct Access {
    Lead lead; ///< `number` is the region's index.
    std::uint64_t secret = 0;
    std::uint64_t offset = 0;
};

struct Rma {
    Access access;
    std::uint64_t length = 0;
    std::uint64_t transfer = 0;
    std::uint64_t operand = 0;
    std::uint64_t compare = 0;
};

static_assert(sizeof(Lead) == 8 && sizeof(Greeting) == 16 && sizeof(Identity) == 48);
static_assert(sizeof(Count) == 16 && sizeof(Ack) == 56 && sizeof(Chunk) == 24);
static_assert(sizeof(Stripe) == 32 && sizeof(LinkTerms) == 24 && sizeof(Join) == 16);
static_assert(sizeof(Tag) == 16 && sizeof(TagImmediate) == 24 && sizeof(Offer) == 48);
static_assert(sizeof(Transfer) == 24 && sizeof(Access) == 24 && sizeof(Rma) == 56);
static_assert(sizeof(Source) == 24 && sizeof(SourceKey) == 24);

/// Reads a header, or raises a protocol error if there are too few bytes.
template <class Header> [[gnu::always_inline]] inline Header decode(Bytes bytes) {
    Reader reader(bytes);
    const auto header = reader.read<Header>();
    if (!reader.ok()) [[unlikely]] {
        raise(WEFT_ERR_PROTOCOL, "it sent {} bytes where a header needs {}", bytes.size(),
              sizeof header);
    }
    return header;
}

constexpr std::uint32_t encode_status(weft_status_t status) {
    return static_cast<std::uint32_t>(-status);
}

constexpr Greeting refusal(weft_status_t status) {
    return {{.type = Type::refuse, .number = encode_status(status)}};
}

/// A status that this release does not know reads as a protocol error.
constexpr weft_status_t decode_status(std::uint32_t number) {
    return number <= encode_status(last_status)
               ? static_cast<weft_status_t>(-static_cast<int>(number))
               : WEFT_ERR_PROTOCOL;
}

} // namespace weft::wire
