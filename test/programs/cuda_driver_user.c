/* Reaches cuMemAlloc in each way there is, then puts a VMM handle through its life.
 * Prints the device's used bytes at each point, as the driver itself gives them. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MIB = 1 << 20
};

typedef CUresult alloc_fn(CUdeviceptr *, size_t);

static void check(int result)
{
    if (result != 0)
        exit(1);
}

static void print_used(void)
{
    size_t free_bytes, total_bytes;
    struct timespec now;
    check(cuMemGetInfo(&free_bytes, &total_bytes));
    usleep(2000);
    clock_gettime(CLOCK_REALTIME, &now);
    printf("%ld.%06ld %zu\n", now.tv_sec, now.tv_nsec / 1000, total_bytes - free_bytes);
    usleep(2000);
}

static void allocate_with(void *function)
{
    static size_t size_bytes;
    CUdeviceptr address;
    check(((alloc_fn *)function)(&address, size_bytes += MIB));
    print_used();
}

static void *proc_address(const char *name, int version, cuuint64_t flags)
{
    void *function = NULL;
#if CUDA_VERSION >= 12000
    check(cuGetProcAddress(name, &function, version, flags, NULL));
#else
    check(cuGetProcAddress(name, &function, version, flags));
#endif
    return function;
}

static void *entry_point(const char *name)
{
    void *function = NULL;
#if CUDA_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, NULL));
#else
    check(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
    return function;
}

static void use_handles(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle first, second, retained, imported;
    CUdeviceptr range;
    CUcontext context;
    int shared;
    check(cuMemAddressReserve(&range, 64 * MIB, 0, 0, 0));
    check(cuCtxGetCurrent(&context));
    check(cuCtxSetCurrent(NULL));
    check(cuMemCreate(&first, 16 * MIB, &properties, 0));
    check(cuMemCreate(&second, 32 * MIB, &properties, 0));
    check(cuCtxSetCurrent(context));
    check(cuMemMap(range, 16 * MIB, 0, first, 0));
    check(cuMemMap(range + 16 * MIB, 32 * MIB, 0, second, 0));
    check(
        cuMemExportToShareableHandle(&shared, second, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    check(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)shared,
                                         CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    print_used();
    check(cuMemRelease(imported));
    close(shared);
    check(cuMemRelease(first));
    check(cuMemRelease(second));
    print_used(); /* both are still mapped */
    check(cuMemRetainAllocationHandle(&retained, (void *)range));
    check(cuMemUnmap(range, 48 * MIB));
    print_used(); /* the first is still retained */
    check(cuMemRelease(retained));
    print_used();
}

int main(int count, char **arguments)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    check(cudaFree(NULL));
    allocate_with(cuMemAlloc);
    allocate_with(dlsym(driver, "cuMemAlloc_v2"));
    allocate_with(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    allocate_with(dlsym(RTLD_NEXT, "cuMemAlloc_v2"));
    allocate_with(dlsym(dlopen(NULL, RTLD_NOW), "cuMemAlloc_v2"));
    allocate_with(proc_address("cuMemAlloc", 3020, 0));
    allocate_with(
        proc_address("cuMemAlloc", CUDA_VERSION, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
    allocate_with(entry_point("cuMemAlloc"));
    for (int repeat = 0; repeat < 20; repeat++)
        check(dlsym(driver, "cuMemAlloc_v2") == NULL);
    /* Each further argument is a library and the allocator in it. */
    for (int index = 1; index + 1 < count; index += 2)
        allocate_with(dlsym(dlopen(arguments[index], RTLD_NOW | RTLD_LOCAL), arguments[index + 1]));
    use_handles();

    /* The 32-bit ABI has the same name, and must come back as the driver gave it. */
    Dl_info legacy;
    check(!dladdr(proc_address("cuMemAlloc", 2000, 0), &legacy));
    return strstr(legacy.dli_fname, "libcuda") ? 0 : 1;
}
