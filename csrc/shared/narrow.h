/* A net's last layers, where they have too few neurons to fill the lanes. Counting is symmetric, so a chunk's rows take
 * the neurons' place in a packed block, and the best output is found for a register of rows at once. */

INLINE void pack_rows(const uint64_t *restrict bits, size_t words, uint8_t *restrict block) {
    for (size_t word = 0; word < words; word++)
        for (size_t row = 0; row < PREDICT_ROWS; row++) {
            store_packed(block, row, 2 * word, (uint32_t)bits[row * words + word]);
            store_packed(block, row, 2 * word + 1, (uint32_t)(bits[row * words + word] >> 32));
        }
}

/* From `layer` on, for a whole chunk. */
static void best_of_narrow(const bf_network *network, const bf_layer *layer, const uint64_t *bits,
                           const predict_scratch *scratch, intptr_t *best) {
    enum { VECTORS = PREDICT_ROWS / FLOATS };
    const ints *mismatches = (const ints *)scratch->mismatches;
    int32_t found[PREDICT_ROWS];
    if (layer->words == 1) pack_rows(bits, 1, scratch->block);
    else pack_rows(bits, layer->words, scratch->block);
    for (;; layer++) {
        count_mismatches(layer->rows, layer->words, layer->neurons, scratch->block, PREDICT_ROWS, scratch->mismatches,
                         PREDICT_ROWS);
        if (layer == &network->layers[network->depth - 1]) break;
        words32 fired[VECTORS] = {0};
        for (size_t neuron = 0; neuron < layer->neurons; neuron++)
            UNROLL for (size_t v = 0; v < VECTORS; v++)
                fired[v] |= (words32)(mismatches[neuron * VECTORS + v] < layer->limits[neuron]) & 1u << neuron;
        memcpy(found, fired, sizeof found);
        for (size_t row = 0; row < PREDICT_ROWS; row++) {
            store_packed(scratch->block, row, 0, (uint32_t)found[row]);
            store_packed(scratch->block, row, 1, 0);
        }
    }
    for (size_t v = 0; v < VECTORS; v++) {
        floats top = splat(-INFINITY);
        ints first = {0};
        for (size_t output = 0; output < layer->neurons; output++) {
            floats sums = TO_FLOATS(network->last_inputs - 2 * mismatches[output * VECTORS + v]);
            floats scores = sums * network->scale[output] + network->bias[output];
            first = choose_ints(scores > top, (int32_t)output + (ints){0}, first);
            top = larger(top, scores);
        }
        AT(ints, found + v * FLOATS) = first;
    }
    for (size_t row = 0; row < PREDICT_ROWS; row++) best[row] = found[row];
}
