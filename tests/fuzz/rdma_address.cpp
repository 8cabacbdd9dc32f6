// SPDX-License-Identifier: BSD-3-Clause
// Damaged descriptions of RDMA ports, and the paths that are chosen from them.
#include "fuzz/fuzz.hpp"
#include "plugins/verbs/pairing.hpp"

namespace weft::verbs {
namespace {

using test::as_buffer;
using test::as_bytes;
using test::Buffer;
using test::Script;

void try_rdma_address(Script &script) {
    const net::Ip ip = net::Ip::from_native(bytes_of({"\xc0\x00\x02\x01", 4}));
    Description here{{{1}, 1}, {}, {}};
    for (const auto &[fabric, type] : {std::pair{Fabric::infiniband, Gid::Type::infiniband},
                                       {Fabric::roce, Gid::Type::roce_v2},
                                       {Fabric::iwarp, Gid::Type::iwarp}}) {
        here.ports.push_back({.name = "port", .fabric = fabric, .lid = 1, .gids = {{ip, type, 0}}});
    }
    const Buffer packed = script.damaged(as_buffer(pack_description(here)));
    if (script.flag()) {
        reverse_path(here, Reader(as_bytes(script.rest())).read<ReturnAddress>(), {});
        return;
    }
    const Description there = script.flag()
                                  ? parse_description(expand_description(as_bytes(script.rest())))
                                  : parse_description(as_bytes(packed));
    choose_paths(here, there, {}, [](const net::Ip &, const net::Ip *) { return std::nullopt; });
}

TEST_ONCE(fuzz_rdma_address) {
    test::fuzz("rdma_address", [](Script &script) {
        try {
            try_rdma_address(script);
        } catch (const Error &refusal) {
            test::check_is_text(refusal.what());
        }
    });
}

} // namespace
} // namespace weft::verbs
