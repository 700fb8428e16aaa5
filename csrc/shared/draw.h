/* Draws one block of neurons from the search distribution. */

/* A counter-based hash (MurmurHash3's finaliser), so a draw does not depend on which thread makes it. */
INLINE uint32_t mix(uint32_t x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
}

static int draw(const void *context, size_t block, void *memory) {
    (void)memory;
    const draw_job *job = context;
    const bf_weights *weights = job->weights;
    size_t inputs = weights->inputs, halves = BLOCKS(inputs) * 2, lanes = lanes_in(weights->neurons, block);
    uint8_t *drawn = job->drawn + block * BF_BLOCK * halves * 4;
    float centres[BF_BLOCK] = {0};
    for (size_t half = 0, first = 0; half < halves; half++, first += 32) {
        size_t count = first < inputs ? MIN(32, inputs - first) : 0, at = block * inputs + first;
        uint32_t starts[32], bits[BF_BLOCK] = {0};
        for (size_t i = 0; i < 32; i++) starts[i] = mix(job->key + (uint32_t)(at + i)) % BF_NOISE_STARTS;
        for (size_t lane = 0; lane < lanes; lane += FLOATS) {
            words32 word = {0};
            floats centre = {0};
            for (size_t i = 0; i < count; i++) {
                floats logit = AT(const floats, weights->logits + (at + i) * BF_BLOCK + lane);
                ints positive = logit >= AT(const floats, job->noise + starts[i] + lane);
                floats mean = splat(weights->input_mean[first + i]);
                word |= (words32)positive & 1u << i;
                centre += choose(positive, mean, -mean);
            }
            AT(words32, bits + lane) = word;
            AT(floats, centres + lane) += centre;
        }
        for (size_t lane = lanes; lane < BF_BLOCK; lane++) bits[lane] = 0, centres[lane] = 0;
        if (job->packed)
            for (size_t lane = 0; lane < BF_BLOCK; lane++) store_packed(drawn, lane, half, bits[lane]);
        else
            for (size_t lane = 0; lane < BF_BLOCK; lane++) memcpy(drawn + (lane * halves + half) * 4, bits + lane, 4);
    }
    memcpy(job->centres + block * BF_BLOCK, centres, sizeof centres);
    return BF_OK;
}
