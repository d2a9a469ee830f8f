/* What one event does to the live set, and under which stack. */
#pragma once

#include "replay/frames.h"

struct touch {
    int sign;            /* 1 for an allocation, -1 for a free, 0 for any other event */
    struct frame *frame; /* the event's stack or, for a free, its block's; NULL for none */
    struct block block;  /* where the sign is not 0 */
};

/* The state is as it was just before the event. The driver memory behind a pool has no sign. */
void touch_of(struct touch *touch, struct frames *frames, const struct state *state,
              const struct event *event);
