/* Compiles only if our declarations of HIP agree with AMD's. */
#include "../sim/hip/device.h"
#include "abi/hip_types.h"

#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)
#define SAME_FIELD(ours, our_field, theirs, their_field)            \
    SAME(offsetof(ours, our_field), offsetof(theirs, their_field)); \
    SAME(sizeof(((ours *)0)->our_field), sizeof(((theirs *)0)->their_field))

SAME(sizeof(hip_result), sizeof(hipError_t));
SAME(HIP_DONE, hipSuccess);
SAME(HIP_OUT_OF_MEMORY, hipErrorOutOfMemory);
SAME(HIP_NOT_INITIALIZED, hipErrorNotInitialized);
SAME(HIP_LOCATION_DEVICE, hipMemLocationTypeDevice);
SAME(HIP_ALLOCATION_PINNED, hipMemAllocationTypePinned);
SAME(CUDA_ARRAY3D_LAYERED, hipArrayLayered);
SAME(CUDA_ARRAY3D_CUBEMAP, hipArrayCubemap);
SAME(16, sizeof(hipUUID));
SAME(sizeof(void *), sizeof(hipMemGenericAllocationHandle_t));

SAME(sizeof(struct hip_extent), sizeof(hipExtent));
SAME_FIELD(struct hip_extent, height, hipExtent, height);
SAME_FIELD(struct hip_extent, depth, hipExtent, depth);
SAME_FIELD(struct hip_pitched_pointer, address, hipPitchedPtr, ptr);
SAME_FIELD(struct hip_pitched_pointer, pitch, hipPitchedPtr, pitch);
SAME_FIELD(struct hip_channels, bits[0], hipChannelFormatDesc, x);
SAME_FIELD(struct hip_channels, bits[3], hipChannelFormatDesc, w);
SAME_FIELD(struct hip_location, type, hipMemLocation, type);
SAME_FIELD(struct hip_location, id, hipMemLocation, id);
SAME_FIELD(CUDA_ARRAY_DESCRIPTOR, Format, HIP_ARRAY_DESCRIPTOR, Format);
SAME_FIELD(CUDA_ARRAY_DESCRIPTOR, NumChannels, HIP_ARRAY_DESCRIPTOR, NumChannels);
SAME_FIELD(CUDA_ARRAY3D_DESCRIPTOR, Depth, HIP_ARRAY3D_DESCRIPTOR, Depth);
SAME_FIELD(CUDA_ARRAY3D_DESCRIPTOR, Format, HIP_ARRAY3D_DESCRIPTOR, Format);
SAME_FIELD(CUDA_ARRAY3D_DESCRIPTOR, Flags, HIP_ARRAY3D_DESCRIPTOR, Flags);

/* The header has one of the two layouts. */
SAME(offsetof(hipMemAllocationProp, type) ? offsetof(union hip_handle_properties, early.location)
                                          : offsetof(union hip_handle_properties, current.location),
     offsetof(hipMemAllocationProp, location));

int main(void)
{
    return (uintptr_t)hipStreamPerThread != HIP_STREAM_PER_THREAD;
}
