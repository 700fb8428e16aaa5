/* Registers of floats, 32-bit and 16-bit integers, at the back end's width. They may lie at any element.
 * may_alias comes before aligned: the other order crashes gcc 14 on aarch64. */
enum { FLOATS = VECTOR_BYTES / 4, SHORTS = VECTOR_BYTES / 2 };

typedef float floats __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(4)));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(4)));
typedef uint32_t words32 __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(4)));
typedef uint16_t shorts __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(2))); /* sums wrap */
typedef int8_t bytes __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(1)));

#define AT(type, address) (*(type *)(address))
#define TO_FLOATS(vector) __builtin_convertvector(vector, floats)
#define TO_INTS(vector) __builtin_convertvector(vector, ints) /* towards zero */

INLINE floats splat(float value) { return value - (floats){0}; }
INLINE ints choose_ints(ints mask, ints yes, ints no) { return (mask & yes) | (~mask & no); }
INLINE floats choose(ints mask, floats yes, floats no) { return (floats)choose_ints(mask, (ints)yes, (ints)no); }
INLINE floats magnitude(floats x) { return (floats)((ints)x & INT32_MAX); }

#ifndef larger
#define larger(a, b) choose((a) > (b), a, b)
#define smaller(a, b) choose((a) < (b), a, b)
#endif

INLINE floats clamp(floats x, float low, float high) {
    floats raised = larger(x, splat(low));
    return smaller(raised, splat(high));
}

/* Rounds values within 2^22 to the nearest, ties to even: adding 1.5 * 2^23 pushes the fraction out. */
INLINE ints nearest(floats x) { return (ints)(x + 12582912.0f) - 0x4b400000; }

INLINE int32_t sum_lanes(ints x) {
    int32_t lanes[FLOATS], sum = 0;
    AT(ints, lanes) = x;
    for (size_t i = 0; i < FLOATS; i++) sum += lanes[i];
    return sum;
}

#ifndef add_where
/* Adds `value` in the lanes whose bit is set. */
INLINE shorts add_where(shorts sum, uint64_t bits, shorts value) {
    static const uint16_t own_bit[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    shorts own = AT(const shorts, own_bit);
    return sum + (value & (shorts)((own & (uint16_t)bits) == own));
}
#endif

#ifndef reached
/* One bit for each lane: whether the value is at least the threshold. */
INLINE uint32_t reached(floats values, floats thresholds) {
    return (uint32_t)sum_lanes((values >= thresholds) & (ints){1, 2, 4, 8});
}
#endif

#ifndef store_part
INLINE void store_part(float *to, floats values, size_t count) {
    UNROLL for (size_t i = 0; i < FLOATS; i++)
        if (i < count) to[i] = values[i];
}
#endif

/* Half of each register, from lane `first` on, in turns. */
#define PAIRS_2(i) i, i + FLOATS, i + 1, i + 1 + FLOATS
#if VECTOR_BYTES == 16
#define PAIRS(i) PAIRS_2(i)
#elif VECTOR_BYTES == 32
#define PAIRS(i) PAIRS_2(i), PAIRS_2(i + 2)
#else
#define PAIRS(i) PAIRS_2(i), PAIRS_2(i + 2), PAIRS_2(i + 4), PAIRS_2(i + 6)
#endif
#ifdef __clang__
#define INTERLEAVE(a, b, first) __builtin_shufflevector(a, b, PAIRS(first))
#else
#define INTERLEAVE(a, b, first) __builtin_shuffle(a, b, (ints){PAIRS(first)})
#endif
