/* Asks NVML how full each device in use is, and which processes hold it: every second, and at each
 * OOM. NVML can be slow or hang, so only a thread of its own calls it. That thread starts with the
 * first use of a CUDA device, whose driver has threads of its own anyway. */
#pragma once

#include "format/event.h"

/* For each OOM and each event of the driver, just before it is appended. */
void device_sampler_notice(const struct event *event);

/* Around each hooked call of a driver: its memory changes before its event is recorded. */
void device_sampler_call_begins(void);
void device_sampler_call_ends(void);

void device_sampler_after_fork_in_child(void);
