/* Modules load and kernels launch, and nothing happens. */
#include "common/entry.h"

#include <cuda.h>

static char anything;

CUresult cuModuleLoadData(CUmodule *module, UNUSED const void *image)
{
    *module = (CUmodule)&anything;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, UNUSED CUmodule module, UNUSED const char *name)
{
    *function = (CUfunction)&anything;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

SUCCEEDS(cuModuleUnload);
SUCCEEDS(cuFuncSetAttribute);
SUCCEEDS(cuFuncSetCacheConfig);
SUCCEEDS(cuLaunchKernel);
SUCCEEDS(cuLaunchKernelEx);
SUCCEEDS(cuLaunchCooperativeKernel);
