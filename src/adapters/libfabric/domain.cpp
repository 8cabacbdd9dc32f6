// SPDX-License-Identifier: BSD-3-Clause
// Opens and closes a domain.
#include "adapters/libfabric/endpoint.hpp"

namespace weft::fi {

Domain::Domain(Fabric &fabric, const fi_domain_attr &attributes, void *context)
    : fid_domain{}, shared_(attributes.threading != FI_THREAD_DOMAIN), fabric_(fabric) {
    static fi_ops generic = generic_calls(close, unsupported, control_raw_keys);
    static fi_ops_domain calls{.size = sizeof calls,
                               .av_open = AddressVector::open,
                               .cq_open = Queue::open,
                               .endpoint = Endpoint::open,
                               .scalable_ep = unsupported,
                               .cntr_open = Counter::open,
                               .poll_open = unsupported,
                               .stx_ctx = unsupported,
                               .srx_ctx = unsupported,
                               .query_atomic = query_atomic,
                               .query_collective = unsupported};
    fid = {FI_CLASS_DOMAIN, context, &generic};
    ops = &calls;
    mr = &region_calls;
    ++fabric_.users;
}

int Domain::open(fid_fabric *fabric, fi_info *info, fid_domain **domain, void *context) {
    // A connection is made by the first operation, and its peer may compute for any time before it
    // answers. Nor need a peer be making progress when this side closes.
    static constexpr std::array<const char *, 3> defaults{"CONNECT_TIMEOUT=never",
                                                          "CLOSE_TIMEOUT=2s"};
    if (info == nullptr || info->domain_attr == nullptr ||
        (info->domain_attr->mr_mode & (FI_MR_VIRT_ADDR | FI_MR_PROV_KEY)) != 0) {
        return -FI_EINVAL;
    }
    return guarded([&] {
        std::unique_ptr<Domain> self(
            new Domain(static_cast<Fabric &>(*fabric), *info->domain_attr, context));
        const weft_context_params_t params{.size = sizeof params, .defaults = defaults.data()};
        const weft_status_t status = create_in(self->context_, [&](weft_context_t **made) {
            return weft_context_create(&params, made);
        });
        if (status != WEFT_OK) {
            return complain(status);
        }
        *domain = self.release();
        return 0;
    });
}

int Domain::close(::fid *handle) {
    auto &self = object_of<Domain>(handle);
    if (self.enter([&self] { return self.members.load(); }) != 0) {
        return -FI_EBUSY;
    }
    delete &self;
    return 0;
}

} // namespace weft::fi
