/* A thread that takes snapshots of one depth, so that no key waits for a replay or a file system.
 * It runs at the lowest priority, and rests between readings for longer than they take. */
#pragma once

#include "top/snapshot.h"

struct reader;

/* It lives until the process ends. */
struct reader *reader_start(const struct sources *sources, enum depth depth, uint64_t interval_us);

/* Asks for a reading, unless this version of the session was the last one asked for. Another
 * session, or `is_urgent`, cuts the rest short. */
void reader_ask(struct reader *reader, const char *session_id, uint64_t version, bool is_urgent);

/* The newest snapshot that has not been collected, or NULL. The caller frees it. */
struct snapshot *reader_collect(struct reader *reader);
