/* Tensors are floats, channels last. Bits are packed low bit first, and a set one is +1. */
typedef struct {
    int32_t height, width, channels, out_height, out_width;
    int32_t kernel[2], strides[2], dilations[2], before[2];
} MODEL_window;

/* The pixel that a tap of an output position reads, or -1 in the padding. */
static inline int32_t MODEL_pixel(const MODEL_window *w, int32_t position, int32_t tap) {
    int32_t y = position / w->out_width * w->strides[0] + tap / w->kernel[1] * w->dilations[0] - w->before[0];
    int32_t x = position % w->out_width * w->strides[1] + tap % w->kernel[1] * w->dilations[1] - w->before[1];
    return y < 0 || y >= w->height || x < 0 || x >= w->width ? -1 : y * w->width + x;
}

static inline int32_t MODEL_ones(uint32_t x) {
    x -= x >> 1 & 0x55555555u;
    x = (x & 0x33333333u) + (x >> 2 & 0x33333333u);
    return (int32_t)((uint32_t)(((x + (x >> 4)) & 0x0f0f0f0fu) * 0x01010101u) >> 24);
}

static inline int32_t MODEL_mismatches(const uint32_t *a, const uint32_t *b, int32_t inputs) {
    int32_t count = 0;
    for (int32_t i = 0; i < (inputs + 31) / 32; i++) count += MODEL_ones(a[i] ^ b[i]);
    return count;
}

static inline void MODEL_set(uint32_t *bits, int32_t index, int is_set) {
    if (index % 32 == 0) bits[index / 32] = 0;
    if (is_set) bits[index / 32] |= (uint32_t)1 << index % 32;
}

static inline void MODEL_fire(const uint32_t *bits, int32_t inputs, const uint32_t *weights, const int32_t *thresholds,
                              int32_t neurons, uint32_t *out) {
    for (int32_t n = 0; n < neurons; n++, weights += (inputs + 31) / 32)
        MODEL_set(out, n, inputs - 2 * MODEL_mismatches(bits, weights, inputs) >= thresholds[n]);
}

static inline float MODEL_signed(const float *x, const uint32_t *signs, int32_t i) {
    return signs[i / 32] >> i % 32 & 1 ? x[i] : -x[i];
}

/* One of `signs` and `floats` holds the weights. With `bits`, room for two patches, all inputs are -1, 0 or +1. */
static inline void MODEL_linear(const float *in, const MODEL_window *w, int32_t groups, int32_t neurons, float fill,
                                const uint32_t *signs, const float *floats, float *patch, uint32_t *bits, float *out) {
    int32_t own = w->channels / groups, taps = w->kernel[0] * w->kernel[1], inputs = taps * own;
    int32_t words = (inputs + 31) / 32;
    for (int32_t position = 0; position < w->out_height * w->out_width; position++) {
        for (int32_t group = 0; group < groups; group++) {
            int has_zero = 0;
            for (int32_t tap = 0, i = 0; tap < taps; tap++) {
                int32_t pixel = MODEL_pixel(w, position, tap);
                for (int32_t c = 0; c < own; c++, i++) {
                    float value = pixel < 0 ? fill : in[pixel * w->channels + group * own + c];
                    if (bits) { /* a 0 is the mean of a clear bit and a set one */
                        MODEL_set(bits, i, value > 0);
                        MODEL_set(bits + words, i, value >= 0);
                        has_zero |= (value > 0) != (value >= 0);
                    } else {
                        patch[i] = value;
                    }
                }
            }
            for (int32_t n = group * (neurons / groups); n < (group + 1) * (neurons / groups); n++) {
                const uint32_t *s = signs ? signs + n * words : 0;
                float sum = 0;
                int32_t i = 0;
                if (bits) {
                    int32_t first = MODEL_mismatches(bits, s, inputs);
                    sum = (float)(inputs - first - (has_zero ? MODEL_mismatches(bits + words, s, inputs) : first));
                } else if (s) { /* in fours, to round as bitfinch does */
                    for (; i < inputs - inputs % 4; i += 4)
                        sum += (MODEL_signed(patch, s, i) + MODEL_signed(patch, s, i + 1)) +
                               (MODEL_signed(patch, s, i + 2) + MODEL_signed(patch, s, i + 3));
                    for (i = inputs - inputs % 4; i < inputs; i++) sum += MODEL_signed(patch, s, i);
                } else {
                    for (; i < inputs; i++) sum += floats[n * inputs + i] * patch[i];
                }
                *out++ = sum;
            }
        }
    }
}

/* The largest value, or with a divisor for each position the mean. */
static inline void MODEL_pool(const float *in, const MODEL_window *w, const float *divisors, float *out) {
    for (int32_t position = 0; position < w->out_height * w->out_width; position++) {
        for (int32_t c = 0; c < w->channels; c++) {
            float result = divisors ? 0 : -INFINITY;
            for (int32_t tap = 0; tap < w->kernel[0] * w->kernel[1]; tap++) {
                int32_t pixel = MODEL_pixel(w, position, tap);
                if (pixel < 0) continue;
                float value = in[pixel * w->channels + c];
                result = divisors ? result + value : value > result ? value : result;
            }
            *out++ = divisors ? result / divisors[position] : result;
        }
    }
}

static inline float MODEL_level(float value, const float *thresholds, int32_t stride, int32_t levels) {
    int32_t reached = 0;
    for (int32_t i = 0; i < levels; i++) reached += value >= thresholds[i * stride];
    return (float)(2 * reached - levels) * (1.0f / (float)levels);
}

/* Within 2^22, ties to even: adding 1.5 * 2^23 pushes the fraction out. */
static inline float MODEL_round(float x) {
    volatile float shifted = x + 12582912.0f;
    return shifted - 12582912.0f;
}

/* e^x for x <= 0, and ln x for x >= 1, so that no library need be linked. */
static inline float MODEL_exp(float x) {
    float scale = 1, series = 1;
    if (x < -87) return 0;
    for (; x < -0.35f; x += 0.69314718f) scale /= 2;
    for (int i = 7; i > 0; i--) series = 1 + series * x / (float)i;
    return series * scale;
}

static inline float MODEL_log(float x) {
    float halvings = 0, series = 0;
    for (; x > 1.42f; x /= 2) halvings++;
    float ratio = (x - 1) / (x + 1);
    for (int i = 9; i > 0; i -= 2) series = 1 / (float)i + series * ratio * ratio;
    return halvings * 0.69314718f + 2 * ratio * series;
}

static inline float MODEL_sigmoid(float x) { return (x < 0 ? MODEL_exp(x) : 1) / (1 + MODEL_exp(x < 0 ? x : -x)); }

static inline int32_t MODEL_first_highest(const float *values, int32_t count) {
    int32_t best = 0;
    for (int32_t i = 1; i < count; i++)
        if (values[i] > values[best]) best = i;
    return best;
}

static inline void MODEL_softmax(const float *in, int32_t count, int as_log, float *out) {
    float top = in[MODEL_first_highest(in, count)], sum = 0;
    for (int32_t i = 0; i < count; i++) sum += MODEL_exp(in[i] - top);
    for (int32_t i = 0; i < count; i++) out[i] = as_log ? in[i] - top - MODEL_log(sum) : MODEL_exp(in[i] - top) / sum;
}
