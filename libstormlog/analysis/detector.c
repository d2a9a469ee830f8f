#include "analysis/detector.h"

#include "analysis/cache_detectors.h"
#include "store/memory.h"

#include <stdlib.h>

/* Root causes come first: a later detector sees what the earlier ones made of an OOM. */
static const struct detector *const TABLE[] = {CACHE_DETECTORS};

struct detectors {
    struct watch *watch;
    void *selves[COUNT_OF(TABLE)];
};

struct detectors *detectors_start(struct watch *watch)
{
    struct detectors *detectors = must(malloc(sizeof *detectors));
    detectors->watch = watch;
    for (size_t row = 0; row < COUNT_OF(TABLE); row++) {
        detectors->selves[row] = must(calloc(1, MAX_OF(TABLE[row]->size_bytes, 1)));
        if (TABLE[row]->start)
            TABLE[row]->start(detectors->selves[row], watch);
    }
    return detectors;
}

void detectors_on_step(struct detectors *detectors, const struct state *state)
{
    for (size_t row = 0; row < COUNT_OF(TABLE); row++)
        if (TABLE[row]->on_step)
            TABLE[row]->on_step(detectors->selves[row], detectors->watch, state);
}

void detectors_on_event(struct detectors *detectors, const struct state *state,
                        const struct event *event)
{
    for (size_t row = 0; row < COUNT_OF(TABLE); row++)
        if (TABLE[row]->on_event)
            TABLE[row]->on_event(detectors->selves[row], detectors->watch, state, event);
}

void detectors_on_oom(struct detectors *detectors, const struct state *state,
                      struct oom_report *oom)
{
    for (size_t row = 0; row < COUNT_OF(TABLE); row++)
        if (TABLE[row]->on_oom)
            TABLE[row]->on_oom(detectors->selves[row], detectors->watch, state, oom);
}

void detectors_finish(struct detectors *detectors, const struct state *state)
{
    for (size_t row = 0; row < COUNT_OF(TABLE); row++) {
        if (TABLE[row]->finish)
            TABLE[row]->finish(detectors->selves[row], detectors->watch, state);
        free(detectors->selves[row]);
    }
    free(detectors);
}
