/* What TensorFlow has: its own cuMemAlloc_v2, which looks the driver's up and calls it. */
#include <dlfcn.h>
#include <stddef.h>

int cuMemAlloc_v2(unsigned long long *address, size_t size_bytes)
{
    __typeof__(cuMemAlloc_v2) *real = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    return real(address, size_bytes);
}
