/* Preloaded, this has PyTorch's CUDA build get its device memory from HIP, as its ROCm build does.
 */
#include "device.h"

int cudaMalloc(void **address, size_t size)
{
    return hipMalloc(address, size);
}

int cudaFree(void *address)
{
    return hipFree(address);
}

int cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return hipMemGetInfo(free_bytes, total_bytes);
}
