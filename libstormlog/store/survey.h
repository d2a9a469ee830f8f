/* What can be told of a recording without unpacking its events: who, when, and how it ended. */
#pragma once

#include "store/catalog.h"

void process_survey(struct process *process);

/* Its processes have been surveyed. Settles their roles, and sorts them. */
void session_survey(struct session *session);

bool segment_has_oom(const char *path);

/* Rebuilds a damaged header from the segment's own facts. */
bool salvage_identity(const char *path, struct identity *identity);
