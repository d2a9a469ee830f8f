/* Events themselves, one to a line. */
#pragma once

#include "analysis/report.h"

#include <stdio.h>

struct event_printer {
    FILE *out;
    bool with_stacks;
    uint64_t start_us; /* of the session */
    const struct process *process;
    struct frames *frames;
};

struct event_format {
    const char *name;
    void (*start)(const struct event_printer *printer); /* may be NULL */
    void (*print)(const struct event_printer *printer, const struct sited_event *event);
};

/* NULL for an unknown name. */
const struct event_format *event_format_find(const char *name);
