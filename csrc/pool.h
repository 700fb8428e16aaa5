#ifndef BITFINCH_POOL_H
#define BITFINCH_POOL_H
#include <stddef.h>

/* Does one chunk of a job and returns a status. `scratch` is the running thread's own, aligned to 64 bytes. */
typedef int (*bf_task)(const void *job, size_t chunk, void *scratch);

/* Runs all chunks on the caller's thread and on up to `threads` - 1 idle workers. Returns a failed status, if any. */
int bf_parallel(bf_task task, const void *job, size_t chunks, size_t scratch_bytes, size_t threads);

#endif
