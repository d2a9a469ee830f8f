/* Uses HIP in the way that its argument names. */
#include "../sim/hip/device.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) expect(call, hipSuccess)

enum {
    KIB = 1 << 10,
    MIB = 1 << 20
};

static void expect(hipError_t result, hipError_t expected)
{
    assert(result == expected);
}

static void linear(void)
{
    void *blocks[6];
    size_t pitch;
    hipPitchedPtr volume;
    OK(hipMalloc(&blocks[0], 1000));
    OK(hipExtMallocWithFlags(&blocks[1], 2000, hipDeviceMallocFinegrained));
    OK(hipMallocPitch(&blocks[2], &pitch, 300, 10));
    OK(hipMemAllocPitch(&blocks[3], &pitch, 100, 7, 4));
    OK(hipMalloc3D(&volume, (hipExtent){600, 3, 5}));
    OK(hipMallocManaged(&blocks[4], 3000, hipMemAttachGlobal));
    OK(hipMalloc(&blocks[5], 0));
    for (int index = 0; index < 6; index++)
        OK(hipFree(blocks[index]));
    OK(hipFree(volume.ptr));
}

static void pinned(void)
{
    static char buffer[16 * KIB];
    void *blocks[4];
    OK(hipHostMalloc(&blocks[0], 1 * KIB, 0));
    OK(hipHostAlloc(&blocks[1], 2 * KIB, 0));
    OK(hipMallocHost(&blocks[2], 4 * KIB));
    OK(hipMemAllocHost(&blocks[3], 8 * KIB));
    OK(hipHostRegister(buffer, sizeof buffer, 0));
    for (int index = 0; index < 4; index++)
        OK(index % 2 ? hipHostFree(blocks[index]) : hipFreeHost(blocks[index]));
    OK(hipHostUnregister(buffer));
}

static void arrays(void)
{
    hipChannelFormatDesc two_floats = {32, 32, 0, 0, hipChannelFormatKindFloat};
    HIP_ARRAY3D_DESCRIPTOR cube = {4, 4, 4, HIP_AD_FORMAT_HALF, 1, 0};
    hipArray_t plain[4];
    hipMipmappedArray_t mipmaps[2];
    OK(hipMallocArray(&plain[0], &two_floats, 100, 0, 0));
    OK(hipMalloc3DArray(&plain[1], &two_floats, (hipExtent){2, 3, 5}, 0));
    OK(hipArrayCreate(&plain[2], &(HIP_ARRAY_DESCRIPTOR){10, 20, HIP_AD_FORMAT_FLOAT, 4}));
    OK(hipArray3DCreate(&plain[3], &cube));
    OK(hipMallocMipmappedArray(&mipmaps[0], &two_floats, (hipExtent){4, 4, 3}, 2, hipArrayLayered));
    OK(hipMipmappedArrayCreate(&mipmaps[1], &cube, 3));
    for (int index = 0; index < 4; index++)
        OK(index % 2 ? hipFreeArray(plain[index]) : hipArrayDestroy(plain[index]));
    OK(hipFreeMipmappedArray(mipmaps[0]));
    OK(hipMipmappedArrayDestroy(mipmaps[1]));
}

static void streams(void)
{
    hipStream_t stream;
    void *blocks[3];
    OK(hipSetDevice(1));
    OK(hipStreamCreate(&stream));
    OK(hipSetDevice(0));
    OK(hipMallocAsync(&blocks[0], 1 * MIB, stream));
    OK(hipMallocFromPoolAsync(&blocks[1], 2 * MIB, (hipMemPool_t)&stream, stream));
    OK(hipMallocAsync(&blocks[2], 4 * MIB, hipStreamPerThread));
    OK(hipFreeAsync(blocks[0], stream));
}

static void handles(void)
{
    static char range;
    hipMemAllocationProp properties = {.type = hipMemAllocationTypePinned,
                                       .location = {hipMemLocationTypeDevice, 1}};
    /* ROCm 6's order of fields: type, handle types, location. */
    unsigned later[8] = {hipMemAllocationTypePinned, 0, hipMemLocationTypeDevice, 1};
    hipMemGenericAllocationHandle_t kept;
    hipMemGenericAllocationHandle_t dropped;
    hipMemGenericAllocationHandle_t imported;
    OK(hipMemCreate(&kept, 2 * MIB, &properties, 0));
    OK(hipMemMap(&range, 2 * MIB, 0, kept, 0));
    OK(hipMemRelease(kept));
    OK(hipMemRetainAllocationHandle(&kept, &range));
    OK(hipMemUnmap(&range, 2 * MIB));
    OK(hipMemCreate(&dropped, 4 * MIB, (const void *)later, 0));
    OK(hipMemMap(&range, 4 * MIB, 0, dropped, 0));
    OK(hipMemRelease(dropped));
    OK(hipMemUnmap(&range, 4 * MIB));
    OK(hipMemImportFromShareableHandle(&imported, &range, hipMemHandleTypePosixFileDescriptor));
}

static void reset(void)
{
    void *block;
    OK(hipMalloc(&block, 1 * MIB));
    OK(hipSetDevice(1));
    OK(hipMalloc(&block, 2 * MIB));
    OK(hipDeviceReset());
}

static void failure(void)
{
    void *block;
    expect(hipMalloc(NULL, MIB), hipErrorInvalidValue);
    expect(hipGetLastError(), hipErrorInvalidValue);
    OK(hipMalloc(&block, 200 * MIB));
    errno = EDOM;
    expect(hipMalloc(&block, 100 * MIB), hipErrorOutOfMemory); /* does not fit */
    assert(errno == EDOM);
    expect(hipGetLastError(), hipErrorOutOfMemory);
    exit(1);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } WAYS[] = {{"linear", linear},   {"pinned", pinned}, {"arrays", arrays},  {"streams", streams},
                {"handles", handles}, {"reset", reset},   {"failure", failure}};
    for (size_t index = 0; count > 1 && index < sizeof WAYS / sizeof *WAYS; index++)
        if (!strcmp(arguments[1], WAYS[index].name))
            WAYS[index].run();
    return 0;
}
