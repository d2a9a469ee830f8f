/* A running process's present state, from one pass over its open segment. That is several times
 * cheaper than a report, and has no steps, categories, findings or OOMs. */
#pragma once

#include "analysis/process_report.h"
#include "replay/timeline.h"

/* Returns NULL, with no timeline, if the open segment does not tell. */
struct process_report *pulse_take(struct process *process, struct symbols *symbols,
                                  struct timeline *timeline, size_t most_points);
