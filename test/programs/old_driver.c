/* A driver too old for most of what is hooked, beside a function whose name starts like its own. */
#include <dlfcn.h>
#include <stddef.h>

int cuMemAlloc_v2(unsigned long long *address, size_t size_bytes)
{
    *address = 0x7000 + size_bytes;
    return 0;
}

int cudnnCreate(void)
{
    return 42;
}

/* As OpenMP looks for a tool. If dlsym mistakes its caller, this finds itself. */
int next_is_another(void)
{
    return dlsym(RTLD_NEXT, "next_is_another") == NULL &&
           dlsym(RTLD_DEFAULT, "cudnnCreate") != NULL;
}
