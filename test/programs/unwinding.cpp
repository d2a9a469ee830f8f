// Throws, and leaves a thread, from inside a function that the recorder wraps. Also has a CUDA
// allocator whose layout the recorder cannot know.
#include <cstdint>
#include <cstdio>
#include <pthread.h>
#include <stdexcept>

namespace c10
{
struct Device {
    int8_t type, index;
};
void *alloc_cpu(unsigned long size);
void reportMemoryUsageToProfiler(void *, long, unsigned long, unsigned long, Device);
namespace cuda
{
int8_t device_count_ensure_non_zero();
}
} // namespace c10

#ifdef AS_LIBRARY
namespace c10::cuda::CUDACachingAllocator
{
namespace Native
{
struct NativeCachingAllocator {
    virtual ~NativeCachingAllocator() = default;
} instance;
} // namespace Native
void *allocator = &Native::instance;
} // namespace c10::cuda::CUDACachingAllocator

int8_t c10::cuda::device_count_ensure_non_zero()
{
    return 1;
}

void c10::reportMemoryUsageToProfiler(void *, long, unsigned long, unsigned long, Device)
{
}

void *c10::alloc_cpu(unsigned long size)
{
    static char block;
    if (size == 2)
        throw std::runtime_error("thrown through the hook");
    if (size == 3)
        pthread_exit(nullptr);
    return &block;
}
#else
struct Witness {
    ~Witness()
    {
        std::puts("unwound");
    }
};

static void *allocate(void *size)
{
    Witness witness;
    return c10::alloc_cpu(reinterpret_cast<uintptr_t>(size));
}

int main(int count, char **)
{
    if (count > 1) {
        c10::cuda::device_count_ensure_non_zero();
        c10::reportMemoryUsageToProfiler(&count, 512, 512, 2048, {1, 0});
        return 0;
    }
    allocate(reinterpret_cast<void *>(1));
    try {
        allocate(reinterpret_cast<void *>(2));
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    pthread_t thread;
    pthread_create(&thread, nullptr, allocate, reinterpret_cast<void *>(3));
    return pthread_join(thread, nullptr);
}
#endif
