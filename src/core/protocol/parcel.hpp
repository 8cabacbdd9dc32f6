// SPDX-License-Identifier: BSD-3-Clause
// The receiver's side of a message that cannot be delivered the moment its first frame arrives.
#pragma once

#include "core/base/extents.hpp"
#include "core/base/ref.hpp"
#include "core/base/request.hpp"
#include "core/memory/buffer.hpp"
#include "core/protocol/peer.hpp"

#include <memory>

namespace weft {

class Fetch;
struct Source;

/// A buffer that waits for one message.
class Receive : public Request, public Hook<DirectedTag> {
public:
    Receive(Engine &engine, Buffer &&buffer) noexcept
        : Request(engine), buffer_(std::move(buffer)) {}

    [[nodiscard]] const Buffer &buffer() const { return buffer_; }

    /// Notes which message it has taken.
    void describe(Peer &sender, std::uint64_t length) {
        outcome().endpoint = sender.handle();
        outcome().peer = sender.pairing().peer;
        outcome().length = length;
    }

    /// Stores a whole message, as far as it fits, and completes.
    void fill(Bytes message) {
        buffer_.write(0, message.first(std::min(message.size(), buffer_.length())));
        filled();
    }

    /// It has matched, so its message would be lost.
    void cancel() noexcept override {}
    void abandon(const Failure &why) noexcept override;
    /// It found no message, and may not wait.
    void turn_away(const Failure &why) { refuse(why); }

protected:
    void move_buffer_to(void *data, std::size_t length) { buffer_.move_to(data, length); }

private:
    friend class Parcel;

    [[nodiscard]] std::string awaited() const override;

    void filled() {
        if (outcome().length <= buffer_.length()) [[likely]] {
            succeed();
        } else {
            truncated();
        }
    }
    void truncated();

    Buffer buffer_;
    Parcel *parcel_ = nullptr;
};

/// It lives while its holder (the matcher, the line of handlers or the application) has not let go,
/// and while the sender may have more to say about it.
class Parcel : public Notice {
public:
    struct LetGo {
        void operator()(Parcel *parcel) const { parcel->let_go(); }
    };
    template <class T> using Held = std::unique_ptr<T, LetGo>;

    /// Makes a `T` that is followed by `room` bytes.
    template <class T, class... Args>
    static Held<T> create(Peer &peer, std::size_t room, Args &&...args) {
        T *parcel = new (peer.engine().pool.allocate(sizeof(T) + room, Purpose::unexpected))
            T(peer, std::forward<Args>(args)...);
        parcel->block_size_ = sizeof(T) + room;
        return Held<T>(parcel);
    }

    [[nodiscard]] Peer &peer() const { return *peer_; }
    [[nodiscard]] std::uint64_t length() const { return length_; }
    [[nodiscard]] bool whole() const { return state_ == State::whole; }
    [[nodiscard]] bool offered() const { return state_ == State::offered; }
    /// Whether its payload has been fetched, or is on its way, to a receive.
    [[nodiscard]] bool taken() const { return state_ == State::taken || receive_ != nullptr; }
    [[nodiscard]] const std::byte *data() const { return data_; }

    /// Copies a whole message to `room`, which lies behind the object.
    void store(std::byte *room, Bytes message);
    /// Takes up an offer that came over `link`. `enclosed` is what follows its user header, and
    /// must last until keep() or give_to().
    void open(const wire::Offer &offer, const Link &link, Bytes enclosed);
    /// Makes room for a payload that comes unasked. Returns how much.
    std::uint64_t keep();

    /// The application knows of it, so the sender can no longer take it back.
    void mark_seen() { seen_ = true; }
    /// Moves the payload to `receive`, and completes that, now or later.
    void give_to(Receive &receive) noexcept;
    /// The holder is done with it. A payload that was not taken is dropped.
    void let_go() noexcept;

    // What the sender says.
    std::byte *place(std::uint64_t offset, std::size_t length);
    /// `data` is null if the chunk was received in place.
    void on_chunk(std::uint64_t offset, const std::byte *data, std::size_t length);
    void on_cancel(bool final);

    /// Reads what is missing straight from the sender's memory, if that works.
    void read_rest();
    /// The devices have read all of it, or it must come as chunks after all.
    void on_fetched(bool whole);
    void forget_fetch() { fetch_ = nullptr; }
    /// Turns the offer down if no receive or handler is in sight.
    void decline_if_unwanted();
    /// Nothing more will come.
    void break_off(const Failure &why) noexcept;

protected:
    explicit Parcel(Peer &peer) noexcept;
    virtual ~Parcel();

    /// Takes it, unseen, from wherever it waits.
    virtual void withdraw() noexcept = 0;
    /// A payload that came unasked is whole now.
    virtual void on_whole() noexcept = 0;
    /// Whether a later message would silently take its place if it vanished with its endpoint.
    [[nodiscard]] virtual bool leaves_gap() const { return false; }
    /// Whether it waits in an order that receives rely on.
    [[nodiscard]] virtual bool keeps_order() const { return false; }
    [[nodiscard]] virtual bool wanted() const { return false; }

private:
    friend class Receive;

    enum class State : std::uint8_t {
        whole,   ///< The payload is at data_.
        offered, ///< The sender has it.
        flowing, ///< Chunks arrive: to data_ if there is one, else to the receive.
        taken,   ///< A receive got it from the sender.
        gone,    ///< It will never come.
    };

    void fetch();
    bool read_directly();
    void on_arrived();
    /// Ends the exchange with the sender, and replies if it waits for that.
    void close(weft_status_t status) noexcept;
    /// Likewise, when the payload will never come. May destroy the parcel.
    void drop(weft_status_t reply, const Failure &why) noexcept;
    void destroy_if_unused() noexcept;

    Ref<Peer> peer_;
    std::uint64_t length_ = 0;
    std::byte *data_ = nullptr;
    Receive *receive_ = nullptr;
    std::unique_ptr<std::byte[]> storage_;
    Charge<Purpose::unexpected> storage_charge_;
    std::unique_ptr<Source> source_;
    Fetch *fetch_ = nullptr;
    std::uint64_t transfer_ = 0; ///< Zero once the exchange has ended.
    std::uint64_t address_ = 0;
    std::uint64_t expected_ = 0;
    Extents arrived_;
    std::size_t block_size_ = 0;
    std::uint32_t link_ = 0;
    State state_ = State::whole;
    bool held_ = true;
    bool seen_ = false;
    bool replied_ = false; ///< The sender waits for a reply.
};

} // namespace weft
