#pragma once

#include <stddef.h>
#include <stdint.h>

void *tensor_new(size_t size_bytes);
void tensor_free(void *address);
void tensor_fail(size_t size_bytes);

/* Allocates and frees this many blocks of 64 to 70 bytes, one at a time. */
void tensor_churn(uint64_t pairs);
