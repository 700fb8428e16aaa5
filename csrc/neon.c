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
#define LANE_BYTES 4
#ifdef __aarch64__
#define TILE_ROWS 4
#else
#define TILE_ROWS 2 /* half as many registers */
#endif

#define larger vmaxq_f32
#define smaller vminq_f32

typedef uint32_t half_word __attribute__((may_alias));

INLINE void count_tile(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                       int32_t *out, size_t out_stride) {
    enum { ROUND_HALVES = 31 }; /* a half adds at most 8 to an 8-bit count */
    const half_word *halves = (const half_word *)bits;
    size_t length = 2 * words;
    for (size_t lane = 0; lane < lanes; lane += 16) {
        for (size_t first = 0; first < length; first += ROUND_HALVES) {
            uint8x16_t counts[TILE_ROWS][4];
            UNROLL for (size_t row = 0; row < rows; row++)
                UNROLL for (size_t v = 0; v < 4; v++) counts[row][v] = vdupq_n_u8(0);
            for (size_t i = first, end = MIN(length, first + ROUND_HALVES); i < end; i++) {
                const uint8_t *weights = block + (i * BF_BLOCK + lane) * 4;
                UNROLL for (size_t row = 0; row < rows; row++) {
                    uint8x16_t input = vreinterpretq_u8_u32(vdupq_n_u32(halves[row * length + i]));
                    UNROLL for (size_t v = 0; v < 4; v++)
                        counts[row][v] += vcntq_u8(input ^ vld1q_u8(weights + 16 * v));
                }
            }
            UNROLL for (size_t row = 0; row < rows; row++) {
                UNROLL for (size_t v = 0; v < 4; v++) {
                    uint32_t *to = (uint32_t *)out + row * out_stride + lane + 4 * v;
                    vst1q_u32(to, vpadalq_u16(first ? vld1q_u32(to) : vdupq_n_u32(0), vpaddlq_u8(counts[row][v])));
                }
            }
        }
    }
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

INLINE uint8x8_t greater_eight(const int32_t *a, const int32_t *b) {
    return vmovn_u16(vcombine_u16(vmovn_u32(vcgtq_s32(vld1q_s32(a), vld1q_s32(b))),
                                  vmovn_u32(vcgtq_s32(vld1q_s32(a + 4), vld1q_s32(b + 4)))));
}

INLINE uint64_t greater32(const int32_t *a, const int32_t *b) {
    uint8x16_t masks[4];
    UNROLL for (size_t i = 0; i < 4; i++, a += 16, b += 16)
        masks[i] = vcombine_u8(greater_eight(a, b), greater_eight(a + 8, b + 8));
    return gather_bits(masks);
}

#include "shared/tasks.h"
#endif
