#include "common/progress.h"

#include <stdio.h>
#include <unistd.h>

enum {
    FEWEST_PIECES = 16,
    BAR_COLUMNS = 30
};

void progress_show(void *what, size_t done, size_t total)
{
    static const char BAR[BAR_COLUMNS + 1] = "##############################";
    if (total < FEWEST_PIECES || (done > 1 && done * 100 / total == (done - 1) * 100 / total) ||
        !isatty(STDERR_FILENO))
        return;
    if (done == total)
        fprintf(stderr, "\r%*s\r", 2 * BAR_COLUMNS + 10, "");
    else
        fprintf(stderr, "\r[%-*.*s] %zu of %zu %s", BAR_COLUMNS, (int)(done * BAR_COLUMNS / total),
                BAR, done, total, (char *)what);
}
