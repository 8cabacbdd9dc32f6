// SPDX-License-Identifier: BSD-3-Clause
// Turns libfabric's atomic calls into Weft's atomics, one for each element.
#include "adapters/libfabric/endpoint.hpp"

#include <optional>

namespace weft::fi {
namespace {

enum class Family : std::uint8_t { plain, fetching, comparing };

struct Word {
    weft_atomic_type_t type;
    unsigned width;
};

std::optional<Word> word_of(fi_datatype type) {
    if (type <= FI_UINT64) {
        // They alternate, signed first, from the narrowest up.
        return Word{type % 2 == 0 ? WEFT_ATOMIC_SIGNED : WEFT_ATOMIC_UNSIGNED, 1U << type / 2};
    }
    if (type == FI_FLOAT || type == FI_DOUBLE) {
        return Word{WEFT_ATOMIC_FLOAT, type == FI_FLOAT ? 4U : 8U};
    }
    return {};
}

std::optional<weft_atomic_opcode_t> opcode_of(fi_op operation, Family family, bool integer) {
    const auto only_if = [](bool allowed, weft_atomic_opcode_t opcode) {
        return allowed ? std::optional(opcode) : std::nullopt;
    };
    if (family == Family::comparing) {
        // Weft compares bits, which for floating point is not the equality that libfabric means.
        return only_if(operation == FI_CSWAP && integer, WEFT_ATOMIC_COMPARE_SWAP);
    }
    switch (operation) {
    case FI_MIN:
        return WEFT_ATOMIC_MIN;
    case FI_MAX:
        return WEFT_ATOMIC_MAX;
    case FI_SUM:
        return WEFT_ATOMIC_ADD;
    case FI_PROD:
        return WEFT_ATOMIC_MULTIPLY;
    case FI_LOR:
        return WEFT_ATOMIC_LOGICAL_OR;
    case FI_LAND:
        return WEFT_ATOMIC_LOGICAL_AND;
    case FI_LXOR:
        return WEFT_ATOMIC_LOGICAL_XOR;
    case FI_BOR:
        return only_if(integer, WEFT_ATOMIC_OR);
    case FI_BAND:
        return only_if(integer, WEFT_ATOMIC_AND);
    case FI_BXOR:
        return only_if(integer, WEFT_ATOMIC_XOR);
    case FI_ATOMIC_READ:
        return only_if(family == Family::fetching, WEFT_ATOMIC_OR); // With zero.
    case FI_ATOMIC_WRITE:
        return WEFT_ATOMIC_SWAP;
    default:
        return {};
    }
}

/// An atomic without its values, if there is such a one.
std::optional<weft_atomic_t> atomic_for(fi_datatype type, fi_op operation, Family family) {
    const std::optional<Word> word = word_of(type);
    const auto opcode =
        word ? opcode_of(operation, family, word->type != WEFT_ATOMIC_FLOAT) : std::nullopt;
    if (!opcode) {
        return {};
    }
    return weft_atomic_t{
        .size = sizeof(weft_atomic_t), .opcode = *opcode, .width = word->width, .type = word->type};
}

using Arrays = std::span<const fi_ioc>;

/// Runs `use(atomic, element)` on each pair. Returns false, having done nothing, unless there are
/// just as many elements.
template <class Use> bool pair_off(std::span<weft_atomic_t> atomics, Arrays arrays, Use &&use) {
    std::size_t total = 0;
    for (const fi_ioc &array : arrays) {
        total += array.addr != nullptr ? std::min(array.count, atomic_limit + 1) : 0;
    }
    if (total != atomics.size()) {
        return false;
    }
    auto next = atomics.begin();
    for (const fi_ioc &array : arrays) {
        for (std::size_t i = 0; array.addr != nullptr && i < array.count; ++i, ++next) {
            use(*next, static_cast<std::byte *>(array.addr) + i * next->width);
        }
    }
    return true;
}

struct Call {
    Family family;
    fi_datatype type;
    fi_op operation;
    Arrays operands;
    Arrays results = {};
    Arrays compares = {};
};

ssize_t apply_call(fid_ep *handle, const Call &call, Remote remote, const Transmission &how) {
    const std::optional<weft_atomic_t> model = atomic_for(call.type, call.operation, call.family);
    if (!model || (how.flags & FI_REMOTE_CQ_DATA) != 0) {
        return -FI_EOPNOTSUPP;
    }
    const bool reads = call.operation == FI_ATOMIC_READ;
    std::size_t count = 0;
    for (const fi_ioc &array : reads ? call.results : call.operands) {
        count += std::min(array.count, atomic_limit + 1);
    }
    if (count == 0 || count > atomic_limit) {
        return count == 0 ? -FI_EINVAL : -FI_EMSGSIZE;
    }
    std::array<weft_atomic_t, atomic_limit> room;
    const std::span atomics(room.data(), count);
    std::fill(atomics.begin(), atomics.end(), *model);
    const auto take = [](std::uint64_t weft_atomic_t::*field) {
        return [field](weft_atomic_t &to, std::byte *from) {
            copy_bytes(&(to.*field), from, to.width);
        };
    };
    const auto give = [](weft_atomic_t &atomic, std::byte *to) { atomic.fetched = to; };
    const bool whole = (reads || pair_off(atomics, call.operands, take(&weft_atomic_t::operand))) &&
                       (call.family == Family::plain || pair_off(atomics, call.results, give)) &&
                       (call.family != Family::comparing ||
                        pair_off(atomics, call.compares, take(&weft_atomic_t::compare)));
    return whole ? Endpoint::of(handle).apply(atomics, remote, how) : -FI_EINVAL;
}

ssize_t apply_by_default(fid_ep *handle, const Call &call, fi_addr_t to, Remote remote,
                         void *context) {
    return apply_call(handle, call, remote, {to, context, Endpoint::of(handle).transmit_flags()});
}

ssize_t apply_described(fid_ep *handle, Family family, const fi_msg_atomic &message, Arrays results,
                        Arrays compares, std::uint64_t flags) {
    if (message.rma_iov_count != 1) {
        return -FI_EINVAL;
    }
    return apply_call(handle,
                      {family,
                       message.datatype,
                       message.op,
                       {message.msg_iov, message.iov_count},
                       results,
                       compares},
                      {message.rma_iov->addr, message.rma_iov->key},
                      {message.addr, message.context, flags});
}

/// One array, as a list that lasts to the end of the call's expression.
std::array<fi_ioc, 1> only(const void *elements, std::size_t count) {
    return {{{const_cast<void *>(elements), count}}};
}

template <Family family>
int check_valid(fid_ep * /*handle*/, fi_datatype type, fi_op operation, size_t *count) {
    if (!atomic_for(type, operation, family)) {
        return -FI_EOPNOTSUPP;
    }
    *count = atomic_limit;
    return 0;
}

} // namespace

int query_atomic(fid_domain * /*domain*/, fi_datatype type, fi_op operation,
                 fi_atomic_attr *attributes, std::uint64_t flags) {
    if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) {
        return (flags & FI_TAGGED) != 0 ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;
    }
    const Family family = flags == FI_FETCH_ATOMIC     ? Family::fetching
                          : flags == FI_COMPARE_ATOMIC ? Family::comparing
                                                       : Family::plain;
    const std::optional<weft_atomic_t> atomic = atomic_for(type, operation, family);
    if (!atomic) {
        return -FI_EOPNOTSUPP;
    }
    *attributes = {.count = atomic_limit, .size = atomic->width};
    return 0;
}

fi_ops_atomic atomic_calls{
    .size = sizeof atomic_calls,
    .write =
        [](fid_ep *handle, const void *operands, size_t count, void *, fi_addr_t to,
           std::uint64_t offset, std::uint64_t key, fi_datatype type, fi_op op, void *context) {
            return apply_by_default(handle, {Family::plain, type, op, only(operands, count)}, to,
                                    {offset, key}, context);
        },
    .writev =
        [](fid_ep *handle, const fi_ioc *operands, void **, size_t count, fi_addr_t to,
           std::uint64_t offset, std::uint64_t key, fi_datatype type, fi_op op, void *context) {
            return apply_by_default(handle, {Family::plain, type, op, {operands, count}}, to,
                                    {offset, key}, context);
        },
    .writemsg =
        [](fid_ep *handle, const fi_msg_atomic *message, std::uint64_t flags) {
            return apply_described(handle, Family::plain, *message, {}, {}, flags);
        },
    .inject =
        [](fid_ep *handle, const void *operands, size_t count, fi_addr_t to, std::uint64_t offset,
           std::uint64_t key, fi_datatype type, fi_op op) {
            return apply_call(handle, {Family::plain, type, op, only(operands, count)},
                              {offset, key}, {to, nullptr, unreported});
        },
    .readwrite =
        [](fid_ep *handle, const void *operands, size_t count, void *, void *results, void *,
           fi_addr_t to, std::uint64_t offset, std::uint64_t key, fi_datatype type, fi_op op,
           void *context) {
            return apply_by_default(
                handle, {Family::fetching, type, op, only(operands, count), only(results, count)},
                to, {offset, key}, context);
        },
    .readwritev =
        [](fid_ep *handle, const fi_ioc *operands, void **, size_t count, fi_ioc *results, void **,
           size_t result_count, fi_addr_t to, std::uint64_t offset, std::uint64_t key,
           fi_datatype type, fi_op op, void *context) {
            return apply_by_default(
                handle, {Family::fetching, type, op, {operands, count}, {results, result_count}},
                to, {offset, key}, context);
        },
    .readwritemsg =
        [](fid_ep *handle, const fi_msg_atomic *message, fi_ioc *results, void **,
           size_t result_count, std::uint64_t flags) {
            return apply_described(handle, Family::fetching, *message, {results, result_count}, {},
                                   flags);
        },
    .compwrite =
        [](fid_ep *handle, const void *operands, size_t count, void *, const void *compares, void *,
           void *results, void *, fi_addr_t to, std::uint64_t offset, std::uint64_t key,
           fi_datatype type, fi_op op, void *context) {
            return apply_by_default(handle,
                                    {Family::comparing, type, op, only(operands, count),
                                     only(results, count), only(compares, count)},
                                    to, {offset, key}, context);
        },
    .compwritev =
        [](fid_ep *handle, const fi_ioc *operands, void **, size_t count, const fi_ioc *compares,
           void **, size_t compare_count, fi_ioc *results, void **, size_t result_count,
           fi_addr_t to, std::uint64_t offset, std::uint64_t key, fi_datatype type, fi_op op,
           void *context) {
            return apply_by_default(handle,
                                    {Family::comparing,
                                     type,
                                     op,
                                     {operands, count},
                                     {results, result_count},
                                     {compares, compare_count}},
                                    to, {offset, key}, context);
        },
    .compwritemsg =
        [](fid_ep *handle, const fi_msg_atomic *message, const fi_ioc *compares, void **,
           size_t compare_count, fi_ioc *results, void **, size_t result_count,
           std::uint64_t flags) {
            return apply_described(handle, Family::comparing, *message, {results, result_count},
                                   {compares, compare_count}, flags);
        },
    .writevalid = check_valid<Family::plain>,
    .readwritevalid = check_valid<Family::fetching>,
    .compwritevalid = check_valid<Family::comparing>};

} // namespace weft::fi
