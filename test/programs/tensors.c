/* A fast source of events for tests of the recorder itself. It has PyTorch's CPU allocation
 * functions, calls them as PyTorch does, and hands out addresses with no memory behind them. */
#include "tensors.h"

#include <errno.h>

static uint64_t serial;

void *alloc_cpu(size_t size_bytes) __asm__("_ZN3c109alloc_cpuEm");
void free_cpu(void *address) __asm__("_ZN3c108free_cpuEPv");
void report_failure(void *reporter,
                    size_t size_bytes) __asm__("_ZN3c1025ProfiledCPUMemoryReporter11OutOfMemoryEm");

/* Never the same twice, and scattered, so that a recording fills quickly. */
void *alloc_cpu(size_t size_bytes)
{
    (void)size_bytes;
    errno = EDOM;
    uint64_t number = __atomic_add_fetch(&serial, 1, __ATOMIC_RELAXED) * 0x9e3779b97f4a7c15;
    return (void *)(number ^ number >> 29);
}

void free_cpu(void *address)
{
    (void)address;
}

void report_failure(void *reporter, size_t size_bytes)
{
    (void)reporter;
    (void)size_bytes;
}

void tensor_fail(size_t size_bytes)
{
    report_failure(NULL, size_bytes);
}

void *tensor_new(size_t size_bytes)
{
    return alloc_cpu(size_bytes);
}

void tensor_free(void *address)
{
    free_cpu(address);
}

void tensor_churn(uint64_t pairs)
{
    for (uint64_t pair = 0; pair < pairs; pair++)
        free_cpu(alloc_cpu(64 + pair % 7));
}
