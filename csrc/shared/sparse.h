/* A wide layer on a row with few set bits, as trained nets have. Only those bits' columns of weights are read. Each
 * holds one bit of every neuron, so they are counted in bit planes, a register of neurons at a time, by full adders. */

#ifndef parity
#define parity(a, b, c) ((a) ^ (b) ^ (c))
#define majority(a, b, c) ((((a) ^ (c)) & ((a) ^ (b))) ^ (a))
#endif

typedef uint16_t eight_places __attribute__((vector_size(16), may_alias, aligned(2)));

#ifndef LISTED_BITS
#define LISTED_BITS 6 /* while a register is added */

/* Appends where its set bits are, and may write a register too many. */
INLINE uint16_t *list_word(uint64_t word, size_t first, uint16_t *to) {
    eight_places start = (uint16_t)first + (eight_places){0};
    UNROLL for (size_t i = 0; i < 8; i++, word >>= 8, start += 8) {
        AT(eight_places, to) = AT(const eight_places, bf_set_places[word & 255]) + start;
        to += bf_set_counts[word & 255];
    }
    return to;
}
#endif

/* Adds two to a plane, and returns the carry. */
INLINE words32 add_two(words32 *plane, words32 a, words32 b) {
    words32 carry = majority(*plane, a, b);
    *plane = parity(*plane, a, b);
    return carry;
}

INLINE words32 add_four(words32 *planes, const uint8_t *const *columns, size_t at) {
    words32 first = add_two(planes, AT(const words32, columns[0] + at), AT(const words32, columns[1] + at));
    return add_two(planes + 1, first, add_two(planes, AT(const words32, columns[2] + at), AT(const words32, columns[3] + at)));
}

/* With C of the `count` set bits on weights of +1, a neuron's mismatches are count + its own ones - 2 C. So it fires
 * if 2 C + its margin > count + inputs. */
INLINE void fire_lanes(const bf_layer *layer, const uint16_t *places, size_t count, size_t first, size_t vectors,
                       uint8_t *out) {
    size_t inputs = layer->words * 64, stride = COLUMN_BYTES(layer->neurons), high_planes = 0;
    const uint8_t *start = layer->columns + first, *margins = start + (inputs + 1) * stride;
    words32 low[2][4] = {0}, high[MARGIN_PLANES][2];
    for (size_t round = 1; 16 * round < count + 16; round++) {
        words32 fours[2][2], eights[2][2];
        UNROLL for (size_t quarter = 0; quarter < 4; quarter++, places += 4) {
            const uint8_t *columns[4];
            UNROLL for (size_t i = 0; i < 4; i++) columns[i] = start + places[i] * stride;
            UNROLL for (size_t v = 0; v < vectors; v++) {
                fours[v][quarter % 2] = add_four(low[v], columns, v * VECTOR_BYTES);
                if (quarter % 2) eights[v][quarter / 2] = add_two(low[v] + 2, fours[v][0], fours[v][1]);
            }
        }
        words32 carries[2];
        UNROLL for (size_t v = 0; v < vectors; v++) carries[v] = add_two(low[v] + 3, eights[v][0], eights[v][1]);
        for (size_t plane = 0; plane < high_planes; plane++)
            UNROLL for (size_t v = 0; v < vectors; v++) carries[v] &= ~(high[plane][v] ^= carries[v]);
        UNROLL for (size_t v = 0; v < vectors; v++) high[high_planes][v] = carries[v];
        high_planes += !(round & (round - 1));
    }
    words32 carries[2] = {0}, above[2] = {0};
    size_t bound = count + inputs, planes = margin_planes(inputs);
#define COMPARE_PLANE(doubled)                                                                  \
    UNROLL for (size_t v = 0; v < vectors; v++) {                                               \
        words32 sum = AT(const words32, margins + v * VECTOR_BYTES);                            \
        carries[v] = add_two(&sum, doubled, carries[v]);                                        \
        above[v] = majority(above[v], sum, (uint32_t)(bound & 1) - 1 + (words32){0});           \
    }                                                                                           \
    margins += stride, bound >>= 1;
    COMPARE_PLANE((words32){0})
    UNROLL for (size_t plane = 0; plane < 4; plane++) { COMPARE_PLANE(low[v][plane]) }
    for (size_t plane = 0; plane < high_planes; plane++) { COMPARE_PLANE(high[plane][v]) }
    for (size_t plane = 5 + high_planes; plane < planes; plane++) { COMPARE_PLANE((words32){0}) }
    UNROLL for (size_t v = 0; v < vectors; v++) AT(words32, out + first + v * VECTOR_BYTES) = above[v];
}

/* Returns how many rows it did: it stops at one for which counting all bits is faster. It writes whole registers. */
static size_t fire_sparse(const bf_layer *layer, const uint64_t *bits, size_t rows, uint16_t *places, uint64_t *out) {
    size_t inputs = layer->words * 64, blocks = BLOCKS(layer->neurons), vectors = CEIL_DIV(blocks * 8, VECTOR_BYTES);
    /* In the time that a column's register takes. A lone row has to fetch every weight for itself. */
    size_t counting = inputs * blocks / (COLUMN_WEIGHTS / 64) * (rows < TILE_ROWS ? 2 : 1), listing = inputs / LISTED_BITS;
    if (!layer->columns || counting < listing + vectors * (inputs / 16 + 32)) return 0;
    size_t most = (counting - listing) / vectors - 32;
    for (size_t row = 0; row < rows; row++, bits += layer->words, out += blocks) {
        uint16_t *end = places;
        for (size_t word = 0; word < layer->words; word++) end = list_word(bits[word], 64 * word, end);
        size_t count = (size_t)(end - places), done = 0;
        if (count > most) return row;
        AT(eight_places, end) = AT(eight_places, end + 8) = (uint16_t)inputs + (eight_places){0}; /* a blank column */
        for (; done + 2 <= vectors; done += 2) fire_lanes(layer, places, count, done * VECTOR_BYTES, 2, (uint8_t *)out);
        if (done < vectors) fire_lanes(layer, places, count, done * VECTOR_BYTES, 1, (uint8_t *)out);
    }
    return rows;
}
