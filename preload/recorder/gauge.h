/* How full one device is, kept up to date from the drain's events. The process's own bytes are
 * known at every event, and the rest from NVML's samples. */
#pragma once

#include "format/state.h"

/* Starts as zeros, but for `device`. */
struct gauge {
    int device;
    uint64_t total_bytes;   /* 0 while unknown */
    uint64_t foreign_bytes; /* other processes, contexts and kernels */
    uint64_t peak_bytes;    /* the most of our own in use, since the last reading */
    uint64_t bound_bytes;   /* our own use is no more than this */

    /* What this process holds of the driver's memory, and held before that last changed. */
    uint64_t held_bytes;
    uint64_t earlier_held_bytes;
    uint64_t changed_us;

    /* The latest sample, until it has settled. */
    uint64_t sample_us;
    uint64_t sample_bytes;
    uint64_t sample_held_bytes;
};

struct gauge_reading {
    uint64_t total_bytes;
    uint64_t used_bytes; /* the most since the last reading, without our pools' idle memory */
    uint64_t held_bytes; /* now, with it */
};

/* After the event, which is one of this device, has been applied to the state. */
void gauge_observe(struct gauge *gauge, const struct state *state, const struct event *event);

/* `now_us` is on the events' clock. */
struct gauge_reading gauge_read(struct gauge *gauge, const struct state *state, uint64_t now_us);
