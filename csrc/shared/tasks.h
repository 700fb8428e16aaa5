/* Builds a back end. The including file defines:
 *
 *   BACKEND, BACKEND_NAME
 *   VECTOR_BYTES   the width of a register
 *   LANE_BYTES     how many bytes of one neuron's weights lie together (see PACKED_AT)
 *   TILE_ROWS      the most rows that count_tile takes
 *   count_tile(bits, words, rows, block, lanes, out, out_stride)
 *                  out[row][neuron] = mismatches of a row with a neuron of one packed block, for at least `lanes`
 *                  neurons; `rows` is the constant 1 or TILE_ROWS
 *   COLUMN_WEIGHTS how many weights count_tile gets through while sparse.h adds one register
 *   greater8(a, b), greater32(a, b)
 *                  64 signed comparisons as one word
 *
 * and may define add_where, reached, store_part, look_up_16, parity with majority, and list_word with LISTED_BITS. All else is written
 * once, in the compiler's vector types. Float operations keep one order at every width, so all back ends give the same bits. */
#include "vectors.h"

static void count_mismatches(const uint64_t *bits, size_t words, size_t rows, const uint8_t *block, size_t lanes,
                             int32_t *out, size_t out_stride) {
    size_t row = 0;
    for (; row + TILE_ROWS <= rows; row += TILE_ROWS)
        count_tile(bits + row * words, words, TILE_ROWS, block, lanes, out + row * out_stride, out_stride);
    for (; row < rows; row++) count_tile(bits + row * words, words, 1, block, lanes, out + row * out_stride, 0);
}

INLINE size_t lanes_in(size_t neurons, size_t block) { return MIN(BF_BLOCK, neurons - block * BF_BLOCK); }

INLINE const uint8_t *block_at(const uint8_t *weights, size_t words, size_t block) {
    return weights + block * BF_BLOCK * words * 8;
}

/* Stores bits [32 * half, 32 * half + 32) of one neuron in a packed block. */
INLINE void store_packed(uint8_t *block, size_t neuron, size_t half, uint32_t bits) {
    UNROLL for (size_t i = 0; i < 4; i += LANE_BYTES) {
        uint32_t piece = bits >> 8 * i;
        memcpy(block + half * 4 * BF_BLOCK + PACKED_AT(LANE_BYTES, neuron, i), &piece, LANE_BYTES);
    }
}

#include "encode.h"
#include "sparse.h"
#include "narrow.h"
#include "predict.h"
#include "linear.h"
#include "program.h"
#include "draw.h"
#include "evaluate.h"
#include "update.h"
#include "codec.h"

const bf_backend BACKEND = {
    BACKEND_NAME, LANE_BYTES, predict, run_program, draw, evaluate, update_from_bits, update_from_activity,
    decode, gram, search_code,
};
