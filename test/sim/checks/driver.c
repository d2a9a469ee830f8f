/* Checks of the driver and NVML, written as a CUDA 13 program would be. */
#include "check.h"

#include <cuda.h>
#include <dlfcn.h>
#include <nvml.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static nvmlDevice_t nvml_device(unsigned index)
{
    nvmlDevice_t device;

    SUCCEED(nvmlInit());
    SUCCEED(nvmlDeviceGetHandleByIndex(index, &device));
    return device;
}

static size_t used_bytes(unsigned index)
{
    nvmlMemory_t memory;

    SUCCEED(nvmlDeviceGetMemoryInfo(nvml_device(index), &memory));
    return memory.used;
}

static void enter_context(void)
{
    CUcontext context;

    SUCCEED(cuInit(0));
    SUCCEED(cuDevicePrimaryCtxRetain(&context, 0));
    SUCCEED(cuCtxSetCurrent(context));
}

static CUdeviceptr allocate(size_t size_bytes)
{
    CUdeviceptr address;

    SUCCEED(cuMemAlloc(&address, size_bytes));
    return address;
}

static void lookup(void)
{
    static const struct {
        const char *name;
        int version;
        cuuint64_t flags;
        const char *symbol;
    } cases[] = {
        {"cuMemAlloc", 2000, 0, "cuMemAlloc"},
        {"cuMemAlloc", 3020, 0, "cuMemAlloc_v2"},
        {"cuMemAlloc", 13000, 2, "cuMemAlloc_v2"},
        {"cuMemAllocAsync", 11020, 1, "cuMemAllocAsync"},
        {"cuMemAllocAsync", 11020, 2, "cuMemAllocAsync_ptsz"},
        {"cuMemcpyHtoD", 12000, 2, "cuMemcpyHtoD_v2_ptds"},
        {"cuCtxCreate", 12000, 0, "cuCtxCreate_v3"},
        {"cuCtxGetDevice", 13000, 0, "cuCtxGetDevice_v2"},
        {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
        {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
        {"cuMemAllocAsync", 11000, 0, NULL},
        {"cuMemAlloc_v2", 13000, 0, NULL},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        void *function;

        SUCCEED(cuGetProcAddress(cases[i].name, &function, cases[i].version, cases[i].flags, NULL));
        CHECK((function != NULL) == (cases[i].symbol != NULL));
        CHECK(!cases[i].symbol || function == dlsym(RTLD_DEFAULT, cases[i].symbol));
    }
}

static void legacy(void)
{
    CUresult (*allocate_32_bit)(unsigned *address, unsigned size_bytes);
    unsigned addresses[2] = {0, 0};

    enter_context();
    SUCCEED(cuGetProcAddress("cuMemAlloc", (void **)&allocate_32_bit, 2000, 0, NULL));
    SUCCEED(allocate_32_bit(addresses, MIB));
    CHECK(addresses[0] != 0 && addresses[1] == 0);
}

static void contexts(void)
{
    CUcontext context;
    CUdeviceptr address;

    CHECK(cuMemAlloc(&address, 1) == CUDA_ERROR_NOT_INITIALIZED);
    SUCCEED(cuInit(0));
    CHECK(cuMemAlloc(&address, 1) == CUDA_ERROR_INVALID_CONTEXT);
    SUCCEED(cuCtxCreate(&context, NULL, 0, 1));
    allocate(5 * MIB);
    CHECK(used_bytes(0) == 0 && used_bytes(1) == 15 * MIB);
    SUCCEED(cuCtxDestroy(context));
    CHECK(used_bytes(1) == 0);
}

static void virtual_memory(void)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location.type = CU_MEM_LOCATION_TYPE_DEVICE,
    };
    CUmemGenericAllocationHandle handle;
    CUmemGenericAllocationHandle imported;
    CUdeviceptr address;
    int file;

    SUCCEED(cuInit(0));
    SUCCEED(cuMemAddressReserve(&address, 8 * MIB, 0, 0, 0));
    for (size_t offset = 0; offset < 8 * MIB; offset += 4 * MIB) {
        SUCCEED(cuMemCreate(&handle, 4 * MIB, &properties, 0));
        SUCCEED(cuMemMap(address + offset, 4 * MIB, 0, handle, 0));
        SUCCEED(cuMemRelease(handle));
    }
    CHECK(used_bytes(0) == 8 * MIB);
    CHECK(cuMemUnmap(address, 2 * MIB) == CUDA_ERROR_INVALID_VALUE);
    SUCCEED(cuMemRetainAllocationHandle(&handle, (void *)address));
    SUCCEED(cuMemUnmap(address, 8 * MIB));
    CHECK(used_bytes(0) == 4 * MIB);

    SUCCEED(cuMemExportToShareableHandle(&file, handle, properties.requestedHandleTypes, 0));
    SUCCEED(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)file,
                                           properties.requestedHandleTypes));
    SUCCEED(cuMemRelease(handle));
    CHECK(used_bytes(0) == 4 * MIB);
    SUCCEED(cuMemRelease(imported));
    CHECK(used_bytes(0) == 0);
    SUCCEED(cuMemAddressFree(address, 8 * MIB));
}

static void addresses(void)
{
    enter_context();
    for (int i = 0; i < 16; i++)
        printf("%llu\n", allocate(2 * MIB));

    CUdeviceptr freed = allocate(MIB);
    SUCCEED(cuMemFree(freed));
    CHECK(allocate(MIB) == freed);
}

/* The child closes every descriptor and leaves a child of its own behind, and is then killed. */
static void killed_process(void)
{
    nvmlProcessInfo_t processes[4];
    unsigned count = 4;
    int status;
    CUdeviceptr address;

    enter_context();
    pid_t child = fork();
    if (child == 0) {
        allocate(600 * MIB);
        closefrom(0);
        if (fork() == 0)
            sleep(2);
        else
            raise(SIGSTOP);
        _exit(0);
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    CUresult while_alive = cuMemAlloc(&address, 600 * MIB);
    nvmlReturn_t listed = nvmlDeviceGetComputeRunningProcesses(nvml_device(0), &count, processes);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);

    CHECK(while_alive == CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(listed == NVML_SUCCESS && count == 2);
    CHECK(processes[processes[1].pid == (unsigned)child].usedGpuMemory == 600 * MIB);
    allocate(600 * MIB);
}

/* Holds 600 MiB on the first visible device while the shell command in WHILE_HOLDING runs. */
static void hold(void)
{
    const char *command = getenv("WHILE_HOLDING");

    enter_context();
    allocate(600 * MIB);
    CHECK(!command || system(command) == 0);
}

static void usage(void)
{
    printf("%zu %zu\n", used_bytes(0) / MIB, used_bytes(1) / MIB);
}

static void unmodelled(void)
{
    CHECK(cuMulticastCreate(NULL, NULL) == CUDA_ERROR_NOT_SUPPORTED);
}

int main(int argc, char **argv)
{
    static const struct check checks[] = {
        {"lookup", lookup},
        {"legacy", legacy},
        {"contexts", contexts},
        {"virtual_memory", virtual_memory},
        {"addresses", addresses},
        {"killed_process", killed_process},
        {"hold", hold},
        {"usage", usage},
        {"unmodelled", unmodelled},
        {NULL, NULL},
    };

    return run_check(checks, argv[argc > 0]);
}
