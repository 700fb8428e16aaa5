/* AVX2: 32 neurons a register, 8 weights of each. It has no popcount, so four input bits choose a table of their
 * mismatches with every possible four weights, and one shuffle looks all neurons up in it. */
#include "backend.h"
#ifdef BF_X86
#include <immintrin.h>
BEGIN_TARGET("avx2")

#define BACKEND bf_avx2
#define BACKEND_NAME "avx2"
#define VECTOR_BYTES 32
#define LANE_BYTES 1
#define TILE_ROWS 4
#define COLUMN_WEIGHTS 256

#define larger _mm256_max_ps
#define smaller _mm256_min_ps
#define reached(values, thresholds) _mm256_movemask_ps(_mm256_cmp_ps(values, thresholds, _CMP_GE_OQ))

#define ONES(x) (0x4332322132212110ull >> 4 * (x) & 15)
#define FOUR(x, w) ONES((x) ^ (w)), ONES((x) ^ (w + 1)), ONES((x) ^ (w + 2)), ONES((x) ^ (w + 3))
#define TABLE(x) {FOUR(x, 0), FOUR(x, 4), FOUR(x, 8), FOUR(x, 12)}
#define BYTE(x) {TABLE((x) % 16), TABLE((x) / 16)}
static const _Alignas(64) uint8_t tables[256][2][16] = {EACH_BYTE(BYTE)};

typedef uint8_t lanes32 __attribute__((vector_size(32)));

INLINE __m256i load(const void *address) { return _mm256_loadu_si256((const __m256i *)address); }

INLINE void count_vectors(const uint8_t *bits, size_t length, size_t rows, const uint8_t *weights, size_t vectors,
                          int32_t *out, size_t out_stride) {
    enum { ROUND_BYTES = 31 }; /* a byte adds at most 8 to an 8-bit count */
    for (size_t first = 0; first < length; first += ROUND_BYTES) {
        lanes32 counts[TILE_ROWS][2];
        UNROLL for (size_t row = 0; row < rows; row++)
            UNROLL for (size_t v = 0; v < vectors; v++) counts[row][v] = (lanes32){0};
        for (size_t i = first, end = MIN(length, first + ROUND_BYTES); i < end; i++) {
            UNROLL for (int half = 0; half < 2; half++) {
                __m256i nibbles[2];
                UNROLL for (size_t v = 0; v < vectors; v++)
                    nibbles[v] =
                        _mm256_srli_epi16(load(weights + i * BF_BLOCK + 32 * v), 4 * half) & _mm256_set1_epi8(15);
                UNROLL for (size_t row = 0; row < rows; row++) {
                    __m256i table = _mm256_broadcastsi128_si256(*(const __m128i *)tables[bits[row * length + i]][half]);
                    UNROLL for (size_t v = 0; v < vectors; v++) {
                        counts[row][v] += (lanes32)_mm256_shuffle_epi8(table, nibbles[v]);
                        __asm__("" : "+x"(counts[row][v])); /* regrouped sums would need too many registers */
                    }
                }
            }
        }
        UNROLL for (size_t row = 0; row < rows; row++) {
            uint8_t narrow[BF_BLOCK];
            UNROLL for (size_t v = 0; v < vectors; v++) memcpy(narrow + 32 * v, &counts[row][v], 32);
            UNROLL for (size_t lane = 0; lane < 32 * vectors; lane += 8) {
                __m256i *to = (__m256i *)(out + row * out_stride + lane);
                __m256i wide = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(narrow + lane)));
                _mm256_storeu_si256(to, first ? _mm256_add_epi32(load(to), wide) : wide);
            }
        }
    }
}

INLINE void count_tile(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                       int32_t *out, size_t out_stride) {
    if (lanes <= 32) count_vectors((const uint8_t *)bits, words * 8, rows, block, 1, out, out_stride);
    else count_vectors((const uint8_t *)bits, words * 8, rows, block, 2, out, out_stride);
}

INLINE uint64_t greater8(const int8_t *a, const int8_t *b) {
    uint64_t low = (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(load(a), load(b)));
    uint64_t high = (uint32_t)_mm256_movemask_epi8(_mm256_cmpgt_epi8(load(a + 32), load(b + 32)));
    return low | high << 32;
}

INLINE uint64_t greater32(const int32_t *a, const int32_t *b) {
    uint64_t bits = 0;
    UNROLL for (size_t i = 0; i < 64; i += 8)
        bits |= (uint64_t)_mm256_movemask_ps((__m256)_mm256_cmpgt_epi32(load(a + i), load(b + i))) << i;
    return bits;
}

#include "shared/tasks.h"
END_TARGET
#endif
