/* The shape of a job, learned from one replay with no annotations: its loop, and what each of its
 * allocations is for. Later replays read it, through a tracker for the steps. */
#pragma once

#include "replay/frames.h"
#include "store/catalog.h"

enum category {
    CATEGORY_PARAMETERS,
    CATEGORY_GRADIENTS,
    CATEGORY_OPTIMIZER_STATE,
    MODEL_STATE_COUNT,
    CATEGORY_ACTIVATIONS = MODEL_STATE_COUNT,
    CATEGORY_TEMPORARIES,
    CATEGORY_OTHER,
    CATEGORY_COUNT
};

enum loop_kind {
    LOOP_NONE,
    LOOP_TRAINING,
    LOOP_INFERENCE, /* or any other loop with no backward pass */
};

struct shape {
    enum loop_kind loop;
    struct frame *loop_frame; /* a line that each step runs once; NULL if there is none */
    struct frames *frames;
};

/* `until_us` and `ooms_only` are as in a replay's plan. */
void shape_learn(struct shape *shape, struct process *process, struct frames *frames,
                 uint64_t until_us, bool ooms_only);
void shape_free(struct shape *shape);

/* For any block of a later replay. `requested_bytes` is an allocation's `detail`. */
enum category shape_category(struct shape *shape, const struct state *state, pool_id pool,
                             uint32_t stack, uint64_t requested_bytes);

/* As in JSON: "optimizer_state". */
const char *category_name(enum category category);
