/* A chunk of rows through a program's steps. Tensors are floats, channels last, with slack after them: a step may
 * read and write whole registers past a row's end, as long as it goes from first to last. */

static void arrange(const bf_step *step, const float *in, size_t rows, float *out) {
    size_t runs = step->taps;
    const int32_t *starts = step->starts, *lengths = step->offsets;
    floats fill = splat(step->low);
    for (size_t row = 0; row < rows; row++, in += step->in_size)
        for (size_t run = 0; run < runs; out += lengths[run++])
            for (int32_t i = 0; i < lengths[run]; i += FLOATS)
                AT(floats, out + i) = starts[run] < 0 ? fill : AT(const floats, in + starts[run] + i);
}

/* [height][width] to [width][height], both 16 or more. Interleaving halves log2(FLOATS) times turns a square. */
static void transpose(const bf_step *step, const float *in, size_t rows, float *out) {
    size_t height = step->height, width = step->width;
    for (size_t row = 0; row < rows; row++, in += height * width, out += height * width)
        for (size_t outer = 0; outer < MIN(height, width); outer += FLOATS) /* long lines run on, for the prefetcher */
            for (size_t inner = 0; inner < MAX(height, width); inner += FLOATS) {
                size_t y = MIN(height < width ? outer : inner, height - FLOATS);
                size_t x = MIN(height < width ? inner : outer, width - FLOATS);
                floats square[FLOATS], next[FLOATS];
                UNROLL for (size_t i = 0; i < FLOATS; i++) square[i] = AT(const floats, in + (y + i) * width + x);
                UNROLL for (size_t size = 1; size < FLOATS; size *= 2) {
                    UNROLL for (size_t i = 0; i < FLOATS / 2; i++) {
                        next[2 * i] = INTERLEAVE(square[i], square[i + FLOATS / 2], 0);
                        next[2 * i + 1] = INTERLEAVE(square[i], square[i + FLOATS / 2], FLOATS / 2);
                    }
                    UNROLL for (size_t i = 0; i < FLOATS; i++) square[i] = next[i];
                }
                UNROLL for (size_t i = 0; i < FLOATS; i++) AT(floats, out + (x + i) * height + y) = square[i];
            }
}

/* Steps on single values. Their parameters repeat every `stride` values. */
INLINE void map(const bf_step *shared, int kind, const float *in, const float *other, size_t count, float *out) {
    bf_step step = *shared;
    for (size_t i = 0, at = 0; i < count; i += FLOATS, at = at + FLOATS < step.stride ? at + FLOATS : 0) {
        floats value = AT(const floats, in + i);
        if (kind == BF_MAP) {
            value = value * AT(const floats, step.scale + at) + AT(const floats, step.bias + at);
            if (step.slope) value = choose(value < 0, value * AT(const floats, step.slope + at), value);
            value = clamp(value, step.low, step.high);
            if (step.rounds) value = TO_FLOATS(nearest(value));
        } else if (kind == BF_LEVELS) {
            ints below = {0};
            for (size_t level = 0; level < step.levels; level++)
                below += value < AT(const floats, step.thresholds + level * step.stride + at);
            value = TO_FLOATS(2 * below + (int32_t)step.levels) * (1.0f / (float)step.levels);
        } else {
            value = kind == BF_ADD ? value + AT(const floats, other + i) : value * AT(const floats, other + i);
        }
        AT(floats, out + i) = value;
    }
}

INLINE void pool_position(const float *in, const int32_t *taps, size_t count, size_t channels, const float *divisor,
                          float *out) {
    for (size_t lane = 0; lane < channels; lane += FLOATS) {
        floats value = AT(const floats, in + taps[0] + lane);
        for (size_t tap = 1; tap < count; tap++) {
            floats next = AT(const floats, in + taps[tap] + lane);
            if (divisor) value += next;
            else value = larger(value, next);
        }
        if (divisor) value /= *divisor;
        AT(floats, out + lane) = value;
    }
}

INLINE void pool(const bf_step *shared, const float *in, size_t rows, float *out, int is_max) {
    bf_step step = *shared;
    for (size_t row = 0; row < rows; row++, in += step.in_size)
        for (size_t position = 0; position < step.positions; position++, out += step.channels) {
            const int32_t *taps = step.offsets + step.starts[position];
            size_t count = (size_t)(step.starts[position + 1] - step.starts[position]);
            const float *divisor = is_max ? NULL : step.scale + position;
            if (count == 4) pool_position(in, taps, 4, step.channels, divisor, out); /* the usual 2 x 2, unrolled */
            else pool_position(in, taps, count, step.channels, divisor, out);
        }
}

/* e^x for x <= 0, within 3e-7 of its size, and never under e^-87. */
INLINE floats precise_exponential(floats x) {
    floats bounded = larger(x, splat(-87));
    ints whole = nearest(bounded * 1.442695f);
    floats r = bounded - TO_FLOATS(whole) * 0.693359375f + TO_FLOATS(whole) * 2.12194440e-4f;
    floats high_terms = 1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720)));
    floats series = 1.0f + r * (1.0f + r * (0.5f + r * high_terms));
    return (floats)((words32)series + ((words32)whole << 23));
}

/* In passes over all rows, so that short rows fill the registers. */
static void softmax(const bf_step *step, const float *in, size_t rows, float *out) {
    enum { TOGETHER = 4 }; /* a row's sum keeps one order at every width, so it takes several to hide the latency */
    size_t size = step->in_size, count = rows * size;
    float tops[PREDICT_ROWS], totals[PREDICT_ROWS + TOGETHER];
    for (size_t row = 0; row < rows; row++) {
        const float *x = in + row * size;
        floats top = highest(x, size);
        tops[row] = top[0];
        for (size_t i = 0; i < size; i += FLOATS) AT(floats, out + row * size + i) = AT(const floats, x + i) - top;
    }
    for (size_t i = 0; i < count; i += FLOATS) AT(floats, out + i) = precise_exponential(AT(floats, out + i));
    for (size_t row = 0; row < rows; row += TOGETHER) {
        float sums[TOGETHER] = {0};
        for (size_t i = 0; i < size; i++)
            UNROLL for (size_t j = 0; j < TOGETHER; j++) {
                sums[j] += out[MIN(row + j, rows - 1) * size + i];
                __asm__(""); /* gathering the rows into a register would be slower */
            }
        memcpy(totals + row, sums, sizeof sums);
    }
    for (size_t row = 0; row < rows; row++, in += size, out += size) {
        float last = step->kind == BF_SOFTMAX ? 1 / totals[row] : logf(totals[row]);
        for (size_t i = 0; i < size; i += FLOATS) {
            floats value = AT(floats, out + i) * last;
            if (step->kind == BF_LOG_SOFTMAX) value = AT(const floats, in + i) - tops[row] - last;
            store_up_to(out + i, value, size - i);
        }
    }
}

static void sigmoid(const float *in, size_t count, float *out) {
    for (size_t i = 0; i < count; i += FLOATS) {
        floats value = AT(const floats, in + i), small = precise_exponential(-magnitude(value));
        AT(floats, out + i) = choose(value < 0, small, splat(1)) / (1.0f + small);
    }
}

/* From an encoder's packed bits to -1 and +1. */
static void unpack(const bf_step *step, const float *in, size_t rows, float *out) {
    for (size_t row = 0; row < rows; row++, in += step->in_size, out += step->channels)
        for (size_t i = 0; i < step->channels; i++) out[i] = ((const uint8_t *)in)[i / 8] >> i % 8 & 1 ? 1.0f : -1.0f;
}

static int encode_rows(const program_job *job, size_t first, size_t rows, float *out) {
    const bf_encoder *encoder = job->program->encoder;
    size_t row_bytes = job->kind == BF_BITS ? encoder->words * 8 : encoder->columns * VALUE_BYTES(job->kind);
    const uint8_t *x = job->x + first * row_bytes;
    if (job->kind != BF_BITS) return bf_encode(job->program->backend, encoder, x, job->kind, rows, (uint64_t *)out, 1);
    memcpy(out, x, rows * row_bytes);
    return BF_OK;
}

/* Whether all are finite. Unless `out` is NULL, they are copied there. */
INLINE int read_finite(const uint8_t *x, int kind, size_t count, float *out) {
    words32 carries = {0}; /* the largest exponent carries into the sign */
    for (size_t i = 0; i < count; i += FLOATS) {
        ints next = read_floats(x + i * VALUE_BYTES(kind), kind, count - i);
        carries |= ((words32)next & 0x7f800000) + 0x00800000;
        if (out) AT(ints, out + i) = next;
    }
    return !sum_lanes((ints)carries >> 31);
}

/* Returns the rows as floats, in `out` unless they can be read where they lie; or NULL if one is not finite. */
static const float *read_rows(const program_job *job, size_t first, size_t count, float *restrict out) {
    const uint8_t *x = job->x + first * VALUE_BYTES(job->kind);
    if (job->kind == BF_BYTES) {
        for (size_t i = 0; i < count; i++) out[i] = x[i];
        return out;
    }
    if (job->kind == BF_DOUBLES) return read_finite(x, BF_DOUBLES, count, out) ? out : NULL;
    int in_place = job->program->reads_exactly && (uintptr_t)x % sizeof(float) == 0;
    if (!in_place) return read_finite(x, BF_FLOATS, count, out) ? out : NULL;
    return read_finite(x, BF_FLOATS, count, NULL) ? (const float *)(const void *)x : NULL;
}

static int run_program(const void *context, size_t chunk, void *memory) {
    const program_job *job = context;
    const bf_program *program = job->program;
    program_scratch scratch = carve_program(job, (uintptr_t)memory);
    size_t first = chunk * program->chunk_rows, rows = MIN(program->chunk_rows, job->rows - first);
    size_t outputs = program->outputs, threads = MAX(1, program->threads / CEIL_DIV(job->rows, program->chunk_rows));
    float *out = scratch.tensors, *scores = job->scores ? job->scores + first * outputs : NULL;
    const float *x = program->encoder ? out : read_rows(job, first * program->inputs, rows * program->inputs, out);
    int status = program->encoder ? encode_rows(job, first, rows, out) : x ? BF_OK : BF_BAD_VALUE;
    if (status != BF_OK) return status;
    for (const bf_step *step = program->steps, *end = step + program->step_count; step < end; step++) {
        const float *in = step->reads_input ? x : scratch.tensors + step->source * rows;
        int writes_exactly = step->kind == BF_TRANSPOSE || step->neurons;
        int is_result = scores && !job->best && step + 1 == end && writes_exactly;
        out = is_result ? scores : scratch.tensors + step->target * rows;
        switch (step->kind) {
        case BF_ARRANGE: arrange(step, in, rows, out); break;
        case BF_TRANSPOSE: transpose(step, in, rows, out); break;
        case BF_MAX_POOL: pool(step, in, rows, out, 1); break;
        case BF_MEAN_POOL: pool(step, in, rows, out, 0); break;
        case BF_FLOAT_LINEAR:
        case BF_SIGN_LINEAR:
        case BF_BIT_LINEAR:
        case BF_FLOAT_DEPTHWISE:
        case BF_SIGN_DEPTHWISE:
            if (linear(step, in, rows, out, &scratch, threads) != BF_OK) return BF_NO_MEMORY;
            break;
        case BF_SOFTMAX:
        case BF_LOG_SOFTMAX: softmax(step, in, rows, out); break;
        case BF_SIGMOID: sigmoid(in, rows * step->in_size, out); break;
        case BF_UNPACK: unpack(step, in, rows, out); break;
        case BF_MAP: map(step, BF_MAP, in, NULL, rows * step->in_size, out); break;
        default: map(step, step->kind, in, scratch.tensors + step->other * rows, rows * step->in_size, out);
        }
    }
    if (scores && out != scores) memcpy(scores, out, rows * outputs * sizeof(float));
    for (size_t row = 0; job->best && row < rows; row++)
        job->best[first + row] = first_highest(out + row * outputs, outputs);
    return BF_OK;
}
