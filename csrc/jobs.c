/* The entry points: each cuts its work into chunks and hands them to the pool. No result depends on the cut. */
#include <stdlib.h>

#include "backend.h"

/* What other steps cost, in the same unit. */
enum { ENCODED_BIT = 64, DRAWN_WEIGHT = 128, UPDATED_WEIGHT = 512, MEMBER_NEURON = 32, ADDED_VALUE = 16, SWEPT_BIT = 512 };

static int run_rows(const bf_backend *backend, const predict_job *job, double row_work, size_t threads) {
    row_work += (double)job->encoder->words * 64 * ENCODED_BIT;
    return bf_parallel(backend->predict, job, CEIL_DIV(job->rows, PREDICT_ROWS), carve_predict(job, 0).end,
                       threads_for(row_work * (double)job->rows, threads));
}

int bf_encode(const bf_backend *backend, const bf_encoder *encoder, const void *x, int kind, size_t rows,
              uint64_t *bits, size_t threads) {
    predict_job job = {.encoder = encoder, .x = x, .kind = kind, .rows = rows, .bits = bits};
    return run_rows(backend, &job, 0, threads);
}

int bf_predict(const bf_network *network, const void *x, int kind, size_t rows, float *scores, intptr_t *best) {
    predict_job job = {network->encoder, network, x, kind, rows, .scores = scores, .best = best};
    double row_work = 0;
    for (const bf_layer *layer = network->layers; layer < network->layers + network->depth; layer++) {
        job.widest_words = MAX(job.widest_words, layer->words);
        row_work += (double)layer->words * 64 * (double)layer->neurons;
    }
    return run_rows(network->backend, &job, row_work, network->threads);
}

intptr_t bf_predict_row(const bf_network *network, const void *x, int kind) {
    intptr_t best, status = bf_predict(network, x, kind, 1, NULL, &best);
    return status ? -status : best;
}

int bf_run_program(const bf_program *program, const void *x, int kind, size_t rows, float *scores, intptr_t *best) {
    program_job job = {program, x, kind, rows, scores, best};
    return bf_parallel(program->backend->run_program, &job, CEIL_DIV(rows, program->chunk_rows),
                       carve_program(&job, 0).end, threads_for(program->row_work * (double)rows, program->threads));
}

intptr_t bf_run_program_row(const bf_program *program, const void *x, int kind) {
    intptr_t best, status = bf_run_program(program, x, kind, 1, NULL, &best);
    return status ? -status : best;
}

int bf_draw(const bf_backend *backend, const bf_weights *weights, const float *noise, uint32_t key, int packed,
            uint8_t *drawn, float *centres, size_t threads) {
    draw_job job = {weights, noise, key, packed, drawn, centres};
    double work = (double)weights->inputs * (double)weights->neurons * DRAWN_WEIGHT;
    return bf_parallel(backend->draw, &job, BLOCKS(weights->neurons), 0, threads_for(work, threads));
}

int bf_evaluate(const bf_backend *backend, const bf_trial *trial, size_t threads) {
    double row_work = 0;
    for (size_t i = 0; i < trial->depth; i++) {
        double inputs = (double)trial->layers[i].words * 64, members = (double)trial->members;
        row_work += (double)PADDED(trial->layers[i].neurons) * (inputs * (i ? members : 1) + members * MEMBER_NEURON);
    }
    return bf_parallel(backend->evaluate, trial, CEIL_DIV(trial->rows, TRIAL_ROWS), carve_trial(trial, 0).end,
                       threads_for(row_work * (double)trial->rows, threads));
}

int bf_update(const bf_backend *backend, const bf_weights *weights, const bf_adam *adam, const float *credit,
              const uint64_t *bits, const float *activity, size_t rows, float *totals, size_t threads) {
    update_job job = {weights, *adam, credit, activity, NULL, rows, BF_BLOCK, totals};
    size_t inputs = weights->inputs, blocks = BLOCKS(weights->neurons);
    double weight_work = UPDATED_WEIGHT + (double)rows * (bits ? 4 : 32);
    threads = threads_for((double)inputs * (double)weights->neurons * weight_work, threads);
    if (!bits) return bf_parallel(backend->update_from_activity, &job, blocks * BLOCKS(inputs), 0, threads);

    uint32_t *columns = malloc(CEIL_DIV(rows, TABLE_ROWS) * PADDED(inputs) * sizeof *columns);
    if (!columns) return BF_NO_MEMORY;
    bf_transpose(bits, rows, BLOCKS(inputs), columns, PADDED(inputs), 1);
    job.columns = columns;
    /* Long spans repay their tables best, as long as their sums stay in cache and every thread has one. */
    job.span = CEIL_DIV(inputs, MAX(CEIL_DIV(inputs, 1024), CEIL_DIV(threads, blocks)));
    int status = bf_parallel(backend->update_from_bits, &job, blocks * CEIL_DIV(inputs, job.span),
                             carve_update(&job, 0).end, threads);
    free(columns);
    return status;
}

int bf_decode(const bf_machines *machines, const uint8_t *code, size_t code_bytes, const int32_t *groups,
              size_t fragments, const uint8_t *background, uint8_t *out) {
    size_t chunks = CEIL_DIV(fragments, DECODED_FRAGMENTS);
    uint64_t bit = (uint64_t)fragments * (machines->class_bits + machines->level_bits);
    if (CEIL_DIV(bit, 8) > code_bytes) return BF_BAD_VALUE;
    size_t *first_bits = malloc((chunks + 1) * sizeof *first_bits);
    if (!first_bits) return BF_NO_MEMORY;
    for (size_t i = 0; i < fragments; bit += choice_of(machines, code, i++).length)
        if (i % DECODED_FRAGMENTS == 0) first_bits[i / DECODED_FRAGMENTS] = (size_t)bit;
    decode_job job = {machines, code, background, groups, first_bits, fragments, out};
    size_t threads = threads_for((double)bit * (double)machines->values * ADDED_VALUE, machines->threads);
    int status = CEIL_DIV(bit, 8) > code_bytes
                     ? BF_BAD_VALUE
                     : bf_parallel(machines->backend->decode, &job, chunks, machines->hidden * sizeof(uint32_t), threads);
    free(first_bits);
    return status;
}

int bf_gram(const bf_machines *machines, size_t machine_count, float *gram) {
    gram_job job = {machines, gram};
    return bf_parallel(machines->backend->gram, &job, machine_count * machines->hidden,
                       machines->values * sizeof(int16_t), machines->threads);
}

int bf_search_codes(const bf_code_search *search, size_t fragments) {
    const bf_machines *machines = search->machines;
    double work = (double)fragments * (double)machines->hidden * (double)search->sweeps * SWEPT_BIT;
    return bf_parallel(machines->backend->search_code, search, fragments, 3 * PADDED(machines->hidden) * sizeof(float),
                       threads_for(work, machines->threads));
}
