/* Which back ends this processor can run. This file is compiled for the oldest processor of its family. */
#include "backend.h"

extern const bf_backend bf_avx512, bf_avx2, bf_neon, bf_portable;

static int always(void) { return 1; }

#ifdef BF_X86
static int has_avx2(void) { return __builtin_cpu_supports("avx2"); }
static int has_avx512(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vpopcntdq") &&
           __builtin_cpu_supports("avx512vbmi2");
}
#elif defined(__ARM_NEON)
#define has_neon always
#elif defined(BF_NEON)
#include <sys/auxv.h>
static int has_neon(void) { return getauxval(AT_HWCAP) >> 12 & 1; }
#endif

static const struct {
    const bf_backend *backend;
    int (*supported)(void);
} backends[] = {
#ifdef BF_X86
    {&bf_avx512, has_avx512},
    {&bf_avx2, has_avx2},
#endif
#ifdef BF_NEON
    {&bf_neon, has_neon},
#endif
    {&bf_portable, always},
};

const bf_backend *bf_backend_at(size_t index) {
    for (size_t i = 0; i < sizeof backends / sizeof *backends; i++)
        if (backends[i].supported() && index-- == 0) return backends[i].backend;
    return NULL;
}

const char *bf_backend_name(const bf_backend *backend) { return backend->name; }
