#include "device.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_BLOCKS = 1024,
    ADDRESS_STEP = 2 * CAPACITY_BYTES
};

static const uintptr_t FIRST_ADDRESS = 0x100000000000;

__thread int current_device;
static __thread hipError_t last_error;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t used_bytes[HOST + 1];
static struct block {
    int place;
    size_t size_bytes;
} blocks[MOST_BLOCKS];

hipError_t finish(hipError_t result)
{
    return last_error = result;
}

hipError_t hipGetLastError(void)
{
    hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

hipError_t take(int place, size_t size_bytes, void *output)
{
    if (!output || place < 0 || place > HOST)
        return finish(hipErrorInvalidValue);
    pthread_mutex_lock(&lock);
    size_t index = 0;
    while (index < MOST_BLOCKS && blocks[index].size_bytes)
        index++;
    bool fits = index < MOST_BLOCKS && size_bytes <= CAPACITY_BYTES - used_bytes[place];
    if (fits) {
        blocks[index] = (struct block){place, size_bytes};
        used_bytes[place] += size_bytes;
        uintptr_t address = size_bytes ? FIRST_ADDRESS + index * ADDRESS_STEP : 0;
        memcpy(output, &address, sizeof address);
    }
    pthread_mutex_unlock(&lock);
    return finish(fits ? hipSuccess : hipErrorOutOfMemory);
}

static void drop(struct block *block)
{
    used_bytes[block->place] -= block->size_bytes;
    block->size_bytes = 0;
}

hipError_t give_back(const void *address)
{
    size_t index = ((uintptr_t)address - FIRST_ADDRESS) / ADDRESS_STEP;
    if (index >= MOST_BLOCKS)
        return finish(address ? hipErrorInvalidValue : hipSuccess);
    pthread_mutex_lock(&lock);
    drop(&blocks[index]);
    pthread_mutex_unlock(&lock);
    return finish(hipSuccess);
}

hipError_t hipDeviceReset(void)
{
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < MOST_BLOCKS; index++)
        if (blocks[index].place == current_device)
            drop(&blocks[index]);
    pthread_mutex_unlock(&lock);
    return finish(hipSuccess);
}

hipError_t hipSetDevice(int device)
{
    if (device < 0 || device >= DEVICE_COUNT)
        return finish(hipErrorInvalidDevice);
    current_device = device;
    return finish(hipSuccess);
}

hipError_t hipGetDevice(int *device)
{
    *device = current_device;
    return finish(hipSuccess);
}

hipError_t hipGetDeviceCount(int *count)
{
    *count = DEVICE_COUNT;
    return finish(hipSuccess);
}

hipError_t hipRuntimeGetVersion(int *version)
{
    *version = 60241133;
    return finish(hipSuccess);
}

hipError_t hipDeviceTotalMem(size_t *total_bytes, hipDevice_t device)
{
    *total_bytes = CAPACITY_BYTES;
    return finish(hipSuccess);
}

hipError_t hipMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    pthread_mutex_lock(&lock);
    *free_bytes = CAPACITY_BYTES - used_bytes[current_device];
    *total_bytes = CAPACITY_BYTES;
    pthread_mutex_unlock(&lock);
    return finish(hipSuccess);
}

hipError_t hipDeviceGetName(char *name, int most_bytes, hipDevice_t device)
{
    snprintf(name, most_bytes, "Simulated AMD GPU %d", device);
    return finish(hipSuccess);
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
    memcpy(uuid->bytes, "0123456789abcde0", sizeof uuid->bytes);
    uuid->bytes[15] += device;
    return finish(hipSuccess);
}

/* A stream is its device plus this. */
static const uintptr_t FIRST_STREAM = 0x1000;

hipError_t hipStreamCreate(hipStream_t *stream)
{
    *stream = (hipStream_t)(FIRST_STREAM + current_device);
    return finish(hipSuccess);
}

int hipGetStreamDeviceId(hipStream_t stream)
{
    return (uintptr_t)stream < FIRST_STREAM ? current_device : (uintptr_t)stream - FIRST_STREAM;
}
