/* One row of values to bits: copy each value beside the bounds that test it, then compare a word at a time.
 * Copies run in whole registers, into the slack that the scratch arrays have. */

static void encode_bytes(const bf_encoder *encoder, const uint8_t *row, const predict_scratch *scratch, uint64_t *out) {
    int8_t *values = (int8_t *)scratch->values, *spread = (int8_t *)scratch->spread, *to = spread;
    memcpy(values, row, encoder->columns);
    for (const bf_run *run = encoder->runs; run < encoder->runs + encoder->run_count; to += run++->count) {
        const int8_t *from = values + run->column;
        size_t count = run->count;
        if (run->step)
            for (size_t i = 0; i < count; i += VECTOR_BYTES) AT(bytes, to + i) = AT(const bytes, from + i) ^ INT8_MIN;
        else
            for (size_t i = 0; i < count; i += VECTOR_BYTES) AT(bytes, to + i) = (*from + (bytes){0}) ^ INT8_MIN;
    }
    for (size_t word = 0, i = 0; word < encoder->words; word++, i += 64)
        out[word] = ~(greater8(encoder->byte_low + i, spread + i) | greater8(spread + i, encoder->byte_high + i));
}

static int encode_floats(const bf_encoder *encoder, const uint8_t *row, const predict_scratch *scratch, uint64_t *out) {
    enum { INFINITE = 0x7f800000 };
    int32_t *values = scratch->values, *spread = scratch->spread, *to = spread;
    size_t columns = encoder->columns;
    AT(ints, values + (columns - 1) / FLOATS * FLOATS) = (ints){0};
    memcpy(values, row, columns * sizeof(float));
    ints unusual = {0};
    for (size_t i = 0; i < columns; i += FLOATS) {
        ints value = AT(ints, values + i), size = value & INT32_MAX, negative = value >> 31;
        unusual |= size >= INFINITE;
        AT(ints, values + i) = (size ^ negative) - negative;
    }
    if (sum_lanes(unusual)) {
        for (size_t i = 0; i < columns; i++) {
            int32_t size = MAX(values[i], -values[i]);
            if (size < INFINITE) continue;
            if (size == INFINITE || !encoder->may_be_missing[i]) return BF_BAD_VALUE;
            values[i] = INT32_MIN;
        }
    }
    for (const bf_run *run = encoder->runs; run < encoder->runs + encoder->run_count; to += run++->count) {
        const int32_t *from = values + run->column;
        size_t count = run->count;
        if (run->step)
            for (size_t i = 0; i < count; i += FLOATS) AT(ints, to + i) = AT(const ints, from + i);
        else
            for (size_t i = 0; i < count; i += FLOATS) AT(ints, to + i) = *from + (ints){0};
    }
    for (size_t word = 0, i = 0; word < encoder->words; word++, i += 64)
        out[word] = ~(greater32(encoder->low + i, spread + i) | greater32(spread + i, encoder->high + i));
    return BF_OK;
}

static int encode(const predict_job *job, size_t first, size_t rows, const predict_scratch *scratch, uint64_t *out) {
    const bf_encoder *encoder = job->encoder;
    size_t row_bytes = encoder->columns * (job->kind == BF_FLOATS ? sizeof(float) : 1);
    for (size_t row = first; row < first + rows; row++, out += encoder->words) {
        if (job->kind == BF_BYTES) encode_bytes(encoder, job->x + row * row_bytes, scratch, out);
        else if (encode_floats(encoder, job->x + row * row_bytes, scratch, out) != BF_OK) return BF_BAD_VALUE;
    }
    return BF_OK;
}
