/* A detector watches one process's replay for one kind of trouble, and adds findings at its end.
 * What it keeps may follow the live set and the number of sites, never the length of the run. */
#pragma once

#include "analysis/process_report.h"

struct watch {
    struct process_report *process; /* its pools, ledgers and totals are there at the finish */
    const struct report_scope *scope;
    const struct tracker *tracker;
    const struct map *samples; /* see replay/device_samples.h */
    struct array *ooms;        /* struct oom_report; their fates are known at the finish */
};

/* `self` is `size_bytes` of zeros to begin with. Any function may be NULL. The state is as it was
 * just before the event; after a gap in the recording it jumps. */
struct detector {
    size_t size_bytes;
    void (*start)(void *self, struct watch *watch);
    void (*on_step)(void *self, struct watch *watch, const struct state *state);
    void (*on_event)(void *self, struct watch *watch, const struct state *state,
                     const struct event *event);
    /* The OOM has the cause that its moment shows, which a detector may replace with a better. */
    void (*on_oom)(void *self, struct watch *watch, const struct state *state,
                   struct oom_report *oom);
    /* Also frees what `self` holds. */
    void (*finish)(void *self, struct watch *watch, const struct state *state);
};

/* All of them, in the order of their table. */
struct detectors;

struct detectors *detectors_start(struct watch *watch);
void detectors_on_step(struct detectors *detectors, const struct state *state);
void detectors_on_event(struct detectors *detectors, const struct state *state,
                        const struct event *event);
void detectors_on_oom(struct detectors *detectors, const struct state *state,
                      struct oom_report *oom);
void detectors_finish(struct detectors *detectors, const struct state *state);
