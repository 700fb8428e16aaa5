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

INLINE __m512i broadcast_half(const uint64_t *word, size_t half) {
    int32_t bits;
    memcpy(&bits, (const uint8_t *)word + 4 * half, 4);
    return _mm512_set1_epi32(bits);
}

/* A carry-save adder counts two halves with one popcount: 5 instructions in place of 6. `ones` takes in each half's
 * mismatches by parity, and a carry shows as a bit that fell from 1 to 0 at either step. */
INLINE void count_vectors(const uint64_t *bits, size_t words, size_t rows, const __m512i *weights, size_t vectors,
                          int32_t *out, size_t out_stride) {
    enum { PARITY = 0x96, FELL = 0x74 };
    __m512i ones[TILE_ROWS][4], twos[TILE_ROWS][4];
    UNROLL for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < vectors; v++) ones[row][v] = twos[row][v] = _mm512_setzero_si512();
    for (size_t word = 0; word < words; word++, weights += 8) {
        UNROLL for (size_t row = 0; row < rows; row++) {
            __m512i low = broadcast_half(bits + row * words + word, 0);
            __m512i high = broadcast_half(bits + row * words + word, 1);
            UNROLL for (size_t v = 0; v < vectors; v++) {
                __m512i before = ones[row][v];
                __m512i between = _mm512_ternarylogic_epi32(low, before, _mm512_loadu_si512(weights + v), PARITY);
                __m512i after = _mm512_ternarylogic_epi32(high, between, _mm512_loadu_si512(weights + 4 + v), PARITY);
                __m512i carry = _mm512_ternarylogic_epi32(before, between, after, FELL);
                twos[row][v] = _mm512_add_epi32(twos[row][v], _mm512_popcnt_epi32(carry));
                ones[row][v] = after;
            }
        }
    }
    UNROLL for (size_t row = 0; row < rows; row++) {
        UNROLL for (size_t v = 0; v < vectors; v++) {
            __m512i count = _mm512_add_epi32(_mm512_slli_epi32(twos[row][v], 1), _mm512_popcnt_epi32(ones[row][v]));
            _mm512_storeu_si512(out + row * out_stride + 16 * v, count);
        }
    }
}

INLINE void count_tile(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                       int32_t *out, size_t out_stride) {
    const __m512i *weights = (const __m512i *)block;
    if (lanes <= 16) count_vectors(bits, words, rows, weights, 1, out, out_stride);
    else if (rows == 1 && lanes > 32) count_vectors(bits, words, rows, weights, 4, out, out_stride);
    else
        for (size_t v = 0; 16 * v < lanes; v += 2) count_vectors(bits, words, rows, weights + v, 2, out + 16 * v, out_stride);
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
