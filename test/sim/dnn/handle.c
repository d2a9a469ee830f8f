/* As much of cuDNN as XLA needs to start: a version and a handle. */
#include "common/entry.h"

#include <stddef.h>

/* The major, minor and patch level of the pinned wheel. */
static const int version[] = {9, 29, 0};

size_t cudnnGetVersion(void)
{
    return version[0] * 10000 + version[1] * 100 + version[2];
}

int cudnnGetProperty(int part, int *value)
{
    *value = version[part];
    return 0;
}

int cudnnCreate(const void **handle)
{
    *handle = version;
    return 0;
}

SUCCEEDS(cudnnDestroy);
SUCCEEDS(cudnnSetStream);
