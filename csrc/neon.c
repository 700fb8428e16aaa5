/* NEON, 64- and 32-bit: 4 neurons a register, 32 weights of each. */
#if defined(__arm__) && !defined(__clang__)
/* gcc keeps floats off 32-bit NEON, which flushes denormals, unless told so. Nothing may be reordered or fused. */
#pragma GCC optimize("unsafe-math-optimizations", "no-associative-math", "no-reciprocal-math", "signed-zeros", \
                     "fp-contract=off")
#endif
#include "backend.h"
#ifdef BF_NEON
#ifndef __ARM_NEON
#pragma GCC target("fpu=neon")
#endif
#include <arm_neon.h>

#define BACKEND bf_neon
#define BACKEND_NAME "neon"
#define VECTOR_BYTES 16
#define COLUMN_WEIGHTS 256
#define LANE_BYTES 4
#ifdef __aarch64__
#define TILE_ROWS 4
enum { COUNTS = 16, GROUP = 8 }; /* registers that hold counts, and that go through eor, cnt and add together */
#else
#define TILE_ROWS 2 /* half as many registers */
enum { COUNTS = 8, GROUP = 4 };
#endif

#define larger vmaxq_f32
#define smaller vminq_f32

#pragma push_macro("UNROLL")
#ifdef __clang__
#undef UNROLL /* clang 14 obeys "GCC unroll" before inlining has made the bounds constant, and then spills */
#define UNROLL PRAGMA(clang loop unroll(full))
#endif

/* ld4r needs four registers in a row, and gcc scatters the counts until it must spill some. Version 12 does better with
 * its other allocator, and version 14 when the counts are confined to the lower 16 registers. */
#if defined(__aarch64__) && !defined(__clang__) && __GNUC__ < 14
#define KERNEL static __attribute__((noinline, optimize("ira-algorithm=priority")))
#else
#define KERNEL static __attribute__((noinline))
#endif

typedef uint32_t half_word __attribute__((may_alias));

/* A half word adds at most 8 to an 8-bit count, so 31 fit. The 32nd is added while the counts widen to 16 bits. */
enum { ROUND_WORDS = 16, HALF_BYTES = 4 * BF_BLOCK };
typedef enum { NO_HALF, FIRST_HALF, MIDDLE_HALF, LAST_HALF } half_kind;

/* counts[vector * rows + row]. The differences of the latest group are not in them yet. */
typedef struct {
    uint8x16_t counts[COUNTS], differences[GROUP];
} tile;

/* These emit nothing, but all the values are computed before any is used. Left alone, compilers put an instruction
 * right behind the one that it waits for, which stalls an in-order core, or they run out of registers. */
INLINE void settle(uint8x16_t *values, size_t count) {
    UNROLL for (size_t i = 0; i < count; i++) __asm__ volatile("" : : "w"(values[i]));
#ifdef __clang__ /* gcc moves nothing across the above, and would copy registers for this */
    UNROLL for (size_t i = 0; i < count; i++) __asm__ volatile("" : "+w"(values[i]));
#endif
}

INLINE void settle_counts(uint8x16_t *counts, size_t count) {
#if defined(__aarch64__) && __GNUC__ >= 14 /* see KERNEL */
    UNROLL for (size_t i = 0; i < count; i++) __asm__ volatile("" : : "x"(counts[i]));
#else
    settle(counts, count);
#endif
}

INLINE void finish_loads(void) { __asm__ volatile("" : : : "memory"); }

/* 32-bit loads take no offset, so one for two registers saves an addition as well. */
INLINE uint8x16x2_t load_two(const uint8_t *from) {
#if defined(__arm__) && !defined(__clang__) /* gcc 12 lacks the intrinsic */
    uint8x16x2_t two;
    __asm__("vld1.8 %h0, %A1" : "=w"(two) : "Um"(*(const uint8_t(*)[32])from));
    return two;
#elif defined(__arm__) && __clang_major__ > 20 /* clang 14's faults unless the address is a multiple of 32 */
    __asm__("" : "+r"(from)); /* or each load waits for the one before to advance the address */
    return vld1q_u8_x2(from);
#else
    return (uint8x16x2_t){{vld1q_u8(from), vld1q_u8(from + 16)}};
#endif
}

/* interleave_rows writes a word of each row as [half][row]. spread_rows fills one register with each row's half, and
 * spread_two with each of two halves. */
#ifdef __aarch64__
enum { LOADS_EARLY = 1 };

INLINE void interleave_rows(uint32_t *to, const half_word *from, size_t stride) {
    uint32x2x4_t rows;
    UNROLL for (size_t row = 0; row < 4; row++) rows.val[row] = vld1_u32(from + row * stride);
    vst4_u32(to, rows);
}

INLINE uint32x4x4_t spread_rows(const half_word *halves) { return vld4q_dup_u32(halves); }
INLINE uint32x4x2_t spread_two(const half_word *halves) { return vld2q_dup_u32(halves); }
#else
enum { LOADS_EARLY = 0 }; /* no register is free to load into */

INLINE void interleave_rows(uint32_t *to, const half_word *from, size_t stride) {
    vst2_u32(to, ((uint32x2x2_t){{vld1_u32(from), vld1_u32(from + stride)}}));
}

INLINE uint32x4x2_t spread_two(const half_word *halves) {
    uint32x2_t both = vld1_u32(halves);
    return (uint32x4x2_t){{vdupq_lane_u32(both, 0), vdupq_lane_u32(both, 1)}};
}

#define spread_rows spread_two
#endif

/* Counts the waiting differences into `counts`. */
INLINE void tally(uint8x16_t *counts, uint8x16_t *differences, size_t group, half_kind kind) {
    if (kind == NO_HALF) return;
    settle(differences, group);
    UNROLL for (size_t i = 0; i < group; i++) differences[i] = vcntq_u8(differences[i]);
    settle(differences, group);
    if (kind == LAST_HALF) {
        UNROLL for (size_t i = 0; i < group; i++) counts[i] = vreinterpretq_u8_u16(vpaddlq_u8(counts[i]));
        settle_counts(counts, group);
    }
    UNROLL for (size_t i = 0; i < group; i++) {
        if (kind == FIRST_HALF) counts[i] = differences[i];
        else if (kind == MIDDLE_HALF) counts[i] += differences[i];
        else counts[i] = vreinterpretq_u8_u16(vpadalq_u8(vreinterpretq_u16_u8(counts[i]), differences[i]));
    }
    settle_counts(counts, group);
}

/* 32 inputs of each row against `vectors` registers of weights. Where there is room, a group's loads start before the
 * group ahead of it is counted, which hides their latency. */
INLINE void count_half(tile *state, const half_word *halves, size_t rows, const uint8_t *weights, size_t vectors,
                       half_kind previous, half_kind kind) {
    size_t size = rows * vectors, group = MIN(GROUP, size);
    int early = LOADS_EARLY && rows > 1;
    __typeof__(spread_rows(halves)) inputs;
    UNROLL for (size_t first = 0; first < size; first += group) {
        uint8x16_t *waiting = state->counts + (first ? first : size) - group;
        uint8x16x2_t loaded[GROUP / 2];
        if (!first && rows == 1) inputs.val[0] = vld1q_dup_u32(halves), finish_loads();
        if (!early) tally(waiting, state->differences, group, first ? kind : previous);
        if (!first && rows > 1) inputs = spread_rows(halves);
        UNROLL for (size_t v = 0; v < group / rows; v += 2) loaded[v / 2] = load_two(weights + (first / rows + v) * 16);
        if (early) finish_loads(), tally(waiting, state->differences, group, first ? kind : previous);
        UNROLL for (size_t i = 0; i < group; i++)
            state->differences[i] = loaded[i / rows / 2].val[i / rows % 2] ^ vreinterpretq_u8_u32(inputs.val[i % rows]);
        settle(state->differences, group);
    }
}

/* Widens 16-bit counts, and stores them or adds them to those of earlier rounds. */
INLINE void store_counts(const uint8x16_t *counts, size_t rows, size_t vectors, int adds, uint32_t *out,
                         size_t out_stride) {
    if (adds) {
        UNROLL for (size_t i = 0; i < rows * vectors; i++) {
            uint32_t *to = out + i % rows * out_stride + i / rows * 4;
            vst1q_u32(to, vpadalq_u16(vld1q_u32(to), vreinterpretq_u16_u8(counts[i])));
        }
    } else {
        UNROLL for (size_t i = 0; i < rows * vectors; i++)
            vst1q_u32(out + i % rows * out_stride + i / rows * 4, vpaddlq_u16(vreinterpretq_u16_u8(counts[i])));
    }
}

/* Up to ROUND_WORDS words. `halves` is [half][row]. */
INLINE void count_round(const half_word *halves, size_t words, size_t rows, const uint8_t *weights, size_t vectors,
                        int adds, uint32_t *out, size_t out_stride) {
    size_t size = rows * vectors, group = MIN(GROUP, size);
    const half_word *last = halves + (2 * words - 1) * rows;
    tile state;
    UNROLL for (size_t i = size - group; i < size; i++) state.counts[i] = vdupq_n_u8(0); /* the loop adds to these */
    count_half(&state, halves, rows, weights, vectors, NO_HALF, FIRST_HALF);
    for (halves += rows, weights += HALF_BYTES; halves != last; halves += 2 * rows, weights += 2 * HALF_BYTES) {
        count_half(&state, halves, rows, weights, vectors, MIDDLE_HALF, MIDDLE_HALF);
        count_half(&state, halves + rows, rows, weights + HALF_BYTES, vectors, MIDDLE_HALF, MIDDLE_HALF);
    }
    count_half(&state, halves, rows, weights, vectors, MIDDLE_HALF, LAST_HALF);
    tally(state.counts + size - group, state.differences, group, LAST_HALF);
    store_counts(state.counts, rows, vectors, adds, out, out_stride);
}

/* The same for one row and 16 neurons. Four registers are too few to keep a core busy, so a word's halves go together,
 * each into counts of its own. */
INLINE void count_narrow_round(const half_word *halves, size_t words, const uint8_t *weights, int adds, uint32_t *out) {
    uint8x16_t counts[8], differences[GROUP];
    UNROLL for (size_t i = 0; i < 8; i++) counts[i] = vdupq_n_u8(0);
    for (const half_word *end = halves + 2 * words; halves != end; halves += 2, weights += 2 * HALF_BYTES) {
        uint32x4x2_t word = spread_two(halves);
        finish_loads();
        UNROLL for (size_t first = 0; first < 8; first += GROUP) {
            UNROLL for (size_t i = first; i < first + GROUP; i += 2) {
                uint8x16x2_t loaded = load_two(weights + i / 4 * HALF_BYTES + i % 4 * 16);
                uint8x16_t input = vreinterpretq_u8_u32(word.val[i / 4]);
                UNROLL for (size_t v = 0; v < 2; v++) differences[i - first + v] = loaded.val[v] ^ input;
            }
            tally(counts + first, differences, GROUP, MIDDLE_HALF);
        }
    }
    UNROLL for (size_t i = 0; i < 4; i++)
        counts[i] = vreinterpretq_u8_u16(vpadalq_u8(vpaddlq_u8(counts[i]), counts[i + 4]));
    store_counts(counts, 1, 4, adds, out, 0);
}

KERNEL void count_rows(const uint64_t *bits, size_t words, const uint8_t *block, size_t lanes, uint32_t *out,
                       size_t out_stride) {
    for (size_t first = 0; first < words; first += ROUND_WORDS, block += 2 * ROUND_WORDS * HALF_BYTES) {
        size_t count = MIN(ROUND_WORDS, words - first);
        uint32_t halves[2 * ROUND_WORDS * TILE_ROWS];
        for (size_t i = 0; i < count; i++)
            interleave_rows(halves + 2 * i * TILE_ROWS, (const half_word *)(bits + first + i), 2 * words);
        for (size_t lane = 0; lane < lanes; lane += 16)
            count_round(halves, count, TILE_ROWS, block + lane * 4, 4, first > 0, out + lane, out_stride);
    }
}

/* One row uses each weight once, so it reads them in long runs, which prefetchers follow. */
KERNEL void count_row(const uint64_t *bits, size_t words, const uint8_t *block, size_t lanes, uint32_t *out) {
    for (size_t first = 0; first < words; first += ROUND_WORDS, block += 2 * ROUND_WORDS * HALF_BYTES) {
        const half_word *halves = (const half_word *)(bits + first);
        size_t count = MIN(ROUND_WORDS, words - first), lane = 0;
        for (; lane + 4 * COUNTS - 16 < lanes; lane += 4 * COUNTS)
            count_round(halves, count, 1, block + lane * 4, COUNTS, first > 0, out + lane, 0);
        for (; lane < lanes; lane += 16) count_narrow_round(halves, count, block + lane * 4, first > 0, out + lane);
    }
}

INLINE void count_tile(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                       int32_t *out, size_t out_stride) {
    if (rows == 1) count_row(bits, words, block, lanes, (uint32_t *)out);
    else count_rows(bits, words, block, lanes, (uint32_t *)out, out_stride);
}

INLINE uint8x16_t add_pairs(uint8x16_t a, uint8x16_t b) {
#ifdef __aarch64__
    return vpaddq_u8(a, b);
#else
    return vcombine_u8(vpadd_u8(vget_low_u8(a), vget_high_u8(a)), vpadd_u8(vget_low_u8(b), vget_high_u8(b)));
#endif
}

/* One bit from each of 64 bytes that are all ones or all zeros. */
INLINE uint64_t gather_bits(const uint8x16_t masks[4]) {
    uint8x16_t own = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t fours = add_pairs(add_pairs(masks[0] & own, masks[1] & own), add_pairs(masks[2] & own, masks[3] & own));
    return vget_lane_u64(vreinterpret_u64_u8(vget_low_u8(add_pairs(fours, fours))), 0);
}

INLINE uint64_t greater8(const int8_t *a, const int8_t *b) {
    uint8x16_t masks[4];
    UNROLL for (size_t i = 0; i < 4; i++) masks[i] = vcgtq_s8(vld1q_s8(a + 16 * i), vld1q_s8(b + 16 * i));
    return gather_bits(masks);
}

INLINE uint8x16_t greater_eight(const int32_t *a, const int32_t *b) {
    uint16x8_t low = vreinterpretq_u16_u32(vcgtq_s32(vld1q_s32(a), vld1q_s32(b)));
    uint16x8_t high = vreinterpretq_u16_u32(vcgtq_s32(vld1q_s32(a + 4), vld1q_s32(b + 4)));
    return vreinterpretq_u8_u16(vuzpq_u16(low, high).val[0]);
}

INLINE uint64_t greater32(const int32_t *a, const int32_t *b) {
    uint8x16_t masks[4];
    UNROLL for (size_t i = 0; i < 4; i++, a += 16, b += 16)
        masks[i] = vuzpq_u8(greater_eight(a, b), greater_eight(a + 8, b + 8)).val[0];
    return gather_bits(masks);
}

#pragma pop_macro("UNROLL") /* some shared loops have no constant bound */
#include "shared/tasks.h"
#endif
