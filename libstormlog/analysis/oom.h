/* Explains an OOM from the state at its moment. */
#pragma once

#include "analysis/process_report.h"

/* Fills in the site, the ledger, the live sites, the cause and the advice. */
void oom_explain(struct oom_report *oom, const struct state *state, const struct map *samples);

void oom_free(struct oom_report *oom);

const char *cause_name(enum cause cause);
