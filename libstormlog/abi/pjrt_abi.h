/* What we use of PJRT, the C interface of XLA's plugins. It only ever grows at the end of a struct,
 * and each struct starts with its size. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PJRT_MAJOR_VERSION = 0
};

struct pjrt_head {
    size_t size_bytes;
    void *extensions;
};

/* Returns NULL, or an error to destroy. */
typedef void *pjrt_function(void *arguments);

/* Counted from PJRT_Error_Destroy. */
enum pjrt_slot {
    PJRT_ERROR_DESTROY = 0,
    PJRT_EXECUTABLE_DESTROY = 40,
    PJRT_EXECUTABLE_NAME = 41,
    PJRT_LOADED_DESTROY = 50,
    PJRT_LOADED_GET_EXECUTABLE = 51,
    PJRT_LOADED_EXECUTE = 55,
    PJRT_EXECUTABLE_MEMORY_STATS = 96,
    PJRT_SLOT_COUNT
};

struct pjrt_api {
    struct pjrt_head head;
    struct pjrt_head version_head;
    int major_version;
    int minor_version;
    pjrt_function *functions[PJRT_SLOT_COUNT];
};

/* The arguments of every call start with what it is about. A plugin refuses a struct smaller than
 * its own, and takes a larger one. */
struct pjrt_arguments {
    struct pjrt_head head;
    void *subject;
    union {
        void *executable;
        struct {
            const char *text;
            size_t length;
        } name;
        struct {
            int64_t code_bytes;
            int64_t argument_bytes;
            int64_t output_bytes;
            int64_t alias_bytes;
            int64_t temporary_bytes;
        } memory;
        char room_to_grow[512];
    };
};
