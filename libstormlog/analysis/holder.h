/* A trace shows who allocated a block, and not who keeps it. The source often does. */
#pragma once

#include "replay/frames.h"

/* The later line of the same Python function that adds this line's result to a container or a
 * sum, such as `losses.append(loss)`. NULL if there is none, or this line does so itself. */
struct frame *likely_holder(struct frames *frames, const struct frame *line,
                            const struct array *facts);
