/* A library that takes device memory for itself, as NCCL does. Tests build it under that name. */
#include <cuda.h>

int library_take(size_t size_bytes)
{
    CUdeviceptr address;
    CUresult result = cuMemAlloc(&address, size_bytes);
    return result == CUDA_SUCCESS ? 0 : 1;
}
