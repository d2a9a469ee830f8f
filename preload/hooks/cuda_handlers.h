/* The handler of each row of cuda_abi.h. It takes the function that the caller meant to call,
 * then that function's arguments; it forwards, and records. */
#pragma once

#include "hooks/cuda_abi.h"
#include "hooks/cuda_types.h"

#define UNPACK(...) __VA_ARGS__

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations. */
#define DECLARE_HANDLER(symbol, name, version, handler, parameters, arguments) \
    typedef CUresult symbol##_fn parameters;                                   \
    CUresult handler(symbol##_fn *real, UNPACK parameters);
/* NOLINTEND(bugprone-macro-parentheses) */

CUDA_FUNCTIONS(DECLARE_HANDLER)
