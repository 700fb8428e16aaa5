/* A program's dense layers and convolutions. Neurons lie across the lanes; a tile is a few positions. */

enum { REAL_ROWS = 4, REAL_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 }; /* what the registers hold */

INLINE void emit(const bf_step *step, floats sums, size_t at, float *to, size_t count) {
    floats scaled = sums * AT(const floats, step->scale + at) + AT(const floats, step->bias + at);
    floats value = clamp(scaled, step->low, step->high);
    if (count >= FLOATS) AT(floats, to) = value;
    else store_part(to, value, count);
}

/* The value where the lowest of `signs` is set, and else its negative. */
INLINE floats signed_by(float value, words32 signs) { return (floats)((words32)splat(value) ^ ~signs << 31); }

INLINE floats signed_four(float a, float b, float c, float d, words32 signs) {
    return (signed_by(a, signs) + signed_by(b, signs >> 1)) + (signed_by(c, signs >> 2) + signed_by(d, signs >> 3));
}

/* Adds and subtracts in fours, so that a back end can table their 16 outcomes and still round alike. */
INLINE void add_signed(const bf_step *step, const float *const *x, size_t rows, const uint32_t *weights, size_t vectors,
                       floats sums[REAL_ROWS][REAL_VECTORS]) {
    size_t taps = step->taps, stride = step->stride;
    for (size_t tap = 0; tap < taps; weights += stride) {
        words32 signs[REAL_VECTORS];
        UNROLL for (size_t v = 0; v < vectors; v++) signs[v] = AT(const words32, weights + v * FLOATS);
        size_t end = MIN(taps, tap + 32);
        for (; tap + 4 <= end; tap += 4) {
            const int32_t *at = step->offsets + tap;
            UNROLL for (size_t row = 0; row < rows; row++) {
                float a = x[row][at[0]], b = x[row][at[1]], c = x[row][at[2]], d = x[row][at[3]];
#ifdef look_up_16
                floats table = table_16(a, b, c, d);
                UNROLL for (size_t v = 0; v < vectors; v++) sums[row][v] += look_up_16(table, signs[v]);
#else
                UNROLL for (size_t v = 0; v < vectors; v++) sums[row][v] += signed_four(a, b, c, d, signs[v]);
#endif
            }
            UNROLL for (size_t v = 0; v < vectors; v++) signs[v] >>= 4;
        }
        for (; tap < end; tap++)
            UNROLL for (size_t v = 0; v < vectors; v++) {
                UNROLL for (size_t row = 0; row < rows; row++)
                    sums[row][v] += signed_by(x[row][step->offsets[tap]], signs[v]);
                signs[v] >>= 1;
            }
    }
}

INLINE void real_tile(const bf_step *step, const float *const *x, size_t rows, size_t group, size_t lane,
                      size_t vectors, float *out) {
    floats sums[REAL_ROWS][REAL_VECTORS];
    UNROLL for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < vectors; v++) sums[row][v] = (floats){0};
    size_t taps = step->taps, stride = step->stride;
    if (step->kind == BF_SIGN_LINEAR) {
        add_signed(step, x, rows, (const uint32_t *)step->weights + group * CEIL_DIV(taps, 32) * stride + lane, vectors, sums);
    } else {
        const float *weights = (const float *)step->weights + group * taps * stride + lane;
        for (size_t tap = 0; tap < taps; tap++, weights += stride)
            UNROLL for (size_t row = 0; row < rows; row++)
                UNROLL for (size_t v = 0; v < vectors; v++)
                    sums[row][v] += AT(const floats, weights + v * FLOATS) * x[row][step->offsets[tap]];
    }
    UNROLL for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < vectors; v++)
            emit(step, sums[row][v], group * stride + lane + v * FLOATS,
                 out + (row * step->groups + group) * step->neurons + lane + v * FLOATS,
                 v + 1 < vectors ? FLOATS : step->neurons - lane - v * FLOATS);
}

INLINE const float *next_patch(const bf_step *step, const float **row, size_t *position) {
    const float *patch = *row + step->starts[*position];
    if (++*position == step->positions) *position = 0, *row += step->in_size;
    return patch;
}

/* Some vectors of one group's neurons, at all positions. */
INLINE void real_lanes(const bf_step *step, const float *in, size_t rows, size_t group, size_t lane, size_t vectors,
                       float *out) {
    size_t left = rows * step->positions, position = 0, outputs = step->groups * step->neurons;
    const float *x[REAL_ROWS];
    for (; left >= REAL_ROWS; left -= REAL_ROWS, out += REAL_ROWS * outputs) {
        UNROLL for (size_t i = 0; i < REAL_ROWS; i++) x[i] = next_patch(step, &in, &position);
        real_tile(step, x, REAL_ROWS, group, lane, vectors, out);
    }
    for (; left; left--, out += outputs) {
        x[0] = next_patch(step, &in, &position);
        real_tile(step, x, 1, group, lane, vectors, out);
    }
}

static void real_linear(const bf_step *shared, const float *in, size_t rows, float *out) {
    bf_step step = *shared; /* a copy, which the compiler knows that no store changes */
    for (size_t group = 0; group < step.groups; group++, in += step.group_step)
        for (size_t lane = 0; lane < step.neurons; lane += REAL_VECTORS * FLOATS) {
            size_t vectors = CEIL_DIV(step.neurons - lane, FLOATS);
            if (vectors >= REAL_VECTORS) real_lanes(&step, in, rows, group, lane, REAL_VECTORS, out);
            else if (REAL_VECTORS > 3 && vectors == 3) real_lanes(&step, in, rows, group, lane, 3, out);
            else if (vectors == 2) real_lanes(&step, in, rows, group, lane, 2, out);
            else real_lanes(&step, in, rows, group, lane, 1, out);
        }
}

INLINE uint64_t reached_word(const float *values, const float *thresholds) {
    uint64_t bits = 0;
    UNROLL for (size_t i = 0; i < 64; i += FLOATS)
        bits |= (uint64_t)reached(AT(const floats, values + i), AT(const floats, thresholds + i)) << i;
    return bits;
}

/* Compares each value with its channel's threshold, into planes whose padding stays clear. */
static void binarise(const bf_step *step, const float *in, size_t rows, const float *thresholds, uint8_t *planes) {
    size_t channels = step->channels, pixel_bytes = CEIL_DIV(channels, 8), width = step->width;
    memset(planes, 0, rows * step->plane_bytes);
    for (size_t row = 0; row < rows; row++) {
        for (size_t y = 0; y < step->height; y++) {
            uint8_t *to = planes + row * step->plane_bytes + step->plane_start + y * step->line_bytes;
            if (step->is_packed) {
                memcpy(to, (const uint8_t *)in + (row * step->height + y) * width * pixel_bytes, width * pixel_bytes);
                continue;
            }
            for (size_t x = 0; x < width; x++, in += channels, to += pixel_bytes) {
                size_t first = 0;
                for (; first + 64 <= channels; first += 64) {
                    uint64_t bits = reached_word(in + first, thresholds + first);
                    memcpy(to + first / 8, &bits, 8);
                }
                for (; first < channels; first += 16) { /* no value reaches a threshold of NaN */
                    uint16_t bits = 0;
                    UNROLL for (size_t i = 0; i < 16; i += FLOATS)
                        bits |= reached(AT(const floats, in + first + i), AT(const floats, thresholds + first + i)) << i;
                    memcpy(to + first / 8, &bits, 2);
                }
            }
        }
    }
}

/* Copies each position's bits side by side, in whole registers; what runs over is overwritten next. */
static void gather_patches(const bf_step *step, const uint8_t *planes, const size_t *starts, size_t count, uint64_t *patches) {
    size_t taps = step->taps, run = step->run_bytes, words = step->words;
    const int32_t *offsets = step->offsets;
    for (size_t i = 0; i < count; i++) {
        uint8_t *to = (uint8_t *)(patches + i * words);
        for (size_t tap = 0; tap < taps; tap++, to += run) {
            const uint8_t *from = planes + starts[i] + offsets[tap];
            for (size_t at = 0; at < run; at += VECTOR_BYTES) AT(bytes, to + at) = AT(const bytes, from + at);
        }
        memset(to, 0, 8);
    }
}

/* From the mismatches in two planes to values, or straight to the next layer's bits. */
INLINE void finish_block(const bf_step *step, const int32_t *first, const int32_t *second, const size_t *borders,
                         size_t count, size_t at, size_t lanes, float *out, size_t place) {
    for (size_t i = 0; i < count; i++, first += BF_BLOCK, second += BF_BLOCK, place += step->groups * step->neurons) {
        const float *matched = step->matched + borders[i] + at;
        uint64_t bits = 0;
        UNROLL for (size_t lane = 0; lane < BF_BLOCK; lane += FLOATS) {
            if (lane >= lanes) break;
            floats sums = AT(const floats, matched + lane) - TO_FLOATS(AT(const ints, first + lane) + AT(const ints, second + lane));
            if (step->packing) bits |= (uint64_t)reached(sums, AT(const floats, step->packing + at + lane)) << lane;
            else emit(step, sums, at + lane, out + place + lane, lanes - lane);
        }
        for (size_t lane = 0; step->packing && lane < lanes; lane += 16) {
            uint16_t part = (uint16_t)(bits >> lane);
            memcpy((uint8_t *)out + (place + lane) / 8, &part, 2);
        }
    }
}

/* A ternary value is the mean of two bits. They differ only where it is 0, which after a bare sign is seldom. */
static void bit_linear(const bf_step *step, const float *in, size_t rows, float *out, const program_scratch *scratch) {
    size_t planes = step->levels, size = rows * step->plane_bytes, apart = size + 64, words = step->words;
    for (size_t plane = 0; plane < planes; plane++)
        binarise(step, in, rows, step->thresholds + plane * PADDED(step->channels), scratch->planes + plane * apart);
    if (planes == 2 && memcmp(scratch->planes, scratch->planes + apart, size) == 0) planes = 1;
    bf_step own = *step;
    size_t total = rows * own.positions, position = 0, row_start = 0, outputs = own.groups * own.neurons;
    for (size_t done = 0; done < total; done += PATCHES) {
        size_t count = MIN(PATCHES, total - done), starts[PATCHES], borders[PATCHES];
        for (size_t i = 0; i < count; i++) {
            starts[i] = row_start + (size_t)own.starts[position], borders[i] = (size_t)own.borders[position];
            if (++position == own.positions) position = 0, row_start += own.plane_bytes;
        }
        for (size_t group = 0; group < own.groups; group++) {
            for (size_t plane = 0; plane < planes; plane++)
                gather_patches(step, scratch->planes + plane * apart + group * own.group_step, starts, count,
                               scratch->patches + plane * count * words);
            for (size_t block = 0; block < BLOCKS(own.neurons); block++) {
                size_t lanes = lanes_in(own.neurons, block), at = group * own.stride + block * BF_BLOCK;
                count_mismatches(scratch->patches, words, planes * count, block_at(own.weights, words, at / BF_BLOCK),
                                 lanes, scratch->mismatches, BF_BLOCK);
                const int32_t *second = scratch->mismatches + (planes - 1) * count * BF_BLOCK;
                size_t place = done * outputs + group * own.neurons + block * BF_BLOCK;
                if (lanes == BF_BLOCK) finish_block(&own, scratch->mismatches, second, borders, count, at, BF_BLOCK, out, place);
                else finish_block(&own, scratch->mismatches, second, borders, count, at, lanes, out, place);
            }
        }
    }
}
