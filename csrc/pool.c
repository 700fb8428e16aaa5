/* A pool that any number of callers share. A caller posts its batch of chunks to idle workers' mailboxes and then
 * works on it too, so it never waits for a worker that has not started. */
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#include "bitfinch.h"

enum {
    MAX_WORKERS = 63,
    STACK_SCRATCH = 16384,
    SPIN_NANOSECONDS = 300000, /* spans the Python between two calls of a training step; then a worker sleeps */
};

/* Each thread starts on its own share of the chunks, whose data its cache may still hold, then helps with the rest. */
typedef struct {
    _Alignas(64) atomic_size_t handed_out;
} share;

typedef struct {
    bf_task task;
    const void *job;
    size_t chunks, scratch_bytes, share_count;
    share *shares;
    atomic_size_t started_helpers, finished_helpers;
    atomic_int status;
} batch;

typedef struct {
    _Alignas(64) _Atomic(batch *) mailbox; /* NULL when idle, an offer, or &taken */
    atomic_int asleep;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} worker;

static batch taken;
static worker workers[MAX_WORKERS];
static atomic_size_t worker_count;
static atomic_flag hiring = ATOMIC_FLAG_INIT;
static pthread_once_t fork_hook = PTHREAD_ONCE_INIT;

static void work_on(batch *work, size_t own_share) {
    void *memory = malloc(work->scratch_bytes + 64);
    if (!memory) {
        work->status = BF_NO_MEMORY;
        return;
    }
    void *scratch = (void *)(((uintptr_t)memory + 63) & ~(uintptr_t)63);
    size_t count = work->share_count, size = (work->chunks + count - 1) / count;
    for (size_t i = 0; i < count; i++) {
        size_t index = (own_share + i) % count;
        for (size_t next; (next = work->shares[index].handed_out++) < size && index * size + next < work->chunks;) {
            int status = work->task(work->job, index * size + next, scratch);
            if (status != BF_OK) work->status = status;
        }
    }
    free(memory);
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void await_offer(worker *self) {
    for (int64_t until = nanoseconds() + SPIN_NANOSECONDS; nanoseconds() < until; sched_yield())
        if (self->mailbox) return;
    pthread_mutex_lock(&self->lock);
    self->asleep = 1;
    if (!self->mailbox) pthread_cond_wait(&self->wake, &self->lock);
    self->asleep = 0;
    pthread_mutex_unlock(&self->lock);
}

static void *serve(void *argument) {
    worker *self = argument;
    for (;;) {
        await_offer(self);
        batch *work = self->mailbox;
        if (!work || !atomic_compare_exchange_strong(&self->mailbox, &work, &taken)) continue;
        work_on(work, ++work->started_helpers);
        self->mailbox = NULL;
        work->finished_helpers++; /* the batch may be gone after this */
    }
    return NULL;
}

/* A forked child has none of the threads, so it hires its own. */
static void forget_workers(void) {
    worker_count = 0;
    atomic_flag_clear(&hiring);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* Failing to hire only makes a job slower. */
static void hire(size_t wanted) {
    pthread_once(&fork_hook, watch_forks);
    if (atomic_flag_test_and_set(&hiring)) return;
    sigset_t all, previous; /* signals such as Ctrl-C belong to Python's threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (worker_count < wanted) {
        worker *recruit = &workers[worker_count];
        pthread_t thread;
        recruit->mailbox = NULL;
        recruit->asleep = 0;
        pthread_mutex_init(&recruit->lock, NULL);
        pthread_cond_init(&recruit->wake, NULL);
        if (pthread_create(&thread, NULL, serve, recruit) != 0) break;
        pthread_detach(thread);
        worker_count++;
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    atomic_flag_clear(&hiring);
}

static int offer(worker *helper, batch *work) {
    batch *idle = NULL;
    if (!atomic_compare_exchange_strong(&helper->mailbox, &idle, work)) return 0;
    if (helper->asleep) {
        pthread_mutex_lock(&helper->lock);
        pthread_mutex_unlock(&helper->lock);
        pthread_cond_signal(&helper->wake);
    }
    return 1;
}

int bf_parallel(bf_task task, const void *job, size_t chunks, size_t scratch_bytes, size_t threads) {
    if (chunks == 1 && scratch_bytes <= STACK_SCRATCH) { /* on one row, all that follows would cost a tenth */
        _Alignas(64) char scratch[scratch_bytes + 1]; /* of its real size, for the sanitizer to watch */
        return task(job, 0, scratch);
    }
    if (threads > chunks) threads = chunks;
    size_t wanted = threads < 2 ? 0 : threads - 1 < MAX_WORKERS ? threads - 1 : MAX_WORKERS, offers = 0, accepted = 0;
    worker *helpers[MAX_WORKERS];
    share shares[MAX_WORKERS + 1];
    for (size_t i = 0; i <= wanted; i++) atomic_init(&shares[i].handed_out, 0);
    batch work = {task, job, chunks, scratch_bytes, wanted + 1, shares, 0, 0, BF_OK};
    if (worker_count < wanted) hire(wanted);
    for (size_t i = 0; offers < wanted && i < worker_count; i++)
        if (offer(&workers[i], &work)) helpers[offers++] = &workers[i];
    work_on(&work, 0);
    for (size_t i = 0; i < offers; i++) {
        batch *untaken = &work;
        accepted += !atomic_compare_exchange_strong(&helpers[i]->mailbox, &untaken, NULL);
    }
    while (work.finished_helpers < accepted) sched_yield();
    return work.status;
}
