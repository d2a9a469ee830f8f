/* The shape of a job, learned from one replay with no annotations: its loop, and what each of its
 * allocations is for. Later replays read it, through a tracker for the steps. */
#pragma once

#include "replay/loops.h"
#include "store/catalog.h"

struct shape {
    struct frames *frames;
    struct loop loop;
    struct array habits;
    uint64_t last_allocation_event;
    bool is_partial; /* the start of the run, or a stretch of it, was not read */
    /* For replay/categories.h: */
    struct map survivors; /* stacks and sizes that have outlived the backward pass that made them */
    struct map matches;   /* stacks and sizes that were not known as weights, and have gradients */
    struct map weight_sizes;
};

/* `until_us` and `ooms_only` are as in a replay's plan. */
void shape_learn(struct shape *shape, struct process *process, struct frames *frames,
                 uint64_t until_us, bool ooms_only);
void shape_free(struct shape *shape);
