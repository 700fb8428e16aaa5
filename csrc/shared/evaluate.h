/* Runs a population forward, one row at a time, and credits each neuron. From the last layer on, members lie
 * across the lanes, so the softmax needs no horizontal step. Sums over members are in fixed point, so exact. */

/* e^x for x <= 0, within 2e-4 of its size, and never under 2^-40. */
INLINE floats exponential(floats x) {
    floats scaled = x * 1.442695f, power = larger(scaled, splat(-40));
    ints whole = nearest(power);
    floats rest = power - TO_FLOATS(whole);
    floats near_one = 1.0f + rest * (0.693283f + rest * (0.242211f + rest * 0.055009f));
    return (floats)((ints)near_one + whole * (1 << 23));
}

/* ln x for x > 0, within 1e-4. */
INLINE floats logarithm(floats x) {
    ints whole = ((ints)x - 0x3f3504f3) >> 23; /* leaves a factor between the roots of 1/2 and 2 */
    floats rest = (floats)((ints)x - whole * (1 << 23)), ratio = (rest - 1.0f) / (rest + 1.0f);
    return TO_FLOATS(whole) * 0.6931472f + ratio * (2.0f + ratio * ratio * 0.6766f);
}

INLINE void find_levels(const bf_trial_layer *layer, size_t block, const int32_t *mismatches, int8_t *levels) {
    int32_t wide[BF_BLOCK];
    for (size_t lane = 0, at = block * BF_BLOCK; lane < BF_BLOCK; lane += FLOATS, at += FLOATS) {
        floats level = TO_FLOATS(AT(const ints, mismatches + lane)) * AT(const floats, layer->gain + at) +
                       AT(const floats, layer->offset + at);
        AT(ints, wide + lane) = nearest(clamp(level, -128, 127));
    }
    for (size_t lane = 0; lane < BF_BLOCK; lane++) levels[lane] = (int8_t)wide[lane];
}

/* Fills scratch->fired and returns the last hidden layer's part. The first layer's sums serve all members. */
static const uint64_t *run_hidden(const bf_trial *trial, size_t row, const trial_scratch *scratch) {
    size_t members = trial->members;
    uint64_t *fired = scratch->fired;
    const uint64_t *below = NULL;
    for (const bf_trial_layer *layer = trial->layers; layer < trial->layers + trial->depth - 1; layer++) {
        size_t blocks = BLOCKS(layer->neurons);
        for (size_t block = 0; block < blocks; block++) {
            size_t lanes = lanes_in(layer->neurons, block);
            uint64_t used = UINT64_MAX >> (64 - lanes);
            const int8_t *noise = layer->noise + block * members * BF_BLOCK;
            const int32_t *mismatches = scratch->mismatches;
            int8_t levels[BF_BLOCK];
            if (below) {
                count_mismatches(below, layer->words, members, block_at(layer->weights, layer->words, block), lanes,
                                 scratch->mismatches, BF_BLOCK);
                for (size_t member = 0; member < members; member++) {
                    find_levels(layer, block, mismatches + member * BF_BLOCK, levels);
                    fired[member * blocks + block] = greater8(levels, noise + member * BF_BLOCK) & used;
                }
            } else {
                mismatches = scratch->first_mismatches + (row % TRIAL_ROWS * blocks + block) * BF_BLOCK;
                find_levels(layer, block, mismatches, levels);
                for (size_t member = 0; member < members; member++)
                    fired[member * blocks + block] = greater8(levels, noise + member * BF_BLOCK) & used;
            }
            if (row < trial->observed_rows)
                memcpy(layer->mismatches + (row * blocks + block) * BF_BLOCK, mismatches, lanes * sizeof(int32_t));
        }
        below = fired;
        fired += members * blocks;
    }
    return below;
}

/* scratch->mismatches becomes [classes][padded members]: the members stand in for a block of weights. */
static void run_output(const bf_trial *trial, const uint64_t *fired, const trial_scratch *scratch) {
    const bf_trial_layer *layer = &trial->layers[trial->depth - 1];
    size_t words = layer->words;
    uint8_t *packed = scratch->last_fired;
    for (size_t block = 0; block < BLOCKS(trial->members); block++) {
        size_t lanes = lanes_in(trial->members, block);
        for (size_t word = 0; word < words; word++) {
            for (size_t lane = 0; lane < lanes; lane++) {
                uint64_t bits = fired[(block * BF_BLOCK + lane) * words + word];
                store_packed(packed, lane, 2 * word, (uint32_t)bits);
                store_packed(packed, lane, 2 * word + 1, (uint32_t)(bits >> 32));
            }
        }
        count_mismatches((const uint64_t *)layer->weights, words, layer->neurons, packed, lanes,
                         scratch->mismatches + block * BF_BLOCK, PADDED(trial->members));
    }
}

/* Writes the row's fitness, sharpening and output credit, and each member's fitness to scratch->per_member. */
static void judge(const bf_trial *trial, size_t row, const trial_scratch *scratch) {
    const bf_trial_layer *layer = &trial->layers[trial->depth - 1];
    size_t members = trial->members, stride = PADDED(members), classes = layer->neurons;
    const uint8_t *allowed = trial->allowed + row * classes;
    float *fitness = scratch->per_member, *if_allowed = fitness + stride, *otherwise = if_allowed + stride;
    float share = 1.0f / (float)members, importance = trial->importance[row];
    ints fitness_sum = {0}, sharpening_sum = {0};
    for (size_t member = 0; member < members; member += FLOATS) {
        float *scores = scratch->scores + member;
        floats top = splat(-3e38f), all = {0}, hit = {0}, all_scores = {0}, hit_scores = {0};
        for (size_t i = 0; i < classes; i++) {
            floats mismatches = TO_FLOATS(AT(ints, scratch->mismatches + i * stride + member));
            float offset = layer->offset[i] + (trial->prior ? trial->prior[row * classes + i] : 0);
            floats value = AT(floats, scores + i * stride) = mismatches * layer->gain[i] + offset;
            top = larger(top, value);
        }
        for (size_t i = 0; i < classes; i++) {
            floats value = AT(floats, scores + i * stride) - top, power = exponential(value);
            floats counted = power * (float)allowed[i];
            AT(floats, scores + i * stride) = power;
            all += power, all_scores += power * value;
            hit += counted, hit_scores += counted * value;
        }
        floats per_all = 1.0f / all, per_hit = 1.0f / larger(hit, splat(1e-13f));
        AT(floats, if_allowed + member) = per_hit - per_all;
        AT(floats, otherwise + member) = -per_all;
        AT(floats, fitness + member) = logarithm(larger(hit, splat(1e-13f)) * per_all);
        fitness_sum += nearest(AT(floats, fitness + member) * 4096.0f);
        sharpening_sum += nearest(clamp(hit_scores * per_hit - all_scores * per_all, -64, 64) * 4096.0f);
    }
    trial->fitness[row] = (float)sum_lanes(fitness_sum) * (share / 4096);
    trial->sharpening[row] = (float)sum_lanes(sharpening_sum) * (share / 4096) * importance;
    for (size_t i = 0; i < classes; i++) {
        const float *factor = allowed[i] ? if_allowed : otherwise, *powers = scratch->scores + i * stride;
        ints slope = {0};
        for (size_t member = 0; member < members; member += FLOATS)
            slope += nearest(AT(const floats, powers + member) * AT(const floats, factor + member) * 65536.0f);
        layer->credit[(i / BF_BLOCK * trial->rows + row) * BF_BLOCK + i % BF_BLOCK] =
            (float)sum_lanes(slope) * (share / 65536) * importance;
    }
}

/* The same for regression, where the one score plus the prior is the error. Fitness is minus half its square, and
 * levels off far out, so that sums over members fit 32 bits. */
static void judge_error(const bf_trial *trial, size_t row, const trial_scratch *scratch) {
    const bf_trial_layer *layer = &trial->layers[trial->depth - 1];
    float share = 1.0f / (float)trial->members / 4096, importance = trial->importance[row];
    ints fitness_sum = {0}, slope_sum = {0}, sharpening_sum = {0};
    for (size_t member = 0; member < trial->members; member += FLOATS) {
        floats score = TO_FLOATS(AT(ints, scratch->mismatches + member)) * layer->gain[0] + layer->offset[0];
        floats error = clamp(score + trial->prior[row], -16, 16);
        fitness_sum += nearest((AT(floats, scratch->per_member + member) = error * error * -0.5f) * 4096.0f);
        slope_sum += nearest(error * -4096.0f);
        sharpening_sum += nearest(clamp(error * score, -64, 64) * -4096.0f);
    }
    trial->fitness[row] = (float)sum_lanes(fitness_sum) * share;
    trial->sharpening[row] = (float)sum_lanes(sharpening_sum) * share * importance;
    layer->credit[row * BF_BLOCK] = (float)sum_lanes(slope_sum) * share * importance;
}

/* Covariance over members, by adding each member's advantage to the neurons that it fired. */
static void credit_hidden(const bf_trial *trial, size_t row, const trial_scratch *scratch) {
    size_t members = trial->members;
    float share = 1.0f / (float)members, mean = trial->fitness[row], *fitness = scratch->per_member;
    ints spread = {0}, rounding = {0};
    for (size_t member = 0; member < members; member += FLOATS)
        spread += nearest(magnitude(AT(floats, fitness + member) - mean) * 4096.0f) + 1;
    /* The advantages' sizes then sum to 30,000 plus rounding, so no subset of up to 1,024 overflows 16 bits. */
    float to_integer = 30000.0f * 4096 / (float)sum_lanes(spread);
    int32_t *advantage = scratch->advantage;
    for (size_t member = 0; member < members; member += FLOATS)
        rounding += AT(ints, advantage + member) = nearest((AT(floats, fitness + member) - mean) * to_integer);
    for (size_t member = 0; member < members; member += FLOATS) { /* both halves alike: a cheap broadcast */
        words32 low = AT(words32, advantage + member) & 0xffff;
        AT(words32, advantage + member) = low | low << 16;
    }
    float baseline = (float)sum_lanes(rounding) * share, unit = trial->importance[row] * share / to_integer;

    const uint64_t *fired = scratch->fired;
    for (const bf_trial_layer *layer = trial->layers; layer < trial->layers + trial->depth - 1; layer++) {
        size_t blocks = BLOCKS(layer->neurons);
        for (size_t block = 0; block < blocks; block++) {
            enum { VECTORS = BF_BLOCK / SHORTS };
            shorts sums[VECTORS] = {0}, counts[VECTORS] = {0};
            for (size_t member = 0; member < members; member++) {
                const uint8_t *bits = (const uint8_t *)(fired + member * blocks + block);
                shorts value = (shorts)(advantage[member] + (ints){0});
                UNROLL for (size_t i = 0; i < VECTORS; i++) {
                    uint32_t part = 0;
                    memcpy(&part, bits + i * SHORTS / 8, SHORTS / 8);
                    sums[i] = add_where(sums[i], part, value);
                    counts[i] = add_where(counts[i], part, 1 + (shorts){0});
                }
            }
            int16_t narrow[2 * BF_BLOCK];
            float wide[2 * BF_BLOCK];
            UNROLL for (size_t i = 0; i < VECTORS; i++) {
                AT(shorts, narrow + i * SHORTS) = sums[i];
                AT(shorts, narrow + BF_BLOCK + i * SHORTS) = counts[i];
            }
            for (size_t i = 0; i < 2 * BF_BLOCK; i++) wide[i] = narrow[i];
            for (size_t lane = 0, at = (block * trial->rows + row) * BF_BLOCK; lane < BF_BLOCK; lane += FLOATS) {
                floats count = AT(floats, wide + BF_BLOCK + lane);
                AT(floats, layer->credit + at + lane) = (AT(floats, wide + lane) - count * baseline) * unit;
                AT(floats, layer->activity + at + lane) = count * (2 * share) - 1.0f;
            }
        }
        fired += members * blocks;
    }
}

static int evaluate(const void *context, size_t chunk, void *memory) {
    const bf_trial *trial = context;
    const bf_trial_layer *layer = trial->layers;
    trial_scratch scratch = carve_trial(trial, (uintptr_t)memory);
    size_t first = chunk * TRIAL_ROWS, rows = MIN(TRIAL_ROWS, trial->rows - first);
    for (size_t block = 0; block < BLOCKS(layer->neurons); block++)
        count_mismatches(trial->bits + first * layer->words, layer->words, rows,
                         block_at(layer->weights, layer->words, block), lanes_in(layer->neurons, block),
                         scratch.first_mismatches + block * BF_BLOCK, PADDED(layer->neurons));
    for (size_t row = first; row < first + rows; row++) {
        run_output(trial, run_hidden(trial, row, &scratch), &scratch);
        (trial->allowed ? judge : judge_error)(trial, row, &scratch);
        credit_hidden(trial, row, &scratch);
    }
    return BF_OK;
}
