// SPDX-License-Identifier: BSD-3-Clause
// Applies an atomic operation to a word with the CPU, so that it is atomic against every other one.
#pragma once

#include <weft/weft.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace weft {

struct AtomicOperation {
    weft_atomic_opcode_t opcode = WEFT_ATOMIC_ADD;
    unsigned width = 8;
    std::uint64_t operand = 0;
    std::uint64_t compare = 0;
    weft_atomic_type_t type = WEFT_ATOMIC_UNSIGNED;

    static bool exists(unsigned opcode, unsigned type, std::uint64_t width) {
        return opcode <= WEFT_ATOMIC_LOGICAL_XOR && type <= WEFT_ATOMIC_FLOAT &&
               (width == 8 || width == 4 ||
                ((width == 2 || width == 1) && type != WEFT_ATOMIC_FLOAT));
    }

    /// `word` is aligned to the width. Returns the old value.
    std::uint64_t apply(std::byte *word) const {
        return width == 8   ? apply_as(*reinterpret_cast<std::uint64_t *>(word))
               : width == 4 ? apply_as(*reinterpret_cast<std::uint32_t *>(word))
               : width == 2 ? apply_as(*reinterpret_cast<std::uint16_t *>(word))
                            : apply_as(*reinterpret_cast<std::uint8_t *>(word));
    }

    /// Writes a value of the operation's width, to memory that may be unaligned.
    void store(void *to, std::uint64_t value) const {
        width == 8 ? std::memcpy(to, &value, 8) : std::memcpy(to, &value, width & 7);
    }

private:
    template <class Word> Word apply_as(Word &target) const {
        const std::atomic_ref<Word> word(target);
        const auto value = static_cast<Word>(operand);
        auto expected = static_cast<Word>(compare);
        switch (opcode) {
        case WEFT_ATOMIC_ADD:
            return type != WEFT_ATOMIC_FLOAT ? word.fetch_add(value) : apply_in_loop(word, value);
        case WEFT_ATOMIC_AND:
            return word.fetch_and(value);
        case WEFT_ATOMIC_OR:
            return word.fetch_or(value);
        case WEFT_ATOMIC_XOR:
            return word.fetch_xor(value);
        case WEFT_ATOMIC_SWAP:
            return word.exchange(value);
        case WEFT_ATOMIC_COMPARE_SWAP:
            word.compare_exchange_strong(expected, value);
            return expected;
        default:
            return apply_in_loop(word, value);
        }
    }

    /// For what the CPU has no instruction for.
    template <class Word>
    [[gnu::noinline]] Word apply_in_loop(std::atomic_ref<Word> word, Word value) const {
        Word old = word.load();
        while (!word.compare_exchange_weak(old, combine_bits(old, value))) {
        }
        return old;
    }

    template <class Word> [[nodiscard]] Word combine_bits(Word old, Word value) const {
        if constexpr (sizeof(Word) >= sizeof(float)) {
            using Real = std::conditional_t<sizeof(Word) == sizeof(float), float, double>;
            if (type == WEFT_ATOMIC_FLOAT) {
                return std::bit_cast<Word>(
                    combine(std::bit_cast<Real>(old), std::bit_cast<Real>(value)));
            }
        }
        // Signs matter only to a comparison; an unsigned product has the same low bits.
        using Signed = std::make_signed_t<Word>;
        const bool compares = opcode == WEFT_ATOMIC_MIN || opcode == WEFT_ATOMIC_MAX;
        return type == WEFT_ATOMIC_SIGNED && compares
                   ? static_cast<Word>(
                         combine(static_cast<Signed>(old), static_cast<Signed>(value)))
                   : static_cast<Word>(combine<std::uint64_t>(old, value));
    }

    template <class Number> [[nodiscard]] Number combine(Number old, Number value) const {
        switch (opcode) {
        case WEFT_ATOMIC_MIN:
            return value < old ? value : old;
        case WEFT_ATOMIC_MAX:
            return value > old ? value : old;
        case WEFT_ATOMIC_MULTIPLY:
            return old * value;
        case WEFT_ATOMIC_LOGICAL_AND:
            return old != 0 && value != 0;
        case WEFT_ATOMIC_LOGICAL_OR:
            return old != 0 || value != 0;
        case WEFT_ATOMIC_LOGICAL_XOR:
            return (old != 0) != (value != 0);
        default:
            return old + value;
        }
    }
};

} // namespace weft
