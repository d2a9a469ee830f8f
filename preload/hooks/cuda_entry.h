/* The hooked functions of CUDA, CUPTI and HIP, as dlsym sees them. */
#pragma once

#include <stdbool.h>

bool cuda_is_hooked(const char *symbol);

/* Returns a wrapper that forwards to exactly this `function`, found under this exported name. */
void *cuda_wrap_symbol(const char *symbol, void *function);
