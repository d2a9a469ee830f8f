/* What each whole stack weighs in a window, by every measure. */
#pragma once

#include "decode/export.h"

struct weight {
    uint64_t key;
    pool_id pool;
    struct frame *stack; /* the walk's; NULL for blocks with no stack */
    struct usage usage[MEASURE_COUNT];
};

/* An array of struct weight, for the leading pools. */
struct array weigh_stacks(struct walk *walk);
