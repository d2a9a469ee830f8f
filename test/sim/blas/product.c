/* Matrix products, in cuBLAS and cuBLASLt. They compute nothing. */
#include "common/entry.h"

#include <cublasLt.h>
#include <string.h>

/* Descriptors hold nothing, so they can all be the same one. */
#define CREATES_DESCRIPTOR(name)                          \
    int creates_##name(void **descriptor) __asm__(#name); \
    int creates_##name(void **descriptor)                 \
    {                                                     \
        *descriptor = &only_descriptor;                   \
        return CUBLAS_STATUS_SUCCESS;                     \
    }                                                     \
    _Static_assert(1, "takes the semicolon")

/* And every attribute reads as zero. */
#define READS_ZERO(name)                                                               \
    int reads_##name(const void *, int, void *, size_t) __asm__(#name);                \
    int reads_##name(UNUSED const void *descriptor, UNUSED int attribute, void *value, \
                     size_t size_bytes)                                                \
    {                                                                                  \
        memset(value, 0, size_bytes);                                                  \
        return CUBLAS_STATUS_SUCCESS;                                                  \
    }                                                                                  \
    _Static_assert(1, "takes the semicolon")

static cublasLtMatmulDescOpaque_t only_descriptor;

CREATES_DESCRIPTOR(cublasLtCreate);
CREATES_DESCRIPTOR(cublasLtMatmulDescCreate);
CREATES_DESCRIPTOR(cublasLtMatrixLayoutCreate);
CREATES_DESCRIPTOR(cublasLtMatmulPreferenceCreate);

READS_ZERO(cublasLtMatmulDescGetAttribute);
READS_ZERO(cublasLtMatrixLayoutGetAttribute);
READS_ZERO(cublasLtMatmulAlgoConfigGetAttribute);
READS_ZERO(cublasLtMatmulAlgoCapGetAttribute);

SUCCEEDS(cublasLtDestroy);
SUCCEEDS(cublasLtMatmulDescDestroy);
SUCCEEDS(cublasLtMatmulDescSetAttribute);
SUCCEEDS(cublasLtMatrixLayoutDestroy);
SUCCEEDS(cublasLtMatrixLayoutSetAttribute);
SUCCEEDS(cublasLtMatmulPreferenceDestroy);
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute);
SUCCEEDS(cublasLtMatmul);

SUCCEEDS(cublasSdot_v2);
SUCCEEDS(cublasDdot_v2);
SUCCEEDS(cublasDotEx);
SUCCEEDS(cublasSgemv_v2);
SUCCEEDS(cublasDgemv_v2);
SUCCEEDS(cublasSgemm_v2);
SUCCEEDS(cublasDgemm_v2);
SUCCEEDS(cublasSgemmEx);
SUCCEEDS(cublasGemmEx);
SUCCEEDS(cublasSgemmStridedBatched);
SUCCEEDS(cublasDgemmStridedBatched);
SUCCEEDS(cublasGemmStridedBatchedEx);

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VERSION;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    UNUSED cublasLtHandle_t handle, UNUSED cublasLtMatmulDesc_t operation,
    UNUSED cublasLtMatrixLayout_t a, UNUSED cublasLtMatrixLayout_t b,
    UNUSED cublasLtMatrixLayout_t c, UNUSED cublasLtMatrixLayout_t d,
    UNUSED cublasLtMatmulPreference_t preference, UNUSED int wanted_count,
    cublasLtMatmulHeuristicResult_t results[], int *found_count)
{
    memset(results, 0, sizeof *results);
    *found_count = 1;
    return CUBLAS_STATUS_SUCCESS;
}
