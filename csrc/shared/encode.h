/* Rows of values to bits: make the values comparable as integers, copy each beside the bounds that test it, and compare
 * a word at a time. Short rows take each pass together. Copies run in whole registers, into the scratch's slack. */

typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES), aligned(1), may_alias));

/* One register of floats' bits, from `count` floats or doubles that may lie at any byte. The other lanes are 0. */
INLINE ints read_floats(const uint8_t *x, int kind, size_t count) {
    _Alignas(VECTOR_BYTES) uint8_t part[2 * VECTOR_BYTES];
    if (count < FLOATS) memset(part, 0, FLOATS * VALUE_BYTES(kind)), x = memcpy(part, x, count * VALUE_BYTES(kind));
    return kind == BF_DOUBLES ? (ints)TO_FLOATS(AT(const doubles, x)) : (ints)AT(const bytes, x);
}

INLINE int order_floats(const bf_encoder *encoder, const uint8_t *x, int kind, size_t count, int32_t *values) {
    enum { INFINITE = 0x7f800000 };
    words32 carries = {0}; /* the largest exponent carries into the sign */
    for (size_t i = 0; i < count; i += FLOATS) {
        ints value = read_floats(x + i * VALUE_BYTES(kind), kind, count - i), size = value & INT32_MAX;
        carries |= (words32)size + 0x00800000;
        AT(ints, values + i) = choose_ints(value < 0, -size, size);
    }
    if (!sum_lanes((ints)carries >> 31)) return BF_OK;
    for (size_t row = 0; row < count; row += encoder->columns)
        for (size_t i = 0; i < encoder->columns; i++) {
            int32_t size = MAX(values[row + i], -values[row + i]);
            if (size < INFINITE) continue;
            if (size == INFINITE || !encoder->may_be_missing[i]) return BF_BAD_VALUE;
            values[row + i] = INT32_MIN;
        }
    return BF_OK;
}

/* `size` is that of a value: 1 or 4 bytes. */
INLINE void spread_runs(const bf_encoder *encoder, const int8_t *values, size_t size, int8_t *to) {
    for (const bf_run *run = encoder->runs, *end = run + encoder->run_count; run < end; run++) {
        const int8_t *from = values + run->column * size;
        size_t length = run->count * size;
        bytes same = size == 1 ? (bytes)(*from + (bytes){0}) : (bytes)(*(const int32_t *)from + (ints){0});
        if (run->step) for (size_t i = 0; i < length; i += VECTOR_BYTES) AT(bytes, to + i) = AT(const bytes, from + i);
        else for (size_t i = 0; i < length; i += VECTOR_BYTES) AT(bytes, to + i) = same;
        to += length;
    }
}

INLINE uint64_t test_word(const bf_encoder *encoder, size_t size, const void *tested, size_t word) {
    size_t i = word * 64;
    if (size == 1) return ~(greater8(encoder->byte_low + i, tested) | greater8(tested, encoder->byte_high + i));
    uint64_t above = word < encoder->open_words ? 0 : greater32(tested, encoder->high + i);
    return ~(greater32(encoder->low + i, tested) | above);
}

INLINE void test_rows(bf_encoder encoder, size_t size, size_t rows, const predict_scratch *scratch, uint64_t *out) {
    const int8_t *tested = (const int8_t *)scratch->values;
    size_t stride = encoder.columns * size, spread_stride = encoder.words * 64 * size;
    if (encoder.run_count == 1 && encoder.runs->step) {
        tested += encoder.runs->column * size; /* each value lies beside its bounds already */
    } else {
        for (size_t row = 0; row < rows; row++)
            spread_runs(&encoder, tested + row * stride, size, (int8_t *)scratch->spread + row * spread_stride);
        tested = (const int8_t *)scratch->spread, stride = spread_stride;
    }
    for (size_t row = 0; row < rows; row++, tested += stride)
        for (size_t word = 0; word < encoder.words; word++)
            *out++ = test_word(&encoder, size, tested + word * 64 * size, word);
}

static int encode(const predict_job *job, size_t first, size_t rows, const predict_scratch *scratch, uint64_t *out) {
    const bf_encoder *encoder = job->encoder;
    for (size_t row = 0, together = encoded_together(encoder, rows); row < rows; row += together) {
        size_t some = MIN(together, rows - row), count = some * encoder->columns;
        const uint8_t *restrict x = job->x + (first + row) * encoder->columns * VALUE_BYTES(job->kind);
        if (job->kind == BF_BYTES) {
            uint8_t *restrict values = (uint8_t *)scratch->values;
            for (size_t i = 0; i < count; i++) values[i] = x[i] ^ 128;
            test_rows(*encoder, 1, some, scratch, out + row * encoder->words);
            continue;
        }
        int status = job->kind == BF_DOUBLES ? order_floats(encoder, x, BF_DOUBLES, count, scratch->values)
                                             : order_floats(encoder, x, BF_FLOATS, count, scratch->values);
        if (status != BF_OK) return status;
        test_rows(*encoder, 4, some, scratch, out + row * encoder->words);
    }
    return BF_OK;
}
