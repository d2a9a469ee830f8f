/* Work that lasts until its input ends, for the tools' progress line. */
#include "../../tools/common/progress.h"

#include <stdio.h>

int main(void)
{
    progress_start("working");
    while (getchar() != EOF)
        continue;
    progress_stop();
    return 0;
}
