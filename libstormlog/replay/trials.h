/* Plays what one pool was asked for through models of the allocator, each under conditions of its
 * own, all in one pass over the recording. Memory follows the live set times the trials. */
#pragma once

#include "replay/cache_model.h"
#include "replay/sites.h"
#include "store/catalog.h"

/* What a trial made of a request that failed in the recording. */
struct rematch {
    uint64_t oom_number;
    bool served;
    uint64_t headroom_bytes; /* what the driver could still give then, with the cache flushed */
};

/* The request at which a trial ran out of memory, and stopped. */
struct trial_failure {
    uint64_t time_us; /* 0 if there was none */
    uint64_t size_bytes;
    struct site site;
    bool is_outside_pool; /* a library's, for which the cache is not flushed */
    bool is_recorded;     /* the one that ended the job */
};

struct trial {
    struct cache_model model;
    struct trial_failure failure;
    uint64_t peak_device_bytes; /* reserved, and all that is outside the pool */
    uint64_t misplaced_blocks;  /* that are not where the real allocator put them */
    uint64_t served_ooms;       /* of those that the job survived */
    struct array rematches;     /* struct rematch, for the latest OOMs */
};

struct trial_plan {
    struct process *process;
    struct frames *frames;
    pool_id pool;
    uint64_t foreign_bytes; /* of the device, in no event: the context and other processes */
    uint64_t first_event;   /* start from what is live at this event; 0 for the beginning */
    uint64_t last_oom;      /* its request must be served, and ends the replay; 0 for none */
    uint64_t until_us;      /* 0: to the end */
};

/* What a pass saw, whatever its trials. */
struct trial_course {
    uint64_t requests;
    uint64_t survived_ooms;
    uint64_t peak_needed_bytes; /* requested and outside the pool: no smaller device can fit */
    bool used_expandable;       /* at the end */
    bool is_partial;            /* it started from a live set, or met a gap */
    bool reached_last_oom;
};

#define TRIALS_EMPTY ARRAY_OF(struct trial)

void trials_add(struct array *trials, const struct cache_settings *settings,
                enum address_order order);

/* Once for each array of trials. */
struct trial_course trials_run(struct array *trials, const struct trial_plan *plan);

void trials_free(struct array *trials);

static inline bool trial_fits(const struct trial *trial)
{
    return !trial->failure.time_us;
}

/* NULL if the trial did not come to that OOM. */
const struct rematch *trial_rematch(const struct trial *trial, uint64_t oom_number);
