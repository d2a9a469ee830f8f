/* Follows a replay, and knows which step and phase of the job it is in. */
#pragma once

#include "replay/shape.h"

enum phase {
    PHASE_SETUP,
    PHASE_FORWARD,
    PHASE_BACKWARD,
    PHASE_OPTIMIZER,
    PHASE_EVALUATION,
    PHASE_COUNT
};

struct position {
    uint64_t step; /* from 1; 0 before the loop, or with none */
    enum phase phase;
    const char *label; /* of the innermost phase that the job itself has named, or NULL */
};

/* It holds no memory of its own. */
struct tracker {
    struct shape *shape;
    struct position position;
};

void tracker_init(struct tracker *tracker, struct shape *shape);

/* Give it every event of the replay. Returns true if a step begins with this one. */
bool tracker_observe(struct tracker *tracker, const struct state *state, const struct event *event);

/* As in JSON: "setup". */
const char *phase_name(enum phase phase);
