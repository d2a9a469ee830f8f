/* A job on the simulated GPU that tells the stand-in for CUPTI what a real one would see.
 * Its argument says how it ends, or when it starts a profiler of its own. */
#include "../sim/cupti/feed.h"

#include <assert.h>
#include <dlfcn.h>
#include <elf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KIB = 1 << 10,
    MIB = 1 << 20
};

static void check(int result)
{
    assert(result == 0);
}

static void load_modules(void)
{
    static struct {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2];
        char contents[64 * KIB];
    } cubin = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
         .e_shoff = sizeof(Elf64_Ehdr),
         .e_shnum = 2},
        {{.sh_flags = SHF_ALLOC | SHF_EXECINSTR, .sh_size = 16 * KIB},
         {.sh_flags = SHF_ALLOC | SHF_WRITE, .sh_size = 8 * KIB}},
    };
    simcupti_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, 1, &cubin, sizeof cubin);
    simcupti_module(CUPTI_CBID_RESOURCE_MODULE_LOADED, 2, &cubin, sizeof cubin);
    simcupti_module(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, 1, &cubin, sizeof cubin);
}

static void tell(bool allocated, CUpti_ActivityMemoryKind kind, uint64_t address, uint64_t bytes)
{
    simcupti_record(&(CUpti_ActivityMemory4){
        .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
        .memoryOperationType = allocated ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                                         : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE,
        .memoryKind = kind,
        .address = address,
        .bytes = bytes});
}

static uint64_t reserved_by(CUmemoryPool pool)
{
    cuuint64_t size_bytes;
    check(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &size_bytes));
    return size_bytes;
}

static CUdeviceptr allocate_from(CUmemoryPool pool, size_t size_bytes)
{
    CUdeviceptr address;
    check(cuMemAllocFromPoolAsync(&address, size_bytes, pool, NULL));
    simcupti_record(&(CUpti_ActivityMemory4){
        .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
        .memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
        .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        .address = address,
        .bytes = size_bytes,
        .isAsync = true,
        .memoryPoolConfig = {.memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL,
                             .address = (uintptr_t)pool,
                             .pool.size = reserved_by(pool)}});
    return address;
}

/* Prints the most that the driver's pools reserved, and what they are left with. */
static void use_pools(void)
{
    CUmemoryPool usual;
    CUmemoryPool own;
    check(cuDeviceGetDefaultMemPool(&usual, 0));
    check(cuMemPoolCreate(&own, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                  .location.type = CU_MEM_LOCATION_TYPE_DEVICE}));
    for (int index = 0; index < 1000; index++) /* more than one buffer of records */
        allocate_from(usual, KIB);
    CUdeviceptr address = allocate_from(own, 40 * MIB);
    printf("%lu %lu\n", reserved_by(usual) + reserved_by(own), reserved_by(usual));
    fflush(stdout);
    check(cuMemFreeAsync(address, NULL));
    check(cuMemPoolDestroy(own));
    simcupti_record(&(CUpti_ActivityMemoryPool3){
        .kind = CUPTI_ACTIVITY_KIND_MEMORY_POOL,
        .memoryPoolOperationType = CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED,
        .memoryPoolType = CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL,
        .address = (uintptr_t)own,
        .size = 64 * MIB});
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *info)
{
}

static void start_profiler(void)
{
    CUpti_SubscriberHandle handle;
    check(cuptiSubscribe(&handle, ignore, NULL));
}

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";
    CUcontext context;
    CUdeviceptr address;
    if (!strcmp(way, "profiler-first"))
        start_profiler();
    check(cuInit(0));
    assert(!dlopen("no-such-library", RTLD_NOW));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    assert(dlerror());
    check(cuCtxSetCurrent(context));
    load_modules();
    check(cuMemAlloc(&address, MIB));
    /* A variable had this address before, and the news of it comes late. */
    tell(true, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC, address, 4 * KIB);
    tell(false, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC, address, 4 * KIB);
    tell(true, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, address, MIB);
    use_pools();
    tell(true, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC, 0x1000, 8 * KIB);

    if (!strcmp(way, "profiler-later"))
        start_profiler();
    if (!strcmp(way, "oom"))
        _exit(cuMemAlloc(&address, 1ULL << 40));
    if (!strcmp(way, "wait"))
        getchar();
    if (!strcmp(way, "fork") && fork())
        wait(NULL);
    return 0;
}
