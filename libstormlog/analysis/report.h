/* All that the analyses conclude about a session. Every output is a view of this. */
#pragma once

#include "format/fate.h"
#include "replay/ledger.h"
#include "replay/replay.h"
#include "replay/sites.h"

struct pool_report {
    struct pool counters;    /* without its segments */
    struct array peak_sites; /* struct site */
    struct array live_sites;
};

struct process_report {
    const struct process *process;
    struct frames frames;
    struct array facts;
    struct array pools;   /* struct pool_report: devices first */
    struct array ledgers; /* struct ledger: each device that it used, and then the host */
    struct host_sample host;
    uint64_t peak_resident_bytes;
    struct totals totals;
    uint64_t live_time_us; /* the moment that live and reserved bytes are of */
    uint64_t lost_events;
    uint64_t absent_events;
    bool usable;
    bool exact;
    struct array notes; /* char * */
};

enum cause {
    CAUSE_UNKNOWN,
    CAUSE_CAPACITY,
    CAUSE_OUTSIDE_ALLOCATOR,
    CAUSE_IDLE_POOL,
    CAUSE_OTHER_PROCESS,
    CAUSE_LIMIT,
    CAUSE_HOST_MEMORY,
};

struct sited_event {
    struct event event; /* a free has the size and the pool of its block */
    struct site site;
};

struct oom_report {
    struct process_report *process;
    uint64_t number; /* among its process's OOMs, from 1 */
    struct event event;
    bool is_kill;     /* by the kernel: nothing was refused, and `site` made the last allocation */
    struct site site; /* made the request */
    struct host_sample host;
    struct ledger ledger;
    struct array live_sites;  /* of the pool that holds the most */
    struct array sites;       /* to blame for the cause */
    struct array last_events; /* struct sited_event, oldest first */
    bool blames_no_line;
    enum fate fate;
    enum cause cause;
    char *reason;
    struct array advice; /* char * */
};

struct report {
    const struct session *session;
    uint64_t until_us;
    struct array processes; /* struct process_report * */
    struct array ooms;      /* struct oom_report, by time */
};

struct report_scope {
    const struct array *processes; /* struct process *: some of the session's */
    uint64_t until_us;             /* 0: to the end */
    bool ooms_only;                /* read no more than the OOMs and the end need */
};

void report_build(struct report *report, const struct session *session,
                  const struct report_scope *scope, struct symbols *symbols);
void report_free(struct report *report);

/* The earliest fatal OOM, or NULL. */
const struct oom_report *report_first_fatal(const struct report *report);

/* The event with what the state knows filled in, and the site of its block. */
struct sited_event event_with_site(struct frames *frames, const struct state *state,
                                   const struct event *event);
