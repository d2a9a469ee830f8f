/* Gives stacks their IDs, and sends each new frame and string down the ring before its ID is used.
 *
 * A capture first hashes the raw stack and asks the cache, which takes no lock. On a miss it
 * interns the frames from the outermost in, between intern_begin and intern_end. */
#pragma once

#include "format/stack_table.h"

/* 0 on a miss. */
uint32_t intern_recall(uint64_t hash);

void intern_begin(void);

/* Returns the ID of the frame under `parent`; 0 if its definition could not be recorded. */
uint32_t intern_frame(uint32_t parent, enum language language, const char *file,
                      const char *function, uint32_t line);

/* Caches the stack under its hash, and returns it. */
uint32_t intern_end(uint64_t hash, uint32_t stack);

/* The stack if it is recent enough for new events to use, else 0. */
uint32_t intern_if_usable(uint32_t stack);

void intern_after_fork_in_child(void);

/* Whether an ID is of this epoch, as one that is remembered elsewhere must be to be used again. */
bool intern_is_current(uint32_t stack);
