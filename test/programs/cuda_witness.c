/* Preloaded in front of the recorder, this sees what NVIDIA's runtime gets from cuGetProcAddress.
 * It prints each name with the file that the function lies in. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef int get_fn(const char *name, void **function, int version, uint64_t flags, void *status);

static get_fn *next_get;

static int watch(const char *name, void **function, int version, uint64_t flags, void *status)
{
    Dl_info info;
    int result = next_get(name, function, version, flags, status);
    if (result != 0 || !*function || !dladdr(*function, &info))
        return result;
    printf("%s %d %s\n", name, version, strrchr(info.dli_fname, '/') + 1);
    if (!strcmp(name, "cuGetProcAddress"))
        *function = watch;
    return result;
}

void *dlsym(void *handle, const char *name)
{
    static void *(*next)(void *, const char *);
    if (!next) {
        void *(*from_libc)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
        next = from_libc(RTLD_NEXT, "dlsym");
    }
    void *found = next(handle, name);
    Dl_info info;
    /* No strncmp here: a sanitizer calls this before its own strncmp works. */
    if (!found || name[0] != 'c' || name[1] != 'u' || !dladdr(found, &info))
        return found;
    printf("%s 0 %s\n", name, strrchr(info.dli_fname, '/') + 1);
    if (strncmp(name, "cuGetProcAddress", strlen("cuGetProcAddress")) != 0)
        return found;
    next_get = found;
    return watch;
}
