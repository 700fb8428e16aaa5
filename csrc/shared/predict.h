/* A chunk of rows through the encoder and every layer. */

static void fire(const bf_layer *layer, const uint64_t *bits, size_t rows, const predict_scratch *scratch, uint64_t *out) {
    size_t blocks = BLOCKS(layer->neurons), done = fire_sparse(layer, bits, rows, scratch->places, out);
    int32_t *mismatches = scratch->mismatches;
    bits += done * layer->words, out += done * blocks, rows -= done;
    for (size_t block = 0; rows && block < blocks; block++) {
        size_t lanes = lanes_in(layer->neurons, block);
        count_mismatches(bits, layer->words, rows, block_at(layer->weights, layer->words, block), lanes, mismatches,
                         BF_BLOCK);
        const int32_t *limits = layer->limits + block * BF_BLOCK;
        for (size_t row = 0; row < rows; row++)
            out[row * blocks + block] = greater32(limits, mismatches + row * BF_BLOCK) & UINT64_MAX >> (64 - lanes);
    }
}

static void score(const bf_network *network, const uint64_t *bits, size_t rows, int32_t *mismatches, float *out) {
    const bf_layer *layer = &network->layers[network->depth - 1];
    for (size_t block = 0; block < BLOCKS(layer->neurons); block++) {
        size_t lanes = lanes_in(layer->neurons, block);
        count_mismatches(bits, layer->words, rows, block_at(layer->weights, layer->words, block), lanes, mismatches,
                         BF_BLOCK);
        for (size_t lane = 0, at = block * BF_BLOCK; lane < lanes; lane += FLOATS, at += FLOATS) {
            floats scale = AT(const floats, network->scale + at), bias = AT(const floats, network->bias + at);
            for (size_t row = 0; row < rows; row++) {
                ints sum = network->last_inputs - 2 * AT(ints, mismatches + row * BF_BLOCK + lane);
                AT(floats, out + row * PADDED(layer->neurons) + at) = TO_FLOATS(sum) * scale + bias;
            }
        }
    }
}

/* The highest of some scores, in every lane. It reads whole registers. */
INLINE floats highest(const float *scores, size_t count) {
    static const int32_t lane_numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t last = (count - 1) / FLOATS * FLOATS;
    ints counted = AT(const ints, lane_numbers) < (int32_t)(count - last);
    floats top = choose(counted, AT(const floats, scores + last), splat(-INFINITY));
    for (size_t i = 0; i < last; i += FLOATS) top = larger(top, AT(const floats, scores + i));
    UNROLL for (size_t size = 1; size < FLOATS; size *= 2) {
        floats low = INTERLEAVE(top, top, 0), high = INTERLEAVE(top, top, FLOATS / 2);
        top = larger(low, high);
    }
    return top;
}

INLINE intptr_t first_highest(const float *scores, size_t count) {
    if (count == 2) return scores[1] > scores[0];
    floats top = highest(scores, count);
    for (size_t i = 0; i < count; i += FLOATS) {
        uint32_t found = reached(AT(const floats, scores + i), top);
        if (found) return (intptr_t)MIN(i + (size_t)__builtin_ctz(found), count - 1); /* NaN could lead past the end */
    }
    return 0;
}

static int predict(const void *context, size_t chunk, void *memory) {
    const predict_job *job = context;
    const bf_network *network = job->network;
    predict_scratch scratch = carve_predict(job, (uintptr_t)memory);
    size_t first = chunk * PREDICT_ROWS, rows = MIN(PREDICT_ROWS, job->rows - first);
    if (!network) return encode(job, first, rows, &scratch, job->bits + first * job->encoder->words);

    const uint64_t *bits = scratch.bits[0];
    if (job->kind == BF_BITS) bits = (const uint64_t *)job->x + first * job->encoder->words;
    else if (encode(job, first, rows, &scratch, scratch.bits[0]) != BF_OK) return BF_BAD_VALUE;
    for (size_t i = 0; i < network->depth; i++) {
        if (network->layers[i].rows && rows == PREDICT_ROWS && job->best && !job->scores) {
            best_of_narrow(network, &network->layers[i], bits, &scratch, job->best + first);
            return BF_OK;
        }
        if (i + 1 == network->depth) break;
        fire(&network->layers[i], bits, rows, &scratch, scratch.bits[(i + 1) % 2]);
        bits = scratch.bits[(i + 1) % 2];
    }

    const bf_layer *last = &network->layers[network->depth - 1];
    for (size_t row = 0; row < rows; row++) {
        if (row % SCORE_ROWS == 0)
            score(network, bits + row * last->words, MIN(SCORE_ROWS, rows - row), scratch.mismatches, scratch.scores);
        const float *scores = scratch.scores + row % SCORE_ROWS * PADDED(last->neurons);
        if (job->scores) memcpy(job->scores + (first + row) * last->neurons, scores, last->neurons * sizeof(float));
        if (job->best) job->best[first + row] = first_highest(scores, last->neurons);
    }
    return BF_OK;
}
