/* Splits a session among the tasks of a launcher, each of which analyses its own share. */
#pragma once

#include "common/selection.h"

struct shard {
    unsigned index;
    unsigned count;
};

/* "2/8", or "launcher" for the task's own rank and world. Fails with a usage error otherwise. */
struct shard shard_parse(const char *text);

/* Keeps the shard's share of the chosen processes, which may be none. Hosts stay whole if there
 * are enough of them, and a rank always stays with its workers. */
void shard_select(struct shard shard, struct selection *selection);

/* The path, with the task's number for each "%t". The caller frees it. */
char *shard_path(const char *path, unsigned index);
