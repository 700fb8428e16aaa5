/* AVX-512 with VPOPCNTDQ: 16 neurons a register, 32 weights of each. */
#include "backend.h"
#ifdef BF_X86
#include <immintrin.h>
BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vpopcntdq,avx512vbmi2,popcnt")

#define BACKEND bf_avx512
#define BACKEND_NAME "avx512"
#define VECTOR_BYTES 64
#define LANE_BYTES 4
#define TILE_ROWS 4
#define COLUMN_WEIGHTS 1280

#define add_where(sum, bits, value) \
    (shorts) _mm512_mask_add_epi16((__m512i)(sum), bits, (__m512i)(sum), (__m512i)(value))
#define parity(a, b, c) (words32) _mm512_ternarylogic_epi32((__m512i)(a), (__m512i)(b), (__m512i)(c), 0x96)
#define majority(a, b, c) (words32) _mm512_ternarylogic_epi32((__m512i)(a), (__m512i)(b), (__m512i)(c), 0xe8)
#define larger _mm512_max_ps
#define smaller _mm512_min_ps
#define reached(values, thresholds) _mm512_cmp_ps_mask(values, thresholds, _CMP_GE_OQ)
#define store_part(to, values, count) _mm512_mask_storeu_ps(to, (__mmask16)((1u << (count)) - 1), values)
#define look_up_16(table, indices) _mm512_permutexvar_ps((__m512i)(indices), table)

/* All sums of +-a +-b +-c +-d. A product with +-1 is exact, so fusing it changes no bit. */
#define SIGNS_OF(bit) _mm512_mask_blend_ps(bit, _mm512_set1_ps(-1), _mm512_set1_ps(1))
#define PAIR_16(a, b, first, second) _mm512_fmadd_ps(SIGNS_OF(first), _mm512_set1_ps(a), SIGNS_OF(second) * (b))
#define table_16(a, b, c, d) (PAIR_16(a, b, 0xaaaa, 0xcccc) + PAIR_16(c, d, 0xf0f0, 0xff00))

typedef int32_t half_word __attribute__((may_alias));
typedef int32_t lanes16 __attribute__((vector_size(64), may_alias, aligned(1)));

INLINE void count_vectors(const uint64_t *bits, size_t words, size_t rows, const lanes16 *weights, size_t vectors,
                          int32_t *out, size_t out_stride) {
    const half_word *halves = (const half_word *)bits;
    lanes16 counts[TILE_ROWS][4];
    UNROLL for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < vectors; v++) counts[row][v] = (lanes16){0};
    for (size_t i = 0; i < 2 * words; i++, weights += 4)
        UNROLL for (size_t row = 0; row < rows; row++)
            UNROLL for (size_t v = 0; v < vectors; v++)
                counts[row][v] += (lanes16)_mm512_popcnt_epi32((__m512i)(weights[v] ^ halves[row * 2 * words + i]));
    UNROLL for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < vectors; v++) *(lanes16 *)(out + row * out_stride + 16 * v) = counts[row][v];
}

INLINE void count_tile(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                       int32_t *out, size_t out_stride) {
    if (lanes <= 16) count_vectors(bits, words, rows, (const lanes16 *)block, 1, out, out_stride);
    else if (lanes <= 32) count_vectors(bits, words, rows, (const lanes16 *)block, 2, out, out_stride);
    else if (lanes <= 48) count_vectors(bits, words, rows, (const lanes16 *)block, 3, out, out_stride);
    else count_vectors(bits, words, rows, (const lanes16 *)block, 4, out, out_stride);
}

INLINE uint64_t greater8(const int8_t *a, const int8_t *b) {
    return _mm512_cmpgt_epi8_mask(_mm512_loadu_si512(a), _mm512_loadu_si512(b));
}

INLINE uint64_t greater32(const int32_t *a, const int32_t *b) {
    __mmask16 parts[4];
    UNROLL for (size_t i = 0; i < 4; i++)
        parts[i] = _mm512_cmpgt_epi32_mask(_mm512_loadu_si512(a + 16 * i), _mm512_loadu_si512(b + 16 * i));
    return _mm512_kunpackd(_mm512_kunpackw(parts[3], parts[2]), _mm512_kunpackw(parts[1], parts[0]));
}

#define LISTED_BITS 24
INLINE uint16_t *list_word(uint64_t word, size_t first, uint16_t *to) {
    typedef uint16_t lanes32 __attribute__((vector_size(64)));
    lanes32 places = {EACH_16(+, 0), EACH_16(+, 16)};
    places += (uint16_t)first;
    UNROLL for (size_t half = 0; half < 2; half++, word >>= 32, places += 32) {
        _mm512_storeu_si512(to, _mm512_mask_compress_epi16((__m512i)places, (uint32_t)word, (__m512i)places));
        to += __builtin_popcount((uint32_t)word);
    }
    return to;
}

#include "shared/tasks.h"
END_TARGET
#endif
