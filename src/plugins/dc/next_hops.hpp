// SPDX-License-Identifier: BSD-3-Clause
// Makes the address handles of a RoCE port's links, without holding the worker up.
#pragma once

#include "plugins/verbs/lookup.hpp"
#include "support/poller.hpp"

namespace weft::dc {

class NextHops final : public EventSource {
    struct Errand;

public:
    /// A link, as the lookups see it. One that is destroyed gives its lookup up.
    class Seeker {
    public:
        /// Without a handle, `reason` says why. It must not post, or call the host.
        virtual void on_next_hop(verbs::Ah handle, const char *reason) noexcept = 0;

        [[nodiscard]] bool seeks_next_hop() const { return errand_ != nullptr; }

        void stop_seeking() noexcept {
            if (errand_ != nullptr) {
                std::exchange(errand_, nullptr)->seeker = nullptr;
            }
        }

    protected:
        ~Seeker() { stop_seeking(); }

    private:
        friend class NextHops;

        Errand *errand_ = nullptr;
    };

    /// Every seeker must have stopped before it is destroyed.
    NextHops(const Poller &poller, const verbs::Factory &factory)
        : EventSource(poller, Fd::open("eventfd", create)), errands_(factory, fd()) {
        watch(EPOLLIN);
    }

    /// on_next_hop() follows, when the poller dispatches.
    void find(const ibv_ah_attr &to, Seeker &seeker) {
        seeker.errand_ = &errands_.add(to);
        seeker.errand_->seeker = &seeker;
    }

private:
    struct Errand : verbs::Lookup {
        using Lookup::Lookup;
        Seeker *seeker = nullptr;
    };

    static int create() { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); }

    void ready(std::uint32_t /*events*/) override {
        eventfd_t rings = 0;
        eventfd_read(fd(), &rings);
        errands_.advance([](Errand &errand) {
            if (Seeker *seeker = errand.seeker; seeker != nullptr && errand.done()) {
                seeker->stop_seeking();
                seeker->on_next_hop(errand.take(), errand.reason());
            }
            return errand.seeker != nullptr;
        });
    }

    verbs::Lookups<Errand> errands_;
};

} // namespace weft::dc
