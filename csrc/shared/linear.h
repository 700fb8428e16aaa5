/* A program's dense layers and convolutions. Neurons lie across the lanes; a tile is a few positions. */

enum { REAL_ROWS = 4, REAL_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 }; /* what the registers hold */
#ifdef look_up_16
enum { MOST_VECTORS = 2 * REAL_VECTORS }; /* with half the rows, so that a table serves more neurons */
#else
enum { MOST_VECTORS = REAL_VECTORS };
#endif

INLINE void store_up_to(float *to, floats values, size_t count) {
    if (count >= FLOATS) AT(floats, to) = values;
    else store_part(to, values, count);
}

INLINE void emit(const bf_step *step, floats sums, size_t at, float *to, size_t count) {
    floats scaled = sums * AT(const floats, step->scale + at) + AT(const floats, step->bias + at);
    store_up_to(to, clamp(scaled, step->low, step->high), count);
}

/* The value where the lowest of `signs` is set, and else its negative. */
INLINE floats signed_by(float value, words32 signs) { return (floats)((words32)splat(value) ^ ~signs << 31); }

INLINE floats signed_four(float a, float b, float c, float d, words32 signs) {
    return (signed_by(a, signs) + signed_by(b, signs >> 1)) + (signed_by(c, signs >> 2) + signed_by(d, signs >> 3));
}

/* Adds and subtracts in fours, so that a back end can table their 16 outcomes and still round alike. */
INLINE void add_signed(const bf_step *step, const float *const *x, size_t rows, const uint32_t *weights, size_t vectors,
                       floats sums[REAL_ROWS][MOST_VECTORS]) {
    size_t taps = step->taps, stride = step->stride;
    for (size_t tap = 0; tap < taps; weights += stride) {
        words32 signs[MOST_VECTORS];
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

#ifdef look_up_16
enum { TABLE_SPREAD = 16 / 4 }; /* four values become a table of 16 */

/* Where each four values are read many times, their table is made once, for the whole source. */
static void make_tables(const float *in, size_t count, float *tables) {
    for (size_t i = 0; i < count; i += 4)
        AT(floats, tables + i * TABLE_SPREAD) = table_16(in[i], in[i + 1], in[i + 2], in[i + 3]);
}

INLINE void add_tabled(const bf_step *step, const float *const *tables, size_t rows, const uint32_t *weights,
                       size_t vectors, floats sums[REAL_ROWS][MOST_VECTORS]) {
    for (size_t tap = 0; tap < step->taps; weights += step->stride) {
        words32 signs[MOST_VECTORS];
        UNROLL for (size_t v = 0; v < vectors; v++) signs[v] = AT(const words32, weights + v * FLOATS);
        for (size_t end = MIN(step->taps, tap + 32); tap < end; tap += 4) {
            size_t at = (size_t)step->offsets[tap] * TABLE_SPREAD;
            UNROLL for (size_t row = 0; row < rows; row++) {
                floats table = AT(const floats, tables[row] + at);
                __asm__("" : "+v"(table)); /* one load for all vectors */
                UNROLL for (size_t v = 0; v < vectors; v++) sums[row][v] += look_up_16(table, signs[v]);
            }
            UNROLL for (size_t v = 0; v < vectors; v++) signs[v] >>= 4;
        }
    }
}
#define IS_TABLED(step) ((step)->plane_bytes != 0)
#else
enum { TABLE_SPREAD = 1 };
#define IS_TABLED(step) ((void)(step), 0)
#define make_tables(...)
#define add_tabled add_signed
#endif

INLINE size_t spread_of(const bf_step *step) { return (void)step, IS_TABLED(step) ? TABLE_SPREAD : 1; }

INLINE void real_tile(const bf_step *step, const float *const *x, size_t rows, size_t group, size_t lane,
                      size_t vectors, float *out) {
    floats sums[REAL_ROWS][MOST_VECTORS];
    UNROLL for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < vectors; v++) sums[row][v] = (floats){0};
    size_t taps = step->taps, stride = step->stride;
    int is_wide = vectors > REAL_VECTORS; /* a constant, which spares compiling what such a tile never does */
    if (is_wide || step->kind == BF_SIGN_LINEAR) {
        const uint32_t *signs = (const uint32_t *)step->weights + group * CEIL_DIV(taps, 32) * stride + lane;
        if (!is_wide && IS_TABLED(step)) add_tabled(step, x, rows, signs, vectors, sums);
        else add_signed(step, x, rows, signs, vectors, sums);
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
    const float *patch = *row + (size_t)step->starts[*position] * spread_of(step);
    if (++*position == step->positions) *position = 0, *row += step->in_size * spread_of(step);
    return patch;
}

/* Some vectors of one group's neurons, at the positions from `first` to `end`, counted through all rows. */
INLINE void real_lanes(const bf_step *step, const float *in, size_t first, size_t end, size_t group, size_t lane,
                       size_t vectors, float *out) {
    size_t left = end - first, position = first % step->positions, outputs = step->groups * step->neurons;
    const float *x[REAL_ROWS];
    in += first / step->positions * step->in_size * spread_of(step), out += first * outputs;
    size_t rows = vectors > REAL_VECTORS ? REAL_ROWS / 2 : REAL_ROWS;
    for (; left >= rows; left -= rows, out += rows * outputs) {
        UNROLL for (size_t i = 0; i < rows; i++) x[i] = next_patch(step, &in, &position);
        real_tile(step, x, rows, group, lane, vectors, out);
    }
    for (; left; left--, out += outputs) {
        x[0] = next_patch(step, &in, &position);
        real_tile(step, x, 1, group, lane, vectors, out);
    }
}

static int real_positions(const void *context, size_t chunk, void *memory) {
    (void)memory;
    const layer_job *job = context;
    bf_step step = *job->step; /* a copy, which the compiler knows that no store changes */
    size_t first = chunk * job->span, end = MIN(first + job->span, job->rows * step.positions);
    size_t most = step.kind == BF_SIGN_LINEAR && !IS_TABLED(&step) ? MOST_VECTORS : REAL_VECTORS;
    const float *in = job->in;
    for (size_t group = 0; group < step.groups; group++, in += step.group_step * spread_of(&step))
        for (size_t lane = 0; lane < step.neurons; lane += most * FLOATS) {
            size_t vectors = MIN(most, CEIL_DIV(step.neurons - lane, FLOATS));
            UNROLL for (size_t constant = 1; constant <= MOST_VECTORS; constant++)
                if (vectors == constant) real_lanes(&step, in, first, end, group, lane, constant, job->out);
        }
    return BF_OK;
}

/* Each channel has a filter of its own, so channels lie across the lanes. It rounds as real_tile would. */
static int depthwise_positions(const void *context, size_t chunk, void *memory) {
    (void)memory;
    const layer_job *job = context;
    bf_step step = *job->step;
    size_t done = chunk * job->span, end = MIN(done + job->span, job->rows * step.positions);
    size_t position = done % step.positions, in_fours = step.kind == BF_SIGN_DEPTHWISE ? step.taps / 4 * 4 : 0;
    const float *row = job->in + done / step.positions * step.in_size;
    for (; done < end; done++) {
        const float *x = next_patch(&step, &row, &position);
        for (size_t lane = 0; lane < step.neurons; lane += FLOATS) {
#define TERM(tap) (AT(const floats, own + (tap) * step.stride) * AT(const floats, x + step.offsets[tap] + lane))
            const float *own = (const float *)step.weights + lane;
            floats sums = {0};
            size_t tap = 0;
            for (; tap < in_fours; tap += 4) sums += (TERM(tap) + TERM(tap + 1)) + (TERM(tap + 2) + TERM(tap + 3));
            for (; tap < step.taps; tap++) sums += TERM(tap);
#undef TERM
            emit(&step, sums, lane, job->out + done * step.neurons + lane, step.neurons - lane);
        }
    }
    return BF_OK;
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
            if (step->packed_bytes) {
                size_t length = width * pixel_bytes;
                memcpy(to, (const uint8_t *)in + row * step->packed_bytes + y * length, length);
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
                    UNROLL for (size_t i = 0, at = first; i < 16; i += FLOATS, at += FLOATS)
                        bits |= reached(AT(const floats, in + at), AT(const floats, thresholds + at)) << i;
                    memcpy(to + first / 8, &bits, 2);
                }
            }
        }
    }
}

/* Copies each position's bits side by side, in whole registers; what runs over is overwritten next. */
static void gather_patches(const bf_step *step, const uint8_t *planes, const size_t *starts, size_t count,
                           uint64_t *patches) {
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
            ints lost = AT(const ints, first + lane) + AT(const ints, second + lane);
            floats sums = AT(const floats, matched + lane) - TO_FLOATS(lost);
            if (step->packing) bits |= (uint64_t)reached(sums, AT(const floats, step->packing + at + lane)) << lane;
            else emit(step, sums, at + lane, out + place + lane, lanes - lane);
        }
        for (size_t lane = 0; step->packing && lane < lanes; lane += 16) {
            uint16_t part = (uint16_t)(bits >> lane);
            memcpy((uint8_t *)out + (place + lane) / 8, &part, 2);
        }
    }
}

static int bit_positions(const void *context, size_t chunk, void *memory) {
    const layer_job *job = context;
    bf_step step = *job->step;
    patch_scratch scratch = carve_patches(step.words, (uintptr_t)memory);
    size_t done = chunk * job->span, end = MIN(done + job->span, job->rows * step.positions), words = step.words;
    size_t position = done % step.positions, row_start = done / step.positions * step.plane_bytes;
    for (; done < end; done += PATCHES) {
        size_t count = MIN(PATCHES, end - done), starts[PATCHES], borders[PATCHES];
        for (size_t i = 0; i < count; i++) {
            starts[i] = row_start + (size_t)step.starts[position], borders[i] = (size_t)step.borders[position];
            if (++position == step.positions) position = 0, row_start += step.plane_bytes;
        }
        const int32_t *first = scratch.mismatches, *second = first + (job->plane_count - 1) * count * BF_BLOCK;
        for (size_t group = 0; group < step.groups; group++) {
            for (size_t plane = 0; plane < job->plane_count; plane++)
                gather_patches(job->step, job->planes[plane] + group * step.group_step, starts, count,
                               scratch.patches + plane * count * words);
            for (size_t block = 0; block < BLOCKS(step.neurons); block++) {
                size_t lanes = lanes_in(step.neurons, block), at = group * step.stride + block * BF_BLOCK;
                size_t place = (done * step.groups + group) * step.neurons + block * BF_BLOCK;
                count_mismatches(scratch.patches, words, job->plane_count * count,
                                 block_at(step.weights, words, at / BF_BLOCK), lanes, scratch.mismatches, BF_BLOCK);
                if (lanes == BF_BLOCK) finish_block(&step, first, second, borders, count, at, 64, job->out, place);
                else finish_block(&step, first, second, borders, count, at, lanes, job->out, place);
            }
        }
    }
    return BF_OK;
}

/* With too few rows to go round, as with one large image, threads share a layer's positions instead. */
static int linear(const bf_step *step, const float *in, size_t rows, float *out, const program_scratch *scratch,
                  size_t threads) {
    size_t total = rows * step->positions, size = rows * step->plane_bytes;
    layer_job job = {step, in, out, rows, total, {scratch->planes, scratch->planes + size + 64}, step->levels};
    /* A ternary value is the mean of two bits. They differ only where it is 0, which after a bare sign is seldom. */
    for (size_t plane = 0; plane < step->levels; plane++)
        binarise(step, in, rows, step->thresholds + plane * PADDED(step->channels), job.planes[plane]);
    if (step->levels == 2 && memcmp(job.planes[0], job.planes[1], size) == 0) job.plane_count = 1;
    if (step->kind == BF_SIGN_LINEAR && IS_TABLED(step)) {
        make_tables(in, rows * step->in_size, (float *)scratch->planes);
        job.in = (const float *)scratch->planes;
    }
    int is_depthwise = step->kind == BF_FLOAT_DEPTHWISE || step->kind == BF_SIGN_DEPTHWISE;
    bf_task task = step->kind == BF_BIT_LINEAR ? bit_positions : is_depthwise ? depthwise_positions : real_positions;
    threads = threads_for(step->work * (double)rows, threads);
    if (threads == 1) return task(&job, 0, scratch->patches);
    job.span = CEIL_DIV(total, 4 * threads * REAL_ROWS) * REAL_ROWS;
    return bf_parallel(task, &job, CEIL_DIV(total, job.span), carve_patches(step->words, 0).end, threads);
}
