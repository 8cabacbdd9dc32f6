// SPDX-License-Identifier: BSD-3-Clause
// Answers fi_getinfo(): checks the hints against what the provider does, and describes that.
//
// Later releases of libfabric have longer structs. So libfabric allocates them, and this file
// neither copies one whole nor reads past the fields that it knows.
#include "adapters/libfabric/info.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string>

namespace weft::fi {
namespace {

constexpr std::uint64_t message_caps = FI_MSG | FI_TAGGED;
constexpr std::uint64_t access_caps = FI_RMA | FI_ATOMIC;
constexpr std::uint64_t access_modifiers = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr std::uint64_t reach_caps = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr std::uint64_t transmit_caps = message_caps | access_caps | FI_SEND | FI_READ | FI_WRITE;
constexpr std::uint64_t receive_caps = message_caps | access_caps | FI_RECV | FI_REMOTE_READ |
                                       FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV |
                                       FI_SOURCE;
constexpr std::uint64_t all_caps = transmit_caps | receive_caps | reach_caps;
/// FI_REMOTE_CQ_DATA was a capability once, and some programs still ask for it.
constexpr std::uint64_t known_caps = all_caps | FI_REMOTE_CQ_DATA;

constexpr std::uint64_t free_orders = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
                                      FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
constexpr std::uint32_t protocol = FI_PROV_SPECIFIC | 0x77656674; // "weft"
/// What is reported for things that only memory limits.
constexpr std::size_t plenty = 1 << 20;
/// The modes of memory registration from before libfabric 1.5.
constexpr int mr_basic = 1 << 0;
constexpr int mr_scalable = 1 << 1;

bool beyond(std::uint64_t asked, std::uint64_t offered) {
    return (asked & ~offered) != 0;
}

bool names_another(const char *name) {
    return name != nullptr && strcasecmp(name, provider_name) != 0;
}

/// The attributes that the hints give, or ones that ask for nothing.
template <class Attributes> const Attributes &given(const Attributes *attributes) {
    static constexpr Attributes none{};
    return attributes != nullptr ? *attributes : none;
}

/// The first objection that holds.
const char *first_of(std::initializer_list<std::pair<bool, const char *>> objections) {
    for (const auto &[holds, words] : objections) {
        if (holds) {
            return words;
        }
    }
    return nullptr;
}

const char *objection_to(const fi_ep_attr &asked, std::uint64_t caps) {
    return first_of({
        {asked.type != FI_EP_UNSPEC && asked.type != FI_EP_RDM,
         "an endpoint that is not FI_EP_RDM"},
        {asked.protocol != FI_PROTO_UNSPEC && asked.protocol != protocol, "another protocol"},
        {asked.protocol_version > 1, "a later protocol"},
        {asked.max_msg_size > SSIZE_MAX, "messages longer than SSIZE_MAX"},
        {(asked.mem_tag_format & untagged) != 0 && !beyond(message_caps, caps),
         "64 bits of tag beside FI_MSG"},
        {asked.tx_ctx_cnt > 1 || asked.rx_ctx_cnt > 1, "scalable endpoints or shared contexts"},
        {asked.auth_key_size != 0, "authorization keys"},
    });
}

const char *objection_to(const fi_domain_attr &asked, std::uint64_t caps) {
    return first_of({
        {names_another(asked.name), "another domain"},
        {asked.data_progress == FI_PROGRESS_AUTO, "FI_PROGRESS_AUTO"},
        {(asked.mr_mode & mr_basic) != 0 && (caps & access_caps) != 0, "FI_MR_BASIC"},
        {asked.cq_data_size > sizeof(std::uint64_t), "more than 8 bytes of CQ data"},
        {asked.mr_key_size > sizeof(std::uint64_t), "keys of more than 8 bytes"},
        {asked.mr_iov_limit > 1, "scattered memory regions"},
        {asked.max_ep_tx_ctx > 1 || asked.max_ep_rx_ctx > 1 || asked.max_ep_stx_ctx != 0 ||
             asked.max_ep_srx_ctx != 0,
         "scalable endpoints or shared contexts"},
        {std::max({asked.cq_cnt, asked.ep_cnt, asked.tx_ctx_cnt, asked.rx_ctx_cnt, asked.cntr_cnt,
                   asked.mr_cnt}) > plenty,
         "more than 1048576 objects of a kind"},
        {asked.max_err_data > explanation_limit, "more than 1024 bytes of error data"},
        {beyond(asked.caps, reach_caps), "a domain capability"},
        {asked.auth_key_size != 0, "authorization keys"},
    });
}

const char *objection_to(const fi_tx_attr &out, const fi_rx_attr &in) {
    return first_of({
        {beyond(out.caps | in.caps, known_caps), "a capability of a context"},
        {beyond(out.op_flags, transmit_defaults | FI_REMOTE_CQ_DATA) ||
             beyond(in.op_flags, receive_defaults),
         "a default flag"},
        {beyond(out.msg_order | in.msg_order, free_orders | fenced_orders),
         "RMA that is ordered after sends"},
        {out.comp_order != 0 || in.comp_order != 0, "ordered completions"},
        {out.inject_size > inject_limit, "a larger inject_size"},
        {out.size > access_limit || in.size > plenty, "a deeper queue"},
        {std::max(out.iov_limit, in.iov_limit) > iov_limit || out.rma_iov_limit > 1,
         "longer scatter-gather lists"},
    });
}

void *duplicate(const void *bytes, std::size_t length) {
    void *copy = std::malloc(length);
    if (copy == nullptr) {
        throw std::bad_alloc();
    }
    return std::memcpy(copy, bytes, length);
}

char *duplicate_name() {
    return static_cast<char *>(duplicate(provider_name, std::strlen(provider_name) + 1));
}

template <class Value> Value or_else(Value asked, Value otherwise) {
    return asked != Value{} ? asked : otherwise;
}

void describe_contexts(fi_info &info, const fi_info &hints) {
    const fi_tx_attr &asked_out = given(hints.tx_attr);
    const fi_rx_attr &asked_in = given(hints.rx_attr);
    fi_tx_attr &out = *info.tx_attr;
    fi_rx_attr &in = *info.rx_attr;
    out.caps = info.caps & transmit_caps;
    in.caps = info.caps & receive_caps;
    out.op_flags = asked_out.op_flags & transmit_defaults;
    in.op_flags = asked_in.op_flags;
    out.msg_order = in.msg_order = free_orders | asked_out.msg_order | asked_in.msg_order;
    out.inject_size = inject_limit;
    out.size = access_limit;
    in.size = std::max(asked_in.size, access_limit);
    out.iov_limit = in.iov_limit = iov_limit;
    out.rma_iov_limit = 1;
}

void describe_endpoint(fi_ep_attr &out, const fi_ep_attr &asked, std::uint64_t caps) {
    constexpr std::uint64_t single_bits = 0xaaaaaaaaaaaaaaaa; // Every bit can be ignored by itself.
    out.type = FI_EP_RDM;
    out.protocol = protocol;
    out.protocol_version = 1;
    out.max_msg_size = SSIZE_MAX;
    out.max_order_raw_size = out.max_order_war_size = out.max_order_waw_size =
        std::max<std::size_t>({SSIZE_MAX, asked.max_order_raw_size, asked.max_order_war_size,
                               asked.max_order_waw_size});
    out.mem_tag_format =
        or_else(asked.mem_tag_format, (caps & FI_MSG) != 0 ? single_bits >> 1 : single_bits);
    out.tx_ctx_cnt = out.rx_ctx_cnt = 1;
}

void describe_domain(fi_domain_attr &out, const fi_domain_attr &asked, std::uint32_t version) {
    out.name = duplicate_name();
    out.domain = asked.domain;
    out.threading = or_else(asked.threading, FI_THREAD_SAFE);
    out.control_progress = or_else(asked.control_progress, FI_PROGRESS_AUTO);
    out.data_progress = FI_PROGRESS_MANUAL;
    out.resource_mgmt = or_else(asked.resource_mgmt, FI_RM_ENABLED);
    out.av_type = or_else(asked.av_type, FI_AV_TABLE);
    out.mr_mode = version < FI_VERSION(1, 5) || asked.mr_mode == mr_scalable
                      ? mr_scalable
                      : asked.mr_mode & FI_MR_ALLOCATED;
    out.mr_key_size = out.cq_data_size = sizeof(std::uint64_t);
    out.cq_cnt = out.ep_cnt = out.tx_ctx_cnt = out.rx_ctx_cnt = out.cntr_cnt = out.mr_cnt = plenty;
    out.max_ep_tx_ctx = out.max_ep_rx_ctx = out.mr_iov_limit = 1;
    out.caps = reach_caps;
    out.max_err_data = explanation_limit;
}

void describe(fi_info &info, const fi_info &hints, std::uint32_t version) {
    info.caps = complete_caps(hints.caps);
    // An endpoint has no address until it is opened, but programs learn its length from this one.
    constexpr std::array<std::byte, address_length> any{};
    info.src_addr = duplicate(any.data(), any.size());
    info.src_addrlen = any.size();
    if (hints.dest_addr != nullptr) {
        info.dest_addr = duplicate(hints.dest_addr, address_length);
        info.dest_addrlen = address_length;
    }
    describe_contexts(info, hints);
    describe_endpoint(*info.ep_attr, given(hints.ep_attr), info.caps);
    describe_domain(*info.domain_attr, given(hints.domain_attr), version);
    info.fabric_attr->name = duplicate_name();
    info.fabric_attr->fabric = given(hints.fabric_attr).fabric;
}

} // namespace

std::uint64_t complete_caps(std::uint64_t asked) {
    std::uint64_t caps = or_else(asked, all_caps) | reach_caps;
    const auto imply = [&caps](std::uint64_t primary, std::uint64_t implied) {
        caps |= (caps & primary) != 0 && (caps & implied) == 0 ? implied : 0;
    };
    imply(reach_caps, message_caps | access_caps);
    imply(message_caps, FI_SEND | FI_RECV);
    imply(access_caps, access_modifiers);
    imply(FI_MSG, FI_MULTI_RECV);
    return caps;
}

const char *objection_to(const fi_info &hints) {
    const std::uint64_t caps = complete_caps(hints.caps);
    for (const char *objection : {
             objection_to(given(hints.ep_attr), caps),
             first_of({
                 {beyond(caps, known_caps), "a capability"},
                 {hints.addr_format != FI_FORMAT_UNSPEC, "an address format"},
                 {hints.dest_addr != nullptr && hints.dest_addrlen != address_length,
                  "a destination that is not from fi_getname()"},
                 {names_another(given(hints.fabric_attr).name), "another fabric"},
             }),
             objection_to(given(hints.domain_attr), caps),
             objection_to(given(hints.tx_attr), given(hints.rx_attr)),
         }) {
        if (objection != nullptr) {
            return objection;
        }
    }
    return nullptr;
}

int get_info(std::uint32_t version, const char *node, const char * /*service*/, std::uint64_t flags,
             const fi_info *hints, fi_info **info) {
    return guarded([&] {
        const char *objection = node != nullptr && (flags & FI_SOURCE) == 0
                                    ? "a destination that is not from fi_getname()"
                                    : objection_to(given(hints));
        if (objection != nullptr) {
            log_info((std::string("the hints ask for what Weft lacks: ") + objection).c_str());
            return -FI_ENODATA;
        }
        Owned<fi_info, fi_freeinfo> answer(fi_allocinfo());
        if (!answer) {
            return -FI_ENOMEM;
        }
        describe(*answer, given(hints), version);
        if (hints == nullptr && version >= FI_VERSION(1, 5)) {
            answer->domain_attr->mr_mode = FI_MR_ALLOCATED;
        }
        *info = answer.release();
        return 0;
    });
}

} // namespace weft::fi
