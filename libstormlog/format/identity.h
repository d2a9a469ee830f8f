/* What every file of a recording starts with: whose it is, in which version of the format. */
#pragma once

#include <stdint.h>

enum {
    FORMAT_VERSION = 1
};
enum {
    SESSION_ID_BYTES = 72,
    PROCESS_ID_BYTES = 40
};

#define SEGMENT_MAGIC "STORMSEG"
#define RING_MAGIC "STORMRNG"

struct identity {
    char magic[8];
    uint32_t version;
    uint32_t number; /* a segment's sequence number; a ring's count of slots */
    char session[SESSION_ID_BYTES];
    char process[PROCESS_ID_BYTES];
    uint64_t check;
};

enum identity_verdict {
    IDENTITY_VALID,
    IDENTITY_FOREIGN,
    IDENTITY_NEWER,
    IDENTITY_DAMAGED
};

struct identity identity_make(const char *magic, uint32_t number, const char *session,
                              const char *process);
enum identity_verdict identity_judge(const struct identity *identity, const char *magic);
