#include "replay/tracker.h"

void tracker_init(struct tracker *tracker, struct shape *shape)
{
    *tracker = (struct tracker){.shape = shape};
}

bool tracker_observe(struct tracker *tracker, const struct state *state, const struct event *event)
{
    (void)tracker, (void)state, (void)event;
    return false;
}

const char *phase_name(enum phase phase)
{
    static const char *const NAMES[] = {"setup", "forward", "backward", "optimizer", "evaluation"};
    return NAMES[phase];
}
