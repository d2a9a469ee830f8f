/* Uses each kind of memory that the CUDA runtime has. Sizes differ, so each can be told apart. */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MIB = 1 << 20
};

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        exit(1);
}

int main(void)
{
    void *plain, *pitched, *managed, *pinned, *mapped, *ordered, *pooled, *second, *lost;
    size_t pitch;
    cudaArray_t array;
    cudaMipmappedArray_t mipmap;
    cudaStream_t stream;
    cudaMemPool_t pool;
    struct cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaMemPoolProps on_second = {.allocType = cudaMemAllocationTypePinned,
                                         .location = {.type = cudaMemLocationTypeDevice, .id = 1}};
    static char registered[8192] __attribute__((aligned(4096)));

    check(cudaMalloc(&plain, 64 * MIB)); /* the largest */
    check(cudaMallocPitch(&pitched, &pitch, 1000, 100));
    check(cudaMallocArray(&array, &floats, 256, 128, 0));
    check(cudaMallocMipmappedArray(&mipmap, &floats, (struct cudaExtent){64, 64, 0}, 2, 0));
    check(cudaMallocManaged(&managed, 3 * MIB, cudaMemAttachGlobal));
    check(cudaMallocHost(&pinned, 4 * MIB));
    check(cudaHostAlloc(&mapped, 5 * MIB, cudaHostAllocMapped));
    check(cudaHostRegister(registered, sizeof registered, 0));
    check(cudaStreamCreate(&stream));
    check(cudaMallocAsync(&ordered, 6 * MIB, stream));
    check(cudaMemPoolCreate(&pool, &on_second));
    check(cudaMallocFromPoolAsync(&pooled, 7 * MIB, pool, stream));
    printf("%zu\n", pitch);

    if (cudaMalloc(&lost, 1ULL << 40) != cudaErrorMemoryAllocation) /* the refused one */
        return 1;
    check(cudaFree(plain));
    check(cudaFree(pitched));
    check(cudaFreeArray(array));
    check(cudaFreeMipmappedArray(mipmap));
    check(cudaFree(managed));
    check(cudaFreeHost(pinned));
    check(cudaFreeHost(mapped));
    check(cudaHostUnregister(registered));
    check(cudaFreeAsync(ordered, stream));
    check(cudaFree(NULL));
    if (cudaFree((void *)0x1000) == cudaSuccess)
        return 1;

    check(cudaSetDevice(1));
    check(cudaMalloc(&second, 8 * MIB));
    check(cudaDeviceReset()); /* frees `second`, but not `pooled` */
    return 0;
}
