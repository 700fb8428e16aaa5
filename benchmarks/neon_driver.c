/* Predicts twice with the NEON back end, for neon.py to trace. Arguments: whether it is sparse, the rows, and
 * the widths, input first. Weights are zero. A sparse net sets every eighth bit; another must count all bits. */
#include <stdlib.h>

#include "backend.h"

extern const bf_backend bf_neon;

int main(int count, char **arguments) {
    int is_sparse = atoi(*++arguments);
    size_t rows = atoi(arguments[1]), inputs = atoi(arguments[2]), depth = count - 4;
    void *zeros = calloc(1, 1 << 22);
    bf_layer layers[depth];
    for (size_t i = 0; i < depth; i++)
        layers[i] = (bf_layer){.words = BLOCKS(atoi(arguments[i + 2])), .neurons = atoi(arguments[i + 3]),
                               .weights = zeros, .limits = zeros};
    uint8_t *x = calloc(rows, inputs);
    for (size_t i = 0; is_sparse && i < rows * inputs; i += 8) x[i] = 128;
    for (size_t i = 0; is_sparse && i + 1 < depth; i++) {
        size_t size = bf_columns_size(layers[i].neurons, layers[i].words), stride = COLUMN_BYTES(layers[i].neurons);
        uint8_t *columns = calloc(1, size);
        memset(columns + size - stride, 1, stride); /* the margins' highest plane */
        layers[i].columns = columns;
    }
    bf_run run = {.count = inputs, .step = 1};
    bf_encoder encoder = {.columns = inputs, .words = BLOCKS(inputs), .run_count = 1, .runs = &run,
                          .byte_low = zeros, .byte_high = zeros};
    bf_network network = {.backend = &bf_neon, .encoder = &encoder, .depth = depth, .threads = 1, .layers = layers,
                          .scale = zeros, .bias = zeros};
    intptr_t best[rows];
    int status = bf_predict(&network, x, BF_BYTES, rows, NULL, best); /* allocates the scratch memory */
    return status | bf_predict(&network, x, BF_BYTES, rows, NULL, best);
}
