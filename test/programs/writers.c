/* Four threads allocate and free until they are killed, and count their finished calls in a file.
 *
 * A thread takes block n + 1 and then frees block n. Its sizes lie in bits of its own, so the live
 * bytes of a recording show exactly how far each thread had come. */
#include "tensors.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    THREADS = 4,
    LANE_BITS = 15,
    SIZES = 1 << 13
};

static volatile uint64_t *calls;
static uint64_t most_blocks;

static void *write_events(void *argument)
{
    uintptr_t thread = (uintptr_t)argument;
    void *previous = NULL;
    for (uint64_t block = 0; block < most_blocks; block++) {
        void *next = tensor_new((block % SIZES + 1) << (LANE_BITS * thread));
        calls[thread]++;
        if (previous) {
            tensor_free(previous);
            calls[thread]++;
        }
        previous = next;
    }
    return NULL;
}

int main(int count, char **arguments)
{
    int descriptor = open(arguments[1], O_RDWR);
    calls = mmap(NULL, THREADS * sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    most_blocks = count > 2 ? strtoull(arguments[2], NULL, 10) : UINT64_MAX;
    tensor_churn(1);
    puts("recording");
    fflush(stdout);
    pthread_t threads[THREADS];
    for (uintptr_t thread = 0; thread < THREADS; thread++)
        pthread_create(&threads[thread], NULL, write_events, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++)
        pthread_join(threads[thread], NULL);
    return 0;
}
