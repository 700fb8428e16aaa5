/* AVX-512 with VPOPCNTDQ: 16 neurons a register, 32 weights of each. */
#include "backend.h"
#ifdef BF_X86
#include <immintrin.h>
BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vpopcntdq")

#define BACKEND bf_avx512
#define BACKEND_NAME "avx512"
#define VECTOR_BYTES 64
#define LANE_BYTES 4
#define TILE_ROWS 4

#define add_where(sum, bits, value) (shorts) _mm512_mask_add_epi16((__m512i)(sum), bits, (__m512i)(sum), (__m512i)(value))
#define larger _mm512_max_ps
#define smaller _mm512_min_ps

typedef int32_t half_word __attribute__((may_alias));
typedef int32_t lanes16 __attribute__((vector_size(64), aligned(1), may_alias));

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

#include "shared/tasks.h"
END_TARGET
#endif
