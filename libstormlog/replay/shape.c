#include "replay/shape.h"

void shape_learn(struct shape *shape, struct process *process, struct frames *frames,
                 uint64_t until_us, bool ooms_only)
{
    (void)process, (void)until_us, (void)ooms_only;
    *shape = (struct shape){.frames = frames};
}

void shape_free(struct shape *shape)
{
    (void)shape;
}

enum category shape_category(struct shape *shape, const struct state *state, pool_id pool,
                             uint32_t stack, uint64_t requested_bytes)
{
    (void)shape, (void)state, (void)pool, (void)stack, (void)requested_bytes;
    return CATEGORY_OTHER;
}

const char *category_name(enum category category)
{
    static const char *const NAMES[] = {"parameters",  "gradients",   "optimizer_state",
                                        "activations", "temporaries", "other"};
    return NAMES[category];
}
