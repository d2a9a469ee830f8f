/* Our own calls into a vendor's library, which pass none of our hooks. */
#pragma once

#include "system/image.h"

#include <pthread.h>
#include <signal.h>

struct lookup {
    void *function;
    uint64_t generation;
};

static inline void *lookup_function(struct lookup *lookup, const char *library, const char *name)
{
    uint64_t generation = image_generation();
    if (__atomic_load_n(&lookup->generation, __ATOMIC_ACQUIRE) != generation) {
        __atomic_store_n(&lookup->function, image_symbol_in(library, name), __ATOMIC_RELAXED);
        __atomic_store_n(&lookup->generation, generation, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&lookup->function, __ATOMIC_RELAXED);
}

/* Calls a function that has these parameter types, and gives whether it was there and succeeded. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `types` is a parameter list. */
#define ASK_LIBRARY(library, name, types, ...)                                \
    ({                                                                        \
        static struct lookup lookup;                                          \
        unsigned(*function) types = lookup_function(&lookup, library, #name); \
        function &&function(__VA_ARGS__) == 0;                                \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

/* For calls that must not touch the state of the job's thread, or hold it up for good. The thread
 * is detached, and takes none of the job's signals. */
static inline bool start_side_thread(void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}
