/* A driver from the future, with a program that uses it: its cuMemAlloc has a new ABI in CUDA 99,
 * and its cuMemFree has not. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        void *status);

#ifdef AS_LIBRARY
static int old_function(void)
{
    return 0;
}

static int new_alloc(double size)
{
    return (int)size;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                        void *status)
{
    *function = !strcmp(name, "cuMemAlloc") && version >= 99000 ? (void *)new_alloc : old_function;
    return 0;
}
#else
#include <dlfcn.h>

int main(void)
{
    static const char *const NAMES[] = {"cuMemAlloc", "cuMemAlloc", "cuMemFree"};
    for (size_t index = 0; index < sizeof NAMES / sizeof *NAMES; index++) {
        void *function;
        Dl_info info;
        cuGetProcAddress_v2(NAMES[index], &function, 99000, 0, NULL);
        dladdr(function, &info);
        puts(strrchr(info.dli_fname, '/') + 1);
    }
    return 0;
}
#endif
