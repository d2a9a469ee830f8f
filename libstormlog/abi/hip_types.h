/* The few types and constants of HIP that the hooks need, so that no ROCm is needed to build.
 * The tests check them against AMD's headers. Array descriptors are laid out as CUDA's. */
#pragma once

#include "abi/cuda_types.h"

typedef unsigned hip_result;

enum {
    HIP_DONE = 0,
    HIP_OUT_OF_MEMORY = 2,
    HIP_NOT_INITIALIZED = 3,
    HIP_LOCATION_DEVICE = 1,
    HIP_ALLOCATION_PINNED = 1,
    HIP_ALLOCATION_UNCACHED = 0x40000000,
    HIP_STREAM_PER_THREAD = 2, /* the highest handle that names a default stream */
};

struct hip_extent {
    size_t width;
    size_t height;
    size_t depth;
};

struct hip_pitched_pointer {
    void *address;
    size_t pitch;
    size_t width;
    size_t height;
};

struct hip_channels {
    int bits[4];
    unsigned kind;
};

struct hip_location {
    unsigned type;
    int id;
};

/* The first fields of hipMemAllocationProp, which ROCm reordered after 5.2. */
union hip_handle_properties {
    struct {
        unsigned char compression;
        struct hip_location location;
    } early;
    struct {
        unsigned type;
        unsigned handle_types;
        struct hip_location location;
    } current;
};
