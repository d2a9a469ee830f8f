/* What one event does to the live set, and under which stack. */
#pragma once

#include "format/hot.h"
#include "replay/frames.h"

struct touch {
    int sign;            /* 1 for an allocation, -1 for a free, 0 for any other event */
    struct frame *frame; /* the event's stack or, for a free, its block's; NULL for none */
    struct block block;  /* where the sign is not 0 */
};

/* The rest of a touch whose block is filled in. */
static ALWAYS_INLINE void touch_block(struct touch *touch, struct frames *frames,
                                      const struct state *state, int sign)
{
    uint32_t stack = touch->block.stack;
    touch->sign = LIKELY(pool_memory(touch->block.pool) != MEMORY_BACKING) ? sign : 0;
    touch->frame = stack ? frames_find(frames, state, stack) : NULL;
}

/* The state is as it was just before the event. The driver memory behind a pool has no sign. */
static ALWAYS_INLINE void touch_of(struct touch *touch, struct frames *frames,
                                   const struct state *state, const struct event *event)
{
    const struct block *freed = NULL;
    if (event->kind == EVENT_FREE || event->kind == EVENT_FREE_REQUESTED) {
        freed = map_find(&state->blocks[LAYER_TENSOR], event->address);
    } else if (LIKELY(event_adds_block(event))) {
        block_init(&touch->block, event);
        touch_block(touch, frames, state, 1);
        return;
    } else if (event->kind == EVENT_DRIVER_FREE) {
        freed = map_find(&state->blocks[LAYER_DRIVER], event->address);
    }
    if (LIKELY(freed && !freed->waiting)) {
        touch->block = *freed;
        touch_block(touch, frames, state, -1);
    } else {
        touch->sign = 0;
        touch->frame = event->stack ? frames_find(frames, state, event->stack) : NULL;
    }
}
