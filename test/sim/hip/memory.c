/* As in the real library, functions call each other through the PLT, and so through a preload.
 * An array costs one pitch, and a handle is never given back. */
#include "device.h"

#include <string.h>

static hipMemGenericAllocationHandle_t last_mapped;

static hipError_t take_array(void *array)
{
    return take(current_device, PITCH_BYTES, array);
}

hipError_t hipMalloc(void **address, size_t size)
{
    return take(current_device, size, address);
}

hipError_t hipExtMallocWithFlags(void **address, size_t size, unsigned flags)
{
    return hipMalloc(address, size);
}

hipError_t hipMallocPitch(void **address, size_t *pitch, size_t width, size_t height)
{
    *pitch = (width + PITCH_BYTES - 1) / PITCH_BYTES * PITCH_BYTES;
    return hipMalloc(address, *pitch * height);
}

hipError_t hipMemAllocPitch(hipDeviceptr_t *address, size_t *pitch, size_t width, size_t height,
                            unsigned element)
{
    return hipMallocPitch(address, pitch, width, height);
}

hipError_t hipMalloc3D(hipPitchedPtr *pointer, hipExtent extent)
{
    return hipMallocPitch(&pointer->ptr, &pointer->pitch, extent.width,
                          extent.height * extent.depth);
}

hipError_t hipMallocManaged(void **address, size_t size, unsigned flags)
{
    return take(HOST, size, address);
}

hipError_t hipHostMalloc(void **address, size_t size, unsigned flags)
{
    return take(HOST, size, address);
}

hipError_t hipHostAlloc(void **address, size_t size, unsigned flags)
{
    return hipHostMalloc(address, size, flags);
}

hipError_t hipMallocHost(void **address, size_t size)
{
    return hipHostMalloc(address, size, 0);
}

hipError_t hipMemAllocHost(void **address, size_t size)
{
    return hipHostMalloc(address, size, 0);
}

hipError_t hipHostRegister(void *address, size_t size, unsigned flags)
{
    return finish(hipSuccess);
}

hipError_t hipHostUnregister(void *address)
{
    return finish(hipSuccess);
}

hipError_t hipFree(void *address)
{
    return give_back(address);
}

hipError_t hipHostFree(void *address)
{
    return hipFree(address);
}

hipError_t hipFreeHost(void *address)
{
    return hipFree(address);
}

hipError_t hipMallocAsync(void **address, size_t size, hipStream_t stream)
{
    return take(hipGetStreamDeviceId(stream), size, address);
}

hipError_t hipMallocFromPoolAsync(void **address, size_t size, hipMemPool_t pool,
                                  hipStream_t stream)
{
    return hipMallocAsync(address, size, stream);
}

hipError_t hipFreeAsync(void *address, hipStream_t stream)
{
    return hipFree(address);
}

hipError_t hipMallocArray(hipArray_t *array, const hipChannelFormatDesc *channels, size_t width,
                          size_t height, unsigned flags)
{
    return take_array(array);
}

hipError_t hipMalloc3DArray(hipArray_t *array, const hipChannelFormatDesc *channels,
                            hipExtent extent, unsigned flags)
{
    return take_array(array);
}

hipError_t hipMallocMipmappedArray(hipMipmappedArray_t *array, const hipChannelFormatDesc *channels,
                                   hipExtent extent, unsigned levels, unsigned flags)
{
    return take_array(array);
}

hipError_t hipArrayCreate(hipArray_t *array, const HIP_ARRAY_DESCRIPTOR *shape)
{
    return take_array(array);
}

hipError_t hipArray3DCreate(hipArray_t *array, const HIP_ARRAY3D_DESCRIPTOR *shape)
{
    return take_array(array);
}

hipError_t hipMipmappedArrayCreate(hipMipmappedArray_t *array, HIP_ARRAY3D_DESCRIPTOR *shape,
                                   unsigned levels)
{
    return take_array(array);
}

hipError_t hipFreeArray(hipArray_t array)
{
    return give_back(array);
}

hipError_t hipArrayDestroy(hipArray_t array)
{
    return hipFreeArray(array);
}

hipError_t hipFreeMipmappedArray(hipMipmappedArray_t array)
{
    return give_back(array);
}

hipError_t hipMipmappedArrayDestroy(hipMipmappedArray_t array)
{
    return hipFreeMipmappedArray(array);
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *handle, size_t size,
                        const hipMemAllocationProp *properties, unsigned long long flags)
{
    return take(current_device, size, handle);
}

hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t *handle, void *shared,
                                           hipMemAllocationHandleType type)
{
    return take(HOST, 1, handle);
}

hipError_t hipMemMap(void *address, size_t size, size_t offset,
                     hipMemGenericAllocationHandle_t handle, unsigned long long flags)
{
    last_mapped = handle;
    return finish(hipSuccess);
}

hipError_t hipMemRetainAllocationHandle(hipMemGenericAllocationHandle_t *handle, void *address)
{
    *handle = last_mapped;
    return finish(hipSuccess);
}

hipError_t hipMemUnmap(void *address, size_t size)
{
    return finish(hipSuccess);
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle)
{
    return finish(hipSuccess);
}

static hipError_t unexported_malloc(void **address, size_t size)
{
    return take(current_device, size, address);
}

hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags,
                             unsigned *status)
{
    *function = !strcmp(name, "hipMalloc") ? (void *)unexported_malloc
                : !strcmp(name, "hipFree") ? (void *)give_back
                                           : NULL;
    return finish(*function ? hipSuccess : hipErrorInvalidValue);
}
