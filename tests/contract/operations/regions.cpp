// SPDX-License-Identifier: BSD-3-Clause
// Regions and keys: what they report, what they refuse, and how long they last.
#include "contract/operations/memory.hpp"

#include <algorithm>
#include <array>
#include <sys/mman.h>
#include <unistd.h>

namespace weft::test {
namespace {

const std::size_t page = sysconf(_SC_PAGESIZE);

weft_status_t try_unpack(const Node &user, View packed) {
    weft_key_t *key = nullptr;
    const weft_status_t status =
        weft_key_unpack(user.context(), packed.data(), packed.size(), &key);
    weft_key_destroy(key);
    return status;
}

std::size_t resident_pages(Space bytes) {
    std::vector<unsigned char> states(bytes.size() / page);
    CHECK_EQ(mincore(bytes.data(), bytes.size(), states.data()), 0);
    return std::count_if(states.begin(), states.end(), [](auto state) { return state & 1; });
}

TEST_ONCE(a_region_and_its_key_describe_the_memory) {
    const Node owner;
    const Node user;
    Buffer memory(1001);
    const Space odd = Space(memory).subspan(1);
    for (const std::uint64_t access : {0, +WEFT_ACCESS_READ, +WEFT_ACCESS_ALL}) {
        const Region region = register_region(owner, odd, region_params(access));
        CHECK(weft_region_address(region) == odd.data() && weft_region_length(region) == 1000);
        auto info = sized<weft_key_info_t>();
        CHECK_OK(weft_key_query(unpack_key(user, packed_key(region)), &info));
        CHECK_EQ(info.address, reinterpret_cast<std::uintptr_t>(odd.data()));
        CHECK_EQ(info.length, 1000);
        CHECK_EQ(info.access, access);
        CHECK_EQ(info.persistence, WEFT_PERSISTENCE_NONE);
    }
}

TEST(allocated_memory_is_zeroed_and_aligned_even_after_an_earlier_region) {
    const Node node;
    for (const std::size_t length : {std::size_t{1}, page, page, 3 * MiB + 1, 3 * MiB + 1}) {
        const Exposed memory(node, Origin::allocated, length);
        CHECK_EQ(memory.bytes.size(), length);
        CHECK_EQ(reinterpret_cast<std::uintptr_t>(memory.bytes.data()) % page, 0);
        CHECK(all_are(memory.bytes, 0));
        fill_pattern(memory.bytes, 1);
    }
}

TEST(an_empty_region_takes_empty_operations_only) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        const Target target(pair, origin, 0);
        CHECK_OK(outcome(pair.ab, put(pair.ab, {}, target.key, 0)));
        CHECK_OK(get(pair.ab, {}, target.key, 0).wait());
        CHECK_OK(flush_range(pair.ab, target.key, 0, 0, WEFT_FLUSH_VISIBLE).wait());
        CHECK_OK(weft_region_prefetch(target.region, 0, 0, WEFT_ADVICE_READ));
        CHECK_EQ(outcome(pair.ab, put(pair.ab, Buffer(1), target.key, 0)), WEFT_ERR_ACCESS);
    });
}

TEST_ONCE(memory_must_be_mapped_as_its_rights_need) {
    const Node node;
    const Mapping pages(3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    const auto status_for = [&](std::uint64_t access) {
        return try_register(node, pages.bytes, region_params(access));
    };
    CHECK_OK(status_for(WEFT_ACCESS_ALL));
    CHECK_EQ(mprotect(&pages.bytes[page], page, PROT_READ), 0);
    CHECK_OK(status_for(WEFT_ACCESS_READ));
    CHECK_EQ(status_for(WEFT_ACCESS_WRITE), WEFT_ERR_INVALID);
    CHECK_EQ(status_for(WEFT_ACCESS_ATOMIC), WEFT_ERR_INVALID);
    CHECK_EQ(mprotect(&pages.bytes[page], page, PROT_NONE), 0);
    CHECK_EQ(status_for(WEFT_ACCESS_READ), WEFT_ERR_INVALID);
    CHECK_EQ(munmap(&pages.bytes[page], page), 0);
    CHECK_EQ(status_for(WEFT_ACCESS_READ), WEFT_ERR_INVALID);
}

TEST_ONCE(impossible_parameters_are_refused) {
    const Node node;
    Buffer memory(8);
    weft_region_t *region = nullptr;
    weft_region_params_t params = region_params(WEFT_ACCESS_ALL);
    CHECK_EQ(weft_region_register(node.context(), nullptr, 8, &params, &region), WEFT_ERR_INVALID);
    CHECK_EQ(weft_region_register(node.context(), memory.data(), SIZE_MAX, &params, &region),
             WEFT_ERR_INVALID);
    CHECK(weft_region_allocate(node.context(), SIZE_MAX, &params, &region) < 0);
    CHECK_EQ(try_register(node, memory, region_params(WEFT_ACCESS_ALL + 1)), WEFT_ERR_INVALID);

    params.memory_type = static_cast<weft_memory_type_t>(WEFT_MEMORY_HOST + 1);
    CHECK_EQ(try_register(node, memory, params), WEFT_ERR_UNSUPPORTED);
    CHECK_EQ(weft_region_allocate(node.context(), 8, &params, &region), WEFT_ERR_UNSUPPORTED);
}

TEST_ONCE(prefetch_brings_pages_in_and_changes_no_byte) {
    const Node node;
    const Mapping pages(64 * page, PROT_READ | PROT_WRITE, MAP_SHARED);
    const Region region = register_region(node, pages.bytes, region_params(0));
    for (const weft_advice_t advice : {WEFT_ADVICE_READ, WEFT_ADVICE_WRITE}) {
        const std::size_t start = advice == WEFT_ADVICE_READ ? 0 : 32 * page;
        CHECK_OK(weft_region_prefetch(region, start + page - 1, 6 * page + 2, advice));
        CHECK_EQ(resident_pages(pages.bytes.subspan(start, 8 * page)), 8);
    }
    fill_pattern(pages.bytes, 1);
    CHECK_OK(weft_region_prefetch(region, 0, 64 * page, WEFT_ADVICE_WRITE));
    CHECK(has_pattern(pages.bytes, 1));
    CHECK_EQ(weft_region_prefetch(region, 1, 64 * page, WEFT_ADVICE_READ), WEFT_ERR_INVALID);
    CHECK_EQ(weft_region_prefetch(region, SIZE_MAX, 2, WEFT_ADVICE_READ), WEFT_ERR_INVALID);
}

TEST_ONCE(bytes_that_are_not_a_whole_key_are_refused) {
    const Node node;
    CHECK_EQ(try_unpack(node, node.address()), WEFT_ERR_INVALID);
    for_each_origin([&](Origin origin) {
        const Exposed memory(node, origin, 8);
        const Buffer packed = packed_key(memory.region);
        for (auto end = packed.begin(); end != packed.end(); ++end) {
            CHECK_EQ(try_unpack(node, Buffer(packed.begin(), end)), WEFT_ERR_INVALID);
        }
        CHECK_EQ(try_unpack(node, pattern(packed.size(), 1)), WEFT_ERR_INVALID);
    });
}

TEST_ONCE(a_key_in_a_newer_format_is_told_from_a_damaged_one) {
    const Node node;
    const Exposed memory(node, Origin::registered, 8);
    Buffer packed = packed_key(memory.region);
    // The format is private, but one of its bytes must be the version.
    CHECK(std::any_of(packed.begin(), packed.end(), [&](std::uint8_t &byte) {
        ++byte;
        const weft_status_t status = try_unpack(node, packed);
        --byte;
        return status == WEFT_ERR_VERSION;
    }));
}

TEST(a_named_region_must_hold_the_whole_local_buffer) {
    const Pair pair;
    const Target target(pair, Origin::registered, 100);
    Buffer memory = pattern(102, 1);
    const Space inside = Space(memory).subspan(1, 100);
    const Region local = register_region(pair.a, inside, region_params(0));
    const Options named{.region = local};
    for (const Space astray : {Space(memory).first(100), Space(memory).last(100)}) {
        const Op streamed(
            [&](auto *op) { return weft_stream_send(pair.ab, astray.data(), 100, op); }, named);
        const Op active(
            [&](auto *op) { return weft_am_send(pair.ab, 1, nullptr, 0, astray.data(), 100, op); },
            named);
        wait_all({put(pair.ab, astray, target.key, 0, named),
                  get(pair.ab, astray, target.key, 0, named), send(pair.ab, astray, 1, named),
                  receive(pair.a, astray, 1, named), streamed, active},
                 WEFT_ERR_INVALID);
    }
    const std::array<iovec, 2> list{{{inside.data(), 10}, {memory.data(), 10}}};
    const Op gathered([&](auto *op) { return weft_rma_put(pair.ab, &list, 2, target.key, 0, op); },
                      {.flags = WEFT_OP_IOV, .region = local});
    CHECK_EQ(gathered.wait(), WEFT_ERR_INVALID);

    CHECK_OK(outcome(pair.ab, put(pair.ab, inside, target.key, 0, named)));
    CHECK(same(target.bytes, inside));
    fill_pattern(target.bytes, 2);
    CHECK_OK(get(pair.ab, inside, target.key, 0, named).wait());
    CHECK(has_pattern(inside, 2));
}

TEST(messages_travel_between_named_regions) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        const Exposed out(pair.a, origin, 2 * MiB, 0);
        const Exposed in(pair.b, origin, 2 * MiB, 0);
        fill_pattern(out.bytes, 1);
        wait_all({send(pair.ab, out.bytes, 1, {.region = out.region}),
                  receive(pair.b, in.bytes, 1, {.region = in.region})});
        CHECK(has_pattern(in.bytes, 1));
    });
}

TEST_ON("shm", a_pointer_reaches_an_allocated_region_until_it_is_destroyed) {
    const Pair pair;
    Target target(pair, Origin::allocated, 5000);
    void *pointer = nullptr;
    CHECK_OK(weft_key_pointer(target.key, &pointer));
    const Space mapped(static_cast<std::uint8_t *>(pointer), 5000);
    fill_pattern(mapped, 1);
    CHECK(has_pattern(target.bytes, 1));
    fill_pattern(target.bytes, 2);
    CHECK(has_pattern(mapped, 2));

    target.region.destroy();
    CHECK_EQ(weft_key_pointer(target.key, &pointer), WEFT_ERR_ACCESS);
    const Exposed successor(pair.b, Origin::allocated, 5000);
    fill_pattern(mapped, 3);
    CHECK(all_are(successor.bytes, 0));
}

TEST(there_is_no_pointer_to_private_memory_or_without_any_right) {
    const Pair pair;
    void *pointer = nullptr;
    const Target registered(pair, Origin::registered, 8);
    CHECK_EQ(weft_key_pointer(registered.key, &pointer), WEFT_ERR_UNSUPPORTED);
    CHECK_CONTAINS(weft_last_error(), "weft_region_allocate");
    const Target local_only(pair, Origin::allocated, 8, 0);
    CHECK_EQ(weft_key_pointer(local_only.key, &pointer), WEFT_ERR_UNSUPPORTED);
}

TEST(a_key_serves_at_every_worker_of_its_context_and_at_no_other) {
    Pair pair;
    weft_worker_t *handle = nullptr;
    CHECK_OK(weft_worker_create(pair.b.context(), nullptr, &handle));
    const Owned<weft_worker_t, weft_worker_destroy> sibling(handle);
    const void *address = nullptr;
    std::size_t length = 0;
    CHECK_OK(weft_worker_address(sibling, &address, &length));
    const auto *first = static_cast<const std::uint8_t *>(address);
    const Endpoint &to_sibling = pair.a.connect(Buffer(first, first + length));
    const Node stranger;
    const Endpoint &to_stranger = pair.a.connect(stranger);

    for_each_origin([&](Origin origin) {
        const Target target(pair, origin, 8);
        CHECK_EQ(outcome(to_stranger, commit(to_stranger, 1, target.key, 0)), WEFT_ERR_ACCESS);
        CHECK_EQ(word_at(target.bytes, 0), 0);
        const Op stored = commit(to_sibling, 2, target.key, 0);
        const Op flushed = flush(to_sibling);
        progress_until([&] {
            weft_worker_progress(sibling);
            return flushed.done();
        });
        wait_all({stored, flushed});
        CHECK_EQ(word_at(target.bytes, 0), 2);
    });
}

TEST(operations_go_on_after_their_key_and_both_contexts_are_destroyed) {
    for_each_origin([](Origin origin) {
        Pair pair;
        Target target(pair, origin, 4 * MiB);
        const Buffer out = pattern(4 * MiB, 1);
        Buffer in(4 * MiB);
        const Op written = put(pair.ab, out, target.key, 0);
        CHECK_OK(weft_endpoint_fence(pair.ab));
        const Op read = get(pair.ab, in, target.key, 0);
        target.key.destroy();
        pair.a.destroy_context();
        pair.b.destroy_context();
        wait_all({written, read});
        CHECK(in == out);
    });
}

TEST(objects_may_be_destroyed_in_every_order_and_leave_nothing) {
    for_each_origin([](Origin origin) {
        std::array order{0, 1, 2, 3, 4};
        const auto run = [&] {
            Node node;
            Endpoint &self = node.connect(node);
            Exposed memory(node, origin, 16);
            Key key = unpack_key(node, packed_key(memory.region));
            CHECK_OK(outcome(self, commit(self, 1, key, 0)));
            const Op unfinished = get(self, lasting<std::array<std::uint8_t, 8>>(), key, 0);
            const std::array<std::function<void()>, 5> steps{
                [&] { memory.region.destroy(); }, [&] { key.destroy(); }, [&] { self.destroy(); },
                [&] { node.destroy_worker(); }, [&] { node.destroy_context(); }};
            for (const int step : order) {
                steps[step]();
            }
            CHECK(unfinished.done());
        };
        run();
        const std::size_t descriptors = open_descriptors();
        const std::size_t mappings = shared_mappings();
        for (unsigned turn = 0; std::next_permutation(order.begin(), order.end()); ++turn) {
            if (!emulated() || turn % 7 == 0) {
                run();
            }
        }
        CHECK_EQ(open_descriptors(), descriptors);
        CHECK_EQ(shared_mappings(), mappings);
    });
}

weft_region_params_t numbered(std::uint64_t number, std::uint64_t access) {
    weft_region_params_t params = region_params(access);
    params.flags = WEFT_REGION_NUMBERED;
    params.number = number;
    return params;
}

TEST(a_number_names_whichever_region_has_it_and_the_target_checks_each_access) {
    const Pair pair;
    weft_key_t *handle = nullptr;
    CHECK_OK(weft_key_from_number(pair.a.context(), 0, &handle));
    const Key key(handle);
    const Buffer bytes = pattern(100'000, 1);
    Buffer first(bytes.size() + 4);
    Buffer second = pattern(16, 2);
    Buffer got(16);
    const Region unnumbered = register_region(pair.b, second, region_params(WEFT_ACCESS_ALL));
    CHECK_EQ(get(pair.ab, got, key, 0).wait(), WEFT_ERR_ACCESS);

    const Space space = Space(first).subspan(4);
    Region region = register_region(pair.b, space, numbered(0, WEFT_ACCESS_ALL));
    CHECK_EQ(try_register(pair.b, second, numbered(0, WEFT_ACCESS_ALL)), WEFT_ERR_ACCESS);
    CHECK_OK(outcome(pair.ab, put(pair.ab, bytes, key, 0)));
    CHECK(same(space, bytes));
    CHECK_EQ(outcome(pair.ab, put(pair.ab, got, key, bytes.size() - 15)), WEFT_ERR_ACCESS);
    CHECK_EQ(outcome(pair.ab, atomic(pair.ab, atomic_of(WEFT_ATOMIC_SWAP, 7), key, 0)),
             WEFT_ERR_ACCESS);
    CHECK(same(space, bytes));
    CHECK_OK(outcome(pair.ab, atomic(pair.ab, atomic_of(WEFT_ATOMIC_SWAP, 7), key, 4)));
    CHECK_EQ(word_at(first, 8), 7);

    region.destroy();
    CHECK_EQ(get(pair.ab, got, key, 0).wait(), WEFT_ERR_ACCESS);
    region = register_region(pair.b, second, numbered(0, WEFT_ACCESS_READ));
    CHECK_OK(get(pair.ab, got, key, 0).wait());
    CHECK(got == second);
    CHECK_EQ(outcome(pair.ab, put(pair.ab, got, key, 0)), WEFT_ERR_ACCESS);
}

TEST_ONCE(each_of_many_numbers_finds_its_own_region_while_others_come_and_go) {
    const Pair pair;
    constexpr std::uint64_t count = 300;
    Buffer memory = pattern(8 * count, 1);
    const auto word = [&](std::uint64_t index) { return Space(memory).subspan(8 * index, 8); };
    std::vector<Region> regions;
    for (std::uint64_t index = 0; index < count; ++index) {
        regions.push_back(
            register_region(pair.b, word(index), numbered(index << 20, WEFT_ACCESS_READ)));
        if (index % 3 == 2) {
            regions[index - 2].destroy();
        }
    }
    for (std::uint64_t index = 0; index < count; ++index) {
        const Note note("index", index);
        weft_key_t *handle = nullptr;
        CHECK_OK(weft_key_from_number(pair.a.context(), index << 20, &handle));
        const Key key(handle);
        Buffer got(8);
        CHECK_EQ(get(pair.ab, got, key, 0).wait(), index % 3 == 0 ? WEFT_ERR_ACCESS : WEFT_OK);
        CHECK(index % 3 == 0 ? all_are(got, 0) : same(got, word(index)));
    }
}

} // namespace
} // namespace weft::test
