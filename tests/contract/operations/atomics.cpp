// SPDX-License-Identifier: BSD-3-Clause
// Remote atomics: their results, their alignment, and their atomicity between processes.
#include "contract/operations/memory.hpp"

#include <array>
#include <atomic>
#include <list>
#include <sys/mman.h>

namespace weft::test {
namespace {

constexpr std::array opcodes{WEFT_ATOMIC_ADD, WEFT_ATOMIC_AND,  WEFT_ATOMIC_OR,
                             WEFT_ATOMIC_XOR, WEFT_ATOMIC_SWAP, WEFT_ATOMIC_COMPARE_SWAP};

/// What the word must hold afterwards, before it is cut to its width.
std::uint64_t model(const weft_atomic_t &what, std::uint64_t word) {
    switch (what.opcode) {
    case WEFT_ATOMIC_ADD:
        return word + what.operand;
    case WEFT_ATOMIC_AND:
        return word & what.operand;
    case WEFT_ATOMIC_OR:
        return word | what.operand;
    case WEFT_ATOMIC_XOR:
        return word ^ what.operand;
    case WEFT_ATOMIC_SWAP:
        return what.operand;
    case WEFT_ATOMIC_COMPARE_SWAP:
        return word == what.compare ? what.operand : word;
    default:
        fail("an unknown opcode");
    }
}

/// Applies `what` with random values, and checks every byte at the target and around the result.
void check_against_model(const Pair &pair, const Target &target, weft_atomic_t what, bool fetching,
                         Random &random) {
    const unsigned width = what.width;
    fill_pattern(target.bytes, random.next());
    const std::size_t offset = width * random.below(target.bytes.size() / width);
    const std::uint64_t before = word_at(target.bytes, offset, width);
    Buffer fetched(16);
    what.fetched = fetching ? fetched.data() : nullptr;
    what.operand = random.next() >> (64 - 8 * width);
    what.compare = random.one_in(2) ? before : before ^ (1ULL << random.below(8ULL * width));

    Buffer expected(target.bytes.begin(), target.bytes.end());
    const std::uint64_t after = model(what, before);
    std::memcpy(&expected[offset], &after, width);

    const Op applied = atomic(pair.ab, what, target.key, offset);
    CHECK_OK(applied.wait());
    CHECK_EQ(word_at(fetched, 0, width), fetching ? before : 0);
    CHECK(all_are(View(fetched).subspan(width), 0));
    CHECK_OK(flush(pair.ab).wait());
    CHECK(same(target.bytes, expected));
}

TEST(every_opcode_and_width_matches_the_model_fetching_or_not) {
    const Pair pair;
    Random random(5);
    for_each_origin([&](Origin origin) {
        const Target target(pair, origin, 32, WEFT_ACCESS_ATOMIC);
        for (const weft_atomic_opcode_t opcode : opcodes) {
            for (const unsigned width : {1, 2, 4, 8}) {
                const Note which("opcode", opcode);
                const Note how_wide("width", width);
                for (int round = 0; round < 16; ++round) {
                    check_against_model(pair, target, atomic_of(opcode, 0, nullptr, width),
                                        round % 2 == 0, random);
                }
            }
        }
    });
}

template <class T>
void check_arithmetic(const Pair &pair, const Target &target, weft_atomic_opcode_t opcode, T before,
                      T operand, T after) {
    const Note which("opcode", opcode);
    T fetched{};
    weft_atomic_t what = atomic_of(opcode, 0, &fetched, sizeof(T));
    what.type = std::is_floating_point_v<T> ? WEFT_ATOMIC_FLOAT
                : std::is_signed_v<T>       ? WEFT_ATOMIC_SIGNED
                                            : WEFT_ATOMIC_UNSIGNED;
    std::memcpy(&what.operand, &operand, sizeof operand);
    std::memcpy(target.bytes.data(), &before, sizeof before);
    CHECK_OK(atomic(pair.ab, what, target.key, 0).wait());
    CHECK_EQ(fetched, before);
    std::memcpy(&fetched, target.bytes.data(), sizeof fetched);
    CHECK_EQ(fetched, after);
}

TEST(arithmetic_follows_the_type_of_the_word) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        const Target at(pair, origin, 8, WEFT_ACCESS_ATOMIC);
        check_arithmetic<std::int8_t>(pair, at, WEFT_ATOMIC_MIN, 3, -2, -2);
        check_arithmetic<std::uint8_t>(pair, at, WEFT_ATOMIC_MIN, 3, 254, 3);
        check_arithmetic<std::int64_t>(pair, at, WEFT_ATOMIC_MAX, -3, 2, 2);
        check_arithmetic<std::uint32_t>(pair, at, WEFT_ATOMIC_MAX, 1U << 31, 2, 1U << 31);
        check_arithmetic<std::uint16_t>(pair, at, WEFT_ATOMIC_MULTIPLY, 65535, 65535, 1);
        check_arithmetic<std::int32_t>(pair, at, WEFT_ATOMIC_MULTIPLY, INT32_MIN, -1, INT32_MIN);
        check_arithmetic<std::int16_t>(pair, at, WEFT_ATOMIC_LOGICAL_AND, 2, 4, 1);
        check_arithmetic<std::uint64_t>(pair, at, WEFT_ATOMIC_LOGICAL_OR, 0, 4, 1);
        check_arithmetic<std::int32_t>(pair, at, WEFT_ATOMIC_LOGICAL_XOR, 2, 4, 0);
        check_arithmetic<float>(pair, at, WEFT_ATOMIC_ADD, 1.5F, 0.25F, 1.75F);
        check_arithmetic<double>(pair, at, WEFT_ATOMIC_ADD, 1.5, -4, -2.5);
        check_arithmetic<double>(pair, at, WEFT_ATOMIC_MIN, -1, -2, -2);
        check_arithmetic<float>(pair, at, WEFT_ATOMIC_MULTIPLY, 1.5F, -3, -4.5F);
        check_arithmetic<double>(pair, at, WEFT_ATOMIC_LOGICAL_OR, -0.0, 0, 0);
    });
}

TEST(a_wrong_width_opcode_or_alignment_is_refused) {
    const Pair pair;
    for_each_origin([&](Origin origin) {
        const Target target(pair, origin, 32);
        const auto add = [&](unsigned width, std::uint64_t offset) {
            return atomic(pair.ab, atomic_of(WEFT_ATOMIC_ADD, 1, nullptr, width), target.key,
                          offset);
        };
        const auto unknown = static_cast<weft_atomic_opcode_t>(WEFT_ATOMIC_LOGICAL_XOR + 1);
        weft_atomic_t narrow_float = atomic_of(WEFT_ATOMIC_ADD, 1, nullptr, 2);
        narrow_float.type = WEFT_ATOMIC_FLOAT;
        wait_all({add(3, 0), add(2, 1), atomic(pair.ab, narrow_float, target.key, 0), add(16, 0),
                  add(4, 2), add(8, 4), add(0, 4), commit(pair.ab, 1, target.key, 4),
                  atomic(pair.ab, atomic_of(unknown, 1), target.key, 0)},
                 WEFT_ERR_INVALID);
        CHECK_OK(flush(pair.ab).wait());
        CHECK(all_are(target.bytes, 0));
    });
}

TEST(alignment_is_that_of_the_address_and_not_of_the_offset) {
    const Pair pair;
    Buffer memory(32);
    const Region region =
        register_region(pair.b, Space(memory).subspan(3), region_params(WEFT_ACCESS_ATOMIC));
    const Key key = unpack_key(pair.a, packed_key(region));
    const weft_atomic_t add = atomic_of(WEFT_ATOMIC_ADD, 1);
    CHECK_EQ(atomic(pair.ab, add, key, 0).wait(), WEFT_ERR_INVALID);
    CHECK_OK(outcome(pair.ab, atomic(pair.ab, add, key, 5)));
    CHECK_EQ(word_at(memory, 8), 1);
}

/// In a child: adds one to the parent's word for each element of `fetched`, some at a time.
void add_from_afar(const Channel &parent, const std::string &over,
                   std::span<std::uint64_t> fetched) {
    Node node({"TRANSPORTS=" + over});
    const Endpoint &endpoint = node.connect(parent.read());
    const Key key = unpack_key(node, parent.read());
    endpoint.wait_open();
    CHECK_EQ(endpoint.link().transport, over);
    parent.signal();
    parent.await();
    for (std::size_t i = 0; i < fetched.size(); ++i) {
        const weft_atomic_t add = atomic_of(WEFT_ATOMIC_ADD, 1, &fetched[i]);
        CHECK(accepted(weft_rma_atomic(endpoint, &add, key, 0, nullptr)));
        if (i % 256 == 255) {
            CHECK_OK(flush(endpoint).wait());
        }
    }
    wait_all({flush(endpoint), close(endpoint)});
}

TEST_ONCE(four_processes_over_shm_and_tcp_and_the_owner_never_fetch_the_same_value) {
    for_each_origin([](Origin origin) {
        const std::size_t each = sample_or_full(10'000, 250'000);
        const Mapping results(4 * each * sizeof(std::uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED);
        const std::span fetched(reinterpret_cast<std::uint64_t *>(results.bytes.data()), 4 * each);
        std::list<Child> adders;
        for (const char *over : {"shm", "tcp", "shm", "tcp"}) {
            const std::span share = fetched.subspan(adders.size() * each, each);
            adders.emplace_back([&](const Channel &parent) { add_from_afar(parent, over, share); });
        }

        const Node owner;
        const Exposed memory(owner, origin, 8, WEFT_ACCESS_ATOMIC);
        for (const Child &adder : adders) {
            adder.write(owner.address());
            adder.write(packed_key(memory.region));
            adder.await();
        }
        for (const Child &adder : adders) {
            adder.signal();
        }
        const std::atomic_ref word(*reinterpret_cast<std::uint64_t *>(memory.bytes.data()));
        std::vector<std::uint64_t> values;
        while (values.size() < each) {
            values.push_back(word.fetch_add(1));
            progress();
        }
        for (Child &adder : adders) {
            adder.join();
        }

        values.insert(values.end(), fetched.begin(), fetched.end());
        CHECK_EQ(word.load(), values.size());
        std::vector<bool> seen(values.size());
        for (const std::uint64_t value : values) {
            CHECK(value < seen.size() && !seen[value]);
            seen[value] = true;
        }
    });
}

} // namespace
} // namespace weft::test
