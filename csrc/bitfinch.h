/* The kernel's interface, also read by cffi. Nothing here checks its arguments: bitfinch.kernels does.
 *
 * Bits are packed low bit first into 64-bit words; a set bit is +1, a clear one -1, and padding is clear.
 * Neurons come in blocks of 64, and per-neuron arrays are padded to whole blocks. */
#ifndef BITFINCH_H
#define BITFINCH_H
#include <stddef.h>
#include <stdint.h>

enum { BF_OK, BF_NO_MEMORY, BF_BAD_VALUE };
enum { BF_BYTES, BF_FLOATS, BF_BITS, BF_DOUBLES }; /* what a row of input holds */
enum { BF_BLOCK = 64, BF_NARROW = 32, BF_NOISE_STARTS = 4096 };

/* Back ends that this processor can run, fastest first; NULL past the last. */
typedef struct bf_backend bf_backend;
const bf_backend *bf_backend_at(size_t index);
const char *bf_backend_name(const bf_backend *backend);

/* Rearranges [neurons][words] into the back end's own order. `packed` starts zeroed. */
void bf_pack(const bf_backend *backend, const uint64_t *weights, size_t neurons, size_t words, uint8_t *packed);

/* ---- Inference ---- */

/* `count` consecutive bits that test one column (step 0) or consecutive columns (step 1). */
typedef struct {
    uint32_t column, count, step;
} bf_run;

/* Bit i is low[i] <= value <= high[i]. Floats compare as order-preserving integers, with NaN as INT32_MIN;
 * bytes compare less 128. */
typedef struct {
    size_t columns, words, run_count;
    size_t open_words; /* so many of the first words have no upper bound for floats */
    const bf_run *runs;
    const int32_t *low, *high;
    const int8_t *byte_low, *byte_high;
    const uint8_t *may_be_missing; /* [columns] */
} bf_encoder;

typedef struct {
    size_t words, neurons;
    const uint8_t *weights; /* from bf_pack */
    const int32_t *limits;  /* a neuron fires on fewer mismatches than this; unused in the last layer */
    const uint8_t *columns; /* from bf_pack_columns, or NULL */
    const uint64_t *rows;   /* [neurons][words] if it and all later layers have BF_NARROW neurons at most, else NULL */
} bf_layer;

/* A hidden layer once more, arranged for rows with few set bits. `columns` starts zeroed, and has the size that the
 * first function gives; that is 0 for a layer which would not gain. */
size_t bf_columns_size(size_t neurons, size_t words);
void bf_pack_columns(const uint64_t *weights, const int32_t *limits, size_t neurons, size_t words, uint8_t *columns);

typedef struct {
    const bf_backend *backend;
    const bf_encoder *encoder;
    size_t depth, threads;
    const bf_layer *layers;
    int32_t last_inputs;
    const float *scale, *bias; /* score = last layer's sum * scale + bias; a padding bias is -infinity */
} bf_network;

int bf_encode(const bf_backend *backend, const bf_encoder *encoder, const void *x, int kind, size_t rows,
              uint64_t *bits, size_t threads);
/* Either output may be NULL. `best` is the first of the highest scores. */
int bf_predict(const bf_network *network, const void *x, int kind, size_t rows, float *scores, intptr_t *best);
/* One row's best output, or minus the status. From Python, each argument costs as much as a small layer. */
intptr_t bf_predict_row(const bf_network *network, const void *x, int kind);

/* ---- Programs: any other network, as steps on float tensors ---- */

enum {
    BF_ARRANGE, BF_TRANSPOSE, BF_MAP, BF_LEVELS, BF_ADD, BF_MULTIPLY, BF_MAX_POOL, BF_MEAN_POOL,
    BF_FLOAT_LINEAR, BF_SIGN_LINEAR, BF_BIT_LINEAR, BF_FLOAT_DEPTHWISE, BF_SIGN_DEPTHWISE,
    BF_SOFTMAX, BF_LOG_SOFTMAX, BF_SIGMOID, BF_UNPACK
};

/* bitfinch/kernels/steps.py says what each kind makes of these. */
typedef struct {
    int kind, rounds, reads_input;
    size_t source, other, target, in_size; /* where tensors lie and how large they are, in floats for each row */
    size_t height, width, channels;        /* of the source */
    size_t positions, taps, groups, group_step, neurons, stride;
    const int32_t *starts, *offsets; /* a position reads the source at its start plus each tap's offset */
    const uint8_t *weights;
    const float *scale, *bias, *slope, *thresholds;
    float low, high;
    double work; /* for each row, in 1-bit multiply-adds */
    size_t levels, plane_bytes, plane_start, line_bytes, run_bytes, words;
    size_t packed_bytes;    /* if not 0, the source is not floats but bits, this many bytes for each row */
    const float *packing;   /* if not NULL, the result is not floats but bits: which sums reach these */
    const int32_t *borders; /* [positions]: where in `matched` */
    const float *matched;   /* a neuron's sum when no bit differs, which depends on the padding that it meets */
} bf_step;

typedef struct {
    const bf_backend *backend;
    const bf_encoder *encoder; /* if not NULL, the first tensor holds its packed bits */
    const bf_step *steps;
    size_t step_count, inputs, outputs, chunk_rows, threads;
    size_t tensor_floats, plane_bytes, words; /* the most that one row needs */
    double row_work;
    int reads_exactly; /* whether no step reads past the input's end, so that it need not be copied */
} bf_program;

/* `scores` may be `x` itself, if rows are as long and `reads_exactly` is not set. */
int bf_run_program(const bf_program *program, const void *x, int kind, size_t rows, float *scores, intptr_t *best);
intptr_t bf_run_program_row(const bf_program *program, const void *x, int kind);

/* ---- Natural evolution strategies ---- */

/* One layer's weights in the search distribution. */
typedef struct {
    size_t inputs, neurons;
    float *logits, *momentum, *variance; /* [blocks][inputs][64] */
    const float *input_mean;             /* [inputs] */
} bf_weights;

/* Weight = logit >= noise, where each input of each block reads `noise` [BF_NOISE_STARTS + 64] from a start that
 * `key` decides. Writes the weights as bf_pack would if `packed`, else as [blocks * 64][words], and each neuron's
 * weights times the mean input. */
int bf_draw(const bf_backend *backend, const bf_weights *weights, const float *noise, uint32_t key, int packed,
            uint8_t *drawn, float *centres, size_t threads);

/* A layer of a population whose members share weights and differ in thresholds. */
typedef struct {
    size_t words, neurons;
    const uint8_t *weights;     /* packed in hidden layers, plain in the last */
    const float *gain, *offset; /* level (in the last layer, score) = mismatches * gain + offset */
    const int8_t *noise;        /* [blocks][members][64]: a neuron fires when its level is above this */
    int32_t *mismatches;        /* out, hidden layers: [observed_rows][blocks * 64], of the first member */
    float *activity;            /* out, hidden layers: [blocks][rows][64], the mean output over members */
    float *credit;              /* out: [blocks][rows][64] */
} bf_trial_layer;

typedef struct {
    size_t depth, members, rows, observed_rows; /* members is a multiple of 32 */
    const bf_trial_layer *layers;
    const uint64_t *bits;    /* [rows][words] */
    const uint8_t *allowed;  /* [rows][classes]; NULL for regression, where the prior is minus the target */
    const float *importance; /* [rows], multiplies credit */
    const float *prior;      /* [rows][classes], added to the scores; may be NULL */
    float *fitness;          /* out: [rows], mean log probability of the allowed classes */
    float *sharpening;       /* out: [rows], the fitness's slope in the log of the scores' scale */
} bf_trial;

/* Runs every member forward on every row. A hidden neuron's credit is the covariance over members of its bit
 * with the fitness; an output's is the fitness's slope in its score. */
int bf_evaluate(const bf_backend *backend, const bf_trial *trial, size_t threads);

/* With a variance_decay of 0 the step is plain, rate times gradient, and the moments may be NULL. */
typedef struct {
    float rate, momentum_decay, variance_decay, logit_limit;
} bf_adam;

/* Moves the logits along credit' x (input - its mean) and writes each neuron's summed credit. The input is either
 * `bits` [rows][words], or, where that is NULL, `activity` [words][rows][64]. */
int bf_update(const bf_backend *backend, const bf_weights *weights, const bf_adam *adam, const float *credit,
              const uint64_t *bits, const float *activity, size_t rows, float *totals, size_t threads);

/* ---- The image codec ---- */

/* Machines that turn a fragment's hidden bits into values. Those of one group lie together, one for each class.
 * A fragment at level l uses the first l * step rows, or all where there are no levels. */
typedef struct {
    const bf_backend *backend;
    size_t hidden, values, step, class_bits, level_bits, threads; /* values is a multiple of 64 */
    const int8_t *rows;    /* [machines][hidden][values]: what a set bit adds, in 64ths, once shifted */
    const uint8_t *shifts; /* [machines][hidden], up to 8 */
    const int16_t *starts; /* [machines][levels][even, odd][values / 2]: the sums while no bit is set */
} bf_machines;

/* `code` holds each fragment's class and level, then each one's bits; BF_BAD_VALUE if they run past its end.
 * `out` and `background` are [fragments][values]. A NULL background is 128. */
int bf_decode(const bf_machines *machines, const uint8_t *code, size_t code_bytes, const int32_t *groups,
              size_t fragments, const uint8_t *background, uint8_t *out);

/* The products of each machine's weights, which are half its shifted rows: [machines][hidden][padded hidden]. */
int bf_gram(const bf_machines *machines, size_t machine_count, float *gram);

typedef struct {
    const bf_machines *machines;
    const float *gram, *pulls; /* pulls [machines][hidden]: weights times the visible biases */
    const float *noise;        /* exponential, [BF_NOISE_STARTS + padded hidden] */
    const float *cooling;      /* [sweeps], times a fragment's temperature */
    size_t sweeps;
    const int16_t *fragments;                /* [fragments][values], within 255 of 0 */
    const int32_t *machine_numbers, *lengths; /* [fragments] */
    const float *temperatures;               /* [fragments] */
    int8_t *signs;                           /* out: [fragments][hidden], 0 past the length */
} bf_code_search;

/* Anneals each fragment's bits against its squared error, from a greedy start. */
int bf_search_codes(const bf_code_search *search, size_t fragments);

#endif
