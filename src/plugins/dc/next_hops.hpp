// SPDX-License-Identifier: BSD-3-Clause
// Makes the address handles of a RoCE port's links, without holding the worker up.
#pragma once

#include "plugins/verbs/lookup.hpp"
#include "support/poller.hpp"

namespace weft::dc {

class NextHops final : public EventSource {
public:
    /// Is given the handle, or none and the reason.
    using Then = std::function<void(verbs::Ah handle, const char *reason)>;

    struct Errand : verbs::Lookup {
        using Lookup::Lookup;
        Then then; ///< Emptying it gives the errand up.
    };

    NextHops(const Poller &poller, const verbs::Factory &factory)
        : EventSource(poller, Fd::open("eventfd", create)), errands_(factory, fd()) {
        watch(EPOLLIN);
    }

    /// The poller calls `then`, which must not throw. The errand lasts until that, or as long as
    /// this.
    Errand &find(const ibv_ah_attr &to, Then then) {
        Errand &errand = errands_.add(to);
        errand.then = std::move(then);
        return errand;
    }

private:
    static int create() { return eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); }

    void ready(std::uint32_t /*events*/) override {
        eventfd_t rings = 0;
        eventfd_read(fd(), &rings);
        errands_.advance([](Errand &errand) {
            if (errand.then && errand.done()) {
                std::exchange(errand.then, nullptr)(errand.take(), errand.reason());
            }
            return errand.then != nullptr;
        });
    }

    verbs::Lookups<Errand> errands_;
};

} // namespace weft::dc
