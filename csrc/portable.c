/* Plain C, for processors with neither AVX2 nor NEON, such as a Pi Zero's. */
#include "backend.h"

#define BACKEND bf_portable
#define BACKEND_NAME "portable"
#define VECTOR_BYTES 16
#define LANE_BYTES 4
#define TILE_ROWS 1
#define COLUMN_WEIGHTS 64

typedef uint32_t half_word __attribute__((may_alias));

INLINE uint32_t ones_per_nibble(uint32_t x) {
    x -= x >> 1 & 0x55555555;
    return (x & 0x33333333) + (x >> 2 & 0x33333333);
}

INLINE void count_tile(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                       int32_t *restrict out, size_t out_stride) {
    (void)rows, (void)out_stride;
    const half_word *weights = (const half_word *)block;
    lanes = CEIL_DIV(lanes, 4) * 4;
    memset(out, 0, lanes * sizeof *out);
    for (size_t word = 0; word < words; word++, weights += 2 * BF_BLOCK) {
        uint32_t low = (uint32_t)bits[word], high = (uint32_t)(bits[word] >> 32);
        for (size_t lane = 0; lane < lanes; lane++) {
            uint32_t x = ones_per_nibble(low ^ weights[lane]) + ones_per_nibble(high ^ weights[BF_BLOCK + lane]);
            x = (x & 0x0f0f0f0f) + (x >> 4 & 0x0f0f0f0f);
            x += x >> 16;
            out[lane] += (int32_t)((x + (x >> 8)) & 0xff);
        }
    }
}

#define DEFINE_GREATER(name, type)                                                   \
    INLINE uint64_t name(const type *a, const type *b) {                             \
        uint8_t flags[64];                                                           \
        uint64_t bits = 0, eight;                                                    \
        for (size_t i = 0; i < 64; i++) flags[i] = a[i] > b[i];                      \
        for (size_t i = 0; i < 64; i += 8) {                                         \
            memcpy(&eight, flags + i, 8);                                            \
            bits |= (eight * 0x0102040810204080 >> 56) << i; /* gathers the flags */ \
        }                                                                            \
        return bits;                                                                 \
    }
DEFINE_GREATER(greater8, int8_t)
DEFINE_GREATER(greater32, int32_t)

#include "shared/tasks.h"
