/* Allocates, and is refused, during a graph capture in global mode. With an argument it also asks
 * for the free memory itself. Prints the capture's result, then the thread's capture mode. */
#include <cuda.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    (void)argv;
    CUcontext context;
    CUstream stream;
    CUdeviceptr address;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) ||
        cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) ||
        cuMemAllocAsync(&address, 1 << 20, stream) ||
        cuMemAllocAsync(&address, 1ULL << 40, stream) != CUDA_ERROR_OUT_OF_MEMORY)
        return 1;
    size_t free_bytes, total_bytes;
    if (argc > 1)
        cuMemGetInfo(&free_bytes, &total_bytes);
    CUgraph graph;
    CUresult result = cuStreamEndCapture(stream, &graph);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    printf("%s %s\n", result == CUDA_SUCCESS ? "captured" : "invalidated",
           mode == CU_STREAM_CAPTURE_MODE_GLOBAL ? "global" : "changed");
    return 0;
}
