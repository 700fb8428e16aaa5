/* Weights in the orders that the kernel reads them in. */
#include "backend.h"

#define ONES(x) (((x) * 0x08040201u >> 3 & 0x11111111u) % 15)
#define SHORT_OF(x, n, bits) (ONES((x) % (1u << (bits))) <= (n))
#define PLACE(x, n)                                                                                      \
    (SHORT_OF(x, n, 1) + SHORT_OF(x, n, 2) + SHORT_OF(x, n, 3) + SHORT_OF(x, n, 4) + SHORT_OF(x, n, 5) + \
     SHORT_OF(x, n, 6) + SHORT_OF(x, n, 7))
#define PLACES(x) {PLACE(x, 0), PLACE(x, 1), PLACE(x, 2), PLACE(x, 3), PLACE(x, 4), PLACE(x, 5), PLACE(x, 6), 7}
const uint16_t bf_set_places[256][8] = {EACH_BYTE(PLACES)};
const uint8_t bf_set_counts[256] = {EACH_BYTE(ONES)};

void bf_pack(const bf_backend *backend, const uint64_t *weights, size_t neurons, size_t words, uint8_t *packed) {
    size_t bytes = words * 8, lane_bytes = backend->lane_bytes;
    for (size_t neuron = 0; neuron < neurons; neuron++) {
        const uint8_t *from = (const uint8_t *)(weights + neuron * words);
        uint8_t *to = packed + neuron / BF_BLOCK * BF_BLOCK * bytes + neuron % BF_BLOCK * lane_bytes;
        for (size_t i = 0; i < bytes; i += lane_bytes)
            for (size_t j = 0; j < lane_bytes; j++) to[i * BF_BLOCK + j] = from[i + j];
    }
}

/* Two 32 x 32 squares at a time, by swapping ever smaller corners. */
void bf_transpose(const uint64_t *bits, size_t rows, size_t words, uint32_t *out, size_t rows_step, size_t bit_step) {
    for (size_t first = 0; first < rows; first += TABLE_ROWS, out += rows_step) {
        for (size_t word = 0; word < words; word++) {
            uint64_t square[TABLE_ROWS] = {0}, mask = 0x0000ffff0000ffff;
            for (size_t i = 0; i < MIN(TABLE_ROWS, rows - first); i++) square[i] = bits[(first + i) * words + word];
            UNROLL for (int stage = 0; stage < 5; stage++) {
                int size = 16 >> stage;
                UNROLL for (int pair = 0; pair < 16; pair++) {
                    int i = pair / size * 2 * size + pair % size;
                    uint64_t swapped = (square[i] >> size ^ square[i + size]) & mask;
                    square[i] ^= swapped << size;
                    square[i + size] ^= swapped;
                }
                mask ^= mask << size / 2;
            }
            for (size_t i = 0; i < TABLE_ROWS; i++) {
                out[(word * 64 + i) * bit_step] = (uint32_t)square[i];
                out[(word * 64 + i + 32) * bit_step] = (uint32_t)(square[i] >> 32);
            }
        }
    }
}

size_t bf_columns_size(size_t neurons, size_t words) {
    if (neurons < LEAST_SPARSE_NEURONS || words * 64 > MOST_SPARSE_INPUTS) return 0;
    return (words * 64 + 1 + margin_planes(words * 64)) * COLUMN_BYTES(neurons);
}

void bf_pack_columns(const uint64_t *weights, const int32_t *limits, size_t neurons, size_t words, uint8_t *columns) {
    size_t inputs = words * 64, stride = COLUMN_BYTES(neurons), planes = margin_planes(inputs);
    bf_transpose(weights, neurons, words, (uint32_t *)columns, 1, stride / 4);
    uint8_t *margins = memset(columns + (inputs + 1) * stride, 0, planes * stride);
    for (size_t neuron = 0; neuron < neurons; neuron++) {
        size_t margin = (size_t)limits[neuron] + inputs;
        for (size_t word = 0; word < words; word++) margin -= (size_t)__builtin_popcountll(*weights++);
        for (size_t plane = 0; plane < planes; plane++)
            margins[plane * stride + neuron / 8] |= (uint8_t)((margin >> plane & 1) << neuron % 8);
    }
}
