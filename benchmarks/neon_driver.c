/* Predicts twice with the NEON back end, for neon.py to trace. Arguments: rows, then the widths, input first.
 * No branch depends on a weight or a pixel, so all are zero. */
#include <stdlib.h>

#include "backend.h"

extern const bf_backend bf_neon;

int main(int count, char **arguments) {
    size_t rows = atoi(arguments[1]), inputs = atoi(arguments[2]), depth = count - 3;
    void *zeros = calloc(1, 1 << 22);
    bf_layer layers[depth];
    for (size_t i = 0; i < depth; i++)
        layers[i] = (bf_layer){.words = BLOCKS(atoi(arguments[i + 2])), .neurons = atoi(arguments[i + 3]),
                               .weights = zeros, .limits = zeros};
    bf_run run = {.count = inputs, .step = 1};
    bf_encoder encoder = {.columns = inputs, .words = BLOCKS(inputs), .run_count = 1, .runs = &run,
                          .byte_low = zeros, .byte_high = zeros};
    bf_network network = {.backend = &bf_neon, .encoder = &encoder, .depth = depth, .threads = 1, .layers = layers,
                          .scale = zeros, .bias = zeros};
    intptr_t best[rows];
    int status = bf_predict(&network, zeros, BF_BYTES, rows, NULL, best); /* allocates the scratch memory */
    return status | bf_predict(&network, zeros, BF_BYTES, rows, NULL, best);
}
