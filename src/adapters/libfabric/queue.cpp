// SPDX-License-Identifier: BSD-3-Clause
// Reads completions, in the format and the release of libfabric that the application chose.
#include "adapters/libfabric/endpoint.hpp"

#include <cstring>

namespace weft::fi {
namespace {

/// A queue that is never empty makes progress on one read in so many.
constexpr unsigned progress_stride = 32;

} // namespace

/// Each format is the start of the next, so an entry is the start of the longest.
template <class Entry>
[[gnu::always_inline]] inline ssize_t Queue::take(void *buffer, std::size_t count,
                                                  fi_addr_t *sources) {
    Operation *operation = entries_.first();
    if (operation == nullptr || operation->status != WEFT_OK) {
        return operation == nullptr ? -FI_EAGAIN : -FI_EAVAIL;
    }
    std::size_t taken = 0;
    for (; taken < count && operation != nullptr && operation->status == WEFT_OK; ++taken) {
        std::memcpy(static_cast<Entry *>(buffer) + taken, &operation->entry, sizeof(Entry));
        if (sources != nullptr) {
            sources[taken] = operation->source;
        }
        domain_.operations.give_back(*entries_.pop_front());
        operation = entries_.first();
    }
    return static_cast<ssize_t>(taken);
}

template <class Entry>
[[gnu::always_inline]] inline ssize_t Queue::read(void *buffer, std::size_t count,
                                                  fi_addr_t *sources) {
    return domain_.enter([&]() __attribute__((always_inline)) {
        if (!entries_.empty() && count != 0 && ++reads_ % progress_stride != 0) {
            return take<Entry>(buffer, count, sources);
        }
        if (std::exchange(just_polled_, false) && entries_.empty() && count != 0) {
            return ssize_t{-FI_EAGAIN};
        }
        progress();
        just_polled_ = !entries_.empty();
        return take<Entry>(buffer, count, sources);
    });
}

template <class Entry>
ssize_t Queue::read_waiting(void *buffer, std::size_t count, fi_addr_t *sources, int timeout_ms) {
    return guarded([&]() -> ssize_t {
        if (!can_wait()) {
            return -FI_EINVAL;
        }
        ssize_t result = -FI_EAGAIN;
        wait([&] { return (result = take<Entry>(buffer, count, sources)) != -FI_EAGAIN; },
             timeout_ms, Interrupted::ends);
        return result;
    });
}

void Queue::hand_over_explanation(const Operation &failed, fi_cq_err_entry &out) {
    const bool has_size = domain_.api_version() >= FI_VERSION(1, 5);
    const bool lent = has_size && out.err_data_size != 0 && out.err_data != nullptr &&
                      out.err_data != explanation_.data();
    if (!lent) {
        out.err_data = explanation_.data();
    }
    const std::size_t room = lent ? out.err_data_size : explanation_.size();
    const std::size_t length = failed.explanation.copy(static_cast<char *>(out.err_data), room - 1);
    static_cast<char *>(out.err_data)[length] = '\0';
    if (has_size) {
        out.err_data_size = length + 1;
    }
}

ssize_t Queue::read_error(fi_cq_err_entry &out) {
    Operation *failed = entries_.first();
    while (failed != nullptr && failed->status == WEFT_OK) {
        failed = entries_.after(*failed);
    }
    if (failed == nullptr) {
        return -FI_EAGAIN;
    }
    std::memcpy(&out, &failed->entry, sizeof failed->entry);
    out.olen = failed->status == WEFT_ERR_TRUNCATED ? failed->overflow : 0;
    out.err = errno_of(failed->status);
    out.prov_errno = failed->status;
    hand_over_explanation(*failed, out);
    if (domain_.api_version() >= FI_VERSION(1, 20)) {
        // That release appended `src_addr`, which the headers here may not know.
        constexpr std::size_t place = offsetof(fi_cq_err_entry, err_data_size) + sizeof(size_t);
        std::memcpy(reinterpret_cast<std::byte *>(&out) + place, &failed->source,
                    sizeof(fi_addr_t));
    }
    failed->unlink();
    domain_.operations.give_back(*failed);
    return 1;
}

template <class Entry> fi_ops_cq *Queue::calls_for() {
    static constexpr auto self = [](fid_cq *handle) { return static_cast<Queue *>(handle); };
    static fi_ops_cq calls{
        .size = sizeof calls,
        .read =
            [](fid_cq *handle, void *buffer, size_t count) {
                return self(handle)->template read<Entry>(buffer, count, nullptr);
            },
        .readfrom =
            [](fid_cq *handle, void *buffer, size_t count, fi_addr_t *sources) {
                return self(handle)->template read<Entry>(buffer, count, sources);
            },
        .readerr =
            [](fid_cq *handle, fi_cq_err_entry *out, std::uint64_t) {
                return self(handle)->domain_.enter([&] { return self(handle)->read_error(*out); });
            },
        .sread =
            [](fid_cq *handle, void *buffer, size_t count, const void *, int timeout) {
                return self(handle)->template read_waiting<Entry>(buffer, count, nullptr, timeout);
            },
        .sreadfrom =
            [](fid_cq *handle, void *buffer, size_t count, fi_addr_t *sources, const void *,
               int timeout) {
                return self(handle)->template read_waiting<Entry>(buffer, count, sources, timeout);
            },
        .signal =
            [](fid_cq *handle) {
                self(handle)->signal();
                return 0;
            },
        .strerror = [](fid_cq *, int status, const void *explanation, char *to,
                       size_t room) { return explain(status, explanation, to, room); }};
    return &calls;
}

Queue::Queue(Domain &domain, const fi_cq_attr &attributes, void *context)
    : fid_cq{}, Waitable(domain, attributes.wait_obj) {
    static fi_ops generic =
        generic_calls(close<Queue>, unsupported, [](::fid *handle, int command, void *argument) {
            return object_of<Queue>(handle).control(command, argument);
        });
    fid = {FI_CLASS_CQ, context, &generic};
    ops = attributes.format == FI_CQ_FORMAT_TAGGED ? calls_for<fi_cq_tagged_entry>()
          : attributes.format == FI_CQ_FORMAT_DATA ? calls_for<fi_cq_data_entry>()
          : attributes.format == FI_CQ_FORMAT_MSG  ? calls_for<fi_cq_msg_entry>()
                                                   : calls_for<fi_cq_entry>();
}

Queue::~Queue() {
    while (Operation *operation = entries_.pop_front()) {
        domain_.operations.give_back(*operation);
    }
}

int Queue::open(fid_domain *domain, fi_cq_attr *attributes, fid_cq **queue, void *context) {
    if (!offers(attributes->wait_obj) || attributes->format > FI_CQ_FORMAT_TAGGED) {
        return -FI_ENOSYS;
    }
    if ((attributes->flags & ~FI_AFFINITY) != 0) {
        return -FI_EBADFLAGS;
    }
    if (attributes->format == FI_CQ_FORMAT_UNSPEC) {
        attributes->format = FI_CQ_FORMAT_CONTEXT;
    }
    auto &owner = static_cast<Domain &>(*domain);
    return owner.enter([&] {
        *queue = new Queue(owner, *attributes, context);
        return 0;
    });
}

int Queue::try_wait() {
    return prepare_to_sleep([this] { return !entries_.empty(); });
}

} // namespace weft::fi
