/* Looks for CUDA as feature probes do, and prints what it finds. An argument is a library to load
 * first, RTLD_LOCAL; it is then closed and loaded again, with a call to cuMemAlloc each time. */
#include <dlfcn.h>
#include <stdio.h>

static void look_up(const char *label, void *handle)
{
    static const char *const NAMES[] = {
        "cuMemAlloc_v2", "cuMemAllocAsync", "cuGetProcAddress_v2", "cudaMalloc", "cudnnCreate",
        "cuInit",        "hipMalloc",       "_ZN3c109alloc_cpuEm", "puts"};
    for (size_t index = 0; index < sizeof NAMES / sizeof *NAMES; index++) {
        void *found = dlsym(handle, NAMES[index]);
        printf("%s %s: found %d, error %d\n", label, NAMES[index], found != NULL,
               dlerror() != NULL);
    }
}

int main(int count, char **arguments)
{
    for (int round = 0; round < 3; round++) {
        void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
        look_up("default", RTLD_DEFAULT);
        look_up("next", RTLD_NEXT);
        look_up("program", dlopen(NULL, RTLD_NOW));
        if (!library)
            continue;
        look_up("library", library);
        unsigned long long address;
        int (*allocate)(unsigned long long *, size_t) = dlsym(library, "cuMemAlloc_v2");
        int (*create)(void) = dlsym(library, "cudnnCreate");
        int (*next_is_another)(void) = dlsym(library, "next_is_another");
        printf("%d %d %d\n", allocate(&address, 100), create(), next_is_another());
        dlclose(library);
        printf("unloaded: %d\n", dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD) == NULL);
    }
    return 0;
}
