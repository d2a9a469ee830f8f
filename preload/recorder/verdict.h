/* Gets the verdict onto stderr when a process dies of an OOM, without changing how it dies.
 *
 * The verdict comes from the sibling stormlog-oom, run without the preload. A lone process waits
 * for it. A rank never does, or its launcher would kill it and blame another: it prints two lines
 * and leaves the rest to the launcher's exit or to a detached child. */
#pragma once

#include "recorder/drain.h"

void verdict_for_own_death(const struct drain *drain);

/* At the exit of any Python: gives the verdict that one of its ranks has left for it. */
void verdict_for_ranks(void);
