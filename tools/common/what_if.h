/* stormlog-analyze --what-if. */
#pragma once

#include "common/selection.h"

/* Replays the chosen processes under the conditions, prints the outcome, and returns the exit code.
 */
int what_if_run(struct selection *selection, const char *conditions, bool as_json);
