// The outline of PyTorch's allocator under the names that hipify gives it, with a vtable that
// stormlog cannot read. One segment holds every block.
#include "../sim/hip/device.h"

#include <cstdint>

namespace c10
{
struct Device {
    int8_t type;
    int8_t index;
};

void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device)
{
}

void reportOutOfMemoryToProfiler(int64_t, size_t, size_t, Device)
{
}

namespace hip
{
int8_t device_count_ensure_non_zero()
{
    return DEVICE_COUNT;
}

namespace HIPCachingAllocator
{
namespace Native
{
struct NativeCachingAllocator {
    virtual void allocate(size_t size_bytes, Device device);
    char *segment = nullptr;
    size_t used_bytes = 0;
};

void NativeCachingAllocator::allocate(size_t size_bytes, Device device)
{
    const size_t segment_bytes = 200 << 20;
    void *other;
    if (!segment && hipMalloc(&segment, segment_bytes) != hipSuccess)
        return;
    if (used_bytes + size_bytes > segment_bytes && hipMalloc(&other, size_bytes) != hipSuccess)
        return reportOutOfMemoryToProfiler(size_bytes, used_bytes, segment_bytes, device);
    used_bytes += size_bytes;
    reportMemoryUsageToProfiler(segment + used_bytes - size_bytes, size_bytes, used_bytes,
                                segment_bytes, device);
}

static NativeCachingAllocator native;
} // namespace Native

Native::NativeCachingAllocator *allocator = &Native::native;
} // namespace HIPCachingAllocator
} // namespace hip
} // namespace c10

extern "C" void allocate(size_t size_bytes, int device_type)
{
    c10::hip::device_count_ensure_non_zero();
    c10::hip::HIPCachingAllocator::allocator->allocate(size_bytes, {(int8_t)device_type, 0});
}
