/* The image codec: hidden bits to values by adding rows, and values to hidden bits by annealing. */

typedef int16_t signed_shorts __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(1)));

INLINE shorts to_pixels(shorts sums, shorts background) {
    signed_shorts value = ((signed_shorts)sums >> 6) + (signed_shorts)background;
    return (shorts)(((value & (value > 0)) | (value > 255)) & 255);
}

/* Even and odd bytes are summed apart, as the halves of 16-bit lanes, so nothing is widened or narrowed. */
INLINE void add_rows(const bf_machines *machines, const uint32_t *chosen, size_t count, size_t machine,
                     const int16_t *starts, size_t first, size_t vectors, const uint8_t *background, uint8_t *out) {
    size_t values = machines->values;
    const int8_t *rows = machines->rows + machine * machines->hidden * values + first;
    const uint8_t *shifts = machines->shifts + machine * machines->hidden;
    shorts even[4], odd[4];
    UNROLL for (size_t v = 0; v < vectors; v++) {
        even[v] = AT(const shorts, starts + first / 2 + v * SHORTS);
        odd[v] = AT(const shorts, starts + (values + first) / 2 + v * SHORTS);
    }
    for (size_t i = 0; i < count; i++) {
        int down = 8 - shifts[chosen[i]];
        UNROLL for (size_t v = 0; v < vectors; v++) {
            shorts pair = AT(const shorts, rows + chosen[i] * values + v * VECTOR_BYTES);
            even[v] += (shorts)((signed_shorts)(pair << 8) >> down);
            odd[v] += (shorts)((signed_shorts)(pair & 0xff00) >> down);
        }
    }
    UNROLL for (size_t v = 0, at = first; v < vectors; v++, at += VECTOR_BYTES) {
        shorts pair = 0x8080 + (shorts){0};
        if (background) pair = (shorts)AT(const bytes, background + at);
        AT(bytes, out + at) = (bytes)(to_pixels(even[v], pair & 255) | to_pixels(odd[v], pair >> 8) << 8);
    }
}

static int decode(const void *context, size_t chunk, void *memory) {
    const decode_job *job = context;
    const bf_machines *machines = job->machines;
    size_t bit = job->first_bits[chunk], values = machines->values;
    uint32_t *chosen = memory;
    for (size_t i = chunk * DECODED_FRAGMENTS; i < MIN(job->fragments, (chunk + 1) * DECODED_FRAGMENTS); i++) {
        fragment_choice choice = choice_of(machines, job->code, i);
        size_t machine = ((size_t)job->groups[i] << machines->class_bits) + choice.class_number, count = 0, at = 0;
        for (uint32_t row = 0; row < choice.length; row++, bit++) {
            chosen[count] = row;
            count += job->code[bit / 8] >> bit % 8 & 1;
        }
        const int16_t *starts = machines->starts + ((machine << machines->level_bits) + choice.level) * values;
        const uint8_t *background = job->background ? job->background + i * values : NULL;
        uint8_t *out = job->out + i * values;
        for (; at + 4 * VECTOR_BYTES <= values; at += 4 * VECTOR_BYTES)
            add_rows(machines, chosen, count, machine, starts, at, 4, background, out);
        for (; at < values; at += VECTOR_BYTES) add_rows(machines, chosen, count, machine, starts, at, 1, background, out);
    }
    return BF_OK;
}

/* A machine's first weights times `x`. The sums are exact: 127 * 255 * 65,536 values fit 32 bits. */
static void project(const bf_machines *machines, size_t machine, const int16_t *x, size_t length, float *out) {
    size_t values = machines->values / 64 * 64, first = machine * machines->hidden;
    for (size_t j = 0; j < length; j++) {
        const int8_t *row = machines->rows + (first + j) * values;
        int32_t sum = 0;
        for (size_t i = 0; i < values; i++) sum += (int16_t)row[i] * x[i];
        out[j] = (float)sum * (float)(1 << machines->shifts[first + j]) / 128;
    }
}

/* A chunk is one row, with those before it. */
static int gram(const void *context, size_t chunk, void *memory) {
    const gram_job *job = context;
    const bf_machines *machines = job->machines;
    size_t own = chunk % machines->hidden, stride = PADDED(machines->hidden);
    int16_t *row = memory;
    float *products = job->gram + chunk * stride, unit = (float)(1 << machines->shifts[chunk]) / 128;
    for (size_t i = 0; i < machines->values; i++) row[i] = machines->rows[chunk * machines->values + i];
    project(machines, chunk / machines->hidden, row, own + 1, products);
    for (size_t j = 0; j <= own; j++) job->gram[(chunk - own + j) * stride + own] = products[j] *= unit;
    return BF_OK;
}

INLINE void add_multiple(float *fields, const float *products, float times, size_t length) {
    for (size_t i = 0; i < length; i += 2 * FLOATS) {
        AT(floats, fields + i) += AT(const floats, products + i) * times;
        AT(floats, fields + i + FLOATS) += AT(const floats, products + i + FLOATS) * times;
    }
}

/* A bit's field is its weights times what is still wrong. Flipping it adds 4 * (sign * field + its weights squared)
 * to the squared error, so a register of bits is tried at once, and only a flip touches the other fields. */
static int search_code(const void *context, size_t chunk, void *memory) {
    const bf_code_search *search = context;
    size_t hidden = search->machines->hidden, stride = PADDED(hidden), length = (size_t)search->lengths[chunk];
    size_t machine = (size_t)search->machine_numbers[chunk];
    const float *products = search->gram + machine * hidden * stride;
    float *fields = memory, *signs = fields + stride, *squares = signs + stride;
    for (size_t j = 0; j < stride; j++) fields[j] = signs[j] = 0, squares[j] = 1e30f;
    project(search->machines, machine, search->fragments + chunk * search->machines->values, length, fields);
    for (size_t j = 0; j < length; j++) {
        fields[j] -= search->pulls[machine * hidden + j];
        signs[j] = fields[j] < 0 ? -1.0f : 1.0f, squares[j] = products[j * stride + j];
        add_multiple(fields, products + j * stride, -signs[j], length);
    }
    uint32_t random = 1;
    for (size_t sweep = 0; sweep < search->sweeps; sweep++) {
        random = random * 1664525 + 1013904223;
        const float *noise = search->noise + (random >> 16) % BF_NOISE_STARTS;
        float temperature = search->cooling[sweep] * search->temperatures[chunk];
        for (size_t first = 0; first < length; first += FLOATS) {
            floats tolerated = AT(const floats, noise + first) * temperature - AT(floats, squares + first);
            floats own = AT(floats, signs + first);
            for (uint32_t untried = ~0u, taken; (taken = reached(tolerated, own * AT(floats, fields + first)) & untried);) {
                size_t lane = (size_t)__builtin_ctz(taken), j = first + lane;
                add_multiple(fields, products + j * stride, 2 * signs[j], length);
                signs[j] = -signs[j], untried = ~1u << lane;
            }
        }
    }
    for (size_t j = 0; j < hidden; j++) search->signs[chunk * hidden + j] = (int8_t)signs[j];
    return BF_OK;
}
