// SPDX-License-Identifier: BSD-3-Clause
// The short cut for two sides that speak in turns.
//
// Each direction has one slot apart from its ring. The side that holds the baton puts its next
// frame there, which passes the baton on. A conversation thus stays on two cache lines, and a
// processor can fetch the line for the reply while the request is handled: with a new line each
// time it does not. The frame takes no slot of the ring, and its stamp says before which slot it
// belongs.
#pragma once

#include "plugins/shm/layout.hpp"

namespace weft::shm {

class Baton {
public:
    Baton() = default;
    Baton(Slot &out, const Slot &in, bool held) : out_(&out), in_(&in), held_(held) {}

    /// Of a side's `pass`-th frame by baton, from 0, once it has written `position` slots.
    static std::uint32_t stamp(std::uint32_t pass, std::uint64_t position) {
        return static_cast<std::uint32_t>(position << pass_bits) | ((pass + 1) & pass_mask);
    }

    [[nodiscard]] bool held() const { return held_; }

    /// Gives the held baton away, with a frame that is yet to be written and published.
    [[gnu::always_inline]] Claim pass(std::uint64_t position) {
        held_ = false;
        return {out_, stamp(given_++, position)};
    }

    /// Whether it has the frame that comes before the ring's slot at `position`. Ask after reading
    /// that slot's label, or the slot could overtake it.
    [[gnu::always_inline]] [[nodiscard]] bool is_due(std::uint64_t position) const {
        return !held_ && in_->peek().stamp == stamp(taken_, position);
    }

    /// Copies the frame that is due, since the answer to a reply may come while it is in use.
    [[gnu::always_inline]] void take(Slot &copy) {
        prefetch_to_write(out_);
        std::memcpy(static_cast<void *>(&copy), in_, sizeof copy);
        held_ = true;
        ++taken_;
    }

    /// Whether the peer has written a frame that will never be due, at a reader that has come to
    /// `position` in a ring of `slots`.
    [[nodiscard]] bool is_astray(std::uint64_t position, std::uint64_t slots) const {
        const std::uint32_t seen = in_->peek().stamp;
        const std::uint32_t ahead = seen - stamp(taken_, position);
        const bool is_old = (seen & pass_mask) == (taken_ & pass_mask);
        return !is_old && (held_ || (ahead & pass_mask) != 0 || ahead >> pass_bits > slots);
    }

private:
    static constexpr unsigned pass_bits = 2;
    static constexpr std::uint32_t pass_mask = (1U << pass_bits) - 1;

    Slot *out_ = nullptr;
    const Slot *in_ = nullptr;
    std::uint32_t given_ = 0;
    std::uint32_t taken_ = 0;
    bool held_ = true;
};

} // namespace weft::shm
