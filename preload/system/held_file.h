/* A file that the recorder keeps open. A job may close every descriptor, and get our number back
 * for a file of its own; so the number is checked before each use, and kept far from those that a
 * job is handed. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct held_file {
    int descriptor; /* -1 when closed */
    dev_t device;
    ino_t inode;
};

#define HELD_FILE_CLOSED ((struct held_file){.descriptor = -1})

/* Takes over a descriptor that was just opened on `path`. Returns 0 or -errno. */
int held_file_adopt(struct held_file *file, int descriptor, const char *path);

/* Makes sure that the descriptor is the file's, opening it again with `flags` if need be.
 * Returns 0, -ESTALE if the file has been deleted, or another -errno. */
int held_file_check(struct held_file *file, const char *path, int flags);

void held_file_close(struct held_file *file);
