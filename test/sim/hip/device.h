/* A stand-in for libamdhip64, written against AMD's headers: two devices, which hold no data. */
#pragma once

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include <stdbool.h>

/* Jobs still call the deprecated functions. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    DEVICE_COUNT = 2,
    HOST = DEVICE_COUNT, /* where pinned and managed memory is charged */
    CAPACITY_BYTES = 256 << 20,
    PITCH_BYTES = 256,
};

extern __thread int current_device;

/* As before ROCm 7, every call ends with this, and so replaces the thread's last error. */
hipError_t finish(hipError_t result);

/* `output` points to a pointer or a handle. Both return through `finish`. */
hipError_t take(int place, size_t size_bytes, void *output);
hipError_t give_back(const void *address);

/* Not in ROCm 5.2's header. */
hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags,
                             unsigned *status);
