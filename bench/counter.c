/* Lets a subject under callgrind count a stretch of its own work. */
#include <valgrind/callgrind.h>

void counter_start(void);
void counter_stop(void);

/* Starting throws away valgrind's translations, so the framework loads at a bearable speed. */
void counter_start(void)
{
    CALLGRIND_START_INSTRUMENTATION;
    CALLGRIND_ZERO_STATS;
}

void counter_stop(void)
{
    CALLGRIND_DUMP_STATS;
}
