/* Reaches the HIP library that its argument names without linking to it. */
#include "../sim/hip/device.h"

#include <assert.h>
#include <dlfcn.h>

int main(int count, char **arguments)
{
    assert(!dlsym(RTLD_DEFAULT, "hipMalloc") && dlerror());
    assert(!dlsym(RTLD_DEFAULT, "cuptiSubscribe") && dlerror());
    assert(!dlsym(RTLD_DEFAULT, "_ZN3c103hip28device_count_ensure_non_zeroEv") && dlerror());
    if (count < 2)
        return 0;
    void *library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    assert(!dlsym(library, "hipGetProcAddress_spt"));
    __typeof__(hipGetProcAddress) *look_up = dlsym(library, "hipGetProcAddress");
    __typeof__(hipMalloc) *allocate = dlsym(library, "hipMalloc");
    __typeof__(hipFree) *release;
    void *block;
    assert(!dlopen("no-such-library", RTLD_NOW));
    int failures = allocate(&block, 1000) != hipSuccess;
    assert(dlerror());
    failures += look_up("hipMalloc", (void **)&allocate, 600, 0, NULL) != hipSuccess;
    failures += look_up("hipFree", (void **)&release, 600, 0, NULL) != hipSuccess;
    failures += allocate(&block, 2000) != hipSuccess;
    failures += release(block) != hipSuccess;
    return failures;
}
