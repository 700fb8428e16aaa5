/* What a back end provides: one task for each kind of job. shared/tasks.h builds them from its tiles. */
#ifndef BITFINCH_BACKEND_H
#define BITFINCH_BACKEND_H
#include <math.h>
#include <string.h>

#include "bitfinch.h"
#include "pool.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "bitfinch needs a little-endian processor"
#endif

#if defined(__x86_64__)
#define BF_X86
#elif defined(__ARM_NEON) || (defined(__arm__) && defined(__ARM_FP) && !defined(__clang__))
#define BF_NEON /* gcc can enable it for one file of an ARMv6 build */
#endif

#define INLINE static inline __attribute__((always_inline))
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* unrolling is a hint */
#define UNROLL PRAGMA(clang loop unroll(full)) /* given a count, it unrolls before inlining has fixed the bounds */
#define BEGIN_TARGET(features) PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define UNROLL PRAGMA(GCC unroll 16)
#define BEGIN_TARGET(features) PRAGMA(GCC target(features))
#define END_TARGET
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define BLOCKS(count) CEIL_DIV(count, BF_BLOCK)
#define PADDED(count) (BLOCKS(count) * BF_BLOCK)
#define VALUE_BYTES(kind) ((kind) == BF_BYTES ? 1 : (kind) == BF_FLOATS ? sizeof(float) : sizeof(double))

/* A table's entries, from a macro. */
#define EACH_4(entry, x) entry((x)), entry((x + 1)), entry((x + 2)), entry((x + 3))
#define EACH_16(entry, x) EACH_4(entry, x), EACH_4(entry, x + 4), EACH_4(entry, x + 8), EACH_4(entry, x + 12)
#define EACH_64(entry, x) EACH_16(entry, x), EACH_16(entry, x + 16), EACH_16(entry, x + 32), EACH_16(entry, x + 48)
#define EACH_BYTE(entry) EACH_64(entry, 0), EACH_64(entry, 64), EACH_64(entry, 128), EACH_64(entry, 192)

/* Where byte `index` of a neuron's weights lies in its block: neurons take turns, `lane_bytes` at a time. */
#define PACKED_AT(lane_bytes, neuron, index) \
    (((index) / (lane_bytes) * BF_BLOCK + (neuron)) * (lane_bytes) + (index) % (lane_bytes))

enum {
    PREDICT_ROWS = 64, /* rows that go through all layers together, while a block's weights stay in cache */
    SCORE_ROWS = 8,    /* rows whose scores are held at once */
    PATCHES = 32,      /* positions of a 1-bit convolution whose inputs are gathered at once */
    TRIAL_ROWS = 8,    /* rows in a chunk of a trial */
    TABLE_ROWS = 32,   /* rows whose add/subtract tables (16 KiB) are in cache at once */
};

/* A layer's `columns`: for each input, one bit of every neuron; a blank column; and then the bit planes of each
 * neuron's margin, which is its limit less its weights of +1, plus the inputs. */
enum { MOST_SPARSE_INPUTS = 65536 - 64, LEAST_SPARSE_NEURONS = 65, MARGIN_PLANES = 18 };
#define COLUMN_BYTES(neurons) (CEIL_DIV(neurons, 512) * 64)
static inline size_t margin_planes(size_t inputs) { return 32 - (size_t)__builtin_clz((unsigned)(4 * inputs + 1)); }

/* Bit i of rows 32 r to 32 r + 31 goes to out[r * rows_step + i * bit_step]. */
void bf_transpose(const uint64_t *bits, size_t rows, size_t words, uint32_t *out, size_t rows_step, size_t bit_step);

/* For each byte, where its set bits are and how many. */
extern const uint16_t bf_set_places[256][8];
extern const uint8_t bf_set_counts[256];

/* A thread must get some microseconds of work to be worth waking. `work` is in 1-bit multiply-adds. */
static inline size_t threads_for(double work, size_t threads) {
    double useful = 1 + work / 2e7;
    return useful < (double)threads ? (size_t)useful : threads;
}

/* Hands out the next piece of a task's scratch memory, aligned to a cache line. Each job's `carve` function runs
 * once on address 0 to find how much it needs. */
static inline void *take(uintptr_t *cursor, size_t bytes) {
    void *piece = (void *)*cursor;
    *cursor += CEIL_DIV(bytes, 64) * 64;
    return piece;
}

typedef struct {
    const bf_encoder *encoder;
    const bf_network *network; /* NULL to encode only */
    const uint8_t *x;
    int kind;
    size_t rows, widest_words;
    uint64_t *bits;
    float *scores;
    intptr_t *best;
} predict_job;

typedef struct {
    int32_t *values, *spread, *mismatches;
    uint64_t *bits[2];
    uint16_t *places;
    uint8_t *block;
    float *scores;
    uintptr_t end;
} predict_scratch;

/* As many rows as stay in the first cache while they are encoded. */
static inline size_t encoded_together(const bf_encoder *encoder, size_t rows) {
    return rows < 2 ? rows : MAX(1, MIN(rows, 2048 / MAX(encoder->columns, encoder->words * 64)));
}

static inline predict_scratch carve_predict(const predict_job *job, uintptr_t at) {
    size_t rows = MIN(job->rows, PREDICT_ROWS);
    size_t outputs = job->network ? job->network->layers[job->network->depth - 1].neurons : 0;
    predict_scratch scratch;
    size_t together = encoded_together(job->encoder, rows);
    scratch.values = take(&at, (together * job->encoder->columns + BF_BLOCK) * sizeof(int32_t));
    scratch.spread = take(&at, (together * job->encoder->words + 1) * BF_BLOCK * sizeof(int32_t));
    scratch.mismatches = take(&at, rows * BF_BLOCK * sizeof(int32_t));
    scratch.bits[0] = take(&at, rows * job->widest_words * sizeof(uint64_t) + 64);
    scratch.bits[1] = take(&at, rows * job->widest_words * sizeof(uint64_t) + 64);
    scratch.block = take(&at, rows * job->widest_words * sizeof(uint64_t));
    scratch.places = take(&at, (MIN(job->widest_words * 64, MOST_SPARSE_INPUTS) + 64) * sizeof(uint16_t));
    scratch.scores = take(&at, MIN(rows, SCORE_ROWS) * PADDED(outputs) * sizeof(float));
    scratch.end = at;
    return scratch;
}

typedef struct {
    const bf_program *program;
    const uint8_t *x;
    int kind;
    size_t rows;
    float *scores;
    intptr_t *best;
} program_job;

/* A chunk is `span` positions of one step. */
typedef struct {
    const bf_step *step;
    const float *in;
    float *out;
    size_t rows, span;
    uint8_t *planes[2];
    size_t plane_count;
} layer_job;

typedef struct {
    uint64_t *patches;
    int32_t *mismatches;
    uintptr_t end;
} patch_scratch;

static inline patch_scratch carve_patches(size_t words, uintptr_t at) {
    patch_scratch scratch;
    scratch.patches = take(&at, 2 * PATCHES * words * sizeof(uint64_t) + 64);
    scratch.mismatches = take(&at, 2 * PATCHES * BF_BLOCK * sizeof(int32_t));
    scratch.end = at;
    return scratch;
}

typedef struct {
    float *tensors;
    uint8_t *planes;
    void *patches;
    uintptr_t end;
} program_scratch;

static inline program_scratch carve_program(const program_job *job, uintptr_t at) {
    const bf_program *program = job->program;
    size_t rows = MIN(job->rows, program->chunk_rows);
    program_scratch scratch;
    scratch.tensors = take(&at, rows * program->tensor_floats * sizeof(float));
    scratch.planes = take(&at, 2 * (rows * program->plane_bytes + 64));
    scratch.patches = take(&at, carve_patches(program->words, 0).end);
    scratch.end = at;
    return scratch;
}

typedef struct {
    const bf_weights *weights;
    const float *noise;
    uint32_t key;
    int packed;
    uint8_t *drawn;
    float *centres;
} draw_job;

typedef struct {
    int32_t *first_mismatches, *mismatches;
    uint64_t *fired; /* each hidden layer's [members][blocks] in turn */
    uint8_t *last_fired;
    float *scores, *per_member;
    int32_t *advantage;
    uintptr_t end;
} trial_scratch;

static inline trial_scratch carve_trial(const bf_trial *trial, uintptr_t at) {
    const bf_trial_layer *output = &trial->layers[trial->depth - 1];
    size_t members = PADDED(trial->members), hidden_words = 0;
    for (size_t i = 1; i < trial->depth; i++) hidden_words += trial->layers[i].words;
    trial_scratch scratch;
    scratch.first_mismatches = take(&at, TRIAL_ROWS * PADDED(trial->layers[0].neurons) * sizeof(int32_t));
    scratch.mismatches = take(&at, MAX(BF_BLOCK, output->neurons) * members * sizeof(int32_t));
    scratch.fired = take(&at, members * hidden_words * sizeof(uint64_t));
    scratch.last_fired = take(&at, members * output->words * sizeof(uint64_t));
    scratch.scores = take(&at, output->neurons * members * sizeof(float));
    scratch.per_member = take(&at, 3 * members * sizeof(float));
    scratch.advantage = take(&at, members * sizeof(int32_t));
    scratch.end = at;
    return scratch;
}

/* A chunk is one block of neurons by `span` inputs. */
typedef struct {
    const bf_weights *weights;
    bf_adam adam;
    const float *credit, *activity;
    const uint32_t *columns; /* the input bits transposed: [rows / TABLE_ROWS][padded inputs] */
    size_t rows, span;
    float *totals;
} update_job;

typedef struct {
    int16_t *values, *table, *sums;
    uintptr_t end;
} update_scratch;

static inline update_scratch carve_update(const update_job *job, uintptr_t at) {
    update_scratch scratch;
    scratch.values = take(&at, PADDED(job->rows) * BF_BLOCK * sizeof(int16_t));
    scratch.table = take(&at, TABLE_ROWS / 4 * 16 * BF_BLOCK * sizeof(int16_t));
    scratch.sums = take(&at, job->span * BF_BLOCK * sizeof(int16_t));
    scratch.end = at;
    return scratch;
}

/* A chunk is DECODED_FRAGMENTS fragments, whose bits begin at its entry of `first_bits`. */
enum { DECODED_FRAGMENTS = 16 };
typedef struct {
    const bf_machines *machines;
    const uint8_t *code, *background;
    const int32_t *groups;
    const size_t *first_bits;
    size_t fragments;
    uint8_t *out;
} decode_job;

typedef struct {
    size_t class_number, level, length;
} fragment_choice;

static inline fragment_choice choice_of(const bf_machines *machines, const uint8_t *code, size_t fragment) {
    size_t width = machines->class_bits + machines->level_bits, both = 0;
    for (size_t i = 0, at = fragment * width; i < width; i++, at++) both |= (size_t)(code[at / 8] >> at % 8 & 1) << i;
    size_t level = both >> machines->class_bits;
    return (fragment_choice){both - (level << machines->class_bits), level,
                             machines->level_bits ? level * machines->step : machines->hidden};
}

typedef struct {
    const bf_machines *machines;
    float *gram;
} gram_job;

struct bf_backend {
    const char *name;
    size_t lane_bytes;
    bf_task predict, run_program, draw, evaluate, update_from_bits, update_from_activity, decode, gram, search_code;
};

#endif
