/* The ways into the driver's functions: by linking, by dlsym and by cuGetProcAddress. */
#pragma once

#include <stdbool.h>

bool cuda_is_hooked(const char *symbol);

/* Returns a wrapper that forwards to exactly this `function`, found under this exported name. */
void *cuda_wrap_symbol(const char *symbol, void *function);
