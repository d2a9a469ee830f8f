/* Each check program runs the check that its argument names, and exits 1 where one fails. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define SUCCEED(call) check_that((call) == 0, #call, __FILE__, __LINE__)

struct check {
    const char *name;
    void (*run)(void);
};

static inline void check_that(int holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    exit(1);
}

/* The table ends with a row without a name. */
static inline int run_check(const struct check *checks, const char *name)
{
    for (; name && checks->name; checks++) {
        if (strcmp(checks->name, name) == 0) {
            checks->run();
            return 0;
        }
    }
    fprintf(stderr, "no such check\n");
    return 2;
}
