/* Times, durations and lists of ranks, as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "90", "1.5s", "250ms", "10m", "2h", "7d". A bare number is seconds. */
bool duration_parse(const char *text, uint64_t *duration_us);

/* A duration since `start_us`; Unix seconds; or "2026-03-01T14:05:09.5", with a space for the T
 * if need be, in local time unless Z or an offset follows. */
bool time_parse(const char *text, uint64_t start_us, uint64_t *time_us);

/* Whether a list such as "0,2,4-7" holds the rank: 1 or 0; or -1 if it is no such list. */
int rank_list_holds(const char *list, int rank);
