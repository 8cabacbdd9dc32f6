// SPDX-License-Identifier: BSD-3-Clause
// An endpoint's life: opening, binding, enabling, its options and its close.
#include "adapters/libfabric/endpoint.hpp"

#include "adapters/libfabric/info.hpp"

#include <algorithm>
#include <chrono>

namespace weft::fi {
namespace {

struct MessageCalls {
    MessageCalls() {
        add_send_calls(untagged_calls, tagged_calls);
        add_receive_calls(untagged_calls, tagged_calls);
    }

    fi_ops_msg untagged_calls{.size = sizeof untagged_calls};
    fi_ops_tagged tagged_calls{.size = sizeof tagged_calls};
};

/// Runs `body(endpoint)` as a call on it.
template <class Body> auto with_endpoint(fid *handle, Body &&body) {
    auto &endpoint = object_of<Endpoint>(handle);
    return endpoint.domain().enter([&] { return body(endpoint); });
}

bool is_minimum(int level, int name) {
    return level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV;
}

} // namespace

fi_ops_ep *Endpoint::endpoint_calls() {
    static fi_ops_ep calls{
        .size = sizeof calls,
        .cancel =
            [](::fid *handle, void *context) {
                return with_endpoint(handle, [&](Endpoint &self) { return self.cancel(context); });
            },
        .getopt =
            [](::fid *handle, int level, int name, void *value, size_t *length) {
                return with_endpoint(handle, [&](Endpoint &self) {
                    if (!is_minimum(level, name)) {
                        return -FI_ENOPROTOOPT;
                    }
                    if (std::exchange(*length, sizeof(size_t)) < sizeof(size_t)) {
                        return -FI_ETOOSMALL;
                    }
                    *static_cast<size_t *>(value) = self.multi_receive_minimum_;
                    return 0;
                });
            },
        .setopt =
            [](::fid *handle, int level, int name, const void *value, size_t length) {
                return with_endpoint(handle, [&](Endpoint &self) {
                    if (!is_minimum(level, name) || length != sizeof(size_t)) {
                        return is_minimum(level, name) ? -FI_EINVAL : -FI_ENOPROTOOPT;
                    }
                    self.multi_receive_minimum_ = *static_cast<const size_t *>(value);
                    return 0;
                });
            },
        .tx_ctx = unsupported,
        .rx_ctx = unsupported,
        .rx_size_left = unsupported,
        .tx_size_left = unsupported};
    return &calls;
}

fi_ops_cm *Endpoint::connection_calls() {
    static fi_ops_cm calls{.size = sizeof calls,
                           .setname = unsupported,
                           .getname =
                               [](::fid *handle, void *address, size_t *length) {
                                   const std::size_t room = std::exchange(*length, address_length);
                                   copy_bytes(address, object_of<Endpoint>(handle).address_.data(),
                                              std::min(room, address_length));
                                   return room < address_length ? -FI_ETOOSMALL : 0;
                               },
                           .getpeer = unsupported,
                           .connect = unsupported,
                           .listen = unsupported,
                           .accept = unsupported,
                           .reject = unsupported,
                           .shutdown = unsupported,
                           .join = unsupported};
    return &calls;
}

Endpoint::Endpoint(Domain &domain, const fi_info &info, void *context)
    : fid_ep{}, Member(domain), caps_(complete_caps(info.caps)),
      tag_bits_((caps_ & FI_MSG) != 0 ? ~untagged : UINT64_MAX),
      out_{.flags = info.tx_attr != nullptr ? info.tx_attr->op_flags & transmit_defaults : 0},
      in_{.flags = info.rx_attr != nullptr ? info.rx_attr->op_flags : 0},
      fences_(info.tx_attr != nullptr && (info.tx_attr->msg_order & fenced_orders) != 0) {
    static MessageCalls messages;
    static fi_ops generic = generic_calls(
        close<Endpoint>,
        [](::fid *handle, ::fid *object, std::uint64_t flags) {
            return with_endpoint(handle, [&](Endpoint &self) { return self.bind(*object, flags); });
        },
        [](::fid *handle, int command, void *argument) {
            return with_endpoint(handle,
                                 [&](Endpoint &self) { return self.control(command, argument); });
        });
    fid = {FI_CLASS_EP, context, &generic};
    ops = endpoint_calls();
    cm = connection_calls();
    msg = &messages.untagged_calls;
    tagged = &messages.tagged_calls;
    rma = &rma_calls;
    atomic = &atomic_calls;
    domain_.endpoints.push_back(this);
}

weft_status_t Endpoint::create_worker() {
    const weft_worker_params_t params{
        .size = sizeof params,
        // The domain's lock serializes the calls, but only such a worker may be used while another
        // thread sleeps on it.
        .flags = domain_.shared() ? std::uint64_t{WEFT_WORKER_THREAD_SAFE} : 0,
        .on_peer =
            [](void *self, weft_endpoint_t *borrowed) {
                if (static_cast<Endpoint *>(self)->enabled_) {
                    static_cast<Endpoint *>(self)->connections_.adopt(borrowed);
                }
            },
        .user_data = this};
    const weft_status_t status = create_in(worker_, [&](weft_worker_t **made) {
        return weft_worker_create(domain_.context(), &params, made);
    });
    return status != WEFT_OK ? status : weft_worker_short_address(worker(), address_.data());
}

int Endpoint::open(fid_domain *domain, fi_info *info, fid_ep **endpoint, void *context) {
    if (const char *objection = info != nullptr ? objection_to(*info) : "no fi_info") {
        log_info(objection);
        return -FI_EINVAL;
    }
    auto &owner = static_cast<Domain &>(*domain);
    return owner.enter([&] {
        std::unique_ptr<Endpoint> self(new Endpoint(owner, *info, context));
        if (const weft_status_t status = self->create_worker(); status != WEFT_OK) {
            return complain(status);
        }
        *endpoint = self.release();
        return 0;
    });
}

/// Closes the connections. Sends that the application takes to be done are waited for without
/// limit, and the peers' answers only for WEFT_CLOSE_TIMEOUT.
void Endpoint::linger() noexcept {
    const auto wait = [this] {
        // A peer may be in this very domain.
        for (Endpoint *other : domain_.endpoints) {
            other->progress();
        }
        constexpr std::uint64_t millisecond = 1'000'000;
        weft_worker_wait(worker(), millisecond);
    };
    auto reminder = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (!injects_.empty() || connections_.in_transit()) {
        wait();
        if (std::chrono::steady_clock::now() > reminder) {
            reminder = decltype(reminder)::max();
            warn("fi_close is waiting for a peer to take what was sent to it; it must make "
                 "progress");
        }
    }
    connections_.close(wait);
}

void Endpoint::tell_of_loss(weft_status_t status, const char *explanation) noexcept {
    if ((status == WEFT_ERR_PEER_LOST || status == WEFT_ERR_UNREACHABLE ||
         status == WEFT_ERR_TIMED_OUT || status == WEFT_ERR_VERSION) &&
        !std::exchange(told_of_loss_, true)) {
        warn(explanation);
    }
}

Endpoint::~Endpoint() {
    // From here on, what ends is discarded in silence.
    enabled_ = false;
    out_.queue = in_.queue = nullptr;
    std::erase(domain_.endpoints, this);
    for (Waitable *waitable : waitables_) {
        waitable->detach(*this);
    }
    while (Operation *waiting = backlog_.first()) {
        withdraw(*waiting, WEFT_ERR_CANCELED, nullptr);
    }
    claims_.clear();
    linger();
    worker_.reset();
    if (addresses_ != nullptr) {
        addresses_->detach(*this);
    }
}

int Endpoint::descriptor() const {
    int fd = -1;
    if (weft_worker_fd(worker(), &fd) != WEFT_OK) {
        throw std::runtime_error(weft_last_error());
    }
    return fd;
}

/// If this throws, neither knows of the other.
void Endpoint::attach_to(Waitable &waitable) {
    waitables_.reserve(waitables_.size() + 1);
    waitable.attach(*this);
    waitables_.push_back(&waitable);
}

int Endpoint::bind_queue(Queue &queue, std::uint64_t flags) {
    if ((flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0 ||
        (flags & (FI_TRANSMIT | FI_RECV)) == 0) {
        return -FI_EBADFLAGS;
    }
    const bool out = (flags & FI_TRANSMIT) != 0;
    const bool in = (flags & FI_RECV) != 0;
    if (&queue.domain() != &domain_ || (out && out_.queue != nullptr) ||
        (in && in_.queue != nullptr)) {
        return -FI_EINVAL;
    }
    attach_to(queue);
    for (Side *side : {out ? &out_ : nullptr, in ? &in_ : nullptr}) {
        if (side != nullptr) {
            side->queue = &queue;
            side->implied = (flags & FI_SELECTIVE_COMPLETION) != 0 ? 0 : FI_COMPLETION;
        }
    }
    return 0;
}

int Endpoint::bind_counter(Counter &counter, std::uint64_t flags) {
    const std::array<std::pair<std::uint64_t, Counter **>, 4> roles{
        {{FI_SEND, &sends_}, {FI_RECV, &receives_}, {FI_READ, &reads_}, {FI_WRITE, &writes_}}};
    if ((flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE)) != 0) {
        return -FI_EBADFLAGS; // Counting peers' accesses takes FI_RMA_EVENT.
    }
    const auto taken = [flags](const auto &role) {
        return (flags & role.first) != 0 && *role.second != nullptr;
    };
    if (&counter.domain() != &domain_ || std::ranges::any_of(roles, taken)) {
        return -FI_EINVAL;
    }
    attach_to(counter);
    for (const auto &[flag, slot] : roles) {
        *slot = (flags & flag) != 0 ? &counter : *slot;
    }
    return 0;
}

int Endpoint::bind(::fid &object, std::uint64_t flags) {
    if (enabled_) {
        return -FI_EOPBADSTATE;
    }
    switch (object.fclass) {
    case FI_CLASS_CQ:
        return bind_queue(object_of<Queue>(&object), flags);
    case FI_CLASS_CNTR:
        return bind_counter(object_of<Counter>(&object), flags);
    case FI_CLASS_AV: {
        auto &addresses = object_of<AddressVector>(&object);
        if (addresses_ != nullptr || &addresses.domain() != &domain_) {
            return -FI_EINVAL;
        }
        addresses.attach(*this);
        addresses_ = &addresses;
        return 0;
    }
    case FI_CLASS_EQ:
        return 0; // An unconnected endpoint has no events.
    default:
        return -FI_EINVAL;
    }
}

int Endpoint::enable() {
    if (addresses_ == nullptr || waitables_.empty()) {
        return addresses_ == nullptr ? -FI_ENOAV : -FI_ENOCQ;
    }
    connections_.start(worker(), *addresses_);
    enabled_ = true;
    do_chores();
    return 0;
}

int Endpoint::control(int command, void *argument) {
    if (command == FI_ENABLE) {
        return enable();
    }
    if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) {
        return -FI_ENOSYS;
    }
    std::uint64_t &flags = *static_cast<std::uint64_t *>(argument);
    const bool out = (flags & FI_TRANSMIT) != 0;
    if (out == ((flags & FI_RECV) != 0)) {
        return -FI_EINVAL;
    }
    Side &side = out ? out_ : in_;
    const std::uint64_t wanted = flags & ~(FI_TRANSMIT | FI_RECV);
    if (command == FI_GETOPSFLAG) {
        flags = side.flags;
    } else if ((wanted & ~(out ? transmit_defaults : receive_defaults)) != 0) {
        return -FI_EBADFLAGS;
    } else {
        side.flags = wanted;
    }
    return 0;
}

void Endpoint::do_chores() noexcept {
    has_chores_ = true; // If memory runs out, they are tried again at the next event.
    guarded([this] {
        await_notification();
        serve_backlog();
        has_chores_ = !backlog_.empty();
        return 0;
    });
}

ssize_t Endpoint::refuse(const Side &side, Operation &operation, weft_status_t status,
                         std::uint64_t flags) noexcept {
    // An inject call has no context, so its error is of more use as its result.
    if (!is_callers_affair(status) && (flags & unreported) == 0) {
        operation.fail(status, weft_last_error());
        end(side, operation);
        return 0;
    }
    domain_.operations.give_back(operation);
    tell_of_loss(status, weft_last_error());
    const int result = refusal(status);
    if (status == WEFT_ERR_BUSY) {
        progress();
    }
    return result;
}

} // namespace weft::fi
