// SPDX-License-Identifier: BSD-3-Clause
// Everything that an endpoint has yet to send, and the order in which it goes.
#pragma once

#include "core/base/request.hpp"
#include "core/endpoint/stream.hpp"

#include <array>

namespace weft {

class Endpoint;

/// Operations of one lane keep their order. One that lacks credit holds up only its own lane.
enum class Lane : std::uint8_t { tag, am, stream, none };

/// What came of trying to send.
enum class Step : std::uint8_t {
    finished,  ///< It has no more to send for now.
    again,     ///< It has more, perhaps in another lane, and lets others be looked at first.
    link_full, ///< Nothing more can be sent.
    no_credit, ///< Its lane must wait.
    blocked,   ///< All later operations must wait.
};

struct UnfinishedTag;

/// A request that sends frames.
class Outbound : public Request, public Hook<UnfinishedTag> {
public:
    /// Completes it, from whatever state, with success if `why` is empty.
    virtual void conclude(const Failure &why) noexcept;

    void abandon(const Failure &why) noexcept override { conclude(why); }
    /// Wins if nothing has been sent.
    void cancel() noexcept override;

protected:
    Outbound(Endpoint &endpoint, Lane lane) noexcept;

    [[nodiscard]] std::string awaited() const override;

    /// Sends what it can while the stream is flowing.
    virtual Step advance() = 0;
    /// Called out of the queue, after advance() has finished.
    virtual void sent() = 0;

    /// Sends `[offset, end)` of its payload with send_chunks(), and moves `offset` on.
    virtual Step send_range(std::uint64_t &offset, std::uint64_t end);
    /// Decides whether a payload goes as stripes, which it must then outlast. If
    /// `behind_stream`, they wait at the receiver for the ordered frame that is sent next.
    void plan_chunks(std::uint64_t length, bool behind_stream);
    /// `gather(offset, length, pieces)` finds the bytes. A long range takes turns with others.
    template <class Gather>
    Step send_chunks(wire::Chunk header, std::uint64_t &offset, std::uint64_t end, Gather gather);
    [[nodiscard]] bool stripes_out() const { return stripes_out_ != 0; }
    /// Every stripe sent so far has been acknowledged.
    virtual void on_stripes_settled() {}

    /// Whether a device has work of its own, and whether a link was lost with some.
    [[nodiscard]] bool work_out() const { return work_out_ != 0; }
    [[nodiscard]] bool work_lost() const { return work_lost_; }
    /// None is left; `value` is the last one's. It may conclude or resume, and must not send.
    virtual void on_work_ended(std::uint64_t /*value*/) noexcept {}
    /// Runs as it concludes, once no device touches its buffer.
    virtual void release_pins() noexcept {}

    Endpoint &endpoint_;
    Lane lane_;
    bool begun_ = false; ///< The peer has been sent part of it.

    std::uint64_t striped_length_ = 0; ///< Zero unless the payload goes as stripes.
    OrderedStream::Position stripes_after_ = 0;

private:
    friend class SendQueue;
    friend class Rails;
    friend class DeviceWork;
    std::uint64_t stripe_id_ = 0;
    std::size_t stripes_out_ = 0;
    std::uint32_t work_out_ = 0;
    bool work_lost_ = false;
    bool queued_ = false;
    bool own_ = false;
    bool refused_ = false;
    std::uint64_t ticket_ = 0;
};

class SendQueue {
public:
    explicit SendQueue(Endpoint &endpoint);

    [[nodiscard]] std::size_t queued() const { return queued_; }
    /// How many of this side's operations have not completed.
    [[nodiscard]] std::size_t unfinished() const { return own_; }
    [[nodiscard]] bool lacks_credit(Lane lane) const {
        return !parked_[static_cast<std::size_t>(lane)].empty();
    }
    [[nodiscard]] bool replies_waiting() const { return !replies_.empty(); }

    /// Whether a frame that is emitted now overtakes nothing.
    [[nodiscard]] bool is_clear() const;

    /// Takes one of the application's operations, which is still being posted, and starts it if it
    /// can. If it may not wait, or the queue is at its limit, it is refused as busy.
    void submit(Outbound &operation, bool may_wait = true) noexcept;
    /// Takes one of Weft's own.
    void enqueue(Outbound &operation) noexcept;

    /// Sends a short frame for the peer's sake, ahead of every operation.
    void reply(const wire::Transfer &frame);
    /// Has advance() called again, in the gaps between operations, to send chunks.
    void add_bulk(Outbound &source) noexcept;
    /// Has advance() called again, ahead of all that waits, unless it is still in line.
    void resume(Outbound &operation) noexcept;
    /// Concludes it when the frames sent so far have left the process.
    void await_departure(Outbound &operation) noexcept;

    /// Sends all that can be sent.
    void pump() noexcept;
    /// The same, when progress next gets to it.
    void pump_later() noexcept;
    /// Concludes those whose frames have left.
    void note_departures() noexcept;

    void fail_all(const Failure &why) noexcept;

private:
    friend class Outbound;

    void remove(Outbound &operation) noexcept;
    void dequeue(Outbound &operation) noexcept;
    /// The short way for a new operation when nothing else waits. Returns whether that leaves
    /// nothing for pump().
    bool send_alone(Outbound &operation) noexcept;
    void send_all();
    // Each of these returns false once the link is full.
    bool resume_stream();
    bool send_replies();
    bool send_parked(List<Outbound> &lane);
    bool send_waiting();
    void send_bulk();
    Step run(Outbound &operation);

    Endpoint &endpoint_;
    std::size_t queued_ = 0;
    std::size_t own_ = 0;
    bool pumping_ = false;
    std::uint32_t ticket_epoch_ = 0; ///< The stream's, when the tickets were issued.
    List<Outbound> waiting_;
    std::array<List<Outbound>, static_cast<std::size_t>(Lane::none)> parked_;
    List<Outbound> bulk_;
    List<Outbound> departing_;
    List<Outbound, UnfinishedTag> all_;
    ByteQueue replies_;
    Task pump_task_;
};

} // namespace weft
