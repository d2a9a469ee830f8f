/* Puts a dead process's ring where any host can read it. */
#pragma once

#include "store/catalog.h"

/* Copies a file to a new one. Returns 0 or -errno, and leaves no partial copy. */
int file_copy(const char *from, const char *to);

/* Moves a node-local ring next to its segments. Returns 0 or -errno. */
int recover_ring(const struct process *process);
