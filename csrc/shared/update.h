/* The step in the logits: credit' x (input - its mean), then Adam. */

/* 1 / sqrt(x) within 4%, which is all that Adam needs, and the same on processors with no vector root. */
INLINE floats inverse_root(floats x) { return (floats)(0x5f3759df - ((ints)x >> 1)); }

INLINE void adam_step(const bf_weights *weights, bf_adam adam, size_t at, floats gradient) {
    floats step = gradient;
    if (adam.variance_decay != 0) {
        gradient += 1e-15f; /* keeps idle weights' moments from decaying into denormals */
        floats momentum = AT(floats, weights->momentum + at), variance = AT(floats, weights->variance + at);
        momentum = momentum * adam.momentum_decay + gradient * (1 - adam.momentum_decay);
        variance = variance * adam.variance_decay + gradient * gradient * (1 - adam.variance_decay);
        AT(floats, weights->momentum + at) = momentum;
        AT(floats, weights->variance + at) = variance;
        step = momentum * inverse_root(variance + 1e-16f);
    }
    floats logit = AT(floats, weights->logits + at) + step * adam.rate;
    AT(floats, weights->logits + at) = clamp(logit, -adam.logit_limit, adam.logit_limit);
}

/* sums[i] = the sum over rows of values[row], added where bit `row` of input i is set and else subtracted.
 * The 16 outcomes of every four rows are tabled, so four additions cost one. Sums wrap at 16 bits. */
static void add_subtract(const int16_t *values, size_t rows, const uint32_t *columns, size_t column_stride,
                         size_t inputs, int16_t *table, int16_t *sums) {
    enum { VECTORS = BF_BLOCK / SHORTS, GROUPS = TABLE_ROWS / 4 };
    memset(sums, 0, inputs * BF_BLOCK * sizeof *sums);
    for (size_t first = 0; first < rows; first += TABLE_ROWS, columns += column_stride) {
        for (size_t group = 0; group < GROUPS; group++) {
            const shorts *four = (const shorts *)(values + (first + group * 4) * BF_BLOCK);
            shorts *outcomes = (shorts *)table + group * 16 * VECTORS;
            for (size_t v = 0; v < VECTORS; v++) {
                shorts a = four[v], b = four[VECTORS + v], c = four[2 * VECTORS + v], d = four[3 * VECTORS + v];
                shorts low[4] = {-a - b, a - b, b - a, a + b}, high[4] = {-c - d, c - d, d - c, c + d};
                UNROLL for (size_t i = 0; i < 16; i++) outcomes[i * VECTORS + v] = low[i % 4] + high[i / 4];
            }
        }
        for (size_t i = 0; i < inputs; i++) {
            shorts *out = (shorts *)sums + i * VECTORS, sum[VECTORS];
            uint32_t bits = columns[i];
            UNROLL for (size_t v = 0; v < VECTORS; v++) sum[v] = out[v];
            UNROLL for (size_t group = 0; group < GROUPS; group++) {
                const shorts *outcome = (const shorts *)table + (group * 16 + (bits >> 4 * group & 15)) * VECTORS;
                UNROLL for (size_t v = 0; v < VECTORS; v++) sum[v] += outcome[v];
            }
            UNROLL for (size_t v = 0; v < VECTORS; v++) out[v] = sum[v];
        }
    }
}

/* Scales each neuron's credit so that its sizes sum to 30,000: with rounding, up to 4,096 rows then fit 16 bits. */
static void quantise(const float *credit, size_t rows, int16_t *values, float *units, float *totals) {
    enum { VECTORS = BF_BLOCK / FLOATS };
    floats sizes[VECTORS] = {0}, scales[VECTORS];
    ints sums[VECTORS] = {0};
    for (size_t row = 0; row < rows; row++)
        UNROLL for (size_t v = 0; v < VECTORS; v++) sizes[v] += magnitude(((const floats *)credit)[row * VECTORS + v]);
    for (size_t v = 0; v < VECTORS; v++) scales[v] = 30000.0f / (sizes[v] + 1e-12f);
    for (size_t row = 0; row < rows; row++) {
        int32_t wide[BF_BLOCK];
        UNROLL for (size_t v = 0; v < VECTORS; v++)
            sums[v] += ((ints *)wide)[v] = nearest(((const floats *)credit)[row * VECTORS + v] * scales[v]);
        for (size_t lane = 0; lane < BF_BLOCK; lane++) values[row * BF_BLOCK + lane] = (int16_t)wide[lane];
    }
    memset(values + rows * BF_BLOCK, 0, (PADDED(rows) - rows) * BF_BLOCK * sizeof *values);
    for (size_t v = 0; v < VECTORS; v++) {
        ((floats *)units)[v] = 1.0f / scales[v];
        ((floats *)totals)[v] = TO_FLOATS(sums[v]) * ((floats *)units)[v];
    }
}

static int update_from_bits(const void *context, size_t chunk, void *memory) {
    const update_job *job = context;
    bf_weights weights = *job->weights;
    bf_adam adam = job->adam;
    update_scratch scratch = carve_update(job, (uintptr_t)memory);
    size_t spans = CEIL_DIV(weights.inputs, job->span), block = chunk / spans, first = chunk % spans * job->span;
    size_t count = MIN(job->span, weights.inputs - first), lanes = lanes_in(weights.neurons, block);
    float units[BF_BLOCK], totals[BF_BLOCK];
    quantise(job->credit + block * job->rows * BF_BLOCK, job->rows, scratch.values, units, totals);
    add_subtract(scratch.values, job->rows, job->columns + first, PADDED(weights.inputs), count, scratch.table,
                 scratch.sums);
    for (size_t i = 0; i < count; i++) {
        float sums[BF_BLOCK], mean = weights.input_mean[first + i];
        for (size_t lane = 0; lane < BF_BLOCK; lane++) sums[lane] = scratch.sums[i * BF_BLOCK + lane];
        for (size_t lane = 0; lane < lanes; lane += FLOATS)
            adam_step(&weights, adam, (block * weights.inputs + first + i) * BF_BLOCK + lane,
                      AT(floats, sums + lane) * AT(floats, units + lane) - AT(floats, totals + lane) * mean);
    }
    if (first == 0) memcpy(job->totals + block * BF_BLOCK, totals, lanes * sizeof(float));
    return BF_OK;
}

static int update_from_activity(const void *context, size_t chunk, void *memory) {
    (void)memory;
    enum { TILE_INPUTS = 8 };
    const update_job *job = context;
    bf_weights weights = *job->weights;
    bf_adam adam = job->adam;
    size_t rows = job->rows, block = chunk / BLOCKS(weights.inputs), word = chunk % BLOCKS(weights.inputs);
    size_t count = lanes_in(weights.inputs, word), lanes = lanes_in(weights.neurons, block);
    const float *credit = job->credit + block * rows * BF_BLOCK, *activity = job->activity + word * rows * BF_BLOCK;
    float totals[BF_BLOCK];
    for (size_t lane = 0; lane < lanes; lane += FLOATS) {
        floats total = {0};
        for (size_t row = 0; row < rows; row++) total += AT(const floats, credit + row * BF_BLOCK + lane);
        AT(floats, totals + lane) = total;
        for (size_t first = 0; first < count; first += TILE_INPUTS) {
            floats sums[TILE_INPUTS] = {0};
            for (size_t row = 0; row < rows; row++) {
                floats value = AT(const floats, credit + row * BF_BLOCK + lane);
                UNROLL for (size_t i = 0; i < TILE_INPUTS; i++) sums[i] += value * activity[row * BF_BLOCK + first + i];
            }
            UNROLL for (size_t i = 0; i < TILE_INPUTS; i++) {
                size_t input = word * BF_BLOCK + first + i;
                if (input < weights.inputs)
                    adam_step(&weights, adam, (block * weights.inputs + input) * BF_BLOCK + lane,
                              sums[i] - total * weights.input_mean[input]);
            }
        }
    }
    if (word == 0) memcpy(job->totals + block * BF_BLOCK, totals, lanes * sizeof(float));
    return BF_OK;
}
