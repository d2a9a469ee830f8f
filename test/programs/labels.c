/* stormlog.h's labels as functions that ctypes can call. */
#include <stormlog.h>

void mark(const char *label);
void phase_begin(const char *label);
void phase_end(const char *label);

void mark(const char *label)
{
    stormlog_mark(label);
}

void phase_begin(const char *label)
{
    stormlog_phase_begin(label);
}

void phase_end(const char *label)
{
    stormlog_phase_end(label);
}
