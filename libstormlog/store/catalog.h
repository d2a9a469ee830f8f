/* Finds the recordings under some paths, and sorts them into sessions and processes.
 * Files are known by their content, so folders can be renamed, merged and copied freely. */
#pragma once

#include "format/ending.h"
#include "format/identity.h"
#include "format/map.h"

enum status {
    STATUS_RUNNING,
    STATUS_COMPLETED,
    STATUS_FAILED,
    STATUS_INTERRUPTED
};

struct segment_file {
    char *path;
    uint32_t sequence;
    uint64_t size_bytes;
};

struct process {
    char id[PROCESS_ID_BYTES];
    char *directory;       /* of its newest file */
    char *ring_path;       /* NULL if no ring is at hand */
    struct array segments; /* struct segment_file, by sequence */
    /* What process_survey finds out without a replay: */
    struct array facts;
    struct ending ending;
    enum status status;
    bool end_is_missing; /* neither an ending nor a ring says that this is all */
    uint64_t events;
    uint64_t end_us; /* when it was last known to be alive */
    uint64_t disk_bytes;
};

struct session {
    char id[SESSION_ID_BYTES];
    struct array processes; /* struct process *, by rank and then by start */
    enum status status;
    uint64_t start_us;
    uint64_t end_us;
};

struct catalog {
    struct array sessions;     /* struct session, oldest first */
    struct array skipped;      /* char *: "PATH: why" */
    struct array symbol_files; /* char *: from bundles */
    struct map processes;
};

void catalog_init(struct catalog *catalog);

/* Takes an output directory, a session, a process, a bundle or one file. Returns 0 or -errno. */
int catalog_add(struct catalog *catalog, const char *path);

/* Call once, after the last catalog_add: surveys and sorts. */
void catalog_finish(struct catalog *catalog);

void catalog_free(struct catalog *catalog);

/* Adds the segments that a running process has made since it was found. */
void process_refresh(struct process *process);

/* -1 without one. */
int process_rank(const struct process *process);
bool process_is_worker(const struct process *process);
