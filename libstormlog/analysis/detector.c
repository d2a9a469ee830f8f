#include "analysis/detector.h"

#include "analysis/oom.h"
#include "replay/cache_settings.h"
#include "store/memory.h"

#include <stdlib.h>

/* Root causes come first: a later detector sees what the earlier ones made of an OOM. */
static const struct detector *const TABLE[] = {
    &RANK_WATCH_DETECTOR,    &STEPS_DETECTOR,    &SEGMENTS_DETECTOR,       &LEAK_DETECTOR,
    &COLLECTOR_DETECTOR,     &NO_GRAD_DETECTOR,  &HELD_AFTER_OOM_DETECTOR, &SPIKE_DETECTOR,
    &RECORD_STREAM_DETECTOR, &STRANDED_DETECTOR, &GRAPH_POOLS_DETECTOR,    &CHURN_DETECTOR,
    &FRAGMENTATION_DETECTOR, &CAPACITY_DETECTOR, &HEADROOM_DETECTOR,       &HOST_GROWTH_DETECTOR,
};

struct detectors {
    struct watch *watch;
    void *selves[COUNT_OF(TABLE)];
    uint32_t rows_by_sign[3]; /* a bit for each row that wants frees, the rest, allocations */
    bool has_ended;
};

struct detectors *detectors_start(struct watch *watch)
{
    struct detectors *detectors = must(calloc(1, sizeof *detectors));
    static const enum interest BY_SIGN[] = {SEES_FREES, SEES_THE_REST, SEES_ALLOCATIONS};
    detectors->watch = watch;
    for (size_t row = 0; row < COUNT_OF(TABLE); row++) {
        for (size_t index = 0; index < COUNT_OF(BY_SIGN); index++)
            detectors->rows_by_sign[index] |=
                TABLE[row]->interests & BY_SIGN[index] ? 1U << row : 0;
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

static void end(struct detectors *detectors, const struct state *state)
{
    for (size_t row = 0; !detectors->has_ended && row < COUNT_OF(TABLE); row++)
        if (TABLE[row]->on_end)
            TABLE[row]->on_end(detectors->selves[row], detectors->watch, state);
    detectors->has_ended = true;
}

void detectors_on_event(struct detectors *detectors, const struct state *state,
                        const struct event *event)
{
    if (event->kind == EVENT_SHUTDOWN)
        end(detectors, state);
    uint32_t rows = detectors->rows_by_sign[detectors->watch->tracker->touch.sign + 1];
    for (; rows && !detectors->has_ended; rows &= rows - 1) {
        int row = __builtin_ctz(rows);
        TABLE[row]->on_event(detectors->selves[row], detectors->watch, state, event);
    }
}

void detectors_on_oom(struct detectors *detectors, const struct state *state,
                      struct oom_report *oom)
{
    for (size_t row = 0; row < COUNT_OF(TABLE); row++)
        if (TABLE[row]->on_oom)
            TABLE[row]->on_oom(detectors->selves[row], detectors->watch, state, oom);
}

void detectors_on_glimpse(struct detectors *detectors, const struct state *state)
{
    for (size_t row = 0; row < COUNT_OF(TABLE); row++)
        if (TABLE[row]->on_glimpse)
            TABLE[row]->on_glimpse(detectors->selves[row], detectors->watch, state);
}

void detectors_finish(struct detectors *detectors, const struct state *state)
{
    end(detectors, state);
    for (size_t row = 0; row < COUNT_OF(TABLE); row++) {
        if (TABLE[row]->finish)
            TABLE[row]->finish(detectors->selves[row], detectors->watch, state);
        free(detectors->selves[row]);
    }
    free(detectors);
}

uint64_t room_of(const struct state *state, pool_id pool)
{
    return pool_is_host(pool) ? state->host.limit_bytes
                              : device_capacity_bytes(&state->facts, pool);
}

bool is_sizeable(const struct state *state, pool_id pool, uint64_t bytes)
{
    enum {
        DEVICE_DIVISOR = 50,
        NOTICEABLE_BYTES = 64 << 20
    };
    uint64_t room_bytes = pool_is_host(pool) ? 0 : room_of(state, pool);
    return bytes >= (room_bytes ? room_bytes / DEVICE_DIVISOR : NOTICEABLE_BYTES);
}

struct oom_report *fatal_oom(const struct watch *watch, pool_id pool)
{
    struct oom_report *last =
        watch->ooms->count ? array_at(watch->ooms, watch->ooms->count - 1) : NULL;
    return last && last->fate != FATE_SURVIVED && pools_compete(last->event.pool, pool) ? last
                                                                                        : NULL;
}

bool is_explained(const struct watch *watch, pool_id pool)
{
    array_each (const struct finding, finding, &watch->process->findings)
        if (finding->is_root_cause && finding->severity > SEVERITY_INFO &&
            pools_compete(finding->pool, pool))
            return true;
    return false;
}

enum severity severity_of_waste(const struct watch *watch, pool_id pool, uint64_t bytes,
                                enum severity otherwise)
{
    const struct oom_report *oom = fatal_oom(watch, pool);
    return oom && bytes >= oom_shortfall(oom) ? SEVERITY_CRITICAL : otherwise;
}
