/* Checks of the runtime that hold for every CUDA version. */
#include "check.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdint.h>

static size_t used_bytes(void)
{
    size_t free_bytes;
    size_t total_bytes;

    SUCCEED(cudaMemGetInfo(&free_bytes, &total_bytes));
    return total_bytes - free_bytes;
}

static void allocations(void)
{
    struct cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaPitchedPtr volume;
    cudaMipmappedArray_t mipmap;
    cudaArray_t array;
    size_t pitch_bytes;
    size_t context_bytes = used_bytes();
    void *address;

    SUCCEED(cudaMalloc(&address, MIB));
    SUCCEED(cudaMallocPitch(&address, &pitch_bytes, 1000, 1024));
    SUCCEED(cudaMalloc3D(&volume, (struct cudaExtent){1024, 32, 32}));
    SUCCEED(cudaMallocArray(&array, &floats, 512, 512, 0));
    SUCCEED(cudaMallocMipmappedArray(&mipmap, &floats, (struct cudaExtent){1024, 1024, 0}, 2, 0));
    SUCCEED(cudaMallocManaged(&address, MIB, cudaMemAttachGlobal));
    SUCCEED(cudaMallocHost(&address, MIB));
    CHECK(used_bytes() == context_bytes + 9 * MIB);
    SUCCEED(cudaFreeArray(array));
    SUCCEED(cudaFreeMipmappedArray(mipmap));
    CHECK(cudaFree(address) == cudaErrorInvalidValue);
    CHECK(cudaMalloc(&address, SIZE_MAX) == cudaErrorMemoryAllocation);
    CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
    CHECK(used_bytes() == context_bytes + 3 * MIB);
    SUCCEED(cudaDeviceReset());
    CHECK(used_bytes() == context_bytes);
}

static uint64_t counter(enum cudaMemPoolAttr attribute)
{
    cudaMemPool_t pool;
    uint64_t value;

    SUCCEED(cudaDeviceGetDefaultMemPool(&pool, 0));
    SUCCEED(cudaMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static void pools(void)
{
    size_t context_bytes = used_bytes();
    void *address;

    SUCCEED(cudaMallocAsync(&address, 40 * MIB, NULL));
    CHECK(counter(cudaMemPoolAttrUsedMemCurrent) == 40 * MIB);
    SUCCEED(cudaFreeAsync(address, NULL));
    CHECK(counter(cudaMemPoolAttrReservedMemCurrent) == 64 * MIB);
    CHECK(used_bytes() == context_bytes + 64 * MIB);
    SUCCEED(cudaStreamSynchronize(NULL));
    CHECK(used_bytes() == context_bytes);
    CHECK(counter(cudaMemPoolAttrUsedMemHigh) == 40 * MIB);
}

/* SECOND_RUNTIME names a copy of the library. */
static void two_runtimes(void)
{
    void *library = dlopen(getenv("SECOND_RUNTIME"), RTLD_NOW);
    void *address;

    CHECK(library != NULL);
    cudaError_t (*other_malloc)(void **, size_t) = dlsym(library, "cudaMalloc");
    CHECK(other_malloc != NULL && other_malloc != cudaMalloc);
    CHECK(other_malloc(&address, SIZE_MAX) == cudaErrorMemoryAllocation);
    SUCCEED(cudaGetLastError());
    SUCCEED(other_malloc(&address, MIB));
    SUCCEED(cudaFree(address));
}

static void first_call(void)
{
    printf("%s\n", cudaGetErrorName(cudaFree(NULL)));
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        {"allocations", allocations}, {"pools", pools}, {"two_runtimes", two_runtimes},
        {"first_call", first_call},   {NULL, NULL},
    };

    return run_check(checks, argv[argc > 0]);
}
