/* A progress bar on stderr, if that is a terminal and the work is long enough to need one. */
#pragma once

#include <stddef.h>

/* Fits a parallel plan's on_progress. `what` is a plural noun. The last call erases the bar. */
void progress_show(void *what, size_t done, size_t total);
