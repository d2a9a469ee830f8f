/* Signs of life on stderr, if that is a terminal and the work is long enough to need them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct parallel_plan;

/* Many processes get a bar, which the plan moves on and at last erases. Returns false for few. */
bool progress_follow(struct parallel_plan *plan, size_t process_count);

/* For other work: after a second, shows what is being done and for how long. One at a time. */
void progress_start(const char *activity);

/* Erases that line. It does nothing if none was started. */
void progress_stop(void);
