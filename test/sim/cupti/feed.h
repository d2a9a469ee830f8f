/* What a test program tells the stand-in for libcupti, in place of the driver's private tables. */
#pragma once

#include <cupti_activity.h>

/* Calls the subscriber, on this thread. */
void simcupti_module(CUpti_CallbackId id, uint32_t module, const void *cubin, size_t size_bytes);

/* Buffers a record, if its kind is enabled. */
void simcupti_record(const void *record);
