/* What each stack did over a whole replay. Moments are counted in events. */
#pragma once

#include "replay/frames.h"
#include "store/memory.h"

struct habit {
    uint64_t allocations;
    uint64_t bytes;
    uint64_t largest_bytes;
    uint64_t first_bytes;
    uint64_t repeats; /* allocations of that first size */
    uint64_t frees;
    uint64_t freed_in_backward;
    uint64_t first_event;
    uint64_t last_event;
    bool without_grad; /* it has allocated while autograd was not recording */
    bool rests;        /* it has held a block while no optimizer was running */
    uint8_t roles;     /* enum role */
};

/* What a stack means to the steps. */
enum role {
    ROLE_OPENS = 1 << 0,  /* the first of these after a close begins a step */
    ROLE_CLOSES = 1 << 1, /* the optimizer, the backward pass or the graph call that ends one */
    ROLE_IN_LOOP = 1 << 2,
    ROLE_IN_LAST_LOOP = 1 << 3,
};

/* `habits` is an array of struct habit, by the frame's index. Growing it makes pointers stale. */
static inline struct habit *habit_obtain(struct array *habits, const struct frame *frame)
{
    while (habits->count <= frame->index)
        must(array_push(habits));
    return array_at(habits, frame->index);
}

/* Zeros for no frame, and for one that the replay did not meet. */
static inline const struct habit *habit_of(const struct array *habits, const struct frame *frame)
{
    static const struct habit NONE;
    return frame && frame->index < habits->count ? array_at(habits, frame->index) : &NONE;
}
